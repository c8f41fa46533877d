"""Checks a run, word by word, against another simulator's log or trace."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes, Format
from fpga_models.arithmetic.quantize import finite_range
from fpga_models.errors import InputError, blame
from fpga_models.faults.protocol import pieces
from fpga_models.faults.sets import Faults
from fpga_models.network.graph import Network
from fpga_models.protection.protected import bare
from hwfault.importers.files import FilePath
from hwfault.importers.traces import Recorded, read_trace
from hwfault.results.agreement import Agreement, Compared, Difference

_WORDS_AT_ONCE = 1 << 20
_FLOAT32_DIGITS = 9  # text with more digits than this did not come from a float


def check_against(network: Network, x: Any, path: FilePath, *, faults: Iterable[Faults] = ()) -> Agreement:
    """Runs real inputs, and compares every layer that a file has results for.

    Args:
        path: hls4ml's `csim_results.log`, or its folder of `<layer>_output.log` files; an .npz of real values by
            layer, or of `raw_<layer>`, `y_raw` and `y`; or an .npy of real outputs.

    Raises:
        InputError: The file matches no layer, or has another number of inputs or words.
    """
    hardware, network = network, bare(network)
    names = list(network.signals)
    recorded, unknown = read_trace(path, names, network.output_name)
    recorded.sort(key=lambda each: (names.index(each.layer), not each.raw))
    present = {each.layer for each in recorded}
    run = hardware.run(x, trace=present != {network.output_name}, faults=faults)
    layers = {network.output_name: run.raw, **run.layers}
    results = []
    for each in recorded:
        with blame(str(path) if str(path).endswith(each.source) else f"{path}: {each.source}"):
            fmt = network.signals[each.layer].format
            results.append(_compare(each, layers[each.layer], fmt, *network.layouts[each.layer]))
    differences = (difference for _, difference in results if difference)
    return Agreement(
        file=str(path),
        inputs=len(run.raw),
        compared=tuple(compared for compared, _ in results),
        first=min(differences, key=lambda each: (names.index(each.layer), each.input, each.word), default=None),
        not_in_file=tuple(name for name in network.layers if name not in present),
        not_in_model=tuple(unknown),
    )


def channels_last_places(shape: tuple[int, ...], *, channels_first: bool) -> NDArray[np.intp]:
    """For each word of a layer, in the model's order, its place in a channels-last row such as hls4ml writes.

    Example:
        >>> channels_last_places((2, 3), channels_first=True).tolist()
        [0, 2, 4, 1, 3, 5]
    """
    places = np.arange(math.prod(shape))
    return np.moveaxis(places.reshape(*shape[1:], shape[0]), -1, 0).ravel() if channels_first else places


def _compare(
    recorded: Recorded, codes: Codes, fmt: Format, shape: tuple[int, ...], channels_first: bool
) -> tuple[Compared, Difference | None]:
    reordered = channels_first and recorded.channels_last
    values = _checked(recorded, len(codes), (*shape[1:], shape[0]) if reordered else shape)
    places = channels_last_places(shape, channels_first=reordered)
    step, differing, uncertain, first = 2.0**-fmt.frac_bits, 0, 0, None
    for part in pieces(len(codes), max(_WORDS_AT_ONCE // len(places), 1)):
        ours = codes[part.start : part.stop].reshape(len(part), -1)
        theirs = values[part.start : part.stop].reshape(ours.shape)[:, places]
        if recorded.raw:
            wrong = theirs != ours
        else:
            finite_range(theirs)
            with np.errstate(over="ignore"):
                distance, doubt = np.abs(theirs - fmt.real(ours)), _doubt(theirs, recorded.digits)
            wrong = distance > doubt
            uncertain += int(np.count_nonzero(~wrong & (step - distance <= doubt)))
        differing += int(np.count_nonzero(wrong))
        if differing and first is None:
            row, word = divmod(int(wrong.argmax()), len(places))
            first = Difference(
                layer=recorded.layer,
                source=recorded.source,
                format=str(fmt),
                input=part.start + row,
                word=tuple(map(int, np.unravel_index(word, shape))),
                file_word=int(places[word]),
                raw=int(ours[row, word]),
                real=int(ours[row, word]) * step,
                file_raw=int(theirs[row, word]) if recorded.raw else _code(theirs[row, word], recorded.digits, fmt),
                file_real=float(theirs[row, word]) * (step if recorded.raw else 1),
            )
    held_as = "codes" if recorded.raw else f"{recorded.digits} digits" if recorded.digits else str(values.dtype)
    counts = {"words": codes.size, "differing": differing, "uncertain": uncertain}
    return Compared(layer=recorded.layer, source=recorded.source, held_as=held_as, **counts), first


def _checked(recorded: Recorded, inputs: int, shape: tuple[int, ...]) -> NDArray[Any]:
    """The file's values, if they are a row of this `shape`, or a flat one, for each input."""
    values, size = recorded.values, math.prod(shape)
    if inputs == 1 and values.size == size and values.shape[:1] != (1,):  # hls4ml gives one output no batch axis
        values = np.asarray(values)[None]
    if values.shape[:1] != (inputs,):
        appended = ", and delete old layer logs first, since hls4ml adds to them" * bool(recorded.digits)
        raise InputError(
            f"it has {len(values) if values.ndim else 0:,} rows, but the data has {inputs:,} inputs; "
            f"run both on the same inputs{appended}"
        )
    theirs, ours = ([length for length in each if length > 1] for each in (values.shape[1:], shape))
    if values.size != inputs * size or (len(theirs) > 1 and len(ours) > 1 and theirs != ours):
        raise InputError(
            f"its rows have shape {values.shape[1:]}, but those of layer {recorded.layer!r} should have {shape}; "
            "give the results of the same model"
        )
    if recorded.raw and values.dtype.kind not in "iu":
        raise InputError(f"codes must be integers, not {values.dtype}; save real values under the layer's own name")
    return values


def _doubt(values: NDArray[Any], digits: int | None) -> NDArray[np.float64]:
    """How far each value may lie from the one that it records."""
    sizes = np.abs(values.astype(np.float64))
    if digits is None:
        spacing = np.spacing(np.abs(values) if values.dtype.kind == "f" else sizes)
        return np.asarray(spacing.astype(np.float64) / 2)
    with np.errstate(divide="ignore"):
        last_place = 10.0 ** (np.floor(np.log10(sizes)) + 1 - digits)
    # hls4ml's layer logs round twice: to a float, and then to decimals.
    rounding = np.finfo(np.float32).eps if digits <= _FLOAT32_DIGITS else 2 * np.finfo(np.float64).eps
    return np.asarray(last_place / 2 + sizes * float(rounding))


def _code(value: Any, digits: int | None, fmt: Format) -> int | None:
    """The nearest code, if `value` could be a record of it."""
    step, real = 2.0**-fmt.frac_bits, float(value)
    code = round(min(max(real, fmt.min_raw * step), fmt.max_raw * step) / step)
    return code if abs(real - code * step) <= _doubt(np.array([value]), digits)[0] else None
