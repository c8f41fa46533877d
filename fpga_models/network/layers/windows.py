"""Layers that make each word from a window of others: pools, residual additions and concatenations."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fpga_models.arithmetic.cast import Span, cast_code, count_spill, plan_cast, round_code
from fpga_models.arithmetic.format import Format
from fpga_models.compiler.jit import inlined
from fpga_models.compiler.lanes import Lanes, Words, element, lanes_of, load, maximum, put, splat, store
from fpga_models.errors import InputError
from fpga_models.faults.sets import Indices
from fpga_models.network.layers.base import Context, Layer, Reals, Signal, check_indices, structural
from fpga_models.network.layers.pointwise import plan_affine
from fpga_models.network.program import (
    ADD,
    MAXIMUM,
    MEAN,
    MOVE,
    OUTSIDE,
    ZERO,
    Operation,
    Program,
    Step,
    cast_of,
    offset_of,
    row_read,
)


def read_windows(x: Reals, reads: Indices) -> Reals:
    """For each row of `x`, the values that a table reads."""
    return np.pad(x, ((0, 0), (0, 2))).take(reads, axis=1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Windowed(Layer):
    """`reads` has a row for each word that it writes: words of its sources, numbered across them, or padding."""

    reads: Indices = structural()

    def output_size(self, source: Signal) -> int:
        check_indices("reads", self.reads, ZERO, source.size, axes=2)
        return len(self.reads)


@dataclass(frozen=True, eq=False, kw_only=True)
class Concat(Windowed):
    """`result(x)` for words of any number of sources, in a new order."""

    def check_sources(self, count: int) -> None:
        super().check_sources(min(count, 1))

    def lower(self, context: Context) -> list[Operation]:
        sources = context.source, *context.others
        plans = [plan_cast(each.format, self.result) for each in sources]
        which = np.searchsorted(np.cumsum([each.size for each in sources]), self.reads[:, 0], side="right")
        casts, peak = tuple(plan.cast for plan in plans), max(plan.peak for plan in plans)
        return [Operation(MOVE, len(which), casts, {"which": which}, peak, self.reads)]

    def run_float(self, x: Reals) -> Reals:
        return read_windows(x, self.reads[:, 0])


@dataclass(frozen=True, eq=False, kw_only=True)
class Add(Windowed):
    """`result(a + b)`, with a single cast."""

    def check_sources(self, count: int) -> None:
        if count != 2 or np.shape(self.reads)[1:] != (2,):
            raise InputError(f"it must read one word from each of two layers, not {self.sources}")

    def lower(self, context: Context) -> list[Operation]:
        plan, *shifts = plan_affine(Span.of(context.source.format), context.others[0].format, self.result)
        return [Operation(ADD, len(self.reads), (plan.cast, *shifts), {}, plan.peak, self.reads)]

    def run_float(self, x: Reals) -> Reals:
        return np.asarray(read_windows(x, self.reads).sum(axis=2))


@dataclass(frozen=True, eq=False, kw_only=True)
class Pool(Windowed):
    """Cells `OUTSIDE` the image take no part. `pool_op` is hls4ml's name for the kind, and cannot change it."""

    OPERATION: ClassVar[str]

    accum: Format
    pool_op: str | None = None

    def output_size(self, source: Signal) -> int:
        size = super().output_size(source)
        if self.pool_op not in (None, self.OPERATION):
            raise InputError(f"its pool_op is {self.OPERATION!r} in the model, not {self.pool_op!r}")
        if (self.reads == OUTSIDE).all(axis=1).any():
            raise InputError("one of its windows lies wholly in the padding; pad it less")
        return size


@dataclass(frozen=True, eq=False, kw_only=True)
class MaxPool(Pool):
    """`result(accum(max))`."""

    OPERATION = "Max"

    def lower(self, context: Context) -> list[Operation]:
        plans = plan_cast(self.accum, self.result), plan_cast(context.source.format, self.accum)
        casts, peak = tuple(plan.cast for plan in plans), max(plan.peak for plan in plans)
        return [Operation(MAXIMUM, len(self.reads), casts, {}, peak, self._inside())]

    def run_float(self, x: Reals) -> Reals:
        return np.asarray(read_windows(x, self._inside()).max(axis=2))

    def _inside(self) -> Indices:
        """The windows, with a cell that counts in place of each that does not."""
        outside = self.reads == OUTSIDE
        return np.where(outside, np.take_along_axis(self.reads, outside.argmin(axis=1)[:, None], 1), self.reads)


@dataclass(frozen=True, eq=False, kw_only=True)
class AveragePool(Pool):
    """From 0, `acc = accum(acc + x)` for each cell; then `result(acc / count)`, the quotient truncated toward zero."""

    OPERATION = "Average"

    def lower(self, context: Context) -> list[Operation]:
        add, *shifts = plan_affine(Span.of(self.accum), context.source.format, self.accum)
        result, counts = plan_cast(self.accum, self.result), (self.reads != OUTSIDE).sum(axis=1)
        casts, peak = (result.cast, *shifts, add.cast), max(add.peak, result.peak)
        return [Operation(MEAN, len(counts), casts, {"counts": counts}, peak, self.reads)]

    def run_float(self, x: Reals) -> Reals:
        return np.asarray(read_windows(x, self.reads).sum(axis=2) / (self.reads != OUTSIDE).sum(axis=1))


@inlined
def _mean(program: Program, step: Step, part: int, tile: Words) -> tuple[Lanes, Lanes]:
    """An average pool's quotient, and the spill of its sum."""
    acc = spills = splat(tile, 0)
    for tap in range(step.n_in):
        x = round_code(load(tile, row_read(program, step, part, tap)), cast_of(program, step, 2))
        acc, spill = cast_code(round_code(acc, cast_of(program, step, 1)) + x, cast_of(program, step, 3))
        spills = spills | spill
    row, count = step.target + part, element(program.words, offset_of(program, step, 0) + part)
    store(tile, row, acc)
    for at in range(row * lanes_of(tile), (row + 1) * lanes_of(tile)):
        word = element(tile, at)
        put(tile, at, -(-word // count) if word < 0 else word // count)
    return load(tile, row), spills


@inlined
def run_windows(program: Program, step: Step, first: int, stop: int, tile: Words) -> Lanes:
    """Writes some of a windowed step's words. Returns the number of overflows in each lane."""
    overflows = splat(tile, 0)
    for part in range(first, stop):
        value, spills, last_cast = load(tile, row_read(program, step, part, 0)), splat(tile, 0), 0
        if step.kind == MAXIMUM:
            for tap in range(1, step.n_in):
                value = maximum(value, load(tile, row_read(program, step, part, tap)))
            value, spills = cast_code(value, cast_of(program, step, 1))
        elif step.kind == ADD:
            other = round_code(load(tile, row_read(program, step, part, 1)), cast_of(program, step, 2))
            value = round_code(value, cast_of(program, step, 1)) + other
        elif step.kind == MEAN:
            value, spills = _mean(program, step, part, tile)
        else:
            last_cast = int(element(program.words, offset_of(program, step, 0) + part))
        word, spill = cast_code(value, cast_of(program, step, last_cast))
        store(tile, step.target + part, word)
        overflows = count_spill(overflows, spills | spill)
    return overflows
