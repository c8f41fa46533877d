// A dense layer with one multiplier. It collects its inputs, and then adds one product per clock.
// Per node: sum = accum(bias); sum = accum(sum + accum(x * w)) for each input; then result(sum).
`include "hwfault_formats.vh"

module hwfault_dense #(
    parameter integer INPUTS = 4,
    parameter integer NODES = 4,
    parameter integer IN = `HW_DEFAULT,
    parameter integer WEIGHT = `HW_DEFAULT,
    parameter integer BIAS = `HW_DEFAULT,
    parameter integer ACCUM = `HW_DEFAULT,
    parameter integer RESULT = `HW_DEFAULT,
    // Start from 0, and add the bias after the result cast.
    parameter [0:0] BIAS_LAST = 0,
    // A node's n-th product is that of input TAPS[n] and the weight at node * NODE_STRIDE + OFFSETS[n].
    parameter integer NODE_STRIDE = INPUTS,
    parameter TAPS_FILE = "",
    parameter integer TAPS = 0,
    parameter OFFSETS_FILE = "",
    parameter integer OFFSETS = 0,
    parameter integer OPERAND_POINT = 0,
    parameter integer PRODUCT_POINT = 0,
    parameter integer ACCUM_POINT = 0
) (
    input wire clk,
    input wire reset,
    input wire in_valid,
    input wire `HW_BITS(IN) in_word,
    output reg out_valid,
    output wire `HW_BITS(RESULT) out_word,
    output wire [31:0] weight_address,
    input wire `HW_BITS(WEIGHT) weight_word,
    output wire [31:0] bias_address,
    input wire `HW_BITS(BIAS) bias_word
);
    // The inputs, as they arrive.
    reg `HW_BITS(IN) x[0:INPUTS-1];
    wire [31:0] arriving;
    wire last_input;
    hwfault_counter #(INPUTS) inputs (clk, reset, in_valid, arriving, last_input);

    // After the last of them, fetch one and its weight per clock.
    reg fetching;
    wire [31:0] position, tap, offset, node_start;
    wire last_position, last_node, unused_last;
    wire next_node = fetching && last_position;
    hwfault_counter #(INPUTS) positions (clk, reset, fetching, position, last_position);
    hwfault_counter #(NODES) nodes (clk, reset, next_node, bias_address, last_node);
    hwfault_counter #(NODES, NODE_STRIDE) node_starts (clk, reset, next_node, node_start, unused_last);
    hwfault_wiring #(TAPS_FILE, TAPS) taps (position, tap);
    hwfault_wiring #(OFFSETS_FILE, OFFSETS) offsets (position, offset);
    assign weight_address = node_start + offset;
    wire [63:0] unused_high_bits = {arriving, tap};

    reg starting, ending;
    reg [31:0] connection;
    reg `HW_BITS(IN) fetched;
    wire busy = reset || in_valid || fetching || ending || out_valid;
    wire will_fetch = !reset && (fetching ? !(last_position && last_node) : in_valid && last_input);
    always @(posedge clk)
        if (busy) begin
            if (in_valid) x[arriving] <= in_word;
            fetching <= will_fetch;
            starting <= position == 0;
            ending <= next_node && !reset;
            connection <= weight_address;
            fetched <= x[tap];
        end

    // Multiply and add.
    reg `HW_BITS(ACCUM) sum;
    wire `HW_BITS(IN) operand;
    wire `HW_BITS(ACCUM) first_sum, product, term, added, next_sum;
    hwfault_hook #(OPERAND_POINT, `HW_WIDTH(IN)) operand_hook (connection, fetched, operand);
    hwfault_multiply #(IN, WEIGHT, ACCUM) multiply (operand, weight_word, product);
    hwfault_hook #(PRODUCT_POINT, `HW_WIDTH(ACCUM)) product_hook (connection, product, term);
    hwfault_add #(ACCUM, ACCUM, ACCUM) add (starting ? first_sum : sum, term, added);
    hwfault_hook #(ACCUM_POINT, `HW_WIDTH(ACCUM)) accum_hook (connection, added, next_sum);

    reg `HW_BITS(ACCUM) total;
    always @(posedge clk)
        if (busy) begin
            sum <= next_sum;
            if (ending) total <= next_sum;
            out_valid <= ending && !reset;
        end

    wire `HW_BITS(RESULT) result;
    hwfault_cast #(ACCUM, RESULT) cast_result (total, result);
    generate
        if (BIAS_LAST) begin : bias_last
            reg `HW_BITS(BIAS) bias;
            always @(posedge clk) bias <= bias_word;
            assign first_sum = 0;
            hwfault_add #(RESULT, BIAS, RESULT) add_bias (result, bias, out_word);
        end else begin : bias_first
            hwfault_cast #(BIAS, ACCUM) cast_bias (bias_word, first_sum);
            assign out_word = result;
        end
    endgenerate
endmodule
