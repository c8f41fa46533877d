"""Random sets of faults, uniform over each fault model's population, at a cost that follows the faults drawn."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from fpga_models.compiler.draws import RANDOM_BITS
from fpga_models.errors import InputError, blame
from fpga_models.faults.protocol import Hazard
from fpga_models.faults.sets import FaultSets, Indices
from fpga_models.faults.sites import Site
from hwfault.faults.models import FaultModel


class Dose(NamedTuple):
    """How many faults of each model a set holds: each unit fails at a `rate`, or exactly `count` units do."""

    kind: Literal["rate", "count"]
    value: float


def populations(chosen: Sequence[tuple[FaultModel, Site]]) -> list["Population"]:
    """One for each of the chosen fault models."""
    return [Population(model, chosen) for model in dict.fromkeys(model for model, _ in chosen)]


class Population:
    """All the units (bits, words, nodes or connections) that one fault model can strike."""

    def __init__(self, model: FaultModel, chosen: Sequence[tuple[FaultModel, Site]]) -> None:
        """Faults number their targets by place in `chosen`."""
        self.model = model
        self._sites = [(number, site, model.units(site)) for number, (each, site) in enumerate(chosen) if each == model]
        self._starts = np.cumsum([0, *(site.size * units for _, site, units in self._sites)])
        self.size = int(self._starts[-1])

    def expected(self, dose: Dose) -> float:
        """The mean number of faults in a set. Refuses a dose that the population cannot take."""
        faults = dose.value * self.model.rate_factor * self.size if dose.kind == "rate" else dose.value
        if dose.kind == "count" and self.model.rate_factor != 1:
            raise InputError(f"{self.model.name} has a rate_factor, which needs a rate and not a count")
        if faults > self.size:
            raise InputError(
                f"a {dose.kind} of {dose.value:g} asks for {faults:g} faults of kind {self.model.name}, "
                f"but the chosen sites have room for {self.size:,}; ask for fewer"
            )
        return faults

    def draw(self, dose: Dose, sets: int, rng: np.random.Generator) -> list[FaultSets]:
        """Independent sets of distinct faults, as parts to join."""
        owners, units = self._units(dose, sets, rng)
        places, parts = np.searchsorted(self._starts, units, side="right") - 1, []
        for place, (number, site, per_word) in enumerate(self._sites):
            (here,) = np.nonzero(places == place)
            words, within = np.divmod(units[here] - self._starts[place], per_word)
            with blame(f"{self.model.name} at {site.name}"):
                effect = self.model.draw(site, within, rng).checked(self.model.target(site).format, len(here))
            parts.append(FaultSets(sets, owners[here], np.full(len(here), number), words, effect))
        return parts

    def hazard(self, dose: Dose, rng: np.random.Generator) -> Hazard:
        """The same dose, for hardware to draw afresh at each of its steps."""
        self.expected(dose)
        exposed = []
        for _, site, units in self._sites:
            with blame(f"{self.model.name} at {site.name}"):
                exposed.append((self.model.target(site), units, self.model.variants(site, rng)))
        rate, count = (min(dose.value * self.model.rate_factor, 1), 0) if dose.kind == "rate" else (0, int(dose.value))
        return Hazard(exposed, float(rate), count, int(rng.integers(1 << RANDOM_BITS)))

    def _units(self, dose: Dose, sets: int, rng: np.random.Generator) -> tuple[Indices, Indices]:
        if dose.kind == "rate":
            everything = sets * self.size
            struck = rng.binomial(everything, min(dose.value * self.model.rate_factor, 1))
            return np.divmod(np.sort(rng.choice(everything, struck, replace=False, shuffle=False)), self.size)
        count = int(dose.value)
        owners = np.repeat(np.arange(sets), count)
        if count == 1:
            return owners, rng.integers(self.size, size=sets)
        return owners, np.concatenate([rng.choice(self.size, count, replace=False) for _ in range(sets)])
