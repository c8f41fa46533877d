"""Convolution: a dense layer's sums, taken at each pixel over a patch of its source."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpga_models.errors import InputError
from fpga_models.faults.sets import Indices
from fpga_models.network.layers.base import Context, Reals, Signal, check_indices, structural
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.windows import read_windows
from fpga_models.network.program import ZERO, Operation


@dataclass(frozen=True, eq=False, kw_only=True)
class Conv(Dense):
    """A `Dense` node per filter. One circuit serves every pixel, so a fault in it acts at them all.

    Attributes:
        axes: The transposition of the weights that gives filters first, then taps in the order of `reads`.
        reads: By patch (group, then pixel) and tap (row, column, then channel), the source's word.
    """

    axes: Sequence[int] = structural()
    reads: Indices = structural()

    @property
    def uses(self) -> int:
        return self.layout(0).pixels

    def lower(self, context: Context) -> list[Operation]:
        sums, *rest = super().lower(context)
        return [sums._replace(size=sums.size * self.uses, reads=self.reads), *rest]

    def run_float(self, x: Reals) -> Reals:
        groups, taps = len(self.reads) // self.uses, self.reads.shape[1]
        patches = read_windows(x, self.reads).reshape(len(x), groups, -1, taps)
        sums = self._matrix(self.reals["weight"]).reshape(groups, -1, taps) @ patches.swapaxes(2, 3)
        by_channel = sums.reshape(len(x), -1, self.uses) + np.reshape(self.reals.get("bias", 0), (-1, 1))
        return np.asarray(by_channel if self.channels_first else by_channel.swapaxes(1, 2)).reshape(len(x), -1)

    def _check_weights(self, weights: Reals) -> None:
        if not (self.shape and min(self.shape) > 0 and weights.size) or weights.size % self.layout(0).channels:
            raise InputError(f"its weights, of shape {weights.shape}, do not fit a result of shape {self.shape}")

    def _check_taps(self, n_in: int, source: Signal) -> None:
        check_indices("reads", self.reads, ZERO, source.size, axes=2)
        groups, spare = divmod(len(self.reads), self.uses)
        if spare or self.layout(0).channels % groups or self.reads.shape[1] != n_in:
            raise InputError(f"its {n_in} weights per filter do not fit patches of shape {self.reads.shape}")

    def _matrix(self, words: NDArray[Any]) -> NDArray[Any]:
        return words.transpose(self.axes).reshape(self.layout(0).channels, -1)
