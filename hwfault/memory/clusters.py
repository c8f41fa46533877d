"""Measurements of single clusters, and of the error patterns that no single cluster can start on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fpga_models.errors import InputError, whole_number
from fpga_models.memory.wiring import owners
from hwfault.memory.model import AssociativeMemory
from hwfault.memory.queries import Queries, corrupted, noise_keys


def correction_chances(
    memory: AssociativeMemory,
    most_errors: int = 4,
    *,
    attempts: int = 1,
    trials: int = 200,
    seed: int = 0,
    **settings: Any,
) -> NDArray[np.float64]:
    """P_ci by cluster and i - 1: the measured chance that a cluster's run restores the pattern from exactly i errors.

    Args:
        attempts: Runs from the same errors, of which one must succeed. Peeling retries, so 40 is closer to it than 1.
        trials: For each cluster and number of errors.
        **settings: Those of `hwfault.RecallRule`, except `accept` and `rounds`.
    """
    if unused := settings.keys() & {"accept", "rounds"}:
        raise InputError(f"a single cluster's chances do not depend on {min(unused)}; leave it out, or give attempts")
    counts, trials = whole_number("most_errors", most_errors, least=1, most=64), whole_number("trials", trials, least=1)
    if (memory := memory.with_settings(**settings)).rule.schedule != "peeling":
        raise InputError("only the schedule 'peeling' runs a cluster as a whole; choose that")
    # The oracle keeps a run that restores the pattern and discards any other, so each round is a fresh attempt.
    memory = memory.with_settings(accept="oracle", rounds=whole_number("attempts", attempts, least=1))
    rng, chances = np.random.default_rng(whole_number("seed", seed, least=0)), np.zeros((len(memory.codes), counts))
    patterns = memory.stored_patterns(trials, rng)
    for number, members in enumerate(memory.design.members):
        stored, possible = patterns[:, members], min(counts, len(members))
        queries = [corrupted(stored, memory.levels, rng, epsilon=None, errors=i + 1) for i in range(possible)]
        keys = noise_keys(int(rng.integers(1 << 62)), possible * trials)
        result = memory.cluster(number).prepared()(np.vstack(queries), np.tile(stored, (possible, 1)), keys)
        chances[number, :possible] = (~result.raw.any(axis=1)).reshape(possible, trials).mean(axis=1)
    return chances


def membership(memory: AssociativeMemory) -> Any:
    """A sparse 0/1 matrix of clusters by neurons."""
    wiring = memory.wiring
    places = owners(wiring.first_slot), wiring.neuron
    return sparse.csr_array((np.ones(len(wiring.neuron), np.int32), places), shape=(len(memory.codes), memory.neurons))


def peel_ideally(clusters: Any, wrong: NDArray[np.bool_], most_errors: int = 1) -> NDArray[np.bool_]:
    """The errors that are left if each cluster, a row of `clusters`, mends any `most_errors` and never more."""
    while True:
        counts = clusters @ wrong.T.astype(np.int32)
        mended = wrong & (clusters.T @ (counts <= most_errors).astype(np.int32)).T.astype(bool)
        if not mended.any():
            return wrong
        wrong = wrong & ~mended


def stopping_sets(memory: AssociativeMemory, count: int = 500, *, epsilon: float = 0.125, seed: int = 0) -> Queries:
    """Of `count` random queries, those that end in a stopping set: errors of which no cluster holds exactly one.

    Errors that are alone in some cluster are mended, and then recall runs with no noise.
    """
    (noisy, stored, _), clusters = memory.queries(count, epsilon=epsilon, seed=seed), membership(memory)
    stuck = np.where(peel_ideally(clusters, noisy != stored), noisy, stored)
    states = memory.recall(stuck, stored=stored, pattern_noise=0, constraint_noise=0).states
    wrong = states != stored
    kept = wrong.any(axis=1) & (peel_ideally(clusters, wrong) == wrong).all(axis=1)
    return Queries(states[kept], stored[kept], seed)
