"""`review`: every campaign that a design review needs, for one design or several."""

import dataclasses
import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from fpga_models.errors import InputError, blame, one_or_more, whole_number
from fpga_models.network.graph import Network
from fpga_models.protection.protected import bare
from hwfault.campaigns.experiment import Judge, Settings
from hwfault.campaigns.identity import identity
from hwfault.campaigns.stored_jobs import take_fields
from hwfault.faults.models import FaultModel
from hwfault.importers.data import Dataset
from hwfault.importers.files import FilePath
from hwfault.memory.queries import Queries
from hwfault.reliability.mission import Mission, load_mission
from hwfault.reliability.rates import check_judged
from hwfault.reports.inventory import inventory
from hwfault.results.review import DesignReview, Review
from hwfault.reviews import agreement
from hwfault.reviews import folder as folders
from hwfault.reviews.bench import Bench, Scope, Steps
from hwfault.reviews.design import Design, check_reviewable
from hwfault.reviews.effort import check_affordable
from hwfault.reviews.fault_free import run_fault_free
from hwfault.reviews.remedy import find_protection
from hwfault.reviews.risk import Assessment
from hwfault.reviews.singles import fault_kinds, run_singles
from hwfault.reviews.trends import run_curves, run_precision
from hwfault.reviews.verdict import judge
from hwfault.rtl.cosim import Cosimulation

MOST_DESIGNS = 6  # as many as page one has room for
_QUERIES = 200


def review(
    model: Any,
    x: Any = None,
    *,
    mission: FilePath | Mapping[str, Any] | Mission | None = None,
    rtl: bool | Cosimulation | Iterable[Cosimulation] = False,
    **settings: Any,
) -> Review:
    """Reviews a network or a memory. With an `output` folder, it writes review.html, .json and .csv there.

    Args:
        model: What `hwfault.load` returns, or a mapping from names to several, to set them side by side.
        x: The networks' inputs, or the memories' `Queries`. By default, a memory gets 200 queries of its own.
        mission: The upset rates and the limit. Without one, there is no verdict.
        rtl: True to export and co-simulate each design, or else what `hwfault.cosim` returned for any of them. One
            that disagrees fails its design.
        **settings: `fault`, `bits`, `effort` and `seed`, as docs/review.md has them; `targets`, `task`, `tolerance`
            and `threshold`; and those of `hwfault.Running`.
    """
    scope, targets = Scope(**take_fields(Scope, settings)), settings.pop("targets", None)
    if given := settings.keys() & {"sites", "criterion"}:
        raise InputError(f"a review takes no {min(given)}, as its commands could not repeat it; run a campaign")
    designs = []
    for name, each in (model if isinstance(model, Mapping) else {"design": model}).items():
        check_reviewable(each)
        if not isinstance(bare(each), Network):
            data = Dataset(x if isinstance(x, Queries) else bare(each).queries(_QUERIES, seed=scope.seed))  # type: ignore[arg-type]
        elif x is None or isinstance(x, Queries):
            raise InputError("a network needs inputs to run; give them as x")
        else:
            data = Dataset(x, targets)
        designs.append(Design(str(name), each, data, scope.seed))
    if x is not None and not any(each.data.x is x for each in designs):
        raise InputError("a memory's review needs each query's stored pattern; give memory.queries(...), or no x")
    return run_review(designs, mission, scope, Settings(**settings), rtl=rtl)


def run_review(
    designs: Sequence[Design],
    mission: FilePath | Mapping[str, Any] | Mission | None,
    scope: Scope,
    settings: Settings,
    *,
    rtl: bool | Cosimulation | Iterable[Cosimulation] = False,
    command: str | None = None,
    sources: Sequence[Path] = (),
) -> Review:
    """Runs whatever the output folder does not hold yet, and writes the review there.

    Args:
        command: The shell command that repeats it.
        sources: The files that it was made from.
    """
    whole_number("the number of designs", len(designs), least=1, most=MOST_DESIGNS)
    checked = None if mission is None else load_mission(mission)
    cosimulations = agreement.match_given(designs, () if isinstance(rtl, bool) else one_or_more(rtl))
    output = None if settings.output is None else Path(os.path.realpath(settings.output))
    steps, benches = Steps(settings.progress, 0), []
    for number, design in enumerate(designs, 1):
        own = settings if design.network or not any(each.network for each in designs) else _for_memory(settings)
        bench = Bench(design, checked, scope, own, output and output / folders.EVIDENCE / str(number), steps)
        with blame(design.name):
            benches.append((bench, _check(bench)))
            if rtl is True:
                agreement.check_possible(bench)
        steps.total += 2 * len(benches[-1][1]) + 3 + agreement.STEPS * (rtl is True)

    decision = settings.task, settings.tolerance, settings.threshold, float(settings.confidence)
    decisive = [(each.name, each.model.fingerprint, each.data_hash) for each in designs], scope, decision
    key = hashlib.sha256(identity((decisive, checked and checked.model_dump())).encode()).hexdigest()
    if output:
        folders.claim(output, key, sources, overwrite=settings.overwrite)
    if rtl is True:
        cosimulations = [agreement.run_cosimulation(bench) for bench, _ in benches]
    found = []
    for number, (bench, kinds) in enumerate(benches, 1):
        file = f"hardened-{number}.hwf" if len(designs) > 1 else "hardened.hwf"
        found.append(_review_one(bench, kinds, cosimulations[number - 1], file if output else None))
    result = Review(
        designs=tuple(found),
        mission=checked,
        key=key,
        settings={"seed": scope.seed, "effort": scope.effort, "confidence": float(settings.confidence)},
        command=command,
        files={str(each): _file_hash(each) for each in sources},
    )
    if output:
        folders.write(result, output)
    return result


def _check(bench: Bench) -> list[FaultModel]:
    """Refuses what it can before any work is done. Returns the fault models to try."""
    model, data = bench.design.model, bench.design.some(2)
    check_affordable(model, bench.scope.effort)
    judged = Judge(model, data.x, bench.settings(None, data)).judged
    if bench.mission:
        check_judged(judged)
        bench.mission.place(bare(model).sites)
    return fault_kinds(bench)


def _for_memory(settings: Settings) -> Settings:
    """Beside networks, a memory keeps its own criterion."""
    return dataclasses.replace(settings, task=None, tolerance=None, threshold=None)


def _review_one(
    bench: Bench, kinds: list[FaultModel], rtl: Mapping[str, Any] | None, hardened_file: str | None
) -> DesignReview:
    design = bench.design
    fault_free, ranges = run_fault_free(bench)
    bench.steps.advance()
    singles = run_singles(bench, kinds)
    curves = run_curves(bench, kinds)
    precision = run_precision(bench)
    bench.steps.advance()
    assessment = Assessment(design.model, singles.flips, bench.mission) if bench.mission else None
    protection = find_protection(bench, assessment) if assessment else None
    bench.steps.advance()
    return DesignReview(
        name=design.name,
        model=design.model,
        inputs=design.inputs,
        data_hash=design.data_hash,
        verdict=judge(
            assessment, design.inputs, rtl_agrees=rtl["agrees"] if rtl else None, defects=fault_free["defects"]
        ),
        rates=assessment.rates if assessment else None,
        protection=protection,
        hardened_file=hardened_file if protection and protection.worth_building else None,
        rtl=rtl,
        fault_free=fault_free,
        inventory=inventory(design.model, "ultrascale"),
        ranges=ranges,
        flips=singles.flips.result,
        flips_sampled=bool(singles.flips.drawn),
        outcomes=singles.outcomes,
        worst=singles.worst,
        curves=curves,
        precision=precision,
        cuts=bench.cuts,
    )


def _file_hash(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
