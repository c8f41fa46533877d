"""The kernels of dense and convolution layers. A tap is one input of a sum; a term is its product after the cast."""

from typing import NamedTuple

from fpga_models.arithmetic.cast import FITS, WRAP, Cast, cast_code, count_spill, round_code, truncates
from fpga_models.compiler.floors import add_floored, empty_sum, float_bits, restore_rounding, round_downward
from fpga_models.compiler.jit import inlined
from fpga_models.compiler.lanes import (
    Lanes,
    Words,
    any_lane,
    dot_pairs,
    element,
    keep_rolled,
    load,
    maximum,
    put,
    splat,
    store,
    within_32_bits,
)
from fpga_models.network.program import (
    DENSE_FLOORED,
    DENSE_PAIRED,
    DENSE_SERIAL,
    DENSE_SUMMED,
    Program,
    Scratch,
    Step,
    cast_of,
    offset_of,
    row_read,
    row_written,
)

_TAPS_IN_CACHE = 128  # rows of 128 bytes: half of a first-level cache


class Sums(NamedTuple):
    """A dense step by value. Where order matters `add` handles overflow; where not, `whole` does, once.

    The step's casts are these five, then `start`, `product` and `add` for a sum with faults inside, and then `least`.
    """

    n_in: int
    start: Cast
    product: Cast
    add: Cast
    whole: Cast
    result: Cast
    weights: int
    biases: int
    order: int
    starts: int  # the biases, rounded to the accumulator
    packed: int  # the weights, two to a word or as floats
    least: int  # 0 if a ReLU is folded in, and otherwise below every result


@inlined
def packed_per_node(step: Step) -> int:
    """The words that one node's packed weights take."""
    return (step.n_in + 1) // 2 if step.kind == DENSE_PAIRED else step.n_in


@inlined
def sums_from(program: Program, step: Step, node: int) -> Sums:
    """Reads a step of sums, with its nodes numbered from `node`."""
    return Sums(
        step.n_in,
        cast_of(program, step, 0),
        cast_of(program, step, 1),
        cast_of(program, step, 2),
        cast_of(program, step, 3),
        cast_of(program, step, 4),
        offset_of(program, step, 0) + node * step.n_in,
        offset_of(program, step, 1) + node,
        offset_of(program, step, 2),
        offset_of(program, step, 3) + node,
        offset_of(program, step, 4) + node * packed_per_node(step),
        cast_of(program, step, 8).low,
    )


@inlined
def sums_of(program: Program, step: Step) -> Sums:
    """Reads a step of sums."""
    return sums_from(program, step, 0)


@inlined
def is_plain(sums: Sums) -> bool:
    """Whether products are truncated, the sum wraps, and the result needs no cast, as by hls4ml's default."""
    result, product = sums.result, sums.product
    unchanged = (
        result.right | result.left | result.handling | product.left | product.handling | sums.add.handling
    ) == 0
    return unchanged and truncates(product) and sums.whole.handling == WRAP


@inlined
def as_plain(sums: Sums) -> Sums:
    """Sums that are plain, with that as constants, so that loops over them have no branches."""
    none, whole = Cast(0, 0, 0, 0, 0, FITS, 0, 0), Cast(0, 0, 0, 0, 0, WRAP, sums.whole.low, sums.whole.high)
    product = Cast(sums.product.right, 0, 0, 0, 0, FITS, 0, 0)
    places = sums.weights, sums.biases, sums.order, sums.starts, sums.packed
    return Sums(sums.n_in, sums.start, product, none, whole, none, *places, sums.least)


@inlined
def first_sum(sums: Sums, words: Words, tile: Words, node: int) -> tuple[Lanes, Lanes]:
    """A node's accumulator before any term, and its spill."""
    return cast_code(splat(tile, element(words, sums.biases + node)), sums.start)


@inlined
def term_at(sums: Sums, words: Words, source: Words, node: int, tap: int) -> tuple[Lanes, Lanes]:
    """One term, and its spill."""
    return cast_code(load(source, tap) * element(words, sums.weights + node * sums.n_in + tap), sums.product)


@inlined
def finish_sum(sums: Sums, acc: Lanes) -> tuple[Lanes, Lanes]:
    """A node's result word from its last sum, and the spill."""
    acc, wrapped = cast_code(acc, sums.whole)
    word, spill = cast_code(acc, sums.result)
    return maximum(word, sums.least), wrapped | spill


@inlined
def serial_sum(sums: Sums, words: Words, source: Words, node: int, taps: Words, count: int) -> tuple[Lanes, Lanes]:
    """A node's last sum by the definition: every cast in turn, over the first `count` of `taps`."""
    acc, spills = first_sum(sums, words, source, node)
    for position in range(count):
        term, term_spill = term_at(sums, words, source, node, element(taps, position))
        acc, spill = cast_code(acc + term, sums.add)
        spills = spills | term_spill | spill
    return acc, spills


@inlined
def _live_taps(step: Step, sums: Sums, words: Words, source: Words, taps: Words) -> int:
    """Lists the taps in order, less those that are zero in every lane, where the layer is wide enough to gain."""
    # Adding even zero clamps a most negative bias under SAT_SYM, so the first tap always stays.
    count = sums.n_in if step.nodes < 8 else 1
    for position in range(count):
        put(taps, position, element(words, sums.order + position))
    for position in range(count, sums.n_in):
        tap = element(words, sums.order + position)
        put(taps, count, tap)
        count += any_lane(load(source, tap) != 0)
    return count


@inlined
def _pack_pairs(n_in: int, source: Words, scratch: Scratch) -> int:
    """Packs neighbouring taps into the halves of one word, and lists the pairs that are not zero in every lane."""
    count = 0
    for pair in range((n_in + 1) // 2):
        packed = (load(source, 2 * pair) & 0xFFFF) | (load(source, min(2 * pair + 1, n_in - 1)) << 16)
        store(scratch.rows, pair, packed)
        scratch.taps[count] = pair
        count += any_lane(packed != 0)
    return count


@inlined
def _two_paired_sums(words: Words, a: int, b: int, packed: Words, pairs: Words) -> tuple[Lanes, Lanes]:
    sum_a = sum_b = splat(packed, 0)
    for position in range(len(pairs)):
        keep_rolled(packed)
        pair = element(pairs, position)
        x = load(packed, pair)
        sum_a = sum_a + dot_pairs(x, element(words, a + pair))
        sum_b = sum_b + dot_pairs(x, element(words, b + pair))
    return sum_a, sum_b


@inlined
def _two_floored_sums(words: Words, a: int, b: int, packed: Words, taps: Words, right: int) -> tuple[Lanes, Lanes]:
    sum_a = sum_b = empty = empty_sum(packed, right)
    for position in range(len(taps)):
        tap = element(taps, position)
        x = load(packed, tap)
        sum_a, sum_b = add_floored(sum_a, x, element(words, a + tap)), add_floored(sum_b, x, element(words, b + tap))
    return sum_a - empty, sum_b - empty


@inlined
def _rounded_sum(words: Words, weights: int, source: Words, taps: Words, cast: Cast) -> Lanes:
    acc = splat(source, 0)
    for position in range(len(taps)):
        tap = element(taps, position)
        weight = splat(source, element(words, weights + tap))
        acc = acc + round_code(within_32_bits(load(source, tap)) * within_32_bits(weight), cast)
    return acc


@inlined
def _write_result(sums: Sums, target: Words, node: int, acc: Lanes, spills: Lanes, overflows: Lanes) -> Lanes:
    word, spill = finish_sum(sums, acc)
    store(target, node, word)
    return count_spill(overflows, spills | spill)


@inlined
def _add_strip(step: Step, sums: Sums, words: Words, source: Words, target: Words, taps: Words, first: bool) -> None:
    """Adds some taps to every node's sum in `target`. Where the weights are packed, so is `source`."""
    cast, stride = sums.product, packed_per_node(step)
    if step.kind < DENSE_SUMMED:  # So quick that loads would limit it, so two nodes go together.
        for node in range(0, step.nodes, 2):
            other = min(node + 1, step.nodes - 1)
            a, b = sums.packed + node * stride, sums.packed + other * stride
            if step.kind == DENSE_PAIRED:
                sum_a, sum_b = _two_paired_sums(words, a, b, source, taps)
            else:
                sum_a, sum_b = _two_floored_sums(words, a, b, source, taps, cast.right)
            if cast.left:
                sum_a, sum_b = sum_a << cast.left, sum_b << cast.left
            if not first:
                sum_a, sum_b = sum_a + load(target, node), sum_b + load(target, other)
            store(target, node, sum_a)
            store(target, other, sum_b)
        return
    for node in range(step.nodes):
        if cast.right and truncates(cast):  # The constant zeros give a loop with no branch in it.
            acc = _rounded_sum(words, sums.weights + node * stride, source, taps, Cast(cast.right, 0, 0, 0, 0, 0, 0, 0))
        else:
            acc = _rounded_sum(words, sums.weights + node * stride, source, taps, cast)
        store(target, node, acc if first else acc + load(target, node))


@inlined
def _finish_nodes(step: Step, sums: Sums, words: Words, target: Words) -> Lanes:
    overflows = splat(target, 0)
    for node in range(step.nodes):
        acc = load(target, node) + element(words, sums.starts + node)
        overflows = _write_result(sums, target, node, acc, splat(target, 0), overflows)
    return overflows


@inlined
def _sum_in_any_order(
    step: Step, sums: Sums, words: Words, source: Words, target: Words, scratch: Scratch, count: int
) -> Lanes:
    """Adds a strip of taps to every node at a time, so that the strip stays in cache."""
    floored, operands = step.kind == DENSE_FLOORED, scratch.rows if step.kind < DENSE_SUMMED else source
    for position in range(count if floored else 0):
        tap = element(scratch.taps, position)
        store(operands, tap, float_bits(load(source, tap)))
    rounding = round_downward(target) if floored else 0
    for first in range(0, max(count, 1), _TAPS_IN_CACHE):
        taps = scratch.taps[first : min(first + _TAPS_IN_CACHE, count)]
        _add_strip(step, sums, words, operands, target, taps, first == 0)
    if floored:
        restore_rounding(rounding)
    if is_plain(sums):
        return _finish_nodes(step, as_plain(sums), words, target)
    return _finish_nodes(step, sums, words, target)


@inlined
def copy_patch(program: Program, step: Step, patch: int, tile: Words, scratch: Scratch) -> None:
    """Copies the taps of a convolution's patch to `scratch.patch`. A dense layer's lie together already."""
    for tap in range(0 if step.table < 0 else step.n_in):
        store(scratch.patch, tap, load(tile, row_read(program, step, patch, tap)))


@inlined
def _run_nodes(step: Step, sums: Sums, words: Words, source: Words, target: Words, scratch: Scratch) -> Lanes:
    paired, overflows = step.kind == DENSE_PAIRED, splat(target, 0)
    count = _pack_pairs(sums.n_in, source, scratch) if paired else _live_taps(step, sums, words, source, scratch.taps)
    if step.kind < DENSE_SERIAL:
        return _sum_in_any_order(step, sums, words, source, target, scratch, count)
    for node in range(step.nodes):
        acc, spills = serial_sum(sums, words, source, node, scratch.taps, count)
        overflows = _write_result(sums, target, node, acc, spills, overflows)
    return overflows


@inlined
def run_patches(program: Program, step: Step, first: int, stop: int, tile: Words, scratch: Scratch) -> Lanes:
    """Runs some patches of a step of sums. Returns, per lane, the number of words that overflowed."""
    overflows, dense = splat(tile, 0), step.table < 0
    for patch in range(first, stop):
        channel, pixel = (0, 0) if dense else (patch // step.pixels * step.nodes, patch % step.pixels)
        copy_patch(program, step, patch, tile, scratch)
        source = tile[step.source :] if dense else scratch.patch
        target = tile[step.target :] if dense else scratch.patch[step.n_in :]
        sums = sums_from(program, step, channel)
        overflows = overflows + _run_nodes(step, sums, program.words, source, target, scratch)
        for node in range(0 if dense else step.nodes):
            store(tile, row_written(step, channel + node, pixel), load(target, node))
    return overflows
