"""Where faults strike, and what they do to a word."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes, Format
from fpga_models.errors import InputError

WIDEST_SCALED = 52  # scaling is done in float64


@dataclass(frozen=True, kw_only=True)
class Site:
    """A named array of words in the hardware.

    Attributes:
        shape: The array's shape; for a parameter, as in the model file.
        stored: The words are held in memory, not computed afresh for each input.
        parameter: They were learned: weights and biases, but not tables.
        node: Each word is the output of a node.
        hidden: The nodes are hidden ones: the last words computed before the next layer of connections.
        operand: If each word weights a connection, the format of the signal that the connection carries.
        uses: How often one run reads each word, as a convolution reads its weights.
    """

    layer: str
    role: str
    shape: tuple[int, ...]
    format: Format
    stored: bool = False
    parameter: bool = False
    node: bool = False
    hidden: bool = False
    operand: Format | None = None
    uses: int = field(default=1, repr=False)

    @property
    def name(self) -> str:
        """`<layer>.<role>`."""
        return f"{self.layer}.{self.role}"

    @property
    def size(self) -> int:
        """The number of words."""
        return math.prod(self.shape)


class Target(NamedTuple):
    """The words of a site, or with `on_operand`, the signals that their connections carry."""

    site: Site
    on_operand: bool = False

    @property
    def format(self) -> Format:
        """The format of the words that a fault acts on."""
        if not self.on_operand:
            return self.site.format
        if self.site.operand is None:
            raise InputError("its words weight no connection, so a fault there has no operand; choose a weight")
        return self.site.operand


class Effect(NamedTuple):
    """What faults do to their words: first `(word & keep) ^ flip`, then `value * gain + offset` and the word's cast.

    Each field is one value, or an array with an entry per fault. Masks are bit patterns with bit 0 lowest, and a
    negative integer stands for its two's complement.
    """

    keep: Any = -1
    flip: Any = 0
    gain: Any = 1.0
    offset: Any = 0.0

    def checked(self, fmt: Format, count: int | None = None) -> "Effect":
        """Arrays of one length, with the masks as codes of `fmt`, so that a masked code is a code again."""
        keep, flip = (np.asarray(bits, None if isinstance(bits, np.ndarray) else object) for bits in self[:2])
        if not all(
            each.dtype.kind in "iu" or all(isinstance(n, int | np.integer) for n in each.flat) for each in (keep, flip)
        ):
            raise InputError("the masks keep and flip must be integers")
        if flip.size and not -(1 << fmt.width) <= int(flip.min()) <= int(flip.max()) < 1 << fmt.width:
            raise InputError(f"a flip mask has bits outside the {fmt.width} of {fmt}; bits count from 0")
        scaling = (np.asarray(each, float) for each in self[2:])
        fields = [each.ravel() for each in (_as_codes(keep, fmt), _as_codes(flip, fmt), *scaling)]
        count = max(map(len, fields)) if count is None else count
        if any(len(each) not in (1, count) for each in fields):
            raise InputError(f"give one mask, gain and offset, or one for each of the {count} faults")
        effect = Effect(*(each if len(each) == count else np.full(count, each[0]) for each in fields))
        if effect.scales and not (fmt.width <= WIDEST_SCALED and np.isfinite(effect[2:]).all()):
            raise InputError(f"a gain and an offset must be finite, and act on words of at most {WIDEST_SCALED} bits")
        return effect

    @property
    def scales(self) -> bool:
        """Whether any fault is more than a mask."""
        return bool(np.any(self.gain != 1) or np.any(self.offset))

    def take(self, which: Any) -> "Effect":
        """Some of the faults of a checked effect."""
        return Effect(*(each[which] for each in self))


def _as_codes(bits: NDArray[Any], fmt: Format) -> Codes:
    if bits.dtype.hasobject:
        bits = np.array([int(each) % (1 << 64) for each in bits.flat], np.uint64)
    words, spare = bits.ravel().astype(np.int64), 64 - fmt.width
    return words << spare >> spare if fmt.signed else words & fmt.max_raw
