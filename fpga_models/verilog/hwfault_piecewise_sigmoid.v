// result(min(x/4 + 1/2, x/8 + 5/8, x/32 + 27/32, 1)) for x >= 0, and 1 minus that of -x below.
`include "hwfault_formats.vh"

module hwfault_piecewise_sigmoid #(
    parameter integer IN = `HW_DEFAULT,
    parameter integer RESULT = `HW_DEFAULT
) (
    input wire clk,
    input wire reset,
    input wire in_valid,
    input wire `HW_BITS(IN) in_word,
    output reg out_valid,
    output wire `HW_BITS(RESULT) out_word
);
    localparam integer INT = `HW_MAX(`HW_INT(IN), 1) + 2, FRAC = `HW_MAX(`HW_FRAC(IN), 0) + 5;
    localparam integer EXACT = `HW_EXACT(INT, FRAC);
    localparam `HW_BITS(EXACT) LSB = 1, ONE = LSB << FRAC;

    reg `HW_BITS(IN) x;
    always @(posedge clk) begin
        x <= in_word;
        out_valid <= !reset && in_valid;
    end

    wire `HW_BITS(EXACT) value;
    hwfault_widen #(IN, EXACT) widen (x, value);
    wire negative = value[INT+FRAC-1];
    wire `HW_BITS(EXACT) size = negative ? -value : value;

    // The lines cross at 1, 7/3 and 5.
    wire `HW_BITS(EXACT) steep = (size >> 2) + (ONE >> 1);
    wire `HW_BITS(EXACT) middle = (size >> 3) + (ONE >> 1) + (ONE >> 3);
    wire `HW_BITS(EXACT) flat = (size >> 5) + ONE - (ONE >> 3) - (ONE >> 5);
    wire `HW_BITS(EXACT) upper = steep < middle ? steep : middle < flat ? middle : flat < ONE ? flat : ONE;
    hwfault_cast #(EXACT, RESULT) cast (negative ? ONE - upper : upper, out_word);
endmodule
