"""`hwfault cosim`."""

import sys
from pathlib import Path
from typing import Literal

from hwfault.cli.options import Json


def cosim(
    folder: Path,
    /,
    *,
    simulator: Literal["icarus", "verilator"] | None = None,
    timeout: float = 600,
    as_json: Json = False,
) -> None:
    """Run an exported design in an HDL simulator, and compare every word with hwfault's.

    Args:
        folder: The one that export wrote. Its Verilog and C++ are compiled and run, so it must be one that you trust.
        simulator: By default, the quicker for this job of those that are installed.
        timeout: The most seconds for which the simulator may show no progress.
    """
    from hwfault.cli.output import progress_display, show
    from hwfault.rtl.cosim import cosim as simulate
    from hwfault.rtl.report import cosim_report

    with progress_display("runs", "Simulating") as progress:
        result = simulate(folder, simulator=simulator, timeout=timeout, progress=progress)
    show(result.summary(), cosim_report(result), as_json=as_json)
    if not result.agrees:
        sys.exit(1)
