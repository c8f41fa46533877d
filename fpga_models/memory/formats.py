"""A memory's formats, and the codes that its thresholds and noise take in them."""

import math
from dataclasses import dataclass
from fractions import Fraction

from fpga_models.arithmetic.cast import Cast, Span, plan_cast
from fpga_models.arithmetic.format import Format
from fpga_models.errors import InputError
from fpga_models.memory.rule import ACCEPTANCE, RecallRule
from fpga_models.memory.wiring import Constants, Wiring

OUTPUT = Format(2, 2)  # of a constraint neuron
_FINE_BITS = 12
# Where votes plus the largest noise just equal phi, that one noise word fires a neuron. Thousands of steps would find
# it at 12 bits, and results would then differ from those of continuous noise.
_VOTE_BITS = 24
_MOST_NOISE = 1 << 30


@dataclass(frozen=True, kw_only=True)
class MemoryFormats:
    """The words of a memory. One that is None gets a format that loses nothing, or keeps at least 12 fraction bits."""

    weight: Format
    accum: Format | None = None
    constraint_threshold: Format | None = None
    constraint_noise: Format | None = None
    pattern_threshold: Format | None = None
    pattern_noise: Format | None = None


class Words:
    """Every format, and the constants of one rule.

    Noise and phi are rounded down, and psi and the margin up, whatever their formats' modes: so 19 votes of 20 still
    reach 0.95, and noise alone never fires a constraint that a stored pattern satisfies.
    """

    def __init__(
        self, formats: MemoryFormats, wiring: Wiring, neurons: int, levels: int, margin: float, rule: RecallRule
    ) -> None:
        self.weight, self.state = formats.weight, Format(bits := (levels - 1).bit_length(), bits, signed=False)
        taps, weight = int(max(wiring.first_edge[1:] - wiring.first_edge[:-1])), formats.weight
        int_bits = weight.int_bits + self.state.width + taps.bit_length() + (not weight.signed)
        self.accum = formats.accum or Format(min(int_bits + weight.frac_bits, 63), int_bits)
        fine = max(weight.frac_bits, _FINE_BITS)

        nu_bits = min(fine, 28 - math.frexp(rule.constraint_noise)[1])
        self.constraint_noise, nu = _word(
            "constraint_noise", rule.constraint_noise, formats.constraint_noise, nu_bits, signed=True
        )
        lowest_safe = Fraction(margin) + nu * Fraction(2) ** -self.constraint_noise.frac_bits
        psi_real = lowest_safe if rule.constraint_threshold is None else rule.constraint_threshold
        self.constraint_threshold, psi = _word(
            "constraint_threshold", psi_real, formats.constraint_threshold, fine, up=True
        )
        self.pattern_noise, upsilon = _word(
            "pattern_noise", rule.pattern_noise, formats.pattern_noise, _VOTE_BITS, signed=True
        )
        self.pattern_threshold, phi = _word(
            "pattern_threshold", rule.pattern_threshold, formats.pattern_threshold, _VOTE_BITS
        )

        term = plan_cast(Span.of(self.state).times(Span.of(weight)), self.accum)
        add = plan_cast(Span(2 * self.accum.min_raw, 2 * self.accum.max_raw, self.accum.frac_bits), self.accum)
        self.casts: list[Cast] = [term.cast, add.cast]
        sums = self.accum, self.constraint_threshold, self.constraint_noise
        votes = self.pattern_threshold, self.pattern_noise
        sum_bits, vote_bits = max(each.frac_bits for each in sums), max(0, *(each.frac_bits for each in votes))
        sum_lefts, vote_lefts = (
            [sum_bits - each.frac_bits for each in sums],
            [vote_bits - each.frac_bits for each in votes],
        )
        peaks = [term.peak, add.peak, *(Span.of(each).peak << left for each, left in zip(sums, sum_lefts, strict=True))]
        peaks += [int(wiring.degree.max()) << vote_bits + max(each.int_bits, 2) for each in votes]
        if max(peaks) >= 1 << 61:
            raise InputError(
                f"with weights in {weight} and sums in {self.accum}, recall needs more than 64 bits; narrow them"
            )

        edges, rows = len(wiring.weight), len(wiring.first_edge) - 1
        self.addresses = 2 * edges + 2 * rows + 2 * neurons
        self.constants = Constants(
            top=levels - 1,
            steps=rule.steps,
            rounds=rule.rounds,
            accept=list(ACCEPTANCE).index(rule.accept),
            margin=min(math.ceil(Fraction(margin) * Fraction(2) ** self.accum.frac_bits), 1 << 61),
            sum_left=sum_lefts[0],
            psi=psi,
            psi_left=sum_lefts[1],
            constraint_noise=nu,
            constraint_noise_left=sum_lefts[2],
            one=1 << vote_bits,
            phi=phi,
            phi_left=vote_lefts[0],
            pattern_noise=upsilon,
            pattern_noise_left=vote_lefts[1],
            operands=edges,
            psis=2 * edges,
            outputs=2 * edges + rows,
            phis=2 * edges + 2 * rows,
            states=2 * edges + 2 * rows + neurons,
        )


def _word(
    name: str, value: float | Fraction, given: Format | None, frac_bits: int, *, signed: bool = False, up: bool = False
) -> tuple[Format, int]:
    """A constant's format and code."""
    exact = Fraction(value)
    code = (math.ceil if up else math.floor)(exact * Fraction(2) ** (given.frac_bits if given else frac_bits))
    width = max(code.bit_length(), frac_bits, 1) + signed
    fmt = given or Format(width, width - frac_bits, signed)
    if code > fmt.max_raw or (signed and (not fmt.signed or code > _MOST_NOISE)):
        raise InputError(f"the {name} {'±' * signed}{float(exact):g} does not fit {fmt}; choose a format that holds it")
    if exact and not code:
        raise InputError(f"the {name} {float(exact):g} is 0 in {fmt}; give it more fraction bits")
    return fmt, code
