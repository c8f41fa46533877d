"""ONNX files to layers, with one small handler per operator."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from fpga_models.errors import InputError, blame
from fpga_models.network.inputs import INPUT
from fpga_models.network.layers.base import Layer, Reals
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.pointwise import BatchNorm, ReLU, Sigmoid, Tanh
from fpga_models.network.layers.softmax import Softmax
from hwfault.importers.files import MALFORMED, FilePath, reading
from hwfault.importers.graph import FloatGraph, FloatLayer
from hwfault.importers.hwf import versioned

ANNOTATIONS = "hwfault"  # the metadata entry that holds the formats of a network that hwfault saved


@dataclass(frozen=True)
class _Signal:
    """A tensor that depends on the input: a layer's result, shaped (batch, size) unless `transposed`."""

    layer: str
    size: int
    transposed: bool = False
    shared: bool = False  # more than one node reads it


_Value = _Signal | NDArray[Any]


@dataclass(frozen=True)
class _Node:
    """A node with its inputs resolved, and the layers made so far."""

    name: str
    inputs: list[_Value]
    attributes: dict[str, Any]
    layers: list[FloatLayer]
    fixed_batch: int

    def signal(self, position: int = 0) -> _Signal:
        value = self._input(position)
        if not isinstance(value, _Signal):
            raise InputError(f"its input {position} is a constant; fold constants before export")
        return value

    def constant(self, position: int) -> Reals:
        value = self._input(position)
        if isinstance(value, _Signal):
            raise InputError(f"its input {position} is computed from the data, but only a constant is supported there")
        return value if value.dtype == np.float64 else value.astype(np.float32)

    def add(self, kind: type[Layer], source: _Signal, reals: dict[str, Reals], **structure: Any) -> _Signal:
        self.layers.append(FloatLayer(kind, self.name, (source.layer,), reals, structure))
        return _Signal(self.name, source.size, source.transposed)

    def _input(self, position: int) -> _Value:
        if position >= len(self.inputs):
            raise InputError(f"it has only {len(self.inputs)} inputs; export the model again")
        return self.inputs[position]


def read_onnx(path: FilePath) -> FloatGraph:
    """Reads a model whose input is (batch, features), whatever batch size the file fixes."""
    damaged = "not a complete ONNX model; it may be truncated or of another format, so export it to ONNX again"
    with reading(path, damaged, DecodeError, *MALFORMED, onnx.checker.ValidationError):
        model = onnx.load(path, format="protobuf")
        if not (model.graph.node and model.opset_import):
            raise InputError(damaged)
        graph = _read_graph(model.graph)
        for entry in model.metadata_props:
            if entry.key == ANNOTATIONS:
                graph.annotate(versioned(entry.value))
        return graph


def _read_graph(graph: onnx.GraphProto) -> FloatGraph:
    nodes = dict(zip(_layer_names(graph), graph.node, strict=True))
    _refuse_unsupported(nodes)
    values: dict[str, _Value] = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    inputs = [each for each in graph.input if each.name not in values]
    if len(inputs) != 1 or len(graph.output) != 1:
        raise InputError(
            f"the model has {len(inputs)} inputs and {len(graph.output)} outputs; export it with one of each"
        )
    shape = [each.dim_value for each in inputs[0].type.tensor_type.shape.dim]
    if len(shape) != 2 or shape[1] < 1:
        shown = tuple(length or "?" for length in shape)
        raise InputError(f"its input has shape {shown}; export it with the shape (batch, features), features fixed")
    values[inputs[0].name] = _Signal(INPUT, shape[1])

    readers = Counter([graph.output[0].name, *(name for node in graph.node for name in node.input)])
    layers: list[FloatLayer] = []
    for name, node in nodes.items():
        with blame(f"node {name!r} ({node.op_type})"):
            if missing := [each for each in node.input if each and each not in values]:
                raise InputError(f"nothing before it defines its input {missing[0]!r}; export the model again")
            if len(list(filter(None, node.output))) != 1:
                raise InputError("it must have one output; export the model in inference mode")
            attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
            operands = [values[each] for each in node.input if each]
            value = _HANDLERS[node.op_type](_Node(name, operands, attributes, layers, shape[0]))
        if isinstance(value, _Signal) and readers[node.output[0]] > 1:
            value = replace(value, shared=True)
        values[node.output[0]] = value

    output = values.get(graph.output[0].name)
    if not (isinstance(output, _Signal) and layers and output.layer == layers[-1].name):
        raise InputError(
            f"the output {graph.output[0].name!r} is not the result of the last layer; remove unused nodes"
        )
    if output.transposed:
        raise InputError("the output is (features, batch); export it as (batch, features)")
    return FloatGraph(shape[1], layers)


def _layer_names(graph: onnx.GraphProto) -> list[str]:
    """Each node's own name; `<op>_<index>` if it has none, or shares it with another node or the input."""
    uses = Counter(["", INPUT, *(node.name for node in graph.node)])
    names = []
    for index, node in enumerate(graph.node):
        name = node.name
        if uses[name] > 1:
            name = f"{node.op_type}_{index}"
            while uses[name]:
                name += "_"
        names.append(name)
    return names


def _refuse_unsupported(nodes: dict[str, onnx.NodeProto]) -> None:
    first_of_each: dict[str, str] = {}
    for name, node in nodes.items():
        operator = node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"
        if operator not in _HANDLERS:
            first_of_each.setdefault(operator, name)
    if first_of_each:
        found = ", ".join(f"{operator} (node {name!r})" for operator, name in first_of_each.items())
        raise InputError(f"unsupported operator: {found}. Export a model that uses only {', '.join(_HANDLERS)}")


def _matrix_product(node: _Node) -> _Signal:
    """Gemm and MatMul, with the data on either side."""
    side = 0 if node.inputs and isinstance(node.inputs[0], _Signal) else 1
    x, weights = node.signal(side), node.constant(1 - side)
    flips = [bool(node.attributes.get(name)) for name in ("transA", "transB")]
    if (x.transposed != flips[side]) != bool(side):
        raise InputError("it sums over the batch, not over the features; check the model's transposes")
    if weights.ndim != 2:
        raise InputError(f"its weights must form a matrix, but have shape {weights.shape}")
    inputs_first = flips[1 - side] == bool(side)
    reals = {"weight": weights * node.attributes.get("alpha", 1)}
    result = node.add(Dense, x, reals, inputs_first=inputs_first)
    result = replace(result, size=weights.shape[inputs_first], transposed=bool(side))
    if len(node.inputs) > 2:
        reals["bias"] = _biases(node.constant(2), result) * node.attributes.get("beta", 1)
    return result


def _add(node: _Node) -> _Signal:
    side = 0 if node.inputs and isinstance(node.inputs[0], _Signal) else 1
    x, biases = node.signal(side), node.constant(1 - side)
    layer = next((each for each in node.layers if each.name == x.layer), None)
    if layer is None or layer.kind is not Dense or "bias" in layer.reals or x.shared:
        raise InputError("an Add is supported only as the bias of the MatMul before it; fold it into a bias")
    layer.reals["bias"] = _biases(biases, x)
    return x


def _biases(values: Reals, of: _Signal) -> Reals:
    if values.size == 1 and of.size > 1:
        return np.full(of.size, values.flat[0])
    if values.shape not in ([(of.size, 1)] if of.transposed else [(of.size,), (1, of.size)]) and values.size > 1:
        raise InputError(f"its bias has shape {values.shape}, which is not one value for each of {of.size} nodes")
    return np.atleast_1d(values)


def _batch_norm(node: _Node) -> _Signal:
    x, (gamma, beta, mean, variance) = node.signal(), (node.constant(n).astype(np.float32) for n in range(1, 5))
    if node.attributes.get("training_mode"):
        raise InputError("it is in training mode; export the model in inference mode")
    # Some Keras exporters wrap the node in Transposes that put the batch where ONNX expects channels. Constants for
    # each feature then have only one possible meaning, unless the batch is as large as the layer.
    if x.transposed and node.fixed_batch == x.size > 1:
        raise InputError("it normalises along the batch, not the features; remove the Transposes around it")
    if any(each.shape != (x.size,) for each in (gamma, beta, mean, variance)):
        raise InputError(f"its constants must each have one value for each of {x.size} features")
    variance = variance + np.float32(node.attributes.get("epsilon", 1e-5))
    if not (variance > 0).all():
        raise InputError("a variance plus epsilon is not positive; check the trained statistics")
    scale = gamma / np.sqrt(variance)
    return node.add(BatchNorm, x, {"scale": scale, "bias": beta - scale * mean})


def _softmax(node: _Node) -> _Signal:
    x = node.signal()
    if node.attributes.get("axis", 1) not in ((0, -2) if x.transposed else (1, -1)):
        raise InputError("it normalises along the batch, not the features; set its axis to the features")
    return node.add(Softmax, x, {})


def _activation(kind: type[Layer], node: _Node) -> _Signal:
    return node.add(kind, node.signal(), {})


def _identity(node: _Node) -> _Value:
    return node.signal() if not node.inputs else node.inputs[0]


def _transpose(node: _Node) -> _Value:
    value, order = _identity(node), node.attributes.get("perm")
    if not isinstance(value, _Signal):
        return value.transpose(order)
    if order not in (None, [0, 1], [1, 0]):
        raise InputError(f"its perm {order} does not fit a (batch, features) tensor")
    return replace(value, transposed=value.transposed == (order == [0, 1]))


def _constant(node: _Node) -> NDArray[Any]:
    (value,) = node.attributes.values()
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.array(value, np.float32)


_HANDLERS: dict[str, Callable[[_Node], _Value]] = {
    "Gemm": _matrix_product,
    "MatMul": _matrix_product,
    "Add": _add,
    "BatchNormalization": _batch_norm,
    "Relu": partial(_activation, ReLU),
    "Sigmoid": partial(_activation, Sigmoid),
    "Tanh": partial(_activation, Tanh),
    "Softmax": _softmax,
    "Transpose": _transpose,
    "Identity": _identity,
    "Constant": _constant,
}
