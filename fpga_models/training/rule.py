"""The learning rule's constants and formats, and the part of a network that it acts on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Format
from fpga_models.arithmetic.modes import Rounding
from fpga_models.errors import InputError, one_of, real_number, whole_number
from fpga_models.network.graph import Network
from fpga_models.network.layers.base import Layer
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.pointwise import BatchNorm, PiecewiseSigmoid, ReLU, Sigmoid, Tanh
from fpga_models.network.layers.softmax import Softmax

Floats = NDArray[np.float64]

STOCHASTIC = "stochastic"
MOST_STEPS = 10**12
_SHARE = Format(18, 2, rounding="RND", overflow="SAT")
SCHEDULES: dict[str, Callable[[Floats, "LearningRule"], Floats]] = {
    "inverse": lambda t, rule: rule.step_size / (1 + t / rule.halving_steps),
    "constant": lambda t, rule: np.full(len(t), rule.step_size),
    "linear": lambda t, rule: rule.step_size * (1 - t / rule.steps),
    "cosine": lambda t, rule: rule.step_size * (1 + np.cos(np.pi * t / rule.steps)) / 2,
}

_TRAINABLE = Dense, BatchNorm, ReLU, Sigmoid, PiecewiseSigmoid, Tanh, Softmax


@dataclass(frozen=True, kw_only=True)
class LearningRule:
    """`w += mu(t) * (error * input - decay * w)`, for one random sample at each of `steps` steps.

    Attributes:
        step_size, schedule, halving_steps: mu(0), and how it falls; see `SCHEDULES`.
        error, update: The formats of those words.
        rounding: Of a weight plus its update: "stochastic" or a rounding mode.
        real: The arithmetic is float64. Formats then give the words that faults strike.
        bounded: In float64, weights saturate at the ends of their formats too.
        seed: Fixes the samples and the stochastic rounding.
    """

    steps: int
    step_size: float
    schedule: str
    halving_steps: float
    decay: float
    error: Format
    update: Format
    rounding: str
    real: bool
    bounded: bool
    seed: int

    def __post_init__(self) -> None:
        mode = str(self.rounding).upper().removeprefix("AP_")
        checked = {
            "steps": whole_number("steps", self.steps, least=0, most=MOST_STEPS),
            "step_size": real_number("step_size", self.step_size, least=1e-12, most=1e6),
            "schedule": one_of("schedule", self.schedule, SCHEDULES),
            "halving_steps": real_number("halving_steps", self.halving_steps, least=1),
            "decay": real_number("decay", self.decay, least=0),
            "rounding": mode
            if mode in Rounding.__members__
            else one_of("update_rounding", self.rounding, [STOCHASTIC, *Rounding.__members__]),
            "seed": whole_number("seed", self.seed, least=0),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.step_size * self.decay >= 1:
            raise InputError(
                f"step_size times decay is {self.step_size * self.decay:g}, so each step would wipe the weights out; "
                "keep it well below 1"
            )

    def step_sizes(self, steps: range) -> Floats:
        """mu at each of these steps."""
        return SCHEDULES[self.schedule](np.arange(steps.start, steps.stop, dtype=np.float64), self)


class Core(NamedTuple):
    """A network in three parts. Only the dense layers learn.

    Attributes:
        before: Layers ahead of the first dense one, such as a scaling. They act on the data once.
        layers: What each step runs.
        after: A regression's final scaling, which is undone on the targets instead.
        cross_entropy: The last of `layers` is a softmax or a classifier's sigmoid. The difference between targets
            and outputs is then the error of the layer before it; otherwise the loss is the squared error.
    """

    before: list[Layer]
    layers: list[Layer]
    after: list[Layer]
    cross_entropy: bool

    @classmethod
    def of(cls, network: Network) -> "Core":
        """Refuses a network that cannot be trained."""
        layers = list(network.layers.values())
        for each in layers:
            if type(each) not in _TRAINABLE or each.structure.keys() - {"inputs_first"} or network.input.shape:
                raise InputError(
                    f"only flat networks of {', '.join(kind.__name__ for kind in _TRAINABLE)} layers can be trained, "
                    f"and {each.name!r}, a {type(each).__name__}, is not part of one; train it in its own framework"
                )
        first, stop = next((n for n, each in enumerate(layers) if isinstance(each, Dense)), None), len(layers)
        if first is None:
            raise InputError("the network has no dense layer, so there is nothing to train")
        while isinstance(layers[stop - 1], BatchNorm) and not network.classifies:
            stop -= 1
        if inner := [each.name for each in layers[first : stop - 1] if isinstance(each, Softmax)]:
            raise InputError(f"the softmax {inner[0]!r} is not the last layer, and errors cannot pass back through it")
        last = layers[stop - 1]
        entropy = isinstance(last, Softmax) or (network.classifies and isinstance(last, Sigmoid | PiecewiseSigmoid))
        return cls(layers[:first], layers[first:stop], layers[stop:], entropy)

    @property
    def source(self) -> str:
        """The layer that the first dense one reads."""
        return self.layers[0].sources[0]

    @property
    def erring(self) -> list[Layer]:
        """The layers that have error words."""
        return self.layers[: len(self.layers) - self.cross_entropy]


def fine_softmax(size: int) -> dict[str, Any]:
    """Settings for a softmax that follows the true one closely. hls4ml's own can be off by a quarter."""
    whole = Format(17 + size.bit_length(), 1 + size.bit_length(), rounding="RND", overflow="SAT")
    return {"exp_table": _SHARE, "inv_table": _SHARE, "accum": whole, "inv_inp": whole, "table_size": 1 << 14}


def with_probabilities(network: Network) -> Network:
    """A classifier that ends in logits, with one more layer that turns them into probabilities."""
    name, size = "loss", network.signals[network.output_name].size
    while name in network.signals:
        name += "_"
    kind, settings = (Sigmoid, {"table": _SHARE, "table_size": 4096}) if size == 1 else (Softmax, fine_softmax(size))
    last = kind(name=name, sources=(network.output_name,), result=_SHARE, **settings)
    return Network(network.input, [*network.layers.values(), last], classifies=True)
