"""The update of one tensor of weights or biases: by its definition, and by a shortcut for rows with no fault."""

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
from fpga_models.faults.strikes import NO_FAULT, first_fault
from fpga_models.training import tables
from fpga_models.training.tables import LANE_BITS, LANES, OPERAND, STORED, UPDATE, Machine
from fpga_models.training.words import FORCE, Casts, as_word, narrowed, passing, rows_for, struck, times


class _Block(NamedTuple):
    """Weights from `row` on. A row changes by a word of `by_tap` times the row `by_lane`, plus `decay` times itself.

    The dither of a weight is the low bits of `start + per_tap * tap + per_lane * lane`. So three random words serve a
    whole tensor, and the dithers of any two weights are all but independent. An update counts as wanted if its words
    of `tap_cause` and `lane_cause`, an input and an error, are not 0.
    """

    row: int
    by_tap: int
    by_lane: int
    tap_cause: int
    lane_cause: int
    decay: Any
    start: int
    per_tap: int
    per_lane: int


@inlined
def update_tensor(casts: Casts, machine: Machine, stage: Any, number: int, step_size: float, step_key: int) -> None:
    """Adds `input * gradient - shrink * weight` to each weight."""
    words, tensor, draws = machine.words, machine.tensors[number], 1 + 4 * number
    nudge = random_share(step_key, draws) if machine.stochastic else 0.5
    decay = -as_word(casts, step_size * machine.decay * tensor["shrink_codes"], nudge)
    start, taps = random_word(step_key, draws + 1), tensor["taps"]
    by_tap, tap_cause, per_tap = tensor["operand"], tensor["operand"], random_word(step_key, draws + 2)
    by_lane, lane_cause, per_lane = stage["gradient"], stage["error"], random_word(step_key, draws + 3)
    if tensor["turned"]:
        by_tap, tap_cause, per_tap, by_lane, lane_cause, per_lane = (
            by_lane,
            lane_cause,
            per_lane,
            by_tap,
            tap_cause,
            per_tap,
        )
    largest = _largest(words, by_tap, rows_for(taps)) * _largest(words, by_lane, tensor["blocks"])
    free = largest <= tensor["free_product"]
    # The shortcut does not look for overflow. That waits until the weights could have used up their headroom.
    machine.headroom[number] -= largest * tensor["product_codes"] + tensor["slack"]
    for n in range(tensor["blocks"]):
        tap, rows = 0, tensor["row"] + n * taps
        block = _Block(
            rows, by_tap << LANE_BITS, by_lane + n, tap_cause << LANE_BITS, lane_cause + n, decay,
            start + n * LANES * per_lane, per_tap, per_lane,
        )  # fmt: skip
        while tap < taps:
            stop = taps if free and not stage["exposed"] else tap
            while free and stop < taps and _is_sound(casts, machine, rows + stop):
                stop += 1
            if stop > tap:
                _update_freely(casts, words, machine.updates, tensor, block, tap, stop)
            if stop < taps:
                _update_plainly(casts, machine, tensor, block, stop)
                machine.headroom[number] = min(machine.headroom[number], _headroom(words, tensor, rows + stop, 1))
            tap = stop + 1
    if free and not machine.headroom[number] >= 0:
        machine.headroom[number] = _bound(casts, machine, tensor)


@inlined
def _is_sound(casts: Casts, machine: Machine, row: int) -> bool:
    """Whether no fault touches a row's update. Of those on its weights, only a stuck bit in fixed point does."""
    strikes, plane = machine.strikes, len(machine.words)
    forced = casts is not None and strikes.permanent > 0 and first_fault(strikes, row + STORED * plane) != NO_FAULT
    cut, hit = first_fault(strikes, row + OPERAND * plane), first_fault(strikes, row + UPDATE * plane)
    return not forced and cut == NO_FAULT and hit == NO_FAULT


@inlined
def _largest(words: Words, first: int, rows: int) -> float:
    largest = splat(words, 0)
    for row in range(first, first + rows):
        largest = maximum(largest, maximum(load(words, row), 0 - load(words, row)))
    return float(highest(largest))


@inlined
def _headroom(words: Words, tensor: Any, first: int, rows: int) -> float:
    return float(min(-tensor["low"], tensor["high"]) - _largest(words, first, rows))


@inlined
def _bound(casts: Casts, machine: Machine, tensor: Any) -> float:
    """Handles any overflow of the weights. Returns how far each can then move, at least."""
    words, zero, rows = machine.words, splat(machine.words, 0), tensor["blocks"] * tensor["taps"]
    headroom = _headroom(words, tensor, tensor["row"], rows)
    for row in range(tensor["row"], tensor["row"] + rows * (headroom < 0)):
        store(words, row, _written(casts, machine, tensor, _plus(casts, tensor, load(words, row), zero, zero)))
    return headroom


@inlined_or(lambda _casts, _tensor, weight, change, _dither: weight + change)
def _plus(_casts: Casts, tensor: Any, weight: Lanes, change: Lanes, dither: Lanes) -> Lanes:
    return (weight << tensor["left"]) + change + (dither & tensor["dither_mask"])


def _written_real(_casts: None, machine: Machine, tensor: Any, exact: Lanes) -> Lanes:
    bounded = where(exact < tensor["low"], tensor["low"], where(exact > tensor["high"], tensor["high"], exact))
    if any_lane(bounded != exact):
        clipped = total(where(bounded != exact, splat(machine.words, 1), 0))
        machine.overflows[tensor["casts"] + tables.WRITE] += int(clipped)
    return bounded


@inlined_or(_written_real)
def _written(casts: Casts, machine: Machine, tensor: Any, exact: Lanes) -> Lanes:
    return narrowed(casts, machine, exact, tensor["casts"] + tables.WRITE)


@inlined
def _update_plainly(casts: Casts, machine: Machine, tensor: Any, block: _Block, tap: int) -> None:
    words, counts, row = machine.words, machine.updates, block.row + tap
    x, weight = (
        passing(casts, machine, splat(words, element(words, block.by_tap + tap)), row, OPERAND),
        load(words, row),
    )
    change = times(x, load(words, block.by_lane)) + times(weight, splat(words, block.decay))
    change = passing(casts, machine, narrowed(casts, machine, change, tensor["casts"] + tables.CHANGE), row, UPDATE)
    exact = _plus(
        casts, tensor, weight, change, lane_numbers(counts) * block.per_lane + (block.start + tap * block.per_tap)
    )
    new = _written(casts, machine, tensor, exact)
    if casts is not None:
        cause = splat(words, element(words, block.tap_cause + tap)) if tensor["turned"] else x
        wanted = where((cause != 0) & (load(words, block.lane_cause) != 0), splat(words, 1), 0)
        unmoved = round_code(exact, cast_at(casts, tensor["casts"] + tables.WRITE)) == weight
        counts[tables.WANTED] += total(wanted)
        counts[tables.LOST] += total(where(unmoved, wanted, 0))
        new = struck(casts, machine, new, row, FORCE)
    store(words, row, new)


def _update_reals(
    _casts: None, words: Words, _counts: Words, _tensor: Any, block: _Block, first: int, stop: int
) -> None:
    by_lane = load(words, block.by_lane)
    for tap in range(first, stop):
        weight = load(words, block.row + tap)
        store(words, block.row + tap, weight + (by_lane * element(words, block.by_tap + tap) + weight * block.decay))


@inlined_or(_update_reals)
def _update_freely(casts: Any, words: Words, counts: Words, tensor: Any, block: _Block, first: int, stop: int) -> None:
    _update_codes(casts, words, counts, tensor, block, first, stop)


@subroutine
def _update_codes(casts: Any, words: Words, counts: Words, tensor: Any, block: _Block, first: int, stop: int) -> None:
    """Where no update can overflow. Both roundings add and then shift, so they merge into one."""
    stay_out_of_line()
    change, write = cast_at(casts, tensor["casts"] + tables.CHANGE), cast_at(casts, tensor["casts"] + tables.WRITE)
    dithered, shift = -(tensor["dither_mask"] != 0), change.right + tensor["left"]
    dither = (lane_numbers(words) * block.per_lane + (block.start + first * block.per_tap)) & dithered
    dither = ((dither + write.nudge) << change.right) + change.nudge
    per_tap, mask, lost, causes = (block.per_tap & dithered) << change.right, (1 << shift) - 1, splat(words, 0), 0
    for tap in range(first, stop):
        keep_rolled(words)
        x, weight = splat(words, element(words, block.by_tap + tap)), load(words, block.row + tap)
        step = (
            times(x, load(words, block.by_lane)) + times(weight, splat(words, block.decay)) + (dither & mask)
        ) >> shift
        store(words, block.row + tap, weight + step)
        dither = dither + per_tap
        if element(words, block.tap_cause + tap):
            lost, causes = where(step == 0, lost + 1, lost), causes + 1
    caused = load(words, block.lane_cause) != 0
    counts[tables.WANTED] += total(where(caused, splat(words, causes), 0))
    counts[tables.LOST] += total(where(caused, lost, 0))
