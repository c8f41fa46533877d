"""A campaign's figures as plain data: the source of both summary.json and the printed tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import hwfault
from hwfault.results.description import Description
from hwfault.results.exhaustive import ExhaustiveResult, SiteCounts
from hwfault.results.monte_carlo import MonteCarloResult
from hwfault.statistics.intervals import Moments

FORMAT_VERSION = 1


def header() -> dict[str, Any]:
    """The fields that every JSON document starts with."""
    return {"format_version": FORMAT_VERSION, "hwfault_version": hwfault.__version__}


def exhaustive_summary(result: ExhaustiveResult, worst: int) -> dict[str, Any]:
    """The document that docs/files.md describes."""
    confidence = result.description.confidence
    return _common(result.description, result.counts) | {
        "total": _totals(result.counts, confidence),
        "sites": [_site_fields(each) | _totals([each], confidence) | _by_bit(each) for each in result.counts],
        "worst": [each._asdict() | {"replay": str(each)} for each in result.worst(worst)],
    }


def monte_carlo_summary(result: MonteCarloResult) -> dict[str, Any]:
    """The document that docs/files.md describes."""
    description = result.description
    points = [
        vars(point) | {"estimates": {name: each._asdict() for name, each in point.estimates.items()}}
        for point in result.points
    ]
    return _common(description, description.tried) | {
        **description.sampling,
        "sites": [_site_fields(each) | {"population": each.site.size * each.per_word} for each in description.tried],
        "finished": result.finished,
        "margin_met": result.margin_met,
        "highest_tolerable": result.highest_tolerable,
        "points": points,
    }


def _common(description: Description, tried: Sequence[Any]) -> dict[str, Any]:
    plain = ("campaign", "key", "inputs", "criterion", "confidence", "score", "overflows", "passed_over")
    faults = {each.fault.text: each.fault.settings for each in tried}
    return header() | {name: getattr(description, name) for name in plain} | {"faults": faults, **description.notes}


def _site_fields(tried: Any) -> dict[str, Any]:
    return {
        "fault": tried.fault.text,
        "site": tried.site.name,
        "format": str(tried.site.format),
        "shape": list(tried.site.shape),
    }


def _totals(counts: Sequence[SiteCounts], confidence: float) -> dict[str, Any]:
    faults, inputs = sum(each.changed.size for each in counts), counts[0].inputs
    changed, judged = (
        sum(int(each.changed.sum()) for each in counts),
        [each.critical for each in counts if each.critical is not None],
    )
    critical = sum(int(each.sum()) for each in judged)
    pairs = {"masked": faults * inputs - changed, "changed": changed}
    pairs |= {"tolerable": changed - critical, "critical": critical} if judged else {}
    if counts[0].decoded is not None:
        names = ["masked", "corrected", "detected", *["tolerable"] * bool(judged)]
        pairs |= {name: sum(int(getattr(each, name).sum()) for each in counts) for name in names}
    # Only critical faults are counted per input. The other shares get the largest variance that their mean allows.
    moments = {name: Moments(inputs, count / faults, count / faults) for name, count in pairs.items()}
    if judged:
        moments["critical"] = Moments.of(np.sum([each.by_input for each in counts], axis=0) / faults)
    return (
        {"faults": faults, "pairs": faults * inputs, "tolerable": None, "critical": None}
        | pairs
        | {
            "faults_ever_critical": sum(int(np.count_nonzero(each)) for each in judged) if judged else None,
            "max_error": max(
                (float(each.max_error.max()) for each in counts if each.max_error is not None), default=None
            ),
            "shares": {name: each.estimate(confidence)._asdict() for name, each in moments.items()},
        }
    )


def _by_bit(counts: SiteCounts) -> dict[str, Any]:
    if counts.critical is None or not counts.fault.per_bit:
        return {"critical_by_bit": None}
    return {"critical_by_bit": counts.by_word(counts.critical).sum(axis=0).tolist()}
