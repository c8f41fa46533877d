"""The formats and settings that hls4ml gives one layer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fpga_models.arithmetic.format import Format
from fpga_models.errors import InputError, blame
from fpga_models.network.layers.convolution import Conv
from fpga_models.network.layers.dense import Dense, reuse_factors
from fpga_models.network.layers.limiters import LeakyReLU
from fpga_models.network.layers.pointwise import BatchNorm, TableActivation
from fpga_models.network.layers.softmax import Softmax
from fpga_models.network.layers.windows import Add, Concat, Pool
from hwfault.importers.graph import FloatLayer
from hwfault.importers.hls4ml_config.settings import ONNX, TABLE_TYPES, Settings, check_choice
from hwfault.importers.lossless import lossless

_SLOPE_BITS, _FINEST_SLOPE = 8, 32


def layer_types(
    layer: FloatLayer, kind: str, settings: Settings, sources: Sequence[Format], quantised: Mapping[str, Any]
) -> dict[str, Any]:
    """`kind` is hls4ml's class for the layer, and `quantised` the formats that the model file gives it."""
    types: dict[str, Any] = {}
    for role in layer.reals:
        fmt = quantised.get(role) or settings.precision(layer.name, kind, role)
        types[role] = fmt or (_slope(layer.reals[role].item()) if layer.kind is LeakyReLU else settings.default)
    for role in ("accum", "result") if issubclass(layer.kind, Dense | Pool | Softmax) else ("result",):
        with blame(role):
            fmt = settings.precision(layer.name, kind, role)
            types[role] = fmt or _inferred(layer, kind, role, settings, sources, types)
    if issubclass(layer.kind, Dense):
        types |= _order_of_addition(layer, kind, settings)
    elif issubclass(layer.kind, TableActivation | Softmax):
        types |= _tables(layer, kind, settings)
    return types


def is_pointwise(layer: FloatLayer) -> bool:
    """Whether it is a convolution whose window is one pixel."""
    return layer.kind is Conv and layer.taps == layer.reals["weight"].shape[layer.weight_axes[-1]]


def _inferred(
    layer: FloatLayer, kind: str, role: str, settings: Settings, sources: Sequence[Format], types: Mapping[str, Any]
) -> Format:
    if not issubclass(layer.kind, Dense | BatchNorm | Pool | Add | Concat) or kind.startswith("Global"):
        return settings.default
    limit = None if issubclass(layer.kind, Pool) else settings.model.precisions.get("maximum")
    fmt = lossless(layer, role, sources, types, limit)
    if layer.kind is Concat:  # It takes the first modes that are not the default ones.
        plain = Format(1, 1)
        rounding = next((each.rounding for each in sources if each.rounding != plain.rounding), plain.rounding)
        overflow = next((each.overflow for each in sources if each.overflow != plain.overflow), plain.overflow)
        return replace(fmt, rounding=rounding, overflow=overflow)
    return fmt


def _slope(value: float) -> Format:
    """The shortest word that holds a constant, cut to its leading bits."""
    if value == 0:
        return Format(1, 1, False)
    frac_bits = next(
        (n for n in range(1 - _FINEST_SLOPE, _FINEST_SLOPE) if (value * 2.0**n).is_integer()), _FINEST_SLOPE
    )
    int_bits, signed = math.ceil(np.log2(max(value + 2.0**-frac_bits, -value))), value < 0
    return Format(signed + min(int_bits + frac_bits, _SLOPE_BITS), signed + int_bits, signed)


def _order_of_addition(layer: FloatLayer, kind: str, settings: Settings) -> dict[str, Any]:
    strategy = settings.value(layer.name, kind, "Strategy", "Latency")
    check_choice(
        "Strategy", strategy.title() if strategy in ("latency", "resource") else strategy, ("Latency", "Resource")
    )
    order = {"strategy": strategy.lower(), "bias_last": settings.front_end == ONNX and "bias" in layer.reals}
    if order["strategy"] == "latency":
        return order
    wanted = settings.value(layer.name, kind, "ReuseFactor", 1)
    valid = reuse_factors(layer.taps, layer.sums_layout.channels)
    factor = min(valid, key=lambda each: (abs(each - wanted), each))
    if layer.kind is Conv and factor > layer.taps and not settings.streams:
        raise InputError(
            f"hls4ml's io_parallel convolution is wrong with a ReuseFactor above the {layer.taps} words of its window; "
            f"lower it from {wanted}"
        )
    if is_pointwise(layer) and factor != wanted:
        raise InputError(f"hls4ml may not correct the ReuseFactor {wanted} of a 1x1 convolution; set it to {factor}")
    return order | {"reuse_factor": factor}


def _tables(layer: FloatLayer, kind: str, settings: Settings) -> dict[str, Any]:
    """hls4ml takes a table's format from a key such as table_t, and ignores the one under Precision."""
    given = settings.attributes(layer.name, kind)
    if layer.kind is Softmax:
        check_choice("Implementation", given.get("implementation", "stable"), ("stable",))
    own = TABLE_TYPES[1:] if layer.kind is Softmax else TABLE_TYPES[:1]
    formats = {key.removesuffix("_t"): given[key] or settings.default for key in own if key in given}
    return formats | {key: given[key] for key in ("table_size",) if key in given}
