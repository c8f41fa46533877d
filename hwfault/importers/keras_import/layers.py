"""One small handler per Keras layer."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpga_models.errors import InputError
from fpga_models.network.layers.base import Layer
from fpga_models.network.layers.limiters import Clip, LeakyReLU
from fpga_models.network.layers.pointwise import ReLU, Sigmoid, Tanh
from fpga_models.network.layers.windows import AveragePool, MaxPool, Pool
from hwfault.importers.builder import Builder, Tensor
from hwfault.importers.keras_import.qkeras import grid_of, is_quantiser, name_and_settings
from hwfault.importers.quantisers import Constant
from hwfault.importers.windows import Pads, Window, padded, repeated

_PLAIN: dict[str, type[Layer]] = {"relu": ReLU, "sigmoid": Sigmoid, "tanh": Tanh}
_LEAKY_SLOPE = 0.2  # of the activation "leaky_relu"


@dataclass(frozen=True)
class KerasLayer:
    """A layer with its inputs resolved. Its handler takes arrays from the front of `weights`."""

    name: str
    config: dict[str, Any]
    inputs: list[Tensor]
    weights: list[NDArray[Any]]
    builder: Builder

    @property
    def x(self) -> Tensor:
        """Its only input."""
        if len(self.inputs) != 1:
            raise InputError(f"it must have one input, not {len(self.inputs)}")
        return self.inputs[0]

    @property
    def channels_first(self) -> bool:
        """Its `data_format`."""
        return bool(self.config.get("data_format") == "channels_first")

    def take(self, role: str) -> Constant:
        """The next array, through the quantiser of this role if there is one."""
        if not self.weights:
            raise InputError(f"the weights have no {role} for it; give the file that was saved with this architecture")
        values, quantiser = self.weights.pop(0), self.config.get(f"{role}_quantizer")
        return grid_of(quantiser, kernel=role != "bias").constant(values) if quantiser else Constant(values)


def _activated(layer: KerasLayer, name: str, x: Tensor, spec: Any) -> Tensor:
    function, builder = name_and_settings(spec)[0], layer.builder
    if is_quantiser(function):
        return builder.quantiser(name, x, grid_of(spec))
    if kind := _PLAIN.get(function):
        return builder.pointwise(kind, name, x)
    if function == "softmax":
        return builder.softmax(name, x, x.rows.shape[-1])
    if function == "relu6":
        return builder.pointwise(Clip, name, x, low=0.0, high=6.0)
    if function == "leaky_relu":
        return builder.pointwise(LeakyReLU, name, x, param=Constant(np.array(_LEAKY_SLOPE)))
    if function != "linear":
        raise InputError(
            f"its activation {function} is not supported; use linear, relu, relu6, leaky_relu, sigmoid, tanh, softmax, "
            "quantized_bits, quantized_relu or binary"
        )
    return x


def _finished(layer: KerasLayer, sums: Tensor, nodes: int) -> Tensor:
    """Adds a layer's bias and its activation, which hls4ml names `<layer>_<activation>`."""
    by_channel = sums.arranged(np.moveaxis(sums.rows, 1, -1)) if layer.channels_first else sums
    if by_channel.rows.shape[-1] != nodes:
        raise InputError(f"it has {nodes} nodes, and its weights {by_channel.rows.shape[-1]}; give the right weights")
    if layer.config.get("use_bias", True) and not layer.builder.add_bias(by_channel, layer.take("bias")):
        raise InputError("its bias is not one value for each node")
    spec = layer.config.get("activation") or "linear"
    return _activated(layer, layer.builder.new_name(f"{layer.name}_{name_and_settings(spec)[0]}"), sums, spec)


def _dense(layer: KerasLayer) -> Tensor:
    sums = layer.builder.dense(layer.name, layer.x, layer.take("kernel"), inputs_first=True)
    return _finished(layer, sums, layer.config["units"])


def _window(layer: KerasLayer, size_key: str) -> Window:
    size = np.ravel(layer.config[size_key]).tolist()
    strides = np.ravel(layer.config.get("strides") or size).tolist()
    dilations = np.ravel(layer.config.get("dilation_rate") or [1] * len(size)).tolist()
    paddings: dict[str, Pads | str] = {
        "same": "same",
        "valid": [(0, 0)] * len(size),
        "causal": [((size[0] - 1) * dilations[0], 0)],
    }
    return Window(size, strides, dilations, paddings[layer.config["padding"].lower()], layer.channels_first)


def _convolution(layer: KerasLayer, *, depthwise: bool = False) -> Tensor:
    weight, window = layer.take("depthwise" if depthwise else "kernel"), _window(layer, "kernel_size")
    (*size, channels, last), rank = weight.values.shape, len(window.size)
    if layer.config.get("mask") is not None:
        raise InputError("its weights are masked; multiply the mask into them, and save the model without it")
    if size != list(window.size) or last != layer.config.get("depth_multiplier" if depthwise else "filters", 1):
        raise InputError(f"its weights, of shape {weight.values.shape}, do not fit its settings; give the right file")
    if depthwise:
        axes, filters, groups = (rank, rank + 1, *range(rank)), channels * last, channels
    else:
        axes, filters, groups = (rank + 1, *range(rank + 1)), layer.config["filters"], layer.config.get("groups", 1)
    sums = layer.builder.convolution(layer.name, layer.x, weight, axes, window, filters=filters, groups=groups)
    return _finished(layer, sums, filters)


def _pool(kind: type[Pool], layer: KerasLayer) -> Tensor:
    return layer.builder.pool(kind, layer.name, layer.x, _window(layer, "pool_size"))


def _global_pool(kind: type[Pool], layer: KerasLayer) -> Tensor:
    keep_axes = layer.config.get("keepdims", False)
    return layer.builder.global_pool(
        kind, layer.name, layer.x, channels_first=layer.channels_first, keep_axes=keep_axes
    )


def _batch_norm(layer: KerasLayer) -> Tensor:
    axis = np.array(layer.config.get("axis", -1)).item()
    ones = np.ones(layer.x.rows.shape[axis], np.float32)
    gamma = layer.take("gamma").values if layer.config.get("scale", True) else ones
    beta = layer.take("beta").values if layer.config.get("center", True) else 0 * ones
    constants = gamma, beta, layer.take("mean").values, layer.take("variance").values
    return layer.builder.batch_norm(layer.name, layer.x, axis, constants, layer.config["epsilon"])


def _relu(layer: KerasLayer) -> Tensor:
    high, slope = layer.config.get("max_value"), layer.config.get("negative_slope")
    if layer.config.get("threshold") or (slope and high is not None):
        raise InputError("a threshold, or a slope together with a max_value, is not supported")
    if slope:
        return _leaky_relu(layer)
    if high is None:
        return layer.builder.pointwise(ReLU, layer.name, layer.x)
    return layer.builder.pointwise(Clip, layer.name, layer.x, low=0.0, high=float(high))


def _leaky_relu(layer: KerasLayer) -> Tensor:
    slope = layer.config["alpha" if "alpha" in layer.config else "negative_slope"]
    return layer.builder.pointwise(LeakyReLU, layer.name, layer.x, param=Constant(np.array(slope, float)))


def _rescaling(layer: KerasLayer) -> Tensor:
    scale, bias = np.broadcast_arrays(*(np.array(layer.config[key], np.float32) for key in ("scale", "offset")))
    return layer.builder.elementwise(layer.name, layer.x, scale=Constant(scale), bias=Constant(bias))


def _by_axis(layer: KerasLayer, spatial: list[Any], neutral: Any) -> list[Any]:
    """A setting for each spatial axis, with `neutral` for the batch and the channels."""
    return [neutral, neutral, *spatial] if layer.channels_first else [neutral, *spatial, neutral]


def _margins(layer: KerasLayer, key: str) -> Pads:
    return _by_axis(layer, np.reshape(layer.config[key], (-1, 2)).tolist(), (0, 0))


def _zero_padding(layer: KerasLayer) -> Tensor:
    return layer.x.arranged(padded(layer.x.rows, _margins(layer, "padding")))


def _cropping(layer: KerasLayer) -> Tensor:
    rows = layer.x.rows
    axes = list(zip(rows.shape, _margins(layer, "cropping"), strict=True))
    if any(min(cuts) < 0 or sum(cuts) >= length for length, cuts in axes):
        raise InputError(f"its cropping, {layer.config['cropping']}, does not fit its input, {rows.shape[1:]}")
    return layer.x.arranged(rows[tuple(slice(before, length - after) for length, (before, after) in axes)])


def _upsampling(layer: KerasLayer) -> Tensor:
    if layer.config.get("interpolation", "nearest") != "nearest":
        raise InputError("only upsampling that repeats each pixel is supported; use interpolation='nearest'")
    return layer.x.arranged(repeated(layer.x.rows, _by_axis(layer, np.ravel(layer.config["size"]).tolist(), 1)))


def _flatten(layer: KerasLayer) -> Tensor:
    return layer.x.arranged((np.moveaxis(layer.x.rows, 1, -1) if layer.channels_first else layer.x.rows).reshape(1, -1))


def _activation(layer: KerasLayer) -> Tensor:
    return _activated(layer, layer.name, layer.x, layer.config["activation"])


def _softmax(layer: KerasLayer) -> Tensor:
    return layer.builder.softmax(layer.name, layer.x, layer.x.rows.shape[np.array(layer.config.get("axis", -1)).item()])


Handler = Callable[[KerasLayer], Tensor]
_BY_RANK: dict[str, Handler] = {
    "Conv": _convolution,
    "QConv": _convolution,
    "DepthwiseConv": partial(_convolution, depthwise=True),
    "QDepthwiseConv": partial(_convolution, depthwise=True),
    "MaxPooling": partial(_pool, MaxPool),
    "AveragePooling": partial(_pool, AveragePool),
    "GlobalMaxPooling": partial(_global_pool, MaxPool),
    "GlobalAveragePooling": partial(_global_pool, AveragePool),
    "ZeroPadding": _zero_padding,
    "Cropping": _cropping,
    "UpSampling": _upsampling,
    "SpatialDropout": lambda layer: layer.x,
}
HANDLERS: dict[str, Handler] = {
    "Dense": _dense,
    "QDense": _dense,
    **{f"{kind}{rank}D": handler for kind, handler in _BY_RANK.items() for rank in (1, 2)},
    "BatchNormalization": _batch_norm,
    "Activation": _activation,
    "QActivation": _activation,
    "ReLU": _relu,
    "LeakyReLU": _leaky_relu,
    "Softmax": _softmax,
    "Rescaling": _rescaling,
    "Add": lambda layer: layer.builder.add(layer.name, layer.inputs),
    "Concatenate": lambda layer: layer.builder.concatenate(layer.name, layer.inputs, layer.config.get("axis", -1)),
    "Flatten": _flatten,
    "Reshape": lambda layer: layer.x.arranged(layer.x.rows.reshape(1, *layer.config["target_shape"])),
    "Permute": lambda layer: layer.x.arranged(layer.x.rows.transpose(0, *layer.config["dims"])),
    **dict.fromkeys(("Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise"), lambda layer: layer.x),
}
