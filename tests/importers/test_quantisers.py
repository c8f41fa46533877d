import numpy as np
import onnx
import pytest

import hwfault as hw
from hwfault.importers.keras_import.qkeras import grid_of
from tests.support.onnx_files import dyadic, in_onnxruntime, node, save_graph

WIDE = "ap_fixed<28,14>"
X = np.arange(-80, 81)[:, None] / 8
ROUNDINGS = {
    "ROUND": np.round,
    "HALF_UP": lambda x: np.sign(x) * np.floor(np.abs(x) + 0.5),
    "HALF_DOWN": lambda x: np.sign(x) * np.ceil(np.abs(x) - 0.5),
    "FLOOR": np.floor,
    "DOWN": np.trunc,
}


def quant(x="_", scale=1.0, zero=0.0, bits=4.0, operator="Quant", **more):
    return node(
        operator, x, scale, zero, bits, **{"domain": "qonnx.custom_op.general", "narrow": 0, "signed": 1} | more
    )


@pytest.fixture
def make(tmp_path):
    return lambda *nodes, shape=(1,), **more: save_graph(tmp_path / "m.onnx", shape, *nodes, **more)


@pytest.mark.parametrize("mode", ROUNDINGS)
@pytest.mark.parametrize(
    ("signed", "narrow", "low", "high"), [(1, 0, -8, 7), (1, 1, -7, 7), (0, 0, 0, 15), (0, 1, 0, 14)]
)
def test_quant_on_the_input_inside_and_on_weights(mode, signed, narrow, low, high, make):
    settings = {"scale": 0.5, "signed": signed, "narrow": narrow, "rounding_mode": mode}
    expected = ROUNDINGS[mode](np.clip(2 * X, low, high)) / 2
    for before in [], [node("Mul", "_", 1.0)]:
        network = hw.load(make(*before, quant(**settings)), WIDE)
        assert np.array_equal(network.run(X).real, expected)
        assert np.array_equal(network.run_float(X), expected)
    network = hw.load(make(quant(X.T, **settings), node("MatMul", "x", "_")), WIDE)
    assert np.array_equal(network.run([[1]]).real, expected.T)
    assert network.sites["y.weight"].format.width == 4


@pytest.mark.parametrize("domain", ["qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas"])
def test_each_operator_in_each_domain(domain, make):
    for operator in "Quant", "IntQuant":
        for mode, expected in ("ROUND", -2), ("HALF_UP", -3):
            network = hw.load(make(quant(operator=operator, domain=domain, rounding_mode=mode)))
            assert network.run([[-2.5]]).real.item() == expected
    for signs in node("BipolarQuant", "_", 0.25, domain=domain), quant(scale=0.25, bits=1.0, domain=domain):
        assert np.array_equal(hw.load(make(signs), WIDE).run(X).real, np.where(X >= 0, 0.25, -0.25))


def test_an_input_quantiser_clips_and_is_never_dropped(make):
    path, expected = make(node("Flatten"), quant(), node("MatMul", "_", [[1.0]])), np.clip(np.round(X), -8, 7)
    assert str(hw.load(path, WIDE).input.result) == "ap_fixed<4,4,AP_RND_CONV,AP_SAT>"
    for types in None, {"input": {"result": WIDE}}:
        assert np.array_equal(hw.load(path, WIDE, types=types).run(X).real, expected)


def test_an_input_that_also_bypasses_its_quantiser_keeps_its_bits(make):
    network = hw.load(make(node("Identity"), quant(), node("Add", "_", "x")), WIDE)
    assert np.array_equal(network.run(X).real, np.clip(np.round(X), -8, 7) + X)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16])
def test_a_quantised_cnn_needs_no_precision_and_can_be_saved(dtype, make, tmp_path):
    def pair(x, scale, zero):
        return node("QuantizeLinear", x, scale, zero), node("DequantizeLinear", "_", scale, zero)

    path = make(
        *pair(dyadic(2, 3, 2, 2) / 3, 1 / 32, np.int8(0)),
        node("Identity", name="w"),
        node("DequantizeLinear", np.int32([300, -70]), 1 / 256, name="b"),
        *pair("x", 1 / 8, dtype(0)),
        node("Conv", "_", "w", "b"),
        node("MaxPool", kernel_shape=[2, 2]),
        *pair("_", 1 / 4, dtype(0)),
        shape=(3, 4, 4),
        opset=21,
    )
    x, network = np.float32(np.random.default_rng(0).normal(0, 12, (50, 3, 4, 4))), hw.load(path)
    hw.save(network, tmp_path / "m.hwf")
    again = hw.load(tmp_path / "m.hwf")
    assert again.fingerprint == network.fingerprint
    for each in network, again:
        assert np.array_equal(each.run(x).real, in_onnxruntime(onnx.load(path), x))


@pytest.mark.parametrize(("dtype", "low", "high"), [(np.int8, -8, 7), (np.int8, -7, 7), (np.uint8, 0, 15)])
def test_a_clip_between_quantize_and_dequantize_narrows_the_word(dtype, low, high, make):
    def narrow(x, name, high=high):
        clip, units = node("Clip", "_", dtype(low), dtype(high)), (0.5, dtype(0))
        return node("QuantizeLinear", x, *units), clip, node("DequantizeLinear", "_", *units, name=name)

    path = make(*narrow(X.T, "w"), *narrow("x", "data"), node("MatMul", "data", "w"))
    network = hw.load(path)
    assert np.array_equal(network.run(X).real, in_onnxruntime(onnx.load(path), X))
    assert network.sites["y.weight"].format.width == network.sites["y.weight"].operand.width == 4
    with pytest.raises(hw.InputError, match="are not those of a word"):
        hw.load(make(*narrow("x", "data", high=5)))


@pytest.mark.parametrize(
    ("refused", "message"),
    [
        (quant(scale=0.3), "its scale is 0.3, which is no power of two"),
        (quant(scale=-0.5), "no power of two"),
        (quant(scale=[0.5, 0.25]), "differs between channels"),
        (quant(zero=1.0), "its zero point is not 0"),
        (quant(bits=2.5), "one whole number"),
        (quant(rounding_mode="CEIL"), "no fixed-point format rounds by CEIL"),
        (quant([np.nan], bits=1.0), "NaN or Inf"),
        (node("QuantizeLinear", "_", 0.1), "no power of two"),
        (node("QuantizeLinear", "_", 0.5, np.uint8(128)), "its zero point is not 0"),
        (node("DequantizeLinear", np.int8([1]), 0.5, np.int8(3)), "its zero point is not 0"),
    ],
)
def test_what_is_no_fixed_point_format_is_refused_by_name(refused, message, make):
    with pytest.raises(hw.InputError, match=rf"node 'y' \({refused[0]}\): .*{message}"):
        hw.load(make(refused, shape=(2,)), WIDE)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("quantized_bits(8,0)", "ap_fixed<8,1,AP_RND_CONV,AP_SAT>"),
        ("quantized_bits(6, 2, 1, alpha=1)", "ap_fixed<6,3,AP_RND_CONV,AP_SAT_SYM>"),
        ("quantized_bits(6,2,keep_negative=False)", "ap_ufixed<6,2,AP_RND_CONV,AP_SAT>"),
        ("quantized_relu", "ap_ufixed<8,0,AP_RND_CONV,AP_SAT>"),
        ({"class_name": "quantized_relu", "config": {"bits": 4, "integer": 1}}, "ap_ufixed<4,1,AP_RND_CONV,AP_SAT>"),
    ],
)
def test_qkeras_formats(spec, expected):
    assert str(grid_of(spec).format) == expected


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("quantized_bits(6,0)", "alpha='auto_po2', which is not modelled; use alpha=1"),
        ("quantized_relu(6,0,1)", "use_sigmoid=1"),
        ("quantized_po2(4)", "quantized_po2 is not supported"),
        ("quantized_bits(len('code'))", "not a supported activation or quantiser"),
    ],
)
def test_qkeras_kernel_quantisers_that_are_refused(spec, message):
    with pytest.raises(hw.InputError, match=message):
        grid_of(spec, kernel=True)
