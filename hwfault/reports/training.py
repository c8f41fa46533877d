"""Trainings and their comparisons, as plain data and as tables."""

import functools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from hwfault.reports.fault_free import describe_layers
from hwfault.reports.listing import Listing
from hwfault.reports.summary import header
from hwfault.reports.terminal import interval_cell
from hwfault.results.comparison import METHODS

if TYPE_CHECKING:
    from hwfault.training.fit import Fit
    from hwfault.training.trainer import Trainer

_COURSE = {
    "mse": "mean squared error",
    "objective": "V",
    "gradient_norm": "|grad V|",
    "weight_norm": "|w|",
    "weight_bound": "bound on |w|",
}


def describe_training(trainer: "Trainer") -> dict[str, Any]:
    """Every setting, with the defaults filled in."""
    rule = trainer.rule
    plain = {name: getattr(rule, name) for name in ("steps", "step_size", "schedule", "halving_steps", "decay", "seed")}
    words = {"error_format": str(rule.error), "update_format": str(rule.update), "update_rounding": rule.rounding}
    return plain | {
        "task": "classify" if trainer.examples.classifies else "regress",
        "loss": "cross-entropy" if trainer.core.cross_entropy else "squared error",
        "examples": len(trainer.x),
        "arithmetic": "float64" if rule.real else "fixed point",
        **({} if rule.real else words),
        "injected": {name: hazard.rate for name, hazard in trainer.injected.items()},
        "defects": [
            {"fault": each.kind, "site": each.site, "words": np.ravel(each.words).tolist()} for each in trainer.defects
        ],
    }


def training_summary(fit: "Fit") -> dict[str, Any]:
    """The document that docs/files.md describes."""
    return header() | {
        **describe_training(fit.trainer),
        "layers": describe_layers(fit.network),
        "formats_fitted": not fit.trainer.rule.bounded,
        "first_score": fit.first_score,
        "score": fit.score,
        "learned": fit.learned,
        "overflows": fit.network_overflows,
        "transients": fit.transients,
        "saturation": fit.overflows,
        "lost_updates": fit.lost_updates,
        "history": {name: values.tolist() for name, values in fit.history.items()},
    }


def training_report(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    """What `hwfault train` prints."""
    rows = [(each["name"], each["kind"], each["format"], each["size"]) for each in summary["layers"]]
    purpose = "A classifier" if summary["task"] == "classify" else "A regression"
    yield Listing(
        f"{purpose}, trained on {summary['examples']:,} examples", ["layer", "kind", "result"], ["size"], rows
    )
    if summary["formats_fitted"]:
        yield Text("These formats were fitted to its ranges. Other commands use them unless they get a --precision.")
    yield from _settings(summary)
    history = summary["history"]
    rows = [
        (title, *(f"{history[name][n]:.4g}" for n in (0, -1))) for name, title in _COURSE.items() if name in history
    ]
    yield Text()
    yield Listing("The float model, between any scalings", [""], ["at the start", "at the end"], rows)
    if "update_format" in summary:
        lost = "no" if summary["lost_updates"] is None else f"{summary['lost_updates']:.2%} of"
        unbiased = "; the others make up for them on average" * (summary["update_rounding"] == "stochastic")
        yield Text(f"Errors in {summary['error_format']}, updates in {summary['update_format']}.")
        yield Text(f"With {summary['update_rounding']} rounding, {lost} updates were lost below one LSB{unbiased}.")
    if not summary["formats_fitted"]:
        counts = ", ".join(f"{site} ({count:,})" for site, count in summary["saturation"].items())
        yield Text(f"Words that saturated or wrapped in training: {counts or 'none'}.")
    for name, value in summary["score"].items():
        before = _number(name, summary["first_score"][name])
        yield Text(f"On the training data: {name} {_number(name, value)}, from {before} before.")
    if not summary["learned"]:
        yield Text("That is no better than a constant answer. Try more steps, fewer layers or fewer faults.", "bold")


def comparison_report(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    """What `hwfault compare` prints."""
    name, cells = summary["figure"], dict[tuple[str, str], list[str]]()
    for row in summary["rows"]:
        case = (row["fault"], f"{row['rate']:g}") if row["rate"] else ("none", "")
        if len(cells.setdefault(case, [])) < len(METHODS):
            cells[case].append(interval_cell(row, functools.partial(_number, name)))
    title = f"Held-out {name}: means, and {100 * summary['confidence']:g}% intervals over {summary['seeds']} seeds"
    yield Listing(title, ["fault", "rate"], list(METHODS), [(*case, *figures) for case, figures in cells.items()])
    yield from _settings(summary["training"])
    used = summary["rows_used"]
    yield Text(
        f"Each seed trains on {used['training']:,} rows, tunes on {used['tuning']:,} and scores {used['held_out']:,}, "
        f"on {summary['trials']:,} devices per rate."
    )
    for method, decays in summary["decays_chosen"].items():
        yield Text(f"Decays chosen for '{method}': {', '.join(f'{each:g}' for each in decays)}.")


def _settings(training: Mapping[str, Any]) -> Iterator[RenderableType]:
    yield Text(
        f"{training['steps']:,} steps in {training['arithmetic']} on the {training['loss']}: step size "
        f"{training['step_size']:g} ({training['schedule']}), decay {training['decay']:g}, seed {training['seed']}."
    )
    injected = ", ".join(f"{name} at {rate:g}" for name, rate in training["injected"].items())
    yield Text(f"Injected at each step: {injected or 'nothing'}.")
    if defects := [f"{len(each['words']):,} {each['fault']} in {each['site']}" for each in training["defects"]]:
        yield Text(f"Defects, present in the score below but not saved with the network: {', '.join(defects)}.")


def _number(figure: str, value: float) -> str:
    return f"{value:.1%}" if figure == "accuracy" else f"{value:,.0f}" if 1e3 <= value < 1e9 else f"{value:.4g}"
