"""The arguments of the sweep kernel.

For one input, any single fault comes down to one node taking a new word. That word passes through the pointwise steps
after it, still alone, and then enters the rest of the network.
"""

from typing import NamedTuple

from fpga_models.compiler.lanes import Words
from fpga_models.faults.criteria import Rule
from fpga_models.faults.measure import Answers, Measures
from fpga_models.network.program import Scratch

STORED = -1  # beside the stages of signals in `events`

# Ways to get from a node's faults to verdicts:
DIRECT = 0  # run the rest of the network once per fault, with inputs in the lanes
SHARED = 1  # per input, run it once per distinct changed word, with those words in the lanes
TABLE = 2  # run it once per possible word, and look each fault up
GROUPED = 3  # as TABLE, but look up only once for all taps that carry the same value
LISTED = 4  # as DIRECT, for a list of faults, each measured as a trial

MOST_TABLE_WORDS = 1 << 12
MOST_GROUPS = 1 << 8
MEMO_SLOTS = 1 << 12


class Route(NamedTuple):
    """The way from a site to the outputs.

    Attributes:
        step: The step that computes the struck node; -1 for the input.
        stage: What the masks act on.
        stored: Where the site's words start in the program, a row of `fan_in` per node.
        origin: The row of the struck step's first node.
        own_split: Rows per split of the struck step; 0 if the node must be computed again.
        entry: The first step that mixes nodes again, or the number of steps.
        entry_row, entry_size: The rows that it reads.
        entry_split: Rows per split of that step; 0 if it must be run whole.
        low_word, table_words: The words that the struck step can write.
    """

    step: int
    stage: int
    stored: int
    fan_in: int
    origin: int
    own_split: int
    entry: int
    entry_row: int
    entry_size: int
    entry_split: int
    output_row: int
    output_size: int
    method: int
    low_word: int
    table_words: int
    rule: Rule


class Block(NamedTuple):
    """The words of one batch."""

    first_node: int
    nodes: int
    first_tap: int
    taps: int


class Masks(NamedTuple):
    """Each pattern's masks; or for LISTED, each fault's."""

    keep: Words
    flip: Words


class Listed(NamedTuple):
    """For LISTED: faults sorted by node. Those of the block's node `k` run from `starts[k]` up to `starts[k + 1]`."""

    starts: Words
    taps: Words
    answers: Answers
    measures: Measures


class Outcomes(NamedTuple):
    """Verdicts, and in the same arrangement, errors."""

    verdicts: Words
    errors: Words


class Tallies(NamedTuple):
    """Outcomes summed over inputs (by node, then pattern, then tap), and critical faults by input."""

    verdicts: Words
    errors: Words
    by_input: Words


class Distinct(NamedTuple):
    """For SHARED, on one input: the faults that change the node's word, and the distinct words that they make.

    Attributes:
        turned: The node's words on a few inputs, with faults in the lanes.
        numbers: Each of those faults' place in the tallies.
        made: For each of `faults`, its word.
        twins: For each, an earlier one with the same word, or itself.
        places: For each that is its own twin, the place of its word in `words`.
        memo: The first fault, by its word's low bits.
    """

    words: Words
    turned: Words
    numbers: Words
    faults: Words
    made: Words
    twins: Words
    places: Words
    memo: Words


class Groups(NamedTuple):
    """For GROUPED, on one tile: each input's distinct non-zero tap values, numbered across the tile.

    Attributes:
        values, first_value: The values, an input's starting at its `first_value`, which is on a row.
        counts: The number of values of each input.
        of_tap: For each live tap and input, the number of its value; 0 stands for zero.
        changes: What each pattern adds to a weight whose bit is 0, and to one whose bit is 1.
        verdicts: 16-bit rows: by value, the verdict of each change.
        picks: 16-bit rows: by live tap, ones in the lanes of the changes that its weight takes.
    """

    values: Words
    first_value: Words
    counts: Words
    of_tap: Words
    memo: Words
    changes: Words
    verdicts: Words
    picks: Words


class Workspace(NamedTuple):
    """One thread's arrays.

    Attributes:
        clean: The fault-free run of a tile of inputs.
        faulty: The rows after the struck node under a fault.
        own_splits, entry_splits: Splits of the struck node, and of the entry step at each node of the block.
        partials: For a fault inside a sum, the struck node's sum before each tap.
        focus: For all lanes, or for one input in every lane: the clean outputs, the clean decision, the struck node's
            clean word, and the entry splits at that node.
        words: The struck node's faulty words, a row per fault.
        live: The taps of the block at which a fault can change something.
        followed: The outcomes of each row of words that was followed.
        looked_up: For TABLE, what was found there for each fault.
    """

    clean: Words
    faulty: Words
    scratch: Scratch
    own_splits: Words
    entry_splits: Words
    partials: Words
    focus: Words
    words: Words
    live: Words
    followed: Outcomes
    looked_up: Outcomes
