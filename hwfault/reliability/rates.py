"""A design's failure rates on a mission, from an exhaustive campaign of bit flips."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fpga_models.errors import InputError
from fpga_models.protection.protected import Protected, bare
from hwfault.importers.files import FilePath
from hwfault.reliability.bit_risks import bit_risks
from hwfault.reliability.exposure import Risk, configuration_risk, exposure_of, fatal_pairs
from hwfault.reliability.mission import Mission, load_mission
from hwfault.reliability.units import FIT_HOURS
from hwfault.reliability.upsets import is_training, sampled_from
from hwfault.results.exhaustive import ExhaustiveResult, SiteCounts

_MOST_UPSETS = 0.1  # per scrub period, beyond which single faults no longer tell the whole story
_AFTER_TRAINING = "upsets while the trained network is in use, and its answers to other inputs"
_NEVER_COVERED = (
    "upsets of computed words, control logic, clocks and I/O",
    "faults in voters, decoders and the scrubber",
    "one particle upsetting several bits",
    "the joint effect of upsets in different words",
    "permanent damage",
)


class Bounded(NamedTuple):
    """An estimate, and the bound on its bad side, on which it is judged."""

    value: float
    bound: float


class Part(NamedTuple):
    """What one site with its spare bits, or the configuration memory, adds to the rates."""

    name: str
    bits: int
    fit: Bounded
    wrong_share: Bounded

    @classmethod
    def of(cls, name: str, bits: float, risk: Risk) -> "Part":
        """From the columns of a risk."""
        return cls(name, round(bits), *(Bounded(*pair) for pair in risk.reshape(2, 2).tolist()))


@dataclass(frozen=True, kw_only=True)
class FailureRates:
    """How often one design fails. A failure is an upset that makes at least one inference critical.

    Attributes:
        parts: By site, and then the configuration memory, which counts only in the bounds.
        left_out: What no figure covers.
        upsets_per_scrub: The mean number of upsets that the stored bits collect before they are scrubbed.
        critical: The number of critical (fault, input) pairs.
        sampled_upsets: For a training, the upsets that were tried for each bit of a site's word; otherwise 0.
    """

    mission: Mission
    criterion: str
    inputs: int
    confidence: float
    parts: tuple[Part, ...]
    left_out: tuple[str, ...]
    upsets_per_scrub: float
    critical: int
    sampled_upsets: int = 0

    @property
    def fit(self) -> Bounded:
        """Failures of one device in 1e9 hours."""
        return Bounded(*map(math.fsum, zip(*(each.fit for each in self.parts), strict=True)))

    @property
    def wrong_share(self) -> Bounded:
        """The share of inferences that are critical."""
        return Bounded(*(min(math.fsum(each), 1) for each in zip(*(p.wrong_share for p in self.parts), strict=True)))

    @property
    def mtbf_hours(self) -> Bounded:
        """The mean time between one device's failures, with its lower bound."""
        return Bounded(*(FIT_HOURS / each if each else math.inf for each in self.fit))

    @property
    def mission_chance(self) -> Bounded:
        """The chance that a given device fails during the mission."""
        return self._chance(1)

    @property
    def fleet_chance(self) -> Bounded:
        """The chance that any device does."""
        return self._chance(self.mission.mission.devices)

    @property
    def met(self) -> bool | None:
        """Whether the upper bound is within the mission's limit, if it has one."""
        goal = self.mission.goal
        return None if goal is None else bool(getattr(self, goal.figure).bound <= goal.most)

    @property
    def scope(self) -> str:
        """What the figures are the rates of."""
        words = "a training's stored words" if self.sampled_upsets else "stored words"
        if self.mission.configuration:
            return f"{words}, and in the bounds, configuration memory"
        return f"{words} only, so not the device's"

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the bounds."""
        text = (
            f"{self.upsets_per_scrub:.3g} upsets collect between scrubs, and these rates take them one at a time; "
            "check their joint effect with a campaign at that --count"
        )
        return [text] * (self.upsets_per_scrub > _MOST_UPSETS)

    def summary(self) -> dict[str, Any]:
        """The same as plain data. An MTBF is None where no failure was seen."""
        plain = "scope", "met", "criterion", "inputs", "confidence", "critical", "upsets_per_scrub", "warnings"
        figures = "fit", "mtbf_hours", "mission_chance", "fleet_chance", "wrong_share"
        storage = {f"memory.{name}": each for name, each in self.mission.memory.items()}
        return (
            {name: getattr(self, name) for name in (*plain, "sampled_upsets")}
            | {name: _plain(getattr(self, name)) for name in figures}
            | {
                "parts": [
                    p._asdict() | {"fit": _plain(p.fit), "wrong_share": _plain(p.wrong_share)} for p in self.parts
                ],
                "left_out": list(self.left_out),
                "sources": {
                    name: each.source
                    for name, each in {**storage, "configuration": self.mission.configuration}.items()
                    if each
                },
            }
        )

    def __repr__(self) -> str:
        return f"<FailureRates: {self.fit.value:.3g} FIT, at most {self.fit.bound:.3g}; {self.scope}>"

    def _chance(self, devices: int) -> Bounded:
        return Bounded(*(-math.expm1(-each / FIT_HOURS * self.mission.mission.duration * devices) for each in self.fit))


def failure_rates(
    model: Any, result: ExhaustiveResult, mission: FilePath | Mapping[str, Any] | Mission
) -> FailureRates:
    """FIT, MTBF and the chances of failure of a network, a memory or a training, protected or not.

    Args:
        result: An exhaustive campaign of single bit flips on `model`, at its `exposed_sites`. For a trainer, one on
            its `TrainingUpsets`.
    """
    mission = load_mission(mission)
    places, confidence = mission.place(bare(model).sites), result.description.confidence
    counts, parts, upsets = flip_counts(model, result, exposed_sites(model, mission)), [], 0.0
    for name, memory in places.items():
        exposure = exposure_of(model, mission.memory[memory], mission, name)
        own = [bit_risks(model, counts[each], exposure, confidence) for each in _with_spare(model, name)]
        risk = sum((each.total() for each in own), exposure.pile_up(_fatal_pairs(model, name, places)))
        parts.append(Part.of(name, sum(each.rows.size for each in own), risk))
        upsets += parts[-1].bits * exposure.upsets
    absent = [name for name, site in bare(model).sites.items() if site.stored and name not in places]
    if configuration := mission.configuration:
        parts.append(
            Part.of("configuration", configuration.size * configuration.used, configuration_risk(mission, model))
        )
    else:
        absent.insert(0, "configuration memory and the routing that it sets, often the largest part")
    sampled = next(iter(counts.values())).site.size if is_training(model) else 0
    return FailureRates(
        mission=mission,
        criterion=result.criterion,
        inputs=result.description.inputs,
        confidence=confidence,
        parts=tuple(parts),
        left_out=(*absent, *[_AFTER_TRAINING] * bool(sampled), *_NEVER_COVERED),
        upsets_per_scrub=upsets,
        critical=sum(int(np.sum(each.critical)) for each in counts.values() if each.critical is not None),
        sampled_upsets=sampled,
    )


def exposed_sites(model: Any, mission: FilePath | Mapping[str, Any] | Mission) -> list[str]:
    """The sites that the mission's memories hold, with their spare bits."""
    return [each for name in load_mission(mission).place(bare(model).sites) for each in _with_spare(model, name)]


def flip_counts(model: Any, result: ExhaustiveResult, sites: list[str]) -> dict[str, SiteCounts]:
    """The counts of single flips at `sites`. Refuses a result that cannot vouch for them."""
    hardware = result.description.hardware if isinstance(result, ExhaustiveResult) else ""
    if is_training(model):
        if not hardware.startswith(sampled_from(model)):
            raise InputError("a training's failure rates need an exhaustive campaign on TrainingUpsets(model); run one")
    elif hardware != model.fingerprint:
        raise InputError("failure rates need an exhaustive campaign on this very model; run one")
    check_judged(result.description.judged)
    counts = {each.site.name: each for each in result.counts if each.fault.text == "flip"}
    if missing := [name for name in sites if name not in counts]:
        raise InputError(
            f"the campaign did not flip the bits of {', '.join(missing)}; use sites=exposed_sites(model, mission)"
        )
    return {name: counts[name] for name in sites}


def check_judged(judged: bool) -> None:
    """Refuses a criterion under which nothing fails."""
    if not judged:
        raise InputError("nothing is critical yet, so nothing can fail; give a tolerance, or the task 'classify'")


def _with_spare(model: Any, name: str) -> list[str]:
    return [name, model.spares[name].name] if isinstance(model, Protected) and name in model.spares else [name]


def _fatal_pairs(model: Any, name: str, places: Mapping[str, str]) -> int:
    """A node is taken to fail if any two of its replicas are upset. Such pairs are shared out by their sites' bits."""
    if len(_with_spare(model, name)) == 1:
        return 0
    if name in model.storage:
        return fatal_pairs(model.schemes[name], model.sites[name])
    replicas = model.replicas[model.sites[name].layer]
    bits = {site.name: words.size * site.format.width for site, _, words in replicas.parts if site.stored}
    if len({places.get(each) for each in bits}) > 1:
        raise InputError(f"{' and '.join(bits)} share their nodes' voters; put them in one memory of the mission")
    return int(3 * bits[name] * sum(bits.values()) // len(replicas.numbers))


def _plain(figure: Bounded) -> dict[str, float | None]:
    return {name: each if math.isfinite(each) else None for name, each in figure._asdict().items()}
