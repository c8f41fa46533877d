"""Rough costs, in seconds of one core, from which a review chooses how much to simulate.

They depend only on the model, and never on a clock, so that the same review always gives the same figures.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fpga_models.errors import InputError
from fpga_models.faults.protocol import run_cost
from fpga_models.faults.sites import Site
from fpga_models.network.graph import Network
from fpga_models.protection.protected import Protected, bare
from fpga_models.protection.schemes import Secded, Tmr
from hwfault.faults.models import BitFlip, FaultModel, Noise, SignFlip

# What each job may take at an effort of 1
FAULT_FREE, FLIPS, OTHER_SINGLES, SAMPLED_SINGLES, CURVE, SWEEP = 10, 20, 15, 3, 3, 5

FEWEST_INPUTS = 32  # on fewer than this, trying every fault says less than sampling faults does

_PER_WORD = {np.dtype(np.int32): 0.06e-9, np.dtype(np.int64): 0.15e-9, np.dtype(object): 100e-9}
_PER_FLOAT_WORD, _PER_PAIR, _PER_TRIAL = 2e-9, 2e-9, 50e-6
_PER_TABLE_ENTRY, _PER_TABLE_PAIR = 0.15e-9, 15e-9
_PER_INTERPRETED_WORD = 35e-6  # past 64 bits, for any number of inputs
_PER_COPIED_WORD = 50e-9  # Where two replicas of a node are struck, each input is voted on alone.
_TABULATED_WIDTH = 8
_LONGEST, _FEWEST_OTHER_TRIALS = 600, 400  # seconds at an effort of 1; the trials of all jobs but the flips


class Costs:
    """Of one network or memory.

    Attributes:
        run: One input, with few faults.
        broken_run: One input, with many. A memory then goes on to its last round.
        setup: One set of faults, before any input.
        interpreted: Whether its words are too wide for the kernels.
    """

    def __init__(self, model: Any) -> None:
        self._model, words = model, run_cost(inner := bare(model))
        self._per_word, self.interpreted = 0.0, False  # The first is 0 where there are no shortcuts.
        self._outvoted = dict(_outvoted(model)) if isinstance(model, Protected) else {}
        if isinstance(inner, Network):
            lane = inner.link([BitFlip().target(site) for site in inner.sites.values() if site.stored]).lane
            self.run = self.broken_run = 30e-9 + words * _PER_WORD[lane]
            self.setup, self.fault_free = _PER_TRIAL, self.run + words * _PER_FLOAT_WORD
            if isinstance(model, Protected):
                parts = (part for each in model.replicas.values() for part in each.parts)
                self.broken_run += _PER_COPIED_WORD * sum(each.copies.size for each in parts if each.site.stored)
            if lane.hasobject:
                self.setup, self.interpreted = self.setup + words * _PER_INTERPRETED_WORD, True
            else:
                self._per_word = _PER_WORD[lane]
        else:
            self.run, self.broken_run = 15e-6 + words * 3e-9, 50e-6 + words * 40e-9
            self.setup, self.fault_free = 0.8e-3 + words * 150e-9, self.run

    def exhaustive(self, chosen: list[tuple[FaultModel, Site]]) -> tuple[float, float]:
        """Every single fault: a fixed part, and a part per input."""
        fixed = per_input = 0.0
        for fault, site in chosen:
            faults, (setup, pair) = site.size * fault.units(site), self.single(fault, site)
            fixed, per_input = fixed + faults * setup, per_input + faults * pair + 2 * self.run
        return fixed, per_input

    def single(self, fault: FaultModel, site: Site) -> tuple[float, float]:
        """Likewise, one of them."""
        rerun = 0 if self._per_word else self.setup, self.run
        if site.name in self._outvoted:
            return (0, 0) if self._outvoted[site.name] else rerun
        guards = self._model.storage.values() if isinstance(self._model, Protected) and not fault.on_operand else ()
        for guard in (each for each in guards if site in (each.site, each.spare)):
            one_bit = fault.per_bit or isinstance(fault, SignFlip)
            copied = guard.scheme.chosen(guard.site) if isinstance(guard.scheme, Tmr) else None
            if one_bit and (isinstance(guard.scheme, Secded) or (copied is not None and site == guard.spare)):
                return 0, 0
            if copied is not None and one_bit and copied.all():
                return 0, 0
            # What gets past the decoder differs from word to word.
            if fault != BitFlip() or (copied is not None and (copied != copied[0]).any()):
                return rerun
            site = guard.site
        return self._shortcut(site) if self._per_word else rerun

    def _shortcut(self, site: Site) -> tuple[float, float]:
        """A fault that changes one word costs a share of the later layers. Others cost more, and in their own too."""
        network: Network = bare(self._model)
        table = site.stored and not site.parameter
        one_word = site.uses == 1 and site.role != "channel" and not table
        if one_word and site.operand and network.signals[site.layer].format.width <= _TABULATED_WIDTH:
            return 0, _PER_PAIR / 2
        later = list(network.signals)[list(network.signals).index(site.layer) + one_word :]
        words = sum(e.size * e.uses for e in network.sites.values() if e.layer in later and (e.parameter or e.node))
        rest = words * self._per_word * (0.06 if one_word else 0.25)
        return (_PER_TABLE_ENTRY * site.size, _PER_TABLE_PAIR + rest) if table else (0, _PER_PAIR + rest)


def _outvoted(model: Protected) -> Iterator[tuple[str, bool]]:
    """The sites of triplicated computed words and nodes, and whether any one fault there is outvoted."""
    for name, each in model.voted.items():
        yield from ((name, each.spare.size == 2 * each.site.size * each.site.format.width), (each.spare.name, True))
    for site, copies, words in (part for each in model.replicas.values() for part in each.parts):
        yield from ((site.name, words.size == site.size), (copies.name, True))


def check_affordable(model: Any, effort: float) -> None:
    """Refuses a model so slow that the fewest trials which make a review would take far too long."""
    trials = _FEWEST_OTHER_TRIALS + 2 * sum(each.format.width for each in model.sites.values() if each.stored)
    if (seconds := trials * (costs := Costs(model)).setup) > _LONGEST * max(effort, 1):
        wide = ", as its sums or products pass 64 bits; narrow its formats, or" if costs.interpreted else ";"
        raise InputError(
            f"even the smallest review would take about {seconds / 60:,.0f} minutes{wide} "
            f"allow that with --effort {math.ceil(seconds / _LONGEST)}"
        )


def slowdown(fault: FaultModel) -> int:
    """What a sampled trial costs, in fault-free runs. A transient fault's input runs alone, and noise is drawn."""
    return 25 if fault.transient else 5 if isinstance(fault, Noise) else 1


def fewest_trials(setup: float) -> int:
    """Whatever the allowance."""
    return 100 if setup < 0.02 else 10


def share_out(seconds: float, setup: float, run: float, *, inputs: int, trials: int) -> tuple[int, int]:
    """Of at most so many `inputs` and `trials`, those that fit. Trials give way first."""
    fitting = int(np.clip(seconds / (setup + run * inputs), min(trials, fewest_trials(setup)), trials))
    return int(np.clip((seconds / fitting - setup) / run, min(inputs, 8), inputs)), fitting
