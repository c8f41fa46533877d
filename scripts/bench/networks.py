"""Inference, campaigns and sweeps of dense networks, beside their peers."""

import functools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import numpy as np

import hwfault as hw
from bench import peers
from bench.timing import Row, best_times, peak_memory, require_equal, timed
from bench.workloads import WORKLOADS, Workload
from hwfault.faults.sampling import Dose, Population
from hwfault.results.store import Store

SAMPLED_FAULTS = 1000


TRIALS: list[tuple[str, int, dict[str, Any]]] = [
    ("weight flips at 1e-3", 400, {"sites": "*.weight", "rate": 1e-3}),
    ("weight flips at 1e-4", 400, {"sites": "*.weight", "rate": 1e-4}),
    ("stuck nodes at 1e-3", 400, {"fault": "stuck-node", "rate": 1e-3}),
    ("stuck nodes at 0.05", 400, {"fault": "stuck-node", "rate": 0.05}),
    ("open circuits at 1e-3", 100, {"fault": "open", "rate": 1e-3}),
    ("product flips at 1e-4", 20, {"sites": "*.product", "rate": 1e-4}),
    ("partial-sum flips at 1e-4", 20, {"sites": "*.accum", "rate": 1e-4}),
    ("noise on every weight", 40, {"fault": "noise:deviation=0.01", "rate": 1}),
    ("transient flips at 1e-6", 20, {"fault": "flip:transient", "rate": 1e-6}),
    ("one transient flip per inference", 5, {"fault": "flip:transient", "count": 1}),
]


def truncates_and_wraps(load: Workload) -> bool:
    return (load.accum.rounding, load.accum.overflow) == ("TRN", "WRAP")


def sample_faults(load: Workload) -> list[tuple[int, ...]]:
    """Weight bits, uniformly: layer, tap, node and bit."""
    rng, shapes = np.random.default_rng(0), [(*weights.shape, load.weight.width) for weights, _ in load.drawn[1]]
    layers = rng.choice(len(shapes), SAMPLED_FAULTS, p=np.prod(shapes, axis=1) / np.prod(shapes, axis=1).sum())
    return [(int(layer), *map(int, rng.integers(shapes[layer]))) for layer in layers]


def inference(load: Workload, network: hw.Network, with_hls4ml: bool) -> Iterator[Row]:
    codes, rivals = load.drawn[0], {}
    reals = load.activation.real(codes)
    if truncates_and_wraps(load) and load.dropped_bits:
        rivals["numpy-exact"] = peers.NumpyExact(load).infer
    elif truncates_and_wraps(load):
        rivals["numpy-f32"] = peers.NumpyFloat32(load).infer
    with tempfile.TemporaryDirectory() as folder:
        slow = {"hls4ml": peers.hls4ml_simulation(load, folder)} if with_hls4ml else {}
        for name, infer in (rivals | slow).items():
            require_equal(name, infer(), network.run_raw(codes).raw)
        slow_times = best_times(*slow.values(), seconds=0)
    ours = {"codes": lambda: network.run_raw(codes), "floats": lambda: network.run(reals)}
    times = best_times(*ours.values(), *rivals.values(), seconds=2)
    theirs = dict(zip(rivals | slow, times[len(ours) :] + slow_times, strict=True))
    for source, seconds in zip(ours, times, strict=False):
        ratios = ", ".join(f"{other / seconds:.3g}x {name}" for name, other in theirs.items())
        yield f"inference from {source}", f"{load.inputs / seconds:,.0f} inputs/s", ratios


def campaign(load: Workload, network: hw.Network) -> Iterator[Row]:
    x = load.activation.real(load.drawn[0])
    jobs = [functools.partial(hw.exhaustive, network, x, sites="*.weight", task="classify", workers=n) for n in (1, 2)]
    alone, together = (job() for job in jobs)
    for one, two in zip(alone.counts, together.counts, strict=True):
        require_equal("a second thread", [two.changed, two.critical], [one.changed, one.critical])

    counts, rivals = list(alone.critical.values()), {}
    faults = sum(each.size for each in counts)
    if truncates_and_wraps(load):
        # The peer would take minutes, so it runs a uniform sample of the faults, which also checks ours.
        delta, sample = peers.NumpyDelta(load), sample_faults(load)
        for name, critical in ("numpy-delta", delta.critical), ("numpy-lean", delta.critical_only):
            rivals[name] = functools.partial(lambda count: [count(*fault) for fault in sample], critical)
            require_equal(name, rivals[name](), [counts[layer][tuple(at)] for layer, *at in sample])

    one_thread, two_threads, *others = best_times(*jobs, *rivals.values(), seconds=8)
    scale = faults / SAMPLED_FAULTS / one_thread
    ratios = ", ".join(f"{seconds * scale:.3g}x {name}" for name, seconds in zip(rivals, others, strict=True))
    yield f"all {faults:,} weight-bit flips", f"{one_thread:.3g} s", ratios
    yield "the same on two threads", f"{two_threads:.3g} s", f"{one_thread / two_threads:.2f}x one thread"


def sampled(load: Workload, network: hw.Network) -> Iterator[Row]:
    x, codes = load.activation.real(load.drawn[0]), load.drawn[0]

    def job(trials: int, **settings: Any) -> Callable[[], Any]:
        return functools.partial(hw.monte_carlo, network, x, trials=trials, task="classify", workers=1, **settings)

    for name, trials, settings in TRIALS:
        clean, whole = best_times(
            lambda: [network.run_raw(codes) for _ in range(50)], job(trials, **settings), seconds=1.5
        )
        yield (
            f"a trial: {name}",
            f"{1e3 * whole / trials:.3g} ms",
            f"costs {whole / trials / (clean / 50):.3g} clean runs",
        )

    if truncates_and_wraps(load):
        singles, (delta, faults) = 20_000, (peers.NumpyDelta(load), sample_faults(load))
        ours, theirs = best_times(
            job(singles, sites="*.weight"), lambda: [delta.critical(*each) for each in faults], seconds=3
        )
        ratio = theirs / len(faults) / (ours / singles)
        yield f"{singles:,} sampled single flips", f"{ours:.3g} s", f"{ratio:.3g}x numpy-delta"


def measure(name: str, with_hls4ml: bool, with_trials: bool) -> list[Row]:
    load = WORKLOADS[name]
    network = load.network()
    rows = [*inference(load, network, with_hls4ml), *campaign(load, network)]
    rows += sampled(load, network) if with_trials else []
    return [*rows, ("peak memory, peers included", peak_memory(), "")]


def scaling() -> Iterator[Row]:
    """Single flips of M into a store on disk. Memory only grows, so the sizes go in rising order."""
    load, spent = WORKLOADS["M"], [0.0]
    network, x, save = load.network(), load.activation.real(load.drawn[0]), Store.save

    def timed_save(store: Store) -> None:
        start = time.perf_counter()
        save(store)
        spent[0] += time.perf_counter() - start

    hw.monte_carlo(network, x, task="classify")
    for trials in 10**5, 10**6, 10**7:
        with tempfile.TemporaryDirectory() as folder, mock.patch.object(Store, "save", timed_save):
            spent[0], start = 0, time.perf_counter()
            hw.monte_carlo(network, x, sites="*.weight", task="classify", trials=trials, workers=1, output=folder)
            seconds = time.perf_counter() - start
        yield (
            f"{trials:,} single flips, stored and exported",
            f"{seconds:.3g} s",
            f"{spent[0] / seconds:.2%} of it in the store; peak {peak_memory()}",
        )


def drawing() -> Iterator[Row]:
    model, rng = hw.BitFlip(), np.random.default_rng(0)
    for words in 10**5, 10**11:
        population = Population(model, [(model, hw.Site(layer="a", role="b", shape=(words,), format=hw.Format(16, 1)))])
        for faults in 10**3, 10**4:
            draw = functools.partial(population.draw, Dose("rate", faults / population.size), 1, rng)
            yield (
                f"{faults:,} draws of {population.size:.1e} bits",
                f"{1e3 * best_times(draw, seconds=0.2)[0]:.2g} ms",
                "",
            )


def measure_scaling() -> list[Row]:
    return [*scaling(), *drawing()]


def measure_sweep(with_hls4ml: bool) -> list[Row]:
    load = WORKLOADS["J"]
    network, x, peer = load.network(), load.activation.real(load.drawn[0]), peers.NumpyExact(load)
    grid: dict[str, Any] = {"bits": range(7, 17), "int_bits": range(3, 8), "rounding": ["TRN", "RND"]}
    grid["overflow"] = ["WRAP", "SAT"]
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as folder:  # A point of hls4ml's is a build and a run.
        slow = {"hls4ml": timed(lambda: peers.hls4ml_simulation(load, folder)())[0]} if with_hls4ml else {}
    for name, modes in ("truncating and wrapping", {"rounding": "TRN", "overflow": "WRAP"}), ("all modes", {}):
        job = functools.partial(hw.sweep, network, x, **grid | modes, trials=0, task="classify", workers=1)
        count = len(job().points)
        ours, theirs = best_times(job, peer.infer, seconds=0, least_rounds=2)
        ratios = (f"{each * count / ours:.3g}x {peer}" for peer, each in ({"numpy-exact": theirs} | slow).items())
        figures = f"{1e3 * ours / count:.3g} ms", ", ".join(ratios)
        rows.append((f"a fault-free point of a sweep, {name}", *figures))
    with tempfile.TemporaryDirectory() as folder:
        hw.save(network, f"{folder}/j.hwf")
        np.save(f"{folder}/x.npy", x)
        command = [sys.executable, "-m", "hwfault", "sweep", f"{folder}/j.hwf", "--data", f"{folder}/x.npy"]
        command += [str(each) for key, values in grid.items() for each in (f"--{key.replace('_', '-')}", *values)]
        command += ["--task", "classify", "-o", f"{folder}/out", "--overwrite"]
        for name, trials in (
            ("with no faults", ["--trials", "0"]),
            ("by default: 100 single flips each, on 1,000 inputs", []),
            ("the same on all inputs", ["--trials", "100"]),
        ):
            run = functools.partial(subprocess.run, command + trials, check=True, capture_output=True)
            rows.append((f"200 points from the command line, {name}", f"{timed(run)[0]:.3g} s", ""))
    return rows
