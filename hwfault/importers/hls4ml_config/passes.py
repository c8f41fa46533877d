"""hls4ml's changes to a graph before it infers formats: batch-norms fold, and linear activations stay as casts."""

from dataclasses import replace

from fpga_models.errors import InputError, blame
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.limiters import Clip, LeakyReLU, Quantiser
from fpga_models.network.layers.pointwise import BatchNorm, ReLU, TableActivation
from fpga_models.network.layers.softmax import Softmax
from hwfault.importers.folding import folded, obstacle_to_folding
from hwfault.importers.graph import FloatGraph, FloatLayer
from hwfault.importers.hls4ml_config.names import Names, classes_of
from hwfault.importers.hls4ml_config.settings import KERAS_2, Precision, Settings

_FUSED = "relu", "sigmoid", "tanh", "softmax", "leaky_relu", "quantized_relu", "quantized_bits"
_ABSORB_CASTS = Dense, BatchNorm, ReLU, LeakyReLU, TableActivation, Softmax


def with_norms_folded(graph: FloatGraph, settings: Settings, names: Names) -> FloatGraph:
    """Folds each batch-norm that follows sums whose result is "auto". Refuses what else hls4ml merges there."""
    layers = {each.name: each for each in graph.layers}
    automatic: dict[str, str] = {}  # For a layer, the one whose "auto" result gives its words.
    for layer in layers.values():
        with blame(f"layer {layer.name!r}"):
            if _result(layer, settings, names) is None:
                automatic[layer.name] = layer.name
            if not (parent := layers.get(layer.sources[0])):
                continue
            if layer.kind is Quantiser and graph.types[layer.name]["result"].signed:
                _check_cast_is_kept(parent, automatic.get(parent.name), settings, names)
            if layer.kind is not BatchNorm or parent.name not in automatic:
                continue
            if parent.kind is BatchNorm:
                raise InputError(f"hls4ml merges it with {parent.name!r}, which is not modelled; use one batch-norm")
            if not obstacle_to_folding(graph, layer):
                graph, automatic[layer.name] = folded(graph, layer.name), parent.name
    return graph


def with_linear_casts(graph: FloatGraph, settings: Settings, names: Names) -> FloatGraph:
    """The Keras 2 front end follows sums by `<layer>_linear`, which casts again unless their result is "auto"."""
    for layer in [each for each in graph.layers if issubclass(each.kind, Dense)]:
        name = f"{layer.name}_linear"
        with blame(f"layer {layer.name!r}"):
            own, cast = _result(layer, settings, names), settings.precision(name, "Activation", "result")
            if (
                own in (None, cast or settings.default)
                or name in graph.names
                or not _has_linear(graph, layer, settings, names)
            ):
                continue
        layout = {key: value for key, value in layer.structure.items() if key in ("shape", "channels_first")}
        layers = [
            replace(each, sources=tuple(name if s == layer.name else s for s in each.sources)) for each in graph.layers
        ]
        layers.insert(graph.names.index(layer.name), FloatLayer(Clip, name, (layer.name,), structure=layout))
        graph = replace(graph, layers=layers)
    return graph


def _check_cast_is_kept(parent: FloatLayer, automatic: str | None, settings: Settings, names: Names) -> None:
    """To hls4ml a quantized_bits is a linear activation, which it removes after a result that is "auto"."""
    linear = f"{parent.name}_linear"
    may_exist = issubclass(parent.kind, Dense) and (linear.lower() in settings.by_name or not names.generated)
    if not automatic and may_exist and settings.precision(linear, "Activation", "result") is None:
        automatic = linear
    if automatic and issubclass(parent.kind, _ABSORB_CASTS):
        raise InputError(f"hls4ml drops this quantiser while the result of {automatic!r} is 'auto'; give that a format")


def _result(layer: FloatLayer, settings: Settings, names: Names) -> Precision:
    return settings.precision(layer.name, classes_of(layer, settings, names)[0], "result")


def _has_linear(graph: FloatGraph, layer: FloatLayer, settings: Settings, names: Names) -> bool:
    name = f"{layer.name}_linear"
    if name.lower() in settings.by_name:
        return True
    if names.generated or settings.front_end not in (None, KERAS_2):
        return False
    if settings.front_end == KERAS_2 and not any(f"{layer.name}_{each}" in graph.names for each in _FUSED):
        return True
    raise InputError(
        f"the configuration does not show whether hls4ml casts its result again, in a layer {name!r}; under LayerName, "
        f"give {name!r} the Precision that it has in the firmware, or that of {layer.name!r} if there is no such layer"
    )
