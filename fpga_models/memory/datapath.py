"""`MemoryDatapath`: a memory's recall as hardware that faults can strike."""

import copy
import functools
import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes, Format
from fpga_models.compiler.jit import for_kernel
from fpga_models.faults.abandon import stop_if_abandoned
from fpga_models.faults.criteria import Criterion, Missed, Rule
from fpga_models.faults.guards import Guard
from fpga_models.faults.protocol import Hazard, SetBySet, pieces
from fpga_models.faults.sets import Faults, FaultSets, Indices, one_set
from fpga_models.faults.sites import Site, Target
from fpga_models.faults.strikes import OUTCOME, Hazards, arm
from fpga_models.memory.fast import peel
from fpga_models.memory.formats import OUTPUT, MemoryFormats, Words
from fpga_models.memory.plain import Circuit, peel_plainly
from fpga_models.memory.rule import RecallRule
from fpga_models.memory.scheduling import mend_singly
from fpga_models.memory.tables import Tables, build_tables, new_room
from fpga_models.memory.wiring import Wiring, owners, starts

CONSTRAINT, PATTERN = "constraint", "pattern"
_PLAIN_WORK_PER_CALL, _FAST_WORK_PER_CALL = 1 << 27, 1 << 33  # connections x rounds x steps x queries


@dataclass(frozen=True, eq=False)
class Recalled:
    """A `Response`.

    Attributes:
        states: The final states, a row per query.
        rounds: For each query, the rounds in which some cluster was not quiet at once.
        raw: Where the stored patterns are known, `states` minus them.
        decoded: For each query, the worst that the decoders of guarded words met.
    """

    states: Codes
    rounds: Codes
    raw: Codes
    sum_overflows: int
    weight_overflows: int
    struck: Codes
    transients: int
    decoded: NDArray[np.int8]

    @property
    def overflows(self) -> dict[str, int]:
        return {CONSTRAINT: self.sum_overflows + self.weight_overflows}

    @property
    def layers(self) -> dict[str, Codes]:
        return {PATTERN: self.states}


class MemoryDatapath:
    """`Stepped`, and with an `encode`, `Faultable`. A stimulus is a query, its stored pattern, and a key for the noise.

    A response is the recalled state minus the stored pattern, so it is all zeros when recall succeeds.
    """

    natural_criterion: Criterion | None = Missed()

    def __init__(
        self, wiring: Wiring, neurons: int, levels: int, margin: float, formats: MemoryFormats, rule: RecallRule
    ) -> None:
        self.wiring, self.neurons, self.levels, self.margin, self.rule = wiring, neurons, levels, margin, rule
        self.words = words = Words(formats, wiring, neurons, levels, margin, rule)
        self.hazards: tuple[Hazard, ...] = ()
        self._guards: Mapping[str, Guard] = {}
        self.stored_overflows: dict[str, int] = {}
        self.output_format = Format(words.state.width + 1, words.state.width + 1)
        rows, edges = (len(wiring.first_edge) - 1,), wiring.weight.shape
        sites = [
            Site(
                layer=CONSTRAINT,
                role="weight",
                shape=edges,
                format=words.weight,
                stored=True,
                parameter=True,
                operand=words.state,
            ),
            Site(layer=CONSTRAINT, role="threshold", shape=rows, format=words.constraint_threshold, stored=True),
            Site(layer=CONSTRAINT, role="result", shape=rows, format=OUTPUT, node=True, hidden=True),
            Site(layer=PATTERN, role="threshold", shape=(neurons,), format=words.pattern_threshold, stored=True),
            Site(layer=PATTERN, role="result", shape=(neurons,), format=words.state, node=True, hidden=True),
        ]
        self.sites = {site.name: site for site in sites}

    @property
    def fingerprint(self) -> str:
        """A hash of the connections, formats and constants."""
        digest = hashlib.sha256(repr((self.sites, self.words.constants, self.words.casts, self.rule.schedule)).encode())
        for array in self.wiring:
            digest.update(array.astype("<i8").data)
        return digest.hexdigest()

    @property
    def setup_cost(self) -> int:
        """A recall is some hundred times the work of a pass over the weights, which only this can tell a campaign."""
        return len(self.wiring.weight) << 14

    def stored_codes(self, site: Site) -> Codes:
        """The words of a stored site."""
        if site.parameter:
            return self.wiring.weight
        return np.full(site.shape, self.words.constants.psi if site.layer == CONSTRAINT else self.words.constants.phi)

    def exposed(self, hazards: Sequence[Hazard]) -> Self:
        """The same memory under `hazards`. A step is one of a cluster's run, or one visit to a single constraint."""
        other = copy.copy(self)
        other.hazards = (*self.hazards, *hazards)
        return other

    def guarded(self, guards: Mapping[str, Guard]) -> Self:
        """The same memory, with a decoder at each read of these words."""
        other = copy.copy(self)
        other._guards = guards
        return other

    def run_raw(self, stimuli: NDArray[Any], /, *, trace: bool = False, faults: Iterable[Faults] = ()) -> Recalled:
        targets, present = one_set([faults] if isinstance(faults, Faults) else faults, self.sites)
        return self.respond_to(targets, present, stimuli, trace=trace)

    def runner(self, targets: Sequence[Target]) -> SetBySet:
        return SetBySet(functools.partial(self.respond_to, targets))

    def shortcut(self, stimuli: NDArray[Any], target: Target, rule: Rule) -> None:
        """A fault changes the course of a whole recall, so there is none."""

    def respond_to(
        self, targets: Sequence[Target], faults: FaultSets, stimuli: NDArray[Any], *, trace: bool = False
    ) -> Recalled:
        """Recalls every stimulus under one set of faults."""
        recall = self.prepared(targets, faults, plainly=trace)
        return recall(stimuli[:, : self.neurons], stimuli[:, self.neurons : -1], stimuli[:, -1])

    def prepared(
        self, targets: Sequence[Target] = (), faults: FaultSets | None = None, *, plainly: bool = False
    ) -> Callable[[NDArray[Any], NDArray[Any] | None, NDArray[Any]], Recalled]:
        """A function, for any thread, of checked queries, their stored patterns if known, and their keys.

        `plainly` takes no shortcut, and so also records each struck word.
        """
        armed = functools.partial(self._armed, targets, faults or FaultSets.join(1, []))
        words, (circuit, hazards) = self.words, armed()
        if plainly or len(hazards.hazards) or self.rule.schedule != "peeling":
            return functools.partial(self._recall, armed, None)
        tables = build_tables(circuit, words.state, words.accum, words.weight)
        return functools.partial(self._recall, (lambda: (circuit, hazards)) if tables else armed, tables)

    def _armed(self, targets: Sequence[Target], faults: FaultSets) -> tuple[Circuit, Hazards]:
        strikes, hazards = arm(
            targets, faults, self.hazards, self._addresses, guards=self._guards, groups=self.words.addresses
        )
        casts = np.array(self.words.casts, np.int64)
        return Circuit(self.wiring, self.words.constants, casts, strikes, np.zeros(1, np.int64)), hazards

    def _recall(
        self,
        armed: Callable[[], tuple[Circuit, Hazards]],
        tables: Tables | None,
        queries: NDArray[Any],
        stored: NDArray[Any] | None,
        keys: NDArray[Any],
    ) -> Recalled:
        wiring, (circuit, hazards) = self.wiring, armed()
        states, used = np.array(queries, np.int64, order="C"), np.zeros(len(queries), np.int64)
        wanted, keys = states if stored is None else for_kernel(stored, np.int64), for_kernel(keys, np.int64)
        if tables:
            run = functools.partial(peel, tables, new_room(tables))
        elif self.rule.schedule == "peeling":
            run = functools.partial(peel_plainly, circuit, hazards, np.zeros((2, len(wiring.neuron)), np.int64))
        else:
            neuron_of = wiring.neuron[wiring.slot]
            uses = (
                starts(np.bincount(neuron_of, minlength=self.neurons)),
                owners(wiring.first_edge)[np.argsort(neuron_of)],
            )
            run = functools.partial(mend_singly, circuit, hazards, self.rule.schedule == "guarded", *uses)
        work = max(len(wiring.weight) * self.rule.rounds * self.rule.steps, 1)
        most = 1 if self._guards else max((_FAST_WORK_PER_CALL if tables else _PLAIN_WORK_PER_CALL) // work, 1)
        strikes, decoded = circuit.strikes, np.zeros(len(states), np.int8)
        for part in pieces(len(states), most):
            stop_if_abandoned()
            run(*(each[part.start : part.stop] for each in (states, wanted, keys, used)))
            decoded[part.start], strikes.codes[OUTCOME] = strikes.codes[OUTCOME], 0
        raw, overflows = states[:0] if stored is None else states - wanted, int(circuit.overflows[0])
        transients = int(hazards.hazards["drawn"].sum())
        weight_overflows = sum(self.stored_overflows.values())
        return Recalled(states, used, raw, overflows, weight_overflows, strikes.struck, transients, decoded)

    def _addresses(self, target: Target) -> Indices:
        k = self.words.constants
        firsts = dict(zip(self.sites, (0, k.psis, k.outputs, k.phis, k.states), strict=True))
        return np.arange(target.site.size) + (k.operands if target.on_operand else firsts[target.site.name])
