"""`hwfault memory learn`."""

import sys
import warnings
from dataclasses import dataclass
from typing import Any, Literal

from cyclopts import Parameter

from hwfault.cli.memory.build import save_and_show
from hwfault.cli.memory.options import MemoryFile, Precision, Recalling, TypesFile
from hwfault.cli.options import Json, Overwrite, Workers, given, refuse
from hwfault.cli.reading import Reading


@Parameter(name="*", group="A non-linear memory")
@dataclass(frozen=True, kw_only=True)
class Curved:
    """How a non-linear memory learns.

    Attributes:
        hidden: Its hidden units. By default, 8 per input.
        training_steps: Steps of gradient descent on both layers, after the second is solved for. By default, 20.
        sparsity: The penalty on small weights of the first layer. By default, 0.
        constraint: What rules out outputs that ignore the input: jacobian (the default), or unit rows.
    """

    hidden: int | None = None
    training_steps: int | None = None
    sparsity: float | None = None
    constraint: Literal["jacobian", "unit"] | None = None


def learn(
    *,
    data: str,
    output: MemoryFile,
    constraints: int | None = None,
    cluster_size: int | None = None,
    layers: int | None = None,
    levels: int | None = None,
    seed: int | None = None,
    nonlinear: bool = False,
    precision: Precision = None,
    types: TypesFile = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    curved: Curved = Curved(),
    recalling: Recalling = Recalling(),
    reading: Reading = Reading(),
    as_json: Json = False,
) -> None:
    """Learn a memory from your own patterns, or from the 8x8 patches of images.

    Args:
        data: A row of symbols per pattern; or images, as (count, height, width) or with 3 colours last.
        constraints: To try per cluster, 20 by default; for images, 32 in all; for a non-linear memory, its outputs.
        cluster_size: By default 40, or twice the patterns' rank.
        layers: The clusters that each neuron is in. By default, 5.
        levels: The number of values of a symbol. By default 8, or as many as the patterns have.
        seed: By default, 0.
        nonlinear: Learn non-linear minor components of real patterns instead. --precision is then of hidden units.
    """
    from hwfault.cli.output import progress_display
    from hwfault.memory.model import AssociativeMemory
    from hwfault.memory.nonlinear import NonlinearMemory
    from hwfault.results.folder import check_output_file

    check_output_file(output, ".hwf", overwrite=overwrite)
    (x, targets), common = reading.load(data), given({"constraints": constraints, "seed": seed})
    clustering = given({"cluster_size": cluster_size, "layers": layers, "workers": workers})
    linear = given({"levels": levels, "types": types}) | given(recalling)
    if not nonlinear:
        refuse(curved, "needs --nonlinear")
    if targets is not None:
        print("note: a memory stores only the data's x; its labels are not used", file=sys.stderr)
    memory: Any
    with progress_display("steps" if nonlinear else "clusters", "Learning") as progress:
        if nonlinear:
            refuse(clustering | linear, "has no meaning for a non-linear memory")
            training = {"steps" if name == "training_steps" else name: each for name, each in given(curved).items()}
            memory = NonlinearMemory.learn(x, progress=progress, **common, **training).with_formats(precision)
        elif x.ndim > 2:
            refuse(clustering, "has no meaning for images")
            with warnings.catch_warnings(action="ignore"):
                memory = AssociativeMemory.learn_images(x, precision=precision, **common, **linear)
        else:
            memory = AssociativeMemory.learn(
                x, precision=precision, progress=progress, **common, **clustering, **linear
            )
    save_and_show(memory, output, overwrite=overwrite, as_json=as_json)
    if warning := memory.summary().get("notes", {}).get("warning"):
        print(f"warning: {warning}", file=sys.stderr)
