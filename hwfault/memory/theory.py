"""Estimates of what a memory can correct, from its graph and its clusters' chances P_ci. None of them is a bound.

They follow a progress report by A. Karbasi and A. H. Salavati, with the corrections in docs/memory-analysis.md.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from fpga_models.arithmetic.quantize import real_array
from fpga_models.errors import InputError, one_of, one_or_more, real_number, whole_number
from hwfault.memory.clusters import correction_chances, membership, peel_ideally, stopping_sets
from hwfault.memory.model import AssociativeMemory

__all__ = [
    "Degrees",
    "correction_chances",
    "density_evolution",
    "evolution_threshold",
    "membership",
    "one_step_chance",
    "peel_ideally",
    "peeling_threshold",
    "repeated_steps",
    "stopping_sets",
]

Clusters = Literal["mean", "worst", "sorted"]
_GRID = np.linspace(0, 1, 2001)[1:]


class Degrees(NamedTuple):
    """How many neurons are in each number of clusters, and how many clusters have each size.

    Example:
        >>> round(evolution_threshold(Degrees({5: 400}, {40: 50}), [1, 1]), 4)
        0.142
    """

    neurons: Mapping[int, float]
    clusters: Mapping[int, float]

    @classmethod
    def of(cls, graph: "AssociativeMemory | Degrees") -> "Degrees":
        """Those of a memory."""
        if isinstance(graph, Degrees):
            return graph
        clusters = membership(graph)
        return cls(*(Counter(clusters.sum(axis=axis).tolist()) for axis in (0, 1)))


def density_evolution(
    graph: AssociativeMemory | Degrees, chances: Any, epsilon: float, *, clusters: Clusters = "mean"
) -> float:
    """An estimate of the final symbol error rate.

    Args:
        chances: P_c1, P_c2, ...; or a row of them for each cluster, as `correction_chances` gives.
        clusters: Whose chances count: the "mean" cluster's; the "worst" one's, which says little; or "sorted", where
            a neuron in d clusters is taken to be in the d worst (the report's equation 1).
    """
    epsilon, (by_edge, by_neuron) = (
        real_number("epsilon", epsilon, least=0, most=1),
        _failure(Degrees.of(graph), chances, clusters),
    )
    # From epsilon, z falls to the highest fixed point below it. Iterating would take for ever near a threshold.
    z = np.concatenate([[0], epsilon * _GRID])
    last = int(np.flatnonzero(epsilon * by_edge(z) >= z)[-1])
    ends = z[last : last + 2]
    fixed = optimize.brentq(lambda at: epsilon * by_edge(np.array([at]))[0] - at, *ends) if len(ends) > 1 else z[last]
    return float(epsilon * by_neuron(np.array([fixed]))[0])


def evolution_threshold(graph: AssociativeMemory | Degrees, chances: Any, *, clusters: Clusters = "mean") -> float:
    """The highest epsilon at which `density_evolution` leaves less than a tenth of the errors."""
    degrees = Degrees.of(graph)
    return highest_passing(lambda at: density_evolution(degrees, chances, at, clusters=clusters) < at / 10, 24)


def peeling_threshold(graph: AssociativeMemory | Degrees, chances: Any) -> float:
    """The report's heuristic: the highest epsilon with `x > 1 - rho(1 - epsilon lambda(x)**E)`, E being `sum(i P_ci)`.

    It is right only for E = 1, and otherwise too low.
    """
    mean, degrees = _chances(chances).mean(axis=0), Degrees.of(graph)
    (own, by_own), (sizes, by_size) = _shares(degrees.neurons, edges=True), _shares(degrees.clusters, edges=True)
    passed = (_GRID[:, None] ** np.maximum(own - 1, 0) @ by_own) ** (mean @ np.arange(1, len(mean) + 1))
    return highest_passing(
        lambda at: bool(np.all(1 - (1 - at * passed[:, None]) ** (sizes - 1) @ by_size <= _GRID)), 24
    )


def one_step_chance(
    members: int,
    constraints: int,
    degrees: int | Iterable[int],
    *,
    pattern_noise: float,
    pattern_threshold: float = 0.95,
    agreement: float = 0.75,
) -> float:
    """An estimate of the chance that one step mends two errors and harms no other member, with no constraint noise.

    Args:
        degrees: The number of constraints that each member has: one for all, or a list.
        agreement: The chance that a constraint which both errors touch pushes one of them the right way. The larger
            weight wins a conflict, so it is 3/4, where the report has 1/2.
    """
    members, m = whole_number("members", members, least=2), whole_number("constraints", constraints, least=1)
    noise, phi = (
        real_number("pattern_noise", pattern_noise, least=0),
        real_number("pattern_threshold", pattern_threshold, least=0),
    )
    agreement = real_number("agreement", agreement, least=0, most=1)
    own, shares = _shares(
        Counter(whole_number("a degree", d, least=1, most=m) for d in one_or_more(degrees)), edges=False
    )

    def below(limit: Any) -> Any:
        return np.clip((limit + noise) / (2 * noise), 0, 1) if noise else 1.0 * (limit > 1e-12)

    def mean_outcome(degree: int, touched: float, *, wrong: bool) -> float:
        """The chance that a wrong member stays, or that a right one moves."""
        count, good = np.ogrid[: degree + 1, : degree + 1]
        g = (degree - 2 * count + 2 * good if wrong else 2 * good - count) / degree
        outcome = below(phi - g) if wrong else 2 - below(phi - g) - below(phi + g)
        chances = _binomial(degree, count, touched) * _binomial(count, good, agreement if wrong else 0.5)
        return float(np.sum(chances * outcome))

    stays, violated, kinds = 0.0, np.zeros(m + 1), list(zip(own.tolist(), shares, strict=True))
    for (d, share), (other, other_share) in itertools.product(kinds, repeat=2):
        stays, shared = stays + share * other_share * mean_outcome(d, other / m, wrong=True), np.arange(d + 1)
        np.add.at(violated, np.minimum(d + other - shared, m), share * other_share * _binomial(d, shared, other / m))
    pairs = itertools.product(np.flatnonzero(violated), kinds)
    moves = sum(violated[count] * share * mean_outcome(d, count / m, wrong=False) for count, (d, share) in pairs)
    return float((1 - stays) ** 2 * (1 - moves) ** (members - 2))


def repeated_steps(success: float, again: float, steps: int) -> float:
    """The chance of success within some steps, if each succeeds, or leaves two errors `again`, with these chances."""
    success, steps = real_number("success", success, least=0, most=1), whole_number("steps", steps, least=1)
    again = real_number("again", again, least=0, most=1 - success)
    return success * (1 - again**steps) / (1 - again) if again < 1 else 0.0


def highest_passing(passes: Callable[[float], bool], halvings: int) -> float:
    """By bisection from 0 to 1, where a test starts to fail."""
    low, high = 0.0, 1.0
    for _ in range(halvings):
        low, high = (middle, high) if passes(middle := (low + high) / 2) else (low, middle)
    return (low + high) / 2


def _failure(degrees: Degrees, chances: Any, clusters: Clusters) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
    """By error rate: the chance that an edge's other clusters all fail, and that all of a neuron's do."""
    rows, (sizes, by_size), most = (
        _chances(chances),
        _shares(degrees.clusters, edges=True),
        max(degrees.neurons, default=0),
    )
    rows = {"mean": rows.mean(axis=0)[None], "worst": rows.min(axis=0)[None], "sorted": np.sort(rows, axis=0)}[
        one_of("clusters", clusters, ("mean", "worst", "sorted"))
    ]
    rows = rows[np.minimum(np.arange(most), len(rows) - 1)]

    def all_fail(z: Any, *, edges: bool) -> Any:
        others = by_size @ _binomial(sizes[:, None] - 1, np.arange(rows.shape[1]), z[:, None, None])
        failing = np.cumprod(np.column_stack([np.ones(len(z)), np.clip(1 - others @ rows.T, 0, 1)]), axis=1)
        own, shares = _shares(degrees.neurons, edges=edges)
        return failing[:, np.maximum(own - edges, 0)] @ shares

    return lambda z: all_fail(z, edges=True), lambda z: all_fail(z, edges=False)


def _chances(chances: Any) -> NDArray[np.float64]:
    rows = np.atleast_2d(real_array(chances)).astype(np.float64)
    if rows.ndim != 2 or not rows.size or not ((rows >= 0) & (rows <= 1)).all():
        raise InputError(
            "give the chances of correcting 1, 2, ... errors, each from 0 to 1, or a row of them per cluster"
        )
    return rows


def _shares(counts: Mapping[int, float], *, edges: bool) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The degrees, and the share of the nodes, or of the edges, that each has."""
    degrees = np.array(list(counts), np.int64)
    weights = np.array(list(counts.values()), np.float64) * (degrees if edges else 1)
    if (degrees < 0).any() or (weights < 0).any() or not 0 < weights.sum() < np.inf:
        raise InputError(f"give at least one degree above 0, and no degree or count below 0; not {dict(counts)}")
    return degrees, weights / weights.sum()


def _binomial(trials: Any, hits: Any, chance: Any) -> Any:
    return special.comb(trials, hits) * chance**hits * (1 - chance) ** np.maximum(trials - hits, 0)
