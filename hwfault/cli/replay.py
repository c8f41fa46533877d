"""`hwfault replay`."""

import dataclasses
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hwfault.cli.options import At, Folder, Json, given
from hwfault.cli.reading import Reading


def replay(
    folder: Folder,
    /,
    *,
    trial: int | None = None,
    dose: Annotated[float | None, Parameter(name=["--rate", "--count"])] = None,
    at: At = None,
    input: int | None = None,
    model: Path | None = None,
    data: str | None = None,
    reading: Reading = Reading(),
    as_json: Json = False,
) -> None:
    """Run one trial or fault of a stored campaign alone, and explain it.

    Args:
        trial: The number of a Monte Carlo trial, from 0.
        dose: The trial's rate or count, if the campaign has several.
        input: The input to explain, from 0. By default, the one that is harmed most.
        model: Where the model is, if it has moved.
        data: Where the data is, if it has moved. It is read as it was then, unless options say otherwise.
    """
    from fpga_models.errors import InputError
    from hwfault.campaigns.exhaustive import describe_exhaustive
    from hwfault.campaigns.monte_carlo import Sampling, plan_trials
    from hwfault.campaigns.replay import replay_listed
    from hwfault.cli.output import show
    from hwfault.cli.recipe import Recipe
    from hwfault.reports.summary import header
    from hwfault.reports.terminal import replay_report
    from hwfault.results.monte_carlo import MonteCarloResult
    from hwfault.results.reader import open_campaign

    stored, store = open_campaign(folder)
    if (trial is None) == (at is None) or (at and dose is not None):
        raise InputError(
            "say what to replay: either --trial N (with its --rate or --count), or --at 'flip@fc1.weight[3,11]:14'"
        )
    if trial is not None and not stored.sampling:
        raise InputError("an exhaustive campaign has no trials; name one of its faults with --at")
    recipe = Recipe.from_json(stored.origin)
    reading = dataclasses.replace(recipe.reading, **given(reading))
    moved = dataclasses.replace(recipe, model=model or recipe.model, data=data or recipe.data, reading=reading)
    experiment, _ = moved.experiment()
    if sampling := stored.sampling:
        rebuilt, plan = plan_trials(
            experiment, Sampling(seed=sampling["seed"], **{sampling["dose_kind"]: sampling["doses"]})
        )
    else:
        rebuilt, plan = describe_exhaustive(experiment), None
    if rebuilt.key != stored.key:
        raise InputError(
            "the model, types or data have changed since the campaign; point to the originals with --model and --data"
        )
    if trial is None:
        explained = replay_listed(experiment, at or [], input)
    else:
        explained = MonteCarloResult(stored, store, plan).replay(trial, dose, input=input)
    overflows = {"overflows": experiment.overflows, "stored_overflows": experiment.notes.get("stored_overflows", {})}
    summary = header() | explained.summary() | overflows
    show(summary, replay_report(summary), as_json=as_json)
