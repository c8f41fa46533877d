"""The associative memory beside its peers."""

import functools
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import hwfault as hw
from bench import memory_peers
from bench.timing import Row, best_times, require_equal
from hwfault.memory.files import read_clusters


def recalling(name: str, memory: hw.AssociativeMemory, peer_folder: Path | None) -> Iterator[Row]:
    """Whole calls of `recall` at epsilon 0.125. With noise the peers draw other numbers, so only rates can agree."""
    queries, rng = memory.queries(1000, epsilon=0.125), np.random.default_rng(0)
    few = hw.Queries(queries.x[:200], queries.stored[:200])
    compiled = peer_folder and memory_peers.outside_recall(memory, peer_folder)
    cut = rng.choice(len(memory.wiring.weight), 20, replace=False)
    faults = [
        hw.Faults("constraint.weight", cut, keep=0, on_operand=True),
        hw.Faults("constraint.result", [3, 500], keep=0),
    ]
    for upsilon, faulty in (0, False), (0.2, False), (0.4, False), (0.6, False), (0, True), (0.4, True):
        ours = functools.partial(memory.recall, queries, pattern_noise=upsilon, faults=faults * faulty, workers=1)
        rivals: dict[str, Callable[[], Any]] = {}
        if upsilon in (0, 0.4) and (faulty or upsilon):
            rivals["NumPy"] = functools.partial(
                memory_peers.numpy_recall, memory, few.x, upsilon, cut[: 20 * faulty], [3, 500] * faulty
            )
        if compiled and not faulty:
            rivals["the reference Numba"] = functools.partial(compiled, queries, upsilon)
        states, ratios = ours().states, []
        for peer, job in rivals.items():
            found: list[Any] = []
            kept = functools.partial(lambda answers, run: answers.append(run()), found, job)
            # NumPy takes many seconds, so it runs once.
            seconds, other = best_times(ours, kept, seconds=0, least_rounds=1 if peer == "NumPy" else 4)
            count = len(theirs := found[0])
            missed = [(each[:count] != queries.stored[:count]).any(axis=1).mean() for each in (states, theirs)]
            require_equal(peer, *((abs(missed[0] - missed[1]) < 0.15, True) if upsilon else (theirs, states[:count])))
            ratios.append(f"{other / count / seconds * len(states):.3g}x {peer}")
        speed = len(states) / best_times(ours, seconds=0, least_rounds=2)[0]
        yield f"{name}, upsilon {upsilon:g}{', faulty' * faulty}", f"{speed:,.0f} recalls/s", ", ".join(ratios)


def measure_memory(learned: Path | None, peer_folder: Path | None) -> list[Row]:
    rows = list(recalling("generated", hw.AssociativeMemory.generate(seed=1), peer_folder))
    rows += recalling("learned", read_clusters(learned), peer_folder) if learned else []
    rows += recalling(
        "clusters of 100", hw.AssociativeMemory.generate(neurons=1000, cluster_size=100, message_bits=40), None
    )
    for neurons in 400, 1000, 4000:
        tracemalloc.start()
        memory = hw.AssociativeMemory.generate(neurons=neurons)
        job = functools.partial(memory.recall, memory.queries(100, epsilon=0.125), pattern_noise=0.4, workers=1)
        job()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append(
            (f"{neurons:,} neurons", f"{100 / best_times(job, seconds=0.5)[0]:,.0f} recalls/s", f"{peak / 1e6:.1f} MB")
        )
    return rows
