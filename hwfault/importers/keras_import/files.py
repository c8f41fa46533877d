"""Finds a Keras model's architecture and weights, in any of the ways that Keras saves them."""

import io
import json
import math
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from fpga_models.errors import InputError
from hwfault.importers.hdf5 import open_hdf5
from hwfault.importers.limits import check_count, file_beside

_WEIGHT_ENDINGS = "_weights.h5", ".weights.h5", ".h5", "_weights.hdf5", ".hdf5"


def find_parts(path: Path, weights: Path | None) -> tuple[Any, Path | io.BytesIO]:
    """The architecture's JSON, and the HDF5 file of weights: `weights` if given, else the model's own."""
    check_count("bytes", path.stat().st_size)
    if path.suffix.lower() == ".keras" and not h5py.is_hdf5(path):  # Early versions wrote HDF5 under that ending.
        with zipfile.ZipFile(path) as archive:
            check_count("bytes", sum(each.file_size for each in archive.infolist()))
            model = _parsed(_unpacked(archive, "config.json"))
            return model, weights or io.BytesIO(_unpacked(archive, "model.weights.h5"))
    if path.suffix.lower() == ".json":
        return _parsed(path.read_bytes()), weights or _weights_beside(path)
    with path.open("rb") as handle, open_hdf5(handle) as file:
        text = file.attrs.get("model_config")
    return _parsed(text or _architecture_beside(path)), weights or path


def read_weights(file: h5py.File, layers: Sequence[tuple[str, str]]) -> dict[str, list[NDArray[Any]]]:
    """The arrays of each layer, given as a name and a class, in Keras's order."""
    root, found = file.get("model_weights", file), {}
    if "layer_names" in root.attrs or "model_weights" in file:
        for name, _ in layers:
            found[name] = [root[name][each] for each in root[name].attrs["weight_names"]] if name in root else []
        spare = [n for n in root if n not in found and len(root[n].attrs.get("weight_names", ()))]
    else:  # Keras 3 numbers the layers of each class.
        root, seen = file.get("layers") or file["_layer_checkpoint_dependencies"], Counter[str]()
        unused = dict(root)
        for name, kind in layers:
            stem = re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", kind).lower()
            own = sorted((n for n in root if re.fullmatch(rf"{re.escape(stem)}(_\d+)?", n)), key=lambda n: (len(n), n))
            group = unused.pop(own[seen[kind]]).get("vars", {}) if seen[kind] < len(own) else {}
            found[name] = [group[str(number)] for number in range(len(group))]
            seen[kind] += 1
        spare = [name for name, each in unused.items() if len(each.get("vars", ()))]
    if spare:
        raise InputError(f"the weights are of another model: they have a layer {spare[0]!r}; give the right file")
    arrays = [each for own in found.values() for each in own]
    if any(each.dtype.kind not in "fiu" for each in arrays):
        raise InputError("some of its weights are not plain numbers; save the model in float32")
    check_count("constants", sum(each.size for each in arrays))
    check_count("bytes", sum(math.prod(each.chunks or ()) * each.dtype.itemsize for each in arrays))
    if unwritten := [each.name for each in arrays if not each.id.get_storage_size()]:
        raise InputError(f"its weights {unwritten[0]!r} were never written; save the model again")
    return {name: [np.asarray(each) for each in own] for name, own in found.items()}


def _parsed(text: str | bytes) -> Any:
    """JSON, without the wrappers that some versions put around tuples and NumPy values."""

    def unwrapped(item: dict[str, Any]) -> Any:
        if item.get("class_name") == "__tuple__":
            return item["items" if "items" in item else "config"]
        return item["config"]["value"] if item.get("class_name") == "__numpy__" else item

    return json.loads(text, object_hook=unwrapped)


def _unpacked(archive: zipfile.ZipFile, name: str) -> bytes:
    """A member, of which no more is unpacked than the size that it declares."""
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"its {name} is packed in a way that Keras does not use; save the model again")
    with archive.open(member) as file:
        return file.read(member.file_size)


def _weights_beside(path: Path) -> Path:
    names = [path.stem + ending for ending in _WEIGHT_ENDINGS]
    found = [name for name in names if path.with_name(name).is_file()]
    if len(found) != 1:
        problem = f"both {found[0]} and {found[1]} are" if found else f"neither {names[0]} nor {names[2]} is"
        raise InputError(f"it holds no weights, and {problem} beside it; name the file with --weights (weights=)")
    return file_beside(path, found[0])


def _architecture_beside(path: Path) -> bytes:
    """The JSON file with the longest name that this one's starts with."""
    for end in reversed([each.start() for each in re.finditer(r"[._]", path.name)]):
        if path.with_name(name := f"{path.name[:end]}.json").is_file():
            return file_beside(path, name).read_bytes()
    raise InputError("it holds no architecture; give the model's .json, and this file with --weights (weights=)")
