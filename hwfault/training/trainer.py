"""`Trainer`: settings and data to a training datapath; and the two usual ways to call it."""

import dataclasses
import math
from os import PathLike
from typing import Any

import numpy as np

from fpga_models.arithmetic.format import Format
from fpga_models.errors import InputError, blame, one_or_more, whole_number
from fpga_models.faults.sets import one_set
from fpga_models.network.graph import Network
from fpga_models.network.layers.dense import Dense
from fpga_models.training.datapath import TrainingDatapath
from fpga_models.training.rule import STOCHASTIC, Core, LearningRule
from hwfault.importers.files import FilePath
from hwfault.importers.graph import FloatGraph
from hwfault.importers.model import read_model
from hwfault.importers.types import checked_types, typed_network
from hwfault.training.course import follow_course
from hwfault.training.design import new_graph
from hwfault.training.examples import Examples, examples_of
from hwfault.training.fit import Fit
from hwfault.training.formats import completed_types, learning_formats
from hwfault.training.injection import defects_of, hazards_of, need_bits
from hwfault.training.settings import Training

HIDDEN = 32
_NO_FORMAT = Format(48, 24, rounding="RND", overflow="SAT")  # stands in while float64 trains with no formats
_SEED_STREAM = 1


def train_mlp(x: Any, y: Any, **settings: Any) -> Fit:
    """Trains a new network of sigmoid nodes and linear outputs, with hidden nodes failing at random in each step.

    This is the online algorithm of Ho, Leung, Sum and Lau, "Convergence Analysis of Node Fault Injection During
    Training". A `node_fault_rate` of 0 makes it plain weight decay.

    Args:
        x: Real inputs, a row each.
        y: Target values, class numbers from 0, or one-hot rows.
        **settings: `hidden`, `node_fault_rate`, `decay`, `precision` and the others of `hwfault.Training`.

    Example:
        >>> import hwfault as hw
        >>> fit = hw.train_mlp(*hw.load_data("sinc"), hidden=16, node_fault_rate=0.05)
        >>> fit.A.shape, fit.score["mse"] < 0.02
        ((1, 16), True)
    """
    return Trainer(x, y, **settings).fit()


def fine_tune(model: Network | FilePath, x: Any, y: Any = None, **settings: Any) -> Fit:
    """Goes on training a dense network of any depth, under faults. Its batch-norm layers stay as they are.

    Args:
        model: A network, which keeps its formats, or a model file, which needs none.
        y: As for `train_mlp`. By default, the network's own float outputs.
        **settings: Those of `hwfault.Training` that do not shape a new network.
    """
    return Trainer(x, y, start=model, **settings).fit()


class Trainer(TrainingDatapath):
    """A training that has not run yet. `fit` runs it; a campaign runs it once for each faulty device.

    Attributes:
        graph: The network that it starts from, with only the formats that were asked for.
        injected: What strikes at each step, by the name of its fault model.
        defects: Its own permanent faults.
    """

    def __init__(self, x: Any, y: Any = None, *, start: Network | FilePath | None = None, **settings: Any) -> None:
        """Takes the arguments of `train_mlp`, or with a network to `start` from, those of `fine_tune`."""
        self.settings = chosen = Training(**settings)
        seeds = np.random.SeedSequence(whole_number("seed", chosen.seed, least=0), spawn_key=[_SEED_STREAM])
        weights, hazards, defects = map(np.random.default_rng, seeds.spawn(3))
        self.examples, graph = _starting_point(x, y, start, chosen, weights)
        formatted = chosen.precision is not None or chosen.types is not None or graph.has_formats
        real = chosen.arithmetic == "float" or (chosen.arithmetic is None and (start is not None or not formatted))
        if real:
            chosen.refuse(["update_rounding"], "needs fixed-point arithmetic; give a precision and arithmetic='fixed'")
        if not formatted:
            chosen.refuse(
                ["error_format", "update_format", "bias_last"], "needs formats for the network too; give a precision"
            )
            if not real:
                raise InputError("fixed-point training needs formats; give a precision, such as 'ap_fixed<16,4>'")
        allowed = chosen.allow_input_overflow or (isinstance(start, Network) and start.input.allow_overflow)
        typing = (chosen.precision, chosen.types) if formatted else (_NO_FORMAT, None)
        network = typed_network(graph, *typing, bias_last=chosen.bias_last, allow_input_overflow=allowed)
        self.graph = FloatGraph.of(network) if formatted else graph
        rule = _rule(network, self.examples, chosen, new=start is None, real=real, bounded=formatted)
        super().__init__(network, self.examples.x, self.examples.y, rule, logits=self.examples.logits)

        self.injected = hazards_of(chosen, self.sites, hazards)
        self.hazards, self.defects = tuple(self.injected.values()), defects_of(chosen, self, defects)
        effects = [effect for each in self.hazards for *_, effect in each.exposed]
        if not formatted and need_bits([one_set(self.defects, self.sites)[1].effect, *effects]):
            raise InputError(
                "these faults act on bits, so the words need a format; give a precision, "
                "and arithmetic='float' to learn in float64 all the same"
            )
        self.layout(one_set(self.defects, self.sites)[0])  # Refuses formats that are too wide, before any work.

    def encode(self, x: Any) -> Any:
        if self.defects:
            raise InputError("a campaign draws each device's defects itself; leave out the trainer's own")
        stimuli = super().encode(x)
        self.fit()  # A training that diverges with no fault is no yardstick for those with faults.
        return stimuli

    def fit(self) -> Fit:
        """Trains. Refuses to return a network whose training diverged."""
        return Fit(self, *follow_course(self))

    def __repr__(self) -> str:
        return (
            f"<Trainer: {self.rule.steps:,} steps in {'float64' if self.rule.real else 'fixed point'} of {self.start}>"
        )


def _starting_point(
    x: Any, y: Any, start: Network | FilePath | None, settings: Training, rng: np.random.Generator
) -> tuple[Examples, FloatGraph]:
    if start is None:
        examples = examples_of(x, y, settings.task)
        return examples, _new_graph(examples, settings, rng)
    settings.refuse(["hidden", "scale", "sigmoid"], "shapes a new network, and this one exists; leave it out")
    if isinstance(start, Network):
        settings.refuse(["precision"], "has no effect on a network that has its formats; give types, or its file")
        graph, network = FloatGraph.of(start), start
    elif isinstance(start, str | PathLike):
        network = typed_network(graph := read_model(start), _NO_FORMAT)
    else:
        raise InputError(f"cannot train a {type(start).__name__}; give a network, or the path of a model file")
    Core.of(network)  # refuses layers that cannot be trained
    x = network.input.check_reals(x).astype(np.float64)
    outputs, decides = network.signals[network.output_name].size, network.natural_criterion is not None
    if y is None:
        if settings.task == "classify" and not decides:
            raise InputError(
                "the task 'classify' needs labels for a network that ends in logits; give them, or no task"
            )
        examples = Examples(x, np.asarray(network.run_float(x), np.float64), decides and settings.task != "regress")
    else:
        # Targets of 0 and 1 for a single linear output could be values as well as classes.
        task = settings.task or ("regress" if outputs == 1 and not decides else None)
        examples = examples_of(x, y, task, outputs)
    logits = examples.classifies and not decides
    return examples._replace(logits=logits), dataclasses.replace(graph, classifies=examples.classifies and not logits)


def _new_graph(examples: Examples, settings: Training, rng: np.random.Generator) -> FloatGraph:
    if settings.precision is None:
        settings.refuse(["types"], "only overrides a precision; give one too, such as 'ap_fixed<16,4>'")
    with blame("precision"):
        precision = None if settings.precision is None else Format.of(settings.precision)
        if precision and not (precision.signed and precision.width > 1):
            raise InputError(f"weights take both signs, which {precision} cannot; choose a signed format")
    hidden = one_or_more(HIDDEN if settings.hidden is None else settings.hidden)
    piecewise = settings.sigmoid == "piecewise"
    graph = new_graph(examples, hidden, scale=settings.scale, piecewise=piecewise, precision=precision, rng=rng)
    if precision:
        graph.types = completed_types(graph, precision, checked_types(settings.types, graph.names))
    return graph


def _rule(
    network: Network, examples: Examples, settings: Training, *, new: bool, real: bool, bounded: bool
) -> LearningRule:
    formats: dict[str, Any] = dict(zip(("error", "update"), learning_formats(network), strict=True))
    for role, given in ("error", settings.error_format), ("update", settings.update_format):
        with blame(f"{role}_format"):
            formats[role] = Format.of(given or formats[role])
            if not formats[role].signed:
                raise InputError(f"{role}s take both signs, which {formats[role]} cannot; choose a signed format")
    plain = {
        each.name: getattr(settings, each.name)
        for each in dataclasses.fields(LearningRule)
        if hasattr(settings, each.name)
    }
    if settings.step_size is None:
        plain["step_size"] = _step_size(network, examples, settings.decay, new=new)
    if settings.steps is None:  # A wide network's smaller steps need more of them.
        plain["steps"] = _steps(
            network, len(examples.x), 0.03 / plain["step_size"] if new and settings.step_size is None else 1
        )
    rounding = STOCHASTIC if settings.update_rounding is None else settings.update_rounding
    return LearningRule(**plain | formats, rounding=rounding, real=real, bounded=bounded)


def _steps(network: Network, examples: int, factor: float) -> int:
    """100 to 500 passes over the data: fewer where there are few examples per weight, which long training overfits."""
    weights = sum(site.size for site in network.sites.values() if site.parameter)
    return int(float(f"{np.clip(np.clip(125 * examples / weights, 100, 500) * examples * factor, 2e4, 1e6):.2g}"))


def _step_size(network: Network, examples: Examples, decay: float, *, new: bool) -> float:
    """For a new network, one that meets the condition of the weight bound. Large inputs to a layer lower it."""
    dense = [layer for layer in Core.of(network).layers if isinstance(layer, Dense)]
    values = next(network.trace_float(examples.x[:: math.ceil(len(examples.x) / 1024)]))
    energy = max(float(np.median(np.sum(values[layer.sources[0]] ** 2, axis=1))) for layer in dense) + 1
    if new:
        nodes = network.signals[dense[-1].sources[0]].size
        return float(f"{max(min(0.03, 0.96 / (nodes + decay), 2 / energy), 1e-12):.2g}")
    return float(f"{max(min(0.003, 0.1 / energy), 1e-12):.2g}")
