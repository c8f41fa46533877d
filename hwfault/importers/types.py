"""Gives float layers their formats and settings: `types` first, then the file's, then the model-wide `precision`."""

import dataclasses
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias

from fpga_models.arithmetic.format import Format, FormatLike
from fpga_models.errors import InputError, blame
from fpga_models.network.graph import Network
from fpga_models.network.inputs import INPUT, Input
from fpga_models.network.layers.base import Layer
from fpga_models.network.layers.pointwise import BatchNorm
from hwfault.importers.files import FilePath
from hwfault.importers.folding import folded, obstacle_to_folding
from hwfault.importers.graph import FROM_THE_MODEL, FloatGraph, FloatLayer
from hwfault.importers.hls4ml_config.translate import is_configuration, translated
from hwfault.importers.lossless import AUTO, lossless
from hwfault.importers.types_file import EXAMPLE, read_types

Types: TypeAlias = Mapping[str, Mapping[str, Any]]


def typed_network(
    graph: FloatGraph,
    precision: "FormatLike | None" = None,
    types: Types | FilePath | None = None,
    *,
    bias_last: bool = False,
    allow_input_overflow: bool = False,
    channels: str | None = None,
) -> Network:
    """The network of a graph. The arguments are those of `load`."""
    with blame("precision"):
        model_wide = None if precision is None else Format.of(precision)
    given = _content(types)
    if is_configuration(given, graph.names):
        if model_wide is not None:
            raise InputError("an hls4ml configuration has its own model-wide Precision; leave precision out")
        graph, given = translated(graph, given, bias_last=bias_last)
    given, fallback = _checked(given, graph.names), graph.fallback if model_wide is None else {}

    def settings(name: str) -> dict[str, Any]:
        return {**fallback.get(name, {}), **graph.types.get(name, {}), **given.get(name, {})}

    for name in [each.name for each in graph.layers if _folds(graph, each, given.get(each.name, {}), model_wide)]:
        graph = folded(graph, name)
    fmt, layout = _input_format(settings(INPUT), model_wide), graph.input_layout
    first = Input(
        size=graph.input_size,
        result=fmt,
        allow_overflow=allow_input_overflow,
        shape=layout.shape if layout else None,
        channels_first=bool(layout and layout.channels_first),
        clips=graph.clips_input and fmt == Format.of(graph.types[INPUT]["result"]),
        channels=channels,
    )
    layers, results = [], {INPUT: fmt}
    for each in graph.layers:
        sources = [results[name] for name in each.sources if name in results]
        layers.append(_typed_layer(each, settings(each.name), model_wide, sources, bias_last=bias_last))
        results[each.name] = layers[-1].result
    return Network(first, layers, classifies=graph.classifies)


def _folds(graph: FloatGraph, layer: FloatLayer, given: Mapping[str, Any], precision: Format | None) -> bool:
    """A batch-norm folds on request, or if `types` alone gives the formats and leaves it out, as hls4ml's code does."""
    if "fold" not in given:
        from_file = graph.types.get(layer.name) or "scale" in graph.fallback.get(layer.name, {})
        unformatted = layer.kind is BatchNorm and not (given or precision or from_file)
        return unformatted and not obstacle_to_folding(graph, layer)
    if not isinstance(given["fold"], bool) or (given["fold"] and len(given) > 1):
        raise InputError(f"layer {layer.name!r}: fold must be true or false, and a folded layer takes no formats")
    return given["fold"]


def checked_types(types: Types | FilePath | None, names: list[str]) -> Types:
    """A user's types, or those of a file. Refuses any that do not map these layers to mappings."""
    return _checked(_content(types), names)


def _checked(given: Any, names: list[str]) -> Types:
    if not isinstance(given, Mapping) or not all(isinstance(each, Mapping) for each in given.values()):
        raise InputError(f"types must map each layer's name to its formats and settings, like {EXAMPLE}")
    if unknown := [name for name in given if name not in names]:
        raise InputError(f"types names the layer {unknown[0]!r}, but the layers are {', '.join(map(repr, names))}")
    return given


def _input_format(given: Mapping[str, Any], precision: Format | None) -> Format:
    """The format of the network's input."""
    with blame(f"layer {INPUT!r}"):
        return Format.of(_arguments(given, {"result": True}, ["result"], ["result"], precision)["result"])


def _typed_layer(
    layer: FloatLayer, given: Mapping[str, Any], precision: Format | None, sources: Sequence[Format], *, bias_last: bool
) -> Layer:
    """Builds a layer. As in hls4ml, `precision` fills results, parameters and accumulators, but not tables."""
    fixed, given = (*FROM_THE_MODEL, *layer.kind.structural_fields()), {k: v for k, v in given.items() if k != "fold"}
    fields = [each for each in dataclasses.fields(layer.kind) if each.name not in fixed]
    is_format = {each.name: each.type in (Format, Format | None) for each in fields}
    required = [each.name for each in fields if each.default is dataclasses.MISSING or each.name in layer.reals]
    defaults = {"bias_last": bias_last} if "bias_last" in is_format else {}
    with blame(f"layer {layer.name!r}"):
        arguments = _arguments({**defaults, **given}, is_format, required, [*required, "accum"], precision)
        for role in sorted((role for role in arguments if arguments[role] is AUTO), key=lambda r: r not in layer.reals):
            with blame(role):
                arguments[role] = lossless(layer, role, sources, arguments)
        return layer.kind(name=layer.name, sources=layer.sources, reals=layer.reals, **layer.structure, **arguments)


def _arguments(
    given: Mapping[str, Any],
    is_format: dict[str, bool],
    required: list[str],
    filled: list[str],
    precision: Format | None,
) -> dict[str, Any]:
    arguments: dict[str, Any] = {role: precision for role in filled if precision and role in is_format}
    for key, value in given.items():
        if key not in is_format:
            raise InputError(f"it has no role or setting {key!r}; it takes {', '.join(is_format)}")
        with blame(key):
            automatic = is_format[key] and isinstance(value, str) and value == AUTO
            arguments[key] = AUTO if automatic else Format.of(value) if is_format[key] else value
    if missing := [role for role in required if role not in arguments]:
        raise InputError(
            f"no format is given for its {', '.join(missing)}; give a model-wide precision "
            "(--precision 'ap_fixed<16,6>'), or set it in types"
        )
    return arguments


def _content(types: Types | FilePath | None) -> Any:
    if isinstance(types, str | PathLike):
        return read_types(types)
    return {} if types is None else types
