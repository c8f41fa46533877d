"""What every campaign starts from: hardware, stimuli, chosen faults, a criterion and the fault-free run."""

import dataclasses
import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from fpga_models.arithmetic.format import Codes, Format
from fpga_models.errors import InputError, blame
from fpga_models.faults.criteria import Custom, ErrorSize
from fpga_models.faults.measure import CRITICAL_INPUTS, Measures, measure
from fpga_models.faults.protocol import Decoding, Faultable
from fpga_models.faults.sites import Site
from hwfault.campaigns.identity import identity
from hwfault.campaigns.scoring import Task, answers_for, choose_criterion, score
from hwfault.execution.pool import check_workers
from hwfault.faults.models import BY_NAME, FaultModel
from hwfault.faults.selection import select
from hwfault.faults.spelling import spell_model
from hwfault.importers.files import FilePath
from hwfault.results.description import Description, FaultKind, Tried
from hwfault.statistics.stopping import check_confidence

Progress: TypeAlias = Callable[[int, int], None]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Running:
    """The keyword arguments of all long, stored work.

    Attributes:
        confidence: Of the intervals.
        output: A folder for the store and the exported files. Work that it holds already is resumed.
        overwrite: Start afresh, removing whatever that folder holds.
        workers: Threads; by default one per core. Results depend neither on this nor on `executor`.
        executor: A `concurrent.futures` executor, a Dask client, or the address of a Dask scheduler.
        progress: Called with the work done so far and its total.
    """

    confidence: float = 0.95
    output: FilePath | None = None
    overwrite: bool = False
    workers: int | None = None
    executor: Any = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        check_confidence(self.confidence)
        if self.overwrite and self.output is None:
            raise InputError("there is nothing to overwrite without an output folder; name one with -o")
        check_workers(self.workers)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(Running):
    """The keyword arguments that all campaigns take, with those of `hwfault.Running`.

    Attributes:
        fault: One or more fault models, or their names as the command line spells them.
        sites: Globs over the model's sites. By default, each fault model's usual sites.
        task: "classify" makes a changed argmax critical. It is the default with a softmax or class labels.
        tolerance: Makes an output error above this critical instead.
        threshold: The level at which a single output decides; 0.5 after a sigmoid.
        criterion: Instead, a function of the clean and the faulty outputs that says which rows are critical.
        targets: Labels or target values, for the accuracy or the mean squared error.
    """

    fault: FaultModel | str | Iterable[FaultModel | str] = "flip"
    sites: str | Iterable[str] | None = None
    task: Task | None = None
    tolerance: float | None = None
    threshold: float | None = None
    criterion: Callable[[Any, Any], Any] | None = None
    targets: Any = None


class Judge:
    """Hardware's fault-free run on some data, and what it takes for a faulty run to be critical."""

    def __init__(self, model: Faultable, x: Any, settings: Settings) -> None:
        self.model = model
        self.stimuli, encoding_overflows = model.encode(x)
        clean, output = model.run_raw(self.stimuli), model.output_format
        self.clean = clean.raw
        self.overflows = {name: count + encoding_overflows.get(name, 0) for name, count in clean.overflows.items()}
        choice = {name: getattr(settings, name) for name in ("task", "tolerance", "threshold", "criterion", "targets")}
        self.criterion = choose_criterion(model.natural_criterion, self.clean.shape, **choice)
        self.rule = self.criterion.rule(output)
        self.answers = answers_for(settings.targets, self.clean.shape, self.criterion, output)
        self.score = score(clean.raw, self.answers, self.criterion, output)

    @property
    def judged(self) -> bool:
        """Whether the criterion calls anything critical, or only sizes errors."""
        return not isinstance(self.criterion, ErrorSize)

    def measure(self, faulty: Codes, inputs: slice = slice(None)) -> Measures:
        """Compares trials, shaped (trials, inputs, outputs), with the fault-free run."""
        clean, output = self.clean[inputs], self.model.output_format
        answers = self.answers._replace(labels=self.answers.labels[inputs], values=self.answers.values[inputs])
        measures = measure(self.rule, faulty, clean, output, answers)
        if isinstance(self.criterion, Custom):
            measures[:, CRITICAL_INPUTS] = self.criterion.critical(clean, faulty, output).sum(axis=1)
        return measures


class Experiment(Judge):
    """A `Judge`, and the fault models and sites to try."""

    def __init__(self, model: Faultable, x: Any, settings: Settings) -> None:
        self.chosen, self._passed_over = select(model.sites, settings.fault, settings.sites)
        self._confidence = float(settings.confidence)
        super().__init__(model, x, settings)
        self.notes: Mapping[str, Any] = {}
        self.origin: Mapping[str, Any] = {}

    def describe(
        self, campaign: str, per_word: Callable[[FaultModel, Site], int], *decisive: object, **sampling: Any
    ) -> Description:
        """Describes a campaign. Its key covers this experiment and the `decisive` settings."""
        tried = []
        for model, site in self.chosen:
            options = {
                name: each if isinstance(each, bool | int | float | str) else repr(each)
                for name, each in vars(model).items()
            }
            with blame(f"{model.name} at {site.name}"):
                tried.append(
                    Tried(
                        FaultKind(model.name, spell_model(model), model.per_bit, options), site, per_word(model, site)
                    )
                )
        chosen = [(identity(model), site.name) for model, site in self.chosen]
        # The same codes must hash alike whatever array type they came in.
        narrowest = np.min_scalar_type(min(int(self.stimuli.min()), ~int(self.stimuli.max())))
        data = self.stimuli.astype(narrowest.newbyteorder("<")), *self.answers
        parts = campaign, self.model.fingerprint, chosen, self.criterion, data, decisive, self._behaviour()
        return Description(
            campaign=campaign,
            key=hashlib.sha256(identity(parts).encode()).hexdigest(),
            inputs=len(self.stimuli),
            tried=tuple(tried),
            criterion=str(self.criterion),
            judged=self.judged,
            sizes=self.rule.sizes,
            output_format=self.model.output_format,
            score=self.score,
            overflows=self.overflows,
            worst_case=self._worst_case(),
            passed_over=tuple(self._passed_over),
            confidence=self._confidence,
            sampling=sampling,
            hardware=self.model.fingerprint,
            decoded=isinstance(self.model, Decoding),
            notes=self.notes,
            origin=self.origin,
        )

    def _worst_case(self) -> dict[str, float]:
        output, cases = self.model.output_format, {}
        references = {"error_mse": self.clean if self.rule.sizes else (), "mse": self.answers.values}
        for name, codes in references.items():
            if len(codes):
                reals, (low, high) = output.real(codes), output.real([output.min_raw, output.max_raw])
                furthest = np.maximum(reals - low, high - reals)
                cases[name] = float(np.mean(furthest**2))
                cases |= {"max_error": float(furthest.max())} if name == "error_mse" else {}
        return cases

    def _behaviour(self) -> list[object]:
        """What users' own code does on fixed probes, since it may depend on values that `identity` cannot see."""
        found, rng = list[object](), np.random.default_rng(0)
        for model, site in self.chosen:
            if type(model) not in BY_NAME.values():
                found.append(model.draw(site, np.resize(np.arange(model.units(site)), 4096), rng))
        if isinstance(self.criterion, Custom):
            output, clean = self.model.output_format, self.clean[rng.integers(len(self.clean), size=2048)]
            errors = rng.normal(size=clean.shape) * 2 ** rng.uniform(0, output.width, (len(clean), 1))
            moved = clean + errors * (rng.random(clean.shape) < rng.random((len(clean), 1)))
            faulty = Format(output.width, output.width, output.signed, overflow="SAT").quantize(moved)
            found.append(self.criterion.critical(clean, faulty[None], output))
        return found
