"""One fault at a time, of each kind: the outcomes, and the worst faults."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fpga_models.errors import InputError
from hwfault.campaigns.exhaustive import describe_exhaustive, run_exhaustive
from hwfault.campaigns.experiment import Experiment, Settings
from hwfault.campaigns.monte_carlo import Sampling, run_monte_carlo
from hwfault.faults.models import BitFlip, FaultModel
from hwfault.faults.sampling import populations
from hwfault.faults.selection import select
from hwfault.faults.spelling import spell_model
from hwfault.results.exhaustive import ExhaustiveResult, FaultOutcome
from hwfault.results.monte_carlo import MonteCarloResult
from hwfault.reviews import effort
from hwfault.reviews.bench import Bench
from hwfault.reviews.flips import Flips, affordable, run_flips, stored_sites
from hwfault.statistics.intervals import Moments

USUAL_FAULTS = "stuck-0", "stuck-1", "sign-flip", "open", "stuck-node"
_WORST_FLIPS, _MOST_TRIALS = 5, 10_000


class Singles(NamedTuple):
    """The `flips` of the stored bits; and as plain data, each kind's `outcomes` and the `worst` faults."""

    flips: Flips
    outcomes: list[dict[str, Any]]
    worst: list[dict[str, Any]]


def fault_kinds(bench: Bench) -> list[FaultModel]:
    """Bit flips, and then the others. One that the user did not ask for is left out if it has nothing to strike."""
    kinds: dict[str, FaultModel] = {"flip": BitFlip()}
    for fault in USUAL_FAULTS if bench.scope.fault is None else bench.scope.fault:
        try:
            kind = select(bench.design.model.sites, fault, None).targets[0][0]
        except InputError:
            if bench.scope.fault is not None:
                raise
            bench.cuts.append(f"{fault}: not tried, as it can strike none of its usual sites here.")
        else:
            kinds[spell_model(kind)] = kind
    return list(kinds.values())


def run_singles(bench: Bench, kinds: list[FaultModel]) -> Singles:
    """Tries each kind, all on the same inputs."""
    model, scope = bench.design.model, bench.scope
    extent = affordable(model, bench.design.inputs, effort.FLIPS * scope.effort)
    data = bench.inputs(extent.inputs, "Single faults and failure rates")
    origin_of, outcomes, worst = bench.keep(data), [], list[dict[str, Any]]()
    for number, kind in enumerate(kinds):
        text, sites = spell_model(kind), None if number else stored_sites(model)
        settings = bench.settings(f"single-{number}", data, fault=kind, sites=sites)
        experiment, every = Experiment(model, data.x, settings), None
        experiment.origin = origin_of(text, sites)
        if not number:
            own = settings if extent.share is None else bench.settings(".sampled-bits", data)
            flips = run_flips(experiment, own, extent.share, scope.seed)
            every = None if flips.drawn else flips.result
            worst += _listed(flips.worst(model, _WORST_FLIPS), settings)
            if flips.drawn:
                bench.cuts.append(f"The map, the worst flips and failure rates: {flips.tried:,} sampled bits.")
        elif _can_try_all(experiment, effort.OTHER_SINGLES * scope.effort):
            every = run_exhaustive(experiment, settings)
            worst += _listed(every.worst(1), settings)
        population = populations(experiment.chosen)[0].size
        if every:
            outcome = _of_every(every)
        else:
            sampled = _sample(bench, experiment, settings)
            outcome = _of_sample(sampled)
            bench.cuts.append(f"Outcomes of {text}: {outcome['faults']:,} random faults of the {population:,}.")
            worst += _worst_trial(sampled, text, settings) if number else ()
        outcomes.append({"fault": text, "population": population, "inputs": extent.inputs} | outcome)
        bench.steps.advance()
    return Singles(flips, outcomes, worst)


def _can_try_all(experiment: Experiment, seconds: float) -> bool:
    try:
        describe_exhaustive(experiment)
    except InputError:  # such as noise, which cannot be listed
        return False
    fixed, per_input = effort.Costs(experiment.model).exhaustive(experiment.chosen)
    return fixed + per_input * len(experiment.stimuli) <= seconds


def _sample(bench: Bench, experiment: Experiment, settings: Settings) -> MonteCarloResult:
    costs, scope, (fault, _) = effort.Costs(experiment.model), bench.scope, experiment.chosen[0]
    run = costs.run * effort.slowdown(fault)
    if effort.slowdown(fault) == 1:  # It takes the plainest of the shortcuts.
        run = min(run, 2 * costs.exhaustive(experiment.chosen)[1] / populations(experiment.chosen)[0].size)
    per_trial = costs.setup + run * len(experiment.stimuli)
    limits = effort.fewest_trials(costs.setup), _MOST_TRIALS * max(scope.effort, 1)
    trials = int(np.clip(effort.SAMPLED_SINGLES * scope.effort / per_trial, *limits))
    return run_monte_carlo(experiment, settings, Sampling(count=1, trials=trials, seed=scope.seed))


def _of_every(result: ExhaustiveResult) -> dict[str, Any]:
    total = result.summary(worst=0)["total"]
    ever = total["faults_ever_critical"]
    figures = {"ever_critical": ever and ever / total["faults"], "max_error": total["max_error"]}
    return {"exhaustive": True, "faults": total["faults"], "shares": total["shares"], **figures}


def _of_sample(result: MonteCarloResult) -> dict[str, Any]:
    trials, judged = result.trials(), result.description.judged
    shares: dict[str, Any] = {
        name: trials[name] for name in ("changed", "critical", "corrected", "detected") if name in trials
    }
    undecoded = trials.get("corrected", 0) + trials.get("detected", 0) == 0
    shares["masked"] = (1 - trials["changed"]) * undecoded
    if judged:
        shares["tolerable"] = (trials["changed"] - trials["critical"]) * undecoded
    return {
        "exhaustive": False,
        "faults": len(trials["changed"]),
        "shares": {name: Moments.of(e).estimate(result.description.confidence)._asdict() for name, e in shares.items()},
        "ever_critical": float(np.mean(trials["critical"] > 0)) if judged else None,
        "max_error": float(trials["max_error"].max()) if "max_error" in trials else None,
    }


def _listed(faults: list[FaultOutcome], settings: Settings) -> Iterator[dict[str, Any]]:
    for each in faults:
        figures = {"critical": each.critical, "max_error": each.max_error}
        yield {"fault": str(each), **figures, "replay": _replay(settings, "--at", str(each))}


def _worst_trial(result: MonteCarloResult, text: str, settings: Settings) -> Iterator[dict[str, Any]]:
    trial, trials = result.points[0].worst_trial, result.trials()
    critical = round(trials["critical"][trial] * result.description.inputs) if "critical" in trials else None
    figures = {"critical": critical, "max_error": float(trials["max_error"][trial]) if "max_error" in trials else None}
    if figures["max_error"] if critical is None else critical:
        yield {"fault": f"{text}, trial {trial}", **figures, "replay": _replay(settings, "--trial", str(trial))}


def _replay(settings: Settings, *which: str) -> list[str] | None:
    return ["hwfault", "replay", str(settings.output), *which] if settings.output else None
