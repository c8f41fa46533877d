"""A hardened model's .hwf file: each site's scheme, around the whole file of the model that it protects.

It is a kind of its own, so that no reader can take the model and overlook the protection.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fpga_models.protection.protected import Protected, protect
from fpga_models.protection.schemes import SCHEMES, Tmr
from hwfault.importers.files import FilePath
from hwfault.importers.hwf import HARDENED, SUFFIX, kind_of, open_archive, write_archive


def write_hardened(model: Protected, path: Path, save_inner: Callable[[Any, Path], None]) -> None:
    """Writes the model, with `save_inner` for what it protects."""
    save_inner(model.inner, path)
    header = {"holds": kind_of(path), "schemes": [[name, each.name] for name, each in model.schemes.items()]}
    masks = {
        f"{n}.bits": each.scheme.chosen(each.site).reshape(*each.site.shape, -1)
        for n, each in enumerate(model.storage.values())
        if isinstance(each.scheme, Tmr)
    }
    write_archive(path, HARDENED, header, {"model": np.frombuffer(path.read_bytes(), np.uint8), **masks})


def read_hardened(path: FilePath, load_inner: Callable[[Path], Any]) -> Protected:
    """Reverses `write_hardened`."""
    with open_archive(path, HARDENED) as (header, arrays), tempfile.TemporaryDirectory() as scratch:
        (inner := Path(scratch, f"model{SUFFIX}")).write_bytes(arrays["model"].tobytes())
        schemes = {
            name: Tmr(arrays[f"{n}.bits"]) if scheme == Tmr.name else SCHEMES[scheme]()
            for n, (name, scheme) in enumerate(header["schemes"])
        }
        return protect(load_inner(inner), schemes)
