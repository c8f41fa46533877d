"""An ONNX node as its handler sees it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

from fpga_models.errors import InputError
from hwfault.importers.builder import Builder, Tensor
from hwfault.importers.quantisers import Constant


class Coded(NamedTuple):
    """The integers that a QuantizeLinear gives: a tensor of reals, in units of `step`."""

    reals: Tensor
    step: float


Value = Tensor | Constant | Coded


def array_of(value: Value) -> NDArray[Any]:
    """A constant's values, or the words of anything else."""
    if isinstance(value, Constant):
        return value.values
    return (value.reals if isinstance(value, Coded) else value).rows


@dataclass(frozen=True)
class Node:
    """A node with its inputs resolved. `fixed_batch` is the batch size in the file, or 0."""

    name: str
    operator: str
    inputs: list[Value | None]
    attributes: dict[str, Any]
    builder: Builder
    opset: int
    fixed_batch: int

    def has(self, position: int) -> bool:
        """Whether an optional input is given."""
        return position < len(self.inputs) and self.inputs[position] is not None

    def value(self, position: int = 0) -> Tensor | Constant:
        """An input of either kind."""
        value = self.inputs[position] if self.has(position) else None
        if value is None:
            raise InputError(f"it has only {len(self.inputs)} inputs; export the model again")
        if isinstance(value, Coded):
            raise InputError("it reads the integers of a QuantizeLinear; put a DequantizeLinear before it")
        return value

    def tensor(self, position: int = 0) -> Tensor:
        """An input that is computed from the data."""
        if not isinstance(value := self.value(position), Tensor):
            raise InputError(f"its input {position} is a constant, but must be computed from the data")
        return value

    def constant(self, position: int) -> Constant:
        """An input that is not."""
        if not isinstance(value := self.value(position), Constant):
            raise InputError(f"its input {position} is computed from the data, but only a constant is supported there")
        return value

    def array(self, position: int) -> NDArray[Any]:
        """A constant input's values."""
        return self.constant(position).values

    def setting(self, name: str, position: int, default: Any = None) -> Any:
        """What early opsets give as an attribute, and later ones as an input."""
        return self.array(position).tolist() if self.has(position) else self.attributes.get(name, default)
