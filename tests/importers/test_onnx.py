import numpy as np
import onnx
import pytest

import hwfault as hw
from tests.support.onnx_files import in_onnxruntime, save_model

RNG = np.random.default_rng(0)
W, B, X = RNG.integers(-8, 8, (3, 2)) / 4, RNG.integers(-8, 8, 2) / 4, RNG.integers(-8, 8, (5, 3)) / 4
CONSTANTS = {"W": W, "Wt": W.T, "B": B, "row": B[None], "column": B[:, None], "one": 1.5, "positive": [4, 0.25]}


@pytest.fixture
def make(tmp_path):
    return lambda *nodes, shape=(1, 3), **more: save_model(tmp_path / "m.onnx", nodes, CONSTANTS, shape, **more)


FORMS = {
    "gemm": [("Gemm", ["x", "W", "B"], "y")],
    "gemm transposed and scaled": [("Gemm", ["x", "Wt", "row"], "y", "", {"transB": 1, "alpha": 0.5, "beta": 2.0})],
    "gemm with one bias": [("Gemm", ["x", "W", "one"], "y")],
    "gemm then add": [("Gemm", ["x", "W"], "t"), ("Add", ["t", "B"], "y")],
    "no bias": [("MatMul", ["x", "W"], "y")],
    "bias on the left": [("MatMul", ["x", "W"], "t"), ("Identity", ["t"], "u"), ("Add", ["B", "u"], "y")],
    "transposed constant": [("Transpose", ["Wt"], "t"), ("Identity", ["t"], "u"), ("MatMul", ["x", "u"], "y")],
    "constant node": [("Constant", [], "c", "", {"value_floats": [1.0, 2.0]}), ("Gemm", ["x", "W", "c"], "y")],
    "transposed data": [("Transpose", ["x"], "t"), ("Gemm", ["t", "W", "B"], "y", "", {"transA": 1})],
    "data on the right": [
        ("Gemm", ["Wt", "x"], "t", "", {"transB": 1}),
        ("Add", ["t", "column"], "u"),
        ("Relu", ["u"], "v"),
        ("Transpose", ["v"], "y", "", {"perm": [1, 0]}),
    ],
    "a second bias": [("Gemm", ["x", "W", "B"], "t"), ("Add", ["t", "B"], "y")],
    "sums read with and without a bias": [
        ("MatMul", ["x", "W"], "t"),
        ("Identity", ["t"], "u"),
        ("Add", ["u", "B"], "v"),
        ("Add", ["t", "v"], "y"),
    ],
    "batch-norm": [
        ("MatMul", ["x", "W"], "t"),
        ("BatchNormalization", ["t", "B", "B", "B", "positive"], "y", "", {"epsilon": 0.0}),
    ],
}


@pytest.mark.parametrize("form", FORMS)
def test_ways_to_write_a_layer(form, make):
    path = make(*FORMS[form])
    network, expected = hw.load(path, "ap_fixed<20,10>"), in_onnxruntime(onnx.load(path), X)
    assert np.array_equal(network.run(X).real, expected)
    assert np.array_equal(network.run_float(X), expected)


def test_matmul_and_add_are_one_layer_named_after_the_matmul(make):
    network = hw.load(make(("MatMul", ["x", "W"], "t", "mm"), ("Add", ["t", "B"], "y", "add")), "ap_fixed<8,4>")
    assert {name: site.shape for name, site in network.sites.items()} == {
        "input.result": (3,),
        "mm.weight": (3, 2),
        "mm.bias": (2,),
        "mm.product": (3, 2),
        "mm.accum": (3, 2),
        "mm.result": (2,),
    }


def test_unnamed_and_duplicate_nodes_get_their_operator_and_index(make):
    names = ["", "twice", "twice", "input", "Relu_0", "/a/b.c d"]
    nodes = [("Relu", [source], target, name) for source, target, name in zip("xabcde", "abcdey", names, strict=True)]
    assert list(hw.load(make(*nodes), "ap_fixed<8,4>").layers) == [
        "Relu_0_",
        "Relu_1",
        "Relu_2",
        "Relu_3",
        "Relu_0",
        "/a/b.c d",
    ]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (
            [("Elu", ["x"], "t", "odd"), ("Sin", ["t"], "y")],
            r"unsupported operator: Elu \(node 'odd'\), Sin \(node 'Sin_1'\)",
        ),
        ([("Relu", ["x"], "y", "r", {"domain": "mine"})], "unsupported operator: mine.Relu"),
        ([("Relu", ["x"], "t"), ("Mul", ["t", "x"], "y", "gate")], r"node 'gate' \(Mul\): its input 1 is computed"),
        ([("MatMul", ["x", "W"], "y"), ("Add", ["y", "B"], "unused")], "not the result of the last layer"),
        ([("MatMul", ["x", "W"], "t"), ("Add", ["t", "column"], "y")], r"its constant has shape \(2, 1\)"),
        ([("MatMul", ["x", "Wt"], "y")], "its weights take 2 inputs, but it reads 3"),
        ([("MatMul", ["W", "x"], "y")], "sums over the batch"),
        ([("Softmax", ["x"], "y", "", {"axis": 0})], "along the batch"),
        ([("Relu", ["x"], "y"), ("Relu", ["y"], "unused")], "not the result of the last layer"),
        ([("Tanh", ["x"], "unused", "t"), ("Relu", ["x"], "y")], "the result of 't' does not reach the output"),
        ([("Relu", ["nowhere"], "y")], "nothing before it defines its input 'nowhere'"),
        ([("Gemm", ["x"], "y")], "it has only 1 inputs"),
    ],
)
def test_graphs_that_are_refused(nodes, message, make):
    with pytest.raises(hw.InputError, match=message):
        hw.load(make(*nodes), "ap_fixed<8,4>")


def test_other_input_shapes_and_several_outputs_are_refused(make):
    with pytest.raises(hw.InputError, match=r"its input has shape \(1, '\?', 4\)"):
        hw.load(make(("Relu", ["x"], "y"), shape=(1, "length", 4)), "ap_fixed<8,4>")
    with pytest.raises(hw.InputError, match="and the limit is 4,194,304"):
        hw.load(make(("Relu", ["x"], "y"), shape=(1, 10**12)), "ap_fixed<8,4>")
    with pytest.raises(hw.InputError, match="1 inputs and 2 outputs"):
        hw.load(make(("Relu", ["x"], "t"), ("Relu", ["t"], "y"), outputs=("t", "y")), "ap_fixed<8,4>")


def test_a_weight_that_is_not_finite_is_refused(tmp_path):
    path = save_model(tmp_path / "m.onnx", [("MatMul", ["x", "W"], "y", "fc")], {"W": [[np.nan]]}, [1, 1])
    with pytest.raises(hw.InputError, match="layer 'fc': weight: 1 of 1 values are NaN or Inf"):
        hw.load(path, "ap_fixed<8,4>")


def test_a_file_cut_at_any_byte_is_refused(make):
    path = make(*FORMS["gemm"])
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(hw.InputError, match=r"m\.onnx: not a complete ONNX model"):
            hw.load(path, "ap_fixed<8,4>")


@pytest.mark.parametrize(
    "name", ["three_layer_keras", "three_layer_pytorch", "three_layer_bn_keras", "two_layer_keras"]
)
def test_public_models_approach_onnxruntime(name, outside_data):
    path = outside_data / "models" / "onnx" / f"{name}.onnx"
    model = onnx.load(path)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    model.graph.output[0].type.tensor_type.shape.dim[0].dim_value = 1
    for node in model.graph.node:
        # onnxruntime cannot run the batch-norm model as it is: its Transposes put the batch on the channel axis.
        node.op_type = node.op_type.replace("Transpose", "Identity")
    model.graph.output.add().name = model.graph.node[-1].input[0]
    x = np.random.default_rng(0).normal(size=(40, hw.load(path, "ap_fixed<16,6>").input.size)).astype(np.float32)
    logits, errors = in_onnxruntime(model, x), []
    for frac_bits in 8, 12, 16, 20, 30:
        fmt = hw.Format(frac_bits + 12, 12)
        errors.append(np.abs(fmt.real(list(hw.load(path, fmt).run(x, trace=True).layers.values())[-2]) - logits).max())
    assert all(finer < coarser / 4 for coarser, finer in zip(errors, errors[1:], strict=False))  # noqa: RUF007
    assert errors[-1] < 1e-5 * np.abs(logits).max()


def test_bias_last_differs_from_bias_first_as_it_does_in_hls4ml(outside_data):
    path, x = outside_data / "models/onnx/three_layer_keras.onnx", np.load(outside_data / "hls4ml/jet_16_6/io.npz")["x"]
    for precision, differing in ("ap_fixed<16,6>", 0), ("ap_fixed<10,3,AP_RND_CONV,AP_SAT>", 680):
        first, last = (
            hw.load(path, precision, bias_last=each, allow_input_overflow=True).run(x).raw for each in (False, True)
        )
        assert np.count_nonzero(first != last) == differing
