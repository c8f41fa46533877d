"""Random plans and faults, for the product and for the oracle."""

from dataclasses import astuple

import numpy as np

import hwfault as hw
from hwfault.faults.sampling import Dose, populations
from hwfault.faults.selection import select
from tests.support import draws, oracle
from tests.support.protection_oracle import Code


def random_plan(sites, pick, schemes=("parity", "secded", "tmr")):
    plan, codes = {}, []
    for site in sites:
        scheme, rng = pick.choice(schemes), np.random.default_rng(pick.getrandbits(32))
        chosen = rng.random((*site.shape, site.format.width)) < pick.choice([0.5, 1])
        chosen.flat[0] = True
        plan[site.name] = hw.Tmr(chosen) if scheme == "tmr" else scheme
        codes.append(Code(site.layer, site.role, oracle.Type(*astuple(site.format)), scheme, chosen))
    return plan, codes


def random_masks(sites, pick, count):
    """Mostly single bits, and mostly in the first words, so that several meet in one."""
    ours, theirs = [], []
    for site in pick.choices(list(sites), k=count):
        word = pick.choice([0, 0, site.size // 2, pick.randrange(site.size)])
        bit, some = 1 << pick.randrange(site.format.width), pick.getrandbits(site.format.width)
        effect = pick.choice([(-1, bit), (~bit, 0), (~bit, bit), (~bit, bit), (some, bit), (0, some)])
        ours.append(hw.Faults(site.name, [word], *effect))
        theirs.append(draws.as_oracle_fault(site, False, word, (*effect, 1, 0)))
    return ours, theirs


def random_hazards(model, names, pick, rate):
    chosen = select(model.sites, ["flip", pick.choice(["stuck-0", "stuck-1"])], names).targets
    dose = pick.choice([Dose("count", 1), Dose("rate", rate)])
    return [each.hazard(dose, np.random.default_rng(pick.getrandbits(32))) for each in populations(chosen)]
