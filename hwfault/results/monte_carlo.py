"""The result of a Monte Carlo campaign: how the hardware degrades as faults accumulate."""

import functools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fpga_models.errors import InputError
from hwfault.importers.files import FilePath
from hwfault.results.description import Description
from hwfault.results.requirement import Requirement
from hwfault.results.store import Store
from hwfault.results.trials import Columns, figures_of, read_trials
from hwfault.statistics.intervals import Estimate, Moments
from hwfault.statistics.stopping import Look, looks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from hwfault.campaigns.replay import Replay
    from hwfault.campaigns.trials import TrialPlan

QUANTILES = 0.05, 0.5, 0.95


@dataclass(frozen=True, kw_only=True)
class Point:
    """The trials at one rate or count. Each trial is one faulty device, run on every input.

    Attributes:
        dose: The rate or count.
        faults: The mean number of faults in a trial.
        estimates: The mean of each of a trial's figures; `ever_critical`, the share of trials with any critical
            input; and `yield`, the share that meet the requirement.
        spread: For each figure, its 5%, 50% and 95% quantiles over devices.
        worst_trial: The number of the most critical trial, or with no criterion, of the one with the largest error.
        least_yield: The one-sided lower bound on the yield.
    """

    dose: float
    trials: int
    faults: float
    estimates: Mapping[str, Estimate]
    spread: Mapping[str, tuple[float, ...]]
    worst_trial: int
    least_yield: float | None

    def __getitem__(self, figure: str) -> Estimate:
        if figure not in self.estimates:
            raise InputError(f"this campaign did not measure {figure!r}, only {', '.join(self.estimates)}")
        return self.estimates[figure]

    def __repr__(self) -> str:
        means = ", ".join(f"{name} {each.value:.3g}" for name, each in self.estimates.items())
        return f"<Point at {self.dose:g}, {self.trials:,} trials: {means}>"


class MonteCarloResult:
    """Trials at each of some rates or counts. Intervals are over faults, for the inputs that were given."""

    def __init__(self, description: Description, store: Store, plan: "TrialPlan | None" = None) -> None:
        self.description, self._store, self._plan = description, store, plan
        sampling = description.sampling
        self.dose_kind: str = sampling["dose_kind"]
        self.doses: list[float] = sampling["doses"]
        self.requirements = [Requirement.parse(text, figures_of(description)) for text in sampling["require"]]
        self._looks = looks(sampling["trials"], sampling["margin"], description.confidence)
        self._main = "critical" if description.judged else "changed"

    def next_look(self, level: int) -> tuple[Look, bool]:
        """For the dose at place `level`: the look at which it stops and True, or the first that lacks trials."""
        for look in self._looks:
            pieces = read_trials(self.description, self._store, level, look.trials)
            moments = sum((Moments.of(piece[self._main]) for piece in pieces), Moments())
            if moments.count < look.trials:
                return look, False
            if (
                look is self._looks[-1]
                or _half_width(moments.estimate(look.confidence)) <= self.description.sampling["margin"]
            ):
                break
        return look, True

    @functools.cached_property
    def _stops(self) -> list[tuple[Look, bool]]:
        return [self.next_look(level) for level in range(len(self.doses))]

    @property
    def finished(self) -> bool:
        """Whether every dose has all the trials that were asked for."""
        return all(done for _, done in self._stops)

    @property
    def margin_met(self) -> bool | None:
        """Whether every interval is within the margin, if one was asked for. A cap on trials can prevent it."""
        margin = self.description.sampling["margin"]
        return margin and self.finished and all(_half_width(point[self._main]) <= margin for point in self.points)

    @functools.cached_property
    def points(self) -> list[Point]:
        """The figures at each dose that has any trials, lowest dose first."""
        return list(filter(None, map(self._point, range(len(self.doses)))))

    @property
    def highest_tolerable(self) -> float | None:
        """The highest dose up to which every yield is shown, by its lower bound, to reach `min_yield`; if any is."""
        highest = None
        for dose, point in zip(self.doses, self.points, strict=False):
            if (
                point.dose != dose
                or point.least_yield is None
                or point.least_yield < self.description.sampling["min_yield"]
            ):
                break
            highest = dose
        return highest

    def level_of(self, dose: float | None) -> int:
        """The place of a rate or count in `doses`. It may be left out if there is only one."""
        if dose is None and len(self.doses) == 1:
            return 0
        if dose not in self.doses:
            raise InputError(f"say which {self.dose_kind}: the campaign has {', '.join(map(str, self.doses))}")
        return self.doses.index(dose)

    def pieces(self, level: int) -> Any:
        """The trials of the dose at place `level`, some at a time."""
        return read_trials(self.description, self._store, level, self._stops[level][0].trials)

    def trials(self, dose: float | None = None) -> Columns:
        """Each trial's `faults` and figures at one rate or count, as arrays by name."""
        pieces = list(self.pieces(self.level_of(dose)))
        return {name: np.concatenate([piece[name] for piece in pieces]) for name in (pieces[0] if pieces else ())}

    def replay(self, trial: int, dose: float | None = None, *, input: int | None = None) -> "Replay":
        """Runs one trial alone and explains it, on `input` or else on the input that it harms most."""
        if self._plan is None:
            raise InputError("a replay needs the model and data; call monte_carlo again with this output folder")
        level = self.level_of(dose)
        stored = max((each.start + each.count for each in self._store.chunks(level)), default=0)
        return self._plan.replay(level, trial, max(stored, self._stops[level][0].trials), input)

    def summary(self) -> dict[str, Any]:
        """The figures, as `summary.json` holds them."""
        from hwfault.reports.summary import monte_carlo_summary

        return monte_carlo_summary(self)

    def plot(self, ax: "Axes | None" = None, figure: str | None = None) -> "Axes":
        """Draws one degradation curve (by default of the critical share), on `ax` or on a new figure."""
        from hwfault.reports.curves import draw_curve

        return draw_curve(self, figure or ("critical" if self.description.judged else "error_mse"), ax)

    def save(self, folder: FilePath, *, overwrite: bool = False) -> None:
        """Writes results.csv, summary.json and curves.png. Another campaign's files stay unless `overwrite`."""
        from hwfault.reports.export import export_monte_carlo

        export_monte_carlo(self, folder, overwrite=overwrite)

    def __repr__(self) -> str:
        lines = [
            f"\n  {self.dose_kind} {point.dose:g}: {self._main} {share.value:.3g} "
            f"({share.low:.3g} to {share.high:.3g}), {point.trials:,} trials"
            for point in self.points
            for share in [point[self._main]]
        ]
        return f"<MonteCarloResult, critical: {self.description.criterion}{''.join(lines)}>"

    def _point(self, level: int) -> Point | None:
        moments, spread, worst = defaultdict[str, Moments](Moments), dict[str, tuple[float, ...]](), (-1.0, 0)
        for piece in self.pieces(level):
            harm = piece["critical" if self.description.judged else "max_error"]
            worst = max(worst, (float(harm.max()), -moments["faults"].count - int(harm.argmax())))
            spread = spread or {
                name: tuple(np.quantile(piece[name], QUANTILES, method="inverted_cdf").tolist())
                for name in figures_of(self.description)
            }
            if self.description.judged:
                piece["ever_critical"] = piece["critical"] > 0
            if self.requirements:
                piece["yield"] = np.all([each.met(piece) for each in self.requirements], axis=0)
            for name, values in piece.items():
                moments[name] += Moments.of(values)
        if not moments:
            return None
        faults, confidence = moments.pop("faults"), self._stops[level][0].confidence
        return Point(
            dose=self.doses[level],
            trials=faults.count,
            faults=faults.total / faults.count,
            estimates={
                name: each.estimate(confidence, self.description.worst_case.get(name, 1))
                for name, each in moments.items()
            },
            spread=spread,
            worst_trial=-worst[1],
            least_yield=moments["yield"].lower_bound(confidence) if self.requirements else None,
        )


def _half_width(estimate: Estimate) -> float:
    return (estimate.high - estimate.low) / 2
