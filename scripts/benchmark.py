"""Times hwfault beside its peers, in one run: python scripts/benchmark.py [WORKLOAD ...] [options].

Every peer that can be exact is first checked against hwfault's answers; a mismatch stops the run. Times are wall
clock, the best of several, with kernels compiled. Run it on an idle machine.
"""

import os

os.environ |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}  # before NumPy loads

import multiprocessing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cyclopts
from bench.commands import measure_commands
from bench.functions import SHAPES, measure_functions
from bench.images import measure_lenet, measure_public_models
from bench.memory import measure_memory
from bench.networks import measure, measure_scaling, measure_sweep
from bench.rtl import measure_verilator
from bench.training import measure_training
from bench.workloads import WORKLOADS


def print_table(headings: Sequence[str], columns: Sequence[Mapping[str, str]]) -> None:
    print(f"\n| {' | '.join(headings)} |\n|---|{'--:|' * len(columns)}")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(column.get(name, '') for column in columns)} |", flush=True)


def main(
    *workloads: str,
    hls4ml: bool = False,
    trials: bool = False,
    sweep: bool = False,
    cnn: bool = False,
    models: Path | None = None,
    train: bool = False,
    memory: bool = False,
    learned: Path | None = None,
    memory_peer: Path | None = None,
    scale: bool = False,
    rtl: bool = False,
    functions: bool = False,
    commands: bool = False,
    startup: bool = False,
) -> None:
    """Prints Markdown tables.

    Args:
        workloads: J, M, deep, wide, 4-bit, 24-bit or saturating. By default, all; `none` leaves them out.
        hls4ml: Add hls4ml's C simulation, which needs the `peers` dependency group and g++.
        trials: Add Monte Carlo campaigns.
        sweep: Add a sweep of J over 200 formats.
        cnn: Add workload C, a LeNet-5.
        models: A folder with the public ECON-T encoder and ResNet-8, to time campaigns on.
        train: Add the trainer, which needs the `peers` group too.
        memory: Add the associative memory.
        learned: An .npz of learned clusters, to time beside the generated memory.
        memory_peer: A folder with the reference programs memory_numba.py and memory_numpy.py, to compare with.
        scale: Add time and memory up to ten million trials, and the cost of drawing faults.
        rtl: Add Verilator on the same faults.
        functions: Add a table of the public functions on unusual shapes and formats.
        commands: Add a table of every command, on few inputs and on many.
        startup: In that table, time each command's first run too, which compiles. That takes ten minutes.
    """
    if unknown := set(workloads) - {*WORKLOADS, "none"}:
        raise SystemExit(f"no workload {min(unknown)!r}; choose from {', '.join(WORKLOADS)}")
    print("| Workload | Job | hwfault | Comparison |\n|---|---|--:|---|")
    # A process for each workload gives it a peak memory of its own.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        parts: list[tuple[str, Any, Any]] = [
            (name, measure, (name, hls4ml, trials)) for name in workloads or WORKLOADS if name != "none"
        ]
        parts += [("M", measure_scaling, ())] * scale + [("training", measure_training, ())] * train
        parts += [("C", measure_lenet, ())] * cnn + [("public", measure_public_models, (models,))] * bool(models)
        parts += [("J", measure_sweep, (hls4ml,))] * sweep
        parts += [("J", measure_verilator, ())] * rtl
        parts += [("memory", measure_memory, (learned, memory_peer))] * memory
        for name, job, arguments in parts:
            for row in pool.apply(job, arguments):
                print("|", " | ".join((name, *row)), "|", flush=True)
        if functions:
            print_table(["Function", *SHAPES], pool.map(measure_functions, SHAPES, chunksize=1))
    if commands or startup:
        print_table(*measure_commands(first_runs=startup))


if __name__ == "__main__":
    cyclopts.run(main)
