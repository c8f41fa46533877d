"""`hwfault run`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hwfault.cli.memory.recall import recall
from hwfault.cli.options import At, Decision, Formats, Json, Model, OptionalData, Overwrite, load_inputs, refuse


def run(
    model: Model,
    /,
    *,
    data: OptionalData = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    overwrite: Overwrite = False,
    trace: bool = False,
    at: At = None,
    formats: Formats = Formats(),
    decision: Decision = Decision(),
    as_json: Json = False,
) -> None:
    """Run a network bit-accurately, with no faults or with listed ones. A memory recalls, as in `memory recall`.

    Args:
        output: An .npz file for the outputs: values in y, codes in y_raw.
        trace: Save each layer's codes too, as raw_<layer>.
    """
    from fpga_models.errors import InputError
    from hwfault.campaigns.experiment import Judge, Settings
    from hwfault.campaigns.replay import replay_listed
    from hwfault.cli.output import show
    from hwfault.faults.spelling import listed_faults
    from hwfault.importers.hwf import NETWORK, kind_of
    from hwfault.reports.export import holds_outputs, save_outputs
    from hwfault.reports.fault_free import describe_run
    from hwfault.reports.summary import header
    from hwfault.reports.terminal import run_report
    from hwfault.results.folder import check_output_file

    if kind_of(model) != NETWORK:
        unused = vars(formats) | vars(decision) | {"trace": trace, "precision": None, "types": None}
        refuse(unused, "has no meaning for a memory")
        recall(
            model,
            data=data,
            output=output,
            overwrite=overwrite,
            at=at,
            precision=formats.precision,
            types=formats.types,
            as_json=as_json,
        )
        return
    if trace and output is None:
        raise InputError("--trace saves into the output file; name one with -o")
    if output and data and output.exists() and Path(data).exists() and output.samefile(data):
        raise InputError(f"the output {output} is this run's data; choose another name")
    path = output and check_output_file(output, ".npz", overwrite=overwrite or holds_outputs(output))
    network, dataset = load_inputs(model, data, formats, decision)
    judge = Judge(network, dataset.x, Settings(targets=dataset.targets, **decision.settings()))
    faults = listed_faults(at or (), network)
    summary = header() | describe_run(network, dataset, judge)
    if faults:
        summary["replay"] = replay_listed(judge, faults, None).summary()
    if path:
        save_outputs(network.run_raw(judge.stimuli, trace=trace, faults=faults), path)
    show(summary, run_report(summary), as_json=as_json)
