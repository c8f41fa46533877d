// Runs hwfault_design on every input with no fault, and then under each trial's faults on that trial's inputs.
// Its last line is "N of M words differ", unless the design misbehaves so that the run cannot go on.
// Define HWFAULT_FAULTS as hwfault_testbench.
module hwfault_testbench (
`ifdef VERILATOR
    input wire clk
`endif
);
`ifndef VERILATOR
    reg clk = 0;
    always #1 clk = !clk;
`endif

    `include "hwfault_sizes.vh"
    localparam integer FAULTY_RUNS = TRIALS * INPUTS_PER_TRIAL, RUNS = INPUTS + FAULTY_RUNS;
    // Clocks between two runs, in which the design must send nothing.
    localparam integer PAUSE = 8;

    reg [INPUT_WIDTH-1:0] inputs[0:INPUTS*INPUT_WORDS-1];
    reg [OUTPUT_WIDTH-1:0] outputs[0:INPUTS*OUTPUT_WORDS-1];
    reg [63:0] trial_faults[0:TRIALS*FAULTS_PER_TRIAL*4-1];
    reg [31:0] trial_inputs[0:FAULTY_RUNS-1];
    reg [OUTPUT_WIDTH-1:0] trial_outputs[0:FAULTY_RUNS*OUTPUT_WORDS-1];
    initial begin
        $readmemh("inputs.mem", inputs);
        $readmemh("outputs.mem", outputs);
        $readmemh("trial_faults.mem", trial_faults);
        $readmemh("trial_inputs.mem", trial_inputs);
        $readmemh("trial_outputs.mem", trial_outputs);
    end

    reg reset = 1, in_valid = 0;
    reg [INPUT_WIDTH-1:0] in_word = 0;
    wire out_valid;
    wire [OUTPUT_WIDTH-1:0] out_word;
    integer run = 0, clocks = -PAUSE, received = 0;
    reg [63:0] words = 0, differing = 0;

    wire clean = run < INPUTS;
    wire [31:0] trial = clean ? 0 : (run - INPUTS) / INPUTS_PER_TRIAL;
    wire [31:0] row = clean ? run : trial_inputs[run-INPUTS];
    wire [OUTPUT_WIDTH-1:0] expected =
        clean ? outputs[run*OUTPUT_WORDS+received] : trial_outputs[(run-INPUTS)*OUTPUT_WORDS+received];

`ifdef HWFAULT_NOISE
    reg [31:0] noises[0:INPUTS*DRAWS-1];
    initial $readmemh("noise.mem", noises);
    wire [31:0] draw;
    wire [31:0] noise = noises[row*DRAWS+draw%DRAWS];
    wire [95:0] long_noise = {{64{noise[31]}}, noise};
    wire unused_noise = ^long_noise;
`endif

    hwfault_design under_test (
`ifdef HWFAULT_NOISE
        .draw(draw),
        .constraint_noise(long_noise[CONSTRAINT_NOISE_WIDTH-1:0]),
        .pattern_noise(long_noise[PATTERN_NOISE_WIDTH-1:0]),
`endif
        .clk(clk),
        .reset(reset),
        .in_valid(in_valid),
        .in_word(in_word),
        .out_valid(out_valid),
        .out_word(out_word)
    );

    // What the hooks read. It changes in the pause before a run. Point 0 stands for no fault.
    reg [POINTS:0] armed = 0;
    reg [256*FAULTS_PER_TRIAL-1:0] faults = 0;
    integer fault_count = 0, n;
    wire arming = clocks == -PAUSE && !clean && run < RUNS;
    always @(posedge clk)
        if (arming) begin
            armed <= 0;
            for (n = 0; n < 4 * FAULTS_PER_TRIAL; n = n + 1) begin
                faults[64*(n^3)+:64] <= trial_faults[4*FAULTS_PER_TRIAL*trial+n];
                if (n % 4 == 0 && trial_faults[4*FAULTS_PER_TRIAL*trial+n] != 0) begin
                    armed[trial_faults[4*FAULTS_PER_TRIAL*trial+n][31:0]] <= 1;
                    fault_count <= n / 4 + 1;
                end
            end
        end

    wire feeding = clocks >= 0 && clocks < INPUT_WORDS, receiving = !reset && out_valid !== 1'b0;
    wire stray = receiving && (out_valid !== 1'b1 || clocks <= 0), finished = run == RUNS && clocks == -1;
    always @(posedge clk) begin
        clocks <= clocks + 1;
        reset <= 0;
        in_valid <= feeding;
        if (feeding) in_word <= inputs[row*INPUT_WORDS+clocks];

        if (stray) begin
            $display("stopped in run %0d: out_valid is %b where it must be 0 or mark an output", run, out_valid);
            $finish;
        end else if (clocks > MOST_CLOCKS) begin
            $display("stopped in run %0d: only %0d of %0d words came in %0d clocks", run, received, OUTPUT_WORDS, clocks);
            $finish;
        end else if (finished) begin
            $display("%0d of %0d words differ", differing, words);
            $finish;
        end else if (receiving) begin
            words <= words + 1;
            // A file that is missing or short leaves X, which must not pass for equal to another X.
            if ((out_word == expected) !== 1'b1) begin
                if (differing == 0) $display("run %0d, word %0d: expected %h, got %h", run, received, expected, out_word);
                differing <= differing + 1;
            end
            received <= received + 1;
            if (received == OUTPUT_WORDS - 1) begin
                if ($test$plusargs("progress")) begin
                    $display("%0d runs done", run + 1);
                    $fflush;
                end
                run <= run + 1;
                clocks <= -PAUSE;
                received <= 0;
            end
        end
    end
endmodule
