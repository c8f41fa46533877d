"""`load`: a model file and formats to a network."""

from pathlib import Path
from typing import Any

from fpga_models.arithmetic.format import FormatLike
from fpga_models.errors import InputError
from hwfault.importers.files import FilePath
from hwfault.importers.graph import FloatGraph
from hwfault.importers.hwf import NETWORK, SUFFIX, kind_of, read_graph
from hwfault.importers.types import Types, typed_network


def load(
    path: FilePath,
    precision: "FormatLike | None" = None,
    *,
    types: Types | FilePath | None = None,
    bias_last: bool = False,
    allow_input_overflow: bool = False,
) -> Any:
    """Reads an ONNX or .hwf model as a bit-accurate fixed-point `Network`, or as the memory that it holds.

    Args:
        precision: The model-wide format, for every input, parameter, accumulator and result that neither the file nor
            `types` gives one.
        types: Formats and settings by layer name, or the path of a JSON file of them. The input layer is "input".
        bias_last: Add each dense layer's bias after its result cast, as hls4ml's ONNX front end does.
        allow_input_overflow: Cast inputs that do not fit the input format, instead of refusing them.

    Example:
        >>> from hwfault.assets import DIGITS_CLASSIFIER
        >>> load(DIGITS_CLASSIFIER, "ap_fixed<16,6>", types={"fc1": {"weight": "ap_fixed<8,2>"}})
        <Network: input[64] -> fc1[32] -> relu1[32] -> fc2[16] -> relu2[16] -> fc3[10] -> softmax[10]>
    """
    if (kind := kind_of(path)) != NETWORK:
        from hwfault.memory.files import read_memory

        if bias_last or allow_input_overflow:
            raise InputError(f"{path} holds a {kind}, which has no biases and no input format; leave those options out")
        return read_memory(path, kind, precision, types)
    graph = read_model(path)
    return typed_network(graph, precision, types, bias_last=bias_last, allow_input_overflow=allow_input_overflow)


def read_model(path: FilePath) -> FloatGraph:
    """The layers in a model file."""
    if Path(path).suffix.lower() == SUFFIX:
        return read_graph(path)
    from hwfault.importers.onnx_graph import read_onnx  # ONNX is slow to import

    return read_onnx(path)
