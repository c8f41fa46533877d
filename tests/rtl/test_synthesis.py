"""What Yosys makes of a design."""

import json
import subprocess

import pytest

import hwfault as hw
from tests.rtl.models import hardened_network, small_network, tiny_memory


def run_yosys(folder, script):
    modules = [each.name for each in folder.glob("*.v") if each.stem != "hwfault_testbench"]
    read = f"read_verilog -defer {' '.join(modules)}; hierarchy -check -top hwfault_design"
    subprocess.run(["yosys", "-q", "-p", f"{read}; {script}"], cwd=folder, check=True)


@pytest.mark.parametrize("make", [hardened_network, lambda: tiny_memory(2)], ids=["hardened", "cluster"])
def test_the_gates_compute_the_same_words_and_have_no_hooks(make, yosys, icarus, tmp_path):
    export = hw.export_rtl(*make(), tmp_path, inputs=8, faults=6, inputs_per_trial=1)
    run_yosys(tmp_path, "synth -flatten -noabc; check -assert; write_verilog -noattr hwfault_design.v")
    result = hw.cosim(tmp_path, simulator="icarus")
    # Faults do nothing to the gates, so the first difference comes after all the fault-free runs.
    assert export.changing > 0
    assert (result.problems, result.first.trial is None) == ((), False)


def test_multipliers_and_stored_bits_are_those_of_the_cost_model(yosys, tmp_path):
    network, x = small_network()
    network = hw.protect(network, {"fc1.weight": "secded"})
    hw.export_rtl(network, x, tmp_path, faults=1)
    run_yosys(tmp_path, "proc; flatten; opt_expr; opt_clean; memory_collect; write_json cells.json")
    cells = json.loads((tmp_path / "cells.json").read_text())["modules"]["hwfault_design"]["cells"].values()
    memories = [each["parameters"] for each in cells if each["type"] == "$mem_v2"]
    roms = [int(each["SIZE"], 2) * int(each["WIDTH"], 2) for each in memories if not int(each["WR_PORTS"], 2)]
    assert sum(roms) == hw.cost(network).stored_bits
    assert sum(each["type"] == "$mul" for each in cells) == 2
