"""What all parts of one design's review share: its options, its folder, and one measure of progress."""

import dataclasses
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from fpga_models.errors import one_or_more, real_number, whole_number
from fpga_models.protection.protected import bare
from hwfault.campaigns.experiment import Progress, Settings
from hwfault.exporters.model import save
from hwfault.importers.data import Dataset
from hwfault.memory.queries import Queries
from hwfault.reliability.mission import Mission
from hwfault.reports.export import save_arrays
from hwfault.reviews.design import Design

_TICKS_PER_STEP = 100


@dataclasses.dataclass(frozen=True, kw_only=True)
class Scope:
    """The keyword arguments that only reviews take.

    Attributes:
        fault: The fault models to try besides bit flips. By default stuck-0, stuck-1, sign-flip, open and stuck-node.
        bits: The word lengths of the precision trade-off.
        effort: Multiplies the work that each job may take before inputs are left out or faults are sampled.
        seed: The same seed gives the same figures.
    """

    fault: Any = None
    bits: int | Iterable[int] = (4, 6, 8, 10, 12, 16)
    effort: float = 1
    seed: int = 0

    def __post_init__(self) -> None:
        bits = sorted({whole_number("bits", each, least=2, most=64) for each in one_or_more(self.bits)})
        whole_number("the number of word lengths", len(bits), least=1)
        object.__setattr__(self, "bits", bits)
        object.__setattr__(self, "fault", None if self.fault is None else one_or_more(self.fault))
        object.__setattr__(self, "effort", real_number("effort", self.effort, least=1e-3, most=1e6))
        object.__setattr__(self, "seed", whole_number("seed", self.seed, least=0))


@dataclasses.dataclass
class Steps:
    """Reports the progress of `total` steps as one."""

    report: Progress | None
    total: int
    done: int = 0

    def within(self, done: int, total: int) -> None:
        """The progress of the present step."""
        if self.report:
            ticks = self.done * _TICKS_PER_STEP + min(done * _TICKS_PER_STEP // total, _TICKS_PER_STEP - 1)
            self.report(ticks, self.total * _TICKS_PER_STEP)

    def advance(self) -> None:
        """Ends the present step."""
        self.done += 1
        if self.report:
            self.report(self.done * _TICKS_PER_STEP, self.total * _TICKS_PER_STEP)


@dataclasses.dataclass
class Bench:
    """A design on the bench.

    Attributes:
        folder: For its campaigns, if they are stored.
        cuts: What was sampled, cut or left out, a sentence each.
    """

    design: Design
    mission: Mission | None
    scope: Scope
    shared: Settings
    folder: Path | None
    steps: Steps
    cuts: list[str] = dataclasses.field(default_factory=list)

    def settings(self, job: str | None, data: Dataset, **own: Any) -> Settings:
        """For a campaign on `data`, which is stored under the name `job`."""
        output = self.folder / job if self.folder and job else None
        return dataclasses.replace(
            self.shared, targets=data.targets, output=output, overwrite=False, progress=self.steps.within, **own
        )

    def inputs(self, count: int, job: str) -> Dataset:
        """So many inputs, with a note if that is not all of them."""
        if count < self.design.inputs:
            self.cuts.append(f"{job}: {count:,} random inputs of the {self.design.inputs:,}.")
        return self.design.some(count)

    def keep(self, data: Dataset) -> Callable[[str, list[str] | None], dict[str, Any]]:
        """Saves the model and `data`. The result gives, for a fault and its sites, what `hwfault replay` loads."""
        if self.folder is None:
            return lambda _fault, _sites: {}
        model, inputs, x = self.folder / "model.hwf", self.folder / "inputs.npz", data.x
        arrays = {"x": x.x, "y": x.stored} if isinstance(x, Queries) else {"x": x, "y": data.targets}
        save(self.design.model, model, overwrite=True)
        save_arrays({name: each for name, each in arrays.items() if each is not None}, inputs)
        first = getattr(bare(self.design.model), "input", None)
        origin = {
            "model": str(model),
            "data": str(inputs),
            "formats": {"allow_input_overflow": first.allow_overflow, "channels": first.channels} if first else {},
            "decision": {name: getattr(self.shared, name) for name in ("task", "threshold", "tolerance")},
            "seed": getattr(x, "seed", 0),
        }
        return lambda fault, sites: origin | {"fault": [fault], "sites": sites}
