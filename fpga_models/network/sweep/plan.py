"""The route from a site through the program, and what each method of sweeping it would cost."""

import numpy as np

from fpga_models.arithmetic.format import Format
from fpga_models.arithmetic.modes import Overflow
from fpga_models.compiler.lanes import lane_count
from fpga_models.faults.criteria import Rule
from fpga_models.faults.sites import Target
from fpga_models.network.events import ACCUM, CHANNEL, PRODUCT, RESULT
from fpga_models.network.program import (
    DENSE_FLOORED,
    DENSE_PAIRED,
    DENSE_SERIAL,
    DENSE_SUMMED,
    LOOKUP,
    MOVE,
    SOFTMAX,
    Linked,
    Step,
)
from fpga_models.network.runner import Place
from fpga_models.network.sweep.layout import DIRECT, GROUPED, MOST_TABLE_WORDS, SHARED, STORED, TABLE, Route
from fpga_models.network.sweep.split import split_rows

BATCH_CYCLES = 1.5e8  # about 50 ms


def plan_route(linked: Linked, target: Target, place: Place, word: Format, rule: Rule) -> Route | None:
    """The route of faults at `target`, whose nodes have the format `word`; None if none is exact there."""
    site, steps = target.site, linked.steps
    by_tap = site.operand is not None or place.stage in (PRODUCT, ACCUM)
    own_split = split_rows(linked.operations[place.step]) if by_tap else 0
    if (
        linked.lane.hasobject
        or not _one_word_into_a_chain(linked, place)
        or (site.stored and not site.parameter)  # a table serves every node
        or (place.stage in (PRODUCT, ACCUM) and not own_split)
        or (place.stage == ACCUM and site.format.overflow is Overflow.SAT_SYM)  # a split would clamp the lowest code
    ):
        return None
    entry = next((index for index in range(place.step + 1, len(steps)) if steps[index].kind >= SOFTMAX), len(steps))
    outputs = linked.output_rows
    return Route(
        step=place.step,
        stage=STORED if place.stage is None else place.stage,
        stored=place.stored,
        fan_in=place.words.shape[1],
        origin=steps[place.step].target if place.step >= 0 else 0,
        own_split=own_split,
        entry=entry,
        entry_row=steps[entry].source if entry < len(steps) else outputs.start,
        entry_size=len(place.words),
        entry_split=split_rows(linked.operations[entry]) if entry < len(steps) else 0,
        output_row=outputs.start,
        output_size=len(outputs),
        method=DIRECT,
        low_word=word.min_raw,
        table_words=1 << word.width if 1 << word.width <= MOST_TABLE_WORDS else 0,
        rule=rule,
    )


def _one_word_into_a_chain(linked: Linked, place: Place) -> bool:
    """Whether a fault changes only its own node's word, and each later step reads the one before it, in order."""
    if place.stage != RESULT:
        nodes, operation = np.arange(len(place.words)), linked.operations[place.step]
        own_constants = np.array_equal(operation.arrays.get("constant_of", nodes), nodes)
        if place.stage == CHANNEL or len(nodes) != operation.size or not own_constants:
            return False
    later = linked.steps[place.step + (place.stage == RESULT) :]
    return all(step.table < 0 and step.source + step.n_in == step.target for step in later)


def method_costs(linked: Linked, route: Route, taps: int, patterns: int, *, groups: bool) -> dict[int, float]:
    """Rough cycles that each possible method takes for one node's faults on one tile. They affect only speed."""
    steps, lanes, faults = linked.steps, lane_count(linked.lane), taps * patterns
    follow = 30 + 6 * route.output_size + sum(map(step_cycles, steps[route.entry + bool(route.entry_split) :]))
    if route.entry_split:
        follow += 10 * steps[route.entry].n_out
    mapping = sum(step_cycles(step) / step.n_out for step in steps[route.step + 1 : route.entry])
    redone = route.stage != RESULT and not route.own_split
    striking = faults * (10 + 10 * steps[route.step].n_in if redone else 10)
    distinct = min(0.3 * faults, route.table_words or faults)  # per input; most faults are masked or alike
    costs = {
        DIRECT: striking + faults * (mapping + follow),
        SHARED: striking + faults * (mapping + 4 * lanes) + (distinct + lanes) * follow,
    }
    if route.table_words:
        tabulating = route.table_words * (mapping + follow)
        costs[TABLE] = tabulating + striking + faults * 1.7 * lanes
        if groups:
            costs[GROUPED] = tabulating + 3 * faults + lanes * patterns * (taps / 6 + 3 * min(taps, 64))
    return costs


def step_cycles(step: Step) -> float:
    """Rough cycles for one step on one tile."""
    per_product = {DENSE_PAIRED: 1, DENSE_FLOORED: 2, DENSE_SUMMED: 3, DENSE_SERIAL: 8}.get(
        step.kind, 3 * (MOVE <= step.kind < SOFTMAX)
    )
    per_word = {SOFTMAX: 80, LOOKUP: 50}.get(step.kind, 10 if per_product else 4)
    return step.n_out * (per_word + per_product * step.n_in)
