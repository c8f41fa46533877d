"""A memory's connections, and its constants, as the kernels read them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fpga_models.arithmetic.format import Codes
from fpga_models.compiler.draws import RANDOM_BITS, random_word
from fpga_models.compiler.jit import inlined


class Wiring(NamedTuple):
    """Clusters, their members and constraints, and the connections: the weights that are not 0.

    A slot is one neuron's place in one cluster. Each `first_` array has one more entry, at which the last item stops.

    Attributes:
        neuron, degree: By slot, its neuron, and its number of connections as designed.
        slot, weight: By connection, in the order of constraints and then of members.
    """

    first_slot: Codes
    first_row: Codes
    first_edge: Codes
    neuron: Codes
    degree: Codes
    slot: Codes
    weight: Codes

    @classmethod
    def of(cls, members: Sequence[Codes], weights: Sequence[Codes]) -> "Wiring":
        """From each cluster's neurons and its matrix of codes."""
        first_slot = starts([len(each) for each in members])
        return cls(
            first_slot,
            starts([len(each) for each in weights]),
            starts(np.concatenate([np.count_nonzero(each, axis=1) for each in weights])),
            np.concatenate(members, dtype=np.int64),
            np.concatenate([np.count_nonzero(each, axis=0) for each in weights], dtype=np.int64),
            np.concatenate([np.nonzero(each)[1] + first for each, first in zip(weights, first_slot, strict=False)]),
            np.concatenate([each[each != 0] for each in weights], dtype=np.int64),
        )


class Constants(NamedTuple):
    """Codes and limits. Each kind of neuron compares at one binary point, to which a `_left` moves its word.

    Attributes:
        constraint_noise, pattern_noise: The largest noise codes.
        margin: In codes of the sums.
        one: A whole vote.
        operands to states: The first address of each site. The weights start at 0.
    """

    top: int
    steps: int
    rounds: int
    accept: int
    margin: int
    sum_left: int
    psi: int
    psi_left: int
    constraint_noise: int
    constraint_noise_left: int
    one: int
    phi: int
    phi_left: int
    pattern_noise: int
    pattern_noise_left: int
    operands: int
    psis: int
    outputs: int
    phis: int
    states: int


def starts(counts: Sequence[int] | Codes) -> Codes:
    """Where each of some consecutive runs starts, and where the last one stops."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def owners(firsts: Codes) -> Codes:
    """Reverses `starts`: the run that each item belongs to."""
    return np.repeat(np.arange(len(firsts) - 1), np.diff(firsts))


@inlined
def noise_word(key: int, index: int, largest: int) -> int:
    """Uniform from `-largest` to `largest`. In step t, neuron k of a cluster's n members and m constraints takes
    draw `t * (n + m) + k` of the run's key, so a draw that cannot matter may be left out."""
    return ((random_word(key, index) >> RANDOM_BITS - 32) * (2 * largest + 1) >> 32) - largest
