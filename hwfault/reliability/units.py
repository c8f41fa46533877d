"""Quantities that users write as a number and a unit. Times become hours, and sizes bits."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from fpga_models.errors import InputError

FIT_HOURS = 1e9
_SECOND = 1 / 3600
_FORM = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(.*?)\s*", re.ASCII | re.DOTALL)
_LEAST, _MOST = 1e-40, 1e40  # so that no product of a few quantities leaves float64


class Quantity(NamedTuple):
    """A kind of positive quantity: an `example`, and what each of its `units` is worth."""

    example: str
    units: Mapping[str, float]
    most: float = math.inf

    def read(self, text: object) -> float:
        """The value of text such as the example. Units keep their case, since Mb is not MB.

        Example:
            >>> TIME.read("2 days")
            48.0
        """
        match, remedy = _FORM.fullmatch(" ".join(str(text).split())), f'write it like "{self.example}"'
        if not match:
            raise InputError(f"{text!r} is not a number with a unit; {remedy}")
        if (unit := match[2]) not in self.units:
            problem = f"has the unknown unit {unit!r}" if unit else "has no unit"
            raise InputError(f"{text!r} {problem}; {remedy}, in {', '.join(self.units)}")
        if not _LEAST < (value := float(match[1]) * self.units[unit]) < _MOST:
            raise InputError(f"{text!r} must be above 0, and of a physical size")
        if value > self.most:
            raise InputError(f"{text!r} must be at most {self.most / self.units[unit]:g} {unit}")
        return value


_SHORT = {"ns": _SECOND / 1e9, "us": _SECOND / 1e6, "ms": _SECOND / 1e3, "s": _SECOND, "min": 1 / 60}
TIME = Quantity("10 s", _SHORT | {"h": 1, "hour": 1, "hours": 1, "day": 24, "days": 24, "year": 8766, "years": 8766})
FREQUENCY = Quantity("1000 /s", {"/s": 3600, "/min": 60, "/h": 1, "Hz": 3600, "kHz": 3.6e6, "MHz": 3.6e9})
UPSET_RATE = Quantity("20 FIT/Mb", {"FIT/Mb": 1e-6, "FIT/bit": 1, "/bit/day": FIT_HOURS / 24})
CROSS_SECTION = Quantity("1.5e-15 cm2/bit", {"cm2/bit": 1, "cm2/Mb": 1e-6})
FLUX = Quantity("13 /cm2/h", {"/cm2/h": 1, "/cm2/s": 3600, "/cm2/day": 1 / 24})
SIZE = Quantity("50 Mb", {"bits": 1, "kb": 1e3, "Mb": 1e6, "Gb": 1e9})
SHARE = Quantity("5 %", {"%": 1e-2, "ppm": 1e-6, "ppb": 1e-9}, most=1)
FAILURE_RATE = Quantity("10 FIT", {"FIT": 1})
