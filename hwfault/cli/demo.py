"""`hwfault demo`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hwfault.cli.options import Json, Overwrite, Workers
from hwfault.cli.review_request import ComparedFormats, Request, Work


def demo(
    *,
    output: Annotated[Path, Parameter(alias="-o")] = Path("demo-out"),
    precision: str = "ap_fixed<16,6>",
    overwrite: Overwrite = False,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Train a digits classifier with and without fault injection, build a memory, and review all three.

    Args:
        output: A folder for the models and their review.
        precision: The networks' model-wide format.
    """
    from fpga_models.arithmetic.format import Format
    from hwfault.reviews.examples import DATA, MISSION, MODELS, write_examples
    from hwfault.reviews.head_start import compiling_ahead

    Format.parse(precision)
    request = Request(
        models=tuple(output / each for each in MODELS),
        data=str(output / DATA),
        mission=output / MISSION,
        output=output,
        work=Work(bits=[4, 6, 8, 10, 12], effort=0.04),
        formats=ComparedFormats(precision=[precision]),
    )
    with compiling_ahead() as wait:
        print("Training two networks and building a memory, to review on a made-up mission.", file=sys.stderr)
        write_examples(output, overwrite=overwrite)
        wait()
        request.run(overwrite=overwrite, workers=workers, as_json=as_json)
