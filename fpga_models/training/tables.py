"""What the training kernel reads: a tile of all words, with a node in each lane, and tables that describe it."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes
from fpga_models.compiler.jit import record
from fpga_models.compiler.lanes import Words
from fpga_models.faults.strikes import Strikes

LANE_BITS = 4
LANES = 1 << LANE_BITS
SPARE = 0  # a row for passing a vector to a subroutine

DENSE, RELU, SIGMOID, PIECEWISE, TANH, AFFINE, SOFTMAX = range(7)
# Words that exist only in passing. Those of a weight in row r have the address of row `r + plane * len(words)`.
STORED, OPERAND, PRODUCT, ACCUM, UPDATE = PLANES = range(5)

# A stage's casts, from its `casts` on. The three LATE ones add a bias after the result cast.
START, TERM, ADD, RESULT, LATE_SUM, LATE_BIAS, LATE_RESULT, GRADIENT, SLOPE, BACK_TERM, BACK = STAGE_CASTS = range(11)
# A tensor's casts.
CHANGE, WRITE = range(2)
# Updates whose input and error were not 0, and those of them that rounded to nothing.
WANTED, LOST = range(2)

# A layer. `source` to `gradient` are first rows; `back` takes the error of the source, or is -1. `step` is its step in
# the network's program, whose constants start at `constants`. `exposed` says that a fault may be inside its sums,
# `fits` that nothing inside them can overflow, and `exact` that its products need no cast at all.
STAGE = record(
    "kind n_in n_out source result error back gradient tensor tensors order late_bias casts step constants one "
    "exposed fits exact"
)
# Weights or biases: `blocks` blocks of `taps` rows. A row holds one input's weights for 16 nodes, or if the tensor is
# `turned`, one node's weights for 16 inputs. `operand` is the first row of those inputs. A weight moves `left` bits to
# meet its update, and lies from `low` to `high`. While no input times a gradient is larger than `free_product`, the
# update has a shortcut; a weight then moves by at most that product times `product_codes`, plus `slack`.
TENSOR = record(
    "row blocks taps turned operand casts left dither_mask", "free_product product_codes slack shrink_codes low high"
)


class Machine(NamedTuple):
    """One training run.

    Attributes:
        orders: For each dense stage, its taps in the order of addition.
        overflows: By cast.
        updates: See `WANTED` and `LOST`.
        headroom: By tensor, how far its weights can move before one might overflow.
        constants, constant_rows: The rows of tables and scalings as faults leave them. Sound copies follow them.
        erring: The number of stages with error words. The last of them takes the output error, by `error_cast`.
        output_left: How far an output moves left to meet its target.
        logit_limit, pull: A logit larger than this word gets this much error, an output of 1, toward 0.
        step_codes: Codes per unit of step size.
    """

    words: Words
    stages: NDArray[Any]
    tensors: NDArray[Any]
    orders: Codes
    overflows: Codes
    updates: Codes
    headroom: NDArray[Any]
    strikes: Strikes
    constants: int
    constant_rows: int
    erring: int
    error_cast: int
    output_left: int
    logit_limit: float
    pull: int
    step_codes: float
    decay: float
    stochastic: bool
