"""The update of one tensor of weights or biases: by its definition, and by a shortcut for the usual case."""

import math
from typing import Any, NamedTuple

from fpga_models.arithmetic.cast import cast_at, round_code
from fpga_models.compiler.draws import random_share, random_word
from fpga_models.compiler.jit import inlined, inlined_or, stay_out_of_line, subroutine
from fpga_models.compiler.lanes import (
    Lanes,
    Words,
    any_lane,
    element,
    highest,
    keep_rolled,
    lane_numbers,
    load,
    maximum,
    splat,
    store,
    total,
    where,
)
from fpga_models.training import tables
from fpga_models.training.tables import LANE_BITS, LANES, OPERAND, UPDATE, Machine
from fpga_models.training.words import FORCE, Casts, as_word, narrowed, passing, rows_for, struck, times


class _Block(NamedTuple):
    """The weights of 16 nodes, from `row` on, and the rows of those nodes' errors and gradients.

    The dither of a weight is the low bits of `start + per_tap * tap + per_node * lane`. So three random words serve a
    whole tensor, and the dithers of any two weights are all but independent.
    """

    row: int
    error: int
    gradient: int
    decay: Any  # minus the shrink
    start: int
    per_tap: int
    per_node: int


@inlined
def update_tensor(casts: Casts, machine: Machine, stage: Any, number: int, step_size: float, step_key: int) -> None:
    """Adds `input * gradient - shrink * weight` to each weight."""
    tensor, draws = machine.tensors[number], 1 + 4 * number
    nudge = random_share(step_key, draws) if machine.stochastic else 0.5
    shrink = as_word(casts, step_size * machine.decay * tensor["shrink_codes"], nudge)
    start, per_tap = random_word(step_key, draws + 1), random_word(step_key, draws + 2)
    per_node = random_word(step_key, draws + 3)
    words, taps, blocks = machine.words, tensor["taps"], rows_for(stage["n_out"])
    largest_input, inputs = _survey(words, tensor["operand"] >> LANE_BITS, rows_for(taps))
    largest = largest_input * _survey(words, stage["gradient"], blocks)[0]
    freely = not stage["exposed"] and largest <= tensor["free_product"]
    for nodes in range(blocks):
        row, error, gradient = tensor["row"] + nodes * taps, stage["error"] + nodes, stage["gradient"] + nodes
        block = _Block(row, error, gradient, -shrink, start + nodes * LANES * per_node, per_tap, per_node)
        if freely:
            _update_freely(casts, words, machine.updates, tensor, block, inputs)
        else:
            _update_plainly(casts, machine, tensor, block)
    # The shortcut does not look for overflow. That waits until the weights could have used up their headroom.
    machine.headroom[number] -= largest * tensor["product_codes"] + tensor["slack"] if freely else math.inf
    if freely and not machine.headroom[number] >= 0:
        machine.headroom[number] = _bound(casts, machine, tensor, blocks * taps)


@inlined
def _survey(words: Words, first: int, rows: int) -> tuple[float, int]:
    """The largest magnitude in some rows, and the number of words that are not 0."""
    largest = count = splat(words, 0)
    for row in range(first, first + rows):
        word = load(words, row)
        largest, count = maximum(largest, maximum(word, 0 - word)), where(word != 0, count + 1, count)
    return float(highest(largest)), int(total(count))


@inlined
def _bound(casts: Casts, machine: Machine, tensor: Any, rows: int) -> float:
    """Handles any overflow of the weights. Returns how far each can then move, at least."""
    words, zero = machine.words, splat(machine.words, 0)
    if tensor["high"] == math.inf:
        return math.inf
    for row in range(tensor["row"], tensor["row"] + rows):
        store(words, row, _written(casts, machine, tensor, load(words, row), zero, zero))
    return float(min(-tensor["low"], tensor["high"]) - _survey(words, tensor["row"], rows)[0])


def _written_real(_casts: None, machine: Machine, tensor: Any, weight: Lanes, change: Lanes, _dither: Lanes) -> Lanes:
    free = weight + change
    bounded = where(free < tensor["low"], tensor["low"], where(free > tensor["high"], tensor["high"], free))
    if any_lane(bounded != free):
        clipped = total(where(bounded != free, splat(machine.words, 1), 0))
        machine.overflows[tensor["casts"] + tables.WRITE] += int(clipped)
    return bounded


@inlined_or(_written_real)
def _written(casts: Casts, machine: Machine, tensor: Any, weight: Lanes, change: Lanes, dither: Lanes) -> Lanes:
    exact = (weight << tensor["left"]) + change + (dither & tensor["dither_mask"])
    return narrowed(casts, machine, exact, tensor["casts"] + tables.WRITE)


@inlined
def _update_plainly(casts: Casts, machine: Machine, tensor: Any, block: _Block) -> None:
    words, counts = machine.words, machine.updates
    gradient, erring = load(words, block.gradient), load(words, block.error) != 0
    dither, wanted, lost = lane_numbers(counts) * block.per_node + block.start, splat(counts, 0), splat(counts, 0)
    for tap in range(tensor["taps"]):
        row = block.row + tap
        x = passing(casts, machine, splat(words, element(words, tensor["operand"] + tap)), row, OPERAND)
        weight = load(words, row)
        exact = times(x, gradient) + times(weight, splat(words, block.decay))
        change = passing(casts, machine, narrowed(casts, machine, exact, tensor["casts"] + tables.CHANGE), row, UPDATE)
        new = _written(casts, machine, tensor, weight, change, dither)
        if casts is not None:
            wanted = where(erring & (x != 0), wanted + 1, wanted)
            lost = where(erring & (x != 0) & _too_small(casts, tensor, weight, change, dither), lost + 1, lost)
            new = struck(casts, machine, new, row, FORCE)
        store(words, row, new)
        dither = dither + block.per_tap
    counts[tables.WANTED] += total(wanted)
    counts[tables.LOST] += total(lost)


@inlined
def _too_small(casts: Any, tensor: Any, weight: Lanes, change: Lanes, dither: Lanes) -> Lanes:
    exact = (weight << tensor["left"]) + change + (dither & tensor["dither_mask"])
    return round_code(exact, cast_at(casts, tensor["casts"] + tables.WRITE)) == weight


def _update_reals(_casts: None, words: Words, _counts: Words, tensor: Any, block: _Block, _inputs: int) -> None:
    gradient, operand = load(words, block.gradient), tensor["operand"]
    for tap in range(tensor["taps"]):
        weight = load(words, block.row + tap)
        store(words, block.row + tap, weight + (gradient * element(words, operand + tap) + weight * block.decay))


@inlined_or(_update_reals)
def _update_freely(casts: Any, words: Words, counts: Words, tensor: Any, block: _Block, inputs: int) -> None:
    """The shortcut, where no update can overflow. `inputs` is the number of inputs that are not 0."""
    erring = where(load(words, block.error) != 0, splat(words, 1), 0)
    counts[tables.WANTED] += total(erring) * inputs
    counts[tables.LOST] += total(erring * _add_codes(casts, words, tensor, block))


@subroutine
def _add_codes(casts: Any, words: Words, tensor: Any, block: _Block) -> Lanes:
    """Both roundings add and then shift, so they merge into one. Returns each node's number of lost updates."""
    stay_out_of_line()
    change, write = cast_at(casts, tensor["casts"] + tables.CHANGE), cast_at(casts, tensor["casts"] + tables.WRITE)
    dithered, shift, operand = -(tensor["dither_mask"] != 0), change.right + tensor["left"], tensor["operand"]
    dither = (lane_numbers(words) * block.per_node + block.start) & dithered
    dither = ((dither + write.nudge) << change.right) + change.nudge
    per_tap, mask, lost = (block.per_tap & dithered) << change.right, (1 << shift) - 1, splat(words, 0)
    for tap in range(tensor["taps"]):
        keep_rolled(words)
        x, weight = element(words, operand + tap), load(words, block.row + tap)
        exact = times(splat(words, x), load(words, block.gradient)) + times(weight, splat(words, block.decay))
        step = (exact + (dither & mask)) >> shift
        store(words, block.row + tap, weight + step)
        lost, dither = where(step == (0 if x else 1 << 62), lost + 1, lost), dither + per_tap
    return lost
