"""`hwfault show`."""

from pathlib import Path

from hwfault.cli.options import Folder, Json, Overwrite


def show(folder: Folder, /, *, trials: Path | None = None, overwrite: Overwrite = False, as_json: Json = False) -> None:
    """Print a stored campaign without running anything. A Monte Carlo one may be unfinished.

    Args:
        trials: A CSV file to write a row per trial to.
    """
    from fpga_models.errors import InputError
    from hwfault.cli.studies import show_result
    from hwfault.reports.export import export_trials
    from hwfault.results.folder import check_output_file
    from hwfault.results.monte_carlo import MonteCarloResult
    from hwfault.results.reader import read_results

    result = read_results(folder)
    if trials:
        if not isinstance(result, MonteCarloResult):
            raise InputError("only a Monte Carlo campaign has trials; this folder's results.csv has all of its rows")
        export_trials(result, check_output_file(trials, ".csv", overwrite=overwrite))
    show_result(result, as_json=as_json)
