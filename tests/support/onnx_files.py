"""Small ONNX files for tests."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


def in_onnxruntime(model, x):
    """The last graph output as flat rows, one input at a time, with each node run as it is written."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    name = session.get_inputs()[0].name
    return np.vstack([session.run(None, {name: row[None]})[-1].ravel() for row in np.float32(x)])


def dyadic(*shape):
    """Quarters from -2 to 2, on which float arithmetic is exact. The same shape gives the same values."""
    return np.random.default_rng(shape).integers(-8, 9, shape) / 4


def node(operator, *inputs, name="", **attributes):
    """For `save_graph`. An input is a name, or a constant: float32 unless it is integer. `_` is the previous result."""
    return operator, inputs or ("_",), name, attributes


def save_graph(path, shape, *nodes, opset=19, batch="N"):
    """A model of `node`s, each named after its result. The first reads `x`, and the last gives `y`."""
    listed, constants, previous = [], {}, "x"
    for index, (operator, inputs, label, attributes) in enumerate(nodes):
        names = [each if isinstance(each, str) else f"c{index}.{place}" for place, each in enumerate(inputs)]
        constants |= {name: each for name, each in zip(names, inputs, strict=True) if not isinstance(each, str)}
        result = "y" if index == len(nodes) - 1 else label or f"n{index}"
        listed.append((operator, [previous if name == "_" else name for name in names], result, result, attributes))
        previous = result
    return save_model(path, listed, constants, (batch, *shape), opset=opset, integers=True)


def save_model(path, nodes, constants, shape, outputs=("y",), *, opset=13, integers=False):
    """A model with the input `x`. `nodes` are (operator, inputs, output, name, attributes), the last two optional."""
    arrays = {name: np.asarray(values) for name, values in constants.items()}
    arrays |= {name: np.float32(each) for name, each in arrays.items() if each.dtype.kind == "f" or not integers}
    made = [
        helper.make_node(operator, inputs, [output], *rest[:1], **(rest[1] if len(rest) > 1 else {}))
        for operator, inputs, output, *rest in nodes
    ]
    graph = helper.make_graph(
        made,
        "test",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(values), name) for name, values in arrays.items()],
    )
    onnx.save(helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", opset)]), path)
    return path


def save_chain(path, size, layers):
    """A model from dicts with `kind`, `name` and `reals`: weights as (nodes, inputs), batch-norm as scale and bias."""
    nodes, constants, source = [], {}, "x"
    for layer in layers:
        reals, attributes = dict(layer.get("reals", {})), {"transB": 1} if layer["kind"] == "Gemm" else {}
        if layer["kind"] == "BatchNormalization":
            reals |= {"mean": np.zeros_like(reals["bias"]), "variance": np.ones_like(reals["bias"])}
            attributes = {"epsilon": 0.0}
        own = {f"{layer['name']}/{role}": values for role, values in reals.items()}
        nodes.append((layer["kind"], [source, *own], f"{layer['name']}/out", layer["name"], attributes))
        constants, source = constants | own, f"{layer['name']}/out"
    return save_model(path, nodes, constants, ["N", size], [source])


def dense(name, weights, biases=None):
    reals = {"weight": weights} if biases is None else {"weight": weights, "bias": biases}
    return {"kind": "Gemm", "name": name, "reals": reals}
