"""The kernels' random numbers and transient faults, from their description in the docs. No product code."""

import math

import numpy as np

from tests.support.oracle import Fault


def key_of(seed, *place):
    return int(np.random.SeedSequence(seed, spawn_key=place).generate_state(1, np.uint64)[0]) // 2**11


def word(key, index):
    z = (key + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z // 2**30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z // 2**27) * 0x94D049BB133111EB % 2**64
    return (z ^ z // 2**31) // 2**11


def share(key, index):
    return word(key, index) / 2**53


def below(key, index, count):
    return int(share(key, index) * count)


def as_oracle_fault(site, on_operand, flat, effect):
    index = tuple(map(int, np.unravel_index(flat, site.shape)))
    keep, flip, gain, offset = effect
    return Fault(site.layer, "operand" if on_operand else site.role, index, int(keep), int(flip), gain, offset)


def transients(hazards, step):
    """The faults of one step, in the order in which they act: the last drawn first."""
    faults = []
    for exposed, rate, count, hazard_key in hazards:
        key, units, draw = word(hazard_key, step), [], 0
        population = sum(target.site.size * per_word for target, per_word, _ in exposed)
        while len(units) < count or not count:
            if count:
                unit = below(key, draw, population)
            else:
                gap = math.log(1 - share(key, draw)) * (1 / math.log1p(-rate)) if 0 < rate < 1 else 0
                unit = (units[-1] if units else -1) + 1 + int(gap)
                if unit >= population or not rate:
                    break
            if unit not in units:
                units.append(unit)
                faults.append(_fault(exposed, unit, key, draw + 1))
            draw += 2
    return faults[::-1]


def _fault(exposed, unit, key, draw):
    for (site, on_operand), per_word, effect in exposed:
        if unit < site.size * per_word:
            variants = len(effect.keep) // per_word
            chosen = unit % per_word * variants + below(key, draw, variants)
            return as_oracle_fault(site, on_operand, unit // per_word, [each[chosen].item() for each in effect])
        unit -= site.size * per_word
    raise AssertionError("the unit is past the population")
