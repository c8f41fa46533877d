"""The .hwf file: a NumPy archive of plain arrays, one of which is a JSON header. docs/files.md describes it."""

import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.errors import InputError
from fpga_models.network.graph import Network
from fpga_models.network.layers.convolution import Conv
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.limiters import Clip, LeakyReLU, Quantiser, Sign
from fpga_models.network.layers.pointwise import BatchNorm, Elementwise, PiecewiseSigmoid, ReLU, Sigmoid, Tanh
from fpga_models.network.layers.softmax import Softmax
from fpga_models.network.layers.windows import Add, AveragePool, Concat, MaxPool
from fpga_models.network.program import Layout
from hwfault.importers.files import MALFORMED, FilePath, reading
from hwfault.importers.graph import FloatGraph, FloatLayer
from hwfault.importers.limits import check_count
from hwfault.importers.numpy_files import numpy_file
from hwfault.importers.types import typed_network

SUFFIX, NETWORK, HARDENED = ".hwf", "network", "hardened model"
FORMAT_VERSION = 1
_DAMAGED = "not a complete .hwf file; it may be truncated or of another format, so save the model again"
_ZIP_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, SyntaxError, TokenError

_KINDS = {
    kind.__name__: kind
    for kind in (
        *(Dense, Conv, BatchNorm, Elementwise, MaxPool, AveragePool, Add, Concat),
        *(ReLU, LeakyReLU, Clip, Quantiser, Sign, Sigmoid, PiecewiseSigmoid, Tanh, Softmax),
    )
}


def with_version(fields: Mapping[str, Any]) -> str:
    """JSON text that `versioned` reads."""
    return json.dumps({"format_version": FORMAT_VERSION, **fields})


def versioned(text: str) -> dict[str, Any]:
    """The fields of a header, unless a later format wrote it."""
    fields: dict[str, Any] = json.loads(text)
    if (version := fields["format_version"]) > FORMAT_VERSION:
        raise InputError(f"it has format version {version}, from a newer hwfault; upgrade to read it")
    return fields


def write_archive(path: Path, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Writes a model of some `kind`."""
    with open(path, "wb") as file:
        np.savez_compressed(file, header=with_version({"kind": kind, **header}), **arrays)


class Contents(NamedTuple):
    """What a model file holds, and whether that has protected words. Only .hwf files hold anything but a network."""

    kind: str
    hardened: bool


def contents_of(path: FilePath) -> Contents:
    """Reads no more than the header."""
    if Path(path).suffix.lower() != SUFFIX:
        return Contents(NETWORK, hardened=False)
    with reading(path, _DAMAGED, *MALFORMED, *_ZIP_DAMAGE):
        _declared_bytes(path)
    with numpy_file(path, _DAMAGED) as arrays:
        header = versioned(arrays["header"].item())
        return Contents(str(header.get("holds", header["kind"])), header["kind"] == HARDENED)


def kind_of(path: FilePath) -> str:
    """What a model file holds, hardened or not."""
    return contents_of(path).kind


@contextmanager
def open_archive(path: FilePath, kind: str) -> Iterator[tuple[dict[str, Any], Mapping[str, NDArray[Any]]]]:
    """The header and the arrays of a model of this `kind`. A failure to use them inside is reported as damage."""
    with numpy_file(path, _DAMAGED) as arrays:
        header = versioned(arrays["header"].item())
        if header["kind"] != kind:
            raise InputError(f"it holds a {header['kind']}, and a {kind} is needed here")
        if kind in (NETWORK, HARDENED):
            check_count("bytes", _declared_bytes(path))
        yield header, arrays


def write_graph(graph: FloatGraph, path: Path) -> None:
    """Writes a network."""
    layers, arrays = [], dict[str, Any]()
    for n, layer in enumerate(graph.layers):
        tables = {key: value for key, value in layer.structure.items() if isinstance(value, np.ndarray)}
        plain = {key: value for key, value in layer.structure.items() if key not in tables}
        described = {
            "kind": layer.kind.__name__,
            "reals": list(layer.reals),
            "structure": plain,
            "tables": list(tables),
        }
        layers.append(vars(layer) | described)
        arrays |= {f"{n}.{key}": values for key, values in (layer.reals | tables).items()}
    first = {"input_size": graph.input_size, "input_layout": graph.input_layout, "clips_input": graph.clips_input}
    write_archive(path, NETWORK, {**first, "layers": layers, **graph.annotations()}, arrays)


def read_network(path: FilePath) -> tuple[FloatGraph, Network]:
    """Reads a network: its layers, and what they make in the file's own formats."""
    with open_archive(path, NETWORK) as (header, arrays):
        layers = [
            FloatLayer(
                _KINDS[each["kind"]],
                each["name"],
                tuple(each["sources"]),
                {role: arrays[f"{n}.{role}"] for role in each["reals"]},
                each["structure"] | {key: arrays[f"{n}.{key}"] for key in each.get("tables", ())},
            )
            for n, each in enumerate(header["layers"])
        ]
        graph = FloatGraph(header["input_size"], layers, clips_input=header.get("clips_input", False))
        if layout := header.get("input_layout"):
            graph.input_layout = Layout(tuple(layout[0]), layout[1])
        graph.annotate(header)
        # Only building the network shows whether the parts fit together.
        network = typed_network(graph)
        check_count("words in all layers", sum(each.size for each in network.signals.values()))
        return graph, network


def _declared_bytes(path: FilePath) -> int:
    """The unpacked size. NumPy takes the memory that an array's header asks for, so none may ask for more."""
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as file:
                np.lib.format.read_magic(file)
                shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            if math.prod(shape) * dtype.itemsize > member.file_size:
                raise InputError(_DAMAGED)
        return sum(member.file_size for member in archive.infolist())
