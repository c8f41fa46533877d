// One run of one cluster of the associative memory, at one connection per clock.
//
// It takes its members' states, and steps until every constraint is silent or STEPS are done. It then sends the new
// states if the run is accepted, and otherwise the old ones. The noise comes from outside: any fresh word will do,
// and `draw` numbers the word that is being read, so that a testbench can repeat a run.
`include "hwfault_formats.vh"

module hwfault_cluster #(
    parameter integer MEMBERS = 4,
    parameter integer CONSTRAINTS = 2,
    parameter integer STEPS = 80,
    parameter integer STATE = `HW_UFIXED(3, 3, `HW_TRN, `HW_WRAP),
    parameter `HW_BITS(STATE) TOP_STATE = 7,
    parameter integer WEIGHT = `HW_DEFAULT,
    parameter integer ACCUM = `HW_DEFAULT,
    parameter integer PSI = `HW_DEFAULT,
    parameter integer PHI = `HW_DEFAULT,
    parameter integer CONSTRAINT_NOISE = `HW_DEFAULT,
    parameter integer PATTERN_NOISE = `HW_DEFAULT,
    // Accept a run that ends quiet; or else, one whose noise-free sums are below MARGIN, in codes of ACCUM.
    parameter [0:0] ACCEPT_QUIET = 0,
    parameter [`HW_WIDTH(ACCUM):0] MARGIN = 1,
    // Where its weights and constraints start among those of the whole memory.
    parameter integer FIRST_WEIGHT = 0,
    parameter integer FIRST_CONSTRAINT = 0,
    // Constraint i has the connections from STARTS[i] up to STARTS[i + 1], and connection k reads member READS[k].
    parameter STARTS_FILE = "",
    parameter integer STARTS = 0,
    parameter READS_FILE = "",
    parameter integer READS = 0,
    // Each member's number in the whole memory, and its number of connections as designed.
    parameter NEURONS_FILE = "",
    parameter integer NEURONS = 0,
    parameter DEGREES_FILE = "",
    parameter integer DEGREES = 0,
    parameter integer OPERAND_POINT = 0,
    parameter integer CONSTRAINT_POINT = 0,
    parameter integer STATE_POINT = 0
) (
    input wire clk,
    input wire reset,
    input wire in_valid,
    input wire `HW_BITS(STATE) in_word,
    output reg out_valid,
    output reg `HW_BITS(STATE) out_word,
    output wire [31:0] draw,
    input wire `HW_BITS(CONSTRAINT_NOISE) constraint_noise,
    input wire `HW_BITS(PATTERN_NOISE) pattern_noise,
    output wire [31:0] weight_address,
    input wire `HW_BITS(WEIGHT) weight_word,
    output wire [31:0] psi_address,
    input wire `HW_BITS(PSI) psi_word,
    output wire [31:0] phi_address,
    input wire `HW_BITS(PHI) phi_word
);
    // A faulty constraint can send -2, so the votes reach twice the number of constraints.
    localparam integer VOTE_BITS = $clog2(CONSTRAINTS + 1) + 2, VOTES = `HW_EXACT(VOTE_BITS, 0);
    localparam integer ALL_NOISE = `HW_PRODUCT(PATTERN_NOISE, VOTES), ALL_PHI = `HW_PRODUCT(PHI, VOTES);
    localparam integer LIMIT = `HW_UFIXED(`HW_WIDTH(ACCUM) + 1, `HW_INT(ACCUM) + 1, `HW_TRN, `HW_WRAP);
    localparam [2:0] LOAD = 0, SUM = 1, FIRE = 2, VOTE = 3, JUDGE = 4, LOOK = 5, MOVE = 6, SEND = 7;

    reg [2:0] phase;
    reg `HW_BITS(STATE) states[0:MEMBERS-1], loaded[0:MEMBERS-1];
    reg [VOTE_BITS-1:0] votes[0:MEMBERS-1];
    reg `HW_BITS(ACCUM) sum;
    reg [31:0] link;
    reg [1:0] message;
    reg quiet, satisfied;

    wire [31:0] member, row, first_draw, first_link, stop_link, linked, degree;
    wire last_member, last_row, last_step;
    wire linking = link != stop_link, writing = phase == LOAD ? in_valid : phase == MOVE;
    hwfault_counter #(MEMBERS) members (clk, reset, writing || phase == SEND, member, last_member);
    hwfault_counter #(CONSTRAINTS) rows (clk, reset, phase == VOTE && !linking, row, last_row);
    hwfault_counter #(STEPS + 1, MEMBERS + CONSTRAINTS) steps (
        clk, phase == LOAD, phase == MOVE && last_member, first_draw, last_step
    );
    hwfault_wiring #(STARTS_FILE, STARTS) first_links (row, first_link);
    hwfault_wiring #(STARTS_FILE, STARTS) stop_links (row + 1, stop_link);
    hwfault_wiring #(READS_FILE, READS) reads (link, linked);
    hwfault_wiring #(NEURONS_FILE, NEURONS) neurons (member, phi_address);
    hwfault_wiring #(DEGREES_FILE, DEGREES) degrees (member, degree);
    assign psi_address = FIRST_CONSTRAINT + row;
    assign draw = first_draw + (phase == MOVE ? member : MEMBERS + row);

    // Forward: a constraint's sum, and what it sends back.
    wire `HW_BITS(STATE) operand;
    wire `HW_BITS(ACCUM) term, next_sum;
    wire [1:0] fired, sent, violated;
    hwfault_hook #(OPERAND_POINT, `HW_WIDTH(STATE)) operand_hook (FIRST_WEIGHT + link, states[linked], operand);
    hwfault_multiply #(STATE, WEIGHT, ACCUM) multiply (operand, weight_word, term);
    hwfault_add #(ACCUM, ACCUM, ACCUM) add (sum, term, next_sum);
    hwfault_neuron #(ACCUM, CONSTRAINT_NOISE, PSI) constraint_neuron (sum, constraint_noise, psi_word, fired);
    hwfault_hook #(CONSTRAINT_POINT, 2) constraint_hook (psi_address, fired, sent);
    hwfault_neuron #(ACCUM, ACCUM, LIMIT) margin_test (sum, {`HW_WIDTH(ACCUM){1'b0}}, MARGIN, violated);

    // Back: each connection carries the message times its weight's sign.
    wire against = `HW_SIGNED(WEIGHT) && weight_word[`HW_WIDTH(WEIGHT)-1];
    wire [VOTE_BITS-1:0] vote = {{(VOTE_BITS - 2){message[1]}}, message};
    wire carries;
    hwfault_hook #(OPERAND_POINT, 1, 1) way_back_hook (FIRST_WEIGHT + link, |weight_word, carries);

    // A member compares votes / degree + noise with phi. That is multiplied through, so nothing is divided.
    wire `HW_BITS(ALL_NOISE) all_noise;
    wire `HW_BITS(ALL_PHI) all_phi;
    wire [1:0] push;
    wire unused_high_bits = ^{degree, linked};
    hwfault_multiply #(PATTERN_NOISE, VOTES, ALL_NOISE) scale_noise (pattern_noise, degree[VOTE_BITS-1:0], all_noise);
    hwfault_multiply #(PHI, VOTES, ALL_PHI) scale_phi (phi_word, degree[VOTE_BITS-1:0], all_phi);
    hwfault_neuron #(VOTES, ALL_NOISE, ALL_PHI) pattern_neuron (votes[member], all_noise, all_phi, push);

    // It moves against the push, within its range. Faults act on a state as it is written.
    wire `HW_BITS(STATE) state = states[member];
    wire `HW_BITS(STATE) written;
    wire `HW_BITS(STATE) moved = push[1] ? (&state ? state : state + 1'b1) : (|state ? state - 1'b1 : state);
    wire `HW_BITS(STATE) wanted = {1'b0, moved} >= {1'b0, TOP_STATE} ? TOP_STATE : moved;
    hwfault_hook #(STATE_POINT, `HW_WIDTH(STATE)) state_hook (phi_address, phase == LOAD ? in_word : wanted, written);

    // The weight is asked for one clock ahead.
    wire [31:0] next_link =
        phase == SUM || phase == VOTE ? (linking ? link + 1 : link) :
        phase == FIRE ? (sent == 0 ? link : first_link) : 0;
    assign weight_address = FIRST_WEIGHT + next_link;

    always @(posedge clk) begin
        link <= next_link;
        if (phase != SUM) sum <= 0;
        if (writing) begin
            votes[member] <= 0;
            quiet <= 1;
            satisfied <= 1;
        end
        case (phase)
            LOAD:
                if (in_valid) begin
                    states[member] <= written;
                    loaded[member] <= written;
                    if (last_member) phase <= SUM;
                end
            SUM:
                if (linking) sum <= next_sum;
                else phase <= FIRE;
            FIRE: begin
                message <= sent;
                if (sent != 0) quiet <= 0;
                if (violated != 0 || MARGIN == 0) satisfied <= 0;
                phase <= VOTE;
            end
            VOTE:
                if (!linking) phase <= last_row ? JUDGE : SUM;
                else if (carries) votes[linked] <= against ? votes[linked] - vote : votes[linked] + vote;
            JUDGE: phase <= quiet || last_step ? SEND : LOOK;
            LOOK: phase <= MOVE;
            MOVE: begin
                if (push != 0 && wanted != state) states[member] <= written;
                phase <= last_member ? SUM : LOOK;
            end
            SEND: if (last_member) phase <= LOAD;
        endcase
        out_word <= (ACCEPT_QUIET ? quiet : satisfied) ? state : loaded[member];
        out_valid <= !reset && phase == SEND;
        if (reset) phase <= LOAD;
    end
endmodule
