"""`hwfault memory recall`."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from hwfault.cli.memory.options import Memory, Precision, Querying, Recalling, TypesFile, load_memory
from hwfault.cli.options import At, Json, Overwrite, Workers, given, refuse
from hwfault.cli.reading import Reading


def recall(
    memory: Memory,
    /,
    *,
    data: str | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    overwrite: Overwrite = False,
    at: At = None,
    seed: int = 0,
    confidence: float = 0.95,
    precision: Precision = None,
    types: TypesFile = None,
    workers: Workers = None,
    querying: Querying = Querying(),
    recalling: Recalling = Recalling(),
    reading: Reading = Reading(),
    as_json: Json = False,
) -> None:
    """Recall noisy patterns, and give the error rates.

    Args:
        data: Queries, a row each, and in an .npz's y their stored patterns if known. By default they are drawn.
        output: An .npz file for the recalled patterns, as y, and the rounds that each took.
        seed: Of the queries and the neurons' noise.
        confidence: Of the intervals.
    """
    import numpy as np

    from fpga_models.protection.protected import bare, protect_like
    from hwfault.cli.output import progress_display, show
    from hwfault.faults.spelling import listed_faults
    from hwfault.memory.model import AssociativeMemory
    from hwfault.reports.export import save_arrays
    from hwfault.reports.memory import recall_report
    from hwfault.reports.summary import header
    from hwfault.results.folder import check_output_file
    from hwfault.statistics.stopping import check_confidence

    check_confidence(confidence)
    path = output and check_output_file(output, ".npz", overwrite=overwrite)
    model, options = load_memory(memory, precision, types, hardened=True), dict[str, Any]()
    loaded, model = model, bare(model)
    if isinstance(model, AssociativeMemory):
        hardware = protect_like(loaded, model := model.with_settings(**given(recalling)))
        faults = listed_faults(at or (), hardware)
        options = {"faults": faults if hardware is model else hardware.passing(faults), "workers": workers}
    else:
        unused = given(recalling) | {"at": at, "workers": workers, "startup": querying.startup}
        options = given({"rounds": unused.pop("rounds", None)})
        refuse(unused, "has no meaning for a non-linear memory")
    queries = querying.make(model, data, reading, seed)
    with progress_display("queries", "Recalling") as progress:
        result = model.recall(queries, progress=progress, **options)
    description = model.summary()
    summary = header() | {
        "memory": description,
        "recall": description.get("rule", {}) | querying.described(model, data) | result.test,
        "faults": list(at or ()),
        "queries": len(result.states),
        "changed": int(np.any(result.states != np.atleast_2d(queries.x), axis=1).sum()),
        "overflows": result.overflows,
        "confidence": confidence,
        **({} if result.stored is None else result.rates(confidence).summary()),
    }
    if path:
        save_arrays({"y": result.states, "rounds": result.rounds}, path)
    show(summary, recall_report(summary), as_json=as_json)
