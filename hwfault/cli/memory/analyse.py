"""`hwfault memory analyse`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hwfault.cli.memory.options import Limits, Memory, Precision, TypesFile, load_memory
from hwfault.cli.options import Json, Overwrite, Several, Workers, given

Values = Annotated[list[float] | None, Several]


def analyse(
    memory: Memory,
    /,
    *,
    epsilon: Values = None,
    pattern_noise: Values = None,
    constraint_noise: Values = None,
    trials: int | None = None,
    startup: bool = False,
    no_estimates: bool = False,
    cluster_trials: int | None = None,
    stopping_epsilon: float | None = None,
    seed: int | None = None,
    confidence: float | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    overwrite: Overwrite = False,
    precision: Precision = None,
    types: TypesFile = None,
    workers: Workers = None,
    limits: Limits = Limits(),
    as_json: Json = False,
) -> None:
    """Measure error rates over external and internal noise, beside density evolution and other estimates.

    Args:
        epsilon: Chances that a symbol is off by 1. By default, five from 0.05 to 0.2.
        pattern_noise: Values of upsilon. By default, five from 0 to 0.6.
        constraint_noise: Values of nu. By default, the memory's own.
        trials: Recalls for each combination. By default, 300.
        startup: Each symbol is first also off by 1 with chance upsilon. Epsilon is then 0 by default.
        no_estimates: Leave out the clusters' chances, the stopping sets and the estimates.
        cluster_trials: For each cluster and number of errors. By default, 40.
        stopping_epsilon: The noise that stopping sets are drawn from. By default, 0.125.
        seed: By default, 0.
        confidence: Of the intervals. By default, 0.95.
        output: A folder for the results. The same command resumes what it holds.
    """
    from hwfault.cli.output import progress_display
    from hwfault.cli.studies import show_result
    from hwfault.memory.analysis import Study, run_analysis

    settings = given(
        {
            "epsilon": epsilon,
            "pattern_noise": pattern_noise,
            "constraint_noise": constraint_noise,
            "trials": trials,
            "startup": startup,
            "cluster_trials": cluster_trials,
            "stopping_epsilon": stopping_epsilon,
            "seed": seed,
            "confidence": confidence,
        }
    )
    with progress_display("measurements", "Recalling") as progress:
        study = Study(
            **settings,
            estimates=not no_estimates,
            output=output,
            overwrite=overwrite,
            workers=workers,
            progress=progress,
        )
        result = run_analysis(load_memory(memory, precision, types), study, given(limits))
    show_result(result, as_json=as_json, folder=output)
