"""The formats that a training chooses where its user does not."""

import math
from dataclasses import replace
from typing import Any

from fpga_models.arithmetic.format import Format
from fpga_models.errors import blame
from fpga_models.network.graph import Network
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.pointwise import TableActivation
from fpga_models.network.layers.softmax import Softmax
from fpga_models.training.casts import WIDEST_FACTOR
from fpga_models.training.rule import Core, fine_softmax
from hwfault.importers.graph import FloatGraph
from hwfault.importers.types import Types
from hwfault.precision.ranges import profile

NEAR_FLOAT_WIDTH = 24
_FINER_ERROR_BITS, _FINER_UPDATE_BITS = 8, 16


def holding(largest: float, *, width: int | None = None, frac_bits: int = 0) -> Format:
    """A rounding, saturating format that holds `largest`: of this `width`, or else with these `frac_bits`."""
    int_bits = math.frexp(largest)[1] + 1
    return Format(width or max(int_bits + frac_bits, 2), int_bits, rounding="RND", overflow="SAT")


def completed_types(graph: FloatGraph, precision: Format | None, given: Types) -> dict[str, dict[str, Any]]:
    """Completes `given`: sums that lose nothing, and tables as fine as the words that they fill."""
    types = {name: {**graph.types.get(name, {}), **given.get(name, {})} for name in graph.names}

    def chosen(name: str, role: str) -> Format:
        with blame(f"layer {name!r}: {role}"):
            return Format.of(types[name].setdefault(role, precision))

    last_dense = [layer for layer in graph.layers if layer.kind is Dense][-1]
    for layer in graph.layers:
        own, source = types[layer.name], chosen(layer.sources[0], "result")
        for role in layer.reals:
            chosen(layer.name, role)
        if layer.kind is Dense:
            accum = own.setdefault("accum", _sum_format(source, chosen(layer.name, "weight"), layer.taps))
            if layer is not last_dense:  # What a sigmoid reads must not wrap, however far out it is.
                int_bits = Format.of(accum).int_bits
                own.setdefault("result", Format(max(int_bits + min(source.frac_bits, 30), 2), int_bits))
        result = chosen(layer.name, "result")
        if issubclass(layer.kind, TableActivation):
            own.setdefault("table", replace(result, rounding="RND", overflow="SAT"))
            own.setdefault("table_size", 1 << min(max(result.frac_bits, 10), 16))
    return types


def _sum_format(source: Format, weight: Format, taps: int) -> Format:
    """Holds any sum of products exactly, or past 64 bits, drops its lowest bits."""
    growth = (taps + 2).bit_length()
    int_bits = source.int_bits + weight.int_bits + growth + (not (source.signed or weight.signed))
    return Format(min(int_bits + source.frac_bits + weight.frac_bits, 61 - growth), int_bits)


def range_types(network: Network, x: Any) -> dict[str, dict[str, Any]]:
    """Formats that follow the float model closely. Signals have room for four times their range on the inputs `x`."""
    largest = {name: max(-each.low, each.high) for name, each in profile(network, x).ranges.items()}
    types: dict[str, dict[str, Any]] = {
        name: {"result": holding(4 * largest[f"{name}.result"], width=NEAR_FLOAT_WIDTH)} for name in network.signals
    }
    for name, layer in network.layers.items():
        if isinstance(layer, TableActivation):
            types[name]["result"] = holding(1, width=NEAR_FLOAT_WIDTH)
        types[name] |= fine_softmax(network.signals[name].size) if isinstance(layer, Softmax) else {}
        types[name] |= {role: holding(largest[f"{name}.{role}"], width=NEAR_FLOAT_WIDTH) for role in layer.reals}
    return types


def learning_formats(network: Network) -> tuple[Format, Format]:
    """Error and update formats that learn: well finer than the weights, rounding, and saturating."""
    core = Core.of(network)
    dense = [layer for layer in core.layers if isinstance(layer, Dense)]
    finest = max(getattr(layer, role).frac_bits for layer in dense for role in layer.reals)
    int_bits = min(max(core.layers[-1].result.int_bits + 1, 4), WIDEST_FACTOR - _FINER_ERROR_BITS)
    error_width = min(int_bits + max(finest, core.layers[-1].result.frac_bits, 0) + _FINER_ERROR_BITS, WIDEST_FACTOR)
    frac_bits = max(min(max(finest, 0) + _FINER_UPDATE_BITS, WIDEST_FACTOR - 1), finest)
    update_width = min(frac_bits + 1, WIDEST_FACTOR)
    return Format(error_width, int_bits, True, "RND", "SAT"), Format(
        update_width, update_width - frac_bits, True, "RND", "SAT"
    )
