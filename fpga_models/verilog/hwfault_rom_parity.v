// Stored words with an even parity bit. A word that fails the check reads 0.
module hwfault_rom_parity #(
    parameter integer DEPTH = 4,
    parameter integer WIDTH = 16,
    parameter FILE = "",
    parameter integer POINT = 0,
    parameter CHECK_FILE = "",
    parameter integer CHECK_POINT = 0
) (
    input wire clk,
    input wire [31:0] address,
    output wire [WIDTH-1:0] word
);
    wire [WIDTH-1:0] data;
    wire check;
    hwfault_rom #(DEPTH, WIDTH, FILE, POINT) data_rom (clk, address, data);
    hwfault_rom #(DEPTH, 1, CHECK_FILE, CHECK_POINT) check_rom (clk, address, check);

    assign word = ^{check, data} ? {WIDTH{1'b0}} : data;
endmodule
