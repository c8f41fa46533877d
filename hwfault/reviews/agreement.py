"""A review's own co-simulation: the design is exported among the evidence, and run in an HDL simulator."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fpga_models.errors import InputError
from hwfault.reviews.bench import Bench
from hwfault.reviews.design import Design
from hwfault.rtl.cosim import Cosimulation, cosim
from hwfault.rtl.export import check_buildable, export_rtl
from hwfault.rtl.simulators import choose

STEPS = 2
_TRIALS, _FEWEST_TRIALS, _MOST_TRIALS = 200, 20, 2000  # and as many inputs with no fault


def check_possible(bench: Bench) -> None:
    """Refuses a design that has no Verilog, or a machine that has no simulator."""
    check_buildable(bench.design.model, bench.design.some(_size(bench)).x, inputs=_size(bench))
    choose(None, 0)


def run_cosimulation(bench: Bench) -> dict[str, Any]:
    """Returns its summary. An export in the folder may have been edited, so it is replaced."""
    size, model = _size(bench), bench.design.model
    with tempfile.TemporaryDirectory(prefix="hwfault-") as scratch:
        folder = (bench.folder or Path(scratch)) / "rtl"
        options: dict[str, Any] = {"inputs": size, "faults": size, "seed": bench.scope.seed, "overwrite": True}
        export_rtl(model, bench.design.some(size).x, folder, progress=bench.steps.within, **options)
        bench.steps.advance()
        result = cosim(folder, progress=bench.steps.within)
        bench.steps.advance()
    return _summary(result, ["hwfault", "cosim", str(folder)] if bench.folder else None)


def match_given(designs: Iterable[Design], given: Iterable[Cosimulation]) -> list[dict[str, Any] | None]:
    """For each design, the summary of a co-simulation that the user ran. Of several, one that disagrees counts."""
    runs, fingerprints = list(given), [each.model.fingerprint for each in designs]
    if not all(isinstance(each, Cosimulation) for each in runs):
        raise InputError("rtl takes True, or what hwfault.cosim returns")
    found = {each.fingerprint: _summary(each, None) for each in sorted(runs, key=lambda e: not e.agrees)}
    if found.keys() - fingerprints:
        raise InputError("a co-simulation is of another model than those under review; export this very one")
    return list(map(found.get, fingerprints))


def _summary(result: Cosimulation, rerun: list[str] | None) -> dict[str, Any]:
    scope = f"{result.inputs:,} inputs with no fault and {result.faults:,} fault trials, of which {result.changing:,}"
    sentences = [f"{result.subject} in {result.simulator}, on {scope} change an output: {result.count}"]
    sentences += [f"The first is {result.first}"] * bool(result.first)
    return result.summary() | {"text": ". ".join([*sentences, *result.problems]) + ".", "rerun": rerun}


def _size(bench: Bench) -> int:
    return min(max(round(_TRIALS * bench.scope.effort), _FEWEST_TRIALS), _MOST_TRIALS)
