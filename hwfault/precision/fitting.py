"""Formats for the words that a model file leaves open, with integer bits from their ranges."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from fpga_models.arithmetic.format import Format
from fpga_models.errors import InputError
from fpga_models.network.graph import Network
from fpga_models.network.inputs import INPUT
from fpga_models.network.layers.limiters import Quantiser, Sign
from fpga_models.network.layers.softmax import Softmax
from hwfault.importers.files import FilePath
from hwfault.importers.graph import FloatGraph
from hwfault.importers.lossless import AUTO, lossless_roles
from hwfault.importers.types import Types, checked_types, typed_network
from hwfault.precision.ranges import Profile, profile

DEFAULT_WIDTH = 16
ANY_FORMAT = Format(16, 6)
_MOST_WIDENINGS = 12


class OpenModel:
    """A graph, some inputs, and the words (`<layer>.<role>`) that neither it nor `types` gives a format.

    `options` are those of `load`.
    """

    def __init__(self, graph: FloatGraph, x: Any, types: Types | FilePath | None = None, **options: Any) -> None:
        self.graph, self.x, self.types = graph, x, checked_types(types, graph.names)
        self._options: dict[str, Any] = options | {"allow_input_overflow": True}  # What does not fit is counted.
        self.floats = self.uniform(ANY_FORMAT)
        sites = (site for site in self.floats.sites.values() if site.parameter or site.role == "result")
        self.words = [site.name for site in sites if self._is_open(site.layer, site.role)]

    @classmethod
    def reopened(cls, graph: FloatGraph, x: Any, **options: Any) -> "OpenModel":
        """The same, but a graph that has all of its formats loses all but those of its tables and quantisers."""
        if graph.has_formats:
            types = {INPUT: graph.types[INPUT]} if graph.clips_input else {}
            for layer in graph.layers:
                reopened = () if layer.kind in (Quantiser, Sign) else (*layer.reals, "bias", "accum", "result")
                types[layer.name] = {k: v for k, v in graph.types[layer.name].items() if k not in reopened}
            graph = dataclasses.replace(graph, types=types, fallback={})
        return cls(graph, x, **options)

    def on(self, x: Any) -> "OpenModel":
        """The same with other inputs."""
        return OpenModel(self.graph, x, self.types, **self._options)

    @functools.cached_property
    def profile(self) -> Profile:
        """The float model's ranges."""
        return profile(self.floats, self.x)

    @functools.cached_property
    def reference(self) -> Any:
        """The float model's outputs."""
        with np.errstate(all="ignore"):
            return self.floats.run_float(self.x)

    def uniform(self, precision: Format) -> Network:
        """With one format for every open word and every accumulator."""
        return typed_network(self.graph, precision, self.types, **self._options)

    def fitted(self, word: str, width: int, rounding: str = "RND", overflow: str = "SAT") -> Format:
        """A signed format whose integer bits just hold a word's range."""
        return Format(width, self.profile.ranges[word].int_bits(), True, rounding, overflow)

    def network(self, formats: Mapping[str, Format | str]) -> Network:
        """With these formats for the open words, and sums that lose nothing."""
        types = {name: dict(self.types.get(name, {})) for name in self.graph.names}
        for name, layer in self.floats.layers.items():
            if "accum" in lossless_roles(type(layer)) and self._is_open(name, "accum"):
                types[name]["accum"] = AUTO
        for word, fmt in formats.items():
            name, _, role = word.rpartition(".")
            types[name][role] = fmt
        return typed_network(self.graph, None, types, **self._options)

    def _is_open(self, name: str, role: str) -> bool:
        return role not in self.graph.types.get(name, {}) and role not in self.types.get(name, {})


def needs_formats(graph: FloatGraph) -> bool:
    """Whether the file alone leaves a parameter or a result without a format."""
    roles = {INPUT: ["result"]} | {layer.name: [*layer.reals, "result"] for layer in graph.layers}
    given = {name: {*graph.fallback.get(name, {}), *graph.types.get(name, {})} for name in roles}
    return not all(given[name].issuperset(own) for name, own in roles.items())


def profiled_network(graph: FloatGraph, x: Any, *, allow_input_overflow: bool = False, **options: Any) -> Network:
    """A network whose open words have 16 bits, and do not overflow on `x`. Those of a quantised file lose nothing."""
    model, extra = OpenModel(graph, x, **options), Counter[str]()
    # A softmax addresses its table with its input's top bits, so a very wide input would make it coarse.
    logits = {layer.name: layer.sources[0] for layer in graph.layers if layer.kind is Softmax}
    exact = {
        f"{n}.result" for n, own in graph.fallback.items() if own.get("result") == AUTO and n not in logits.values()
    }
    formats = _inexact_formats(model, [word for word in model.words if word in exact])
    for _ in range(_MOST_WIDENINGS):
        widened = {word: dataclasses.replace(fmt, int_bits=fmt.int_bits + extra[word]) for word, fmt in formats.items()}
        network = model.network(dict.fromkeys(model.words, AUTO) | widened)
        # Rounding, and its errors, can take a word just past the float model's range.
        tight = {*network.stored_overflows} & {*formats}
        if not tight:
            overflowed = [name for name, count in network.run(x).overflows.items() if count]
            tight = {f"{each}.result" for name in overflowed for each in (name, logits.get(name))} & {*formats}
        if not tight:
            strict = dataclasses.replace(network.input, allow_overflow=allow_input_overflow)
            return Network(strict, list(network.layers.values()), classifies=network.classifies)
        extra.update(tight)
    raise InputError(f"no {DEFAULT_WIDTH}-bit format keeps {min(tight)} from overflowing; give a precision or types")


def _inexact_formats(model: OpenModel, exact: list[str]) -> dict[str, Format]:
    """Formats for the open words but those that should be `exact`, unless that takes them or a sum past 64 bits."""
    formats = {word: model.fitted(word, DEFAULT_WIDTH) for word in model.words}

    def fits(words: list[str]) -> bool:
        try:
            model.network({**formats, **dict.fromkeys(words, AUTO)})
        except InputError:
            return False
        return True

    if exact and not fits(exact):
        wanted, exact = exact, []
        for word in wanted:
            exact += [word] * fits([*exact, word])
    return {word: fmt for word, fmt in formats.items() if word not in exact}
