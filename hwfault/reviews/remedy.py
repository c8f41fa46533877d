"""The protection that a design has, or that would make it meet its limit."""

import dataclasses
from typing import Any

from fpga_models.protection.protected import Protected, protect
from fpga_models.protection.schemes import SCHEMES, Scheme, Secded, Tmr
from hwfault.campaigns.experiment import Experiment
from hwfault.hardening.search import harden
from hwfault.reliability.exposure import COLUMNS
from hwfault.reliability.mission import Goal
from hwfault.reliability.rates import FailureRates
from hwfault.results.review import Protection
from hwfault.reviews import effort
from hwfault.reviews.bench import Bench
from hwfault.reviews.flips import affordable, run_flips, stored_sites
from hwfault.reviews.risk import Assessment

_BUDGET_WITHOUT_LIMIT = 0.5


def find_protection(bench: Bench, given: Assessment) -> Protection:
    """A hardened design is set against its bare self. Another gets a plan, unless it meets the limit as it is."""
    model, goal = given.model, given.mission.goal or Goal("fit", 0)
    full_tmr = float(given.floor_with(dict.fromkeys(given.open_bits, Tmr()))[COLUMNS[goal.figure][1]])
    common: dict[str, Any] = {"figure": goal.figure, "full_tmr": full_tmr}
    if isinstance(model, Protected):
        before = _rates_of(bench, given, model.inner, "Rates without the protection")
        return Protection(model=model, built_in=True, before=before, after=given.rates, **common)
    if given.rates.met:
        return Protection(before=given.rates, **common)
    if given.flips.drawn or given.rates.inputs < 2:
        bench.cuts.append("The plan: only SECDED on whole tensors was considered.")
        hardened = protect(model, _secded_plan(given, goal))
        after = _rates_of(bench, given, hardened, "Rates with the plan")
        return Protection(model=hardened, before=given.rates, after=after, **common)

    schemes, data = list(SCHEMES), bench.design.some(given.rates.inputs)
    # TMR of single bits is confirmed by a whole run per fault.
    bits, costs = sum(own[0].bits for own in given.open_bits.values()), effort.Costs(model)
    in_registers = any(each.layout == "registers" for each in given.mission.memory.values())
    if in_registers and bits * costs.run * given.rates.inputs / 2 > 2 * effort.FLIPS * bench.scope.effort:
        bench.cuts.append(
            "The plan: TMR was not considered, as it is slow to confirm in registers; hwfault harden does."
        )
        schemes.remove(Tmr.name)
    settings = vars(bench.settings("plan", data)).copy()
    del settings["fault"], settings["sites"]
    budget = None if given.mission.goal else _BUDGET_WITHOUT_LIMIT
    found = harden(model, data.x, given.mission, budget=budget, schemes=schemes, seed=bench.scope.seed, **settings)
    return Protection(model=found.model, before=given.rates, after=found.after, search=found, **common)


def _rates_of(bench: Bench, given: Assessment, model: Any, job: str) -> FailureRates:
    """With other faults than those that chose a plan, if they are sampled."""
    extent = affordable(model, given.rates.inputs, effort.FLIPS * bench.scope.effort)
    data = bench.inputs(extent.inputs, job)
    settings = dataclasses.replace(bench.settings("plan", data), sites=stored_sites(model))
    flips = run_flips(Experiment(model, data.x, settings), settings, extent.share, bench.scope.seed + 1)
    if flips.drawn:
        bench.cuts.append(f"{job}: {flips.tried:,} sampled bits.")
    return Assessment(model, flips, given.mission).rates


def _secded_plan(given: Assessment, goal: Goal) -> dict[str, Scheme]:
    """From all tensors, those that gain least per spare bit go, while the limit holds or until the budget does."""
    column = COLUMNS[goal.figure][1]
    risks = {name: own[0].risk(given.confidence)[column] for name, own in given.open_bits.items()}
    spare = {name: Secded().spare_bits(given.model.sites[name]) for name in risks}
    budget = _BUDGET_WITHOUT_LIMIT * sum(own[0].bits for own in given.open_bits.values())
    plan: dict[str, Scheme] = dict.fromkeys(risks, Secded())
    for name in sorted(risks, key=lambda name: risks[name] / spare[name]):
        fewer = {each: scheme for each, scheme in plan.items() if each != name}
        bound = given.floor_with(fewer)[column] + sum(risks[each] for each in risks if each not in fewer)
        if bound <= goal.most if given.mission.goal else sum(map(spare.__getitem__, plan)) > budget:
            plan = fewer
    return plan
