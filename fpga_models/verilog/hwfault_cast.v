// An assignment to ap_fixed: round the exact value, then handle overflow.
`include "hwfault_formats.vh"

module hwfault_cast #(
    parameter integer FROM = `HW_EXACT(12, 20),
    parameter integer TO = `HW_DEFAULT
) (
    input wire `HW_BITS(FROM) in,
    output wire `HW_BITS(TO) out
);
    localparam integer WIDTH = `HW_WIDTH(TO), ROUNDING = `HW_ROUNDING(TO), OVERFLOW = `HW_OVERFLOW(TO);
    // At least two bits are dropped, so that there is always a half and something below it.
    localparam integer DROPPED = `HW_MAX(`HW_FRAC(FROM) - `HW_FRAC(TO), 2);
    localparam integer INT = `HW_MAX(`HW_INT(FROM), `HW_INT(TO)) + 2, KEPT = INT + `HW_FRAC(TO);

    localparam signed [KEPT-1:0] ZERO = 0, ONE = 1;
    localparam signed [KEPT-1:0] HIGH = (ONE << (`HW_SIGNED(TO) ? WIDTH - 1 : WIDTH)) - ONE;
    localparam signed [KEPT-1:0] LOW = !`HW_SIGNED(TO) ? ZERO : OVERFLOW == `HW_SAT_SYM && WIDTH > 1 ? -HIGH : ~HIGH;

    generate
        if (FROM == TO) begin : copy
            // As in C++ this is no cast, so a most negative code survives SAT_SYM.
            assign out = in;
        end else begin : convert
            wire [KEPT+DROPPED-1:0] exact;
            hwfault_widen #(FROM, `HW_EXACT(INT, `HW_FRAC(TO) + DROPPED)) widen (in, exact);

            wire signed [KEPT-1:0] floored = exact[KEPT+DROPPED-1:DROPPED];
            wire negative = floored[KEPT-1], half = exact[DROPPED-1], beyond_half = |exact[DROPPED-2:0];
            wire tie_goes_up =
                ROUNDING == `HW_RND_ZERO ? negative :
                ROUNDING == `HW_RND_INF ? !negative :
                ROUNDING == `HW_RND_CONV ? floored[0] :
                ROUNDING == `HW_RND;
            wire up =
                ROUNDING == `HW_TRN ? 1'b0 :
                ROUNDING == `HW_TRN_ZERO ? negative && (half || beyond_half) :
                half && (beyond_half || tie_goes_up);
            wire signed [KEPT-1:0] rounded = floored + {ZERO[KEPT-1:1], up};

            wire [WIDTH-1:0] wrapped = rounded[WIDTH-1:0];
            wire under = rounded < LOW, over = rounded > HIGH;
            assign out =
                OVERFLOW == `HW_WRAP || !(under || over) ? wrapped :
                OVERFLOW == `HW_WRAP_SM ? (wrapped[WIDTH-1] == floored[WIDTH] ? wrapped : ~wrapped) :
                OVERFLOW == `HW_SAT_ZERO ? ZERO[WIDTH-1:0] :
                under ? LOW[WIDTH-1:0] : HIGH[WIDTH-1:0];
        end
    endgenerate
endmodule
