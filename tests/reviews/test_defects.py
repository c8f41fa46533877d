import numpy as np
import pytest

import hwfault as hw
from hwfault.campaigns.experiment import Judge
from hwfault.reviews.defects import memory_defects, network_defects
from tests.support.reviews import QUICK, X, mission, save_small

pytestmark = pytest.mark.usefixtures("no_plots")


def defects(model, x=X, **settings):
    return " ".join(network_defects(Judge(model, x, hw.Settings(**settings)), x))


def test_a_design_whose_output_never_changes_fails_whatever_its_rates(net):
    x = X / 1000 + 0.001  # Every input is cast to 0.
    result = hw.review(net, x, task="classify", mission=mission(1000), **QUICK)
    assert (result.verdict, result.designs[0].rates.met) == ("FAIL", True)
    assert "Even with no fault,</b> every input gives the same output" in result.html()
    assert hw.review(net, x, task="classify", **QUICK).verdict is None


def test_milder_concerns_leave_a_pass(tmp_path):
    net = hw.load(save_small(tmp_path / "m.onnx"), "ap_fixed<10,4>", types={"fc2": {"bias": "ap_fixed<8,-3>"}})
    x = X[net.run_float(X).argmax(axis=1) == 0][:5]
    result = hw.review(net, x, task="classify", mission=mission(1000), **QUICK)
    assert result.verdict == "PASS"
    assert all(each in repr(result) for each in ("put in the same class", "stored words do not fit their formats"))


def test_an_accuracy_that_a_constant_could_have_is_a_defect(net):
    labels, rng = net.run_float(X).argmax(axis=1), np.random.default_rng(0)
    assert not defects(net, targets=labels)
    for _ in range(20):
        assert "no better than always giving one answer" in defects(net, targets=rng.permutation(labels))
    assert not defects(net, X[:2], targets=(labels[:2] + 1) % 3)  # too few to tell


def test_a_detector_of_a_rare_class_is_no_defect(net):
    chosen = net.run(X).raw.argmax(axis=1)
    labels = np.full(len(X), common := np.bincount(chosen).argmax())
    rare = np.flatnonzero(chosen != common)[:1]
    labels[rare] = chosen[rare]
    assert np.mean(chosen == labels) < np.mean(common == labels)
    assert not defects(net, targets=labels)


def test_formats_that_lose_most_of_the_float_models_skill_are_a_defect(net, tmp_path):
    wrapping = hw.load(save_small(tmp_path / "m.onnx"), "ap_fixed<10,4>", types={"fc2": {"result": "ap_fixed<6,-1>"}})
    assert "its agreement with the float model of" in defects(wrapping, task="classify")
    assert "distance from the float model" in defects(wrapping, tolerance=0.1)
    assert not defects(net, tolerance=0.1, targets=net.run_float(X) + 0.01)
    assert "no better than a constant output's" in defects(net, tolerance=0.1, targets=net.run_float(X)[::-1])


def test_a_memory_must_recall_and_be_buildable():
    assert not list(memory_defects({"score": {"per": 0.2}, "realisable": True}))
    assert len(list(memory_defects({"score": {"per": 0.6}, "realisable": False}))) == 2
