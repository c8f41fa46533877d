// A point at which a simulation can inject faults. Unless HWFAULT_FAULTS is defined, it is a wire.
//
// HWFAULT_FAULTS names the scope, such as a testbench, that holds the faults which are present:
//   armed        bit p is set if any of them is at point p
//   fault_count  their number
//   faults       from bit 0 up, {point, word, keep, flip} of each, with 64 bits per field
module hwfault_hook #(
    parameter integer POINT = 0,
    parameter integer WIDTH = 16,
    // The way back along a connection carries nothing if the connection is open, and ignores other faults.
    parameter [0:0] WAY_BACK = 0
) (
    input wire [31:0] index,
    input wire [WIDTH-1:0] in,
    output wire [WIDTH-1:0] out
);
`ifdef HWFAULT_FAULTS
    reg [WIDTH-1:0] struck;
    integer n;
    always @* begin
        struck = in;
        n = 0;
        if (`HWFAULT_FAULTS.armed[POINT])
            for (n = 0; n < `HWFAULT_FAULTS.fault_count; n = n + 1)
                if (`HWFAULT_FAULTS.faults[256*n+192+:32] == POINT && `HWFAULT_FAULTS.faults[256*n+128+:32] == index)
                    if (!WAY_BACK)
                        struck = (struck & `HWFAULT_FAULTS.faults[256*n+64+:WIDTH]) ^ `HWFAULT_FAULTS.faults[256*n+:WIDTH];
                    else if (`HWFAULT_FAULTS.faults[256*n+64+:64] == 0) struck = 0;
    end
    assign out = struck;
`else
    wire [64:0] unused = {index, POINT[31:0], WAY_BACK};
    assign out = in;
`endif
endmodule
