"""Options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from fpga_models.errors import InputError

Several = Parameter(consume_multiple=True, allow_leading_hyphen=False)
Json = Annotated[bool, Parameter(name="--json", help="Print one JSON document instead of tables.")]
_DATA = "An .npz or HDF5 file (x, and optionally label or y), an .npy, .csv or .dat file, or 'digits' or 'sinc'."
Data = Annotated[str, Parameter(help=_DATA)]
OptionalData = Annotated[str | None, Parameter(help=f"{_DATA} A memory needs none.")]
Model = Annotated[Path, Parameter(help="An ONNX, QONNX, Keras (.h5, .json, .keras) or .hwf file.")]
OptionalModel = Annotated[Path | None, Parameter(help="A model file. Without one, a new network is trained.")]
Family = Annotated[
    Literal["7-series", "ultrascale", "versal", "stratix-10"], Parameter(help="The device family, for estimates.")
]
Workers = Annotated[int | None, Parameter(help="Threads. By default, one per core.")]
Overwrite = Annotated[bool, Parameter(help="Start afresh, replacing any results that are there.")]
Folder = Annotated[Path, Parameter(help="The folder that a campaign wrote with -o.")]
At = Annotated[list[str] | None, Parameter(help="A fault, such as 'flip@fc1.weight[3,11]:14'. May be repeated.")]


def given(options: Any) -> dict[str, Any]:
    """Of a mapping or a dataclass of options, those that the user set."""
    items = (options if isinstance(options, dict) else vars(options)).items()
    return {name: value for name, value in items if value is not None and value is not False}


def refuse(options: Any, reason: str) -> None:
    """Refuses any of these options that the user set, rather than ignore it."""
    for name in given(options):
        raise InputError(f"--{name.replace('_', '-')} {reason}")


@Parameter(name="*", group="Formats")
@dataclass(frozen=True, kw_only=True)
class Formats:
    """How a model becomes fixed point.

    Attributes:
        precision: The model-wide format, such as 'ap_fixed<16,6>'. Without it, formats are chosen from the data.
        types: A JSON file of formats and settings by layer, which win over --precision; or hls4ml's configuration.
        weights: A Keras model's file of weights, if it is not the one beside it.
        channels: Where the data has its channels, if its shape does not tell.
        bias_last: Add biases after the result cast, as hls4ml's ONNX front end does.
        allow_input_overflow: Cast inputs that do not fit the input format, instead of refusing them.
    """

    precision: str | None = None
    types: Path | None = None
    weights: Path | None = None
    channels: Literal["first", "last"] | None = None
    bias_last: bool = False
    allow_input_overflow: bool = False


@Parameter(name="*", group="Decision")
@dataclass(frozen=True, kw_only=True)
class Decision:
    """What the outputs mean.

    Attributes:
        task: With classify the argmax decides, which is the default with a softmax or class labels.
        threshold: The level at which a single output decides; 0.5 after a sigmoid.
        tolerance: An output error above this is critical.
        before_softmax: Leave out the final softmax, so that the logits are the outputs.
    """

    task: Literal["classify", "regress"] | None = None
    threshold: float | None = None
    tolerance: float | None = None
    before_softmax: bool = False

    def settings(self) -> dict[str, Any]:
        """The arguments that choose a criterion. A softmax that was left out still marks a classifier."""
        implied = "classify" if self.before_softmax and self.tolerance is None else None
        return {"task": self.task or implied, "threshold": self.threshold, "tolerance": self.tolerance}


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
