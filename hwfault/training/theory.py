"""The theory of node-fault injection, for one layer of sigmoid nodes and linear outputs without biases.

With `z = sigmoid(x A + c)` and `f = z d`, each node reads 0 with chance p, the `node_fault_rate`. Means are over the
rows of `x`. With several outputs, squared errors are summed over them. The results are those of Ho, Leung, Sum and
Lau, "Convergence Analysis of Node Fault Injection During Training", with the corrections in docs/training-theory.md.

Each function takes a `Weights`, or anything else with `A`, `c` and `d`, such as a fit.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from fpga_models.errors import InputError, real_number
from fpga_models.training.rule import Floats
from hwfault.campaigns.scoring import checked_targets
from hwfault.reprs import brief
from hwfault.training.examples import checked_inputs

__all__ = [
    "Bounds",
    "Objective",
    "Weights",
    "expected_error",
    "gradient",
    "mean_update",
    "objective",
    "regulariser",
    "spectrum",
    "weight_bounds",
]


class Weights(NamedTuple):
    """`A` is (inputs, nodes), `c` is (nodes,), and `d` is (nodes,) or (nodes, outputs)."""

    A: Floats
    c: Floats
    d: Floats

    @property
    def norm(self) -> float:
        """The 2-norm of all of them together."""
        return math.hypot(*map(np.linalg.norm, self))

    def __repr__(self) -> str:
        return brief(self)


class Objective(NamedTuple):
    """The three terms of V, which the algorithm descends on average.

    Attributes:
        error: `mean((y - f)**2) / 2`.
        tolerance: `p d'(G - H)d / 2`, which can be negative.
        decay: `alpha |w|**2 / (2 (1 - p))`.
    """

    error: float
    tolerance: float
    decay: float

    @property
    def total(self) -> float:
        """V."""
        return sum(self)


class Bounds(NamedTuple):
    """What the 2-norms of `A`, `c`, `d` and all of `w` never exceed, if every step size is below `step_size`."""

    A: float
    c: float
    d: float
    w: float
    step_size: float


class _Pass(NamedTuple):
    """The fault-free network on the data, with `d`, `f` and `y` as matrices."""

    w: Weights
    x: Floats
    z: Floats
    d: Floats
    f: Floats
    y: Floats

    @classmethod
    def of(cls, weights: Any, x: Any, y: Any = None) -> "_Pass":
        if getattr(weights, "scales", False) and x is not weights.x:
            raise InputError(
                "this fit's weights act on scaled data; give fit.x and fit.y, or its Weights and data in those units"
            )
        w, x = Weights(*(np.asarray(getattr(weights, name), np.float64) for name in Weights._fields)), checked_inputs(x)
        if w.c.ndim != 1 or w.A.shape != (x.shape[1], len(w.c)) or w.d.shape[:1] != w.c.shape or w.d.ndim > 2:
            raise InputError(
                f"for {x.shape[1]} inputs and m nodes, A, c and d must have the shapes ({x.shape[1]}, m), (m,) "
                f"and (m,) or (m, outputs), not {w.A.shape}, {w.c.shape} and {w.d.shape}"
            )
        z, d = special.expit(x @ w.A + w.c), w.d.reshape(len(w.c), -1)
        f = z @ d
        if y is not None and (y := checked_targets(y, len(x))).shape != f.shape:
            raise InputError(
                f"y must have a value for each of {f.shape[1]} outputs, not {y.shape[1]}; make classes one-hot"
            )
        return cls(w, x, z, d, f, y)

    @property
    def own_squares(self) -> float:
        """`mean(sum_i (d_i z_i)**2)`, which is d'Gd."""
        return float(np.mean(self.z**2, axis=0) @ np.sum(self.d**2, axis=1))

    def mean_square(self, values: Floats) -> float:
        return float(np.sum(values**2) / len(values))

    def spread(self, by_z: Floats, by_d: Floats, by_w: float) -> Weights:
        """Carries something per node output back to `A` and `c`, and adds `by_w` times the weights."""
        by_sum = by_z * self.z * (1 - self.z) / len(self.x)
        parts = self.x.T @ by_sum, by_sum.sum(axis=0), by_d.reshape(self.w.d.shape)
        return Weights(*(part + by_w * weights for part, weights in zip(parts, self.w, strict=True)))


def objective(weights: Any, x: Any, y: Any, *, node_fault_rate: float, decay: float) -> Objective:
    """V(w), term by term.

    Example:
        >>> objective(Weights([[0.0]], [0.0], [2.0]), [[1.0]], [3.0], node_fault_rate=0.5, decay=0.25)
        Objective(error=2.0, tolerance=0.0, decay=1.0)
    """
    net, p, alpha = _Pass.of(weights, x, y), _below_1(node_fault_rate), real_number("decay", decay, least=0)
    tolerance = p * (net.own_squares - net.mean_square(net.f)) / 2
    return Objective(net.mean_square(net.y - net.f) / 2, tolerance, alpha * net.w.norm**2 / (2 * (1 - p)))


def gradient(weights: Any, x: Any, y: Any, *, node_fault_rate: float, decay: float) -> Weights:
    """The gradient of V."""
    net, p, alpha = _Pass.of(weights, x, y), _below_1(node_fault_rate), real_number("decay", decay, least=0)
    by_f = (1 - p) * net.f - net.y
    by_z = by_f @ net.d.T + p * net.z * np.sum(net.d**2, axis=1)
    by_d = net.z.T @ by_f / len(net.x) + p * np.mean(net.z**2, axis=0)[:, None] * net.d
    return net.spread(by_z, by_d, alpha / (1 - p))


def mean_update(weights: Any, x: Any, y: Any, *, node_fault_rate: float, decay: float, step_size: float) -> Weights:
    """The mean of one step, over the sample and the faults: `-mu (1 - p) grad V`."""
    slope = gradient(weights, x, y, node_fault_rate=node_fault_rate, decay=decay)
    return Weights(*(-real_number("step_size", step_size, least=0) * (1 - node_fault_rate) * each for each in slope))


def regulariser(weights: Any, x: Any) -> Floats:
    """G - H, where `H = mean(z z')` and G is its diagonal. Its trace is 0, so it does not simply shrink weights."""
    z = _Pass.of(weights, x).z
    products = z.T @ z / len(z)
    return np.asarray(np.diag(np.diag(products)) - products)


def spectrum(weights: Any, x: Any) -> Floats:
    """The eigenvalues of G - H, lowest first."""
    return np.asarray(np.linalg.eigvalsh(regulariser(weights, x)), np.float64)


def expected_error(weights: Any, x: Any, y: Any, *, node_fault_rate: float) -> float:
    """The mean squared error of a deployed network whose hidden nodes are stuck at zero at this rate."""
    net, p = _Pass.of(weights, x, y), real_number("node_fault_rate", node_fault_rate, least=0, most=1)
    return net.mean_square(net.y - (1 - p) * net.f) + p * (1 - p) * net.own_squares


def weight_bounds(start: Any, x: Any, y: Any, *, decay: float) -> Bounds:
    """Bounds for a whole training from the weights `start`, at any node fault rate. Without decay they are infinite."""
    net, alpha = _Pass.of(start, x, y), real_number("decay", decay, least=0)
    nodes, largest_x, largest_y = len(net.d), *(float(np.linalg.norm(each, axis=1).max()) for each in (net.x, net.y))
    if not alpha:
        return Bounds(math.inf, math.inf, math.inf, math.inf, 1 / nodes)
    first_a, first_c, first_d = (float(np.linalg.norm(each)) for each in net.w)
    d = max(first_d, math.sqrt(nodes) * largest_y / alpha)
    push = (largest_y + math.sqrt(nodes) * d) * d / 4  # bounds |s|, as |e| <= |y| + sqrt(m) |d| and z (1 - z) <= 1/4
    a, c = max(first_a, push * largest_x / alpha), max(first_c, push / alpha)
    return Bounds(a, c, d, math.hypot(a, c, d), 1 / (alpha + nodes))


def _below_1(rate: float) -> float:
    if real_number("node_fault_rate", rate, least=0, most=1) == 1:
        raise InputError("V is not defined at a node_fault_rate of 1; go below 1")
    return float(rate)
