import copy
import json
import random
import re
import sys

import h5py
import numpy as np
import pytest

import hwfault as hw
from fpga_models.errors import InputError
from tests.support.hls4ml_projects import (
    conv,
    converted,
    dense,
    generated_config,
    norm,
    plain,
    pool,
    qkeras_stand_in,
    save_keras,
)
from tests.support.onnx_files import save_model

CASES = (
    *("jet_16_6", "jet_auto", "jet_10_3_wrap", "jet_10_3_conv_sat", "jet_10_3_conv_sat_rf4", "mlp_sigmoid", "mlp_tanh"),
    *("softmax_stable", "mlp_coarse_weights", "cnn_16_6", "cnn_10_3_rnd_sat", "cnn_auto"),
)
NARROW = "ap_fixed<10,3,AP_RND,AP_SAT>"
RESIDUAL = (
    (7, 6, 2),
    [
        conv("c1", "pixels", (3, 3, 2, 3), 2, bias=False),
        norm("bn", "c1", 3),
        plain("LeakyReLU", "leaky", "bn", alpha=0.3),
        conv("c2", "leaky", (2, 2, 3, 3)),
        plain("Add", "add", "leaky c2"),
        conv("c3", "add", (1, 1, 3, 2)),
        norm("bn3", "c3", 2),
        plain("Activation", "tanh", "bn3", activation="tanh"),
        plain("Concatenate", "join", "add tanh", axis=-1),
        pool("Max", "largest", "join", 2, 1),
        pool("Average", "mean", "largest", 3, 2),
        plain("GlobalAveragePooling2D", "overall", "mean", keepdims=False),
        dense("fc", "overall", (5, 4)),
    ],
)
STREAMED = (
    (8, 8, 1),
    [
        conv("c1", "pixels", (3, 3, 1, 2), 2),
        plain("LeakyReLU", "leaky", "c1", alpha=0.125),
        conv("c2", "leaky", (3, 3, 2, 2), activation="relu"),
        plain("Add", "add", "leaky c2"),
        plain("Concatenate", "join", "add c2", axis=-1),
        pool("Max", "largest", "join", 2, 2, "valid"),
        plain("Flatten", "flatten", "largest"),
        dense("fc1", "flatten", (16, 6), "sigmoid"),
        norm("bn", "fc1", 6),
        dense("fc2", "bn", (6, 4), "softmax"),
    ],
)


@pytest.fixture
def residual(tmp_path):
    return save_keras(tmp_path / "residual.h5", *RESIDUAL)


@pytest.fixture
def streamed(tmp_path):
    return save_keras(tmp_path / "streamed.h5", *STREAMED)


@pytest.mark.parametrize("name", CASES)
def test_golden_cases_from_their_configuration_alone(name, outside_data):
    case = outside_data / "hls4ml" / name
    config, golden = json.loads((case / "config.json").read_text())["hls_config"], np.load(case / "io.npz")
    out = hw.load(case / "model.onnx", types=config, allow_input_overflow=True).run(golden["x"], trace=True)
    traced = {key.removeprefix("raw_"): golden[key] for key in golden if key.startswith("raw_")}
    assert list(out.layers)[1:] == list(traced)
    for layer, raw in traced.items():
        assert np.array_equal(out.layers[layer].reshape(raw.shape), raw), layer
    assert np.array_equal(out.raw, golden["y_raw"])


def check_simulation(path, shape, config, **project):
    theirs = converted(path, config, **project)
    theirs.write()
    script = path.parent / "project" / "build_lib.sh"
    script.write_text(script.read_text().replace("-O3", "-O0"))  # Compiling takes far longer than these few inputs.
    theirs._compile()
    x = np.random.default_rng(2).normal(0, 1.5, (200, *shape)).astype(np.float32)
    network = hw.load(path, types=path.parent / "project" / "hls4ml_config.yml", allow_input_overflow=True)
    expected = theirs.predict(x)
    assert len(np.unique(expected, axis=0)) > 30
    assert np.array_equal(network.run(x).real.reshape(expected.shape), expected)
    return network


def test_a_fresh_simulation_of_a_residual_network(residual, monkeypatch):
    config = generated_config(residual, "name", monkeypatch, default_precision=NARROW, max_precision="fixed<20,8>")
    layers = config["LayerName"]
    config["Model"]["Strategy"], layers["c2"]["ReuseFactor"] = "Resource", 5
    layers["c2"]["Precision"] |= {"accum": "ap_fixed<9,2,AP_RND_CONV,AP_SAT>", "result": "ap_fixed<12,2>"}
    layers["tanh"] |= {"TableSize": 256, "table_t": "ap_fixed<8,2>"}
    layers["overall"]["Precision"] = {"accum": "ap_fixed<14,6>", "result": "auto"}
    network = check_simulation(residual, RESIDUAL[0], config)
    assert not {"bn", "bn3"} & network.layers.keys()
    assert "c2_linear" in network.layers
    assert network.layers["c2"].reuse_factor == 4


def test_a_fresh_simulation_of_the_formats_that_a_search_writes(streamed, tmp_path):
    x = np.random.default_rng(2).normal(0, 1.5, (60, *STREAMED[0]))
    found = hw.search_formats(streamed, x, task="regress", require="float_mse<=0.003", output=tmp_path / "found")
    network = check_simulation(streamed, STREAMED[0], json.loads((tmp_path / "found/hls4ml_config.json").read_text()))
    assert np.array_equal(network.run(x).raw, found.best.network.run(x).raw)


def test_a_search_names_an_unnamed_input_as_hls4ml_does(tmp_path):
    """hls4ml passes over a name that it does not know, and would leave the input at the model's default."""
    path = save_keras(tmp_path / "m.h5", (3,), [dense("fc", "pixels", (3, 2))])
    with h5py.File(path, "r+") as file:
        layer = json.loads(file.attrs["model_config"])["config"]["layers"][1]
        only = {"class_name": "Dense", "config": layer["config"] | {"batch_input_shape": [None, 3]}}
        file.attrs["model_config"] = json.dumps({"class_name": "Sequential", "config": [only]})
    found = hw.search_formats(path, np.eye(3) / 3, require="float_mse<=0.003", output=tmp_path).best.network
    config = json.loads((tmp_path / "hls4ml_config.json").read_text())
    theirs = converted(path, config).get_input_variables()[0].type.precision
    assert (theirs.width, theirs.integer) == (found.input.result.width, found.input.result.int_bits)
    assert hw.load(path, types=config).fingerprint == found.fingerprint


def test_the_formats_that_a_search_writes_for_an_onnx_cnn_load_back(outside_data, tmp_path):
    path, x = outside_data / "models/onnx/conv2d_small_keras.onnx", np.random.default_rng(0).random((4, 8, 8, 1))
    found = hw.search_formats(path, x, task="regress", require="float_mse<=0.01", output=tmp_path).best.network
    for name in "types.json", "hls4ml_config.json":
        assert hw.load(path, types=tmp_path / name).fingerprint == found.fingerprint


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (plain("ReLU", "odd", "fc", negative_slope=0.5), "ignores its negative_slope"),
        (plain("Activation", "odd", "fc", activation="linear"), "a cast of its own"),
    ],
)
def test_layers_that_hls4ml_reads_differently_are_refused(layer, message, tmp_path):
    path = save_keras(tmp_path / "odd.h5", (3,), [dense("fc", "pixels", (3, 2)), layer])
    with pytest.raises(hw.InputError, match=f"'odd'.*{message}"):
        hw.load(path, types={"Model": {"Precision": NARROW}})


def test_a_fresh_simulation_of_streams(streamed):
    config = {
        "Model": {"Precision": NARROW, "ReuseFactor": 3, "Strategy": "Resource"},
        "LayerType": {"Softmax": {"exp_table_t": "ap_ufixed<10,1>", "Precision": {"result": "ap_fixed<16,4>"}}},
        "LayerName": {"C1": {"Strategy": "Latency"}, "c2": {"ReuseFactor": 36}},
    }
    check_simulation(streamed, STREAMED[0], config, backend="Vivado", io_type="io_stream")


def test_a_fresh_simulation_of_qkeras_layers(tmp_path, monkeypatch):
    for module in ("qkeras", "qkeras.quantizers"):
        monkeypatch.setitem(sys.modules, module, qkeras_stand_in())
    bits = {"class_name": "quantized_bits", "config": {"bits": 6, "integer": 0, "alpha": 1}}
    relu = {"class_name": "quantized_relu", "config": {"bits": 6, "integer": 1, "negative_slope": 0}}

    def quantised(*arguments):
        _, name, source, config, arrays = dense(*arguments)
        return "QDense", name, source, config | {"kernel_quantizer": bits, "bias_quantizer": bits}, arrays

    layers = [
        plain("QActivation", "first", "pixels", activation=bits),
        quantised("fc1", "first", (6, 5)),
        norm("bn", "fc1", 5),
        plain("QActivation", "relu", "bn", activation=relu),
        quantised("fc2", "relu", (5, 4), relu),
        quantised("fc3", "fc2", (4, 4)),
        plain("QActivation", "last", "fc3", activation=bits),
    ]
    path = save_keras(tmp_path / "q.h5", (6,), layers)
    with pytest.raises(InputError, match="layer 'first': hls4ml would replace its quantiser by a cast"):
        hw.load(path, types=generated_config(path, "model", monkeypatch))
    config = generated_config(path, "name", monkeypatch)
    for name in ("fc3", "fc3_linear"):
        with pytest.raises(InputError, match=f"layer 'last': hls4ml drops this quantiser while the result of '{name}'"):
            hw.load(path, types=config)
        assert "last" not in converted(path, copy.deepcopy(config)).graph
        config["LayerName"][name]["Precision"]["result"] = "fixed<16,6>"
    check_simulation(path, (6,), config)


def test_a_fresh_simulation_through_the_onnx_front_end(tmp_path):
    import onnx

    rng, sizes = np.random.default_rng(4), {"w": (6, 5), "b": (5,), "m": (1, 5), "a": (1, 5), "y": (1, 5)}
    nodes = [("MatMul", ["x", "w"], "m", "MatMul_0"), ("Add", ["m", "b"], "a", "Add_0"), ("Relu", ["a"], "y", "Relu_0")]
    constants = {name: rng.normal(size=sizes[name]).astype(np.float32) for name in "wb"}
    model = onnx.load(path := save_model(tmp_path / "m.onnx", nodes, constants, [1, 6]))
    *inner, output = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, s) for name, s in sizes.items())
    model.graph.value_info.extend(inner)
    model.graph.output[0].CopyFrom(output)
    onnx.save(model, path)
    network = check_simulation(path, (6,), {"Model": {"Precision": NARROW, "ReuseFactor": 2, "Strategy": "Resource"}})
    assert network.layers["MatMul_0"].bias_last


def edited_at_random(config, rng):
    formats = "auto", "auto", NARROW, "fixed<12,4>", "ufixed<8,2,RND_CONV,SAT>", "ap_fixed<14,5,AP_TRN,AP_SAT_SYM>"
    config = copy.deepcopy(config)
    entries = {**config.get("LayerType", {}), **config.get("LayerName", {})}
    for name in rng.sample(sorted(entries), len(entries) // 2):
        entry = entries[name]
        entry["Precision"][rng.choice(sorted(entry["Precision"]))] = rng.choice(formats)
        if "ReuseFactor" in entry:
            entry |= {"ReuseFactor": rng.randint(1, 12), "Strategy": rng.choice(["Latency", "Resource"])}
    if rng.random() < 0.7:
        config["Model"]["Precision"]["maximum"] = "fixed<24,9>"
    return config


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("model", "granularity"), [("residual", "name"), ("streamed", "name"), ("streamed", "type")])
def test_formats_equal_those_of_hls4ml_under_random_settings(model, granularity, request, monkeypatch):
    path, rng, compared = request.getfixturevalue(model), random.Random(3), 0
    start = generated_config(path, granularity, monkeypatch)
    for _ in range(40):
        config = edited_at_random(start, rng)
        try:
            ours = hw.load(path, types={"KerasH5": str(path), "HLSConfig": config})
        except InputError:
            continue
        first, *others = (each for each in converted(path, config).get_layers() if each.class_name != "Reshape")
        assert [each.name for each in others] == list(ours.layers), config
        for theirs, layer in zip([first, *others], [ours.input, *ours.layers.values()], strict=True):
            types = {key.removesuffix("_t"): each for key, each in theirs.types.items()}
            for role, named in (types | {"result": theirs.get_output_variable().type}).items():
                if getattr(layer, role, None):
                    assert getattr(layer, role) == hw.Format.parse(str(named.precision)), (theirs.name, role, config)
            if getattr(layer, "strategy", None):
                assert layer.strategy == theirs.get_attr("strategy")
                assert layer.strategy == "latency" or layer.reuse_factor == theirs.get_attr("reuse_factor")
        compared += 1
    assert compared >= 5


def test_a_name_beats_a_type_and_a_type_the_model(streamed):
    config = {
        "Model": {"Precision": {"default": "fixed<16,6>", "weight": "fixed<9,2>"}},
        "LayerType": {"dense": {"Precision": {"weight": "fixed<8,2>"}}},
        "LayerName": {"FC2": {"Precision": {"weight": "fixed<7,2>"}}, "pixels": {"Precision": "fixed<6,2>"}},
    }
    network = hw.load(streamed, types=config)
    assert [network.layers[name].weight.width for name in ("c1", "fc1", "fc2")] == [9, 8, 7]
    assert network.input.result == hw.Format(6, 2)


def by_name(**entries):
    return {"LayerName": entries}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"HLSConfig": {}, "Backend": "Quartus"}, "Backend 'Quartus' is not modelled; use Vivado or Vitis"),
        ({"HLSConfig": {}, "IOType": "io_stream"}, "layer 'largest': under IOType io_stream, average, global and"),
        ({"HLSConfig": {}, "Board": "z2"}, "the key 'Board' is not modelled"),
        ({"HLSConfig": {}, "OnnxModel": "m.onnx"}, "ONNX front end is modelled only for"),
        ({"HLSConfig": []}, "HLSConfig must map names to settings"),
        ({"Model": {}, "SkipOptimizers": ["fuse_batch_normalization"]}, "SkipOptimizers changes hls4ml's passes"),
        ({"Model": {}, "Flows": ["convert"]}, "Flows changes hls4ml's passes"),
        ({"Model": {"Compression": True}}, "Model: Compression changes the bits"),
        ({"Model": {"TargetCycles": 9}}, "Model: TargetCycles changes the bits"),
        ({"Model": {"BitExact": True}}, "Model: BitExact changes the bits"),
        ({"Model": {"Precision": "auto"}}, "must give a default format"),
        ({"Model": {"Precision": "ap_int<8>"}}, "Precision: default: 'ap_int<8>' is not modelled"),
        ({"Model": {"ReuseFactor": "4"}}, "ReuseFactor must be a whole number from 1 up, not '4'"),
        ({"Model": {"Strategy": "distributed_arithmetic"}}, "Strategy 'distributed_arithmetic' is not modelled"),
        ({"Model": {"Strategy": "Resource", "ReuseFactor": 54}}, "ReuseFactor above the 18 words of its window"),
        ({"Model": {"ChannelsLastConversion": "off"}}, "ChannelsLastConversion 'off' is not modelled"),
        ({"LayerType": {"Dens": {}}}, "LayerType names 'Dens'"),
        ({"LayerType": {"Conv2D": {"Precision": {"weight": NARROW}}}}, "layer 'c3': hls4ml types a 1x1 convolution"),
        (by_name(fc={"Skip": True}), "LayerName: fc: Skip changes the bits"),
        (by_name(fc={"Precision": {"weights": NARROW}}), "the key 'weights' is not modelled"),
        (by_name(fc={}, FC={}), "'fc' and 'FC' differ only in case"),
        (by_name(fc_1={"Precision": {"result": "auto"}}), "LayerName has 'fc_1', but the layers are 'c1', "),
        (by_name(fc={"Precision": NARROW}), "casts its result again, in a layer 'fc_linear'"),
        (by_name(join={"Precision": "ufixed<8,2>"}), "pads an unsigned max pool"),
        (by_name(overall={"Precision": "auto"}), "whether hls4ml takes it for a global pool"),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(config, message, residual):
    with pytest.raises(InputError, match=f"^hls4ml configuration: .*{re.escape(message)}"):
        hw.load(residual, types=config)


def test_more_refusals(streamed):
    with pytest.raises(InputError, match="Implementation 'latency' is not modelled; use stable"):
        hw.load(streamed, types=by_name(fc2_softmax={"Implementation": "latency"}))
    with pytest.raises(InputError, match="would infer its formats from the ap_fixed<16,6"):
        hw.load(streamed, types=by_name(largest={"Precision": NARROW}, fc1={"Precision": "auto"}))
    with pytest.raises(InputError, match="has its own model-wide Precision; leave precision out"):
        hw.load(streamed, NARROW, types={"Model": {}})


def test_tags_in_yaml_build_nothing(streamed, tmp_path):
    made, path = tmp_path / "made", tmp_path / "hls4ml_config.yml"
    path.write_text(
        f"KerasModel: !keras_model absent.keras\nInputData: !!python/object/apply:os.mkdir ['{made}']\n"
        f"HLSConfig:\n  Model:\n    Precision: {NARROW}\n"
    )
    assert hw.load(streamed, types=path).fingerprint == hw.load(streamed, NARROW).fingerprint
    assert not made.exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Model: {}\nModel: {}", "'Model' is given twice"),
        ("Model: {", "not valid YAML"),
        ("", "types must map"),
        ("Model: {ReuseFactor: !number 4}", "ReuseFactor must be a whole number"),
    ],
)
def test_bad_yaml(text, message, streamed, tmp_path):
    (tmp_path / "t.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        hw.load(streamed, types=tmp_path / "t.yaml")
