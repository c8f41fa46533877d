"""Online gradient descent with weight decay, under faults. One source serves fixed point and float64."""

import math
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
    where,
)
from fpga_models.faults.strikes import Hazards, clear_faults, draw_faults
from fpga_models.network.program import Program
from fpga_models.training import tables
from fpga_models.training.rule import Floats
from fpga_models.training.sums import sum_backward, sum_forward
from fpga_models.training.tables import DENSE, LANE_BITS, LANES, Machine
from fpga_models.training.update import update_tensor
from fpga_models.training.words import (
    BLOCK,
    READ,
    Casts,
    activate,
    as_word,
    moved_left,
    narrowed,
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
) -> None:
    """Takes a step for each step size, from step number `first`."""
    words, stages, strikes = machine.words, machine.stages, machine.strikes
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
                sum_forward(casts, machine, stage)
            else:
                activate(program, machine, stage, scratch)
            _strike_rows(casts, machine, stage["result"], stage["n_out"])
        _output_error(casts, machine, targets, sample)
        for number in range(machine.erring - 1, -1, -1):
            _learn(casts, machine, stages[number], step_sizes[index], step_key)

        clear_faults(strikes, stop)
        _strike_constants(casts, machine, strikes.permanent, stop)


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
def _output_error(casts: Casts, machine: Machine, targets: Words, sample: int) -> None:
    words, count = machine.words, targets.shape[1]
    outputs, errors = machine.stages[-1]["result"] << LANE_BITS, machine.stages[machine.erring - 1]["error"]
    for row in range(errors, errors + rows_for(count)):
        store(words, row, splat(words, 0))
    first, surest, excess = errors << LANE_BITS, 0, element(words, errors << LANE_BITS)
    for node in range(count):
        target = element(targets, sample * count + node)
        put(words, first + node, target - moved_left(casts, element(words, outputs + node), machine.output_left))
        surest = node if target > element(targets, sample * count + surest) else surest
        excess += element(words, first + node)
    if machine.stages[-1]["kind"] == tables.SOFTMAX:
        # A table softmax does not sum to 1, and that error would push every logit the same way until it overflowed.
        put(words, first + surest, element(words, first + surest) - excess)
    # Cross-entropy never stops driving the logits apart either, so one near its format's end is pulled back.
    for node in range(count * (machine.logit_limit < math.inf)):
        logit = element(words, (machine.stages[-2]["result"] << LANE_BITS) + node)
        if abs(logit) > machine.logit_limit:
            put(words, first + node, element(words, first + node) + (machine.pull if logit < 0 else -machine.pull))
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
            sum_backward(casts, machine, stage)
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
