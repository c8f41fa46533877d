"""The faults of an export, and for each trial the inputs that show them."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fpga_models.arithmetic.format import Codes
from fpga_models.faults.sets import Faults, Indices
from fpga_models.faults.sites import Site
from hwfault.faults.models import BitFlip, FaultModel, OpenCircuit, SignFlip, StuckAt0, StuckAt1, StuckNode
from hwfault.faults.spelling import listed_faults, spell_fault, spell_model
from hwfault.rtl.floorplan import Floorplan
from hwfault.rtl.subject import Subject

_DOUBLE_FLIP = BitFlip(bits=2, adjacent=True)
_MODELS = StuckNode(), SignFlip(), OpenCircuit(), OpenCircuit("ones"), BitFlip(), _DOUBLE_FLIP, StuckAt0(), StuckAt1()
_SEVERAL_EVERY = 5  # trials


class Trial(NamedTuple):
    """Faults that are present together, the inputs to run under them, and hwfault's outputs for those."""

    names: Sequence[str]
    faults: Sequence[Faults]
    rows: Indices
    outputs: Codes


class Trials:
    """Makes trials of a subject whose fault-free outputs are `clean`."""

    def __init__(self, plan: Floorplan, subject: Subject, clean: Codes, inputs_each: int, seed: int) -> None:
        self._model, self._subject, self._clean, self._inputs_each = plan.model, subject, clean, inputs_each
        self._rng, self._words = np.random.default_rng(seed), dict[str, Indices]()
        for name, site in plan.model.sites.items():
            guarded, words = plan.guarded_words(site)
            self._words[name] = np.flatnonzero(np.isin(words, subject.in_use.get(guarded.name, words)))
        self._pairs = [
            (model, site)
            for model, site in itertools.product(_MODELS, plan.model.sites.values())
            if model.can_strike(site)
            and len(self._words[site.name])
            and (model != _DOUBLE_FLIP or site.format.width > 1)
        ]

    def listed(self, names: Sequence[str]) -> Trial:
        """A trial of these faults. Inputs whose outputs they change are taken first."""
        faults, rows = listed_faults(names, self._model), self._some_rows()
        outputs = self._subject.respond(rows, faults)
        chosen = np.argsort((outputs == self._clean[rows]).all(axis=1), kind="stable")[: self._inputs_each]
        return Trial(names, faults, rows[chosen], outputs[chosen])

    def drawn(self, count: int) -> Iterator[Trial]:
        """Each kind of fault at each site takes its turn. Some add a fault on the same word, and one elsewhere."""
        turns = itertools.cycle(self._rng.permutation(len(self._pairs)))
        for number in range(1, count + 1):
            model, site = self._pairs[next(turns)]
            pattern = self._pattern(model, site)
            word = self._word(model, site, pattern)
            names = [_spelt(model, site, word, pattern)]
            if number % _SEVERAL_EVERY == 0:
                same, _ = self._pick([pair for pair in self._pairs if pair[1] == site])
                other, place = self._pick(self._pairs)
                names.append(_spelt(same, site, word, self._pattern(same, site)))
                names.append(
                    _spelt(other, place, self._rng.choice(self._words[place.name]), self._pattern(other, place))
                )
            yield self.listed(names)

    def _some_rows(self) -> Indices:
        return self._rng.permutation(len(self._clean))[: max(self._subject.searched, self._inputs_each)]

    def _pick(self, pairs: Sequence[tuple[FaultModel, Site]]) -> tuple[FaultModel, Site]:
        return pairs[int(self._rng.integers(len(pairs)))]

    def _pattern(self, model: FaultModel, site: Site) -> int | None:
        count = len(model.checked_patterns(site).keep)
        return int(self._rng.integers(count)) if count > 1 else None

    def _word(self, model: FaultModel, site: Site, pattern: int | None) -> int:
        """Any word; but few entries of a table are ever read, so there halving finds one that matters."""
        words = self._rng.permutation(self._words[site.name])
        if site.role.endswith("table"):
            fault, rows = model.at(site, (0,) * len(site.shape), pattern), self._some_rows()
            while half := len(words) // 2:
                outputs = self._subject.respond(rows, [replace(fault, words=words[:half])])
                words = words[half:] if np.array_equal(outputs, self._clean[rows]) else words[:half]
        return int(words[0])


def _spelt(model: FaultModel, site: Site, word: int, pattern: int | None) -> str:
    return spell_fault(spell_model(model), site.name, tuple(map(int, np.unravel_index(word, site.shape))), pattern)
