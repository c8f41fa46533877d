// A function that is tabulated at 2**ADDRESS_BITS points of an interval, 2**SPAN_BITS long, around 0.
`include "hwfault_formats.vh"

module hwfault_lookup #(
    parameter integer IN = `HW_DEFAULT,
    parameter integer RESULT = `HW_DEFAULT,
    parameter integer TABLE = `HW_DEFAULT,
    parameter integer ADDRESS_BITS = 10,
    parameter integer SPAN_BITS = 4
) (
    input wire clk,
    input wire reset,
    input wire in_valid,
    input wire `HW_BITS(IN) in_word,
    output reg out_valid,
    output wire `HW_BITS(RESULT) out_word,
    output wire [31:0] table_address,
    input wire `HW_BITS(TABLE) table_word
);
    // As in hls4ml, the distance from the middle entry is truncated toward zero.
    localparam integer DISTANCE = `HW_FIXED(ADDRESS_BITS, SPAN_BITS, `HW_TRN_ZERO, `HW_SAT);

    wire [ADDRESS_BITS-1:0] distance;
    hwfault_cast #(IN, DISTANCE) cast_distance (in_word, distance);
    assign table_address = {{(32 - ADDRESS_BITS){1'b0}}, distance} ^ (1 << (ADDRESS_BITS - 1));

    always @(posedge clk) out_valid <= !reset && in_valid;
    hwfault_cast #(TABLE, RESULT) cast_result (table_word, out_word);
endmodule
