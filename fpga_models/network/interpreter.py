"""Runs a program on a tile of inputs at a time, under any number of sets of faults."""

from fpga_models.arithmetic.format import Codes
from fpga_models.compiler.jit import inlined, kernel
from fpga_models.compiler.lanes import Lanes, Words, element, lanes_of, total
from fpga_models.compiler.tiles import load_inputs
from fpga_models.network.events import Events, repair_stored, strike_signals, strike_stored
from fpga_models.network.layers.dense_kernels import run_patches
from fpga_models.network.layers.pointwise import run_pointwise
from fpga_models.network.layers.softmax import run_softmax
from fpga_models.network.layers.windows import run_windows
from fpga_models.network.program import MOVE, SOFTMAX, Program, Scratch, Step, step_at


@inlined
def run_parts(program: Program, step: Step, first: int, stop: int, tile: Words, scratch: Scratch) -> Lanes:
    """Runs some of a step's parts. Returns the number of overflows in each lane."""
    if step.kind < MOVE:
        source, target = tile[step.source + first :], tile[step.target + first :]
        return run_pointwise(program, step, source, target, stop - first, -1 - first)
    if step.kind < SOFTMAX:
        return run_windows(program, step, first, stop, tile)
    if step.kind == SOFTMAX:
        return run_softmax(program, step, tile[step.source :], tile[step.target :], scratch.rows)
    return run_patches(program, step, first, stop, tile, scratch)


@inlined
def run_step(program: Program, index: int, tile: Words, scratch: Scratch) -> Lanes:
    """Runs one step whole."""
    step = step_at(program, index)
    return run_parts(program, step, 0, step.parts, tile, scratch)


@kernel
def run_sets(
    program: Program,
    events: Events,
    own_inputs: int,
    codes: Words,
    start: int,
    stop: int,
    tile: Words,
    scratch: Scratch,
    watched: Codes,
    words: Codes,
    overflows: Codes,
) -> None:
    """Runs each set on inputs `start` up to `stop`, of all or of its `own_inputs`, and copies the `watched` rows."""
    lanes = lanes_of(tile)
    for each in range(len(events.starts) - 1):
        first_fault, stop_fault = events.starts[each], events.starts[each + 1]
        first_signal = strike_stored(program, events, first_fault, stop_fault, scratch.rows)
        inputs = codes[each * own_inputs :] if own_inputs else codes
        for first in range(start, stop, lanes):
            count, at = min(lanes, stop - first), first_signal
            used = load_inputs(inputs[first : first + count], tile)
            for index in range(-1, len(program.steps)):
                if index >= 0:
                    overflows[index] += total(run_step(program, index, tile, scratch) * used)
                at = strike_signals(program, index, tile, events, at, stop_fault, scratch.rows)
            for lane in range(count):
                for column in range(len(watched)):
                    words[each, first + lane, column] = element(tile, watched[column] * lanes + lane)
        repair_stored(program, events, first_fault, first_signal, scratch.rows)
