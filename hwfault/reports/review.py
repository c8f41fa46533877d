"""A review as plain data, as rows, and as the few lines that the command prints."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from fpga_models.protection.protected import bare
from hwfault.reliability.mission import Mission
from hwfault.reports.hardening import describe_protection
from hwfault.reports.listing import Listing
from hwfault.reports.names import as_text
from hwfault.reports.summary import header
from hwfault.reports.terminal import interval_cell, percent
from hwfault.results.review import DesignReview, Protection, Review

_RATES = "fit", "mtbf_hours", "mission_chance", "fleet_chance", "wrong_share"
_SCORES = {
    "mse": "MSE",
    "per": "pattern error rate",
    "float_mse": "MSE against float",
    "float_agreement": "agreement with float",
}
_COLUMNS = "design", "section", "item", "setting", "figure", "value", "low", "high", "bound", "inputs", "trials"


def score_name(name: str) -> str:
    """What people read for a score."""
    return _SCORES.get(name, name)


def review_summary(review: Review) -> dict[str, Any]:
    """The document that docs/review.md describes."""
    return header() | {
        "key": review.key,
        "verdict": review.verdict,
        **review.settings,
        "command": review.command,
        "files": dict(review.files),
        "mission": review.mission and _mission(review.mission),
        "designs": [_design(each) for each in review.designs],
    }


def _mission(mission: Mission) -> dict[str, Any]:
    storage = [*mission.memory.items(), ("configuration memory", mission.configuration)]
    return {
        "hours": mission.mission.duration,
        "devices": mission.mission.devices,
        "inferences_per_second": mission.mission.inference_rate / 3600,
        "limit": mission.goal and mission.goal._asdict(),
        "has_configuration": mission.configuration is not None,
        "storage": [
            {
                "name": name,
                "fit_per_megabit": each.fit_per_bit * 1e6,
                "scrub_hours": each.scrub_period if each.scrub_period < mission.mission.duration else None,
                "source": each.source,
            }
            for name, each in storage
            if each
        ],
    }


def _design(design: DesignReview) -> dict[str, Any]:
    plain = "name", "inputs", "data_hash", "rtl", "fault_free", "inventory", "outcomes", "worst", "cuts"
    flips, counts = design.flips.description, design.flips.counts
    return {name: getattr(design, name) for name in plain} | {
        "fingerprint": design.model.fingerprint,
        "verdict": design.verdict._asdict(),
        "rates": design.rates and design.rates.summary(),
        "protection": design.protection and _protection(design.protection) | {"file": design.hardened_file},
        "ranges": design.ranges and design.ranges.summary()["ranges"],
        "flips": {
            "exhaustive": not design.flips_sampled,
            "inputs": flips.inputs,
            "faults": sum(each.changed.size for each in counts),
            "figure": "critical" if flips.judged else "changed",
            "by_bit": {
                each.site.name: (
                    each.by_word(each.changed if each.critical is None else each.critical).mean(axis=0) / each.inputs
                ).tolist()
                for each in counts
            },
        },
        "curves": {
            fault: {
                name: own[name] for name in ("inputs", "score", "require", "min_yield", "highest_tolerable", "points")
            }
            for fault, result in design.curves.items()
            for own in [result.summary()]
        },
        "precision": {
            name: own[name]
            for own in [design.precision.summary()]
            for name in ("inputs", "trials", "score", "figure", "points", "refused")
        },
    }


def _protection(protection: Protection) -> dict[str, Any]:
    plan = describe_protection(protection.model) if protection.model else []
    sites, held = bare(protection.model).sites if protection.model else {}, {p.name for p in protection.before.parts}
    spare = sum(each["spare_bits"] for each in plan if each["site"] in held)  # Copies of computed words are not stored.
    stored = sum(site.size * site.format.width for name, site in sites.items() if name in held)
    return {name: getattr(protection, name) for name in ("built_in", "figure", "full_tmr", "raises")} | {
        "plan": plan,
        "spare_bits": spare,
        "overhead": spare and spare / stored,
        "before": protection.before.summary(),
        "after": protection.after and protection.after.summary(),
    }


def review_rows(summary: Mapping[str, Any]) -> Iterator[list[str]]:
    """review.csv: a row per figure."""
    yield list(_COLUMNS)
    for design in summary["designs"]:
        for row in _figures(design):
            cells = map(({"design": design["name"]} | row).get, _COLUMNS)
            yield [
                as_text(each) if isinstance(each, str) else f"{each:.6g}" if isinstance(each, float) else str(each)
                for each in ("" if cell is None else cell for cell in cells)
            ]


def _figures(design: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    def rows(section: str, item: str, figures: Mapping[str, Any], **shared: Any) -> Iterator[dict[str, Any]]:
        for name, each in figures.items():
            own = each if isinstance(each, Mapping) else {"value": each}
            yield {"section": section, "item": item, "figure": name, **shared, **own}

    free, protection, flips, precision = (design[each] for each in ("fault_free", "protection", "flips", "precision"))
    yield from rows("verdict", "as given", {"status": design["verdict"]["status"]})
    if rtl := design["rtl"]:
        figures = {name: rtl[name] for name in ("agrees", "words", "differing")}
        yield from rows("rtl", rtl["subject"], figures, inputs=rtl["inputs"], trials=rtl["faults"])
    fixed = free["score"] | {"overflows": sum(free["overflows"].values())}
    for item, figures in ("fixed point", fixed), ("float", free.get("float_score", {})):
        yield from rows("fault-free", item, figures, inputs=free["inputs"])
    for side in "before", "after":
        if rates := protection and protection[side]:
            figures = {name: rates[name] for name in _RATES}
            yield from rows("rates", f"{side} protection", figures, setting=rates["scope"], inputs=rates["inputs"])
    for each in design["outcomes"]:
        method = "exhaustive" if each["exhaustive"] else "sampled"
        yield from rows(
            "one fault", each["fault"], each["shares"], setting=method, inputs=each["inputs"], trials=each["faults"]
        )
    for site, shares in flips["by_bit"].items():
        for bit, share in enumerate(shares):
            yield from rows("bit", site, {flips["figure"]: share}, setting=bit, inputs=flips["inputs"])
    for fault, curve in design["curves"].items():
        for point in curve["points"]:
            sizes = {"inputs": curve["inputs"], "trials": point["trials"]}
            yield from rows("curve", fault, point["estimates"], setting=point["dose"], **sizes)
    for point in precision["points"]:
        figures = {precision["score"]: point["score"], precision["figure"]: point["share"]}
        sizes = {"inputs": precision["inputs"], "trials": precision["trials"]}
        yield from rows("precision", point["fault"], figures, setting=point["bits"], **sizes)


def review_report(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    """What `hwfault review` prints."""
    for design in summary["designs"]:
        figure, verdict = design["flips"]["figure"], design["verdict"]
        rows = [
            (
                each["fault"],
                f"{'all' if each['exhaustive'] else 'random'} {each['faults']:,}",
                f"{each['inputs']:,}",
                interval_cell(each["shares"][figure], percent, share=True).replace("\n", ", "),
            )
            for each in design["outcomes"]
        ]
        yield Listing(design["name"], ["one fault"], ["faults", "inputs", f"{figure}, and its interval"], rows)
        yield Text(f"Critical: {design['fault_free']['criterion']}.")
        if rates := design["rates"]:
            yield Text(f"The rates are those of {rates['scope']}.")
        if rtl := design["rtl"]:
            yield Text(f"RTL: {rtl['text']}")
        if (protection := design["protection"]) and protection["file"]:
            yield Text(
                f"{protection['file']} has a plan of {protection['overhead']:+.1%} bits; review it for a verdict."
            )
        yield Text(f"{verdict['status'] or 'No verdict'}. {verdict['reason']}\n", "bold")
