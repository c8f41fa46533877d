"""The SHARED method: on one input, most faults of a node leave its word alone or change it alike."""

from typing import Any

import numpy as np

from fpga_models.compiler.jit import stay_out_of_line, subroutine
from fpga_models.compiler.lanes import (
    Words,
    any_lane,
    element,
    lane_count,
    lane_numbers,
    lanes_of,
    load,
    minimum,
    new_tile,
    put,
    turn,
)
from fpga_models.compiler.llvm import TURNED_ROWS
from fpga_models.faults.criteria import CRITICAL_BIT
from fpga_models.network.sweep.layout import MEMO_SLOTS, Distinct, Outcomes, Tallies
from fpga_models.network.sweep.rows import add_to, raise_to


def new_distinct(faults: int, lane: np.dtype[Any]) -> Distinct:
    """Room for a node with this many faults."""
    rows = -(-faults // lane_count(lane))
    lists = (np.zeros(size, lane) for size in (faults, faults, faults, faults, faults, MEMO_SLOTS))
    return Distinct(new_tile(rows, lane), new_tile(rows * TURNED_ROWS, lane), *lists)


@subroutine
def number_faults(patterns: int, taps: int, live: Words, numbers: Words) -> None:
    """Gives each pattern at each live tap its place in the tallies."""
    stay_out_of_line()
    for pattern in range(patterns):
        for row in range(len(live)):
            put(numbers, pattern * len(live) + row, pattern * taps + element(live, row))


@subroutine
def list_distinct(words: Words, clean: int, lane: int, found: Distinct) -> tuple[int, int]:
    """Fills `found` from one lane of `words`; lanes go in order. Returns the faults, and the rows of distinct words."""
    stay_out_of_line()
    lanes, changed, own = lanes_of(words), 0, lane % TURNED_ROWS
    for first in range(0, 0 if own else len(words), lanes):  # Reading down a column would miss the cache at each word.
        starts = minimum(lane_numbers(words) + first, len(words) - 1) * lanes + lane
        turn(words, starts, found.turned[first // lanes * TURNED_ROWS :])
    for first in range(0, len(words), lanes):
        row = first // lanes * TURNED_ROWS + own
        for column in range(min(len(words) - first, lanes) if any_lane(load(found.turned, row) != clean) else 0):
            word = element(found.turned, row * lanes + column)
            put(found.faults, changed, element(found.numbers, first + column))
            put(found.made, changed, word)
            changed += word != clean

    # Each slot of the memo ends up with the first fault whose word has those low bits. A word that collides with
    # another is followed once more than it needs to be, and nothing worse.
    for each in range(changed - 1, -1, -1):
        put(found.memo, element(found.made, each) & (MEMO_SLOTS - 1), each)
    count = 0
    for each in range(changed):
        word = element(found.made, each)
        first = element(found.memo, word & (MEMO_SLOTS - 1))
        twin = max(first, each * (element(found.made, first) != word))
        put(found.twins, each, twin)
        put(found.places, each, count)
        put(found.words, count, word)
        count += twin == each
    rows = (count + lanes - 1) // lanes
    for spare in range(count, rows * lanes):
        put(found.words, spare, clean)
    return changed, rows


@subroutine
def tally_distinct(found: Distinct, changed: int, outcomes: Outcomes, sizes: bool, lane: int, tallies: Tallies) -> None:
    """Gives each listed fault the outcome of its word."""
    stay_out_of_line()
    critical = 0
    for each in range(changed):
        fault, position = element(found.faults, each), element(found.places, element(found.twins, each))
        verdict = element(outcomes.verdicts, position)
        add_to(tallies.verdicts, fault, verdict)
        critical += verdict >> CRITICAL_BIT
        if sizes:
            raise_to(tallies.errors, fault, element(outcomes.errors, position))
    add_to(tallies.by_input, lane, critical)
