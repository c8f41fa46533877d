"""Some of the inputs, with their targets."""

from typing import Any

from fpga_models.arithmetic.notation import is_fxp
from fpga_models.arithmetic.quantize import real_array
from hwfault.importers.data import Dataset
from hwfault.memory.queries import Queries


def take_rows(data: Dataset, rows: Any, *, noise: int = 0) -> Dataset:
    """These `rows` of checked data. For a memory's `Queries`, `noise` is added to their seed."""
    x: Any = data.x
    if isinstance(x, Queries):
        some: Any = Queries(real_array(x.x)[rows], real_array(x.stored)[rows], x.seed + noise)
    else:
        some = (x if is_fxp(x) else real_array(x))[rows]  # An Fxp may hold more bits than a float.
    return Dataset(some, None if data.targets is None else real_array(data.targets)[rows])
