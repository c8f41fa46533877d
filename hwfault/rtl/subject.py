"""What is exported, with the differences between a network and a memory left behind."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes, Format
from fpga_models.faults.sets import Faults, Indices
from hwfault.rtl.memory_files import Words
from hwfault.rtl.netlist import Netlist


@dataclass(frozen=True, kw_only=True)
class Subject:
    """Hardware and its inputs.

    Attributes:
        inputs: Codes, a row per input.
        respond: hwfault's output codes for some rows, under some faults.
        netlist: Builds the design, or raises `NoVerilog`.
        vectors: What else decides a run, a row per input. `sizes` are what the testbench needs to know of that.
        tables: What else it takes to use the memory files.
        in_use: Where a run reads only some words of a site, those, by site.
        searched: On how many of the inputs a fault is tried, in search of those that it changes.
    """

    description: str
    inputs: NDArray[Any]
    input_format: Format
    output_format: Format
    respond: Callable[[Indices, Sequence[Faults]], Codes]
    netlist: Callable[[], Netlist]
    vectors: Sequence[Words] = ()
    sizes: Mapping[str, int] = field(default_factory=dict)
    tables: Sequence[Words] = ()
    in_use: Mapping[str, Indices] = field(default_factory=dict)
    searched: int = 256
