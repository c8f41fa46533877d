"""What a model is made of: layers, formats, fault sites and bits."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from fpga_models.errors import InputError
from fpga_models.network.graph import Network
from fpga_models.protection.protected import Protected
from fpga_models.resources import cost
from hwfault.importers.graph import FloatGraph
from hwfault.reports.fault_free import describe_layers
from hwfault.reports.hardening import describe_protection, protection_listing
from hwfault.reports.listing import Listing
from hwfault.reports.precision import cost_report


def inventory(model: Any, family: str) -> dict[str, Any]:
    """The sites and the cost of a network or a memory; and a network's layers, and its `types` as `load` takes them."""
    if not hasattr(model, "sites"):
        raise InputError("this model runs in float, and has no fault sites to show")
    sites = [
        {
            "name": site.name,
            "format": str(site.format),
            "shape": list(site.shape),
            "stored": site.stored,
            "bits": site.size * site.format.width,
        }
        for site in model.sites.values()
    ]
    summary = {"sites": sites, "cost": cost(model, family)._asdict()}
    if isinstance(model, Protected):
        return inventory(model.inner, family) | summary | {"protection": describe_protection(model)}
    if not isinstance(model, Network):
        return summary
    types = FloatGraph.of(model).annotations()["types"]
    return summary | {
        "layers": describe_layers(model),
        "types": types,
        "stored_overflows": dict(model.stored_overflows),
    }


def inventory_report(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    """What `hwfault inspect` prints."""
    if "layers" in summary:
        rows = [
            (each["name"], each["kind"], ", ".join(each["sources"]), each["format"], _shape(each))
            for each in summary["layers"]
        ]
        yield Listing("Layers", ["layer", "kind", "reads", "result"], ["shape"], rows)
    sites = [
        (each["name"], "stored" if each["stored"] else "computed", each["format"], _shape(each), f"{each['bits']:,}")
        for each in summary["sites"]
    ]
    yield Listing("Fault sites", ["site", "words", "format"], ["shape", "bits"], sites)
    yield from cost_report(summary["cost"])
    if "protection" in summary:
        voters = summary["cost"]["voters"]
        yield Text(f"That cost includes the spare bits below, but not {voters:,} one-bit voters or any decoders.\n")
        yield protection_listing(summary["protection"])


def _shape(described: Mapping[str, Any]) -> str:
    return " x ".join(map(str, described["shape"]))
