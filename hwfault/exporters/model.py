"""`save`: a model to a file that `load` reads back bit for bit."""

from pathlib import Path
from typing import Any

from fpga_models.errors import InputError
from fpga_models.network.graph import Network
from fpga_models.protection.protected import Protected, bare
from hwfault.importers.files import FilePath
from hwfault.importers.graph import FloatGraph
from hwfault.importers.hardened import write_hardened
from hwfault.importers.hwf import SUFFIX, write_graph
from hwfault.importers.model import read_model
from hwfault.importers.types import typed_network
from hwfault.results.folder import check_output_file, staging


def save(model: Any, path: FilePath, *, overwrite: bool = False) -> None:
    """Writes a network with its formats, as .hwf or .onnx by its ending; a memory or protected model, as .hwf."""
    if isinstance(model, Network):
        save_graph(FloatGraph.of(model), path, overwrite=overwrite)
        return
    from hwfault.memory.files import write_memory
    from hwfault.memory.model import AssociativeMemory
    from hwfault.memory.nonlinear import NonlinearMemory

    if not isinstance(bare(model), Network | AssociativeMemory | NonlinearMemory):
        raise InputError(
            f"cannot save a {type(bare(model)).__name__}; give a network or a memory, or call a fit's .save(path)"
        )
    place = check_output_file(Path(path), SUFFIX, overwrite=overwrite)
    with staging(place.parent) as scratch:
        if isinstance(model, Protected):
            write_hardened(model, scratch / place.name, save)
        else:
            write_memory(model, scratch / place.name)


def check_model_file(graph: FloatGraph, path: FilePath, *, overwrite: bool) -> Path:
    """The file that `path` leads to, if a graph of these layers may be written there."""
    place = check_output_file(Path(path), SUFFIX, ".onnx", overwrite=overwrite)
    if Path(path).suffix.lower() != SUFFIX:
        from hwfault.exporters.onnx_file import check_operators

        check_operators(graph)
    return place


def save_graph(graph: FloatGraph, path: FilePath, *, overwrite: bool) -> None:
    """Writes a graph that has a format, or a fallback, for every word."""
    place = check_model_file(graph, path, overwrite=overwrite)
    with staging(place.parent) as scratch:
        written = scratch / Path(path).name
        if written.suffix.lower() == SUFFIX:
            write_graph(graph, written)
        else:
            from hwfault.exporters.onnx_file import write_onnx

            write_onnx(graph, written)
            if typed_network(read_model(written)).fingerprint != typed_network(graph).fingerprint:
                raise InputError("ONNX cannot hold this network's batch-norm constants bit for bit; save it as .hwf")
        written.rename(scratch / place.name)
