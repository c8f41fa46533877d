"""TMR of whole nodes: three replicas, each with its own weights, bias, arithmetic and activation, and one voter."""

import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fpga_models.errors import InputError, one_or_more, whole_number
from fpga_models.faults.sets import Indices
from fpga_models.faults.sites import Site
from fpga_models.network.graph import Network
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.limiters import Clip, LeakyReLU, Sign
from fpga_models.network.layers.pointwise import BatchNorm, PiecewiseSigmoid, ReLU, TableActivation

_WORD_BY_WORD = BatchNorm, Clip, LeakyReLU, PiecewiseSigmoid, ReLU, Sign, TableActivation


@dataclasses.dataclass(frozen=True, eq=False)
class Nodes:
    """TMR of some nodes of a dense layer, or filters of a convolution.

    Attributes:
        numbers: Which, from 0; by default all.
    """

    name: ClassVar[str] = "nodes"
    numbers: Any = None


class Part(NamedTuple):
    """A `site` whose `words`, a row per chosen node, are replica 0. The other two replicas are the site `copies`."""

    site: Site
    copies: Site
    words: Indices


class Replicas:
    """The chosen nodes of one layer.

    Attributes:
        numbers: The nodes, in rising order.
        layers: That layer, and those after it that a node passes on its own, such as its activation.
        parts: What is triplicated. The last is the result that is voted on. The later layers' constants are shared.
    """

    def __init__(self, network: Network, name: str, nodes: Nodes) -> None:
        if not isinstance(layer := network.layers.get(name), Dense):
            dense = ", ".join(each.name for each in network.layers.values() if isinstance(each, Dense))
            raise InputError(f"nodes go by their dense or convolution layer, which is one of {dense or 'none'}")
        count = network.layouts[name].channels
        given = range(count) if nodes.numbers is None else one_or_more(nodes.numbers)
        self.numbers = sorted({whole_number("a node", each, least=0, most=count - 1) for each in given})
        if not self.numbers:
            raise InputError("no node is chosen for TMR; choose some, or leave the layer unprotected")
        self.layers, self.parts = list(_chain(network, name)), list[Part]()
        for site in network.sites.values():
            if site.layer == name or (site.layer in self.layers and site.node):
                flat = np.arange(site.size).reshape(site.shape)
                rows = network.layouts[name].rows if site.role == "result" else layer.by_node(site.role, flat)
                words = np.sort(rows[self.numbers], axis=1)
                shape = 2, *(words.shape if words.shape[1] > 1 else words.shape[:1])
                copies = dataclasses.replace(site, layer=f"{site.layer}.copies", shape=shape, uses=0)
                self.parts.append(Part(site, copies, words))

    def describe(self) -> str:
        """A few words for a table."""
        return f"tmr of {len(self.numbers):,} node{'s' * (len(self.numbers) > 1)}, voted after {self.layers[-1]}"

    def __repr__(self) -> str:
        return f"<Replicas of {self.layers[0]}: {self.describe()}>"


def _chain(network: Network, name: str) -> Iterator[str]:
    while True:
        yield name
        readers = [each for each in network.layers.values() if name in each.sources]
        if len(readers) != 1 or not isinstance(readers[0], _WORD_BY_WORD):
            return
        if network.layouts[readers[0].name] != network.layouts[name]:
            return
        name = readers[0].name
