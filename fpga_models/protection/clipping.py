"""Comparators that hold activations to the range that they have with no fault."""

import dataclasses
from typing import Any

from fpga_models.errors import InputError
from fpga_models.faults.protocol import pieces
from fpga_models.network.graph import Network
from fpga_models.network.layers.base import Layer
from fpga_models.network.layers.limiters import Clip, LeakyReLU
from fpga_models.network.layers.pointwise import ReLU

_WORDS_AT_ONCE = 1 << 22
_WIDEST = 53  # a limit is a float64


def clip_activations(network: Network, x: Any) -> Network:
    """The network with a layer `<name>_clip` after each hidden ReLU or leaky ReLU, set to its range on inputs `x`.

    The outputs for `x` stay the same. Other inputs may exceed the range, and are then clipped too.
    """
    layers = network.layers if isinstance(network, Network) else {}
    names = [name for name, each in layers.items() if isinstance(each, ReLU | LeakyReLU)]
    if not (names := [name for name in names if name != network.output_name]):
        raise InputError("only the hidden ReLU layers of an unprotected network can be clipped, and this has none")
    codes, seen = network.encode(x)[0], {name: list[int]() for name in names}
    for part in pieces(len(codes), _WORDS_AT_ONCE // sum(each.size for each in network.signals.values()) + 1):
        trace = network.run_raw(codes[part.start : part.stop], trace=True).layers
        for name in names:
            seen[name] += int(trace[name].min()), int(trace[name].max())

    renamed, clipped = {name: f"{name}_clip" for name in names}, list[Layer]()
    for name, layer in layers.items():
        clipped.append(dataclasses.replace(layer, sources=tuple(renamed.get(each, each) for each in layer.sources)))
        if name in renamed:
            if layer.result.width > _WIDEST:
                raise InputError(f"{name} has {layer.result.width} bits, and at most {_WIDEST} can be clipped")
            low, high = layer.result.real([min(*seen[name], 0), max(seen[name])]).tolist()
            layout: dict[str, Any] = {"shape": layer.shape, "channels_first": layer.channels_first}
            limits: dict[str, Any] = {"low": None if isinstance(layer, ReLU) else low, "high": high}
            clipped.append(Clip(name=renamed[name], sources=(name,), result=layer.result, **limits, **layout))
    return Network(network.input, clipped, classifies=network.classifies)
