"""Matches a configuration's entries to a model's layers, and to those that only hls4ml has."""

import re
from dataclasses import dataclass

from fpga_models.errors import InputError
from fpga_models.network.layers.base import Layer
from fpga_models.network.layers.convolution import Conv
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.limiters import LeakyReLU, Quantiser
from fpga_models.network.layers.pointwise import BatchNorm, ReLU, Sigmoid, Tanh
from fpga_models.network.layers.softmax import Softmax
from fpga_models.network.layers.windows import Add, Concat, Pool
from hwfault.importers.graph import FloatGraph, FloatLayer
from hwfault.importers.hls4ml_config.settings import PYTORCH, Entry, Precision, Settings

UNNAMED_INPUT = "input1"  # as hls4ml calls that of a Keras file with no input layer
_CLASS_OF: dict[type[Layer], str] = {
    Dense: "Dense",
    BatchNorm: "BatchNormalization",
    LeakyReLU: "ParametrizedActivation",
    Softmax: "Softmax",
    Add: "Merge",
    Concat: "Concatenate",
    **dict.fromkeys((ReLU, Sigmoid, Tanh, Quantiser), "Activation"),
}


@dataclass(frozen=True)
class Names:
    """How a configuration names a model.

    Attributes:
        input: The input's name in the configuration.
        generated: Every layer has the entry that hls4ml writes for it, so a layer without one does not exist.
        reshapes: The result formats that its Flatten and Reshape layers may have.
    """

    input: str
    generated: bool
    reshapes: list[Precision]


def match_names(graph: FloatGraph, settings: Settings) -> Names:
    """Refuses an entry that matches no layer, unless it cannot change the bits."""
    layers = [each.name.lower() for each in graph.layers if not is_copy(each)]
    aliases = ["x", "input_1"] if settings.front_end == PYTORCH else [] if graph.input_name else [UNNAMED_INPUT]
    candidates = [name.lower() for name in (graph.input_name or "", *aliases) if name.lower() not in layers]
    first = next((name for name in candidates if name in settings.by_name), "")
    entries = [settings.by_name.get(name, Entry()) for name in (first, *layers)]
    generated = all("trace" in each.values and each.precisions for each in entries)
    linear = [f"{each.name.lower()}_linear" for each in graph.layers if issubclass(each.kind, Dense)]
    reshapes = []
    for name, entry in settings.by_name.items():
        if name in (first, *layers, *linear) or (not entry.precisions and entry.values.keys() <= {"trace"}):
            continue
        passes_on = generated and entry.precisions == {"result": None} and entry.values.keys() == {"trace"}
        if not (passes_on or re.fullmatch(r"flatten(_\d+)?", name)):
            raise InputError(
                f"LayerName has {entry.name!r}, but the layers are {', '.join(map(repr, graph.names[1:]))}; "
                "use their names, and leave the result of a layer that only rearranges words at 'auto'"
            )
        reshapes.append(settings.precision(name, "Reshape", "result"))
    return Names(first, generated, reshapes if generated or reshapes else [settings.precision("", "Reshape", "result")])


def is_copy(layer: FloatLayer) -> bool:
    """Whether an importer added it to rearrange words."""
    return layer.kind is Concat and len(layer.sources) == 1


def classes_of(layer: FloatLayer, settings: Settings, names: Names) -> list[str]:
    """The classes that hls4ml may give a layer. The graph does not tell a global pool from one of a single window."""
    if layer.kind in _CLASS_OF:
        return [_CLASS_OF[layer.kind]]
    if not issubclass(layer.kind, Conv | Pool):
        raise InputError(f"hls4ml's form of a {layer.kind.__name__} is not modelled; give types by layer instead")
    layout = layer.sums_layout if layer.kind is Conv else None
    shape = layer.structure.get("shape", ())
    if len(shape) not in (2, 3):
        raise InputError("hls4ml's windows are modelled in one or two dimensions only")
    rank = f"{len(shape) - 1}D"
    if layout:
        if len(layer.weight_axes) == 2 or len(layer.structure["reads"]) * layout.channels != layout.size:
            raise InputError(
                "hls4ml's grouped and depthwise convolutions, and its dense layers on images, are not modelled; "
                "give types by layer instead"
            )
        return [f"Conv{rank}"]
    entry = settings.by_name.get(layer.name.lower(), Entry())
    pixels = shape[1:] if layer.structure.get("channels_first") else shape[:-1]
    if max(pixels) > 1 or (names.generated and "ConvImplementation" in entry.values):
        return [f"Pooling{rank}"]
    # For a back end, hls4ml writes a ConvImplementation for every pool that is not global.
    others = (each.values for each in settings.by_name.values())
    if names.generated and "ReuseFactor" in entry.values and any("ConvImplementation" in each for each in others):
        return [f"GlobalPooling{rank}"]
    return [f"GlobalPooling{rank}", f"Pooling{rank}"]
