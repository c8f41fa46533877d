"""`Network`: a graph of layers with a format for every word."""

import functools
import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fpga_models.arithmetic.cast import Span
from fpga_models.arithmetic.format import Codes, Format
from fpga_models.errors import InputError, blame, whole_number
from fpga_models.faults.criteria import Argmax, Criterion, Rule, Threshold
from fpga_models.faults.protocol import Shortcut, run_cost
from fpga_models.faults.sets import Faults, one_set
from fpga_models.faults.sites import Site, Target
from fpga_models.network.events import MOST_LAYERS, MOST_WORDS
from fpga_models.network.inputs import INPUT, Input
from fpga_models.network.layers.base import Context, Layer, Reals, Signal
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.pointwise import PiecewiseSigmoid, Sigmoid
from fpga_models.network.layers.softmax import Softmax
from fpga_models.network.program import Linked, Lowered, fold_relus, link
from fpga_models.network.runner import NetworkRunner, Place, locate
from fpga_models.network.sweep.cone import ConeShortcut
from fpga_models.network.sweep.plan import plan_route
from fpga_models.network.sweep.shortcut import NetworkShortcut

_FLOAT_INPUTS_AT_ONCE, _FLOAT_PRODUCTS_AT_ONCE = 1024, 1 << 27


@dataclass(frozen=True, eq=False)
class Output:
    """The result of a run.

    Attributes:
        raw: Output codes, a row per input.
        layers: With `trace`, the codes after each layer in that layer's shape, the input included.
        overflows: For each layer, the number of words that did not fit their format: its computed words over all
            inputs, plus its stored words once. Faults inside a sum are left out of the count.
        struck: For a run of one input under faults, each fault's word before and after it acted.
        transients: For a trainer's run, the number of transient faults that struck it.
    """

    raw: Codes
    format: Format
    overflows: Mapping[str, int]
    layers: Mapping[str, Codes] = field(default_factory=dict)
    struck: Codes = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    transients: int = 0

    @property
    def real(self) -> NDArray[np.float64]:
        """The outputs' values."""
        return self.format.real(self.raw)

    def __repr__(self) -> str:
        overflows = {name: count for name, count in self.overflows.items() if count}
        return (
            f"<Output: {len(self.raw)} x {self.raw.shape[1]} words of {self.format}, overflows {overflows or 'none'}>"
        )


class Network:
    """Layers, each after those that it reads, that compute the last one's result bit for bit as the FPGA does.

    Attributes:
        layers: By name.
        classifies: It was trained to choose a class, even if its last layer does not show that.
        signals: The size and format of each layer's result, the input's included.
        layouts: Their shapes.
        sites: The fault sites by name.
        codes: By layer and role, its stored words.
        stored_overflows: By `<layer>.<role>`, the number of parameters or table entries that did not fit their format.
    """

    def __init__(self, input: Input, layers: Sequence[Layer], *, classifies: bool = False) -> None:
        self.input, self.classifies = input, classifies
        self.layers = {layer.name: layer for layer in layers}
        self.signals = {INPUT: Signal(input.size, input.result)}
        self.stored_overflows: dict[str, int] = {}
        self.codes: dict[str, dict[str, Codes]] = {}
        self.layouts = {INPUT: input.layout}
        self._lowered = {INPUT: Lowered((), [], input.layout)}
        whole_number("the number of layers", len(layers), least=0, most=MOST_LAYERS)
        for layer in layers:
            with blame(f"layer {layer.name!r}"):
                self._add(layer)
        *inner, self.output_name = self.signals
        read = {name for layer in layers for name in layer.sources}
        if unused := [name for name in inner if name not in read]:
            raise InputError(f"the result of {unused[0]!r} does not reach the output, {self.output_name!r}; remove it")
        self.sites = {site.name: site for name in self.signals for site in self._sites_of(name)}

    @property
    def output_format(self) -> Format:
        """The format of the last layer's result."""
        return self.signals[self.output_name].format

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the layers' names, formats, settings and stored words."""
        digest = hashlib.sha256(repr((self.signals, self.layers)).encode())
        for codes in self.codes.values():
            digest.update(b"".join(each.astype("<i8").tobytes() for each in codes.values()))
        for layer in self.layers.values():
            for name, value in layer.structure.items():
                if name != "inputs_first":  # which the layer shows itself
                    digest.update(f"{layer.name}.{name}".encode() + np.asarray(value, "<f8").tobytes())
        return digest.hexdigest()

    @property
    def natural_criterion(self) -> Criterion | None:
        """For a classifier, or after a softmax or a single sigmoid: the argmax, or 0.5 for a single output."""
        last = self.layers.get(self.output_name)
        if self.signals[self.output_name].size == 1:
            return Threshold(0.5) if self.classifies or isinstance(last, Sigmoid | PiecewiseSigmoid) else None
        return Argmax() if self.classifies or isinstance(last, Softmax) else None

    @property
    def ends_in_softmax(self) -> bool:
        """Whether the last layer is a softmax."""
        return isinstance(self.layers.get(self.output_name), Softmax)

    def stored_codes(self, site: Site) -> Codes:
        """The words of a stored site."""
        return self.codes[site.layer][site.role]

    def before_softmax(self) -> "Network":
        """This network without its final softmax, so that its outputs are the logits."""
        if not self.ends_in_softmax:
            raise InputError(f"the last layer, {self.output_name!r}, is not a softmax, so there is none to leave out")
        return Network(self.input, list(self.layers.values())[:-1])

    def encode(self, x: Any) -> tuple[NDArray[Any], Mapping[str, int]]:
        """Checks real inputs, and casts them. Returns their codes, and the overflows that were allowed."""
        codes, overflows = self.input.encode(x)
        return codes, {INPUT: overflows}

    def run(self, x: Any, *, trace: bool = False, faults: Iterable[Faults] = ()) -> Output:
        """Runs real inputs (an array or an `Fxp`, a row per input), with all of `faults` present."""
        codes, overflows = self.input.encode(x)
        return self._run(codes, overflows, trace, faults)

    def run_raw(self, codes: ArrayLike, /, *, trace: bool = False, faults: Iterable[Faults] = ()) -> Output:
        """Like `run`, for inputs that are codes of the input format already."""
        return self._run(self.input.check_codes(codes), 0, trace, faults)

    def run_float(self, x: Any) -> Reals:
        """The outputs of the float model that the network was made from, in float64."""
        return np.concatenate([values[self.output_name] for values in self.trace_float(x)])

    def trace_float(self, x: Any) -> Iterator[dict[str, Reals]]:
        """For some inputs at a time, the float model's values after each layer."""
        at_once = min(_FLOAT_INPUTS_AT_ONCE, _FLOAT_PRODUCTS_AT_ONCE // run_cost(self) + 1)
        for reals in self.input.reals_in_pieces(x, at_once):
            values: dict[str, Reals] = {INPUT: reals.astype(np.float64)}
            for name, layer in self.layers.items():
                values[name] = layer.run_float(np.hstack([values[source] for source in layer.sources]))
            yield values

    def runner(self, targets: Sequence[Target]) -> NetworkRunner:
        """Prepares for many sets of faults at `targets`."""
        linked = self.link(targets)
        return NetworkRunner(linked, targets, [self.locate(linked, target) for target in targets])

    def shortcut(self, stimuli: NDArray[Any], target: Target, rule: Rule) -> Shortcut | None:
        """The shortcut for single masks at `target`, if it has one."""
        output = self.output_format
        linked = self.link([target], single=True, least_peak=output.max_raw - output.min_raw)
        place = self.locate(linked, target)
        route = plan_route(linked, target, place, self.signals[target.site.layer].format, rule)
        if route is not None:
            return NetworkShortcut(linked, stimuli, target, place.words, route)
        return None if linked.lane.hasobject else ConeShortcut(linked, stimuli, target, place, rule)

    def __repr__(self) -> str:
        flow = " -> ".join(f"{name}[{signal.size}]" for name, signal in self.signals.items())
        return f"<Network: {flow}>"

    def _add(self, layer: Layer) -> None:
        if layer.name in self.signals:
            raise InputError("an earlier layer has the same name")
        layer.check_sources(len(layer.sources))
        if not all(name in self.signals for name in layer.sources):
            raise InputError(f"it must read earlier layers, not {layer.sources}")
        source = self.signals[layer.sources[0]]._replace(size=sum(self.signals[name].size for name in layer.sources))
        size = layer.output_size(source)
        whole_number("its number of inputs and of nodes", max(source.size, size), least=1, most=MOST_WORDS)
        self.signals[layer.name], self.layouts[layer.name] = Signal(size, layer.result), layer.layout(size)
        if self.layouts[layer.name].size != size or min(self.layouts[layer.name].shape) < 1:
            raise InputError(f"its {size} words do not have the shape {layer.shape}")
        stored = layer.stored_words(source)
        self.codes[layer.name] = {role: words.raw.astype(np.int64) for role, words in stored.items()}
        self.stored_overflows |= {f"{layer.name}.{role}": w.overflows for role, w in stored.items() if w.overflows}
        self._lowered[layer.name] = self._lower(layer, frozenset(), single=False)

    def _sites_of(self, name: str) -> Iterable[Site]:
        if layer := self.layers.get(name):
            yield from layer.sites(self.signals[layer.sources[0]], self.codes[name])
        layout, fmt = self.layouts[name], self.signals[name].format
        feeds_dense = any(isinstance(each, Dense) and name in each.sources for each in self.layers.values())
        hidden, image = feeds_dense and self._follows_dense(name), layer is not None and layout.pixels > 1
        if image:  # One circuit makes all pixels of a channel, so that is the node.
            yield Site(layer=name, role="channel", shape=(layout.channels,), format=fmt, node=True, hidden=hidden)
        yield Site(layer=name, role="result", shape=layout.shape, format=fmt, node=True, hidden=hidden and not image)

    def _follows_dense(self, name: str) -> bool:
        following = set[str]()
        for each in self.layers.values():
            if isinstance(each, Dense) or following.intersection(each.sources):
                following.add(each.name)
        return name in following

    def _lower(self, layer: Layer, exposed: frozenset[str], *, single: bool) -> Lowered:
        source, *others = (self.signals[name] for name in layer.sources)
        context = Context(source, self.codes[layer.name], exposed, single, tuple(others))
        return Lowered(layer.sources, layer.lower(context), self.layouts[layer.name])

    def link(self, targets: Sequence[Target], *, single: bool = False, least_peak: int = 0) -> Linked:
        """A program that is exact whatever words faults put at `targets`. One for `single` faults has no trace."""
        lowered = dict(self._lowered)
        for name, layer in self.layers.items():
            if roles := frozenset(
                site.role for site, on_operand in targets if site.layer == name and not (on_operand or site.node)
            ):
                lowered[name] = self._lower(layer, roles, single=single)
        if single:
            lowered = fold_relus(lowered, kept={target.site.layer for target in targets})
        formats = [self.input.result, *(target.format for target in targets)]
        return link(lowered, self.input.size, max(least_peak, *(Span.of(fmt).peak for fmt in formats)))

    def locate(self, linked: Linked, target: Target) -> Place:
        """Where `target` is in a program that `link` made."""
        site = target.site
        words = np.arange(site.size).reshape(site.shape)
        return locate(
            linked, target, words.reshape(-1, 1) if site.node else self.layers[site.layer].by_node(site.role, words)
        )

    @functools.cached_property
    def _fault_free(self) -> NetworkRunner:
        return self.runner([])

    def _run(self, codes: NDArray[Any], input_overflows: int, trace: bool, faults: Iterable[Faults]) -> Output:
        listed = [faults] if isinstance(faults, Faults) else list(faults)
        targets, present = one_set(listed, self.sites) if listed else ([], None)
        runner = self.runner(targets) if targets else self._fault_free
        names, linked = list(self.signals) if trace else [self.output_name], runner.linked
        (words,), by_step, struck = runner.execute(
            codes, present, [row for name in names for row in linked.rows_of[name]]
        )
        ends = np.cumsum([self.signals[name].size for name in names])
        layers = dict(zip(names, np.split(words, ends[:-1], axis=1), strict=True))
        overflows = {name: int(by_step[steps.start : steps.stop].sum()) for name, steps in linked.steps_of.items()}
        overflows[INPUT] += input_overflows
        for site, count in self.stored_overflows.items():
            overflows[site.rpartition(".")[0]] += count
        shaped = {name: each.reshape(-1, *self.layouts[name].shape) for name, each in layers.items() if trace}
        return Output(layers[self.output_name], self.output_format, overflows, shaped, struck)
