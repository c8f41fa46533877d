"""The trainer beside its peers."""

import functools
from collections.abc import Iterator

import hwfault as hw
from bench import training_peers
from bench.timing import Row, best_times, peak_memory


def training(inputs: int, hidden: int) -> Iterator[Row]:
    """Whole calls of `train_mlp`, against the peers' bare loops."""
    problem, theirs = training_peers.Problem.make(inputs, hidden), 2000
    for name, peer, precision in (
        ("NumPy", training_peers.numpy_steps, None),
        ("APyTypes", training_peers.apytypes_steps, training_peers.FORMAT),
    ):
        settings = {"hidden": hidden, "node_fault_rate": training_peers.RATE, "precision": precision}
        steps = max(4 * 10**8 // (inputs * hidden + 1000), 20_000)
        ours = functools.partial(hw.train_mlp, problem.x, problem.y, steps=steps, **settings)
        ours()
        for who, error in (name, problem.error(*peer(problem, theirs))), ("hwfault", ours().score["mse"]):
            if not error < problem.error(*problem.start):
                raise RuntimeError(f"{who} did not learn")
        seconds, other = best_times(ours, functools.partial(peer, problem, theirs), seconds=3)
        yield (
            f"{inputs}-{hidden}-1, {precision or 'float64'}",
            f"{steps / seconds:,.0f} steps/s",
            f"{steps / seconds / (theirs / other):.3g}x {name}",
        )
    for fault, rate in ("open", 0.01), ("flip", 1e-4), ("noise:deviation=0.01", 1):
        faulty = functools.partial(ours, steps=steps // 20, fault=fault, rate=rate)
        yield f"the same with {fault} at {rate:g}", f"{steps // 20 / best_times(faulty, seconds=1)[0]:,.0f} steps/s", ""


def measure_training() -> list[Row]:
    rows = [row for shape in ((64, 32), (4, 16), (400, 100)) for row in training(*shape)]
    x, y = hw.load_data("sinc")
    for steps in 10**6, 3 * 10**7:
        hw.train_mlp(x, y, steps=steps)
        rows.append((f"peak memory after {steps:,} steps", peak_memory(), ""))
    return rows
