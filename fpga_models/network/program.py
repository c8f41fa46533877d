"""A network as data: layers lower to operations, which link into a program of a few flat arrays.

One compiled kernel per word size then serves every network, format and mode.
"""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.cast import Cast, cast_at
from fpga_models.compiler.floors import can_floor, float_bits
from fpga_models.compiler.jit import inlined, lane_for
from fpga_models.compiler.lanes import Words, element, new_tile

# Kinds of step: those that map each word on its own; those that make each word from a window of others; softmax; and
# the ways to do the sums of a dense or convolution layer.
RELU, AFFINE, LOOKUP, PIECEWISE, CLIP, LEAKY = range(6)
MOVE, ADD, MAXIMUM, MEAN = range(6, 10)
SOFTMAX, DENSE_PAIRED, DENSE_FLOORED, DENSE_SUMMED, DENSE_SERIAL = range(10, 15)

# In a table of reads: a cell outside the image, and a zero that belongs to it.
OUTSIDE, ZERO = -1, -2


class Layout(NamedTuple):
    """The shape of a layer's result for one input, as in the model file. A flat one has a channel per word."""

    shape: tuple[int, ...]
    channels_first: bool = False

    @property
    def size(self) -> int:
        """The number of words."""
        return math.prod(self.shape)

    @property
    def channels(self) -> int:
        """The length of the first or the last axis."""
        return self.shape[0 if self.channels_first else -1]

    @property
    def pixels(self) -> int:
        """Words per channel."""
        return self.size // self.channels

    @property
    def rows(self) -> NDArray[np.intp]:
        """The words' flat indices by channel and pixel."""
        flat = np.arange(self.size)
        return flat.reshape(self.channels, -1) if self.channels_first else flat.reshape(-1, self.channels).T

    @property
    def channel_of(self) -> NDArray[np.intp]:
        """Each word's channel."""
        return np.arange(self.size) // (self.pixels if self.channels_first else 1) % self.channels


class Operation(NamedTuple):
    """One step before linking.

    Attributes:
        size: The number of words that it writes.
        arrays: Its constants, in the order that its kernel expects. A site's words go by the site's role.
        peak: The largest magnitude of any intermediate, for any input words.
        reads: Which words it takes, numbered across the layer's sources: a row per word that it writes, or for sums,
            per patch. None for all of them in order.
        floored_peak: For sums of truncated products that can be taken in any order, the largest operand or sum.
    """

    kind: int
    size: int
    casts: tuple[Cast, ...]
    arrays: Mapping[str, NDArray[Any]]
    peak: int
    reads: NDArray[np.intp] | None = None
    floored_peak: int | None = None

    def for_lane(self, lane: np.dtype[Any]) -> "Operation":
        """Itself, or a quicker form that this word allows."""
        if self.floored_peak is None or not can_floor(lane, self.floored_peak, self.casts[1].right):
            return self
        packed = float_bits(self.arrays["weight"].astype(lane))
        return self._replace(kind=DENSE_FLOORED, arrays={**self.arrays, "packed": packed})


class Step(NamedTuple):
    """One step after linking. It reads `n_in` rows of the tile at a time, and in all writes `n_out` at `target`.

    Attributes:
        source, table: It reads the rows from `source` on, or if `table` is not -1, those that the words list there.
        parts: The pieces that can run alone: words, patches, or all at once.
        nodes: The words that one part writes. Patches go by group of channels, then by pixel.
        pixels, stride, spacing: Words per channel, and the rows between channels and between pixels.
    """

    kind: int
    source: int
    target: int
    n_in: int
    n_out: int
    first_cast: int
    first_array: int
    table: int
    parts: int
    nodes: int
    pixels: int
    stride: int
    spacing: int


class Program(NamedTuple):
    """Steps, their casts, and their constants: array `k` starts at `words[offsets[k]]`."""

    steps: NDArray[np.int64]
    casts: Words
    offsets: NDArray[np.int64]
    words: Words


class Scratch(NamedTuple):
    """Room that a step may overwrite: spare rows, a list of row numbers, and a patch followed by its results."""

    rows: Words
    taps: Words
    patch: Words


class Lowered(NamedTuple):
    """A layer's operations, each feeding the next. The first reads the layers `sources`."""

    sources: Sequence[str]
    operations: Sequence[Operation]
    layout: Layout


@dataclass(frozen=True, eq=False)
class Linked:
    """A program, with what Python needs to find things in it.

    Attributes:
        last_readers: For the input and each step, the last step that reads it, or -1.
    """

    program: Program
    operations: Sequence[Operation]
    steps: Sequence[Step]
    steps_of: Mapping[str, range]
    rows_of: Mapping[str, range]
    row_count: int
    last_readers: Sequence[int]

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
        widest = max([1, *(step.n_in for step in self.steps if step.kind >= SOFTMAX)])
        patch = max([0, *(step.n_in + step.nodes for step in self.steps if step.table >= 0)])
        return Scratch(new_tile(widest, self.lane), np.zeros(widest, self.lane), new_tile(patch, self.lane))

    @property
    def work(self) -> int:
        """The products and words of one run."""
        return self.row_count + sum(step.n_in * step.n_out for step in self.steps if step.kind > SOFTMAX)


def fold_relus(layers: Mapping[str, Lowered], kept: Collection[str]) -> dict[str, Lowered]:
    """Lets sums do the work of a ReLU that follows and casts nothing. Their own results are then not to be had.

    The layers named in `kept` stay as they are.
    """
    folded, readers = dict(layers), Counter(source for layer in layers.values() for source in layer.sources)
    for (before, sums), (name, relu) in itertools.pairwise(layers.items()):
        plain = [(each.kind, each.casts) for each in relu.operations] == [(RELU, (Cast(),))]
        alone = list(relu.sources) == [before] and readers[before] == 1 and before not in kept and name not in kept
        if plain and alone and sums.operations and (last := sums.operations[-1]).kind > SOFTMAX:
            folded[before] = sums._replace(
                operations=[*sums.operations[:-1], last._replace(casts=(*last.casts[:-1], Cast(low=0)))]
            )
            folded[name] = relu._replace(operations=[])
    return folded


def link(layers: Mapping[str, Lowered], input_size: int, least_peak: int) -> Linked:
    """Gives each operation its rows, and picks the narrowest word that holds every peak."""
    lane = lane_for(max([least_peak, *(each.peak for layer in layers.values() for each in layer.operations)]))
    operations = [each.for_lane(lane) for layer in layers.values() for each in layer.operations]
    arrays = [array for each in operations for array in each.arrays.values()]
    offsets = [0, *itertools.accumulate(array.size for array in arrays)]
    zero_row = input_size + sum(each.size for each in operations)  # never written
    steps: list[Step] = []
    steps_of, rows_of, last_readers = dict[str, range](), dict[str, range](), [-1] * (len(operations) + 1)
    row_count, cast_count, array_count, word_count = input_size, 0, 0, offsets[-1]
    for name, (sources, own, layout) in layers.items():
        rows = rows_of[sources[0]] if sources else range(input_size)
        spread = (layout.pixels, 1) if layout.channels_first else (1, layout.channels)
        read = [steps_of[source].stop for source in sources]
        for each in operations[len(steps) : len(steps) + len(own)]:
            for earlier in read:
                last_readers[earlier] = len(steps)
            read = [len(steps) + 1]
            table, n_in, parts = -1, len(rows), each.size if each.kind < SOFTMAX else 1
            if each.reads is not None:
                readable = [np.arange(rows_of[source].start, rows_of[source].stop) for source in sources]
                arrays.append(np.concatenate([*readable, [zero_row, zero_row]])[each.reads])
                table, (parts, n_in), word_count = word_count, each.reads.shape, word_count + each.reads.size
            places = rows.start, row_count, n_in, each.size, cast_count, array_count, table
            steps.append(Step(each.kind, *places, parts, each.size // parts, layout.pixels, *spread))
            rows = range(row_count, row_count + each.size)
            row_count, cast_count, array_count = rows.stop, cast_count + len(each.casts), array_count + len(each.arrays)
        steps_of[name], rows_of[name] = range(len(steps) - len(own), len(steps)), rows

    casts = [cast for each in operations for cast in each.casts]
    program = Program(
        np.array(steps, np.int64).reshape(-1, len(Step._fields)),
        np.array(casts, np.promote_types(lane, np.int64)).reshape(-1, len(Cast._fields)),
        np.array(offsets, np.int64),
        np.concatenate([np.zeros(0, lane), *arrays], axis=None, dtype=lane, casting="unsafe"),
    )
    return Linked(program, operations, steps, steps_of, rows_of, zero_row + 1, last_readers)


@inlined
def step_at(program: Program, index: int) -> Step:
    """A step, by value."""
    row = program.steps[index]
    return Step(
        row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7], row[8], row[9], row[10], row[11], row[12]
    )


@inlined
def row_read(program: Program, step: Step, part: int, tap: int) -> int:
    """The row that one tap of a window or a patch reads."""
    return step.source + tap if step.table < 0 else int(element(program.words, step.table + part * step.n_in + tap))


@inlined
def row_written(step: Step, channel: int, pixel: int) -> int:
    """The row of one of a step's words."""
    return step.target + channel * step.stride + pixel * step.spacing


@inlined
def patch_of(step: Step, channel: int, pixel: int) -> int:
    """The patch that one of a sum step's words is made from."""
    return channel // step.nodes * step.pixels + pixel


@inlined
def cast_of(program: Program, step: Step, position: int) -> Cast:
    """One of a step's casts."""
    return cast_at(program.casts, step.first_cast + position)


@inlined
def offset_of(program: Program, step: Step, position: int) -> int:
    """Where one of a step's arrays starts in `program.words`."""
    return int(element(program.offsets, step.first_array + position))
