// Stored words under an extended Hamming code. One wrong bit is corrected; with two, the data passes as it was read.
//
// Data bit k has the k-th position from 3 that is no power of two. Check bit j covers the positions that have bit j
// set, and the top check bit makes the whole stored word even.
module hwfault_rom_secded #(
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
    function integer position(input integer data_bit);
        integer power;
        begin
            position = data_bit + 1;
            for (power = 1; power <= position; power = 2 * power) position = position + 1;
        end
    endfunction

    function [WIDTH-1:0] covered_by(input integer check_bit);
        integer k;
        for (k = 0; k < WIDTH; k = k + 1) covered_by[k] = (position(k) >> check_bit) % 2 == 1;
    endfunction

    localparam integer HAMMING_BITS = $clog2(position(WIDTH - 1) + 1);

    wire [WIDTH-1:0] data;
    wire [HAMMING_BITS:0] check;
    hwfault_rom #(DEPTH, WIDTH, FILE, POINT) data_rom (clk, address, data);
    hwfault_rom #(DEPTH, HAMMING_BITS + 1, CHECK_FILE, CHECK_POINT) check_rom (clk, address, check);

    wire odd = ^{check, data};
    wire [HAMMING_BITS-1:0] syndrome;
    genvar n;
    generate
        for (n = 0; n < HAMMING_BITS; n = n + 1) begin : checks
            localparam [WIDTH-1:0] COVERED = covered_by(n);
            assign syndrome[n] = ^{check[n], data & COVERED};
        end
        for (n = 0; n < WIDTH; n = n + 1) begin : repairs
            localparam integer POSITION = position(n);
            assign word[n] = data[n] ^ (odd && syndrome == POSITION[HAMMING_BITS-1:0]);
        end
    endgenerate
endmodule
