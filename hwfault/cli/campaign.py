"""`hwfault campaign`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter, validators

from fpga_models.errors import InputError
from hwfault.cli.learning import Train, TrainData, TrainLabelFile
from hwfault.cli.memory.options import Querying, Recalling
from hwfault.cli.options import (
    Decision,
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

if TYPE_CHECKING:
    from hwfault.cli.recipe import Recipe


@Parameter(name="*", group="Sampling")
@dataclass(frozen=True, kw_only=True)
class Trials:
    """Which faults a Monte Carlo campaign draws.

    Attributes:
        rate: Chances, from 0 to 1, that each bit, word, node or connection fails.
        count: Instead, exact numbers of faults of each kind. With neither: 1, or for noise, a rate of 1.
        trials: Faulty devices per rate or count: 1000 by default, or with --margin, a cap.
        margin: Run until the critical share's interval is within plus or minus this.
        seed: The same seed gives the same results. By default, 0.
        require: What a device must do to count toward the yield, such as 'accuracy>=0.9'. May be repeated. By
            default, 'critical<=0.01'.
        min_yield: The yield that makes a rate tolerable. By default, 0.95.
    """

    rate: Annotated[list[float] | None, Several] = None
    count: Annotated[list[int] | None, Several] = None
    trials: int | None = None
    margin: float | None = None
    seed: int | None = None
    require: list[str] | None = None
    min_yield: float | None = None


def campaign(
    model: OptionalModel = None,
    /,
    *,
    data: OptionalData = None,
    fault: tuple[str, ...] = ("flip",),
    sites: list[str] | None = None,
    protect: list[str] | None = None,
    transient: bool = False,
    exhaustive: bool = False,
    sampling: Trials = Trials(),
    confidence: float = 0.95,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    overwrite: Overwrite = False,
    worst: Annotated[int | None, Parameter(validator=validators.Number(gte=0))] = None,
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
    """Find out what faults do to a network, its training, or a memory.

    Args:
        fault: stuck-node, sign-flip, open, flip, stuck-0, stuck-1 or noise. Options follow a colon, as in
            flip:bits=2,adjacent or noise:deviation=0.05. May be repeated.
        sites: A glob over sites, such as '*.weight'. May be repeated. By default, each fault's usual sites.
        protect: GLOB=SCHEME, with secded, parity, tmr or tmr:BITS over sites, or nodes or nodes:NUMBERS over layers,
            such as '*.weight=secded' or 'fc1=nodes:3,5'. May be repeated.
        transient: Faults last for one inference, training step or recall step, not for a whole trial.
        exhaustive: Try every single fault on every input, instead of sampling.
        confidence: Of the intervals.
        output: A folder for the results. The same command resumes what it holds.
        worst: How many of an exhaustive campaign's worst faults to list. By default, 10.
        scheduler: The address of a Dask scheduler to run on.
        train_data: Each device first learns from this data, with its faults present: MODEL goes on training, or
            without one, a new network is trained. It is read with the same options as --data.
    """
    from hwfault.cli.recipe import Recipe

    if exhaustive:
        refuse(
            given(sampling) | {"seed": None},
            "has no meaning where --exhaustive tries every single fault; give one or the other",
        )
    if worst is not None and not exhaustive:
        raise InputError("--worst lists an exhaustive campaign's faults; add --exhaustive, or leave it out")
    if transient:
        fault = tuple(
            f"{each}{',' if ':' in each else ':'}transient" if "transient" not in each else each for each in fault
        )
    recipe = Recipe.of(
        (model, data, reading, formats, decision),
        (train, train_data, train_label_file),
        (querying, recalling),
        fault=fault,
        sites=sites,
        protect=protect or (),
        seed=sampling.seed or 0,
    )
    running = {
        "confidence": confidence,
        "output": output,
        "overwrite": overwrite,
        "workers": workers,
        "executor": scheduler,
    }
    run_campaign(
        recipe, None if exhaustive else given(sampling), running, worst=10 if worst is None else worst, as_json=as_json
    )


def run_campaign(
    recipe: "Recipe", sampling: dict[str, Any] | None, running: dict[str, Any], *, worst: int, as_json: bool
) -> None:
    """Runs, prints and exports a campaign: an exhaustive one if there is no `sampling`."""
    from hwfault.campaigns.exhaustive import run_exhaustive
    from hwfault.campaigns.monte_carlo import Sampling, run_monte_carlo
    from hwfault.cli.output import progress_display
    from hwfault.cli.studies import show_result

    with progress_display("trials" if sampling is not None else "(fault, input) pairs") as progress:
        experiment, settings = recipe.experiment(progress=progress, **running)
        result = (
            run_exhaustive(experiment, settings)
            if sampling is None
            else run_monte_carlo(experiment, settings, Sampling(**sampling))
        )
    show_result(result, worst=worst, as_json=as_json, folder=settings.output)
