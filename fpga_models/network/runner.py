"""A linked program, made ready for faults at some targets."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes
from fpga_models.compiler.jit import for_kernel, for_lane
from fpga_models.compiler.lanes import lane_count
from fpga_models.faults.protocol import pieces
from fpga_models.faults.sets import FaultSets, Indices
from fpga_models.faults.sites import Target
from fpga_models.faults.strikes import scaling_casts
from fpga_models.network import events
from fpga_models.network.events import Events
from fpga_models.network.interpreter import run_sets
from fpga_models.network.program import SOFTMAX, Linked

_WORDS_PER_CALL = 1 << 32  # products x inputs x sets: a fraction of a second, so that Ctrl-C is answered


class Place(NamedTuple):
    """Where a target is in a program.

    Attributes:
        words: The site's flat indices, with a row per node.
        step: The step that holds or computes them; -1 for the input.
        stage: For a signal, which; None for stored words, which start at `stored`.
    """

    words: Indices
    step: int
    stage: int | None
    stored: int


def locate(linked: Linked, target: Target, words: Indices) -> Place:
    """Finds a target, given its `words` by node."""
    site, own = target.site, linked.steps_of[target.site.layer]
    if site.node:
        return Place(words, own.stop - 1, events.CHANNEL if site.role == "channel" else events.RESULT, 0)
    role = site.role if site.stored else "weight"
    step = next(index for index in own if role in linked.operations[index].arrays)
    stored = linked.program.offsets[linked.steps[step].first_array + list(linked.operations[step].arrays).index(role)]
    stage = events.OPERAND if target.on_operand else {"product": events.PRODUCT, "accum": events.ACCUM}.get(site.role)
    return Place(words, step, stage, int(stored))


class Execution(NamedTuple):
    """The watched words by set and input; each step's overflows; and each fault's word before and after."""

    words: Codes
    overflows: Codes
    struck: Codes


class NetworkRunner:
    """A `Runner`. The program must have been lowered to allow for any words at the targets."""

    def __init__(self, linked: Linked, targets: Sequence[Target], places: Sequence[Place]) -> None:
        self.linked = linked
        self._keys = _all_keys(linked, places)
        self._places = places
        self._first_key = np.cumsum([0, *(place.words.size for place in places)])
        self._codes_per_unit = np.array([2.0**target.format.frac_bits for target in targets])
        self._targets = targets
        self._casts = scaling_casts(targets)
        self._no_events = self.events(FaultSets.join(1, []))[0]

    def run(self, stimuli: NDArray[Any], faults: FaultSets, *, paired: bool = False) -> Codes:
        outputs = self.linked.output_rows
        if not paired:
            return self.execute(stimuli, faults, outputs).words
        # Sets share a tile, a lane each, unless they change a word that all lanes read alike, such as a table's.
        shared = np.array([_lane_stage(self.linked, place) is None for place in self._places], bool)
        alone = np.bincount(faults.owner[shared[faults.target]], minlength=faults.sets) > 0
        words = np.empty((faults.sets, 1, len(outputs)), np.int64)
        for chosen, together in (alone, 1), (~alone, lane_count(self.linked.lane)):
            if count := int(chosen.sum()):
                own = faults.take(chosen[faults.owner]).renumbered(chosen)
                codes = stimuli[np.resize(np.flatnonzero(chosen), -(-count // together) * together)]
                found = self.execute(codes, own, outputs, own_inputs=together).words
                words[chosen] = found.reshape(-1, 1, len(outputs))[:count]
        return words

    def execute(
        self, codes: NDArray[Any], faults: FaultSets | None, watched: Sequence[int], *, own_inputs: int = 0
    ) -> Execution:
        """Runs every set of `faults`, or none, and keeps the `watched` rows of the tile.

        With `own_inputs`, set k runs on input k alone, and so many sets go together, in a lane each.
        """
        linked, program, (ordered, order) = self.linked, self.linked.program, (self._no_events, None)
        if faults is not None:
            program, (ordered, order) = program._replace(words=program.words.copy()), self.events(faults, own_inputs)
        sets, inputs = len(ordered.starts) - 1, own_inputs or len(codes)
        words, overflows = np.empty((sets, inputs, len(watched)), np.int64), np.zeros(len(linked.steps), np.int64)
        room = linked.new_tile(), linked.new_scratch(), np.array(watched), words, overflows
        run, codes = for_lane(run_sets, linked.lane), for_kernel(codes, linked.lane)
        for part in pieces(inputs, max(_WORDS_PER_CALL // linked.work // max(sets, 1), 256)):
            run(program, ordered, own_inputs, codes, part.start, part.stop, *room)
        struck = np.empty_like(ordered.struck)
        struck[order] = ordered.struck
        return Execution(words, overflows, struck)

    def events(self, faults: FaultSets, together: int = 1) -> tuple[Events, Indices]:
        """The faults as a kernel takes them, and where each came from."""
        keys, lanes = self._lane_keys if together > 1 else self._keys, faults.owner[:0]
        keys = keys[self._first_key[faults.target] + faults.word]
        if together > 1:
            owner, lanes = np.divmod(faults.owner, together)
            faults = faults._replace(sets=-(-faults.sets // together), owner=owner)
        # Stored words may change in any order, and sorting them would cost more than changing them.
        order = np.lexsort((faults.ranks(self._targets), keys * (keys >= events.SIGNAL), faults.owner))
        starts = np.concatenate([[0], np.cumsum(np.bincount(faults.owner, minlength=faults.sets))])
        effect, scaled = faults.effect, order[: len(order) * faults.effect.scales]
        target = faults.target[scaled]
        return Events(
            starts,
            keys[order],
            effect.keep[order],
            effect.flip[order],
            effect.gain[scaled],
            effect.offset[scaled] * self._codes_per_unit[target],
            self._casts,
            target,
            lanes[order[: len(lanes)]],
            np.zeros((len(order), 2), np.int64),
        ), order

    @functools.cached_property
    def _lane_keys(self) -> Codes:
        places = (place._replace(stage=_lane_stage(self.linked, place)) for place in self._places)
        return _all_keys(self.linked, places)


def _lane_stage(linked: Linked, place: Place) -> int | None:
    """The stage at which a fault can act in one lane alone, if there is one."""
    if place.stage is not None or (step := linked.steps[place.step]).kind <= SOFTMAX:
        return place.stage
    return events.WEIGHT if place.stored == linked.program.offsets[step.first_array] else events.BIAS


def _all_keys(linked: Linked, places: Iterable[Place]) -> Codes:
    return np.concatenate([np.zeros(0, np.int64), *(_keys(linked, place) for place in places)])


def _keys(linked: Linked, place: Place) -> Codes:
    """The key of each of a target's words."""
    nodes, taps = np.indices(place.words.shape)
    if place.stage is None:
        within = place.stored + nodes * place.words.shape[1] + taps
    elif place.stage in (events.CHANNEL, events.RESULT):
        phase = events.ON_WORD if place.stage == events.RESULT else events.ON_CHANNEL
        within = events.SIGNAL + (phase << events.PHASE_SHIFT) + (nodes << events.NODE_SHIFT)
    else:
        positions = np.argsort(linked.operations[place.step].arrays["order"]) * (place.stage != events.BIAS)
        within = events.SIGNAL + (nodes << events.NODE_SHIFT) + (positions[taps] << events.POSITION_SHIFT) + place.stage
    keys = np.empty(place.words.size, np.int64)
    keys[place.words] = within + (place.step + 1 << events.STEP_SHIFT)
    return keys
