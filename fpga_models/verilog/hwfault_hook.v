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
    // With no fault here these stay constant, and the simulator has nothing to do.
    wire armed = `HWFAULT_FAULTS.armed[POINT];
    wire [31:0] watched_index = armed ? index : 0;
    wire [WIDTH-1:0] watched = armed ? in : 0;

    reg [WIDTH-1:0] struck;
    integer at;
    always @* begin
        struck = watched;
        for (at = 0; armed && at < 256 * `HWFAULT_FAULTS.fault_count; at = at + 256)
            if (`HWFAULT_FAULTS.faults[at+192+:32] == POINT && `HWFAULT_FAULTS.faults[at+128+:32] == watched_index)
                if (!WAY_BACK) struck = struck & `HWFAULT_FAULTS.faults[at+64+:WIDTH] ^ `HWFAULT_FAULTS.faults[at+:WIDTH];
                else if (`HWFAULT_FAULTS.faults[at+64+:64] == 0) struck = 0;
    end
    assign out = armed ? struck : in;
`else
    wire [64:0] unused = {index, POINT[31:0], WAY_BACK};
    assign out = in;
`endif
endmodule
