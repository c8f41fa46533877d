"""Single faults on protected words, reduced to the few faults that get past the decoder."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes, Format
from fpga_models.faults.criteria import MOST_VERDICTS, Rule
from fpga_models.faults.measure import COLUMNS, Answers, Measures, measure
from fpga_models.faults.protocol import Batch, Faultable, Sweep, Tally, pieces
from fpga_models.faults.rerun import Rerun
from fpga_models.faults.sets import FaultSets, Indices
from fpga_models.faults.sites import Effect, Target
from fpga_models.protection.storage import Storage

_HARMLESS = -1, 0
_OUTPUTS_AT_ONCE = 1 << 21


class ProtectedShortcut:
    """A `Shortcut` at `target`, the data or the spare bits of `storage`, in `whole`, which protects `inner`."""

    def __init__(
        self, whole: Faultable, inner: Faultable, storage: Storage, stimuli: NDArray[Any], target: Target, rule: Rule
    ) -> None:
        self._whole, self._inner, self._storage, self._stimuli, self._target = whole, inner, storage, stimuli, target
        self._rule, self._on_spare, self._data = rule, target.site == storage.spare, Target(storage.site)
        self._shortcut = inner.shortcut(stimuli, self._data, rule)

    def sweep(self, patterns: Effect) -> Sweep:
        criterion: Any = _Ruled(self._rule)
        errors, _ = self._storage.read_every(patterns, on_spare=self._on_spare)
        if not errors.any():
            return _Harmless(len(self._stimuli), *errors.shape)
        masks = [self._as_mask(errors[:, n], *own) for n, own in enumerate(zip(*patterns[:2], strict=True))]
        passing = Counter(each for each in masks if each and each != _HARMLESS)
        if None in masks:
            return Rerun(self._whole, self._stimuli, self._target, patterns, criterion)
        # A sweep sums its counts by input over all patterns, so they must keep their proportions.
        repeats = math.gcd(*passing.values())
        tried = [mask for mask, count in passing.items() for _ in range(count // repeats)]
        effect = Effect(*map(list, zip(*tried, strict=True))).checked(self._data.format)
        sweep = (
            self._shortcut.sweep(effect)
            if self._shortcut
            else Rerun(self._inner, self._stimuli, self._data, effect, criterion)
        )
        return _Spread(
            sweep, np.array([tried.index(each) if each and each in passing else -1 for each in masks]), repeats
        )

    def measure(self, words: Indices, effect: Effect, answers: Answers) -> Measures:
        reading = self._storage.read_each(words, effect, on_spare=self._on_spare)
        measures, wrong = np.zeros((len(words), len(COLUMNS))), np.flatnonzero(reading.errors)
        if not len(wrong):
            return measures
        words, effect = reading.word[wrong], self._storage.passing(reading, wrong)
        if self._shortcut:
            measures[wrong] = self._shortcut.measure(words, effect, answers)
        else:
            measures[wrong] = _measure_runs(self._inner, self._stimuli, self._data, self._rule, words, effect, answers)
        return measures

    def _as_mask(self, errors: Codes, keep: int, flip: int) -> tuple[int, int] | None:
        """One `keep` and `flip` that give every word its error, if there are any."""
        codes = self._storage.codes
        for mask in (-1, int(errors[0])), (0, 0), (int(keep), int(flip)):
            if len(errors) == len(codes) and np.array_equal(codes & mask[0] ^ mask[1], codes ^ errors):
                return mask
        return None


class MaskingShortcut(NamedTuple):
    """A `Shortcut` that skips a sweep whose faults are all `outvoted` in any word, and otherwise runs `whole`."""

    whole: Faultable
    outvoted: Callable[[Target, Effect], bool]
    stimuli: NDArray[Any]
    target: Target
    rule: Rule

    def sweep(self, patterns: Effect) -> Sweep:
        if self.outvoted(self.target, patterns):
            return _Harmless(len(self.stimuli), self.target.site.size, len(patterns.keep))
        criterion: Any = _Ruled(self.rule)
        return Rerun(self.whole, self.stimuli, self.target, patterns, criterion)

    def measure(self, words: Indices, effect: Effect, answers: Answers) -> Measures:
        return _measure_runs(self.whole, self.stimuli, self.target, self.rule, words, effect, answers)


def _measure_runs(
    model: Faultable, x: NDArray[Any], target: Target, rule: Rule, words: Indices, effect: Effect, answers: Answers
) -> Measures:
    runner, clean, measures = model.runner([target]), model.run_raw(x).raw, np.zeros((len(words), len(COLUMNS)))
    faults = FaultSets(len(words), np.arange(len(words)), 0 * words, words, effect)
    for part in pieces(len(words), _OUTPUTS_AT_ONCE // clean.size + 1):
        raw = runner.run(x, faults.between(part.start, part.stop))
        measures[part] = measure(rule, raw, clean, model.output_format, answers)
    return measures


class _Ruled(NamedTuple):
    """A criterion of which only the rule is known."""

    known: Rule

    def rule(self, _output: Format) -> Rule:
        return self.known


class _Harmless(NamedTuple):
    """A sweep of faults after which every word is read right."""

    inputs: int
    words: int
    patterns: int

    def batches(self) -> Iterable[Batch]:
        return itertools.starmap(Batch, itertools.product(pieces(self.inputs, MOST_VERDICTS), [range(self.words)]))

    def run(self, batch: Batch) -> Tally:
        verdicts = np.zeros((self.words, self.patterns), np.int64)
        return Tally(np.arange(self.words), verdicts, None, np.zeros(len(batch.inputs), np.int64))


class _Spread(NamedTuple):
    """A sweep whose patterns each act as the one of `inner` that `source` gives, or at -1, not at all."""

    inner: Sweep
    source: Indices
    repeats: int

    def batches(self) -> Iterable[Batch]:
        return self.inner.batches()

    def run(self, batch: Batch) -> Tally:
        words, verdicts, errors, by_input = self.inner.run(batch)
        acts = self.source >= 0
        errors = None if errors is None else errors[..., self.source] * acts
        return Tally(words, verdicts[..., self.source] * acts, errors, by_input.astype(np.int64) * self.repeats)
