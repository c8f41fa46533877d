"""Follows one fault at a time through any graph, computing only the words whose inputs changed."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.cast import round_code
from fpga_models.arithmetic.format import Codes
from fpga_models.compiler.jit import inlined, kernel, stay_out_of_line, subroutine
from fpga_models.compiler.lanes import Lanes, Words, any_lane, element, lanes_of, load, splat, store, within_32_bits
from fpga_models.compiler.tiles import load_inputs
from fpga_models.faults.criteria import CRITICAL_BIT, Rule, decide, judge
from fpga_models.faults.measure import Answers, Measures, measure_tile
from fpga_models.network.events import (
    ON_WORD,
    SIGNAL,
    STEP_SHIFT,
    Events,
    phase_and_node,
    repair_stored,
    strike_signals,
    strike_stored,
    struck_row,
)
from fpga_models.network.interpreter import run_parts
from fpga_models.network.layers.dense_kernels import copy_patch, finish_sum, serial_sum, sums_of
from fpga_models.network.program import (
    DENSE_PAIRED,
    DENSE_SERIAL,
    MOVE,
    SOFTMAX,
    Program,
    Scratch,
    Step,
    patch_of,
    row_read,
    row_written,
    step_at,
)


class Cone(NamedTuple):
    """One thread's arrays.

    Attributes:
        clean, faulty: A tile's fault-free run, and a copy that differs from it in the `dirty` rows.
        sums, known: The fault-free accumulators of the rows where they have been needed.
        changed: The number of dirty rows, and then those rows.
        taps: The dirty taps of a patch, whose words go to `before` and `after`.
    """

    clean: Words
    faulty: Words
    sums: Words
    known: NDArray[np.int8]
    dirty: NDArray[np.int8]
    changed: Codes
    taps: Codes
    before: Words
    after: Words
    scratch: Scratch


class Reach(NamedTuple):
    """The struck `step`, and for the input and each step, the last step that reads it."""

    step: int
    last_reader: Codes
    output_row: int
    outputs: int
    rule: Rule


@subroutine
def _run(program: Program, index: int, first: int, stop: int, tile: Words, scratch: Scratch) -> None:
    stay_out_of_line()
    run_parts(program, step_at(program, index), first, stop, tile, scratch)


@subroutine
def _accumulate(program: Program, index: int, node: int, pixel: int, tile: Words, into: Words, room: Scratch) -> None:
    """Puts one word's accumulator, by the definition, into its row of `into`."""
    stay_out_of_line()
    step = step_at(program, index)
    copy_patch(program, step, patch_of(step, node, pixel), tile, room)
    sums, source = sums_of(program, step), tile[step.source :] if step.table < 0 else room.patch
    acc = serial_sum(sums, program.words, source, node, program.words[sums.order :], step.n_in)[0]
    store(into, row_written(step, node, pixel), acc)


@inlined
def _clean_sum(program: Program, index: int, node: int, pixel: int, row: int, cone: Cone) -> Lanes:
    if not cone.known[row]:
        cone.known[row] = 1
        _accumulate(program, index, node, pixel, cone.clean, cone.sums, cone.scratch)
    return load(cone.sums, row)


@inlined
def _settle(cone: Cone, row: int) -> None:
    """Notes a row that has just been written, if it changed."""
    if any_lane(load(cone.faulty, row) != load(cone.clean, row)):
        cone.dirty[row] = 1
        cone.changed[0] += 1
        cone.changed[cone.changed[0]] = row


@subroutine
def _strike(program: Program, index: int, events: Events, at: int, cone: Cone) -> None:
    """Computes what fault `at` changes in its own step."""
    stay_out_of_line()
    key, spare, faulty = events.keys[at], cone.scratch.rows, cone.faulty
    if key >= SIGNAL:
        strike_signals(program, index, faulty, events, at, at + 1, spare)
        for pixel in range(1 if phase_and_node(key)[0] == ON_WORD else step_at(program, index).pixels):
            _settle(cone, struck_row(program, index, key, pixel))
        return
    step, word = step_at(program, index), key & ((1 << STEP_SHIFT) - 1)
    strike_stored(program, events, at, at + 1, spare)
    old, new = events.struck[at, 0], events.struck[at, 1]
    if old != new and step.kind <= SOFTMAX:
        _run(program, index, 0, step.parts, faulty, cone.scratch)
        for row in range(step.target, step.target + step.n_out):
            _settle(cone, row)
    elif old != new:
        sums = sums_of(program, step)
        node, tap = (word - sums.biases, -1) if word >= sums.biases else divmod(word - sums.weights, step.n_in)
        by_difference, first_patch = tap >= 0 and step.kind < DENSE_SERIAL, patch_of(step, node, 0)
        if by_difference:
            repair_stored(program, events, at, at + 1, spare)
        for pixel in range(step.pixels):
            row = row_written(step, node, pixel)
            if by_difference:
                x = load(faulty, row_read(program, step, first_patch + pixel, tap))
                change = round_code(x * new, sums.product) - round_code(x * old, sums.product)
                acc = _clean_sum(program, index, node, pixel, row, cone) + change
            else:
                _accumulate(program, index, node, pixel, faulty, faulty, cone.scratch)
                acc = load(faulty, row)
            store(faulty, row, finish_sum(sums, acc)[0])
            _settle(cone, row)
    repair_stored(program, events, at, at + 1, spare)


@subroutine
def _add_differences(program: Program, index: int, patch: int, count: int, cone: Cone) -> None:
    """Corrects the sums of a patch, which can be taken in any order, for its `count` dirty taps."""
    stay_out_of_line()
    step = step_at(program, index)
    sums, exact, pixel = sums_of(program, step), step.kind == DENSE_PAIRED, patch % step.pixels
    for each in range(count):
        row = row_read(program, step, patch, cone.taps[each])
        store(cone.before, each, load(cone.clean, row))
        store(cone.after, each, load(cone.faulty, row) - load(cone.clean, row) if exact else load(cone.faulty, row))
    first = patch // step.pixels * step.nodes
    for node in range(first, first + step.nodes):
        change, weights, row = splat(cone.clean, 0), sums.weights + node * step.n_in, row_written(step, node, pixel)
        for each in range(count if exact else 0):
            weight = splat(cone.clean, element(program.words, weights + element(cone.taps, each)))
            change = change + within_32_bits(load(cone.after, each)) * within_32_bits(weight)
        change = change << sums.product.left
        for each in range(0 if exact else count):
            weight = within_32_bits(splat(cone.clean, element(program.words, weights + element(cone.taps, each))))
            change = change + round_code(within_32_bits(load(cone.after, each)) * weight, sums.product)
            change = change - round_code(within_32_bits(load(cone.before, each)) * weight, sums.product)
        store(cone.faulty, row, finish_sum(sums, _clean_sum(program, index, node, pixel, row, cone) + change)[0])
        _settle(cone, row)


@inlined
def _list_dirty_taps(program: Program, step: Step, part: int, cone: Cone) -> int:
    if step.kind < MOVE:
        return int(element(cone.dirty, step.source + part))
    count = 0
    for tap in range(step.n_in):
        cone.taps[count] = tap
        count += element(cone.dirty, row_read(program, step, part, tap))
    return count


@subroutine
def _update(program: Program, index: int, cone: Cone) -> None:
    """Runs those parts of a step that read a dirty row."""
    stay_out_of_line()
    step, first = step_at(program, index), 0
    if step.kind <= SOFTMAX:
        for part in range(step.parts + 1):  # Neighbouring parts run in one call.
            if part == step.parts or not _list_dirty_taps(program, step, part, cone):
                if first < part:
                    _run(program, index, first, part, cone.faulty, cone.scratch)
                    for row in range(step.target + first * step.nodes, step.target + part * step.nodes):
                        _settle(cone, row)
                first = part + 1
        return
    for patch in range(step.parts):
        count = _list_dirty_taps(program, step, patch, cone)
        if count and step.kind < DENSE_SERIAL and 3 * count <= step.n_in:
            _add_differences(program, index, patch, count, cone)
        elif count:
            _run(program, index, patch, patch + 1, cone.faulty, cone.scratch)
            first = patch // step.pixels * step.nodes
            for node in range(first, first + step.nodes):
                _settle(cone, row_written(step, node, patch % step.pixels))


@kernel
def follow_faults(
    program: Program,
    reach: Reach,
    events: Events,
    codes: Words,
    first_input: int,
    cone: Cone,
    answers: Answers,
    measures: Measures,
    by_input: Words,
) -> None:
    """Adds each fault's effect on `codes` to its row of `measures`, and counts each input's critical faults."""
    lanes, outputs, rule = lanes_of(cone.clean), reach.outputs, reach.rule
    before, after = cone.clean[reach.output_row :], cone.faulty[reach.output_row :]
    for first in range(0, len(codes), lanes):
        inputs = min(lanes, len(codes) - first)
        load_inputs(codes[first : first + inputs], cone.clean)
        for index in range(len(program.steps)):
            _run(program, index, 0, step_at(program, index).parts, cone.clean, cone.scratch)
        for row in range(len(cone.known)):
            store(cone.faulty, row, load(cone.clean, row))
            cone.known[row] = 0
        choice, critical = decide(rule, before, outputs), splat(before, 0)
        for at in range(len(events.keys)):
            index, horizon, seen = reach.step, reach.step, 0
            _strike(program, index, events, at, cone)
            while True:
                if cone.changed[0] > seen:
                    horizon, seen = max(horizon, reach.last_reader[index + 1]), cone.changed[0]
                index += 1
                if index > horizon:
                    break
                _update(program, index, cone)
            if seen and cone.changed[seen] >= reach.output_row:
                critical = critical + (judge(rule, after, before, outputs, choice)[0] >> CRITICAL_BIT)
                measure_tile(rule, after, before, outputs, choice, answers, first_input + first, inputs, measures[at])
            for each in range(1, seen + 1):
                row = cone.changed[each]
                store(cone.faulty, row, load(cone.clean, row))
                cone.dirty[row] = 0
            cone.changed[0] = 0
        store(by_input, first // lanes, critical)
