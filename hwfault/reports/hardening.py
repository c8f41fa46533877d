"""A hardening as plain data, and as tables."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from fpga_models.protection.nodes import Nodes
from fpga_models.protection.protected import Protected
from hwfault.hardening.spelling import spell_plan
from hwfault.reports.listing import Listing
from hwfault.reports.summary import header
from hwfault.results.hardening import Hardening

_FIGURES = {
    "fit": "FIT per device",
    "mtbf_hours": "MTBF in hours",
    "mission_chance": "chance that a device fails",
    "fleet_chance": "chance that any device fails",
    "wrong_share": "share of wrong inferences",
}
_SIDES = "before", "after"


def describe_protection(model: Protected) -> list[dict[str, Any]]:
    """Each protected site's scheme and bits. Of triplicated nodes, the stored words and the voted result are listed."""
    details = {name: (each.name, each.describe(model.sites[name])) for name, each in model.schemes.items()}
    for replicas in model.replicas.values():
        listed = [site for site, *_ in replicas.parts if site.stored] + [replicas.parts[-1].site]
        details |= {site.name: (Nodes.name, replicas.describe()) for site in listed}
    return [
        {
            "site": name,
            "scheme": scheme,
            "detail": detail,
            "bits": model.sites[name].size * model.sites[name].format.width,
            "spare_bits": model.spares[name].size * model.spares[name].format.width,
        }
        for name, (scheme, detail) in details.items()
    ]


def protection_listing(plan: list[dict[str, Any]]) -> RenderableType:
    """What `describe_protection` gave, as a table."""
    rows = [(each["site"], each["detail"], f"{each['bits']:,}", f"{each['spare_bits']:,}") for each in plan]
    return Listing("Protection", ["site", "scheme"], ["bits", "spare bits"], rows) if rows else Text("No spare bits.")


def hardening_summary(result: Hardening) -> dict[str, Any]:
    """The document that docs/protection.md describes."""
    plain = "met", "reachable", "figure", "budget", "stored_bits", "spare_bits", "overhead", "comparators", "spoilt"
    goal, campaigns = result.after.mission.goal, result.campaigns
    return (
        header()
        | {name: getattr(result, name) for name in plain}
        | {side: getattr(result, side).summary() | {"score": dict(campaigns[side].score)} for side in _SIDES}
        | {
            "limit": goal and goal.most,
            "plan": describe_protection(result.model),
            "protect": spell_plan(result.model),
            "choosing_inputs": campaigns["choosing"].description.inputs,
            "overflows": dict(campaigns["after"].overflows),
            "curves": {
                name: {key: each.tolist() for key, each in getattr(result, name)._asdict().items()}
                for name in ("selective", "top_bits")
            },
        }
    )


def hardening_report(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    """What `hwfault harden` prints."""
    before, after = (summary[side] for side in _SIDES)
    yield protection_listing(summary["plan"])
    clipping = f", and limits on {summary['comparators']:,} activations" * bool(summary["comparators"])
    yield Text(
        f"{summary['spare_bits']:,} spare bits on {summary['stored_bits']:,}: {summary['overhead']:+.1%}{clipping}. "
        f"Full TMR takes +200%. Chosen on {summary['choosing_inputs']:,} inputs.\n"
    )
    if (sampled := after["sampled_upsets"]) and summary["protect"]:
        options = " ".join(f"--protect {shlex.quote(each)}" for each in summary["protect"])
        yield Text(f"To try it in a campaign: {options}\n")
    tried = f"{sampled:,} sampled upsets per bit of a word" if sampled else "Every single flip"
    rows = [
        [title, *(_number(side[name][part]) for side in (before, after) for part in ("value", "bound"))]
        for name, title in _FIGURES.items()
    ]
    yield Listing(
        f"{tried} on {after['inputs']:,} held-out inputs, with {100 * after['confidence']:g}% bounds",
        ["figure"],
        [f"{side}\n{part}" for side in _SIDES for part in ("estimate", "bound")],
        rows,
    )
    yield Text(f"These are the rates of {after['scope']}.")
    if sampled:
        yield Text("The device is taken to train over and over, at one step per inference of the mission.")
    if after["parts"][-1]["name"] == "configuration":
        floor = _number(after["parts"][-1][summary["figure"]]["bound"])
        yield Text(f"Configuration memory adds {floor} to the {_FIGURES[summary['figure']]}, whatever the plan.")
    yield Text(f"Critical: {after['criterion']}.")
    yield Text(f"Critical (fault, input) pairs: {before['critical']:,} before, {after['critical']:,} after.")
    if summary["comparators"]:
        yield Text(
            f"With no fault, clipping makes {summary['spoilt']:,} held-out inputs critical; no rate counts that."
        )
    for name, value in before["score"].items():
        yield Text(f"Fault-free {name}: {value:.4g} before, {after['score'][name]:.4g} after.")
    yield Text(f"Left out: {'; '.join(after['left_out'])}.\n")
    yield Text(verdict(summary), "bold")


def verdict(summary: Mapping[str, Any]) -> str:
    """Whether the limit is met, and if not, why."""
    if summary["met"] is None:
        return "The mission has no limit, so there is no verdict."
    bound, best = summary["after"][summary["figure"]]["bound"], summary["curves"]["selective"]
    compared = f"the {_FIGURES[summary['figure']]} is at most {_against(bound, summary['limit'])}"
    if summary["met"]:
        return f"Limit met: {compared}."
    if not summary["reachable"]:
        reachable = _against(best["bound"][-1], summary["limit"], f", at {best['overhead'][-1]:+.1%}")
        return f"Limit NOT met, and no plan can meet it: the best reachable bound is {reachable}."
    needed = next(cost for cost, each in zip(best["overhead"], best["bound"], strict=True) if each <= summary["limit"])
    if summary["budget"] is not None and needed > summary["budget"]:
        return f"Limit NOT met within the budget: {compared}. It takes about {needed:+.1%}."
    more = "upsets" if summary["after"]["sampled_upsets"] else "inputs"
    return f"Limit NOT met on the held-out inputs: {compared}. Give more {more}, or a budget above this plan's."


def _against(bound: float, limit: float, between: str = "") -> str:
    """With as many digits as it takes to tell the two apart."""
    digits = next((n for n in range(6, 17) if f"{bound:.{n}g}" != f"{limit:.{n}g}"), 6)
    return f"{bound:.{digits}g}{between}, against a limit of {limit:.{digits}g}"


def _number(value: float | None) -> str:
    return f"{value:.3g}" if value else "none seen"
