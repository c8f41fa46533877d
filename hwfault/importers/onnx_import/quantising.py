"""QONNX's quantisers, and ONNX's QuantizeLinear and DequantizeLinear."""

import re
from collections.abc import Callable

import numpy as np
import onnx

from fpga_models.errors import InputError
from hwfault.importers.builder import Tensor
from hwfault.importers.onnx_import.node import Coded, Node, Value
from hwfault.importers.quantisers import Constant, Grid

QONNX_DOMAINS = "qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas"
_ROUNDINGS = {
    "ROUND": "RND_CONV",
    "HALF_EVEN": "RND_CONV",
    "HALF_UP": "RND_INF",
    "HALF_DOWN": "RND_ZERO",
    "FLOOR": "TRN",
    "DOWN": "TRN_ZERO",
    "ROUND_TO_ZERO": "TRN_ZERO",
}


def _apply(node: Node, grid: Grid) -> Tensor | Constant:
    x = node.value()
    return grid.constant(x.values) if isinstance(x, Constant) else node.builder.quantiser(node.name, x, grid)


def _check_zero_point(node: Node) -> None:
    if node.has(2) and node.array(2).any():
        raise InputError("its zero point is not 0, so it is not a fixed-point format; quantise symmetrically")


def _quant(node: Node) -> Value:
    _check_zero_point(node)
    bits, given = np.unique(node.array(3)), node.attributes
    mode, signed = given.get("rounding_mode", "ROUND").upper(), bool(given.get("signed", 1))
    if len(bits) != 1 or bits[0] % 1:
        raise InputError(f"its bit width must be one whole number, not {bits.tolist()}")
    if bits[0] == 1 and signed:
        return _bipolar(node)
    if mode not in _ROUNDINGS:
        raise InputError(f"no fixed-point format rounds by {mode}; use one of {', '.join(_ROUNDINGS)}")
    if "narrow" not in given:
        raise InputError("it does not say whether it is narrow; export the model again")
    narrow = bool(given["narrow"])
    return _apply(node, Grid.of(node.array(1), int(bits[0]), signed=signed, narrow=narrow, rounding=_ROUNDINGS[mode]))


def _bipolar(node: Node) -> Value:
    return _apply(node, Grid.signs(node.array(1)))


def _integer_grid(node: Node, dtype: np.dtype) -> Grid:
    _check_zero_point(node)
    if not (found := re.fullmatch(r"(u?)int(\d+)", dtype.name)):
        raise InputError(f"{dtype.name} is not a fixed-point format; quantise to integers")
    return Grid.of(node.array(1), int(found[2]), signed=not found[1])


def _quantize(node: Node) -> Value:
    declared = onnx.helper.tensor_dtype_to_np_dtype(node.attributes.get("output_dtype") or onnx.TensorProto.UINT8)
    dtype = node.array(2).dtype if node.has(2) else declared
    grid = _integer_grid(node, dtype)
    y = _apply(node, grid)
    return Coded(y, grid.step) if isinstance(y, Tensor) else Constant((y.values / grid.step).astype(dtype))


def _dequantize(node: Node) -> Value:
    if not isinstance(x := node.inputs[0], Coded):
        grid = _integer_grid(node, node.array(0).dtype)
        if word := node.constant(0).format:
            grid = Grid.of(grid.step, word.width, signed=word.signed)
        return grid.constant(node.array(0).astype(float) * grid.step)
    _check_zero_point(node)
    if (node.array(1) != x.step).any():
        raise InputError("its scale is not that of its QuantizeLinear; make them equal, and multiply afterwards")
    return x.reals


def narrows(node: Node) -> bool:
    """Whether it clips a quantiser's integers, which is how Brevitas exports a word of fewer than 8 bits."""
    if node.operator != "Clip" or not node.has(0):
        return False
    x = node.inputs[0]
    return isinstance(x, Coded) or (isinstance(x, Constant) and x.values.dtype in (np.int8, np.uint8))


def narrowed(node: Node) -> Value:
    """Those integers in the word that the limits describe."""
    x, (low, high) = node.inputs[0], (int(node.array(position).item()) for position in (1, 2))
    if high < 1 or (high + 1).bit_count() != 1 or low not in (0, -high, -high - 1):
        raise InputError(f"its limits, {low} and {high}, are not those of a word; clip after the DequantizeLinear")
    step = x.step if isinstance(x, Coded) else 1
    grid = Grid.of(step, high.bit_length() + (low < 0), signed=low < 0, narrow=low == -high)
    if isinstance(x, Coded):
        return x._replace(reals=node.builder.quantiser(node.name, x.reals, grid))
    return Constant(node.array(0).clip(low, high), grid.format)


QONNX: dict[str, Callable[[Node], Value]] = {"Quant": _quant, "IntQuant": _quant, "BipolarQuant": _bipolar}
LINEAR: dict[str, Callable[[Node], Value]] = {"QuantizeLinear": _quantize, "DequantizeLinear": _dequantize}
