"""`hwfault harden` and `hwfault mission`."""

import dataclasses
import json
import shutil
import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from fpga_models.errors import InputError, blame
from hwfault.assets import EXAMPLE_MISSION
from hwfault.cli.memory.options import Querying, Recalling
from hwfault.cli.options import Decision, Formats, Json, Model, OptionalData, Overwrite, Workers, given
from hwfault.cli.reading import Reading


def mission() -> None:
    """Print a commented mission file, to save and edit."""
    print(EXAMPLE_MISSION.read_text(), end="")


def harden(
    model: Model,
    /,
    *,
    mission: Path,
    data: OptionalData = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    overwrite: Overwrite = False,
    budget: str | None = None,
    scheme: list[Literal["tmr", "secded", "parity"]] | None = None,
    clip: bool = False,
    held_out: str | None = None,
    seed: int = 0,
    confidence: float = 0.95,
    workers: Workers = None,
    reading: Reading = Reading(),
    querying: Querying = Querying(),
    recalling: Recalling = Recalling(),
    formats: Formats = Formats(),
    decision: Decision = Decision(),
    as_json: Json = False,
) -> None:
    """Find the cheapest protection that meets a mission's limit, and confirm it on held-out inputs.

    Args:
        mission: A TOML file of upset rates and the limit. `hwfault mission` prints an example.
        output: A .hwf file for the hardened model. Its plot and summary go beside it, as .png and .json.
        budget: Instead, find the best plan that adds at most this share of the stored bits, such as 25%.
        scheme: A scheme that may be used. May be repeated. By default, all three.
        clip: First clip each hidden ReLU to its range on the data.
        held_out: The data to confirm on. By default, a random half of --data.
        seed: Of that half, and of a memory's queries.
        confidence: Of the upper bounds.
    """
    from hwfault.cli.output import progress_display, show
    from hwfault.cli.recipe import Recipe
    from hwfault.exporters.model import save
    from hwfault.hardening import search
    from hwfault.reliability.mission import load_mission
    from hwfault.reliability.units import Quantity
    from hwfault.reports.export import save_picture
    from hwfault.reports.hardening import hardening_report, verdict
    from hwfault.results.folder import check_output_file, staging

    if decision.before_softmax:
        raise InputError("the hardened model is the whole network, so --before-softmax cannot go with harden")
    with blame("--budget"):
        share = None if budget is None else Quantity("25%", {"%": 0.01}).read(budget)
    plan_for, work, paths = load_mission(mission), None, []
    if output:
        paths = [check_output_file(output, ".hwf", overwrite=overwrite)]
        paths += [check_output_file(output.with_suffix(end), end, overwrite=overwrite) for end in (".png", ".json")]
        work = output.with_name(f".{output.name}.unfinished")
        if formats.types and formats.types.resolve() in paths:
            raise InputError(f"the summary would replace {formats.types}; choose another name for the output")
    memory = given(querying) | given(recalling)
    recipe = Recipe(
        model=model,
        data=data,
        reading=reading,
        formats=formats,
        decision=decision,
        fault=(),
        sites=None,
        memory=memory,
        seed=seed,
    )
    hardware, dataset, _ = recipe.load()
    unlabelled = dataclasses.replace(reading, label_file=None)  # That file's rows belong to --data.
    other = dataclasses.replace(recipe, data=held_out, reading=unlabelled, seed=seed + 1)
    with progress_display("steps") as progress:
        result = search.harden(
            hardware,
            dataset.x,
            plan_for,
            budget=share,
            clip=clip,
            held_out=other.load()[1] if held_out else None,
            seed=seed,
            targets=dataset.targets,
            confidence=confidence,
            output=work,
            workers=workers,
            progress=progress,
            **given({"schemes": scheme}),
            **decision.settings(),
        )
    summary = result.summary()
    show(summary, hardening_report(summary), as_json=as_json)
    for warning in result.after.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    if work and result.met is False and budget is None:
        print("Nothing is written. With --budget, the best plan within it is, even so.", file=sys.stderr)
    elif work:
        hardened, picture, document = paths
        figure = result.plot().get_figure(root=True)
        assert figure is not None
        save_picture(figure, picture)
        with staging(document.parent) as scratch:
            (scratch / document.name).write_text(json.dumps(summary, indent=2) + "\n")
        save(result.model, hardened, overwrite=overwrite)
        shutil.rmtree(work, ignore_errors=True)
        print(f"Wrote {output}, with {picture.name} and {document.name} beside it", file=sys.stderr)
    if result.met is False:
        if as_json:
            print(verdict(summary), file=sys.stderr)
        sys.exit(1)
