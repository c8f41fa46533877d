"""Folds a batch-norm into the float weights before it, as hls4ml does under a per-layer configuration."""

from dataclasses import replace

import numpy as np

from fpga_models.errors import InputError
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.pointwise import BatchNorm
from hwfault.importers.graph import FloatGraph, FloatLayer


def obstacle_to_folding(graph: FloatGraph, norm: FloatLayer) -> str | None:
    """Why a layer cannot be folded, if it cannot."""
    parent = _parent(graph, norm)
    if not (issubclass(norm.kind, BatchNorm) and parent and issubclass(parent.kind, Dense)):
        return "it is no batch-norm directly after a dense or convolution layer"
    if sum(each.sources.count(parent.name) for each in graph.layers) > 1:
        return f"another layer reads {parent.name!r} too"
    if any(role in graph.types.get(each.name, {}) for each in (parent, norm) for role in each.reals):
        return f"the model file fixes the formats of its parameters, or those of {parent.name!r}"
    which = _by_channel(parent, norm)
    return "its constants differ within a channel" if (which != which[:, :1]).any() else None


def folded(graph: FloatGraph, name: str) -> FloatGraph:
    """The graph without one batch-norm. The layer before it keeps its name, and gives the normalised values."""
    norm = next(each for each in graph.layers if each.name == name)
    parent = _parent(graph, norm)
    if (obstacle := obstacle_to_folding(graph, norm)) or parent is None:
        raise InputError(f"layer {name!r} cannot be folded: {obstacle}; give it formats instead")
    which = _by_channel(parent, norm)[:, 0]
    constants = {role: values.ravel()[which] for role, values in norm.reals.items()}
    weight, scale = parent.reals["weight"], constants.get("scale", np.ones(len(which), np.float32))
    factors = np.empty_like(weight, order="C")
    by_filter = factors.transpose(parent.weight_axes)
    by_filter[...] = scale.repeat(parent.taps).reshape(by_filter.shape)
    bias = scale * np.ravel(parent.reals.get("bias", np.float32(0))) + constants.get("bias", 0)
    fused = replace(
        parent, reals={"weight": weight * factors, "bias": bias.reshape(np.shape(parent.reals.get("bias", bias)))}
    )
    layers = [
        fused if each is parent else replace(each, sources=tuple(parent.name if s == name else s for s in each.sources))
        for each in graph.layers
        if each is not norm
    ]
    return replace(graph, layers=layers)


def _parent(graph: FloatGraph, layer: FloatLayer) -> FloatLayer | None:
    return next((each for each in graph.layers if each.name == layer.sources[0]), None)


def _by_channel(parent: FloatLayer, norm: FloatLayer) -> np.ndarray:
    """Which constant each word takes, by channel and pixel."""
    layout = parent.sums_layout
    return np.asarray(norm.structure.get("constant_of", np.arange(layout.size))[layout.rows])
