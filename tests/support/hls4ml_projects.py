"""Small Keras 2 models written without Keras, and hls4ml's own projects for them."""

import json
import shutil
from types import SimpleNamespace

import h5py
import numpy as np

from tests.conftest import lacking


def save_keras(path, shape, layers):
    """`layers` are (class, name, sources, config, shapes of its weights by name). The weights are random."""
    rng = np.random.default_rng(1)
    first = {"name": "pixels", "batch_input_shape": [None, *shape], "dtype": "float32"}
    described = [{"class_name": "InputLayer", "config": first, "inbound_nodes": []}]
    with h5py.File(path, "w") as file:
        for kind, name, sources, config, arrays in layers:
            nodes = [[[each, 0, 0, {}] for each in sources.split()]]
            described.append({"class_name": kind, "config": {"name": name, **config}, "inbound_nodes": nodes})
            group = file.create_group(f"model_weights/{name}")
            group.attrs["weight_names"] = list(arrays)
            for role, size in arrays.items():
                values = rng.uniform(0.5, 2, size) if role in ("gamma", "moving_variance") else rng.normal(0, 0.4, size)
                group[role] = values.astype(np.float32)
        ends = {"input_layers": [["pixels", 0, 0]], "output_layers": [[layers[-1][1], 0, 0]]}
        file.attrs["model_config"] = json.dumps({"class_name": "Functional", "config": {"layers": described, **ends}})
    return path


def conv(name, source, kernel, stride=1, activation="linear", *, padding="same", bias=True):
    rank = len(kernel) - 2
    config = {"filters": kernel[-1], "kernel_size": kernel[:rank], "strides": [stride] * rank, "padding": padding}
    arrays = {"kernel": kernel} | ({"bias": kernel[-1]} if bias else {})
    return f"Conv{rank}D", name, source, config | {"activation": activation, "use_bias": bias}, arrays


def dense(name, source, shape, activation="linear"):
    return "Dense", name, source, {"units": shape[1], "activation": activation}, {"kernel": shape, "bias": shape[1]}


def norm(name, source, size):
    arrays = dict.fromkeys(("gamma", "beta", "moving_mean", "moving_variance"), size)
    return "BatchNormalization", name, source, {"epsilon": 1e-3, "scale": True, "center": True}, arrays


def pool(kind, name, source, size, stride, padding="same"):
    return f"{kind}Pooling2D", name, source, {"pool_size": [size] * 2, "strides": [stride] * 2, "padding": padding}, {}


def plain(kind, name, sources, **config):
    return kind, name, sources, config, {}


class _Quantiser:
    def __init__(self, config):
        self.config = config

    def get_config(self):
        return self.config

    def __call__(self, weights):
        half = 2 ** (self.config["bits"] - 1)
        step = 2.0 ** self.config["integer"] / half
        return SimpleNamespace(numpy=lambda: np.clip(np.round(weights / step), -half, half - 1) * step)


def qkeras_stand_in():
    """The little that hls4ml asks of QKeras, which needs TensorFlow. It quantises weights as quantized_bits does."""
    return SimpleNamespace(get_quantizer=lambda spec: type(spec["class_name"], (_Quantiser,), {})(spec["config"]))


def import_hls4ml():
    try:
        import hls4ml
    except ImportError:
        lacking("hls4ml (the dependency group hls4ml)")
    if not shutil.which("g++"):
        lacking("g++")
    return hls4ml


def generated_config(path, granularity, monkeypatch, **options):
    """What hls4ml writes for a model, with its weights read from the file instead of from Keras."""
    hls4ml = import_hls4ml()
    architecture, reader = hls4ml.converters.keras_v2_to_hls.__globals__["get_model_arch"]({"KerasH5": str(path)})
    monkeypatch.setattr(hls4ml.converters, "KerasModelReader", lambda model: reader)
    return hls4ml.utils.config_from_keras_model(architecture, granularity, **{"backend": "Vitis", **options})


def converted(path, hls_config, backend="Vitis", io_type="io_parallel"):
    """hls4ml's model. Compiling it writes the project to the folder `project` beside the file."""
    hls4ml = import_hls4ml()
    project = hls4ml.utils.config.create_config(str(path.parent / "project"), backend=backend, io_type=io_type)
    source = {"OnnxModel" if path.suffix == ".onnx" else "KerasH5": str(path)}
    convert = hls4ml.converters.onnx_to_hls if path.suffix == ".onnx" else hls4ml.converters.keras_v2_to_hls
    return convert(project | source | {"HLSConfig": hls_config})
