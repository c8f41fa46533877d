// The stable softmax of hls4ml: result(e[i] * inv_table[inv_inp(sum of e)]), where
// e[i] = accum(exp_table[inp_norm(max(x) - x[i])]). The top bits of a word address a table.
`include "hwfault_formats.vh"

module hwfault_softmax #(
    parameter integer IN = `HW_DEFAULT,
    parameter integer RESULT = `HW_DEFAULT,
    parameter integer WORDS = 4,
    parameter integer INP_NORM = `HW_DEFAULT,
    parameter integer EXP_TABLE = `HW_DEFAULT,
    parameter integer ACCUM = `HW_DEFAULT,
    parameter integer INV_INP = `HW_DEFAULT,
    parameter integer INV_TABLE = `HW_DEFAULT,
    parameter integer EXP_BITS = 10,
    parameter integer INV_BITS = 10
) (
    input wire clk,
    input wire reset,
    input wire in_valid,
    input wire `HW_BITS(IN) in_word,
    output reg out_valid,
    output wire `HW_BITS(RESULT) out_word,
    output wire [31:0] exp_table_address,
    input wire `HW_BITS(EXP_TABLE) exp_table_word,
    output wire [31:0] inv_table_address,
    input wire `HW_BITS(INV_TABLE) inv_table_word
);
    localparam integer WIDE = `HW_EXACT(`HW_INT(IN) + 2, `HW_FRAC(IN));
    localparam [2:0] COLLECT = 0, LOOK_UP = 1, KEEP = 2, ADD = 3, SEND = 4;

    reg [2:0] state;
    reg signed `HW_BITS(WIDE) x[0:WORDS-1], largest;
    reg `HW_BITS(ACCUM) exps[0:WORDS-1], sums[0:WORDS-1], sent;
    reg [31:0] left, stride;

    wire [31:0] index;
    wire last;
    hwfault_counter #(WORDS) words (clk, reset, in_valid || state == KEEP || state == SEND, index, last);

    wire signed `HW_BITS(WIDE) arriving;
    wire `HW_BITS(INP_NORM) distance;
    wire `HW_BITS(ACCUM) exponential, pair;
    wire `HW_BITS(INV_INP) total;
    hwfault_widen #(IN, WIDE) widen (in_word, arriving);
    hwfault_cast #(WIDE, INP_NORM) cast_distance (largest - x[index], distance);
    hwfault_cast #(EXP_TABLE, ACCUM) cast_exponential (exp_table_word, exponential);
    hwfault_add #(ACCUM, ACCUM, ACCUM) add (sums[left], sums[left+stride], pair);
    hwfault_cast #(ACCUM, INV_INP) cast_total (sums[0], total);
    hwfault_multiply #(ACCUM, INV_TABLE, RESULT) multiply (sent, inv_table_word, out_word);

    assign exp_table_address = {{(32 - EXP_BITS){1'b0}}, distance[`HW_WIDTH(INP_NORM)-1-:EXP_BITS]};
    assign inv_table_address = {{(32 - INV_BITS){1'b0}}, total[`HW_WIDTH(INV_INP)-1-:INV_BITS]};
    wire unused_low_bits = ^{distance, total};

    always @(posedge clk) begin
        case (state)
            COLLECT:
                if (in_valid) begin
                    x[index] <= arriving;
                    if (index == 0 || arriving > largest) largest <= arriving;
                    if (last) state <= LOOK_UP;
                end
            LOOK_UP: state <= KEEP;
            KEEP: begin
                exps[index] <= exponential;
                sums[index] <= exponential;
                left <= 0;
                stride <= 1;
                state <= last ? ADD : LOOK_UP;
            end
            // A binary tree, level by level: the order matters where the sum saturates.
            ADD:
                if (left + stride < WORDS) begin
                    sums[left] <= pair;
                    left <= left + (stride << 1);
                end else begin
                    left <= 0;
                    stride <= stride << 1;
                    if (stride >= WORDS) state <= SEND;
                end
            default: if (last) state <= COLLECT;
        endcase
        sent <= exps[index];
        out_valid <= !reset && state == SEND;
        if (reset) state <= COLLECT;
    end
endmodule
