import numpy as np
import pytest

import hwfault as hw
from fpga_models.network.inputs import Input
from fpga_models.network.layers.dense import Dense
from tests.support.golden import GOLDEN, types_of, vectors

JETS = "jet_16_6", "jet_auto", "jet_10_3_wrap", "jet_10_3_conv_sat", "jet_10_3_conv_sat_rf4"


def check_case(case, **settings):
    golden = np.load(case / "io.npz")
    out = hw.load(case / "model.onnx", allow_input_overflow=True, **settings).run(golden["x"], trace=True)
    assert {f"raw_{name}" for name in out.layers} == {"raw_input", *(key for key in golden if key.startswith("raw_"))}
    for name in list(out.layers)[1:]:
        assert np.array_equal(out.layers[name], golden[f"raw_{name}"]), name
    assert np.array_equal(out.raw, golden["y_raw"])
    assert np.array_equal(out.real, golden["y"])
    return out


@pytest.mark.parametrize("name", ["mlp_coarse_weights", "mlp_sigmoid", "mlp_tanh", "softmax_stable"])
def test_hls4ml_cases(name):
    check_case(GOLDEN / "hls4ml" / name, types=types_of(GOLDEN / "hls4ml" / name))


@pytest.mark.parametrize("name", JETS)
def test_hls4ml_jet_taggers(name, outside_data):
    out = check_case(outside_data / "hls4ml" / name, types=types_of(outside_data / "hls4ml" / name))
    assert (out.overflows["fc1"] > 0) == ("10_3" in name)


@pytest.mark.parametrize("name", ["mlp_sigmoid", "mlp_tanh", "softmax_stable"])
def test_a_precision_alone_gives_hls4ml_defaults(name):
    check_case(GOLDEN / "hls4ml" / name, precision="ap_fixed<16,6>")


def test_a_narrow_precision_shrinks_the_softmax_table(outside_data):
    check_case(outside_data / "hls4ml" / "jet_10_3_conv_sat", precision="ap_fixed<10,3,AP_RND_CONV,AP_SAT>")


@pytest.mark.parametrize("name", ["cnn_16_6", "cnn_10_3_rnd_sat", "cnn_auto"])
def test_hls4ml_cnns(name, outside_data):
    check_case(outside_data / "hls4ml" / name, types=types_of(outside_data / "hls4ml" / name))


def test_golden_product_cast_chains_run_through_a_dense_layer():
    for row in vectors("mac"):
        a, b, acc = (
            hw.Format(int(row[f"{n}_width"]), int(row[f"{n}_int_bits"]), row[f"{n}_signed"] == "1", *modes)
            for n, modes in (("a", ()), ("b", ()), ("acc", (row["quant"], row["overflow"])))
        )
        x, weights = (list(map(int, row[side].split())) for side in "ab")
        reals = {"weight": b.real([weights]), "bias": np.zeros(1)}
        layer = Dense(name="mac", sources=("input",), reals=reals, weight=b, bias=acc, accum=acc, result=acc)
        start = hw.Faults("mac.bias", [0], keep=0, flip=int(row["acc0"]))  # a float could not carry a 64-bit code
        out = hw.Network(Input(size=len(x), result=a), [layer]).run_raw([x], faults=[start])
        assert out.raw.item() == int(row["product_cast"]), row
