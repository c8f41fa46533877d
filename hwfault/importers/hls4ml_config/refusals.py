"""Refuses the layers for which hls4ml's firmware computes something that is not modelled."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fpga_models.arithmetic.format import Format
from fpga_models.arithmetic.modes import Overflow
from fpga_models.errors import InputError
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.limiters import Quantiser
from fpga_models.network.layers.pointwise import BatchNorm, ReLU, TableActivation
from fpga_models.network.layers.softmax import Softmax
from fpga_models.network.layers.windows import Add, AveragePool, Concat, MaxPool, Pool
from fpga_models.network.program import OUTSIDE
from hwfault.importers.graph import FloatGraph, FloatLayer
from hwfault.importers.hls4ml_config.formats import is_pointwise
from hwfault.importers.hls4ml_config.settings import ONNX, PYTORCH, Settings, check_choice
from hwfault.importers.lossless import AUTO


def check_front_end(graph: FloatGraph, settings: Settings) -> None:
    """The model as a whole."""
    streamed = dict.fromkeys(graph.reshapes * settings.streams, "casts its words under io_stream")
    for name, reason in (graph.unlike_hls4ml | streamed).items():
        raise InputError(f"layer {name!r}: hls4ml {reason}, which is not modelled; give types by layer instead")
    if any(graph.types.get(each.name, {}).get("result", AUTO) != AUTO for each in graph.layers if each.reals):
        raise InputError("the model file has its own formats; use the model that hls4ml was given")
    if settings.front_end == PYTORCH:
        check_choice(
            "ChannelsLastConversion", settings.value("", "", "ChannelsLastConversion", "full"), ("full", "internal")
        )
    if settings.front_end == ONNX:
        entries = [*settings.by_class.values(), *settings.by_name.values()]
        model_wide = set(settings.model.precisions) <= {"default", "maximum"}
        plain = all(not each.precisions and each.values.keys() <= {"trace"} for each in entries)
        flat = all(
            each.kind is Dense or issubclass(each.kind, ReLU | TableActivation | Softmax) for each in graph.layers
        )
        if not (model_wide and plain and flat) or graph.types:
            raise InputError(
                "hls4ml's ONNX front end is modelled only for float dense layers and activations, with one Precision "
                "and no settings by layer; give types by layer instead, copied from the firmware's defines.h"
            )


def check_layer(
    layer: FloatLayer,
    kind: str,
    settings: Settings,
    sources: Sequence[Format],
    types: Mapping[str, Any],
    quantised: Mapping[str, Any],
) -> None:
    """One layer, with the `types` that the configuration gives it and those that the model file does."""
    if layer.kind is Quantiser and types["result"] != quantised["result"]:
        raise InputError(
            f"hls4ml would replace its quantiser by a cast to {types['result']}; "
            f"set its result to {quantised['result']} under LayerName"
        )
    for role in layer.reals.keys() & quantised.keys():
        if not (quantised[role].signed and quantised[role].overflow == Overflow.SAT and quantised[role].frac_bits >= 0):
            raise InputError(f"hls4ml's form of its {role} quantiser is not modelled; give types by layer instead")
    if layer.kind is BatchNorm and (layer.reals["scale"] == 1).all() and not layer.reals["bias"].any():
        raise InputError("hls4ml removes a batch-norm that does nothing, and its cast too; remove it from the model")
    if layer.kind is Concat and len(sources) > 2:
        raise InputError("hls4ml joins only two tensors at a time; join them in pairs")
    if layer.kind is Add and np.unique(layer.structure["reads"]).size < layer.structure["reads"].size:
        raise InputError("hls4ml's broadcasting is not modelled; add tensors of one shape")
    if layer.kind is MaxPool and not sources[0].signed and _is_padded(layer):
        raise InputError(
            "hls4ml pads an unsigned max pool with half of its range, not the least; give it a signed input"
        )
    if is_pointwise(layer):
        roles = *layer.reals, "result"
        if any(
            settings.precision(layer.name, kind, r) != settings.precision(layer.name, f"Pointwise{kind}", r)
            for r in roles
        ):
            raise InputError(
                f"hls4ml types a 1x1 convolution partly as {kind} and partly as Pointwise{kind}; "
                "give its Precision under LayerName"
            )
    if settings.streams:
        _check_stream(layer, kind, settings, sources, types)


def _check_stream(
    layer: FloatLayer, kind: str, settings: Settings, sources: Sequence[Format], types: Mapping[str, Any]
) -> None:
    if kind.endswith("D"):
        check_choice(
            "ConvImplementation", settings.value(layer.name, kind, "ConvImplementation", "LineBuffer"), ("LineBuffer",)
        )
    if issubclass(layer.kind, Pool) and (layer.kind is AveragePool or kind.startswith("Global") or _is_padded(layer)):
        raise InputError("under IOType io_stream, average, global and padded pools are not modelled; use io_parallel")
    if layer.kind is MaxPool and types["accum"] != sources[0]:
        raise InputError("under IOType io_stream a max pool casts before it compares; set its accum to 'auto'")


def _is_padded(pool: FloatLayer) -> bool:
    return bool((pool.structure["reads"] == OUTSIDE).any())
