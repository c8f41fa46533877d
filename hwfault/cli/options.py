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
