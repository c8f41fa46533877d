"""Summaries as rich tables. Users' names go in as `Text`, so that they are never read as markup."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from hwfault.reports.listing import Listing

_MOST_WORDS = 20


def run_report(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    """What `hwfault run` prints."""
    rows = [
        (each["name"], each["kind"], each["format"], each["size"], f"{summary['overflows'][each['name']]:,}")
        for each in summary["layers"]
    ]
    yield Listing(
        f"Fault-free run on {summary['inputs']:,} inputs", ["layer", "kind", "result"], ["size", "overflows"], rows
    )
    yield from _fault_free(summary)
    if "replay" in summary:
        yield Text()
        yield from replay_report(summary["replay"])


def exhaustive_report(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    """What `hwfault campaign --exhaustive` prints."""
    total, inputs = summary["total"], summary["inputs"]
    judged = total["critical"] is not None
    outcomes = ["masked", "tolerable", "critical"] if judged else ["masked", "changed"]
    outcomes[1:1] = [name for name in ("corrected", "detected") if name in total]
    errors = ["max error"] * (total["max_error"] is not None)
    rows = [
        [
            each.get("fault", "all"),
            each.get("site", ""),
            f"{each['faults']:,}",
            *(_share(each[outcome], each["pairs"]) for outcome in outcomes),
            _interval(each["shares"][outcomes[-1]]),
            *([_share(each["faults_ever_critical"], each["faults"])] if judged else []),
            *(f"{each['max_error']:.4g}" for _ in errors),
        ]
        for each in [*summary["sites"], total]
    ]
    title = f"Every single fault: {total['faults']:,} faults x {inputs:,} inputs"
    yield Listing(
        title,
        ["fault", "site"],
        [
            "faults",
            *outcomes,
            f"{100 * summary['confidence']:g}% interval\nover inputs",
            *["ever\ncritical"] * judged,
            *errors,
        ],
        rows,
    )
    ever = " Ever critical: the share of faults that are critical for at least one input." if judged else ""
    yield Text(f"Outcomes are shares of (fault, input) pairs, exact for these inputs.{ever}")
    yield from _scope(summary)

    rows = [
        [
            each["replay"],
            f"{each['critical' if judged else 'changed']:,} of {inputs:,}",
            *(f"{each['max_error']:.4g}" for _ in errors),
        ]
        for each in summary["worst"]
    ]
    if rows:
        yield Text()
        yield Listing(
            "Worst faults", ["fault, for hwfault replay --at"], ["critical" if judged else "changed", *errors], rows
        )
    yield from _fault_free(summary)


def monte_carlo_report(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    """What `hwfault campaign` prints for sampled faults."""
    kind, points = summary["dose_kind"], summary["points"]
    measured = points[0]["estimates"] if points else {}
    main = "critical" if "critical" in measured else "error_mse"
    shown = [
        name
        for name in (
            "critical",
            "corrected",
            "detected",
            "accuracy",
            "per",
            "ser",
            "mse",
            "error_mse",
            "max_error",
            "yield",
        )
        if name in measured
    ]

    def number(name: str, value: float) -> str:
        return f"{value:.3g}" if name in ("mse", "error_mse", "max_error") else percent(value)

    def cell(name: str, estimate: Mapping[str, float]) -> str:
        return interval_cell(estimate, functools.partial(number, name), share=name in ("critical", "per", "ser"))

    rows = [
        [
            f"{point['dose']:g}",
            f"{point['trials']:,}",
            f"{point['faults']:,.0f}" if point["faults"] >= 100 else f"{point['faults']:.3g}",
            *(cell(name, point["estimates"][name]) for name in shown),
            "\n".join(number(main, each) for each in point["spread"][main][1:]),
            point["worst_trial"],
        ]
        for point in points
    ]
    confidence = f"{100 * summary['confidence']:g}%"
    title = f"Faulty devices on {summary['inputs']:,} inputs: means, and {confidence} intervals over faults"
    yield Listing(title, [kind], ["trials", "faults\nper trial", *shown, f"{main}:\nmedian, p95", "worst\ntrial"], rows)
    for fault in summary["faults"]:
        sites = [each for each in summary["sites"] if each["fault"] == fault]
        population, names = sum(each["population"] for each in sites), ", ".join(each["site"] for each in sites)
        persistence = "transient" if summary["faults"][fault]["transient"] else "permanent"
        yield Text(f"{fault} ({persistence}): a population of {population:,} in {names}.")
    yield from _scope(summary)
    if measured.keys() & {"mse", "error_mse"}:
        yield Text("An error's upper limit allows for a rare device with the worst outputs that the format can hold.")
    if summary["require"]:
        highest = "none of those tried" if summary["highest_tolerable"] is None else f"{summary['highest_tolerable']:g}"
        yield Text(f"Yield: the share of devices with {' and '.join(summary['require'])}.")
        yield Text(f"Highest {kind} shown to keep it at {100 * summary['min_yield']:g}% or more: {highest}.")
    if not summary["finished"]:
        yield Text("Unfinished: the same campaign command resumes it.")
    elif summary["margin_met"] is False:
        yield Text(f"The cap on trials came before the margin of {summary['margin']:g} was reached.")
    yield from _fault_free(summary)


def replay_report(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    """What `hwfault replay` prints."""
    critical = "" if summary["critical"] is None else f", and {summary['critical']:,} were critical"
    yield Text(f"The outputs of {summary['changed']:,} of {summary['inputs']:,} inputs changed{critical}.")
    yield Text(f"Critical: {summary['criterion']}.\nOn input {summary['input']} the outcome is {summary['outcome']}.\n")
    words = summary["words"][:_MOST_WORDS]
    rows = [
        [
            each["fault"],
            f"{each['site']}{list(each['index'])}",
            *(f"{each[side]['bits']}\n{each[side]['real']:.10g}" for side in ("before", "after")),
        ]
        for each in words
    ]
    rest = f" (the first {len(words)} of {len(summary['words']):,}; --json has all)" * (
        len(words) < len(summary["words"])
    )
    if rows:
        yield Listing(f"Struck words{rest}", ["fault", "word"], ["before", "after"], rows)
    else:
        yield Text("No word is listed: there was no fault, or only transient ones inside the run's steps.")
    rows = [
        [each["layer"], f"{each['changed']} of {each['words']}", f"{each['max_error']:.4g}"]
        for each in summary["layers"]
    ]
    yield Listing("The error, layer by layer", ["layer"], ["words changed", "largest error"], rows)
    for side in "clean", "faulty":
        shown = " ".join(f"{each:.4g}" for each in summary[side][:_MOST_WORDS])
        yield Text(f"{side.capitalize() + ' outputs:':<16}{shown}{' ...' * (len(summary[side]) > _MOST_WORDS)}")


def _scope(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    if recall := summary.get("recall"):
        yield from recall_settings(recall)
    if training := summary.get("training"):
        yield Text(
            f"Each device first trains for {training['steps']:,} steps in {training['arithmetic']}, with its faults."
        )
    yield Text(f"Critical: {summary['criterion']}.")
    if summary["passed_over"]:
        yield Text(f"Not tried, as no chosen fault can strike them: {', '.join(summary['passed_over'])}.")


def recall_settings(recall: Mapping[str, Any]) -> Iterator[RenderableType]:
    """What every result of a memory says of how it recalled."""
    names = "epsilon", "errors", "pattern_noise", "constraint_noise"
    noise = ", ".join(f"{name.replace('_', ' ')} {recall[name]:g}" for name in names if recall.get(name) is not None)
    yield Text(f"{noise.capitalize()}{'. ' * bool(noise)}Accepted when {recall['acceptance']}.")


def overflow_warning(summary: Mapping[str, Any]) -> str | None:
    """The sentence that reports overflow in the fault-free run, if there was any."""
    layers = ", ".join(f"{name} ({count:,})" for name, count in summary.get("overflows", {}).items() if count)
    stored = ", ".join(f"{site} ({count:,})" for site, count in summary.get("stored_overflows", {}).items())
    if not layers:
        return None
    among = f" Stored words among them: {stored}." if stored else ""
    return (
        f"words overflowed with no fault present, in {layers}.{among} "
        "The hardware does the same; more integer bits avoid it."
    )


def _fault_free(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    texts = {
        "accuracy": "accuracy {:.2%}",
        "per": "these queries' PER {:.2%}",
        "ser": "SER {:.3%}",
        "mse": "mean squared error against the targets {:.4g}",
        "float_agreement": "the float model's decision on {:.2%} of inputs",
        "float_max_error": "outputs within {:.3g} of the float model's",
    }
    figures = [text.format(summary["score"][name]) for name, text in texts.items() if name in summary["score"]]
    yield Text(f"Fault-free: {'; '.join([*figures, *['no overflow'] * (overflow_warning(summary) is None)])}.")
    if summary.get("targets_unused"):
        yield Text("The data's targets match neither classes nor the outputs' shape, so they give no score.")


def _share(count: int, population: int) -> str:
    return "none" if not count else "all" if count == population else percent(count / population)


def interval_cell(estimate: Mapping[str, float], number: Callable[[float], str], *, share: bool = False) -> str:
    """A figure above its interval. A `share` of failures is never given as 0, but as a bound."""
    if share and not estimate["value"]:
        return f"none seen\nunder {number(estimate['bound'])}"
    return f"{number(estimate['value'])}\n{number(estimate['low'])}-{number(estimate['high'])}"


def _interval(estimate: Mapping[str, float]) -> str:
    if not estimate["value"]:
        return f"under {percent(estimate['bound'])}"
    return f"{percent(estimate['low'])[:-1]}-{percent(estimate['high'])}"


def percent(share: float) -> str:
    """A percentage that never rounds to 0 or 100."""
    if share in (0, 1):
        return f"{share:.0%}"
    if share < 0.001:
        return f"{100 * share:.2g}%" if share >= 1e-6 else "<0.0001%"
    return f"{min(100 * share, 99.99):.2f}%"
