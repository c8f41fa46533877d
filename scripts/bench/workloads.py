"""Seeded ReLU networks with random weights. One input in 100 spans the whole input range, so that sums overflow."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fpga_models.network.inputs import INPUT, Input
from fpga_models.network.layers.base import Layer
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.pointwise import ReLU
from hwfault import Format, Network

Codes = NDArray[np.int64]


@dataclass(frozen=True)
class Workload:
    sizes: tuple[int, ...]
    inputs: int
    weight: Format
    activation: Format
    accum: Format
    pixels: bool = False  # inputs are uniform on 0..1, not standard normal

    @functools.cached_property
    def drawn(self) -> tuple[Codes, list[tuple[Codes, Codes]]]:
        """The input codes, and each layer's (inputs, nodes) weights and biases as codes."""
        rng, shape, limit = (
            np.random.default_rng(2024),
            (self.inputs, self.sizes[0]),
            2 ** (self.activation.int_bits - 1),
        )
        x = rng.random(shape) if self.pixels else rng.normal(size=shape)
        x[::100] = rng.uniform(-limit, limit, x[::100].shape)
        nearest = Format(self.weight.width, self.weight.int_bits, rounding="RND").quantize
        layers = [
            (nearest(rng.normal(0, np.sqrt(2 / n), (n, m))), nearest(rng.normal(0, 0.1, m)))
            for n, m in itertools.pairwise(self.sizes)
        ]
        return self.activation.quantize(x), layers

    @property
    def dropped_bits(self) -> int:
        """The fraction bits that each product loses on its way into the accumulator."""
        return self.weight.frac_bits + self.activation.frac_bits - self.accum.frac_bits

    def network(self) -> Network:
        layers: list[Layer] = []
        for number, (weights, biases) in enumerate(self.drawn[1]):
            if layers:
                layers.append(ReLU(name=f"relu{number}", sources=(layers[-1].name,), result=self.activation))
            layers.append(
                Dense(
                    name=f"fc{number}",
                    sources=(layers[-1].name if layers else INPUT,),
                    reals={"weight": self.weight.real(weights), "bias": self.weight.real(biases)},
                    inputs_first=True,
                    weight=self.weight,
                    bias=self.weight,
                    accum=self.accum,
                    result=self.activation,
                )
            )
        return Network(Input(size=self.sizes[0], result=self.activation), layers)


def uniform(sizes: tuple[int, ...], inputs: int, precision: str, pixels: bool = False) -> Workload:
    fmt = Format.parse(precision)
    return Workload(sizes, inputs, fmt, fmt, fmt, pixels)


_JET = 16, 64, 32, 32, 5
WORKLOADS = {
    "J": uniform(_JET, 10_000, "fixed<16,6>"),
    "M": Workload((784, 128, 10), 1_000, Format(8, 1), Format(8, 3), Format(32, 20), pixels=True),
    # The rest are there to show what happens away from the two headline shapes.
    "deep": uniform((10, *[12] * 8, 4), 5_000, "fixed<12,4>"),
    "wide": uniform((300, 200, 20), 500, "fixed<16,6>", pixels=True),
    "4-bit": Workload((100, 96, 48, 10), 2_000, Format(4, 1), Format(6, 3), Format(20, 14)),
    "24-bit": uniform(_JET, 2_000, "fixed<24,8>"),
    "saturating": uniform(_JET, 2_000, "fixed<16,6,RND_CONV,SAT>"),
}
