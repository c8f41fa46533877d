"""Arrays of numbers to raw codes, exactly, in the narrowest machine word that is safe."""

import math
from fractions import Fraction
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fpga_models.arithmetic import notation
from fpga_models.arithmetic.cast import GUARD_BITS, Cast, CastPlan, Span, cast_code, plan_cast
from fpga_models.arithmetic.format import MOST_INT_BITS, Format
from fpga_models.compiler.jit import for_kernel, for_lane, kernel, lane_for
from fpga_models.compiler.lanes import Words, lane_count, load, new_tile, splat, store, total, where
from fpga_models.errors import InputError, whole_number


class Quantized(NamedTuple):
    """Codes (int32 or int64), and how many of the values overflowed."""

    raw: NDArray[Any]
    overflows: int


def real_array(values: Any) -> NDArray[Any]:
    """`values` as an array of booleans, integers or floats of up to 64 bits."""
    try:
        array = np.asarray(values.get_val() if notation.is_fxp(values) else values)
    except ValueError:
        raise InputError("the values do not form an array; give every row the same length") from None
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise InputError(f"values must be integers or floats of up to 64 bits, not {array.dtype}; convert them first")
    listed_floats = isinstance(values, list | tuple) and array.dtype.kind == "f"
    if listed_floats and (abs(array) >= 2**53).any() and (np.array(values, object) != array)[np.isfinite(array)].any():
        raise InputError(
            "these values mix integers past 53 bits with others, which loses bits; use Format.cast for them"
        )
    return array


def finite_range(reals: NDArray[Any]) -> tuple[Any, Any]:
    """The lowest and the highest value. Refuses NaN and infinities, which no format can hold."""
    low, high = (reals.min().item(), reals.max().item()) if reals.size else (0, 0)
    if not (math.isfinite(low) and math.isfinite(high)):
        places = np.argwhere(~np.isfinite(np.atleast_1d(reals)))
        raise InputError(
            f"{len(places)} of {reals.size} values are NaN or Inf, the first at index {places[0].tolist()}; "
            "fixed point has no code for them, so remove or replace them"
        )
    return low, high


def quantize(values: Any, fmt: Format) -> Quantized:
    """Casts real numbers, or an fxpmath `Fxp`, to `fmt`."""
    if notation.is_fxp(values):
        return requantize(values.val, notation.fxp_frac_bits(values), fmt)
    reals = real_array(values)
    if reals.dtype.kind != "f":
        return requantize(reals, 0, fmt)
    # Nearly all data is near the format's range, and then a single pass over it is enough.
    if (near := _quantize_within(reals, 1 << fmt.width + GUARD_BITS, fmt)) is not None:
        return near
    largest = max(map(abs, finite_range(reals)))
    far = _quantize_within(reals, math.ceil(Fraction(largest) * Fraction(2) ** (fmt.frac_bits + 1)), fmt)
    assert far is not None
    return far


def _quantize_within(reals: NDArray[Any], most_halves: int, fmt: Format) -> Quantized | None:
    """Casts floats, unless one is not finite or is larger than this many halves of a least significant bit."""
    halves_per_unit = Fraction(2) ** (fmt.frac_bits + 1)
    plan = plan_cast(Span(-2 * most_halves, 2 * most_halves + 1, fmt.frac_bits + GUARD_BITS), fmt)
    tile, guarded = _padded(reals.size, plan)
    if tile.dtype.hasobject:
        finite_range(reals)
        exact = [Fraction(each) for each in reals.ravel().tolist()]
        within = _add_guard_bits.py_func(exact, halves_per_unit, most_halves, guarded)
    else:
        floats = for_kernel(reals, np.promote_types(reals.dtype, np.float32)).ravel()
        within = _add_guard_bits(floats, float(halves_per_unit), float(most_halves), guarded)
    return _cast_in_place(tile, plan, reals.shape) if within else None


def requantize(raw: ArrayLike, frac_bits: int, fmt: Format) -> Quantized:
    """Casts the values `raw * 2**-frac_bits` to `fmt`."""
    frac_bits = whole_number("frac_bits", frac_bits, least=-4 * MOST_INT_BITS, most=4 * MOST_INT_BITS)
    # NumPy would make floats of a list that mixes negative integers with ones past 2**63.
    codes = raw if isinstance(raw, np.ndarray) else np.array(raw, object)
    if codes.dtype.kind not in "biu" and not all(isinstance(each, Integral) for each in codes.flat):
        raise InputError("raw codes must be integers; use quantize for real values")
    low, high = (int(codes.min()), int(codes.max())) if codes.size else (0, 0)
    plan = plan_cast(Span(low, high, frac_bits), fmt)
    tile, flat = _padded(codes.size, plan)
    flat[:] = [int(each) for each in codes.flat] if tile.dtype.hasobject else codes.ravel()
    return _cast_in_place(tile, plan, codes.shape)


def narrowed(codes: NDArray[Any], fmt: Format) -> NDArray[Any]:
    """Codes of `fmt`, checked. Short int64 ones become int32 in the same pass, which halves every later read."""
    if codes.dtype == np.int64 and fmt.width < 32:
        narrow = np.empty(codes.shape, np.int32)
        if _copy_within(for_kernel(codes, np.int64).ravel(), fmt.min_raw, fmt.max_raw, narrow.ravel()):
            return narrow
    return fmt.check_codes(codes)


def quantize_parameters(reals: NDArray[Any], fmt: Format) -> Quantized:
    """Casts weights as hls4ml does: it prints them with `frac_bits` decimal places, and casts what was printed."""
    finite_range(reals)
    places = max(fmt.frac_bits, 0)
    printed = reals.astype(np.float64)
    with np.errstate(all="ignore"):
        # Printing is slow. It keeps a code, and matters to other values only near a multiple of half an LSB.
        halves = np.ldexp(printed, fmt.frac_bits + 1)
        clear = np.abs(halves - np.rint(halves)) > np.ldexp(10.0**-places, fmt.frac_bits + 2)
        near = ~(clear | (printed == 0) | (halves % 2 == 0) & (halves != 0))
    printed[near] = [float(f"{each:.{places}f}") for each in printed[near].tolist()]
    return quantize(printed, fmt)


def _padded(size: int, plan: CastPlan) -> tuple[Words, Words]:
    lane = lane_for(plan.peak)
    tile = new_tile(-(-size // lane_count(lane)), lane, np.empty)
    tile[-1:] = 0
    return tile, tile.reshape(-1)[:size]


def _cast_in_place(tile: Words, plan: CastPlan, shape: tuple[int, ...]) -> Quantized:
    overflows = for_lane(_cast_rows, tile.dtype)(tile, plan.cast)
    raw = tile.reshape(-1)[: math.prod(shape)].reshape(shape)
    return Quantized(raw.astype(np.int64) if raw.dtype.hasobject else raw, int(overflows))


@kernel
def _add_guard_bits(reals: Any, halves_per_unit: Any, most_halves: Any, guarded: Words) -> bool:
    within = 0
    for i in range(len(reals)):
        halves = reals[i] * halves_per_unit
        within += abs(halves) <= most_halves
        if halves_per_unit < 1 and halves == 0:  # Scaling down can underflow, and a tiny value's sign still counts.
            halves = reals[i]
        guarded[i] = guarded.dtype.type(np.floor(halves)) + guarded.dtype.type(np.ceil(halves))
    return within == len(reals)


@kernel
def _copy_within(codes: Words, low: int, high: int, copy: Words) -> bool:
    outside = 0
    for i in range(len(codes)):
        copy[i] = codes[i]
        outside |= (codes[i] - low) | (high - codes[i])
    return outside >= 0


@kernel
def _cast_rows(tile: Words, cast: Cast) -> int:
    overflows = 0
    for row in range(len(tile)):
        word, spill = cast_code(load(tile, row), cast)
        store(tile, row, word)
        overflows += total(where(spill != 0, splat(tile, 1), 0))
    return overflows
