"""`hwfault review`."""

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
from hwfault.cli.options import Decision, Formats, Json, OptionalData, Overwrite, Several, Workers, given
from hwfault.cli.reading import Reading

if TYPE_CHECKING:
    from hwfault.cli.recipe import Recipe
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


def review(
    *models: Annotated[Path, Parameter(name="MODEL", help="One or more ONNX, QONNX, Keras or .hwf files.")],
    data: OptionalData = None,
    mission: Path | None = None,
    output: Annotated[Path, Parameter(alias="-o")] = Path("review"),
    overwrite: Overwrite = False,
    work: Work = Work(),
    confidence: float | None = None,
    workers: Workers = None,
    formats: ComparedFormats = ComparedFormats(),
    decision: Decision = Decision(),
    reading: Reading = Reading(),
    querying: Querying = Querying(),
    recalling: Recalling = Recalling(),
    as_json: Json = False,
) -> None:
    """Write the document for a hardware design review, of one design or of several side by side.

    The exit status is 0 only if every design passes, or if there is no limit to meet.

    Args:
        mission: A TOML file of upset rates and the limit; `hwfault mission` prints one. Without it, no verdict.
        output: A folder for review.html, .json and .csv. The same command resumes what it holds.
        confidence: Of the intervals and bounds. By default, 0.95.
    """
    request = Request(models, data, mission, output, work, formats, confidence, decision, reading, querying, recalling)
    if request.run(overwrite=overwrite, workers=workers, as_json=as_json).verdict not in (None, "PASS"):
        sys.exit(1)


@dataclasses.dataclass(frozen=True)
class Request:
    """The options that decide a review."""

    models: tuple[Path, ...]
    data: str | None
    mission: Path | None
    output: Path
    work: Work
    formats: ComparedFormats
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
            result = run_review(designs, mission, scope, settings, command=self._command(), sources=self._sources())
        summary = result.summary()
        show(summary, review_report(summary), as_json=as_json)
        for design in result.designs:
            concerns = [f"with no fault, {each}" for each in design.fault_free["concerns"]]
            for each in concerns + (design.rates.warnings if design.rates else []):
                print(f"warning: {design.name}: {each}", file=sys.stderr)
        print(f"The review is {self.output / PAGE}", file=sys.stderr)
        return result

    def _designs(self, seed: int) -> Iterator["Design"]:
        """Side by side, the data, formats and decision are the networks', and the recall options the memories'."""
        from hwfault.importers.hwf import NETWORK, kind_of
        from hwfault.reviews.design import Design

        networks = [kind_of(each) == NETWORK for each in self.models]
        mixed, stems = len(set(networks)) > 1, [each.stem for each in self.models]
        for path, is_network in zip(self.models, networks, strict=True):
            precisions: list[Any] = self.formats.precision if is_network or not mixed else None  # type: ignore[assignment]
            fingerprints = set()
            for precision in precisions or [None]:
                recipe = self._recipe(path, precision, seed)
                if mixed and is_network:
                    recipe = dataclasses.replace(recipe, memory={})
                elif mixed:
                    recipe = dataclasses.replace(
                        recipe, data=None, formats=Formats(), decision=Decision(), reading=Reading()
                    )
                model, data, _ = recipe.load()
                if model.fingerprint in fingerprints:
                    raise InputError(f"{path} is the same hardware at {precision} as at another --precision; give one")
                fingerprints.add(model.fingerprint)
                name = path.stem if stems.count(path.stem) == 1 else str(path)
                yield Design(f"{name} at {precision}" if len(precisions or ()) > 1 else name, model, data, seed)

    def _recipe(self, path: Path, precision: str | None, seed: int) -> "Recipe":
        from hwfault.cli.recipe import Recipe

        return Recipe(
            model=path,
            data=self.data,
            reading=self.reading,
            formats=dataclasses.replace(Formats(**vars(self.formats)), precision=precision),
            decision=self.decision,
            fault=(),
            sites=None,
            memory=given(self.querying) | given(self.recalling),
            seed=seed,
        )

    def _command(self) -> str:
        words = ["hwfault", "review", *(os.path.join("." * str(each).startswith("-"), each) for each in self.models)]
        for field, own in list(vars(self).items())[1:]:
            for name, values in given(own if dataclasses.is_dataclass(own) else {field: own}).items():
                option = f"--{name.replace('_', '-')}"
                for value in values if isinstance(values, list) else [values]:
                    words += (
                        [option]
                        if value is True
                        else [f"{option}={value}"]
                        if str(value).startswith("-")
                        else [option, str(value)]
                    )
        return f"cd {shlex.quote(os.getcwd())} && {shlex.join(words)}"

    def _sources(self) -> list[Path]:
        from hwfault.importers.data import BUILT_IN

        data = None if self.data is None or self.data in BUILT_IN else Path(self.data)
        others = data, self.reading.label_file, self.formats.types, self.formats.weights, self.mission
        return [each for each in (*self.models, *others) if each and each.is_file()]
