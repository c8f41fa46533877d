"""SIMD vectors for Numba kernels.

A tile is a 2-D array with one row per signal and one column (lane) per input. `load` turns a row into a vector that
supports the integer operators, and stays in the tile's word size, where Numba's own arithmetic would widen every
step to 64 bits. LLVM maps the vectors onto whatever the processor has.

Tiles of float64 work too, with the arithmetic and comparisons but not the bitwise operators.

Each function here has a Python body, which defines it, and a compiled form. Compiled code checks no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

Lanes: TypeAlias = Any  # a vector in compiled code, a 1-D array in Python
Words: TypeAlias = NDArray[Any]  # int32, int64 or Python integers
Function = TypeVar("Function", bound=Callable[..., Any])

# Lanes by word size. 32- and 64-bit rows fill four AVX2 registers: enough independent work to hide a multiplier's
# latency. Rows of 16 and 8 bits, used only for counting, fill one and two.
_LANES = {8: 64, 16: 16, 32: 32, 64: 16}
TURNED_ROWS = 8
_CACHE_LINE = 64
_INDEX, _REAL = ir.IntType(32), ir.DoubleType()


def lane_count(lane: np.dtype[Any]) -> int:
    """The number of columns of a tile. Python integers take many, to spread the interpreter's cost."""
    return 256 if lane.hasobject else _LANES[8 * lane.itemsize]


def new_tile(rows: int, lane: np.dtype[Any], allocate: Callable[..., Words] = np.zeros) -> Words:
    """A tile whose rows start on cache lines."""
    width = lane_count(lane)
    padded = allocate(rows * width + _CACHE_LINE, lane)
    skip = -padded.ctypes.data % _CACHE_LINE // lane.itemsize
    return padded[skip : skip + rows * width].reshape(rows, width)


class _Vector(types.Type):
    def __init__(self, bits: int, count: int, *, real: bool = False) -> None:
        self.bits, self.count, self.real = bits, count, real
        super().__init__(f"Vector({count} x {'float' if real else 'int'}{bits})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        word = _REAL if vector.real else ir.IntType(vector.bits)
        super().__init__(manager, vector, ir.VectorType(word, vector.count))


def _row_of(tile: Any, *_: Any) -> _Vector:
    return _Vector(tile.dtype.bitwidth, _LANES[tile.dtype.bitwidth], real=isinstance(tile.dtype, types.Float))


def _scalar_of(words: Any, *_: Any) -> Any:
    real = words.real if isinstance(words, _Vector) else words.dtype == types.float64
    return types.float64 if real else types.int64


def _last_vector(*operands: Any) -> _Vector | None:
    return next((each for each in reversed(operands) if isinstance(each, _Vector)), None)


def _gathered(words: Any, indices: _Vector) -> _Vector:
    return _row_of(words) if words.dtype == types.float64 else indices


def _vector_or_word(*operands: Any) -> Any:
    return _last_vector(*operands) or types.int64


def _mask(*operands: Any) -> _Vector | None:
    vector = _last_vector(*operands)
    return vector and _Vector(1, vector.count)


def _is_real(kind: Any) -> bool:
    return bool(getattr(kind, "element", kind) == _REAL)


def _resize(builder: Any, value: Any, to: Any) -> Any:
    if _is_real(to):
        return value if _is_real(value.type) else builder.sitofp(value, to)
    old, new = (getattr(each, "element", each).width for each in (value.type, to))
    return value if old == new else builder.sext(value, to) if old < new else builder.trunc(value, to)


def _spread(builder: Any, value: Any, to: Any) -> Any:
    """`value` if it is a vector already; a scalar goes into every lane."""
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(ir.Constant(to, None), _resize(builder, value, to.element), _INDEX(0))
    return _pick(builder, first, [0] * to.count)


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    order = [_INDEX(lane) for lane in lanes]
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


def _compiled(
    result: Callable[..., Any], emit: Callable[..., Any], *forms: tuple[Any, ...]
) -> Callable[[Function], Function]:
    """Gives a function its compiled form: `result` types a call, and `emit(builder, type, *values)` builds it.

    An array reaches `emit` as a pointer to its data.
    """

    def register(function: Function) -> Function:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            plain = [
                context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            return emit(builder, context.get_value_type(signature.return_type), *plain)

        def accepts(*given: Any) -> Any:
            fits = any(all(map(isinstance, given, form)) for form in forms)
            return result(*given) if fits else None

        # Numba reads the arity off the signature, so *args will not do.
        typers = (lambda a: accepts(a), lambda a, b: accepts(a, b), lambda a, b, c: accepts(a, b, c))
        type_callable(function)(lambda _context: typers[len(forms[0]) - 1])
        for form in forms:
            lower_builtin(function, *form)(lower)
        return function

    return register


_V, _I, _F, _A = _Vector, types.Integer, types.Float, types.Array
_PAIRS = (_V, _V), (_V, _I), (_I, _V), (_V, _F), (_F, _V)


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    def on_vectors(builder: Any, result: Any, *values: Any) -> Any:
        kind = next((each.type for each in reversed(values) if isinstance(each.type, ir.VectorType)), None)
        if kind is None:
            return emit(builder, *values[:-2], *(_resize(builder, each, result) for each in values[-2:]))
        return emit(builder, *(_spread(builder, each, kind) for each in values))

    return on_vectors


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, "f" * _is_real(a.type) + instruction)(a, b)


for _name, _instruction in {
    "add": "add", "sub": "sub", "mul": "mul", "and_": "and_", "or_": "or_", "xor": "xor",
    "lshift": "shl", "rshift": "ashr",
}.items():  # fmt: skip
    _compiled(_last_vector, _lanewise(_arithmetic(_instruction)), *_PAIRS)(getattr(operator, _name))


def _compare(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: (builder.fcmp_ordered if _is_real(a.type) else builder.icmp_signed)(sign, a, b)


for _name, _sign in {"lt": "<", "gt": ">", "eq": "==", "ne": "!="}.items():
    _compiled(_mask, _lanewise(_compare(_sign)), *_PAIRS)(getattr(operator, _name))


def _row_pointer(builder: Any, data: Any, row: Any, vector: Any) -> Any:
    row = _resize(builder, row, cgutils.intp_t)
    return builder.bitcast(builder.gep(data, [builder.mul(row, row.type(vector.count))]), vector.as_pointer())


def _emit_lane_count(_builder: Any, result: Any, data: Any) -> Any:
    return result(_LANES[getattr(data.type.pointee, "width", 64)])


def _emit_store(builder: Any, nothing: Any, data: Any, row: Any, value: Any) -> Any:
    builder.store(value, _row_pointer(builder, data, row, value.type), align=2)
    return ir.Constant(nothing, None)


def _emit_element(builder: Any, result: Any, data: Any, index: Any) -> Any:
    return _resize(builder, builder.load(builder.gep(data, [_resize(builder, index, cgutils.intp_t)])), result)


def _emit_put(builder: Any, nothing: Any, data: Any, index: Any, value: Any) -> Any:
    builder.store(
        _resize(builder, value, data.type.pointee), builder.gep(data, [_resize(builder, index, cgutils.intp_t)])
    )
    return ir.Constant(nothing, None)


def _emit_gather(builder: Any, vector: Any, data: Any, indices: Any) -> Any:
    found = ir.Constant(vector, None)
    for lane in map(_INDEX, range(vector.count)):
        entry = _emit_element(builder, vector.element, data, builder.extract_element(indices, lane))
        found = builder.insert_element(found, entry, lane)
    return found


def _emit_transpose(builder: Any, nothing: Any, source: Any, starts: Any, target: Any) -> Any:
    """Eight short rows at a time go through three rounds of interleaving, which transposes them."""
    word, short = source.type.pointee, ir.VectorType(source.type.pointee, TURNED_ROWS)

    def address(data: Any, index: Any) -> Any:
        return builder.bitcast(builder.gep(data, [_resize(builder, index, cgutils.intp_t)]), short.as_pointer())

    # Each round swaps one bit of the row number with the same bit of the column number.
    for first in range(0, _LANES[word.width], TURNED_ROWS):
        rows = [
            builder.load(address(source, builder.extract_element(starts, _INDEX(first + n))), align=2)
            for n in range(TURNED_ROWS)
        ]
        for bit in 4, 2, 1:
            rows = [
                builder.shuffle_vector(
                    rows[n & ~bit],
                    rows[n | bit],
                    ir.Constant(
                        ir.VectorType(_INDEX, TURNED_ROWS),
                        [_INDEX(k & ~bit | n & bit | (TURNED_ROWS if k & bit else 0)) for k in range(TURNED_ROWS)],
                    ),
                )
                for n in range(TURNED_ROWS)
            ]
        for n, row in enumerate(rows):
            builder.store(row, address(target, _INDEX(n * _LANES[word.width] + first)), align=2)
    return ir.Constant(nothing, None)


def _emit_low_half(builder: Any, vector: Any, value: Any) -> Any:
    if _is_real(vector):
        return value
    return _resize(builder, _resize(builder, value, ir.VectorType(_INDEX, vector.count)), vector)


def _emit_dot_pairs(builder: Any, vector: Any, a: Any, b: Any) -> Any:
    # LLVM recognises this shape as one multiply-add instruction (pmaddwd on x86).
    words, count = ir.VectorType(_INDEX, vector.count), 2 * vector.count
    halves = (
        builder.bitcast(_spread(builder, _resize(builder, each, kind), words), ir.VectorType(ir.IntType(16), count))
        for each, kind in ((a, words), (b, _INDEX))
    )
    products = builder.mul(*(builder.sext(each, ir.VectorType(_INDEX, count)) for each in halves))
    return _resize(builder, builder.add(*(_pick(builder, products, range(k, count, 2)) for k in (0, 1))), vector)


def _emit_keep_rolled(builder: Any, nothing: Any, _tile: Any) -> Any:
    slot = cgutils.alloca_once(builder, ir.IntType(8))
    slot.align = _CACHE_LINE
    builder.asm(ir.FunctionType(ir.VoidType(), [slot.type]), "", "r", [slot], side_effect=True)
    return ir.Constant(nothing, None)


def _emit_lane_bits(builder: Any, word: Any, condition: Any) -> Any:
    return builder.zext(builder.bitcast(condition, ir.IntType(condition.type.count)), word)


def _reduce(operation: str) -> Callable[..., Any]:
    def emit(builder: Any, result: Any, value: Any) -> Any:
        kind = value.type
        if _is_real(kind):  # Halving fixes the order of the additions, and so the last bit, on every processor.
            while (half := value.type.count // 2) > 0:
                a, b = (_pick(builder, value, range(k, k + half)) for k in (0, half))
                value = builder.fadd(a, b) if operation == "add" else _choose(">")(builder, None, a, b)
            return builder.extract_element(value, _INDEX(0))
        name = f"llvm.vector.reduce.{operation}.v{kind.count}i{kind.element.width}"
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind.element, [kind]), name)
        return _resize(builder, builder.call(function, [value]), result)

    return emit


def _choose(sign: str) -> Callable[..., Any]:
    return _lanewise(lambda builder, a, b: builder.select(_compare(sign)(builder, a, b), a, b))


@_compiled(_row_of, lambda b, vector, data, row: b.load(_row_pointer(b, data, row, vector), align=2), (_A, _I))
def load(tile: Words, row: int) -> Lanes:
    """One row of a tile."""
    return tile[row].copy()


@_compiled(lambda *_: types.none, _emit_store, (_A, _I, _V))
def store(tile: Words, row: int, value: Lanes) -> None:
    """Writes one row of a tile."""
    tile[row] = value


@_compiled(_row_of, lambda b, vector, _data, value: _spread(b, value, vector), (_A, _I), (_A, _F))
def splat(tile: Words, value: float) -> Lanes:
    """A row for `tile` with `value` in every lane."""
    return np.full(tile.shape[1], value, tile.dtype)


@_compiled(lambda _: types.int64, _emit_lane_count, (_A,))
def lanes_of(tile: Words) -> int:
    """The number of lanes, as a constant that loops can be unrolled over."""
    return int(tile.shape[1])


@_compiled(_row_of, lambda _b, vector, _data: vector([vector.element(n) for n in range(vector.count)]), (_A,))
def lane_numbers(tile: Words) -> Lanes:
    """A row for `tile` that counts 0, 1, 2, ..."""
    return np.arange(tile.shape[1]).astype(tile.dtype)


@_compiled(_scalar_of, _emit_element, (_A, _I))
def element(words: Words, index: int) -> Any:
    """The word at a flat, non-negative index, without the cost of Numba's test for a negative one."""
    return words.flat[index]


@_compiled(lambda *_: types.none, _emit_put, (_A, _I, _I), (_A, _I, _F))
def put(words: Words, index: int, value: float) -> None:
    """Writes the word at a flat, non-negative index."""
    words.flat[index] = value


@_compiled(_gathered, _emit_gather, (_A, _V))
def gather(words: Words, indices: Lanes) -> Lanes:
    """The word at each lane's flat index."""
    return words.take(indices.astype(np.intp))


@_compiled(lambda *_: types.none, _emit_transpose, (_A, _V, _A))
def turn(source: Words, starts: Lanes, tile: Words) -> None:
    """Fills the first `TURNED_ROWS` rows of `tile`, each lane with the words from its flat index in `starts` on."""
    for row in range(TURNED_ROWS):
        tile[row] = gather(source, starts + row)


@_compiled(_vector_or_word, _lanewise(ir.IRBuilder.select), *((_V, *pair) for pair in _PAIRS), (types.Boolean, _I, _I))
def where(condition: Lanes, if_true: Lanes, if_false: Lanes) -> Lanes:
    """Per lane, one of two values: at least one a vector, or under a plain condition, two integers."""
    return np.where(condition, if_true, if_false)


@_compiled(_vector_or_word, _choose("<"), *_PAIRS, (_I, _I))
def minimum(a: Lanes, b: Lanes) -> Lanes:
    """Per lane, the smaller value."""
    return np.minimum(a, b)


@_compiled(_vector_or_word, _choose(">"), *_PAIRS, (_I, _I))
def maximum(a: Lanes, b: Lanes) -> Lanes:
    """Per lane, the larger value."""
    return np.maximum(a, b)


@_compiled(_last_vector, _emit_low_half, (_V,))
def within_32_bits(value: Lanes) -> Lanes:
    """`value`, with the promise that it fits int32, which makes a 64-bit multiplication much cheaper."""
    return value


@_compiled(_last_vector, _emit_dot_pairs, (_V, _I))
def dot_pairs(a: Lanes, b: int) -> Lanes:
    """Two multiplications and their sum: each operand holds a pair of signed 16-bit words in its low 32 bits."""
    low_a, high_a, low_b, high_b = (
        ((each >> shift) + 0x8000 & 0xFFFF) - 0x8000 for each in (a, b) for shift in (0, 16)
    )
    return low_a * low_b + high_a * high_b


@_compiled(lambda _: types.boolean, _reduce("or"), (_V,))
def any_lane(condition: Lanes) -> bool:
    """Whether a comparison holds in any lane."""
    return bool(condition.any())


@_compiled(lambda _: types.int64, _emit_lane_bits, (_V,))
def lane_bits(condition: Lanes) -> int:
    """A comparison as a word, with lane 0 as its lowest bit."""
    return sum(1 << int(lane) for lane in np.flatnonzero(condition))


@_compiled(lambda _: types.int64, lambda builder, _word, bits: builder.cttz(bits, cgutils.true_bit), (_I,))
def lowest_bit(bits: int) -> int:
    """The place of the lowest 1 in a word that is not 0."""
    return (bits & -bits).bit_length() - 1


@_compiled(_scalar_of, _reduce("add"), (_V,))
def total(value: Lanes) -> Any:
    """The sum of the lanes, which must fit one lane."""
    return value.sum()


@_compiled(_scalar_of, _reduce("smax"), (_V,))
def highest(value: Lanes) -> Any:
    """The largest lane."""
    return value.max()


@_compiled(lambda _: types.none, _emit_keep_rolled, (_A,))
def keep_rolled(tile: Words) -> None:
    """Does nothing, where LLVM cannot see it. For a loop that already uses every vector register.

    LLVM would unroll that loop and spill its sums, and to unaligned slots at that: one that straddles a page halves the
    speed. This stops the unrolling, and aligns the function's stack.
    """
