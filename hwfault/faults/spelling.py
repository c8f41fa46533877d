"""Fault models and single faults as text: `flip:bits=2,adjacent=true` and `flip@fc1.weight[3,11]:14`."""

import dataclasses
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from fpga_models.errors import InputError, blame, one_or_more
from fpga_models.faults.protocol import Stepped
from fpga_models.faults.sets import Faults, site_named
from hwfault.faults.models import BY_NAME, FaultModel

_ONE_FAULT = re.compile(r"([^@]+)@(.+)\[([\d, ]*\d)\](?::(\d+))?", re.DOTALL)


def parse_model(text: str) -> FaultModel:
    """Reads a fault model's name, and after a colon, any of its options."""
    name, _, options = text.partition(":")
    if name not in BY_NAME:
        raise InputError(f"{name!r} is not a fault model; give one of {', '.join(BY_NAME)}")
    known, settings = [field.name for field in dataclasses.fields(BY_NAME[name])], {}
    with blame(name):
        for option in filter(None, options.split(",")):
            key, _, value = (part.strip() for part in option.partition("="))
            key = key.replace("-", "_")
            if key not in known or key in settings:
                raise InputError(
                    f"it takes the options {', '.join(known)}, each once, as {name}:key=value; not {option!r}"
                )
            settings[key] = value
            with suppress(ValueError):
                settings[key] = json.loads(re.sub(r"^\.", "0.", value.lower()) or "true")
        return BY_NAME[name](**settings)  # type: ignore[arg-type]


def spell_model(model: FaultModel) -> str:
    """The text that `parse_model` reads back. Options at their defaults are left out."""
    options = [
        f"{field.name}={str(value).lower()}"
        for field in dataclasses.fields(model)
        if (value := getattr(model, field.name)) != field.default
    ]
    return f"{model.name}:{','.join(options)}" if options else model.name


def listed_faults(faults: Faults | str | Iterable[Faults | str], hardware: Any) -> list[Faults]:
    """Faults on `Faultable` hardware, with any text among them read."""
    return [_parse_fault(each, hardware) if isinstance(each, str) else each for each in one_or_more(faults)]


def _parse_fault(text: str, hardware: Any) -> Faults:
    with blame(f"fault {text!r}"):
        if not (match := _ONE_FAULT.fullmatch(text.strip())):
            raise InputError(
                "write it as MODEL@SITE[INDEX]:BIT, such as 'flip@fc1.weight[3,11]:14' or 'stuck-node@relu1.result[7]'"
            )
        model, name, index, bit = match.groups()
        site, model = site_named(name, hardware.sites), parse_model(model)
        if model.transient and isinstance(hardware, Stepped):
            raise InputError("a listed fault lasts for all the steps of a run, so it cannot be transient here")
        return model.at(site, tuple(map(int, re.findall(r"\d+", index))), bit and int(bit))  # type: ignore[arg-type]


def spell_fault(model: str, site: str, index: tuple[int, ...], bit: int | None) -> str:
    """The text that `listed_faults` reads back."""
    return f"{model}@{site}[{','.join(map(str, index))}]{'' if bit is None else f':{bit}'}"
