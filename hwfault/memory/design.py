"""A memory as real numbers: its clusters, and what it is known to store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes
from fpga_models.arithmetic.quantize import finite_range, real_array
from fpga_models.errors import InputError, blame, real_number, whole_number
from fpga_models.faults.protocol import pieces

LEVELS = 8
MOST_LEVELS, MOST_NEURONS = 1 << 15, 1 << 20


@dataclass(frozen=True, eq=False, kw_only=True)
class Design:
    """Checked clusters.

    Attributes:
        members, weights: For each cluster, its neurons, and a matrix of constraints by members.
        levels: Q. A symbol is from 0 to Q - 1.
        generator: If known, a 0/1 matrix: each sum of some of its rows is a stored pattern.
        patterns: If known, some stored patterns.
        margin: The sum below which a constraint counts as satisfied. By default it follows the rounding of the
            weights, but is not below `least_margin`.
        notes: What its maker has to report, as JSON values.
    """

    members: Sequence[Codes]
    weights: Sequence[NDArray[np.float64]]
    neurons: int
    levels: int
    generator: NDArray[np.uint8] | None = None
    patterns: NDArray[Any] | None = None
    margin: float | None = None
    least_margin: float = 0.0
    notes: Mapping[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Design: {len(self.members)} clusters of {self.neurons:,} neurons, {self.levels} levels>"


def checked_design(
    members: Sequence[Any],
    weights: Sequence[Any],
    *,
    neurons: int | None = None,
    levels: int = LEVELS,
    generator: Any = None,
    patterns: Any = None,
    margin: float | None = None,
    least_margin: float = 0.0,
    notes: Mapping[str, Any] | None = None,
) -> Design:
    """Checks a user's clusters. Members of -1 with weights of 0, and rows of 0 at a matrix's end, are padding."""
    levels = whole_number("levels", levels, least=2, most=MOST_LEVELS)
    if len(members) != len(weights) or not len(members):
        raise InputError(
            f"there are {len(members)} lists of members and {len(weights)} matrices; give one of each per cluster"
        )
    clusters = []
    for number, pair in enumerate(zip(members, weights, strict=True)):
        with blame(f"cluster {number}"):
            clusters.append(_checked_cluster(*pair))
    needed = max(int(each.max()) for each, _ in clusters) + 1
    known = next((np.shape(each)[-1] for each in (generator, patterns) if each is not None and np.ndim(each)), needed)
    if neurons is None and known < needed:
        raise InputError(
            f"the clusters have a neuron {needed - 1}, but a stored pattern has only {known} symbols; "
            "number the neurons from 0, and give a row for each pattern or message bit"
        )
    neurons = whole_number(
        "the number of neurons", known if neurons is None else neurons, least=needed, most=MOST_NEURONS
    )
    if generator is not None:
        generator = checked_symbols("the generator", generator, neurons, 2).astype(np.uint8)
        if (highest := int(generator.sum(axis=0).max())) >= levels:
            raise InputError(
                f"the generator makes symbols up to {highest}, so it needs {highest + 1} levels, not {levels}"
            )
    if patterns is not None:
        patterns = checked_symbols("patterns", patterns, neurons, levels)
    if margin is None and generator is None and patterns is None:
        raise InputError("give a margin, or a generator or stored patterns from which one can be worked out")
    return Design(
        members=[each for each, _ in clusters],
        weights=[each for _, each in clusters],
        neurons=neurons,
        levels=levels,
        generator=generator,
        patterns=patterns,
        margin=None if margin is None else real_number("margin", margin, least=1e-30, most=1e9),
        least_margin=real_number("least_margin", least_margin, least=0, most=1e9),
        notes=notes or {},
    )


def worst_sum(design: Design, members: Codes, weights: NDArray[Any]) -> Any:
    """The largest sum that a known pattern leaves in one cluster's weights, real or rounded."""
    worst = 0
    if design.generator is not None:  # A message can set just those bits that push a sum the same way.
        by_bit = weights @ design.generator[:, members].T
        worst = max(np.maximum(by_bit, 0).sum(axis=1).max(), np.maximum(-by_bit, 0).sum(axis=1).max())
    if design.patterns is not None:
        for rows in pieces(len(design.patterns), 1 << 14):
            worst = max(worst, np.abs(design.patterns[rows.start : rows.stop, members] @ weights.T).max())
    return worst


def check_stored(design: Design) -> None:
    """Refuses patterns that the constraints do not store. The margin would follow them, and hide every error."""
    sizes = np.abs(np.concatenate(design.weights, axis=None))
    usual = np.median(sizes[sizes != 0])
    for number, cluster in enumerate(zip(design.members, design.weights, strict=True)):
        if (worst := worst_sum(design, *cluster)) >= usual:
            raise InputError(
                f"the stored patterns do not satisfy cluster {number}: they leave a sum of {worst:.3g}, and the median "
                f"weight is {usual:.3g}. Check that they are free of noise and have the same order of neurons, "
                "or give a margin"
            )


def checked_symbols(name: str, values: Any, length: int | None, levels: int) -> NDArray[np.int16]:
    """Rows of `length` whole numbers from 0 to `levels - 1`. One row may come alone."""
    with blame(name):
        rows = np.atleast_2d(real_array(values))
        if rows.ndim != 2 or not rows.size or rows.shape[1] != (length or rows.shape[1]):
            raise InputError(
                f"give a row of {length or 'its'} symbols for each, not an array of shape {np.shape(values)}"
            )
        low, high = finite_range(rows)
        if low < 0 or high >= levels or (rows.dtype.kind == "f" and (rows % 1).any()):
            row, column = np.argwhere((rows < 0) | (rows >= levels) | (rows % 1 != 0))[0]
            raise InputError(
                f"symbols are whole numbers from 0 to {levels - 1}, but row {row} has {rows[row, column]:g} at "
                f"place {column}; correct it, or give the memory more levels"
            )
    return rows.astype(np.int16, copy=False)


def checked_members(members: Any) -> Codes:
    """One cluster's distinct neurons."""
    neurons = real_array(members)
    if (
        neurons.ndim != 1
        or not neurons.size
        or (neurons % 1 != 0).any()
        or not 0 <= neurons.min() <= neurons.max() < MOST_NEURONS
    ):
        raise InputError(f"its members must be a list of neuron numbers, from 0 up to {MOST_NEURONS:,}")
    if len(np.unique(neurons)) < len(neurons):
        raise InputError("a neuron is listed twice among its members; add the two columns of weights together")
    return neurons.astype(np.int64)


def _checked_cluster(members: Any, weights: Any) -> tuple[Codes, NDArray[np.float64]]:
    neurons, matrix = real_array(members), np.atleast_2d(real_array(weights)).astype(np.float64)
    finite_range(matrix)
    if neurons.ndim != 1 or matrix.shape[1:] != neurons.shape:
        raise InputError(
            f"its weights need a column for each of its {neurons.size} members, but have shape {matrix.shape}"
        )
    if not matrix.any():
        raise InputError("it has no weight other than 0, so it constrains nothing; leave it out")
    real = (neurons != -1) | matrix.any(axis=0)
    return checked_members(neurons[real]), matrix[: np.flatnonzero(matrix.any(axis=1))[-1] + 1, real]
