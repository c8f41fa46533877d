"""All that differs between training in fixed point and in float64.

`casts` is the table of casts, or None in float64, and so is a single `cast` or the `program`. Each helper's
decorator gives its float64 form.
"""

import math
from typing import Any

from fpga_models.arithmetic.cast import FITS, Cast, cast_at, cast_code, cast_real, round_code
from fpga_models.arithmetic.format import Codes
from fpga_models.compiler.jit import inlined, inlined_or, stay_out_of_line, subroutine
from fpga_models.compiler.lanes import (
    Lanes,
    Words,
    any_lane,
    element,
    load,
    put,
    splat,
    store,
    total,
    where,
    within_32_bits,
)
from fpga_models.faults.sets import DEAD
from fpga_models.faults.strikes import (
    NO_FAULT,
    Strikes,
    first_fault,
    forced,
    is_guarded,
    next_fault,
    strike_code,
    through_decoder,
)
from fpga_models.network.layers.pointwise import piecewise_32nds, run_pointwise
from fpga_models.network.layers.softmax import run_softmax
from fpga_models.network.program import step_at
from fpga_models.training import tables
from fpga_models.training.tables import LANE_BITS, LANES, SPARE, Machine

Casts = Codes | None

# What faults do to a row: all of their work; cut off the error of dead words; force stuck bits after a write.
READ, BLOCK, FORCE = range(3)


@inlined
def rows_for(count: int) -> int:
    """The rows that hold `count` words."""
    return (count + LANES - 1) >> LANE_BITS


@inlined
def times(a: Lanes, b: Lanes) -> Lanes:
    """The exact product of words of at most 32 bits."""
    return within_32_bits(a) * within_32_bits(b)


@inlined_or(lambda _casts, _number: None)
def cast_in(casts: Any, number: int) -> Any:
    """One of the casts."""
    return cast_at(casts, number)


@inlined_or(lambda _cast, value: value)
def rounded(cast: Cast, value: Lanes) -> Lanes:
    """A cast's rounding alone."""
    return round_code(value, cast)


@inlined_or(lambda _casts, _machine, value, _number: value)
def narrowed(casts: Any, machine: Machine, value: Lanes, number: int) -> Lanes:
    """Applies one of the casts, and counts its overflows."""
    cast = cast_at(casts, number)
    word = round_code(value, cast)
    if cast.handling != FITS and any_lane(((word - cast.low) | (cast.high - word)) < 0):
        store(machine.words, SPARE, value)
        _overflow(machine.words, casts, number, machine.overflows)
        return load(machine.words, SPARE)
    return word


@subroutine
def _overflow(words: Words, casts: Codes, number: int, overflows: Codes) -> None:
    stay_out_of_line()
    word, spill = cast_code(load(words, SPARE), cast_at(casts, number))
    store(words, SPARE, word)
    overflows[number] += total(where(spill != 0, splat(words, 1), 0))


@inlined
def struck(casts: Casts, machine: Machine, value: Lanes, row: int, how: int) -> Lanes:
    """`value`, under the faults at a row's addresses."""
    if first_fault(machine.strikes, row) == NO_FAULT:
        return value
    store(machine.words, SPARE, value)
    _strike_row(casts, machine.strikes, machine.words, row, how)
    return load(machine.words, SPARE)


@inlined
def passing(casts: Casts, machine: Machine, value: Lanes, row: int, plane: int) -> Lanes:
    """A word that belongs to the weights in `row`, under its faults."""
    return struck(casts, machine, value, row + plane * len(machine.words), READ)


@subroutine
def _strike_row(casts: Casts, strikes: Strikes, words: Words, row: int, how: int) -> None:
    stay_out_of_line()
    fault = first_fault(strikes, row)
    while fault != NO_FAULT:
        entry = strikes.faults[fault]
        lane, effect = entry["address"] & LANES - 1, strikes.effects[entry["effect"]]
        if how != BLOCK:
            put(words, lane, _struck_word(casts, strikes, fault, element(words, lane), how))
        elif effect["rank"] == DEAD:
            put(words, lane, 0)
        fault = next_fault(strikes, fault)


def _struck_real(_casts: None, strikes: Strikes, fault: int, word: float, _how: int) -> float:
    """A real takes its site's format only for a defect, or for a fault that needs bits."""
    effect = strikes.effects[strikes.faults[fault]["effect"]]
    if effect["rank"] == DEAD and not (effect["flip"] or effect["offset"] or fault < strikes.permanent):
        return 0.0
    if effect["rank"] or effect["flip"] or fault < strikes.permanent:
        code = cast_real(word * effect["codes"], strikes.casts, effect["target"])
        return float(strike_code(strikes, fault, code) / effect["codes"])
    return float(word * effect["gain"] + effect["offset"])


@inlined_or(_struck_real)
def _struck_word(_casts: Casts, strikes: Strikes, fault: int, word: int, how: int) -> int:
    if is_guarded(strikes, fault):
        return int(through_decoder(strikes, fault, word, how == FORCE))
    if how == READ:
        return strike_code(strikes, fault, word)
    return forced(strikes, fault, word) if fault < strikes.permanent else word


@inlined_or(lambda _casts, codes, _nudge: codes)
def as_word(_casts: Casts, codes: float, nudge: float) -> Any:
    """A constant of the rule as a word: rounded down, after a nudge of less than one code."""
    return math.floor(codes + nudge)


@inlined_or(lambda _casts, word, _bits: word)
def moved_left(_casts: Casts, word: Any, bits: int) -> Any:
    """The same value with more fraction bits."""
    return word << bits


def _activate_reals(_program: None, machine: Machine, stage: Any, _scratch: Words) -> None:
    words, count, kind, constants = machine.words, stage["n_out"], stage["kind"], stage["constants"]
    source, target = stage["source"] << LANE_BITS, stage["result"] << LANE_BITS
    largest, whole = element(words, source), 0.0
    for node in range(count * (kind == tables.SOFTMAX)):
        largest = max(largest, element(words, source + node))
    for node in range(count * (kind != tables.PIECEWISE)):
        x = element(words, source + node)
        if kind == tables.SIGMOID:
            x = 1 / (1 + math.exp(-x))
        elif kind == tables.RELU:
            x = max(x, 0.0)
        elif kind == tables.TANH:
            x = math.tanh(x)
        elif kind == tables.AFFINE:
            x = x * element(words, constants + node) + element(words, constants + count + node)
        else:
            x = math.exp(x - largest)
            whole += x
        put(words, target + node, x)
    for row in range(rows_for(count) * (kind == tables.SOFTMAX or kind == tables.PIECEWISE)):
        if kind == tables.SOFTMAX:
            value = load(words, (target >> LANE_BITS) + row) * (1 / whole)
        else:
            value = piecewise_32nds(load(words, (source >> LANE_BITS) + row), 1.0) * (1 / 32)
        store(words, (target >> LANE_BITS) + row, value)


@inlined_or(_activate_reals)
def activate(program: Any, machine: Machine, stage: Any, scratch: Words) -> None:
    """Runs a layer that is not dense. In fixed point, the network's own code does."""
    words, count, kind = machine.words, stage["n_out"], stage["kind"]
    source, target = stage["source"] << LANE_BITS, stage["result"] << LANE_BITS
    step, spread = step_at(program, stage["step"]), kind >= tables.AFFINE
    # That code expects an input in each lane. Where nodes differ or mix, each gets a row to itself.
    for node in range(count * spread):
        store(scratch, node, splat(words, element(words, source + node)))
    rows = count if spread else rows_for(count)
    reads, writes = (scratch, scratch[count:]) if spread else (words[stage["source"] :], words[stage["result"] :])
    if kind == tables.SOFTMAX:
        overflows = run_softmax(program, step, reads, writes, scratch[2 * count :])
    else:
        overflows = run_pointwise(program, step, reads, writes, rows, -1)
    for node in range(count * spread):
        put(words, target + node, element(writes, node << LANE_BITS))
    for lane in range(count, rows_for(count) << LANE_BITS):  # Spare lanes stay 0, which cannot overflow.
        put(words, target + lane, 0)
    machine.overflows[stage["casts"] + tables.RESULT] += total(overflows) >> LANE_BITS * spread
