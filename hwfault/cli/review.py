"""`hwfault review`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hwfault.cli.memory.options import Querying, Recalling
from hwfault.cli.options import Decision, Json, OptionalData, Overwrite, Workers
from hwfault.cli.reading import Reading
from hwfault.cli.review_request import ComparedFormats, Request, Work


def review(
    *models: Annotated[Path, Parameter(name="MODEL", help="One or more ONNX, QONNX, Keras or .hwf files.")],
    data: OptionalData = None,
    mission: Path | None = None,
    output: Annotated[Path, Parameter(alias="-o")] = Path("review"),
    overwrite: Overwrite = False,
    rtl: bool = False,
    work: Work = Work(),
    confidence: float | None = None,
    workers: Workers = None,
    formats: ComparedFormats = ComparedFormats(),
    decision: Decision = Decision(),
    reading: Reading = Reading(),
    querying: Querying = Querying(),
    recalling: Recalling = Recalling(),
    as_json: Json = False,
) -> None:
    """Write the document for a hardware design review, of one design or of several side by side.

    The exit status is 0 only if every design passes, or if there is no limit to meet and no RTL disagrees.

    Args:
        mission: A TOML file of upset rates and the limit; `hwfault mission` prints one. Without it, no verdict.
        output: A folder for review.html, .json and .csv. The same command resumes what it holds.
        rtl: Also export each design and co-simulate it, in Icarus Verilog or Verilator. One that disagrees fails.
        confidence: Of the intervals and bounds. By default, 0.95.
    """
    request = Request(
        models, data, mission, output, work, formats, rtl, confidence, decision, reading, querying, recalling
    )
    if request.run(overwrite=overwrite, workers=workers, as_json=as_json).verdict not in (None, "PASS"):
        sys.exit(1)
