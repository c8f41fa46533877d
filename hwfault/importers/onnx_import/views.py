"""The ONNX operators that only rearrange, be it a tensor's words or a constant's values."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpga_models.errors import InputError
from hwfault.importers.builder import Tensor
from hwfault.importers.onnx_import.node import Coded, Node, Value
from hwfault.importers.windows import padded

Array = NDArray[Any]


def rearranged(node: Node) -> Value:
    """Applies one of `VIEWS`."""
    value, view = node.inputs[0] if node.has(0) else node.value(), VIEWS[node.operator]
    if isinstance(value, Coded):
        return value._replace(reals=value.reals.arranged(view(node, value.reals.rows)))
    value = node.value()
    if isinstance(value, Tensor):
        return value.arranged(view(node, value.rows))
    return value._replace(values=view(node, value.values))


def _is_data(node: Node) -> bool:
    return isinstance(node.inputs[0], Tensor | Coded)


def _transpose(node: Node, array: Array) -> Array:
    order = node.attributes.get("perm")
    if order is not None and sorted(order) != list(range(array.ndim)):
        raise InputError(f"its perm {order} does not fit a tensor of {array.ndim} axes")
    return array.transpose(order)


def _reshape(node: Node, array: Array) -> Array:
    shape = [array.shape[axis] if length == 0 else length for axis, length in enumerate(node.setting("shape", 1))]
    if _is_data(node) and shape[0] == node.fixed_batch:
        shape[0] = 1
    return array.reshape(shape)


def _flatten(node: Node, array: Array) -> Array:
    return array.reshape(math.prod(array.shape[: node.attributes.get("axis", 1)]), -1)


def _squeeze(node: Node, array: Array) -> Array:
    axes = node.setting("axes", 1)
    if axes is None:
        keeps_batch = _is_data(node) and node.fixed_batch != 1
        axes = [axis for axis, length in enumerate(array.shape) if length == 1 and axis >= keeps_batch]
    return array.squeeze(tuple(axes))


def _pad(node: Node, array: Array) -> Array:
    pads = node.setting("pads", 1)
    if node.attributes.get("mode", "constant") != "constant" or np.any(node.setting("value", 2, 0)) or node.has(3):
        raise InputError("only padding with zeros, given for every axis, is supported")
    pairs = list(zip(pads[: array.ndim], pads[array.ndim :], strict=True))
    return padded(array, pairs) if _is_data(node) else padded(array, pairs, 0)


def _dropout(node: Node, array: Array) -> Array:
    if node.setting("training_mode", 2):
        raise InputError("it is in training mode; export the model in inference mode")
    return array


VIEWS: dict[str, Callable[[Node, Array], Array]] = {
    "Transpose": _transpose,
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": lambda node, array: np.expand_dims(array, tuple(np.ravel(node.setting("axes", 1)))),
    "Pad": _pad,
    "Dropout": _dropout,
    "Identity": lambda _, array: array,
}
