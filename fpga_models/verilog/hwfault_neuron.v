// A memory's neuron: the sign of signal + noise, as -1, 0 or 1, if its size reaches the threshold, and otherwise 0.
`include "hwfault_formats.vh"

module hwfault_neuron #(
    parameter integer SIGNAL = `HW_DEFAULT,
    parameter integer NOISE = `HW_DEFAULT,
    parameter integer THRESHOLD = `HW_DEFAULT
) (
    input wire `HW_BITS(SIGNAL) signal,
    input wire `HW_BITS(NOISE) noise,
    input wire `HW_BITS(THRESHOLD) threshold,
    output wire [1:0] out
);
    localparam integer INT = `HW_MAX(`HW_INT(SIGNAL), `HW_INT(NOISE)), FRAC = `HW_MAX(`HW_FRAC(SIGNAL), `HW_FRAC(NOISE));
    localparam integer EXACT = `HW_EXACT(`HW_MAX(INT, `HW_INT(THRESHOLD)) + 2, `HW_MAX(FRAC, `HW_FRAC(THRESHOLD)));

    wire signed `HW_BITS(EXACT) wide_signal, wide_noise, least;
    hwfault_widen #(SIGNAL, EXACT) widen_signal (signal, wide_signal);
    hwfault_widen #(NOISE, EXACT) widen_noise (noise, wide_noise);
    hwfault_widen #(THRESHOLD, EXACT) widen_threshold (threshold, least);

    wire signed `HW_BITS(EXACT) sum = wide_signal + wide_noise;
    wire negative = sum[`HW_WIDTH(EXACT)-1];
    assign out = sum != 0 && (negative ? -sum : sum) >= least ? {negative, 1'b1} : 2'b00;
endmodule
