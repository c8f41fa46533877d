"""The casts of fixed-point training, and the proof that its words fit the kernel's 64 bits."""

import dataclasses
import math
from collections.abc import Set
from typing import Any

import numpy as np

from fpga_models.arithmetic.cast import FITS, Cast, CastPlan, Span, plan_cast
from fpga_models.arithmetic.format import Format
from fpga_models.compiler.draws import RANDOM_BITS
from fpga_models.errors import InputError
from fpga_models.network.graph import Network
from fpga_models.network.layers.base import Layer
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.pointwise import BatchNorm, ReLU, Tanh, plan_affine
from fpga_models.training import tables
from fpga_models.training.rule import STOCHASTIC, Core, LearningRule

WIDEST_FACTOR = 32  # as a signed word
_STEP_BITS = 24
_NARROWER = "choose narrower formats, or float arithmetic"


def operand_of(role: str, parameter: Format, source: Format) -> Span:
    """What a parameter multiplies: the source, or for a bias a 1 that is as fine as the bias."""
    frac_bits = min(max(parameter.frac_bits, 0), WIDEST_FACTOR - 2)
    return Span.of(source) if role == "weight" else Span(0, 1 << frac_bits, frac_bits)


class CastPlanner:
    """Collects casts, and the site whose overflows each one counts. In float64 nothing is refused for its width.

    Attributes:
        step: The word that holds the step size.
        target: The word that holds a target: as fine as both the output and the error.
    """

    def __init__(self, network: Network, core: Core, rule: LearningRule, lane: np.dtype[Any]) -> None:
        self._network, self._core, self._rule = network, core, rule
        self.casts: list[Cast] = []
        self.sites: list[str] = []
        self._require(
            not lane.hasobject,
            f"fixed-point training takes words of up to {WIDEST_FACTOR} bits, and sums within 64 bits; {_NARROWER}",
        )
        self.step = Span(0, 1 << _STEP_BITS, _STEP_BITS - math.frexp(rule.step_size)[1])
        output = core.layers[-1].result
        left = max(rule.error.frac_bits - output.frac_bits, 0)
        self.target = Span(output.min_raw - 1 << left, output.max_raw + 1 << left, output.frac_bits + left)
        self._error, self._update = self._factor("error", rule.error), self._factor("update", rule.update)

    def one(self, layer: Layer) -> int:
        """The code of 1 in a layer's result, for its slope."""
        return 1 if self._rule.real else 1 << min(max(layer.result.frac_bits, 0), WIDEST_FACTOR)

    def output_error(self) -> int:
        """Adds the cast of a target minus an output."""
        outputs = self._network.signals[self._core.layers[-1].name].size
        reach = (self.target.high - self.target.low) * outputs + (1 << max(self.target.frac_bits, 0))
        plan = plan_cast(self.target._replace(low=-reach, high=reach), self._rule.error)
        return self._add([(plan, f"{self._core.erring[-1].name}.error")])

    def stage(self, layer: Layer, exposed: Set[str]) -> int:
        """Adds a layer's casts. `exposed` are the roles at which faults may put any word."""
        plans: dict[int, tuple[CastPlan | Cast, str]] = {tables.RESULT: (Cast(), f"{layer.name}.result")}
        if not self._rule.real:
            plans |= self._forward(layer, exposed) if isinstance(layer, Dense) else {}
            plans |= self._backward(layer) if layer in self._core.erring else {}
        return self._add([plans.get(number, (Cast(), "")) for number in tables.STAGE_CASTS])

    def tensor(self, layer: Dense, role: str, source: Format) -> dict[str, float]:
        """Adds the casts that make an update and write its weight. Returns the `TENSOR` fields of its arithmetic."""
        rule, fmt, sites = self._rule, getattr(layer, role), (f"{layer.name}.update", f"{layer.name}.{role}")
        if rule.real:
            low, high = fmt.real([fmt.min_raw, fmt.max_raw]) if rule.bounded else (-math.inf, math.inf)
            plain = {"left": 0, "dither_mask": 0, "free_product": math.inf, "product_codes": 1.001, "slack": 0}
            return plain | {
                "casts": self._add([(Cast(), each) for each in sites]),
                "shrink_codes": 1,
                "low": low,
                "high": high,
            }
        weight, left = self._factor(role, fmt), rule.update.frac_bits - fmt.frac_bits
        self._require(
            0 <= left <= RANDOM_BITS,
            f"updates in {rule.update} need from 0 to {RANDOM_BITS} more fraction bits than its {role}, {fmt}; "
            "choose another update format",
        )
        # With these fraction bits, the shrink gives both products of an update the same binary point.
        shrink_codes = 2.0 ** (operand_of(role, fmt, source).frac_bits + left)
        shrink = math.ceil(rule.step_size * rule.decay * shrink_codes) + 1
        self._require(
            shrink < 1 << WIDEST_FACTOR - 1, f"its inputs are too much finer than its {role}; lower the decay"
        )
        exact = operand_of(role, fmt, source).times(self._update)
        exact = exact._replace(low=exact.low - shrink * weight.peak, high=exact.high + shrink * weight.peak)
        reach = (weight.peak + 1 << left) + self._update.peak
        mode = "TRN" if rule.rounding == STOCHASTIC else rule.rounding
        overflow = rule.update.overflow if fmt.signed or rule.update.overflow != "WRAP_SM" else "WRAP"
        write = plan_cast(
            Span(-reach, reach, rule.update.frac_bits), dataclasses.replace(fmt, rounding=mode, overflow=overflow)
        )
        change = plan_cast(exact, rule.update)
        shift, casts = change.cast.right + left, (change.cast, write.cast)
        # The shortcut merges two roundings that are plain additions, and handles overflow after them.
        merges = not any(each.left or each.nudge_if_negative or each.nudge_if_odd for each in casts) and shift < 61
        free = 0.999 * min(rule.update.max_raw << change.cast.right, 1 << 61) - 1.001 * shrink * weight.peak
        return {
            "casts": self._add([(change, sites[0]), (write, sites[1])]),
            "left": left,
            "dither_mask": (1 << left) - 1 if rule.rounding == STOCHASTIC else 0,
            "free_product": free if merges and overflow not in ("SAT_SYM", "WRAP_SM") else -1,
            "product_codes": 1.001 * 2.0**-shift,
            "slack": 2,
            "shrink_codes": shrink_codes,
            "low": write.cast.low,
            "high": write.cast.high,
        }

    def _forward(self, layer: Dense, exposed: Set[str]) -> dict[int, tuple[CastPlan | Cast, str]]:
        accum, name = layer.accum, layer.name
        size, source = self._network.signals[layer.sources[0]]
        bias = layer.bias if "bias" in layer.reals else None
        start = plan_cast(bias if bias and not layer.bias_last else Span(0, 0, accum.frac_bits), accum)
        term = plan_cast(self._factor("input", source).times(self._factor("weight", layer.weight)), accum)
        reach = start.result.peak + size * term.result.peak
        add = plan_cast(Span(-reach, reach, accum.frac_bits), accum)
        if add.cast.handling != FITS or exposed & {"product", "accum"}:
            add = plan_cast(Span(2 * accum.min_raw, 2 * accum.max_raw, accum.frac_bits), accum)
        plans: dict[int, tuple[CastPlan | Cast, str]] = {
            tables.START: (start, f"{name}.accum"),
            tables.TERM: (term, f"{name}.product"),
            tables.ADD: (add, f"{name}.accum"),
            tables.RESULT: (plan_cast(accum, layer.result), f"{name}.result"),
        }
        if bias and layer.bias_last:
            late, of_sum, of_bias = plan_affine(Span.of(layer.result), bias, layer.result)
            plans |= {tables.LATE_SUM: (of_sum, ""), tables.LATE_BIAS: (of_bias, "")}
            plans[tables.LATE_RESULT] = late, f"{name}.result"
        return plans

    def _backward(self, layer: Layer) -> dict[int, tuple[CastPlan | Cast, str]]:
        error, behind, plans = self._rule.error, f"{layer.sources[0]}.error", dict[int, tuple[CastPlan | Cast, str]]()
        if isinstance(layer, Dense):
            plans[tables.GRADIENT] = (
                plan_cast(self._error.times(self.step), self._rule.update),
                f"{layer.name}.gradient",
            )
            term = plan_cast(self._error.times(Span.of(layer.weight)), error).without_overflow()
            plans[tables.BACK_TERM], reach = (term, ""), term.rounded.peak * self._network.signals[layer.name].size
            back: Span | Format = Span(-reach, reach, error.frac_bits)
        elif isinstance(layer, ReLU):
            back = error
        elif isinstance(layer, BatchNorm) and layer.scale:
            back = self._error.times(self._factor("scale", layer.scale))
        else:
            z, one = self._factor("result", layer.result), self.one(layer)
            self._require(0 <= z.frac_bits <= WIDEST_FACTOR, f"its result needs 0 to {WIDEST_FACTOR} fraction bits")
            reach = z.peak**2 + (one * one if isinstance(layer, Tanh) else one * z.peak)
            plans[tables.SLOPE] = plan_cast(Span(-reach, reach, 2 * z.frac_bits), error), behind
            back = self._error.times(self._error)
        return plans | {tables.BACK: (plan_cast(back, error), behind)}

    def _add(self, plans: list[tuple[CastPlan | Cast, str]]) -> int:
        for plan, site in plans:
            if isinstance(plan, CastPlan):
                # The kernel finds an overflow by subtracting a limit from the rounded word.
                peak = max(plan.peak, plan.rounded.peak + max(-plan.cast.low, plan.cast.high))
                self._require(peak < 1 << 63, f"training needs more than 64 bits on the way to {site}; {_NARROWER}")
            self.casts.append(plan.cast if isinstance(plan, CastPlan) else plan)
            self.sites.append(site)
        return len(self.casts) - len(plans)

    def _factor(self, role: str, fmt: Format) -> Span:
        self._require(
            fmt.width + (not fmt.signed) <= WIDEST_FACTOR,
            f"fixed-point training multiplies signed words of up to {WIDEST_FACTOR} bits, and the {role} format is "
            f"{fmt}; {_NARROWER}",
        )
        return Span.of(fmt)

    def _require(self, holds: bool, otherwise: str) -> None:
        if not (holds or self._rule.real):
            raise InputError(otherwise)
