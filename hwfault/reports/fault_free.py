"""What every command says about a network's fault-free run, as plain data."""

from typing import Any

import numpy as np

from fpga_models.network.graph import Network
from fpga_models.protection.protected import bare
from hwfault.campaigns.experiment import Judge
from hwfault.campaigns.scoring import float_agreement
from hwfault.importers.data import Dataset


def describe_run(network: Network, data: Dataset, judge: Judge) -> dict[str, Any]:
    """The layers, their overflows, and the scores against the targets and against the float model."""
    network = bare(network)
    real, scores = network.output_format.real(judge.clean), dict(judge.score)
    with np.errstate(all="ignore"):
        reference = network.run_float(data.x)
        largest = float(np.abs(real - reference).max())
    if (agreement := float_agreement(real, reference, judge.criterion)) is not None:
        scores["float_agreement"] = agreement
    elif np.isfinite(largest):
        scores["float_max_error"] = largest
    return {
        "inputs": len(real),
        "layers": describe_layers(network),
        "score": scores,
        "targets_unused": data.targets is not None and not judge.score,
        "overflows": dict(judge.overflows),
        "stored_overflows": dict(network.stored_overflows),
    }


def describe_layers(network: Network) -> list[dict[str, Any]]:
    """Each layer's name, kind, sources, size, shape and result format, the input first."""
    kinds = {name: type(layer).__name__ for name, layer in network.layers.items()}
    return [
        {
            "name": name,
            "kind": kinds.get(name, "Input"),
            "sources": list(network.layers[name].sources) if name in kinds else [],
            "size": size,
            "shape": list(network.layouts[name].shape),
            "format": str(fmt),
        }
        for name, (size, fmt) in network.signals.items()
    ]
