"""A graph as an ONNX file: the float model for any tool, with the formats as metadata for this one."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fpga_models.errors import InputError
from fpga_models.network.inputs import INPUT
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.pointwise import BatchNorm, ReLU, Sigmoid, Tanh
from fpga_models.network.layers.softmax import Softmax
from hwfault.importers.graph import FloatGraph
from hwfault.importers.hwf import with_version
from hwfault.importers.onnx_import.reader import ANNOTATIONS

_OPERATORS = {
    Dense: "Gemm",
    BatchNorm: "BatchNormalization",
    ReLU: "Relu",
    Sigmoid: "Sigmoid",
    Tanh: "Tanh",
    Softmax: "Softmax",
}


def check_operators(graph: FloatGraph) -> None:
    """Refuses a graph that other tools would compute differently."""
    for layer in graph.layers:
        if layer.kind not in _OPERATORS or layer.structure.keys() - {"inputs_first"} or graph.input_layout:
            raise InputError(
                f"only flat networks of standard layers are written as ONNX, and {layer.name!r}, "
                f"a {layer.kind.__name__}, is not part of one; save it as .hwf"
            )


def write_onnx(graph: FloatGraph, path: Path) -> None:
    """Writes float32 tensors, or float64 ones if any parameter needs more bits."""
    check_operators(graph)
    reals = [values for layer in graph.layers for values in layer.reals.values()]
    dtype = np.dtype(np.float32 if all((each.astype(np.float32) == each).all() for each in reals) else np.float64)
    nodes, tensors, size = [], [], graph.input_size
    for layer in graph.layers:
        constants, attributes = dict(layer.reals), dict[str, float]()
        if layer.kind is Dense:
            attributes["transB"] = int(not layer.structure.get("inputs_first"))
            size = constants["weight"].shape[1 - int(attributes["transB"])]
            # A column of biases comes from a model that had the batch on the other axis.
            constants |= {"bias": bias.ravel()} if len(bias := constants.get("bias", np.zeros(0))) > 1 else {}
        elif layer.kind is BatchNorm:
            constants |= {"mean": np.zeros(size), "variance": np.ones(size)}
            attributes["epsilon"] = 0.0
        named = {f"{layer.name}.{role}": values.astype(dtype) for role, values in constants.items()}
        tensors += [numpy_helper.from_array(values, name) for name, values in named.items()]
        operands = [*layer.sources, *named]
        nodes.append(helper.make_node(_OPERATORS[layer.kind], operands, [layer.name], layer.name, **attributes))  # type: ignore[arg-type]
    first, last = (
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), ["N", count])
        for name, count in ((INPUT, graph.input_size), (graph.layers[-1].name, size))
    )
    model = helper.make_model_gen_version(
        helper.make_graph(nodes, path.stem, [first], [last], tensors), opset_imports=[helper.make_opsetid("", 13)]
    )
    helper.set_model_props(model, {ANNOTATIONS: with_version(graph.annotations())})
    onnx.save(model, path, format="protobuf")
