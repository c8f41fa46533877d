"""The trials of a Monte Carlo campaign.

Trials are drawn a block at a time, from a generator that depends only on the seed, the dose and the block's number.
So a trial is the same whoever runs it, in whatever order, and however many trials are asked for.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes
from fpga_models.errors import whole_number
from fpga_models.faults.criteria import Custom
from fpga_models.faults.measure import COLUMNS, Measures
from fpga_models.faults.protocol import (
    CORRECTED,
    DETECTED,
    Decoding,
    Faultable,
    Shortcut,
    Stepped,
    pieces,
    run_cost,
    setup_cost,
)
from fpga_models.faults.sets import Faults, FaultSets
from hwfault.campaigns.experiment import Experiment
from hwfault.campaigns.replay import Replay, explain
from hwfault.faults.sampling import Dose, Population, populations
from hwfault.results.description import Description
from hwfault.results.trials import decoded_inputs, to_records

# These, and whether a shortcut applies, set the size of blocks, and so which faults a seed gives. After a change,
# stored campaigns still open but can no longer be extended.
_WORK_PER_BLOCK = 1 << 31
_OUTPUTS_PER_BLOCK = 1 << 21
_FAULTS_PER_DRAW = 1 << 18
_SHORTCUT_INPUTS, _SHORTCUT_WORK = 1 << 24, 1 << 40


class Job(NamedTuple):
    """Trials `start` up to `stop` of the dose at place `level`, all in one block."""

    level: int
    start: int
    stop: int


class TrialPlan:
    """All that a worker needs to run any trial."""

    def __init__(self, experiment: Experiment, description: Description, doses: Sequence[Dose], seed: int) -> None:
        self._experiment, self._doses, self._seed = experiment, doses, seed
        self._description = description
        everything = populations(experiment.chosen)
        self._permanent, self._transient = (
            [each for each in everything if each.model.transient == kind] for kind in (False, True)
        )
        self._expected = [sum(each.expected(dose) for each in everything) for dose in doses]
        self._targets = [model.target(site) for model, site in experiment.chosen]
        self._runner = experiment.model.runner(self._targets)
        # Drawing a few faults now refuses a fault model that cannot work here, before any trial is run.
        probes = [part for each in everything for part in each.draw(Dose("count", 1), 256, np.random.default_rng(0))]
        self._decoding = experiment.model if isinstance(experiment.model, Decoding) else None
        self._decodes_in_run = self._decoding is not None and self._decoding.decodes_in_run
        self._one_by_one = bool(self._transient) or self._decodes_in_run
        single = Dose("count", 1) in doses and len(everything) == 1 and not self._one_by_one
        masks_only = not any(part.effect.scales for part in probes) and not isinstance(experiment.criterion, Custom)
        shortcuts = [
            experiment.model.shortcut(experiment.stimuli, each, experiment.rule)
            for each in self._targets
            if single and masks_only
        ]
        self._shortcuts: list[Shortcut] = [each for each in shortcuts if each and all(shortcuts)]

    @property
    def levels(self) -> range:
        """The places of the doses."""
        return range(len(self._doses))

    def block_size(self, level: int) -> int:
        """The number of trials that are drawn, and usually run, together."""
        inputs, outputs = self._experiment.clean.shape
        work = inputs * run_cost(self._experiment.model) + setup_cost(self._experiment.model)
        if self._takes_shortcuts(level):
            most = min(_SHORTCUT_INPUTS // inputs, _SHORTCUT_WORK // work, 1 << 13)
        else:
            work *= 32 if self._transient else 1
            most = min(_WORK_PER_BLOCK // work, _OUTPUTS_PER_BLOCK // (inputs * outputs), self._per_draw(level), 256)
        return 1 << max(most, 1).bit_length() - 1

    def run(self, job: Job) -> bytes:
        """The records of a job's trials."""
        faults = self._permanent_faults(job)
        counts, measures = np.bincount(faults.owner, minlength=faults.sets), np.zeros((faults.sets, len(COLUMNS)))
        decoded = np.zeros((faults.sets, 2))
        if self._one_by_one:
            for place in range(faults.sets):
                raw, transients, met = self._outputs(job.level, job.start + place, faults.between(place, place + 1))
                counts[place], measures[place] = counts[place] + transients, self._experiment.measure(raw[None])[0]
                decoded[place] = self._decoded_inputs(raw, met)
        elif self._takes_shortcuts(job.level) and not faults.effect.scales:
            for number, shortcut in enumerate(self._shortcuts):
                own = faults.take(faults.target == number)
                measures[own.owner] = shortcut.measure(own.word, own.effect, self._experiment.answers)
        else:
            self._measure_plainly(faults, measures)
        if self._decoding and not self._one_by_one:
            decoded = decoded_inputs(self._description, self._outcomes(faults), self._description.inputs, measures)
        return to_records(self._description, counts, measures, self._experiment.clean.shape[1], decoded)

    def replay(self, level: int, trial: int, trials: int, input: int | None) -> Replay:
        """Explains one of the first `trials` trials."""
        trial = whole_number("the trial", trial, least=0, most=trials - 1)
        permanent = self._permanent_faults(Job(level, trial, trial + 1))
        exposed = self._exposed(level, trial)

        def faults_on(input: int) -> list[Faults]:
            drawn = (
                each.between(input - inputs.start, input - inputs.start + 1)
                for inputs, each in self._transient_faults(level, trial)
                if input in inputs and not exposed
            )
            return [listed for each in (permanent, *drawn) for listed in self._listed(each)]

        return explain(self._experiment, self._outputs(level, trial, permanent)[0], faults_on, input, exposed)

    def _takes_shortcuts(self, level: int) -> bool:
        return bool(self._shortcuts) and self._doses[level] == ("count", 1)

    def _per_draw(self, level: int) -> int:
        return max(int(_FAULTS_PER_DRAW // max(self._expected[level], 1)), 1)

    def _generator(self, level: int, *place: int) -> np.random.Generator:
        dose = int(np.float64(self._doses[level].value).view(np.uint64))
        return np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=(dose, *place)))

    def _exposed(self, level: int, trial: int) -> Faultable | None:
        """If the hardware has steps of its own, at which it draws any transient faults itself: that of one trial."""
        model, rng = self._experiment.model, self._generator(level, 1, trial)
        if not (self._transient and isinstance(model, Stepped)):
            return None
        return model.exposed([each.hazard(self._doses[level], rng) for each in self._transient])

    def _draw(self, drawn: list[Population], level: int, sets: int, *place: int) -> FaultSets:
        dose, rng = self._doses[level], self._generator(level, *place)
        return FaultSets.join(sets, [part for each in drawn for part in each.draw(dose, sets, rng)])

    def _permanent_faults(self, job: Job) -> FaultSets:
        size = self.block_size(job.level)
        block, first = divmod(job.start, size)
        return self._draw(self._permanent, job.level, size, 0, block).between(first, first + job.stop - job.start)

    def _transient_faults(self, level: int, trial: int) -> Iterator[tuple[range, FaultSets]]:
        """Some inputs at a time, with a set of faults for each."""
        for inputs in pieces(len(self._experiment.stimuli) * bool(self._transient), self._per_draw(level)):
            yield inputs, self._draw(self._transient, level, len(inputs), 1, trial, inputs.start)

    def _measure_plainly(self, faults: FaultSets, measures: Measures) -> None:
        numbers, occupied = faults.occupied()  # A trial that drew no fault is the fault-free run.
        for part in pieces(occupied.sets, max(_OUTPUTS_PER_BLOCK // self._experiment.clean.size, 1)):
            raw = self._runner.run(self._experiment.stimuli, occupied.between(part.start, part.stop))
            measures[numbers[part.start : part.stop]] = self._experiment.measure(raw)

    def _outputs(self, level: int, trial: int, permanent: FaultSets) -> tuple[Codes, int, NDArray[np.int8]]:
        """One trial's outputs, its number of transient faults, and by input, what the decoders met."""
        stimuli, model, transients = self._experiment.stimuli, self._experiment.model, 0
        exposed = self._exposed(level, trial)
        if exposed or (self._decodes_in_run and len(permanent.word)):
            response: Any = (exposed or model).run_raw(stimuli, faults=self._listed(permanent))
            return response.raw, response.transients, np.full(len(stimuli), getattr(response, "decoded", 0), np.int8)
        raw, met = self._experiment.clean.copy(), np.zeros(len(stimuli), np.int8)
        if len(permanent.word):
            raw, met[:] = self._runner.run(stimuli, permanent)[0], self._outcomes(permanent)
        for inputs, drawn in self._transient_faults(level, trial):  # Only the inputs that have any are run again.
            numbers, occupied = drawn.occupied()
            owners, each = np.divmod(np.arange(occupied.sets * len(permanent.word)), max(len(permanent.word), 1))
            together = FaultSets.join(occupied.sets, [permanent.take(each)._replace(owner=owners), occupied])
            rows, transients = inputs.start + numbers, transients + len(drawn.word)
            raw[rows] = self._runner.run(stimuli[rows], together, paired=True)[:, 0]
            met[rows] = self._outcomes(together)
        return raw, transients, met

    def _outcomes(self, faults: FaultSets) -> NDArray[np.int8]:
        return self._decoding.set_outcomes(self._targets, faults) if self._decoding else np.zeros(faults.sets, np.int8)

    def _decoded_inputs(self, raw: Codes, met: NDArray[np.int8]) -> Any:
        """One trial's numbers of corrected and of detected inputs."""
        if not met.any():
            return 0
        kinds = np.array([CORRECTED, DETECTED])
        own = met == kinds[:, None]
        measures = self._experiment.measure(np.where(own[..., None], raw, self._experiment.clean))
        return decoded_inputs(self._description, kinds, own.sum(axis=1), measures).sum(axis=0)

    def _listed(self, faults: FaultSets) -> list[Faults]:
        return faults.listed(self._targets, [model.name for model, _ in self._experiment.chosen])
