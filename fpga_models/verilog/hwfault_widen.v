// The same value in a format with more integer bits, and at least as many fraction bits.
`include "hwfault_formats.vh"

module hwfault_widen #(
    parameter integer FROM = `HW_DEFAULT,
    parameter integer TO = `HW_EXACT(8, 12)
) (
    input wire `HW_BITS(FROM) in,
    output wire `HW_BITS(TO) out
);
    localparam integer WIDTH = `HW_WIDTH(FROM);

    wire negative = `HW_SIGNED(FROM) && in[WIDTH-1];
    assign out = {{(`HW_WIDTH(TO) - WIDTH){negative}}, in} << (`HW_FRAC(TO) - `HW_FRAC(FROM));
endmodule
