"""The mission file: where the words are stored, how often they are upset, and how often the design may fail."""

import difflib
import math
import tomllib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from fpga_models.errors import InputError
from fpga_models.faults.sites import Site
from hwfault.importers.files import FilePath, reading
from hwfault.reliability import units
from hwfault.reliability.units import FIT_HOURS

Hours = Annotated[float, BeforeValidator(units.TIME.read)]
Share = Annotated[float, BeforeValidator(units.SHARE.read)]
Period = Annotated[float, BeforeValidator(lambda text: math.inf if text == "never" else units.TIME.read(text))]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise InputError(f"must be a table with the keys {', '.join(cls.model_fields)}, not {given!r}")
        for key in given:
            if key not in cls.model_fields:
                close = difflib.get_close_matches(str(key).lower(), cls.model_fields, 1)
                remedy = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(cls.model_fields)}"
                raise InputError(f"unknown key {key!r}; {remedy}")
        return given


class Profile(_Table):
    """`[mission]`: its `duration` in hours, and its `inference_rate` per hour and device."""

    duration: Hours
    devices: int = Field(ge=1, le=10**15)
    inference_rate: Annotated[float, BeforeValidator(units.FREQUENCY.read)]
    left_out: list[str] = []


class Limit(_Table):
    """`[limit]`, in FIT, hours or as a share."""

    failure_rate: Annotated[float, BeforeValidator(units.FAILURE_RATE.read)] | None = None
    mtbf: Hours | None = None
    fleet_failure_chance: Annotated[Share, Field(lt=1)] | None = None
    wrong_inferences: Share | None = None

    @model_validator(mode="after")
    def _only_one(self) -> Self:
        if sum(each is not None for each in vars(self).values()) != 1:
            raise InputError(f"give exactly one of {', '.join(vars(self))}")
        return self


class Irradiated(_Table):
    """Storage that is upset at some rate, and rewritten every `scrub_period` hours."""

    upset_rate: Annotated[float, BeforeValidator(units.UPSET_RATE.read)] | None = None
    cross_section: Annotated[float, BeforeValidator(units.CROSS_SECTION.read)] | None = None
    flux: Annotated[float, BeforeValidator(units.FLUX.read)] | None = None
    source: str = Field(min_length=1)
    scrub_period: Period

    @model_validator(mode="after")
    def _one_rate(self) -> Self:
        if not (self.upset_rate is None) == (self.cross_section is not None) == (self.flux is not None):
            raise InputError("give either upset_rate, or both cross_section and flux")
        return self

    @property
    def fit_per_bit(self) -> float:
        """The upsets of one bit in 1e9 hours."""
        return self.upset_rate or (self.cross_section or 0) * (self.flux or 0) * FIT_HOURS


class Memory(Irradiated):
    """`[memory.<name>]`."""

    holds: list[str] = Field(min_length=1)
    layout: Literal["ram", "registers"] = "ram"


class Configuration(Irradiated):
    """`[configuration]`: its `size` in bits, of which the share `used` matters."""

    size: Annotated[float, BeforeValidator(units.SIZE.read)]
    used: Share


class Goal(NamedTuple):
    """A limit as the most that a `figure` may be: "fit" per device, or the "wrong_share" of inferences."""

    figure: str
    most: float


class Mission(_Table):
    """A checked mission file. `load_mission` makes one."""

    mission: Profile
    limit: Limit | None = None
    memory: dict[str, Memory] = Field(min_length=1)
    configuration: Configuration | None = None

    @property
    def goal(self) -> Goal | None:
        """The limit, if there is one."""
        if (limit := self.limit) is None:
            return None
        if limit.wrong_inferences:
            return Goal("wrong_share", limit.wrong_inferences)
        if chance := limit.fleet_failure_chance:
            return Goal("fit", -math.log1p(-chance) * FIT_HOURS / (self.mission.duration * self.mission.devices))
        return Goal("fit", limit.failure_rate or FIT_HOURS / (limit.mtbf or math.inf))

    def place(self, sites: Mapping[str, Site]) -> dict[str, str]:
        """The memory of each stored site that is not left out. Refuses a site that has no place, or two."""
        stored, places = [name for name, site in sites.items() if site.stored], dict[str, str | None]()
        holders: dict[str | None, list[str]] = {name: each.holds for name, each in self.memory.items()}
        for holder, patterns in (holders | {None: self.mission.left_out}).items():
            for pattern in patterns:
                names = [pattern] if pattern in stored else [name for name in stored if fnmatchcase(name, pattern)]
                if not names:
                    raise InputError(
                        f"the mission's pattern {pattern!r} matches no stored site; they are {', '.join(stored)}"
                    )
                for name in names:
                    if places.setdefault(name, holder) != holder:
                        second = "left_out" if holder is None else f"memory.{holder}"
                        raise InputError(f"the mission has {name} in both memory.{places[name]} and {second}; keep one")
        if missing := [name for name in stored if name not in places]:
            raise InputError(
                f"the mission does not say where to find {', '.join(missing)}; "
                "add each to a memory's holds, or to mission.left_out"
            )
        return {name: holder for name in stored if (holder := places[name]) is not None}


def load_mission(source: FilePath | Mapping[str, Any] | Mission) -> Mission:
    """Reads a mission from a TOML file, or from a mapping with the same content.

    Example:
        >>> from hwfault.assets import EXAMPLE_MISSION
        >>> load_mission(EXAMPLE_MISSION).goal
        Goal(figure='fit', most=16.0)
    """
    if isinstance(source, Mission):
        return source
    if isinstance(source, Mapping):
        return _checked(source)
    with reading(source, "not a valid UTF-8 TOML file", tomllib.TOMLDecodeError, UnicodeError, RecursionError):
        return _checked(tomllib.loads(Path(source).read_text("utf-8-sig")))


def _checked(tables: Mapping[str, Any]) -> Mission:
    try:
        return Mission.model_validate(dict(tables))
    except ValidationError as error:
        raise InputError("\n".join(map(_explained, error.errors()))) from None


def _explained(problem: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"{key} is missing; `hwfault mission` prints an example"
    text = problem.get("ctx", {}).get("error") or f"{problem['msg'].lower()}, but it is {problem['input']!r}"
    return f"{key}: {text}" if key else str(text)
