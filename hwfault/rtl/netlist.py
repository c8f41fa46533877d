"""A design as instances of the library's modules, and its Verilog."""

import re
from collections.abc import Mapping
from importlib import resources
from typing import Any, NamedTuple

import jinja2
import numpy as np

from fpga_models.arithmetic.format import Format
from fpga_models.faults.sites import Site
from fpga_models.protection.protected import Protected
from fpga_models.protection.schemes import Parity, Secded, Tmr
from hwfault.rtl.floorplan import Floorplan
from hwfault.rtl.memory_files import Words

LIBRARY = resources.files("fpga_models") / "verilog"
DESIGN, SIZES, TESTBENCH, CLOCK = "hwfault_design.v", "hwfault_sizes.vh", "hwfault_testbench.v", "hwfault_testbench.cpp"
INDEX_WIDTH = 32

_ROMS = {Parity: "rom_parity", Secded: "rom_secded", Tmr: "rom_tmr"}


class NoVerilog(Exception):
    """The library has no module for some part of a model. The message names it."""


class Instance(NamedTuple):
    module: str
    name: str
    parameters: Mapping[str, str]
    ports: Mapping[str, str]


class Netlist:
    """The module `hwfault_design`.

    Attributes:
        ports: Beyond its clock, reset and valid signals: the direction and width of each, by name.
        tables: The constants that it reads from files, other than the model's memories.
        clocks: At least as many as one run can take.
    """

    def __init__(self, plan: Floorplan, source: Format, result: Format) -> None:
        _check_protection(plan)
        self.plan, self.clocks = plan, 0
        self.ports = {"in_word": ("input", source.width), "out_word": ("output", result.width)}
        self.tables: list[Words] = []
        self._wires: dict[str, int] = {}
        self._instances: list[Instance] = []

    def wire(self, name: str, width: int) -> str:
        self._wires[name] = width
        return name

    def add(self, module: str, name: str, parameters: Mapping[str, Any], ports: Mapping[str, str]) -> None:
        """Adds an instance of `hwfault_<module>`. A parameter is a number, a `Format`, `Words`, or Verilog."""
        spelt = {key: _spelt(value) for key, value in parameters.items()}
        self._instances.append(Instance(f"hwfault_{module}", name, spelt, {"clk": "clk", **ports}))

    def wiring(self, owner: str, parameter: str, entries: Any) -> dict[str, Any]:
        """The parameters for a table of indices; none if each index stands for itself."""
        if np.array_equal(entries, np.arange(len(entries))):
            return {}
        self.tables.append(Words.of(f"{owner}_{parameter.lower()}", INDEX_WIDTH, entries))
        return {f"{parameter}_FILE": self.tables[-1], parameter: len(entries)}

    def rom(self, site: Site, port: str) -> dict[str, str]:
        """Adds a stored site with its decoder. Returns the connections of the `port` that reads it."""
        plan, stem, width = self.plan, self.plan.stem(site), site.format.width
        data, storage = plan.point(site.name), plan.storage.get(site.name)
        parameters: dict[str, Any] = {"DEPTH": site.size, "WIDTH": width, "FILE": data.memory, "POINT": data.number}
        if storage:
            copied = isinstance(storage.scheme, Tmr)
            for plane, name in enumerate(("COPY1", "COPY2") if copied else ("CHECK",), 1):
                spare = plan.point(storage.spare.name, plane=plane)
                parameters |= {f"{name}_FILE": spare.memory, f"{name}_POINT": spare.number}
            if copied:  # The copy of a word of ones is its mask.
                ones = Words.of(stem, width, np.full(site.size, -1)).bits
                masks = storage.scheme.encode(site, np.arange(site.size), ones)[1]
                self.tables.append(Words(f"{stem}_mask", width, masks[:1] if (masks == masks[0]).all() else masks))
                parameters |= {"MASK_FILE": self.tables[-1], "MASKS": len(self.tables[-1].bits)}
        wires = {"address": self.wire(f"{stem}_address", INDEX_WIDTH), "word": self.wire(f"{stem}_word", width)}
        self.add(_ROMS[type(storage.scheme)] if storage else "rom", f"{stem}_rom", parameters, wires)
        return {f"{port}_{end}": wire for end, wire in wires.items()}

    def sources(self, sizes: Mapping[str, int]) -> dict[str, str]:
        """By file name: the design, the testbench with its `sizes`, and as much of the library as they use."""
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("hwfault.rtl"),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        fields = {"ports": self.ports, "wires": self._wires, "instances": self._instances, "sizes": sizes}
        fields["fingerprint"] = self.plan.model.fingerprint
        sources = {name: templates.get_template(f"{name}.j2").render(fields) for name in (DESIGN, SIZES)}
        wanted = [TESTBENCH, CLOCK, "hwfault_formats.vh", *(f"{each.module}.v" for each in self._instances)]
        for name in wanted:
            if name not in sources:
                sources[name] = (LIBRARY / name).read_text()
                wanted += [f"{module}.v" for module in re.findall(r"^ +(hwfault_\w+) #", sources[name], re.MULTILINE)]
        return sources


def literal(value: int, width: int) -> str:
    """A Verilog constant of any width. A negative one is its two's complement."""
    return f"{width}'h{value % (1 << width):x}"


def _spelt(value: Any) -> str:
    if isinstance(value, Format):
        kind = "FIXED" if value.signed else "UFIXED"
        return f"`HW_{kind}({value.width}, {value.int_bits}, `HW_{value.rounding}, `HW_{value.overflow})"
    if isinstance(value, Words):
        return f'"{value.file}"'
    return f"1'b{value:d}" if isinstance(value, bool) else str(value)


def _check_protection(plan: Floorplan) -> None:
    lacking = [
        f"the {each.scheme.name} protection of {name!r}"
        for name, each in plan.storage.items()
        if type(each.scheme) not in _ROMS
    ]
    if isinstance(plan.model, Protected):
        lacking += [f"TMR of the computed words {name!r}" for name in plan.model.voted]
        lacking += [f"TMR of the nodes of {name!r}" for name in plan.model.replicas]
    if lacking:
        raise NoVerilog(f"there is no Verilog for {', or '.join(lacking)}")
