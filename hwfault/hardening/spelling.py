"""Plans as text: `*.weight=secded`, `fc3.weight=tmr:15,14` and `fc1=nodes:3,5`."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from fpga_models.errors import InputError, blame
from fpga_models.network.layers.dense import Dense
from fpga_models.protection.nodes import Nodes
from fpga_models.protection.protected import Protected
from fpga_models.protection.schemes import SCHEMES, Scheme, Tmr

_RULE = re.compile(r"(.+)=\s*(?:(secded|parity)|(tmr|nodes)(?::\s*([0-9]{1,9}(?:\s*,\s*[0-9]{1,9})*))?)", re.DOTALL)


def parse_plan(rules: Iterable[str], model: Any) -> dict[str, Scheme | Nodes]:
    """What `protect` takes. A later rule wins, and a glob that matches any stored site takes only those."""
    plan = dict[str, Scheme | Nodes]()
    for rule in rules:
        with blame(f"--protect {rule!r}"):
            if not (match := _RULE.fullmatch(rule.strip())):
                raise InputError(
                    "write GLOB=secded, GLOB=parity, GLOB=tmr or GLOB=nodes; "
                    "the last two may list bits or nodes, as in 'fc1.weight=tmr:15,14'"
                )
            pattern, code, kind, listed = match.groups()
            numbers = listed and [int(each) for each in listed.split(",")]
            scheme = SCHEMES[code]() if code else Tmr(numbers) if kind == Tmr.name else Nodes(numbers)
            plan |= dict.fromkeys(_matching(pattern.strip(), model, layers=kind == Nodes.name), scheme)
    return plan


def spell_plan(model: Protected) -> list[str] | None:
    """The rules that `parse_plan` reads back; None if TMR takes other bits in some words than in others."""
    rules = [f"{name}=nodes:{_listed(each.numbers)}" for name, each in model.replicas.items()]
    for name, scheme in model.schemes.items():
        rules.append(f"{name}={scheme.name}")
        if isinstance(scheme, Tmr) and not (chosen := scheme.chosen(model.sites[name])).all():
            if (chosen != chosen[0]).any():
                return None
            rules[-1] += f":{_listed(np.flatnonzero(chosen[0]))}"
    return rules


def _matching(pattern: str, model: Any, *, layers: bool) -> list[str]:
    if layers:
        names = [name for name, layer in getattr(model, "layers", {}).items() if isinstance(layer, Dense)]
        if not names:
            raise InputError("only a network's dense and convolution layers have nodes to triplicate; choose sites")
    else:
        names = list(model.sites)
    if not (found := [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]):
        raise InputError(f"it matches nothing; the {'layers with nodes' if layers else 'sites'} are {', '.join(names)}")
    return found if layers else [name for name in found if model.sites[name].stored] or found


def _listed(numbers: Iterable[Any]) -> str:
    return ",".join(map(str, numbers))
