"""What the command line needs to set an experiment up. A campaign stores it, so that a replay can do so again."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fpga_models.errors import InputError
from fpga_models.network.graph import Network
from hwfault.campaigns.experiment import Experiment, Settings
from hwfault.cli.options import Decision, Formats, Learning, load_inputs
from hwfault.importers.data import BUILT_IN, Dataset, load_data
from hwfault.reports.fault_free import describe_run
from hwfault.reports.training import describe_training

if TYPE_CHECKING:
    from hwfault.training.trainer import Trainer


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    """Files and options.

    Attributes:
        first_row: Leaves out the data before it.
        training: For a campaign over training runs, the `data` to learn from and the fields of `Learning`.
    """

    model: Path | None
    data: str
    formats: Formats
    decision: Decision
    fault: tuple[str, ...]
    sites: list[str] | None
    first_row: int = 0
    training: dict[str, Any] | None = None

    def experiment(self, **running: Any) -> tuple[Experiment, Settings]:
        """Loads the files, and runs the hardware with no fault."""
        hardware, data = self._load()
        if self.first_row:
            data = Dataset(*(each[self.first_row :] for each in data if each is not None))
        settings = Settings(
            fault=self.fault, sites=self.sites, targets=data.targets, **self.decision.settings(), **running
        )
        experiment = Experiment(hardware, data.x, settings)
        if isinstance(hardware, Network):
            experiment.notes = describe_run(hardware, data, experiment)
        else:
            experiment.notes = {"training": describe_training(hardware)}
        experiment.origin = self._to_json()
        return experiment, settings

    @classmethod
    def from_json(cls, fields: Any) -> "Recipe":
        """The recipe that a campaign stored."""
        if not fields:
            raise InputError("this campaign was run from Python, so its files are unknown; replay it from Python too")
        parts = {
            "model": fields["model"] and Path(fields["model"]),
            "formats": Formats(**fields["formats"]),
            "decision": Decision(**fields["decision"]),
        }
        return cls(**fields | parts)

    def _load(self) -> tuple["Network | Trainer", Dataset]:
        if self.training is None:
            assert self.model is not None
            return load_inputs(self.model, self.data, self.formats, self.decision)
        from hwfault.training.trainer import Trainer

        if self.decision.before_softmax:
            raise InputError("training needs the softmax, so --before-softmax cannot go with --train.data")
        options = dict(self.training)
        examples = load_data(options.pop("data"))
        settings = Learning(**options).settings(self.model, self.formats, self.decision.task)
        return Trainer(*examples, **settings), load_data(self.data)

    def _to_json(self) -> dict[str, Any]:
        fields, types = dataclasses.asdict(self), self.formats.types
        fields["formats"]["types"] = types and str(Path(types).resolve())
        for part in filter(None, (fields, fields["training"])):
            part["data"] = part["data"] if part["data"] in BUILT_IN else str(Path(part["data"]).resolve())
        return fields | {"model": self.model and str(self.model.resolve())}
