"""Builds layers from operations on tensors, for every importer.

A tensor is followed for one input, as an array of word numbers in the layer that computed it. So a transpose, a reshape
or a pad is the same NumPy operation on that array, and costs the network nothing.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpga_models.errors import InputError, blame
from fpga_models.faults.sets import Indices
from fpga_models.network.inputs import INPUT
from fpga_models.network.layers.base import Layer
from fpga_models.network.layers.convolution import Conv
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.limiters import Quantiser, Sign
from fpga_models.network.layers.pointwise import BatchNorm, Elementwise
from fpga_models.network.layers.softmax import Softmax
from fpga_models.network.layers.windows import Add, Concat, Pool
from fpga_models.network.program import Layout
from hwfault.importers.files import MALFORMED
from hwfault.importers.graph import FloatGraph, FloatLayer
from hwfault.importers.limits import check_count
from hwfault.importers.lossless import AUTO, lossless_roles
from hwfault.importers.quantisers import Constant, Grid
from hwfault.importers.windows import Window


@dataclass(frozen=True)
class Tensor:
    """Words of `layer`, in an array with a batch axis of length 1. Negative `rows` are padding."""

    layer: str
    rows: Indices
    shared: bool = False  # more than one node reads it

    def arranged(self, rows: Indices) -> "Tensor":
        """The same words in another arrangement."""
        return replace(self, rows=rows)


class Builder:
    """A graph in the making. `channels_first` is a guess, and `taken` are the names of the model's own layers."""

    def __init__(self, shape: Sequence[int], *, channels_first: bool, taken: Iterable[str]) -> None:
        layout = _layout(shape, channels_first)
        self._graph = FloatGraph(layout.size, [], input_layout=layout if len(shape) > 1 else None)
        self._layouts, self._taken, self._counts = {INPUT: layout}, {INPUT, *taken}, Counter[str]()
        self._count("words in all layers", layout.size)
        self.input = _whole(INPUT, layout)

    def finish(self, output: Tensor) -> FloatGraph:
        """The graph. If the file has quantisers, the words between them lose nothing unless a precision is given."""
        graph = self._graph
        if not (graph.layers and output.layer == graph.layers[-1].name):
            raise InputError("the output is not the result of the last layer; remove unused nodes")
        if len(output.rows) > 1 and output.rows.ndim > 1:
            raise InputError("the output is (features, batch); export it as (batch, features)")
        quantised = any(value != AUTO for roles in graph.types.values() for value in roles.values())
        self._copied(self.new_name("output"), output, in_order=True)
        if quantised:
            graph.fallback = {each.name: dict.fromkeys(lossless_roles(each.kind), AUTO) for each in graph.layers}
        return graph

    def new_name(self, wanted: str) -> str:
        """A name for a layer that the model file has no node for."""
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return wanted

    def pointwise(self, kind: type[Layer], name: str, x: Tensor, **arguments: Any) -> Tensor:
        """A layer that maps each word. Those `arguments` that are a `Constant` become its parameters."""
        x = self._copied(f"{name}_input", x)
        self._add(kind, name, [x], self._layouts[x.layer], arguments)
        return Tensor(name, x.rows)

    def quantiser(self, name: str, x: Tensor, grid: Grid) -> Tensor:
        """A cast of the model's own. If the input goes nowhere else, it arrives in that format."""
        types = self._graph.types
        if x.layer == INPUT and not (x.shared or grid.bipolar):
            types[INPUT], self._graph.clips_input = {"result": grid.format}, True
        types[name] = {"result": grid.format}
        if grid.bipolar:
            return self.pointwise(Sign, name, x, level=grid.step)
        return self.pointwise(Quantiser, name, x, low=grid.low, high=grid.high)

    def elementwise(self, name: str, x: Tensor, kind: type[Layer] = Elementwise, **constants: Constant) -> Tensor:
        """`x * scale + bias`, with either or both, which are of one shape that broadcasts to that of `x`."""
        x = self._copied(f"{name}_input", x)
        which = _constant_of(x, next(iter(constants.values())).values)
        shared = None if np.array_equal(which, np.arange(len(which))) else which
        if kind is BatchNorm:
            constants = {role: Constant(each.values.ravel()) for role, each in constants.items()}
        return self.pointwise(kind, name, x, constant_of=shared, **constants)

    def batch_norm(self, name: str, x: Tensor, axis: int, constants: Sequence[NDArray[Any]], epsilon: float) -> Tensor:
        """From gamma, beta, the mean and the variance, in float32 as hls4ml works."""
        gamma, beta, mean, variance = (each.astype(np.float32) for each in constants)
        size = x.rows.shape[axis]
        if any(each.shape != (size,) for each in constants):
            raise InputError(f"its constants must each have one value for each of {size} features")
        variance = variance + np.float32(epsilon)
        if not (variance > 0).all():
            raise InputError("a variance plus epsilon is not positive; check the trained statistics")
        scale, shape = gamma / np.sqrt(variance), (-1, *[1] * (x.rows.ndim - 1 - axis % x.rows.ndim))
        bias = beta - scale * mean
        return self.elementwise(
            name, x, BatchNorm, scale=Constant(scale.reshape(shape)), bias=Constant(bias.reshape(shape))
        )

    def softmax(self, name: str, x: Tensor, size: int) -> Tensor:
        """A softmax over groups of `size` words, which must be all of them."""
        if size != x.rows.size:
            along = "the batch" if size == 1 else "only some axes"
            raise InputError(f"it normalises along {along}, not the features; set its axis to all the features")
        return self.pointwise(Softmax, name, self._copied(f"{name}_input", x, in_order=True))

    def dense(self, name: str, x: Tensor, weight: Constant, *, inputs_first: bool) -> Tensor:
        """Sums over the last axis of `x`. Any other long axes are pixels, which share the weights."""
        if weight.values.ndim != 2:
            raise InputError(f"its weights must form a matrix, but have shape {weight.values.shape}")
        taps, nodes = weight.values.shape[:: 1 if inputs_first else -1]
        if taps != x.rows.shape[-1]:
            if x.rows.shape[-1] == 1 and len(x.rows) > 1:
                raise InputError("it sums over the batch, not over the features; check the model's transposes")
            raise InputError(f"its weights take {taps} inputs, but it reads {x.rows.shape[-1]}")
        shape = *x.rows.shape[:-1], nodes
        if x.rows.size > taps:
            patches = {"weight": weight, "axes": (1, 0) if inputs_first else (0, 1), "reads": x.rows.reshape(-1, taps)}
            y = self._add(Conv, name, [x], _layout(shape[len(x.rows) == 1 :], False), patches)
            return y.arranged(y.rows.reshape(shape))
        x = self._copied(f"{name}_input", x)
        rows, source = x.rows.ravel(), self._layouts[x.layer]
        # hls4ml holds images with their channels last, and numbers a flattened one in that order.
        sequence = source.rows.T.ravel() if _in_order(rows) else rows
        orders = {"columns": np.argsort(rows), "sequence": sequence}
        arguments = {key: order for key, order in orders.items() if not _in_order(order)}
        y = self._add(Dense, name, [x], Layout((nodes,)), {"weight": weight, "inputs_first": inputs_first, **arguments})
        return y.arranged(y.rows.reshape(shape))

    def convolution(
        self, name: str, x: Tensor, weight: Constant, axes: Sequence[int], window: Window, *, filters: int, groups: int
    ) -> Tensor:
        """`axes` transposes the weights into filters, then the window's axes, then channels."""
        cells, rank = self._cells(x, window), len(window.size)
        pixels, channels = cells.shape[:rank], cells.shape[-1]
        taps = math.prod(window.size) * channels // max(groups, 1)
        if groups < 1 or channels % groups or filters % groups or weight.values.size != filters * taps:
            raise InputError(
                f"its weights, of shape {weight.values.shape} in {groups} groups, do not fit {channels} channels"
            )
        reads = np.moveaxis(cells.reshape(*cells.shape[:-1], groups, -1), -2, 0).reshape(-1, taps)
        arguments = {"weight": weight, "axes": tuple(axes), "reads": reads}
        return self._add(Conv, name, [x], _image(pixels, filters, window), arguments)

    def add_bias(self, x: Tensor, bias: Constant) -> bool:
        """Gives a constant to the sums that made `x` as their bias, if it is one."""
        layer, layout = (
            next((each for each in self._graph.layers if each.name == x.layer), None),
            self._layouts[x.layer],
        )
        if not (layer and issubclass(layer.kind, Dense) and "bias" not in layer.reals and self._covers(x)) or x.shared:
            return False
        which = _constant_of(x, bias.values)[layout.rows]
        if (which != which[:, :1]).any():
            return False
        as_filed = _in_order(which[:, 0]) and bias.values.size == layout.channels
        self._store(layer, "bias", bias if as_filed else bias._replace(values=bias.values.ravel()[which[:, 0]]))
        return True

    def pool(self, kind: type[Pool], name: str, x: Tensor, window: Window) -> Tensor:
        """A window on each channel."""
        cells, rank = self._cells(x, window), len(window.size)
        reads = np.moveaxis(cells, -1, 0 if window.channels_first else rank).reshape(-1, math.prod(window.size))
        return self._add(kind, name, [x], _image(cells.shape[:rank], cells.shape[-1], window), {"reads": reads})

    def global_pool(self, kind: type[Pool], name: str, x: Tensor, *, channels_first: bool, keep_axes: bool) -> Tensor:
        """One window over all pixels."""
        size = x.rows.shape[2:] if channels_first else x.rows.shape[1:-1]
        y = self.pool(kind, name, x, Window(size, size, [1] * len(size), [(0, 0)] * len(size), channels_first))
        return y if keep_axes else y.arranged(y.rows.reshape(1, -1))

    def add(self, name: str, parts: Sequence[Tensor]) -> Tensor:
        """The sum of two tensors."""
        if len(parts) != 2:
            raise InputError(
                f"it adds {len(parts)} tensors, and the order of their casts is unknown; add them in pairs"
            )
        check_count("words", math.prod(np.broadcast_shapes(*(each.rows.shape for each in parts))))
        return self._merged(Add, name, parts, np.stack(np.broadcast_arrays(*self._numbered(parts)), axis=-1))

    def concatenate(self, name: str, parts: Sequence[Tensor], axis: int) -> Tensor:
        """Tensors side by side."""
        check_count("words", sum(each.rows.size for each in parts))
        rows = np.concatenate(self._numbered(parts), axis)
        if len(rows) > 1 and all(len(each.rows) == 1 for each in parts):
            raise InputError("it joins along the batch; join along the features or the channels")
        return self._merged(Concat, name, parts, rows[..., None])

    def _cells(self, x: Tensor, window: Window) -> Indices:
        cells, counted = window.cells(x.rows), self._counts["cells in all windows"]
        check_count("cells in all windows", counted + cells.size)
        if self._graph.input_layout and not counted and self._layouts[x.layer] is self._layouts[INPUT]:
            self._find_input_channels(np.moveaxis(x.rows, 1 if window.channels_first else -1, 0))
        return cells

    def _find_input_channels(self, by_channel: Indices) -> None:
        """Corrects the guess at the input's channel axis, by the words that the first window takes for channels."""
        guess, inside = self._layouts[INPUT], by_channel >= 0
        channels = np.nonzero(inside)[0]
        for layout in guess, guess._replace(channels_first=not guess.channels_first):
            if layout.channels == len(by_channel) and np.array_equal(layout.channel_of[by_channel[inside]], channels):
                self._graph.input_layout = layout
                for layer in self._graph.layers:
                    if self._layouts[layer.name] is guess:
                        layer.structure |= layout._asdict()
                self._layouts = {name: layout if each is guess else each for name, each in self._layouts.items()}
                return
        if len(by_channel) == 1:  # All of its axes are pixels.
            self._graph.input_layout = Layout((*guess.shape, 1))

    def _numbered(self, parts: Sequence[Tensor]) -> list[Indices]:
        """Each tensor's words, numbered across the layers of all."""
        starts = np.cumsum([0, *(self._layouts[each.layer].size for each in parts)])
        return [each.rows + start * (each.rows >= 0) for each, start in zip(parts, starts, strict=False)]

    def _merged(self, kind: type[Layer], name: str, parts: Sequence[Tensor], reads: Indices) -> Tensor:
        shape, first = reads.shape[:-1], parts[0]
        # The channels stay on the axis that they are on now.
        source = self._layouts[first.layer]
        channels = source.channel_of[np.maximum(first.rows, 0)]
        last = first.rows.ndim > 2 and not np.ptp(channels, axis=1).any() and np.ptp(channels, axis=-1).any()
        channels_first = not last and (source.channels_first or (channels.ndim > 2 and np.ptp(channels, axis=1).any()))
        layout = _layout(shape[1:] if shape[0] == 1 and shape[1:] else shape, bool(channels_first))
        y = self._add(kind, name, parts, layout, {"reads": reads.reshape(-1, reads.shape[-1])})
        return y.arranged(y.rows.reshape(shape))

    def _covers(self, x: Tensor) -> bool:
        """Whether it holds each word of its layer once, and no padding."""
        return x.rows.size == self._layouts[x.layer].size and _in_order(np.sort(x.rows, axis=None))

    def _copied(self, name: str, x: Tensor, *, in_order: bool = False) -> Tensor:
        """`x`, or if it is not all of one layer, a layer that copies it."""
        if self._covers(x) and (not in_order or _in_order(x.rows.ravel())):
            return x
        name = self.new_name(name)
        self._graph.types[name] = {"result": AUTO}
        return self._merged(Concat, name, [x], x.rows[..., None])

    def _add(
        self, kind: type[Layer], name: str, sources: Sequence[Tensor], layout: Layout, arguments: Mapping[str, Any]
    ) -> Tensor:
        self._count("words in all layers", layout.size)
        layer = FloatLayer(kind, name, tuple(each.layer for each in sources))
        if len(layout.shape) > 1:
            layer.structure |= layout._asdict()
        for key, value in arguments.items():
            if isinstance(value, Constant):
                self._store(layer, key, value)
            elif value is not None:
                layer.structure[key] = value
        self._count("cells in all windows", np.size(arguments.get("reads", ())))
        self._graph.layers.append(layer)
        self._layouts[name] = layout
        return _whole(name, layout)

    def _store(self, layer: FloatLayer, role: str, constant: Constant) -> None:
        values = np.atleast_1d(constant.values)
        if values.dtype.kind in "cOSU" or not values.size:
            raise InputError(f"its {role} holds no real numbers; export the model again")
        self._count("constants", values.size)
        layer.reals[role] = values if values.dtype == np.float64 else values.astype(np.float32)
        if constant.format:
            self._graph.types.setdefault(layer.name, {})[role] = constant.format

    def _count(self, what: str, more: int) -> None:
        self._counts[what] += more
        check_count(what, self._counts[what])


@contextmanager
def handling(label: str) -> Iterator[None]:
    """Names a node in every `InputError`, and reports as one a failure to use the node's settings."""
    with blame(label):
        try:
            yield
        except InputError:
            raise
        except (*MALFORMED, ArithmeticError) as error:
            problem = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
            raise InputError(f"its inputs and settings do not fit together ({problem}); export it again") from None


def _layout(shape: Sequence[int], channels_first: bool) -> Layout:
    return Layout(tuple(map(int, shape)), channels_first and len(shape) > 1)


def _image(pixels: Sequence[int], channels: int, window: Window) -> Layout:
    return _layout((channels, *pixels) if window.channels_first else (*pixels, channels), window.channels_first)


def _whole(name: str, layout: Layout) -> Tensor:
    return Tensor(name, np.arange(layout.size).reshape(1, *layout.shape))


def _in_order(rows: Indices) -> bool:
    return np.array_equal(rows, np.arange(len(rows)))


def _constant_of(x: Tensor, values: NDArray[Any]) -> Indices:
    """For each word of the layer that `x` covers, which of `values` broadcasts to it."""
    which, numbers = np.empty(x.rows.size, np.intp), np.arange(values.size).reshape(values.shape)
    try:
        which[x.rows] = numbers
    except ValueError:
        raise InputError(
            f"its constant has shape {values.shape}, which does not broadcast to that of its input, {x.rows.shape}"
        ) from None
    return which
