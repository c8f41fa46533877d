"""Whether the design as it was given meets its mission's limit."""

import math

from hwfault.reliability.exposure import COLUMNS, configuration_risk
from hwfault.results.review import FAIL, NOT_ENOUGH_TRIALS, PASS, Verdict
from hwfault.reviews.amounts import outward, spell_amount
from hwfault.reviews.risk import Assessment

_GROWTH = [2 ** (step / 2) for step in range(1, 81)]


def judge(assessment: Assessment | None, given_inputs: int, *, rtl_agrees: bool | None) -> Verdict:
    """Only an upper bound passes, and only a lower one, or what no trial can change, fails."""
    if rtl_agrees is False:
        return Verdict(FAIL, "The RTL's check failed, so no figure here is known to hold for the RTL.")
    if assessment is None:
        return Verdict(None, "No mission was given.")
    if (goal := assessment.mission.goal) is None:
        return Verdict(None, "The mission has no limit.")
    column, rates = COLUMNS[goal.figure][1], assessment.rates

    def amount(value: float, *, up: bool = True) -> str:
        # Enough digits to stay on its side of the limit
        digits = next((n for n in range(3, 13) if (outward(value, n, up=up) - goal.most) * (value - goal.most) > 0), 13)
        return spell_amount(goal.figure, outward(value, digits, up=up), digits)

    what = " of inferences are wrong" * (goal.figure != "fit")
    bound = amount(getattr(rates, goal.figure).bound) + what
    limit = spell_amount(goal.figure, goal.most, 6)
    if rates.met:
        return Verdict(PASS, f"At most {bound}, within the limit of {limit}.")
    if (fixed := configuration_risk(assessment.mission)[column]) > goal.most:
        return Verdict(FAIL, f"Configuration memory alone is bounded at {amount(fixed)}, over the limit of {limit}.")
    if (least := assessment.limits()[0][column]) > goal.most:
        taken = " with configuration memory at its bound," * bool(fixed)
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
