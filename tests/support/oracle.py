"""The arithmetic and the faults in plain Python integers. It imports nothing from the product.

A format is a tuple `Type`. A network is an input `Type` and a list of dicts, as `random_networks` makes them.
"""

import ctypes.util
import math
import struct
from collections import namedtuple
from fractions import Fraction

Type = namedtuple("Type", "width int_bits signed rounding overflow", defaults=(True, "TRN", "WRAP"))
# The role "operand" is the signal on a weight's connection.
Fault = namedtuple("Fault", "layer role index keep flip gain offset", defaults=(-1, 0, 1, 0))

ROUNDINGS = "TRN", "TRN_ZERO", "RND", "RND_ZERO", "RND_MIN_INF", "RND_INF", "RND_CONV"
OVERFLOWS = "WRAP", "SAT", "SAT_ZERO", "SAT_SYM", "WRAP_SM"


def frac(t):
    return t.width - t.int_bits


def limits(t):
    return (-(2 ** (t.width - 1)), 2 ** (t.width - 1) - 1) if t.signed else (0, 2**t.width - 1)


def from_bits(bits, t):
    bits %= 2**t.width
    return bits - 2**t.width if bits > limits(t)[1] else bits


def rounded(numerator, denominator, mode):
    floor, rest = divmod(numerator, denominator)
    if mode == "TRN" or rest == 0:
        return floor
    if mode == "TRN_ZERO":
        return floor + (numerator < 0)
    if 2 * rest != denominator:
        return floor + (2 * rest > denominator)
    up = {"RND": True, "RND_MIN_INF": False, "RND_ZERO": numerator < 0, "RND_INF": numerator > 0, "RND_CONV": floor % 2}
    return floor + up[mode]


def cast_ratio(numerator, denominator, t):
    """The code for numerator / denominator least significant bits."""
    code, (low, high) = rounded(numerator, denominator, t.rounding), limits(t)
    if t.overflow == "SAT_SYM" and t.signed and t.width > 1:
        low += 1
    if low <= code <= high:
        return code
    if t.overflow in ("SAT", "SAT_SYM"):
        return low if code < low else high
    if t.overflow == "SAT_ZERO":
        return 0
    wrapped = from_bits(code, t)
    if t.overflow == "WRAP_SM" and (wrapped < 0) != (numerator // denominator // 2**t.width % 2):
        return -wrapped - 1
    return wrapped


def cast(raw, frac_bits, t):
    shift = frac(t) - frac_bits
    return cast_ratio(raw * 2 ** max(shift, 0), 2 ** max(-shift, 0), t)


def assign(raw, source, t):
    return raw if source == t else cast(raw, frac(source), t)


def from_real(value, t):
    if math.isinf(value):
        value = 2**1024 if value > 0 else -(2**1024)
    return cast_ratio(*(Fraction(value) * Fraction(2) ** frac(t)).as_integer_ratio(), t)


def from_text(value, t):
    return from_real(float("%.*f" % (max(frac(t), 0), value)), t)  # noqa: UP031


def single(value):
    return struct.unpack("f", struct.pack("f", value))[0]


def c_function(name):
    function = getattr(ctypes.CDLL(ctypes.util.find_library("m")), name)
    function.argtypes, function.restype = [ctypes.c_float], ctypes.c_float
    return function


expf, tanhf = c_function("expf"), c_function("tanhf")


def hit(word, t, faults, layer, role, index):
    own, ones = [fault for fault in faults if fault[:3] == (layer, role, index)], 2**t.width - 1
    for forced_bits in ("none", "some", "all") if own else ():
        for fault in (each for each in own if {ones: "none", 0: "all"}.get(each.keep & ones, "some") == forced_bits):
            word = from_bits(word & fault.keep ^ fault.flip, t)
            if (fault.gain, fault.offset) != (1, 0):
                word = cast_ratio(*(word * fault.gain + fault.offset * 2.0 ** frac(t)).as_integer_ratio(), t)
    return word


def stored(layer, role, index, faults):
    codes = layer.setdefault("codes", {})
    if (role, index) not in codes:
        codes[role, index] = from_text(float(layer["reals"][role][index]), layer[role])
    return hit(codes[role, index], layer[role], faults, layer["name"], role, index)


def dense(layer, x, source, faults):
    accum, result, factor = layer["accum"], layer["result"], layer["reuse_factor"]
    order = range(len(x))
    if layer["strategy"] == "resource" and factor <= len(x):
        order = [i for start in range(factor) for i in range(start, len(x), factor)]
    for j in range(len(layer["reals"]["weight"])):
        bias = stored(layer, "bias", (j,), faults) if "bias" in layer["reals"] else None
        acc = 0 if bias is None or layer["bias_last"] else assign(bias, layer["bias"], accum)
        for i in order:
            here = faults, layer["name"]
            exact = hit(x[i], source, *here, "operand", (j, i)) * stored(layer, "weight", (j, i), faults)
            product = hit(cast(exact, frac(source) + frac(layer["weight"]), accum), accum, *here, "product", (j, i))
            acc = hit(cast(acc + product, frac(accum), accum), accum, *here, "accum", (j, i))
        word = assign(acc, accum, result)
        yield (
            word
            if bias is None or not layer["bias_last"]
            else add(word, frac(result), bias, frac(layer["bias"]), result)
        )


def add(a, a_frac, b, b_frac, t):
    common = max(a_frac, b_frac)
    return cast(a * 2 ** (common - a_frac) + b * 2 ** (common - b_frac), common, t)


def batch_norm(layer, x, source, faults):
    for j, word in enumerate(x):
        scale, bias = stored(layer, "scale", (j,), faults), stored(layer, "bias", (j,), faults)
        yield add(word * scale, frac(source) + frac(layer["scale"]), bias, frac(layer["bias"]), layer["result"])


def relu(layer, x, source, _faults):
    return [assign(max(word, 0), source, layer["result"]) for word in x]


def table(layer, x, source, faults):
    size, span = layer["table_size"], 16 if layer["kind"] == "Sigmoid" else 8
    for word in x:
        k = min(max(math.trunc(word * Fraction(2) ** -frac(source) * size / span) + size // 2, 0), size - 1)
        point = span * (k - size / 2) / size
        entry = single(1 / single(1 + expf(-point))) if span == 16 else tanhf(point)
        yield assign(looked_up(layer, "table", k, entry, faults), layer["table"], layer["result"])


def piecewise(layer, x, source, _faults):
    for word in x:
        size = abs(word) * Fraction(2) ** -frac(source)
        if size < 1:
            upper = size / 4 + Fraction(1, 2)
        elif size < Fraction(7, 3):
            upper = size / 8 + Fraction(5, 8)
        else:
            upper = size / 32 + Fraction(27, 32) if size < 5 else Fraction(1)
        yield from_real(1 - upper if word < 0 else upper, layer["result"])


def looked_up(layer, role, address, entry, faults):
    return hit(from_real(entry, layer[role]), layer[role], faults, layer["name"], role, (address,))


def by_top_bits(layer, role, word, t, function, faults):
    entries = layer[f"{role}_size"]
    top = word // (2**t.width // entries)
    return looked_up(
        layer, role, top % entries, function(single(top * (2**t.width // entries) * 2.0 ** -frac(t))), faults
    )


def softmax(layer, x, source, faults):
    accum, norm, inv_inp = layer["accum"], layer["inp_norm"], layer["inv_inp"]

    def tree(words):
        if len(words) == 1:
            return words[0]
        left = 2 ** ((len(words) - 1).bit_length() - 1)
        return cast(tree(words[:left]) + tree(words[left:]), frac(accum), accum)

    distances = [cast(max(x) - word, frac(source), norm) for word in x]
    entries = [by_top_bits(layer, "exp_table", d, norm, lambda v: expf(-v), faults) for d in distances]
    exps = [assign(each, layer["exp_table"], accum) for each in entries]
    whole = assign(tree(exps), accum, inv_inp)
    inverse = by_top_bits(layer, "inv_table", whole, inv_inp, lambda v: single(1 / v) if v else math.inf, faults)
    return [cast(each * inverse, frac(accum) + frac(layer["inv_table"]), layer["result"]) for each in exps]


LAYERS = {
    "Gemm": dense,
    "BatchNormalization": batch_norm,
    "Relu": relu,
    "Sigmoid": table,
    "Tanh": table,
    "Piecewise": piecewise,
    "Softmax": softmax,
}


def trace(source, layers, reals, faults=()):
    """The words after each layer, for one input."""
    words = {"input": [hit(from_real(v, source), source, faults, "input", "result", (i,)) for i, v in enumerate(reals)]}
    x = words["input"]
    for layer in layers:
        x, source = LAYERS[layer["kind"]](layer, x, source, faults), layer["result"]
        x = words[layer["name"]] = [hit(v, source, faults, layer["name"], "result", (j,)) for j, v in enumerate(x)]
    return words
