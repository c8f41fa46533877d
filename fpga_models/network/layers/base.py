"""What every layer has."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes, Format
from fpga_models.arithmetic.quantize import Quantized, quantize_parameters
from fpga_models.errors import InputError, blame, whole_number
from fpga_models.faults.sites import Site
from fpga_models.network.program import Layout, Operation

Reals: TypeAlias = NDArray[np.floating[Any]]

MOST_TABLE_ENTRIES = 1 << 16


class Signal(NamedTuple):
    """The words that a layer reads or writes for one input."""

    size: int
    format: Format


class Context(NamedTuple):
    """What a layer is lowered for.

    Attributes:
        codes: Its stored words by role.
        exposed: The roles at which faults may put any word at all, so that ranges must allow for that.
        single: There is only one such fault at a time.
        others: Its sources after the first.
    """

    source: Signal
    codes: Mapping[str, Codes]
    exposed: frozenset[str] = frozenset()
    single: bool = False
    others: tuple[Signal, ...] = ()


def structural(default: Any = None, *, shown: bool = False) -> Any:
    """A layer's field that the model file fixes, and `types` cannot set."""
    return field(default=default, repr=shown, metadata={"structural": True})


def check_indices(name: str, indices: Any, least: int, stop: int, axes: int = 1) -> None:
    """Refuses a table that would lead a kernel outside its arrays."""
    usable = isinstance(indices, np.ndarray) and indices.dtype.kind == "i" and indices.ndim == axes and indices.size
    if not (usable and least <= indices.min() and indices.max() < stop):
        raise InputError(f"its {name} must be an array of {axes} axes, with indices from {least} to {stop - 1}")


@dataclass(frozen=True, eq=False, kw_only=True)
class Layer(ABC):
    """A node of the network graph. Its other fields are the formats and settings that users set through `types`.

    Attributes:
        sources: The names of the layers that it reads.
        reals: Its float parameters by role, shaped as in the model file. Each role is a format field too.
        shape, channels_first: The `Layout` of a result that is not flat.
    """

    name: str
    sources: tuple[str, ...]
    reals: Mapping[str, Reals] = field(default_factory=dict, repr=False)
    result: Format
    shape: Sequence[int] | None = structural()
    channels_first: bool = structural(False)

    @classmethod
    def structural_fields(cls) -> list[str]:
        """The names of the fields that the model file fixes."""
        return [each.name for each in fields(cls) if each.metadata]

    @property
    def structure(self) -> dict[str, Any]:
        """Those of them that are set."""
        values = {each.name: (getattr(self, each.name), each.default) for each in fields(self) if each.metadata}
        return {name: value for name, (value, default) in values.items() if value is not default}

    def layout(self, size: int) -> Layout:
        """The arrangement of its `size` words."""
        return Layout(tuple(self.shape or (size,)), self.channels_first)

    def check_sources(self, count: int) -> None:
        """Refuses a number of sources that it cannot read."""
        if count != 1:
            raise InputError(f"it must read one earlier layer, not {self.sources}")

    def output_size(self, source: Signal) -> int:
        """The number of words that it writes. Refuses a source (all of them, end to end) that does not fit it."""
        return source.size

    def stored_words(self, source: Signal) -> dict[str, Quantized]:
        """Its parameters and tables as codes, by role."""
        words = {}
        for role, values in self.reals.items():
            with blame(role):
                words[role] = quantize_parameters(values, getattr(self, role))
        return words

    def by_node(self, role: str, words: NDArray[Any]) -> NDArray[Any]:
        """A site's words as a matrix with a row for each node."""
        return words.reshape(-1, 1)

    @property
    def uses(self) -> int:
        """How often one run reads each weight."""
        return 1

    def sites(self, source: Signal, codes: Mapping[str, Codes]) -> Iterator[Site]:
        """Its fault sites, other than its result."""
        for role, words in codes.items():
            fmt, operand = getattr(self, role), source.format if role == "weight" else None
            yield Site(
                layer=self.name,
                role=role,
                shape=words.shape,
                format=fmt,
                stored=True,
                parameter=role in self.reals,
                operand=operand,
                uses=self.uses,
            )

    @abstractmethod
    def lower(self, context: Context) -> list[Operation]:
        """The operations that compute it."""

    @abstractmethod
    def run_float(self, x: Reals) -> Reals:
        """The float model's answer, from its sources' values side by side."""


def address_bits(name: str, entries: object) -> int:
    """The width of a table's address. Refuses a size that is no power of two."""
    size = whole_number(name, entries, least=2, most=MOST_TABLE_ENTRIES)
    if size.bit_count() != 1:
        raise InputError(f"{name} must be a power of two, not {size}")
    return size.bit_length() - 1
