"""The format "auto": a word that loses nothing, as wide as hls4ml 1.3.0 infers it."""

from collections.abc import Mapping, Sequence
from typing import Any

from fpga_models.arithmetic.format import Format
from fpga_models.errors import InputError
from fpga_models.network.layers.base import Layer
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.limiters import Clip, LeakyReLU
from fpga_models.network.layers.pointwise import ONE, BatchNorm, ReLU
from fpga_models.network.layers.windows import Add, AveragePool, Concat, Pool
from hwfault.importers.graph import FloatLayer

AUTO = "auto"
_Bits = tuple[int, int, bool]  # integer bits, fraction bits and signedness, with no limit on the width


def lossless_roles(kind: type[Layer]) -> tuple[str, ...]:
    """The roles that can be "auto"."""
    if issubclass(kind, Dense | Pool):
        return "accum", "result"
    return ("result",) if issubclass(kind, BatchNorm | Add | Concat | ReLU | LeakyReLU) or kind is Clip else ()


def lossless(
    layer: FloatLayer, role: str, sources: Sequence[Format], formats: Mapping[str, Any], limit: Format | None = None
) -> Format:
    """The format of one role, from those of the layer's sources and parameters.

    A word that grows gets no more bits than `limit`, and no more integer bits, as under hls4ml's `maximum`.
    """
    kind, (x, *others) = layer.kind, map(_bits, sources)
    if role not in lossless_roles(kind):
        raise InputError("it cannot be 'auto'; give a format")
    own = {key: _bits(formats[key] if key in layer.reals else ONE) for key in ("weight", "scale", "bias", "param")}
    if issubclass(kind, Dense):
        int_bits, frac_bits, signed = _product(x, own["weight"])
        bits = _sum((int_bits + (layer.taps - 1).bit_length(), frac_bits, signed), own["bias"])
    elif issubclass(kind, BatchNorm):
        bits = _sum(_product(x, own["scale"]), own["bias"])
    elif kind is Add:
        bits = _sum(x, *others)
    elif kind is LeakyReLU:
        bits = _union(x, _product(x, own["param"]))
    elif kind is AveragePool and role == "accum":
        growth = (layer.taps - 1).bit_length()
        bits = x[0] + growth, x[1] + growth, x[2]
    elif len(set(sources)) == 1 and kind is not Clip:
        return sources[0]
    else:
        limits = (layer.structure.get(end) for end in ("low", "high"))
        bits = _union(x, *others, *(_holding(each) for each in limits if each))
    if limit:
        int_bits = min(bits[0], limit.int_bits)
        bits = int_bits, min(bits[0] + bits[1], limit.width) - int_bits, bits[2]
    if (width := bits[0] + bits[1]) > 63 + bits[2]:
        raise InputError(f"a word that loses nothing would have {width} bits; give it, or one before it, a format")
    return Format(width, bits[0], bits[2])


def _bits(fmt: Format) -> _Bits:
    return fmt.int_bits, fmt.frac_bits, fmt.signed


def _holding(value: float) -> _Bits:
    code, unit = float(value).as_integer_ratio()
    frac_bits = unit.bit_length() - 1
    return abs(code).bit_length() + (code < 0) - frac_bits, frac_bits, code < 0


def _product(a: _Bits, b: _Bits) -> _Bits:
    return a[0] + b[0], a[1] + b[1], a[2] or b[2]


def _union(*words: _Bits) -> _Bits:
    signed = any(each[2] for each in words)
    return max(each[0] + (signed and not each[2]) for each in words), max(each[1] for each in words), signed


def _sum(*terms: _Bits) -> _Bits:
    int_bits, frac_bits, signed = _union(*terms)
    return int_bits + 1, frac_bits, signed
