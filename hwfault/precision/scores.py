"""One figure for how well hardware works with no fault."""

from typing import Any

import numpy as np

from fpga_models.errors import InputError
from hwfault.campaigns.experiment import Judge
from hwfault.campaigns.scoring import float_agreement


def fault_free_score(judge: Judge, reference: Any) -> tuple[str, float]:
    """The name and the value of the score against the targets, or with none, against the float outputs `reference`."""
    if judge.score:
        return next(iter(judge.score.items()))
    if reference is None:
        raise InputError("there is nothing to score the outputs against; give data with labels or targets")
    real = judge.model.output_format.real(judge.clean)
    if (agreement := float_agreement(real, reference, judge.criterion)) is not None:
        return "float_agreement", agreement
    return "float_mse", float(np.mean((real - reference) ** 2))
