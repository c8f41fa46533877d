"""Icarus Verilog and Verilator, as programs on PATH."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fpga_models.errors import InputError, one_of
from hwfault.rtl.netlist import CLOCK, TESTBENCH

_TOP = TESTBENCH.removesuffix(".v")
_OPTIONS = "-y", ".", "-I.", f"-DHWFAULT_FAULTS={_TOP}"  # -y finds any modules that a user has added
# Beyond these numbers of clocks, compiling with Verilator repays its time, and then optimising does.
_ICARUS_CLOCKS, _UNOPTIMISED_CLOCKS = 500_000, 30_000_000
_SECONDS_BETWEEN_LOOKS = 0.02


class Stopped(Exception):
    """A simulator failed, or fell silent."""


class Simulator(NamedTuple):
    """The `programs` that it needs, and the Debian `packages` that hold them."""

    name: str
    programs: tuple[str, ...]
    packages: str
    version_option: str

    @property
    def installed(self) -> bool:
        return all(map(shutil.which, self.programs))

    def describe(self) -> str:
        """Its name and version."""
        command = [self.programs[0], self.version_option]
        found = re.search(r"\d+\.\d+", subprocess.run(command, capture_output=True, text=True, errors="replace").stdout)
        return f"{self.name} {found[0] if found else 'of unknown version'}"

    def commands(self, modules: Sequence[str], clocks: int) -> tuple[list[str], list[str]]:
        """Those that build and run the testbench in the current folder, for a job of so many clocks."""
        if self is ICARUS:
            return ["iverilog", "-s", _TOP, "-o", _TOP, *_OPTIONS, *modules], ["vvp", "-n", _TOP, "+progress"]
        level = "-O2" if clocks > _UNOPTIMISED_CLOCKS else "-Og"
        build = [
            "verilator",
            "--top-module",
            _TOP,
            "--cc",
            "--exe",
            "--build",
            "-Wno-fatal",
            *_OPTIONS,
            *modules,
            CLOCK,
        ]
        build += "-MAKEFLAGS", f"OPT_FAST={level} OPT_GLOBAL=-O0"
        # Verilator has no X. Random bits in its place make a design that depends on one fail.
        unknowns, randomly = ["--x-assign", "unique"], ["+verilator+rand+reset+2", "+verilator+seed+1"]
        return [*build, *unknowns], [f"obj_dir/V{_TOP}", "+progress", *randomly]


ICARUS = Simulator("Icarus Verilog", ("iverilog", "vvp"), "iverilog", "-V")
VERILATOR = Simulator("Verilator", ("verilator", "make", "g++"), "verilator make g++", "--version")
SIMULATORS = {"icarus": ICARUS, "verilator": VERILATOR}


def choose(name: str | None, clocks: int) -> Simulator:
    """The simulator of that name; or else of those that are installed, the quicker for so many clocks."""
    if name is not None:
        wanted = [SIMULATORS[one_of("simulator", name, SIMULATORS)]]
    else:
        wanted = [ICARUS, VERILATOR] if clocks <= _ICARUS_CLOCKS else [VERILATOR, ICARUS]
    for each in wanted:
        if each.installed:
            return each
    missing = ", ".join(program for each in wanted for program in each.programs if not shutil.which(program))
    packages = " ".join(each.packages for each in wanted)
    raise InputError(f"cannot find {missing} on PATH; on Debian or Ubuntu, run: sudo apt-get install {packages}")


def run(
    command: Sequence[str], folder: Path, timeout: float, watch: Callable[[str], None] | None = None
) -> tuple[str, float]:
    """Runs a command, and gives `watch` its output as that comes. Returns the output, and the CPU seconds."""
    pieces, heard, before = list[str](), time.monotonic(), _seconds_of_children()
    with tempfile.NamedTemporaryFile(dir=folder) as log, open(log.name, errors="replace") as output:
        # In a session of its own, the compilers that it starts can be stopped with it.
        process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
        try:
            while process.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_SECONDS_BETWEEN_LOOKS)
                if text := output.read():
                    pieces.append(text)
                    heard = time.monotonic()
                    if watch:
                        watch(text)
                elif process.returncode is None and time.monotonic() - heard > timeout:
                    raise Stopped(f"{command[0]} was stopped after {timeout:g} s without progress; see --timeout")
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
    if process.returncode:
        lines = "".join(pieces).splitlines()
        shown = [line for line in lines if re.search("error|fatal|\\*\\*\\*", line, re.IGNORECASE)][:5] or lines[-5:]
        raise Stopped("\n  ".join([f"{command[0]} ended with status {process.returncode}", *shown]))
    return "".join(pieces), _seconds_of_children() - before


def _seconds_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system
