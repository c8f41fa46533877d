"""Trains the demo's 64-32-16-10 digits classifier and saves it as ONNX: python scripts/train_digits.py [OUT]."""

import itertools
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import hwfault as hw
from fpga_models.network.layers.base import Reals
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.pointwise import ReLU
from fpga_models.network.layers.softmax import Softmax
from hwfault.assets import DIGITS_CLASSIFIER, DIGITS_TRAINING_ROWS
from hwfault.exporters.onnx_file import write_onnx
from hwfault.importers.graph import FloatGraph, FloatLayer

Array = NDArray[np.float64]
Parameters = list[tuple[Array, Array]]

SIZES = 64, 32, 16, 10
EPOCHS, BATCH, STEP, DECAY = 150, 20, 0.1, 2e-3


def activations(layers: Parameters, x: Array) -> list[Array]:
    """The input of each layer, then the logits."""
    values = [x]
    for number, (weights, biases) in enumerate(layers, 1):
        sums = values[-1] @ weights.T + biases
        values.append(sums if number == len(layers) else np.maximum(sums, 0))
    return values


def train(x: Array, labels: NDArray[np.integer]) -> Parameters:
    """Minibatch gradient descent on the cross-entropy, with weight decay and a step that falls to zero."""
    rng = np.random.default_rng(0)
    layers = [(rng.normal(0, np.sqrt(2 / n), (m, n)), np.zeros(m)) for n, m in itertools.pairwise(SIZES)]
    for epoch in range(EPOCHS):
        step = STEP * (1 - epoch / EPOCHS)
        for rows in rng.permutation(len(x)).reshape(-1, BATCH):
            *inputs, logits = activations(layers, x[rows])
            exps = np.exp(logits - logits.max(axis=1, keepdims=True))
            error = (exps / exps.sum(axis=1, keepdims=True) - np.eye(SIZES[-1])[labels[rows]]) / BATCH
            for (weights, biases), below in zip(reversed(layers), reversed(inputs), strict=True):
                passed_down = error @ weights * (below > 0)
                weights -= step * (error.T @ below + DECAY * weights)
                biases -= step * error.sum(axis=0)
                error = passed_down
    return layers


def to_graph(layers: Parameters) -> FloatGraph:
    """Dense and ReLU layers, ending in a softmax."""
    graph, source = FloatGraph(SIZES[0], []), "input"
    for number, (weights, biases) in enumerate(layers, 1):
        reals: dict[str, Reals] = {"weight": weights.astype(np.float32), "bias": biases.astype(np.float32)}
        graph.layers.append(FloatLayer(Dense, f"fc{number}", (source,), reals))
        kind, source = (Softmax, "softmax") if number == len(layers) else (ReLU, f"relu{number}")
        graph.layers.append(FloatLayer(kind, source, (f"fc{number}",)))
    return graph


def main() -> None:
    x, labels = hw.load_data("digits")
    assert labels is not None
    layers = train(x[:DIGITS_TRAINING_ROWS], labels[:DIGITS_TRAINING_ROWS])
    right = activations(layers, x)[-1].argmax(axis=1) == labels
    path = Path(sys.argv[1]) if len(sys.argv) > 1 else DIGITS_CLASSIFIER
    write_onnx(to_graph(layers), path)
    print(f"Wrote {path}: {right[DIGITS_TRAINING_ROWS:].mean():.2%} right on the held-out images")


if __name__ == "__main__":
    main()
