import itertools

import numpy as np
import onnx
import pytest

import hwfault as hw
from tests.support.onnx_files import dyadic, in_onnxruntime, node, save_graph

WIDE = "ap_fixed<28,14>"
IMAGE, LAST, LINE = (4, 6, 5), (6, 5, 4), (4, 9)
CONV = node("Conv", "_", dyadic(2, 4, 3, 2), dyadic(2))  # to (2, 4, 4)
TO_FIRST, TO_LAST = node("Transpose", perm=[0, 3, 1, 2]), node("Transpose", perm=[0, 2, 3, 1])
DENSE = node("Gemm", "_", dyadic(3, 32), dyadic(3), transB=1)

GRAPHS = {
    "strides and uneven pads": (IMAGE, node("Conv", "_", dyadic(3, 4, 3, 2), strides=[2, 1], pads=[0, 1, 2, 0])),
    "dilation": (IMAGE, node("Conv", "_", dyadic(3, 4, 2, 3), dyadic(3), dilations=[3, 2], pads=[1, 1, 0, 0])),
    "groups": (IMAGE, node("Conv", "_", dyadic(6, 2, 2, 2), dyadic(6), group=2)),
    "depthwise": (IMAGE, node("Conv", "_", dyadic(8, 1, 3, 3), group=4)),
    **{
        each: (IMAGE, node("Conv", "_", dyadic(2, 4, 3, 2), auto_pad=each, strides=[2, 2]))
        for each in ("SAME_UPPER", "SAME_LOWER", "VALID")
    },
    "1-D": (LINE, node("Conv", "_", dyadic(2, 2, 3), dyadic(2), group=2, strides=[2], pads=[2, 1], dilations=[2])),
    "bias as a node": (IMAGE, node("Conv", "_", dyadic(2, 4, 1, 1)), node("Add", "_", dyadic(2, 1, 1))),
    "bias by column": (IMAGE, node("Conv", "_", dyadic(5, 4, 1, 1)), node("Add", "_", dyadic(5))),
    "padded max": (IMAGE, node("MaxPool", kernel_shape=[3, 2], pads=[1, 1, 2, 0], strides=[2, 1])),
    "dilated max": (IMAGE, node("MaxPool", kernel_shape=[2, 2], dilations=[2, 3])),
    "max of explicit zeros": (IMAGE, node("Pad", "_", [0, 0, 1, 0, 0, 0, 0, 1]), node("MaxPool", kernel_shape=[2, 2])),
    "same average": (IMAGE, node("AveragePool", kernel_shape=[2, 2], auto_pad="SAME_LOWER")),
    "global max": (IMAGE, node("GlobalMaxPool")),
    "global average": (IMAGE, CONV, node("GlobalAveragePool")),
    "mean": (IMAGE, CONV, node("ReduceMean", "_", [-1, -2]), node("Reshape", "_", [-1, 2], allowzero=1)),
    "mean with channels last": (IMAGE, CONV, TO_LAST, node("ReduceMean", "_", [1, 2], keepdims=0)),
    "flatten": (IMAGE, CONV, node("Relu"), node("Flatten"), DENSE),
    "channels last": (LAST, TO_FIRST, CONV, TO_LAST, node("Reshape", "_", [0, -1]), DENSE),
    "transposed output": (LAST, TO_FIRST, CONV, TO_LAST),
    "dense at each pixel": (LAST, node("MatMul", "_", dyadic(4, 3)), node("Add", "_", dyadic(3))),
    "residual": (IMAGE, node("Conv", "_", dyadic(4, 4, 3, 3), pads=[1] * 4), node("Add", "_", "x"), node("Relu")),
    "broadcast sum": (IMAGE, node("GlobalMaxPool"), node("Add", "x", "_")),
    "doubling": (IMAGE, node("Add", "x", "x")),
    **{f"concat {axis}": (IMAGE, node("Relu"), node("Concat", "x", "_", "x", axis=axis)) for axis in (1, 2, -1)},
    "padded channels": (IMAGE, node("Pad", "_", [1, 2], "", [1]), node("Add", "_", dyadic(7, 1, 1))),
    "slice": (IMAGE, node("Slice", "_", [1, -1], [2**62, -99], [1, 3], [2, -2]), node("Relu")),
    "upsampling": (IMAGE, CONV, node("Resize", "_", "", [1.0, 1, 2, 3])),
    "upsampling to a size": (
        IMAGE,
        CONV,
        node("Resize", "_", "", "", [1, 2, 12, 4], coordinate_transformation_mode="asymmetric", nearest_mode="floor"),
    ),
    "constants": (
        IMAGE,
        node("Mul", dyadic(4, 1, 1), "_"),
        node("Sub", "_", dyadic(5)),
        node("Sub", dyadic(6, 1), "_"),
        node("Div", "_", 4.0),
    ),
    "constant of more axes": ((3,), node("Mul", "_", dyadic(1, 1, 3)), node("Concat", "_", "_", axis=1), node("Relu")),
    "batch-norm": (IMAGE, node("BatchNormalization", "_", *dyadic(3, 4), [4, 1, 0.25, 16], epsilon=0.0)),
    "limiters": (IMAGE, node("LeakyRelu", alpha=0.125), node("Clip", "_", -0.125, 1.5), node("Clip", "_", "", 1.0)),
    "no layers between": (IMAGE, node("Cast", to=onnx.TensorProto.FLOAT), node("Dropout", "_", 0.5), CONV),
    "folded weights": (
        (3,),
        node("Mul", dyadic(2, 3), 0.5),
        node("Neg"),
        node("Transpose"),
        node("MatMul", "x", "_"),
    ),
    "view by the batch size": (
        IMAGE,
        node("Conv", "_", dyadic(2, 4, 3, 2), name="image"),
        node("Shape"),
        node("Gather", "_", 0),
        node("Unsqueeze", "_", [0]),
        node("Concat", "_", [-1], axis=0),
        node("Reshape", "image", "_"),
        DENSE,
    ),
}


@pytest.fixture
def make(tmp_path):
    return lambda shape, *nodes, **more: save_graph(tmp_path / "m.onnx", shape, *nodes, **more)


@pytest.mark.parametrize("name", GRAPHS)
def test_graphs_equal_onnxruntime_before_and_after_saving(name, make, tmp_path):
    path, x = make(*GRAPHS[name]), dyadic(5, *GRAPHS[name][0])
    network, expected = hw.load(path, WIDE), in_onnxruntime(onnx.load(path), x)
    hw.save(network, tmp_path / "m.hwf")
    again = hw.load(tmp_path / "m.hwf")
    assert again.fingerprint == network.fingerprint
    assert np.array_equal(network.run_float(x), expected)
    assert np.array_equal(network.run(x).real, expected)
    assert np.array_equal(again.run(x).real, expected)


@pytest.mark.parametrize("operator", ["MaxPool", "AveragePool"])
def test_pools_at_the_edges(operator, make):
    counting = [{"count_include_pad": each} for each in (0, 1)] if operator == "AveragePool" else [{}]
    for length, stride, pads, ceil, more in itertools.product((5, 6), (1, 2, 4), ([0, 0], [2, 1]), (0, 1), counting):
        path = make((2, length), node(operator, kernel_shape=[3], strides=[stride], pads=pads, ceil_mode=ceil, **more))
        x = 3 * dyadic(4, 2, length)
        assert np.array_equal(hw.load(path, WIDE).run(x).real, in_onnxruntime(onnx.load(path), x))


def test_a_fixed_batch_size_does_not_matter(make):
    x, flat = dyadic(5, *IMAGE), hw.load(make(IMAGE, CONV, node("Flatten"), DENSE), WIDE)
    fixed = hw.load(make(IMAGE, CONV, node("Reshape", "_", [8, 32]), DENSE, batch=8), WIDE)
    assert np.array_equal(fixed.run(x).raw, flat.run(x).raw)


def test_data_in_the_other_channel_order(make):
    path, first = make(IMAGE, CONV), dyadic(5, *IMAGE)
    last, expected = np.moveaxis(first, 1, -1), in_onnxruntime(onnx.load(path), first)
    for x, channels in (last, None), (last.reshape(5, -1), "last"), (first.reshape(5, -1), "first"):
        assert np.array_equal(hw.load(path, WIDE, channels=channels).run(x).real, expected)
    with pytest.raises(hw.InputError, match="say where the data has them"):
        hw.load(path, WIDE).run(first.reshape(5, -1))
    with pytest.raises(hw.InputError, match="with its channels first does not fit"):
        hw.load(path, WIDE, channels="first").run(last)


GREY = node("Conv", "_", dyadic(2, 1, 3, 2))


@pytest.mark.parametrize(
    "graph",
    [
        ((6, 5, 1), node("Relu"), node("Reshape", "_", [-1, 1, 6, 5]), GREY),
        ((6, 5), node("Unsqueeze", "_", [1]), GREY),
        ((9, 4), node("Unsqueeze", "_", [1]), TO_FIRST, node("Conv", "_", dyadic(2, 4, 1, 3))),
        ((6, 5, 1), node("Flatten"), node("MatMul", "_", dyadic(30, 2))),
    ],
)
def test_flat_rows_for_inputs_that_tf2onnx_rearranges_without_a_plain_transpose(graph, make):
    path, x = make(*graph), dyadic(5, *graph[0])
    expected = in_onnxruntime(onnx.load(path), x)
    for rows, channels in itertools.product((x, x.reshape(5, -1)), (None, "last")):
        assert np.array_equal(hw.load(path, WIDE, channels=channels).run(rows).real, expected)


@pytest.mark.parametrize(
    ("refused", "message"),
    [
        (node("Conv", "_", dyadic(2, 3, 1, 1)), "do not fit 4 channels"),
        (node("Conv", "_", dyadic(2, 4, 7, 1)), "larger than its padded input"),
        (node("Conv", "_", dyadic(2, 4, 1, 1), strides=[0, 1]), "2 positive numbers"),
        (node("Conv", "_", dyadic(2, 4, 1, 1), pads=[1] * 5), "do not fit together"),
        (node("MaxPool"), "'kernel_shape' is missing"),
        (node("Pad", "_", [0, 0, 1, 1] * 2, mode="reflect"), "only padding with zeros"),
        (node("Pad", "_", [0, 0, 1, 1] * 2, 1.0), "only padding with zeros"),
        (node("Resize", "_", "", [1.0, 1, 2, 2], mode="linear"), "repeats each pixel"),
        (node("Resize", "_", "", [1.0, 1, 2, 2], nearest_mode="floor"), "repeats each pixel"),
        (node("Resize", "_", "", [1, 1, 1.5, 2]), "by a whole factor"),
        (node("Slice", "_", [1], [2], [0]), "not the batch"),
        (node("Cast", to=onnx.TensorProto.INT32), "use a quantiser"),
        (node("Div", "_", 2), "divides integers"),
        (node("ReduceMean", "_", [1]), "all pixels of each channel"),
        (node("Softmax", axis=1), "only some axes"),
        (node("Concat", "x", "x", axis=0), "joins along the batch"),
        (node("Dropout", "_", 0.5, True), "training mode"),
        (node("Gather", [1.0], 7), "cannot be evaluated|do not fit together"),
    ],
)
def test_nodes_that_are_refused_by_name(refused, message, make):
    with pytest.raises(hw.InputError, match=rf"m\.onnx: node 'y' \({refused[0]}\): .*({message})"):
        hw.load(make(IMAGE, refused), WIDE)
