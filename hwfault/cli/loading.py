"""From the options to a network and its data."""

import dataclasses
import sys
from pathlib import Path
from typing import Any

from fpga_models.errors import InputError
from fpga_models.network.graph import Network
from fpga_models.protection.protected import bare, protect_like
from hwfault.campaigns.scoring import class_labels
from hwfault.cli.options import Decision, Formats
from hwfault.cli.reading import Reading
from hwfault.importers.data import Dataset
from hwfault.importers.graph import FloatGraph
from hwfault.importers.hwf import contents_of
from hwfault.importers.model import load, open_network, read_model
from hwfault.precision.fitting import OpenModel


def note_unused_precision(graph: FloatGraph, formats: Formats) -> None:
    """Says so if a model file leaves --precision nothing to set."""
    if formats.precision is not None and graph.has_formats:
        print(
            "note: the model file gives every format, so --precision sets none; --types overrides them", file=sys.stderr
        )


def load_network(model: Path, formats: Formats, x: Any = None, *, logits: bool = False) -> Network:
    """The network that the options describe. Formats that had to be chosen from the inputs `x` are shown."""
    graph, network, chosen = open_network(
        model, formats.weights, formats.precision, formats.types, x, logits=logits, **_options(formats)
    )
    note_unused_precision(graph, formats)
    if chosen:
        print("note: with no --precision, the formats were chosen to hold this data:", file=sys.stderr)
        for name, given in FloatGraph.of(network).annotations()["types"].items():
            print(f"  {name}: {', '.join(f'{role} {each}' for role, each in given.items())}", file=sys.stderr)
    return network


def load_hardware(model: Path, formats: Formats, x: Any = None, *, logits: bool = False) -> Any:
    """`load_network`, for a command that can take a hardened network too."""
    if not contents_of(model).hardened:
        return load_network(model, formats, x, logits=logits)
    if formats.precision is not None:
        print("note: a hardened model has every format, so --precision sets none", file=sys.stderr)
    return load(model, **vars(formats))


def load_inputs(
    model: Path, data: str | None, reading: Reading, formats: Formats, decision: Decision
) -> tuple[Network, Dataset]:
    """The network and the data that the options describe."""
    dataset = _dataset(data, reading)
    if not decision.before_softmax:
        return load_hardware(model, formats, dataset.x), dataset
    network = load_hardware(model, formats, dataset.x, logits=True)
    return protect_like(network, bare(network).before_softmax()), _for_logits(dataset, bare(network))


def load_open_model(
    model: Path, data: str | None, reading: Reading, formats: Formats, decision: Decision
) -> tuple[OpenModel, Dataset]:
    """Likewise, with the formats still to be chosen."""
    dataset, options = _dataset(data, reading), _options(formats)
    whole = OpenModel.reopened(read_model(model, formats.weights), dataset.x, types=formats.types, **options)
    if not decision.before_softmax:
        return whole, dataset
    dataset = _for_logits(dataset, whole.floats.before_softmax())
    shorter = dataclasses.replace(whole.graph, layers=whole.graph.layers[:-1])
    types = {name: each for name, each in whole.types.items() if name in shorter.names}
    return OpenModel(shorter, dataset.x, types, **options), dataset


def _options(formats: Formats) -> dict[str, Any]:
    return {name: getattr(formats, name) for name in ("bias_last", "allow_input_overflow", "channels")}


def _dataset(data: str | None, reading: Reading) -> Dataset:
    if data is None:
        raise InputError("a network needs inputs to run; give them with --data")
    return reading.load(data)


def _for_logits(dataset: Dataset, network: Network) -> Dataset:
    """Target values for a softmax say nothing of its logits, so only labels stay."""
    targets, outputs = dataset.targets, network.signals[network.output_name].size
    values = targets is not None and targets.shape[1:] == (outputs,) and class_labels(targets, outputs) is None
    return dataset._replace(targets=None) if values else dataset
