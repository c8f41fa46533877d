"""`hwfault compare`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hwfault.cli.learning import Learning, Learnt, Task
from hwfault.cli.options import Data, Formats, Json, OptionalModel, Overwrite, Several, Workers, given
from hwfault.cli.reading import Reading


def compare(
    model: OptionalModel = None,
    /,
    *,
    data: Data,
    deployed_fault: list[str] | None = None,
    deployed_rate: Annotated[list[float] | None, Several] = None,
    seeds: int | None = None,
    trials: int | None = None,
    held_out: float | None = None,
    confidence: float | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    task: Task = None,
    learning: Learnt = Learning(),
    formats: Formats = Formats(),
    reading: Reading = Reading(),
    as_json: Json = False,
) -> None:
    """Compare plain training, tuned weight decay and fault injection, on held-out data under faults.

    Args:
        deployed_fault: A fault model to try the networks under. May be repeated. By default stuck-node, sign-flip
            and open.
        deployed_rate: Its rates. By default 0.001, 0.01, 0.05, 0.1 and 0.2; and always 0.
        seeds: Repeats, each with its own split of the data. By default, 5.
        trials: Faulty devices per network, fault and rate. By default, 200.
        held_out: The share of the data that is kept for the scores; as much again tunes the decay. By default, 0.2.
        confidence: Of the intervals. By default, 0.95.
        output: A folder for the results. The same command resumes what it holds.
    """
    from hwfault.cli.output import progress_display
    from hwfault.cli.studies import show_result
    from hwfault.training.comparison import Contest, run_comparison

    settings = {
        "deployed_faults": deployed_fault,
        "deployed_rates": deployed_rate,
        "seeds": seeds,
        "trials": trials,
        "held_out": held_out,
        "confidence": confidence,
        "output": output,
        "overwrite": overwrite,
        "workers": workers,
    }
    with progress_display("sets of trainings", "Training") as progress:
        contest = Contest(**given(settings), progress=progress)
        result = run_comparison(*reading.load(data), contest, learning.settings(model, formats, task))
    show_result(result, as_json=as_json, folder=output)
