// The exact sum of two words, cast once.
`include "hwfault_formats.vh"

module hwfault_add #(
    parameter integer A = `HW_DEFAULT,
    parameter integer B = `HW_DEFAULT,
    parameter integer TO = `HW_DEFAULT
) (
    input wire `HW_BITS(A) a,
    input wire `HW_BITS(B) b,
    output wire `HW_BITS(TO) out
);
    localparam integer INT = `HW_MAX(`HW_INT(A), `HW_INT(B)) + 2, FRAC = `HW_MAX(`HW_FRAC(A), `HW_FRAC(B));
    localparam integer SUM = `HW_EXACT(INT, FRAC);

    wire `HW_BITS(SUM) wide_a, wide_b;
    hwfault_widen #(A, SUM) widen_a (a, wide_a);
    hwfault_widen #(B, SUM) widen_b (b, wide_b);
    hwfault_cast #(SUM, TO) cast (wide_a + wide_b, out);
endmodule
