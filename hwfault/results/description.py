"""What a result knows of its campaign. It is plain data, so that a stored result opens without the model."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from fpga_models.arithmetic.format import Format
from fpga_models.faults.sites import Site


class FaultKind(NamedTuple):
    """A fault model as results name it. `text` is its command-line form, and `settings` are all of its options."""

    name: str
    text: str
    per_bit: bool
    settings: Mapping[str, Any]


class Tried(NamedTuple):
    """A fault model at a site, and its number of patterns (exhaustive) or units (sampled) per word."""

    fault: FaultKind
    site: Site
    per_word: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class Description:
    """A campaign.

    Attributes:
        campaign: "exhaustive" or "monte-carlo".
        key: A hash of the model, data and settings.
        criterion: What "critical" means; `judged` says whether it means anything.
        sizes: Whether errors are measured.
        score, overflows: Of the fault-free run.
        worst_case: The largest value that each error figure can take, given the output format.
        passed_over: Chosen sites that none of the fault models can strike.
        sampling: A Monte Carlo campaign's doses, seed and analysis.
        hardware: The model's fingerprint.
        decoded: Whether corrected and detected faults are counted.
        notes: More fields for the summary.
        origin: For the command line, the options that rebuild the campaign.
    """

    campaign: str
    key: str
    inputs: int
    tried: tuple[Tried, ...]
    criterion: str
    judged: bool
    sizes: bool
    output_format: Format
    score: Mapping[str, float]
    overflows: Mapping[str, int]
    worst_case: Mapping[str, float]
    passed_over: tuple[str, ...]
    confidence: float
    sampling: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    hardware: str = ""
    decoded: bool = False
    notes: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    origin: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        """The form that the store keeps."""
        tried = [
            {"fault": fault._asdict(), "site": dataclasses.asdict(site), "per_word": n} for fault, site, n in self.tried
        ]
        return vars(self) | {"tried": tried, "output_format": str(self.output_format)}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Description":
        """Reverses `to_json`."""
        tried = []
        for each in fields["tried"]:
            site = each["site"]
            formats = {role: site[role] and Format.of(site[role]) for role in ("format", "operand")}
            tried.append(
                Tried(
                    FaultKind(**each["fault"]),
                    Site(**site | formats | {"shape": tuple(site["shape"])}),
                    each["per_word"],
                )
            )
        output, passed_over = Format.parse(fields["output_format"]), tuple(fields["passed_over"])
        return dataclasses.replace(cls(**fields), tried=tuple(tried), output_format=output, passed_over=passed_over)

    def __repr__(self) -> str:
        sites = len({each.site.name for each in self.tried})
        return f"<Description: {self.campaign} at {sites} sites, on {self.inputs:,} inputs; key {self.key[:12]}>"
