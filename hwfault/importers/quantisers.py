"""The quantisers of QONNX, ONNX and QKeras as fixed-point formats."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fpga_models.arithmetic.format import Format
from fpga_models.arithmetic.quantize import finite_range
from fpga_models.errors import InputError


class Constant(NamedTuple):
    """A tensor that does not depend on the input, and the format that a quantiser gave it."""

    values: NDArray[Any]
    format: Format | None = None


class Grid(NamedTuple):
    """A quantiser: it limits values to `low` and `high`, and casts them; or if `bipolar`, takes their sign."""

    format: Format
    low: float | None = None
    high: float | None = None
    bipolar: bool = False

    @classmethod
    def of(
        cls, scale: ArrayLike, bits: int, *, signed: bool, narrow: bool = False, rounding: str = "RND_CONV"
    ) -> "Grid":
        """Whole multiples of `scale`. A `narrow` one lacks its lowest code if signed, and else its highest."""
        overflow = "SAT_SYM" if narrow and signed else "SAT"
        fmt = Format(bits, bits - _frac_bits(scale), signed, rounding, overflow)
        return cls(fmt, high=float(fmt.real(fmt.max_raw - 1)) if narrow and not signed else None)

    @classmethod
    def signs(cls, scale: ArrayLike) -> "Grid":
        """Minus and plus `scale`, as the codes -1 and 1 of a two-bit word."""
        return cls(Format(2, 2 - _frac_bits(scale)), bipolar=True)

    @property
    def step(self) -> float:
        """The value of the code 1."""
        return float(self.format.real(1))

    def constant(self, values: NDArray[Any]) -> Constant:
        """Quantises parameters. Their format has no SAT_SYM, which only concerns that cast."""
        finite_range(values)
        if self.bipolar:
            return Constant(np.where(values < 0, -self.step, self.step), self.format)
        limited = np.clip(values, -np.inf if self.low is None else self.low, self.high)
        return Constant(self.format.real(self.format.quantize(limited)), replace(self.format, overflow="SAT"))


def _frac_bits(scale: ArrayLike) -> int:
    scales = np.unique(np.asarray(scale, float))
    fraction, exponent = math.frexp(scales[0])
    if len(scales) > 1 or fraction != 0.5:
        found = "differs between channels" if len(scales) > 1 else f"is {scales[0]:g}, which is no power of two"
        raise InputError(
            f"its scale {found}, so it is not a fixed-point format; train with one power-of-two scale per tensor"
        )
    return 1 - exponent
