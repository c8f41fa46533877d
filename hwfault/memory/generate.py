"""Memories with exact integer constraints, made for a random generator."""

import math

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes
from fpga_models.errors import InputError, whole_number
from fpga_models.memory.construction import TOO_LONG, reduce_to_kernel
from hwfault.memory.design import LEVELS, Design, checked_design

_MARGIN = 0.125
# The ring: every 20 neurons bring a message bit, a neuron sees 13 of them, and clusters lie within 160 neurons.
_NEURONS_PER_BIT, _WINDOW, _BLOCK = 20, 13, 160
_MOST_NEURONS, _LARGEST_CLUSTER = 100_000, 256


def generate(
    *,
    neurons: int = 400,
    message_bits: int | None = None,
    ones: int = 6,
    cluster_size: int = 40,
    layers: int = 5,
    constraints: int | None = None,
    ring: bool = False,
    levels: int | None = None,
    seed: int = 0,
) -> Design:
    """See `AssociativeMemory.generate`."""
    neurons = whole_number("neurons", neurons, least=2, most=_MOST_NEURONS)
    size = whole_number("cluster_size", cluster_size, least=2, most=_LARGEST_CLUSTER)
    layers, rng = (
        whole_number("layers", layers, least=1, most=100),
        np.random.default_rng(whole_number("seed", seed, least=0)),
    )
    if ring and (neurons % _BLOCK or message_bits is not None or size != 40):
        raise InputError(
            f"a ring has a multiple of {_BLOCK} neurons, a message bit for every {_NEURONS_PER_BIT} and clusters "
            f"of 40; give only such a number of neurons, like {_BLOCK * math.ceil(neurons / _BLOCK)}"
        )
    bits = neurons // _NEURONS_PER_BIT if ring else 20 if message_bits is None else message_bits
    bits = whole_number("message_bits", bits, least=1, most=neurons)
    window = min(_WINDOW, bits) if ring else bits
    picks = rng.random((neurons, window)).argsort(axis=1)[:, : whole_number("ones", ones, least=1, most=window)]
    generator = np.zeros((bits, neurons), np.uint8)
    generator[(picks + ring * np.arange(neurons)[:, None] // _NEURONS_PER_BIT) % bits, np.arange(neurons)[:, None]] = 1

    members = []
    for layer in range(layers):
        order = np.roll(np.arange(neurons), -_NEURONS_PER_BIT * (3 * layer % 8))
        for block in order.reshape(-1, _BLOCK if ring else neurons):
            members += random_partition(block, size, rng)
    most = max(size // 2, 1) if constraints is None else whole_number("constraints", constraints, least=1)
    weights = [_integer_constraints(generator[:, each])[:most] for each in members]
    if not all(map(len, weights)):
        raise InputError(
            f"a cluster of {size} neurons that sees all {bits} message bits has no constraint; "
            "choose fewer bits, larger clusters, or a ring"
        )
    levels = max(LEVELS, ones + 1) if levels is None else levels
    return checked_design(members, weights, levels=levels, generator=generator, least_margin=_MARGIN)


def random_partition(neurons: Codes, size: int, rng: np.random.Generator) -> list[Codes]:
    """Groups of about `size`."""
    return [np.sort(each) for each in np.array_split(rng.permutation(neurons), max(round(len(neurons) / size), 1))]


def _integer_constraints(generator: NDArray[np.uint8]) -> Codes:
    equations, size = np.ascontiguousarray(generator[generator.any(axis=1)], np.int64), generator.shape[1]
    rows = np.eye(size, dtype=np.int64)
    if (count := reduce_to_kernel(equations, rows, np.zeros(size, np.int64))) == TOO_LONG:
        raise InputError(
            f"the exact constraints of a cluster that sees {len(equations)} message bits outgrow 64-bit arithmetic; "
            "choose fewer bits, or a ring"
        )
    return rows[:count]
