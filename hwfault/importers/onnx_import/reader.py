"""Reads an ONNX file, and passes each node to its handler."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from fpga_models.errors import InputError
from fpga_models.network.inputs import INPUT
from hwfault.importers.builder import Builder, Tensor, handling
from hwfault.importers.files import MALFORMED, FilePath, reading
from hwfault.importers.graph import FloatGraph
from hwfault.importers.hwf import versioned
from hwfault.importers.limits import check_count, file_beside
from hwfault.importers.onnx_import.constants import FOLDED, fold, is_constant
from hwfault.importers.onnx_import.layers import LAYERS
from hwfault.importers.onnx_import.node import Node, Value, array_of
from hwfault.importers.onnx_import.quantising import LINEAR, QONNX, QONNX_DOMAINS, narrowed, narrows
from hwfault.importers.onnx_import.views import VIEWS, rearranged
from hwfault.importers.quantisers import Constant

ANNOTATIONS = "hwfault"  # the metadata entry that holds the formats of a network that hwfault saved
_STANDARD = "", "ai.onnx"
_SIDE_OUTPUTS = "Dropout", "MaxPool"  # whose mask or indices may be left unread
_HANDLERS: dict[str, Callable[[Node], Value]] = {**LAYERS, **dict.fromkeys(VIEWS, rearranged), **LINEAR, **QONNX}


def read_onnx(path: FilePath) -> FloatGraph:
    """Reads a model of one input and one output, whatever batch size the file fixes."""
    damaged = "not a complete ONNX model; it may be truncated or of another format, so export it to ONNX again"
    with reading(path, damaged, DecodeError, *MALFORMED, onnx.checker.ValidationError):
        check_count("bytes", Path(path).stat().st_size)
        model = onnx.load(path, format="protobuf", load_external_data=False)
        if not (model.graph.node and model.opset_import):
            raise InputError(damaged)
        _load_external_data(model, Path(path))
        graph = _read_graph(model.graph, max(each.version for each in model.opset_import if each.domain in _STANDARD))
        for entry in model.metadata_props:
            if entry.key == ANNOTATIONS:
                graph.annotate(versioned(entry.value))
        return graph


def _load_external_data(model: onnx.ModelProto, path: Path) -> None:
    tensors = [*model.graph.initializer, *(each.t for node in model.graph.node for each in node.attribute)]
    check_count("constants", sum(math.prod(each.dims) for each in tensors))
    size = 0
    for tensor in filter(onnx.external_data_helper.uses_external_data, tensors):
        place = onnx.external_data_helper.ExternalDataInfo(tensor)
        whole = file_beside(path, place.location).stat().st_size
        check_count("bytes", size := size + (place.length or whole))
        onnx.external_data_helper.load_external_data_for_tensor(tensor, str(path.parent))
        tensor.data_location = onnx.TensorProto.DEFAULT


def _read_graph(graph: onnx.GraphProto, opset: int) -> FloatGraph:
    nodes = dict(zip(_layer_names(graph), graph.node, strict=True))
    values: dict[str, Value] = {each.name: Constant(onnx.numpy_helper.to_array(each)) for each in graph.initializer}
    _refuse_unsupported(nodes, set(values))
    inputs = [each for each in graph.input if each.name not in values]
    if len(inputs) != 1 or len(graph.output) != 1:
        raise InputError(
            f"the model has {len(inputs)} inputs and {len(graph.output)} outputs; export it with one of each"
        )
    shape = [each.dim_value for each in inputs[0].type.tensor_type.shape.dim]
    if len(shape) < 2 or min(shape[1:]) < 1:
        shown = tuple(length or "?" for length in shape)
        raise InputError(f"its input has shape {shown}; export it with the batch first, and all other axes fixed")
    builder = Builder(shape[1:], channels_first=_has_channels_first(graph, shape), taken=nodes)
    readers = Counter(
        [graph.output[0].name, *(n for node in graph.node if node.op_type != "Shape" for n in node.input)]
    )
    values[inputs[0].name] = replace(builder.input, shared=readers[inputs[0].name] > 1)

    held = 0
    for name, proto in nodes.items():
        with handling(f"node {name!r} ({proto.op_type})"):
            if missing := [each for each in proto.input if each and each not in values]:
                raise InputError(f"nothing before it defines its input {missing[0]!r}; export the model again")
            spare = [
                each for each in proto.output[1:] if each and (readers[each] or proto.op_type not in _SIDE_OUTPUTS)
            ]
            if spare or not proto.output:
                raise InputError("it must have one output; export the model in inference mode")
            attributes = {each.name: _attribute(each) for each in proto.attribute}
            node = Node(name, proto.op_type, list(map(values.get, proto.input)), attributes, builder, opset, shape[0])
            value = _result(node, proto, held)
            check_count("intermediate values", held := held + _new_values(node, value))
        if isinstance(value, Tensor) and readers[proto.output[0]] > 1:
            value = replace(value, shared=True)
        values[proto.output[0]] = value

    if not isinstance(output := values.get(graph.output[0].name), Tensor):
        raise InputError(f"the output {graph.output[0].name!r} is not the real result of a layer; export it as one")
    return builder.finish(output)


def _result(node: Node, proto: onnx.NodeProto, held: int) -> Value:
    if narrows(node):
        return narrowed(node)
    return fold(node, proto, held) if is_constant(node) else _HANDLERS[node.operator](node)


def _new_values(node: Node, result: Value) -> int:
    """The memory that a node's result takes, unless it is a view of the node's input."""
    array, source = array_of(result), next(iter(node.inputs), None)
    return 0 if source and np.may_share_memory(array, array_of(source)) else array.size


def _attribute(attribute: onnx.AttributeProto) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    return value.decode() if isinstance(value, bytes) else value


def _has_channels_first(graph: onnx.GraphProto, shape: list[int]) -> bool:
    """A guess: ONNX's own order, unless the model starts by transposing from the other one, or has no windows."""
    rank = len(shape)
    for node in graph.node:
        if node.op_type == "Conv" or node.op_type.endswith("Pool"):
            return True
        if node.op_type == "Transpose" and [0, rank - 1, *range(1, rank - 1)] in map(_attribute, node.attribute):
            return False
    return rank > 3 and shape[1] <= shape[-1]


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


def _refuse_unsupported(nodes: dict[str, onnx.NodeProto], constants: set[str]) -> None:
    first_of_each: dict[str, str] = {}
    for name, node in nodes.items():
        known = node.domain in _STANDARD or (node.domain in QONNX_DOMAINS and node.op_type in QONNX)
        operator = node.op_type if known else f"{node.domain}.{node.op_type}"
        if constant := operator == "Shape" or constants.issuperset(filter(None, node.input)):
            constants.update(node.output)
        if operator not in _HANDLERS and not (constant and operator in FOLDED):
            first_of_each.setdefault(operator, name)
    if first_of_each:
        found = ", ".join(f"{operator} (node {name!r})" for operator, name in first_of_each.items())
        raise InputError(f"unsupported operator: {found}. Export a model that uses only {', '.join(_HANDLERS)}")
