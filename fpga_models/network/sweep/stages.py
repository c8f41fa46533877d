"""The two halves of a fault's effect: from the fault to its node's new word, and from that word to a verdict."""

from fpga_models.arithmetic.cast import cast_code
from fpga_models.compiler.jit import inlined, stay_out_of_line, subroutine
from fpga_models.compiler.lanes import Lanes, Words, any_lane, element, lanes_of, load, splat, store
from fpga_models.faults.criteria import decide, judge
from fpga_models.faults.measure import Answers, Measures, measure_tile
from fpga_models.network.events import ACCUM, OPERAND, PRODUCT, RESULT
from fpga_models.network.interpreter import run_step
from fpga_models.network.layers.dense_kernels import Sums, as_plain, finish_sum, is_plain, serial_sum, sums_of
from fpga_models.network.layers.pointwise import run_pointwise
from fpga_models.network.program import SOFTMAX, Program, Scratch, Step, step_at
from fpga_models.network.sweep.layout import LISTED, STORED, Block, Masks, Route, Workspace
from fpga_models.network.sweep.split import rejoin


@subroutine
def run_steps(program: Program, first: int, tile: Words, scratch: Scratch) -> None:
    """Runs the program from step `first` to its end."""
    stay_out_of_line()
    for index in range(first, len(program.steps)):
        run_step(program, index, tile, scratch)


@subroutine
def map_words(program: Program, first: int, stop: int, node: int, words: Words, count: int) -> None:
    """Passes `count` words of one node through some pointwise steps, in place."""
    stay_out_of_line()
    for index in range(first, stop):
        run_pointwise(program, step_at(program, index), words, words, count, node)


@subroutine
def strike(
    program: Program,
    route: Route,
    block: Block,
    space: Workspace,
    node: int,
    masks: Masks,
    pattern: int,
    live: Words,
    words: Words,
) -> None:
    """Writes a node's result word under a fault at each of the `live` taps: one pattern, or if LISTED, one each."""
    stay_out_of_line()
    listed = route.method == LISTED
    if route.stage == RESULT:
        for row in range(len(live)):
            keep, flip = element(masks.keep, pattern + row * listed), element(masks.flip, pattern + row * listed)
            store(words, row, (load(space.clean, route.origin + node) & keep) ^ flip)
        return
    step, stored = step_at(program, route.step), route.stored + node * route.fan_in
    source = space.clean[step.source :]
    if route.own_split:
        sums = sums_of(program, step)
        for row in range(len(live)):
            keep, flip = element(masks.keep, pattern + row * listed), element(masks.flip, pattern + row * listed)
            column = element(live, row)
            x, weight = (
                load(source, block.first_tap + column),
                element(program.words, stored + block.first_tap + column),
            )
            if route.stage == STORED:
                weight = (weight & keep) ^ flip
            elif route.stage == OPERAND:
                x = (x & keep) ^ flip
            term = cast_code(x * weight, sums.product)[0]
            if route.stage == PRODUCT:
                term = (term & keep) ^ flip
            elif route.stage == ACCUM:  # the term that would have made the faulty sum
                before = load(space.partials, column)
                term = ((cast_code(before + term, sums.add)[0] & keep) ^ flip) - before
            store(words, row, rejoin(sums, space.own_splits, column * route.own_split, term))
        return

    # With no split, put the fault in place, compute this one node again, and take the fault out.
    for row in range(len(live)):
        keep, flip = element(masks.keep, pattern + row * listed), element(masks.flip, pattern + row * listed)
        tap = block.first_tap + element(live, row)
        x, word = load(source, tap), element(program.words, stored + tap)
        if route.stage == OPERAND:
            store(source, tap, (x & keep) ^ flip)
        else:
            program.words[stored + tap] = (word & keep) ^ flip
        if step.kind > SOFTMAX:
            sums = sums_of(program, step)
            acc = serial_sum(sums, program.words, source, node, program.words[sums.order :], sums.n_in)[0]
            store(words, row, finish_sum(sums, acc)[0])
        else:
            store(words, row, load(source, node))
            map_words(program, route.step, route.step + 1, node, words[row:], 1)
        store(source, tap, x)
        program.words[stored + tap] = word


@inlined
def _copy_rows(source: Words, first: int, count: int, lane: int, target: Words) -> None:
    for row in range(count):
        if lane < 0:
            store(target, row, load(source, first + row))
        else:
            store(target, row, splat(target, element(source, (first + row) * lanes_of(source) + lane)))


@subroutine
def focus_on(program: Program, route: Route, space: Workspace, node: int, place: int, lane: int) -> None:
    """Readies `follow` for the `node` at `place` in the block: on the input in `lane`, or if negative, on all."""
    stay_out_of_line()
    outputs = route.output_size
    _copy_rows(space.clean, route.output_row, outputs, lane, space.focus)
    store(space.focus, outputs, decide(route.rule, space.focus, outputs))
    _copy_rows(space.clean, route.entry_row + node, 1, lane, space.focus[outputs + 1 :])
    if route.entry_split:
        rows = step_at(program, route.entry).n_out * route.entry_split
        _copy_rows(space.entry_splits, place * rows, rows, lane, space.focus[outputs + 2 :])
    else:
        _copy_rows(space.clean, route.entry_row, route.entry_size, lane, space.faulty[route.entry_row :])


@inlined
def _enter(program: Program, route: Route, space: Workspace, step: Step, sums: Sums, node: int, word: Lanes) -> None:
    splits, weights = space.focus[route.output_size + 2 :], sums.weights + node
    for row in range(step.n_out):
        term = cast_code(word * element(program.words, weights + row * sums.n_in), sums.product)[0]
        store(space.faulty, step.target + row, rejoin(sums, splits, row * route.entry_split, term))


@inlined
def follow(program: Program, route: Route, space: Workspace, node: int, word: Lanes) -> None:
    """Runs the rest of the network with `word` in place of a node's own."""
    first = route.entry
    if route.entry_split:
        step = step_at(program, first)
        sums = sums_of(program, step)
        if is_plain(sums):
            _enter(program, route, space, step, as_plain(sums), node, word)
        else:
            _enter(program, route, space, step, sums, node, word)
        first += 1
    else:
        store(space.faulty, route.entry_row + node, word)
    if first < len(program.steps):
        run_steps(program, first, space.faulty, space.scratch)


@subroutine
def follow_words(program: Program, route: Route, space: Workspace, node: int, words: Words, count: int) -> None:
    """Follows `count` rows of words, and writes a row of `space.followed` for each."""
    stay_out_of_line()
    clean = load(space.focus, route.output_size + 1)
    previous, verdict, error = clean, splat(words, 0), splat(words, 0)
    for row in range(count):
        word = load(words, row)
        if not any_lane(word != clean):
            previous, verdict, error = word, splat(words, 0), splat(words, 0)
        elif any_lane(word != previous):
            previous = word
            follow(program, route, space, node, word)
            faulty, outputs = space.faulty[route.output_row :], route.output_size
            verdict, error = judge(route.rule, faulty, space.focus, outputs, load(space.focus, outputs))
        store(space.followed.verdicts, row, verdict)
        if route.rule.sizes:
            store(space.followed.errors, row, error)


@subroutine
def measure_words(
    program: Program,
    route: Route,
    space: Workspace,
    node: int,
    answers: Answers,
    first: int,
    inputs: int,
    measures: Measures,
) -> None:
    """Follows a row of `space.words` for each row of `measures`, on the tile of `inputs` inputs from `first`."""
    stay_out_of_line()
    faulty, outputs = space.faulty[route.output_row :], route.output_size
    for row in range(len(measures)):
        word = load(space.words, row)
        if any_lane(word != load(space.focus, outputs + 1)):
            follow(program, route, space, node, word)
            choice = load(space.focus, outputs)
            measure_tile(route.rule, faulty, space.focus, outputs, choice, answers, first, inputs, measures[row])
