"""The random numbers of kernels: SplitMix64 (Steele, Lea and Flood, 2014), read at any place in its sequence.

A draw depends only on a key and an index. So results do not depend on how a run is cut into calls, and one use of
randomness never shifts another.
"""

import numpy as np

from fpga_models.compiler.jit import inlined

RANDOM_BITS = 53


def key_of(seed: int, *place: int) -> int:
    """The key of one of a seed's independent sequences."""
    return int(np.random.SeedSequence(seed, spawn_key=place).generate_state(1, np.uint64)[0]) >> 64 - RANDOM_BITS


@inlined
def random_word(key: int, index: int) -> int:
    """The top `RANDOM_BITS` bits of output `index` (from 0) of the generator whose state starts at `key`."""
    z = np.uint64(key) + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(64 - RANDOM_BITS))  # type: ignore[return-value]


@inlined
def random_share(key: int, index: int) -> float:
    """Uniform from 0 up to 1."""
    return random_word(key, index) * 2.0**-RANDOM_BITS


@inlined
def random_below(key: int, index: int, count: int) -> int:
    """Uniform from 0 up to `count`."""
    return min(int(random_share(key, index) * count), count - 1)
