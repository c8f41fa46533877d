"""Failure rates from single flips, sampled or not, and how their limits would move with more of them."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.protection.protected import bare
from fpga_models.protection.schemes import Scheme
from hwfault.reliability.bit_risks import uncorrected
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
        spares, counts = getattr(model, "spares", {}), {each.site.name: each for each in flips.result.counts}
        self.open_bits = {
            name: [
                self._open(counts[each], exposure) for each in ([name, spares[name].name] if name in spares else [name])
            ]
            for name, exposure in self._exposures.items()
        }
        # With no critical flip, what is left of a site's estimates is the double upsets that beat its protection.
        description = flips.result.description
        blank = ExhaustiveResult(description, tuple(SiteCounts.empty(each, description) for each in description.tried))
        harmless = failure_rates(model, blank, mission)
        beaten = [np.repeat([each.fit.value, each.wrong_share.value], 2) for each in harmless.parts]
        self.floor: Risk = sum(beaten, configuration_risk(mission))
        self.rates = (
            self._sampled_rates(harmless, beaten) if flips.drawn else failure_rates(model, flips.result, mission)
        )

    @property
    def joint(self) -> Risk:
        """The most that the rates lack for taking upsets one at a time: as if any two uncorrected ones failed."""
        sites = [each for own in self.open_bits.values() for each in own]
        fit, upsets = np.sum(
            [each.bits * np.array([each.exposure.fit_per_bit, each.exposure.upsets]) for each in sites], 0
        )
        return np.array([0, fit * upsets / 2, 0, upsets**2 / 6])

    def floor_with(self, schemes: Mapping[str, Scheme]) -> Risk:
        """Configuration memory, and the double upsets that would beat `schemes`."""
        beaten = (
            self._exposures[name].pile_up(fatal_pairs(each, self.model.sites[name])) for name, each in schemes.items()
        )
        return sum(beaten, configuration_risk(self.mission))

    def limits(self, more: float = 1) -> tuple[Risk, Risk]:
        """The lower and the upper limits, if `more` times the trials gave the same shares."""
        sites = [each for own in self.open_bits.values() for each in own]
        return (
            sum((each.least(self.confidence, more) for each in sites), self.floor),
            sum((each.risk(self.confidence, more) for each in sites), self.floor),
        )

    def _open(self, counts: SiteCounts, exposure: Exposure) -> OpenBits:
        site, drawn = self.model.sites[counts.site.name], self.flips.drawn.get(counts.site.name)
        exposed = uncorrected(self.model, site)
        tried = exposed if drawn is None else np.take_along_axis(exposed, drawn, 0)
        assert counts.critical is not None
        found = np.unique(counts.by_word(counts.critical)[tried], return_counts=True)
        return OpenBits(exposure, int(exposed.sum()), *found, counts.inputs, drawn is not None)

    def _sampled_rates(self, rates: FailureRates, beaten: list[Risk]) -> FailureRates:
        """Those of a campaign with no counts, with each site's figures replaced."""
        parts = list(rates.parts)
        for number, (name, own) in enumerate(self.open_bits.items()):
            risk = sum((each.risk(self.confidence) for each in own), beaten[number])
            parts[number] = Part.of(name, parts[number].bits, risk)
        critical = sum(int(each.counts @ each.times) for own in self.open_bits.values() for each in own)
        return dataclasses.replace(rates, parts=tuple(parts), critical=critical)
