"""Small Keras files for tests, in each of the ways that Keras saves them."""

import io
import json
import zipfile
from collections import Counter

import h5py
import numpy as np

# Keras 3 files its weights under these names, whatever the layers are called.
GROUPS = {"Conv2D": "conv2d", "Conv1D": "conv1d", "Dense": "dense", "QDense": "q_dense"}
GROUPS |= {"BatchNormalization": "batch_normalization", "DepthwiseConv2D": "depthwise_conv2d"}
FORMS = "m.h5", "m.json", "m.keras", "v3.json"


def layer(kind, name, *weights, reads=(), **config):
    """It reads the layer before it, unless `reads` names others."""
    return {"class_name": kind, "config": {"name": name, **config}, "reads": reads, "weights": weights}


def save_keras(path, shape, *layers, sequential=False):
    """Writes Keras 3's layout for "m.keras" and "v3.json", and Keras 2's for other names. The input is `x`."""
    third = path.name in FORMS[2:]
    shape_key, previous = "batch_shape" if third else "batch_input_shape", "x"
    listed = [{"class_name": "InputLayer", "config": {"name": "x", shape_key: [None, *shape]}, "inbound_nodes": []}]
    for each in layers:
        sources, previous = each["reads"] or [previous], each["config"]["name"]
        tensors = [{"class_name": "__keras_tensor__", "config": {"keras_history": [n, 0, 0]}} for n in sources]
        call = {"args": [tensors], "kwargs": {}} if third else [[name, 0, 0, {}] for name in sources]
        listed.append({"class_name": each["class_name"], "config": each["config"], "inbound_nodes": [call]})
    ends = {} if sequential else {"input_layers": [["x", 0, 0]], "output_layers": [[previous, 0, 0]]}
    text = json.dumps({"class_name": "Sequential" if sequential else "Functional", "config": {"layers": listed} | ends})
    weights = io.BytesIO()
    with h5py.File(weights, "w") as file:
        if path.suffix == ".h5":
            file.attrs["model_config"] = text
        (_by_class if third else _by_name)(file.create_group("model_weights") if path.suffix == ".h5" else file, layers)
    if path.suffix == ".keras":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("config.json", text)
            archive.writestr("model.weights.h5", weights.getvalue())
    elif path.suffix == ".json":
        path.write_text(text)
        path.with_name(path.stem + (".weights.h5" if third else "_weights.h5")).write_bytes(weights.getvalue())
    else:
        path.write_bytes(weights.getvalue())
    return path


def _by_name(root, layers):
    root.attrs["layer_names"] = [each["config"]["name"].encode() for each in layers]
    for each in layers:
        group = root.create_group(name := each["config"]["name"])
        names = [f"{name}/{role}:0" for role in ("kernel", "bias", "c", "a")[: len(each["weights"])]]
        group.attrs["weight_names"] = np.array(names, "S")
        for key, values in zip(names, each["weights"], strict=True):
            group[key] = np.float32(values)


def _by_class(root, layers):
    seen = Counter()
    root.create_group("layers/input_layer/vars")
    for each in (each for each in layers if each["weights"]):
        stem = GROUPS[each["class_name"]]
        for number, values in enumerate(each["weights"]):
            root[f"layers/{stem}{f'_{seen[stem]}' if seen[stem] else ''}/vars/{number}"] = np.float32(values)
        seen[stem] += 1
