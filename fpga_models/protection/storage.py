"""One site's words as they are stored under a scheme, and what a reader gets when faults strike them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes, Format
from fpga_models.errors import InputError
from fpga_models.faults.guards import CELL, VOTE, Guard, refuse_scaling
from fpga_models.faults.protocol import CORRECTED, DETECTED
from fpga_models.faults.sets import FaultSets, Indices
from fpga_models.faults.sites import Effect, Site
from fpga_models.protection.schemes import ONE, Bits, Flags, Parity, Scheme, Secded, Tmr


class Reading(NamedTuple):
    """What is read from each word that faults struck, set by set.

    Attributes:
        first: The place of the word's first fault among those given.
        word: Its flat index in the data site.
        errors: The bits in which the word that is read differs from the one that was written.
        decoded: `CORRECTED` if an upset word is read right, `DETECTED` if the reader flags it, and otherwise 0.
        struck: Unlike the others, a row per fault: its stored cell before and after it acted.
        forced: Of a computed word, whose value is unknown: the bits that read as in `errors`, whatever they were.
    """

    first: Indices
    word: Indices
    errors: Codes
    decoded: NDArray[np.int8]
    struck: Codes
    forced: Codes


class Storage:
    """The `codes` of `site`, guarded by `scheme`, whose spare bits are the site `spare`."""

    def __init__(self, site: Site, scheme: Scheme, codes: Codes) -> None:
        self.site, self.scheme, self.spare = site, scheme, scheme.spare_site(site)
        self.codes = np.ravel(codes).astype(np.int64)
        self.planes = scheme.encode(site, np.arange(site.size), _unsigned(self.codes, site.format))

    def read(self, faults: FaultSets, on_spare: Flags, ranks: NDArray[Any]) -> Reading:
        """Applies faults to the stored bits, in the order of their `ranks`, and decodes each word that they struck."""
        refuse_scaling(self.site, faults.effect)
        words, planes, shifts = faults.word.copy(), np.zeros_like(faults.word), np.zeros(len(on_spare), np.uint64)
        if on_spare.any():
            words[on_spare], planes[on_spare], shifts[on_spare] = self.scheme.place(self.site, words[on_spare])
        cells = np.where(on_spare, _ones(self.spare.format), _ones(self.site.format))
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
        return Reading(first, words[first], self._as_codes(data ^ written[0]), decoded, shown, 0 * words[first])

    def read_each(self, words: Indices, effect: Effect, *, on_spare: bool) -> Reading:
        """`read`, with each fault alone."""
        alone = np.arange(len(words))
        return self.read(FaultSets(len(words), alone, 0 * alone, words, effect), np.full(len(words), on_spare), alone)

    def read_every(self, patterns: Effect, *, on_spare: bool) -> tuple[Codes, NDArray[np.int8]]:
        """The `errors` and `decoded` of each pattern alone on each word, by word and pattern."""
        words = alike = np.arange((self.spare if on_spare else self.site).size)
        if type(self.scheme) in (Parity, Secded):  # Equal words read alike.
            _, words, alike = np.unique(self.codes, return_index=True, return_inverse=True)
        readings = [
            self.read_each(words, patterns.take(np.full(len(words), n)), on_spare=on_spare)[2:4]
            for n in range(len(patterns.keep))
        ]
        errors, decoded = map(np.column_stack, zip(*readings, strict=True))
        return errors[alike], decoded[alike]

    def passing(self, reading: Reading, which: Any) -> Effect:
        """The faults that do to unprotected words what some of those in `reading` did."""
        errors = reading.errors[which]
        return Effect(keep=~reading.forced[which], flip=errors).checked(self.site.format, len(errors))

    def guards(self) -> dict[str, Guard]:
        """The data and the spare site, for a kernel that decodes at each read."""
        site, fmt, guards = self.site, self.site.format, {}
        data, code = np.arange(site.size), VOTE if isinstance(self.scheme, Tmr) else self._syndrome_table()
        places = (data, 0, 0), self.scheme.place(site, np.arange(self.spare.size))
        for part, (words, plane, low) in zip((site, self.spare), places, strict=True):
            cells = np.zeros(part.size, CELL)
            cells["bits"], cells["low"], cells["plane"] = _ones(part.format), low, plane
            cells["ones"], cells["sign"] = _ones(fmt), np.array(-fmt.min_raw, np.uint64)
            if isinstance(self.scheme, Tmr):
                cells["copied"] = self.scheme.masks(site, data)[words]
            guards[part.name] = Guard(site, words, cells, code)
        return guards

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.site.name} under {self.scheme.describe(self.site)}>"

    def _syndrome_table(self) -> Codes:
        """The code is linear, so what it does to single bits and to two words tells all."""
        if type(self.scheme) not in (Parity, Secded):
            raise InputError(f"a kernel cannot decode a {type(self.scheme).__name__}; choose tmr, secded or parity")
        site, checks = self.site, self.spare.format.width
        bits, syndromes = ONE << np.arange(site.format.width, dtype=np.uint64), np.arange(1 << checks, dtype=np.uint64)
        columns, answers = self.scheme.encode(site, np.zeros(len(bits), np.intp), bits)[1], []
        covered = [(columns >> np.uint64(check) & ONE) @ bits for check in range(checks)]
        for data in np.zeros_like(syndromes), np.full_like(syndromes, _ones(site.format)):
            planes = self.scheme.encode(site, words := np.zeros(len(syndromes), np.intp), data)
            planes[1] ^= syndromes
            answers.append(self.scheme.decode(site, words, planes))
        (flip, flagged), (from_ones, _) = answers
        rows = np.column_stack([from_ones ^ flip, flip, flagged]).ravel()
        return np.concatenate([np.array([checks, *covered], np.uint64), rows]).astype(np.int64)

    def _as_codes(self, bits: Bits) -> Codes:
        unused = 64 - self.site.format.width if self.site.format.signed else 0
        return np.asarray(bits.astype(np.int64) << unused >> unused)


class Voted(Storage):
    """Computed words under TMR. A vote on masked copies of a bit is a mask again, which reading 0 and 1 finds."""

    def __init__(self, site: Site, scheme: Scheme) -> None:
        super().__init__(site, scheme, np.zeros(site.size, np.int64))
        self._ones = Storage(site, scheme, self.codes - 1)

    def read(self, faults: FaultSets, on_spare: Flags, ranks: NDArray[Any]) -> Reading:
        zeros, ones = super().read(faults, on_spare, ranks), self._ones.read(faults, on_spare, ranks)
        decoded = np.maximum(zeros.decoded, ones.decoded) * ((zeros.errors | ones.errors) == 0)
        return zeros._replace(decoded=decoded, forced=zeros.errors ^ ones.errors)


def _ones(fmt: Format) -> Bits:
    return np.array((1 << fmt.width) - 1, np.uint64)


def _unsigned(codes: Codes, fmt: Format) -> Bits:
    return np.asarray(codes.astype(np.uint64) & _ones(fmt))
