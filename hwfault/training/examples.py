"""Training data: checked inputs, and targets as the outputs that are wanted."""

from typing import Any, NamedTuple

import numpy as np

from fpga_models.arithmetic.quantize import finite_range, real_array
from fpga_models.errors import InputError, blame
from fpga_models.training.rule import Floats
from hwfault.campaigns.scoring import Task, checked_targets, class_labels
from hwfault.reprs import brief

MOST_CLASSES = 1 << 12


class Examples(NamedTuple):
    """A row of inputs and of wanted outputs per example. Classes are one-hot, or 0 and 1 for a single output.

    Attributes:
        logits: The network gives logits, and the wanted outputs are the probabilities that they stand for.
    """

    x: Floats
    y: Floats
    classifies: bool
    logits: bool = False

    def judging(self, rows: Any = slice(None)) -> dict[str, Any]:
        """The settings with which a campaign scores a network on some of these rows."""
        if not self.classifies:
            return {"targets": self.y[rows], "task": "regress"}
        if self.y.shape[1] > 1:
            return {"targets": self.y[rows].argmax(axis=1)}
        return {"targets": self.y[rows] >= 0.5, "threshold": 0 if self.logits else 0.5}

    def __repr__(self) -> str:
        return brief(self)


def checked_inputs(x: Any) -> Floats:
    """Finite inputs, flattened to a row each. A plain list of numbers is one feature."""
    with blame("inputs"):
        reals = real_array(x)
        finite_range(reals)
        if not (reals.ndim and reals.size):
            raise InputError(f"the data is empty (shape {reals.shape}); give at least one input")
    return reals.reshape(len(reals), -1).astype(np.float64)


def examples_of(x: Any, y: Any, task: Task | None, outputs: int | None = None) -> Examples:
    """Examples for a network with this many `outputs`, or for a new one."""
    inputs = checked_inputs(x)
    if y is None:
        raise InputError("training needs targets; give the data an array or a column named 'label' or 'y'")
    values = checked_targets(y, len(inputs)).astype(np.float64)
    if not values.size:
        raise InputError(f"the targets are empty (shape {np.shape(y)}); give at least one value per input")
    classes = values.shape[1] if values.shape[1] > 1 else int(np.clip(values.max() + 1, 2, MOST_CLASSES))
    labels = None if task == "regress" else class_labels(values, outputs or classes)
    if labels is not None and task is None and outputs is None and values.shape[1] == 1:
        # Counts and measurements are whole numbers too, but they skip values or seldom repeat one.
        distinct = len(np.unique(labels))
        labels = labels if distinct >= max(classes - 1, 2) and len(labels) >= 2 * distinct else None
    if labels is not None:
        outputs = outputs or (1 if classes == 2 and values.shape[1] == 1 else classes)
        wanted = labels[:, None] if outputs == 1 else labels[:, None] == np.arange(outputs)
        return Examples(inputs, wanted.astype(np.float64), True)
    if task == "classify" or values.shape[1] != (outputs or values.shape[1]):
        raise InputError(
            f"the targets (shape {np.shape(y)}, from {values.min():g} to {values.max():g}) are not class numbers "
            f"from 0 or one-hot rows{f', nor values for {outputs} outputs' if outputs else ''}; correct them"
        )
    return Examples(inputs, values, False)
