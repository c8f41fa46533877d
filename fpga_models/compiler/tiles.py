"""From a row per input, as callers keep data, to a lane per input, as kernels do."""

from fpga_models.compiler.jit import inlined
from fpga_models.compiler.lanes import (
    Lanes,
    Words,
    gather,
    lane_numbers,
    minimum,
    splat,
    store,
    turn,
    where,
)
from fpga_models.compiler.llvm import TURNED_ROWS


@inlined
def load_inputs(codes: Words, tile: Words) -> Lanes:
    """Turns the rows of `codes` into the lanes of the tile's first rows, the last one repeated to fill them.

    Returns 1 in the lanes that hold an input of their own.
    """
    count, width = codes.shape
    starts, turned = minimum(lane_numbers(tile), count - 1) * width, width - width % TURNED_ROWS
    for row in range(0, turned, TURNED_ROWS):
        turn(codes, starts + row, tile[row:])
    for row in range(turned, width):
        store(tile, row, gather(codes, starts + row))
    return where(lane_numbers(tile) < count, splat(tile, 1), 0)
