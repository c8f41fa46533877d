"""`hwfault search`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from hwfault.cli.options import Data, Decision, Formats, Json, Model, Overwrite, Workers, given, refuse
from hwfault.cli.reading import Reading


def search(
    model: Model,
    /,
    *,
    data: Data,
    require: tuple[str, ...] = (),
    minimise: Literal["parameter-bits", "bit-operations"] = "parameter-bits",
    held_out: float = 0.5,
    fault: list[str] | None = None,
    sites: list[str] | None = None,
    rate: float | None = None,
    trials: int | None = None,
    seed: int = 0,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    formats: Formats = Formats(),
    decision: Decision = Decision(),
    reading: Reading = Reading(),
    as_json: Json = False,
) -> None:
    """Find the cheapest formats, layer by layer, that meet your requirements. If none do, the exit status is 1.

    Args:
        require: A limit such as 'accuracy>=0.95', 'mse<=0.1' or 'critical<=0.01'. May be repeated. With no limit on
            the score, it may be one point below the float model's.
        minimise: The cost that comes first.
        held_out: The share of the data that is kept for confirming.
        fault: For a limit on critical: a fault model, spelt as for a campaign. May be repeated. By default, flip.
        sites: A glob over its sites. May be repeated.
        rate: Its rate. By default, one fault at a time.
        trials: Faulty devices per design. By default, 300.
        seed: Of the split, and of the faults.
        output: A folder for types.json, hls4ml_config.json and search.json.
    """
    from hwfault.campaigns.experiment import Settings
    from hwfault.cli.loading import load_open_model
    from hwfault.cli.output import progress_display, show
    from hwfault.precision.search import Goal, run_search
    from hwfault.reports.precision import search_report
    from hwfault.results.search import check_folder

    refuse({"precision": formats.precision}, "is what the search chooses; to hold some formats fixed, give --types")
    if not any("critical" in each for each in require):
        unused = {"fault": fault, "sites": sites, "trials": trials}
        refuse(unused, "needs a limit on what the faults do, such as --require 'critical<=0.01'")
    if output:
        check_folder(output, overwrite=overwrite)
    cost = minimise.replace("-", "_")
    goal = Goal(require=require, rate=rate, minimise=cost, held_out=held_out, seed=seed, **given({"trials": trials}))
    with progress_display("words", "Searching") as progress:
        network, dataset = load_open_model(model, data, reading, formats, decision)
        settings = Settings(
            **given({"fault": fault}),
            sites=sites,
            output=output,
            overwrite=overwrite,
            workers=workers,
            progress=progress,
            targets=dataset.targets,
            **decision.settings(),
        )
        result = run_search(network, dataset.x, goal, settings)
    summary = result.summary()
    show(summary, search_report(summary), as_json=as_json)
    if output:
        result.save(output, overwrite=overwrite)
        print(f"Results are in {output}", file=sys.stderr)
    if not result.best.met:
        sys.exit(1)
