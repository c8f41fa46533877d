"""Non-linear minor components: a two-layer network whose outputs are near 0 on stored patterns, and its recall."""

import dataclasses
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from scipy import linalg

from fpga_models.arithmetic.format import Format, FormatLike
from fpga_models.arithmetic.quantize import real_array
from fpga_models.errors import InputError, one_of, real_number, whole_number
from fpga_models.faults.protocol import pieces
from fpga_models.training.rule import Floats
from hwfault.campaigns.experiment import Progress
from hwfault.memory.queries import Queries, corrupted
from hwfault.memory.recall import Recall
from hwfault.reprs import brief
from hwfault.training.examples import checked_inputs

MOVES = 5
_GENTLENESS, _RIDGE, _WORDS_AT_ONCE, _MOST_HIDDEN = 4, 1e-9, 1 << 22, 4096


class Layers(NamedTuple):
    """`z = tanh((W x + b) / 4)` and `y = g(V z + c)`, or the gradients of such weights."""

    W: Floats
    b: Floats
    V: Floats
    c: Floats

    def __repr__(self) -> str:
        return brief(self)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class NonlinearMemory:
    """Stores real patterns that lie on a curved surface, and mends errors of ±1 in them.

    Attributes:
        patterns: Those that it learned from.
        output: g.
        precision: If set, recall rounds z to it. All else is float64.
    """

    usual_noise: ClassVar[dict[str, Any]] = {"errors": 1}

    layers: Layers
    patterns: Floats
    output: Literal["identity", "tanh"] = "identity"
    precision: Format | None = None

    @classmethod
    def learn(
        cls,
        patterns: Any,
        *,
        hidden: int | None = None,
        constraints: int | None = None,
        output: Any = "identity",
        seed: int = 0,
        **training: Any,
    ) -> Self:
        """Solves for the second layer with the least outputs behind a random first one, and then trains both.

        Args:
            hidden: More units than there are inputs; by default 8 times as many.
            constraints: Outputs; by default 5 for every 8 inputs.
            **training: The arguments of `train`.
        """
        x, rng = checked_inputs(patterns), np.random.default_rng(whole_number("seed", seed, least=0))
        n = whole_number("the patterns' length", x.shape[1], least=2, most=_MOST_HIDDEN - 1)
        hidden = whole_number(
            "hidden", min(8 * n, _MOST_HIDDEN) if hidden is None else hidden, least=n + 1, most=_MOST_HIDDEN
        )
        m = whole_number("constraints", max(5 * n // 8, 1) if constraints is None else constraints, least=1, most=n)
        if len(x) < 2 * hidden:
            raise InputError(
                f"{hidden} hidden units would fit any {len(x)} patterns; give at least twice as many patterns as units"
            )
        w = _unit_rows(rng.normal(size=(hidden, n)))
        first = Layers(
            w, rng.uniform(-2, 2, hidden) - w @ np.round(x.mean(axis=0) / 4) * 4, np.zeros((m, hidden)), np.zeros(m)
        )
        memory = cls(first, x, one_of("output", output, ("identity", "tanh")))
        try:
            v = linalg.eigh(memory._sensitivity(memory._hidden(x)[1]), memory._covariance())[1][:, : -m - 1 : -1].T
            memory = memory._with(first._replace(V=v), "jacobian")
        except linalg.LinAlgError:
            raise InputError(
                "the patterns are so large that every hidden unit saturates; scale them to within about ±10"
            ) from None
        memory = memory.train(**training)
        clean, wrong = memory.residuals()
        if not clean < wrong / 2:
            raise InputError(
                f"the patterns lie on no surface that it can learn: their outputs are {clean:.2g} (rms), and one error "
                f"makes them only {wrong:.2g}. Try fewer constraints or more hidden units"
            )
        return memory

    def train(
        self,
        steps: int = 20,
        *,
        constraint: Literal["jacobian", "unit"] = "jacobian",
        sparsity: float = 0.0,
        small: float = 0.1,
        progress: Progress | None = None,
    ) -> Self:
        """Gradient descent on both layers, of `mean |y|**2 / 2` plus the sparsity penalty. Rows of W keep length 1.

        Args:
            constraint: What rules out an output that ignores x. "jacobian" keeps the mean of J J' at the identity,
                where J = dy/dx. "unit" keeps the rows of V at length 1, as the report does, which is not enough.
            sparsity: Each entry of W costs this times `min(w**2, small**2) / 2`, so only small ones are worn away.
        """
        steps, small = whole_number("steps", steps, least=0), real_number("small", small, least=0)
        sparsity, constraint = (
            real_number("sparsity", sparsity, least=0),
            one_of("constraint", constraint, ("jacobian", "unit")),
        )

        def cost(memory: NonlinearMemory) -> float:
            penalty = sparsity * np.minimum(memory.layers.W**2, small**2).sum()
            return float(np.sum(memory.outputs(self.patterns) ** 2) / len(self.patterns) + penalty) / 2

        def stepped(memory: Self, slope: Layers, size: float) -> Self:
            moved = Layers(*(part - size * change for part, change in zip(memory.layers, slope, strict=True)))
            if constraint == "unit":
                return self._with(moved, constraint)
            # The hidden units are so nearly dependent that V moves only if its gradient is divided by their covariance.
            memory = self._with(moved._replace(V=memory.layers.V), constraint)
            by_v = memory.gradients(self.patterns, constrained=True).V
            v = memory.layers.V - 0.99 * np.linalg.solve(memory._covariance(), by_v.T).T
            return self._with(memory.layers._replace(V=v), constraint)

        memory, size = self._with(self.layers, constraint), 1.0
        lowest = cost(memory)
        for step in range(steps):
            slope = memory.gradients(self.patterns, constrained=constraint == "jacobian")
            slope = slope._replace(W=slope.W + sparsity * memory.layers.W * (np.abs(memory.layers.W) < small))
            for _ in range(20):  # The step size halves until the cost falls, and then grows again.
                if (now := cost(trial := stepped(memory, slope, size))) < lowest:
                    memory, lowest, size = trial, now, 2 * size
                    break
                size = max(size / 2, 1e-12)
            if progress:
                progress(step + 1, steps)
        return memory.with_formats(self.precision)

    def outputs(self, x: Floats) -> Floats:
        """y, for rows of inputs."""
        z = self._hidden(x)[0]
        z = self.precision.real(self.precision.quantize(z)) if self.precision else z
        sums = z @ self.layers.V.T + self.layers.c
        return np.asarray(np.tanh(sums) if self.output == "tanh" else sums)

    def gradients(self, x: Any, *, constrained: bool = False) -> Layers:
        """Of `mean |y|**2 / 2`. If `constrained`, with the Lagrange term that holds the mean of J J' still."""
        x, (w, _, v, _) = self._rows(x), self.layers
        (z, slopes), y = self._hidden(x), self.outputs(x)
        delta = y * (1 - y**2 if self.output == "tanh" else 1) / len(x)
        by_sum, by_v, by_w = slopes * (delta @ v), delta.T @ z, np.zeros(w.shape)
        if constrained:
            multipliers = (delta.T @ y + y.T @ delta) / 2
            pull, bends = v.T @ multipliers @ v, -2 * z * slopes / _GENTLENESS
            by_sum -= bends * (slopes @ (pull * (w @ w.T))) / len(x)
            by_w, by_v = -(pull * (slopes.T @ slopes / len(x))) @ w, by_v - multipliers @ v @ self._sensitivity(slopes)
        return Layers(by_sum.T @ x + by_w, by_sum.sum(axis=0), by_v, delta.sum(axis=0))

    def residuals(self) -> tuple[float, float]:
        """The rms output on its patterns, and on the same with one error each."""
        wrong = self.queries(stored=self.patterns).x
        return float(np.sqrt(np.mean(self.outputs(self.patterns) ** 2))), float(
            np.sqrt(np.mean(self.outputs(wrong) ** 2))
        )

    def with_formats(self, precision: "FormatLike | None") -> Self:
        """The same memory, with z in this format."""
        return dataclasses.replace(self, precision=None if precision is None else Format.of(precision))

    def queries(
        self,
        count: int | None = None,
        *,
        stored: Any = None,
        epsilon: float | None = None,
        errors: int | None = None,
        seed: int = 0,
    ) -> Queries:
        """As for `AssociativeMemory`, but with one error each by default. `count` draws from its own patterns."""
        rng = np.random.default_rng(whole_number("seed", seed, least=0))
        if (count is None) == (stored is None):
            raise InputError("give either a number of queries, or the stored patterns to make them from")
        if stored is None:
            stored = self.patterns[
                rng.integers(len(self.patterns), size=whole_number("the number of queries", count, least=1, most=10**6))
            ]
        errors = 1 if errors is None and epsilon is None else errors
        return Queries(corrupted(clean := self._rows(stored), None, rng, epsilon=epsilon, errors=errors), clean, seed)

    def recall(
        self, queries: Any, *, stored: Any = None, rounds: int = MOVES, progress: Progress | None = None
    ) -> Recall:
        """Up to `rounds` times, makes whichever single change of ±1, or none, gives the least `|y|**2`."""
        if isinstance(queries, Queries):
            queries, stored = queries.x, queries.stored if stored is None else stored
        x, rounds = self._rows(queries), whole_number("rounds", rounds, least=1)
        n, used = x.shape[1], np.zeros(len(x), np.int64)
        if stored is not None and (stored := self._rows(stored)).shape != x.shape:
            raise InputError(f"there are {len(x)} queries but {len(stored)} stored patterns; give one for each")
        moves = np.vstack([np.zeros(n), np.eye(n), -np.eye(n)])
        for part in pieces(len(x), max(_WORDS_AT_ONCE // (len(moves) * len(self.layers.b)), 1)):
            live = np.array(part)
            for _ in range(rounds):
                if len(live):
                    best = np.sum(self.outputs(x[live, None] + moves) ** 2, axis=2).argmin(axis=1)
                    x[live] += moves[best]
                    used[live := live[best > 0]] += 1
            if progress:
                progress(part.stop, len(x))
        return Recall(x, used, rounds, "a move lowers |y|^2 most", True, stored=stored)

    def summary(self) -> dict[str, Any]:
        """Its sizes and residuals, as plain data."""
        from hwfault.reports.memory import describe_nonlinear

        return describe_nonlinear(self)

    def __repr__(self) -> str:
        return f"<NonlinearMemory: {self.layers.W.shape[1]} -> {len(self.layers.b)} -> {len(self.layers.c)}>"

    def _rows(self, values: Any) -> Floats:
        rows, n = checked_inputs(np.atleast_2d(real_array(values))), self.layers.W.shape[1]
        if rows.shape[1] != n:
            raise InputError(f"give a row of {n} values for each pattern, not an array of shape {np.shape(values)}")
        return rows

    def _hidden(self, x: Floats) -> tuple[Floats, Floats]:
        """z, and its slope."""
        z = np.tanh((x @ self.layers.W.T + self.layers.b) / _GENTLENESS)
        return z, (1 - z**2) / _GENTLENESS

    def _covariance(self) -> Floats:
        z = self._hidden(self.patterns)[0]
        return np.asarray(np.cov(z.T, bias=True) + _RIDGE * np.eye(z.shape[1]))

    def _sensitivity(self, slopes: Floats) -> Floats:
        """M, for which the mean of J J' is V M V'."""
        return np.asarray(self.layers.W @ self.layers.W.T * (slopes.T @ slopes / len(slopes)))

    def _with(self, layers: Layers, constraint: str) -> Self:
        """These weights, put back on their constraints, with the c that centres the outputs."""
        memory = dataclasses.replace(self, layers=layers._replace(W=_unit_rows(layers.W)), precision=None)
        (z, slopes), v = memory._hidden(self.patterns), layers.V
        if constraint == "unit":
            v = _unit_rows(v)
        else:
            v = linalg.solve_triangular(
                linalg.cholesky(v @ memory._sensitivity(slopes) @ v.T, lower=True), v, lower=True
            )
        return dataclasses.replace(memory, layers=memory.layers._replace(V=v, c=-v @ z.mean(axis=0)))


def _unit_rows(matrix: Floats) -> Floats:
    return np.asarray(matrix / np.linalg.norm(matrix, axis=1, keepdims=True))
