"""The options of every command that trains a network."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from hwfault.cli.options import Formats, Several, given, refuse


@dataclass(frozen=True, kw_only=True)
class Learning:
    """How a network is trained.

    Attributes:
        hidden: The sigmoid nodes of a new network; several numbers give several layers. By default, 32.
        no_scale: Give a new network the data as it is, with no layers that scale it.
        sigmoid: A new network's: a table (the default; in float, the true function), or piecewise linear.
        steps: Updates, of one random sample each. By default 100 to 500 passes over the data, from 20000 to 1e6.
        step_size: The step size at the start. By default, one that suits the network and the data.
        schedule: How it falls: inverse (the default) is 1 / (1 + t / halving steps); linear and cosine end at 0.
        halving_steps: For the inverse schedule. By default, 1e6.
        decay: The weight decay. By default, 1e-5.
        node_fault_rate: The chance that a hidden node reads 0 in a step. By default 0.1, or with a fault to inject, 0.
        fault: A fault model to inject afresh at each step, spelt as for a campaign. May be repeated.
        rate: Its rate.
        sites: A glob over its sites, such as '*.gradient'. May be repeated.
        defect: A permanent fault, such as 'stuck-node@sigmoid1.result[3]', or a fault model to draw once. May be
            repeated.
        defect_rate: The rate of such a model.
        defect_sites: A glob over its sites. May be repeated.
        arithmetic: By default fixed for a new network with a --precision, and otherwise float.
        error_format: Of the error words. By default, one that learns.
        update_format: Of the gradient and update words. By default, one that learns.
        update_rounding: Of a weight plus its update: stochastic (the default), or a mode such as TRN or RND.
        seed: The same seed gives the same network. By default, 0.
    """

    hidden: Annotated[list[int] | None, Several] = None
    no_scale: bool = False
    sigmoid: Literal["table", "piecewise"] | None = None
    steps: float | None = None
    step_size: float | None = None
    schedule: Literal["inverse", "constant", "linear", "cosine"] | None = None
    halving_steps: float | None = None
    decay: float | None = None
    node_fault_rate: float | None = None
    fault: list[str] | None = None
    rate: float | None = None
    sites: list[str] | None = None
    defect: list[str] | None = None
    defect_rate: float | None = None
    defect_sites: list[str] | None = None
    arithmetic: Literal["fixed", "float"] | None = None
    error_format: str | None = None
    update_format: str | None = None
    update_rounding: str | None = None
    seed: int | None = None

    def settings(self, model: Path | None, formats: Formats, task: str | None) -> dict[str, Any]:
        """The arguments of a `Trainer` that starts from `model`, or from a new network."""
        refuse(
            {"weights": formats.weights, "channels": formats.channels},
            "is not for training, which takes flat networks in one file",
        )
        settings = given(self) | given(formats) | given({"start": model, "task": task, "defects": self.defect})
        settings.pop("defect", None)
        settings["scale"] = not settings.pop("no_scale", False) and model is None
        return settings


_TRAINING = "Training runs"
Train = Annotated[Learning | None, Parameter(group=_TRAINING)]
TrainData = Annotated[str | None, Parameter(name="--train.data", group=_TRAINING)]
TrainLabelFile = Annotated[
    Path | None, Parameter(name="--train.label-file", group=_TRAINING, help="The --label-file of --train.data.")
]
Learnt = Annotated[Learning, Parameter(name="*", group="Training")]
Task = Annotated[
    Literal["classify", "regress"] | None,
    Parameter(help="By default, classify if the targets are class numbers from 0 or one-hot rows."),
]
