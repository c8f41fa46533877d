// result(max(x, 0)).
`include "hwfault_formats.vh"

module hwfault_relu #(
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
    reg `HW_BITS(IN) x;
    always @(posedge clk) begin
        x <= in_word;
        out_valid <= !reset && in_valid;
    end

    wire negative = `HW_SIGNED(IN) && x[`HW_WIDTH(IN)-1];
    hwfault_cast #(IN, RESULT) cast (negative ? {`HW_WIDTH(IN){1'b0}} : x, out_word);
endmodule
