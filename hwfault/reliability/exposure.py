"""What upsets of stored bits cost, given how long they stay.

A risk is an array whose last axis has the columns below. Risks of different bits add up.
"""

import math
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fpga_models.faults.sites import Site
from fpga_models.protection.protected import bare
from fpga_models.protection.schemes import Scheme, Tmr
from hwfault.reliability.mission import Irradiated, Mission
from hwfault.reliability.units import FIT_HOURS
from hwfault.reliability.upsets import is_rewritten, is_training
from hwfault.statistics.intervals import Moments

FIT, FIT_BOUND, WRONG, WRONG_BOUND = range(4)
COLUMNS = {"fit": (FIT, FIT_BOUND), "wrong_share": (WRONG, WRONG_BOUND)}

Risk: TypeAlias = NDArray[np.float64]


class Exposure(NamedTuple):
    """A bit's upset rate in FIT, the `hours` between its scrubs, and the `inferences` in that time."""

    fit_per_bit: float
    hours: float
    inferences: float

    @classmethod
    def of(cls, storage: Irradiated, mission: Mission) -> Self:
        """With no scrubbing, an upset stays until the mission ends."""
        hours = min(storage.scrub_period, mission.mission.duration)
        return cls(storage.fit_per_bit, hours, max(hours * mission.mission.inference_rate, 1))

    @property
    def upsets(self) -> float:
        """The mean number of upsets of one bit in a scrub period."""
        return self.fit_per_bit / FIT_HOURS * self.hours

    def single(self, critical: NDArray[Any], inputs: int, confidence: float) -> Risk:
        """The risk of each bit whose flip was `critical` for so many of `inputs` inputs."""
        counts, where = np.unique(critical, return_inverse=True)
        bounds = np.where(
            counts < inputs, special.betaincinv(counts + 1, np.maximum(inputs - counts, 1), confidence), 1
        )
        shares = np.column_stack([counts / inputs, bounds])
        with np.errstate(divide="ignore"):
            at_least_once = -np.expm1(self.inferences * np.log1p(-shares))
        risks = np.hstack([self.fit_per_bit * at_least_once, self.upsets / 2 * shares])
        return np.asarray(risks[where.reshape(critical.shape)])

    def pile_up(self, pairs: Any) -> Risk:
        """The risk of so many `pairs` of bits that beat a code if both are upset. Each such event is taken to fail."""
        fit, wrong = self.fit_per_bit * self.upsets, self.upsets**2 / 3
        return np.asarray(np.multiply.outer(pairs, [fit, fit, wrong, wrong]))


class TrainingExposure(Exposure):
    """A bit of a device that trains over and over. An upset in any of these `hours` reaches a given run."""

    def sampled(self, shares: NDArray[Any], confidence: float) -> Risk:
        """The risk of a bit whose sampled upsets each made these `shares` of the trained network's answers critical."""
        if not len(shares):
            return np.array([0, self.fit_per_bit, 0, self.upsets])
        fails = Moments.of(shares > 0).estimate(confidence).scaled(self.fit_per_bit)
        wrong = Moments.of(shares).estimate(confidence).scaled(self.upsets)
        return np.array([fails.value, fails.bound, wrong.value, wrong.bound])

    def pile_up(self, pairs: Any) -> Risk:
        """Each such event is taken to ruin the whole run."""
        return np.asarray(super().pile_up(pairs) * [1, 1, 3, 3])


def exposure_of(model: Any, storage: Irradiated, mission: Mission, site: str | None = None) -> Exposure:
    """A training takes a step per inference of the mission, and each run starts from fresh weights."""
    plain = Exposure.of(storage, mission)
    if not is_training(model):
        return plain
    run = bare(model).rule.steps / mission.mission.inference_rate
    return TrainingExposure(plain.fit_per_bit, run + plain.hours * (site is None or not is_rewritten(model, site)), 1)


def fatal_pairs(scheme: Scheme, site: Site) -> int:
    """The pairs of stored bits that `scheme` cannot repair: 3 per triplicated bit, or any two of a coded word."""
    if isinstance(scheme, Tmr):
        return 3 * int(scheme.chosen(site).sum())
    return site.size * math.comb(site.format.width + scheme.spare_bits(site) // site.size, 2)


def configuration_risk(mission: Mission, model: Any = None) -> Risk:
    """Nothing is simulated, so this is a bound alone: each upset of a used bit ruins every answer until its scrub."""
    if (memory := mission.configuration) is None:
        return np.zeros(4)
    exposure = exposure_of(model, memory, mission)
    wrong = exposure.upsets if is_training(model) else exposure.upsets / 2
    return np.array([0, exposure.fit_per_bit, 0, wrong], np.float64) * (memory.size * memory.used)
