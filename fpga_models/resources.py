"""What hardware costs: exact counts of bits and products, and estimates of a device's blocks."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fpga_models.arithmetic.format import Format
from fpga_models.errors import one_of
from fpga_models.faults.protocol import Faultable
from fpga_models.network.graph import Network
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.softmax import Softmax
from fpga_models.protection.protected import Protected, bare
from fpga_models.protection.schemes import Tmr


class Family(NamedTuple):
    """A device family's blocks.

    Attributes:
        multipliers: The ways to use one DSP block: the widths of two signed operands, and how many such products fit.
        memories: The shapes of one memory `block`, as depth and width.
    """

    multipliers: tuple[tuple[int, int, int], ...]
    block: str
    memories: tuple[tuple[int, int], ...]


_RAMB18 = (512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1)
FAMILIES = {
    "7-series": Family(((25, 18, 1),), "RAMB18", _RAMB18),
    "ultrascale": Family(((27, 18, 1),), "RAMB18", _RAMB18),
    "versal": Family(((27, 24, 1),), "RAMB18", _RAMB18[:3]),
    "stratix-10": Family(((27, 27, 1), (19, 18, 2)), "M20K", ((512, 40), (1024, 20), (2048, 10))),
}


class Products(NamedTuple):
    """`count` products of two formats in one run, made by so many `multipliers`."""

    a: Format
    b: Format
    count: int  # type: ignore[assignment]
    multipliers: int


class Cost(NamedTuple):
    """Exact counts, and two estimates for a device `family`.

    Attributes:
        stored_bits: Of parameters, tables and thresholds. `parameter_bits` are the learned ones alone.
        products, bit_operations: In one run; a product of a and b bits counts as a x b operations.
        voters: One-bit majority gates, one per triplicated bit. The decoders of codes are not counted.
    """

    parameter_bits: int
    stored_bits: int
    products: int
    multipliers: int
    bit_operations: int
    voters: int
    family: str
    estimated_dsp_blocks: int
    estimated_memory_blocks: int


def cost(model: Faultable, family: str = "ultrascale") -> Cost:
    """The cost of a network, of a trainer's forward pass, or of one evaluation of all of a memory's constraints."""
    device = FAMILIES[one_of("family", family, list(FAMILIES))]
    stored, products = [site for site in model.sites.values() if site.stored], list(_products(model))
    return Cost(
        parameter_bits=sum(site.size * site.format.width for site in stored if site.parameter),
        stored_bits=sum(site.size * site.format.width for site in stored),
        products=sum(each.count for each in products),
        multipliers=sum(each.multipliers for each in products),
        bit_operations=sum(each.count * each.a.width * each.b.width for each in products),
        voters=_voters(model) if isinstance(model, Protected) else 0,
        family=family,
        estimated_dsp_blocks=sum(_dsp_blocks(each, device) for each in products),
        estimated_memory_blocks=sum(
            min(math.ceil(site.size / depth) * math.ceil(site.format.width / width) for depth, width in device.memories)
            for site in stored
        ),
    )


def _products(model: Any) -> Iterator[Products]:
    inner = bare(model)
    network = inner if isinstance(inner, Network) else None
    for site in inner.sites.values():
        layer = network.layers.get(site.layer) if network else None
        if site.operand:
            reuse = layer.reuse_factor if isinstance(layer, Dense) else 1
            copied = _copied(model, site.layer, "product")
            multipliers = math.ceil(site.size / reuse) + 2 * math.ceil(copied / reuse)
            yield Products(site.format, site.operand, (site.size + 2 * copied) * site.uses, multipliers)
        elif network and layer and site.role in ("scale", "param", "inv_table"):
            size, source = network.signals[layer.sources[0]]
            size += 2 * _copied(model, site.layer, "result")
            yield Products(site.format, layer.accum if isinstance(layer, Softmax) else source, size, size)


def _copied(model: Any, layer: str, role: str) -> int:
    """The words of a site that are computed three times. TMR of a result alone copies only its register."""
    if not isinstance(model, Protected):
        return 0
    name = f"{layer}.{role}"
    if role == "product" and (voted := model.voted.get(name)):
        return len(np.unique(voted.scheme.place(voted.site, np.arange(voted.spare.size))[0]))
    return sum(part.words.size for each in model.replicas.values() for part in each.parts if part.site.name == name)


def _voters(model: Protected) -> int:
    results = (each.parts[-1] for each in model.replicas.values())
    copies = (each.spare.size for each in (model.storage | model.voted).values() if isinstance(each.scheme, Tmr))
    return sum(copies) // 2 + sum(part.words.size * part.site.format.width for part in results)


def _dsp_blocks(products: Products, device: Family) -> int:
    """Wide operands are cut into pieces, and each piece spends one bit of its port on a sign."""
    a, b = (max(fmt.width - fmt.signed, 1) for fmt in (products.a, products.b))
    return min(
        math.ceil(products.multipliers * math.ceil(x / (wide - 1)) * math.ceil(y / (narrow - 1)) / per_block)
        for wide, narrow, per_block in device.multipliers
        for x, y in ((a, b), (b, a))
    )
