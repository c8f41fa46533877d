import json

import h5py
import numpy as np
import pytest

import hwfault as hw
from tests.support.keras_files import FORMS, layer, save_keras
from tests.support.onnx_files import dyadic

WIDE = "ap_fixed<28,14>"
X = dyadic(4, 6, 5, 2)
K, B, W = dyadic(3, 2, 2, 2), dyadic(2), dyadic(24, 3)


def correlate(x, kernel, pads=((0, 0), (0, 0)), stride=1):
    x, (height, width) = np.pad(x, ((0, 0), *pads, (0, 0))), kernel.shape[:2]
    rows, columns = (range(0, x.shape[axis + 1] - kernel.shape[axis] + 1, stride) for axis in (0, 1))
    sums = [[np.tensordot(x[:, r : r + height, c : c + width], kernel, 3) for c in columns] for r in rows]
    return np.moveaxis(sums, 2, 0)


def conv(name, *weights, kind="Conv2D", **more):
    settings = {"filters": weights[0].shape[-1], "kernel_size": weights[0].shape[:-2], "padding": "valid"}
    return layer(kind, name, *weights, **settings | {"strides": [1] * (weights[0].ndim - 2)} | more)


def dense(name, *weights, kind="Dense", **more):
    return layer(kind, name, *weights, units=weights[0].shape[1], use_bias=len(weights) > 1, **more)


def assert_computes(path, x, expected, precision=WIDE):
    network = hw.load(path, precision)
    assert np.array_equal(network.run_float(x), expected.reshape(len(x), -1))
    assert np.array_equal(network.run(x).real, expected.reshape(len(x), -1))
    return network


@pytest.mark.parametrize("form", FORMS)
def test_a_residual_network_in_each_kind_of_file(form, tmp_path):
    gamma, beta, mean = dyadic(3, 2)
    path = save_keras(
        tmp_path / form,
        X.shape[1:],
        conv("c", K, B, padding="same", activation="relu"),
        layer("BatchNormalization", "norm", gamma, beta, mean, [4, 0.25], axis=[3], epsilon=0),
        layer("Add", "sum", reads=["norm", "x"]),
        layer("Concatenate", "both", reads=["sum", "c"], axis=-1),
        layer("MaxPooling2D", "pool", pool_size=[2, 2], strides=None, padding="valid"),
        layer("Dropout", "drop", rate=0.5),
        layer("Flatten", "flat"),
        dense("fc", W, dyadic(3)),
    )
    c = np.maximum(correlate(X, K, ((1, 1), (0, 1))) + B, 0)
    both = np.concatenate([(c - mean) / [2, 0.5] * gamma + beta + X, c], -1)
    pooled = both[:, :, :4].reshape(4, 3, 2, 2, 2, 4).max(axis=(2, 4))
    network = assert_computes(path, X, pooled.reshape(4, -1) @ W + dyadic(3))
    assert list(network.layers) == ["c", "c_relu", "norm", "sum", "both", "pool", "fc"]
    assert np.array_equal(network.run(np.moveaxis(X, -1, 1)).raw, network.run(X.reshape(4, -1)).raw)


CASES = {
    "same with strides": ([conv("c", K, B, padding="same", strides=[2, 2])], correlate(X, K, ((0, 1), (0, 1)), 2) + B),
    "groups": (
        [conv("c", K[:, :, :1], groups=2, use_bias=False)],
        np.concatenate([correlate(X[..., [n]], K[:, :, :1, [n]]) for n in (0, 1)], -1),
    ),
    "depthwise": (
        [conv("c", K, dyadic(4), kind="DepthwiseConv2D", depth_multiplier=2)],
        np.concatenate([correlate(X[..., [n]], K[:, :, [n]]) for n in (0, 1)], -1) + dyadic(4),
    ),
    "causal and dilated": (
        [
            layer("Reshape", "r", target_shape=[-1, 2]),
            conv("c", K[0], B, kind="Conv1D", padding="causal", dilation_rate=[3]),
        ],
        np.pad(X.reshape(4, 30, 2), ((0, 0), (3, 0), (0, 0)))[:, :30] @ K[0, 0] + X.reshape(4, 30, 2) @ K[0, 1] + B,
    ),
    "channels first": (
        [
            layer("Permute", "p", dims=[3, 1, 2]),
            conv("c", K, B, data_format="channels_first"),
            layer("Flatten", "f", data_format="channels_first"),
        ],
        correlate(X, K) + B,
    ),
    "an average leaves out its padding": (
        [layer("AveragePooling2D", "p", pool_size=[1, 2], strides=[1, 2], padding="same")],
        (X[:, :, [0, 2, 4]] + X[:, :, [1, 3, 4]]) / 2,
    ),
    "global pool": ([layer("GlobalMaxPooling2D", "p")], X.max(axis=(1, 2))),
    "dense at each pixel": ([dense("d", K[0, 0], B)], X @ K[0, 0] + B),
    "padding, cropping and upsampling": (
        [
            layer("ZeroPadding2D", "z", padding=[[1, 0], [0, 2]]),
            layer("Cropping2D", "c", cropping=[[0, 2], [1, 1]]),
            layer("UpSampling2D", "u", size={"class_name": "__tuple__", "config": [2, 3]}),
            layer("Rescaling", "r", scale=0.5, offset=[1, -1]),
        ],
        np.pad(X, ((0, 0), (1, 0), (0, 2), (0, 0)))[:, :-2, 1:-1].repeat(2, 1).repeat(3, 2) / 2 + [1, -1],
    ),
    "leaky": ([layer("LeakyReLU", "l", negative_slope=0.25)], np.maximum(X, X / 4)),
    "clipped": ([layer("ReLU", "l", max_value={"class_name": "__numpy__", "config": {"value": 1.5}})], X.clip(0, 1.5)),
}


@pytest.mark.parametrize("name", CASES)
def test_layers_equal_numpy(name, tmp_path):
    layers, expected = CASES[name]
    assert_computes(save_keras(tmp_path / "m.keras", X.shape[1:], *layers, sequential=True), X, expected)


def test_keras_3_numbers_more_than_ten_layers_of_a_class(tmp_path):
    layers = [dense(f"d{20 - n}", np.array([[-1.0]]), [n * n]) for n in range(12)]
    assert_computes(save_keras(tmp_path / "m.keras", [1], *layers), np.array([[0.5]]), np.array([66.5]))


def test_hdf5_under_the_ending_of_keras_3(tmp_path):
    path = save_keras(tmp_path / "m.h5", [24], dense("d", W)).rename(tmp_path / "old.keras")
    assert_computes(path, dyadic(2, 24), dyadic(2, 24) @ W)


@pytest.mark.parametrize("form", ["m.h5", "m.keras"])
def test_qkeras_needs_no_precision(form, tmp_path):
    def rounded(values, unit, low, high):
        return np.clip(np.round(values / unit), low, high) * unit

    kernel = {"class_name": "quantized_bits", "config": {"bits": 4, "integer": 0, "alpha": 1}}
    quantisers = {"kernel_quantizer": kernel, "bias_quantizer": "quantized_bits(3,1)"}
    path = save_keras(
        tmp_path / form,
        [24],
        layer("QActivation", "q", activation="quantized_bits(8,0)"),
        dense("d", W * 0.6, [0.8, -3, 0.25], kind="QDense", activation="quantized_relu(5,2)", **quantisers),
    )
    x = np.random.default_rng(0).normal(size=(40, 24))
    sums = rounded(x, 1 / 128, -128, 127) @ rounded(W * 0.6, 1 / 8, -8, 7) + [1, -2, 0]
    network = assert_computes(path, x, rounded(sums, 1 / 8, 0, 31), None)
    assert str(network.input.result) == "ap_fixed<8,1,AP_RND_CONV,AP_SAT>"


@pytest.mark.parametrize(
    ("refused", "message"),
    [
        (layer("Lambda", "odd", function="code"), "layer 'odd' is a Lambda, whose code is never run"),
        (layer("LSTM", "odd"), r"unsupported layer: LSTM \(layer 'odd'\)"),
        (layer("Activation", "odd", activation="gelu"), "layer 'odd' .* gelu is not supported"),
        (layer("ReLU", "odd", threshold=1), "layer 'odd' .* a threshold"),
        (layer("LeakyReLU", "odd"), "layer 'odd' .*'negative_slope' is missing"),
        (layer("QActivation", "odd", activation="quantized_bits(8,99999)"), "layer 'odd' .* do not fit together"),
        (layer("UpSampling2D", "odd", size=[2, 2], interpolation="bilinear"), "layer 'odd' .* repeats each pixel"),
        (layer("Cropping2D", "odd", cropping=[[3, 3], [0, 0]]), "layer 'odd' .* does not fit its input"),
        (conv("odd", K), "layer 'odd' .* the weights have no bias for it"),
        (conv("odd", K, B, use_bias=False), "layer 'odd' .* more arrays of weights than it uses"),
        (conv("odd", dyadic(1, 1, 4, 2), filters=4, use_bias=False), "layer 'odd' .* do not fit its settings"),
    ],
)
def test_layers_that_are_refused_by_name(refused, message, tmp_path):
    with pytest.raises(hw.InputError, match=message):
        hw.load(save_keras(tmp_path / "m.h5", X.shape[1:], refused), WIDE)


def test_dropout_that_stays_on_is_refused(tmp_path):
    path = save_keras(tmp_path / "m.json", [24], dense("d", W), layer("Dropout", "drop"))
    model = json.loads(path.read_text())
    model["config"]["layers"][-1]["inbound_nodes"][0][0][3]["training"] = True
    path.write_text(json.dumps(model))
    with pytest.raises(hw.InputError, match="layer 'drop' is called with training=True"):
        hw.load(path, WIDE)


@pytest.mark.parametrize(("form", "weights"), [("m.json", "m_weights.h5"), ("v3.json", "v3.weights.h5")])
def test_finding_the_weights(form, weights, tmp_path):
    path, other = tmp_path / form, tmp_path / "other.h5"
    save_keras(path, [24], dense("d", W), dense("more", W[:3]))
    (tmp_path / weights).rename(other)
    whole = hw.load(save_keras(path, [24], dense("d", W)), WIDE)
    assert hw.load(tmp_path / weights, WIDE).fingerprint == whole.fingerprint
    with pytest.raises(hw.InputError, match="the weights are of another model"):
        hw.load(path, WIDE, weights=other)
    (tmp_path / weights).unlink()
    with pytest.raises(hw.InputError, match="name the file with --weights"):
        hw.load(path, WIDE)


def test_weights_that_were_never_written_are_refused(tmp_path):
    path = save_keras(tmp_path / "m.h5", [24], dense("d", W))
    with h5py.File(path, "a") as file:
        del file["model_weights/d/d/kernel:0"]
        file.create_dataset("model_weights/d/d/kernel:0", W.shape, "f4")
    with pytest.raises(hw.InputError, match="were never written"):
        hw.load(path, WIDE)


@pytest.mark.parametrize("form", FORMS[:3])
def test_truncated_files_are_refused(form, tmp_path):
    path = save_keras(tmp_path / form, [24], dense("d", W))
    whole = path.read_bytes()
    for length in range(0, len(whole), len(whole) // 30):
        path.write_bytes(whole[:length])
        with pytest.raises(hw.InputError, match=rf"{form}: not a complete .*save it again"):
            hw.load(path, WIDE)


@pytest.mark.parametrize("suffix", [".pt", ".pth", ".pkl"])
def test_pickles_are_refused_unread(suffix, tmp_path):
    with pytest.raises(hw.InputError, match=r"is a pickle.*export the model to ONNX"):
        hw.load(tmp_path / f"m{suffix}", WIDE)
