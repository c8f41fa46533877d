"""Faults for hardware that takes many steps in one run, such as a trainer or a memory.

Hardware gives every word an address. The faults that are present hang in a list per group of neighbouring addresses,
in the order in which they act, so a kernel needs one look to see that a group is sound. Permanent faults stay in
the lists. Those of a `Hazard` are drawn inside the kernel, and leave again after their step. The faults
of a protected word, those on its spare bits too, all have the address of its data.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.cast import Cast, cast_real, plan_real_cast
from fpga_models.arithmetic.format import Codes
from fpga_models.compiler.draws import random_below, random_share, random_word
from fpga_models.compiler.jit import inlined, kernel, record, stay_out_of_line, subroutine
from fpga_models.faults.guards import CELL, Guard, decoded, encoded, refuse_scaling
from fpga_models.faults.protocol import CORRECTED, DETECTED, Hazard
from fpga_models.faults.sets import FaultSets, Indices
from fpga_models.faults.sites import WIDEST_SCALED, Effect, Target

NO_FAULT = -1
OUTCOME = 0  # the word of `Strikes.codes` that holds the worst that any decoder has met

# `target` picks the cast; `codes` is the number of codes in a unit of value.
_EFFECT = record("keep flip rank target guarded", "gain offset codes")
# `unit` numbers a drawn fault within its hazard; `link` is the place in the lists that points to the fault.
_FAULT = record("address effect unit link cell")
# Units run on through a hazard's spans, one per target. `skip` turns a logarithm into a number of sound units.
# `drawn` counts its faults.
_HAZARD = record("key units count first_span drawn", "skip")
_SPAN = record("first_unit stop_unit per_word variants first_effect first_address")


class Strikes(NamedTuple):
    """The faults that are present.

    Attributes:
        links: For each of `groups` groups, its first fault; then for each fault, the next.
        shift: An address, shifted right by this, is its group.
        permanent: The number of faults, and of effects, that stay.
        struck: For each of those, its word before and after it last acted.
        cells: If any word is protected, a `CELL` for each permanent fault, and then for each of `Hazards.addresses`.
        codes: The `OUTCOME`, and then each `Guard.code`.
    """

    links: Codes
    faults: NDArray[Any]
    effects: NDArray[Any]
    casts: Codes
    struck: Codes
    cells: NDArray[Any]
    codes: Codes
    groups: int
    shift: int
    permanent: int


class Hazards(NamedTuple):
    """`Hazard`s as tables, and the address of each word that they can strike."""

    hazards: NDArray[Any]
    spans: NDArray[Any]
    addresses: Codes


def scaling_casts(targets: Sequence[Target]) -> Codes:
    """For each target, the constants that `cast_real` needs after a gain or an offset."""
    casts = [plan_real_cast(each.format) if each.format.width <= WIDEST_SCALED else Cast() for each in targets]
    return np.array(casts, np.int64).reshape(-1, len(Cast._fields))


def arm(
    targets: Sequence[Target],
    permanent: FaultSets,
    hazards: Sequence[Hazard],
    addresses_of: Callable[[Target], Indices],
    *,
    guards: Mapping[str, Guard],
    groups: int,
    shift: int = 0,
) -> tuple[Strikes, Hazards]:
    """Puts one set of `permanent` faults at `targets` in place, and prepares to draw from `hazards`.

    `guards` has the sites of protected words, and those of their spare bits.
    """
    targets, parts, codes = list(targets), [permanent], [np.zeros(1, np.int64)]

    def located(target: Target, words: Any, effect: Effect) -> tuple[Indices, NDArray[Any]]:
        if target.on_operand or not (guard := guards.get(target.site.name)):
            found = addresses_of(target)[words]
            return found, np.zeros(len(found) * bool(guards), CELL)
        refuse_scaling(guard.data, effect)
        own = guard.cells[words].copy()
        own["code"] = sum(map(len, codes))
        codes.append(guard.code)
        return addresses_of(Target(guard.data))[guard.words[words]], own

    places = np.zeros(len(permanent.word), np.int64)
    cells = [np.zeros(len(places) * bool(guards), CELL)]
    for number in np.unique(permanent.target):
        own = np.flatnonzero(permanent.target == number)
        places[own], found = located(targets[number], permanent.word[own], permanent.effect.take(own))
        if guards:
            cells[0][own] = found

    kinds, spans, addresses = [], list[tuple[int, ...]](), [np.zeros(0, np.int64)]
    for hazard in hazards:
        first_span, units = len(spans), 0
        for target, per_word, effect in hazard.exposed:
            size, stop = len(effect.keep), units + target.site.size * per_word
            firsts = sum(len(part.word) for part in parts), sum(map(len, addresses))
            spans.append((units, stop, per_word, size // per_word, *firsts))
            zeros = np.zeros(size, np.intp)
            parts.append(FaultSets(1, zeros, zeros + len(targets), zeros, effect))
            targets.append(target)
            where, found = located(target, slice(None), effect)
            addresses.append(where)
            cells.append(found)
            units = stop
        skip = 1 / math.log1p(-hazard.rate) if 0 < hazard.rate < 1 else 0
        kinds.append((hazard.key, units if hazard.rate or hazard.count else 0, hazard.count, first_span, 0, skip))

    every = FaultSets.join(1, parts)
    effects = np.empty(len(every.word), _EFFECT)
    columns = every.effect._asdict() | {
        "rank": every.ranks(targets),
        "target": every.target,
        "guarded": np.array([not each.on_operand and each.site.name in guards for each in targets])[every.target],
        "codes": np.array([2.0**each.format.frac_bits for each in targets])[every.target],
    }
    for name, column in columns.items():
        effects[name] = column
    # Room for every unit at once costs nothing until it is used.
    room = len(places) + sum(count or units for _, units, count, *_ in kinds)
    links, struck = np.empty(groups + room, np.int64), np.zeros((len(places), 2), np.int64)
    links[:groups] = NO_FAULT
    tables = effects, scaling_casts(targets), struck, np.concatenate(cells), np.concatenate(codes)
    strikes = Strikes(links, np.empty(room, _FAULT), *tables, groups, shift, len(places))
    if len(places):
        _place_permanent(strikes, places)
    return strikes, Hazards(np.array(kinds, _HAZARD), np.array(spans, _SPAN), np.concatenate(addresses))


@inlined
def first_fault(strikes: Strikes, group: int) -> int:
    """The first fault in a group, or `NO_FAULT`."""
    return int(strikes.links[np.uintp(group)])


@inlined
def next_fault(strikes: Strikes, fault: int) -> int:
    """The next fault in the same group, or `NO_FAULT`."""
    return int(strikes.links[np.uintp(strikes.groups + fault)])


@inlined
def strike_code(strikes: Strikes, fault: int, word: int) -> int:
    """What one fault makes of a code."""
    effect = strikes.effects[strikes.faults[fault]["effect"]]
    after = (word & effect["keep"]) ^ effect["flip"]
    if effect["gain"] != 1 or effect["offset"] != 0:
        after = cast_real(after * effect["gain"] + effect["offset"] * effect["codes"], strikes.casts, effect["target"])
    if fault < strikes.permanent:
        strikes.struck[fault, 0], strikes.struck[fault, 1] = word, after
    return int(after)


@inlined
def forced(strikes: Strikes, fault: int, word: int) -> int:
    """A code with only the bits that a fault forces."""
    effect = strikes.effects[strikes.faults[fault]["effect"]]
    return int((word & effect["keep"]) | (effect["flip"] & ~effect["keep"]))


@inlined
def is_guarded(strikes: Strikes, fault: int) -> bool:
    """Whether a fault is on a protected word, and so acts `through_decoder`."""
    return bool(strikes.effects[strikes.faults[fault]["effect"]]["guarded"])


@subroutine
def through_decoder(strikes: Strikes, fault: int, word: int, writing: bool) -> int:
    """Encodes a word, strikes it and decodes it. The word's first fault does this for all; the others do nothing.

    In `writing`, only the bits that permanent faults force act, and the result is what the next update builds on.
    """
    stay_out_of_line()
    address, cell = strikes.faults[fault]["address"], strikes.cells[strikes.faults[fault]["cell"]]
    if _next_on(strikes, first_fault(strikes, address >> strikes.shift), address, writing) != fault:
        return word
    each = fault
    while each != NO_FAULT:
        own = strikes.cells[strikes.faults[each]["cell"]]
        if writing:
            own["rewritten"], own["written"] = 1, word
        elif own["rewritten"]:  # The hardware holds the decoded word, whose code need not be the one that is stored.
            word = own["written"]
        each = _next_on(strikes, next_fault(strikes, each), address, writing)

    data = sound = word & cell["ones"]
    first, second = spare = encoded(strikes.codes, cell, data)
    while fault != NO_FAULT:
        entry = strikes.faults[fault]
        own, effect = strikes.cells[entry["cell"]], strikes.effects[entry["effect"]]
        cleared, flipped = (~effect["keep"] & own["bits"]) << own["low"], (effect["flip"] & own["bits"]) << own["low"]
        before = data if own["plane"] == 0 else first if own["plane"] == 1 else second
        after = before & ~cleared ^ (flipped & cleared if writing else flipped)
        data = after if own["plane"] == 0 else data
        first = after if own["plane"] == 1 else first
        second = after if own["plane"] == 2 else second
        if fault < strikes.permanent:
            sign = own["sign"] * (own["plane"] == 0)
            strikes.struck[fault, 0] = (before >> own["low"] & own["bits"] ^ sign) - sign
            strikes.struck[fault, 1] = (after >> own["low"] & own["bits"] ^ sign) - sign
        fault = _next_on(strikes, next_fault(strikes, fault), address, writing)

    read, flagged = decoded(strikes.codes, cell, data, first, second)
    repaired = read == sound and (data != sound or first != spare[0] or second != spare[1])
    if not writing:
        strikes.codes[OUTCOME] = max(strikes.codes[OUTCOME], DETECTED if flagged else CORRECTED * repaired)
    return int((read ^ cell["sign"]) - cell["sign"])


@inlined
def _next_on(strikes: Strikes, fault: int, address: int, permanent: bool) -> int:
    """From `fault` on, the first one at an address."""
    while fault != NO_FAULT and (
        strikes.faults[fault]["address"] != address or (permanent and fault >= strikes.permanent)
    ):
        fault = next_fault(strikes, fault)
    return fault


@inlined
def _insert(strikes: Strikes, fault: int, address: int, effect: int, unit: int, cell: int) -> None:
    """Puts a fault ahead of those of its own rank."""
    link, rank = address >> strikes.shift, strikes.effects[effect]["rank"]
    while rank and strikes.links[link] != NO_FAULT:
        if strikes.effects[strikes.faults[strikes.links[link]]["effect"]]["rank"] >= rank:
            break
        link = strikes.groups + strikes.links[link]
    entry = strikes.faults[fault]
    entry["address"], entry["effect"], entry["unit"], entry["link"], entry["cell"] = address, effect, unit, link, cell
    strikes.links[strikes.groups + fault], strikes.links[link] = strikes.links[link], fault


@kernel
def _place_permanent(strikes: Strikes, addresses: Codes) -> None:
    for fault in range(len(addresses) - 1, -1, -1):
        _insert(strikes, fault, addresses[fault], fault, -1, fault)


@subroutine
def draw_faults(strikes: Strikes, tables: Hazards, step: int) -> int:
    """Adds the faults of one step, numbered from `strikes.permanent`. Returns where their numbers stop."""
    stop = strikes.permanent
    for number in range(len(tables.hazards)):
        hazard, first = tables.hazards[number], stop
        key, draws, unit = random_word(hazard["key"], step), 0, -1
        while not hazard["count"] or stop - first < hazard["count"]:
            if hazard["count"]:
                unit = random_below(key, draws, hazard["units"])
            else:  # The gaps between faults are geometric, so the cost follows the faults and not the units.
                gap = math.log(1 - random_share(key, draws)) * hazard["skip"] if hazard["skip"] else 0.0
                if gap >= hazard["units"] - unit - 1:
                    break
                unit += 1 + int(gap)
            at = hazard["first_span"]
            while unit >= tables.spans[at]["stop_unit"]:
                at += 1
            span, draws = tables.spans[at], draws + 2
            word, within = unit - span["first_unit"], 0
            if span["per_word"] > 1:
                word, within = divmod(word, span["per_word"])
            address = tables.addresses[span["first_address"] + word]
            if hazard["count"] and _holds(strikes, address, unit, first):
                continue
            variant = random_below(key, draws - 1, span["variants"]) if span["variants"] > 1 else 0
            effect = span["first_effect"] + within * span["variants"] + variant
            _insert(strikes, stop, address, effect, unit, strikes.permanent + span["first_address"] + word)
            stop += 1
        hazard["drawn"] += stop - first
    return stop


@inlined
def _holds(strikes: Strikes, address: int, unit: int, first: int) -> bool:
    fault = first_fault(strikes, address >> strikes.shift)
    while fault != NO_FAULT and not (fault >= first and strikes.faults[fault]["unit"] == unit):
        fault = next_fault(strikes, fault)
    return fault != NO_FAULT


@inlined
def clear_faults(strikes: Strikes, stop: int) -> None:
    """Undoes `draw_faults`. The faults' entries stay readable until the next draw."""
    for fault in range(stop - 1, strikes.permanent - 1, -1):
        strikes.links[strikes.faults[fault]["link"]] = next_fault(strikes, fault)
