// Takes COUNT values in turn, STEP apart from 0, and starts again. Synthesis drops the constant upper bits.
module hwfault_counter #(
    parameter integer COUNT = 4,
    parameter integer STEP = 1
) (
    input wire clk,
    input wire reset,
    input wire advance,
    output wire [31:0] value,
    output wire last
);
    localparam integer HIGHEST = (COUNT - 1) * STEP, BITS = $clog2(HIGHEST + 2);

    reg [BITS-1:0] count;
    assign value = {{(32 - BITS){1'b0}}, count};
    assign last = value == HIGHEST;

    wire changing = reset || advance, restarting = reset || last;
    always @(posedge clk) if (changing) count <= restarting ? {BITS{1'b0}} : count + STEP[BITS-1:0];
endmodule
