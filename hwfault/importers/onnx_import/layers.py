"""The ONNX operators that compute."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from fpga_models.errors import InputError
from fpga_models.network.layers.base import Layer
from fpga_models.network.layers.limiters import Clip, LeakyReLU
from fpga_models.network.layers.pointwise import ReLU, Sigmoid, Tanh
from fpga_models.network.layers.windows import AveragePool, MaxPool, Pool
from hwfault.importers.builder import Tensor
from hwfault.importers.onnx_import.node import Node
from hwfault.importers.quantisers import Constant
from hwfault.importers.windows import Window

_UNLIMITED = 1e38  # exporters write the largest float32 for "no limit"


def _data_side(node: Node) -> int:
    return 0 if isinstance(node.value(0), Tensor) else 1


def _scaled(constant: Constant, factor: float) -> Constant:
    if factor == 1:
        return constant
    if constant.format:
        raise InputError("it scales a quantised constant; fold that factor into the quantiser's scale")
    return constant._replace(values=constant.values * factor)


def _matrix_product(node: Node) -> Tensor:
    """Gemm and MatMul, with the data on either side."""
    side = _data_side(node)
    x, weight = node.tensor(side), _scaled(node.constant(1 - side), node.attributes.get("alpha", 1))
    flips = [bool(node.attributes.get(name)) for name in ("transA", "transB")]
    if node.operator == "Gemm" and x.rows.ndim > 2:  # Early opsets flatten it.
        x = x.arranged(x.rows.reshape(len(x.rows), -1))
    rows = x.rows.swapaxes(-1, -2) if flips[side] != bool(side) and x.rows.ndim > 1 else x.rows
    y = node.builder.dense(node.name, x.arranged(rows), weight, inputs_first=flips[1 - side] == bool(side))
    y = y.arranged(y.rows.swapaxes(-1, -2)) if side and y.rows.ndim > 1 else y
    if node.has(2):
        _add_bias(node, y, _scaled(node.constant(2), node.attributes.get("beta", 1)))
    return y


def _add_bias(node: Node, y: Tensor, bias: Constant) -> None:
    if not node.builder.add_bias(y, bias):
        raise InputError(f"its bias has shape {bias.values.shape}, which is not one value for each node")


def _window(node: Node, size: list[int]) -> Window:
    rank, given = len(size), node.attributes
    pads = given.get("pads") or [0] * 2 * rank
    padding = {
        "NOTSET": list(zip(pads[:rank], pads[rank:], strict=True)),
        "VALID": [(0, 0)] * rank,
        "SAME_UPPER": "same",
        "SAME_LOWER": "same_lower",
    }[given.get("auto_pad") or "NOTSET"]
    steps = (given.get(name) or [1] * rank for name in ("strides", "dilations"))
    if given.get("ceil_mode") and given.get("auto_pad") == "VALID":
        raise InputError("runtimes disagree on ceil_mode with auto_pad=VALID; give its pads instead")
    return Window(size, *steps, padding, True, bool(given.get("count_include_pad")), bool(given.get("ceil_mode")))  # type: ignore[call-arg,arg-type]


def _convolution(node: Node) -> Tensor:
    weight = node.constant(1)
    filters, _, *size = weight.values.shape
    axes, groups = (0, *range(2, 2 + len(size)), 1), node.attributes.get("group", 1)
    y = node.builder.convolution(
        node.name, node.tensor(), weight, axes, _window(node, size), filters=filters, groups=groups
    )
    if node.has(2):
        _add_bias(node, y.arranged(np.moveaxis(y.rows, 1, -1)), node.constant(2))
    return y


def _pool(kind: type[Pool], node: Node) -> Tensor:
    return node.builder.pool(kind, node.name, node.tensor(), _window(node, node.attributes["kernel_shape"]))


def _global_pool(kind: type[Pool], node: Node) -> Tensor:
    return node.builder.global_pool(kind, node.name, node.tensor(), channels_first=True, keep_axes=True)


def _reduce(kind: type[Pool], node: Node) -> Tensor:
    """A global pool, as PyTorch and TensorFlow export it."""
    x = node.tensor()
    rank = x.rows.ndim
    axes = sorted(axis % rank for axis in node.setting("axes", 1) or ())
    if not axes or axes not in (list(range(2, rank)), list(range(1, rank - 1))):
        raise InputError("only a reduction over all pixels of each channel is supported; use a global pool")
    keep_axes = bool(node.attributes.get("keepdims", 1))
    return node.builder.global_pool(kind, node.name, x, channels_first=axes[0] == 2, keep_axes=keep_axes)


def _operands(node: Node) -> tuple[Tensor, Constant]:
    if "axis" in node.attributes:
        raise InputError("it broadcasts in the manner of opset 6; export the model with a later opset")
    side = _data_side(node)
    x, constant = node.tensor(side), node.constant(1 - side)
    return x.arranged(x.rows[(None,) * (constant.values.ndim - x.rows.ndim)]), constant


def _add(node: Node) -> Tensor:
    positions = range(len(node.inputs))
    if len(node.inputs) != 2 or all(isinstance(node.value(each), Tensor) for each in positions):
        return node.builder.add(node.name, [node.tensor(each) for each in positions])
    x, bias = _operands(node)
    return x if node.builder.add_bias(x, bias) else node.builder.elementwise(node.name, x, bias=bias)


def _subtract(node: Node) -> Tensor:
    x, constant = _operands(node)
    if _data_side(node):
        return node.builder.elementwise(node.name, x, scale=Constant(-np.ones_like(constant.values)), bias=constant)
    return node.builder.elementwise(node.name, x, bias=_scaled(constant, -1))


def _multiply(node: Node) -> Tensor:
    x, scale = _operands(node)
    return node.builder.elementwise(node.name, x, scale=scale)


def _divide(node: Node) -> Tensor:
    """As in hls4ml, a product with the reciprocal."""
    divisor, (x, _) = node.array(1), _operands(node)
    if not divisor.all():
        raise InputError("it divides by zero; check the model's constants")
    if divisor.dtype.kind in "iu":
        raise InputError("it divides integers, which rounds; cast the data to float first")
    return node.builder.elementwise(node.name, x, scale=Constant(1 / divisor.astype(np.result_type(divisor, "f"))))


def _batch_norm(node: Node) -> Tensor:
    x, constants = node.tensor(), [node.array(n) for n in range(1, 5)]
    if node.attributes.get("training_mode"):
        raise InputError("it is in training mode; export the model in inference mode")
    # Some Keras exporters wrap the node in Transposes that put the batch where ONNX expects channels. Constants for
    # each feature then have only one possible meaning, unless the batch is as large as the layer.
    transposed = x.rows.shape == (x.rows.size, 1)
    if transposed and node.fixed_batch == x.rows.size > 1:
        raise InputError("it normalises along the batch, not the features; remove the Transposes around it")
    return node.builder.batch_norm(node.name, x, int(not transposed), constants, node.attributes.get("epsilon", 1e-5))


def _softmax(node: Node) -> Tensor:
    x, flattens = node.tensor(), node.opset < 13
    axis = node.attributes.get("axis", 1 if flattens else -1)
    size = math.prod(x.rows.shape[axis:]) if flattens else x.rows.shape[axis]
    if flattens and axis % x.rows.ndim == 0 and x.rows.ndim > 1 and node.fixed_batch != 1:
        size = 1  # It would span the batch.
    return node.builder.softmax(node.name, x, size)


def _activation(kind: type[Layer], node: Node) -> Tensor:
    return node.builder.pointwise(kind, node.name, node.tensor())


def _leaky_relu(node: Node) -> Tensor:
    slope = Constant(np.array(node.attributes.get("alpha", 0.01), np.float32))
    return node.builder.pointwise(LeakyReLU, node.name, node.tensor(), param=slope)


def _clip(node: Node) -> Tensor:
    limits = (np.asarray(node.setting(name, n, np.inf)).item() for name, n in (("min", 1), ("max", 2)))
    low, high = (None if abs(each) > _UNLIMITED else float(each) for each in limits)
    return node.builder.pointwise(Clip, node.name, node.tensor(), low=low, high=high)


def _concatenate(node: Node) -> Tensor:
    parts = [node.tensor(each) for each in range(len(node.inputs))]
    return node.builder.concatenate(node.name, parts, node.attributes["axis"])


LAYERS: dict[str, Callable[[Node], Tensor]] = {
    "Gemm": _matrix_product,
    "MatMul": _matrix_product,
    "Conv": _convolution,
    "MaxPool": partial(_pool, MaxPool),
    "AveragePool": partial(_pool, AveragePool),
    "GlobalMaxPool": partial(_global_pool, MaxPool),
    "GlobalAveragePool": partial(_global_pool, AveragePool),
    "ReduceMax": partial(_reduce, MaxPool),
    "ReduceMean": partial(_reduce, AveragePool),
    "Add": _add,
    "Sum": _add,
    "Sub": _subtract,
    "Mul": _multiply,
    "Div": _divide,
    "Concat": _concatenate,
    "BatchNormalization": _batch_norm,
    "Relu": partial(_activation, ReLU),
    "LeakyRelu": _leaky_relu,
    "Clip": _clip,
    "Sigmoid": partial(_activation, Sigmoid),
    "Tanh": partial(_activation, Tanh),
    "Softmax": _softmax,
}
