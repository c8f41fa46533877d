"""The course of a training, and the comparison of several."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from hwfault.results.comparison import METHODS, Comparison

if TYPE_CHECKING:
    from hwfault.training.fit import Fit

_PANELS = {
    "Objective and error": {"objective": "V", "mse": "mean squared error"},
    "Gradient of V": {"gradient_norm": "|grad V|"},
    "Size of the weights": {
        "weight_norm": "|w|",
        "weight_bound": "bound on |w|",
        "d_norm": "|d|",
        "d_bound": "bound on |d|",
    },
}
_COLOURS = "#1f5fa8", "#d9822b", "#2a8a3e", "#8e44ad"


def draw_history(fit: "Fit", figure: Figure | None) -> Figure:
    """The figures that the training has, against the step."""
    history = fit.history
    panels = {title: lines for title, lines in _PANELS.items() if lines.keys() & history.keys()}
    figure = figure or Figure(figsize=(4.4 * len(panels), 4), layout="constrained")
    for (title, lines), ax in zip(panels.items(), figure.subplots(1, len(panels)), strict=True):
        for name in filter(history.__contains__, lines):
            colour, style = _COLOURS[name in ("mse", "d_norm", "d_bound")], "--" if name.endswith("bound") else "-"
            ax.plot(history["step"], history[name], style, color=colour, label=lines[name])
        if all((history[name] > 0).all() for name in lines if name in history):
            ax.set_yscale("log")
        ax.set_xscale("symlog", linthresh=10 ** np.ceil(np.log10(history["step"][1:2].max(initial=1))), linscale=0.7)
        ax.set(title=title if len(panels) > 2 or "weight" in title else "Error", xlabel="step", xlim=(0, None))
        ax.grid(alpha=0.25)
        ax.legend(fontsize=8)
    return figure


def draw_comparison(result: Comparison, figure: Figure | None) -> Figure:
    """Each method's score against the rate, with its interval."""
    rates, count = result.rates, len(result.faults)
    figure = figure or Figure(figsize=(max(4.4 * count, 6.5), 4.2), layout="constrained")
    axes = figure.subplots(1, count, squeeze=False)[0]
    for fault, ax in zip(result.faults, axes, strict=True):
        ax.set_xscale("symlog", linthresh=rates[min(len(rates) - 1, 1)] or 1, linscale=0.6)
        means = []
        for method, colour, marker in zip(METHODS, ("grey", *_COLOURS[:3]), "osD^", strict=True):
            value, low, high, _ = np.array([result.estimate(method, fault, rate) for rate in rates]).T
            ax.plot(rates, value, color=colour, marker=marker, markersize=4, label=method)
            ax.fill_between(rates, low, high, color=colour, alpha=0.15, linewidth=0)
            means += value.tolist()
        if result.figure == "accuracy":
            ax.yaxis.set_major_formatter(PercentFormatter(1))
        elif min(means) > 0:
            ax.set(yscale="log", ylim=(min(means) / 1.5, max(means) * 1.5))
        ax.set_xticks(rates, [f"{rate:g}" for rate in rates], size=8)
        ax.xaxis.set_minor_locator(NullLocator())
        ax.set_title(fault, parse_math=False)
        ax.set_xlabel("deployed fault rate")
        ax.grid(alpha=0.25)
    axes[0].legend(fontsize=8)
    description = result.description
    name = "accuracy" if result.figure == "accuracy" else "mean squared error"
    figure.suptitle(
        f"Held-out {name}: mean and {100 * description['confidence']:g}% interval over {description['seeds']} seeds"
    )
    return figure
