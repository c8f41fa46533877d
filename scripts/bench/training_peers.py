"""The paper's training step in NumPy and in APyTypes. Samples and masks are drawn ahead, and are not timed."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

FORMAT, RATE, STEP, DECAY = "ap_fixed<24,6,AP_RND>", 0.1, 0.008, 1e-3


def sigmoid(a: Array) -> Any:
    return 1 / (1 + np.exp(-a))


class Problem(NamedTuple):
    x: Array
    y: Array
    masks: Array
    start: tuple[Array, Array, Array]

    @classmethod
    def make(cls, inputs: int, hidden: int) -> "Problem":
        rng = np.random.default_rng(0)
        x = rng.uniform(-1, 1, (2000, inputs))
        start = rng.normal(0, inputs**-0.5, (inputs, hidden)), np.zeros(hidden), rng.uniform(-0.1, 0.1, hidden)
        y = sigmoid(x @ rng.normal(0, 3 * inputs**-0.5, inputs))
        return cls(x, y, (rng.random((len(x), hidden)) >= RATE).astype(float), start)

    def error(self, a: Array, c: Array, d: Array) -> float:
        return float(np.mean((sigmoid(self.x @ a + c) @ d - self.y) ** 2))


def numpy_steps(problem: Problem, steps: int) -> tuple[Array, Array, Array]:
    a, c, d = (each.copy() for each in problem.start)
    kept = 1 - STEP * DECAY
    for x, y, mask in zip(problem.x[:steps], problem.y, problem.masks, strict=False):
        z = sigmoid(x @ a + c) * mask
        step = STEP * (y - z @ d) * z
        s = step * d * (1 - z)
        for weights, change in (d, step), (c, s), (a, x[:, None] * s):
            weights *= kept
            weights += change
    return a, c, d


def apytypes_steps(problem: Problem, steps: int) -> tuple[Array, Array, Array]:
    """It has no sigmoid, so that goes through float. The decay is left out, which favours it."""
    import apytypes

    apytypes.reset_thread_pool(1)

    def fixed(reals: Any) -> Any:
        return apytypes.APyFixedArray.from_float(np.atleast_2d(reals), int_bits=6, frac_bits=18)

    def cast(words: Any) -> Any:
        return words.cast(int_bits=6, frac_bits=18, quantization=apytypes.QuantizationMode.RND)

    (a, c, d), one, mu, xs, ys = (
        map(fixed, problem.start),
        fixed(1.0),
        fixed(STEP),
        fixed(problem.x),
        fixed(problem.y).T,
    )
    for n in range(steps):
        x = xs[n : n + 1]
        z = fixed(sigmoid((x @ a + c).to_numpy()) * problem.masks[n])
        step = cast(cast((ys[n : n + 1] - z @ d.T) * mu) * z)
        s = cast(cast(step * d) * (one - z))
        a, c, d = cast(a + x.T * s), cast(c + s), cast(d + step)
    return a.to_numpy(), c.to_numpy()[0], d.to_numpy()[0]
