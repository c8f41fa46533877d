"""Memories in .hwf files, and users' clusters in NumPy files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import FormatLike
from fpga_models.arithmetic.quantize import real_array
from fpga_models.errors import InputError, blame, one_of, real_number, whole_number
from fpga_models.memory.rule import RecallRule
from hwfault.importers.files import FilePath
from hwfault.importers.hwf import open_archive, write_archive
from hwfault.importers.numpy_files import numpy_file
from hwfault.importers.types import Types
from hwfault.memory.design import checked_design
from hwfault.memory.formats import merged_types
from hwfault.memory.model import AssociativeMemory
from hwfault.memory.nonlinear import Layers, NonlinearMemory

MEMORY, NONLINEAR = "memory", "non-linear memory"
_PLAIN = "neurons", "levels", "margin", "least_margin", "notes"
_KNOWN = "generator", "patterns"


def write_memory(memory: AssociativeMemory | NonlinearMemory, path: Path) -> None:
    """Writes the real weights, the formats that were asked for, and the recall settings."""
    if isinstance(memory, NonlinearMemory):
        header = {"output": memory.output, "precision": memory.precision and str(memory.precision)}
        write_archive(path, NONLINEAR, header, memory.layers._asdict() | {"patterns": memory.patterns})
        return
    design = memory.design
    types = {layer: {role: str(fmt) for role, fmt in roles.items()} for layer, roles in memory.types.items()}
    arrays = {name: getattr(design, name) for name in _KNOWN if getattr(design, name) is not None} | {
        "shapes": [each.shape for each in design.weights],
        "members": np.concatenate(design.members),
        "weights": np.concatenate(design.weights, axis=None),
    }
    write_archive(
        path,
        MEMORY,
        {name: getattr(design, name) for name in _PLAIN} | {"types": types, "rule": vars(memory.rule)},
        arrays,
    )


def read_memory(
    path: FilePath, kind: str, precision: "FormatLike | None", types: Types | FilePath | None
) -> AssociativeMemory | NonlinearMemory:
    """Reads either kind. Formats in the file win over `precision`, and `types` wins over both."""
    with open_archive(path, kind) as (header, arrays):
        if kind == NONLINEAR:
            if types is not None:
                raise InputError("a non-linear memory has only one format, that of its hidden units; give a precision")
            return _nonlinear(arrays, header["output"]).with_formats(header["precision"] or precision)
        shapes = arrays["shapes"]
        members = np.split(arrays["members"], np.cumsum(shapes[:-1, 1]))
        weights = map(np.reshape, np.split(arrays["weights"], np.cumsum(shapes[:-1].prod(axis=1))), shapes)
        settings: dict[str, Any] = {name: header[name] for name in _PLAIN} | {name: arrays.get(name) for name in _KNOWN}
        design, own, rule = (
            checked_design(members, list(weights), **settings),
            dict(header["types"]),
            vars(RecallRule(**header["rule"])),
        )
    return AssociativeMemory(design, None, merged_types(precision, own, types), **rule)


def _nonlinear(arrays: Mapping[str, NDArray[Any]], output: Any) -> NonlinearMemory:
    (w, b, v, c), patterns = (layers := Layers(*(arrays[name] for name in Layers._fields))), arrays["patterns"]
    shapes_fit = (w.shape, v.shape) == (b.shape + patterns.shape[1:], c.shape + b.shape) and w.ndim == v.ndim == 2
    if not shapes_fit or not all(np.isfinite(each).all() for each in (*layers, patterns)):
        raise InputError("its layers do not fit together, or are not finite; save the memory again")
    return NonlinearMemory(layers, patterns, one_of("output", output, ("identity", "tanh")))


def read_clusters(path: FilePath, **settings: Any) -> AssociativeMemory:
    """A memory from an .npy matrix of constraints by neurons, or from an .npz; see docs/memory.md for its arrays."""
    if Path(path).suffix.lower() not in (".npy", ".npz"):
        raise InputError(f"{path}: constraints are read from an .npy or .npz file; save them with numpy.save or savez")
    with numpy_file(path) as content:
        arrays = {"weights": content} if isinstance(content, np.ndarray) else dict(content)
        if "weights" not in arrays:
            raise InputError(f"it has no array 'weights', only {list(arrays)}")
        if unknown := arrays.keys() - {"weights", "members", "scale", "margin", "n_members", "n_constraints", *_KNOWN}:
            raise InputError(f"its array {min(unknown)!r} has no meaning for a memory; rename or remove it")
        with blame("weights"):
            weights = real_array(arrays["weights"])
        weights = weights / real_number("scale", _single(arrays.get("scale", np.array(1))), least=1e-30)
        settings = {name: arrays[name] for name in _KNOWN if name in arrays} | settings
        if "margin" in arrays:
            # It was chosen for the real weights, so it is only a floor where rounding can be measured.
            name = "least_margin" if settings.keys() & set(_KNOWN) else "margin"
            settings.setdefault(name, real_number("margin", _single(arrays["margin"]), least=0))
        if not arrays.keys() & {"members", "n_members", "n_constraints"}:
            return AssociativeMemory.from_matrix(weights, **settings)
        members = arrays.get("members", np.array(()))
        if weights.ndim != 3 or members.shape != weights.shape[::2]:
            raise InputError(
                "give 'members' as clusters by members, and 'weights' as clusters by constraints by members; "
                f"their shapes are {members.shape} and {weights.shape}"
            )
        count, most_rows, most_members = weights.shape
        rows, sizes = (
            _sizes(arrays, "n_constraints", count, most_rows),
            _sizes(arrays, "n_members", count, most_members),
        )
        return AssociativeMemory.from_clusters(
            [each[:n] for each, n in zip(members, sizes, strict=True)],
            [each[:m, :n] for each, m, n in zip(weights, rows, sizes, strict=True)],
            **settings,
        )


def _single(array: NDArray[Any]) -> Any:
    """The one number in an array. Several stay an array, which the check for a number then refuses."""
    return array.item() if array.size == 1 else array


def _sizes(arrays: dict[str, Any], name: str, count: int, most: int) -> list[int]:
    """How much of each cluster is not padding. MATLAB saves such a list as a matrix of floats."""
    sizes = np.ravel(arrays.get(name, [most] * count)).tolist()
    if len(sizes) != count:
        raise InputError(f"{name!r} needs a number for each of the {count} clusters, but has {len(sizes)}")
    whole = (int(each) if isinstance(each, float) and each.is_integer() else each for each in sizes)
    return [whole_number(f"each of {name!r}", each, least=1, most=most) for each in whole]
