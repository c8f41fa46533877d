// Stored words with two more copies of chosen bits, and a majority vote on each of those.
module hwfault_rom_tmr #(
    parameter integer DEPTH = 4,
    parameter integer WIDTH = 16,
    parameter FILE = "",
    parameter integer POINT = 0,
    parameter COPY1_FILE = "",
    parameter integer COPY1_POINT = 0,
    parameter COPY2_FILE = "",
    parameter integer COPY2_POINT = 0,
    // The chosen bits: one mask for all words, or DEPTH masks. They are logic, and no fault site.
    parameter MASK_FILE = "",
    parameter integer MASKS = 1
) (
    input wire clk,
    input wire [31:0] address,
    output wire [WIDTH-1:0] word
);
    wire [WIDTH-1:0] a, b, c, chosen;
    hwfault_rom #(DEPTH, WIDTH, FILE, POINT) data_rom (clk, address, a);
    hwfault_rom #(DEPTH, WIDTH, COPY1_FILE, COPY1_POINT) copy1_rom (clk, address, b);
    hwfault_rom #(DEPTH, WIDTH, COPY2_FILE, COPY2_POINT) copy2_rom (clk, address, c);
    hwfault_rom #(MASKS, WIDTH, MASK_FILE) mask_rom (clk, MASKS == 1 ? 32'd0 : address, chosen);

    wire [WIDTH-1:0] majority = (a & b) | (a & c) | (b & c);
    assign word = (majority & chosen) | (a & ~chosen);
endmodule
