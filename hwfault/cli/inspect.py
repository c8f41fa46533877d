"""`hwfault inspect`."""

from hwfault.cli.options import Family, Formats, Json, Model, refuse


def inspect(
    model: Model, /, *, family: Family = "ultrascale", formats: Formats = Formats(), as_json: Json = False
) -> None:
    """Show a model's layers, formats, fault sites, bit counts and cost, without running it."""
    from hwfault.cli.loading import load_hardware
    from hwfault.cli.memory.options import load_memory
    from hwfault.cli.output import show
    from hwfault.importers.hwf import NETWORK, kind_of
    from hwfault.reports.inventory import inventory, inventory_report
    from hwfault.reports.summary import header

    if kind_of(model) == NETWORK:
        hardware = load_hardware(model, formats)
    else:
        refuse(vars(formats) | {"precision": None, "types": None}, "has no meaning for a memory")
        hardware = load_memory(model, formats.precision, formats.types, hardened=True)
    summary = header() | inventory(hardware, family)
    show(summary, inventory_report(summary), as_json=as_json)
