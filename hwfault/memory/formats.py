"""A design's weights as codes, and the margin that their rounding calls for."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fpga_models.arithmetic.format import Codes, Format, FormatLike
from fpga_models.arithmetic.quantize import quantize
from fpga_models.errors import InputError, blame
from fpga_models.memory.datapath import CONSTRAINT, PATTERN
from fpga_models.memory.formats import MemoryFormats
from hwfault.importers.files import FilePath
from hwfault.importers.types import Types, checked_types
from hwfault.memory.design import Design, worst_sum
from hwfault.training.formats import NEAR_FLOAT_WIDTH, holding

ROLES = {CONSTRAINT: ("weight", "accum", "threshold", "noise"), PATTERN: ("threshold", "noise")}
_WIDEST = 40


class Quantised(NamedTuple):
    """Each cluster's codes. `residual` is the largest sum on a stored pattern, if any are known."""

    formats: MemoryFormats
    codes: list[Codes]
    overflows: int
    residual: float | None
    margin: float


def merged_types(precision: "FormatLike | None", *layers: Types | FilePath | None) -> dict[str, dict[str, Format]]:
    """Formats by layer and role. `precision` is that of the weights, and each of `layers` wins over all before it."""
    with blame("precision"):
        types = {CONSTRAINT: {} if precision is None else {"weight": Format.of(precision)}, PATTERN: {}}
    for given in layers:
        for layer, roles in checked_types(given, list(ROLES)).items():
            for role, value in roles.items():
                with blame(f"layer {layer!r}"):
                    if role not in ROLES[layer]:
                        raise InputError(f"it has no role {role!r}; it takes {', '.join(ROLES[layer])}")
                    types[layer][role] = Format.of(value)
    return types


def quantised(design: Design, types: Mapping[str, Mapping[str, Format]]) -> Quantised:
    """Rounds the weights. Unless the design fixes it, the margin is the worst residual plus one LSB."""
    reals = np.concatenate(design.weights, axis=None)
    weight = types[CONSTRAINT].get("weight") or holding(
        np.abs(reals).max(), width=NEAR_FLOAT_WIDTH if (reals % 1).any() else None
    )
    if not weight.signed or weight.width > _WIDEST:
        raise InputError(f"a memory's weights need a signed format of at most {_WIDEST} bits, not {weight}")
    raw, overflows = quantize(reals, weight)
    if not raw.any():
        raise InputError(f"every weight is 0 in {weight}; give it more fraction bits")
    parts = np.split(raw.astype(np.int64), np.cumsum([each.size for each in design.weights])[:-1])
    codes = [part.reshape(each.shape) for part, each in zip(parts, design.weights, strict=True)]
    others: dict[str, Any] = {
        role if role == "accum" else f"{layer}_{role}": fmt
        for layer, roles in types.items()
        for role, fmt in roles.items()
        if role != "weight"
    }
    formats, residual, margin = MemoryFormats(weight=weight, **others), None, design.margin
    if design.generator is not None or design.patterns is not None:
        residual = float(weight.real(int(max(map(worst_sum, [design] * len(codes), design.members, codes)))))
        if formats.accum and formats.accum.frac_bits < weight.frac_bits:  # Each product may then be off by an LSB.
            residual += float(formats.accum.real(max(np.count_nonzero(each, axis=1).max() for each in codes)))
        # With whole-number weights an LSB is 1, and a margin that large would let constraint noise hide errors.
        margin = margin or max(design.least_margin, residual + min(float(weight.real(1)), 0.125))
    assert margin
    return Quantised(formats, codes, overflows, residual, margin)
