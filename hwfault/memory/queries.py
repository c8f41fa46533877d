"""Queries: stored patterns with external noise."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.compiler.draws import RANDOM_BITS
from fpga_models.errors import InputError, real_number, whole_number
from hwfault.reprs import brief

EPSILON = 0.05


class Queries(NamedTuple):
    """Noisy patterns `x`, the `stored` ones that they came from, and the `seed` of the neurons' own noise."""

    x: NDArray[Any]
    stored: NDArray[Any]
    seed: int = 0

    def __repr__(self) -> str:
        return brief(self)


def noise_keys(seed: int, count: int) -> NDArray[np.int64]:
    """A key for each query. Those of the first few do not depend on how many follow."""
    return np.random.default_rng(whole_number("seed", seed, least=0)).integers(1 << RANDOM_BITS, size=count)


def corrupted(
    stored: NDArray[Any], levels: int | None, rng: np.random.Generator, *, epsilon: float | None, errors: int | None
) -> NDArray[Any]:
    """Each symbol is off by 1 with chance `epsilon`, and is then clipped to its `levels`; or exactly `errors` are."""
    if epsilon is not None and errors is not None:
        raise InputError("give either epsilon or a number of errors, not both")
    steps = 2 * rng.integers(2, size=stored.shape, dtype=np.int8) - 1
    if errors is None:
        steps *= rng.random(stored.shape) < real_number(
            "epsilon", EPSILON if epsilon is None else epsilon, least=0, most=1
        )
        return np.asarray(stored + steps if levels is None else stored + np.clip(steps, -stored, levels - 1 - stored))
    wrong = np.arange(stored.shape[1]) < whole_number("errors", errors, least=0, most=stored.shape[1])
    if levels is not None:  # An error that would be clipped goes the other way, so that their number is exact.
        steps = np.where(stored == 0, 1, np.where(stored == levels - 1, -1, steps)).astype(np.int8)
    return np.asarray(stored + steps * rng.permuted(np.broadcast_to(wrong, stored.shape), axis=1))
