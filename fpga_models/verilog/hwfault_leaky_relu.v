// result(x) above 0, and otherwise result(x * param).
`include "hwfault_formats.vh"

module hwfault_leaky_relu #(
    parameter integer IN = `HW_DEFAULT,
    parameter integer RESULT = `HW_DEFAULT,
    parameter integer PARAM = `HW_DEFAULT
) (
    input wire clk,
    input wire reset,
    input wire in_valid,
    input wire `HW_BITS(IN) in_word,
    output reg out_valid,
    output wire `HW_BITS(RESULT) out_word,
    output wire [31:0] param_address,
    input wire `HW_BITS(PARAM) param_word
);
    reg `HW_BITS(IN) x;
    always @(posedge clk) begin
        x <= in_word;
        out_valid <= !reset && in_valid;
    end

    wire `HW_BITS(RESULT) passed, scaled;
    hwfault_cast #(IN, RESULT) cast (x, passed);
    hwfault_multiply #(IN, PARAM, RESULT) multiply (x, param_word, scaled);
    assign param_address = 0;
    assign out_word = `HW_SIGNED(IN) && x[`HW_WIDTH(IN)-1] ? scaled : passed;
endmodule
