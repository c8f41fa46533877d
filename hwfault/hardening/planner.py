"""The plans that no cheaper plan beats, from exhaustive results.

A plan can be built: a tensor has one scheme. In a RAM, TMR takes the same bits of every word; in registers, any bits.
A training's sampled upsets cannot rank single bits, so there it always takes the same bits of every word.
"""

import functools
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fpga_models.protection.protected import Protected, protect
from fpga_models.protection.schemes import Parity, Scheme, Secded, Tmr
from hwfault.reliability.bit_risks import BitRisks, bit_risks
from hwfault.reliability.exposure import COLUMNS, Risk, configuration_risk, exposure_of, fatal_pairs
from hwfault.reliability.mission import Mission
from hwfault.reliability.rates import exposed_sites, flip_counts
from hwfault.reliability.upsets import is_training
from hwfault.results.exhaustive import ExhaustiveResult

Plan: TypeAlias = Mapping[str, Scheme]

_MOST_STEPS, _MOST_PLANS = 128, 4096  # of single-bit TMR in a tensor, and on the front
_TIE_BREAK = 1e-6  # Bounds are often equal, and then the estimate decides.


class Front(NamedTuple):
    """Plans by rising cost and falling risk: their spare `bits`, `risks`, and each tensor's place among its options."""

    bits: NDArray[np.int64]
    risks: Risk
    choices: NDArray[np.intp]


class Planner:
    """Predicts the risk of any plan for `model`, and finds the best ones.

    Args:
        flips: An exhaustive campaign on the model, or on a trainer's `TrainingUpsets`.
        zeroed: One on `with_parity(model, mission)`, if parity is among the `schemes`.
        figure: What to lower: "fit" or "wrong_share".
        confidence: Of its upper bound; None lowers the estimate instead.
    """

    def __init__(
        self,
        model: Any,
        mission: Mission,
        flips: ExhaustiveResult,
        zeroed: ExhaustiveResult | None,
        *,
        schemes: Collection[str],
        figure: str,
        confidence: float | None,
    ) -> None:
        self._memories = {name: mission.memory[each] for name, each in mission.place(model.sites).items()}
        self.sites, self._sampled = {name: model.sites[name] for name in self._memories}, is_training(model)
        self._exposures = {name: exposure_of(model, each, mission, name) for name, each in self._memories.items()}
        self.stored_bits: int = sum(site.size * site.format.width for site in self.sites.values())
        self._schemes, self._floor = schemes, configuration_risk(mission, model)
        self._estimate, self.column = COLUMNS[figure][0], COLUMNS[figure][confidence is not None]

        def risks(hardware: Any, result: ExhaustiveResult, name: str, struck: str) -> BitRisks:
            counts = flip_counts(hardware, result, [struck])[struck]
            return bit_risks(hardware, counts, self._exposures[name], confidence or result.description.confidence)

        self._plain, self._zeroed = {name: risks(model, flips, name, name) for name in self.sites}, dict[str, Risk]()
        if zeroed is not None:
            parity = with_parity(model, mission)
            for name, storage in parity.storage.items():
                data, check = (risks(parity, zeroed, name, each.name) for each in (storage.site, storage.spare))
                self._zeroed[name] = data.total() + check.total()

    @functools.cached_property
    def front(self) -> Front:
        """From no protection to the best there is. Tensors add up, so their options are merged one at a time."""
        front = Front(np.zeros(1, np.int64), self._floor[None], np.zeros((1, 0), np.intp))
        for name, options in self._options.items():
            bits = np.add.outer(front.bits, [self.bits({name: each} if each else {}) for each in options]).ravel()
            risks = (front.risks[:, None] + [self._site_risk(name, each) for each in options]).reshape(-1, 4)
            order = np.lexsort((self._score(risks), bits))
            best = np.minimum.accumulate(self._score(risks)[order])
            kept = order[np.append(True, best[1:] < best[:-1])]
            kept = kept[_spaced(len(kept), _MOST_PLANS)]
            earlier, own = np.divmod(kept, len(options))
            front = Front(bits[kept], risks[kept], np.column_stack([front.choices[earlier], own]))
        return front

    def plan(self, place: int) -> Plan:
        """One of the plans on the front."""
        chosen = zip(self._options.items(), self.front.choices[place], strict=True)
        return {name: scheme for (name, options), number in chosen if (scheme := options[number])}

    def cheapest(self, most: float) -> Plan | None:
        """The cheapest plan whose figure is at most `most`, if any is."""
        meeting = np.flatnonzero(self.front.risks[:, self.column] <= most)
        return self.plan(int(meeting[0])) if len(meeting) else None

    def best(self, overhead: float = np.inf) -> Plan:
        """The best plan that adds at most this share of the stored bits."""
        return self.plan(int(np.flatnonzero(self.front.bits / self.stored_bits <= overhead * (1 + 1e-12))[-1]))

    def top_bits_first(self) -> Iterator[Plan]:
        """The baseline: TMR of the top 0, 1, 2, ... bits of every word. The last is full TMR."""
        widths = {name: site.format.width for name, site in self.sites.items()}
        for count in range(max(widths.values()) + 1):
            yield {name: Tmr(range(width)[-count:]) for name, width in widths.items() if count}

    def bits(self, plan: Plan) -> int:
        """The spare bits of a plan."""
        return sum(scheme.spare_bits(self.sites[name]) for name, scheme in plan.items())

    def risk(self, plan: Plan) -> Risk:
        """What a campaign on the same inputs would give for a plan."""
        return sum((self._site_risk(name, plan.get(name)) for name in self.sites), self._floor)

    @functools.cached_property
    def _options(self) -> dict[str, list[Scheme | None]]:
        whole: list[Scheme] = [each for each in (Parity(), Secded()) if each.name in self._schemes]
        return {name: [None, *whole, *(self._tmr_steps(name) if "tmr" in self._schemes else ())] for name in self.sites}

    def _tmr_steps(self, name: str) -> list[Tmr]:
        """Ever more of the tensor's bits, the riskiest first, and among equals the highest."""
        plain, site = self._plain[name], self.sites[name]
        if self._memories[name].layout == "ram" or self._sampled:
            columns = np.argsort(self._score(plain.by_bit), kind="stable")[::-1].tolist()
            return [Tmr(tuple(sorted(columns[: count + 1]))) for count in range(len(columns))]
        scores = self._score(plain.table)[plain.rows]
        ranks = np.argsort(np.lexsort((np.indices(scores.shape)[1].ravel(), scores.ravel()))[::-1])
        return [Tmr(ranks.reshape(*site.shape, -1) <= last) for last in _spaced(len(ranks), _MOST_STEPS)]

    def _site_risk(self, name: str, scheme: Scheme | None) -> Risk:
        plain, site = self._plain[name], self.sites[name]
        if scheme is None:
            return np.asarray(plain.by_bit.sum(axis=0))
        risk = self._exposures[name].pile_up(fatal_pairs(scheme, site))
        if isinstance(scheme, Tmr):
            chosen = scheme.chosen(site)
            return risk + (plain.total(~chosen) if np.ndim(scheme.bits) > 1 else ~chosen[0] @ plain.by_bit)
        return risk + self._zeroed[name] if isinstance(scheme, Parity) else risk

    def _score(self, risks: Risk) -> Risk:
        return risks[..., self.column] + _TIE_BREAK * risks[..., self._estimate]


def with_parity(model: Any, mission: Mission) -> Protected:
    """The model with parity on every word, on which a campaign tells what zeroing each one does."""
    return protect(model, dict.fromkeys(exposed_sites(model, mission), "parity"))


def _spaced(count: int, most: int) -> NDArray[np.intp]:
    """Up to `most` evenly spaced numbers below `count`, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
