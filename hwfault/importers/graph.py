"""A model as an importer leaves it: layers and float parameters, and any formats that its file gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from fpga_models.arithmetic.format import Format
from fpga_models.network.graph import Network
from fpga_models.network.inputs import INPUT
from fpga_models.network.layers.base import Layer, Reals

FROM_THE_MODEL = "name", "sources", "reals"
_STRUCTURE = ("inputs_first",)


@dataclass
class FloatLayer:
    """The arguments of a `Layer` that come from the model file. `structure` holds any beyond the common ones."""

    kind: type[Layer]
    name: str
    sources: tuple[str, ...]
    reals: dict[str, Reals] = field(default_factory=dict)
    structure: dict[str, Any] = field(default_factory=dict)


@dataclass
class FloatGraph:
    """Layers in the order of computation; the last gives the output.

    Attributes:
        types: Formats and settings by layer, which win over a model-wide precision.
        fallback: Likewise, but used only if there is no such precision.
        classifies: See `Network`.
    """

    input_size: int
    layers: list[FloatLayer]
    types: dict[str, dict[str, Any]] = field(default_factory=dict)
    fallback: dict[str, dict[str, Any]] = field(default_factory=dict)
    classifies: bool = False

    @classmethod
    def of(cls, network: Network) -> "FloatGraph":
        """The graph that gives `network` again."""
        graph = cls(network.input.size, [], {INPUT: {"result": network.input.result}}, classifies=network.classifies)
        for name, layer in network.layers.items():
            settings = {
                each.name: getattr(layer, each.name)
                for each in fields(layer)
                if each.name not in FROM_THE_MODEL
                and (getattr(layer, each.name) != each.default or each.name in _STRUCTURE)
            }
            structure = {key: settings.pop(key) for key in _STRUCTURE if key in settings}
            graph.layers.append(FloatLayer(type(layer), name, layer.sources, dict(layer.reals), structure))
            graph.types[name] = settings
        return graph

    @property
    def names(self) -> list[str]:
        """Of the input and the layers."""
        return [INPUT, *(layer.name for layer in self.layers)]

    @property
    def has_formats(self) -> bool:
        """Whether `types` covers every layer, so that a model-wide precision has no gap to fill."""
        return all("result" in self.types.get(name, {}) for name in self.names)

    def annotations(self) -> dict[str, Any]:
        """All but the layers, as JSON values."""
        spelled = {
            part: {
                name: {key: str(value) if isinstance(value, Format) else value for key, value in settings.items()}
                for name, settings in getattr(self, part).items()
            }
            for part in ("types", "fallback")
        }
        return spelled | {"classifies": self.classifies}

    def annotate(self, annotations: Mapping[str, Any]) -> None:
        """Reverses `annotations`."""
        self.types, self.fallback = (
            {k: dict(v) for k, v in annotations[part].items()} for part in ("types", "fallback")
        )
        self.classifies = bool(annotations["classifies"])
