"""The page's plots. Each is an SVG image in a data URI, where no name can be taken for markup."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hwfault.precision.ranges import Profile
from hwfault.reports.curves import draw_curve
from hwfault.reports.names import shortened
from hwfault.reports.review import score_name
from hwfault.results.hardening import Hardening
from hwfault.results.requirement import SHARES
from hwfault.results.review import DesignReview

_WIDTH = 9
_COLOURS = "#1f5fa8", "#d9822b", "#2a8a3e", "#8a4fa8", "#b3261e", "#555555"
_MARKERS = "osD^vx"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # The browser has glyphs for names in any script.
    "svg.hashsalt": "hwfault",
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def embedded(draw: Callable[[Any], Figure], subject: Any) -> str:
    """The source of an `img` element."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        draw(subject).savefig(file := io.BytesIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator")))
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"


def ranges(profile: Profile) -> Figure:
    """A network's values against their formats."""
    figure, (ax,) = _panels(1, max(1 + 0.19 * len(profile.ranges), 2.8))
    profile.plot(ax)
    return figure


def bit_map(design: DesignReview) -> Figure:
    """Sites by bits."""
    counts = design.flips.counts
    width = max(_WIDTH, 2.6 + 0.32 * max(each.per_word for each in counts))
    figure, (ax,) = _panels(1, 1.1 + 0.27 * len(counts), width)
    design.flips.plot(ax).set_title("")
    return figure


def curves(design: DesignReview) -> Figure:
    """A panel per fault model."""
    figure, axes = _panels(len(design.curves), 2.9)
    for (fault, result), ax in zip(design.curves.items(), axes, strict=True):
        name = "critical" if result.description.judged else "error_mse"
        draw_curve(result, name, ax).set_ylabel(ax.get_title() if ax is axes[0] else "")
        ax.set_title(fault, parse_math=False)
        _by_decades(ax)
        if ax is not axes[0] and (legend := ax.get_legend()):
            legend.remove()
    return figure


def compared_curves(designs: Sequence[DesignReview]) -> Figure:
    """Likewise, with a line per design."""
    faults = list(dict.fromkeys(fault for each in designs for fault in each.curves))
    (figure, axes), lines = _panels(len(faults), 3.4), {}
    for number, design in enumerate(designs):
        for fault, result in design.curves.items():
            ax, name = axes[faults.index(fault)], design.flips.description.judged and "critical"
            value, low, high, _ = np.array([point[name or "changed"] for point in result.points]).T
            ax.fill_between(result.doses, low, high, color=_COLOURS[number], alpha=0.15, linewidth=0)
            label = shortened(design.name, 36) + " (outputs changed)" * (not name)
            (lines[number, label],) = ax.plot(
                result.doses, value, color=_COLOURS[number], marker=_MARKERS[number], ms=4
            )
    for fault, ax in zip(faults, axes, strict=True):
        ax.set_yscale("symlog", linthresh=1e-3, linscale=0.4)
        ax.set(xlabel="fault rate", ylim=(0, 1.2))
        _by_decades(ax)
        ax.set_title(fault, parse_math=False)
        _in_percent(ax)
    axes[0].set_ylabel("Critical share of inputs")
    legend = figure.legend(
        lines.values(), [f"{n + 1}. {label}" for n, label in lines], loc="outside lower center", ncols=3
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def precision(design: DesignReview) -> Figure:
    """The fault-free score, and the harm of one flip, by word length."""
    figure, (left, right) = _panels(2, 2.3)
    points, (score, harm) = design.precision.points, (design.precision.description[e] for e in ("score", "figure"))
    bits = [each["bits"] for each in points]
    left.plot(bits, [each["score"] for each in points], "o-", color=_COLOURS[0], ms=4)
    value, low, high = ([each["share"][part] for each in points] for part in ("value", "low", "high"))
    right.fill_between(bits, low, high, color=_COLOURS[0], alpha=0.2, linewidth=0)
    right.plot(bits, value, "o-", color=_COLOURS[0], ms=4)
    left.set(title=f"With no fault: {score_name(score)}", xlabel="word length", xticks=bits)
    right.set(title=f"With one flipped parameter bit: {harm} share", xlabel="word length", xticks=bits)
    _in_percent(left) if score in SHARES else left.grid(alpha=0.25)
    _in_percent(right)
    for ax in left, right:
        ax.set_ylim(bottom=max(ax.get_ylim()[0], 0))
    return figure


def trade_off(search: Hardening) -> Figure:
    """The plans against full TMR."""
    figure, (ax,) = _panels(1, 3.9)
    search.plot(ax).legend(fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))
    ax.yaxis.label.set_fontsize(8)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.minorticks_off()
    return figure


def _panels(count: int, height: float, width: float = _WIDTH) -> tuple[Figure, list[Axes]]:
    rows = -(-count // 3)
    figure = Figure(figsize=(width, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, min(count, 3), number + 1) for number in range(count)]


def _by_decades(ax: Axes) -> None:
    """Plain ticks, since minor ones and typeset powers take most of the time to draw."""
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.minorticks_off()


def _in_percent(ax: Axes) -> None:
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    ax.grid(alpha=0.25)
