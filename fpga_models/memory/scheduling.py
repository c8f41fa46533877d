"""Single-constraint scheduling: each violated constraint in turn looks for one move that satisfies it."""

from fpga_models.arithmetic.format import Codes
from fpga_models.compiler.draws import random_word
from fpga_models.compiler.jit import inlined, kernel
from fpga_models.faults.strikes import Hazards, clear_faults
from fpga_models.memory.plain import Circuit, edge_sign, move, row_output, row_sum, sign, state_word, strike_step


@kernel
def mend_singly(
    circuit: Circuit,
    hazards: Hazards,
    guarded: bool,
    first_use: Codes,
    uses: Codes,
    states: Codes,
    _stored: Codes,
    keys: Codes,
    used: Codes,
) -> None:
    """Recalls each row of `states` in place, and counts the sweeps that changed it in `used`.

    `uses` lists each neuron's constraints, from `first_use`. A visit to a constraint is one step.
    """
    wiring = circuit.wiring
    for query in range(len(states)):
        x, stop = states[query], circuit.strikes.permanent
        for neuron in range(len(x)):
            x[neuron] = state_word(circuit, neuron, x[neuron], True)
        for sweep in range(circuit.constants.rounds):
            key, changed = random_word(keys[query], sweep), False
            for row in range(len(wiring.first_edge) - 1):
                stop = strike_step(circuit, hazards, key, row, stop)
                y = _output(circuit, row, x)
                for edge in range(wiring.first_edge[row], wiring.first_edge[row + (y != 0)]):
                    neuron, push = wiring.neuron[wiring.slot[edge]], sign(y) * edge_sign(circuit, edge)
                    old = x[neuron]
                    if push:
                        move(circuit, x, neuron, push)
                    new, mends = x[neuron], x[neuron] != old and not _output(circuit, row, x)
                    if mends and guarded:
                        rows = uses[first_use[neuron] : first_use[neuron + 1]]
                        after, x[neuron] = _violated(circuit, rows, x), old
                        mends = after < _violated(circuit, rows, x)
                    x[neuron] = new if mends else old
                    if mends:
                        changed = True
                        break
            if not changed:
                break
            used[query] += 1
        clear_faults(circuit.strikes, stop)


@inlined
def _output(circuit: Circuit, row: int, x: Codes) -> int:
    return row_output(circuit, row, row_sum(circuit, row, x), 0)


@inlined
def _violated(circuit: Circuit, rows: Codes, x: Codes) -> int:
    count = 0
    for row in rows:
        count += _output(circuit, row, x) != 0
    return count
