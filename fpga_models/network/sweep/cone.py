"""The shortcut for faults that change many words, or whose way leads through windows or branches."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.compiler.jit import for_kernel
from fpga_models.compiler.lanes import lane_count, new_tile
from fpga_models.faults.criteria import CHANGED, CRITICAL, MOST_VERDICTS, Rule
from fpga_models.faults.measure import CHANGED_INPUTS, COLUMNS, CRITICAL_INPUTS, MAX_ERROR, Answers, Measures
from fpga_models.faults.protocol import Batch, Tally, pieces
from fpga_models.faults.sets import FaultSets, Indices
from fpga_models.faults.sites import Effect, Target
from fpga_models.network.program import Linked
from fpga_models.network.runner import NetworkRunner, Place
from fpga_models.network.sweep.cone_kernel import Cone, Reach, follow_faults
from fpga_models.network.sweep.plan import BATCH_CYCLES, step_cycles

_CLEAN_RUNS_PER_TILE = 40  # the work on a tile that repays its fault-free run and accumulators


class ConeShortcut:
    """A `Shortcut` for any site of any graph."""

    def __init__(self, linked: Linked, codes: NDArray[Any], target: Target, place: Place, rule: Rule) -> None:
        self.linked, self.codes, self.words, self.rule = linked, codes, target.site.size, rule
        self._runner, outputs = NetworkRunner(linked, [target], [place]), linked.output_rows
        self._reach = Reach(place.step, np.array(linked.last_readers), outputs.start, len(outputs), rule)
        cycles = [step_cycles(step) for step in linked.steps]
        self.clean_cycles, self.fault_cycles = sum(cycles), 1000 + sum(cycles[place.step + 1 :]) / 2
        # Any compiling happens here, on the thread that Ctrl-C interrupts.
        self.follow(np.zeros(0, np.intp), Effect().checked(target.format).take(slice(0)), range(0), Answers())

    def sweep(self, patterns: Effect) -> "ConeSweep":
        return ConeSweep(self, patterns)

    def measure(self, words: Indices, effect: Effect, answers: Answers) -> Measures:
        return self.follow(words, effect, range(len(self.codes)), answers)[0]

    def follow(self, words: Indices, effect: Effect, inputs: range, answers: Answers) -> tuple[Measures, NDArray[Any]]:
        """The measures of each fault alone on some inputs, and each input's number of critical faults."""
        linked, lane, sets = self.linked, self.linked.lane, np.arange(len(words))
        events = self._runner.events(FaultSets(len(sets), sets, 0 * sets, words, effect))[0]
        rows, taps = linked.row_count, max([1, *(step.n_in for step in linked.steps)])
        cone = Cone(
            clean=linked.new_tile(),
            faulty=linked.new_tile(),
            sums=linked.new_tile(),
            known=np.zeros(rows, np.int8),
            dirty=np.zeros(rows, np.int8),
            changed=np.zeros(rows + 1, np.int64),
            taps=np.zeros(taps, np.int64),
            before=new_tile(taps, lane),
            after=new_tile(taps, lane),
            scratch=linked.new_scratch(),
        )
        measures, by_input = np.zeros((len(sets), len(COLUMNS))), new_tile(-(-len(inputs) // lane_count(lane)), lane)
        program = linked.program._replace(words=linked.program.words.copy())
        codes = for_kernel(self.codes[inputs.start : inputs.stop], lane)
        follow_faults(program, self._reach, events, codes, inputs.start, cone, answers, measures, by_input)
        return measures, by_input.ravel()[: len(inputs)]


class ConeSweep(NamedTuple):
    """A `Sweep` that follows each pattern on each word."""

    shortcut: ConeShortcut
    patterns: Effect

    def batches(self) -> Iterator[Batch]:
        shortcut, lanes = self.shortcut, lane_count(self.shortcut.linked.lane)
        per_word = len(self.patterns.keep) * shortcut.fault_cycles
        words = int(np.clip(_CLEAN_RUNS_PER_TILE * shortcut.clean_cycles // per_word, 1, shortcut.words))
        tiles = int(np.clip(BATCH_CYCLES // (words * per_word + shortcut.clean_cycles), 1, MOST_VERDICTS // lanes))
        blocks = pieces(len(shortcut.codes), tiles * lanes), pieces(shortcut.words, words)
        return itertools.starmap(Batch, itertools.product(*blocks))

    def run(self, batch: Batch) -> Tally:
        words, count = np.array(batch.rows), len(self.patterns.keep)
        effect = self.patterns.take(np.tile(np.arange(count), len(words)))
        measures, by_input = self.shortcut.follow(words.repeat(count), effect, batch.inputs, Answers())
        columns = measures.T.reshape(-1, len(words), count)
        verdicts = (CHANGED * columns[CHANGED_INPUTS] + CRITICAL * columns[CRITICAL_INPUTS]).astype(np.int64)
        return Tally(words, verdicts, columns[MAX_ERROR] if self.shortcut.rule.sizes else None, by_input)
