"""Exhaustive campaigns: every single fault, on every input."""

import hashlib
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np

from fpga_models.errors import InputError
from fpga_models.faults.criteria import Custom
from fpga_models.faults.protocol import Batch, Decoding, Faultable, Stepped, Sweep, Tally
from fpga_models.faults.rerun import Rerun
from fpga_models.faults.sites import Site
from hwfault.campaigns.experiment import Experiment, Settings
from hwfault.execution.pool import open_pool
from hwfault.faults.models import FaultModel
from hwfault.results.description import Description
from hwfault.results.exhaustive import Coverage, ExhaustiveResult, SiteCounts
from hwfault.results.folder import open_store
from hwfault.results.store import Chunk, Store

Job = tuple[int, int, Batch]  # the number of the site, the number of the batch, and the batch


def exhaustive(model: Faultable, x: Any, **settings: Any) -> ExhaustiveResult:
    """Tries every single fault on every input, and counts the outcomes of each fault.

    Args:
        x: Real inputs, a row each.
        **settings: `fault`, `sites`, `task`, `workers`, `output` and the others of `hwfault.Settings`.

    Example:
        >>> import hwfault as hw
        >>> from hwfault.assets import DIGITS_CLASSIFIER
        >>> net = hw.load(DIGITS_CLASSIFIER, "ap_fixed<16,6>")
        >>> every = hw.exhaustive(net, hw.load_data("digits").x[:50], fault=hw.BitFlip(), sites="fc3.weight")
        >>> every.critical["fc3.weight"].shape
        (10, 16, 16)
    """
    checked = Settings(**settings)
    result = run_exhaustive(Experiment(model, x, checked), checked)
    if checked.output is not None:
        result.save(checked.output)
    return result


def describe_exhaustive(experiment: Experiment) -> Description:
    """Refuses a fault model whose faults cannot be listed."""
    if any(model.rate_factor != 1 for model, _ in experiment.chosen):
        raise InputError("an exhaustive campaign has no rates, so a rate_factor has no meaning; leave it out")
    if isinstance(experiment.model, Stepped) and any(model.transient for model, _ in experiment.chosen):
        raise InputError(
            "a transient fault here could strike at any of a run's many steps; sample it at a rate or a count"
        )
    return experiment.describe("exhaustive", lambda model, site: len(model.checked_patterns(site).keep))


def run_exhaustive(experiment: Experiment, settings: Settings) -> ExhaustiveResult:
    """Runs whatever the output folder does not hold yet, and exports nothing."""
    description = describe_exhaustive(experiment)
    store = open_store(description.to_json(), settings.output, overwrite=settings.overwrite)
    sweeps = _Sweeps([_plan(experiment, model, site) for model, site in experiment.chosen])
    counts = [SiteCounts.empty(each, description) for each in description.tried]
    coverage = [
        _resume(each, sweep, store, number) for number, (each, sweep) in enumerate(zip(counts, sweeps, strict=True))
    ]
    for each, (model, site) in zip(counts, experiment.chosen, strict=True):
        if each.decoded is not None and isinstance(hardware := experiment.model, Decoding):
            each.by_word(each.decoded)[...] = hardware.single_outcomes(model.target(site), model.checked_patterns(site))
    total = sum(each.pairs for each in counts)
    done, unsaved = (
        total - sum(batch.word_inputs * counts[n].per_word for n, _, batch in sweeps.left(coverage)),
        set[int](),
    )

    def save() -> None:
        while unsaved and store.path:
            number = unsaved.pop()
            store.add(Chunk(number, 0, int(coverage[number].done.sum()), counts[number].to_bytes(coverage[number])))
        store.save()

    try:
        with (
            open_pool(sweeps.run, settings.workers, settings.executor) as pool,
            closing(pool.finished(sweeps.left(coverage))) as finished,
        ):
            for (number, place, batch), tally in finished:
                unsaved.discard(number)  # Counts that Ctrl-C catches half merged must never be saved.
                counts[number].add(batch, tally)
                coverage[number].done[place] = True
                unsaved.add(number)
                done += batch.word_inputs * counts[number].per_word
                if store.due:
                    save()
                if settings.progress:
                    settings.progress(done, total)
    finally:
        save()
    return ExhaustiveResult(description, tuple(counts))


class _Sweeps(list[Sweep]):
    """A sweep per site. This is all that a worker needs."""

    def left(self, coverage: list[Coverage]) -> Iterator[Job]:
        for number, sweep in enumerate(self):
            done = coverage[number].done.copy()
            yield from ((number, place, batch) for place, batch in enumerate(sweep.batches()) if not done[place])

    def run(self, job: Job) -> Tally:
        return self[job[0]].run(job[2])


def _plan(experiment: Experiment, model: FaultModel, site: Site) -> Sweep:
    hardware, target, patterns = experiment.model, model.target(site), model.checked_patterns(site)
    plain = patterns.scales or isinstance(experiment.criterion, Custom)
    if not plain and (shortcut := hardware.shortcut(experiment.stimuli, target, experiment.rule)):
        return shortcut.sweep(patterns)
    return Rerun(hardware, experiment.stimuli, target, patterns, experiment.criterion)


def _resume(counts: SiteCounts, sweep: Sweep, store: Store, number: int) -> Coverage:
    """Fills `counts` from the store. Unfinished work counts only if it was divided into the same batches."""
    layout, batches = hashlib.sha256(), 0
    for batch in sweep.batches():
        layout.update(repr(batch).encode())
        batches += 1
    fresh = Coverage(layout.hexdigest(), np.zeros(batches, bool))
    if not (chunk := next(store.chunks(number), None)):
        return fresh
    stored = counts.restore(chunk.data)
    if stored.layout == fresh.layout:
        return stored
    if not stored.done.all():
        counts.clear()
    fresh.done[:] = stored.done.all()
    return fresh
