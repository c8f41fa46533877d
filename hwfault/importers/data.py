"""Data sets: the built-in ones, and the inputs and targets in a user's files."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.errors import InputError, blame, one_of, one_or_more, whole_number
from hwfault.assets import DIGITS
from hwfault.importers import tables
from hwfault.importers.arrays import streamed_if_large
from hwfault.importers.columns import Choice, choose_columns, split_columns, target_columns
from hwfault.importers.files import FilePath
from hwfault.importers.numpy_files import is_npy, npz_arrays, read_npy
from hwfault.importers.scaling import scaled
from hwfault.reprs import brief

BUILT_IN = "digits", "sinc"
_NUMPY, _HDF5 = (".npz", ".npy"), (".h5", ".hdf5", ".hdf")
_ARRAYS_LISTED = 20

_Readers = Mapping[str, Callable[[], Any]]


class Dataset(NamedTuple):
    """Inputs, a row each, and their labels or target values if the file has any."""

    x: NDArray[Any]
    targets: NDArray[Any] | None = None

    def __repr__(self) -> str:
        return brief(self)


def load_data(
    source: FilePath,
    *,
    features: Choice | Sequence[Choice] | None = None,
    label: Choice | Sequence[Choice] | None = None,
    label_file: FilePath | None = None,
    input_scale: float | str | None = None,
    input_offset: float | str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    decimal: Literal[".", ","] | None = None,
) -> Dataset:
    """Reads a data set. Arrays keep the shape that they have in the file, and large ones stay on disk.

    Args:
        source: An .npz or HDF5 file with `x` and optionally `label` or `y`; an .npy of inputs; a .csv, .tsv, .txt or
            .dat table whose header may name a `label` or `y` column; "digits", for 1,797 labelled 8x8 images scaled
            to 0..1; or "sinc", for 400 noisy points of `numpy.sinc(x / 2)`.
        features: The array of inputs, or their columns: names, numbers from 1, "first", "last" or ranges like "2..17".
        label: Likewise, the targets: class numbers, one-hot rows or values. With `label_file`, they are chosen there.
        label_file: A file of any of these kinds that holds the targets, a row per input.
        input_scale: A factor for the inputs, or a ratio such as "1/255".
        input_offset: Added to the inputs after that.
        header: Whether a table's first row names its columns. By default, it does if it holds words.
        skip_rows: Lines to leave out at the top of a table.
        decimal: A table's decimal mark, for numbers such as 1,234 that do not show it.

    Warns:
        DataNote: For a title row or a label file's column that was left out.
    """
    inputs, labels = ([] if each is None else one_or_more(each) for each in (features, label))
    layout = _layout(header, skip_rows, decimal)
    if layout and not any(each and _suffix(each) in tables.SUFFIXES for each in (source, label_file)):
        raise InputError(f"--{min(layout).replace('_', '-')} is for tables in text, and {source} is none; leave it out")
    x, targets = _read(source, inputs, [] if label_file else labels, layout, labelled=not label_file)
    if not x.ndim:
        raise InputError(f"{source}: its inputs are a single number; save an array with a row per input")
    if label_file:
        targets = _read_labels(label_file, labels, {} if _suffix(source) in tables.SUFFIXES else layout)
        if len(targets) != len(x):
            raise InputError(
                f"{source} has {len(x):,} inputs but {label_file} has {len(targets):,} rows; give one per input"
            )
    if input_scale is not None or input_offset is not None:
        x = scaled(x, scale=1 if input_scale is None else input_scale, offset=input_offset or 0)
    return Dataset(x, None if targets is None else np.asarray(targets))


def _layout(header: bool | None, skip_rows: int | None, decimal: str | None) -> dict[str, Any]:
    options = {
        "header": one_of("header", header, (True, False, None)),
        "skip_rows": skip_rows and whole_number("skip_rows", skip_rows, least=0),
        "decimal": one_of("decimal", decimal, (".", ",", None)),
    }
    return {name: value for name, value in options.items() if value is not None}


def _read(
    source: FilePath, features: list[Choice], label: list[Choice], layout: dict[str, Any], *, labelled: bool
) -> Dataset:
    if str(source) in BUILT_IN:
        if features or label:
            raise InputError(f"the built-in data {source!r} has no columns to choose; leave out --features and --label")
        return _built_in(str(source))
    if _suffix(source) in tables.SUFFIXES:
        with tables.open_table(source, **layout) as table:
            inputs, targets = split_columns(table.names, features, label, labelled=labelled)
            if not features:
                table.check_named()
            values = table.read(inputs + targets)
        # hls4ml's test bench reads a .dat file into floats, and a float's short decimal form can cast to another code.
        with np.errstate(over="ignore"):
            x = np.ascontiguousarray(values[:, : len(inputs)], np.float32 if _suffix(source) == ".dat" else None)
        return Dataset(x, _as_targets(values[:, len(inputs) :].copy()) if targets else None)
    if _is_bare(source):
        whole = read_npy(source)
        if not (features or label):
            return Dataset(whole)
        with blame(str(source)):
            inputs, targets = split_columns(_nameless(whole), features, label)
        return Dataset(_columns(whole, inputs), _as_targets(_columns(whole, targets)) if targets else None)
    with _named_arrays(source) as readers:
        if len(features) > 1:
            raise InputError(f"the inputs must be one array, not {len(features)}; give --features once")
        name = str(features[0] if features else "x").lstrip("/")
        if name in (str(each).lstrip("/") for each in label):
            raise InputError(f"array {name!r} cannot be both the inputs and the targets; choose another with --label")
        x = _array(readers, name, "--features")
        usual = [each for each in tables.TARGET_NAMES if labelled and each in readers and each != name]
        return Dataset(x, _stacked(readers, label or usual[:1]) if label or usual else None)


def _read_labels(path: FilePath, label: list[Choice], layout: dict[str, Any]) -> NDArray[Any]:
    if _suffix(path) in tables.SUFFIXES:
        with tables.open_table(path, **layout) as table:
            columns = choose_columns(table.names, label)
            if not columns and len(named := target_columns(table.names)) == 1 < len(table.names):
                columns = named
                note = f"{path}: only its column {table.names[named[0]]!r} was read; rows are matched by their order"
                warnings.warn(note, tables.DataNote, stacklevel=3)
            if not columns:
                table.check_named()
            return _as_targets(table.read(columns or range(len(table.names))))
    if _is_bare(path):
        whole = read_npy(path)
        with blame(str(path)):
            return (
                _as_targets(_columns(whole, choose_columns(_nameless(whole), label))) if label else np.atleast_1d(whole)
            )
    with _named_arrays(path) as readers:
        usual = [each for each in tables.TARGET_NAMES if each in readers] or ["label"]
        return np.atleast_1d(_stacked(readers, label or (list(readers) if len(readers) == 1 else usual[:1])))


def _built_in(name: str) -> Dataset:
    if name == "digits":
        pixels, labels = load_data(DIGITS)
        return Dataset(pixels.reshape(len(pixels), -1) / 16, labels)
    rng = np.random.default_rng(0)
    x = rng.uniform(-4, 4, (400, 1))
    return Dataset(x, np.sinc(x[:, 0] / 2) + rng.normal(0, 0.05, len(x)))


def _suffix(path: FilePath) -> str:
    return Path(path).suffix.lower()


def _is_bare(path: FilePath) -> bool:
    return _suffix(path) in _NUMPY and is_npy(path)


def _named_arrays(path: FilePath) -> AbstractContextManager[_Readers]:
    if _suffix(path) in _NUMPY:
        return npz_arrays(path)
    if _suffix(path) in _HDF5:
        from hwfault.importers.hdf5 import hdf5_arrays  # h5py loads only for its own files

        return hdf5_arrays(path)
    raise InputError(
        f"{path}: unknown kind of data; give a file that ends in {', '.join(_NUMPY + _HDF5 + tables.SUFFIXES)}, "
        "or the built-in name 'digits' or 'sinc'"
    )


def _array(readers: _Readers, name: str, option: str) -> Any:
    if name not in readers:
        more = f" and {len(readers) - _ARRAYS_LISTED} more" * (len(readers) > _ARRAYS_LISTED)
        raise InputError(
            f"it has no array {name!r}, only {list(readers)[:_ARRAYS_LISTED]}{more}; choose one with {option}"
        )
    return readers[name]()


def _stacked(readers: _Readers, names: Sequence[Choice]) -> NDArray[Any]:
    """The targets in one array, or in several side by side."""
    parts = [np.asarray(_array(readers, str(name).lstrip("/"), "--label")) for name in names]
    if len(parts) == 1:
        return parts[0]
    if len({part.shape[:1] for part in parts}) > 1 or any(part.ndim not in (1, 2) for part in parts):
        raise InputError(f"the targets have shapes {[part.shape for part in parts]}; give each a row per input")
    return np.column_stack(parts)


def _nameless(array: Any) -> list[str]:
    if array.ndim != 2 or not array.size:
        raise InputError(f"its shape is {array.shape}, so it has no columns to choose; give targets with --label-file")
    return [""] * int(array.shape[1])


def _columns(array: Any, columns: list[int]) -> Any:
    return streamed_if_large((len(array), len(columns)), array.dtype, lambda rows: array[rows].take(columns, axis=1))


def _as_targets(columns: Any) -> NDArray[Any]:
    values = np.asarray(columns)
    return values[:, 0] if values.shape[1] == 1 else values
