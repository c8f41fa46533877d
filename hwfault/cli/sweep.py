"""`hwfault sweep`."""

import dataclasses
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hwfault.cli.learning import Train, TrainData, TrainLabelFile
from hwfault.cli.memory.options import Querying, Recalling
from hwfault.cli.options import (
    Decision,
    Family,
    Formats,
    Json,
    OptionalData,
    OptionalModel,
    Overwrite,
    Several,
    Workers,
    given,
    refuse,
)
from hwfault.cli.reading import Reading


@Parameter(name="*", group="The grid")
@dataclasses.dataclass(frozen=True, kw_only=True)
class Axes:
    """What a sweep varies.

    Attributes:
        bits: Word lengths. By default 4, 6, 8, 12 and 16.
        int_bits: Integer bits of one model-wide format. By default each word gets those that its range needs, and
            sums lose nothing.
        rounding: Modes such as TRN or RND_CONV. By default, RND.
        overflow: Modes such as WRAP. By default, SAT.
        rate: Fault rates. By default, one fault at a time.
        trials: Faulty devices per point: by default from 1000 down to 100, the larger the grid. 0 runs no faults.
        seed: The same at every point. By default, 0.
    """

    bits: Annotated[list[int] | None, Several] = None
    int_bits: Annotated[list[int] | None, Parameter(consume_multiple=True)] = None
    rounding: Annotated[list[str] | None, Several] = None
    overflow: Annotated[list[str] | None, Several] = None
    rate: Annotated[list[float] | None, Several] = None
    trials: int | None = None
    seed: int | None = None


def sweep(
    model: OptionalModel = None,
    /,
    *,
    data: OptionalData = None,
    axes: Axes = Axes(),
    fault: tuple[str, ...] = ("flip",),
    sites: list[str] | None = None,
    family: Family = "ultrascale",
    confidence: float = 0.95,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    scheduler: str | None = None,
    train: Train = None,
    train_data: TrainData = None,
    train_label_file: TrainLabelFile = None,
    querying: Querying = Querying(),
    recalling: Recalling = Recalling(),
    formats: Formats = Formats(),
    decision: Decision = Decision(),
    reading: Reading = Reading(),
    as_json: Json = False,
) -> None:
    """Find out how few bits a network, its training, or a memory needs, with and without faults.

    Args:
        fault: A fault model, spelt as for a campaign. May be repeated; each is tried on its own.
        sites: A glob over sites, such as '*.weight'. May be repeated. By default, each fault's usual sites.
        confidence: Of the intervals.
        output: A folder for the results. The same command resumes what it holds.
        scheduler: The address of a Dask scheduler to run on.
        train_data: Each point first learns from this data, at its precision.
    """
    from hwfault.campaigns.experiment import Settings
    from hwfault.cli.output import progress_display
    from hwfault.cli.recipe import Recipe
    from hwfault.cli.studies import show_result
    from hwfault.precision.sweep import Grid, run_sweep

    refuse({"precision": formats.precision}, "is what a sweep varies; give --bits, and --int-bits if you like")
    recipe = Recipe.of(
        (model, data, reading, formats, decision),
        (train, train_data, train_label_file),
        (querying, recalling),
        fault=fault,
        sites=sites,
        seed=axes.seed or 0,
    )
    with progress_display("choices of formats", "Sweeping") as progress:
        subject, dataset = recipe.load_open()
        settings = Settings(
            fault=fault,
            sites=sites,
            targets=dataset.targets,
            **decision.settings(),
            confidence=confidence,
            output=output,
            overwrite=overwrite,
            workers=workers,
            executor=scheduler,
            progress=progress,
        )
        result = run_sweep(subject, dataset.x, Grid(**given(axes), family=family), settings)
    show_result(result, as_json=as_json, folder=output)
