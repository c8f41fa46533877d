"""Checks the memory against independent figures: python scripts/memory_reference.py LEARNED.npz [--share 0.1].

LEARNED is network 1 of those that the model's authors trained; see docs/memory-results.md. The reference figures come
from a separate floating-point implementation. Each of ours must lie within four standard errors of the two samples
combined, or the exit status is 1.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cyclopts
import numpy as np

import hwfault as hw
from hwfault import memory_theory as theory
from hwfault.memory.files import read_clusters
from hwfault.statistics.intervals import Moments

Cell = tuple[float, float, float]  # our figure, the reference, and the standard error of their difference
Row = tuple[str, list[Cell]]

UPSILONS, NUS = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7), (0, 0.15, 0.25, 0.35, 0.5, 0.7)
AT_125 = {
    "missed": (0.978, 0.856, 0.493, 0.040, 0.001, 0, 0.007, 0.38),
    "wrong": (0.113, 0.104, 0.061, 0.0051, 0.0001, 0, 0.0007, 0.027),
    "spent": (39.2, 35.1, 22.9, 5.8, 3.2, 4.1, 9.7, 30.8),
}
PER_AT_200 = 1, 1, 1, 0.90, 0.34, 0.16, 0.66, 0.98
ROUNDS_BY_NU = {
    (0.2, "exact"): (22.3, 16.0, 13.9, 14.2, 18.1, 31.5),
    (0.2, "quiet"): (22.3, 24.6, 26.3, 29.2, 34.5, 39.6),
    (0.4, "exact"): (3.1, 2.8, 2.8, 2.8, 2.9, 3.6),
}
STARTUP = {0: 0, 0.05: 0, 0.1: 0.37, 0.15: 0.96, 0.2: 1}
ESCAPES = {0: 0, 0.2: 0.51, 0.4: 1, 0.6: 0.996}
CHANCES = {
    0: ((0.965, 0.089, 0.006, 0.001), (0.965, 0.089, 0.006, 0.001)),
    0.2: ((0.959, 0.382, 0.084, 0.011), (0.98, 0.46, 0.13, 0.03)),
    0.4: ((0.871, 0.517, 0.235, 0.092), (0.98, 0.87, 0.65, 0.43)),
    0.5: ((0.739, 0.374, 0.164, 0.066), (0.98, 0.93, 0.80, 0.60)),
    0.6: ((0.506, 0.194, 0.071, 0.019), (0.97, 0.90, 0.70, 0.43)),
}
# The reference takes every cluster to have 40 members, and for one attempt, counts up to four errors.
REGULAR = theory.Degrees({5: 400}, {40: 50})
THRESHOLDS = {
    "density evolution, one attempt": (0.094, 0.125, 0.154, 0.137, 0.082),
    "density evolution, retried": (0.094, 0.136, 0.243, 0.266, 0.239),
    "simulation": (0.084, 0.121, 0.211, 0.225, 0.190),
}
BY_BITS = {8: (1, 1), 10: (0.065, 1), 12: (0.015, 1), 16: (0, 0)}
SINGLE = {"single": (0.99, 0.98, 0.92, 0.65, 0.15, 0), "guarded": (1, 1, 0.99, 0.97, 0.81, 0.08)}


def share_cell(ours: float, trials: int, theirs: float, their_trials: int) -> Cell:
    pooled = (ours * trials + theirs * their_trials + 1) / (trials + their_trials + 2)
    return ours, theirs, math.sqrt(pooled * (1 - pooled) * (1 / trials + 1 / their_trials))


def mean_cell(ours: Moments, theirs: float, their_trials: int, jump: float) -> Cell:
    """One failure, which adds about `jump`, is counted into the variance, so that a sample with none still has some."""
    mean = ours.total / ours.count
    variance = (ours.squares + jump**2) / ours.count - mean**2
    rounding = 0.5 * 10.0 ** -len(f"{theirs:g}".partition(".")[2]) * (theirs > 0)
    return mean, theirs, math.sqrt(variance * (1 / ours.count + 1 / their_trials)) + rounding / 4


class Check:
    def __init__(self, memory: hw.AssociativeMemory, share: float) -> None:
        self.memory, self.share = memory, share

    def trials(self, theirs: int) -> int:
        return math.ceil(theirs * self.share)

    def per(self, theirs: float, count: int, memory: Any = None, **settings: Any) -> Cell:
        settings.setdefault("epsilon", 0.125)
        ours = (memory or self.memory).rates(self.trials(count), **settings)
        return share_cell(ours.per.value, self.trials(count), theirs, count)

    def noise(self) -> Iterator[Row]:
        counts = [300 if each == 0.7 else 2000 for each in UPSILONS]
        rates = [
            self.memory.rates(self.trials(n), epsilon=0.125, pattern_noise=u)
            for u, n in zip(UPSILONS, counts, strict=True)
        ]
        yield (
            "PER by upsilon",
            [
                share_cell(r.per.value, r.missed.count, p, n)
                for r, p, n in zip(rates, AT_125["missed"], counts, strict=True)
            ],
        )
        for title, name, jump in ("SER", "wrong", 0.125), ("rounds", "spent", 40):
            yield (
                f"{title} by upsilon",
                [mean_cell(getattr(r, name), p, n, jump) for r, p, n in zip(rates, AT_125[name], counts, strict=True)],
            )
        yield (
            "PER at epsilon 0.2",
            [
                self.per(p, 100 if u == 0.7 else 500, epsilon=0.2, pattern_noise=u)
                for u, p in zip(UPSILONS, PER_AT_200, strict=True)
            ],
        )
        for (upsilon, accept), figures in ROUNDS_BY_NU.items():
            own = (
                self.memory.rates(
                    self.trials(1000), epsilon=0.125, pattern_noise=upsilon, constraint_noise=nu, accept=accept
                )
                for nu in NUS
            )
            yield (
                f"rounds by nu at upsilon {upsilon}, {accept}",
                [mean_cell(r.spent, p, 1000, 40) for r, p in zip(own, figures, strict=True)],
            )
        yield (
            "PER with phi 0.65; with nu 0.25 alone",
            [self.per(0.56, 500, pattern_threshold=0.65), self.per(0.99, 1000, constraint_noise=0.25)],
        )
        yield (
            "PER with start-up noise",
            [self.per(p, 300, epsilon=0, startup=True, pattern_noise=u) for u, p in STARTUP.items()],
        )
        long = {"epsilon": 0.2, "rounds": 400, "steps": 8}
        yield (
            "PER with 400 rounds of 8 steps",
            [self.per(p, 150, pattern_noise=u, **long) for u, p in ((0.4, 0.29), (0.5, 0.08), (0.6, 0.06))],
        )

    def stopping(self) -> Iterator[Row]:
        stuck = theory.stopping_sets(self.memory, count := self.trials(500))
        yield "stopping sets per query", [share_cell(len(stuck.x) / count, count, 481 / 500, 500)]
        escapes = (1 - self.memory.recall(stuck, pattern_noise=u).rates().per.value for u in ESCAPES)
        yield (
            "escapes by upsilon",
            [share_cell(ours, len(stuck.x), p, 481) for ours, p in zip(escapes, ESCAPES.values(), strict=True)],
        )

    def half_way(self, upsilon: float, trials: int) -> float:
        """The epsilon, below 1/2, at which half of the recalls fail."""
        noisy = self.memory.with_settings(pattern_noise=upsilon)
        return theory.highest_passing(lambda at: noisy.rates(trials, epsilon=at / 2).per.value < 0.5, 8) / 2

    def clusters(self) -> Iterator[Row]:
        clusters, thresholds = len(self.memory.codes), {name: list[Cell]() for name in THRESHOLDS}
        for column, (upsilon, figures) in enumerate(CHANCES.items()):
            for name, attempts, count, theirs in zip(THRESHOLDS, (1, 40), (10_000, 1500), figures, strict=False):
                most = 4 if attempts == 1 else 8
                each = max(self.trials(count) // clusters, 4)
                means = theory.correction_chances(
                    self.memory, most, attempts=attempts, trials=each, pattern_noise=upsilon
                ).mean(axis=0)
                yield (
                    f"P_c1..4 at upsilon {upsilon}, {attempts} attempts",
                    [share_cell(a, each * clusters, b, count) for a, b in zip(means, theirs, strict=False)],
                )
                # A threshold's error is that of the chances, carried through by resampling them.
                resampled = np.random.default_rng(0).binomial(each * clusters, means, (8, most)) / (each * clusters)
                ours, *others = (theory.evolution_threshold(REGULAR, row) for row in (means, *resampled))
                error = float(np.std(others, ddof=1)) * math.sqrt(1 + each * clusters / count) + 0.0005
                thresholds[name].append((ours, THRESHOLDS[name][column], error))
            trials = self.trials(120)
            middle = self.half_way(upsilon, trials)
            # PER rises by 1/2 over some 0.03 of epsilon, which turns its standard error into the threshold's.
            thresholds["simulation"].append(
                (middle, THRESHOLDS["simulation"][column], 0.03 * math.sqrt(1 / trials + 1 / 120))
            )
        yield from ((f"threshold by upsilon: {name}", cells) for name, cells in thresholds.items())

    def words(self) -> Iterator[Row]:
        design = self.memory.design
        for column, (title, count, margin) in enumerate([("following the rounding", 1000, None), ("0.01", 100, 0.01)]):
            settings = {"generator": design.generator, "margin": margin, "pattern_noise": 0.4}
            narrow = (
                hw.AssociativeMemory.from_clusters(
                    design.members, design.weights, precision=hw.Format(bits, 4, rounding="RND"), **settings
                )
                for bits in BY_BITS
            )
            yield (
                f"PER at 8, 10, 12 and 16 bits, margin {title}",
                [self.per(p[column], count, each) for each, p in zip(narrow, BY_BITS.values(), strict=True)],
            )
        for schedule, found in SINGLE.items():
            counts = 1, 2, 5, 10, 20, 50
            yield (
                f"PER by errors, {schedule}",
                [
                    self.per(1 - p, 200, epsilon=None, errors=n, schedule=schedule)
                    for n, p in zip(counts, found, strict=True)
                ],
            )


def main(learned: Path, *, share: float = 1) -> None:
    """Prints each figure with its reference in brackets.

    Args:
        share: Of the reference's trials, to run.
    """
    check, worst = Check(read_clusters(learned), share), list[float]()
    for table in check.noise, check.stopping, check.clusters, check.words:
        for title, cells in table():
            gaps = [float(abs(ours - theirs) / error) for ours, theirs, error in cells]
            shown = (
                f"{ours:.3g} ({theirs:.3g}){' MISSED' * (gap > 4)}"
                for (ours, theirs, _), gap in zip(cells, gaps, strict=True)
            )
            print(f"{title}: {', '.join(shown)}", flush=True)
            worst += gaps
    print(f"Of {len(worst)} figures, the furthest is {max(worst):.1f} standard errors from its reference.")
    raise SystemExit(int(max(worst) > 4))


if __name__ == "__main__":
    cyclopts.run(main)
