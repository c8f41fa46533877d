"""Layers that map each word on its own: ReLU, batch-norm, sigmoid and tanh; and the kernel of all such layers."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fpga_models.arithmetic.cast import Cast, CastPlan, Span, cast_code, clamp, count_spill, plan_cast, round_code
from fpga_models.arithmetic.format import Codes, Format
from fpga_models.arithmetic.libm import Singles, expf, tanhf
from fpga_models.arithmetic.quantize import Quantized, quantize
from fpga_models.compiler.jit import inlined
from fpga_models.compiler.lanes import Lanes, Words, element, gather, load, maximum, minimum, splat, store, where
from fpga_models.errors import InputError
from fpga_models.faults.sets import Indices
from fpga_models.network.layers.base import (
    Context,
    Layer,
    Reals,
    Signal,
    address_bits,
    check_indices,
    structural,
)
from fpga_models.network.program import (
    AFFINE,
    CLIP,
    LEAKY,
    LOOKUP,
    PIECEWISE,
    RELU,
    Operation,
    Program,
    Step,
    cast_of,
    offset_of,
)

ONE = Format(1, 1, signed=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class ReLU(Layer):
    """`result(max(x, 0))`."""

    def lower(self, context: Context) -> list[Operation]:
        source = Span.of(context.source.format)
        plan = plan_cast(source._replace(low=0), self.result)
        return [Operation(RELU, context.source.size, (plan.cast,), {}, max(plan.peak, source.peak))]

    def run_float(self, x: Reals) -> Reals:
        return np.maximum(x, 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class BatchNorm(Layer):
    """`result(x * scale + bias)`, with a single cast.

    Attributes:
        constant_of: For each word, which scale and bias it takes, if words share them.
    """

    scale: Format | None = None
    bias: Format | None = None
    constant_of: Indices | None = structural()

    def output_size(self, source: Signal) -> int:
        counts = {values.size for values in self.reals.values()}
        if len(counts) != 1 or any(getattr(self, role) is None for role in self.reals):
            raise InputError("it needs scales, biases or equally many of each, and their formats")
        if self.constant_of is not None:
            check_indices("constant_of", self.constant_of, 0, max(counts))
            counts = {len(self.constant_of)}
        if counts != {source.size}:
            raise InputError(f"its {next(iter(self.reals))} has {max(counts)} values, but it reads {source.size}")
        return source.size

    def lower(self, context: Context) -> list[Operation]:
        zeros = np.zeros(next(iter(context.codes.values())).size, np.int64)
        scales = (context.codes["scale"], self.scale) if "scale" in self.reals else (zeros + 1, ONE)
        biases = (context.codes["bias"], self.bias) if "bias" in self.reals else (zeros, ONE)
        constant_of = np.arange(len(zeros)) if self.constant_of is None else self.constant_of
        return [affine(context.source.format, *scales, *biases, self.result, constant_of)]  # type: ignore[arg-type]

    def run_float(self, x: Reals) -> Reals:
        which = slice(None) if self.constant_of is None else self.constant_of
        spread = {role: values.ravel()[which] for role, values in self.reals.items()}
        return np.asarray(x * spread.get("scale", 1) + spread.get("bias", 0))


@dataclass(frozen=True, eq=False, kw_only=True)
class Elementwise(BatchNorm):
    """Arithmetic with a constant: a batch-norm that may lack its scale or its bias."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TableActivation(Layer):
    """A function sampled at `table_size` points of an interval, `2**SPAN_BITS` long, around 0."""

    SPAN_BITS: ClassVar[int]

    table: Format = Format(18, 8)
    table_size: int = 1024

    @abstractmethod
    def entries(self, points: Singles) -> Reals:
        """The function, with the float32 steps of hls4ml's table initialisation."""

    def stored_words(self, source: Signal) -> dict[str, Quantized]:
        half = 1 << address_bits("table_size", self.table_size) - 1
        points = np.arange(-half, half, dtype=np.float32) * np.float32(2**self.SPAN_BITS / self.table_size)
        return {"table": quantize(self.entries(points), self.table)}

    def lower(self, context: Context) -> list[Operation]:
        # The address is truncated toward zero, so the bin at 0 is twice as wide as the others.
        address = Format(address_bits("table_size", self.table_size), self.SPAN_BITS, True, "TRN_ZERO", "SAT")
        plans = plan_cast(context.source.format, address), plan_cast(self.table, self.result)
        arrays = {"table": context.codes["table"]}
        peak = max(self.table_size, *(plan.peak for plan in plans))
        return [Operation(LOOKUP, context.source.size, tuple(plan.cast for plan in plans), arrays, peak)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Sigmoid(TableActivation):
    """The logistic function, tabulated from -8 to 8."""

    SPAN_BITS = 4

    def entries(self, points: Singles) -> Reals:
        return 1 / (1 + expf(-points))

    def run_float(self, x: Reals) -> Reals:
        return np.exp(-np.logaddexp(0, -x))


@dataclass(frozen=True, eq=False, kw_only=True)
class Tanh(TableActivation):
    """The hyperbolic tangent, tabulated from -4 to 4."""

    SPAN_BITS = 3

    def entries(self, points: Singles) -> Reals:
        return tanhf(points)

    def run_float(self, x: Reals) -> Reals:
        return np.tanh(x)


@dataclass(frozen=True, eq=False, kw_only=True)
class PiecewiseSigmoid(Layer):
    """`result(min(x/4 + 1/2, x/8 + 5/8, x/32 + 27/32, 1))` for x >= 0, and 1 minus that of -x below: only shifts."""

    def lower(self, context: Context) -> list[Operation]:
        source = Span.of(context.source.format)
        left, frac_bits = max(-source.frac_bits, 0), max(source.frac_bits, 0)
        plan = plan_cast(Span(0, 32 << frac_bits, frac_bits + 5), self.result)
        peak = max(plan.peak, (8 * source.peak << left) + (32 << frac_bits))
        arrays = {"one": np.array([1 << frac_bits], object)}
        return [Operation(PIECEWISE, context.source.size, (plan.cast, Cast(left=left)), arrays, peak)]

    def run_float(self, x: Reals) -> Reals:
        return np.asarray(piecewise_32nds(x, 1.0) / 32)


@inlined
def piecewise_32nds(x: Lanes, one: float) -> Lanes:
    """32 times the piecewise-linear sigmoid, in the units of `x`, in which 1 is `one`."""
    size = maximum(x, 0 - x)
    upper = minimum(minimum(8 * size + 16 * one, 4 * size + 20 * one), minimum(size + 27 * one, 32 * one))
    return where(x < 0, 32 * one - upper, upper)


def affine(
    source: Format, scales: Codes, scale: Format, biases: Codes, bias: Format, result: Format, constant_of: Indices
) -> Operation:
    """The operation `result(x * scales[constant_of] + biases[constant_of])`."""
    plan, *shifts = plan_affine(Span.of(source).times(Span.of(scale)), bias, result)
    arrays = {"scale": scales, "bias": biases, "constant_of": constant_of}
    return Operation(AFFINE, len(constant_of), (plan.cast, *shifts), arrays, max(plan.peak, len(constant_of)))


def plan_affine(product: Span, bias: Format, result: Format) -> tuple[CastPlan, Cast, Cast]:
    """The cast of a product plus a bias, and the shift that each of the two needs first."""
    terms = product, Span.of(bias)
    frac_bits = max(term.frac_bits for term in terms)
    shifts = [frac_bits - term.frac_bits for term in terms]
    low, high = (sum(term[end] << shift for term, shift in zip(terms, shifts, strict=True)) for end in (0, 1))
    return plan_cast(Span(low, high, frac_bits), result), Cast(left=shifts[0]), Cast(left=shifts[1])


@inlined
def run_pointwise(program: Program, step: Step, source: Words, target: Words, count: int, node: int) -> Lanes:
    """Maps `count` rows: that many words of one `node`, or if that is negative, one for each node from `-1 - node` on.

    Returns the number of overflows in each lane.
    """
    words, first = program.words, offset_of(program, step, 0)
    cast, overflows = cast_of(program, step, 0), splat(target, 0)
    if step.kind == RELU:
        for row in range(count):
            word, spill = cast_code(maximum(load(source, row), 0), cast)
            store(target, row, word)
            overflows = count_spill(overflows, spill)
        return overflows
    for row in range(count):
        value, result = load(source, row), cast
        if step.kind == CLIP:  # Its words are the limits, and the results beyond them.
            low, high = element(words, first), element(words, first + 1)
            word, spill = cast_code(clamp(value, low, high), cast)
            word = where(value < low, element(words, first + 2), where(value > high, element(words, first + 3), word))
            store(target, row, word)
            spill = spill & element(words, offset_of(program, step, 1))
            overflows = count_spill(overflows, where(value < low, 0, where(value > high, 0, spill)))
            continue
        if step.kind == AFFINE:
            at = element(words, offset_of(program, step, 2) + (row - 1 - node if node < 0 else node))
            product = round_code(value * element(words, first + at), cast_of(program, step, 1))
            bias = splat(target, element(words, offset_of(program, step, 1) + at))
            value = product + round_code(bias, cast_of(program, step, 2))
        elif step.kind == LEAKY:
            product = round_code(value * element(words, first), cast_of(program, step, 1))
            value = where(value > 0, round_code(value, cast_of(program, step, 2)), product)
        elif step.kind == PIECEWISE:
            value = piecewise_32nds(round_code(value, cast_of(program, step, 1)), element(words, first))
        else:
            middle = (first + offset_of(program, step, 1)) // 2
            value, result = gather(words, cast_code(value, cast)[0] + middle), cast_of(program, step, 1)
        word, spill = cast_code(value, result)
        store(target, row, word)
        overflows = count_spill(overflows, spill)
    return overflows
