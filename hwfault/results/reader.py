"""Opens a stored campaign."""

from pathlib import Path
from typing import Any

from fpga_models.errors import InputError
from hwfault.importers.files import FilePath
from hwfault.results.analysis import ANALYSIS, MemoryAnalysis
from hwfault.results.comparison import COMPARISON, Comparison
from hwfault.results.description import Description
from hwfault.results.exhaustive import ExhaustiveResult, SiteCounts
from hwfault.results.monte_carlo import MonteCarloResult
from hwfault.results.store import STORE, Store
from hwfault.results.sweep import SWEEP, SweepResult

Study = Comparison | MemoryAnalysis | SweepResult
_STUDIES: dict[str, type[Study]] = {COMPARISON: Comparison, ANALYSIS: MemoryAnalysis, SWEEP: SweepResult}


def open_campaign(folder: FilePath) -> tuple[Description, Store]:
    """A folder's store, and the campaign that it holds."""
    fields, store = _open(folder)
    if fields["campaign"] in _STUDIES:
        raise InputError(f"{folder} holds a {fields['campaign']}, which has no single faults or trials")
    return Description.from_json(fields), store


def _open(folder: FilePath) -> tuple[dict[str, Any], Store]:
    path = Path(folder, STORE)
    fields = (store := Store(path)).description() if path.is_file() else None
    if fields is None:
        raise InputError(f"{folder} holds no campaign ({STORE}); give the folder that a campaign wrote with -o")
    return fields, store


def read_results(folder: FilePath) -> ExhaustiveResult | MonteCarloResult | Study:
    """The result stored in a campaign's folder. An unfinished Monte Carlo campaign gives the trials that it has."""
    fields, store = _open(folder)
    if fields["campaign"] in _STUDIES:
        return _STUDIES[fields["campaign"]](fields, store)
    description = Description.from_json(fields)
    if description.campaign != "exhaustive":
        return MonteCarloResult(description, store)
    counts = tuple(SiteCounts.empty(each, description) for each in description.tried)
    for number, each in enumerate(counts):
        if not ((chunk := next(store.chunks(number), None)) and each.restore(chunk.data).done.all()):
            raise InputError(
                f"the exhaustive campaign in {folder} is unfinished; run the same command again to finish it"
            )
    return ExhaustiveResult(description, counts)
