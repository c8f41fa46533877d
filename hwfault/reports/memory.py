"""Memories, their recalls and their analyses, as plain data and as tables."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from hwfault.reports.listing import Listing
from hwfault.reports.terminal import interval_cell, percent, recall_settings

if TYPE_CHECKING:
    from hwfault.memory.model import AssociativeMemory
    from hwfault.memory.nonlinear import NonlinearMemory

_FORMATS = "weight", "accum", "state", "constraint_threshold", "constraint_noise", "pattern_threshold", "pattern_noise"
_THRESHOLDS = {
    "one_attempt": "one\nattempt",
    "retried": "retried",
    "sorted": "sorted\nclusters",
    "peeling_heuristic": "peeling\nheuristic",
}


def describe_memory(memory: "AssociativeMemory") -> dict[str, Any]:
    """The document that docs/files.md describes."""
    design, wiring = memory.design, memory.wiring
    connected = np.unique(wiring.neuron[wiring.degree > 0])
    return {
        "neurons": memory.neurons,
        "levels": memory.levels,
        "clusters": len(memory.codes),
        "constraints": len(wiring.first_edge) - 1,
        "weights": len(wiring.weight),
        "unconstrained_neurons": memory.neurons - len(connected),
        "message_bits": None if design.generator is None else len(design.generator),
        "known_patterns": None if design.patterns is None else len(design.patterns),
        "formats": {name: str(getattr(memory.words, name)) for name in _FORMATS},
        "residual": memory.residual,
        "margin": memory.margin,
        "rule": vars(memory.rule),
        "overflows": {"constraint": sum(memory.stored_overflows.values())},
        "notes": dict(design.notes),
    }


def describe_nonlinear(memory: "NonlinearMemory") -> dict[str, Any]:
    """Likewise."""
    (hidden, neurons), (clean, wrong) = memory.layers.W.shape, memory.residuals()
    return {
        "neurons": neurons,
        "hidden": hidden,
        "constraints": len(memory.layers.c),
        "residual": clean,
        "one_error": wrong,
    }


def memory_report(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    """What `hwfault memory build` and `learn` print."""
    if "hidden" in summary:
        yield Text(
            f"A non-linear memory: {summary['neurons']} inputs, {summary['hidden']} hidden units, "
            f"{summary['constraints']} outputs."
        )
        yield Text(
            f"Outputs (rms): {summary['residual']:.3g} on its patterns, {summary['one_error']:.3g} with one error."
        )
        return
    sizes = ", ".join(
        f"{summary[name]:,} {name}" for name in ("neurons", "levels", "clusters", "constraints", "weights")
    )
    yield Listing(
        f"A memory: {sizes}",
        ["word", "format"],
        [],
        [(name.replace("_", " "), fmt) for name, fmt in summary["formats"].items()],
    )
    if summary["message_bits"]:
        yield Text(f"It stores the patterns of 2^{summary['message_bits']} messages.")
    if "converged" in (notes := summary["notes"]):
        lacking = notes["clusters_without_constraints"]
        yield Text(
            f"Of {notes['starts']:,} constraints tried, {notes['converged']:,} converged. "
            f"Clusters left out for having none: {lacking}."
        )
    if "residual_ratio" in notes:
        yield Text(
            f"Held-out residual {notes['held_out_residual']:.3g} (rms), median weight {notes['median_weight']:.3g}."
        )
    yield from _margin(summary)


def _margin(memory: Mapping[str, Any]) -> Iterator[RenderableType]:
    residual = "" if memory["residual"] is None else f"; stored patterns leave sums of at most {memory['residual']:.4g}"
    yield Text(f"Weights in {memory['formats']['weight']}, margin {memory['margin']:.4g}{residual}.")
    if memory["residual"] is not None and memory["residual"] >= memory["margin"]:
        yield Text(
            "So some stored patterns violate constraints. Leave the margin out, and it follows the rounding.", "bold"
        )
    if memory["unconstrained_neurons"]:
        yield Text(f"{memory['unconstrained_neurons']:,} neurons are in no constraint, so their errors stay.", "bold")


def recall_report(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    """What `hwfault memory recall` prints."""
    if "per" in summary:
        title = f"{summary['trials']:,} recalls, with {100 * summary['confidence']:g}% intervals"
        yield Listing(title, [], ["PER", "SER", "rounds"], [_rate_cells(summary)])
    yield Text(f"Recall changed {summary['changed']:,} of {summary['queries']:,} queries.")
    yield from recall_settings(summary["recall"])
    if summary["faults"]:
        yield Text(f"Faults: {', '.join(summary['faults'])}.")
    if "margin" in summary["memory"]:
        yield from _margin(summary["memory"])


def analysis_report(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    """What `hwfault memory analyse` prints."""
    noises, points = ["pattern\nnoise", "constraint\nnoise"], summary["points"]
    title = f"{summary['trials']:,} recalls each, with {100 * summary['confidence']:g}% intervals"
    rows = [(*_noise_cells(each), f"{each['epsilon']:g}", *_rate_cells(each)) for each in points]
    yield Listing(
        title + ", and start-up noise" * summary["startup"], [*noises, "epsilon"], ["PER", "SER", "rounds"], rows
    )
    for acceptance in dict.fromkeys(each["acceptance"] for each in points):
        yield from recall_settings({"acceptance": acceptance})
    yield from _margin(summary["memory"])
    if not (estimates := summary["estimates"]):
        return
    rows = [
        (
            *_noise_cells(each),
            *(" ".join(f"{chance:.3f}" for chance in each["chances"][kind][:4]) for kind in ("one_attempt", "retried")),
            "" if each["one_step_chance"] is None else f"{each['one_step_chance']:.2g}",
            interval_cell(each["escaped"], percent) if each["escaped"] else "",
        )
        for each in estimates
    ]
    yield Text()
    figures = [
        "P_c1 to P_c4,\none attempt",
        "P_c1 to P_c4,\nretried",
        "one-step P_c2\n(estimate)",
        "escapes from\nstopping sets",
    ]
    yield Listing("Clusters, measured", noises, figures, rows)
    yield Text(
        f"{estimates[0]['stopping_sets']:,} of {summary['trials']:,} queries at epsilon "
        f"{summary['stopping_epsilon']:g} gave a stopping set.\n"
    )
    rows = [
        (*_noise_cells(each), *(f"{each['estimated_threshold'][name]:.3f}" for name in _THRESHOLDS))
        for each in estimates
    ]
    yield Listing("Thresholds in epsilon: estimates, not bounds", noises, list(_THRESHOLDS.values()), rows)
    yield Text(
        "The first three are from density evolution. The heuristic is right only for clusters that mend one error."
    )


def _noise_cells(row: Mapping[str, Any]) -> tuple[str, str]:
    return f"{row['pattern_noise']:g}", f"{row['constraint_noise']:g}"


def _rate_cells(rates: Mapping[str, Any]) -> tuple[str, ...]:
    return *(interval_cell(rates[name], percent, share=True) for name in ("per", "ser")), interval_cell(
        rates["rounds"], "{:.3g}".format
    )
