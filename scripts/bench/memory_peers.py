"""Recall in NumPy, a batch at a time, and an adapter for a reference program that is not ours to ship."""

import importlib
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import hwfault as hw


def numpy_recall(
    memory: hw.AssociativeMemory, queries: Any, upsilon: float, cut: Sequence[int] | Any, dead: Sequence[int]
) -> Any:
    """Peeling with the exact test, under open connections and constraint neurons stuck at 0."""
    rng, x, margin = np.random.default_rng(0), queries.astype(np.float64), memory.margin
    weights = [memory.precision.real(codes) for codes in memory.codes]
    degrees = [np.maximum(np.count_nonzero(each, axis=0), 1) for each in weights]
    first_rows = np.cumsum([0, *map(len, weights)])
    for cluster, row, neuron in map(memory.connection, cut):
        weights[cluster][row - first_rows[cluster], memory.design.members[cluster] == neuron] = 0
    alive = np.split(~np.isin(np.arange(first_rows[-1]), dead), first_rows[1:-1])
    unsettled = np.arange(len(x))
    for _ in range(memory.rule.rounds):
        busy = np.zeros(len(unsettled), bool)
        for members, w, degree, working in zip(memory.design.members, weights, degrees, alive, strict=True):
            local = x[unsettled[:, None], members]
            running, signs = np.arange(len(local)), np.sign(w) / degree
            for step in range(memory.rule.steps + 1):
                sums = local[running] @ w.T
                outputs = np.sign(sums) * ((np.abs(sums) >= margin) & working)
                loud = outputs.any(axis=1)
                running = running[loud]
                if step == memory.rule.steps or not len(running):
                    break
                busy[running] = True
                pulls = outputs[loud] @ signs + (
                    rng.uniform(-upsilon, upsilon, (len(running), len(members))) if upsilon else 0
                )
                moves = np.sign(pulls) * (np.abs(pulls) >= memory.rule.pattern_threshold - 1e-9)
                local[running] = np.clip(local[running] - moves, 0, memory.levels - 1)
            kept = (np.abs(local @ w.T) < margin).all(axis=1)
            x[unsettled[kept, None], members] = local[kept]
        if not len(unsettled := unsettled[busy]):
            break
    return x


def outside_recall(memory: hw.AssociativeMemory, folder: Path) -> Callable[[hw.Queries, float], Any]:
    """The same memory in the reference Numba program."""
    sys.path.insert(0, str(folder))
    plain, compiled = (importlib.import_module(name) for name in ("memory_numpy", "memory_numba"))
    design, scale = memory.design, 2.0**memory.precision.frac_bits
    network = plain.Network(design.generator, design.members, memory.codes, scale, memory.margin)

    def recall(queries: hw.Queries, upsilon: float) -> Any:
        return compiled.recall(
            network, queries.stored, queries.x, plain.Params(upsilon=upsilon), np.random.default_rng(0)
        )[0]

    return recall
