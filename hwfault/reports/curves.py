"""Degradation curves: a figure of the trials against the fault rate or count."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from hwfault.results.monte_carlo import MonteCarloResult
from hwfault.results.requirement import SHARES

_TITLES = {
    "critical": "Critical share of inputs",
    "changed": "Share of inputs with changed outputs",
    "ever_critical": "Devices with any critical input",
    "corrected": "Corrected share",
    "detected": "Detected share",
    "accuracy": "Accuracy",
    "per": "Pattern error rate",
    "ser": "Symbol error rate",
    "mse": "Mean squared error against the targets",
    "error_mse": "Mean squared change of the outputs",
    "max_error": "Largest change of an output",
    "yield": "Yield",
}
_COLOUR = "#1f5fa8"


def draw_curves(result: MonteCarloResult) -> Figure:
    """The main curves, side by side."""
    description = result.description
    names = ["critical"] * description.judged + ["error_mse"] * description.sizes + [*description.score]
    names += ["yield"] * bool(result.requirements)
    figure = Figure(figsize=(max(4.4 * len(names), 6.5), 4.2), layout="constrained")
    for name, ax in zip(names, figure.subplots(1, len(names), squeeze=False)[0], strict=True):
        draw_curve(result, name, ax)
    faults = " + ".join(dict.fromkeys(each.fault.text for each in description.tried))
    figure.suptitle(f"{faults}, on {description.inputs:,} inputs", parse_math=False)
    return figure


def draw_curve(result: MonteCarloResult, name: str, ax: Axes | None = None) -> Axes:
    """One figure's mean with its interval, over the band that holds 90% of the devices."""
    ax = ax or Figure(layout="constrained").add_subplot()
    points, description = result.points, result.description
    doses = [point.dose for point in points]
    positive = [dose for dose in doses if dose > 0]
    if positive and positive[-1] > 12 * positive[0]:
        ax.set_xscale("log") if doses[0] else ax.set_xscale("symlog", linthresh=positive[0], linscale=0.6)
    value, low, high, _ = np.array([point[name] for point in points]).reshape(-1, 4).T
    if points and name in points[0].spread:
        least, middle, most = np.array([point.spread[name] for point in points]).T
        if len(points) > 1:
            ax.fill_between(doses, least, most, color=_COLOUR, alpha=0.13, linewidth=0, label="90% of devices")
        else:
            ax.vlines(doses, least, most, color=_COLOUR, alpha=0.2, linewidth=14, label="90% of devices")
        ax.plot(doses, middle, color=_COLOUR, linestyle=":", marker="_", label="median device")
    ax.fill_between(doses, low, high, color=_COLOUR, alpha=0.35, linewidth=0)
    label = f"mean, {100 * description.confidence:g}% interval"
    ax.errorbar(
        doses, value, (value - low, high - value), color=_COLOUR, marker="o", markersize=4, capsize=3, label=label
    )

    if name in description.score:
        ax.axhline(description.score[name], color="grey", linestyle="--", label="fault-free")
    if name == "yield":
        ax.axhline(description.sampling["min_yield"], color="grey", linestyle="--", label="yield needed")
        if result.highest_tolerable is not None:
            ax.axvline(result.highest_tolerable, color="#2a8a3e", label=f"highest tolerable {result.dose_kind}")
    if name in (*SHARES, "ser", "yield", "ever_critical"):
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    elif (value > 0).any():  # Errors span many decades, and may be 0.
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(value[value > 0].min())), linscale=0.5)
        ax.set_ylim(0, 3 * max(high.max(), *(point.spread[name][-1] for point in points)))

    if len(doses) <= 8:
        ax.set_xticks(doses, [f"{dose:g}" for dose in doses], size=8)
        ax.xaxis.set_minor_locator(NullLocator())
    required = f": {', '.join(map(str, result.requirements))}" * (name == "yield")
    ax.set(title=_TITLES[name] + required, xlabel="fault rate" if result.dose_kind == "rate" else "faults per device")
    ax.grid(alpha=0.25)
    ax.legend(fontsize=8)
    return ax
