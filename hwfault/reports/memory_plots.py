"""A memory's error rates against its noise, and its clusters' chances."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hwfault.results.analysis import MemoryAnalysis

_SYMBOLS = {"epsilon": "\N{GREEK SMALL LETTER EPSILON}", "pattern_noise": r"$\upsilon$", "constraint_noise": r"$\nu$"}
_AXES = {
    "epsilon": "external noise",
    "pattern_noise": "pattern-neuron noise",
    "constraint_noise": "constraint-neuron noise",
}
_TITLES = {"per": "Pattern error rate", "ser": "Symbol error rate", "rounds": "Mean rounds (a failure counts as all)"}


def draw_analysis(result: MemoryAnalysis, figure: Figure | None) -> Figure:
    """PER and SER against the first noise that varies, the rounds against the last, and any chances."""
    varied = [name for name, values in result.description["axes"].items() if len(values) > 1] or ["epsilon"]
    shape = (2, 2) if result.estimates else (1, 3)
    figure = figure or Figure(figsize=(5.2 * shape[1], 4 * shape[0]), layout="constrained")
    axes = list(figure.subplots(*shape).flat)
    for name, against, ax in zip(_TITLES, (varied[0], varied[0], varied[-1]), axes, strict=False):
        colours = draw_rates(result.points, name, against, ax)
        if name == "ser" and against == "epsilon" and result.estimates:
            for estimate, colour in zip(result.estimates, colours, strict=True):
                ax.plot(result.description["axes"]["epsilon"], estimate["estimated_ser"]["retried"], ":", color=colour)
            ax.set_title(f"{_TITLES[name]} (dotted: estimate, retried)")
    if result.estimates:
        draw_chances(result.estimates, axes[3])
    return figure


def draw_rates(points: Sequence[dict[str, Any]], name: str, against: str, ax: Axes) -> list[Any]:
    """One figure with its interval, a line for each value of the other noises. Returns the lines' colours."""
    others = [each for each in _SYMBOLS if each != against and len({point[each] for point in points}) > 1]
    lines = defaultdict[str, list[dict[str, Any]]](list)
    for point in points:
        lines[", ".join(f"{_SYMBOLS[each]} = {point[each]:g}" for each in others)].append(point)
    colours = list(colormaps["viridis"](np.linspace(0, 0.9, len(lines))))
    for (label, line), colour in zip(lines.items(), colours, strict=True):
        value, low, high = (np.array([point[name][each] for point in line]) for each in ("value", "low", "high"))
        spans = value - low, high - value
        ax.errorbar(
            [point[against] for point in line],
            value,
            spans,
            color=colour,
            marker="o",
            markersize=3,
            capsize=2,
            label=label,
        )
    ax.set(title=_TITLES[name], xlabel=f"{_AXES[against]} {_SYMBOLS[against]}")
    ax.grid(alpha=0.25)
    if others:
        ax.legend(fontsize=8, ncols=1 + len(lines) // 9)
    return colours


def draw_chances(estimates: Sequence[dict[str, Any]], ax: Axes) -> None:
    """P_c1 to P_c4 against the pattern noise, at the lowest constraint noise."""
    rows = [each for each in estimates if each["constraint_noise"] == estimates[0]["constraint_noise"]]
    for errors in range(4):
        for kind, style in ("one_attempt", "-o"), ("retried", "--s"):
            chances, label = (
                [each["chances"][kind][errors] for each in rows],
                f"$P_{{c{errors + 1}}}$" * (kind != "retried"),
            )
            ax.plot(
                [each["pattern_noise"] for each in rows], chances, style, color=f"C{errors}", markersize=3, label=label
            )
    ax.set(
        title="A cluster's chance to mend i errors (dashed: retried)",
        xlabel=f"{_AXES['pattern_noise']} {_SYMBOLS['pattern_noise']}",
    )
    ax.grid(alpha=0.25)
    ax.legend(fontsize=8)
