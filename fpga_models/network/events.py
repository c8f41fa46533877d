"""Faults as the interpreter meets them: in order of a key that says where in the program each one acts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.cast import cast_code, cast_real, round_code
from fpga_models.arithmetic.format import Codes
from fpga_models.compiler.floors import float_bits
from fpga_models.compiler.jit import inlined
from fpga_models.compiler.lanes import Lanes, Words, element, lane_numbers, lanes_of, load, put, splat, store, where
from fpga_models.network.layers.dense_kernels import finish_sum, packed_per_node, sums_of
from fpga_models.network.program import (
    DENSE_FLOORED,
    DENSE_PAIRED,
    SOFTMAX,
    Program,
    Step,
    cast_of,
    patch_of,
    row_read,
    row_written,
    step_at,
)

# A key holds, from the top: whether the word is a signal, its step plus 1, and then either its index in the program's
# words, or its phase and its node. Inside a sum, the position of its tap in the order of addition and its stage follow.
# A bias or a weight that is faulty in one lane alone counts as a signal inside the sum.
SIGNAL, STEP_SHIFT, PHASE_SHIFT, NODE_SHIFT, POSITION_SHIFT = 1 << 62, 48, 46, 24, 3
BIAS, WEIGHT, OPERAND, PRODUCT, ACCUM, CHANNEL, RESULT = range(7)
IN_SUM, ON_CHANNEL, ON_WORD = range(3)
MOST_WORDS, MOST_LAYERS = 1 << 21, 1 << 12  # what the fields of a key have room for


class Events(NamedTuple):
    """Faults sorted by set and key. Set `k` runs from `starts[k]` up to `starts[k + 1]`.

    Attributes:
        gain, offset: Empty if no fault scales. `offset` is in codes.
        casts, cast: The casts that follow a scaling, and each fault's row of them.
        lanes: The one lane that each fault acts in. Empty if they act in all.
        struck: Receives each fault's word before and after, in its first lane.
    """

    starts: Codes
    keys: Codes
    keep: Codes
    flip: Codes
    gain: NDArray[np.float64]
    offset: NDArray[np.float64]
    casts: Codes
    cast: Codes
    lanes: Codes
    struck: Codes


@inlined
def _hit(value: Lanes, events: Events, at: int, spare: Words, lanes: int) -> Lanes:
    """Applies a fault to its own lane, or to the first `lanes` at least. The first `spare` row gets the result too."""
    first, masked = 0, (value & element(events.keep, at)) ^ element(events.flip, at)
    if len(events.lanes):
        first, lanes = element(events.lanes, at), 1
        masked = where(lane_numbers(spare) == first, masked, value)
    store(spare, 0, value)
    events.struck[at, 0] = element(spare, first)
    store(spare, 0, masked)
    if len(events.gain) and (events.gain[at] != 1 or events.offset[at] != 0):
        for lane in range(first, first + lanes):
            scaled = element(spare, lane) * events.gain[at] + events.offset[at]
            put(spare, lane, cast_real(scaled, events.casts, events.cast[at]))
    events.struck[at, 1] = element(spare, first)
    return load(spare, 0)


@inlined
def _hits(value: Lanes, events: Events, at: int, stop: int, key: int, spare: Words) -> tuple[Lanes, int]:
    """Applies the faults from `at` on that have this key. Returns the word, and the next fault."""
    while at < stop and element(events.keys, at) == key:
        value = _hit(value, events, at, spare, lanes_of(spare))
        at += 1
    return value, at


@inlined
def _rewrite(program: Program, key: int, word: int, spare: Words) -> None:
    """Changes a stored word, and the copies that a dense step keeps of it."""
    words, index, step = program.words, key & ((1 << STEP_SHIFT) - 1), step_at(program, (key >> STEP_SHIFT) - 1)
    put(words, index, word)
    if step.kind <= SOFTMAX:
        return
    sums = sums_of(program, step)
    if index >= sums.biases:
        store(spare, 0, round_code(splat(spare, word), sums.start))
        put(words, sums.starts + index - sums.biases, element(spare, 0))
    elif step.kind == DENSE_PAIRED:
        node, tap = divmod(index - sums.weights, sums.n_in)
        even = index - tap % 2
        high = element(words, even + 1) if tap // 2 * 2 + 1 < sums.n_in else 0
        pair = sums.packed + node * packed_per_node(step) + tap // 2
        put(words, pair, (element(words, even) & 0xFFFF) | (high << 16))
    elif step.kind == DENSE_FLOORED:
        store(spare, 0, float_bits(splat(spare, word)))
        put(words, sums.packed + index - sums.weights, element(spare, 0))


@inlined
def strike_stored(program: Program, events: Events, at: int, stop: int, spare: Words) -> int:
    """Puts a set's faults on stored words into the program. Returns its first fault on a signal."""
    while at < stop and element(events.keys, at) < SIGNAL:
        key = int(element(events.keys, at))
        _hit(splat(spare, element(program.words, key & ((1 << STEP_SHIFT) - 1))), events, at, spare, 1)
        _rewrite(program, key, int(events.struck[at, 1]), spare)
        at += 1
    return at


@inlined
def repair_stored(program: Program, events: Events, first: int, stop: int, spare: Words) -> None:
    """Undoes `strike_stored`."""
    for at in range(stop - 1, first - 1, -1):
        _rewrite(program, int(element(events.keys, at)), int(events.struck[at, 0]), spare)


@inlined
def phase_and_node(key: int) -> tuple[int, int]:
    """Of a signal's key. Unless the phase is `ON_WORD`, the node is a channel, and the fault acts at every pixel."""
    return (key >> PHASE_SHIFT) & 3, (key & ((1 << PHASE_SHIFT) - 1)) >> NODE_SHIFT


@inlined
def _struck_sum(
    program: Program, step: Step, pixel: int, tile: Words, events: Events, at: int, stop: int, spare: Words
) -> tuple[Lanes, int]:
    """Adds up again the node of fault `at`, with all faults inside its sum. Returns its word, and the next fault."""
    base = int(element(events.keys, at)) >> NODE_SHIFT << NODE_SHIFT
    node, sums = phase_and_node(base)[1], sums_of(program, step)
    start, product, add = cast_of(program, step, 5), cast_of(program, step, 6), cast_of(program, step, 7)
    bias, at = _hits(splat(tile, element(program.words, sums.biases + node)), events, at, stop, base + BIAS, spare)
    acc, patch = cast_code(bias, start)[0], patch_of(step, node, pixel)
    for position in range(sums.n_in):
        tap, key = element(program.words, sums.order + position), base + (position << POSITION_SHIFT)
        x = load(tile, row_read(program, step, patch, tap))
        weight = splat(tile, element(program.words, sums.weights + node * sums.n_in + tap))
        if at == stop or element(events.keys, at) > key + ACCUM:
            acc = cast_code(acc + cast_code(x * weight, product)[0], add)[0]
            continue
        weight, at = _hits(weight, events, at, stop, key + WEIGHT, spare)
        x, at = _hits(x, events, at, stop, key + OPERAND, spare)
        term, at = _hits(cast_code(x * weight, product)[0], events, at, stop, key + PRODUCT, spare)
        acc, at = _hits(cast_code(acc + term, add)[0], events, at, stop, key + ACCUM, spare)
    return finish_sum(sums, acc)[0], at


@inlined
def struck_row(program: Program, index: int, key: int, pixel: int) -> int:
    """A row that a fault on a signal of step `index` acts on."""
    phase, node = phase_and_node(key)
    if index < 0:
        return node
    step = step_at(program, index)
    return step.target + node if phase == ON_WORD else row_written(step, node, pixel)


@inlined
def strike_signals(program: Program, index: int, tile: Words, events: Events, at: int, stop: int, spare: Words) -> int:
    """Applies the faults of the step that has just run (-1: the input), from `at` on. Returns the next fault."""
    while at < stop and (element(events.keys, at) - SIGNAL) >> STEP_SHIFT == index + 1:
        key, first = int(element(events.keys, at)), at
        phase = phase_and_node(key)[0]
        for pixel in range(1 if phase == ON_WORD else step_at(program, index).pixels):
            row = struck_row(program, index, key, pixel)
            if phase == IN_SUM:
                word, at = _struck_sum(program, step_at(program, index), pixel, tile, events, first, stop, spare)
            else:
                word, at = _hits(load(tile, row), events, first, stop, key, spare)
            store(tile, row, word)
    return at
