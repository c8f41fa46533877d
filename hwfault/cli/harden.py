"""`hwfault harden` and `hwfault mission`."""

import json
import shutil
import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from fpga_models.errors import InputError, blame
from hwfault.assets import EXAMPLE_MISSION
from hwfault.cli.learning import Train, TrainData, TrainLabelFile
from hwfault.cli.memory.options import Querying, Recalling
from hwfault.cli.options import Decision, Formats, Json, OptionalData, OptionalModel, Overwrite, Workers, given
from hwfault.cli.reading import Reading


def mission() -> None:
    """Print a commented mission file, to save and edit."""
    print(EXAMPLE_MISSION.read_text(), end="")


def harden(
    model: OptionalModel = None,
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
    upsets: int | None = None,
    seed: int = 0,
    confidence: float = 0.95,
    workers: Workers = None,
    train: Train = None,
    train_data: TrainData = None,
    train_label_file: TrainLabelFile = None,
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
        output: A .hwf file for the hardened model. Its plot and summary go beside it, as .png and .json. For a
            training, which has no model to save, a .json file for the summary.
        budget: Instead, find the best plan that adds at most this share of the stored bits, such as 25%.
        scheme: A scheme that may be used. May be repeated. By default, all three.
        clip: First clip each hidden ReLU to its range on the data.
        held_out: The data to confirm on. By default, a random half of --data.
        upsets: For a training, how many to sample for each bit of a site's word. By default, 32.
        seed: Of that half, of a memory's queries, and of a training's upsets.
        confidence: Of the upper bounds.
        train_data: Protect a fixed-point training on this data, whose result is tried on --data: MODEL goes on
            training, or without one, a new network is trained.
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
    if overwrite and not output:
        raise InputError("there is nothing to overwrite without an output file; name one with -o")
    if held_out and data and Path(held_out).resolve() == Path(data).resolve():
        raise InputError(
            "the held-out inputs are those that the plan is chosen on; give others, or leave --held-out out"
        )
    with blame("--budget"):
        share = None if budget is None else Quantity("25%", {"%": 0.01}, most=10).read(budget)
    plan_for, work, paths = load_mission(mission), None, dict[str, Path]()
    if output:
        first, *beside = (".json", ".png") if train_data else (".hwf", ".png", ".json")
        paths = {first: check_output_file(output, first, overwrite=overwrite)}
        paths |= {end: check_output_file(output.with_suffix(end), end, overwrite=overwrite) for end in beside}
        work = output.with_name(f".{output.name}.unfinished")
        for source in filter(None, (formats.types, model)):
            if source.resolve() == paths[".json"]:
                raise InputError(f"the summary would replace {source}; choose another name for the output")
    files = model, data, reading, formats, decision
    recipe = Recipe.of(files, (train, train_data, train_label_file), (querying, recalling), seed=seed)
    hardware, dataset, _ = recipe.load()
    with progress_display("steps") as progress:
        result = search.harden(
            hardware,
            dataset.x,
            plan_for,
            budget=share,
            clip=clip,
            held_out=recipe.other_data(hardware, held_out) if held_out else None,
            upsets=upsets,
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
        picture, document = paths[".png"], paths[".json"]
        figure = result.plot().get_figure(root=True)
        assert figure is not None
        save_picture(figure, picture)
        with staging(document.parent) as scratch:
            (scratch / document.name).write_text(json.dumps(summary, indent=2) + "\n")
        if ".hwf" in paths:
            save(result.model, paths[".hwf"], overwrite=overwrite)
        shutil.rmtree(work, ignore_errors=True)
        print(f"Wrote {output}, with {' and '.join(paths[end].name for end in beside)} beside it", file=sys.stderr)
    if result.met is False:
        if as_json:
            print(verdict(summary), file=sys.stderr)
        sys.exit(1)
