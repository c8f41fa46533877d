"""What one upset of each stored bit risks, from an exhaustive campaign of bit flips."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpga_models.faults.protocol import CORRECTED
from fpga_models.faults.sites import Effect, Site, Target
from fpga_models.protection.protected import Protected
from hwfault.reliability.exposure import Exposure, Risk, TrainingExposure
from hwfault.results.exhaustive import SiteCounts


@dataclass(frozen=True, eq=False)
class BitRisks:
    """A site's risks. Millions of bits have few different ones, so `rows` has, by word and bit, a row of `table`."""

    table: Risk
    rows: NDArray[Any]

    def total(self, where: Any = ...) -> Risk:
        """The risk of all bits, or of those that an index into `rows` picks."""
        return np.asarray(np.bincount(self.rows[where].ravel(), minlength=len(self.table)) @ self.table)

    @functools.cached_property
    def by_bit(self) -> Risk:
        """For each bit of a word, its risk in all words together."""
        return np.array([self.total(np.s_[:, bit]) for bit in range(self.rows.shape[1])])


def bit_risks(model: Any, counts: SiteCounts, exposure: Exposure, confidence: float) -> BitRisks:
    """Only a bit that a decoder corrects counts as harmless."""
    assert counts.critical is not None
    critical = counts.by_word(counts.critical)
    harmful = np.ones(critical.shape, bool) if counts.decoded is None else counts.by_word(counts.decoded) != CORRECTED
    if isinstance(exposure, TrainingExposure):
        # A bit's sample stands for that bit of every word, but for those that are corrected.
        samples = zip(critical.T, harmful.T, strict=True)
        table = np.array([exposure.sampled(each[tried] / counts.inputs, confidence) for each, tried in samples])
        rows = np.arange(1, len(table) + 1) * uncorrected(model, model.sites[counts.site.name])
    else:
        seen = np.bincount(critical.ravel()) > 0
        table = exposure.single(np.flatnonzero(seen), counts.inputs, confidence)
        rows = np.cumsum(seen, dtype=np.min_scalar_type(len(table)))[critical] * harmful
    return BitRisks(np.vstack([np.zeros(4), table]), rows)  # Row 0 is that of the harmless bits.


def uncorrected(model: Any, site: Site) -> NDArray[np.bool_]:
    """By word and bit, whether a flip gets past any decoder or voter."""
    if not isinstance(model, Protected):
        return np.ones((site.size, site.format.width), bool)
    flips = Effect(flip=[1 << bit for bit in range(site.format.width)]).checked(site.format)
    return np.asarray(model.single_outcomes(Target(site), flips) != CORRECTED)
