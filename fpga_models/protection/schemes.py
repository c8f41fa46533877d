"""The codes that guard stored words. They work on bit patterns: unsigned, with bit 0 lowest."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Format
from fpga_models.errors import InputError, whole_number
from fpga_models.faults.sets import Indices
from fpga_models.faults.sites import Site

Bits = NDArray[np.uint64]
Flags = NDArray[np.bool_]
ONE = np.uint64(1)


class Scheme(ABC):
    """A way to store a site's words with spare bits.

    A stored word has three planes: the data, and two of spare bits. Check bits take only the first of those.
    """

    name: ClassVar[str]

    @abstractmethod
    def spare_site(self, site: Site) -> Site:
        """The spare bits of `site`, as a fault site. Refuses a site that the scheme does not fit."""

    @abstractmethod
    def encode(self, site: Site, words: Indices, data: Bits) -> Bits:
        """The three planes that are stored for some words of `site`."""

    @abstractmethod
    def decode(self, site: Site, words: Indices, planes: Bits) -> tuple[Bits, Flags]:
        """The data that the reader gets, and whether it flags an error that it could not repair."""

    def place(self, site: Site, spare: Indices) -> tuple[Indices, Indices, Bits]:
        """For words of the spare site: the data word that each guards, its plane, and its lowest bit there."""
        return spare, np.ones_like(spare), np.zeros(len(spare), np.uint64)

    def spare_bits(self, site: Site) -> int:
        """The number of bits that it adds to `site`."""
        spare = self.spare_site(site)
        return spare.size * spare.format.width

    def describe(self, site: Site) -> str:
        """A few words for a table."""
        return self.name


@dataclass(frozen=True)
class Parity(Scheme):
    """An even parity bit per word. A word that fails the check reads 0."""

    name = "parity"

    def spare_site(self, site: Site) -> Site:
        return _spare(site, "check", site.shape, 1)

    def encode(self, site: Site, words: Indices, data: Bits) -> Bits:
        return np.stack([data, _parity(data), np.zeros_like(data)])

    def decode(self, site: Site, words: Indices, planes: Bits) -> tuple[Bits, Flags]:
        failed = _parity(planes[0]) != planes[1]
        return planes[0] * ~failed, failed


@dataclass(frozen=True)
class Secded(Scheme):
    """An extended Hamming code per word. A double error is flagged, and the data passes as it was read.

    Data bit k has the k-th position, from 3, that is no power of two. Check bit j is the parity of the data bits whose
    position has bit j set, and the top check bit makes the whole stored word even.

    Example:
        >>> [Secded.check_width(width) for width in (8, 16, 64)]
        [5, 6, 8]
    """

    name = "secded"

    @staticmethod
    def positions(width: int) -> list[int]:
        """The Hamming position of each data bit."""
        return [n for n in range(3, 2 * width + 3) if n.bit_count() > 1][:width]

    @classmethod
    def check_width(cls, width: int) -> int:
        """The check bits of a word of `width` bits."""
        return cls.positions(width)[-1].bit_length() + 1

    def spare_site(self, site: Site) -> Site:
        return _spare(site, "check", site.shape, self.check_width(site.format.width))

    def encode(self, site: Site, words: Indices, data: Bits) -> Bits:
        hamming, top = self._hamming(site, data), np.uint64(self.check_width(site.format.width) - 1)
        return np.stack([data, hamming | (_parity(data) ^ _parity(hamming)) << top, np.zeros_like(data)])

    def decode(self, site: Site, words: Indices, planes: Bits) -> tuple[Bits, Flags]:
        data, check, width = planes[0], planes[1], site.format.width
        positions, syndromes = self.positions(width), 1 << self.check_width(width) - 1
        repairs = np.zeros(syndromes, np.uint64)
        repairs[positions] = ONE << np.arange(width, dtype=np.uint64)
        syndrome = (self._hamming(site, data) ^ check) & np.uint64(syndromes - 1)
        odd = _parity(data) != _parity(check)
        return data ^ repairs[syndrome] * odd, np.where(odd, syndrome > positions[-1], syndrome != 0)

    def _hamming(self, site: Site, data: Bits) -> Bits:
        positions, check = self.positions(site.format.width), np.zeros_like(data)
        for row in range(positions[-1].bit_length()):
            covered = sum(1 << bit for bit, position in enumerate(positions) if position >> row & 1)
            check |= _parity(data & np.uint64(covered)) << np.uint64(row)
        return check


@dataclass(frozen=True, eq=False)
class Tmr(Scheme):
    """Two more copies of chosen bits, and a majority vote on each.

    The copies are one-bit words, shaped (2, chosen bits), in the order of the data words and then of their bits.

    Attributes:
        bits: The numbers of the bits to triplicate in every word, by default all; or booleans shaped like the site
            with an axis of bits, bit 0 first.
    """

    name = "tmr"
    bits: Any = None

    def chosen(self, site: Site) -> Flags:
        """By word and bit, whether it is triplicated."""
        width = site.format.width
        given = np.asarray(range(width) if self.bits is None else self.bits)
        if given.dtype == bool:
            if given.shape != (*site.shape, width):
                raise InputError(f"a mask of bits needs the shape {(*site.shape, width)}, not {given.shape}")
            chosen = given.reshape(-1, width)
        else:
            numbers = [whole_number("a bit", each, least=0, most=width - 1) for each in given.ravel().tolist()]
            chosen = np.broadcast_to(np.isin(range(width), numbers), (site.size, width))
        if not chosen.any():
            raise InputError("no bit is chosen for TMR; choose some, or leave the site unprotected")
        return chosen

    def spare_site(self, site: Site) -> Site:
        return _spare(site, "copies", (2, int(self.chosen(site).sum())), 1)

    def encode(self, site: Site, words: Indices, data: Bits) -> Bits:
        copy = data & self.masks(site, words)
        return np.stack([data, copy, copy])

    def decode(self, site: Site, words: Indices, planes: Bits) -> tuple[Bits, Flags]:
        a, b, c = planes
        return a & ~self.masks(site, words) | a & b | a & c | b & c, np.zeros(len(a), bool)

    def place(self, site: Site, spare: Indices) -> tuple[Indices, Indices, Bits]:
        words, bits = np.nonzero(self.chosen(site))
        copy, number = np.divmod(spare, len(words))
        return words[number], 1 + copy, bits[number].astype(np.uint64)

    def describe(self, site: Site) -> str:
        chosen = self.chosen(site)
        if (chosen != chosen[0]).any():
            return f"tmr of {chosen.sum():,} single bits"
        return "tmr" if chosen.all() else f"tmr of bits {' '.join(map(str, np.flatnonzero(chosen[0])))}"

    def masks(self, site: Site, words: Indices) -> Bits:
        """The triplicated bits of some words."""
        values = ONE << np.arange(site.format.width, dtype=np.uint64)
        return np.asarray(self.chosen(site)[words] @ values)


SCHEMES: dict[str, type[Scheme]] = {"tmr": Tmr, "secded": Secded, "parity": Parity}


def _spare(site: Site, kind: str, shape: tuple[int, ...], width: int) -> Site:
    """It keeps the role, so that a glob such as `*.weight` strikes the spare bits too."""
    fmt, layer = Format(width, width, signed=False), f"{site.layer}.{kind}"
    kept: dict[str, Any] = {"role": site.role, "stored": site.stored, "parameter": site.parameter}
    return Site(layer=layer, shape=shape, format=fmt, uses=0, **kept)


def _parity(bits: Bits) -> Bits:
    return np.asarray(np.bitwise_count(bits) & 1, np.uint64)
