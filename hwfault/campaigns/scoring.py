"""What a model's task is, which sets the criterion for "critical", and how well a run does at it."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes, Format
from fpga_models.arithmetic.quantize import finite_range, real_array
from fpga_models.errors import InputError, blame
from fpga_models.faults.criteria import (
    ARGMAX,
    MISSED,
    THRESHOLD,
    Argmax,
    Criterion,
    Custom,
    ErrorSize,
    Missed,
    Threshold,
    Tolerance,
    decide,
)
from fpga_models.faults.measure import Answers

Task: TypeAlias = Literal["classify", "regress"]


def choose_criterion(
    natural: Criterion | None,
    shape: tuple[int, ...],
    *,
    task: Task | None = None,
    tolerance: float | None = None,
    threshold: float | None = None,
    criterion: Callable[[Any, Any], Any] | None = None,
    targets: Any = None,
) -> Criterion:
    """The criterion for outputs of `shape`: what the user asks for, or else what the model or its labels imply."""
    outputs = shape[1]
    if isinstance(natural, Missed) and not (task is None and threshold is None and targets is None):
        raise InputError("a memory is judged against its stored patterns, so it takes no task, threshold or targets")
    for_accuracy = None if targets is None and not isinstance(natural, Missed) else natural
    if criterion is not None:
        if not callable(criterion) or tolerance is not None:
            raise InputError(
                "criterion must be a function of the clean and the faulty outputs, given without a tolerance"
            )
        return Custom(criterion, choose_criterion(for_accuracy, shape, task=task, threshold=threshold, targets=targets))
    if task not in (None, "classify", "regress"):
        raise InputError(f"task must be 'classify' or 'regress', not {task!r}")
    classify = task == "classify" or threshold is not None
    if classify and (task == "regress" or tolerance is not None):
        raise InputError(
            "a tolerance or the task 'regress' cannot go with a threshold or the task 'classify'; give one"
        )
    if tolerance is not None:
        return Tolerance(tolerance, choose_criterion(for_accuracy, shape, task=task, targets=targets))
    if threshold is not None:
        if outputs > 1:
            raise InputError(
                f"a threshold needs a single output, but there are {outputs}; leave it out to use the argmax"
            )
        return Threshold(threshold)
    if task == "regress":
        return ErrorSize()
    if natural:
        return natural
    if classify and outputs == 1:
        raise InputError(
            "the argmax of a single output never changes; give the level that decides (--threshold 0 for a logit)"
        )
    labelled = (
        outputs > 1 and targets is not None and class_labels(checked_targets(targets, shape[0]), outputs) is not None
    )
    return Argmax() if classify or labelled else ErrorSize()


def decisions(outputs: NDArray[Any], criterion: Criterion) -> NDArray[Any] | None:
    """The class of each row of real outputs, if the criterion has classes."""
    if isinstance(criterion, Custom | Tolerance):
        return decisions(outputs, criterion.base)
    if isinstance(criterion, Threshold):
        return outputs[:, 0] >= criterion.level
    return np.asarray(outputs.argmax(axis=1)) if isinstance(criterion, Argmax) else None


def float_agreement(real: NDArray[Any], reference: NDArray[Any], criterion: Criterion) -> float | None:
    """The share of rows whose class is that of the float model's outputs, if the criterion has classes."""
    chosen = decisions(real, criterion)
    return None if chosen is None else float(np.mean(chosen == decisions(reference, criterion)))


def answers_for(targets: Any, shape: tuple[int, ...], criterion: Criterion, output: Format) -> Answers:
    """The targets as class labels or as target values; empty if there are none, or they can be neither."""
    if targets is None:
        return Answers()
    values, has_classes = checked_targets(targets, shape[0]), criterion.rule(output).kind in (ARGMAX, THRESHOLD)
    if has_classes and (classes := class_labels(values, shape[1])) is not None:
        return Answers(labels=classes.astype(np.int64))
    # Whole numbers other than 0 and 1 for a single sigmoid are labels in another convention, not values.
    if values.shape == shape and not (has_classes and shape[1] == 1 and (values % 1 == 0).all()):
        return Answers(values=np.ascontiguousarray(values, float) * 2.0**output.frac_bits)
    if has_classes:
        raise InputError(
            f"the targets (shape {np.shape(targets)}, from {values.min():g} to {values.max():g}) are not labels for "
            f"{shape[1]} outputs; number the classes from 0, make them one-hot, or leave them out"
        )
    return Answers()


def score(raw: Codes, answers: Answers, criterion: Criterion, output: Format) -> Mapping[str, float]:
    """The `accuracy` against class labels or the `mse` against target values, of output codes; or `per` and `ser`."""
    if criterion.rule(output).kind == MISSED:
        return {"per": float(raw.any(axis=1).mean()), "ser": float(np.mean(raw != 0))}
    if len(answers.labels):
        return {"accuracy": float(np.mean(decide(criterion.rule(output), raw.T, raw.shape[1]) == answers.labels))}
    return {"mse": float(np.mean(output.real(raw - answers.values) ** 2))} if len(answers.values) else {}


def checked_targets(targets: Any, inputs: int) -> NDArray[Any]:
    """Finite targets, a row for each of `inputs` inputs."""
    with blame("targets"):
        values = np.atleast_1d(real_array(targets))
        finite_range(values)
    if len(values) != inputs:
        raise InputError(f"there are {inputs} inputs but {len(values)} targets; give one target per input")
    return values.reshape(len(values), -1)


def class_labels(values: NDArray[Any], outputs: int) -> NDArray[Any] | None:
    """Class numbers, if the targets are such numbers or one-hot rows."""
    if values.shape[1] == 1:
        return values[:, 0] if np.isin(values, range(max(outputs, 2))).all() else None
    one_hot = values.shape[1] == outputs and np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all()
    return np.asarray(values.argmax(axis=1)) if one_hot else None
