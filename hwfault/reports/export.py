"""Results as CSV, JSON, pictures and arrays."""

import csv
import io
import itertools
import json
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fpga_models.faults.protocol import pieces
from fpga_models.network.graph import Output
from hwfault.importers.files import FilePath
from hwfault.reports.names import as_text
from hwfault.reports.summary import FORMAT_VERSION
from hwfault.results.analysis import MemoryAnalysis
from hwfault.results.comparison import Comparison
from hwfault.results.exhaustive import ExhaustiveResult
from hwfault.results.folder import CURVES, HEATMAP, RESULTS, SUMMARY, claim, staging
from hwfault.results.monte_carlo import QUANTILES, MonteCarloResult
from hwfault.results.sweep import SweepResult
from hwfault.results.trials import figures_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS_AT_ONCE = 1 << 16
_DOTS_PER_INCH = 130


def export_exhaustive(result: ExhaustiveResult, folder: FilePath, *, overwrite: bool, worst: int) -> None:
    """Writes the summary, a row per fault, and the heat map."""
    picture = result.plot().get_figure(root=True)
    assert picture is not None
    _export(folder, result.summary(worst), _fault_lines(result), HEATMAP, picture, overwrite)


def export_monte_carlo(result: MonteCarloResult, folder: FilePath, *, overwrite: bool) -> None:
    """Writes the summary, a row per rate or count, and the curves."""
    from hwfault.reports.curves import draw_curves

    _export(folder, result.summary(), _point_rows(result), CURVES, draw_curves(result), overwrite)


def export_comparison(result: Comparison, folder: FilePath, *, overwrite: bool) -> None:
    """Writes the summary, a row per method, fault and rate, and the curves."""
    summary, name = result.summary(), result.figure
    rows = [
        (row["method"], as_text(row["fault"]), row["rate"], *(f"{row[each]:.6g}" for each in ("value", "low", "high")))
        for row in summary["rows"]
    ]
    heading = "method", "fault", "rate", name, f"{name}_low", f"{name}_high"
    _export(folder, summary, [heading, *rows], CURVES, result.plot(), overwrite)


def export_analysis(result: MemoryAnalysis, folder: FilePath, *, overwrite: bool) -> None:
    """Writes the summary, a row per combination of noises, and the curves."""
    plain = "epsilon", "pattern_noise", "constraint_noise", "trials"
    figures = list(itertools.product(("per", "ser", "rounds"), ("value", "low", "high")))
    heading = [*plain, *(name if part == "value" else f"{name}_{part}" for name, part in figures)]
    rows = [
        [*map(point.get, plain), *(f"{point[name][part]:.6g}" for name, part in figures)] for point in result.points
    ]
    _export(folder, result.summary(), [heading, *rows], CURVES, result.plot(), overwrite)


def export_sweep(result: SweepResult, folder: FilePath, *, overwrite: bool) -> None:
    """Writes the summary, a row per point, and the maps."""
    score, figure, rows = result.description["score"], result.description["figure"], []
    for point in result.points:
        row = {name: point[name] for name in ("bits", "int_bits", "rounding", "overflow")}
        row |= {"fault": as_text(point["fault"] or ""), "rate": point["rate"], score: f"{point['score']:.6g}"}
        row |= {"overflows": point["overflows"], **{name: n for name, n in point["cost"].items() if name != "voters"}}
        if share := point.get("share"):
            row |= {figure + end: f"{share[end[1:] or 'value']:.6g}" for end in ("", "_low", "_high")}
            row |= {"population": point["population"], "failure": f"{point['failure']:.6g}"}
        rows.append(row | {"pareto": int(point["pareto"])})
    _export(folder, result.summary(), [rows[0], *(row.values() for row in rows)], HEATMAP, result.plot(), overwrite)


def export_trials(result: MonteCarloResult, path: Path) -> None:
    """Writes a row per trial."""
    names = ["faults", *figures_of(result.description)]

    def rows() -> Iterator[Iterable[Any]]:
        yield result.dose_kind, "trial", *names
        for level, dose in enumerate(result.doses):
            numbers = itertools.count()
            for piece in result.pieces(level):
                yield from (
                    (dose, next(numbers), *row) for row in zip(*(piece[name].tolist() for name in names), strict=True)
                )

    with staging(path.parent) as scratch:
        write_csv(scratch / path.name, rows())


def holds_outputs(path: Path) -> bool:
    """Whether `path` is what `save_outputs` wrote, and so may give way unasked."""
    with suppress(OSError, zipfile.BadZipFile):
        if path.is_file():
            with zipfile.ZipFile(path) as earlier:
                return "y_format.npy" in earlier.namelist() and "x.npy" not in earlier.namelist()
    return False


def save_outputs(output: Output, path: Path) -> None:
    """Writes a run's outputs, and its trace if it has one, as an .npz file."""
    arrays: dict[str, Any] = {f"raw_{name}": codes for name, codes in output.layers.items()}
    save_arrays({"y": output.real, "y_raw": output.raw, "y_format": str(output.format), **arrays}, path)


def save_arrays(arrays: dict[str, Any], path: Path) -> None:
    """Writes an .npz file with a format version."""
    with staging(path.parent) as scratch, open(scratch / path.name, "wb") as file:
        np.savez(file, format_version=FORMAT_VERSION, **arrays)


def save_picture(picture: "Figure", path: Path) -> None:
    """Writes a plot as a PNG file."""
    with staging(path.parent) as scratch:
        picture.savefig(scratch / path.name, dpi=_DOTS_PER_INCH, format="png")


def _export(
    folder: FilePath,
    summary: dict[str, Any],
    rows: Iterable[Iterable[Any]],
    name: str,
    picture: "Figure",
    overwrite: bool,
) -> None:
    claim(folder, summary["key"], overwrite=overwrite)
    with staging(Path(folder)) as scratch:
        (scratch / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n")
        write_csv(scratch / RESULTS, rows)
        picture.savefig(scratch / name, dpi=_DOTS_PER_INCH)


def write_csv(path: Path, rows: Iterable[Iterable[Any] | str]) -> None:
    """Writes rows, or text that is CSV already. Users' names go through `as_text` first."""
    with open(path, "w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for row in rows:
            if isinstance(row, str):
                file.write(row)
            else:
                writer.writerow(row)


def _fault_lines(result: ExhaustiveResult) -> Iterator[str]:
    """There can be millions of rows, so each distinct cell is turned into text only once."""
    figures = ["masked", "tolerable", "critical"] if result.description.judged else ["masked", "changed"]
    figures += ["corrected", "detected"] * result.description.decoded
    figures += ["max_error"] * result.description.sizes
    yield _line(["fault", "site", "index", "bit", *figures])
    for each in result.counts:
        names = _line([as_text(each.fault.text), as_text(each.site.name)])[:-1]
        indices = itertools.product(*(map(str, range(length)) for length in each.site.shape))
        columns = [each.by_word(getattr(each, figure)) for figure in figures]
        for part in pieces(each.site.size, _ROWS_AT_ONCE // each.per_word + 1):
            cells = np.empty((len(part), each.per_word, 2 + len(figures)), object)
            cells[..., 0] = [[f"{names},{' '.join(index)},"] for index in itertools.islice(indices, len(part))]
            cells[..., 1] = list(map(str, range(each.per_word))) if each.changed.ndim > len(each.site.shape) else ""
            for place, column in enumerate(columns, 2):
                values, end = column[part.start : part.stop], "\n" * (place == len(columns) + 1)
                distinct = np.unique(values)
                texts = np.array([f",{value}{end}" for value in distinct.tolist()], object)
                cells[..., place] = texts[np.searchsorted(distinct, values)]
            yield "".join(cells.ravel().tolist())


def _line(row: Iterable[Any]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerow(row)
    return text.getvalue()


def _point_rows(result: MonteCarloResult) -> Iterator[Iterable[Any]]:
    for number, point in enumerate(result.points):
        figures = {"faults": point.faults}
        for name, estimate in point.estimates.items():
            figures |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
            figures |= {
                f"{name}_p{100 * q:02.0f}": each for q, each in zip(QUANTILES, point.spread.get(name, ()), strict=False)
            }
        if not number:
            yield result.dose_kind, "trials", "inputs", *figures
        yield point.dose, point.trials, result.description.inputs, *(f"{each:.6g}" for each in figures.values())
