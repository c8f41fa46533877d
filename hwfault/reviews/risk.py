"""Failure rates from single flips, sampled or not, and how their limits would move with more of them."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.faults.protocol import CORRECTED
from fpga_models.protection.protected import Protected, bare
from fpga_models.protection.schemes import Scheme
from hwfault.faults.models import BitFlip
from hwfault.reliability.exposure import COLUMNS, Exposure, Risk, configuration_risk, fatal_pairs
from hwfault.reliability.mission import Mission
from hwfault.reliability.rates import FailureRates, Part, failure_rates
from hwfault.results.exhaustive import ExhaustiveResult, SiteCounts
from hwfault.reviews.flips import Flips
from hwfault.statistics.intervals import Moments

_BOUNDS = [bound for _, bound in COLUMNS.values()]


class OpenBits(NamedTuple):
    """The `bits` of one site that no decoder corrects. Of those tried, `times[k]` were critical for `counts[k]` inputs.

    Each limit can be had for `more` times the inputs, and if `sampled` the faults, with the same shares.
    """

    exposure: Exposure
    bits: int
    counts: NDArray[Any]
    times: NDArray[Any]
    inputs: int
    sampled: bool

    def risk(self, confidence: float, more: float = 1) -> Risk:
        """The estimates and their upper bounds."""
        each = self.exposure.single(self.counts * more, self.inputs * more, confidence)  # type: ignore[arg-type]
        risk = np.asarray(self.times @ each * self.bits / max(self.times.sum(), 1))
        if self.sampled:
            risk[_BOUNDS] = [
                most * (own.estimate(confidence).bound if own.count else 1) for most, own in self._means(each, more)
            ]
        return risk

    def least(self, confidence: float, more: float = 1) -> Risk:
        """In the columns of the upper bounds, the lower ones."""
        # The lower limit for k of n is the upper one for k - 1, at the complementary confidence.
        fewer = np.maximum(self.counts * more - 1, 0)
        each = self.exposure.single(fewer, self.inputs * more, 1 - confidence) * (self.counts > 0)[:, None]  # type: ignore[arg-type]
        risk = np.asarray(self.times @ each)
        if self.sampled:
            risk[_BOUNDS] = [
                most * own.lower_bound(confidence) if own.count else 0 for most, own in self._means(each, more)
            ]
        return risk

    def _means(self, each: Risk, more: float) -> list[tuple[float, Moments]]:
        """For each figure, its value if every bit were always critical, and the sample of the bits' shares of that."""
        worst, times = self.exposure.single(np.ones(1), 1, 0.5)[0, _BOUNDS], self.times * more
        return [
            (self.bits * most, Moments(round(times.sum()), float(times @ shares), float(times @ shares**2)))
            for most, shares in zip(worst, (each[:, _BOUNDS] / worst).T, strict=True)
        ]


class Assessment:
    """One model's `flips` on a mission.

    Attributes:
        open_bits: By data site, its own and those of its spare site.
        floor: The risk that no trial can lower.
    """

    def __init__(self, model: Any, flips: Flips, mission: Mission) -> None:
        self.model, self.flips, self.mission = model, flips, mission
        self.confidence = flips.result.description.confidence
        self._exposures = {
            name: Exposure.of(mission.memory[memory], mission)
            for name, memory in mission.place(bare(model).sites).items()
        }
        guards, counts = getattr(model, "storage", {}), {each.site.name: each for each in flips.result.counts}
        self.open_bits = {
            name: [
                self._open(counts[each], exposure)
                for each in ([name, guards[name].spare.name] if name in guards else [name])
            ]
            for name, exposure in self._exposures.items()
        }
        self._schemes = {name: each.scheme for name, each in guards.items() if name in self._exposures}
        self.floor = self.floor_with(self._schemes)
        self.rates = self._sampled_rates() if flips.drawn else failure_rates(model, flips.result, mission)

    def floor_with(self, schemes: Mapping[str, Scheme]) -> Risk:
        """Configuration memory, and the double upsets that beat `schemes`."""
        return sum((self._pile_up(name, each) for name, each in schemes.items()), configuration_risk(self.mission))

    def limits(self, more: float = 1) -> tuple[Risk, Risk]:
        """The lower and the upper limits, if `more` times the trials gave the same shares."""
        sites = [each for own in self.open_bits.values() for each in own]
        return (
            sum((each.least(self.confidence, more) for each in sites), self.floor),
            sum((each.risk(self.confidence, more) for each in sites), self.floor),
        )

    def _pile_up(self, name: str, scheme: Scheme) -> Risk:
        return self._exposures[name].pile_up(fatal_pairs(scheme, self.model.sites[name]))

    def _open(self, counts: SiteCounts, exposure: Exposure) -> OpenBits:
        site, drawn = self.model.sites[counts.site.name], self.flips.drawn.get(counts.site.name)
        uncorrected = np.ones((site.size, site.format.width), bool)
        if isinstance(self.model, Protected):
            uncorrected = (
                self.model.single_outcomes(BitFlip().target(site), BitFlip().checked_patterns(site)) != CORRECTED
            )
        tried = uncorrected if drawn is None else np.take_along_axis(uncorrected, drawn, 0)
        assert counts.critical is not None
        found = np.unique(counts.by_word(counts.critical)[tried], return_counts=True)
        return OpenBits(exposure, int(uncorrected.sum()), *found, counts.inputs, drawn is not None)

    def _sampled_rates(self) -> FailureRates:
        """A campaign of no counts gives all that does not depend on them. Its sites' figures are then replaced."""
        description = self.flips.result.description
        blank = ExhaustiveResult(description, tuple(SiteCounts.empty(each, description) for each in description.tried))
        rates = failure_rates(self.model, blank, self.mission)
        parts = list(rates.parts)
        for number, (name, own) in enumerate(self.open_bits.items()):
            beaten = self._pile_up(name, self._schemes[name]) if name in self._schemes else np.zeros(4)
            parts[number] = Part.of(name, parts[number].bits, sum((e.risk(self.confidence) for e in own), beaten))
        critical = sum(int(each.counts @ each.times) for own in self.open_bits.values() for each in own)
        return dataclasses.replace(rates, parts=tuple(parts), critical=critical)
