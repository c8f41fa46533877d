"""SIMD vectors for Numba kernels.

A tile is a 2-D array with one row per signal and one column (lane) per input. `load` turns a row into a vector that
supports the integer operators, and stays in the tile's word size, where Numba's own arithmetic would widen every
step to 64 bits. LLVM maps the vectors onto whatever the processor has.

Tiles of float64 work too, with the arithmetic and comparisons but not the bitwise operators.

Each function here has a Python body, which defines it, and a compiled form. Compiled code checks no bounds.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numpy.typing import NDArray

from fpga_models.compiler import llvm
from fpga_models.compiler.llvm import CACHE_LINE, LANES, PAIRS, TURNED_ROWS, A, N, R, V, compiled

Lanes: TypeAlias = Any  # a vector in compiled code, a 1-D array in Python
Words: TypeAlias = NDArray[Any]  # int32, int64 or Python integers


def lane_count(lane: np.dtype[Any]) -> int:
    """The number of columns of a tile. Python integers take many, to spread the interpreter's cost."""
    return 256 if lane.hasobject else LANES[8 * lane.itemsize]


def new_tile(rows: int, lane: np.dtype[Any], allocate: Callable[..., Words] = np.zeros) -> Words:
    """A tile whose rows start on cache lines."""
    width = lane_count(lane)
    padded = allocate(rows * width + CACHE_LINE, lane)
    skip = -padded.ctypes.data % CACHE_LINE // lane.itemsize
    return padded[skip : skip + rows * width].reshape(rows, width)


@compiled(llvm.row_of, lambda b, vector, data, row: b.load(llvm.row_pointer(b, data, row, vector), align=2), (A, N))
def load(tile: Words, row: int) -> Lanes:
    """One row of a tile."""
    return tile[row].copy()


@compiled(lambda *_: types.none, llvm.store, (A, N, V))
def store(tile: Words, row: int, value: Lanes) -> None:
    """Writes one row of a tile."""
    tile[row] = value


@compiled(llvm.row_of, lambda b, vector, _data, value: llvm.spread(b, value, vector), (A, N), (A, R))
def splat(tile: Words, value: float) -> Lanes:
    """A row for `tile` with `value` in every lane."""
    return np.full(tile.shape[1], value, tile.dtype)


@compiled(lambda _: types.int64, llvm.lane_count, (A,))
def lanes_of(tile: Words) -> int:
    """The number of lanes, as a constant that loops can be unrolled over."""
    return int(tile.shape[1])


@compiled(llvm.row_of, lambda _b, vector, _data: vector([vector.element(n) for n in range(vector.count)]), (A,))
def lane_numbers(tile: Words) -> Lanes:
    """A row for `tile` that counts 0, 1, 2, ..."""
    return np.arange(tile.shape[1]).astype(tile.dtype)


@compiled(llvm.scalar_of, llvm.element, (A, N))
def element(words: Words, index: int) -> Any:
    """The word at a flat, non-negative index, without the cost of Numba's test for a negative one."""
    return words.flat[index]


@compiled(lambda *_: types.none, llvm.put, (A, N, N), (A, N, R))
def put(words: Words, index: int, value: float) -> None:
    """Writes the word at a flat, non-negative index."""
    words.flat[index] = value


@compiled(llvm.gathered, llvm.gather, (A, V))
def gather(words: Words, indices: Lanes) -> Lanes:
    """The word at each lane's flat index."""
    return words.take(indices.astype(np.intp))


@compiled(lambda *_: types.none, llvm.transpose, (A, V, A))
def turn(source: Words, starts: Lanes, tile: Words) -> None:
    """Fills the first `TURNED_ROWS` rows of `tile`, each lane with the words from its flat index in `starts` on."""
    for row in range(TURNED_ROWS):
        tile[row] = gather(source, starts + row)


@compiled(
    llvm.vector_or_word, llvm.lanewise(ir.IRBuilder.select), *((V, *pair) for pair in PAIRS), (types.Boolean, N, N)
)
def where(condition: Lanes, if_true: Lanes, if_false: Lanes) -> Lanes:
    """Per lane, one of two values: at least one a vector, or under a plain condition, two integers."""
    return np.where(condition, if_true, if_false)


@compiled(llvm.vector_or_word, llvm.choose("<"), *PAIRS, (N, N))
def minimum(a: Lanes, b: Lanes) -> Lanes:
    """Per lane, the smaller value."""
    return np.minimum(a, b)


@compiled(llvm.vector_or_word, llvm.choose(">"), *PAIRS, (N, N))
def maximum(a: Lanes, b: Lanes) -> Lanes:
    """Per lane, the larger value."""
    return np.maximum(a, b)


@compiled(llvm.last_vector, llvm.low_half, (V,))
def within_32_bits(value: Lanes) -> Lanes:
    """`value`, with the promise that it fits int32, which makes a 64-bit multiplication much cheaper."""
    return value


@compiled(llvm.last_vector, llvm.dot_pairs, (V, N))
def dot_pairs(a: Lanes, b: int) -> Lanes:
    """Two multiplications and their sum: each operand holds a pair of signed 16-bit words in its low 32 bits."""
    low_a, high_a, low_b, high_b = (
        ((each >> shift) + 0x8000 & 0xFFFF) - 0x8000 for each in (a, b) for shift in (0, 16)
    )
    return low_a * low_b + high_a * high_b


@compiled(lambda _: types.boolean, llvm.reduce("or"), (V,))
def any_lane(condition: Lanes) -> bool:
    """Whether a comparison holds in any lane."""
    return bool(condition.any())


@compiled(lambda _: types.int64, llvm.lane_bits, (V,))
def lane_bits(condition: Lanes) -> int:
    """A comparison as a word, with lane 0 as its lowest bit."""
    return sum(1 << int(lane) for lane in np.flatnonzero(condition))


@compiled(lambda _: types.int64, lambda builder, _word, bits: builder.cttz(bits, cgutils.true_bit), (N,))
def lowest_bit(bits: int) -> int:
    """The place of the lowest 1 in a word that is not 0."""
    return (bits & -bits).bit_length() - 1


@compiled(llvm.scalar_of, llvm.reduce("add"), (V,))
def total(value: Lanes) -> Any:
    """The sum of the lanes, which must fit one lane."""
    return value.sum()


@compiled(llvm.scalar_of, llvm.reduce("smax"), (V,))
def highest(value: Lanes) -> Any:
    """The largest lane."""
    return value.max()


@compiled(lambda _: types.none, llvm.keep_rolled, (A,))
def keep_rolled(tile: Words) -> None:
    """Does nothing, where LLVM cannot see it. For a loop that already uses every vector register.

    LLVM would unroll that loop and spill its sums, and to unaligned slots at that: one that straddles a page halves the
    speed. This stops the unrolling, and aligns the function's stack.
    """
