"""hwfault beside Verilator, on the same faults and inputs."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import hwfault as hw
from bench.timing import Row
from bench.workloads import WORKLOADS, Workload
from hwfault.faults.spelling import listed_faults
from hwfault.rtl.memory_files import Words, digest

INPUTS = TRIALS = 200


def beside_verilator(load: Workload) -> Iterator[Row]:
    """The job, hwfault's figure and the comparison. Times are CPU time, and Verilator's build is left out."""
    network, codes = load.network(), load.drawn[0][:INPUTS]
    with tempfile.TemporaryDirectory() as folder:
        x = load.activation.real(codes)
        export = hw.export_rtl(network, x, folder, inputs=INPUTS, faults=TRIALS, inputs_per_trial=INPUTS)
        theirs = hw.cosim(folder, simulator="verilator")
        orders = np.loadtxt(Path(folder, "trial_inputs.mem"), int, converters=lambda word: int(word, 16))
    trials, times = [listed_faults(names, network) for names in export.trials], []
    for _ in range(3):
        start = time.process_time()
        network.run_raw(codes)
        outputs = [network.run_raw(codes[rows], faults=faults).raw for rows, faults in zip(orders, trials, strict=True)]
        times.append(time.process_time() - start)

    ours = digest(Words.of("outputs", network.output_format.width, outputs).bits)
    if not (theirs.agrees and theirs.run_seconds and ours == export.mem_files["trial_outputs.mem"].sha256):
        raise RuntimeError(f"Verilator and hwfault disagree: {theirs}")
    comparison = (
        f"{theirs.run_seconds / min(times):.3g}x {theirs.simulator} "
        f"({export.runs / theirs.run_seconds:,.0f} runs/s, after a build of {theirs.build_seconds:.2g} s)"
    )
    yield f"{TRIALS} mixed fault trials on {INPUTS} inputs", f"{export.runs / min(times):,.0f} runs/s", comparison


def measure_verilator() -> list[Row]:
    return list(beside_verilator(WORKLOADS["J"]))
