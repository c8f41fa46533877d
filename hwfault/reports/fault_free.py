"""What every command says about a network's fault-free run, as plain data."""

from typing import Any

import numpy as np

from fpga_models.network.graph import Network
from fpga_models.protection.protected import bare
from hwfault.campaigns.experiment import Judge
from hwfault.campaigns.scoring import decisions, float_agreement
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
        "float_score": _float_score(reference, judge),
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


def _float_score(reference: Any, judge: Judge) -> dict[str, float]:
    """The float model's accuracy or mean squared error, if there are targets."""
    if "accuracy" in judge.score:
        return {"accuracy": float(np.mean(decisions(reference, judge.criterion) == judge.answers.labels))}
    if "mse" not in judge.score:
        return {}
    with np.errstate(all="ignore"):
        error = float(np.mean((reference - judge.model.output_format.real(judge.answers.values)) ** 2))
    return {"mse": error} if np.isfinite(error) else {}
