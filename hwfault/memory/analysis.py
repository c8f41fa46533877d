"""A memory's error rates over external and internal noise, beside what its clusters' chances predict."""

import dataclasses
import hashlib
import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from fpga_models.errors import InputError, one_or_more, real_number, whole_number
from hwfault.campaigns.experiment import Running
from hwfault.campaigns.identity import identity
from hwfault.campaigns.stored_jobs import Job, run_jobs, take_fields
from hwfault.memory import theory
from hwfault.memory.model import AssociativeMemory
from hwfault.results.analysis import ANALYSIS, CLUSTERS, POINTS, MemoryAnalysis

_MOST_ERRORS = 8


@dataclasses.dataclass(frozen=True, kw_only=True)
class Study(Running):
    """The keyword arguments of `analyse_memory`.

    Attributes:
        epsilon, pattern_noise, constraint_noise: The values to try, in every combination. By default a range of the
            first two, and the memory's own constraint noise.
        trials: Recalls at each combination.
        startup: The start-up noise model; see `AssociativeMemory.queries`. Epsilon is then 0 by default.
        estimates: Also measure each cluster's chances and the escape from stopping sets, and work out the estimates.
        cluster_trials: For each cluster and number of errors.
        stopping_epsilon: The noise that stopping sets are drawn from.
    """

    epsilon: float | Iterable[float] | None = None
    pattern_noise: float | Iterable[float] | None = None
    constraint_noise: float | Iterable[float] | None = None
    trials: int = 300
    startup: bool = False
    estimates: bool = True
    cluster_trials: int = 40
    stopping_epsilon: float = 0.125
    seed: int = 0


def analyse_memory(memory: AssociativeMemory, **settings: Any) -> MemoryAnalysis:
    """Measures PER, SER and rounds over the noise levels, and sets density evolution and other estimates beside them.

    Args:
        **settings: Those of `hwfault.Study`, and any others of `hwfault.RecallRule`.
    """
    study = Study(**take_fields(Study, settings))
    result = run_analysis(memory, study, settings)
    if study.output is not None:
        result.save(study.output)
    return result


def run_analysis(memory: AssociativeMemory, study: Study, settings: dict[str, Any]) -> MemoryAnalysis:
    """Runs whatever the output folder does not hold yet, and exports nothing."""
    if not isinstance(memory, AssociativeMemory):
        raise InputError(f"only a memory of clusters can be analysed, not a {type(memory).__name__}")
    plan = _Plan(memory.with_settings(**settings), study)
    jobs = [(POINTS, n) for n in range(len(plan.points))] + [
        (CLUSTERS, n) for n in range(plan.description["estimated"])
    ]
    return MemoryAnalysis(plan.description, run_jobs(plan.description, jobs, plan.run, study))


class _Plan:
    def __init__(self, memory: AssociativeMemory, study: Study) -> None:
        peeling, self._study = (
            memory.rule.schedule == "peeling",
            dataclasses.replace(study, progress=None, executor=None),
        )
        usual = {
            "epsilon": [0] if study.startup else [0.05, 0.1, 0.125, 0.15, 0.2],
            "pattern_noise": [0]
            if not peeling
            else [0, 0.05, 0.1, 0.15, 0.2]
            if study.startup
            else [0, 0.2, 0.4, 0.5, 0.6],
            "constraint_noise": [memory.rule.constraint_noise],
        }
        axes = {}
        for name, values in usual.items():
            given = values if getattr(study, name) is None else one_or_more(getattr(study, name))
            axes[name] = sorted(
                {real_number(name, each, least=0, most=1 if name == "epsilon" else 1e6) for each in given}
            )
            if not axes[name]:
                raise InputError(f"the list of {name} values is empty; give at least one")
        self._epsilons = axes["epsilon"]
        self._noisy = [
            memory.with_settings(pattern_noise=upsilon, constraint_noise=nu)
            for nu, upsilon in itertools.product(axes["constraint_noise"], axes["pattern_noise"])
        ]
        self.points = list(itertools.product(self._noisy, self._epsilons))
        counts = {
            name: whole_number(name, getattr(study, name), least=name != "seed")
            for name in ("trials", "cluster_trials", "seed")
        }
        plain = counts | {"startup": bool(study.startup), "confidence": float(study.confidence)}
        plain["stopping_epsilon"] = real_number("stopping_epsilon", study.stopping_epsilon, least=0, most=1)
        known = memory.stored_patterns(64, np.random.default_rng(0)), memory.design.generator, memory.design.patterns
        self.description: dict[str, Any] = {
            "campaign": ANALYSIS,
            "key": hashlib.sha256(identity((memory.fingerprint, known, axes, plain)).encode()).hexdigest(),
            "memory": memory.summary(),
            "axes": axes,
            "estimated": len(self._noisy) * bool(study.estimates and peeling and not study.startup),
            **plain,
        }

    def run(self, job: Job) -> dict[str, Any]:
        study, (part, place) = self._study, job
        memory, epsilon = self.points[place] if part == POINTS else (self._noisy[place], None)
        rule = memory.rule
        noise = {"pattern_noise": rule.pattern_noise, "constraint_noise": rule.constraint_noise}
        if epsilon is None:
            return noise | self._estimates(memory)
        rates = memory.rates(
            study.trials,
            epsilon=epsilon,
            startup=study.startup,
            seed=study.seed,
            confidence=study.confidence,
            workers=1,
        )
        return {
            "epsilon": epsilon,
            **noise,
            "acceptance": rule.acceptance,
            "realisable": rule.realisable,
        } | rates.summary()

    def _estimates(self, memory: AssociativeMemory) -> dict[str, Any]:
        study, degrees, rule = self._study, theory.Degrees.of(memory), memory.rule
        once, retried = (
            theory.correction_chances(
                memory, _MOST_ERRORS, attempts=attempts, trials=study.cluster_trials, seed=study.seed
            )
            for attempts in (1, rule.rounds)
        )
        kinds: dict[str, tuple[Any, theory.Clusters]] = {
            "one_attempt": (once, "mean"),
            "retried": (retried, "mean"),
            "sorted": (once, "sorted"),
        }
        stuck = theory.stopping_sets(memory, study.trials, epsilon=study.stopping_epsilon, seed=study.seed)
        escape = memory.recall(stuck, workers=1).rates(study.confidence).per if len(stuck.x) else None
        return {
            "chances": {"one_attempt": once.mean(axis=0).tolist(), "retried": retried.mean(axis=0).tolist()},
            "one_step_chance": None if rule.constraint_noise else _one_step(memory),
            "estimated_ser": {
                name: [theory.density_evolution(degrees, chances, each, clusters=kind) for each in self._epsilons]
                for name, (chances, kind) in kinds.items()
            },
            "estimated_threshold": {
                name: theory.evolution_threshold(degrees, chances, clusters=kind)
                for name, (chances, kind) in kinds.items()
            }
            | {"peeling_heuristic": theory.peeling_threshold(degrees, once)},
            "stopping_sets": len(stuck.x),
            "escaped": escape and {"value": 1 - escape.value, "low": 1 - escape.high, "high": 1 - escape.low},
        }


def _one_step(memory: AssociativeMemory) -> float:
    """The mean over clusters, or over 50 of them."""
    thresholds = {name: getattr(memory.rule, name) for name in ("pattern_noise", "pattern_threshold")}
    chances = []
    for codes in memory.codes[:: -(-len(memory.codes) // 50)]:
        degrees = [each for each in np.count_nonzero(codes, axis=0).tolist() if each]
        chances.append(
            theory.one_step_chance(len(degrees), len(codes), degrees, **thresholds) if len(degrees) > 1 else 0
        )
    return float(np.mean(chances))
