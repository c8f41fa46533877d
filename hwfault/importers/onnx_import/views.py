"""The ONNX operators that only rearrange, be it a tensor's words or a constant's values."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from fpga_models.errors import InputError
from hwfault.importers.builder import Tensor
from hwfault.importers.onnx_import.node import Coded, Node, Value
from hwfault.importers.windows import padded, repeated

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
    if node.attributes.get("mode", "constant") != "constant" or np.any(node.setting("value", 2, 0)):
        raise InputError("only padding with zeros is supported")
    axes, pairs = node.setting("axes", 3, range(array.ndim)), [(0, 0)] * array.ndim
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        pairs[axis] = before, after
    return padded(array, pairs) if _is_data(node) else padded(array, pairs, 0)


def _slice(node: Node, array: Array) -> Array:
    starts, ends, slices = node.setting("starts", 1), node.setting("ends", 2), [slice(None)] * array.ndim
    axes, steps = node.setting("axes", 3, range(len(starts))), node.setting("steps", 4, [1] * len(starts))
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        slices[axis] = slice(max(start, -array.shape[axis]), end, step)
    if not (kept := array[tuple(slices)]).size:
        raise InputError("it keeps nothing of one input; slice the features, not the batch")
    return kept


def _resize(node: Node, array: Array) -> Array:
    given = node.attributes
    origin = given.get("coordinate_transformation_mode", "half_pixel")
    rounding = given.get("nearest_mode", "round_prefer_floor")
    centred = origin in ("half_pixel", "pytorch_half_pixel") and rounding.startswith("round")
    repeats = given.get("mode", "nearest") == "nearest" and (centred or (origin, rounding) == ("asymmetric", "floor"))
    if not repeats or "axes" in given or given.get("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise InputError("only upsampling that repeats each pixel is supported; use the mode 'nearest'")
    if not node.has(3):
        return repeated(array, node.array(1 if node.opset < 11 else 2).tolist())
    batch, *sizes = node.array(3).tolist()
    return repeated(array, np.divide([1 if batch == node.fixed_batch else batch, *sizes], array.shape).tolist())


def _cast(node: Node, array: Array) -> Array:
    if isinstance(node.inputs[0], Coded) or node.attributes["to"] not in (TensorProto.FLOAT, TensorProto.DOUBLE):
        raise InputError("only a cast of real data to float or double is supported; use a quantiser to round")
    return array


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
    "Slice": _slice,
    "Resize": _resize,
    "Cast": _cast,
    "Dropout": _dropout,
    "Identity": lambda _, array: array,
}
