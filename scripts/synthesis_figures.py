"""Sets `hw.cost` beside what Yosys makes of exported designs for the 7 series.

Usage: python scripts/synthesis_figures.py [DATA], where DATA holds hls4ml/jet_16_6.
It prints the rows of the table in docs/verilog.md.
"""

import dataclasses
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import hwfault as hw
from fpga_models.network.layers.dense import Dense
from fpga_models.protection.protected import bare, protect_like
from hwfault.assets import DIGITS_CLASSIFIER

PRECISION = "ap_fixed<16,6>"


def models(data: Path | None) -> Iterator[tuple[str, Any, Any]]:
    digits, x = hw.load(DIGITS_CLASSIFIER, PRECISION), hw.load_data("digits").x
    yield "digits", digits, x
    yield "digits, SECDED on weights", hw.protect(digits, {f"fc{n}.weight": "secded" for n in (1, 2, 3)}), x
    if data:
        case = data / "hls4ml/jet_16_6"
        yield "jet tagger", hw.load(case / "model.onnx", PRECISION), np.load(case / "io.npz")["x"]


def sequential(model: Any) -> Any:
    """The model at the reuse factors of the exported design: one multiplier per dense layer."""
    network = bare(model)
    layers = [
        dataclasses.replace(each, reuse_factor=each.reals["weight"].size) if isinstance(each, Dense) else each
        for each in network.layers.values()
    ]
    return protect_like(model, hw.Network(network.input, layers))


def synthesised(model: Any, x: Any) -> tuple[int, int, int, int]:
    """Multipliers and ROM bits as Yosys reads the design; DSP blocks and RAMB18s once it has mapped it."""
    with tempfile.TemporaryDirectory() as folder:
        export = hw.export_rtl(model, x, folder, inputs=1, faults=1)
        modules = [name for name in export.other_files if name.endswith(".v") and "testbench" not in name]
        script = (
            f"read_verilog -defer {' '.join(modules)}; hierarchy -check -top hwfault_design; design -save read; "
            "proc; flatten; opt_expr; opt_clean; memory_collect; write_json read.json; design -load read; "
            "synth_xilinx -family xc7 -flatten -noiopad -top hwfault_design; write_json mapped.json"
        )
        subprocess.run(["yosys", "-qq", "-p", script], cwd=folder, check=True)
        read, mapped = (
            list(json.loads(Path(folder, name).read_text())["modules"]["hwfault_design"]["cells"].values())
            for name in ("read.json", "mapped.json")
        )
    memories = [each["parameters"] for each in read if each["type"] == "$mem_v2"]
    bits = sum(int(each["SIZE"], 2) * int(each["WIDTH"], 2) for each in memories if not int(each["WR_PORTS"], 2))
    count = [each["type"] for each in read + mapped].count
    return count("$mul"), bits, count("DSP48E1"), count("RAMB18E1") + 2 * count("RAMB36E1")


if __name__ == "__main__":
    for name, model, x in models(Path(sys.argv[1]) if sys.argv[1:] else None):
        cost = hw.cost(sequential(model), "7-series")
        estimates = cost.multipliers, cost.stored_bits, cost.estimated_dsp_blocks, cost.estimated_memory_blocks
        pairs = (f"{ours:,} / {theirs:,}" for ours, theirs in zip(estimates, synthesised(model, x), strict=True))
        print("|", " | ".join([name, *pairs]), "|", flush=True)
