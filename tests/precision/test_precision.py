"""Ranges, costs, sweeps and the search for formats."""

import json

import numpy as np
import pytest

import hwfault as hw
from hwfault.assets import DIGITS_CLASSIFIER
from hwfault.precision.ranges import Range
from tests.support.onnx_files import dense, save_chain, save_model

X, LABELS = (each[:400] for each in hw.load_data("digits"))


@pytest.mark.parametrize(("values", "bits"), [([-4, 3.9], 3), ([4], 4), ([-4.1], 4), ([0.2], -1), ([0], 1)])
def test_integer_bits_just_hold_a_range(values, bits):
    assert Range().including(np.array(values, float)).int_bits() == bits


def test_a_profile_sets_ranges_against_formats(tmp_path):
    network = hw.load(save_chain(tmp_path / "m.onnx", 2, [dense("fc", [[3, 0.01]], [-1])]), "ap_fixed<6,3>")
    found = hw.profile(network, [[2, 0], [-1, 0]])
    rows = {row.pop("site"): row for row in found.summary()["ranges"]}
    assert [rows["fc.result"][key] for key in ("low", "high", "spare_bits")] == [-4, 5, -1]
    assert rows["fc.weight"]["under_half_lsb"] == 0.5
    assert [label.get_text() for label in found.plot().get_yticklabels()] == list(rows)


@pytest.mark.parametrize("scale", [1e-3, 1, 255])
def test_formats_from_data_do_not_overflow_and_follow_the_float_model(scale):
    network = hw.load(DIGITS_CLASSIFIER, data=X * scale)
    out = network.run(X * scale, trace=True)
    assert not any(out.overflows.values())
    logits, exact = network.before_softmax().run(X * scale).real, network.before_softmax().run_float(X * scale)
    assert np.abs(logits - exact).max() < 0.003 * np.abs(exact).max()
    with pytest.raises(hw.InputError, match="overflow the input format"):
        network.run(X * scale * 8)


def test_a_value_that_rounds_up_out_of_its_range_gets_another_bit(tmp_path):
    path = save_chain(tmp_path / "m.onnx", 1, [dense("fc", [[1 - 1e-7]])])
    network = hw.load(path, data=[[1 - 1e-7]])
    assert network.run([[1 - 1e-7]]).real.item() == 1


def test_costs_of_a_small_cnn_by_hand(tmp_path):
    nodes = [("Conv", ["x", "k"], "c", "conv"), ("Flatten", ["c"], "f"), ("MatMul", ["f", "w"], "y", "fc")]
    path = save_model(tmp_path / "m.onnx", nodes, {"k": np.ones((3, 1, 2, 2)), "w": np.ones((18, 40))}, [1, 1, 3, 4])
    types = {"conv": {"result": "fixed<20,8>"}, "fc": {"weight": "fixed<26,2>", "reuse_factor": 7}}
    network = hw.load(path, "ap_fixed<8,4>", types=types)
    counts = hw.cost(network)
    assert (counts.parameter_bits, counts.products) == (12 * 8 + 720 * 26, 12 * 6 + 720)
    assert (counts.multipliers, counts.bit_operations) == (12 + 103, 72 * 8 * 8 + 720 * 26 * 20)
    blocks = {name: hw.cost(network, name)[-2:] for name in ("7-series", "ultrascale", "versal", "stratix-10")}
    assert blocks == {"7-series": (218, 3), "ultrascale": (218, 3), "versal": (115, 3), "stratix-10": (109, 3)}


def test_each_point_of_a_sweep_is_the_campaign_at_that_precision(tmp_path):
    grid = {"bits": [6, 12], "int_bits": [2, 6], "overflow": ["WRAP", "SAT"], "rounding": "TRN"}
    faults = {"fault": ["flip", "stuck-node"], "rate": [1e-3, 0.05], "trials": 30, "seed": 3, "targets": LABELS}
    result = hw.sweep(DIGITS_CLASSIFIER, X, **grid, **faults, output=tmp_path)
    assert len(result.points) == 32
    for point in result.points[::5]:
        precision = hw.Format(point["bits"], point["int_bits"], True, "TRN", point["overflow"])
        network = hw.load(DIGITS_CLASSIFIER, precision, allow_input_overflow=True)
        alone = hw.monte_carlo(network, X, **faults | {"fault": point["fault"]})
        (same,) = (each for each in alone.points if each.dose == point["rate"])
        assert point["share"] == same["critical"]._asdict()
        assert point["score"] == np.mean(network.run(X).raw.argmax(axis=1) == LABELS)
        assert point["overflows"] == sum(network.run(X).overflows.values())

    def beats(a, b):
        ours, theirs = ((p["cost"]["parameter_bits"], -p["score"], p["failure"]) for p in (a, b))
        return ours != theirs and all(x <= y for x, y in zip(ours, theirs, strict=True))

    for group in result.groups.values():
        assert [each["pareto"] for each in group] == [not any(beats(other, each) for other in group) for each in group]
    assert (
        hw.read_results(tmp_path).summary() == result.summary() == json.loads((tmp_path / "summary.json").read_text())
    )
    assert len((tmp_path / "results.csv").read_text().splitlines()) == 33
    with pytest.raises(hw.InputError, match="different campaign"):
        hw.sweep(DIGITS_CLASSIFIER, X / 2, **grid, **faults, output=tmp_path)


def test_single_faults_are_compared_by_their_number_too():
    narrow, wide = hw.sweep(DIGITS_CLASSIFIER, X, bits=[8, 16], trials=50).points
    assert wide["population"] == 2 * narrow["population"] == wide["cost"]["parameter_bits"]
    assert wide["failure"] == wide["share"]["high"] * wide["population"]


def test_a_network_that_has_all_its_formats_is_swept_like_its_file():
    network = hw.load(DIGITS_CLASSIFIER, "ap_fixed<16,7>")
    from_file, from_network = (hw.sweep(each, X, bits=[3, 8], trials=0).points for each in (DIGITS_CLASSIFIER, network))
    assert from_file == from_network
    assert from_file[0]["score"] < from_file[1]["score"]


def test_memories_and_trainings_are_swept_too():
    memory = hw.AssociativeMemory.generate(seed=1).with_settings(pattern_noise=0.4)
    queries = memory.queries(10, epsilon=0.05)
    points = hw.sweep(memory, queries, bits=[4, 8], fault="open", rate=1e-4, trials=3).points
    assert [each["cost"]["parameter_bits"] for each in points] == [
        n * memory.sites["constraint.weight"].size for n in (4, 8)
    ]

    x, y = hw.load_data("sinc")

    def trainer(precision):
        if precision.width == 5:
            raise hw.InputError("it diverges")
        return hw.Trainer(x, y, hidden=4, steps=2000, precision=precision)

    result = hw.sweep(trainer, x, targets=y, bits=[5, 16], int_bits=4, trials=0)
    assert [each["refused"] for each in result.refused] == ["it diverges"]
    outputs = trainer(hw.Format(16, 4, True, "RND", "SAT")).fit().network.run(x).real
    assert result.points[0]["score"] == pytest.approx(np.mean((outputs.ravel() - y.ravel()) ** 2), rel=1e-12)


def test_the_search_beats_a_uniform_width_on_inputs_that_it_did_not_see(tmp_path):
    result = hw.search_formats(DIGITS_CLASSIFIER, X, targets=LABELS, require="accuracy>=0.95", output=tmp_path)
    assert result.best.met
    assert result.best.cost.parameter_bits < result.uniform.cost.parameter_bits
    network = hw.load(DIGITS_CLASSIFIER, types=tmp_path / "types.json", allow_input_overflow=True)
    assert network.fingerprint == result.best.network.fingerprint
    held_out = np.random.default_rng(0).permutation(400)[:200]
    accuracy = np.mean(network.run(X[held_out]).raw.argmax(axis=1) == LABELS[held_out])
    assert accuracy == result.best.held_out["accuracy"] >= 0.95
    with pytest.raises(hw.InputError, match="exists"):
        result.save(tmp_path)


def test_a_limit_on_faults_is_judged_on_its_upper_bound():
    faults = {"fault": "flip", "rate": 1e-4, "trials": 60}
    result = hw.search_formats(DIGITS_CLASSIFIER, X[:120], require=["float_agreement>=0.9", "critical<=0.1"], **faults)
    held_out = np.sort(np.random.default_rng(0).permutation(120)[:60])
    bound = hw.monte_carlo(result.best.network, X[held_out], **faults).points[0]["critical"].bound
    assert result.best.held_out["critical"] == bound <= 0.1


def test_only_a_large_grid_with_default_trials_runs_its_faults_on_fewer_inputs(monkeypatch):
    for name, value in {"_LARGE_GRID": 2, "_INPUTS_IN_LARGE_GRID": 50, "_TRIALS_IN_ALL": 200}.items():
        monkeypatch.setattr(f"hwfault.precision.sweep.{name}", value)
    grid = {"bits": [8, 10], "int_bits": 6, "targets": LABELS, "seed": 5}
    thinned, whole = hw.sweep(DIGITS_CLASSIFIER, X, **grid), hw.sweep(DIGITS_CLASSIFIER, X, **grid, trials=100)
    assert [each.summary()["inputs_under_faults"] for each in (thinned, whole)] == [50, 400]
    assert [(p["score"], p["overflows"]) for p in thinned.points] == [
        (p["score"], p["overflows"]) for p in whole.points
    ]
    rows = np.random.default_rng(5).choice(400, 50, replace=False)
    alone = hw.monte_carlo(hw.load(DIGITS_CLASSIFIER, "fixed<8,6,RND,SAT>"), X[rows], trials=100, seed=5)
    assert thinned.points[0]["share"] == alone.points[0]["critical"]._asdict()
