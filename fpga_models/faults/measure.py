"""What one trial did to the outputs, over all inputs, as a row of numbers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes, Format
from fpga_models.compiler.jit import for_kernel, for_lane, inlined, kernel, lane_for
from fpga_models.compiler.lanes import (
    Lanes,
    Words,
    element,
    gather,
    highest,
    lane_numbers,
    lanes_of,
    load,
    minimum,
    new_tile,
    splat,
    total,
    where,
)
from fpga_models.compiler.tiles import load_inputs
from fpga_models.faults.criteria import CRITICAL, CRITICAL_BIT, MISSED, Rule, decide, judge

# Columns. The last two are changes from the fault-free run, so a trial that changes nothing is a row of zeros.
# For a memory they count patterns found and symbols wrong.
CHANGED_INPUTS, CRITICAL_INPUTS, MAX_ERROR, SQUARED_ERROR, MORE_RIGHT, MORE_LOSS = COLUMNS = range(6)

Measures = NDArray[np.float64]


class Answers(NamedTuple):
    """What the outputs should be, where that is known: a class per input, or target values in output codes."""

    labels: Codes = np.zeros(0, np.int64)
    values: NDArray[np.float64] = np.zeros((0, 0))


def measure(rule: Rule, faulty: Codes, clean: Codes, output: Format, answers: Answers) -> Measures:
    """The measures of each trial in `faulty`, which is (trials, inputs, outputs). Errors are in codes."""
    lane = np.promote_types(lane_for(1 << output.width), np.int64)
    measures = np.zeros((len(faulty), len(COLUMNS)))
    tiles = (new_tile(clean.shape[1], lane) for _ in range(2))
    for_lane(_measure_trials, lane)(rule, for_kernel(faulty, lane), for_kernel(clean, lane), answers, *tiles, measures)
    return measures


@inlined
def measure_tile(
    rule: Rule,
    faulty: Words,
    clean: Words,
    outputs: int,
    choice: Lanes,
    answers: Answers,
    first: int,
    inputs: int,
    row: Measures,
) -> None:
    """Adds to `row` the tile that holds `inputs` inputs from number `first`. `choice` is their fault-free decision."""
    verdicts, errors = judge(rule, faulty, clean, outputs, choice)
    verdicts = where(lane_numbers(faulty) < inputs, verdicts, 0)
    counts = total(verdicts)
    if not counts:
        return
    row[CHANGED_INPUTS] += counts & (CRITICAL - 1)
    row[CRITICAL_INPUTS] += counts >> CRITICAL_BIT
    if rule.kind == MISSED:
        one = where(verdicts != 0, splat(faulty, 1), 0)
        row[MORE_RIGHT] += total(one * (choice - decide(rule, faulty, outputs)))
        for output in range(outputs):
            row[MORE_LOSS] += total(where(load(faulty, output) != 0, one, 0) - where(load(clean, output) != 0, one, 0))
    elif len(answers.labels) and (rule.tolerance >= 0 or counts >= CRITICAL):
        labels, one = gather(answers.labels[first:], minimum(lane_numbers(faulty), inputs - 1)), splat(faulty, 1)
        gained = where(decide(rule, faulty, outputs) == labels, one, 0) - where(choice == labels, one, 0)
        row[MORE_RIGHT] += total(where(verdicts != 0, gained, 0))
    if rule.sizes:
        row[MAX_ERROR] = max(row[MAX_ERROR], highest(errors))
    if rule.sizes or len(answers.values):
        lanes = lanes_of(faulty)
        for lane in range(inputs):
            for output in range(outputs):
                before, after = element(clean, output * lanes + lane), element(faulty, output * lanes + lane)
                error = float(after - before)
                row[SQUARED_ERROR] += error * error
                if len(answers.values):
                    row[MORE_LOSS] += error * (error + 2 * (before - answers.values[first + lane, output]))


@kernel
def _measure_trials(
    rule: Rule, faulty: Any, clean: Words, answers: Answers, after: Words, before: Words, measures: Measures
) -> None:
    lanes, outputs = lanes_of(after), clean.shape[1]
    for first in range(0, len(clean), lanes):
        inputs = min(lanes, len(clean) - first)
        load_inputs(clean[first : first + inputs], before)
        choice = decide(rule, before, outputs)
        for trial in range(len(faulty)):
            load_inputs(faulty[trial][first : first + inputs], after)
            measure_tile(rule, after, before, outputs, choice, answers, first, inputs, measures[trial])
