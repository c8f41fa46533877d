"""The options that decide a review, which `review` and `demo` share."""

import dataclasses
import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from fpga_models.errors import InputError
from hwfault.cli.memory.options import Querying, Recalling
from hwfault.cli.options import Decision, Formats, Several, given
from hwfault.cli.reading import Reading

if TYPE_CHECKING:
    from hwfault.results.review import Review
    from hwfault.reviews.design import Design


@Parameter(name="*", group="Formats")
@dataclasses.dataclass(frozen=True, kw_only=True)
class ComparedFormats(Formats):
    """How models become fixed point.

    Attributes:
        precision: The model-wide format, such as 'ap_fixed<16,6>'. Repeat it to set several side by side. Without
            it, formats are chosen from the data.
    """

    precision: list[str] | None = None  # type: ignore[assignment]


@Parameter(name="*", group="The work")
@dataclasses.dataclass(frozen=True, kw_only=True)
class Work:
    """What is simulated.

    Attributes:
        fault: A fault model to try besides bit flips, spelt as for a campaign. May be repeated. By default stuck-0,
            stuck-1, sign-flip, open and stuck-node.
        bits: The word lengths of the precision trade-off. By default 4, 6, 8, 10, 12 and 16.
        effort: Multiplies the work that each job may take before inputs are left out or faults sampled. By default, 1.
        seed: The same seed gives the same figures. By default, 0.
    """

    fault: list[str] | None = None
    bits: Annotated[list[int] | None, Several] = None
    effort: float | None = None
    seed: int | None = None


@dataclasses.dataclass(frozen=True)
class Request:
    """The options that decide a review."""

    models: tuple[Path, ...]
    data: str | None
    mission: Path | None
    output: Path
    work: Work
    formats: ComparedFormats
    rtl: bool = False
    confidence: float | None = None
    decision: Decision = dataclasses.field(default_factory=Decision)
    reading: Reading = dataclasses.field(default_factory=Reading)
    querying: Querying = dataclasses.field(default_factory=Querying)
    recalling: Recalling = dataclasses.field(default_factory=Recalling)

    def run(self, *, overwrite: bool, workers: int | None, as_json: bool) -> "Review":
        """Reviews, writes and prints."""
        from hwfault.campaigns.experiment import Settings
        from hwfault.cli.output import progress_display, show
        from hwfault.reliability.mission import load_mission
        from hwfault.reports.review import review_report
        from hwfault.reviews.bench import Scope
        from hwfault.reviews.conduct import run_review
        from hwfault.reviews.folder import PAGE

        if not self.models:
            raise InputError("give a MODEL to review, or several to set side by side")
        if self.mission and self.decision.before_softmax:
            raise InputError("a verdict is for the whole network, so --before-softmax cannot go with --mission")
        mission, scope = self.mission and load_mission(self.mission), Scope(**given(self.work))
        with progress_display("steps", "Reviewing") as progress:
            running = given({"confidence": self.confidence, "workers": workers, "overwrite": overwrite})
            settings = Settings(output=self.output, progress=progress, **running, **self.decision.settings())
            designs = list(self._designs(scope.seed))
            result = run_review(
                designs, mission, scope, settings, rtl=self.rtl, command=self._command(), sources=self._sources()
            )
        summary = result.summary()
        show(summary, review_report(summary), as_json=as_json)
        for design in result.designs:
            free = design.fault_free
            concerns = [f"with no fault, {each}" for each in free["defects"] + free["concerns"]]
            for each in concerns + (design.rates.warnings if design.rates else []):
                print(f"warning: {design.name}: {each}", file=sys.stderr)
        print(f"The review is {self.output / PAGE}", file=sys.stderr)
        return result

    def _designs(self, seed: int) -> Iterator["Design"]:
        """Side by side, the data, formats and decision are the networks', and the recall options the memories'."""
        from hwfault.cli.recipe import Recipe
        from hwfault.importers.hwf import NETWORK, kind_of
        from hwfault.reviews.design import Design

        networks = [kind_of(each) == NETWORK for each in self.models]
        mixed, stems = len(set(networks)) > 1, [each.stem for each in self.models]
        for path, is_network in zip(self.models, networks, strict=True):
            precisions: list[Any] = self.formats.precision if is_network or not mixed else None  # type: ignore[assignment]
            fingerprints = set()
            for precision in precisions or [None]:
                formats = Formats(**vars(self.formats) | {"precision": precision})
                files = path, self.data, self.reading, formats, self.decision
                memory = (Querying(), Recalling()) if mixed and is_network else (self.querying, self.recalling)
                if mixed and not is_network:
                    files = path, None, Reading(), Formats(), Decision()
                model, data, _ = Recipe.of(files, (None, None, None), memory, seed=seed).load()
                if model.fingerprint in fingerprints:
                    raise InputError(f"{path} is the same hardware at {precision} as at another --precision; give one")
                fingerprints.add(model.fingerprint)
                name = path.stem if stems.count(path.stem) == 1 else str(path)
                yield Design(f"{name} at {precision}" if len(precisions or ()) > 1 else name, model, data, seed)

    def _command(self) -> str:
        words = ["hwfault", "review", *(os.path.join("." * str(each).startswith("-"), each) for each in self.models)]
        for field, own in list(vars(self).items())[1:]:
            for name, values in given(own if dataclasses.is_dataclass(own) else {field: own}).items():
                option = f"--{name.replace('_', '-')}"
                for value in values if isinstance(values, list) else [values]:
                    joined = str(value).startswith("-")  # Alone, it would be taken for an option.
                    words += [option] if value is True else [f"{option}={value}"] if joined else [option, str(value)]
        return f"cd {shlex.quote(os.getcwd())} && {shlex.join(words)}"

    def _sources(self) -> list[Path]:
        from hwfault.importers.data import BUILT_IN

        data = None if self.data is None or self.data in BUILT_IN else Path(self.data)
        others = data, self.reading.label_file, self.formats.types, self.formats.weights, self.mission
        return [each for each in (*self.models, *others) if each and each.is_file()]
