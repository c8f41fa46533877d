"""`harden`: choose protection on some inputs, and confirm it on others."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fpga_models.errors import InputError, blame, one_of, one_or_more, real_number, whole_number
from fpga_models.faults.measure import CRITICAL_INPUTS
from fpga_models.protection.clipping import clip_activations
from fpga_models.protection.protected import Protected, protect
from fpga_models.protection.schemes import SCHEMES
from hwfault.campaigns.exhaustive import describe_exhaustive, run_exhaustive
from hwfault.campaigns.experiment import Experiment, Judge, Settings
from hwfault.campaigns.rows import take_rows
from hwfault.campaigns.scoring import checked_targets
from hwfault.hardening.planner import Plan, Planner, with_parity
from hwfault.importers.data import Dataset
from hwfault.importers.files import FilePath
from hwfault.reliability.exposure import COLUMNS
from hwfault.reliability.mission import Goal, Mission, load_mission
from hwfault.reliability.rates import check_judged, exposed_sites, failure_rates
from hwfault.reliability.upsets import UPSETS, TrainingUpsets, is_training
from hwfault.results.exhaustive import ExhaustiveResult
from hwfault.results.hardening import Curve, Hardening

# A plan that only just meets the limit on the choosing inputs may miss it on others. The one further try is chosen on
# bounds that take this much less risk; with more tries, the held-out inputs would be doing the choosing.
_CAUTION = 50
_STEPS_PER_CAMPAIGN = 1000


def harden(
    model: Any,
    x: Any,
    mission: FilePath | Mapping[str, Any] | Mission,
    *,
    budget: float | None = None,
    schemes: str | Iterable[str] = tuple(SCHEMES),
    clip: bool = False,
    held_out: Any = None,
    upsets: int | None = None,
    seed: int = 0,
    **settings: Any,
) -> Hardening:
    """Finds the cheapest protection that meets a mission's limit, and injects every flip again on held-out inputs.

    If none meets it, the result has the best there is, and is not `met`.

    Args:
        x: A network's inputs, a memory's `Queries`, or those on which a trainer's result is tried.
        budget: Instead, find the best plan that adds at most this share of the stored bits: 0.5 for 50%.
        schemes: Which of "tmr", "secded" and "parity" may be used.
        clip: First clip the network's activations to their range on the choosing inputs.
        held_out: Inputs or a `Dataset` to confirm on. By default, a random half of `x`, which `seed` picks.
        upsets: For a trainer, how many to sample for each bit of a site's word; 32 by default. Each costs a training,
            and the plan is confirmed on a fresh sample.
        **settings: Those of `hwfault.Settings` but `fault` and `sites`. An `output` folder keeps each campaign in a
            folder of its own, and the same call resumes them.
    """
    mission, chosen = load_mission(mission), [one_of("a scheme", each, SCHEMES) for each in one_or_more(schemes)]
    if given := settings.keys() & {"fault", "sites"}:
        raise InputError(f"harden flips each bit that the mission's memories hold, so it takes no {min(given)}")
    if budget is not None:
        real_number("the budget, as a share of the stored bits,", budget, least=0, most=10)
    elif mission.goal is None:
        raise InputError("there is nothing to aim for; give the mission a [limit], or give a budget")
    if isinstance(model, Protected):
        raise InputError("the model is protected already; harden the original")
    if upsets is not None and not is_training(model):
        raise InputError("only a training's upsets are sampled, and here every flip is tried; leave their number out")
    protect(model, {})  # refuses what cannot be protected
    checked, seed = Settings(**settings), whole_number("seed", seed, least=0)
    choosing, confirming = _split(model, Dataset(x, checked.targets), held_out, seed)
    campaigns = _Campaigns(mission, checked, UPSETS if upsets is None else upsets, total=3 + ("parity" in chosen))

    start = clip_activations(model, choosing.x) if clip else model
    choose = functools.partial(campaigns.run, data=choosing, seed=2 * seed)
    confirm = functools.partial(campaigns.run, data=confirming, seed=2 * seed + 1)
    before, flips = confirm(model), choose(start)
    if flips.criterion != before.criterion:
        raise InputError("only one of the two sets of inputs has labels, so they are judged differently; give a task")
    zeroed = choose(with_parity(start, mission)) if "parity" in chosen else None
    goal = mission.goal or Goal("fit", 0)

    def planner_at(confidence: float) -> Planner:
        return Planner(start, mission, flips, zeroed, schemes=chosen, figure=goal.figure, confidence=confidence)

    planner = planner_at(checked.confidence)
    cheapest = planner.cheapest(goal.most) if budget is None else None
    hardened = protect(start, planner.best(np.inf if budget is None else budget) if cheapest is None else cheapest)
    after = confirm(hardened)
    if cheapest is not None and not failure_rates(hardened, after, mission).met:
        safer = planner_at(1 - (1 - checked.confidence) / _CAUTION).cheapest(goal.most)
        if safer is not None:
            campaigns.total += 1
            after = confirm(hardened := protect(start, safer))

    judge = Judge(model, confirming.x, dataclasses.replace(checked, targets=confirming.targets))
    columns = list(COLUMNS[goal.figure])
    return Hardening(
        model=hardened,
        before=failure_rates(model, before, mission),
        after=failure_rates(hardened, after, mission),
        campaigns={"choosing": flips, "before": before, "after": after},
        stored_bits=planner.stored_bits,
        comparators=sum(start.signals[name].size for name in start.layers.keys() - model.layers.keys()) if clip else 0,
        spoilt=int(judge.measure(hardened.run_raw(judge.stimuli).raw[None])[0, CRITICAL_INPUTS]),
        budget=budget,
        figure=goal.figure,
        selective=Curve(planner.front.bits / planner.stored_bits, *planner.front.risks[:, columns].T),
        top_bits=_curve(planner, list(planner.top_bits_first()), columns),
    )


@dataclasses.dataclass
class _Campaigns:
    """Runs `total` exhaustive campaigns under one measure of progress."""

    mission: Mission
    settings: Settings
    upsets: int
    total: int
    done: int = 0

    def run(self, model: Any, data: Dataset, seed: int) -> ExhaustiveResult:
        sites = exposed_sites(model, self.mission)
        settings = dataclasses.replace(self.settings, sites=sites, targets=data.targets, progress=self._progress)
        experiment = Experiment(
            TrainingUpsets(model, self.upsets, seed=seed) if is_training(model) else model, data.x, settings
        )
        check_judged(experiment.judged)
        if settings.output is not None:
            folder = Path(settings.output, describe_exhaustive(experiment).key[:16])
            settings = dataclasses.replace(settings, output=folder)
        result = run_exhaustive(experiment, settings)
        self.done += 1
        return result

    def _progress(self, done: int, total: int) -> None:
        if self.settings.progress:
            steps = self.done * _STEPS_PER_CAMPAIGN + done * _STEPS_PER_CAMPAIGN // total
            self.settings.progress(steps, self.total * _STEPS_PER_CAMPAIGN)


def _split(model: Any, data: Dataset, held_out: Any, seed: int) -> tuple[Dataset, Dataset]:
    """The inputs to choose on, and those to confirm on."""
    if held_out is not None:
        other = held_out if isinstance(held_out, Dataset) else Dataset(held_out)
        with blame("the held-out data"):
            model.encode(other.x)
        return data, other
    if (count := len(model.encode(data.x)[0])) < 2:
        raise InputError("half of the inputs are held out, so one is too few; give more")
    data = Dataset(data.x, None if data.targets is None else checked_targets(data.targets, count))
    first, second = map(np.sort, np.array_split(np.random.default_rng(seed).permutation(count), 2))
    return take_rows(data, first), take_rows(data, second, noise=1)


def _curve(planner: Planner, plans: list[Plan], columns: list[int]) -> Curve:
    overheads = np.array([planner.bits(each) for each in plans]) / planner.stored_bits
    return Curve(overheads, *np.array([planner.risk(each)[columns] for each in plans]).T)
