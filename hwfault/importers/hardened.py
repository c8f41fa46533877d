"""A hardened model's .hwf file: each site's scheme, around the whole file of the model that it protects.

It is a kind of its own, so that no reader can take the model and overlook the protection.
"""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fpga_models.protection.nodes import Nodes
from fpga_models.protection.protected import Protected, protect
from fpga_models.protection.schemes import SCHEMES, Scheme, Tmr
from hwfault.importers.files import FilePath
from hwfault.importers.hwf import HARDENED, SUFFIX, kind_of, open_archive, write_archive


def write_hardened(model: Protected, path: Path, save_inner: Callable[[Any, Path], None]) -> None:
    """Writes the model, with `save_inner` for what it protects."""
    save_inner(model.inner, path)
    header = {"holds": kind_of(path), "schemes": [[name, each.name] for name, each in model.plan.items()]}
    masks = {
        f"{n}.bits": each.chosen(model.sites[name]).reshape(*model.sites[name].shape, -1)
        for n, (name, each) in enumerate(model.schemes.items())
        if isinstance(each, Tmr)
    }
    nodes = {f"{n}.nodes": each.numbers for n, each in enumerate(model.plan.values()) if isinstance(each, Nodes)}
    write_archive(path, HARDENED, header, {"model": np.frombuffer(path.read_bytes(), np.uint8), **masks, **nodes})


def read_hardened(path: FilePath, load_inner: Callable[[Path], Any]) -> Protected:
    """Reverses `write_hardened`."""
    with open_archive(path, HARDENED) as (header, arrays), tempfile.TemporaryDirectory() as scratch:
        (inner := Path(scratch, f"model{SUFFIX}")).write_bytes(arrays["model"].tobytes())
        schemes = {name: _scheme(kind, arrays, n) for n, (name, kind) in enumerate(header["schemes"])}
        return protect(load_inner(inner), schemes)


def _scheme(kind: str, arrays: Mapping[str, Any], number: int) -> Scheme | Nodes:
    if kind == Nodes.name:
        return Nodes(arrays[f"{number}.nodes"].tolist())
    return Tmr(arrays[f"{number}.bits"]) if kind == Tmr.name else SCHEMES[kind]()
