"""The sums of a dense layer, forward and backward: by their definition, and by shortcuts where nothing overflows."""

from typing import Any

from fpga_models.compiler.jit import inlined
from fpga_models.compiler.lanes import Lanes, element, load, put, splat, store, total
from fpga_models.training import tables
from fpga_models.training.tables import ACCUM, LANE_BITS, OPERAND, PRODUCT, STORED, Machine
from fpga_models.training.words import BLOCK, READ, Casts, cast_in, narrowed, passing, rounded, rows_for, struck, times


@inlined
def sum_forward(casts: Casts, machine: Machine, stage: Any) -> None:
    """Writes the layer's result."""
    words, first, weights = machine.words, stage["casts"], machine.tensors[stage["tensor"]]
    if stage["fits"]:
        _multiply(casts, machine, stage, stage["source"], stage["result"], weights["turned"] != 0, first + tables.TERM)
    for block in range(rows_for(stage["n_out"])):
        bias = acc = splat(words, 0)
        if stage["tensors"] > 1:
            row = machine.tensors[stage["tensor"] + 1]["row"] + block
            bias = struck(casts, machine, load(words, row), row, READ)
            acc = acc if stage["late_bias"] else narrowed(casts, machine, bias, first + tables.START)
        if stage["fits"]:
            acc = acc + load(words, stage["result"] + block)
        else:
            acc = _sum_in_order(casts, machine, stage, weights["row"] + block * stage["n_in"], acc)
        word = narrowed(casts, machine, acc, first + tables.RESULT)
        if stage["late_bias"]:
            word = rounded(cast_in(casts, first + tables.LATE_SUM), word)
            bias = rounded(cast_in(casts, first + tables.LATE_BIAS), bias)
            word = narrowed(casts, machine, word + bias, first + tables.LATE_RESULT)
        store(words, stage["result"] + block, word)


@inlined
def sum_backward(casts: Casts, machine: Machine, stage: Any) -> None:
    """Writes each input's sum of rounded products of weight and error, not yet cast."""
    across = not machine.tensors[stage["tensor"]]["turned"]
    _multiply(casts, machine, stage, stage["error"], stage["back"], across, stage["casts"] + tables.BACK_TERM)


@inlined
def _sum_in_order(casts: Casts, machine: Machine, stage: Any, weights: int, acc: Lanes) -> Lanes:
    words, order, source, number = machine.words, stage["order"], stage["source"] << LANE_BITS, stage["casts"]
    for position in range(stage["n_in"]):
        tap = element(machine.orders, order + position)
        row = weights + tap
        x = passing(casts, machine, splat(words, element(words, source + tap)), row, OPERAND)
        product = times(x, passing(casts, machine, load(words, row), row, STORED))
        term = passing(casts, machine, narrowed(casts, machine, product, number + tables.TERM), row, PRODUCT)
        acc = passing(casts, machine, narrowed(casts, machine, acc + term, number + tables.ADD), row, ACCUM)
    return acc


@inlined
def _multiply(casts: Casts, machine: Machine, stage: Any, source: int, target: int, across: bool, number: int) -> None:
    """The weights times a vector, each product rounded by cast `number`. The sums run along rows, or `across` lanes.

    A layer with faults is never turned, so there the first kind is forward and the second backward.
    """
    words, weights, cast = machine.words, machine.tensors[stage["tensor"]], cast_in(casts, number)
    first, taps, blocks, zero = weights["row"], weights["taps"], weights["blocks"], splat(words, 0)
    exposed, exact = stage["exposed"], stage["exact"] and number == stage["casts"] + tables.TERM
    for block in range(blocks * (not across)):
        acc, rows, x = zero, first + block * taps, source << LANE_BITS
        if exposed:
            for tap in range(taps):
                operand = passing(casts, machine, splat(words, element(words, x + tap)), rows + tap, OPERAND)
                acc = acc + rounded(
                    cast, times(operand, passing(casts, machine, load(words, rows + tap), rows + tap, STORED))
                )
        elif exact:
            for tap in range(taps):
                acc = acc + times(splat(words, element(words, x + tap)), load(words, rows + tap))
        else:
            for tap in range(taps):
                acc = acc + rounded(cast, times(splat(words, element(words, x + tap)), load(words, rows + tap)))
        store(words, target + block, acc)
    for tap in range(taps * across):
        acc = zero
        for block in range(blocks):
            row = first + block * taps + tap
            weight = load(words, row)
            if exposed:  # A cut connection is cut in both directions.
                weight = struck(
                    casts, machine, passing(casts, machine, weight, row, STORED), row + OPERAND * len(words), BLOCK
                )
            acc = acc + rounded(cast, times(weight, load(words, source + block)))
        put(words, (target << LANE_BITS) + tap, total(acc))
