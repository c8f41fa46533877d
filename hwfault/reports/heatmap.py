"""The layer-by-bit heat map of a campaign."""

import re

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from hwfault.reports.names import shortened
from hwfault.results.exhaustive import ExhaustiveResult, SiteCounts


def draw_heatmap(result: ExhaustiveResult, ax: Axes | None = None) -> Axes:
    """A row per site, and a column per bit or other fault model; each cell is a share of its pairs."""
    cells: dict[tuple[tuple[str, str], str], float] = {}
    labels = {}
    per_bit = {each.fault.text for each in result.counts if each.fault.per_bit}

    def row_of(counts: SiteCounts) -> tuple[str, str]:
        """Several per-bit models at one site get a row each."""
        return f"{counts.fault.text}  " * (counts.fault.per_bit and len(per_bit) > 1), counts.site.name

    for each in sorted(result.counts, key=lambda each: (not each.fault.per_bit, -each.site.format.width)):
        by_bit = each.fault.per_bit
        harmed = each.by_word(each.changed if each.critical is None else each.critical)
        shares = 100 * harmed.mean(axis=0) / each.inputs
        names = [str(bit) for bit in range(len(shares))] if by_bit else [each.fault.text]
        cells |= {
            (row_of(each), name): share
            for name, share in zip(names, shares if by_bit else [shares.mean()], strict=True)
        }
    for each in result.counts:
        fmt, name = each.site.format, each.site.name
        shown = shortened(name)
        labels[row_of(each)] = f"{row_of(each)[0]}{shown}  {'' if fmt.signed else 'u'}<{fmt.width},{fmt.int_bits}>"
    columns = list(dict.fromkeys(column for _, column in cells))
    grid = np.array([[cells.get((site, column), np.nan) for column in columns] for site in labels])

    if ax is None:
        width = 2.2 + 0.085 * max(map(len, labels.values())) + 0.48 * max(len(columns), 7)
        ax = Figure(figsize=(width, min(2.2 + 0.36 * len(labels), 120)), layout="constrained").add_subplot()
    least = min(grid[grid > 0].min(initial=100), 1)
    norm = LogNorm(10 ** np.floor(np.log10(least)), 100)
    colours = colormaps["YlOrRd"].with_extremes(under="#e4eef5", bad="white")
    image = ax.imshow(np.where(grid == 0, norm.vmin / 2, grid), norm=norm, cmap=colours, aspect="auto")  # type: ignore[operator]
    for (row, column), share in np.ndenumerate(grid):
        if not np.isnan(share):
            dark = share > 0 and norm(share) > 0.7
            colour = "white" if dark else "black"
            ax.text(column, row, _cell_text(share), ha="center", va="center", size=7, color=colour, in_layout=False)

    outcome = "changed" if result.counts[0].critical is None else "critical"
    ax.set_yticks(range(len(labels)), labels.values(), parse_math=False)
    ax.set_xticks(range(len(columns)), [re.sub("[-:,]", "\n", name) for name in columns], parse_math=False, size=9)
    ax.set_xlabel("bit (0 is the lowest)" if "0" in columns else "fault model")
    ax.set_title(
        f"{outcome.capitalize()} share of (fault, input) pairs, in %\n{result.description.inputs:,} inputs", size=11
    )
    ax.figure.colorbar(image, ax=ax, format=FuncFormatter(lambda value, _: f"{value:g}%"), pad=0.02)
    return ax


def _cell_text(percent: float) -> str:
    if percent == 0:
        return "none"
    return (
        "<.001" if percent < 0.001 else f"{percent:.0f}" if percent >= 9.95 else f"{percent:.{1 + (percent >= 0.1)}g}"
    )
