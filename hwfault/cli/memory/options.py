"""The options of commands that recall from a memory."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from fpga_models.errors import InputError
from hwfault.cli.options import given
from hwfault.cli.reading import Reading

if TYPE_CHECKING:
    from hwfault.memory.queries import Queries

Memory = Annotated[Path, Parameter(help="A .hwf file that holds a memory.")]
MemoryFile = Annotated[Path, Parameter(alias="-o", help="A .hwf file for the memory.")]
Precision = Annotated[str | None, Parameter(help="The weights' format. By default, one that loses next to nothing.")]
TypesFile = Annotated[Path | None, Parameter(help="A JSON file of formats for the layers 'constraint' and 'pattern'.")]


def load_memory(path: Path, precision: str | None, types: Path | None, *, hardened: bool = False) -> Any:
    """The memory in a file, which may be `hardened` if the command can take that."""
    from fpga_models.arithmetic.format import Format
    from fpga_models.protection.protected import bare
    from hwfault.importers.hwf import NETWORK, contents_of
    from hwfault.importers.model import load

    contents = contents_of(path)
    if contents.kind == NETWORK:
        raise InputError(f"{path} is not a memory; make one with hwfault memory build or hwfault memory learn")
    if contents.hardened and not hardened:
        raise InputError(f"{path} is hardened, which this command has no use for; give the original memory")
    memory = load(path, precision, types=types)
    if precision and bare(memory).precision != Format.parse(precision):
        print("note: the file or --types gives that format already, so --precision sets none", file=sys.stderr)
    return memory


@Parameter(name="*", group="A memory's recall")
@dataclass(frozen=True, kw_only=True)
class Limits:
    """A memory's thresholds and limits. By default, those that it was saved with.

    Attributes:
        accept: When a cluster's result is kept: exact (the default), if its noise-free sums are below the margin;
            quiet, if its constraint neurons are silent; or oracle, if it equals the stored pattern.
        schedule: Cluster by cluster (peeling, the default), or one constraint at a time, plain or guarded.
        pattern_threshold: phi. By default, 0.95.
        constraint_threshold: psi. By default, the constraint noise plus the margin.
        steps: The most steps of a cluster's run. By default, 80.
        rounds: The most passes over the clusters. By default, 40.
    """

    accept: Literal["exact", "quiet", "oracle"] | None = None
    schedule: Literal["peeling", "single", "guarded"] | None = None
    pattern_threshold: float | None = None
    constraint_threshold: float | None = None
    steps: int | None = None
    rounds: int | None = None


@Parameter(name="*", group="A memory's recall")
@dataclass(frozen=True, kw_only=True)
class Recalling(Limits):
    """A memory's noise, thresholds and limits.

    Attributes:
        pattern_noise: upsilon, the internal noise of pattern neurons. By default, 0.
        constraint_noise: nu, that of constraint neurons. By default, 0.
    """

    pattern_noise: float | None = None
    constraint_noise: float | None = None


@Parameter(name="*", group="A memory's queries")
@dataclass(frozen=True, kw_only=True)
class Querying:
    """How queries are made from stored patterns. With any of these, --data holds such patterns, and not queries.

    Attributes:
        queries: How many to draw from the memory's own patterns. By default, 200.
        epsilon: The chance that a symbol is off by 1. By default, 0.05.
        errors: Instead, the exact number of wrong symbols.
        startup: Each symbol is then also off by 1 with chance --pattern-noise.
    """

    queries: int | None = None
    epsilon: float | None = None
    errors: int | None = None
    startup: bool = False

    def make(self, memory: Any, data: str | None, reading: Reading, seed: int) -> "Queries":
        """The queries that the options describe. Their `stored` is None if the data does not say."""
        from hwfault.memory.queries import Queries

        noise = given(self)
        count = noise.pop("queries", None)
        if data is None:
            reading.refuse_without_data()
            return memory.queries(200 if count is None else count, seed=seed, **noise)  # type: ignore[no-any-return]
        x, stored = reading.load(data)
        if count is not None or (noise and stored is not None):
            raise InputError("--data gives the queries already; leave out --queries, and if it has y, the noise too")
        return memory.queries(stored=x, seed=seed, **noise) if noise else Queries(x, stored, seed)  # type: ignore[arg-type]

    def described(self, memory: Any, data: str | None) -> dict[str, Any]:
        """The noise that `make` adds, with its default filled in."""
        if data is not None and not given(self):
            return {}
        usual = memory.usual_noise if self.epsilon is None and self.errors is None else {}
        return {"epsilon": self.epsilon, "errors": self.errors, "startup": self.startup, **usual}
