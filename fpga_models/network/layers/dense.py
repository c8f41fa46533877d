"""The dense layer: its settings, and the choice of the cheapest kernel that its formats prove exact."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.cast import FITS, WRAP, Cast, CastPlan, Span, plan_cast, round_code, truncates
from fpga_models.arithmetic.format import Codes, Format
from fpga_models.compiler.jit import lane_for
from fpga_models.errors import InputError, whole_number
from fpga_models.faults.sets import Indices
from fpga_models.faults.sites import Site
from fpga_models.network.layers.base import Context, Layer, Reals, Signal, check_indices, structural
from fpga_models.network.layers.pointwise import ONE, affine
from fpga_models.network.program import DENSE_PAIRED, DENSE_SERIAL, DENSE_SUMMED, Operation

_INSIDE_SUMS = "product", "accum"


@dataclass(frozen=True, eq=False, kw_only=True)
class Dense(Layer):
    """Per node: `acc = accum(bias)`, then `acc = accum(acc + accum(x[i] * w[i]))` for each i, then `result(acc)`.

    Attributes:
        inputs_first: The weights' shape is (inputs, nodes), not (nodes, inputs).
        columns: For each word of its source, the input that it is, if the model rearranges them on the way.
        sequence: The source's words in the order in which hls4ml numbers them, if that is another.
        strategy: hls4ml's "latency" or "resource", which with `reuse_factor` sets the order of addition.
        bias_last: Start from 0 and add the bias after the result cast, as hls4ml's ONNX front end does.
    """

    inputs_first: bool = structural(False, shown=True)
    columns: Indices | None = structural()
    sequence: Indices | None = structural()
    weight: Format
    bias: Format | None = None
    accum: Format
    strategy: str = "latency"
    reuse_factor: int = 1
    bias_last: bool = False

    def __post_init__(self) -> None:
        self._check_weights(self.reals["weight"])
        if "bias" in self.reals and self.bias is None:
            raise InputError("it has biases but no bias format")
        if str(self.strategy).lower() not in ("latency", "resource"):
            raise InputError(f"strategy must be 'latency' or 'resource', not {self.strategy!r}")
        if not isinstance(self.bias_last, bool):
            raise InputError(f"bias_last must be true or false, not {self.bias_last!r}")
        whole_number("reuse_factor", self.reuse_factor, least=1)

    def by_node(self, role: str, words: NDArray[Any]) -> NDArray[Any]:
        if role not in ("weight", *_INSIDE_SUMS):
            return super().by_node(role, words)
        return self._matrix(words)

    def sites(self, source: Signal, codes: Mapping[str, Codes]) -> Iterator[Site]:
        yield from super().sites(source, codes)
        for role in _INSIDE_SUMS:
            yield Site(layer=self.name, role=role, shape=codes["weight"].shape, format=self.accum)

    def output_size(self, source: Signal) -> int:
        n_out, n_in = self._matrix(self.reals["weight"]).shape
        if "bias" in self.reals and self.reals["bias"].size != n_out:
            raise InputError(f"it has {n_out} nodes but {self.reals['bias'].size} biases")
        self._check_taps(n_in, source)
        return int(n_out) * self.uses

    def run_float(self, x: Reals) -> Reals:
        return np.asarray(x @ self._matrix(self.reals["weight"]).T + np.ravel(self.reals.get("bias", 0)))

    def lower(self, context: Context) -> list[Operation]:
        weights = np.ascontiguousarray(self._matrix(context.codes["weight"]))
        zeros, biases = np.zeros(len(weights), np.int64), context.codes.get("bias")
        if biases is None or self.bias is None:
            return [self._sum(context, weights, zeros, None)]
        if not self.bias_last:
            return [self._sum(context, weights, biases, self.bias)]
        add = affine(self.result, zeros + 1, ONE, biases, self.bias, self.result, self.layout(len(zeros)).channel_of)
        return [self._sum(context, weights, zeros, None), add]

    def _check_weights(self, weights: Reals) -> None:
        if weights.ndim != 2 or not weights.size:
            raise InputError(f"its weights must form a matrix, but have shape {weights.shape}")
        taps = weights.shape[not self.inputs_first]
        for name in ("columns", "sequence"):
            if (order := getattr(self, name)) is not None:
                check_indices(name, order, 0, taps)
                if not len(np.unique(order)) == len(order) == taps:
                    raise InputError(f"its {name} must list each of its {taps} inputs once")

    def _check_taps(self, n_in: int, source: Signal) -> None:
        if n_in != source.size:
            raise InputError(f"its weights take {n_in} inputs, but it reads {source.size}")
        if self.layout(1).pixels != 1:
            raise InputError(f"a dense layer's result is flat, and cannot have the shape {self.shape}")

    def _matrix(self, words: NDArray[Any]) -> NDArray[Any]:
        """Words shaped like the weights, by node and tap."""
        matrix = words.T if self.inputs_first else words
        return matrix if self.columns is None else matrix[:, self.columns]

    def _sum(self, context: Context, weights: Codes, biases: Codes, bias: Format | None) -> Operation:
        x = Span.of(context.source.format)
        actual = Span(min(int(weights.min()), 0), max(int(weights.max()), 0), self.weight.frac_bits)
        first = plan_cast(bias or Span(0, 0, self.accum.frac_bits), self.accum)
        any_weight = Span.of(self.weight) if "weight" in context.exposed else actual
        product = plan_cast(x.times(any_weight), self.accum)
        # Faults add this many terms of unknown size to what the weights allow.
        unknown = ("weight" in context.exposed) * (1 if context.single else weights.shape[1])
        reach = _reach(x, weights, actual, product, first.rounded, unknown)
        whole = plan_cast(reach, self.accum)

        # A sum that wraps, or cannot overflow, is the same in any order and needs only one overflow check. One with a
        # fault inside needs each word as the hardware holds it, and the shortcuts for single faults split every sum.
        inside = not context.exposed.isdisjoint(_INSIDE_SUMS)
        order_free = whole.cast.handling in (FITS, WRAP) and not (inside and context.single)
        add = plan_cast(Span(2 * self.accum.min_raw, 2 * self.accum.max_raw, self.accum.frac_bits), self.accum)
        in_turn, at_once = (first, product, add), (first.without_overflow(), product.without_overflow(), whole)
        if order_free:
            casts = at_once[0].cast, at_once[1].cast, Cast(), whole.cast
        else:
            casts = first.cast, product.cast, add.cast, add.cast if add.cast.handling == WRAP else Cast()
        struck = tuple(plan.cast for plan in in_turn) if inside else casts[:3]
        plans = [*at_once * order_free, *in_turn * (inside or not order_free)]
        headroom = (2 + weights.shape[1] if inside else not order_free) << self.accum.width
        result = plan_cast(self.accum if inside else whole.result, self.result)
        peak = max(x.peak, any_weight.peak, reach.peak + headroom, result.peak, *(plan.peak for plan in plans))

        arrays = {"weight": weights, "bias" if bias else "zeros": biases, "order": self._order(*weights.shape)}
        arrays["starts"] = round_code(biases.astype(object), first.cast)
        widest = max(x.high, -x.low - 1, (actual if context.single else any_weight).peak)
        if not order_free or widest >= 1 << 31:
            kind = DENSE_SERIAL
        elif product.cast.right or widest >= 1 << 15:
            kind = DENSE_SUMMED
        else:
            kind = DENSE_PAIRED
            even = np.pad(weights, ((0, 0), (0, weights.shape[1] % 2)))
            arrays["packed"] = even[:, ::2] & 0xFFFF | even[:, 1::2] << 16
        floored_peak = max(widest + 1, reach.peak) if kind == DENSE_SUMMED and truncates(product.cast) else None
        return Operation(
            kind, len(weights), (*casts, result.cast, *struck, Cast(low=-peak)), arrays, peak, floored_peak=floored_peak
        )

    def _order(self, n_out: int, n_in: int) -> NDArray[np.intp]:
        """The inputs in the order in which their products are added."""
        taps, factor = np.arange(n_in) if self.sequence is None else self.sequence, self.reuse_factor
        if self.strategy.lower() == "latency":
            return taps
        if factor not in (valid := reuse_factors(n_in, n_out)):
            raise InputError(
                f"hls4ml does not build a {n_in}-to-{n_out} layer with the Resource strategy and reuse_factor "
                f"{factor}; give the one that it reports instead, from {', '.join(map(str, valid))}"
            )
        return taps[np.argsort(np.arange(n_in) % factor, kind="stable")]


def reuse_factors(n_in: int, n_out: int) -> list[int]:
    """Those with which hls4ml builds a layer under the Resource strategy."""
    return [n for n in range(1, n_in) if n_in % n == 0] + [n_in * n for n in range(1, n_out + 1) if n_out % n == 0]


def _reach(x: Span, weights: Codes, actual: Span, product: CastPlan, start: Span, unknown: int) -> Span:
    """A span that holds every partial sum of rounded products, in any order, from `start`."""
    n_in, cast = weights.shape[1], product.cast
    lane = np.promote_types(lane_for(actual.peak * n_in), np.int64)
    gains, losses = (side(weights, 0).sum(axis=1, dtype=lane).astype(object) for side in (np.maximum, np.minimum))
    low, high = (gains * x.low + losses * x.high).min(), (gains * x.high + losses * x.low).max()
    rounding = n_in if cast.right else 0
    return Span(
        (low >> cast.right << cast.left) - rounding + start.low + unknown * product.rounded.low,
        (high >> cast.right << cast.left) + rounding + start.high + unknown * product.rounded.high,
        product.rounded.frac_bits,
    )
