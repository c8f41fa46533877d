// The hooks on a layer's results, which pass in order. In synthesis it is a wire.
module hwfault_nodes #(
    parameter integer WORDS = 4,
    parameter integer WIDTH = 16,
    parameter integer RESULT_POINT = 0,
    // In an image, word i belongs to channel i / CHANNEL_STRIDE % CHANNELS.
    parameter integer CHANNEL_POINT = 0,
    parameter integer CHANNELS = 1,
    parameter integer CHANNEL_STRIDE = 1
) (
    input wire clk,
    input wire reset,
    input wire valid,
    input wire [WIDTH-1:0] in,
    output wire [WIDTH-1:0] out
);
    wire [31:0] index;
    wire unused_last;
    hwfault_counter #(WORDS) words (clk, reset, valid, index, unused_last);

    wire [WIDTH-1:0] between;
    hwfault_hook #(CHANNEL_POINT, WIDTH) channel_hook (index / CHANNEL_STRIDE % CHANNELS, in, between);
    hwfault_hook #(RESULT_POINT, WIDTH) result_hook (index, between, out);
endmodule
