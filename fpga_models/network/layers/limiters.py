"""Pointwise layers with a knee or a limit: leaky and clipped ReLU, and a model's own quantisers."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from fpga_models.arithmetic.cast import Cast, Span, plan_cast
from fpga_models.arithmetic.format import Format
from fpga_models.arithmetic.quantize import Quantized, quantize
from fpga_models.errors import InputError
from fpga_models.network.layers.base import Context, Layer, Reals, Signal, structural
from fpga_models.network.program import CLIP, LEAKY, Operation


@dataclass(frozen=True, eq=False, kw_only=True)
class LeakyReLU(Layer):
    """`result(x if x > 0 else x * param)`."""

    param: Format

    def stored_words(self, source: Signal) -> dict[str, Quantized]:
        # hls4ml writes the slope into its code in full, unlike a weight.
        return {"param": quantize(self.reals["param"].reshape(1), self.param)}

    def lower(self, context: Context) -> list[Operation]:
        x, slope = Span.of(context.source.format), Span.of(self.param)
        product, slope_shift, x_shift = x.times(slope), max(-slope.frac_bits, 0), max(slope.frac_bits, 0)
        low, high = product.low << slope_shift, max(product.high << slope_shift, x.high << x_shift)
        plan = plan_cast(Span(min(low, x.low << x_shift), high, x.frac_bits + x_shift), self.result)
        casts = plan.cast, Cast(left=slope_shift), Cast(left=x_shift)
        return [Operation(LEAKY, context.source.size, casts, dict(context.codes), max(plan.peak, slope.peak))]

    def run_float(self, x: Reals) -> Reals:
        return np.where(x > 0, x, x * self.reals["param"])


@dataclass(frozen=True, eq=False, kw_only=True)
class Clip(Layer):
    """`result(min(max(x, low), high))`, with the limits exact until that cast."""

    low: float | None = structural()
    high: float | None = structural()

    def __post_init__(self) -> None:
        limits = [each for each in (self.low, self.high) if each is not None]
        if not all(map(math.isfinite, limits)) or limits != sorted(limits):
            raise InputError(f"its limits, {self.low} and {self.high}, must be finite and in order")

    def lower(self, context: Context) -> list[Operation]:
        source = context.source.format
        per_unit = Fraction(2) ** source.frac_bits
        low = source.min_raw if self.low is None else math.ceil(Fraction(self.low) * per_unit)
        high = source.max_raw if self.high is None else math.floor(Fraction(self.high) * per_unit)
        return [_limited(context.source, self.result, low, high, (self.low or 0, self.high or 0))]

    def run_float(self, x: Reals) -> Reals:
        return np.clip(x, -np.inf if self.low is None else self.low, self.high)


@dataclass(frozen=True, eq=False, kw_only=True)
class Quantiser(Clip):
    """A cast that belongs to the model. So the float model has it too, and its clipping counts as no overflow."""

    def lower(self, context: Context) -> list[Operation]:
        (operation,) = super().lower(context)
        return [operation._replace(arrays={**operation.arrays, "counted": np.zeros(1, np.int64)})]

    def run_float(self, x: Reals) -> Reals:
        return self.result.real(self.result.quantize(super().run_float(x)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Sign(Layer):
    """`result(-level if x < 0 else level)`."""

    level: float = structural(1.0)

    def lower(self, context: Context) -> list[Operation]:
        return [_limited(context.source, self.result, 0, -1, (-self.level, self.level))]

    def run_float(self, x: Reals) -> Reals:
        return np.where(x < 0, -self.level, self.level)


def _limited(source: Signal, result: Format, low: int, high: int, beyond: tuple[float, float]) -> Operation:
    """Casts the codes from `low` to `high`, and gives fixed values beyond them. "counted" masks the spill."""
    fmt = source.format
    limits = [min(max(low, fmt.min_raw), fmt.max_raw + 1), max(min(high, fmt.max_raw), fmt.min_raw - 1)]
    plan = plan_cast(fmt, result)
    words = np.array([*limits, *result.quantize(beyond).tolist()], object)
    return Operation(
        CLIP,
        source.size,
        (plan.cast,),
        {"limits": words, "counted": np.array([-1])},
        max(plan.peak + 1, Span.of(result).peak),
    )
