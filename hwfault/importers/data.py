"""Data sets: .npz, .npy and CSV files, and the built-in ones."""

import csv
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.errors import InputError
from hwfault.assets import DIGITS
from hwfault.importers.files import MALFORMED, FilePath, reading

_DAMAGED = "not a complete NumPy file of numbers; save plain arrays with numpy.savez (pickled objects are never read)"
BUILT_IN = "digits", "sinc"
_TARGET_NAMES = ("label", "y")  # in order of preference


class Dataset(NamedTuple):
    """Inputs, a row each, and their labels or target values if the file has any."""

    x: NDArray[Any]
    targets: NDArray[Any] | None = None


def load_data(source: FilePath) -> Dataset:
    """Reads a data set.

    Args:
        source: An .npz with `x` and optionally `label` or `y`; an .npy of inputs; a CSV whose header may name a
            `label` or `y` column; "digits", for 1,797 labelled 8x8 images scaled to 0..1; or "sinc", for 400 noisy
            points of `numpy.sinc(x / 2)`.
    """
    if str(source) == "digits":
        pixels, labels = load_data(DIGITS)
        return Dataset(pixels.reshape(len(pixels), -1) / 16, labels)
    if str(source) == "sinc":
        rng = np.random.default_rng(0)
        x = rng.uniform(-4, 4, (400, 1))
        return Dataset(x, np.sinc(x[:, 0] / 2) + rng.normal(0, 0.05, len(x)))
    suffix = Path(source).suffix.lower()
    if suffix == ".csv":
        with reading(source, "not a UTF-8 CSV file; save it as 'CSV UTF-8'", UnicodeError, csv.Error):
            return _read_csv(source)
    if suffix not in (".npz", ".npy"):
        raise InputError(
            f"{source}: unknown kind of data; give an .npz, .npy or .csv file, or the built-in name 'digits' or 'sinc'"
        )
    with numpy_file(source) as arrays:
        if isinstance(arrays, np.ndarray):
            return Dataset(arrays)
        if "x" not in arrays:
            raise InputError(f"it has no array 'x', only {list(arrays)}; save the inputs as numpy.savez(file, x=...)")
        return Dataset(arrays["x"], next((arrays[name] for name in _TARGET_NAMES if name in arrays), None))


@contextmanager
def numpy_file(path: FilePath, damaged: str = _DAMAGED) -> Iterator[Any]:
    """An array, or a mapping of arrays. A failure to use them inside is reported as damage."""
    with (
        reading(path, damaged, *MALFORMED, EOFError, TokenError, zipfile.BadZipFile, zlib.error),
        open(path, "rb") as file,
    ):
        yield np.load(file, allow_pickle=False)


def _read_csv(path: FilePath) -> Dataset:
    with open(path, encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, skipinitialspace=True)
        rows = [(reader.line_num, cells) for cells in reader if any(map(str.strip, cells))]
    if not rows:
        raise InputError("the file is empty; give at least one input")
    names = [cell.strip().lower() for cell in rows[0][1]]
    if any(";" in name or "\t" in name for name in names):
        raise InputError("its cells are separated by semicolons or tabs; save it with commas and decimal points")
    if len(names) > 2 and names == [str(column) for column in range(len(names))]:
        raise InputError("its first row is 0, 1, 2, ..., which could be a header or an input; give the columns names")
    has_header = not any(map(_is_number, names))
    if has_header and "" in names:
        raise InputError(f"column {names.index('') + 1} has no name; name it, or remove any row index and title rows")

    table = np.empty((len(rows) - has_header, len(names)))
    for values, (line, cells) in zip(table, rows[has_header:], strict=True):
        if len(cells) != len(names):
            raise InputError(
                f"line {line} has {len(cells)} cells but line {rows[0][0]} has {len(names)}; make them equal"
            )
        try:
            values[:] = cells
        except ValueError:
            column = next(n for n, cell in enumerate(cells) if not _is_number(cell))
            raise InputError(
                f"line {line}, column {column + 1}: {cells[column]!r} is not a number; correct it"
            ) from None
    candidates = _TARGET_NAMES[:1] if "z" in names else _TARGET_NAMES  # beside z, y is a coordinate
    target = next((names.index(name) for name in candidates if name in names), None)
    return Dataset(table) if target is None else Dataset(np.delete(table, target, axis=1), table[:, target])


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True
