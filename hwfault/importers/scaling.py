"""Scaling inputs as they are read."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpga_models.errors import InputError
from hwfault.importers.arrays import streamed_if_large


def scaled(x: Any, *, scale: float | str, offset: float | str) -> Any:
    """`x * scale + offset` in float64. A scale such as "1/255" divides, and so gives the very bits of `x / 255`."""
    (times, over), (plus, parts) = _ratio("scale", scale), _ratio("offset", offset)
    if not times:
        raise InputError("the input scale must not be 0; give a factor such as 1/255")

    def rows(chosen: slice) -> NDArray[np.float64]:
        values = np.array(x[chosen], np.float64)
        with np.errstate(over="ignore"):  # Inf is refused where inputs are cast.
            values *= times
            values /= over
            values += plus / parts
        return values

    return streamed_if_large(x.shape, np.float64, rows)


def _ratio(name: str, value: float | str) -> tuple[float, float]:
    try:
        above, slash, below = value.partition("/") if isinstance(value, str) else (value, "", "")
        ratio = float(above), float(below) if slash else 1.0
        if all(map(math.isfinite, ratio)) and ratio[1]:
            return ratio
    except (ValueError, TypeError):
        pass
    raise InputError(f"the input {name} must be a finite number or a ratio such as 1/255, not {value!r}")
