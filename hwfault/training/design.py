"""A new network: the paper's layers with random weights, between any scalings of the data."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from fpga_models.arithmetic.format import Format
from fpga_models.errors import InputError, whole_number
from fpga_models.network.inputs import INPUT
from fpga_models.network.layers.base import Layer
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.pointwise import BatchNorm, PiecewiseSigmoid, Sigmoid
from fpga_models.training.rule import Floats
from hwfault.importers.graph import FloatGraph, FloatLayer
from hwfault.training.examples import Examples
from hwfault.training.formats import holding

SCALE, UNSCALE = "scale", "unscale"
MOST_WEIGHTS = 1 << 23
_SCALED_BITS = 16  # fraction bits that a scaled value keeps, as far as the scaling decides
_LARGEST_SCALED = 3.5


def new_graph(
    examples: Examples,
    hidden: Sequence[int],
    *,
    scale: bool,
    piecewise: bool,
    precision: Format | None,
    rng: np.random.Generator,
) -> FloatGraph:
    """Sigmoid layers, then linear outputs without biases. Only the scalings have formats yet."""
    x, y, classifies, _ = examples
    graph, size = FloatGraph(x.shape[1], [], classifies=classifies), x.shape[1]
    sizes = [whole_number("hidden", each, least=1) for each in hidden]
    if (
        not sizes
        or (weights := sum(map(math.prod, zip([size, *sizes], [*sizes, y.shape[1]], strict=True)))) > MOST_WEIGHTS
    ):
        count = f"{weights:,} weights" if sizes else "no layer"
        raise InputError(f"hidden gives {count}; give at least one layer, and at most {MOST_WEIGHTS:,} weights")
    room = min(_LARGEST_SCALED, 0.875 * float(precision.real(precision.max_raw)) if precision else math.inf)

    def add(kind: type[Layer], name: str, **reals: Floats) -> None:
        source = graph.layers[-1].name if graph.layers else INPUT
        graph.layers.append(
            FloatLayer(kind, name, (source,), dict(reals), {"inputs_first": True} if kind is Dense else {})
        )

    def uniform(limit: float, *shape: int) -> Floats:
        return rng.uniform(-limit, limit, shape)

    if scale:
        spread, centre = _spread_and_centre(_without_outliers(x), room, keep_all=False)
        add(BatchNorm, SCALE, scale=1 / spread, bias=-centre / spread)
        with _blame_units("inputs", spread, x):
            largest = 4 * max(np.abs(x).max(), (np.abs(centre) + _LARGEST_SCALED * spread).max())
            graph.types[INPUT] = {"result": holding(largest, frac_bits=_frac_bits(spread))}
            graph.types[SCALE] = _constant_formats(graph.layers[-1])
        graph.types[SCALE] |= {"result": replace(precision, overflow="SAT")} if precision else {}
    for number, nodes in enumerate(sizes, 1):
        if number == 1:
            add(Dense, "fc1", weight=uniform(min(0.5, 2 / math.sqrt(size)), size, nodes), bias=uniform(0.5, nodes))
        else:  # A sigmoid shrinks what passes through it, and centres it on 1/2.
            weight = uniform(7 / math.sqrt(max(size, 16)), size, nodes)
            add(Dense, f"fc{number}", weight=weight, bias=np.clip(-weight.sum(axis=0) / 2, -room, room))
        add(PiecewiseSigmoid if piecewise else Sigmoid, f"sigmoid{number}")
        size = nodes
    add(Dense, f"fc{len(sizes) + 1}", weight=uniform(0.1, size, y.shape[1]))
    if scale and not classifies:
        spread, centre = _spread_and_centre(y, room, keep_all=True)
        add(BatchNorm, UNSCALE, scale=spread, bias=centre)
        with _blame_units("targets", spread, y):
            result = holding((np.abs(centre) + 32 * spread).max(), frac_bits=_frac_bits(spread))
            graph.types[UNSCALE] = _constant_formats(graph.layers[-1]) | {"result": result}
    return graph


@contextmanager
def _blame_units(what: str, spread: Floats, values: Floats) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise InputError(
            f"no format holds all of the {what}: column {np.abs(values).max(axis=0).argmax() + 1} reaches "
            f"{np.abs(values).max():.2g}, while column {spread.argmin() + 1} varies by {spread.min():.2g}; "
            "change their units"
        ) from None


def _without_outliers(values: Floats) -> Floats:
    """Clips each column to its middle 98%, unless it is mostly one value: there the rare ones are the signal."""
    low, lower, upper, high = np.quantile(values, [0.01, 0.25, 0.75, 0.99], axis=0, method="nearest")
    return np.asarray(np.where(lower < upper, np.clip(values, low, high), values))


def _spread_and_centre(values: Floats, room: float, *, keep_all: bool) -> tuple[Floats, Floats]:
    """Per column, a power of two, so that scaling is a shift, and a centre of few bits.

    The spread is near the deviation. It is widened to bring every value within `room`, if all are to be kept or the
    column is mostly one value.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        mean, deviation, varies = values.mean(axis=0), values.std(axis=0), np.ptp(values, axis=0) > 0
    if not (np.isfinite(deviation).all() and deviation[varies].all()):
        raise InputError("some values are too large or too small for any format; change their units")
    furthest = np.abs(values - mean).max(axis=0)
    if not keep_all:
        furthest = np.where(np.equal(*np.quantile(values, [0.25, 0.75], axis=0)), furthest, 2 * deviation)
    bits = np.zeros(len(mean))
    bits[varies] = np.maximum(np.round(np.log2(deviation[varies])), np.ceil(np.log2(furthest[varies] / room)))
    bits[~varies] = bits[varies].max() if varies.any() else 0  # A constant needs no resolution of its own.
    spread = 2**bits
    return spread, np.round(mean / spread * 64) / 64 * spread


def _frac_bits(spread: Floats) -> int:
    return _SCALED_BITS - int(np.log2(spread.min()))


def _constant_formats(layer: FloatLayer) -> dict[str, Format]:
    """The narrowest formats that hold a scaling's constants exactly."""
    formats = {}
    for role, values in layer.reals.items():
        frac_bits = max(each.as_integer_ratio()[1] for each in values.tolist()).bit_length() - 1
        formats[role] = holding(np.abs(values).max(), frac_bits=frac_bits)
    return formats
