// An ap_fixed type as one integer parameter, such as `HW_FIXED(16, 6, `HW_RND, `HW_SAT).
// The integer bits include the sign. They may be negative, or more than the width.
`ifndef HWFAULT_FORMATS_VH
`define HWFAULT_FORMATS_VH

`define HW_TRN 0
`define HW_TRN_ZERO 1
`define HW_RND 2
`define HW_RND_ZERO 3
`define HW_RND_MIN_INF 4
`define HW_RND_INF 5
`define HW_RND_CONV 6

`define HW_WRAP 0
`define HW_SAT 1
`define HW_SAT_ZERO 2
`define HW_SAT_SYM 3
`define HW_WRAP_SM 4

`define HW_UFIXED(w, i, q, o) ((((i) + 2048) * 2048 + (w)) * 128 + (q) * 8 + (o))
`define HW_FIXED(w, i, q, o) (`HW_UFIXED(w, i, q, o) + 64)
`define HW_DEFAULT `HW_FIXED(16, 6, `HW_TRN, `HW_WRAP)

`define HW_OVERFLOW(f) ((f) % 8)
`define HW_ROUNDING(f) ((f) / 8 % 8)
`define HW_SIGNED(f) ((f) / 64 % 2 == 1)
`define HW_WIDTH(f) ((f) / 128 % 2048)
`define HW_INT(f) ((f) / 128 / 2048 - 2048)
`define HW_FRAC(f) (`HW_WIDTH(f) - `HW_INT(f))

// The range of a word's bits, as in: wire `HW_BITS(ACCUM) sum;
`define HW_BITS(f) [`HW_WIDTH(f)-1:0]

// Signed formats for exact intermediate values.
`define HW_EXACT(i, frac) `HW_FIXED((i) + (frac), i, `HW_TRN, `HW_WRAP)
`define HW_PRODUCT(a, b) `HW_EXACT(`HW_INT(a) + `HW_INT(b) + 2, `HW_FRAC(a) + `HW_FRAC(b))

`define HW_MAX(a, b) ((a) > (b) ? (a) : (b))

`endif
