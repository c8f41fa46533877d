"""Recall by its definition: every sum added up afresh, every noise word drawn, and any fault at any word."""

from typing import NamedTuple

from fpga_models.arithmetic.cast import cast_at, cast_code
from fpga_models.arithmetic.format import Codes
from fpga_models.compiler.draws import random_word
from fpga_models.compiler.jit import inlined, kernel, subroutine
from fpga_models.faults.sets import DEAD
from fpga_models.faults.strikes import (
    NO_FAULT,
    Hazards,
    Strikes,
    clear_faults,
    draw_faults,
    first_fault,
    forced,
    is_guarded,
    next_fault,
    strike_code,
    through_decoder,
)
from fpga_models.memory.rule import EXACT, QUIET
from fpga_models.memory.wiring import Constants, Wiring, noise_word

TERM, ADD = range(2)  # the casts of a sum


class Circuit(NamedTuple):
    """A memory under faults. The one word of `overflows` counts those of the sums."""

    wiring: Wiring
    constants: Constants
    casts: Codes
    strikes: Strikes
    overflows: Codes


@inlined
def struck(strikes: Strikes, address: int, word: int) -> int:
    """A word under all of its faults."""
    fault = first_fault(strikes, address)
    while fault != NO_FAULT:
        word, fault = strike_code(strikes, fault, word), next_fault(strikes, fault)
    return word


@inlined
def stored_word(strikes: Strikes, address: int, word: int) -> int:
    """Likewise for a word that may be protected."""
    fault = first_fault(strikes, address)
    if fault != NO_FAULT and is_guarded(strikes, fault):
        return int(through_decoder(strikes, fault, word, False))
    return struck(strikes, address, word)


@inlined
def state_word(circuit: Circuit, neuron: int, word: int, writing: bool) -> int:
    """Permanent faults act on a state as it is written. Transient ones act as it is read, but not on stuck bits."""
    strikes = circuit.strikes
    fault = first_fault(strikes, circuit.constants.states + neuron)
    while fault != NO_FAULT:
        if (fault < strikes.permanent) == writing:
            word = strike_code(strikes, fault, word)
        elif not writing:
            word = forced(strikes, fault, word)
        fault = next_fault(strikes, fault)
    return word


@inlined
def is_cut(circuit: Circuit, edge: int) -> bool:
    """Whether a connection is open, and so carries nothing back either."""
    strikes, cut = circuit.strikes, False
    fault = first_fault(strikes, circuit.constants.operands + edge)
    while fault != NO_FAULT:
        cut |= strikes.effects[strikes.faults[fault]["effect"]]["rank"] == DEAD
        fault = next_fault(strikes, fault)
    return cut


@subroutine
def row_sum(circuit: Circuit, row: int, states: Codes) -> int:
    """A constraint's sum over the neurons' states, as they are read."""
    wiring, strikes, acc = circuit.wiring, circuit.strikes, 0
    term_cast, add_cast = cast_at(circuit.casts, TERM), cast_at(circuit.casts, ADD)
    for edge in range(wiring.first_edge[row], wiring.first_edge[row + 1]):
        neuron = wiring.neuron[wiring.slot[edge]]
        x = struck(strikes, circuit.constants.operands + edge, state_word(circuit, neuron, states[neuron], False))
        term, term_spill = cast_code(x * stored_word(strikes, edge, wiring.weight[edge]), term_cast)
        acc, add_spill = cast_code(acc + term, add_cast)
        if term_spill | add_spill:
            circuit.overflows[0] += 1
    return acc


@inlined
def row_output(circuit: Circuit, row: int, total: int, noise: int) -> int:
    """What a constraint neuron sends back: -1, 0 or 1, unless it is faulty."""
    k = circuit.constants
    h = (total << k.sum_left) + (noise << k.constraint_noise_left)
    fires = abs(h) >= stored_word(circuit.strikes, k.psis + row, k.psi) << k.psi_left
    return struck(circuit.strikes, k.outputs + row, sign(h) * fires)


@inlined
def edge_sign(circuit: Circuit, edge: int) -> int:
    """The weight of a connection on the way back."""
    return 0 if is_cut(circuit, edge) else sign(stored_word(circuit.strikes, edge, circuit.wiring.weight[edge]))


@inlined
def move(circuit: Circuit, states: Codes, neuron: int, push: int) -> None:
    """Moves a state against `push`, within its range."""
    word = state_word(circuit, neuron, states[neuron], False)
    wanted = min(max(word - push, 0), circuit.constants.top)
    if wanted != word:
        states[neuron] = state_word(circuit, neuron, wanted, True)


@inlined
def sign(value: int) -> int:
    """-1, 0 or 1."""
    return (value > 0) - (value < 0)


@inlined
def strike_step(circuit: Circuit, hazards: Hazards, key: int, step: int, stop: int) -> int:
    """Replaces the transient faults up to number `stop` by those of a new step. Returns where theirs stop."""
    clear_faults(circuit.strikes, stop)
    return draw_faults(circuit.strikes, hazards, random_word(key, -2 - step)) if len(hazards.hazards) else stop


@kernel
def peel_plainly(
    circuit: Circuit, hazards: Hazards, room: Codes, states: Codes, stored: Codes, keys: Codes, used: Codes
) -> None:
    """Recalls each row of `states` in place, and counts its rounds in `used`. `room` has two rows for the slots."""
    wiring, clusters = circuit.wiring, len(circuit.wiring.first_row) - 1
    for query in range(len(states)):
        x = states[query]
        for neuron in range(len(x)):
            x[neuron] = state_word(circuit, neuron, x[neuron], True)
        for round_number in range(circuit.constants.rounds):
            busy = False
            for cluster in range(clusters):
                slots = range(wiring.first_slot[cluster], wiring.first_slot[cluster + 1])
                for slot in slots:
                    room[0, slot] = x[wiring.neuron[slot]]
                key = random_word(keys[query], round_number * clusters + cluster)
                steps, quiet, satisfied = _run_cluster(circuit, hazards, cluster, key, x, room[1])
                keep = satisfied if circuit.constants.accept == EXACT else quiet
                if circuit.constants.accept > QUIET:
                    keep = True
                    for slot in slots:
                        keep &= x[wiring.neuron[slot]] == stored[query, wiring.neuron[slot]]
                for slot in slots:
                    x[wiring.neuron[slot]] = x[wiring.neuron[slot]] if keep else room[0, slot]
                busy |= steps > 0
            if not busy:
                break
            used[query] += 1


@inlined
def _run_cluster(
    circuit: Circuit, hazards: Hazards, cluster: int, key: int, x: Codes, votes: Codes
) -> tuple[int, bool, bool]:
    """Returns its number of steps, whether it ended quiet, and whether every sum was then below the margin."""
    wiring, k, strikes = circuit.wiring, circuit.constants, circuit.strikes
    first, first_row = wiring.first_slot[cluster], wiring.first_row[cluster]
    n, m = wiring.first_slot[cluster + 1] - first, wiring.first_row[cluster + 1] - first_row
    t, stop = 0, strikes.permanent
    while True:
        stop, quiet, satisfied = strike_step(circuit, hazards, key, t, stop), True, True
        for slot in range(first, first + n):
            votes[slot] = 0
        for row in range(first_row, first_row + m):
            total = row_sum(circuit, row, x)
            y = row_output(circuit, row, total, noise_word(key, t * (n + m) + n + row - first_row, k.constraint_noise))
            quiet, satisfied = quiet and y == 0, satisfied and abs(total) < k.margin
            for edge in range(wiring.first_edge[row], wiring.first_edge[row + (y != 0)]):
                votes[wiring.slot[edge]] += y * edge_sign(circuit, edge)
        if quiet or t == k.steps:
            clear_faults(strikes, stop)
            return t, quiet, satisfied
        for slot in range(first, first + n):
            degree, neuron = wiring.degree[slot], wiring.neuron[slot]
            noise = noise_word(key, t * (n + m) + slot - first, k.pattern_noise) << k.pattern_noise_left
            # The comparison of votes / degree + noise with phi is multiplied through, so nothing is divided.
            g = votes[slot] * k.one + noise * degree
            if g and abs(g) >= (stored_word(strikes, k.phis + neuron, k.phi) << k.phi_left) * degree:
                move(circuit, x, neuron, sign(g))
        t += 1
