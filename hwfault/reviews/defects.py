"""Plain signs that a design does not work with no fault. Any one of them prevents a pass."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fpga_models.protection.protected import bare
from hwfault.campaigns.experiment import Judge
from hwfault.campaigns.scoring import decisions
from hwfault.reports.terminal import percent

_FEWEST_TO_SCORE = 10  # inputs; on fewer, a sound design can score badly by chance


def memory_defects(run: Mapping[str, Any]) -> Iterator[str]:
    """From its fault-free `run`."""
    if run["score"].get("per", 0) > 0.5:
        yield f"it misses {percent(run['score']['per'])} of its patterns, and no fault is critical for those"
    if not run["realisable"]:
        yield "no hardware could run its acceptance test"


def network_defects(judge: Judge, x: Any) -> Iterator[str]:
    """Where there are no targets, the float model's outputs stand for them."""
    output, answers = judge.model.output_format, judge.answers
    outputs = output.real(judge.clean)
    if len(outputs) > 1 and (outputs == outputs[0]).all():
        yield "every input gives the same output"
    elif len(outputs) >= _FEWEST_TO_SCORE:
        with np.errstate(all="ignore"):
            floats = bare(judge.model).run_float(x)
            if (chosen := decisions(outputs, judge.criterion)) is not None:
                yield from _of_classes(chosen, decisions(floats, judge.criterion), answers.labels)
            else:
                yield from _of_values(outputs, floats, output.real(answers.values))


def _of_classes(chosen: Any, floats: Any, labels: Any) -> Iterator[str]:
    truth, name = (labels, "accuracy") if len(labels) else (floats, "agreement with the float model")
    right, (_, classes, counts) = chosen == truth, np.unique(truth, return_inverse=True, return_counts=True)
    score, constant, in_float = right.mean(), counts.max() / len(truth), np.mean(floats == truth)
    # A detector of a rare class is of use though a constant beats its accuracy, so each class counts alike here.
    if np.mean(np.bincount(classes, right) / counts) >= (1 + 1 / max(len(counts), 2)) / 2:
        return
    if score <= constant + 2 * np.sqrt(constant * (1 - constant) / len(truth)):
        yield f"its {name} of {percent(score)} is no better than always giving one answer, but for chance"
    elif score < (constant + in_float) / 2:
        yield f"its {name} of {percent(score)} is nearer a constant answer's than the float model's {percent(in_float)}"


def _of_values(outputs: Any, floats: Any, targets: Any) -> Iterator[str]:
    truth, name = (targets, "error") if len(targets) else (floats, "distance from the float model")
    error, in_float = (np.mean((each - truth) ** 2) for each in (outputs, floats))
    if error >= (constant := truth.var(axis=0).mean()) > 0:
        yield f"its mean squared {name} of {error:.3g} is no better than a constant output's {constant:.3g}"
    elif in_float < constant / 2 and error > (constant + in_float) / 2:
        yield f"its mean squared {name} of {error:.3g} is nearer a constant output's than the float model's"
