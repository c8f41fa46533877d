"""The geometry of convolutions and pools: which words each window covers."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fpga_models.errors import InputError
from fpga_models.faults.sets import Indices
from fpga_models.network.program import OUTSIDE, ZERO
from hwfault.importers.limits import check_count

Pads = Sequence[tuple[int, int]]


class Window(NamedTuple):
    """By spatial axis, a window's size and steps.

    Attributes:
        padding: Cells before and after each axis; or "same", with any odd cell after, or "same_lower", with it before.
        counts_padding: Those cells are zeros of the image, not outside it.
        ceil: A last window may hang over the end.
    """

    size: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    padding: Pads | str
    channels_first: bool
    counts_padding: bool = False
    ceil: bool = False

    def cells(self, rows: Indices) -> Indices:
        """For a tensor's words, a view with the axes: the result's pixels, the window's cells, and channels."""
        axes = len(self.size)
        if axes not in (1, 2) or rows.ndim != axes + 2 or len(rows) != 1:
            raise InputError(f"only 1-D and 2-D windows are supported, not {axes}-D ones on the shape {rows.shape}")
        steps = *self.size, *self.strides, *self.dilations
        if len(steps) != 3 * axes or min(steps) < 1:
            raise InputError(f"its size, strides and dilations must be {axes} positive numbers each")
        image = np.moveaxis(rows[0], 0, -1) if self.channels_first else rows[0]
        spans = [(size - 1) * dilation + 1 for size, dilation in zip(self.size, self.dilations, strict=True)]
        pads = self._pads(image.shape, spans)
        image, overhang = padded(image, [*pads, (0, 0)], ZERO if self.counts_padding else OUTSIDE), []
        for length, span, stride, (_, after) in zip(image.shape, spans, self.strides, pads, strict=False):
            extra = (span - length) % stride * self.ceil
            overhang.append((0, extra if extra < span - after else 0))  # No window starts in the padding.
        image = padded(image, [*overhang, (0, 0)], OUTSIDE)
        if any(span > length for span, length in zip(spans, image.shape, strict=False)):
            raise InputError(f"its window, {tuple(spans)}, is larger than its padded input, {image.shape[:-1]}")
        view = np.moveaxis(sliding_window_view(image, spans, tuple(range(axes))), axes, -1)
        cells: Indices = view[tuple(slice(None, None, step) for step in (*self.strides, *self.dilations))]
        return cells

    def _pads(self, lengths: Sequence[int], spans: Sequence[int]) -> Pads:
        if not isinstance(self.padding, str):
            return self.padding
        axes = zip(lengths, spans, self.strides, strict=False)
        totals = [max((length - 1) // stride * stride + span - length, 0) for length, span, stride in axes]
        return [(before := (total + (self.padding == "same_lower")) // 2, total - before) for total in totals]


def repeated(rows: Indices, factors: Sequence[float]) -> Indices:
    """A tensor's words, each repeated along each axis: upsampling to the nearest neighbour."""
    if len(factors) != rows.ndim or any(each < 1 or each % 1 for each in factors):
        raise InputError(f"it must enlarge each axis by a whole factor, not by {list(factors)}")
    check_count("words", rows.size * math.prod(map(int, factors)))
    for axis, factor in enumerate(factors):
        rows = rows.repeat(int(factor), axis)
    return rows


def padded(rows: Indices, pads: Pads, fill: int = ZERO) -> Indices:
    """A tensor's words with cells added before and after each axis."""
    if len(pads) != rows.ndim or np.min(pads) < 0:
        raise InputError(f"its padding must be two numbers from 0 for each axis, not {list(pads)}")
    check_count("words", math.prod(length + sum(pair) for length, pair in zip(rows.shape, pads, strict=True)))
    return np.pad(rows, pads, constant_values=fill)
