"""The search for the cheapest formats, word by word, that still meet some requirements."""

import dataclasses
import heapq
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fpga_models.arithmetic.format import Format
from fpga_models.errors import InputError, one_of, one_or_more, real_number, whole_number
from fpga_models.network.graph import Network
from fpga_models.resources import Cost, cost
from hwfault.campaigns.experiment import Experiment, Judge, Settings
from hwfault.campaigns.monte_carlo import Sampling, run_monte_carlo
from hwfault.campaigns.scoring import decisions
from hwfault.campaigns.stored_jobs import take_fields
from hwfault.precision.fitting import OpenModel
from hwfault.precision.scores import fault_free_score
from hwfault.precision.sweep import on_rows, open_model
from hwfault.results.requirement import Requirement
from hwfault.results.search import Design, SearchResult

_WIDTHS = range(2, 25)
_HEAD_START = 3  # bits above the best uniform width, so that sensitive words can end up wider than it
_DEFAULT_LOSS = 0.01
Widths = Mapping[str, int]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Goal:
    """The keyword arguments that only the search takes.

    Attributes:
        require: Limits such as "accuracy>=0.95", "mse<=0.1" or "critical<=0.01". With no limit on the score, it
            may be one point below the float model's. `critical` is judged on its upper bound.
        rate, trials: For `critical`: the fault rate (by default one fault at a time), and the faulty devices.
        minimise: "parameter_bits" or "bit_operations". The other is lowered afterwards.
        held_out: The share of the inputs that is kept for confirming.
        seed: Of that split, and of the faults.
    """

    require: str | Iterable[str] = ()
    rate: float | None = None
    trials: int = 300
    minimise: str = "parameter_bits"
    held_out: float = 0.5
    seed: int = 0


def search_formats(model: Any, x: Any, **settings: Any) -> SearchResult:
    """Finds a width for each layer's parameters and results. Integer bits follow the ranges, and sums lose nothing.

    Args:
        model: A network, or its file.
        **settings: Those of `hwfault.Goal`; and of `hwfault.Settings`, those that choose faults and the criterion.
    """
    goal = Goal(**take_fields(Goal, settings))
    result = run_search(model, x, goal, checked := Settings(**settings))
    if checked.output is not None:
        result.save(checked.output, overwrite=checked.overwrite)
    return result


class _Split:
    """Some of the inputs, and what is required on them."""

    def __init__(self, floats: Network, x: Any, rows: Any, goal: Goal, settings: Settings) -> None:
        self.x, settings = on_rows(x, settings, rows)
        self._sampling = Sampling(rate=goal.rate, trials=goal.trials, seed=goal.seed)
        self._settings = dataclasses.replace(settings, output=None, overwrite=False, progress=None)
        self._reference, judge = floats.run_float(self.x), Judge(floats, self.x, self._settings)
        score = fault_free_score(judge, self._reference)[0]
        figures = [score, "critical"] if judge.judged else [score]
        self.limits = [Requirement.parse(text, figures) for text in one_or_more(goal.require)]
        if all(each.figure != score for each in self.limits):
            if score not in ("accuracy", "float_agreement"):
                raise InputError(f"say how large an error may be, such as with --require '{score}<=0.01'")
            labels = judge.answers.labels
            best = np.mean(decisions(self._reference, judge.criterion) == labels) if len(labels) else 1
            self.limits.insert(0, Requirement(score, math.ceil((float(best) - _DEFAULT_LOSS) * 1e6 - 1e-6) / 1e6))
        if goal.rate is not None and all(each.figure != "critical" for each in self.limits):
            raise InputError("a rate needs a limit on what its faults do, such as --require 'critical<=0.01'")

    def figures(self, network: Network, *, always: bool = False) -> dict[str, float]:
        """The score, and if it passes or `always`, the bound on the critical share where that is limited."""
        name, value = fault_free_score(Judge(network, self.x, self._settings), self._reference)
        figures = {name: value}
        if any(each.figure == "critical" for each in self.limits) and (always or self.met(figures)):
            experiment = Experiment(network, self.x, self._settings)
            figures["critical"] = (
                run_monte_carlo(experiment, self._settings, self._sampling).points[0]["critical"].bound
            )
        return figures

    def met(self, figures: Mapping[str, Any]) -> bool:
        """Whether every one of these figures is within its limits."""
        return all(each.met(figures) for each in self.limits if each.figure in figures)


class _Search:
    """Takes one bit at a time from whichever word gives the most for the least added error."""

    def __init__(self, model: OpenModel, split: _Split, settings: Settings) -> None:
        self._model, self._split, self._progress, self.tried = model, split, settings.progress, 0
        self._formats: dict[tuple[str, int], Format] = {}
        self._last: tuple[Widths | None, Network] = None, model.floats
        # Errors are taken before a softmax, whose table would hide small ones.
        self._floats = _logits(model.floats).run_float(split.x)

    def network(self, widths: Widths) -> Network:
        """The network with these widths."""
        if widths != self._last[0]:  # A step is first priced, and then checked.
            self._last = widths, self._model.network({word: self._format(word, n) for word, n in widths.items()})
        return self._last[1]

    def passes(self, widths: Widths) -> bool:
        """Whether the requirements hold on the inputs of the search."""
        return self._split.met(self._split.figures(self.network(widths)))

    def descend(self, widths: Widths, figure: str, work: range) -> list[Widths]:
        """The designs on the way down from `widths`, each of which passes and costs less of `figure` than the last."""
        path, here = [widths], self._trial(widths)
        queue, done = [(-np.inf, word, -1) for word in sorted(widths)], 0
        while queue:
            _, word, step = heapq.heappop(queue)
            narrower = {**path[-1], word: path[-1][word] - 1}
            there = self._trial(narrower) if narrower[word] in _WIDTHS else here
            saved = getattr(here.cost, figure) - getattr(there.cost, figure)
            price = (there.error - here.error) / saved if saved > 0 else np.inf
            if saved > 0 and step != len(path) and queue and price > queue[0][0]:  # Its place in the queue was stale.
                heapq.heappush(queue, (price, word, len(path)))
            elif saved > 0 and self.passes(narrower):
                path.append(narrower)
                here = there
                heapq.heappush(queue, (price, word, -1))
            elif self._progress:
                self._progress(work.start + (done := done + 1), work.stop)
        return path

    def _trial(self, widths: Widths) -> "_Trial":
        network = self.network(widths)
        self.tried += 1
        return _Trial(cost(network), float(np.mean((_logits(network).run(self._split.x).real - self._floats) ** 2)))

    def _format(self, word: str, width: int) -> Format:
        """Parameters give up integer bits where clipping their largest values lowers their error."""
        if (word, width) not in self._formats:
            fmt, (name, _, role) = self._model.fitted(word, width), word.rpartition(".")
            if role != "result":
                values = self._model.floats.layers[name].reals[role]
                narrower = (dataclasses.replace(fmt, int_bits=fmt.int_bits - bits) for bits in range(3))
                fmt = min(narrower, key=lambda each: float(np.sum((each.real(each.quantize(values)) - values) ** 2)))
            self._formats[word, width] = fmt
        return self._formats[word, width]


class _Trial(NamedTuple):
    cost: Cost
    error: float


def _logits(network: Network) -> Network:
    return network.before_softmax() if network.ends_in_softmax else network


def run_search(given: Any, x: Any, goal: Goal, settings: Settings) -> SearchResult:
    """Searches, and exports nothing. `given` may be an `OpenModel` too."""
    whole = open_model(given, x)
    if not isinstance(whole, OpenModel):
        raise InputError("only a network has layers to search over; for a memory or a training, use a sweep")
    if settings.executor is not None:
        raise InputError("each step of a search depends on the last, so it takes no executor; leave it out")
    x, order = np.asarray(x), ["parameter_bits", "bit_operations"]
    order.sort(key=one_of("minimise", goal.minimise, order).__ne__)
    Judge(whole.floats, x, settings)  # checks the data as a whole
    kept = round(real_number("held_out", goal.held_out, least=0, most=1) * len(x))
    if not 0 < kept < len(x):
        raise InputError(f"holding out {goal.held_out:g} of {len(x)} inputs leaves none for one side; give more data")
    rows = np.split(np.random.default_rng(whole_number("seed", goal.seed, least=0)).permutation(len(x)), [kept])
    confirming, searching = (_Split(whole.floats, x, np.sort(each), goal, settings) for each in rows)
    model = whole.on(searching.x)
    search, looks = _Search(model, searching, settings), 0

    def design(widths: Widths) -> Design:
        network = search.network(widths)
        found, confirmed = (each.figures(network, always=True) for each in (searching, confirming))
        return Design(network, cost(network), found, confirmed, searching.met(found) and confirming.met(confirmed))

    uniform: list[Widths] = [dict.fromkeys(model.words, width) for width in _WIDTHS]
    passing = (each for each in uniform if search.passes(each))
    start = next((each for each in passing if design(each).met), None)
    if start is None:
        best = baseline = max(map(design, uniform), key=lambda each: _closeness(each, confirming.limits))
    else:
        higher = uniform[uniform.index(start) : uniform.index(start) + _HEAD_START + 1]
        path, count = [next(each for each in reversed(higher) if search.passes(each))], len(model.words)
        for stage, figure in enumerate(order):
            way = search.descend(path[-1], figure, range(stage * count, 2 * count))
            # The last steps may have fitted the inputs of the search, so go back until the others agree.
            while not design(way[-1]).met and len(way) > 1:
                way, looks = way[:-1], looks + 1
            path.append(way[-1])
        baseline, found = design(start), design(path[-1])
        best = min(baseline, found, key=lambda each: (not each.met, *(getattr(each.cost, name) for name in order)))
    return SearchResult(
        best=best,
        uniform=baseline,
        limits=[str(each) for each in confirming.limits],
        minimised=order[0],
        inputs={"search": len(searching.x), "held_out": len(confirming.x)},
        designs_tried=search.tried,
        steps_back=looks,
        input_name=model.graph.input_name,
    )


def _closeness(design: Design, limits: list[Requirement]) -> tuple[float, ...]:
    """Orders designs that fail: by each limit in turn, how far they fall short of it."""
    figures = [(each, design.held_out[each.figure]) for each in limits]
    return tuple(0 if each.met({each.figure: value}) else -abs(value - each.limit) for each, value in figures)
