"""The search against the best uniform width: python scripts/search_results.py [FOLDER].

FOLDER holds the public models and data that docs/precision.md names. Without it, only the digits network is tried.
"""

import time
from pathlib import Path
from typing import Any

import cyclopts
import numpy as np

import hwfault as hw
from hwfault.assets import DIGITS_CLASSIFIER


def main(folder: Path | None = None) -> None:
    """Prints a Markdown table."""
    cases: dict[str, tuple[Any, Any, Any]] = {"digits": (DIGITS_CLASSIFIER, *hw.load_data("digits"))}
    if folder:
        noise, images = np.random.default_rng(0).normal(size=(10_000, 16)), np.load(folder / "datasets/mnist_5k.npz")
        cases["jet tagger"] = folder / "models/onnx/three_layer_keras.onnx", noise, None
        cases["mnist-8"] = folder / "models/onnx/mnist-8.onnx", images["x"] / np.float32(255), images["y"]
    print("| Network | Limit | Uniform: bits, held-out score | Found | Fewer bits | Fewer bit operations | Time |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name, (model, x, labels) in cases.items():
        start, result = time.perf_counter(), hw.search_formats(model, x, targets=labels, task="classify")
        designs = result.uniform, result.best
        cells = [f"{each.cost.parameter_bits:,}, {next(iter(each.held_out.values())):.2%}" for each in designs]
        operations = 1 - result.best.cost.bit_operations / result.uniform.cost.bit_operations
        figures = f"{result.saving:.0%}", f"{operations:.0%}", f"{time.perf_counter() - start:.0f} s"
        print("|", " | ".join((name, result.limits[0], *cells, *figures)), "|", flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
