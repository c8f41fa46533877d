"""The result of a search for formats."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from fpga_models.network.graph import Network
from fpga_models.resources import Cost
from hwfault.importers.files import FilePath
from hwfault.importers.graph import FloatGraph
from hwfault.results.folder import check_output_file, staging

FILES = "search.json", "types.json", "hls4ml_config.json"


class Design(NamedTuple):
    """A network, its figures on the inputs of the `search` and on the `held_out` ones, and whether all are `met`."""

    network: Network
    cost: Cost
    search: Mapping[str, float]
    held_out: Mapping[str, float]
    met: bool

    def summary(self) -> dict[str, Any]:
        """As plain data, with the network as its `types`."""
        types = FloatGraph.of(self.network).annotations()["types"]
        return {
            "met": self.met,
            "search": self.search,
            "held_out": self.held_out,
            "cost": self.cost._asdict(),
            "types": types,
        }

    def __repr__(self) -> str:
        scores = ", ".join(f"{name} {each:.4g}" for name, each in self.held_out.items())
        verdict = "met" if self.met else "NOT met"
        return f"<Design: {self.cost.parameter_bits:,} parameter bits; held-out {scores}; {verdict}>"


@dataclass(frozen=True, eq=False, kw_only=True)
class SearchResult:
    """The `best` design, and the cheapest `uniform` width. If no width meets the limits, both are the closest.

    Attributes:
        steps_back: How many of the search's steps the held-out inputs rejected.
    """

    best: Design
    uniform: Design
    limits: list[str]
    minimised: str
    inputs: Mapping[str, int]
    designs_tried: int
    steps_back: int
    input_name: str | None

    @property
    def saving(self) -> float:
        """The share of the uniform design's cost that the best one saves."""
        return float(1 - getattr(self.best.cost, self.minimised) / max(getattr(self.uniform.cost, self.minimised), 1))

    def summary(self) -> dict[str, Any]:
        """The figures, as `search.json` holds them."""
        from hwfault.reports.summary import header

        designs = {"best": self.best.summary(), "uniform": self.uniform.summary()}
        return header() | vars(self) | designs | {"met": self.best.met, "saving": self.saving}

    def save(self, folder: FilePath, *, overwrite: bool = False) -> None:
        """Writes search.json; and if the limits are met, the best formats as types.json and hls4ml_config.json."""
        from hwfault.exporters.hls4ml_config import hls4ml_config

        check_folder(folder, overwrite=overwrite)
        summary = self.summary()
        formats = [summary["best"]["types"], hls4ml_config(self.best.network, self.input_name)] if self.best.met else []
        with staging(Path(folder)) as scratch:
            for name, content in zip(FILES, [summary, *formats], strict=False):
                (scratch / name).write_text(json.dumps(content, indent=2) + "\n")
        for name in FILES[1 + len(formats) :]:  # An earlier search's formats must not pass for this one's.
            Path(folder, name).unlink(missing_ok=True)

    def __repr__(self) -> str:
        outcome = f"{self.saving:.0%} fewer {self.minimised} than a uniform width" if self.best.met else "not met"
        return f"<SearchResult: {', '.join(self.limits)}: {outcome}>"


def check_folder(folder: FilePath, *, overwrite: bool) -> None:
    """Refuses a folder that holds a search's files."""
    for name in FILES:
        check_output_file(Path(folder, name), ".json", overwrite=overwrite)
