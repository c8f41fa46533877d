"""Monte Carlo campaigns: many randomly faulty devices, at each of some fault rates."""

import dataclasses
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from fpga_models.errors import InputError, one_or_more, real_number, whole_number
from fpga_models.faults.protocol import Faultable
from hwfault.campaigns.experiment import Experiment, Settings
from hwfault.campaigns.stored_jobs import take_fields
from hwfault.campaigns.trials import Job, TrialPlan
from hwfault.execution.pool import open_pool
from hwfault.faults.models import Noise
from hwfault.faults.sampling import Dose
from hwfault.results.description import Description
from hwfault.results.folder import open_store
from hwfault.results.monte_carlo import MonteCarloResult
from hwfault.results.requirement import Requirement
from hwfault.results.store import STORE, Chunk, Store
from hwfault.results.trials import figures_of, record_type
from hwfault.statistics.stopping import sample_size

MOST_TRIALS = 10**10


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sampling:
    """The keyword arguments that only Monte Carlo campaigns take.

    Attributes:
        rate: One or more chances, from 0 to 1, that each bit, word, node or connection fails.
        count: Instead, one or more exact numbers of faults of each kind. With neither: 1, or for noise, a rate of 1.
        trials: Faulty devices per rate or count: 1,000 by default, or with a `margin`, a cap.
        margin: Run until the critical share's interval is within plus or minus this.
        seed: The same seed gives the same results.
        require: What a device must do to count toward the yield, such as "accuracy>=0.9"; by default
            "critical<=0.01". Several must all be met.
        min_yield: The yield that a rate must be shown to have, to be tolerable; 0.95 by default.
    """

    rate: float | Iterable[float] | None = None
    count: int | Iterable[int] | None = None
    trials: int | None = None
    margin: float | None = None
    seed: int = 0
    require: str | Iterable[str] | None = None
    min_yield: float | None = None


def monte_carlo(model: Faultable, x: Any, **settings: Any) -> MonteCarloResult:
    """Runs every input on many randomly faulty devices, and estimates how they fare.

    Args:
        x: Real inputs, a row each.
        **settings: `rate`, `trials`, `seed` and the others of `hwfault.Sampling`; and `fault`, `sites`, `targets`,
            `output` and the others of `hwfault.Settings`.

    Example:
        >>> import hwfault as hw
        >>> from hwfault.assets import DIGITS_CLASSIFIER
        >>> net, x = hw.load(DIGITS_CLASSIFIER, "ap_fixed<16,6>"), hw.load_data("digits").x[:50]
        >>> low, high = hw.monte_carlo(net, x, fault="stuck-node", rate=[0.01, 0.3], trials=200).points
        >>> low["critical"].high < high["critical"].low
        True
    """
    own = take_fields(Sampling, settings)
    checked = Settings(**settings)
    result = run_monte_carlo(Experiment(model, x, checked), checked, Sampling(**own))
    if checked.output is not None:
        result.save(checked.output)
    return result


def plan_trials(
    experiment: Experiment, sampling: Sampling, stored: Description | None = None
) -> tuple[Description, TrialPlan]:
    """Checks a campaign's settings. Trials, margin and requirements are left out of its key, so they may change."""
    doses, seed = _doses(experiment, sampling), whole_number("seed", sampling.seed, least=0)
    if sampling.margin is not None:
        sample_size(sampling.margin)
    description = experiment.describe(
        "monte-carlo",
        lambda model, site: model.units(site),
        [tuple(dose) for dose in doses],
        seed,
        dose_kind=doses[0].kind,
        doses=[dose.value for dose in doses],
        seed=seed,
        trials=sampling.trials
        if sampling.trials is None
        else whole_number("trials", sampling.trials, least=1, most=MOST_TRIALS),
        margin=sampling.margin and float(sampling.margin),
        min_yield=real_number("min_yield", 0.95 if sampling.min_yield is None else sampling.min_yield, least=0, most=1),
    )
    texts = ["critical<=0.01"] * description.judged if sampling.require is None else one_or_more(sampling.require)
    require = [str(Requirement.parse(text, figures_of(description))) for text in texts]
    if sampling.margin is not None and not description.judged:
        raise InputError("a margin is on the critical share, and nothing is critical yet; give a tolerance, or trials")
    if sampling.min_yield is not None and not require:
        raise InputError("a least yield needs a requirement; give one, such as --require 'max_error<=0.5'")
    description = dataclasses.replace(description, sampling={**description.sampling, "require": require})
    if stored and stored.key == description.key:  # Its records may have no room for corrected and detected inputs.
        description = dataclasses.replace(description, decoded=stored.decoded)
    return description, TrialPlan(experiment, description, doses, seed)


def run_monte_carlo(experiment: Experiment, settings: Settings, sampling: Sampling) -> MonteCarloResult:
    """Runs whatever trials the output folder does not hold yet, and exports nothing."""
    description, plan = plan_trials(experiment, sampling, _stored_description(settings))
    store = open_store(description.to_json(), settings.output, overwrite=settings.overwrite)
    _check_stored(plan, store, record_type(description))
    result = MonteCarloResult(description, store, plan)
    with open_pool(plan.run, settings.workers, settings.executor) as pool:
        while True:
            stops = [result.next_look(level) for level in range(len(result.doses))]
            wanted = {level: look.trials for level, (look, done) in enumerate(stops) if not done}
            if not wanted:
                return result
            total = sum(look.trials for look, _ in stops)
            gaps = [gap for level, trials in wanted.items() for gap in _gaps(store, level, trials)]
            done = total - sum(gap.stop - gap.start for gap in gaps)
            try:
                with closing(pool.finished(job for gap in gaps for job in _jobs(plan, gap))) as finished:
                    for job, records in finished:
                        store.add(Chunk(job.level, job.start, job.stop - job.start, records))
                        done += job.stop - job.start
                        if store.due:
                            store.save()
                        if settings.progress:
                            settings.progress(done, total)
            finally:
                store.save()


def _stored_description(settings: Settings) -> Description | None:
    if settings.output is None or settings.overwrite or not (path := Path(settings.output, STORE)).is_file():
        return None
    fields = Store(path).description()
    return Description.from_json(fields) if fields and fields.get("campaign") == "monte-carlo" else None


def _doses(experiment: Experiment, sampling: Sampling) -> list[Dose]:
    rate, count = sampling.rate, sampling.count
    if rate is not None and count is not None:
        raise InputError("give either rates or counts of faults, not both")
    if rate is None and count is None:
        rate, count = (1, None) if all(isinstance(model, Noise) for model, _ in experiment.chosen) else (None, 1)
    if rate is None:
        doses = {Dose("count", whole_number("a count", each, least=0)) for each in one_or_more(count)}
    else:
        doses = {Dose("rate", real_number("a rate", each, least=0, most=1) + 0.0) for each in one_or_more(rate)}
    if not doses:
        raise InputError("the list of rates or counts is empty; give at least one")
    return sorted(doses)


def _gaps(store: Store, level: int, trials: int) -> Iterator[Job]:
    """The stretches of a dose's first `trials` trials that are not stored."""
    have = 0
    for chunk in store.chunks(level):
        if have < min(chunk.start, trials):
            yield Job(level, have, min(chunk.start, trials))
        have = max(have, chunk.start + chunk.count)
    if have < trials:
        yield Job(level, have, trials)


def _jobs(plan: TrialPlan, gap: Job) -> Iterator[Job]:
    size = plan.block_size(gap.level)
    for start in range(gap.start // size * size, gap.stop, size):
        yield Job(gap.level, max(start, gap.start), min(start + size, gap.stop))


def _check_stored(plan: TrialPlan, store: Store, record: np.dtype[Any]) -> None:
    """Runs a few stored trials again, from the first that changed anything: a new NumPy may draw other numbers."""
    for level in plan.levels:
        telling = (each for each in store.chunks(level) if np.frombuffer(each.data, record)["changed"].any())
        if chunk := next(telling, None):
            records = np.frombuffer(chunk.data, record)
            first = int(np.flatnonzero(records["changed"])[0])
            job = next(_jobs(plan, Job(level, chunk.start + first, chunk.start + min(first + 16, chunk.count))))
            if plan.run(job) != records[first : job.stop - chunk.start].tobytes():
                raise InputError(
                    f"the trials in {store.path} no longer come out the same, so new ones cannot join them; NumPy or a "
                    "custom fault model or criterion has changed. Read them with `hwfault show`, and use a new folder"
                )
