"""A network on the testbench: a chain of modules, one per layer, through which words stream."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.network.graph import Network
from fpga_models.network.inputs import INPUT
from fpga_models.network.layers.base import Context, Layer
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.limiters import Clip, LeakyReLU, Quantiser, Sign
from fpga_models.network.layers.pointwise import ONE, BatchNorm, Elementwise, PiecewiseSigmoid, ReLU, Sigmoid, Tanh
from fpga_models.network.layers.softmax import Softmax
from fpga_models.protection.protected import bare
from hwfault.rtl.floorplan import Floorplan
from hwfault.rtl.netlist import INDEX_WIDTH, Netlist, NoVerilog, literal
from hwfault.rtl.subject import Subject

_CLOCKS_PER_WORD = 8  # more than any layer takes, beyond a dense layer's products


class Module(NamedTuple):
    """What computes a layer. `absent` has the constant for each role that it reads, should the layer lack that."""

    name: str
    parameters: dict[str, Any]
    absent: tuple[tuple[str, int], ...] = ()


def network_subject(plan: Floorplan, stimuli: NDArray[Any]) -> Subject:
    """The whole network, with any protection that it has."""
    network = bare(plan.model)
    return Subject(
        description="a network",
        inputs=stimuli,
        input_format=network.input.result,
        output_format=network.output_format,
        respond=lambda rows, faults: plan.model.run_raw(stimuli[rows], faults=faults).raw,
        netlist=lambda: _netlist(plan, network),
    )


def _netlist(plan: Floorplan, network: Network) -> Netlist:
    if lacking := [each for each in network.layers.values() if type(each) not in _MODULES]:
        listed = ", ".join(f"{each.name!r} ({type(each).__name__})" for each in lacking)
        raise NoVerilog(f"only chains of dense and pointwise layers have Verilog, so not {listed}")
    netlist = Netlist(plan, network.input.result, network.output_format)
    valid, word = "in_valid", "in_word"
    for name, (size, fmt) in network.signals.items():
        own, last = plan.identifier(name), name == network.output_name
        if name != INPUT:
            ports = {"in_valid": valid, "in_word": word}
            valid = "out_valid" if last else netlist.wire(f"{own}_valid", 1)
            word = netlist.wire(f"{own}_computed", fmt.width)
            _add_layer(netlist, network, network.layers[name], ports | {"out_valid": valid, "out_word": word})
        elif last:
            raise NoVerilog("the network has no layers")
        hooks = {"WORDS": size, "WIDTH": fmt.width, "RESULT_POINT": plan.point(f"{name}.result").number}
        if (channel := f"{name}.channel") in network.sites:
            layout = network.layouts[name]
            stride = layout.pixels if layout.channels_first else 1
            hooks |= {
                "CHANNEL_POINT": plan.point(channel).number,
                "CHANNELS": layout.channels,
                "CHANNEL_STRIDE": stride,
            }
        computed, word = word, "out_word" if last else netlist.wire(f"{own}_result", fmt.width)
        netlist.add("nodes", f"{own}_nodes", hooks, {"reset": "reset", "valid": valid, "in": computed, "out": word})
        netlist.clocks += _CLOCKS_PER_WORD * size
    return netlist


def _add_layer(netlist: Netlist, network: Network, layer: Layer, stream: dict[str, str]) -> None:
    own = netlist.plan.identifier(layer.name)
    context = Context(network.signals[layer.sources[0]], network.codes[layer.name])
    module, ports = _MODULES[type(layer)](netlist, layer, context), {"reset": "reset", **stream}
    formats = {"IN": context.source.format, "RESULT": layer.result}
    for role in context.codes:
        site = network.sites[f"{layer.name}.{role}"]
        formats[role.upper()] = site.format
        ports |= netlist.rom(site, role)
    for role, constant in module.absent:
        if role not in context.codes:
            formats[role.upper()] = ONE
            ports[f"{role}_address"] = netlist.wire(f"{own}_{role}_unused", INDEX_WIDTH)
            ports[f"{role}_word"] = literal(constant, ONE.width)
    netlist.add(module.name, f"{own}_layer", formats | module.parameters, ports)


def _dense(netlist: Netlist, layer: Dense, context: Context) -> Module:
    plan, weights = netlist.plan, context.codes["weight"]
    addresses = layer.by_node("weight", np.arange(weights.size).reshape(weights.shape))
    (nodes, inputs), order = addresses.shape, layer.lower(context)[0].arrays["order"]
    netlist.clocks += weights.size
    parameters = {
        "ACCUM": layer.accum,
        "INPUTS": inputs,
        "NODES": nodes,
        "BIAS_LAST": layer.bias_last and "bias" in context.codes,
        "NODE_STRIDE": 1 if layer.inputs_first else inputs,
        **netlist.wiring(plan.identifier(layer.name), "TAPS", order),
        **netlist.wiring(plan.identifier(layer.name), "OFFSETS", addresses[0, order]),
        "OPERAND_POINT": plan.point(f"{layer.name}.weight", on_operand=True).number,
        "PRODUCT_POINT": plan.point(f"{layer.name}.product").number,
        "ACCUM_POINT": plan.point(f"{layer.name}.accum").number,
    }
    return Module("dense", parameters, (("bias", 0),))


def _affine(netlist: Netlist, layer: BatchNorm, context: Context) -> Module:
    own, shared = netlist.plan.identifier(layer.name), layer.constant_of
    sharing = {} if shared is None else netlist.wiring(own, "SHARING", shared)
    return Module("affine", {"WORDS": context.source.size, **sharing}, (("scale", 1), ("bias", 0)))


def _clip(_: Netlist, layer: Clip | Sign, context: Context) -> Module:
    limits = layer.lower(context)[0].arrays["limits"].tolist()
    widths = [context.source.format.width + 2] * 2 + [layer.result.width] * 2
    return Module("clip", dict(zip(("LOW", "HIGH", "BELOW", "ABOVE"), map(literal, limits, widths), strict=True)))


def _lookup(_: Netlist, layer: Sigmoid | Tanh, context: Context) -> Module:
    return Module("lookup", {"ADDRESS_BITS": _address_bits(context, "table"), "SPAN_BITS": layer.SPAN_BITS})


def _softmax(_: Netlist, layer: Softmax, context: Context) -> Module:
    formats = {"INP_NORM": layer._addresses(context.source.format)[0], "ACCUM": layer.accum, "INV_INP": layer.inv_inp}
    bits = {"EXP_BITS": _address_bits(context, "exp_table"), "INV_BITS": _address_bits(context, "inv_table")}
    return Module("softmax", {**formats, **bits, "WORDS": context.source.size})


def _address_bits(context: Context, role: str) -> int:
    return len(context.codes[role]).bit_length() - 1


# By exact type: a subclass, such as a convolution, computes something else.
_MODULES: dict[type[Layer], Callable[[Netlist, Any, Context], Module]] = {
    Dense: _dense,
    Softmax: _softmax,
    ReLU: lambda *_: Module("relu", {}),
    LeakyReLU: lambda *_: Module("leaky_relu", {}),
    PiecewiseSigmoid: lambda *_: Module("piecewise_sigmoid", {}),
    **dict.fromkeys((BatchNorm, Elementwise), _affine),
    **dict.fromkeys((Clip, Quantiser, Sign), _clip),
    **dict.fromkeys((Sigmoid, Tanh), _lookup),
}
