"""How a memory recalls: its noise, thresholds, limits and acceptance test."""

from dataclasses import dataclass
from typing import Literal

from fpga_models.errors import InputError, one_of, real_number, whole_number

EXACT, QUIET, ORACLE = range(3)
ACCEPTANCE = {
    "exact": "every noise-free sum is below the margin",
    "quiet": "the run ended with every constraint neuron silent",
    "oracle": "the members equal the stored pattern",
}
SCHEDULES = "peeling", "single", "guarded"
PEELING_ONLY = "pattern_noise", "constraint_noise", "pattern_threshold", "steps", "accept"


@dataclass(frozen=True, kw_only=True)
class RecallRule:
    """The settings of a recall.

    Attributes:
        pattern_noise, constraint_noise: upsilon and nu: the half-widths of the uniform noise in each kind of neuron.
        pattern_threshold: phi: the share of its constraints that must push a pattern neuron for it to move.
        constraint_threshold: psi: the sum at which a constraint neuron fires. By default, nu plus the margin.
        steps: t_max: the most steps of one cluster's run.
        rounds: The most passes over all clusters.
        accept: When a cluster's result is kept; see `ACCEPTANCE`.
        schedule: "peeling" runs cluster by cluster. "single" mends one constraint at a time, with no noise, and
            "guarded" does so only where that lowers the number of violated constraints.
    """

    pattern_noise: float = 0.0
    constraint_noise: float = 0.0
    pattern_threshold: float = 0.95
    constraint_threshold: float | None = None
    steps: int = 80
    rounds: int = 40
    accept: Literal["exact", "quiet", "oracle"] = "exact"
    schedule: Literal["peeling", "single", "guarded"] = "peeling"

    def __post_init__(self) -> None:
        most = {"pattern_noise": 4, "pattern_threshold": 4, "constraint_noise": 1e6, "constraint_threshold": 1e9}
        for name, limit in most.items():
            if getattr(self, name) is not None or name != "constraint_threshold":
                object.__setattr__(self, name, real_number(name, getattr(self, name), least=0, most=limit))
        for name in "steps", "rounds":
            object.__setattr__(self, name, whole_number(name, getattr(self, name), least=1, most=10**5))
        one_of("accept", self.accept, ACCEPTANCE)
        if one_of("schedule", self.schedule, SCHEDULES) != "peeling":
            for name in PEELING_ONLY:
                if getattr(self, name) != getattr(RecallRule, name):
                    raise InputError(f"the schedule {self.schedule!r} has no use for {name}; leave it out")

    @property
    def realisable(self) -> bool:
        """Whether hardware could run the acceptance test. Noisy constraint neurons cannot see a noise-free sum."""
        return self.accept == "quiet" or (self.accept == "exact" and not self.constraint_noise)

    @property
    def acceptance(self) -> str:
        """The acceptance test in words."""
        if self.schedule != "peeling":
            return "a move satisfies its constraint" + ", and fewer are violated" * (self.schedule == "guarded")
        return f"{ACCEPTANCE[self.accept]} ('{self.accept}')" + ", which no hardware could test" * (not self.realisable)
