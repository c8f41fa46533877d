"""Gives float layers their formats and settings: `types` first, then the file's, then the model-wide `precision`."""

import dataclasses
import json
from collections import Counter
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from fpga_models.arithmetic.format import Format, FormatLike
from fpga_models.errors import InputError, blame
from fpga_models.network.graph import Network
from fpga_models.network.inputs import INPUT, Input
from fpga_models.network.layers.base import Layer
from hwfault.importers.files import FilePath, reading
from hwfault.importers.graph import FROM_THE_MODEL, FloatGraph, FloatLayer

Types: TypeAlias = Mapping[str, Mapping[str, Any]]

_EXAMPLE = '{"fc1": {"weight": "ap_fixed<8,1>"}}'


def typed_network(
    graph: FloatGraph,
    precision: "FormatLike | None" = None,
    types: Types | FilePath | None = None,
    *,
    bias_last: bool = False,
    allow_input_overflow: bool = False,
) -> Network:
    """The network of a graph. The arguments are those of `load`."""
    with blame("precision"):
        model_wide = None if precision is None else Format.of(precision)
    given, fallback = checked_types(types, graph.names), graph.fallback if model_wide is None else {}

    def settings(name: str) -> dict[str, Any]:
        return {**fallback.get(name, {}), **graph.types.get(name, {}), **given.get(name, {})}

    first = Input(
        size=graph.input_size, result=_input_format(settings(INPUT), model_wide), allow_overflow=allow_input_overflow
    )
    layers = [_typed_layer(each, settings(each.name), model_wide, bias_last=bias_last) for each in graph.layers]
    return Network(first, layers, classifies=graph.classifies)


def checked_types(types: Types | FilePath | None, names: list[str]) -> Types:
    """A user's types, or those of a JSON file. Refuses any that do not map these layers to mappings."""
    if isinstance(types, str | PathLike):
        with reading(types, f"not valid JSON; write it like {_EXAMPLE}", ValueError, RecursionError):
            given = json.loads(Path(types).read_bytes(), object_pairs_hook=_without_repeats)
    else:
        given = {} if types is None else types
    if not isinstance(given, Mapping) or not all(isinstance(each, Mapping) for each in given.values()):
        raise InputError(f"types must map each layer's name to its formats and settings, like {_EXAMPLE}")
    if unknown := [name for name in given if name not in names]:
        raise InputError(f"types names the layer {unknown[0]!r}, but the layers are {', '.join(map(repr, names))}")
    return given


def _input_format(given: Mapping[str, Any], precision: Format | None) -> Format:
    """The format of the network's input."""
    with blame(f"layer {INPUT!r}"):
        return Format.of(_arguments(given, {"result": True}, ["result"], ["result"], precision)["result"])


def _typed_layer(layer: FloatLayer, given: Mapping[str, Any], precision: Format | None, *, bias_last: bool) -> Layer:
    """Builds a layer. As in hls4ml, `precision` fills results, parameters and accumulators, but not tables."""
    fields = [each for each in dataclasses.fields(layer.kind) if each.name not in (*FROM_THE_MODEL, *layer.structure)]
    is_format = {each.name: each.type in (Format, Format | None) for each in fields}
    required = [each.name for each in fields if each.default is dataclasses.MISSING or each.name in layer.reals]
    defaults = {"bias_last": bias_last} if "bias_last" in is_format else {}
    with blame(f"layer {layer.name!r}"):
        arguments = _arguments({**defaults, **given}, is_format, required, [*required, "accum"], precision)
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
            arguments[key] = Format.of(value) if is_format[key] else value
    if missing := [role for role in required if role not in arguments]:
        raise InputError(
            f"no format is given for its {', '.join(missing)}; give a model-wide precision "
            "(--precision 'ap_fixed<16,6>'), or set it in types"
        )
    return arguments


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise InputError(f"{repeated[0]!r} is given twice; keep one entry")
    return dict(pairs)
