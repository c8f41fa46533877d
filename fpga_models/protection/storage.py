"""One site's words as they are stored under a scheme, and what a reader gets when faults strike them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes, Format
from fpga_models.errors import InputError
from fpga_models.faults.protocol import CORRECTED, DETECTED
from fpga_models.faults.sets import FaultSets, Indices
from fpga_models.faults.sites import Effect, Site
from fpga_models.protection.schemes import Bits, Flags, Scheme


class Reading(NamedTuple):
    """What is read from each word that faults struck, set by set.

    Attributes:
        first: The place of the word's first fault among those given.
        word: Its flat index in the data site.
        errors: The bits in which the word that is read differs from the one that was written.
        decoded: `CORRECTED` if an upset word is read right, `DETECTED` if the reader flags it, and otherwise 0.
        struck: Unlike the others, a row per fault: its stored cell before and after it acted.
    """

    first: Indices
    word: Indices
    errors: Codes
    decoded: NDArray[np.int8]
    struck: Codes


class Storage:
    """The `codes` of `site`, guarded by `scheme`, whose spare bits are the site `spare`."""

    def __init__(self, site: Site, scheme: Scheme, codes: Codes) -> None:
        self.site, self.scheme, self.spare = site, scheme, scheme.spare_site(site)
        self.codes = np.ravel(codes).astype(np.int64)
        self.planes = scheme.encode(site, np.arange(site.size), _unsigned(self.codes, site.format))

    def read(self, faults: FaultSets, on_spare: Flags, ranks: NDArray[Any]) -> Reading:
        """Applies faults to the stored bits, in the order of their `ranks`, and decodes each word that they struck."""
        if faults.effect.scales:
            raise InputError(
                f"{self.site.name} is protected, and a code acts on bits, not on noise or a gain; "
                "choose a fault of bits, or other sites"
            )
        words, planes, shifts = faults.word.copy(), np.zeros_like(faults.word), np.zeros(len(on_spare), np.uint64)
        if on_spare.any():
            words[on_spare], planes[on_spare], shifts[on_spare] = self.scheme.place(self.site, words[on_spare])
        cells = np.where(on_spare, *(_unsigned(np.array(-1), each.format) for each in (self.spare, self.site)))
        cleared, flipped = (
            (each.astype(np.uint64) & cells) << shifts for each in (~faults.effect[0], faults.effect[1])
        )

        _, first, group = np.unique(faults.owner * self.site.size + words, return_index=True, return_inverse=True)
        written = self.planes[:, words[first]]
        held, order, struck = written.copy(), np.lexsort((ranks, group)), np.zeros((len(words), 2), np.uint64)
        turns = np.arange(len(order)) - np.searchsorted(group[order], group[order])
        for turn in range(turns.max(initial=-1) + 1):
            now = order[turns == turn]
            before = held[planes[now], group[now]]
            held[planes[now], group[now]] = after = before & ~cleared[now] ^ flipped[now]
            struck[now] = np.column_stack([each >> shifts[now] & cells[now] for each in (before, after)])

        data, flagged = self.scheme.decode(self.site, words[first], held)
        repaired = (held != written).any(axis=0) & (data == written[0])
        decoded = np.where(flagged, DETECTED, CORRECTED * repaired).astype(np.int8)
        shown = np.where(on_spare[:, None], struck.astype(np.int64), self._as_codes(struck))
        return Reading(first, words[first], self._as_codes(data ^ written[0]), decoded, shown)

    def read_each(self, words: Indices, effect: Effect, *, on_spare: bool) -> Reading:
        """`read`, with each fault alone."""
        alone = np.arange(len(words))
        return self.read(FaultSets(len(words), alone, 0 * alone, words, effect), np.full(len(words), on_spare), alone)

    def read_every(self, patterns: Effect, *, on_spare: bool) -> tuple[Codes, NDArray[np.int8]]:
        """The `errors` and `decoded` of each pattern alone on each word, by word and pattern."""
        words = np.arange((self.spare if on_spare else self.site).size)
        readings = [
            self.read_each(words, patterns.take(np.full(len(words), n)), on_spare=on_spare)[2:4]
            for n in range(len(patterns.keep))
        ]
        errors, decoded = map(np.column_stack, zip(*readings, strict=True))
        return errors, decoded

    def flips(self, errors: Codes) -> Effect:
        """The faults that put `errors` into unprotected words."""
        return Effect(flip=errors).checked(self.site.format, len(errors))

    def _as_codes(self, bits: Bits) -> Codes:
        unused = 64 - self.site.format.width if self.site.format.signed else 0
        return np.asarray(bits.astype(np.int64) << unused >> unused)


def _unsigned(codes: Codes, fmt: Format) -> Bits:
    return np.asarray(codes.astype(np.uint64) & np.uint64((1 << fmt.width) - 1))
