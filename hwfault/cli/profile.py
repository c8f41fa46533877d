"""`hwfault profile`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hwfault.cli.options import Data, Decision, Formats, Json, Model, Overwrite
from hwfault.cli.reading import Reading


def profile(
    model: Model,
    /,
    *,
    data: Data,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    overwrite: Overwrite = False,
    formats: Formats = Formats(),
    reading: Reading = Reading(),
    as_json: Json = False,
) -> None:
    """Set the range of each parameter and result of the float model against its format.

    Args:
        output: A .png file for the plot.
    """
    from hwfault.cli.loading import load_inputs
    from hwfault.cli.output import show
    from hwfault.precision import ranges
    from hwfault.reports.export import save_picture
    from hwfault.reports.precision import profile_report
    from hwfault.reports.summary import header
    from hwfault.results.folder import check_output_file

    path = output and check_output_file(output, ".png", overwrite=overwrite)
    network, dataset = load_inputs(model, data, reading, formats, Decision())
    found = ranges.profile(network, dataset.x)
    summary = header() | found.summary()
    show(summary, profile_report(summary), as_json=as_json)
    if path and (picture := found.plot().get_figure(root=True)):
        save_picture(picture, path)
