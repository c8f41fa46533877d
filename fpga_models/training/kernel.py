"""Online gradient descent with weight decay, under faults. One source serves fixed point and float64."""

from typing import Any

from fpga_models.compiler.draws import random_below, random_word
from fpga_models.compiler.jit import inlined, kernel
from fpga_models.compiler.lanes import (
    Lanes,
    Words,
    element,
    gather,
    lane_numbers,
    load,
    minimum,
    put,
    splat,
    store,
    total,
    where,
)
from fpga_models.faults.strikes import Hazards, clear_faults, draw_faults
from fpga_models.network.program import Program
from fpga_models.training import tables
from fpga_models.training.rule import Floats
from fpga_models.training.tables import ACCUM, DENSE, LANE_BITS, LANES, OPERAND, PRODUCT, STORED, Machine
from fpga_models.training.update import update_tensor
from fpga_models.training.words import (
    BLOCK,
    READ,
    Casts,
    activate,
    as_word,
    cast_in,
    moved_left,
    narrowed,
    passing,
    rounded,
    rows_for,
    struck,
    times,
)


@kernel
def run_steps(
    casts: Casts,
    program: Program | None,
    machine: Machine,
    hazards: Hazards,
    x: Words,
    targets: Words,
    key: int,
    first: int,
    step_sizes: Floats,
    scratch: Words,
) -> int:
    """Takes a step for each step size, from step number `first`. Returns the number of transient faults."""
    words, stages, strikes, transients = machine.words, machine.stages, machine.strikes, 0
    _strike_constants(casts, machine, 0, strikes.permanent)
    for index in range(len(step_sizes)):
        step_key, stop = random_word(key, first + index), draw_faults(strikes, hazards, first + index)
        _strike_constants(casts, machine, strikes.permanent, stop)
        sample, size = random_below(step_key, 0, len(x)), x.shape[1]
        for tap in range(size):
            put(words, (stages[0]["source"] << LANE_BITS) + tap, element(x, sample * size + tap))
        _strike_rows(casts, machine, stages[0]["source"], size)

        for stage in stages:
            if stage["kind"] == DENSE:
                _dense(casts, machine, stage)
            else:
                activate(program, machine, stage, scratch)
            _strike_rows(casts, machine, stage["result"], stage["n_out"])
        _output_error(casts, machine, targets, sample)
        for number in range(machine.erring - 1, -1, -1):
            _learn(casts, machine, stages[number], step_sizes[index], step_key)

        clear_faults(strikes, stop)
        _strike_constants(casts, machine, strikes.permanent, stop)
        transients += stop - strikes.permanent
    return transients


@inlined
def _strike_rows(casts: Casts, machine: Machine, first: int, count: int) -> None:
    for row in range(first, first + rows_for(count)):
        store(machine.words, row, struck(casts, machine, load(machine.words, row), row, READ))


@inlined
def _strike_constants(casts: Casts, machine: Machine, first: int, stop: int) -> None:
    """Brings the rows of constants that these faults name into line with the faults that are present."""
    for fault in range(first, stop):
        row = machine.strikes.faults[fault]["address"] >> LANE_BITS
        if machine.constants <= row < machine.constants + machine.constant_rows:
            store(
                machine.words, row, struck(casts, machine, load(machine.words, row + machine.constant_rows), row, READ)
            )


@inlined
def _dense(casts: Casts, machine: Machine, stage: Any) -> None:
    words, first = machine.words, stage["casts"]
    for block in range(rows_for(stage["n_out"])):
        bias = acc = splat(words, 0)
        if stage["tensors"] > 1:
            row = machine.tensors[stage["tensor"] + 1]["row"] + block
            bias = struck(casts, machine, load(words, row), row, READ)
            acc = acc if stage["late_bias"] else narrowed(casts, machine, bias, first + tables.START)
        if stage["exposed"] or not stage["fits"]:
            acc = _sum_plainly(casts, machine, stage, block, acc)
        else:
            acc = acc + _sum_freely(casts, machine, stage, block)
        word = narrowed(casts, machine, acc, first + tables.RESULT)
        if stage["late_bias"]:
            word = rounded(cast_in(casts, first + tables.LATE_SUM), word)
            bias = rounded(cast_in(casts, first + tables.LATE_BIAS), bias)
            word = narrowed(casts, machine, word + bias, first + tables.LATE_RESULT)
        store(words, stage["result"] + block, word)


@inlined
def _sum_plainly(casts: Casts, machine: Machine, stage: Any, block: int, acc: Lanes) -> Lanes:
    words, n_in, order, source = machine.words, stage["n_in"], stage["order"], stage["source"] << LANE_BITS
    weights, number = machine.tensors[stage["tensor"]]["row"] + block * n_in, stage["casts"]
    for position in range(n_in):
        tap = element(machine.orders, order + position)
        row = weights + tap
        x = passing(casts, machine, splat(words, element(words, source + tap)), row, OPERAND)
        term = narrowed(
            casts, machine, times(x, passing(casts, machine, load(words, row), row, STORED)), number + tables.TERM
        )
        acc = narrowed(casts, machine, acc + passing(casts, machine, term, row, PRODUCT), number + tables.ADD)
        acc = passing(casts, machine, acc, row, ACCUM)
    return acc


@inlined
def _sum_freely(casts: Casts, machine: Machine, stage: Any, block: int) -> Lanes:
    """The sum of the products, where neither one of them nor the sum can overflow."""
    words, n_in, source = machine.words, stage["n_in"], stage["source"] << LANE_BITS
    weights, acc = machine.tensors[stage["tensor"]]["row"] + block * n_in, splat(words, 0)
    cast = cast_in(casts, stage["casts"] + tables.TERM)
    for tap in range(n_in * stage["exact"]):  # The usual loop, with no trace of rounding.
        acc = acc + times(splat(words, element(words, source + tap)), load(words, weights + tap))
    for tap in range(n_in * (not stage["exact"])):
        acc = acc + rounded(cast, times(splat(words, element(words, source + tap)), load(words, weights + tap)))
    return acc


@inlined
def _output_error(casts: Casts, machine: Machine, targets: Words, sample: int) -> None:
    words, count = machine.words, targets.shape[1]
    outputs, errors = machine.stages[-1]["result"] << LANE_BITS, machine.stages[machine.erring - 1]["error"]
    for row in range(errors, errors + rows_for(count)):
        store(words, row, splat(words, 0))
    for node in range(count):
        output = moved_left(casts, element(words, outputs + node), machine.output_left)
        put(words, (errors << LANE_BITS) + node, element(targets, sample * count + node) - output)
    for row in range(errors, errors + rows_for(count)):
        store(words, row, narrowed(casts, machine, load(words, row), machine.error_cast))


@inlined
def _learn(casts: Casts, machine: Machine, stage: Any, step_size: float, step_key: int) -> None:
    """Passes a layer's error back to its source, and then updates its weights."""
    words, step_word = machine.words, as_word(casts, step_size * machine.step_codes, 0.5)
    for block in range(rows_for(stage["n_out"])):
        row = stage["error"] + block
        # Nothing that a dead node reads can change the output, so no error passes through it.
        error = struck(casts, machine, load(words, row), stage["result"] + block, BLOCK)
        error = struck(casts, machine, error, row, READ)
        store(words, row, error)
        if stage["kind"] == DENSE:
            gradient = narrowed(casts, machine, times(error, splat(words, step_word)), stage["casts"] + tables.GRADIENT)
            store(words, stage["gradient"] + block, struck(casts, machine, gradient, stage["gradient"] + block, READ))
        else:
            store(words, stage["back"] + block, _through_activation(casts, machine, stage, block, error))
    if stage["back"] >= 0:
        if stage["kind"] == DENSE:
            _through_weights(casts, machine, stage)
        for row in range(stage["back"], stage["back"] + rows_for(stage["n_in"])):
            store(words, row, narrowed(casts, machine, load(words, row), stage["casts"] + tables.BACK))
    for number in range(stage["tensor"], stage["tensor"] + stage["tensors"]):
        update_tensor(casts, machine, stage, number, step_size, step_key)


@inlined
def _through_activation(casts: Casts, machine: Machine, stage: Any, block: int, error: Lanes) -> Lanes:
    """The error times the slope, which is taken from the layer's output as faults have left it."""
    words, kind, one = machine.words, stage["kind"], stage["one"]
    z = load(words, stage["result"] + block)
    if kind == tables.RELU:
        return where(z > 0, error, 0)
    if kind == tables.AFFINE:
        nodes = lane_numbers(machine.orders) + block * LANES
        return times(error, gather(words, minimum(nodes, stage["n_out"] - 1) + stage["constants"]))
    slope = (one - z) * (one + z if kind == tables.TANH else z)
    return times(error, narrowed(casts, machine, slope, stage["casts"] + tables.SLOPE))


@inlined
def _through_weights(casts: Casts, machine: Machine, stage: Any) -> None:
    words, n_in, exposed, errors = machine.words, stage["n_in"], stage["exposed"], stage["error"]
    weights, back = machine.tensors[stage["tensor"]]["row"], stage["back"] << LANE_BITS
    blocks, cast = rows_for(stage["n_out"]), cast_in(casts, stage["casts"] + tables.BACK_TERM)
    if exposed:
        for tap in range(n_in):
            acc = splat(words, 0)
            for block in range(blocks):
                row = weights + block * n_in + tap
                weight = passing(casts, machine, load(words, row), row, STORED)
                # A cut connection is cut in both directions.
                weight = struck(casts, machine, weight, row + OPERAND * len(words), BLOCK)
                acc = acc + rounded(cast, times(weight, load(words, errors + block)))
            put(words, back + tap, total(acc))
    else:
        for tap in range(n_in):
            acc = splat(words, 0)
            for block in range(blocks):
                acc = acc + rounded(cast, times(load(words, weights + block * n_in + tap), load(words, errors + block)))
            put(words, back + tap, total(acc))
