"""Intervals for the mean of independent shares between 0 and 1, whatever their distribution.

Fault outcomes are heavy-tailed: one fault in a thousand may ruin every answer. A sample that happens to lack it has a
small variance, and a normal interval is then confidently wrong. So the upper limit here is a quantile of the Bayesian
bootstrap of the sample *plus one worst case* (a share of 1), and the lower limit likewise with a best case. For
shares of only 0 and 1 that is exactly the Clopper-Pearson interval, and for large samples it nears the normal one.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special


class Estimate(NamedTuple):
    """A mean with its two-sided interval, and the one-sided upper `bound` at the same confidence."""

    value: float
    low: float
    high: float
    bound: float

    def scaled(self, factor: float) -> "Estimate":
        """The same estimate in other units."""
        return Estimate(*(each * factor for each in self))


@dataclass(frozen=True)
class Moments:
    """What an interval needs of a sample. Samples merge by addition."""

    count: int = 0
    total: float = 0
    squares: float = 0

    @classmethod
    def of(cls, values: NDArray[Any]) -> "Moments":
        """Of non-negative values."""
        reals = np.asarray(values, float)
        return cls(len(reals), float(reals.sum()), float(np.square(reals).sum()))

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.count + other.count, self.total + other.total, self.squares + other.squares)

    def estimate(self, confidence: float, most: float = 1) -> Estimate:
        """The mean of values that lie from 0 to `most`.

        Example:
            >>> round(Moments.of(np.zeros(299)).estimate(0.95).bound, 5)
            0.00997
        """
        mean = min(self.total / self.count / most, 1)
        variance, risk = max(self.squares / self.count / most**2 - mean**2, 0), 1 - confidence
        high, bound = (_upper_limit(mean, variance, self.count, each) for each in (risk / 2, risk))
        low = 1 - _upper_limit(1 - mean, variance, self.count, risk / 2)
        return Estimate(mean, min(low, mean), max(high, mean), max(bound, mean)).scaled(most)

    def lower_bound(self, confidence: float) -> float:
        """The one-sided lower bound on the mean of shares."""
        return self.estimate(2 * confidence - 1).low


def over_seeds(values: NDArray[Any], confidence: float, most: float = math.inf) -> Estimate:
    """The mean of a few repeats, with Student's interval, kept from 0 to `most`."""
    mean, error = float(np.mean(values)), float(np.std(values, ddof=1)) / math.sqrt(len(values))
    wide, bound = error * special.stdtrit(len(values) - 1, [(1 + confidence) / 2, confidence])
    return Estimate(mean, *np.clip([mean - wide, mean + wide, mean + bound], 0, most).tolist())


def _upper_limit(mean: float, variance: float, count: int, risk: float) -> float:
    """The value that `D + (1 - D) * Y` exceeds with chance `risk`.

    Y is the bootstrapped mean, taken as the beta distribution of its two moments, and D, the worst case's weight, is
    beta(1, count). `(1 - D) * (1 - Y)` is then taken as the scaled beta of its three moments, which is exact both
    for shares of only 0 and 1 and for equal shares. The moments nearly cancel, hence the fractions.
    """
    if mean >= 1:
        return 1
    rest, steps = 1 - Fraction(mean), [Fraction(0)] * 3
    if variance > 0 < mean:
        weight = max((1 - rest) * rest * (count + 1) / Fraction(variance) - 1, Fraction(count))
        steps = [k * (1 - rest) / (weight + k) for k in range(3)]
    # Each is the ratio of one moment to the one before.
    first, second, third = (Fraction(count + k, count + k + 1) * (rest + steps[k]) for k in range(3))
    shape = (1 - second) / (second - first)  # on 0..1; the third moment may only narrow that
    if first - 2 * second + third:
        fitted = 2 * (second - third) / (first - 2 * second + third)
        shape = min(shape, fitted) if fitted > 0 else shape
    scale = second * (shape + 1) - first * shape
    good = first * shape / scale
    return min(float(1 - scale) + float(scale) * float(special.betainccinv(float(shape - good), float(good), risk)), 1)
