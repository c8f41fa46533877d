"""A network's formats as hls4ml's configuration."""

from typing import Any

from fpga_models.arithmetic.format import Format
from fpga_models.network.graph import Network
from fpga_models.network.inputs import INPUT
from fpga_models.network.layers.dense import Dense
from hwfault.importers.graph import FloatGraph
from hwfault.importers.hls4ml_config.names import UNNAMED_INPUT

_SETTINGS = {"reuse_factor": "ReuseFactor", "strategy": "Strategy", "table_size": "TableSize"}


def hls4ml_config(network: Network, input_name: str | None) -> dict[str, Any]:
    """The `hls_config` of hls4ml's converters, with an entry for each layer. Only some Keras files name their input."""
    layers = {}
    for name, given in FloatGraph.of(network).types.items():
        formats = {role: str(each) for role, each in given.items() if isinstance(each, Format)}
        if (accum := getattr(network.layers.get(name), "accum", None)) is not None:
            formats["accum"] = str(accum)  # Left out, a softmax's would be the model's default.
        settings = {key: given[setting] for setting, key in _SETTINGS.items() if setting in given}
        layers[(input_name or UNNAMED_INPUT) if name == INPUT else name] = {"Precision": formats, **settings}
        if isinstance(network.layers.get(name), Dense):
            # The Keras front end may add this layer, which would otherwise cast to the model's default.
            layers[f"{name}_linear"] = {"Precision": {"result": formats["result"]}}
    return {
        "Model": {"Precision": {"default": "ap_fixed<16,6>"}, "ReuseFactor": 1, "Strategy": "Latency"},
        "LayerType": {"Transpose": {"Precision": "auto"}},  # or one that a front end adds would cast to the default
        "LayerName": layers,
    }
