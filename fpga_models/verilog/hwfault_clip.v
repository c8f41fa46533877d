// result(x) for the codes from LOW to HIGH, and fixed results beyond them: a clip, a quantiser or a sign.
`include "hwfault_formats.vh"

module hwfault_clip #(
    parameter integer IN = `HW_DEFAULT,
    parameter integer RESULT = `HW_DEFAULT,
    parameter signed [`HW_WIDTH(IN)+1:0] LOW = 0,
    parameter signed [`HW_WIDTH(IN)+1:0] HIGH = 1,
    parameter `HW_BITS(RESULT) BELOW = 0,
    parameter `HW_BITS(RESULT) ABOVE = 1
) (
    input wire clk,
    input wire reset,
    input wire in_valid,
    input wire `HW_BITS(IN) in_word,
    output reg out_valid,
    output wire `HW_BITS(RESULT) out_word
);
    reg `HW_BITS(IN) x;
    always @(posedge clk) begin
        x <= in_word;
        out_valid <= !reset && in_valid;
    end

    wire signed [`HW_WIDTH(IN)+1:0] code;
    wire `HW_BITS(RESULT) passed;
    hwfault_widen #(IN, `HW_EXACT(`HW_INT(IN) + 2, `HW_FRAC(IN))) widen (x, code);
    hwfault_cast #(IN, RESULT) cast (x, passed);
    assign out_word = code < LOW ? BELOW : code > HIGH ? ABOVE : passed;
endmodule
