"""Ranges against formats, and a sweep's heat maps and Pareto front."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hwfault.precision.ranges import OCTAVES, Profile
from hwfault.reports.names import shortened
from hwfault.reports.precision import fault_label, format_label, short
from hwfault.results.requirement import HIGHER_IS_BETTER
from hwfault.results.sweep import SweepResult

_MOST_LABELLED_CELLS, _MOST_GROUPS = 120, 12


def draw_ranges(profile: Profile, ax: Axes | None) -> Axes:
    """A row per word: how its magnitudes spread over the octaves, inside a frame from its LSB to its limit."""
    names = list(profile.ranges)
    ax = ax or Figure(figsize=(9, 1.4 + 0.27 * len(names)), layout="constrained").subplots()
    counts = np.array([each.by_octave for each in profile.ranges.values()])
    shares = np.ma.masked_equal(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), 0)
    edges = np.arange(OCTAVES[0] - 1, OCTAVES[-1] + 1), np.arange(len(names) + 1) - 0.5
    mesh = ax.pcolormesh(*edges, shares, cmap="Blues", vmin=-0.08, vmax=0.6)
    spans = np.array([(-fmt.frac_bits, fmt.int_bits - fmt.signed) for fmt in profile.formats.values()])
    colours = ["tab:red" if row["spare_bits"] < 0 else "black" for row in profile.summary()["ranges"]]
    ax.barh(range(len(names)), np.ptp(spans, axis=1), 0.7, spans[:, 0], fill=False, edgecolor=colours)
    highest = max([spans.max(), *(OCTAVES[n] for n in np.flatnonzero(counts.any(axis=0)))])
    ax.set(xlim=(spans.min() - 4, highest + 1), ylim=(len(names) - 0.5, -0.5), xlabel="log2 of the magnitude")
    ax.set_title("Values, framed by their format from its LSB to its limit (red: too narrow)")
    ax.set_yticks(range(len(names)), map(shortened, names), parse_math=False, size=8)
    ax.figure.colorbar(mesh, ax=ax, label="share of the values that are not 0", aspect=40).ax.set_ylim(0, 0.6)
    return ax


def draw_sweep(result: SweepResult, figure: Figure | None) -> Figure:
    """The score's map and the front; then for each fault model and rate, the failures' map and front."""
    groups, score = list(result.groups.items())[:_MOST_GROUPS], result.description["score"].replace("_", " ")
    faulty = [(key, points) for key, points in groups if key[0]]
    height = max(3.4, 1.2 + 0.25 * len({format_label(each) for each in result.points}))
    figure = figure or Figure(figsize=(12, height * (1 + len(faulty))), layout="constrained")
    (first, beside), *rows = figure.subplots(1 + len(faulty), 2, squeeze=False)
    better = "viridis" if result.description["score"] in HIGHER_IS_BETTER else "viridis_r"
    _heat_map(groups[0][1], "score", first, better).set_title(f"{score.capitalize()}, with no fault")
    if faulty:
        _heat_map(groups[0][1], "overflows", beside, "magma_r").set_title("Overflows, with no fault")
    else:
        _front(groups[0][1], score, beside)
    for (key, points), (left, right) in zip(faulty, rows, strict=True):
        measure = f"{result.description['figure']} share, upper end{' x possible faults' * (key[1] is None)}"
        _heat_map(points, "failure", left, "magma_r").set_title(f"{fault_label(*key)}: {measure}", parse_math=False)
        _front(points, score, right)
    if len(groups) < len(result.groups):
        figure.suptitle(f"The first {len(groups)} of {len(result.groups)} fault models and rates")
    return figure


def _heat_map(points: Sequence[dict[str, Any]], name: str, ax: Axes, colours: str) -> Axes:
    columns, rows = sorted({each["bits"] for each in points}), list(dict.fromkeys(map(format_label, points)))
    cells = np.full((len(rows), len(columns)), np.nan)
    for each in points:
        cells[rows.index(format_label(each)), columns.index(each["bits"])] = each[name]
    image = ax.imshow(cells, cmap=colours, aspect="auto")
    for row, column in np.argwhere(np.isfinite(cells)) if cells.size <= _MOST_LABELLED_CELLS else ():
        light = np.sum(image.to_rgba(cells[row, column])[:3]) > 1.4
        colour = "k" if light else "w"
        ax.text(column, row, short(cells[row, column]), ha="center", va="center", size=8, color=colour, in_layout=False)
    ax.set_xticks(range(len(columns)), map(str, columns))
    ax.set_yticks(range(len(rows)), rows, size=8)
    ax.set(xlabel="word length", ylabel="integer bits and modes")
    ax.figure.colorbar(image, ax=ax)
    return ax


def _front(points: Sequence[dict[str, Any]], score: str, ax: Axes) -> None:
    bits, scores = [each["cost"]["parameter_bits"] for each in points], [each["score"] for each in points]
    failures = None if points[0]["failure"] is None else [each["failure"] for each in points]
    dots = ax.scatter(
        bits,
        scores,
        [70 if each["pareto"] else 14 for each in points],
        failures,
        cmap="magma_r" if failures else None,
        edgecolors=["black" if each["pareto"] else "grey" for each in points],
    )
    if failures:
        ax.figure.colorbar(dots, ax=ax, label="failure")
    ax.set(title="Pareto front (large dots)", xlabel="parameter bits", ylabel=score)
    ax.grid(alpha=0.25)
