"""Shows and exports the results of stored work: campaigns, comparisons, analyses and sweeps."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

from rich.console import RenderableType

from hwfault.cli.output import show
from hwfault.importers.files import FilePath
from hwfault.reports.memory import analysis_report
from hwfault.reports.precision import sweep_report
from hwfault.reports.terminal import exhaustive_report, monte_carlo_report
from hwfault.reports.training import comparison_report
from hwfault.results.analysis import MemoryAnalysis
from hwfault.results.comparison import Comparison
from hwfault.results.exhaustive import ExhaustiveResult
from hwfault.results.monte_carlo import MonteCarloResult
from hwfault.results.reader import Study
from hwfault.results.sweep import SweepResult

_REPORTS: dict[type, Callable[[Any], Iterable[RenderableType]]] = {
    ExhaustiveResult: exhaustive_report,
    MonteCarloResult: monte_carlo_report,
    Comparison: comparison_report,
    MemoryAnalysis: analysis_report,
    SweepResult: sweep_report,
}


def show_result(
    result: ExhaustiveResult | MonteCarloResult | Study,
    *,
    worst: int = 10,
    as_json: bool,
    folder: FilePath | None = None,
) -> None:
    """Prints a campaign's result, and only then exports it, so that it is shown even if it cannot be saved."""
    options: dict[str, Any] = {"worst": worst} if isinstance(result, ExhaustiveResult) else {}
    summary = result.summary(**options)
    show(summary, _REPORTS[type(result)](summary), as_json=as_json)
    if folder is not None:
        result.save(folder, **options)
        print(f"Results are in {folder}", file=sys.stderr)
