"""The result of a memory's analysis."""

import math
from typing import TYPE_CHECKING, Any

from hwfault.importers.files import FilePath
from hwfault.results.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ANALYSIS = "memory-analysis"
POINTS, CLUSTERS = range(2)


class MemoryAnalysis:
    """Measured error rates, and estimates beside them. docs/files.md lists the fields.

    Attributes:
        points: For each combination of `epsilon`, `pattern_noise` and `constraint_noise`: `per`, `ser` and `rounds`.
        estimates: For each internal noise: the clusters' `chances`, what they predict, and the stopping sets.
    """

    def __init__(self, description: dict[str, Any], store: Store) -> None:
        self.description = description
        self.points = store.results(POINTS, math.prod(map(len, description["axes"].values())))
        self.estimates = store.results(CLUSTERS, description["estimated"])

    def summary(self) -> dict[str, Any]:
        """The figures, as `summary.json` holds them."""
        from hwfault.reports.summary import header

        overflows = {"overflows": self.description["memory"]["overflows"]}
        return header() | self.description | overflows | {"points": self.points, "estimates": self.estimates}

    def plot(self, figure: "Figure | None" = None) -> "Figure":
        """Draws the error rates and the clusters' chances, on `figure` or on a new one."""
        from hwfault.reports.memory_plots import draw_analysis

        return draw_analysis(self, figure)

    def save(self, folder: FilePath, *, overwrite: bool = False) -> None:
        """Writes results.csv, summary.json and curves.png. Another campaign's files stay unless `overwrite`."""
        from hwfault.reports.export import export_analysis

        export_analysis(self, folder, overwrite=overwrite)

    def __repr__(self) -> str:
        lines = (
            f"\n  epsilon {each['epsilon']:g}, noise {each['pattern_noise']:g} and {each['constraint_noise']:g}: "
            f"PER {each['per']['value']:.3g}"
            for each in self.points
        )
        return f"<MemoryAnalysis{''.join(lines)}>"
