"""Whether the design as it was given meets its mission's limit."""

import math
from collections.abc import Sequence

from fpga_models.protection.protected import bare
from hwfault.reliability.exposure import COLUMNS, configuration_risk
from hwfault.reliability.mission import Goal, Mission
from hwfault.results.review import FAIL, NOT_ENOUGH_TRIALS, PASS, Verdict
from hwfault.reviews.amounts import outward, spell_amount, spell_time
from hwfault.reviews.risk import Assessment

_GROWTH = [2 ** (step / 2) for step in range(1, 81)]


def judge(
    assessment: Assessment | None, given_inputs: int, *, rtl_agrees: bool | None, defects: Sequence[str] = ()
) -> Verdict:
    """Only an upper bound passes, and only a lower one, or what no trial can change, fails."""
    if rtl_agrees is False:
        return Verdict(FAIL, "The RTL's check failed, so no figure here is known to hold for the RTL.")
    if assessment is None:
        return Verdict(None, "No mission was given.")
    if (goal := assessment.mission.goal) is None:
        return Verdict(None, "The mission has no limit.")
    if defects:
        return Verdict(FAIL, "It does not work even with no fault, so its failure rates mean nothing.")
    column, rates = COLUMNS[goal.figure][1], assessment.rates

    def amount(value: float, *, up: bool = True) -> str:
        value = value if goal.figure == "fit" else min(value, 1)
        # Enough digits to stay on its side of the limit
        digits = next((n for n in range(3, 13) if (outward(value, n, up=up) - goal.most) * (value - goal.most) > 0), 13)
        return spell_amount(goal.figure, outward(value, digits, up=up), digits)

    what = " of inferences are wrong" * (goal.figure != "fit")
    most = getattr(rates, goal.figure).bound
    bound, limit = amount(most) + what, _spell_limit(assessment.mission, goal)
    if rates.met and (jointly := most + assessment.joint[column]) > goal.most:
        return Verdict(
            NOT_ENOUGH_TRIALS,
            f"Upsets were tried one at a time. If any two that collect between scrubs fail together, the bound is "
            f"{amount(jointly)}, against a limit of {limit}: scrub more often, or protect more words.",
        )
    if rates.met:
        return Verdict(PASS, f"At most {bound}, within the limit of {limit}.{_left_out(assessment)}")
    if (fixed := configuration_risk(assessment.mission)[column]) > goal.most:
        return Verdict(FAIL, f"Configuration memory alone is bounded at {amount(fixed)}, over the limit of {limit}.")
    if (least := assessment.limits()[0][column]) > goal.most:
        bounded = ["configuration memory"] * bool(fixed) + ["double upsets"] * bool(assessment.floor[column] > fixed)
        taken = f" counting the bound on {' and '.join(bounded)}," * bool(bounded)
        return Verdict(FAIL, f"At least {amount(least, up=False)}{what},{taken} over the limit of {limit}.")
    text = f"At most {bound}, against a limit of {limit}. "
    for more in _GROWTH:
        lower, upper = (each[column] for each in assessment.limits(more))
        if upper <= goal.most or lower > goal.most:
            inputs, flips = math.ceil(outward(rates.inputs * more, 2)), assessment.flips
            faults = min(math.ceil(outward(flips.tried * more, 2)), flips.population) if flips.drawn else None
            remedies = ["give more data"] * (inputs > given_inputs)
            remedies += ["raise the effort"] * bool(faults or rates.inputs < given_inputs or more > 10)
            text += f"At the shares seen, about {inputs:,} inputs{f' and {faults:,} sampled bits' if faults else ''} "
            text += f"could show a {'pass' if upper <= goal.most else 'failure'}: {' and '.join(remedies)}."
            return Verdict(NOT_ENOUGH_TRIALS, text, inputs, faults)
    return Verdict(NOT_ENOUGH_TRIALS, text + "The estimate is too close to the limit for more inputs to settle it.")


def _spell_limit(mission: Mission, goal: Goal) -> str:
    """Also in the mission's own terms, where those are others."""
    text = spell_amount(goal.figure, goal.most, 6)
    if mission.limit and mission.limit.mtbf:
        return f"{text} (an MTBF of {spell_time(mission.limit.mtbf)})"
    if mission.limit and (chance := mission.limit.fleet_failure_chance):
        return f"{text} (a {100 * chance:g}% chance that any device fails)"
    return text


def _left_out(assessment: Assessment) -> str:
    sites = bare(assessment.model).sites
    bits = {name: each.size * each.format.width for name, each in sites.items() if each.stored}
    absent = sum(count for name, count in bits.items() if name not in assessment.open_bits)
    return f" The mission leaves out {absent:,} of the {sum(bits.values()):,} stored bits." * bool(absent)
