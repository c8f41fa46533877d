"""`hwfault export`."""

import dataclasses
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hwfault.cli.memory.options import Querying, Recalling
from hwfault.cli.options import Decision, Formats, Json, Model, OptionalData, Overwrite, refuse
from hwfault.cli.reading import Reading


def export(
    model: Model,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    data: OptionalData = None,
    inputs: int | None = None,
    faults: int = 200,
    inputs_per_trial: int = 2,
    at: list[str] | None = None,
    cluster: int | None = None,
    seed: int = 0,
    before_softmax: bool = False,
    overwrite: Overwrite = False,
    querying: Querying = Querying(),
    recalling: Recalling = Recalling(),
    formats: Formats = Formats(),
    reading: Reading = Reading(),
    as_json: Json = False,
) -> None:
    """Write memory files, test vectors with faults, and Verilog.

    Args:
        output: A folder for the files.
        inputs: The most rows of the data to take. By default, 200.
        faults: The number of trials to draw. Each has a fault of some kind at some site, and every fifth has three.
        inputs_per_trial: Each trial runs on so many inputs, and first on those whose outputs it changes.
        at: One more trial: a fault such as 'flip@fc1.weight[3,11]:14'. May be repeated.
        cluster: Of a memory, the one to build. By default, 0.
        seed: The same seed gives the same files.
        before_softmax: Leave out the final softmax, so that the logits are the outputs.
    """
    from hwfault.cli.output import progress_display, show
    from hwfault.cli.recipe import Recipe
    from hwfault.importers.hwf import NETWORK, kind_of
    from hwfault.rtl.export import export_rtl
    from hwfault.rtl.report import export_report

    refuse({"rounds": recalling.rounds}, "has no meaning for one run of a cluster")
    if inputs and data is None and querying.queries is None and kind_of(model) != NETWORK:
        querying = dataclasses.replace(querying, queries=inputs)
    files = model, data, reading, formats, Decision(before_softmax=before_softmax)
    recipe = Recipe.of(files, (None, None, None), (querying, recalling), seed=seed)
    with progress_display("fault trials") as progress:
        hardware, dataset, _ = recipe.load()
        written = export_rtl(
            hardware,
            dataset.x,
            output,
            inputs=(querying.queries or 200) if inputs is None else inputs,
            faults=faults,
            inputs_per_trial=inputs_per_trial,
            at=at or (),
            cluster=cluster,
            seed=seed,
            overwrite=overwrite,
            progress=progress,
        )
    show(written.summary(), export_report(written, output), as_json=as_json)
