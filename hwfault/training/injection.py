"""The faults of a training: those drawn afresh at each step, and the defects that stay."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fpga_models.errors import InputError, blame, one_or_more, real_number
from fpga_models.faults.protocol import Hazard
from fpga_models.faults.sets import Faults, FaultSets, one_set
from fpga_models.faults.sites import Effect, Site
from fpga_models.training.datapath import TrainingDatapath
from hwfault.faults.models import StuckNode
from hwfault.faults.sampling import Dose, populations
from hwfault.faults.selection import select
from hwfault.faults.spelling import listed_faults, spell_model
from hwfault.training.settings import Training


def hazards_of(settings: Training, sites: Mapping[str, Site], rng: np.random.Generator) -> dict[str, Hazard]:
    """What strikes at each step, by the name of its fault model. The paper's node faults are the first."""
    hazards: dict[str, Hazard] = {}
    for name, fault, rate, patterns in (
        ("node_fault_rate", StuckNode(), settings.node_faults or None, None),
        ("fault", settings.fault, settings.rate, settings.sites),
    ):
        own = rng.spawn(1)[0]
        if rate is None:
            continue
        with blame(name):
            dose, (chosen, passed_over) = _dose("rate", rate), select(sites, fault, patterns)  # type: ignore[arg-type]
            if passed_over and patterns is not None:
                raise InputError(f"none of the fault models can strike {', '.join(passed_over)}; narrow the sites")
            for each in populations(chosen):
                if (text := spell_model(each.model)) in hazards:
                    raise InputError(f"{text} is injected by node_fault_rate already; give only one of the two")
                hazards[text] = each.hazard(dose, own)
                if hazards[text].rate == 1 and isinstance(each.model, StuckNode):
                    raise InputError("at a rate of 1 every chosen node is dead, so nothing is learned; go below 1")
    return hazards


def defects_of(settings: Training, trainer: TrainingDatapath, rng: np.random.Generator) -> list[Faults]:
    """The listed defects, and one draw from the fault models among them."""
    defects, models, sites = list[Faults](), list[Any](), trainer.sites
    with blame("defects"):
        for each in one_or_more(settings.defects):
            if isinstance(each, Faults) or (isinstance(each, str) and "@" in each):
                defects += listed_faults(each, trainer)
            else:
                models.append(each)
        if bool(models) != (settings.defect_rate is not None) or (settings.defect_sites and not models):
            raise InputError("a fault model and a defect_rate go together; or list faults as MODEL@SITE[INDEX]:BIT")
        if models:
            dose, chosen = (
                _dose("defect_rate", settings.defect_rate),
                select(sites, models, settings.defect_sites).targets,
            )
            if any(model.transient for model, _ in chosen):
                raise InputError("a defect is permanent; give transient faults as the fault to inject")
            parts = list[FaultSets]()
            for population in populations(chosen):
                population.expected(dose)
                parts += population.draw(dose, 1, rng)
            targets, kinds = [model.target(site) for model, site in chosen], [model.name for model, _ in chosen]
            defects += FaultSets.join(1, parts).listed(targets, kinds)
        one_set(defects, sites)
    return defects


def need_bits(effects: Iterable[Effect]) -> bool:
    """Whether any of these faults means something only in a word of known format."""
    return any(np.any(each.flip) or not np.isin(each.keep, (0, -1)).all() for each in effects)


def _dose(name: str, rate: Any) -> Dose:
    return Dose("rate", real_number(name, rate, least=0, most=1))
