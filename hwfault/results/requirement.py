"""What a faulty device must still do to count toward the yield."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.errors import InputError

_FORM = re.compile(r"\s*(\w+)\s*(<=|>=)\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(%?)\s*", re.IGNORECASE)
HIGHER_IS_BETTER = "accuracy", "float_agreement"
SHARES = "changed", "critical", "corrected", "detected", "per", *HIGHER_IS_BETTER


class Requirement(NamedTuple):
    """A limit on one of a trial's figures: a least accuracy, or a most of anything else."""

    figure: str
    limit: float

    @classmethod
    def parse(cls, text: str, figures: Sequence[str]) -> "Requirement":
        """Reads text such as `accuracy>=0.9` or `critical<=1%`, about one of `figures`."""
        match = _FORM.fullmatch(str(text))
        if not match or match[1] not in figures or (match[2] == ">=") != (match[1] in HIGHER_IS_BETTER):
            forms = ", ".join(f"'{name}{'>=' if name in HIGHER_IS_BETTER else '<='}LIMIT'" for name in figures)
            raise InputError(f"cannot use the requirement {text!r}; this campaign can judge {forms}")
        limit = float(match[3]) / (100 if match[4] else 1)
        if match[1] in SHARES and limit > 1:
            raise InputError(f"{match[1]} is a share from 0 to 1, so {text!r} cannot be meant; write 0.9 or 90%")
        return cls(match[1], limit)

    def met(self, trials: Mapping[str, Any]) -> NDArray[np.bool_]:
        """Per trial, whether it is met. A share that equals the limit but for rounding meets it."""
        values = trials[self.figure]
        equal = np.isclose(values, self.limit, rtol=1e-12, atol=0)
        return np.asarray(equal | (values > self.limit if self.figure in HIGHER_IS_BETTER else values < self.limit))

    def __str__(self) -> str:
        return f"{self.figure}{'>=' if self.figure in HIGHER_IS_BETTER else '<='}{self.limit:.12g}"
