"""Single flips of the stored bits: all of them where that can be afforded, and otherwise a sample at each bit."""

import dataclasses
import hashlib
import math
from typing import Any, NamedTuple

import numpy as np

from fpga_models.faults.measure import CHANGED_INPUTS, COLUMNS, CRITICAL_INPUTS, MAX_ERROR
from fpga_models.faults.protocol import pieces
from fpga_models.faults.sets import FaultSets, Indices
from hwfault.campaigns.exhaustive import describe_exhaustive, run_exhaustive
from hwfault.campaigns.experiment import Experiment, Settings
from hwfault.campaigns.stored_jobs import Job, run_jobs
from hwfault.faults.models import BitFlip
from hwfault.reliability.bit_risks import uncorrected
from hwfault.results.exhaustive import ExhaustiveResult, FaultOutcome, SiteCounts
from hwfault.reviews import effort

_WORDS_PER_JOB = 8


class Extent(NamedTuple):
    """How much to try: so many `inputs`, and this `share` of the bits, or with None, each one."""

    inputs: int
    share: float | None


class Flips(NamedTuple):
    """What single flips did.

    Attributes:
        result: Of a sample, each site's shape is that of its draws.
        drawn: Of a sample, by site, draw and bit, the word that was struck. Empty if every bit was.
    """

    result: ExhaustiveResult
    drawn: dict[str, Indices]

    @property
    def tried(self) -> int:
        """The number of flips."""
        return sum(each.changed.size for each in self.result.counts)

    @property
    def population(self) -> int:
        """The number of stored bits."""
        return sum(each.site.size * each.per_word for each in self.result.description.tried)

    def worst(self, model: Any, count: int) -> list[FaultOutcome]:
        """The worst that were tried."""
        found = self.result.worst(count)
        for number, each in enumerate(found if self.drawn else ()):
            word = self.drawn[each.site][each.index[0], each.bit]
            found[number] = each._replace(index=tuple(map(int, np.unravel_index(word, model.sites[each.site].shape))))
        return list(dict.fromkeys(found))


def stored_sites(model: Any) -> list[str]:
    """Parameters, tables, thresholds and spare bits."""
    return [name for name, site in model.sites.items() if site.stored]


def affordable(model: Any, inputs: int, seconds: float) -> Extent:
    """Every flip on as many of the `inputs` as fit, unless those are too few."""
    fixed, per_input = effort.Costs(model).exhaustive([(BitFlip(), model.sites[each]) for each in stored_sites(model)])
    if (fitting := int((seconds - fixed) / per_input)) >= min(inputs, effort.FEWEST_INPUTS):
        return Extent(min(fitting, inputs), None)
    inputs = min(inputs, max(round(100 * math.sqrt(seconds / effort.FLIPS)), effort.FEWEST_INPUTS))
    return Extent(inputs, min(seconds / (fixed + per_input * inputs), 1))


def run_flips(experiment: Experiment, settings: Settings, share: float | None, seed: int) -> Flips:
    """Runs whatever the output folder does not hold yet."""
    if share is None:
        return Flips(run_exhaustive(experiment, settings), {})
    description, rng, model = describe_exhaustive(experiment), np.random.default_rng([seed, 3]), experiment.model
    # Each bit has words of its own, so that all the faults of a site are independent.
    drawn = [
        rng.integers(site.size, size=(math.ceil(site.size * share), site.format.width)) for _, site in experiment.chosen
    ]
    blocks = [list(pieces(len(each), _WORDS_PER_JOB)) for each in drawn]
    targets = [fault.target(site) for fault, site in experiment.chosen]
    shortcuts = [model.shortcut(experiment.stimuli, each, experiment.rule) for each in targets]
    runner, exposed = model.runner(targets), [uncorrected(model, each.site).any() for each in targets]

    def work(job: Job) -> Any:
        number, words = job[0], drawn[job[0]][blocks[job[0]][job[1]]]
        if not exposed[number]:
            return np.zeros((words.size, len(COLUMNS))).tolist()
        bits, alone = np.indices(words.shape)[1].ravel(), np.arange(words.size)
        effect = BitFlip().checked_patterns(targets[number].site).take(bits)
        if shortcut := shortcuts[number]:
            return shortcut.measure(words.ravel(), effect, experiment.answers).tolist()
        faults = FaultSets(words.size, alone, np.full(words.size, number), words.ravel(), effect)
        return experiment.measure(runner.run(experiment.stimuli, faults)).tolist()

    key = hashlib.sha256(repr((description.key, share, seed)).encode()).hexdigest()
    jobs = [(number, place) for number, own in enumerate(blocks) for place in range(len(own))]
    store, counts = run_jobs({"campaign": "sample of flips", "key": key}, jobs, work, settings), []
    for number, (tried, words) in enumerate(zip(description.tried, drawn, strict=True)):
        own = SiteCounts.empty(tried._replace(site=dataclasses.replace(tried.site, shape=words.shape[:1])), description)
        measures = np.concatenate(store.results(number, len(blocks[number]))).reshape(*words.shape, -1)
        measures[..., MAX_ERROR] *= 2.0**-description.output_format.frac_bits
        for values, column in (
            (own.changed, CHANGED_INPUTS),
            (own.critical, CRITICAL_INPUTS),
            (own.max_error, MAX_ERROR),
        ):
            if values is not None:
                values[...] = measures[..., column]
        counts.append(own)
    names = [each.site.name for each in description.tried]
    return Flips(ExhaustiveResult(description, tuple(counts)), dict(zip(names, drawn, strict=True)))
