"""`hwfault run`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hwfault.cli.memory.recall import recall
from hwfault.cli.options import At, Decision, Formats, Json, Model, OptionalData, Overwrite, refuse
from hwfault.cli.reading import Reading


def run(
    model: Model,
    /,
    *,
    data: OptionalData = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    overwrite: Overwrite = False,
    trace: bool = False,
    against: Path | None = None,
    at: At = None,
    formats: Formats = Formats(),
    decision: Decision = Decision(),
    reading: Reading = Reading(),
    as_json: Json = False,
) -> None:
    """Run a network bit-accurately, with no faults or with listed ones. A memory recalls, as in `memory recall`.

    Args:
        output: An .npz file for the outputs: values in y, codes in y_raw.
        trace: Save each layer's codes too, as raw_<layer>.
        against: hls4ml's csim_results.log, its folder of layer logs, or an .npz trace. If any word differs from this
            run's, the first one is named and the exit status is 1.
    """
    from fpga_models.errors import InputError
    from fpga_models.network.graph import Output
    from hwfault.campaigns.against import check_against
    from hwfault.campaigns.experiment import Judge, Settings
    from hwfault.campaigns.replay import replay_listed
    from hwfault.cli.loading import load_inputs
    from hwfault.cli.output import show
    from hwfault.faults.spelling import listed_faults
    from hwfault.importers.hwf import NETWORK, kind_of
    from hwfault.reports.agreement import agreement_report
    from hwfault.reports.export import holds_outputs, save_outputs
    from hwfault.reports.fault_free import describe_run
    from hwfault.reports.summary import header
    from hwfault.reports.terminal import run_report
    from hwfault.results.folder import check_output_file

    if kind_of(model) != NETWORK:
        unused = vars(formats) | vars(decision) | {"trace": trace, "against": against, "precision": None, "types": None}
        refuse(unused, "has no meaning for a memory")
        recall(
            model,
            data=data,
            reading=reading,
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
    for role, source in {"data": data, "label file": reading.label_file, "--against file": against}.items():
        if output and source and output.exists() and Path(source).exists() and output.samefile(source):
            raise InputError(f"the output {output} is this run's {role}; choose another name")
    path = output and check_output_file(output, ".npz", overwrite=overwrite or holds_outputs(output))
    network, dataset = load_inputs(model, data, reading, formats, decision)
    judge = Judge(network, dataset.x, Settings(targets=dataset.targets, **decision.settings()))
    faults = listed_faults(at or (), network)
    summary = header() | describe_run(network, dataset, judge)
    if faults:
        summary["replay"] = replay_listed(judge, faults, None).summary()
    report, agrees = list(run_report(summary)), True
    if against:
        agreement = check_against(network, dataset.x, against, faults=faults)
        summary["against"], agrees = agreement.summary(), agreement.agrees
        report += agreement_report(agreement)
    if path:
        clean = Output(judge.clean, network.output_format, judge.overflows)
        save_outputs(network.run_raw(judge.stimuli, trace=trace, faults=faults) if trace or faults else clean, path)
    show(summary, report, as_json=as_json)
    if not agrees:
        sys.exit(1)
