// Stored words. Like every hwfault_rom_*, it answers one clock after it is given an address.
module hwfault_rom #(
    parameter integer DEPTH = 4,
    parameter integer WIDTH = 16,
    parameter FILE = "",
    parameter integer POINT = 0
) (
    input wire clk,
    input wire [31:0] address,
    output wire [WIDTH-1:0] word
);
    reg [WIDTH-1:0] words[0:DEPTH-1];
    initial if (|FILE) $readmemh(FILE, words);

    reg [WIDTH-1:0] read;
    reg [31:0] read_address;
    always @(posedge clk) begin
        read <= words[address];
        read_address <= address;
    end
    hwfault_hook #(POINT, WIDTH) hook (read_address, read, word);
endmodule
