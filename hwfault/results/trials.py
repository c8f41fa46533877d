"""The record that a Monte Carlo campaign keeps of each trial."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fpga_models.faults import measure
from fpga_models.faults.protocol import CORRECTED, DETECTED
from hwfault.results.description import Description
from hwfault.results.requirement import SHARES
from hwfault.results.store import Store

Columns: TypeAlias = dict[str, NDArray[Any]]

SPREAD_TRIALS = 1 << 17  # records are read this many at a time, and quantiles come from the first so many


def figures_of(description: Description) -> list[str]:
    """The names of what is measured of each trial, besides its number of faults."""
    errors = ["max_error", "error_mse"] * description.sizes
    decoded = ["corrected", "detected"] * description.decoded
    return ["changed", *["critical"] * description.judged, *decoded, *description.score, *errors]


def record_type(description: Description) -> np.dtype[Any]:
    """Shares are kept as numbers of inputs."""
    return np.dtype(
        [("faults", "<u8"), *((name, "<u4" if name in SHARES else "<f8") for name in figures_of(description))]
    )


def decoded_inputs(description: Description, met: Any, inputs: Any, measures: measure.Measures) -> NDArray[Any]:
    """For groups of so many `inputs`, whose decoders `met` one outcome: the corrected and the detected ones."""
    changed = measures[:, measure.CHANGED_INPUTS]
    harmed = measures[:, measure.CRITICAL_INPUTS] if description.judged else changed
    return np.column_stack([(met == CORRECTED) * (inputs - changed), (met == DETECTED) * (inputs - harmed)])


def to_records(
    description: Description, faults: NDArray[Any], measures: measure.Measures, outputs: int, decoded: NDArray[Any]
) -> bytes:
    """The stored form of some trials. `decoded` has each one's `decoded_inputs`."""
    unit, score = 2.0**-description.output_format.frac_bits, description.score
    per_output = unit**2 / (words := description.inputs * outputs)
    columns = {
        "faults": faults,
        "changed": measures[:, measure.CHANGED_INPUTS],
        "critical": measures[:, measure.CRITICAL_INPUTS],
        "corrected": decoded[:, 0],
        "detected": decoded[:, 1],
        "accuracy": round(score.get("accuracy", 0) * description.inputs) + measures[:, measure.MORE_RIGHT],
        "mse": np.maximum(score.get("mse", 0) + measures[:, measure.MORE_LOSS] * per_output, 0),
        "per": round(score.get("per", 0) * description.inputs) - measures[:, measure.MORE_RIGHT],
        "ser": (round(score.get("ser", 0) * words) + measures[:, measure.MORE_LOSS]) / words,
        "max_error": measures[:, measure.MAX_ERROR] * unit,
        "error_mse": measures[:, measure.SQUARED_ERROR] * per_output,
    }
    records = np.empty(len(faults), record_type(description))
    for name in records.dtype.names or ():
        records[name] = columns[name]
    return records.tobytes()


def read_trials(description: Description, store: Store, level: int, count: int) -> Iterator[Columns]:
    """Up to the first `count` trials of one dose, as far as they are stored without a gap.

    Pieces have a fixed size, so that sums of floats do not depend on how the work was once divided.
    """
    kind, pending, have = record_type(description), bytearray(), 0

    def columns(size: int) -> Columns:
        records = np.frombuffer(bytes(pending[: size * kind.itemsize]), kind)
        del pending[: size * kind.itemsize]
        return {
            name: records[name] / description.inputs if name in SHARES else records[name] for name in kind.names or ()
        }

    for chunk in store.chunks(level):
        if chunk.start > have or have >= count:
            break
        stop = max(min(chunk.start + chunk.count, count), have)
        pending += chunk.data[(have - chunk.start) * kind.itemsize : (stop - chunk.start) * kind.itemsize]
        have = stop
        while len(pending) >= SPREAD_TRIALS * kind.itemsize:
            yield columns(SPREAD_TRIALS)
    if pending:
        yield columns(len(pending) // kind.itemsize)
