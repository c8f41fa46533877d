"""Workload C, LeNet-5 on 28x28 in the formats of M, and the NumPy loop that an engineer would write for it."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from bench.peers import wrap
from fpga_models.network.layers.pointwise import ReLU
from fpga_models.network.layers.windows import MaxPool
from hwfault import Format, Network
from hwfault.importers.builder import Builder
from hwfault.importers.quantisers import Constant
from hwfault.importers.types import typed_network
from hwfault.importers.windows import Window

WEIGHT, ACTIVATION, ACCUM = Format(8, 1), Format(8, 3), Format(32, 20)
_SHAPES = (6, 1, 5, 5), (16, 6, 5, 5), (120, 256), (84, 120), (10, 84)
_BLOCK = 50  # inputs that stay in cache


class LeNet:
    """Seeded random codes. One input in 100 spans the whole input range."""

    def __init__(self, inputs: int = 1000) -> None:
        rng, nearest = np.random.default_rng(2024), Format(8, 1, rounding="RND").quantize
        x = rng.random((inputs, 1, 28, 28))
        x[::100] = rng.uniform(-4, 4, x[::100].shape)
        self.codes = ACTIVATION.quantize(x)
        self.weights = [nearest(rng.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)) for shape in _SHAPES]
        self.biases = [nearest(rng.normal(0, 0.1, shape[0])) for shape in _SHAPES]
        self._floats = self.codes.astype(np.float32)

    def network(self) -> Network:
        builder, types = Builder((1, 28, 28), channels_first=True, taken=()), {}
        x, (ones, unpadded) = builder.input, ((1, 1), [(0, 0)] * 2)
        for n, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            name, weight = f"sums{n}", Constant(WEIGHT.real(weights), WEIGHT)
            types[name] = {"accum": ACCUM}
            if weights.ndim == 4:
                window = Window((5, 5), ones, ones, unpadded, True)
                x = builder.convolution(name, x, weight, (0, 2, 3, 1), window, filters=len(weights), groups=1)
                builder.add_bias(x, Constant(WEIGHT.real(biases)[:, None, None], WEIGHT))
                x = builder.pool(MaxPool, f"pool{n}", x, Window((2, 2), (2, 2), ones, unpadded, True))
            else:
                x = builder.dense(name, x.arranged(x.rows.reshape(1, -1)), weight, inputs_first=False)
                builder.add_bias(x, Constant(WEIGHT.real(biases), WEIGHT))
            if n < len(_SHAPES) - 1:
                x = builder.pointwise(ReLU, f"relu{n}", x)
        return typed_network(builder.finish(x), ACTIVATION, types)

    def numpy_f32(self, flip: tuple[int, ...] | None = None) -> NDArray[Any]:
        """The output codes by float32 BLAS, with one (layer, word, bit) flipped."""
        weights = [each.reshape(len(each), -1).copy() for each in self.weights]
        if flip:
            layer, word, bit = flip
            weights[layer].flat[word] = wrap(weights[layer].flat[word] ^ 1 << bit, WEIGHT)
        step = 2.0**-WEIGHT.frac_bits
        layers = [
            (np.ascontiguousarray(w.T * step, np.float32), np.float32(b * step * 2**ACTIVATION.frac_bits))
            for w, b in zip(weights, self.biases, strict=True)
        ]
        blocks = range(0, len(self._floats), _BLOCK)
        return np.concatenate([_forward(self._floats[start : start + _BLOCK], layers) for start in blocks])


def _forward(x: NDArray[Any], layers: list[tuple[Any, Any]]) -> NDArray[Any]:
    for n, (weights, biases) in enumerate(layers):
        count, side, convolves = len(x), x.shape[-1] - 4, len(_SHAPES[n]) == 4
        patches = sliding_window_view(x, (5, 5), (2, 3)).transpose(0, 2, 3, 1, 4, 5) if convolves else x
        sums = patches.reshape(-1, len(weights)) @ weights
        sums += biases
        words: NDArray[Any] = wrap(np.floor(sums, out=sums).astype(np.int32), ACTIVATION)
        if convolves:
            words = words.reshape(count, side, side, -1)
            words = np.maximum(words[:, ::2], words[:, 1::2])
            words = np.maximum(words[:, :, ::2], words[:, :, 1::2]).transpose(0, 3, 1, 2)
        x = np.maximum(words, 0).astype(np.float32)
    return words
