"""A network as data: layers lower to operations, which link into a program of a few flat arrays.

One compiled kernel per word size then serves every network, format and mode.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.cast import Cast, cast_at
from fpga_models.compiler.jit import inlined, lane_for
from fpga_models.compiler.lanes import Words, element, new_tile

# Kinds of step. Those before SOFTMAX map each word on its own; those after it are ways to do a dense layer.
RELU, AFFINE, LOOKUP, PIECEWISE, SOFTMAX, DENSE_PAIRED, DENSE_SUMMED, DENSE_SERIAL = range(8)


class Operation(NamedTuple):
    """One step before linking.

    Attributes:
        size: The number of words that it writes.
        arrays: Its constants, in the order that its kernel expects. A site's words go by the site's role.
        peak: The largest magnitude of any intermediate, for any input words.
    """

    kind: int
    size: int
    casts: tuple[Cast, ...]
    arrays: Mapping[str, NDArray[Any]]
    peak: int


class Step(NamedTuple):
    """One step after linking: it reads `n_in` rows of the tile from `source`, and writes `n_out` at `target`."""

    kind: int
    source: int
    target: int
    n_in: int
    n_out: int
    first_cast: int
    first_array: int


class Program(NamedTuple):
    """Steps, their casts, and their constants: array `k` starts at `words[offsets[k]]`."""

    steps: NDArray[np.int64]
    casts: Words
    offsets: NDArray[np.int64]
    words: Words


class Scratch(NamedTuple):
    """Room that a step may overwrite: spare rows, and a list of row numbers."""

    rows: Words
    taps: Words


class Lowered(NamedTuple):
    """A layer's operations, each feeding the next. The first reads layer `source`; the input layer has none."""

    source: str | None
    operations: Sequence[Operation]


@dataclass(frozen=True, eq=False)
class Linked:
    """A program, with what Python needs to find things in it."""

    program: Program
    operations: Sequence[Operation]
    steps: Sequence[Step]
    steps_of: Mapping[str, range]
    rows_of: Mapping[str, range]
    row_count: int

    @property
    def lane(self) -> np.dtype[Any]:
        """The word that the program computes in."""
        return self.program.words.dtype

    @property
    def output_rows(self) -> range:
        """The rows of a tile that hold the last layer's words."""
        return list(self.rows_of.values())[-1]

    def new_tile(self) -> Words:
        """Room for every signal of one group of inputs."""
        return new_tile(self.row_count, self.lane)

    def new_scratch(self) -> Scratch:
        """Scratch that is large enough for every step."""
        widest = max(map(len, self.rows_of.values()))
        return Scratch(new_tile(widest, self.lane), np.zeros(widest, self.lane))


def link(layers: Mapping[str, Lowered], input_size: int, least_peak: int) -> Linked:
    """Gives each operation its rows, and picks the narrowest word that holds every peak."""
    operations: list[Operation] = []
    steps: list[Step] = []
    steps_of, rows_of = {}, dict[str, range]()
    row_count, cast_count, array_count = input_size, 0, 0
    for name, layer in layers.items():
        rows = range(input_size) if layer.source is None else rows_of[layer.source]
        for each in layer.operations:
            steps.append(Step(each.kind, rows.start, row_count, len(rows), each.size, cast_count, array_count))
            rows = range(row_count, row_count + each.size)
            row_count, cast_count, array_count = rows.stop, cast_count + len(each.casts), array_count + len(each.arrays)
        steps_of[name], rows_of[name] = range(len(operations), len(steps)), rows
        operations += layer.operations

    lane = lane_for(max([least_peak, *(each.peak for each in operations)]))
    casts = [cast for each in operations for cast in each.casts]
    arrays = [array for each in operations for array in each.arrays.values()]
    program = Program(
        np.array(steps, np.int64).reshape(-1, len(Step._fields)),
        np.array(casts, np.promote_types(lane, np.int64)).reshape(-1, len(Cast._fields)),
        np.array([0, *itertools.accumulate(array.size for array in arrays)], np.int64),
        np.concatenate([np.zeros(0, lane), *arrays], axis=None, dtype=lane, casting="unsafe"),
    )
    return Linked(program, operations, steps, steps_of, rows_of, row_count)


@inlined
def step_at(program: Program, index: int) -> Step:
    """A step, by value."""
    row = program.steps[index]
    return Step(row[0], row[1], row[2], row[3], row[4], row[5], row[6])


@inlined
def cast_of(program: Program, step: Step, position: int) -> Cast:
    """One of a step's casts."""
    return cast_at(program.casts, step.first_cast + position)


@inlined
def offset_of(program: Program, step: Step, position: int) -> int:
    """Where one of a step's arrays starts in `program.words`."""
    return int(element(program.offsets, step.first_array + position))
