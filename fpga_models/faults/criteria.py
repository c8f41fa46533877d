"""What makes a faulty output critical, and the comparison of faulty with fault-free outputs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fpga_models.arithmetic.format import Codes, Format
from fpga_models.compiler.jit import inlined
from fpga_models.compiler.lanes import Lanes, Words, load, maximum, splat, where
from fpga_models.errors import InputError, real_number

NOTHING, ARGMAX, THRESHOLD, MISSED = range(4)

# A verdict is the sum of these, so one addition tallies both counts for up to MOST_VERDICTS inputs.
CRITICAL_BIT = 16
CHANGED, CRITICAL = 1, 1 << CRITICAL_BIT
MOST_VERDICTS = (1 << 15) - 1


class Rule(NamedTuple):
    """A criterion as data for a kernel. Levels are in output codes.

    Attributes:
        kind, level: How the outputs choose a class. A changed class is critical, unless there is a `tolerance`.
            Under `MISSED` the classes are 0, found, and 1, missed, and only a change to 1 is critical.
        sizes: Errors are measured too.
    """

    kind: int
    level: int = 0
    sizes: bool = False
    tolerance: int = -1


@dataclass(frozen=True)
class Argmax:
    """Critical when the index of the largest output changes. The lowest index wins a tie."""

    def rule(self, _output: Format) -> Rule:
        return Rule(ARGMAX)

    def __str__(self) -> str:
        return "the argmax of the outputs (lowest index on ties) differs from the fault-free run's"


@dataclass(frozen=True)
class Threshold:
    """Critical when a single output crosses `level`. An output equal to `level` is class 1."""

    level: float = 0.5

    def __post_init__(self) -> None:
        if not (isinstance(self.level, Real) and math.isfinite(self.level)):
            raise InputError(f"a threshold must be a finite number, not {self.level!r}")

    def rule(self, output: Format) -> Rule:
        level = math.ceil(_in_codes(self.level, output))
        if not output.min_raw < level <= output.max_raw:
            raise InputError(
                f"no output in {output} can cross the threshold {self.level:g}; choose one inside its range"
            )
        return Rule(THRESHOLD, level)

    def __str__(self) -> str:
        return f"the decision 'output >= {self.level:g}' differs from the fault-free run's"


@dataclass(frozen=True)
class Missed:
    """For outputs that are errors against a stored pattern: critical when they were all 0, and no longer are."""

    def rule(self, _output: Format) -> Rule:
        return Rule(MISSED)

    def __str__(self) -> str:
        return "recall misses a stored pattern that it finds, with the same noise, when there is no fault"


@dataclass(frozen=True)
class Tolerance:
    """Critical when any output is further than `limit` from its fault-free value. `base` gives the classes."""

    limit: float
    base: "Criterion"

    def __post_init__(self) -> None:
        object.__setattr__(self, "limit", real_number("a tolerance", self.limit, least=0))

    def rule(self, output: Format) -> Rule:
        level = min(math.floor(_in_codes(self.limit, output)), output.max_raw - output.min_raw)
        return self.base.rule(output)._replace(sizes=True, tolerance=level)

    def __str__(self) -> str:
        return f"an output is more than {self.limit:g} from its fault-free value"


@dataclass(frozen=True)
class ErrorSize:
    """No criterion: only the sizes of errors are measured."""

    def rule(self, _output: Format) -> Rule:
        return Rule(NOTHING, sizes=True)

    def __str__(self) -> str:
        return "not defined, so only error sizes are reported; give a tolerance, or the task 'classify'"


@dataclass(frozen=True)
class Custom:
    """Critical when a user's `function(clean, faulty)` says so. An input whose outputs did not change never is.

    Attributes:
        function: Takes the real outputs of some inputs, a row each, and returns a boolean per row.
        base: The criterion that would apply without it, whose classes give the accuracy.
    """

    function: Callable[[NDArray[np.float64], NDArray[np.float64]], ArrayLike]
    base: "Criterion"

    def rule(self, output: Format) -> Rule:
        return self.base.rule(output)._replace(sizes=True)

    def critical(self, clean: Codes, faulty: Codes, output: Format) -> NDArray[np.bool_]:
        """By trial and input, whether the codes in `faulty` are critical."""
        critical = np.array((faulty != clean).any(axis=2))
        before, after = output.real(clean[np.nonzero(critical)[1]]), output.real(faulty[critical])
        verdicts = np.asarray(self.function(before, after)) if len(after) else np.zeros(0, bool)
        if verdicts.dtype != bool or verdicts.shape != (len(after),):
            raise InputError(
                f"a criterion must return one boolean for each of its {len(after)} rows, "
                f"not {verdicts.dtype} of shape {verdicts.shape}"
            )
        critical[critical.copy()] = verdicts
        return critical

    def __str__(self) -> str:
        return f"the user's function {getattr(self.function, '__name__', type(self.function).__name__)} says so"


Criterion = Argmax | Threshold | Missed | Tolerance | ErrorSize | Custom


def _in_codes(real: float, fmt: Format) -> Fraction:
    return Fraction(float(real)) * Fraction(2) ** fmt.frac_bits


@inlined
def decide(rule: Rule, outputs: Words, count: int) -> Lanes:
    """Per lane, the class that the first `count` rows choose; 0 under a rule that has no classes."""
    best, choice = load(outputs, 0), splat(outputs, 0)
    if rule.kind == THRESHOLD:
        choice = where(best < rule.level, choice, 1)
    elif rule.kind == ARGMAX:
        for row in range(1, count):
            value = load(outputs, row)
            choice = where(value > best, row, choice)
            best = maximum(best, value)
    elif rule.kind == MISSED:
        for row in range(count):
            choice = where(load(outputs, row) != 0, 1, choice)
    return choice


@inlined
def judge(rule: Rule, faulty: Words, clean: Words, count: int, clean_choice: Lanes) -> tuple[Lanes, Lanes]:
    """Per lane, the verdict on `faulty`, and a word that is 0 if nothing changed: with `sizes`, the largest error."""
    error = splat(faulty, 0)
    for row in range(count):
        a, b = load(faulty, row), load(clean, row)
        error = maximum(error, maximum(a - b, b - a)) if rule.sizes else error | (a ^ b)
    changed = where(error != 0, splat(faulty, CHANGED), 0)
    if rule.tolerance >= 0:
        return where(error > rule.tolerance, CHANGED + CRITICAL, changed), error
    choice = decide(rule, faulty, count)
    if rule.kind == MISSED:
        choice = maximum(choice, clean_choice)
    return where(choice != clean_choice, CHANGED + CRITICAL, changed), error
