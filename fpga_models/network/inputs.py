"""A network's input layer: the checks and the cast that data passes on its way in."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fpga_models.arithmetic.format import Format
from fpga_models.arithmetic.notation import is_fxp
from fpga_models.arithmetic.quantize import Quantized, finite_range, narrowed, quantize, real_array
from fpga_models.errors import InputError, blame, whole_number
from fpga_models.faults.protocol import pieces
from fpga_models.network.events import MOST_WORDS
from fpga_models.network.program import Layout

INPUT = "input"
_VALUES_AT_ONCE = 1 << 24


@dataclass(frozen=True, kw_only=True)
class Input:
    """`size` values per input, cast to `result`. Values that do not fit are refused unless `allow_overflow`.

    Attributes:
        shape, channels_first: The model's `Layout` of an input that is not flat.
        clips: The format is that of the model's own quantiser, so values that do not fit are expected.
        channels: "first" or "last": where the data has them, if its shape does not tell.
    """

    size: int
    result: Format
    allow_overflow: bool = False
    shape: Sequence[int] | None = None
    channels_first: bool = False
    clips: bool = False
    channels: str | None = None

    def __post_init__(self) -> None:
        whole_number("the input size", self.size, least=1, most=MOST_WORDS)
        if self.layout.size != self.size:
            raise InputError(f"the input's {self.size} values do not have the shape {self.shape}")
        if self.channels not in (None, "first", "last"):
            raise InputError(f"channels must be 'first' or 'last', not {self.channels!r}")
        if self.channels and len(self.layout.shape) < 2:
            raise InputError("the model's input is flat, and has no channels; leave that option out")

    @property
    def layout(self) -> Layout:
        """The arrangement of one input."""
        return Layout(tuple(self.shape or (self.size,)), self.channels_first)

    def encode(self, x: Any) -> Quantized:
        """The codes of real inputs, a row per input. A large array, such as a mapped file, is read piece by piece."""
        if not _is_large(x):
            return self._encode(x)
        shape, codes, overflows = x.shape, np.zeros(0, np.int64), 0
        for part in pieces(shape[0], _VALUES_AT_ONCE // math.prod(shape[1:]) or 1):
            with blame(f"rows {part.start} to {part.stop - 1}"):
                piece = self._encode(x[part.start : part.stop])
            if not part.start:
                codes = np.empty((shape[0], self.size), np.int32 if self.result.width < 32 else np.int64)
            codes[part.start : part.stop], overflows = piece.raw, overflows + piece.overflows
        return Quantized(codes, overflows)

    def _encode(self, x: Any) -> Quantized:
        with blame("inputs"):
            reals = real_array(x)
            self._check_shape(reals.shape)
            codes, overflows = quantize(x if is_fxp(x) else reals, self.result)
            if overflows and not (self.allow_overflow or self.clips):
                low, high = finite_range(reals)
                least, most = self.result.real([self.result.min_raw, self.result.max_raw])
                raise InputError(
                    f"{overflows} of {reals.size} values overflow the input format {self.result}: they run from "
                    f"{low:g} to {high:g}, and it holds {least:g} to {most:g}. Scale them as in training, give the "
                    "input more integer bits, or allow it with --allow-input-overflow (allow_input_overflow=True)"
                )
        return Quantized(self._rows(codes), overflows)

    def check_reals(self, x: Any) -> NDArray[Any]:
        """Finite real inputs, a row per input."""
        with blame("inputs"):
            reals = real_array(x)
            finite_range(reals)
            return self._rows(reals)

    def reals_in_pieces(self, x: Any, rows: int) -> Iterator[NDArray[Any]]:
        """What `check_reals` gives, so many rows at a time."""
        reals = x if (large := _is_large(x)) else self.check_reals(x)
        for part in pieces(len(reals), rows):
            piece = reals[part.start : part.stop]
            yield self.check_reals(piece) if large else piece

    def check_codes(self, codes: ArrayLike) -> NDArray[Any]:
        """Input codes, a row per input. They are in the model's own order, as `encode` gives them."""
        with blame("inputs"):
            return narrowed(self._as_modelled._rows(real_array(codes)), self.result)

    @functools.cached_property
    def _as_modelled(self) -> "Input":
        own = "first" if self.channels_first else "last"
        return replace(self, channels=own if len(self.layout.shape) > 1 else None)

    def _rows(self, values: NDArray[Any]) -> NDArray[Any]:
        if self._check_shape(values.shape):
            channels, pixels = self.layout.channels, self.layout.pixels
            values = values.reshape(-1, *((pixels, channels) if self.channels_first else (channels, pixels)))
            values = values.swapaxes(1, 2)
        return values.reshape(-1, self.size)

    def _check_shape(self, shape: tuple[int, ...]) -> bool:
        """Refuses data that does not fit. Returns whether its channels are at the other end from the model's."""
        if not math.prod(shape):
            raise InputError(f"the data is empty (shape {shape}); give at least one input")
        own = self.layout.shape
        given = _long_axes(shape if shape in (own, (self.size,)) else shape[1:])
        if not shape or math.prod(given) != self.size:
            raise InputError(
                f"the model takes {self.size} values per input, "
                f"so the shape must be (inputs, {', '.join(map(str, own))}), not {shape}"
            )
        if len(own) == 1:
            if len(given) > 2:
                raise InputError(
                    f"shape {shape} has channels, and their order among the model's {self.size} inputs is unknown; "
                    "flatten each input as in training"
                )
            return False
        other = (*own[1:], own[0]) if self.channels_first else (own[-1], *own[:-1])
        flat, mixed = len(given) < 2, min(self.layout.channels, self.layout.pixels) > 1
        if self.channels is not None:
            swapped = (self.channels == "first") != self.channels_first
        elif flat and mixed and self.channels_first:
            raise InputError(
                f"the rows are flat, and the model's input {own} has channels, which hls4ml would put last; "
                "say where the data has them with --channels first or last (channels=)"
            )
        else:
            swapped = not flat and given != _long_axes(own)
        if not flat and given != _long_axes(other if swapped else own):
            order = f" with its channels {self.channels}" if self.channels else ""
            raise InputError(f"shape {shape}{order} does not fit the model's input {own}; arrange it as in training")
        return swapped and mixed


def _is_large(x: Any) -> bool:
    shape = getattr(x, "shape", ())
    return not is_fxp(x) and len(shape) > 1 and math.prod(shape) > _VALUES_AT_ONCE


def _long_axes(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(length for length in shape if length > 1)
