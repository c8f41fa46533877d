"""What the command line needs to set an experiment up. A campaign stores it, so that a replay can do so again."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fpga_models.errors import InputError
from fpga_models.faults.protocol import Stepped
from fpga_models.memory.datapath import MemoryDatapath
from fpga_models.protection.protected import Protected, bare, protect, protect_like
from hwfault.campaigns.experiment import Experiment, Settings
from hwfault.campaigns.stored_jobs import take_fields
from hwfault.cli.learning import Learning
from hwfault.cli.loading import load_inputs, load_open_model
from hwfault.cli.memory.options import Querying, Recalling, load_memory
from hwfault.cli.options import Decision, Formats, given, refuse
from hwfault.cli.reading import Reading
from hwfault.hardening.spelling import parse_plan
from hwfault.importers.data import BUILT_IN, Dataset
from hwfault.importers.hwf import NETWORK, kind_of
from hwfault.reports.fault_free import describe_run
from hwfault.reports.hardening import describe_protection
from hwfault.reports.training import describe_training


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    """Files and options.

    Attributes:
        first_row: Leaves out the data before it.
        training: For a campaign over training runs, the `data` and `label_file` to learn from, and `Learning`'s fields.
        memory, seed: For a memory, the `Querying` and `Recalling` options that were given, and its queries' seed.
        protect: Rules such as `*.weight=secded`.
    """

    model: Path | None
    data: str | None
    formats: Formats
    decision: Decision
    fault: tuple[str, ...]
    sites: list[str] | None
    reading: Reading = dataclasses.field(default_factory=Reading)
    first_row: int = 0
    training: dict[str, Any] | None = None
    memory: dict[str, Any] = dataclasses.field(default_factory=dict)
    seed: int = 0
    protect: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        files: tuple[Path | None, str | None, Reading, Formats, Decision],
        training: tuple[Learning | None, str | None, Path | None],
        memory: tuple[Querying, Recalling],
        **others: Any,
    ) -> "Recipe":
        """From a command's options: those of any hardware, those that start with --train, and those of a memory."""
        (model, data, reading, formats, decision), (querying, recalling) = files, memory
        groups = {"training": training_options(model, *training), "memory": given(querying) | given(recalling)}
        fields: dict[str, Any] = {"fault": (), "sites": None} | groups | others
        return cls(model=model, data=data, reading=reading, formats=formats, decision=decision, **fields)

    def experiment(self, **running: Any) -> tuple[Experiment, Settings]:
        """Loads the files, and runs the hardware with no fault."""
        hardware, data, notes = self.load()
        if self.first_row:
            data = Dataset(*(each[self.first_row :] for each in data if each is not None))
        settings = Settings(
            fault=self.fault, sites=self.sites, targets=data.targets, **self.decision.settings(), **running
        )
        experiment = Experiment(hardware, data.x, settings)
        experiment.notes = notes or describe_run(hardware, data, experiment)
        if isinstance(hardware, Protected):
            experiment.notes = {**experiment.notes, "protection": describe_protection(hardware)}
        experiment.origin = self._to_json()
        return experiment, settings

    @classmethod
    def from_json(cls, fields: Any) -> "Recipe":
        """The recipe that a campaign stored."""
        if not fields:
            raise InputError("this campaign was run from Python, so its files are unknown; replay it from Python too")
        parts = {
            "model": fields["model"] and Path(fields["model"]),
            "reading": Reading(**fields.get("reading", {})),
            "formats": Formats(**fields["formats"]),
            "decision": Decision(**fields["decision"]),
        }
        return cls(**fields | parts)

    def load(self) -> tuple[Any, Dataset, dict[str, Any]]:
        """The hardware, its data, and unless it is a network, what results say of it."""
        hardware, data, notes = self._load_files()
        if not self.protect:
            return hardware, data, notes
        if isinstance(hardware, Protected):
            raise InputError(f"{self.model} is hardened already; leave out --protect, or give the original model")
        return protect(hardware, parse_plan(self.protect, hardware)), data, notes

    def load_open(self) -> tuple[Any, Dataset]:
        """For a sweep: hardware whose formats are open, or a function from a precision to a trainer."""
        if self._holds_memory():
            return self.load()[:2]
        if self.model and self.training is None:
            return load_open_model(self.model, self.data, self.reading, self.formats, self.decision)

        def trainer(precision: Any) -> Any:
            formats = dataclasses.replace(self.formats, precision=str(precision))
            return dataclasses.replace(self, formats=formats).load()[0]

        return trainer, self._inputs_after_training()

    def other_data(self, hardware: Any, data: str) -> Dataset:
        """More data for the hardware that `load` gave. A memory's queries get noise of their own."""
        reading = dataclasses.replace(self.reading, label_file=None)  # That file's rows belong to the first data.
        if not isinstance(bare(hardware), MemoryDatapath):
            return reading.load(data)
        noise = {name: each for name, each in self.memory.items() if name != "queries"}  # The data gives their number.
        other = dataclasses.replace(self, data=data, reading=reading, memory=noise, seed=self.seed + 1)
        return other._queries(bare(hardware))

    def _holds_memory(self) -> bool:
        """Refuses a memory's options for anything else."""
        if self.model and self.training is None and kind_of(self.model) != NETWORK:
            return True
        refuse(self.memory, "is for a memory, and this is a network")
        return False

    def _inputs_after_training(self) -> Dataset:
        if self.data is None:
            raise InputError("each trained device needs inputs to run; give them with --data")
        return self.reading.load(self.data)

    def _load_files(self) -> tuple[Any, Dataset, dict[str, Any]]:
        if self._holds_memory() and self.model:
            return self._load_memory(self.model)
        if self.model and self.training is None:
            return *load_inputs(self.model, self.data, self.reading, self.formats, self.decision), {}
        from hwfault.training.trainer import Trainer

        if self.decision.before_softmax:
            raise InputError("training needs the softmax, so --before-softmax cannot go with --train.data")
        options, inputs = dict(self.training or {}), self._inputs_after_training()
        examples = dataclasses.replace(self.reading, label_file=options.pop("label_file", None)).load(
            options.pop("data")
        )
        settings = Learning(**options).settings(self.model, self.formats, self.decision.task)
        trainer = Trainer(*examples, **settings)
        return trainer, inputs, {"training": describe_training(trainer)}

    def _load_memory(self, path: Path) -> tuple[Any, Dataset, dict[str, Any]]:
        formats, options = dict(vars(self.formats)), dict(self.memory)
        memory = bare(loaded := load_memory(path, formats.pop("precision"), formats.pop("types"), hardened=True))
        refuse(formats | {"before_softmax": self.decision.before_softmax}, "has no meaning for a memory")
        if not isinstance(memory, Stepped):
            raise InputError("a non-linear memory has no fixed-point datapath for faults to strike")
        querying = Querying(**take_fields(Querying, options))
        memory = memory.with_settings(**options)  # type: ignore[attr-defined]
        rule = memory.rule
        recall = (
            vars(rule)
            | querying.described(memory, self.data)
            | {"acceptance": rule.acceptance, "realisable": rule.realisable}
        )
        return protect_like(loaded, memory), self._queries(memory), {"memory": memory.summary(), "recall": recall}

    def _queries(self, memory: Any) -> Dataset:
        queries = Querying(**take_fields(Querying, dict(self.memory))).make(memory, self.data, self.reading, self.seed)
        if queries.stored is None:
            raise InputError(
                "a campaign needs each query's stored pattern; give them as y, or add noise with --epsilon"
            )
        return Dataset(queries)  # type: ignore[arg-type]

    def _to_json(self) -> dict[str, Any]:
        fields = dataclasses.asdict(self)
        for key in ("types", "weights"):
            fields["formats"][key] = fields["formats"][key] and str(Path(fields["formats"][key]).resolve())
        for part in filter(None, (fields, fields["training"])):
            part["data"] = part["data"] if part["data"] in (None, *BUILT_IN) else str(Path(part["data"]).resolve())
        for part in filter(None, (fields["reading"], fields["training"])):
            part["label_file"] = part.get("label_file") and str(Path(part["label_file"]).resolve())
        return fields | {"model": self.model and str(self.model.resolve())}


def training_options(
    model: Path | None, train: Learning | None, data: str | None, label_file: Path | None
) -> dict[str, Any] | None:
    """A recipe's `training`, from the options that start with --train."""
    if data is None and (train or label_file or model is None):
        raise InputError("give a MODEL to run, or --train.data to train on each faulty device")
    return None if data is None else {"data": data, "label_file": label_file} | vars(train or Learning())
