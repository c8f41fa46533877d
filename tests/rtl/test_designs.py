"""Exported designs give hwfault's words."""

import itertools
import json
import random

import numpy as np
import pytest

import hwfault as hw
from tests.rtl.models import FORMAT, hardened_network, small_network, tiny_memory, unusual_network
from tests.support.golden import types_of
from tests.support.random_networks import WIDTHS, random_case

FEW = {"inputs": 12, "faults": 40, "inputs_per_trial": 1}


@pytest.mark.parametrize("name", ["jet_16_6", "jet_10_3_conv_sat_rf4"])
def test_the_jet_tagger(name, outside_data, verilator, agrees, lint, tmp_path):
    case = outside_data / "hls4ml" / name
    golden = np.load(case / "io.npz")
    network = hw.load(case / "model.onnx", types=types_of(case), allow_input_overflow=True)
    result = agrees(network, golden["x"], simulator=None)
    assert result.simulator.startswith("Verilator")
    assert (result.inputs, result.faults, result.words) == (200, 200, 3000)
    assert result.changing > 150
    assert result.build_seconds + result.run_seconds < 60
    # So the Verilog gave the words of hls4ml's own simulation.
    written = [int(word, 16) for word in (tmp_path / "r t l/outputs.mem").read_text().split()]
    assert written == (golden["y_raw"].ravel() % 2**network.output_format.width).tolist()
    lint()


@pytest.mark.parametrize(("sigmoid", "size"), [("table", {}), ("piecewise", FEW)])
def test_a_trained_sigmoid_network(sigmoid, size, agrees, lint):
    x, y = hw.load_data("sinc")
    fit = hw.train_mlp(x, y, hidden=8, steps=20_000, scale=True, precision="ap_fixed<16,6>", sigmoid=sigmoid)
    result = agrees(fit.network, x, **size)
    assert (result.inputs, result.faults) == (size.get("inputs", 200), size.get("faults", 200))
    assert result.changing > 0.7 * result.faults
    lint()


def test_a_hardened_network(agrees, lint):
    result = agrees(*hardened_network())
    assert (result.inputs, result.faults) == (200, 200)
    assert 100 < result.changing < 190
    lint()


def test_each_decoder_under_one_two_and_three_upsets(agrees, tmp_path):
    model, x = hardened_network()
    pick, bits = random.Random(0), range(FORMAT.width)
    secded = [f"flip@fc1.weight[1,2]:{n}" for n in bits] + [f"flip@fc1.check.weight[1,2]:{n}" for n in range(5)]
    tmr = ["flip@fc2.weight[0,0]:9", "flip@fc2.copies.weight[0,2]", "flip@fc2.copies.weight[1,2]"]
    parity = ["flip@fc1.bias[1]:8", "flip@fc1.check.bias[1]"]
    for trials, changing in (
        (secded + tmr, 0),
        ([*itertools.combinations(tmr, 2), tmr, *parity, parity], 7),
        ([pick.sample(secded, 2 + n % 2) for n in range(60)], None),
    ):
        result = agrees(model, x, inputs=20, faults=0, at=trials)
        assert result.changing > 30 if changing is None else result.changing == changing


def test_a_memory_cluster(verilator, agrees, lint, tmp_path):
    memory = hw.AssociativeMemory.generate(seed=1, pattern_noise=0.4, constraint_noise=0.5, steps=30)
    queries = memory.queries(200)
    result = agrees(memory, queries, simulator="verilator", cluster=7)
    assert (result.inputs, result.faults, result.words) == (200, 200, 24_000)
    assert result.changing > 100
    lint()

    # The vectors are those of the kernel that campaigns use, and most of them mend a query.
    members = memory.design.members[7]
    states = memory.cluster(7).recall(queries.x[:, members], rounds=1).states
    assert np.array_equal(np.loadtxt(tmp_path / "r t l/outputs.mem", int), states)
    assert (states != queries.x[:, members]).any(axis=1).sum() > 80


@pytest.mark.parametrize("seed", range(8))
def test_random_memories(seed, agrees):
    memory, queries = tiny_memory(seed)
    if seed % 4 == 0:
        schemes = {"constraint.weight": "secded", "constraint.threshold": "parity", "pattern.threshold": "tmr"}
        memory = hw.protect(memory, schemes)
    agrees(memory, queries, cluster=seed % 3 % 2, seed=seed, **FEW)


@pytest.mark.parametrize("seed", range(25))
def test_random_networks(seed, agrees, tmp_path):
    case = random_case(seed, tmp_path, list(WIDTHS)[seed // 5 % len(WIDTHS)])
    agrees(case.network, case.x, seed=seed, **FEW)


@pytest.mark.parametrize("seed", range(10))
def test_unusual_networks(seed, agrees, lint):
    agrees(*unusual_network(seed), seed=seed, **FEW)
    if seed < 5:
        lint()


@pytest.mark.parametrize(
    "names",
    [
        ("a/b", "A b", "a_b"),
        ("module", 'say "hi"\n`define X */ $finish;', "../../é\\"),
        ("// synthesis translate_off", "x" * 300, "x" * 301),
    ],
)
def test_layer_names_stay_text(names, agrees, lint, tmp_path):
    network, x = small_network(names)
    agrees(hw.protect(network, {f"{names[0]}.weight": "secded"}), x, **FEW)
    lint()
    folder = tmp_path / "r t l"
    layers = json.loads((folder / "export.json").read_text())["layers"]
    assert list(layers) == ["input", *names]
    assert len(set(layers.values())) == 4
    assert all(each.isascii() and each.isidentifier() and each.islower() and len(each) < 50 for each in layers.values())
    assert all((folder / f"{layers[name]}_weight.mem").exists() for name in names[::2])
    assert [each.name for each in tmp_path.iterdir()] == ["r t l"]
