"""Sums of truncated products, at one instruction per product instead of three.

A float between 2**23 and 2**24 times some unit is a whole number of units, and a fused multiply-add rounds only once.
So while the processor rounds downward, `sum + x * w` adds exactly `floor(x * w / unit)` units. The low bits of the
float count them. Lanes of 32 bits hold the bits of a float32, and those of 64 bits a float64's.

Most of these functions have compiled forms only, which are right only where `can_floor` says so.
"""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target

from fpga_models.compiler import llvm
from fpga_models.compiler.lanes import Lanes, Words
from fpga_models.compiler.llvm import A, N, V, compiled

_WORD = ir.IntType(32)
_ROUNDING_BITS, _DOWNWARD = 3 << 13, 1 << 13  # in x86's MXCSR


def can_floor(lane: np.dtype[Any], peak: int, right: int) -> bool:
    """Whether these functions are exact here, for operands and sums up to `peak` and a unit of `2**right`."""
    return not lane.hasobject and _has_fma() and peak < 1 << _real(8 * lane.itemsize)[1] - 1 and right < 64


@functools.cache
def _has_fma() -> bool:
    return "+fma" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def _real(bits: int) -> tuple[Any, int, int]:
    """The float of this size, the bits of its fraction, and its exponent's bias."""
    return (ir.FloatType(), 23, 127) if bits == 32 else (ir.DoubleType(), 52, 1023)


def _middle(builder: Any, vector: Any, _tile: Any, right: Any) -> Any:
    _, fraction, bias = _real(vector.element.width)
    lowest = vector.element(bias + fraction << fraction | 1 << fraction - 1)
    exponent = builder.shl(llvm.resize(builder, right, vector.element), vector.element(fraction))
    return llvm.spread(builder, builder.add(lowest, exponent), vector)


def _reals(vector: Any) -> Any:
    return ir.VectorType(_real(vector.element.width)[0], vector.count)


def _convert(builder: Any, vector: Any, value: Any) -> Any:
    if vector.element.width == 32:
        return builder.bitcast(builder.sitofp(value, _reals(vector)), vector)
    middle = _middle(builder, vector, None, _WORD(0))  # AVX2 cannot convert 64-bit integers.
    parts = (builder.bitcast(each, _reals(vector)) for each in (builder.add(value, middle), middle))
    return builder.bitcast(builder.fsub(*parts), vector)


def _multiply_add(builder: Any, vector: Any, acc: Any, x: Any, weight: Any) -> Any:
    reals, name = _reals(vector), f"llvm.{'fma' if _has_fma() else 'fmuladd'}.v{vector.count}f{vector.element.width}"
    fused = cgutils.get_or_insert_function(builder.module, ir.FunctionType(reals, [reals] * 3), name)
    operands = [builder.bitcast(llvm.spread(builder, each, vector), reals) for each in (x, weight, acc)]
    return builder.bitcast(builder.call(fused, operands), vector)


def _control(builder: Any, instruction: str, word: Any) -> Any:
    """Reads or writes MXCSR. No load or store moves across this, and so no sum that lies between the two."""
    slot = cgutils.alloca_once(builder, _WORD)
    builder.store(llvm.resize(builder, word, _WORD), slot)
    if _has_fma():
        kind = ir.FunctionType(ir.VoidType(), [slot.type])
        builder.asm(kind, "", "r,~{memory}", [slot], side_effect=True)
        builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.sse.{instruction}"), [slot])
        builder.asm(kind, "", "r,~{memory}", [slot], side_effect=True)
    return builder.load(slot)


def _round_downward(builder: Any, result: Any, _tile: Any) -> Any:
    before = _control(builder, "stmxcsr", _WORD(0))
    _control(builder, "ldmxcsr", builder.or_(builder.and_(before, _WORD(~_ROUNDING_BITS)), _WORD(_DOWNWARD)))
    return builder.zext(before, result)


@compiled(lambda _: types.int64, _round_downward, (A,))
def round_downward(tile: Words) -> Any:
    """Makes this thread's floats round downward. Returns what `restore_rounding` needs."""


@compiled(lambda _: types.int32, lambda builder, _result, before: _control(builder, "ldmxcsr", before), (N,))
def restore_rounding(before: int) -> Any:
    """Undoes `round_downward`."""


@compiled(llvm.last_vector, _convert, (V,))
def float_bits(words: Words) -> Lanes:
    """The bits of each word as a float of the same size."""
    return words.astype(f"f{words.itemsize}").view(words.dtype)


@compiled(llvm.row_of, _middle, (A, N))
def empty_sum(tile: Words, right: int) -> Lanes:
    """The sum of no products. Subtracting it from a later sum gives the integer."""


@compiled(llvm.last_vector, _multiply_add, (V, V, N))
def add_floored(acc: Lanes, x: Lanes, weight: int) -> Lanes:
    """Adds `x * weight >> right`, both given as `float_bits`, to a sum that began as `empty_sum(tile, right)`."""
