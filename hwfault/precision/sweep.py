"""A grid of formats, each tried with no fault and under faults."""

import dataclasses
import hashlib
import itertools
import math
from collections.abc import Callable, Iterable
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from fpga_models.arithmetic.format import Format
from fpga_models.errors import InputError, one_of, one_or_more, whole_number
from fpga_models.faults.protocol import Faultable
from fpga_models.network.graph import Network
from fpga_models.resources import FAMILIES, cost
from hwfault.campaigns.experiment import Experiment, Judge, Settings
from hwfault.campaigns.identity import identity
from hwfault.campaigns.monte_carlo import MOST_TRIALS, Sampling, run_monte_carlo
from hwfault.campaigns.rows import take_rows
from hwfault.campaigns.stored_jobs import run_jobs, take_fields
from hwfault.faults.sampling import populations
from hwfault.importers.data import Dataset
from hwfault.importers.graph import FloatGraph
from hwfault.importers.hwf import NETWORK, kind_of
from hwfault.importers.model import load, read_model
from hwfault.memory.model import AssociativeMemory
from hwfault.precision.fitting import OpenModel
from hwfault.precision.ranges import Range
from hwfault.precision.scores import fault_free_score
from hwfault.results.sweep import SWEEP, SweepResult
from hwfault.statistics.intervals import Moments

MOST_POINTS = 100_000
_TRIALS_IN_ALL = 20_000
_LARGE_GRID, _INPUTS_IN_LARGE_GRID = 100, 1_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class Grid:
    """The keyword arguments that only sweeps take. Each of the first five is one value or several.

    Attributes:
        bits: Word lengths.
        int_bits: Integer bits of one model-wide format. By default each word gets those that its range needs, and
            sums lose nothing.
        rate: Fault rates. By default, one fault at a time.
        trials: Faulty devices per point: by default from 1,000 down to 100, the larger the grid. 0 runs no faults.
            By default a network's grid of 100 points or more runs them on a random 1,000 of its inputs.
        seed: The same at every point, so that faults on words, nodes and connections fall in the same places.
        family: Of the device, for the estimates of its blocks.
    """

    bits: int | Iterable[int] = (4, 6, 8, 12, 16)
    int_bits: int | Iterable[int] | None = None
    rounding: str | Iterable[str] = "RND"
    overflow: str | Iterable[str] = "SAT"
    rate: float | Iterable[float] | None = None
    trials: int | None = None
    seed: int = 0
    family: str = "ultrascale"


class Choice(NamedTuple):
    """One point of the grid of formats."""

    bits: int
    int_bits: int | None
    rounding: str
    overflow: str

    def format(self, int_bits: int | None = None) -> Format:
        """The format, with `int_bits` if the grid gives none."""
        if (chosen := int_bits if self.int_bits is None else self.int_bits) is None:
            raise InputError("a training has no ranges before it runs; give the integer bits (--int-bits)")
        return Format(self.bits, chosen, True, self.rounding, self.overflow)


def sweep(model: Any, x: Any, **settings: Any) -> SweepResult:
    """Tries a model at every combination of formats, fault models and rates.

    Args:
        model: A model file, a network or a memory; or a function from a `Format` to hardware, such as a `Trainer`.
        **settings: Those of `hwfault.Grid` and `hwfault.Settings`. Here each fault model is tried on its own.

    Example:
        >>> import hwfault as hw
        >>> from hwfault.assets import DIGITS_CLASSIFIER
        >>> x, labels = hw.load_data("digits")
        >>> coarse, fine = hw.sweep(DIGITS_CLASSIFIER, x, targets=labels, bits=[2, 8], trials=0).points
        >>> coarse["score"] < fine["score"]
        True
    """
    grid = Grid(**take_fields(Grid, settings))
    result = run_sweep(model, x, grid, checked := Settings(**settings))
    if checked.output is not None:
        result.save(checked.output)
    return result


def run_sweep(model: Any, x: Any, grid: Grid, settings: Settings) -> SweepResult:
    """Runs whatever the output folder does not hold yet, and exports nothing. `model` may be an `OpenModel` too."""
    plan = _Plan(_subject_of(model, x), x, grid, settings)
    jobs = [(0, number) for number in range(len(plan.choices))]
    return SweepResult(plan.description, run_jobs(plan.description, jobs, plan.run, settings))


class _Subject(NamedTuple):
    """What is swept: a way to `build` it, all that decides it, and any float outputs."""

    build: Callable[[Choice], Faultable]
    decisive: object
    reference: Any = None


def open_model(model: Any, x: Any) -> Any:
    """A network or its file as an `OpenModel`; a memory's file as the memory; and anything else as it is."""
    if isinstance(model, str | PathLike):
        return OpenModel.reopened(read_model(model), x) if kind_of(model) == NETWORK else load(model)
    if isinstance(model, Network):
        return OpenModel.reopened(FloatGraph.of(model), x, channels=model.input.channels)
    return model


def _subject_of(given: Any, x: Any) -> _Subject:
    """Refuses what has no formats to sweep."""
    model = open_model(given, x)
    if isinstance(model, OpenModel):

        def network(choice: Choice) -> Network:
            if choice.int_bits is not None:
                return model.uniform(choice.format())
            return model.network({word: model.fitted(word, choice.bits, *choice[2:]) for word in model.words})

        reals = [each.reals for each in model.graph.layers]
        return _Subject(
            network, (model.floats.fingerprint, model.floats.input.channels, model.words, reals), model.reference
        )
    if isinstance(model, AssociativeMemory):
        int_bits = Range().including(np.concatenate(model.design.weights, axis=None)).int_bits()
        return _Subject(lambda at: model.with_formats(at.format(int_bits)), (model.fingerprint, model.design.weights))
    if not callable(model):
        raise InputError(
            f"cannot sweep a {type(model).__name__}; give a network, a memory, or a function from a format to hardware"
        )
    return _Subject(lambda choice: model(choice.format()), None)


def _widest(subject: _Subject, choices: list[Choice]) -> Faultable:
    """The hardware at the greatest word length that can be built. Past some length, sums no longer fit 64 bits."""
    *shorter, longest = {each.bits: each for each in choices}.values()
    try:
        return subject.build(longest)
    except InputError:
        if not shorter:
            raise
    return _widest(subject, shorter)


def _some_rows(inputs: int, seed: int) -> Any:
    """A point's interval comes from its few faults, and more inputs than these would hardly narrow it."""
    rng = np.random.default_rng(whole_number("seed", seed, least=0))
    return np.sort(rng.choice(inputs, _INPUTS_IN_LARGE_GRID, replace=False)) if inputs > _INPUTS_IN_LARGE_GRID else None


def on_rows(x: Any, settings: Settings, rows: Any) -> tuple[Any, Settings]:
    """Some of the inputs, and the settings with their targets."""
    some = take_rows(Dataset(x, settings.targets), rows)
    return some.x, dataclasses.replace(settings, targets=some.targets)


class _Plan:
    """Checked settings. A job is one choice of formats, with all of its fault models and rates."""

    def __init__(self, subject: _Subject, x: Any, grid: Grid, settings: Settings) -> None:
        axes = [
            sorted({whole_number("bits", each, least=2, most=64) for each in one_or_more(grid.bits)}),
            [None] if grid.int_bits is None else sorted({Format(8, n).int_bits for n in one_or_more(grid.int_bits)}),
            list(dict.fromkeys(str(Format(8, 1, rounding=each).rounding) for each in one_or_more(grid.rounding))),
            list(dict.fromkeys(str(Format(8, 1, overflow=each).overflow) for each in one_or_more(grid.overflow))),
        ]
        rates = None if grid.rate is None else list(one_or_more(grid.rate))
        self._faults = [] if grid.trials == 0 else list(one_or_more(settings.fault))
        if not self._faults and (rates or settings.sites or list(one_or_more(settings.fault)) != [Settings.fault]):
            raise InputError(
                "with no trials, faults, rates and sites have no meaning; leave them out, or ask for trials"
            )
        points = math.prod(map(len, axes)) * max(len(self._faults), 1) * (1 if rates is None else len(rates))
        whole_number("the number of points", points, least=1, most=MOST_POINTS)
        usual = int(np.clip(_TRIALS_IN_ALL // points, 100, 1000))
        trials = whole_number("trials", usual if grid.trials is None else grid.trials, least=0, most=MOST_TRIALS)
        self.choices = list(itertools.starmap(Choice, itertools.product(*axes)))
        self._subject, self._x, self._family = subject, x, one_of("family", grid.family, list(FAMILIES))
        self._sampling = Sampling(rate=rates, trials=trials, seed=grid.seed)
        self._settings = dataclasses.replace(
            settings, output=None, overwrite=False, workers=1, executor=None, progress=None
        )
        # Bad settings show at the widest format, before any work. This also compiles, where Ctrl-C is answered.
        widest = _widest(subject, self.choices)
        judge = Judge(widest, x, settings)
        self._rows: Any = None  # the inputs under faults, if not all
        if subject.reference is not None and grid.trials is None and points >= _LARGE_GRID:
            self._rows = _some_rows(len(judge.clean), grid.seed)
        self._struck = (x, self._settings) if self._rows is None else on_rows(x, self._settings, self._rows)
        probes = [self._campaign(widest, fault, trials=2)[1].description for fault in self._faults]
        decisive = (
            subject.decisive,
            widest.fingerprint,
            judge.stimuli,
            subject.reference,
            judge.answers,
            judge.criterion,
            [each.key for each in probes],
        )
        sampling = {"trials": trials, "seed": grid.seed, "confidence": float(settings.confidence)}
        self.description = sampling | {
            "campaign": SWEEP,
            "key": hashlib.sha256(identity((decisive, axes, sampling, self._family)).encode()).hexdigest(),
            "inputs": len(judge.clean),
            "inputs_under_faults": len(judge.clean if self._rows is None else self._rows),
            "criterion": str(judge.criterion),
            "score": fault_free_score(judge, subject.reference)[0],
            "figure": "critical" if judge.judged else "changed",
            "axes": dict(zip(Choice._fields, axes, strict=True)),
            "choices": len(self.choices),
        }

    def run(self, job: tuple[int, int]) -> dict[str, Any]:
        choice, confidence = self.choices[job[1]], self._settings.confidence
        try:
            hardware = self._subject.build(choice)
            campaigns = [self._campaign(hardware, fault) for fault in self._faults]
            judge = campaigns[0][0] if campaigns and self._rows is None else Judge(hardware, self._x, self._settings)
        except InputError as error:  # such as a training that diverges at this precision
            return choice._asdict() | {"refused": str(error)}
        under_faults = [
            {
                "fault": result.description.tried[0].fault.text,
                "rate": dose if result.dose_kind == "rate" else None,
                "population": populations(experiment.chosen)[0].size,
                "share": Moments.of(result.trials(dose)[self.description["figure"]]).estimate(confidence)._asdict(),
            }
            for experiment, result in campaigns
            for dose in result.doses
        ]
        figures = {
            "score": fault_free_score(judge, self._subject.reference)[1],
            "overflows": sum(judge.overflows.values()),
            "cost": cost(hardware, self._family)._asdict(),
        }
        return choice._asdict() | figures | {"under_faults": under_faults}

    def _campaign(self, hardware: Faultable, fault: Any, **sampling: Any) -> tuple[Experiment, Any]:
        x, settings = self._struck[0], dataclasses.replace(self._struck[1], fault=fault)
        experiment = Experiment(hardware, x, settings)
        return experiment, run_monte_carlo(experiment, settings, dataclasses.replace(self._sampling, **sampling))
