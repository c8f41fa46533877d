"""Clocks, peak memory, and the check that comes before every comparison."""

import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Row = tuple[str, str, str]  # the job, hwfault's figure, the comparison


def best_times(*jobs: Callable[[], Any], seconds: float, least_rounds: int = 3) -> list[float]:
    """Each job's shortest time. The jobs take turns, so that a slow spell of the machine touches them all."""
    rounds: list[list[float]] = []
    while len(rounds) < least_rounds or np.sum(rounds) < seconds:
        rounds.append([])
        for job in jobs:
            start = time.perf_counter()
            job()
            rounds[-1].append(time.perf_counter() - start)
    return [float(each) for each in np.min(rounds, axis=0)]


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    """One long job's time and result."""
    start, result = time.perf_counter(), job()
    return time.perf_counter() - start, result


def peak_memory() -> str:
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 1e6:.0f} MB"


def require_equal(peer: str, theirs: Any, ours: Any) -> None:
    if not np.array_equal(theirs, ours):
        raise RuntimeError(f"{peer} and hwfault disagree")
