"""Convolutions, pools and branches in plain Python integers, on images as {(channel, row, column): code}."""

import itertools
from fractions import Fraction

from tests.support import oracle
from tests.support.oracle import add, assign, cast, frac, from_real, hit, stored


def places(shape):
    return itertools.product(*map(range, shape))


def window(layer, row, column):
    """Each cell's place in the window and in the image."""
    (down, across), (top, left) = layer["strides"], layer["pads"][:2]
    return [((i, j), (row * down + i - top, column * across + j - left)) for i, j in places(layer["kernel_shape"])]


def node(layer, j, taps, source, faults):
    """One sum over `taps`, which are (weight index, code) in hls4ml's numbering."""
    accum, result, factor, here = layer["accum"], layer["result"], layer["reuse_factor"], (faults, layer["name"])
    if layer["strategy"] == "resource":
        taps = [tap for start in range(factor) for tap in taps[start::factor]]
    bias = stored(layer, "bias", (j,), faults)
    acc = 0 if layer["bias_last"] else assign(bias, layer["bias"], accum)
    for at, x in taps:
        exact = hit(x, source, *here, "operand", at) * stored(layer, "weight", at, faults)
        product = hit(cast(exact, frac(source) + frac(layer["weight"]), accum), accum, *here, "product", at)
        acc = hit(cast(acc + product, frac(accum), accum), accum, *here, "accum", at)
    word = assign(acc, accum, result)
    return add(word, frac(result), bias, frac(layer["bias"]), result) if layer["bias_last"] else word


def convolution(layer, at, faults, source):
    (x, t), (filters, depth) = source, layer["reals"]["weight"].shape[:2]
    first = at[0] // (filters // layer["group"]) * depth
    cells = window(layer, *at[1:])
    taps = [((at[0], c, *cell), x.get((first + c, *place), 0)) for cell, place in cells for c in range(depth)]
    return node(layer, at[0], taps, t, faults)


def dense(layer, at, faults, source):
    x, t = source
    columns = {place: n for n, place in enumerate(sorted(x))}
    taps = [((at[0], columns[place]), x[place]) for place in sorted(x, key=lambda p: (*p[1:], p[0]))]
    return node(layer, at[0], taps, t, faults)


def cells_of(layer, at, x):
    cells = [x.get((at[0], *place)) for _, place in window(layer, *at[1:])]
    return [each or 0 for each in cells if each is not None or layer.get("count_include_pad")]


def max_pool(layer, at, _faults, source):
    return assign(
        assign(max(cells_of(layer, at, source[0])), source[1], layer["accum"]), layer["accum"], layer["result"]
    )


def average_pool(layer, at, _faults, source):
    acc, accum, cells = 0, layer["accum"], cells_of(layer, at, source[0])
    for each in cells:
        acc = add(acc, frac(accum), each, frac(source[1]), accum)
    return assign(int(Fraction(acc, len(cells))), accum, layer["result"])


def residual(layer, at, _faults, a, b):
    return add(a[0][at], frac(a[1]), b[0][at], frac(b[1]), layer["result"])


def concat(layer, at, _faults, a, b):
    x, t, at = (*a, at) if at in a[0] else (*b, (at[0] - max(a[0])[0] - 1, *at[1:]))
    return assign(x[at], t, layer["result"])


def batch_norm(layer, at, faults, source):
    scale, bias = (stored(layer, role, at[:1], faults) for role in ("scale", "bias"))
    product_frac = frac(source[1]) + frac(layer["scale"])
    return add(source[0][at] * scale, product_frac, bias, frac(layer["bias"]), layer["result"])


def leaky(layer, at, faults, source):
    slope = oracle.looked_up(layer, "param", 0, layer["alpha"], faults)
    word, bits = source[0][at], frac(source[1])
    return (
        cast(word, bits, layer["result"])
        if word > 0
        else cast(word * slope, bits + frac(layer["param"]), layer["result"])
    )


def clip(layer, at, _faults, source):
    value, (low, high) = source[0][at] * Fraction(2) ** -frac(source[1]), map(float, layer["reals"].values())
    if low <= value <= high:
        return assign(source[0][at], source[1], layer["result"])
    return from_real(low if value < low else high, layer["result"])


LAYERS = {
    "Conv": convolution,
    "Gemm": dense,
    "MaxPool": max_pool,
    "AveragePool": average_pool,
    "Add": residual,
    "Concat": concat,
    "BatchNormalization": batch_norm,
    "Relu": lambda layer, at, _, source: assign(max(source[0][at], 0), source[1], layer["result"]),
    "LeakyRelu": leaky,
    "Clip": clip,
}


def trace(source, layers, image, faults=()):
    """The words after each layer in row-major order, for one (channels, rows, columns) array."""
    first = {
        at: hit(from_real(float(image[at]), source), source, faults, "input", "result", at)
        for at in places(image.shape)
    }
    signals = {"input": (first, source)}
    for layer in layers:
        words, here = {}, (layer["result"], faults, layer["name"])
        for at in places(layer["shape"]):
            word = LAYERS[layer["kind"]](layer, at, faults, *(signals[name] for name in layer["sources"]))
            words[at] = hit(hit(word, *here, "channel", at[:1]), *here, "result", at)
        signals[layer["name"]] = words, layer["result"]
    return {name: list(words.values()) for name, (words, _) in signals.items()}
