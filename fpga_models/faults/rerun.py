"""The plain sweep: one whole run per fault. It works on any hardware, and every shortcut must equal it."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpga_models.compiler.jit import lane_for
from fpga_models.faults.criteria import CHANGED, CRITICAL, Criterion, Custom, decide, judge
from fpga_models.faults.protocol import Batch, Faultable, Tally, pieces, run_cost, setup_cost
from fpga_models.faults.sets import FaultSets
from fpga_models.faults.sites import Effect, Target

_OUTPUTS_PER_BATCH = 1 << 20
_WORK_PER_BATCH = 1 << 28


class Rerun:
    """A `Sweep` that needs only the hardware's `Runner`."""

    def __init__(
        self, model: Faultable, stimuli: NDArray[Any], target: Target, patterns: Effect, criterion: Criterion
    ) -> None:
        self._stimuli, self._patterns, self._criterion = stimuli, patterns, criterion
        self._runner, self._words, self._output = model.runner([target]), target.site.size, model.output_format
        self._clean = model.run_raw(stimuli).raw
        runs = min(_OUTPUTS_PER_BATCH // self._clean.shape[1], _WORK_PER_BATCH // run_cost(model))
        self._pairs = max(runs // len(patterns.keep), 1)
        self._setup = setup_cost(model) * len(patterns.keep)

    def batches(self) -> Iterator[Batch]:
        # Work that a fault costs whatever the inputs is not to be repeated for each few of them.
        inputs = min(len(self._stimuli), 1 << 14 if self._setup else max(self._pairs, 32), 1 << 14)
        words = min(self._pairs // inputs, _WORK_PER_BATCH // max(self._setup, 1))
        blocks = pieces(len(self._stimuli), inputs), pieces(self._words, max(words, 1))
        return itertools.starmap(Batch, itertools.product(*blocks))

    def run(self, batch: Batch) -> Tally:
        inputs, words = slice(batch.inputs.start, batch.inputs.stop), np.array(batch.rows)
        shape = len(words), len(self._patterns.keep), len(batch.inputs)
        sets = np.arange(shape[0] * shape[1])
        faults = FaultSets(len(sets), sets, 0 * sets, words[sets // shape[1]], self._patterns.take(sets % shape[1]))
        raw, rule = self._runner.run(self._stimuli[inputs], faults), self._criterion.rule(self._output)

        lane = lane_for(max(1 << self._output.width, 2 * CRITICAL))
        faulty = np.moveaxis(raw, 2, 0).reshape(raw.shape[2], -1).astype(lane)
        clean = np.tile(self._clean[inputs].T, len(sets)).astype(lane)
        verdicts, errors = judge(rule, faulty, clean, len(clean), decide(rule, clean, len(clean)))
        if isinstance(self._criterion, Custom):
            critical = self._criterion.critical(self._clean[inputs], raw, self._output)
            verdicts = (verdicts & CHANGED) + CRITICAL * critical.ravel()
        verdicts = verdicts.astype(np.int64).reshape(shape)
        largest = errors.reshape(shape).max(axis=2).astype(float) if rule.sizes else None
        return Tally(words, verdicts.sum(axis=2), largest, (verdicts >= CRITICAL).sum(axis=(0, 1)))
