"""The cast: round on the exact value, then handle overflow. This is its only implementation.

`plan_cast` turns a format into constants and works out, from the range of the source, whether overflow can happen
at all and how wide a machine word the cast needs. The helpers below apply those constants to vectors
or to single words.
"""

import functools
import math
from typing import NamedTuple

from fpga_models.arithmetic.format import Codes, Format
from fpga_models.arithmetic.modes import Overflow, Rounding
from fpga_models.compiler.jit import inlined, kernel
from fpga_models.compiler.lanes import Lanes, Words, any_lane, element, maximum, minimum, where

GUARD_BITS = 2  # a half bit and a sticky bit: all that any rounding mode needs to know of a fraction
_MOST_HALVES = 1 << 60  # `cast_real` holds its values to this, far outside any word that it can serve

FITS, CLAMP, WRAP, ZERO, MIRROR = range(5)
_HANDLING = {
    Overflow.WRAP: WRAP,
    Overflow.SAT: CLAMP,
    Overflow.SAT_SYM: CLAMP,
    Overflow.SAT_ZERO: ZERO,
    Overflow.WRAP_SM: MIRROR,
}


class Cast(NamedTuple):
    """A cast as data. Rounding adds the three nudges, then drops `right` bits or appends `left`."""

    right: int = 0
    left: int = 0
    nudge: int = 0
    nudge_if_negative: int = 0
    nudge_if_odd: int = 0
    handling: int = FITS
    low: int = 0
    high: int = 0


class Span(NamedTuple):
    """The codes that a signal can take, and where their binary point is."""

    low: int
    high: int
    frac_bits: int

    @classmethod
    def of(cls, fmt: Format) -> "Span":
        """Any word of a format: faults can produce them all."""
        return cls(fmt.min_raw, fmt.max_raw, fmt.frac_bits)

    @property
    def peak(self) -> int:
        """The largest magnitude."""
        return max(-self.low, self.high)

    def times(self, other: "Span") -> "Span":
        """The exact product of two signals."""
        corners = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        return Span(min(corners), max(corners), self.frac_bits + other.frac_bits)


class CastPlan(NamedTuple):
    """A cast, the span after rounding, the span after overflow handling, and the largest magnitude on the way."""

    cast: Cast
    rounded: Span
    result: Span
    peak: int

    def without_overflow(self) -> "CastPlan":
        """The rounding alone, for a sum that wraps once at its end."""
        return self._replace(cast=self.cast._replace(handling=FITS), result=self.rounded)


@functools.lru_cache(4096)
def plan_cast(source: Span | Format, target: Format) -> CastPlan:
    """Plans the cast of `source` to `target`. As in C++, a copy between identical formats is no cast."""
    span = Span.of(source) if isinstance(source, Format) else source
    right, left = max(span.frac_bits - target.frac_bits, 0), max(target.frac_bits - span.frac_bits, 0)
    nudge, if_negative, if_odd = _nudges(Rounding(target.rounding), right)
    ends = [(v + nudge + if_negative * (v < 0) + (v >> right & if_odd)) >> right << left for v in (span.low, span.high)]
    rounded = Span(ends[0], ends[1], target.frac_bits)
    cast = Cast(right, left, nudge, if_negative, if_odd)
    peak = max(span.peak + (1 << right) - 1, rounded.peak, 1 << max(right, left))

    symmetric = target.overflow is Overflow.SAT_SYM and target.signed and target.width > 1
    low, high = target.min_raw + symmetric, target.max_raw
    if source == target or (low <= rounded.low and rounded.high <= high):
        return CastPlan(cast, rounded, rounded, peak)
    cast = cast._replace(handling=_HANDLING[Overflow(target.overflow)], low=low, high=high)
    return CastPlan(cast, rounded, Span(low, high, target.frac_bits), max(peak, high - low + 1))


def plan_real_cast(target: Format) -> Cast:
    """The constants for `cast_real`. The target may have up to 52 bits."""
    return plan_cast(Span(-2 * _MOST_HALVES, 2 * _MOST_HALVES, target.frac_bits + GUARD_BITS), target).cast


def _nudges(rounding: Rounding, dropped_bits: int) -> tuple[int, int, int]:
    if not dropped_bits:
        return 0, 0, 0
    half = 1 << dropped_bits - 1
    return {
        Rounding.TRN: (0, 0, 0),
        Rounding.TRN_ZERO: (0, 2 * half - 1, 0),
        Rounding.RND: (half, 0, 0),
        Rounding.RND_ZERO: (half - 1, 1, 0),
        Rounding.RND_MIN_INF: (half - 1, 0, 0),
        Rounding.RND_INF: (half, -1, 0),
        Rounding.RND_CONV: (half - 1, 0, 1),
    }[rounding]


@inlined
def cast_at(casts: Words, row: int) -> Cast:
    """One row of a table of casts, by value, so that it stays in registers."""
    at = 8 * row
    return Cast(
        element(casts, at), element(casts, at + 1), element(casts, at + 2), element(casts, at + 3),
        element(casts, at + 4), element(casts, at + 5), element(casts, at + 6), element(casts, at + 7),
    )  # fmt: skip


@inlined
def round_code(value: Lanes, cast: Cast) -> Lanes:
    """Moves the binary point, rounding whatever falls off."""
    if not cast.right:
        return value << cast.left if cast.left else value
    if cast.nudge_if_odd:
        value = value + ((value >> cast.right) & 1)
    elif cast.nudge_if_negative:
        value = where(value < 0, value + cast.nudge_if_negative, value)
    return (value + cast.nudge if cast.nudge else value) >> cast.right


@inlined
def truncates(cast: Cast) -> bool:
    """Whether any bits that fall off are simply dropped."""
    return (cast.nudge | cast.nudge_if_negative | cast.nudge_if_odd) == 0


@inlined
def clamp(value: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """The nearest value from `low` to `high`."""
    return minimum(maximum(value, low), high)


@inlined
def cast_code(value: Lanes, cast: Cast) -> tuple[Lanes, Lanes]:
    """Applies a cast. Returns the new word, and its spill: zero in every lane that did not overflow."""
    rounded = round_code(value, cast)
    if cast.handling == FITS:
        word = rounded
    elif cast.handling == CLAMP:
        word = clamp(rounded, cast.low, cast.high)
    else:
        word = ((rounded - cast.low) & (cast.high - cast.low)) + cast.low
        if cast.handling == ZERO:
            word = where(word == rounded, word, 0)
        elif cast.handling == MIRROR:
            # Invert unless the sign bit equals the next bit up of the value as it was before rounding.
            floored = (value >> cast.right) << cast.left
            differs = ((floored >> 1) ^ word) & (cast.high + 1)
            word = where((word != rounded) & (differs != 0), word ^ -1, word)
    return word, word ^ rounded


@kernel
def cast_real(codes: float, casts: Codes, row: int) -> int:
    """Casts a real number of least significant bits, by a row of `plan_real_cast` constants."""
    halves = min(max(2 * codes, -_MOST_HALVES), _MOST_HALVES)
    return int(cast_code(math.floor(halves) + math.ceil(halves), cast_at(casts, row))[0])


@inlined
def count_spill(overflows: Lanes, spill: Lanes) -> Lanes:
    """Adds 1 in each lane that overflowed. That is rare, and looking first is quicker than counting always."""
    return where(spill != 0, overflows + 1, overflows) if any_lane(spill != 0) else overflows
