"""Nodes that do not depend on the data, evaluated by ONNX's own reference implementation."""

import math

import numpy as np
import onnx

from fpga_models.errors import InputError
from hwfault.importers.limits import check_count
from hwfault.importers.onnx_import.node import Node, array_of
from hwfault.importers.quantisers import Constant

# Operators that take a time in proportion to their result, and always give the same one.
FOLDED = frozenset({
    "Abs", "Add", "Cast", "CastLike", "Ceil", "Clip", "Concat", "Constant", "ConstantOfShape", "Div", "Equal", "Exp",
    "Expand", "Floor", "Gather", "Greater", "Less", "Log", "Max", "Min", "Mod", "Mul", "Neg", "Not", "Pow", "Range",
    "Reciprocal", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum", "Relu", "Round", "Shape",
    "Sigmoid", "Sign", "Slice", "Sqrt", "Sub", "Tanh", "Tile", "Where",
})  # fmt: skip
_FAILURES = RuntimeError, onnx.shape_inference.InferenceError, onnx.defs.SchemaError, onnx.checker.ValidationError


def is_constant(node: Node) -> bool:
    """Whether the node can be folded."""
    return node.operator == "Shape" or (
        node.operator in FOLDED and all(isinstance(each, Constant | None) for each in node.inputs)
    )


def fold(node: Node, proto: onnx.NodeProto, held: int) -> Constant:
    """The node's result, beside `held` other values. A tensor's shape is that for a batch of one."""
    if node.operator == "Constant":
        (value,) = node.attributes.values()
        if isinstance(value, onnx.TensorProto):
            return Constant(onnx.numpy_helper.to_array(value))
        return Constant(np.array(value, np.int64 if "int" in next(iter(node.attributes)) else np.float32))
    from onnx.reference import ReferenceEvaluator  # slow to import

    arrays = {name: array_of(each) for name, each in zip(proto.input, node.inputs, strict=True) if each}
    if any(each.dtype.hasobject for each in arrays.values()):
        raise InputError("it reads text; export a model that holds only numbers")
    tensors = {name: onnx.numpy_helper.from_array(each, name) for name, each in arrays.items()}
    types = {name: onnx.helper.make_tensor_type_proto(each.data_type, each.dims) for name, each in tensors.items()}
    try:
        schema, opsets = onnx.defs.get_schema(node.operator, node.opset), [onnx.helper.make_opsetid("", node.opset)]
        result = onnx.shape_inference.infer_node_outputs(schema, proto, types, tensors, opset_imports=opsets)
        inferred = result[proto.output[0]].tensor_type
        if not (inferred.HasField("shape") and all(each.HasField("dim_value") for each in inferred.shape.dim)):
            raise InputError("the size of its result cannot be known ahead; fold constants before export")
        size = math.prod(each.dim_value for each in inferred.shape.dim)
        check_count("constants", size)
        check_count("intermediate values", held + size)
        with np.errstate(all="ignore"):
            return Constant(np.asarray(ReferenceEvaluator(proto, opsets={"": node.opset}).run(None, arrays)[0]))  # type: ignore[index]
    except _FAILURES as error:
        raise InputError(f"it cannot be evaluated ({error}); fold constants before export") from None
