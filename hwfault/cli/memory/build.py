"""`hwfault memory build`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from hwfault.cli.memory.options import MemoryFile, Precision, Recalling, TypesFile
from hwfault.cli.options import Json, Overwrite, given, refuse
from hwfault.cli.reading import Reading


@Parameter(name="*", group="A generated memory")
@dataclass(frozen=True, kw_only=True)
class Shape:
    """The sizes of a generated memory.

    Attributes:
        neurons: By default, 400.
        message_bits: It stores 2 to the power of this many patterns. By default, 20.
        ones: The message bits that each neuron adds up. By default, 6.
        cluster_size: By default, 40.
        layers: The clusters that each neuron is in. By default, 5.
        constraints: Per cluster. By default, half its size.
        ring: Local clusters on a ring, with a message bit for every 20 neurons. Needs a multiple of 160 neurons.
        seed: By default, 0.
    """

    neurons: int | None = None
    message_bits: int | None = None
    ones: int | None = None
    cluster_size: int | None = None
    layers: int | None = None
    constraints: int | None = None
    ring: bool = False
    seed: int | None = None


def build(
    *,
    output: MemoryFile,
    source: Annotated[Path | None, Parameter(name="--from")] = None,
    data: str | None = None,
    margin: float | None = None,
    levels: int | None = None,
    precision: Precision = None,
    types: TypesFile = None,
    overwrite: Overwrite = False,
    shape: Shape = Shape(),
    recalling: Recalling = Recalling(),
    reading: Reading = Reading(),
    as_json: Json = False,
) -> None:
    """Generate a memory with exact integer constraints, or make one from your own constraints.

    Args:
        source: An .npz of members and weights by cluster; or an .npy matrix of constraints by neurons, to cluster.
        data: Stored patterns of those constraints, from which the margin follows.
        margin: Instead, the sum below which such a constraint counts as satisfied.
        levels: The number of values of a symbol. By default, 8.
    """
    from hwfault.memory.files import read_clusters
    from hwfault.memory.model import AssociativeMemory
    from hwfault.results.folder import check_output_file

    check_output_file(output, ".hwf", overwrite=overwrite)
    settings = given({"levels": levels, "precision": precision, "types": types}) | given(recalling)
    if data is None:
        reading.refuse_without_data()
    if source is None:
        refuse({"data": data, "margin": margin}, "belongs to your own constraints; give them with --from")
        memory = AssociativeMemory.generate(**given(shape), **settings)
    else:
        refuse(shape, "shapes a generated memory, so it cannot go with --from")
        memory = read_clusters(
            source, **given({"margin": margin, "patterns": data and reading.load(data).x}), **settings
        )
    save_and_show(memory, output, overwrite=overwrite, as_json=as_json)


def save_and_show(memory: Any, output: Path, *, overwrite: bool, as_json: bool) -> None:
    """Writes a new memory, and describes it."""
    from hwfault.cli.output import show
    from hwfault.exporters.model import save
    from hwfault.reports.memory import memory_report
    from hwfault.reports.summary import header

    save(memory, output, overwrite=overwrite)
    summary = header() | memory.summary()
    show(summary, memory_report(summary), as_json=as_json)
