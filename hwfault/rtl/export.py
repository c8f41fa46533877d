"""`export_rtl`: a model's memory files, test vectors, faults and Verilog."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

import hwfault
from fpga_models.arithmetic.format import Codes
from fpga_models.errors import InputError, one_or_more, whole_number
from fpga_models.memory.datapath import MemoryDatapath
from fpga_models.network.graph import Network
from fpga_models.protection.protected import bare
from hwfault.campaigns.experiment import Progress
from hwfault.importers.files import FilePath
from hwfault.results.folder import staging
from hwfault.rtl.floorplan import Floorplan, Point
from hwfault.rtl.manifest import FORMAT_VERSION, MANIFEST, VECTORS, Export, FaultPoint, Port, WordFile
from hwfault.rtl.memory import memory_subject
from hwfault.rtl.memory_files import Words, digest
from hwfault.rtl.netlist import INDEX_WIDTH, NoVerilog
from hwfault.rtl.network import network_subject
from hwfault.rtl.subject import Subject
from hwfault.rtl.trials import Trial, Trials

_FIELD_WIDTH = 64  # of a fault's point, word and masks


def export_rtl(
    model: Any,
    x: Any,
    folder: FilePath,
    *,
    inputs: int = 200,
    faults: int = 200,
    inputs_per_trial: int = 2,
    at: str | Iterable[str | Iterable[str]] = (),
    cluster: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Export:
    """Writes what it takes to check a network or a memory, hardened or not, in an HDL simulator.

    A model that the Verilog library cannot build still gets its memory files and vectors; `no_design` says why.

    Args:
        x: Real inputs. For a memory, its `queries(...)`, or None to draw some.
        inputs: The most rows of `x` to take, from the first.
        faults: The number of trials to draw. Each has a fault of some kind at some site, and every fifth has three.
        inputs_per_trial: Each trial runs on so many inputs, and first on those whose outputs it changes.
        at: Further trials, which come first: each a fault such as "flip@fc1.weight[3,11]:14", or a list of them.
        cluster: Of a memory, the one to build. By default, 0.
        overwrite: Replace an earlier export, and any files with the names of this one's. Others always stay.
    """
    listed = [one_or_more(each) for each in one_or_more(at)]
    if not all(names and all(isinstance(name, str) for name in names) for names in listed):
        raise InputError("at takes faults as text, such as 'flip@fc1.weight[3,11]:14', or lists of such text")
    faults, seed = whole_number("faults", faults, least=0 if listed else 1), whole_number("seed", seed, least=0)
    plan, subject = _prepare(model, x, whole_number("inputs", inputs, least=1), cluster, seed)
    inputs_per_trial = min(whole_number("inputs_per_trial", inputs_per_trial, least=1), len(subject.inputs))
    _check_free(folder := Path(folder), [MANIFEST], overwrite)

    clean = subject.respond(np.arange(len(subject.inputs)), [])
    maker, trials = Trials(plan, subject, clean, inputs_per_trial, seed), list[Trial]()
    for trial in itertools.chain(map(maker.listed, listed), maker.drawn(faults)):
        trials.append(trial)
        if progress:
            progress(len(trials), len(listed) + faults)

    most_faults = max(len(each.faults) for each in trials)
    memories = [each.memory for each in plan.points if each.memory]
    words = [*memories, *subject.tables, *_vectors(plan, subject, clean, trials, most_faults), *subject.vectors]
    try:
        netlist = subject.netlist()
        sizes = {
            "INPUT_WORDS": subject.inputs.shape[1],
            "INPUT_WIDTH": subject.input_format.width,
            "OUTPUT_WORDS": clean.shape[1],
            "OUTPUT_WIDTH": subject.output_format.width,
            "INPUTS": len(clean),
            "TRIALS": len(trials),
            "INPUTS_PER_TRIAL": inputs_per_trial,
            "FAULTS_PER_TRIAL": most_faults,
            "POINTS": len(plan.points),
            "MOST_CLOCKS": min(2 * netlist.clocks, 1 << 30),
        }
        sources, no_design, clocks = netlist.sources(sizes | dict(subject.sizes)), None, netlist.clocks
        words += netlist.tables
    except NoVerilog as reason:
        sources, no_design, clocks = {}, str(reason), 0

    export = Export(
        format_version=FORMAT_VERSION,
        hwfault_version=hwfault.__version__,
        fingerprint=model.fingerprint,
        subject=subject.description,
        no_design=no_design,
        input=Port(words=subject.inputs.shape[1], format=str(subject.input_format)),
        output=Port(words=clean.shape[1], format=str(subject.output_format)),
        inputs=len(clean),
        inputs_per_trial=inputs_per_trial,
        faults_per_trial=most_faults,
        changing=sum(not np.array_equal(each.outputs, clean[each.rows]) for each in trials),
        seed=seed,
        clocks=clocks,
        layers={site.layer: plan.identifier(site.layer) for site in bare(model).sites.values()},
        points=list(map(_described, plan.points)),
        trials=[list(each.names) for each in trials],
        mem_files={
            each.file: WordFile(words=each.bits.size, width=each.width, sha256=digest(each.bits)) for each in words
        },
        other_files=[*(f"{each.stem}.{ending}" for each in memories for ending in ("coe", "mif")), *sources],
    )
    _check_free(folder, export.files, overwrite)
    _write(folder, export, words, memories, sources)
    return export


def check_buildable(model: Any, x: Any, *, inputs: int) -> None:
    """Refuses a model whose export would have no design, and writes nothing."""
    try:
        _prepare(model, x, inputs, None, 0)[1].netlist()
    except NoVerilog as reason:
        raise InputError(f"its RTL cannot be checked: {reason}; leave out --rtl (rtl=True)") from None


def _prepare(model: Any, x: Any, inputs: int, cluster: int | None, seed: int) -> tuple[Floorplan, Subject]:
    inner = bare(model)
    if not isinstance(inner, Network | MemoryDatapath):
        raise InputError(
            f"a {type(inner).__name__} cannot be exported; give a fixed-point network or memory, or a fit's .network"
        )
    plan = Floorplan(model)
    if isinstance(inner, MemoryDatapath):
        queries = bare(model).queries(inputs, seed=seed) if x is None else x
        return plan, memory_subject(plan, model.encode(queries)[0][:inputs], cluster)
    if cluster is not None:
        raise InputError("a cluster is part of a memory, and this is a network; leave it out")
    if x is None:
        raise InputError("a network needs inputs for its vectors; give some as x")
    return plan, network_subject(plan, model.encode(x)[0][:inputs])


def _vectors(plan: Floorplan, subject: Subject, clean: Codes, trials: Sequence[Trial], most_faults: int) -> list[Words]:
    masks = np.zeros((len(trials), most_faults, 4), np.uint64)
    for own, trial in zip(masks, trials, strict=True):
        own[: len(trial.faults)] = np.array(plan.masks(trial.faults), np.uint64)
    output_width = subject.output_format.width
    contents = (
        (subject.input_format.width, subject.inputs),
        (output_width, clean),
        (_FIELD_WIDTH, masks.reshape(-1, 4)),
        (INDEX_WIDTH, [each.rows for each in trials]),
        (output_width, np.concatenate([each.outputs for each in trials])),
    )
    return [Words.of(stem, *content) for stem, content in zip(VECTORS, contents, strict=True)]


def _described(point: Point) -> FaultPoint:
    site, on_operand = point.target
    return FaultPoint(
        point=point.number,
        site=site.name,
        on_operand=on_operand,
        shape=list(map(int, site.shape)),
        format=str(point.target.format),
        file=point.memory.file if point.memory else None,
    )


def _check_free(folder: Path, names: Iterable[str], overwrite: bool) -> None:
    for name in names:
        if (folder / name).exists() and not overwrite:
            raise InputError(
                f"{folder} holds {name} already; choose another folder, or replace it with --overwrite (overwrite=True)"
            )


def _write(
    folder: Path, export: Export, words: Iterable[Words], memories: Iterable[Words], sources: Mapping[str, str]
) -> None:
    with staging(folder) as scratch:
        for each in words:
            each.write_mem(scratch)
        for each in memories:
            each.write_for_vendors(scratch)
        for name, text in (*sources.items(), (MANIFEST, export.model_dump_json(indent=1) + "\n")):
            (scratch / name).write_text(text, "utf-8", newline="\n")
        # An earlier export goes whole, so that none of its files can pass for one of this model's.
        with suppress(InputError):
            for name in Export.read(folder).files:
                (folder / name).unlink(missing_ok=True)
