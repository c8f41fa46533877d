"""A model as an importer leaves it: layers and float parameters, and any formats that its file gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from fpga_models.arithmetic.format import Format
from fpga_models.network.graph import Network
from fpga_models.network.inputs import INPUT
from fpga_models.network.layers.base import Layer, Reals
from fpga_models.network.program import Layout

FROM_THE_MODEL = "name", "sources", "reals"


@dataclass
class FloatLayer:
    """The arguments of a `Layer` that come from the model file. `structure` holds any beyond the common ones."""

    kind: type[Layer]
    name: str
    sources: tuple[str, ...]
    reals: dict[str, Reals] = field(default_factory=dict)
    structure: dict[str, Any] = field(default_factory=dict)

    @property
    def weight_axes(self) -> tuple[int, ...]:
        """For a dense or convolution layer, the transposition of its weights that puts nodes first."""
        return tuple(self.structure.get("axes") or ((1, 0) if self.structure.get("inputs_first") else (0, 1)))

    @property
    def taps(self) -> int:
        """The number of words in each of its sums or windows."""
        reads = self.structure.get("reads")
        return int(self.reals["weight"].shape[self.weight_axes[1]] if reads is None else reads.shape[1])

    @property
    def sums_layout(self) -> Layout:
        """The layout of a dense or convolution layer's result."""
        shape = self.structure.get("shape") or (self.reals["weight"].size // self.taps,)
        return Layout(tuple(shape), self.structure.get("channels_first", False))

    def __repr__(self) -> str:
        return f"<FloatLayer {self.name}: {self.kind.__name__} of {', '.join(self.sources)}>"


@dataclass
class FloatGraph:
    """Layers in the order of computation; the last gives the output.

    Attributes:
        types: Formats and settings by layer, which win over a model-wide precision.
        fallback: Likewise, but used only if there is no such precision.
        classifies: See `Network`.
        input_layout: Unless the input is flat.
        input_name: What the model file calls it.
        unlike_hls4ml: By layer, what the file says that hls4ml's own reader would compute differently.
        reshapes: The names of the file's Reshape layers.
        clips_input: The input's format is that of the model's own quantiser, which clips by design.
    """

    input_size: int
    layers: list[FloatLayer]
    types: dict[str, dict[str, Any]] = field(default_factory=dict)
    fallback: dict[str, dict[str, Any]] = field(default_factory=dict)
    classifies: bool = False
    input_layout: Layout | None = None
    input_name: str | None = None
    clips_input: bool = False
    unlike_hls4ml: dict[str, str] = field(default_factory=dict)
    reshapes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, network: Network) -> "FloatGraph":
        """The graph that gives `network` again."""
        graph = cls(network.input.size, [], {INPUT: {"result": network.input.result}}, classifies=network.classifies)
        first = network.input
        graph.input_layout, graph.clips_input = first.layout if first.shape else None, first.clips
        for name, layer in network.layers.items():
            settings = {
                each.name: getattr(layer, each.name)
                for each in fields(layer)
                if each.name not in (*FROM_THE_MODEL, *layer.structural_fields())
                and getattr(layer, each.name) != each.default
            }
            graph.layers.append(FloatLayer(type(layer), name, layer.sources, dict(layer.reals), layer.structure))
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

    def __repr__(self) -> str:
        return f"<FloatGraph: {', '.join(self.names)}>"
