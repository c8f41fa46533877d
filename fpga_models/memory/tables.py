"""A memory with its permanent faults built in, laid out for the fast recall."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes, Format
from fpga_models.compiler.jit import kernel, lane_for, record
from fpga_models.compiler.lanes import Words, lane_count, new_tile
from fpga_models.faults.sets import DEAD
from fpga_models.faults.strikes import Strikes
from fpga_models.memory.plain import Circuit, struck
from fpga_models.memory.wiring import Constants, owners, starts

# Planes of `limits`: a sum with no state in it; the sizes of a sum from which its neuron must fire, and may fire;
# and the masks of its output.
BIAS, SURE, POSSIBLE, KEEP, FLIP = PLANES = range(5)

# `n` members from `slot` on, and `m` constraints from `row` on. Their sums fill `sum_rows` rows from `sums`, and their
# votes `vote_rows` rows from `votes`. `columns` and `signs` are the cluster's first rows in those tiles.
CLUSTER = record("slot n row m sums sum_rows votes vote_rows columns signs")
# `threshold` and `spread` are phi and the noise's unit, times the degree. `keep` and `flip` act as a state is written.
# `either_way` says that noise can overrule the votes' direction.
SLOT = record("neuron threshold spread either_way keep flip")


class Tables(NamedTuple):
    """Every fault's effect is in here.

    Attributes:
        columns: For each slot, its weights, with a constraint in each lane.
        signs: After a row of zeros, for each cluster and block of members: the votes that each constraint casts by
            sending 1, then by sending -1, then -2.
        reach: Pairs of rows: the most votes with which a member cannot fire, and with which it may fail to.
        psis: Each constraint's threshold, ready to compare.
        homes: Each neuron's clusters and first rows of `columns`, from `first_home` on.
    """

    clusters: NDArray[Any]
    slots: NDArray[Any]
    columns: Words
    limits: Words
    signs: Words
    reach: Words
    psis: Codes
    first_home: Codes
    homes: Codes
    masks: Codes
    constants: Constants


class Room(NamedTuple):
    """Scratch for one thread: the sums of all clusters, and all else for the one that is running."""

    sums: Words
    trial: Words
    outputs: Words
    picks: Words
    votes: Words
    known: Codes
    kept: Codes
    lists: Codes


def build_tables(circuit: Circuit, state: Format, accum: Format, weight: Format) -> Tables | None:
    """None if a sum could round or overflow, or a fault on a signal is more than a mask or a clean cut."""
    wiring, k, strikes = circuit.wiring, circuit.constants, circuit.strikes
    edges, rows, neurons = len(wiring.weight), len(wiring.first_edge) - 1, strikes.groups - k.states
    addresses, effects = strikes.faults["address"][: strikes.permanent], strikes.effects[: strikes.permanent]
    on_stored = (addresses < k.operands) | ((k.psis <= addresses) & (addresses < k.outputs))
    on_stored |= (k.phis <= addresses) & (addresses < k.states)
    if ((effects["gain"] != 1) | (effects["offset"] != 0))[~on_stored].any() or accum.frac_bits < weight.frac_bits:
        return None

    def probe(first: int, count: int, words: Any) -> Codes:
        probed = np.full(count, words, np.int64)
        _strike_all(strikes, first, probed)
        return probed

    def masks(first: int, count: int, ones: int) -> tuple[Codes, Codes]:
        return probe(first, count, ones) ^ (flip := probe(first, count, 0)), flip

    weights, row_of = probe(0, edges, wiring.weight) << accum.frac_bits - weight.frac_bits, owners(wiring.first_edge)
    passed, constant = masks(k.operands, edges, state.max_raw)
    peak = int(np.bincount(row_of, np.abs(weights), rows).max() * (1 + 1e-9) + 1) * state.max_raw
    cut = np.isin(np.arange(edges), addresses[effects["rank"] == DEAD] - k.operands)
    partly_cut = ~cut & ((passed != state.max_raw) | (constant != 0))
    if peak > accum.max_raw or not accum.signed or partly_cut.any():
        return None
    lane = lane_for(2 * peak + 2)
    vote_lane = np.dtype(np.int8 if wiring.degree.max() < 64 else np.int32)
    clusters = _clusters(circuit, lane_count(lane), lane_count(vote_lane))

    cluster_of_row, cluster_of_slot = owners(wiring.first_row), owners(wiring.first_slot)
    by_row, by_slot = clusters[cluster_of_row], clusters[cluster_of_slot]
    row_place, slot_place = np.arange(rows) - by_row["row"], np.arange(len(by_slot)) - by_slot["slot"]
    first_column = by_slot["columns"] + slot_place * by_slot["sum_rows"]
    columns = new_tile(int(first_column[-1] + by_slot["sum_rows"][-1]), lane)
    columns.reshape(-1)[first_column[wiring.slot] * lane_count(lane) + row_place[row_of]] = weights * (passed != 0)

    block, within = np.divmod(slot_place[wiring.slot], lane_count(vote_lane))
    signs, m = new_tile(1 + 3 * int(clusters["m"] @ clusters["vote_rows"]), vote_lane), by_row["m"][row_of]
    first_sign, backward = by_row["signs"][row_of] + 3 * m * block + row_place[row_of], np.sign(weights) * (passed != 0)
    for plane, sent in enumerate((1, -1, -2)):
        signs[first_sign + plane * m, within] = sent * backward

    psis, noise = np.maximum(probe(k.psis, rows, k.psi) << k.psi_left, 1), k.constraint_noise << k.constraint_noise_left
    sum_rows, biases = int(clusters["sum_rows"].sum()), np.zeros(rows, np.int64)
    np.add.at(biases, row_of[passed == 0], (weights * constant)[passed == 0])
    sure, possible = (np.clip(-(-(psis + each) >> k.sum_left), 0, peak + 1) for each in (noise, -noise))
    limits = new_tile(len(PLANES) * sum_rows, lane)
    planes = limits.reshape(len(PLANES), -1)
    planes[[SURE, POSSIBLE]] = peak + 1  # Spare lanes never fire.
    planes[:, by_row["sums"] * lane_count(lane) + row_place] = biases, sure, possible, *masks(k.outputs, rows, -1)

    slots, state_masks = np.empty(len(by_slot), SLOT), np.array(masks(k.states, neurons, state.max_raw))
    slots["neuron"], (slots["keep"], slots["flip"]) = wiring.neuron, state_masks[:, wiring.neuron]
    slots["threshold"] = np.maximum((probe(k.phis, neurons, k.phi) << k.phi_left)[wiring.neuron] * wiring.degree, 1)
    slots["spread"] = wiring.degree << k.pattern_noise_left
    noise = k.pattern_noise * slots["spread"]
    slots["either_way"] = noise >= slots["threshold"]
    reach = new_tile(2 * int(clusters["vote_rows"].sum()), vote_lane)
    reach[:] = never = (1 << 8 * vote_lane.itemsize - 1) - 1
    block, within = np.divmod(slot_place, lane_count(vote_lane))
    for row, help_from_noise in enumerate((noise, -noise)):
        most = (slots["threshold"] - help_from_noise - 1) // k.one
        reach[2 * (by_slot["votes"] + block) + row, within] = np.clip(most, -1, never)

    k = k._replace(margin=min(k.margin, peak + 1))
    order = np.argsort(wiring.neuron, kind="stable")
    homes = np.ascontiguousarray(np.stack([cluster_of_slot[order], first_column[order]], axis=1))
    first_home = starts(np.bincount(wiring.neuron, minlength=neurons))
    return Tables(clusters, slots, columns, limits, signs, reach, psis, first_home, homes, state_masks, k)


def new_room(tables: Tables) -> Room:
    """Scratch that is large enough for every cluster."""
    clusters, lane = tables.clusters, tables.columns.dtype
    tallest = int(clusters["sum_rows"].max())
    return Room(
        sums=new_tile(int(clusters["sum_rows"].sum()), lane),
        trial=new_tile(tallest, lane),
        outputs=new_tile(tallest, lane),
        picks=new_tile(tallest, lane),
        votes=new_tile(int(clusters["vote_rows"].max()), tables.signs.dtype),
        known=np.zeros(len(clusters), np.int64),
        kept=np.zeros(tables.masks.shape[1], np.int64),
        lists=np.zeros((5, int(clusters["n"].max()) + 1), np.int64),
    )


def _clusters(circuit: Circuit, sum_lanes: int, vote_lanes: int) -> NDArray[Any]:
    wiring = circuit.wiring
    table = np.zeros(len(wiring.first_row) - 1, CLUSTER)
    table["slot"], table["row"] = wiring.first_slot[:-1], wiring.first_row[:-1]
    n, m = table["n"], table["m"] = np.diff(wiring.first_slot), np.diff(wiring.first_row)
    sum_rows, vote_rows = table["sum_rows"], table["vote_rows"] = -(-m // sum_lanes), -(-n // vote_lanes)
    for name, rows in {
        "sums": sum_rows,
        "votes": vote_rows,
        "columns": n * sum_rows,
        "signs": 3 * m * vote_rows,
    }.items():
        table[name] = starts(rows)[:-1] + (name == "signs")
    return table


@kernel
def _strike_all(strikes: Strikes, first: int, words: Codes) -> None:
    for fault in range(strikes.permanent):
        address = strikes.faults[fault]["address"]
        if first <= address < first + len(words) and strikes.links[address] == fault:
            words[address - first] = struck(strikes, address, words[address - first])
