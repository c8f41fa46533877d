"""What `hwfault export` and `hwfault cosim` print."""

from collections.abc import Iterator
from pathlib import Path

from rich.console import RenderableType
from rich.text import Text

from hwfault.reports.listing import Listing
from hwfault.rtl.cosim import Cosimulation
from hwfault.rtl.manifest import MANIFEST, Export
from hwfault.rtl.netlist import DESIGN


def export_report(export: Export, folder: Path) -> Iterator[RenderableType]:
    """A row per memory, the vectors, and whether there is a design."""
    memories = [(each, export.mem_files[each.file]) for each in export.points if each.file]
    rows = [(each.site, each.file, f"{file.words:,}", file.width) for each, file in memories]
    yield Listing("Memories, each also as .coe and .mif", ["site", "file"], ["words", "bits"], rows)
    yield Text(f"Vectors for {export.subject}: {_scope(export, len(export.trials))}")
    yield Text(
        f"No design: {export.no_design}." if export.no_design else f"The design is {DESIGN}; check it with cosim."
    )
    yield Text(f"The files are in {folder}, and {MANIFEST} lists them.")


def cosim_report(result: Cosimulation) -> Iterator[RenderableType]:
    """What was run, anything amiss, and last the verdict."""
    yield Text(f"{result.simulator}, {result.subject}: {_scope(result, result.faults)}")
    if result.first:
        yield Text(f"The first difference is {result.first} (hexadecimal, counted from 0).")
    yield from map(Text, result.problems)
    count = f"{result.differing} of {result.words} words differ" if result.words else "no words were compared"
    yield Text(
        f"{count}."
        if result.agrees
        else f"FAILED: {count}{', but see above' * (result.words > 0 and not result.differing)}."
    )


def _scope(each: Export | Cosimulation, trials: int) -> str:
    return (
        f"{each.inputs:,} inputs with no fault, and {trials:,} fault trials on {each.inputs_per_trial:,} inputs each. "
        f"{each.changing:,} of the trials change an output."
    )
