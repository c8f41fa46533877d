"""A vector type for Numba, its operators, and the LLVM code behind each function of `lanes`."""

import operator
from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

Function = TypeVar("Function", bound=Callable[..., Any])

# Lanes by word size. 32- and 64-bit rows fill four AVX2 registers: enough independent work to hide a multiplier's
# latency. Rows of 16 and 8 bits, used only for counting, fill one and two.
LANES = {8: 64, 16: 16, 32: 32, 64: 16}
TURNED_ROWS = 8
CACHE_LINE = 64
_INDEX, _REAL = ir.IntType(32), ir.DoubleType()


class Vector(types.Type):
    def __init__(self, bits: int, count: int, *, real: bool = False) -> None:
        self.bits, self.count, self.real = bits, count, real
        super().__init__(f"Vector({count} x {'float' if real else 'int'}{bits})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        word = _REAL if vector.real else ir.IntType(vector.bits)
        super().__init__(manager, vector, ir.VectorType(word, vector.count))


def row_of(tile: Any, *_: Any) -> Vector:
    return Vector(tile.dtype.bitwidth, LANES[tile.dtype.bitwidth], real=isinstance(tile.dtype, types.Float))


def scalar_of(words: Any, *_: Any) -> Any:
    real = words.real if isinstance(words, Vector) else words.dtype == types.float64
    return types.float64 if real else types.int64


def last_vector(*operands: Any) -> Vector | None:
    return next((each for each in reversed(operands) if isinstance(each, Vector)), None)


def gathered(words: Any, indices: Vector) -> Vector:
    return row_of(words) if words.dtype == types.float64 else indices


def vector_or_word(*operands: Any) -> Any:
    return last_vector(*operands) or types.int64


def _mask(*operands: Any) -> Vector | None:
    vector = last_vector(*operands)
    return vector and Vector(1, vector.count)


def _is_real(kind: Any) -> bool:
    return bool(getattr(kind, "element", kind) == _REAL)


def resize(builder: Any, value: Any, to: Any) -> Any:
    if _is_real(to):
        return value if _is_real(value.type) else builder.sitofp(value, to)
    old, new = (getattr(each, "element", each).width for each in (value.type, to))
    return value if old == new else builder.sext(value, to) if old < new else builder.trunc(value, to)


def spread(builder: Any, value: Any, to: Any) -> Any:
    """`value` if it is a vector already; a scalar goes into every lane."""
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(ir.Constant(to, None), resize(builder, value, to.element), _INDEX(0))
    return _pick(builder, first, [0] * to.count)


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    order = [_INDEX(lane) for lane in lanes]
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


def compiled(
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


V, N, R, A = Vector, types.Integer, types.Float, types.Array  # the kinds of argument
PAIRS = (V, V), (V, N), (N, V), (V, R), (R, V)


def lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    def on_vectors(builder: Any, result: Any, *values: Any) -> Any:
        kind = next((each.type for each in reversed(values) if isinstance(each.type, ir.VectorType)), None)
        if kind is None:
            return emit(builder, *values[:-2], *(resize(builder, each, result) for each in values[-2:]))
        return emit(builder, *(spread(builder, each, kind) for each in values))

    return on_vectors


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, "f" * _is_real(a.type) + instruction)(a, b)


for _name, _instruction in {
    "add": "add", "sub": "sub", "mul": "mul", "and_": "and_", "or_": "or_", "xor": "xor",
    "lshift": "shl", "rshift": "ashr",
}.items():  # fmt: skip
    compiled(last_vector, lanewise(_arithmetic(_instruction)), *PAIRS)(getattr(operator, _name))


def _compare(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: (builder.fcmp_ordered if _is_real(a.type) else builder.icmp_signed)(sign, a, b)


for _name, _sign in {"lt": "<", "gt": ">", "eq": "==", "ne": "!="}.items():
    compiled(_mask, lanewise(_compare(_sign)), *PAIRS)(getattr(operator, _name))


def row_pointer(builder: Any, data: Any, row: Any, vector: Any) -> Any:
    row = resize(builder, row, cgutils.intp_t)
    return builder.bitcast(builder.gep(data, [builder.mul(row, row.type(vector.count))]), vector.as_pointer())


def lane_count(_builder: Any, result: Any, data: Any) -> Any:
    return result(LANES[getattr(data.type.pointee, "width", 64)])


def store(builder: Any, nothing: Any, data: Any, row: Any, value: Any) -> Any:
    builder.store(value, row_pointer(builder, data, row, value.type), align=2)
    return ir.Constant(nothing, None)


def element(builder: Any, result: Any, data: Any, index: Any) -> Any:
    return resize(builder, builder.load(builder.gep(data, [resize(builder, index, cgutils.intp_t)])), result)


def put(builder: Any, nothing: Any, data: Any, index: Any, value: Any) -> Any:
    builder.store(
        resize(builder, value, data.type.pointee), builder.gep(data, [resize(builder, index, cgutils.intp_t)])
    )
    return ir.Constant(nothing, None)


def gather(builder: Any, vector: Any, data: Any, indices: Any) -> Any:
    found = ir.Constant(vector, None)
    for lane in map(_INDEX, range(vector.count)):
        entry = element(builder, vector.element, data, builder.extract_element(indices, lane))
        found = builder.insert_element(found, entry, lane)
    return found


def transpose(builder: Any, nothing: Any, source: Any, starts: Any, target: Any) -> Any:
    """Eight short rows at a time go through three rounds of interleaving, which transposes them."""
    word, short = source.type.pointee, ir.VectorType(source.type.pointee, TURNED_ROWS)

    def address(data: Any, index: Any) -> Any:
        return builder.bitcast(builder.gep(data, [resize(builder, index, cgutils.intp_t)]), short.as_pointer())

    # Each round swaps one bit of the row number with the same bit of the column number.
    for first in range(0, LANES[word.width], TURNED_ROWS):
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
            builder.store(row, address(target, _INDEX(n * LANES[word.width] + first)), align=2)
    return ir.Constant(nothing, None)


def low_half(builder: Any, vector: Any, value: Any) -> Any:
    if _is_real(vector):
        return value
    return resize(builder, resize(builder, value, ir.VectorType(_INDEX, vector.count)), vector)


def dot_pairs(builder: Any, vector: Any, a: Any, b: Any) -> Any:
    # LLVM recognises this shape as one multiply-add instruction (pmaddwd on x86).
    words, count = ir.VectorType(_INDEX, vector.count), 2 * vector.count
    halves = (
        builder.bitcast(spread(builder, resize(builder, each, kind), words), ir.VectorType(ir.IntType(16), count))
        for each, kind in ((a, words), (b, _INDEX))
    )
    products = builder.mul(*(builder.sext(each, ir.VectorType(_INDEX, count)) for each in halves))
    return resize(builder, builder.add(*(_pick(builder, products, range(k, count, 2)) for k in (0, 1))), vector)


def keep_rolled(builder: Any, nothing: Any, _tile: Any) -> Any:
    slot = cgutils.alloca_once(builder, ir.IntType(8))
    slot.align = CACHE_LINE
    builder.asm(ir.FunctionType(ir.VoidType(), [slot.type]), "", "r", [slot], side_effect=True)
    return ir.Constant(nothing, None)


def lane_bits(builder: Any, word: Any, condition: Any) -> Any:
    return builder.zext(builder.bitcast(condition, ir.IntType(condition.type.count)), word)


def reduce(operation: str) -> Callable[..., Any]:
    def emit(builder: Any, result: Any, value: Any) -> Any:
        kind = value.type
        if _is_real(kind):  # Halving fixes the order of the additions, and so the last bit, on every processor.
            while (half := value.type.count // 2) > 0:
                a, b = (_pick(builder, value, range(k, k + half)) for k in (0, half))
                value = builder.fadd(a, b) if operation == "add" else choose(">")(builder, None, a, b)
            return builder.extract_element(value, _INDEX(0))
        name = f"llvm.vector.reduce.{operation}.v{kind.count}i{kind.element.width}"
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind.element, [kind]), name)
        return resize(builder, builder.call(function, [value]), result)

    return emit


def choose(sign: str) -> Callable[..., Any]:
    return lanewise(lambda builder, a, b: builder.select(_compare(sign)(builder, a, b), a, b))
