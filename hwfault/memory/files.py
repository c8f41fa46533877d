"""Memories in .hwf files, and users' clusters in NumPy files."""

from pathlib import Path
from typing import Any

import numpy as np

from fpga_models.arithmetic.format import FormatLike
from fpga_models.errors import InputError, real_number
from hwfault.importers.data import numpy_file
from hwfault.importers.files import FilePath
from hwfault.importers.hwf import open_archive, write_archive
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
            memory = NonlinearMemory(
                Layers(*(arrays[name] for name in Layers._fields)), arrays["patterns"], header["output"]
            )
            return memory.with_formats(header["precision"] or precision)
        shapes = arrays["shapes"]
        members = np.split(arrays["members"], np.cumsum(shapes[:-1, 1]))
        weights = map(np.reshape, np.split(arrays["weights"], np.cumsum(shapes[:-1].prod(axis=1))), shapes)
        settings: dict[str, Any] = {name: header[name] for name in _PLAIN} | {name: arrays.get(name) for name in _KNOWN}
        design, own, rule = (
            checked_design(members, list(weights), **settings),
            dict(header["types"]),
            dict(header["rule"]),
        )
    return AssociativeMemory(design, None, merged_types(precision, own, types), **rule)


def read_clusters(path: FilePath, **settings: Any) -> AssociativeMemory:
    """A memory from an .npy matrix of constraints by neurons, or from an .npz; see docs/memory.md for its arrays."""
    with numpy_file(path) as content:
        arrays = {"weights": content} if isinstance(content, np.ndarray) else dict(content)
        if "weights" not in arrays:
            raise InputError(f"it has no array 'weights', only {list(arrays)}")
        if unknown := arrays.keys() - {"weights", "members", "scale", "margin", "n_members", "n_constraints", *_KNOWN}:
            raise InputError(f"its array {min(unknown)!r} has no meaning for a memory; rename or remove it")
        weights = arrays["weights"] / real_number("scale", arrays.get("scale", np.array(1)).item(), least=1e-30)
        settings = {name: arrays[name] for name in _KNOWN if name in arrays} | settings
        if (
            "margin" in arrays
        ):  # It was chosen for the real weights, so it is only a floor where rounding can be measured.
            settings.setdefault("least_margin" if settings.keys() & set(_KNOWN) else "margin", arrays["margin"].item())
        if "members" not in arrays:
            return AssociativeMemory.from_matrix(weights, **settings)
        members, matrices = list(arrays["members"]), list(weights)
        for number, size in enumerate(arrays.get("n_members", ())):
            members[number], matrices[number] = members[number][:size], matrices[number][:, :size]
        for number, size in enumerate(arrays.get("n_constraints", ())):
            matrices[number] = matrices[number][:size]
        return AssociativeMemory.from_clusters(members, matrices, **settings)
