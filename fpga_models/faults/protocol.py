"""The protocol that campaigns are written against. A network, a trainer and a memory all look like this."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes, Format
from fpga_models.faults.criteria import Criterion, Rule
from fpga_models.faults.measure import Answers, Measures
from fpga_models.faults.sets import Faults, FaultSets, Indices
from fpga_models.faults.sites import Effect, Site, Target

CORRECTED, DETECTED = 1, 2  # what the decoders of protected hardware make of faults; 0 is neither


class Batch(NamedTuple):
    """A piece of a sweep, short enough to keep progress and Ctrl-C prompt: some inputs, on a block of words."""

    inputs: range
    rows: range
    columns: range = range(1)

    @property
    def word_inputs(self) -> int:
        """The number of (word, input) pairs."""
        return len(self.inputs) * len(self.rows) * len(self.columns)


class Tally(NamedTuple):
    """What one batch found. Tallies merge in any order: counts by addition, errors by maximum.

    Attributes:
        words: Flat indices into the site, in any shape.
        verdicts: Per word and pattern (the last axis), the sum of the inputs' verdicts; see `criteria.CHANGED`.
        errors: Likewise the largest output error in codes, if the criterion measures sizes.
        by_input: For each input of the batch, the number of its critical faults.
    """

    words: Indices
    verdicts: NDArray[Any]
    errors: NDArray[Any] | None
    by_input: NDArray[Any]


class Hazard(NamedTuple):
    """Faults of one kind that are drawn afresh at each step of a run: each unit at a `rate`, or `count` units.

    Attributes:
        exposed: Targets, each with its units per word and its effects: for each unit in turn, equally many variants,
            of which a fault takes one at random.
        key: Fixes the draws.
    """

    exposed: Sequence[tuple[Target, int, Effect]]
    rate: float
    count: int  # type: ignore[assignment]
    key: int


class Sweep(Protocol):
    """The work of trying each of some patterns on each word of a target, one at a time, on each input."""

    def batches(self) -> Iterable[Batch]:
        """Batches that cover every (word, input) pair once."""

    def run(self, batch: Batch) -> Tally:
        """Runs one batch. Batches may run at once, in any order."""


class Shortcut(Protocol):
    """A quicker way than a whole run to try single masks at one target. It must give the same figures."""

    def sweep(self, patterns: Effect) -> Sweep:
        """Plans the trial of every pattern on every word."""

    def measure(self, words: Indices, effect: Effect, answers: Answers) -> Measures:
        """Tries each listed fault alone."""


class Runner(Protocol):
    """Hardware made ready for any faults at some targets. Threads may share it."""

    def run(self, stimuli: NDArray[Any], faults: FaultSets, *, paired: bool = False) -> Codes:
        """Output codes by set, stimulus and output. With `paired`, set k runs on stimulus k alone."""


class Response(Protocol):
    """What hardware gives for some stimuli."""

    @property
    def raw(self) -> Codes:
        """Output codes, a row per stimulus."""

    @property
    def overflows(self) -> Mapping[str, int]:
        """By layer, the words that did not fit their format."""

    @property
    def layers(self) -> Mapping[str, Codes]:
        """With a trace, the codes of each layer's `result` site."""

    @property
    def struck(self) -> Codes:
        """For a single stimulus, each fault's word before and after it acted."""


class Faultable(Protocol):
    """Hardware that lists its fault sites and runs under a set of faults.

    A stimulus is one row of integers that fixes one independent run: a network's input codes, those on which a
    trainer's result is tried, or a memory's query and noise seed. The same stimulus and faults always give the same
    response.
    """

    @property
    def sites(self) -> Mapping[str, Site]:
        """The fault sites by name, in the order that data flows."""

    @property
    def output_format(self) -> Format:
        """The format of a response's codes."""

    @property
    def fingerprint(self) -> str:
        """A hash of everything that decides its responses."""

    @property
    def natural_criterion(self) -> Criterion | None:
        """The decision that the hardware's own structure implies, if there is one."""

    def encode(self, x: Any) -> tuple[NDArray[Any], Mapping[str, int]]:
        """Checks a user's data. Returns the stimuli, and by layer the overflows in making them."""

    def run_raw(self, stimuli: NDArray[Any], /, *, trace: bool = False, faults: Iterable[Faults] = ()) -> Response:
        """Runs every stimulus with all of `faults` present."""

    def runner(self, targets: Sequence[Target]) -> Runner:
        """Prepares for many sets of faults."""

    def shortcut(self, stimuli: NDArray[Any], target: Target, rule: Rule) -> Shortcut | None:
        """Its shortcut for single faults at `target`, if it has one."""


@runtime_checkable
class Stepped(Protocol):
    """`Faultable` hardware whose run takes many steps, so that a transient fault lasts for only one of them."""

    @property
    def setup_cost(self) -> int:
        """In the units of `run_cost`, the work that each set of faults takes before any stimulus runs."""

    def exposed(self, hazards: Sequence[Hazard]) -> Faultable:
        """The same hardware under `hazards`. Its responses also count the faults that were drawn, as `transients`."""


@runtime_checkable
class Decoding(Protocol):
    """`Faultable` hardware with protected words, whose decoders correct some faults and detect others.

    Its responses say what the decoders met as `decoded`: for the whole run, or by stimulus.
    """

    @property
    def decodes_in_run(self) -> bool:
        """Whether only a run can tell that, so that asking for outcomes repeats the work."""

    def single_outcomes(self, target: Target, patterns: Effect) -> NDArray[np.int8]:
        """`CORRECTED`, `DETECTED` or 0 for each pattern alone, by word and pattern."""

    def set_outcomes(self, targets: Sequence[Target], faults: FaultSets) -> NDArray[np.int8]:
        """Likewise by set. A detected word outranks a corrected one."""


class SetBySet(NamedTuple):
    """The `Runner` of hardware that can only `respond` to one set of faults at a time."""

    respond: Callable[[FaultSets, NDArray[Any]], Response]

    def run(self, stimuli: NDArray[Any], faults: FaultSets, *, paired: bool = False) -> Codes:
        own = (stimuli[n : n + 1] if paired else stimuli for n in range(faults.sets))
        return np.array([self.respond(faults.between(n, n + 1), each).raw for n, each in enumerate(own)])


def pieces(count: int, most: int) -> Iterator[range]:
    """`range(count)` cut into consecutive ranges of at most `most`."""
    return (range(start, min(start + most, count)) for start in range(0, count, most))


def setup_cost(model: Faultable) -> int:
    """Its `setup_cost`, as in `Stepped`, or 0."""
    return getattr(model, "setup_cost", 0)


def run_cost(model: Faultable) -> int:
    """A rough measure of one run's work, for sizing batches: the number of words that it uses."""
    return sum(site.size * site.uses for site in model.sites.values() if site.parameter or site.node)
