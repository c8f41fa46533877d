"""Walks a Keras architecture, and passes each layer to its handler."""

import json
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fpga_models.errors import InputError
from fpga_models.network.inputs import INPUT
from hwfault.importers.builder import Builder, handling
from hwfault.importers.files import MALFORMED, FilePath, reading
from hwfault.importers.graph import FloatGraph
from hwfault.importers.hdf5 import open_hdf5
from hwfault.importers.keras_import.files import find_parts, read_weights
from hwfault.importers.keras_import.layers import HANDLERS, KerasLayer

_DAMAGED = "not a complete Keras model; it may be truncated or of another format, so save it again"


def read_keras(path: FilePath, weights: FilePath | None = None) -> FloatGraph:
    """Reads a Sequential or Functional model of one input and one output."""
    with reading(path, _DAMAGED, *MALFORMED, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        model, source = find_parts(Path(path), Path(weights) if weights else None)
        config = model["config"] if isinstance(model["config"], dict) else {"layers": model["config"]}
        if "layers" not in config:
            raise InputError("a subclassed model keeps its layers in code; build it as Sequential or Functional")
        layers = {each["config"]["name"]: each for each in config["layers"]}
        if len(layers) != len(config["layers"]):
            raise InputError("two of its layers have one name; rename one")
        if not layers:
            raise InputError("it has no layers; build the model before saving it")
        _refuse_unsupported(layers)
        with open_hdf5(source) as file:
            arrays = read_weights(file, [(name, each["class_name"]) for name, each in layers.items()])
        return _read_layers(config, layers, arrays)


def _read_layers(config: dict[str, Any], layers: dict[str, Any], weights: dict[str, list[Any]]) -> FloatGraph:
    inputs = [name for name, each in layers.items() if each["class_name"] == "InputLayer"]
    first, computed = next(iter(layers.values()))["config"], [name for name in layers if name not in inputs]
    start = inputs[0] if inputs else ""
    if "output_layers" in config:
        outputs, sources = list(_references(config["output_layers"])), {n: _sources(n, layers[n]) for n in computed}
    else:
        outputs, sources = computed[-1:], {n: [before] for n, before in zip(computed, [start, *computed], strict=False)}
    if len(inputs) > 1 or len(outputs) != 1:
        raise InputError(f"the model has {len(inputs)} inputs and {len(outputs)} outputs; save it with one of each")
    shape = (first.get("batch_input_shape") or first.get("batch_shape") or config["build_input_shape"])[1:]
    if not (shape and all(isinstance(length, int) and length > 0 for length in shape)):
        raise InputError(f"its input has shape {tuple(shape)}; save it with all axes fixed but the batch")

    channels_first = any(each["config"].get("data_format") == "channels_first" for each in layers.values())
    builder = Builder(shape, channels_first=channels_first, taken=layers)
    readers = Counter(source for own in sources.values() for source in own)
    tensors = {start: replace(builder.input, shared=readers[start] > 1)}
    for name in computed:
        kind, own = layers[name]["class_name"], builder.new_name(name) if name == INPUT else name
        with handling(f"layer {name!r} ({kind})"):
            layer = KerasLayer(own, layers[name]["config"], [tensors[n] for n in sources[name]], weights[name], builder)
            tensor = HANDLERS[kind](layer)
            if layer.weights:
                raise InputError("it has more arrays of weights than it uses; give the file that was saved with it")
        tensors[name] = replace(tensor, shared=tensor.shared or readers[name] > 1)
    graph = builder.finish(tensors[outputs[0]])
    graph.input_name = start or None
    graph.unlike_hls4ml = {name: reason for name in computed if (reason := _unlike_hls4ml(layers[name]))}
    graph.reshapes = [name for name in computed if layers[name]["class_name"] == "Reshape"]
    return graph


def _unlike_hls4ml(layer: dict[str, Any]) -> str | None:
    kind, config = layer["class_name"], layer["config"]
    if np.max(config.get("dilation_rate") or 1) > 1:
        return "ignores its dilation_rate"
    if kind == "ReLU" and config.get("negative_slope"):
        return "ignores its negative_slope"
    casts = kind == "Permute" or (kind == "Activation" and config["activation"] == "linear")
    return "makes it a layer with a cast of its own" if casts else None


def _sources(name: str, layer: dict[str, Any]) -> list[str]:
    if len(layer["inbound_nodes"]) != 1:
        raise InputError(f"layer {name!r} is called {len(layer['inbound_nodes'])} times; give each call its own layer")
    if '"training": true' in json.dumps(layer["inbound_nodes"]):
        raise InputError(f"layer {name!r} is called with training=True; save the model without that")
    return list(_references(layer["inbound_nodes"]))


def _references(tree: Any) -> Iterator[str]:
    """The layer names of each [name, node, tensor] in nested lists, as both Keras 2 and Keras 3 write them."""
    if isinstance(tree, list) and len(tree) > 2 and isinstance(tree[0], str):
        yield tree[0]
    elif isinstance(tree, list | dict):
        for each in tree.values() if isinstance(tree, dict) else tree:
            yield from _references(each)


def _refuse_unsupported(layers: dict[str, Any]) -> None:
    first_of_each: dict[str, str] = {}
    for name, layer in layers.items():
        if layer["class_name"] not in (*HANDLERS, "InputLayer"):
            first_of_each.setdefault(layer["class_name"], name)
    if "Lambda" in first_of_each:
        raise InputError(f"layer {first_of_each['Lambda']!r} is a Lambda, whose code is never run; use built-in layers")
    if first_of_each:
        found = ", ".join(f"{kind} (layer {name!r})" for kind, name in first_of_each.items())
        raise InputError(f"unsupported layer: {found}. Save a model that uses only {', '.join(HANDLERS)}")
