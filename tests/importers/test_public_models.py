import numpy as np
import onnx
import pytest

import hwfault as hw
from tests.support.onnx_files import in_onnxruntime

WIDE = "ap_fixed<32,12>"
RESNET = "ap_fixed<24,12,AP_RND,AP_WRAP>"


@pytest.fixture
def models(outside_data):
    return outside_data / "models"


def noise(network, count=4):
    return np.float32(np.random.default_rng(0).integers(0, 1024, (count, *network.input.layout.shape)) / 1024)


def correct(outputs, labels):
    return np.count_nonzero(outputs.argmax(axis=1) == labels)


def test_every_file_runs_near_its_float_model_but_the_decoder(models):
    paths = [each for each in models.glob("*/*") if each.suffix in (".onnx", ".json", ".h5", ".hdf5", ".keras")]
    assert len(paths) == 34
    for path in paths:
        if path.name.startswith("decoder"):
            with pytest.raises(hw.InputError, match=r"Conv2DTranspose \(layer 'conv2d_transpose"):
                hw.load(path, WIDE)
            continue
        network = hw.load(path, "ap_fixed<40,10>" if "TFC" in path.name else WIDE)
        if type(network.layers[network.output_name]).__name__ == "Softmax":
            network = network.before_softmax()
        x = noise(network)
        assert network.run(x).real == pytest.approx(network.run_float(x), abs=0.05), path.name


@pytest.mark.parametrize("name", ["conv1d_small_keras", "conv2d_small_keras", "mnist-8", "resnet8_cifar10"])
def test_the_float_cnns_equal_onnxruntime(name, models):
    network = hw.load(path := models / "onnx" / f"{name}.onnx", WIDE)
    assert network.run_float(noise(network)) == pytest.approx(in_onnxruntime(onnx.load(path), noise(network)), abs=1e-4)


def test_formats_from_data_give_up_only_the_exact_word_that_would_pass_64_bits(models):
    x = np.load(models / "qonnx/TFC_1W1A.io.npz")["x"][:10]
    widths = [each.format.width for each in hw.load(models / "qonnx/TFC_1W1A.onnx", data=x).signals.values()]
    assert widths[-4:] == [29, 46, 63, 16]


def test_the_qonnx_jet_tagger_gives_its_logits_exactly(models):
    path, expected = models / "qonnx/qkeras_jettagging.onnx", np.load(models / "qonnx/qkeras_jettagging.io.npz")
    ends = {name: {"result": "ap_fixed<16,6>"} for name in ("input", "Softmax_0")}
    ends["Softmax_0"]["accum"] = "ap_fixed<16,6>"
    for network in hw.load(path, WIDE), hw.load(path, types=ends):
        assert np.array_equal(network.before_softmax().run(expected["x"]).real, expected["logits"])


# The binary model has batch-norm scales of 2e-8 before a sign, which need 30 fraction bits.
@pytest.mark.parametrize(("name", "precision"), [("TFC_2W2A", "ap_fixed<16,8>"), ("TFC_1W1A", "ap_fixed<40,10>")])
def test_the_tfc_models_give_their_decisions(name, precision, models):
    network, expected = hw.load(models / f"qonnx/{name}.onnx", precision), np.load(models / f"qonnx/{name}.io.npz")
    assert correct(network.run(expected["x"]).raw, expected["y"].argmax(axis=1)) == 100
    assert network.run_float(expected["x"]) == pytest.approx(expected["y"], abs=1e-5)


def test_mnist_at_16_bits_is_within_a_fifth_of_a_point_of_float(models, outside_data):
    path, data = models / "onnx/mnist-8.onnx", np.load(outside_data / "datasets/mnist_5k.npz")
    x, y = data["x"][:, None] / 255, data["y"]
    assert correct(in_onnxruntime(onnx.load(path), x), y) == 4973
    assert correct(hw.load(path, "ap_fixed<16,7>").run(x).raw, y) == 4972


def test_resnet_is_within_a_point_of_float(models, outside_data):
    path, data = models / "onnx/resnet8_cifar10.onnx", np.load(outside_data / "datasets/cifar10_500_jpeg.npz")
    assert correct(in_onnxruntime(onnx.load(path), np.moveaxis(data["x"], -1, 1)), data["y"]) == 376
    assert correct(hw.load(path, RESNET).before_softmax().run(data["x"]).raw, data["y"]) == 375


@pytest.mark.parametrize(
    ("keras", "other", "precision", "scale"),
    [
        ("pretrainedResnet.h5", "onnx/resnet8_cifar10.onnx", RESNET, 255),
        ("pretrainedResnet.h5", "onnx/resnet8_cifar10.onnx", "ap_fixed<16,9,AP_RND,AP_SAT>", 255),
        ("KERAS_3layer.json", "onnx/three_layer_keras.onnx", "ap_fixed<10,3,AP_RND,AP_SAT>", 1),
        ("KERAS_3layer_batch_norm.json", "onnx/three_layer_bn_keras.onnx", "ap_fixed<16,6>", 1),
        ("KERAS_1layer.json", "onnx/two_layer_keras.onnx", "ap_fixed<16,6>", 1),
        ("KERAS_conv2d_model.json", "onnx/conv2d_small_keras.onnx", "ap_fixed<10,3,AP_RND,AP_SAT>", 1),
        ("qkeras_3layer.json", "qonnx/qkeras_jettagging.onnx", WIDE, 1),
        ("qkeras_3layer.json", "keras/qkeras-v3_3layer.keras", WIDE, 1),
    ],
)
def test_two_files_of_one_model_give_equal_bits(keras, other, precision, scale, models):
    first, second = hw.load(models / "keras" / keras, precision), hw.load(models / other, precision)
    x = scale * noise(first, 8)
    ours, theirs = (list(each.run(x, trace=True).layers.values())[-2:] for each in (first, second))
    assert all(map(np.array_equal, ours, theirs))
