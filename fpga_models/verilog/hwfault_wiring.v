// A constant table of indices, which is logic and no fault site. With no ENTRIES, each index stands for itself.
module hwfault_wiring #(
    parameter FILE = "",
    parameter integer ENTRIES = 0
) (
    input wire [31:0] index,
    output wire [31:0] entry
);
    generate
        if (ENTRIES == 0) begin : straight
            assign entry = index;
        end else begin : listed
            reg [31:0] entries[0:ENTRIES-1];
            initial $readmemh(FILE, entries);
            assign entry = entries[index];
            wire [31:0] unused_high_bits = index;
        end
    endgenerate
endmodule
