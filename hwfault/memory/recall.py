"""The result of recalling some queries, and its error rates."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpga_models.errors import InputError
from hwfault.statistics.intervals import Estimate, Moments
from hwfault.statistics.stopping import check_confidence


@dataclass(frozen=True)
class Rates:
    """Error rates over some recalls, with intervals. They merge by addition.

    Attributes:
        missed, wrong, spent: Of each recall: whether it failed; its share of wrong symbols; and its rounds, where a
            failure counts as `most_rounds`.
    """

    missed: Moments
    wrong: Moments
    spent: Moments
    most_rounds: int
    confidence: float = 0.95

    @classmethod
    def of(cls, wrong: NDArray[np.bool_], rounds: NDArray[Any], most_rounds: int, confidence: float) -> "Rates":
        """From each recall's wrong symbols and rounds."""
        check_confidence(confidence)
        missed = wrong.any(axis=1)
        figures = missed, wrong.mean(axis=1), np.where(missed, most_rounds, rounds)
        return cls(*map(Moments.of, figures), most_rounds, confidence)  # type: ignore[call-arg, arg-type]

    def __add__(self, other: "Rates") -> "Rates":
        if other.most_rounds != self.most_rounds:
            raise InputError(f"rates with limits of {self.most_rounds} and {other.most_rounds} rounds cannot be merged")
        sums = self.missed + other.missed, self.wrong + other.wrong, self.spent + other.spent
        return Rates(*sums, self.most_rounds, self.confidence)

    @property
    def per(self) -> Estimate:
        """The pattern error rate: the share of recalls that do not end on the stored pattern."""
        return self.missed.estimate(self.confidence)

    @property
    def ser(self) -> Estimate:
        """The symbol error rate."""
        return self.wrong.estimate(self.confidence)

    @property
    def rounds(self) -> Estimate:
        """The mean number of rounds."""
        return self.spent.estimate(self.confidence, self.most_rounds)

    def summary(self) -> dict[str, Any]:
        """The same as plain data."""
        return {"trials": self.missed.count} | {
            name: getattr(self, name)._asdict() for name in ("per", "ser", "rounds")
        }

    def __repr__(self) -> str:
        figures = f"PER {self.per.value:.3g}, SER {self.ser.value:.3g}, {self.rounds.value:.3g} rounds"
        return f"<Rates: {figures}, over {self.missed.count:,} recalls>"


@dataclass(frozen=True, eq=False)
class Recall:
    """Some recalls.

    Attributes:
        states: The final states, a row per query.
        rounds: For each query, the rounds in which some cluster was not quiet at once.
        most_rounds: The limit on them.
        acceptance: When a change was kept, in words; `realisable` says whether hardware could test that.
        overflows: The weights and sums that did not fit their formats.
    """

    states: NDArray[Any]
    rounds: NDArray[np.int64]
    most_rounds: int
    acceptance: str
    realisable: bool
    overflows: dict[str, int] = field(default_factory=dict)
    stored: NDArray[Any] | None = None

    @property
    def test(self) -> dict[str, Any]:
        """The acceptance test, as results record it."""
        return {"acceptance": self.acceptance, "realisable": self.realisable}

    def rates(self, confidence: float = 0.95) -> Rates:
        """PER, SER and mean rounds."""
        if self.stored is None:
            raise InputError("error rates need the stored patterns; give recall stored=, or queries from .queries()")
        wrong = (
            ~np.isclose(self.states, self.stored, rtol=0, atol=1e-6)
            if self.states.dtype.kind == "f"
            else self.states != self.stored
        )
        return Rates.of(wrong, self.rounds, self.most_rounds, confidence)

    def __repr__(self) -> str:
        rates = "" if self.stored is None else f", PER {self.rates().per.value:.3g}"
        return f"<Recall: {len(self.states):,} x {self.states.shape[1]} states{rates}; accepted when {self.acceptance}>"
