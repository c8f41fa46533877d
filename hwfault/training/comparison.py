"""Trains for fault tolerance in several ways, and tries each network under faults on data that it never saw."""

import dataclasses
import hashlib
import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from fpga_models.errors import InputError, one_or_more, real_number, whole_number
from hwfault.campaigns.experiment import Running
from hwfault.campaigns.identity import identity
from hwfault.campaigns.monte_carlo import monte_carlo
from hwfault.campaigns.stored_jobs import run_jobs, take_fields
from hwfault.faults.models import FaultModel, StuckNode
from hwfault.faults.sampling import Dose, populations
from hwfault.faults.selection import select
from hwfault.faults.spelling import spell_model
from hwfault.reports.training import describe_training
from hwfault.results.comparison import COMPARISON, Comparison
from hwfault.training.fit import Fit
from hwfault.training.trainer import Trainer

DECAYS = 1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2
_NO_INJECTION: dict[str, Any] = {"node_fault_rate": 0, "fault": None, "rate": None, "sites": None}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Contest(Running):
    """The keyword arguments of `compare_training`, with those of `hwfault.Running`.

    Attributes:
        deployed_faults, deployed_rates: What the trained networks are tried under. The rate 0 is always among them.
        seeds: Repeats, from `seed` on. Each has its own split of the data, first weights and faults.
        trials: Faulty devices per network, fault and rate.
        held_out: The share of the data that gives the scores. As much again chooses the decay.
        decays: The weight decays to choose from, besides `decay`.
    """

    deployed_faults: FaultModel | str | Iterable[FaultModel | str] = ("stuck-node", "sign-flip", "open")
    deployed_rates: float | Iterable[float] = (0.001, 0.01, 0.05, 0.1, 0.2)
    seeds: int = 5
    trials: int = 200
    held_out: float = 0.2
    decays: Iterable[float] = DECAYS


def compare_training(x: Any, y: Any, **settings: Any) -> Comparison:
    """Compares plain training, tuned weight decay, fault injection, and the last two together.

    The decay is chosen on a validation split, for the best score under the very faults that injection trains for.

    Args:
        **settings: Those of `hwfault.Contest`; those of `hwfault.Training`, which describe the fault injection; and
            `start`, a model to fine-tune.
    """
    contest = Contest(**take_fields(Contest, settings))
    result = run_comparison(x, y, contest, settings)
    if contest.output is not None:
        result.save(contest.output)
    return result


def run_comparison(x: Any, y: Any, contest: Contest, training: dict[str, Any]) -> Comparison:
    """Runs whatever the output folder does not hold yet, and exports nothing."""
    plan = _Plan(Trainer(x, y, **training), contest, training, has_targets=y is not None)
    jobs = [(injected, seed) for seed in range(contest.seeds) for injected in (0, 1)]
    return Comparison(plan.description, run_jobs(plan.description, jobs, plan.run, contest))


class _Plan:
    """Checked settings. A job trains one seed's networks, with or without injection, at each decay."""

    def __init__(self, whole: Trainer, contest: Contest, training: dict[str, Any], *, has_targets: bool) -> None:
        if whole.defects or not whole.injected:
            raise InputError("a comparison needs faults to inject, and no defects; give a node_fault_rate above 0")
        self._examples, self._seed, self._has_targets = whole.examples, whole.rule.seed, has_targets
        # Defaults that follow the data are settled once, so that every split has the same.
        settled = {"steps": whole.rule.steps, "step_size": whole.rule.step_size}
        # All rows fit the formats that were given. A held-out outlier saturates those that a split chooses.
        settled["allow_input_overflow"] = True
        self._training = training | settled | {"task": "classify" if whole.examples.classifies else "regress"}
        self._figure = "accuracy" if whole.examples.classifies else "mse"
        self._trials = whole_number("trials", contest.trials, least=1)
        self._held_out = round(real_number("held_out", contest.held_out, least=0, most=0.45) * len(whole.x))
        if not self._held_out:
            raise InputError(f"{contest.held_out:g} of {len(whole.x)} rows leaves none to test on; hold out more")
        self._rates = sorted(
            {0.0, *(real_number("a deployed rate", r, least=0, most=1) for r in one_or_more(contest.deployed_rates))}
        )
        self._decays = list(
            dict.fromkeys([whole.rule.decay, *(real_number("a decay", each, least=0) for each in contest.decays)])
        )
        # Scalings stay sound, as they do in training: one flip there would drown all that the methods differ in.
        self._sites = {name: site for name, site in whole.sites.items() if name in whole.start.sites}
        deployed = populations(select(self._sites, contest.deployed_faults, None).targets)
        for each in deployed:
            each.expected(Dose("rate", self._rates[-1]))
        self._faults = [each.model for each in deployed]
        chosen = whole.settings
        self._goals = [(StuckNode(), chosen.node_faults)] * bool(chosen.node_faults)
        self._goals += [(chosen.fault, chosen.rate)] * (chosen.fault is not None)  # type: ignore[list-item]
        decisive = whole.fingerprint, self._faults, self._rates, self._decays, self._trials, self._held_out
        self.description = {
            "campaign": COMPARISON,
            "key": hashlib.sha256(identity(decisive).encode()).hexdigest(),
            "figure": self._figure,
            "seeds": whole_number("seeds", contest.seeds, least=2, most=1000),
            "trials": self._trials,
            "confidence": float(contest.confidence),
            "rows_used": {
                "training": len(whole.x) - 2 * self._held_out,
                "tuning": self._held_out,
                "held_out": self._held_out,
            },
            "faults": [spell_model(each) for each in self._faults],
            "rates": self._rates,
            "decays_tried": self._decays,
            "training": describe_training(whole),
        }

    def run(self, job: tuple[int, int]) -> dict[str, Any]:
        seed, (x, y, *_) = self._seed + job[1], self._examples
        test, tuning, learning = np.split(
            np.random.default_rng(seed).permutation(len(x)), [self._held_out, 2 * self._held_out]
        )
        settings: dict[str, Any] = self._training | {"seed": seed} | ({} if job[0] else _NO_INJECTION)

        def trained(decay: float) -> Fit:
            settings["decay"] = decay
            return Trainer(x[learning], y[learning] if self._has_targets else None, **settings).fit()

        def loss(fit: Fit) -> float:
            score = sum(self._scores(fit, tuning, fault, [rate])[0] for fault, rate in self._goals)
            return -score if self._figure == "accuracy" else score

        first = trained(self._decays[0])
        best = min(itertools.chain([first], map(trained, self._decays[1:])), key=loss)
        scores = [[self._scores(fit, test, fault, self._rates) for fault in self._faults] for fit in (first, best)]
        return {"scores": scores, "decay": best.trainer.rule.decay}

    def _scores(self, fit: Fit, rows: Any, fault: Any, rates: list[float]) -> list[float]:
        sites = [site.name for _, site in select(self._sites, fault, None).targets]
        result = monte_carlo(
            fit.network,
            self._examples.x[rows],
            **self._examples.judging(rows),
            fault=fault,
            sites=sites,
            rate=rates,
            trials=self._trials,
            seed=fit.trainer.rule.seed,
            workers=1,
        )
        return [point[self._figure].value for point in result.points]
