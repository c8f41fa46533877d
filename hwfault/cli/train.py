"""`hwfault train`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hwfault.cli.learning import Learning, Learnt, Task
from hwfault.cli.options import Data, Formats, Json, OptionalModel, Overwrite
from hwfault.cli.reading import Reading


def train(
    model: OptionalModel = None,
    /,
    *,
    data: Data,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    plot: Path | None = None,
    overwrite: Overwrite = False,
    task: Task = None,
    learning: Learnt = Learning(),
    formats: Formats = Formats(),
    reading: Reading = Reading(),
    as_json: Json = False,
) -> None:
    """Train a network that tolerates faults, or go on training MODEL, in float or in fixed point.

    Args:
        output: A .hwf or .onnx file for the network. The same command resumes an unfinished training.
        plot: A .png file for the course of the training. By default, beside the output.
    """
    from hwfault.cli.loading import note_unused_precision
    from hwfault.cli.output import progress_display, show
    from hwfault.exporters.model import check_model_file
    from hwfault.importers.model import read_model
    from hwfault.reports.export import save_picture
    from hwfault.reports.training import training_report
    from hwfault.results.folder import check_output_file, staging
    from hwfault.training.trainer import Trainer

    if model:
        note_unused_precision(read_model(model), formats)
    with progress_display("steps", "Training") as progress:
        settings = learning.settings(model, formats, task)
        trainer = Trainer(*reading.load(data), **settings, checkpoints=output and output.parent, progress=progress)
        place = output and check_model_file(trainer.graph, output, overwrite=overwrite)
        plot = plot or (output and output.with_name(f"{output.name}.png"))
        picture = plot and check_output_file(plot, ".png", overwrite=overwrite)
        for path in filter(None, (place, picture)):
            with staging(path.parent):  # A folder that cannot be written is refused before the work, not after it.
                pass
        fit = trainer.fit()
    if output:
        fit.save(output, overwrite=overwrite)
    summary = fit.summary()
    show(summary, training_report(summary), as_json=as_json)
    if picture:
        save_picture(fit.plot(), picture)
    saved = " and ".join(map(str, filter(None, (output, plot))))
    print(f"Wrote {saved}" if output else "The network was not saved; name a file with -o.", file=sys.stderr)
