"""Recall that does only the work that can change its result. It equals `peel_plainly` word for word, noise and all.

Sums follow each move. Noise is drawn only where it could decide. A cluster whose run used no noise is not run again
until a member changes, and such a run skips the laps of any cycle. None of this assumes that a stored pattern
satisfies the constraints, so it holds under faults.
"""

from typing import Any

import numpy as np

from fpga_models.arithmetic.format import Codes
from fpga_models.compiler.draws import random_word
from fpga_models.compiler.jit import inlined, kernel
from fpga_models.compiler.lanes import (
    Words,
    any_lane,
    element,
    lane_bits,
    lane_numbers,
    lanes_of,
    load,
    lowest_bit,
    maximum,
    put,
    splat,
    store,
    where,
)
from fpga_models.memory.plain import sign
from fpga_models.memory.rule import EXACT, QUIET
from fpga_models.memory.tables import BIAS, FLIP, KEEP, POSSIBLE, SURE, Room, Tables
from fpga_models.memory.wiring import noise_word

# What is known of a cluster's next run: nothing; it starts quiet; it is loud and changes nothing.
UNKNOWN, IDLE, FROZEN = range(3)
# Rows of `Room.lists`: as bits, members that fire whatever the noise, and those that noise decides; members that have
# moved, and a mark on each of them; the states at the start of a lap.
CERTAIN, DOUBTFUL, MOVED, MARKED, LAP = range(5)
_FIRST_LAP = 4


@kernel
def peel(tables: Tables, room: Room, states: Codes, stored: Codes, keys: Codes, used: Codes) -> None:
    """Recalls each row of `states` in place, and counts its rounds in `used`."""
    clusters, rounds = len(tables.clusters), tables.constants.rounds
    for query in range(len(states)):
        x = states[query]
        _load(tables, room, x)
        for round_number in range(rounds):
            busy = ran = False
            for number in range(clusters):
                known = element(room.known, number)
                if known == UNKNOWN:
                    key, ran = random_word(keys[query], round_number * clusters + number), True
                    busy |= _visit(tables, room, number, key, x, stored[query])
                busy |= known == FROZEN
            if not busy:
                break
            used[query] = round_number + 1 if ran else rounds
            if not ran:
                break


@inlined
def _load(tables: Tables, room: Room, x: Codes) -> None:
    for neuron in range(len(x)):
        x[neuron] = room.kept[neuron] = (x[neuron] & tables.masks[0, neuron]) ^ tables.masks[1, neuron]
    for number in range(len(tables.clusters)):
        cluster, room.known[number] = tables.clusters[number], UNKNOWN
        first, rows = cluster["slot"], cluster["sum_rows"]
        for row in range(rows):
            acc, column = load(tables.limits, BIAS * len(room.sums) + cluster["sums"] + row), cluster["columns"] + row
            for slot in range(first, first + cluster["n"]):
                acc, column = (
                    acc + load(tables.columns, column) * element(x, _slot(tables, slot)["neuron"]),
                    column + rows,
                )
            store(room.sums, cluster["sums"] + row, acc)


@inlined
def _slot(tables: Tables, slot: int) -> Any:
    return tables.slots[np.uintp(slot)]


@inlined
def _visit(tables: Tables, room: Room, number: int, key: int, x: Codes, stored: Codes) -> bool:
    """Runs a cluster in place, and then keeps or undoes its moves. Returns whether it started loud."""
    cluster = tables.clusters[number]
    for row in range(cluster["sum_rows"]):
        store(room.trial, row, load(room.sums, cluster["sums"] + row))
    steps, quiet, chancy, moved = _run(tables, room, cluster, key, x)
    loud = steps > 0 or not quiet
    put(room.known, number, UNKNOWN if chancy else FROZEN if loud else IDLE)
    keep = moved > 0 and _accepts(tables, room, cluster, quiet, x, stored)
    for place in range(moved):
        member = element(room.lists[MOVED], place)
        put(room.lists[MARKED], member, 0)
        neuron = _slot(tables, cluster["slot"] + member)["neuron"]
        change = element(x, neuron) - element(room.kept, neuron)
        if keep and change:
            put(room.kept, neuron, element(x, neuron))
            for home in range(element(tables.first_home, neuron), element(tables.first_home, neuron + 1)):
                other = element(tables.homes, 2 * home)
                put(room.known, other, UNKNOWN)
                place_of = tables.clusters[np.uintp(other)]
                _add_column(
                    tables,
                    room.sums,
                    place_of["sums"],
                    place_of["sum_rows"],
                    element(tables.homes, 2 * home + 1),
                    change,
                )
        put(x, neuron, element(room.kept, neuron))
    return loud


@inlined
def _add_column(tables: Tables, sums: Words, first: int, rows: int, column: int, change: int) -> None:
    for row in range(rows):
        store(sums, first + row, load(sums, first + row) + load(tables.columns, column + row) * change)


@inlined
def _accepts(tables: Tables, room: Room, cluster: Any, quiet: bool, x: Codes, stored: Codes) -> bool:
    if tables.constants.accept == QUIET:
        return quiet
    if tables.constants.accept == EXACT:
        for row in range(cluster["sum_rows"]):
            total = load(room.trial, row)
            if any_lane(maximum(total, 0 - total) > tables.constants.margin - 1):
                return False
        return True
    for slot in range(cluster["slot"], cluster["slot"] + cluster["n"]):
        neuron = _slot(tables, slot)["neuron"]
        if element(x, neuron) != element(stored, neuron):
            return False
    return True


@inlined
def _run(tables: Tables, room: Room, cluster: Any, key: int, x: Codes) -> tuple[int, bool, bool, int]:
    """Returns the number of steps, whether it ended quiet, whether noise had a say, and how many members moved."""
    k, lists, blocks, per_step = tables.constants, room.lists, cluster["vote_rows"], cluster["n"] + cluster["m"]
    t = moved = lap = 0
    chancy = False
    while True:
        loud, changed, noisy = _send(tables, room, cluster, key, t * per_step + cluster["n"])
        chancy |= noisy
        if not loud or t == k.steps:
            return t, not loud, chancy, moved
        if changed or t == 0:
            _count_votes(tables, room, cluster)
        if t >= _FIRST_LAP and not chancy:
            t, lap = _skip_laps(tables, room, cluster, x, t, lap)
        for block in range(blocks):
            votes = load(room.votes, block)
            size, row = maximum(votes, 0 - votes), 2 * (cluster["votes"] + block)
            possible, sure = lane_bits(size > load(tables.reach, row)), lane_bits(size > load(tables.reach, row + 1))
            put(lists[CERTAIN], block, sure)
            put(lists[DOUBTFUL], block, possible & ~sure)

        stirred, waiting = False, True
        while waiting and not stirred and t < k.steps:  # Until a member moves, only the pattern noise is new.
            waiting = False
            for block in range(blocks):
                first, doubtful = block * lanes_of(room.votes), element(lists[DOUBTFUL], block)
                firing = element(lists[CERTAIN], block) | _fire(
                    tables, room, cluster, key, t * per_step, first, doubtful
                )
                while firing:
                    lane, firing = lowest_bit(firing), firing & firing - 1
                    member, slot = first + lane, _slot(tables, cluster["slot"] + first + lane)
                    g = element(room.votes, member)
                    if slot["either_way"]:
                        g = _pull(tables, room, cluster, key, t * per_step, member)
                    change = _change(tables, slot, x, sign(g))
                    if change:
                        put(x, slot["neuron"], element(x, slot["neuron"]) + change)
                        column = cluster["columns"] + member * cluster["sum_rows"]
                        _add_column(tables, room.trial, 0, cluster["sum_rows"], column, change)
                        put(lists[MOVED], moved, member)
                        moved, stirred = moved + 1 - element(lists[MARKED], member), True
                        put(lists[MARKED], member, 1)
                    elif not slot["either_way"]:  # It is at the end of its range, so its noise makes no difference.
                        doubtful &= ~(1 << lane)
                put(lists[DOUBTFUL], block, doubtful)
                waiting |= doubtful != 0
            t, stirred = t + 1, stirred or noisy
        chancy |= waiting
        if not stirred:
            return t, False, chancy, moved


@inlined
def _pull(tables: Tables, room: Room, cluster: Any, key: int, first_draw: int, member: int) -> int:
    """A member's votes plus its noise, times its degree."""
    noise = noise_word(key, first_draw + member, tables.constants.pattern_noise)
    return int(
        element(room.votes, member) * tables.constants.one + noise * _slot(tables, cluster["slot"] + member)["spread"]
    )


@inlined
def _fire(tables: Tables, room: Room, cluster: Any, key: int, first_draw: int, first: int, doubtful: int) -> int:
    """Those of the `doubtful` members, a bit each from number `first`, that the noise carries over their thresholds."""
    fired = 0
    while doubtful:
        member, bit = first + lowest_bit(doubtful), doubtful & -doubtful
        over = (
            abs(_pull(tables, room, cluster, key, first_draw, member))
            >= _slot(tables, cluster["slot"] + member)["threshold"]
        )
        fired, doubtful = fired | (bit & -int(over)), doubtful ^ bit
    return fired


@inlined
def _change(tables: Tables, slot: Any, x: Codes, push: int) -> int:
    """How far a push moves a member's state."""
    state = element(x, slot["neuron"])
    wanted = min(max(state - push, 0), tables.constants.top)
    return 0 if wanted == state else int(((wanted & slot["keep"]) ^ slot["flip"]) - state)


@inlined
def _send(tables: Tables, room: Room, cluster: Any, key: int, first_draw: int) -> tuple[bool, bool, bool]:
    """Sets the constraints' outputs. Returns whether any is loud, any changed, and any was decided by noise."""
    k, limits, plane, lanes = tables.constants, tables.limits, len(room.sums), lanes_of(room.trial)
    loud = changed = noisy = False
    for row in range(cluster["sum_rows"]):
        total, at = load(room.trial, row), cluster["sums"] + row
        size, before, sure = maximum(total, 0 - total), load(room.outputs, row), load(limits, SURE * plane + at)
        y = where(size < sure, 0, where(total < 0, splat(limits, -1), 1))
        doubtful = (
            lane_bits((size < sure) & (size > load(limits, POSSIBLE * plane + at) - 1)) if k.constraint_noise else 0
        )
        if doubtful:
            store(room.outputs, row, y)
            while doubtful:
                index, doubtful = row * lanes + lowest_bit(doubtful), doubtful & doubtful - 1
                noise = noise_word(key, first_draw + index, k.constraint_noise) << k.constraint_noise_left
                h = (element(room.trial, index) << k.sum_left) + noise
                put(room.outputs, index, sign(h) * (abs(h) >= element(tables.psis, cluster["row"] + index)))
            y, noisy = load(room.outputs, row), True
        y = (y & load(limits, KEEP * plane + at)) ^ load(limits, FLIP * plane + at)
        store(room.outputs, row, y)
        loud, changed = loud | any_lane(y != 0), changed | any_lane(y != before)
    return loud, changed, noisy


@inlined
def _count_votes(tables: Tables, room: Room, cluster: Any) -> None:
    m, lanes = cluster["m"], lanes_of(room.outputs)
    for block in range(cluster["vote_rows"]):
        for row in range(cluster["sum_rows"]):
            y, own = (
                load(room.outputs, row),
                lane_numbers(room.outputs) + (cluster["signs"] + 3 * m * block + row * lanes),
            )
            store(room.picks, row, where(y == 0, 0, where(y > 0, own, own - y * m)))
        votes = splat(room.votes, 0)
        for constraint in range(m):
            votes = votes + load(tables.signs, element(room.picks, constraint))
        store(room.votes, block, votes)


@inlined
def _skip_laps(tables: Tables, room: Room, cluster: Any, x: Codes, t: int, lap: int) -> tuple[int, int]:
    """Brent's search for a cycle: compares the members with those at step `lap`, which doubles now and then."""
    same, renew = lap > 0, t >= 2 * lap
    for member in range(cluster["n"]):
        state = element(x, _slot(tables, cluster["slot"] + member)["neuron"])
        same &= state == element(room.lists[LAP], member)
        if renew:
            put(room.lists[LAP], member, state)
    if same:
        t += (tables.constants.steps - 1 - t) // (t - lap) * (t - lap)
    return t, t if renew or same else lap
