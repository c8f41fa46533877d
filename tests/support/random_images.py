"""Seeded random convolutional networks with branches, for the product and for the oracle."""

import random
from dataclasses import dataclass

import numpy as np

import hwfault as hw
from tests.support import image_oracle, oracle
from tests.support.onnx_files import save_model
from tests.support.random_networks import WIDTHS, Case

ATTRIBUTES = "kernel_shape", "strides", "pads", "group", "count_include_pad", "axis", "alpha", "epsilon", "transB"
KINDS = [*image_oracle.LAYERS.keys() - {"Gemm"}]


@dataclass
class ImageCase(Case):
    def expected(self, faults=()):
        traces = [image_oracle.trace(self.source, self.layers, image, faults) for image in self.x]
        return {name: [each[name] for each in traces] for name in traces[0]}


def random_image_case(seed, folder, widths, inputs):
    pick, rng = random.Random(seed), np.random.default_rng(seed)
    lossless = seed % 3 == 0  # so that changes travel far, through sums that may be taken in any order

    def some_type():
        overflow = oracle.OVERFLOWS[seed % 5] if pick.random() < 0.8 else pick.choice(oracle.OVERFLOWS)
        signed = pick.random() < 0.9 or overflow == "WRAP_SM"
        width = pick.randint(*WIDTHS[widths]) + 2 * (widths == "narrow")
        return oracle.Type(width, pick.choice([1, 2, 3, 3, 4]), signed, pick.choice(oracle.ROUNDINGS), overflow)

    def reals(*shape):
        return rng.normal(0, 0.8, shape).astype(np.float32)

    def windowed(channels, size):
        kernel, strides = [pick.randint(1, min(n, 3)) for n in size], [pick.choice([1, 1, 2]) for _ in size]
        pads = [pick.randrange(n) for n in kernel * 2]
        size = [(size[a] + pads[a] + pads[a + 2] - kernel[a]) // strides[a] + 1 for a in (0, 1)]
        return {"kernel_shape": kernel, "strides": strides, "pads": pads, "shape": (channels, *size)}

    def sums(source, *shape):
        weight, taps = some_type(), int(np.prod(shape[1:]))
        bits = oracle.frac(source) + oracle.frac(weight)
        return {
            "reals": {"weight": reals(*shape), "bias": reals(shape[0])},
            "weight": weight,
            "bias": some_type(),
            "accum": oracle.Type(bits + 12, 12) if lossless and 0 <= bits < 50 else some_type(),
            "strategy": pick.choice(["latency", "resource"]),
            "reuse_factor": pick.choice([n for n in range(1, taps + 1) if taps % n == 0]),
            "bias_last": pick.random() < 0.15,
        }

    def settings(kind, last):
        channels, *size = last["shape"]
        twin = pick.choice([each for each in layers if each["shape"] == last["shape"]])
        if kind == "Conv":
            group = pick.choice([1, 1, channels])
            made = windowed(group * pick.randint(1, 4 if group == 1 else 2), size) | {"group": group}
            return made | sums(last["result"], made["shape"][0], channels // group, *made["kernel_shape"])
        if kind == "Gemm":
            return {"transB": 1, "shape": (3,)} | sums(last["result"], 3, int(np.prod(last["shape"])))
        if kind.endswith("Pool"):
            counting = {"count_include_pad": pick.randrange(2)} if kind == "AveragePool" else {}
            return windowed(channels, size) | counting | {"accum": some_type()}
        if kind == "BatchNormalization":
            constants = {"scale": reals(channels), "bias": reals(channels), "m": [0] * channels, "v": [1] * channels}
            return {"reals": constants, "scale": some_type(), "bias": some_type(), "epsilon": 0.0}
        return {
            "Add": {"sources": [last["name"], twin["name"]]},
            "Concat": {"sources": [twin["name"], last["name"]], "axis": 1, "shape": (2 * channels, *size)},
            "LeakyRelu": {"alpha": float(reals(1)[0]), "param": some_type()},
            "Clip": {"reals": dict(zip(("low", "high"), np.sort(2 * reals(2)), strict=True))},
        }.get(kind, {})

    shape = pick.randint(1, 3), pick.randint(1, 4), pick.randint(2, 4)
    layers = [{"name": "input", "shape": shape, "result": some_type()}]
    kinds = ["Conv", *pick.choices([*sorted(KINDS), "Conv", "Conv"], k=3), *["Gemm"] * (seed % 4 > 0)]
    nodes, constants = [], {}
    for number, kind in enumerate(kinds):
        last, name = layers[-1], f"n{number}"
        layer = {"kind": kind, "name": name, "sources": [last["name"]], "shape": last["shape"], "result": some_type()}
        layers.append(layer := layer | settings(kind, last))
        operands = ["x" if each == "input" else each for each in layer["sources"]]
        if kind == "Gemm":
            nodes.append(("Flatten", operands, "flat"))
            operands = ["flat"]
        constants |= (own := {f"{name}.{role}": values for role, values in layer.get("reals", {}).items()})
        nodes.append((kind, [*operands, *own], name, name, {key: layer[key] for key in ATTRIBUTES if key in layer}))

    def typed(layer):
        kept = layer.keys() - {*ATTRIBUTES, "kind", "name", "sources", "shape", "reals"}
        return {key: hw.Format(*layer[key]) if isinstance(layer[key], oracle.Type) else layer[key] for key in kept}

    path = save_model(folder / f"{seed}.onnx", nodes, constants, [1, *shape], [layers[-1]["name"]])
    network = hw.load(path, types={each["name"]: typed(each) for each in layers}, allow_input_overflow=True)
    x = rng.normal(0, 1.2, (inputs, *shape)) * (rng.random((inputs, *shape)) < 0.85)
    return ImageCase(layers[0]["result"], layers[1:], x, network)
