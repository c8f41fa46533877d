"""`TrainingDatapath`: hardware that trains a network and then runs it, with the same faults throughout."""

import copy
import dataclasses
import functools
import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes, Format
from fpga_models.compiler.draws import key_of
from fpga_models.compiler.jit import for_kernel
from fpga_models.errors import InputError
from fpga_models.faults.abandon import stop_if_abandoned
from fpga_models.faults.criteria import Criterion, Rule
from fpga_models.faults.guards import Guard
from fpga_models.faults.protocol import Hazard, SetBySet, run_cost
from fpga_models.faults.sets import Faults, FaultSets, one_set
from fpga_models.faults.sites import Site, Target
from fpga_models.faults.strikes import OUTCOME, arm
from fpga_models.network.graph import Network, Output
from fpga_models.network.layers.base import Layer
from fpga_models.training.kernel import run_steps
from fpga_models.training.layout import Layout, training_sites
from fpga_models.training.rule import Core, Floats, LearningRule, with_probabilities
from fpga_models.training.tables import LANE_BITS

Parameters = dict[tuple[str, str], Floats]

SAMPLE_STREAM = 0
_WORK_PER_CALL = 1 << 26
_RUNS_PER_STEP = 16  # what a step costs, in inferences


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Trained(Output):
    """What a trained network gives. `decoded` is the worst that decoders met, in the training or after it."""

    decoded: int = 0


class TrainingDatapath:
    """`Faultable` and `Stepped`. A stimulus is an input for the network that comes of the training.

    Attributes:
        start: The network before training.
        x, targets: The data as the first dense layer and the loss see it, in reals.
        hazards: The faults that are drawn afresh at each step.
        guards: The sites of words that are encoded at each write and decoded at each read, and their spare bits.
    """

    def __init__(self, start: Network, x: Any, targets: Floats, rule: LearningRule, *, logits: bool = False) -> None:
        """With `logits`, training adds the softmax or the sigmoid that the network's outputs are meant for."""
        self.start, self.rule, self.hazards = start, rule, tuple[Hazard, ...]()
        self._own_hazards = 0  # A campaign counts only the faults that it adds.
        self.guards: Mapping[str, Guard] = {}
        self._deploy: Callable[[Network], Any] | None = None
        self._learner = with_probabilities(start) if logits else start
        self.core = Core.of(self._learner)
        self.sites = {site.name: site for site in training_sites(self._learner, self.core, rule)}
        front, self.targets = Network(start.input, self.core.before), targets
        if rule.bounded:
            fed = front.run(x)  # Also in float64, this refuses inputs that the hardware could not take.
        self.x = np.asarray(front.run_float(x) if rule.real else fed.real, np.float64)
        self._words = for_kernel(self.x, np.float64) if rule.real else for_kernel(fed.raw, np.int64)
        for layer in reversed(self.core.after):
            if not layer.reals["scale"].all():
                raise InputError(f"layer {layer.name!r} scales an output by 0, so that output cannot learn")
            self.targets = (self.targets - layer.reals["bias"]) / layer.reals["scale"]
        output, (low, high) = self.core.layers[-1].result, (self.targets.min(), self.targets.max())
        least, most = output.real([output.min_raw - 1, output.max_raw + 1])
        if rule.bounded and not least <= low <= high <= most:
            raise InputError(
                f"the targets run from {low:g} to {high:g}, which the output format {output} cannot hold; "
                "scale them (scale=True), or give the output more integer bits"
            )

    @property
    def output_format(self) -> Format:
        return self.start.output_format

    @property
    def natural_criterion(self) -> Criterion | None:
        return self.start.natural_criterion

    @property
    def setup_cost(self) -> int:
        return _RUNS_PER_STEP * self.rule.steps * run_cost(self)

    @property
    def fingerprint(self) -> str:
        """A hash of the first weights, the data, the rule and the hazards."""
        hazards = [([target for target, *_ in each.exposed], *each[1:]) for each in self.hazards]
        digest = hashlib.sha256(
            repr((self._learner.fingerprint, self._learner.classifies, self.rule, hazards)).encode()
        )
        reals = [each for layer in self.core.layers for each in layer.reals.values()]
        effects = [column for each in self.hazards for *_, effect in each.exposed for column in effect]
        for array in self.x, self.targets, *reals, *effects:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def exposed(self, hazards: Sequence[Hazard]) -> Self:
        """The same trainer with more hazards. They strike the training, and not the inferences after it."""
        other = copy.copy(self)
        other.hazards, other._own_hazards = (*self.hazards, *hazards), len(self.hazards)
        return other

    def guarded(self, guards: Mapping[str, Guard], deploy: Callable[[Network], Any]) -> Self:
        """The same trainer with protected words. `deploy` gives the trained network the same protection."""
        other = copy.copy(self)
        other.guards, other._deploy = guards, deploy
        return other

    def stored_codes(self, site: Site) -> Codes:
        """The words of a stored site before the first step."""
        return self._learner.stored_codes(site)

    def encode(self, x: Any) -> tuple[NDArray[Any], Mapping[str, int]]:
        if not self.rule.bounded:
            raise InputError(
                "a campaign needs the formats of the hardware; give the trainer a precision, "
                "and arithmetic='float' if it is to learn in float64 all the same"
            )
        return self.start.encode(x)

    def run_raw(self, stimuli: NDArray[Any], /, *, trace: bool = False, faults: Iterable[Faults] = ()) -> Output:
        """Trains with all of `faults` present, and runs the result under those that are not only the trainer's."""
        targets, present = one_set([faults] if isinstance(faults, Faults) else faults, self.sites)
        return self.respond_to(targets, present, stimuli, trace=trace)

    def respond_to(
        self, targets: Sequence[Target], faults: FaultSets, stimuli: NDArray[Any], *, trace: bool = False
    ) -> Trained:
        """`run_raw`, for faults that are checked."""
        return self._respond(self.layout(targets), targets, faults, stimuli, trace=trace)

    def runner(self, targets: Sequence[Target]) -> SetBySet:
        return SetBySet(functools.partial(self._respond, self.layout(targets), targets))

    def shortcut(self, stimuli: NDArray[Any], target: Target, rule: Rule) -> None:
        """A fault changes all that is learned after it, so there is none."""

    def layout(self, targets: Sequence[Target]) -> Layout:
        """The layout for permanent faults at `targets`, and for the hazards."""
        drawn = [target for each in self.hazards for target, *_ in each.exposed]
        data = {name: guard.data for name, guard in self.guards.items()}
        struck = [each._replace(site=data.get(each.site.name, each.site)) for each in (*targets, *drawn)]
        return Layout(self._learner, self.core, self.rule, struck)

    def _respond(
        self,
        layout: Layout,
        targets: Sequence[Target],
        faults: FaultSets,
        stimuli: NDArray[Any],
        *,
        trace: bool = False,
    ) -> Trained:
        run = TrainingRun(self, layout, targets, faults)
        run.advance(self.rule.steps)
        network = self.network(run.parameters())
        trained = self._deploy(network) if self._deploy else network
        lasting = np.array([each.site.name in trained.sites for each in targets], bool)[faults.target]
        order = np.flatnonzero(lasting)[np.argsort(faults.target[lasting], kind="stable")]
        output = trained.run_raw(stimuli, trace=trace, faults=faults.take(order).listed(targets))
        struck = run.machine.strikes.struck
        struck[order] = output.struck
        overflows = Counter(output.overflows)
        for site, count in run.overflows.items():
            overflows[site.rpartition(".")[0]] += count
        layers = {name: words for name, words in output.layers.items() if f"{name}.result" in self.sites}
        transients = int(run.drawn[self._own_hazards :].sum())
        decoded = max(int(run.machine.strikes.codes[OUTCOME]), getattr(output, "decoded", 0))
        return Trained(output.raw, output.format, dict(overflows), layers, struck, transients, decoded)

    def network(self, parameters: Parameters) -> Network:
        """`start`, with other weights and biases."""
        layers = [self.with_parameters(layer, parameters) for layer in self.start.layers.values()]
        return Network(self.start.input, layers, classifies=self.start.classifies)

    @staticmethod
    def with_parameters(layer: Layer, parameters: Parameters) -> Layer:
        """`layer`, with those of `parameters` that are its own."""
        reals = {role: parameters.get((layer.name, role), old) for role, old in layer.reals.items()}
        return dataclasses.replace(layer, reals=reals)


class TrainingRun:
    """A training in progress, under one set of permanent faults.

    Attributes:
        step: The number of steps taken.
        drawn: The number of faults that each hazard drew in them.
    """

    def __init__(
        self, datapath: TrainingDatapath, layout: Layout, targets: Sequence[Target], faults: FaultSets
    ) -> None:
        self._datapath, self._layout, self.step = datapath, layout, 0
        strikes, hazards = arm(
            targets,
            faults,
            datapath.hazards,
            layout.addresses,
            guards=datapath.guards,
            groups=layout.groups,
            shift=LANE_BITS,
        )
        self.machine, program, self._scratch = layout.start(strikes)
        wanted, self.drawn = datapath.targets, hazards.hazards["drawn"]
        if not datapath.rule.real:
            wanted = np.floor(np.ldexp(wanted, layout.output_frac_bits) + 0.5)
        data = datapath._words, for_kernel(wanted, self.machine.words.dtype)
        self._arguments = layout.casts, program, self.machine, hazards, *data, key_of(datapath.rule.seed, SAMPLE_STREAM)
        self.steps_per_call = min(max(_WORK_PER_CALL // run_cost(datapath), 1), 1 << 16)

    def advance(self, stop: int) -> None:
        """Trains up to step `stop`. The result does not depend on how the steps are divided between calls."""
        while self.step < stop:
            stop_if_abandoned()
            steps = range(self.step, min(self.step + self.steps_per_call, stop))
            sizes = self._datapath.rule.step_sizes(steps)
            run_steps(*self._arguments, steps.start, sizes, self._scratch)
            self.step = steps.stop

    def stored_codes(self, site: Site) -> Codes:
        """The words that a fixed-point run's weights or biases hold now."""
        return np.asarray(self.machine.words.reshape(-1)[self._layout.addresses(Target(site))])

    def upset(self, site: Site, word: int, bits: int) -> None:
        """Inverts stored bits between two steps, given as a code. The next update is added to the wrong word."""
        self.machine.words.reshape(-1)[self._layout.addresses(Target(site))[word]] ^= bits
        self.machine.headroom[:] = 0

    def state(self) -> dict[str, Any]:
        """All that has changed since the start, as arrays. They are the run's own, not copies."""
        changing = {name: getattr(self.machine, name) for name in ("words", "overflows", "updates")}
        return changing | {"drawn": self.drawn, "step": np.array(self.step)}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Goes on from the `state` of an earlier run of the same training."""
        if any(state[name].shape != array.shape for name, array in self.state().items()):
            raise InputError("the state belongs to another training")
        for name, array in self.state().items():
            array[...] = state[name]
        self.machine.headroom[:] = 0
        self.step = int(state["step"])

    def parameters(self) -> Parameters:
        """The stored weights and biases as reals, by layer and role. A protected one is the word that was encoded."""
        words, layers, real = self.machine.words.reshape(-1), self._datapath.start.layers, self._datapath.rule.real
        strikes = self.machine.strikes
        if len(rewritten := np.flatnonzero(strikes.cells["rewritten"])):
            words = words.copy()
            words[strikes.faults["address"][rewritten]] = strikes.cells["written"][rewritten]
        return {
            (name, role): words[places] if real else getattr(layers[name], role).real(words[places])
            for (name, role), places in self._layout.parameters.items()
        }

    @property
    def overflows(self) -> dict[str, int]:
        """By site, the number of words that did not fit their format, for the sites that had any."""
        counts = Counter[str]()
        for site, count in zip(self._layout.cast_sites, self.machine.overflows.tolist(), strict=True):
            counts[site] += count
        return dict(+counts)
