"""What can be set of a training."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from fpga_models.arithmetic.format import FormatLike
from fpga_models.errors import InputError, one_of, real_number
from fpga_models.faults.sets import Faults
from hwfault.faults.models import FaultModel
from hwfault.importers.files import FilePath
from hwfault.importers.types import Types

NODE_FAULT_RATE = 0.1


@dataclass(frozen=True, kw_only=True)
class Training:
    """The keyword arguments of `train_mlp`, `fine_tune` and `Trainer`.

    Attributes:
        hidden: The sigmoid nodes of a new network, 32 by default; a list gives several layers.
        scale: Bring a new network's inputs and target values to a spread of about 1, in layers of its own.
        sigmoid: A new network's: "table" (in float64, the true function) or "piecewise".
        task: By default, "classify" for class numbers from 0 or one-hot rows, and otherwise "regress".
        steps: Updates, of one random sample each. By default 100 to 500 passes over the data, from 20,000 to a million.
        step_size: mu at the start. By default, one that suits the network and the data.
        schedule: "inverse" for `mu / (1 + t / halving_steps)`, "constant", or "linear" or "cosine" down to 0.
        decay: alpha, the weight decay.
        seed: Fixes the first weights, the samples, the faults and the rounding.
        node_fault_rate: p, the chance that a hidden node reads 0 in a step: 0.1, or with a `fault`, 0.
        fault, rate, sites: More fault models to draw afresh at each step, as in a campaign.
        defects: Permanent faults: listed ones such as "stuck-node@sigmoid1.result[3]", or fault models to draw.
        defect_rate, defect_sites: The rate at which those models are drawn, once, and where if not as usual.
        precision, types, bias_last, allow_input_overflow: As for `load`. A new network takes its weights' and
            activations' format from `precision`, and its sums lose nothing.
        arithmetic: "fixed" or "float". By default "fixed" for a new network with formats, and otherwise "float".
        error_format, update_format: Of those words. By default, formats that learn.
        update_rounding: Of a weight plus its update: "stochastic", or a rounding mode such as "TRN" or "RND".
        checkpoints: A folder in which unfinished work is kept, for the same call to resume.
        progress: Called with the steps done so far and their total.
    """

    hidden: int | Sequence[int] | None = None
    scale: bool = False
    sigmoid: Literal["table", "piecewise"] | None = None
    task: Literal["classify", "regress"] | None = None
    steps: float | None = None
    step_size: float | None = None
    schedule: Literal["inverse", "constant", "linear", "cosine"] = "inverse"
    halving_steps: float = 1e6
    decay: float = 1e-5
    seed: int = 0
    node_fault_rate: float | None = None
    fault: FaultModel | str | Iterable[FaultModel | str] | None = None
    rate: float | None = None
    sites: str | Iterable[str] | None = None
    defects: Faults | FaultModel | str | Iterable[Faults | FaultModel | str] = ()
    defect_rate: float | None = None
    defect_sites: str | Iterable[str] | None = None
    precision: "FormatLike | None" = None
    types: Types | FilePath | None = None
    bias_last: bool = False
    allow_input_overflow: bool = False
    arithmetic: Literal["fixed", "float"] | None = None
    error_format: "FormatLike | None" = None
    update_format: "FormatLike | None" = None
    update_rounding: str | None = None
    checkpoints: FilePath | None = None
    progress: Callable[[int, int], None] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.steps, float) and self.steps.is_integer():  # as in 2e6
            object.__setattr__(self, "steps", int(self.steps))
        one_of("sigmoid", self.sigmoid, (None, "table", "piecewise"))
        one_of("task", self.task, (None, "classify", "regress"))
        one_of("arithmetic", self.arithmetic, (None, "fixed", "float"))
        one_of("scale", self.scale, (False, True))
        real_number("decay", self.decay, least=0)
        if self.node_faults == 1:
            raise InputError("at a node_fault_rate of 1 every hidden node is dead, so nothing is learned; go below 1")
        if (self.fault is None) != (self.rate is None) or (self.fault is None and self.sites is not None):
            raise InputError("to inject faults at each step, give both a fault and its rate; sites are optional")
        if self.halving_steps != Training.halving_steps and self.schedule != "inverse":
            raise InputError(f"halving_steps belongs to the schedule 'inverse', not {self.schedule!r}; leave it out")

    @property
    def node_faults(self) -> float:
        """`node_fault_rate`, or its default."""
        default = NODE_FAULT_RATE * (self.fault is None)
        return real_number(
            "node_fault_rate", default if self.node_fault_rate is None else self.node_fault_rate, least=0, most=1
        )

    def refuse(self, names: Iterable[str], reason: str) -> None:
        """Refuses any of these settings that was given, rather than ignore it."""
        for name in names:
            if getattr(self, name) is not getattr(Training, name):
                raise InputError(f"{name} {reason}")
