// The exact product of two words, cast once.
`include "hwfault_formats.vh"

module hwfault_multiply #(
    parameter integer A = `HW_DEFAULT,
    parameter integer B = `HW_DEFAULT,
    parameter integer TO = `HW_DEFAULT
) (
    input wire `HW_BITS(A) a,
    input wire `HW_BITS(B) b,
    output wire `HW_BITS(TO) out
);
    localparam integer PRODUCT = `HW_PRODUCT(A, B);

    wire signed [`HW_WIDTH(A):0] signed_a = {`HW_SIGNED(A) && a[`HW_WIDTH(A)-1], a};
    wire signed [`HW_WIDTH(B):0] signed_b = {`HW_SIGNED(B) && b[`HW_WIDTH(B)-1], b};
    wire signed `HW_BITS(PRODUCT) product = signed_a * signed_b;
    hwfault_cast #(PRODUCT, TO) cast (product, out);
endmodule
