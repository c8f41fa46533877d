"""A linked program, made ready for faults at some targets."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes
from fpga_models.compiler.jit import for_kernel, for_lane
from fpga_models.faults.protocol import pieces
from fpga_models.faults.sets import FaultSets, Indices
from fpga_models.faults.sites import Target
from fpga_models.faults.strikes import scaling_casts
from fpga_models.network import events
from fpga_models.network.events import Events
from fpga_models.network.interpreter import run_sets
from fpga_models.network.program import Linked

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
        self._keys = np.concatenate([np.zeros(0, np.int64), *(_keys(linked, place) for place in places)])
        self._first_key = np.cumsum([0, *(place.words.size for place in places)])
        self._codes_per_unit = np.array([2.0**target.format.frac_bits for target in targets])
        self._targets = targets
        self._casts = scaling_casts(targets)
        self._no_events = self.events(FaultSets.join(1, []))[0]

    def run(self, stimuli: NDArray[Any], faults: FaultSets, *, paired: bool = False) -> Codes:
        outputs = self.linked.output_rows
        return self.execute(stimuli, faults, outputs, paired=paired).words

    def execute(
        self, codes: NDArray[Any], faults: FaultSets | None, watched: Sequence[int], *, paired: bool = False
    ) -> Execution:
        """Runs every set of `faults`, or none, and keeps the `watched` rows of the tile."""
        linked, program, (ordered, order) = self.linked, self.linked.program, (self._no_events, None)
        if faults is not None:
            program, (ordered, order) = program._replace(words=program.words.copy()), self.events(faults)
        sets, inputs = len(ordered.starts) - 1, 1 if paired else len(codes)
        words, overflows = np.empty((sets, inputs, len(watched)), np.int64), np.zeros(len(linked.steps), np.int64)
        room = linked.new_tile(), linked.new_scratch(), np.array(watched), words, overflows
        run, codes = for_lane(run_sets, linked.lane), for_kernel(codes, linked.lane)
        for part in pieces(inputs, max(_WORDS_PER_CALL // linked.work // max(sets, 1), 256)):
            run(program, ordered, paired, codes, part.start, part.stop, *room)
        struck = np.empty_like(ordered.struck)
        struck[order] = ordered.struck
        return Execution(words, overflows, struck)

    def events(self, faults: FaultSets) -> tuple[Events, Indices]:
        """The faults as a kernel takes them, and where each came from."""
        keys = self._keys[self._first_key[faults.target] + faults.word]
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
            np.zeros((len(order), 2), np.int64),
        ), order


def _keys(linked: Linked, place: Place) -> Codes:
    """The key of each of a target's words."""
    nodes, taps = np.indices(place.words.shape)
    if place.stage is None:
        within = place.stored + nodes * place.words.shape[1] + taps
    elif place.stage in (events.CHANNEL, events.RESULT):
        phase = events.ON_WORD if place.stage == events.RESULT else events.ON_CHANNEL
        within = events.SIGNAL + (phase << events.PHASE_SHIFT) + (nodes << events.NODE_SHIFT)
    else:
        positions = np.argsort(linked.operations[place.step].arrays["order"])
        within = events.SIGNAL + (nodes << events.NODE_SHIFT) + (positions[taps] << events.POSITION_SHIFT) + place.stage
    keys = np.empty(place.words.size, np.int64)
    keys[place.words] = within + (place.step + 1 << events.STEP_SHIFT)
    return keys
