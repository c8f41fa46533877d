"""The sweep kernel: for each tile of inputs and each node of a block, the verdicts of all of that node's faults."""

from fpga_models.compiler.jit import inlined, kernel
from fpga_models.compiler.lanes import Words, any_lane, lanes_of, load, splat, store
from fpga_models.compiler.tiles import load_inputs
from fpga_models.network.events import OPERAND
from fpga_models.network.program import Program, step_at
from fpga_models.network.sweep.grouped import list_groups, tally_groups
from fpga_models.network.sweep.layout import (
    DIRECT,
    GROUPED,
    LISTED,
    SHARED,
    STORED,
    TABLE,
    Block,
    Distinct,
    Groups,
    Listed,
    Masks,
    Route,
    Tallies,
    Workspace,
)
from fpga_models.network.sweep.rows import look_up, tally_rows
from fpga_models.network.sweep.shared import list_distinct, number_faults, tally_distinct
from fpga_models.network.sweep.split import split_sum
from fpga_models.network.sweep.stages import focus_on, follow_words, map_words, measure_words, run_steps, strike


@kernel
def sweep_block(
    program: Program,
    route: Route,
    block: Block,
    masks: Masks,
    codes: Words,
    space: Workspace,
    distinct: Distinct,
    groups: Groups,
    listed: Listed,
    totals: Tallies,
) -> None:
    """Adds a block's outcomes on every row of `codes` to `totals`."""
    clean, words, lanes, patterns, sizes = (
        space.clean,
        space.words,
        lanes_of(space.clean),
        len(masks.keep),
        route.rule.sizes,
    )
    for first in range(0, len(codes), lanes):
        inputs = min(lanes, len(codes) - first)
        load_inputs(codes[first : first + inputs], clean)
        run_steps(program, 0, clean, space.scratch)
        _split_entry(program, route, block, space)
        live = space.live[: _list_live_taps(program, route, block, masks, space)]
        if route.method == GROUPED:
            list_groups(clean[step_at(program, route.step).source + block.first_tap :], live, inputs, groups)
        elif route.method == SHARED:
            number_faults(patterns, block.taps, live, distinct.numbers)

        for place in range(block.nodes):
            node = block.first_node + place
            if route.method == LISTED and listed.starts[place] == listed.starts[place + 1]:
                continue
            tallies = Tallies(totals.verdicts[place:], totals.errors[place:], totals.by_input[first // lanes :])
            if route.own_split:
                split_sum(
                    program,
                    route.step,
                    clean,
                    node,
                    block.first_tap,
                    block.taps,
                    space.own_splits,
                    route.own_split,
                    space.partials,
                )

            if route.method == SHARED:
                for pattern in range(patterns):
                    strike(program, route, block, space, node, masks, pattern, live, words[pattern * len(live) :])
                    map_words(program, route.step + 1, route.entry, node, words[pattern * len(live) :], len(live))
                made = words[: patterns * len(live)]
                for lane in range(inputs):
                    changed, rows = list_distinct(made, clean[route.entry_row + node, lane], lane, distinct)
                    if changed:
                        focus_on(program, route, space, node, place, lane)
                        follow_words(program, route, space, node, distinct.words, rows)
                        tally_distinct(distinct, changed, space.followed, sizes, lane, tallies)
                continue

            focus_on(program, route, space, node, place, -1)
            if route.method == LISTED:
                for start in range(listed.starts[place], listed.starts[place + 1], len(words)):
                    stop = min(start + len(words), listed.starts[place + 1])
                    strike(program, route, block, space, node, masks, start, listed.taps[start:stop], words)
                    map_words(program, route.step + 1, route.entry, node, words, stop - start)
                    measure_words(
                        program, route, space, node, listed.answers, first, inputs, listed.measures[start:stop]
                    )
                continue
            if route.method != DIRECT:
                for row in range(route.table_words):
                    store(words, row, splat(words, route.low_word + row))
                map_words(program, route.step + 1, route.entry, node, words, route.table_words)
                follow_words(program, route, space, node, words, route.table_words)
            if route.method == GROUPED:
                tally_groups(program, route, block, space, node, masks, live, inputs, groups, tallies)
                continue
            for pattern in range(patterns):
                strike(program, route, block, space, node, masks, pattern, live, words)
                if route.method == TABLE:
                    look_up(words, len(live), route.low_word, sizes, space.followed, space.looked_up)
                else:
                    map_words(program, route.step + 1, route.entry, node, words, len(live))
                    follow_words(program, route, space, node, words, len(live))
                outcomes = space.looked_up if route.method == TABLE else space.followed
                tally_rows(outcomes, live, inputs, sizes, pattern * block.taps, tallies)


@inlined
def _split_entry(program: Program, route: Route, block: Block, space: Workspace) -> None:
    """Splits each sum of the entry step at each node of the block."""
    nodes = step_at(program, route.entry).n_out if route.entry_split else 0
    for node in range(nodes):
        splits, stride = space.entry_splits[node * route.entry_split :], nodes * route.entry_split
        split_sum(
            program, route.entry, space.clean, node, block.first_node, block.nodes, splits, stride, space.partials[:0]
        )


@inlined
def _list_live_taps(program: Program, route: Route, block: Block, masks: Masks, space: Workspace) -> int:
    """Leaves out taps that carry zero in every lane, unless a fault sets bits of the operand. Returns the count."""
    skip_zeros = route.fan_in > 1 and route.stage <= OPERAND and route.method != LISTED
    for pattern in range(len(masks.flip) if skip_zeros else 0):
        skip_zeros &= route.stage == STORED or masks.flip[pattern] == 0
    live, first_row = 0, step_at(program, route.step).source + block.first_tap if skip_zeros else 0
    for column in range(block.taps):
        space.live[live] = column
        live += not skip_zeros or any_lane(load(space.clean, first_row + column) != 0)
    return live
