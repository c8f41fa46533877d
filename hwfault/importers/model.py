"""`load`: a model file and formats to a network."""

from pathlib import Path
from typing import Any

from fpga_models.arithmetic.format import FormatLike
from fpga_models.errors import InputError
from fpga_models.network.graph import Network
from fpga_models.network.layers.softmax import Softmax
from hwfault.importers.files import FilePath
from hwfault.importers.graph import FloatGraph
from hwfault.importers.hardened import read_hardened
from hwfault.importers.hwf import NETWORK, SUFFIX, contents_of, read_network
from hwfault.importers.types import Types, typed_network
from hwfault.precision.fitting import ANY_FORMAT, needs_formats, profiled_network

_KERAS, _PICKLES = (".json", ".h5", ".hdf5", ".keras"), (".pt", ".pth", ".pkl", ".pickle", ".ckpt", ".joblib")


def load(
    path: FilePath,
    precision: "FormatLike | None" = None,
    *,
    types: Types | FilePath | None = None,
    data: Any = None,
    weights: FilePath | None = None,
    bias_last: bool = False,
    allow_input_overflow: bool = False,
    channels: str | None = None,
) -> Any:
    """Reads an ONNX, QONNX, Keras or .hwf model as a bit-accurate fixed-point `Network`, or the memory in it.

    Args:
        precision: The model-wide format, for every input, parameter, accumulator and result that neither the file nor
            `types` gives one.
        types: Formats and settings by layer name, or the path of a JSON file of them; or hls4ml's configuration.
            The input layer is "input".
        data: Inputs. With no `precision` and no `types`, the formats that the file lacks are chosen to hold them.
        weights: A Keras model's file of weights, if it is not the one beside it.
        bias_last: Add each dense layer's bias after its result cast, as hls4ml's ONNX front end does.
        allow_input_overflow: Cast inputs that do not fit the input format, instead of refusing them.
        channels: "first" or "last": where the data has its channels, if its shape does not tell.

    Example:
        >>> from hwfault.assets import DIGITS_CLASSIFIER
        >>> load(DIGITS_CLASSIFIER, "ap_fixed<16,6>", types={"fc1": {"weight": "ap_fixed<8,2>"}})
        <Network: input[64] -> fc1[32] -> relu1[32] -> fc2[16] -> relu2[16] -> fc3[10] -> softmax[10]>
    """
    kind, hardened = contents_of(path)
    if hardened:
        if types is not None or bias_last or weights:
            raise InputError(f"{path} is hardened for the formats that it has; change the original, and harden that")
        return read_hardened(
            path, lambda inner: load(inner, allow_input_overflow=allow_input_overflow, channels=channels)
        )
    if kind != NETWORK:
        from hwfault.memory.files import read_memory

        if bias_last or allow_input_overflow or weights or channels or data is not None:
            raise InputError(
                f"{path} holds a {kind}, which has no biases, input format or channels; leave those options out"
            )
        return read_memory(path, kind, precision, types)
    options: dict[str, Any] = {
        "bias_last": bias_last,
        "allow_input_overflow": allow_input_overflow,
        "channels": channels,
    }
    return open_network(path, weights, precision, types, data, **options)[1]


def open_network(
    path: FilePath,
    weights: FilePath | None,
    precision: Any,
    types: Any,
    data: Any,
    *,
    logits: bool = False,
    **options: Any,
) -> tuple[FloatGraph, Network, bool]:
    """A file's layers, its network, and whether the formats were chosen from `data`. The arguments are `load`'s.

    Where only the `logits` will be used, `types` need not give the final softmax a format.
    """
    if Path(path).suffix.lower() == SUFFIX and all(each is None for each in (weights, precision, types)):
        graph, network = read_network(path)
        if not (any(options.values()) or needs_formats(graph)):  # Nothing overrides the file, so it is built once.
            return graph, network, False
    else:
        graph = read_model(path, weights)
    if logits and types is not None and (last := graph.layers[-1]).kind is Softmax:
        graph.fallback[last.name] = {"result": ANY_FORMAT, **graph.fallback.get(last.name, {})}
    if precision is None and types is None and data is not None and needs_formats(graph):
        return graph, profiled_network(graph, data, **options), True
    return graph, typed_network(graph, precision, types, **options), False


def read_model(path: FilePath, weights: FilePath | None = None) -> FloatGraph:
    """The layers in a model file, by its ending. ONNX and h5py are slow to import, so each loads only when needed."""
    suffix = Path(path).suffix.lower()
    if suffix in _KERAS:
        from hwfault.importers.keras_import.reader import read_keras

        return read_keras(path, weights)
    if suffix in _PICKLES:
        raise InputError(f"{path} is a pickle, which can run any code and is never read; export the model to ONNX")
    if weights is not None:
        raise InputError(f"{path} holds its own weights; a separate file of them is for Keras models only")
    if suffix == SUFFIX:
        return read_network(path)[0]
    from hwfault.importers.onnx_import.reader import read_onnx

    return read_onnx(path)
