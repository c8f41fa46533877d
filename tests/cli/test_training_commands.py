import json
from pathlib import Path

import numpy as np
import pytest

import hwfault as hw
from hwfault.assets import DIGITS_CLASSIFIER


def test_the_defaults_learn_unscaled_real_data(cli, outside_data):
    for name, training_rows, figure in ("diabetes", 340, "mse"), ("digits", 1400, "accuracy"):
        x, y = hw.load_data(outside_data / "datasets" / f"{name}.npz")
        np.savez("train.npz", x=x[:training_rows], y=y[:training_rows])
        np.savez("test.npz", x=x[training_rows:], y=y[training_rows:])
        assert (
            cli("train", "--data", "train.npz", "--hidden", 32, "--node-fault-rate", 0.1, "-o", f"{name}.hwf").status
            == 0
        )
        for formats in [], ["--precision", "ap_fixed<16,6>"]:
            score = json.loads(cli("run", f"{name}.hwf", "--data", "test.npz", *formats, "--json").out)["score"][figure]
            assert score > 0.9 if figure == "accuracy" else score < 0.65 * y[training_rows:].var()


def test_a_trained_network_is_that_of_python_and_every_command_takes_it(cli):
    options = "--data", "sinc", "--steps", "2e3", "--precision", "ap_fixed<14,4>", "--hidden", 6, 5, "--seed", 3
    trained = cli(
        "train", *options, "--sigmoid", "piecewise", "--fault", "open", "--rate", 0.01, "-o", "m.hwf", "--json"
    )
    settings = {"hidden": [6, 5], "seed": 3, "sigmoid": "piecewise", "fault": "open", "rate": 0.01, "scale": True}
    fit = hw.train_mlp(*hw.load_data("sinc"), steps=2000, precision="ap_fixed<14,4>", **settings)
    assert json.loads(trained.out) == fit.summary()
    assert hw.load("m.hwf").fingerprint == fit.network.fingerprint
    assert Path("m.hwf.png").read_bytes().startswith(b"\x89PNG")
    assert "--precision sets none" in cli("run", "m.hwf", "--data", "sinc", "--precision", "ap_fixed<8,4>").err
    assert cli("campaign", "m.hwf", "--data", "sinc", "--exhaustive", "--sites", "fc3.weight", "-o", "out").status == 0
    assert cli("replay", "out", "--at", "flip@fc3.weight[0,0]:3").status == 0
    assert "lost below one LSB" in cli("train", "m.hwf", "--data", "sinc", "--steps", 100, "--arithmetic", "fixed").out


def test_fine_tuning_an_onnx_file_with_defects(cli):
    options = "--steps", 500, "--defect", "stuck-node", "--defect-rate", 0.2
    done = cli("train", DIGITS_CLASSIFIER, "--data", "digits", *options, "-o", "m.onnx")
    assert "on the cross-entropy" in done.out
    assert "stuck-node in relu1.result" in done.out
    assert list(hw.load("m.onnx", "ap_fixed<16,6>").layers) == list(hw.load(DIGITS_CLASSIFIER, "ap_fixed<16,6>").layers)


def test_a_campaign_over_trainings_is_stored_and_replayed(cli):
    training = "--train.data", "sinc", "--train.steps", 500, "--train.hidden", 4, "--precision", "ap_fixed<12,4>"
    done = cli("campaign", "--data", "sinc", *training, "--sites", "*.update", "--trials", 5, "--seed", 2, "-o", "out")
    assert "Each device first trains for 500 steps in fixed point" in done.out
    trainer = hw.Trainer(*hw.load_data("sinc"), steps=500, hidden=4, precision="ap_fixed<12,4>", scale=True)
    x, y = hw.load_data("sinc")
    expected = hw.monte_carlo(trainer, x, targets=y, sites="*.update", trials=5, seed=2)
    assert hw.read_results("out").points == expected.points
    assert ".update[" in cli("replay", "out", "--trial", 3).out


def test_compare_prints_every_method_and_show_repeats_it(cli):
    options = "--steps", 300, "--hidden", 4, "--seeds", 2, "--trials", 5, "--deployed-rate", 0.1
    done = cli("compare", "--data", "digits", *options, "-o", "out")
    assert all(each in done.out for each in ("plain", "weight decay", "fault injection", "none", "sign-flip", "open"))
    assert cli("show", "out").out == done.out
    assert "holds a comparison" in cli("replay", "out", "--trial", 0).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--node-fault-rate", 1, "-o", "m.hwf"], "every hidden node is dead"),
        (["train", "--decay=-1", "-o", "m.hwf"], "decay must be"),
        (["train", "--step-size", 50, "-o", "m.hwf"], "training diverged"),
        (["train", "-o", "m.pt"], "a .hwf or .onnx file"),
        (["train", "--sigmoid", "piecewise", "--steps", "1e12", "-o", "m.onnx"], "save it as .hwf"),
        (["compare", "--node-fault-rate", 0], "needs faults to inject"),
        (["compare", "--seeds", 1], "seeds must be"),
        (["campaign"], "give a MODEL to run, or --train.data"),
        (["campaign", DIGITS_CLASSIFIER, "--train.steps", 5], "--train.data"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(cli, arguments, message):
    done = cli(*arguments, "--data", "sinc")
    assert done.status == 2
    assert message in done.err
    assert not list(Path().iterdir())
