"""Lays a network out for the training kernel: rows for its words, addresses for its sites, and casts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.cast import FITS, Cast
from fpga_models.compiler.lanes import Words, new_tile
from fpga_models.errors import blame
from fpga_models.faults.sets import Indices
from fpga_models.faults.sites import Site, Target
from fpga_models.faults.strikes import Strikes
from fpga_models.network.graph import Network
from fpga_models.network.inputs import INPUT, Input
from fpga_models.network.layers.base import Layer
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.pointwise import BatchNorm, PiecewiseSigmoid, ReLU, Sigmoid, Tanh
from fpga_models.network.layers.softmax import Softmax
from fpga_models.training import tables
from fpga_models.training.casts import CastPlanner, operand_of
from fpga_models.training.rule import STOCHASTIC, Core, LearningRule
from fpga_models.training.tables import LANES, Machine
from fpga_models.training.words import rows_for

_KINDS = {
    Dense: tables.DENSE,
    ReLU: tables.RELU,
    Sigmoid: tables.SIGMOID,
    PiecewiseSigmoid: tables.PIECEWISE,
    Tanh: tables.TANH,
    BatchNorm: tables.AFFINE,
    Softmax: tables.SOFTMAX,
}
_PLANES = {"product": tables.PRODUCT, "accum": tables.ACCUM, "update": tables.UPDATE}


def training_sites(network: Network, core: Core, rule: LearningRule) -> Iterator[Site]:
    """The sites of the layers that each step runs, and then the error, gradient and update words, last layer first."""
    names = {layer.name for layer in core.layers}
    for site in network.sites.values():
        is_table = site.stored and not site.parameter
        if (site.layer in names and not (is_table and rule.real)) or site.name == f"{core.source}.result":
            yield site
    for layer in reversed(core.erring):
        nodes = (network.signals[layer.name].size,)
        yield Site(layer=layer.name, role="error", shape=nodes, format=rule.error)
        if isinstance(layer, Dense):
            yield Site(layer=layer.name, role="gradient", shape=nodes, format=rule.update)
            yield Site(layer=layer.name, role="update", shape=layer.reals["weight"].shape, format=rule.update)


class Layout:
    """A trainer made ready for any faults at some targets. Runs share it, and each has a `Machine` of its own.

    Attributes:
        parameters: By layer and role, the flat index of each learned word, in the shape of the model file.
        casts: The table of casts, or None in float64; `cast_sites` says whose overflows each row counts.
    """

    def __init__(self, network: Network, core: Core, rule: LearningRule, targets: Sequence[Target]) -> None:
        self._network, self._core, self._rule = network, core, rule
        # Only these layers run in a step, so only they decide whether its words are wide enough.
        source, (first, *rest) = network.signals[core.source], core.layers
        self._inner = Network(Input(size=source.size, result=source.format), [replace(first, sources=(INPUT,)), *rest])
        inside = [each for each in targets if each.site.name in self._inner.sites and not each.site.node]
        self._linked = self._inner.link(inside, least_peak=1 << 31)
        self._planner = CastPlanner(network, core, rule, self._linked.lane)
        self._rows, self._first_rows = 1, dict[str, int]()
        self._tensors, self._orders, self._ones = list[dict[str, float]](), [np.zeros(0, np.int64)], dict[int, int]()
        self.parameters: dict[tuple[str, str], Indices] = {}

        self._constant_rows = rows_for(self._linked.program.words.size)
        self._constants = self._take("constants", 2 * self._constant_rows * LANES)
        self._take(f"{core.source}.result", network.signals[core.source].size)
        self._stages = np.zeros(len(core.layers), tables.STAGE)
        for stage, layer in zip(self._stages, core.layers, strict=True):
            with blame(f"layer {layer.name!r}"):
                for field, value in self._stage(layer, [each for each in targets if each.site.layer == layer.name]):
                    stage[field] = value
        self._error_cast = self._planner.output_error()
        self.cast_sites = self._planner.sites
        self.casts = None if rule.real else np.array(self._planner.casts, np.int64).reshape(-1, len(Cast._fields))

    @property
    def groups(self) -> int:
        """The number of rows that addresses can name."""
        return len(tables.PLANES) * self._rows

    @property
    def output_frac_bits(self) -> int:
        """The fraction bits that targets must have."""
        return self._planner.target.frac_bits

    def addresses(self, target: Target) -> Indices:
        """The address of each of a target's words."""
        site = target.site
        plane = tables.OPERAND if target.on_operand else _PLANES.get(site.role, tables.STORED)
        if (site.layer, role := "weight" if plane else site.role) in self.parameters:
            return self.parameters[site.layer, role].ravel() + plane * self._rows * LANES
        if site.stored:
            return np.arange(site.size) + self._constants * LANES + self._inner.locate(self._linked, target).stored
        return np.arange(site.size) + self._first_rows[site.name] * LANES

    def start(self, strikes: Strikes) -> tuple[Machine, Any, Words]:
        """A machine that holds the first weights, the program of its other layers, and scratch for them."""
        rule, network, program = self._rule, self._network, self._linked.program
        words = new_tile(self._rows, np.dtype(np.float64 if rule.real else np.int64))
        flat = words.reshape(-1)
        constants, sound = flat[self._constants * LANES :][: 2 * self._constant_rows * LANES].reshape(2, -1)
        if not rule.real:
            constants[: program.words.size] = program.words
        for layer in self._core.layers:
            for role, values in layer.reals.items():
                places = self.addresses(Target(network.sites[f"{layer.name}.{role}"]))
                flat[places] = (values if rule.real else network.codes[layer.name][role]).ravel()
        sound[:], flat[list(self._ones)] = constants, list(self._ones.values())
        machine = Machine(
            words=words,
            stages=self._stages,
            tensors=np.array(
                [tuple(map(each.get, tables.TENSOR.names or ())) for each in self._tensors], tables.TENSOR
            ),
            orders=np.concatenate(self._orders),
            overflows=np.zeros(len(self.cast_sites), np.int64),
            updates=np.zeros(2, np.int64),
            headroom=np.zeros(len(self._tensors)),
            strikes=strikes,
            constants=self._constants,
            constant_rows=self._constant_rows,
            erring=len(self._core.erring),
            error_cast=self._error_cast,
            output_left=self._planner.target.frac_bits - self._core.layers[-1].result.frac_bits,
            logit_limit=self._logit_limit(),
            pull=1 if rule.real else 1 << max(self._planner.target.frac_bits, 0),
            step_codes=1.0 if rule.real else 2.0**self._planner.step.frac_bits,
            decay=rule.decay,
            stochastic=rule.rounding == STOCHASTIC,
        )
        scratch = new_tile(3 * int(self._stages["n_out"].max()), words.dtype)
        return machine, None if rule.real else program._replace(words=constants), scratch

    def _logit_limit(self) -> float:
        if not (self._core.cross_entropy and self._rule.bounded):
            return math.inf
        # A softmax subtracts the logits from each other in a word of their own range, which leaves each half of it.
        logits = self._core.layers[-2].result
        return 0.45 * float(logits.real(logits.max_raw) if self._rule.real else logits.max_raw)

    def _take(self, name: str, words: int) -> int:
        self._first_rows[name], self._rows = self._rows, self._rows + rows_for(words)
        return self._first_rows[name]

    def _stage(self, layer: Layer, targets: list[Target]) -> Iterator[tuple[str, int]]:
        name, (source,), linked = layer.name, layer.sources, self._linked
        n_in, n_out, step = (
            self._network.signals[source].size,
            self._network.signals[name].size,
            linked.steps_of[name][0],
        )
        casts = self._planner.stage(layer, {each.site.role for each in targets})
        yield from {
            "kind": _KINDS[type(layer)],
            "n_in": n_in,
            "n_out": n_out,
            "source": self._first_rows[f"{source}.result"],
            "result": self._take(f"{name}.result", n_out),
            "error": self._take(f"{name}.error", n_out),
            "back": self._first_rows.get(f"{source}.error", -1),
            "casts": casts,
            "step": step,
            "constants": self._constants * LANES + linked.program.offsets[linked.steps[step].first_array],
            "one": self._planner.one(layer),
        }.items()
        if isinstance(layer, Dense):
            fits = all(self._planner.casts[casts + each].handling == FITS for each in (tables.TERM, tables.ADD))
            fits &= not any(each.site.role in ("product", "accum") for each in targets)
            exposed = any(each.site.role in ("weight", "bias", *_PLANES) for each in targets)
            yield from {
                "gradient": self._take(f"{name}.gradient", n_out),
                "tensor": len(self._tensors),
                "tensors": len(layer.reals),
                "order": sum(map(len, self._orders)),
                "late_bias": layer.bias_last and "bias" in layer.reals,
                "fits": fits,
                "exact": self._planner.casts[casts + tables.TERM] == Cast(),
                "exposed": exposed,
            }.items()
            self._orders.append(linked.operations[step].arrays["order"])
            # A layer of few nodes would leave most lanes empty. Only the shortcuts can take it turned.
            turned = fits and not exposed and rows_for(n_in) * n_out < rows_for(n_out) * n_in
            for role in ("weight", "bias")[: len(layer.reals)]:
                self._add_tensor(layer, role, turned=turned and role == "weight")

    def _add_tensor(self, layer: Dense, role: str, *, turned: bool) -> None:
        shape, source = layer.reals[role].shape, self._network.signals[layer.sources[0]].format
        words: NDArray[Any] = layer.by_node(role, np.arange(math.prod(shape)).reshape(shape))
        words = words.T if turned else words
        (lane, tap), blocks, taps = np.indices(words.shape), rows_for(len(words)), words.shape[1]
        row, places = self._take(f"{layer.name}.{role}", blocks * taps * LANES), np.empty(words.size, np.intp)
        places[words] = (row + lane // LANES * taps + tap) * LANES + lane % LANES
        self.parameters[layer.name, role] = places.reshape(shape)

        operand = self._first_rows[f"{layer.sources[0]}.result"]
        if role == "bias":  # A bias is the weight of an input that is always 1.
            operand = self._take(f"{layer.name}.one", 1)
            self._ones[operand * LANES] = 1 if self._rule.real else operand_of(role, getattr(layer, role), source).high
        place = {"row": row, "blocks": blocks, "taps": taps, "turned": turned, "operand": operand}
        self._tensors.append(place | self._planner.tensor(layer, role, source))
