"""Ranges, costs, sweeps and searches as tables."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from hwfault.reports.listing import Listing
from hwfault.reports.terminal import interval_cell, percent
from hwfault.results.requirement import SHARES

_MOST_POINTS = 40


def profile_report(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    """What `hwfault profile` prints."""
    rows = [
        (e["site"], e["format"], f"{e['low']:.4g}", f"{e['high']:.4g}", e["spare_bits"], percent(e["under_half_lsb"]))
        for e in summary["ranges"]
    ]
    title = f"The float model's ranges on {summary['inputs']:,} inputs"
    yield Listing(title, ["site", "format"], ["least", "greatest", "spare integer bits", "under half an LSB"], rows)


def cost_report(cost: Mapping[str, Any]) -> Iterator[RenderableType]:
    """Exact counts, and the estimates."""
    yield Text(
        f"{cost['stored_bits']:,} bits are stored, {cost['parameter_bits']:,} of them parameters. A run takes "
        f"{cost['products']:,} products ({cost['bit_operations']:,} bit operations) "
        f"on {cost['multipliers']:,} multipliers."
    )
    yield Text(
        f"Estimates for {cost['family']}, with nothing moved into logic: {cost['estimated_dsp_blocks']:,} DSP blocks, "
        f"{cost['estimated_memory_blocks']:,} memory blocks."
    )


def short(value: float) -> str:
    """Three digits, or from 100 up, a whole number."""
    return f"{value:,.0f}" if 100 <= value < 1e9 else f"{value:.3g}"


def format_label(point: Mapping[str, Any]) -> str:
    """A sweep's choice of formats, all but the word length."""
    return f"{'fitted' if point['int_bits'] is None else point['int_bits']} {point['rounding']} {point['overflow']}"


def fault_label(fault: str | None, rate: float | None) -> str:
    """A sweep's fault model and rate."""
    return "no fault" if fault is None else f"one {fault}" if rate is None else f"{fault} at {rate:g}"


def sweep_report(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    """What `hwfault sweep` prints: every point, or of many, the Pareto front."""
    points, score, faulty = summary["points"], summary["score"], summary["trials"] > 0
    shown = [each for each in points if len(points) <= _MOST_POINTS or each["pareto"]]
    rows = []
    for each in sorted(shown, key=lambda point: (point["fault"] or "", point["rate"] or 0)):
        names = fault_label(each["fault"], each["rate"]), each["bits"], format_label(each), "*" * each["pareto"]
        plain = _figure(score, each["score"]), f"{each['overflows']:,}", f"{each['cost']['parameter_bits']:,}"
        failures = (interval_cell(each["share"], percent, share=True), short(each["failure"])) if faulty else ()
        rows.append((*names, *plain, *failures))
    title = "The Pareto front of " * (len(shown) < len(points))
    title += f"{len(points):,} points, on {summary['inputs']:,} inputs"
    figures = [score.replace("_", " "), "overflows", "parameter bits", *([summary["figure"], "failure"] * faulty)]
    yield Listing(title, ["faults", "bits", "integer bits, modes", "front"], figures, rows)
    if faulty:
        tried = summary.get("inputs_under_faults", summary["inputs"])
        which = f" on a random {tried:,} of the inputs (with --trials, on all)" * (tried < summary["inputs"])
        yield Text(f"Critical: {summary['criterion']}.")
        yield Text(
            f"{summary['trials']:,} trials a point{which}, with {summary['confidence']:.0%} intervals. "
            "Failure is the upper end; for single faults, times the number that are possible."
        )
    for each in summary["refused"]:
        yield Text(f"Refused at {each['bits']} bits, {format_label(each)}: {each['refused']}")


def search_report(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    """What `hwfault search` prints."""
    best, limits, inputs = summary["best"], ", ".join(summary["limits"]), summary["inputs"]
    roles = "weight", "scale", "bias", "param", "result"
    rows = [
        (f"{name}.{role}", own[role], summary["uniform"]["types"][name][role])
        for name, own in best["types"].items()
        for role in roles
        if role in own
    ]
    yield Listing("Formats", ["word", "found" if summary["met"] else "closest", "uniform"], [], rows)
    names = list(best["held_out"])
    figures = [
        (
            label,
            *(_figure(name, summary[key][part][name]) for name in names for part in ("search", "held_out")),
            *(f"{summary[key]['cost'][name]:,}" for name in ("parameter_bits", "bit_operations")),
        )
        for key, label in (("best", "found" if summary["met"] else "closest"), ("uniform", "uniform"))
    ]
    headings = [f"{name.replace('_', ' ')}{part}" for name in names for part in ("", ", held out")]
    title = f"On {inputs['search']:,} inputs, with {inputs['held_out']:,} held out"
    yield Listing(title, ["design"], [*headings, "parameter bits", "bit operations"], figures)
    if summary["met"]:
        yield Text(f"Met: {limits}, with {summary['saving']:.0%} fewer {summary['minimised'].replace('_', ' ')}.")
    else:
        yield Text(f"NOT MET: no width from 2 to 24 bits gives {limits}. The closest is shown.")
        if "critical" in best["held_out"]:
            yield Text("Critical is an upper bound, of at least about 3 / trials. More --trials may lower it.")


def _figure(name: str, value: float) -> str:
    return f"{value:.2%}" if name in SHARES else f"{value:.4g}"
