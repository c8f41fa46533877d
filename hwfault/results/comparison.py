"""The result of a comparison of trainings."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fpga_models.errors import one_of
from hwfault.importers.files import FilePath
from hwfault.results.store import Store
from hwfault.statistics.intervals import Estimate, over_seeds

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COMPARISON = "comparison"
METHODS = "plain", "weight decay", "fault injection", "both"


class Comparison:
    """Held-out scores of four ways to train, under faults. Intervals are over seeds.

    Attributes:
        figure: What is scored: "accuracy" or "mse".
        scores: By method, an array over seeds, `faults` and `rates` of the mean score of the faulty devices.
        decays: For the two methods that tune it, each seed's choice.
    """

    def __init__(self, description: dict[str, Any], store: Store) -> None:
        self.description, self.figure, seeds = description, description["figure"], description["seeds"]
        self.faults: list[str] = description["faults"]
        self.rates: list[float] = description["rates"]
        self.scores, self.decays = dict[str, Any](), dict[str, list[float]]()
        for part, (untuned, tuned) in enumerate([METHODS[:2], METHODS[2:]]):
            jobs = store.results(part, seeds)
            self.scores[untuned], self.scores[tuned] = np.array([each["scores"] for each in jobs]).swapaxes(0, 1)
            self.decays[tuned] = [each["decay"] for each in jobs]

    def estimate(self, method: str, fault: str, rate: float) -> Estimate:
        """The mean score over seeds, with its interval."""
        fault, rate = one_of("fault", fault, self.faults), one_of("rate", rate, self.rates)
        values = self.scores[one_of("method", method, METHODS)][:, self.faults.index(fault), self.rates.index(rate)]
        return over_seeds(values, self.description["confidence"], 1 if self.figure == "accuracy" else np.inf)

    def summary(self) -> dict[str, Any]:
        """The figures, as `summary.json` holds them."""
        from hwfault.reports.summary import header

        rows = [
            {"method": method, "fault": fault, "rate": rate, "by_seed": self.scores[method][:, f, r].tolist()}
            | self.estimate(method, fault, rate)._asdict()
            for f, fault in enumerate(self.faults)
            for r, rate in enumerate(self.rates)
            for method in METHODS
        ]
        return header() | self.description | {"decays_chosen": self.decays, "rows": rows}

    def plot(self, figure: "Figure | None" = None) -> "Figure":
        """Draws a panel per fault model, on `figure` or on a new one."""
        from hwfault.reports.training_plots import draw_comparison

        return draw_comparison(self, figure)

    def save(self, folder: FilePath, *, overwrite: bool = False) -> None:
        """Writes results.csv, summary.json and curves.png. Another campaign's files stay unless `overwrite`."""
        from hwfault.reports.export import export_comparison

        export_comparison(self, folder, overwrite=overwrite)

    def __repr__(self) -> str:
        fault, rate = self.faults[0], self.rates[-1]
        lines = [
            f"\n  {method}: {self.estimate(method, fault, 0).value:.4g}, {self.estimate(method, fault, rate).value:.4g}"
            for method in METHODS
        ]
        return f"<Comparison: held-out {self.figure} with no fault, and with {fault} at {rate:g}{''.join(lines)}>"
