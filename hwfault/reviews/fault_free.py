"""How a design does with no fault. Faults are judged against that run, so a useless design can look very tolerant."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fpga_models.protection.protected import bare
from hwfault.campaigns.experiment import Judge
from hwfault.campaigns.scoring import decisions
from hwfault.precision.ranges import Profile, profile
from hwfault.reports.fault_free import describe_run
from hwfault.reports.terminal import percent
from hwfault.reviews import effort
from hwfault.reviews.bench import Bench
from hwfault.reviews.defects import memory_defects, network_defects

_MOST_ACCURACY_LOST, _LEAST_AGREEMENT, _MOST_MSE_RATIO, _MOST_ERROR_SHARE, _MOST_PER = 0.02, 0.95, 1.25, 0.1, 0.1


def run_fault_free(bench: Bench) -> tuple[dict[str, Any], Profile | None]:
    """The scores, the overflows any `defects` and any milder `concerns`, as plain data; and a network's ranges."""
    design = bench.design
    fitting = effort.FAULT_FREE * bench.scope.effort / effort.Costs(design.model).fault_free
    data = bench.inputs(max(int(fitting), effort.FEWEST_INPUTS), "Scores, overflows and ranges")
    judge = Judge(design.model, data.x, bench.settings(None, data))
    if network := design.network:
        run, defects = describe_run(network, data, judge), list(network_defects(judge, data.x))
    else:
        memory = bare(design.model)
        run = {"inputs": len(judge.clean), "score": dict(judge.score), "overflows": dict(judge.overflows)}
        run |= {"memory": memory.summary(), "acceptance": memory.rule.acceptance, "realisable": memory.rule.realisable}
        defects = list(memory_defects(run))
    run |= {"criterion": str(judge.criterion), "judged": judge.judged, "defects": defects}
    return run | {"concerns": list(_concerns(run, judge))}, profile(network, data.x) if network else None


def _concerns(run: dict[str, Any], judge: Judge) -> Iterator[str]:
    if not run["defects"]:
        yield from _poor_scores(run["score"], run.get("float_score", {}), judge)
        classes = decisions(judge.model.output_format.real(judge.clean), judge.criterion)
        if classes is not None and len(classes) > 1 and (classes == classes[0]).all():
            yield "every input is put in the same class"
    if overflows := sum(run["overflows"].values()):
        yield f"{overflows:,} words overflow"
    if overflows := sum(run.get("stored_overflows", {}).values()):
        yield f"{overflows:,} stored words do not fit their formats"


def _poor_scores(score: dict[str, float], floats: dict[str, float], judge: Judge) -> Iterator[str]:
    if "accuracy" in floats and score["accuracy"] < floats["accuracy"] - _MOST_ACCURACY_LOST:
        yield f"its accuracy is {percent(score['accuracy'])}, against {percent(floats['accuracy'])} in float"
    elif score.get("float_agreement", 1) < _LEAST_AGREEMENT:
        yield f"it decides as the float model does on only {percent(score['float_agreement'])} of inputs"
    elif len(np.unique(labels := judge.answers.labels)) > 1 and score["accuracy"] <= np.bincount(labels).max() / len(
        labels
    ):
        yield f"its accuracy of {percent(score['accuracy'])} is no better than always giving one answer"
    if "mse" in floats and score["mse"] > _MOST_MSE_RATIO * floats["mse"]:
        yield f"its mean squared error is {score['mse']:.3g}, against {floats['mse']:.3g} in float"
    elif (
        score.get("float_max_error", 0) > _MOST_ERROR_SHARE * np.abs(judge.model.output_format.real(judge.clean)).max()
    ):
        yield f"its outputs are up to {score['float_max_error']:.3g} from the float model's"
    if score.get("per", 0) > _MOST_PER:
        yield f"it misses {percent(score['per'])} of its patterns, and no fault is critical for those"
