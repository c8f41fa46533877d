// result(x * scale + bias), with a single cast: a batch-norm, or a scaling.
`include "hwfault_formats.vh"

module hwfault_affine #(
    parameter integer IN = `HW_DEFAULT,
    parameter integer RESULT = `HW_DEFAULT,
    parameter integer SCALE = `HW_DEFAULT,
    parameter integer BIAS = `HW_DEFAULT,
    parameter integer WORDS = 4,
    // Word i takes the scale and the bias at address SHARING[i].
    parameter SHARING_FILE = "",
    parameter integer SHARING = 0
) (
    input wire clk,
    input wire reset,
    input wire in_valid,
    input wire `HW_BITS(IN) in_word,
    output reg out_valid,
    output wire `HW_BITS(RESULT) out_word,
    output wire [31:0] scale_address,
    input wire `HW_BITS(SCALE) scale_word,
    output wire [31:0] bias_address,
    input wire `HW_BITS(BIAS) bias_word
);
    localparam integer PRODUCT = `HW_PRODUCT(IN, SCALE);

    wire [31:0] arriving;
    wire unused_last;
    hwfault_counter #(WORDS) words (clk, reset, in_valid, arriving, unused_last);
    hwfault_wiring #(SHARING_FILE, SHARING) sharing (arriving, scale_address);
    assign bias_address = scale_address;

    reg `HW_BITS(IN) x;
    always @(posedge clk) begin
        x <= in_word;
        out_valid <= !reset && in_valid;
    end

    wire `HW_BITS(PRODUCT) product;
    hwfault_multiply #(IN, SCALE, PRODUCT) multiply (x, scale_word, product);
    hwfault_add #(PRODUCT, BIAS, RESULT) add (product, bias_word, out_word);
endmodule
