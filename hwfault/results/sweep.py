"""The result of a sweep over formats."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hwfault.importers.files import FilePath
from hwfault.results.requirement import HIGHER_IS_BETTER
from hwfault.results.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SWEEP = "sweep"


class SweepResult:
    """A point for each choice of formats, fault model and rate. docs/precision.md lists their fields.

    Attributes:
        refused: The choices of formats at which the hardware could not be built or run, each with the reason.
    """

    def __init__(self, description: dict[str, Any], store: Store) -> None:
        self.description, self.points = description, list[dict[str, Any]]()
        choices = store.results(0, description["choices"])
        self.refused = [each for each in choices if "refused" in each]
        for choice in (each for each in choices if "refused" not in each):
            for faulty in choice.pop("under_faults") or [{"fault": None, "rate": None}]:
                self.points.append(choice | faulty | {"failure": _failure(faulty)})
        for group in self.groups.values():
            sign = -1 if description["score"] in HIGHER_IS_BETTER else 1
            losses = np.array([(p["cost"]["parameter_bits"], sign * p["score"], p["failure"] or 0) for p in group])
            for point, own in zip(group, losses, strict=True):
                point["pareto"] = not ((losses <= own).all(axis=1) & (losses < own).any(axis=1)).any()

    @property
    def groups(self) -> dict[tuple[str | None, float | None], list[dict[str, Any]]]:
        """The points by fault model and rate. Only those of one group compete."""
        groups: dict[tuple[str | None, float | None], list[dict[str, Any]]] = {}
        for point in self.points:
            groups.setdefault((point["fault"], point["rate"]), []).append(point)
        return groups

    @property
    def front(self) -> list[dict[str, Any]]:
        """The points that no other beats on cost, score and failure at once."""
        return [point for point in self.points if point["pareto"]]

    def summary(self) -> dict[str, Any]:
        """The figures, as `summary.json` holds them."""
        from hwfault.reports.summary import header

        return header() | self.description | {"points": self.points, "refused": self.refused}

    def plot(self, figure: "Figure | None" = None) -> "Figure":
        """Draws heat maps of the score and the failures, and the Pareto front, on `figure` or on a new one."""
        from hwfault.reports.precision_plots import draw_sweep

        return draw_sweep(self, figure)

    def save(self, folder: FilePath, *, overwrite: bool = False) -> None:
        """Writes results.csv, summary.json and heatmap.png. Another campaign's files stay unless `overwrite`."""
        from hwfault.reports.export import export_sweep

        export_sweep(self, folder, overwrite=overwrite)

    def __repr__(self) -> str:
        return f"<SweepResult: {len(self.points)} points, {len(self.front)} on the front, {len(self.refused)} refused>"


def _failure(faulty: dict[str, Any]) -> float | None:
    """The upper end of the share's interval; for single faults, times their number, since wider words have more."""
    if faulty["fault"] is None:
        return None
    return float(faulty["share"]["high"] * (faulty["population"] if faulty["rate"] is None else 1))
