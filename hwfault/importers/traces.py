"""What another simulator says a network computes: hls4ml's logs and traces, and the files of `hwfault run`."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.errors import InputError
from hwfault.importers.files import FilePath
from hwfault.importers.numpy_files import is_npy, npz_arrays, read_npy
from hwfault.importers.tables import open_table

_LAYER_LOG, _RESULT_LOGS = "_output.log", ("csim_results.log", "rtl_cosim_results.log")
_NOT_RESULTS = "x", "label", "y_float", "y_format", "format_version"
_TEXT = ".log", ".dat", ".txt"
_USUAL_DIGITS, _MOST_DIGITS = 6, 15  # what a C++ stream prints by default; what float64 is sure to keep


class Recorded(NamedTuple):
    """One layer's results in a file, a row per input.

    Attributes:
        source: The array's or the log's name.
        raw: They are codes, not real values.
        channels_last: They are in hls4ml's order, not in the model's own.
        digits: For text, the significant digits that it was printed with.
    """

    source: str
    layer: str
    values: NDArray[Any]
    raw: bool = False
    channels_last: bool = True
    digits: int | None = None


def read_trace(path: FilePath, layers: Collection[str], output: str) -> tuple[list[Recorded], list[str]]:
    """The results that a file or a folder has for any of `layers`, and the names of those that it has for none."""
    place = Path(path)
    if place.is_dir():
        found, unknown = _logs(
            sorted([*place.glob(f"*{_LAYER_LOG}"), *filter(Path.exists, map(place.joinpath, _RESULT_LOGS))]),
            layers,
            output,
        )
    elif place.suffix.lower() in _TEXT:
        found, unknown = _logs([place], layers, output)
    elif place.suffix.lower() not in (".npz", ".npy"):
        raise InputError(
            f"{path}: not a log or a trace; give a file that ends in {', '.join(_TEXT)}, .npz or .npy, "
            f"or a folder of <layer>{_LAYER_LOG} files"
        )
    elif is_npy(path):
        found, unknown = [Recorded(place.name, output, read_npy(path))], []
    else:
        found, unknown = _archive(path, layers, output)
    if not found:
        raise InputError(
            f"{path}: it matches no layer: it has {', '.join(unknown) or 'no results'}, and the layers are "
            f"{', '.join(layers)}; name each array <layer> or raw_<layer>, or each log <layer>{_LAYER_LOG}"
        )
    return found, unknown


def _printed_digits(values: NDArray[np.float64]) -> int:
    """The significant digits of printed numbers: the most that any of them needs, from 6 to 15.

    C++ drops zeros at the end, so a short number says nothing of the precision.

    Example:
        >>> _printed_digits(np.array([0.5, 0.0])), _printed_digits(np.array([0.5, 0.0009765625]))
        (6, 7)
    """
    sizes = np.abs(values[np.isfinite(values) & (np.abs(values) > 1e-290)])
    leading = sizes / 10.0 ** np.floor(np.log10(sizes))
    for digits in range(_USUAL_DIGITS, _MOST_DIGITS):
        shifted = leading * 10.0 ** (digits - 1)
        leading = leading[np.abs(shifted - np.rint(shifted)) > 4 * np.finfo(float).eps * shifted]
        if not leading.size:
            return digits
    return _MOST_DIGITS


def _logs(paths: list[Path], layers: Collection[str], output: str) -> tuple[list[Recorded], list[str]]:
    found, unknown = [], []
    for path in paths:
        layer = path.name.removesuffix(_LAYER_LOG) if path.name.endswith(_LAYER_LOG) else output
        if layer not in layers:
            unknown.append(path.name)
            continue
        with open_table(path, header=False) as table:
            values = table.read(range(len(table.names)))
        found.append(Recorded(path.name, layer, values, digits=_printed_digits(values)))
    return found, unknown


def _archive(path: FilePath, layers: Collection[str], output: str) -> tuple[list[Recorded], list[str]]:
    found, unknown = [], []
    with npz_arrays(path) as readers:
        ours = "y_raw" in readers  # Then x and y are the inputs and outputs, even if layers have those names.
        for name, read in readers.items():
            if name in layers and not (ours and name in ("y", "y_raw", *_NOT_RESULTS)):
                found.append(Recorded(name, name, read()))
            elif name == "y":
                found.append(Recorded(name, output, read(), channels_last=not ours))
            elif name == "y_raw" or (name.startswith("raw_") and name.removeprefix("raw_") in layers):
                layer = output if name == "y_raw" else name.removeprefix("raw_")
                found.append(Recorded(name, layer, read(), raw=True, channels_last=False))
            elif name not in _NOT_RESULTS:
                unknown.append(name)
    return found, unknown
