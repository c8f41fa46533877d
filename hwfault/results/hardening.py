"""The result of `harden`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

from fpga_models.protection.protected import Protected
from hwfault.reliability.rates import FailureRates
from hwfault.reprs import brief
from hwfault.results.exhaustive import ExhaustiveResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Curve(NamedTuple):
    """For each of some plans: its overhead, and the estimate and upper bound of the figure that remains."""

    overhead: NDArray[Any]
    value: NDArray[Any]
    bound: NDArray[Any]

    def __repr__(self) -> str:
        return brief(self)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Hardening:
    """A hardened model, and the evidence for it.

    Attributes:
        before, after: The rates of the given and of the hardened model, both from injection on the held-out inputs.
        campaigns: Those two campaigns, and the one on the "choosing" inputs.
        stored_bits: In the mission's memories, before protection.
        comparators: The number of activations that are clipped.
        spoilt: The held-out inputs that clipping makes critical with no fault. No failure rate counts them.
        figure: What was lowered: "fit" or "wrong_share".
        selective, top_bits: The best plans and the baseline, as the choosing inputs predict them. The baseline ends in
            full TMR.
    """

    model: Protected
    before: FailureRates
    after: FailureRates
    campaigns: Mapping[str, ExhaustiveResult]
    stored_bits: int
    comparators: int
    spoilt: int
    budget: float | None
    figure: str
    selective: Curve
    top_bits: Curve

    @property
    def spare_bits(self) -> int:
        """Check bits and copies."""
        return sum(each.scheme.spare_bits(each.site) for each in self.model.storage.values())

    @property
    def overhead(self) -> float:
        """Spare bits as a share of the stored ones: 2 for full TMR."""
        return self.spare_bits / self.stored_bits

    @property
    def met(self) -> bool | None:
        """Whether the upper bound on the held-out inputs is within the mission's limit, if it has one."""
        return self.after.met

    @property
    def reachable(self) -> bool | None:
        """Whether any plan, at any cost, meets the limit on the choosing inputs."""
        goal = self.after.mission.goal
        return None if goal is None else bool(self.selective.bound.min() <= goal.most)

    def summary(self) -> dict[str, Any]:
        """The figures, as `hwfault harden --json` prints them."""
        from hwfault.reports.hardening import hardening_summary

        return hardening_summary(self)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the remaining failure rate against overhead, on `ax` or on a new figure."""
        from hwfault.reports.hardening_plot import draw_trade_off

        return draw_trade_off(self, ax)

    def __repr__(self) -> str:
        before, after = (getattr(each, self.figure).bound for each in (self.before, self.after))
        verdict = {None: "no limit", True: "limit met", False: "limit NOT met"}[self.met]
        return f"<Hardening: {self.overhead:+.1%} bits; bound on {self.figure} {before:.3g} -> {after:.3g}; {verdict}>"
