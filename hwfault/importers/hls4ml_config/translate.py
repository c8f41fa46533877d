"""An hls4ml configuration to types by layer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from fpga_models.arithmetic.format import Format
from fpga_models.errors import InputError, blame
from fpga_models.network.inputs import INPUT
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.limiters import Clip
from fpga_models.network.layers.pointwise import BatchNorm
from hwfault.importers.graph import FloatGraph, FloatLayer
from hwfault.importers.hls4ml_config.formats import layer_types
from hwfault.importers.hls4ml_config.names import Names, classes_of, is_copy, match_names
from hwfault.importers.hls4ml_config.passes import with_linear_casts, with_norms_folded
from hwfault.importers.hls4ml_config.refusals import check_front_end, check_layer
from hwfault.importers.hls4ml_config.settings import ONNX, PYTORCH, SECTIONS, Settings, read_settings


def is_configuration(given: Any, names: Sequence[str]) -> bool:
    """Whether `given` is hls4ml's, and not types for these layers."""
    return isinstance(given, Mapping) and any(key in given and key not in names for key in ("HLSConfig", *SECTIONS))


def translated(
    graph: FloatGraph, config: Mapping[str, Any], *, bias_last: bool
) -> tuple[FloatGraph, dict[str, dict[str, Any]]]:
    """The graph that hls4ml builds, and all of its formats. `bias_last` says that the front end is the ONNX one."""
    with blame("hls4ml configuration"):
        settings = read_settings(config)
        if bias_last and settings.front_end not in (None, ONNX):
            raise InputError(f"its {settings.front_end} front end adds biases first; leave bias_last out")
        settings = replace(settings, front_end=ONNX) if bias_last else settings
        check_front_end(graph, settings)
        names, original = match_names(graph, settings), graph.names
        graph = with_linear_casts(with_norms_folded(graph, settings, names), settings, names)
        types = {INPUT: {"result": settings.precision(names.input, "Input", "result") or settings.default}}
        for layer in graph.layers:
            sources = [types[name]["result"] for name in layer.sources]
            with blame(f"layer {layer.name!r}"):
                if layer.kind is Clip and layer.name not in original:
                    types[layer.name] = layer_types(layer, "Activation", settings, sources, {})
                else:
                    types[layer.name] = _types(graph, layer, settings, names, sources)
        if settings.front_end == PYTORCH:
            _check_transposes(graph, settings, types)
        return graph, types


def _types(
    graph: FloatGraph, layer: FloatLayer, settings: Settings, names: Names, sources: Sequence[Format]
) -> dict[str, Any]:
    if is_copy(layer):
        return {"result": sources[0]}
    quantised, readings = graph.types.get(layer.name, {}), []
    for kind in classes_of(layer, settings, names):
        readings.append(layer_types(layer, kind, settings, sources, quantised))
        check_layer(layer, kind, settings, sources, readings[-1], quantised)
    if readings[0] != readings[-1]:
        raise InputError(
            "its formats depend on whether hls4ml takes it for a global pool; give its accum and result under LayerName"
        )
    flat = layer.kind is Dense or (layer.kind is BatchNorm and "constant_of" not in layer.structure)
    if flat and _is_image(graph, layer.sources[0]):
        for fmt in filter(None, names.reshapes):
            if layer_types(layer, kind, settings, [fmt], quantised) != readings[0]:
                raise InputError(
                    f"hls4ml would infer its formats from the {fmt} of a Flatten, though it reads {sources[0]}; "
                    "set the Flatten's result to 'auto', or give this layer formats"
                )
    if "columns" in layer.structure:
        _check_transpose(settings, sources[0])
    return readings[0]


def _is_image(graph: FloatGraph, name: str) -> bool:
    if name == INPUT:
        return graph.input_layout is not None
    return any(each.name == name and "shape" in each.structure for each in graph.layers)


def _check_transposes(graph: FloatGraph, settings: Settings, types: Mapping[str, Mapping[str, Any]]) -> None:
    """Those that the PyTorch front end adds at the ends."""
    full = settings.value("", "", "ChannelsLastConversion", "full") == "full"
    for name, transposed in ((INPUT, full), (graph.names[-1], settings.value("", "", "TransposeOutputs", False))):
        if transposed and _is_image(graph, name):
            with blame(f"layer {name!r}"):
                _check_transpose(settings, types[name]["result"])


def _check_transpose(settings: Settings, source: Format) -> None:
    if (fmt := settings.precision("", "Transpose", "result")) not in (None, source):
        raise InputError(
            f"hls4ml casts {source} to {fmt} when it transposes, which is not modelled; "
            "under LayerType, set the Precision of Transpose to 'auto'"
        )
