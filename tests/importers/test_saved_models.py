import json

import numpy as np
import onnxruntime
import pytest

import hwfault as hw
from hwfault.assets import DIGITS_CLASSIFIER
from tests.support.golden import GOLDEN
from tests.support.random_networks import random_case

X, Y = hw.load_data("sinc")


@pytest.mark.parametrize("suffix", [".hwf", ".onnx"])
def test_any_network_comes_back_bit_for_bit(suffix, tmp_path):
    for seed in range(40):
        case, path = random_case(seed, tmp_path, "mixed", inputs=3), tmp_path / f"saved{seed}{suffix}"
        if suffix == ".onnx" and any(each["kind"] == "Piecewise" for each in case.layers):
            with pytest.raises(hw.InputError, match=r"a PiecewiseSigmoid, is not part of one; save it as \.hwf"):
                hw.save(case.network, path)
            continue
        hw.save(case.network, path)
        again = hw.load(path, "ap_fixed<5,2>", allow_input_overflow=True)
        assert again.fingerprint == case.network.fingerprint
        assert again.run(case.x).raw.tolist() == case.expected()[case.layers[-1]["name"]]


@pytest.mark.parametrize("precision", [None, "ap_fixed<16,4>", "ap_fixed<32,4>"])
def test_other_tools_run_a_trained_network(precision, tmp_path):
    fit = hw.train_mlp(100 * X + 50, 30 * Y - 7, scale=True, steps=3000, precision=precision)
    fit.save(tmp_path / "m.onnx")
    x = (100 * X + 50).astype(np.float64 if precision == "ap_fixed<32,4>" else np.float32)
    theirs = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"input": x})[0]
    assert theirs == pytest.approx(fit.network.run_float(x), abs=1e-4)
    assert hw.load(tmp_path / "m.onnx").fingerprint == fit.network.fingerprint


@pytest.mark.parametrize("suffix", [".hwf", ".onnx"])
def test_a_float_training_takes_any_precision_but_keeps_its_scalings(suffix, tmp_path):
    fit, path = hw.train_mlp(100 * X, 300 * Y, scale=True, steps=20_000), tmp_path / f"m{suffix}"
    fit.save(path)
    network = hw.load(path, "ap_fixed<14,5>", types={"fc2": {"weight": "ap_fixed<10,3>"}})
    assert [str(network.sites[f"{name}.weight"].format) for name in ("fc1", "fc2")] == [
        "ap_fixed<14,5>",
        "ap_fixed<10,3>",
    ]
    assert network.run(100 * X).real == pytest.approx(fit.network.run(100 * X).real, abs=30)
    with pytest.raises(hw.InputError, match="exists; choose another name"):
        fit.save(path)


@pytest.mark.parametrize("name", ["network-1.hwf", "network-1.onnx"])
def test_models_of_released_formats_still_open(name):
    expected = json.loads((GOLDEN / "models" / "network-1.json").read_text())
    network = hw.load(GOLDEN / "models" / name)
    assert network.run(expected["x"]).raw.tolist() == expected["raw"]
    assert network.classifies


def test_damaged_and_foreign_files_are_refused(tmp_path):
    hw.save(hw.load(DIGITS_CLASSIFIER, "ap_fixed<8,3>"), whole := tmp_path / "m.hwf")
    arrays, broken = dict(np.load(whole)), tmp_path / "broken.hwf"
    for content in b"", whole.read_bytes()[:500], DIGITS_CLASSIFIER.read_bytes():
        broken.write_bytes(content)
        with pytest.raises(hw.InputError, match=r"broken\.hwf: not a complete \.hwf file"):
            hw.load(broken)
    header = json.loads(arrays["header"].item())
    for change, message in [
        ({"header": json.dumps(header | {"format_version": 2})}, "format version 2, from a newer hwfault"),
        ({"header": json.dumps(header | {"layers": 3})}, "not a complete"),
        ({"header": np.array([{}], object)}, "not a complete"),
    ]:
        with open(broken, "wb") as file:
            np.savez(file, **arrays | change)
        with pytest.raises(hw.InputError, match=message):
            hw.load(broken)


@pytest.mark.parametrize("ending", [".hwf", ".onnx"])
def test_a_network_trained_in_float_keeps_its_output_scaling(ending, tmp_path):
    x, y = hw.load_data("sinc")
    fit = hw.train_mlp(x, 50 * y, hidden=3, steps=100, scale=True)
    fit.save(tmp_path / f"m{ending}")
    for network in fit.network, hw.load(tmp_path / f"m{ending}"):
        assert type(network.layers[network.output_name]).__name__ == "BatchNorm"
