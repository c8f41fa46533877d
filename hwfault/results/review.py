"""The result of `review`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from fpga_models.protection.protected import Protected
from hwfault.precision.ranges import Profile
from hwfault.reliability.mission import Mission
from hwfault.reliability.rates import FailureRates
from hwfault.results.exhaustive import ExhaustiveResult
from hwfault.results.hardening import Hardening
from hwfault.results.monte_carlo import MonteCarloResult
from hwfault.results.sweep import SweepResult

FAIL, NOT_ENOUGH_TRIALS, PASS = _WORST_FIRST = "FAIL", "NOT ENOUGH TRIALS", "PASS"


class Verdict(NamedTuple):
    """The `status` is None if no verdict was asked for. Where trials are lacking, roughly how many would settle it."""

    status: str | None
    reason: str
    inputs_needed: int | None = None
    faults_needed: int | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Protection:
    """A design's rates `before` and `after` protection.

    Attributes:
        model: With the protection; None if the design needs none.
        built_in: The design was given with it. Otherwise it is a plan, which no verdict counts.
        full_tmr: The upper bound on `figure` with every stored bit triplicated.
        search: What chose the plan, if every flip was tried.
    """

    model: Protected | None = None
    built_in: bool = False
    before: FailureRates
    after: FailureRates | None = None
    figure: str
    full_tmr: float
    search: Hardening | None = None

    @property
    def raises(self) -> list[str]:
        """The figures whose bounds are higher with it."""
        figures = ("fit", "wrong_share") if self.after else ()
        return [each for each in figures if getattr(self.after, each).bound > getattr(self.before, each).bound]

    @property
    def worth_building(self) -> bool:
        """Whether it is a plan that adds something, and does not miss the limit."""
        return bool(
            self.model and self.model.storage and not self.built_in and self.after and self.after.met is not False
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DesignReview:
    """All that was found out about one design. docs/review.md lists the fields of its plain parts.

    Attributes:
        verdict, rates: Of the design as it was given.
        hardened_file: Where in the output folder the plan's model is.
        flips: Single flips of the stored bits. If they were sampled, each site has the shape of its sample.
        curves: By fault model.
        cuts: What was sampled, cut or left out, a sentence each.
    """

    name: str
    model: Any
    inputs: int
    data_hash: str
    verdict: Verdict
    rates: FailureRates | None
    protection: Protection | None
    hardened_file: str | None
    rtl: Mapping[str, Any] | None
    fault_free: Mapping[str, Any]
    inventory: Mapping[str, Any]
    ranges: Profile | None
    flips: ExhaustiveResult
    flips_sampled: bool
    outcomes: Sequence[Mapping[str, Any]]
    worst: Sequence[Mapping[str, Any]]
    curves: Mapping[str, MonteCarloResult]
    precision: SweepResult
    cuts: Sequence[str]

    def __repr__(self) -> str:
        free = self.fault_free
        concerns = "".join(f" With no fault, {each}." for each in free["defects"] + free["concerns"])
        return f"<DesignReview of {self.name}: {self.verdict.status or 'no verdict'}. {self.verdict.reason}{concerns}>"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Review:
    """A design review.

    Attributes:
        key: A hash of the designs, their data, the mission and the `settings`.
        command, files: From the command line, the command that repeats it, and the SHA-256 of each file that it read.
    """

    designs: tuple[DesignReview, ...]
    mission: Mission | None
    key: str
    settings: Mapping[str, Any]
    command: str | None
    files: Mapping[str, str]

    @property
    def verdict(self) -> str | None:
        """The worst of the designs: "PASS", "NOT ENOUGH TRIALS" or "FAIL". None if none of them has one."""
        return next((each for each in _WORST_FIRST if any(d.verdict.status == each for d in self.designs)), None)

    def summary(self) -> dict[str, Any]:
        """The figures, as `review.json` holds them."""
        from hwfault.reports.review import review_summary

        return review_summary(self)

    def html(self) -> str:
        """The page, as `review.html` holds it."""
        from hwfault.reviews.page import render

        return render(self)

    def __repr__(self) -> str:
        return f"<Review: {self.verdict or 'no verdict'}" + "".join(f"\n  {each!r}" for each in self.designs) + ">"
