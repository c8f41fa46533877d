"""Times hwfault beside its peers, in one run: python scripts/benchmark.py [WORKLOAD ...] [options].

Every peer that can be exact is first checked against hwfault's answers; a mismatch stops the run. Times are wall
clock, the best of several, with kernels compiled. Run it on an idle machine.
"""

import os

os.environ |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}  # before NumPy loads

import functools
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import cyclopts
import numpy as np
from bench import convolutions, memory_peers, peers, training_peers
from bench.workloads import WORKLOADS, Workload

import hwfault as hw
from hwfault.faults.sampling import Dose, Population
from hwfault.memory.files import read_clusters
from hwfault.results.store import Store

Row = tuple[str, str, str]  # the job, hwfault's figure, the comparison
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


def require_equal(peer: str, theirs: Any, ours: Any) -> None:
    if not np.array_equal(theirs, ours):
        raise RuntimeError(f"{peer} and hwfault disagree")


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


def peak_memory() -> str:
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 1e6:.0f} MB"


def measure_scaling() -> list[Row]:
    return [*scaling(), *drawing()]


def measure(name: str, with_hls4ml: bool, with_trials: bool) -> list[Row]:
    load = WORKLOADS[name]
    network = load.network()
    rows = [*inference(load, network, with_hls4ml), *campaign(load, network)]
    rows += sampled(load, network) if with_trials else []
    return [*rows, ("peak memory, peers included", peak_memory(), "")]


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    """One long job's time and result."""
    start, result = time.perf_counter(), job()
    return time.perf_counter() - start, result


def measure_lenet() -> list[Row]:
    load, rng = convolutions.LeNet(), np.random.default_rng(0)
    network, x = load.network(), convolutions.ACTIVATION.real(load.codes)
    clean = load.numpy_f32()
    require_equal("numpy-f32", clean, network.run(x).raw)
    ours, theirs = best_times(lambda: network.run(x), load.numpy_f32, seconds=2)
    rows = [("inference from floats", f"{len(x) / ours:,.0f} inputs/s", f"{theirs / ours:.3g}x numpy-f32")]

    job = functools.partial(hw.exhaustive, network, sites="*.weight", task="classify")
    job(x[:1])  # compiles
    (one, result), (two, _) = (timed(functools.partial(job, x, workers=n)) for n in (1, 2))
    counts, each_fault = [each.reshape(-1, 8) for each in result.critical.values()], []
    for layer in list(range(len(counts))) * 10:  # The peer would take hours, and its time is the same for any fault.
        flip = layer, int(rng.integers(len(counts[layer]))), int(rng.integers(8))
        seconds, faulty = timed(functools.partial(load.numpy_f32, flip))
        require_equal("numpy-f32", np.sum(faulty.argmax(axis=1) != clean.argmax(axis=1)), counts[layer][flip[1:]])
        each_fault.append(seconds)
    faults = sum(each.size for each in counts)
    return [
        *rows,
        (f"all {faults:,} weight-bit flips", f"{one:.3g} s", f"{min(each_fault) * faults / one:.3g}x numpy-f32"),
        ("the same on two threads", f"{two:.3g} s", f"{one / two:.2f}x one thread"),
        ("peak memory, peers included", peak_memory(), ""),
    ]


def measure_sweep() -> list[Row]:
    load = WORKLOADS["J"]
    network, x, peer = load.network(), load.activation.real(load.drawn[0]), peers.NumpyExact(load)
    grid: dict[str, Any] = {"bits": range(7, 17), "int_bits": range(3, 8), "rounding": ["TRN", "RND"]}
    grid["overflow"] = ["WRAP", "SAT"]
    rows: list[Row] = []
    for name, modes in ("truncating and wrapping", {"rounding": "TRN", "overflow": "WRAP"}), ("all modes", {}):
        job = functools.partial(hw.sweep, network, x, **grid | modes, trials=0, task="classify", workers=1)
        count = len(job().points)
        ours, theirs = best_times(job, peer.infer, seconds=0, least_rounds=2)
        figures = f"{1e3 * ours / count:.3g} ms", f"{theirs * count / ours:.3g}x numpy-exact"
        rows.append((f"a fault-free point of a sweep, {name}", *figures))
    with tempfile.TemporaryDirectory() as folder:
        hw.save(network, f"{folder}/j.hwf")
        np.save(f"{folder}/x.npy", x)
        command = [sys.executable, "-m", "hwfault", "sweep", f"{folder}/j.hwf", "--data", f"{folder}/x.npy"]
        command += [str(each) for key, values in grid.items() for each in (f"--{key.replace('_', '-')}", *values)]
        command += ["--task", "classify", "-o", f"{folder}/out", "--overwrite"]
        for name, trials in ("with no faults", ["--trials", "0"]), ("with 100 single flips each", []):
            run = functools.partial(subprocess.run, command + trials, check=True, capture_output=True)
            rows.append((f"200 points from the command line, {name}", f"{timed(run)[0]:.3g} s", ""))
    return rows


def measure_public_models(folder: Path) -> list[Row]:
    rng, encoder = np.random.default_rng(0), hw.load(folder / "keras/encoder_8x8_c8_S2_tele_qK_6bit.json")
    charges = rng.dirichlet(np.full(64, 0.3), 20_000)  # as in a detector module, each input's charges add up to 1
    job = functools.partial(hw.exhaustive, encoder, sites="*.weight", tolerance=0.05, workers=2)
    job(charges[:1])
    rows = [("ECON-T: every weight bit, 20,000 inputs, two threads", f"{timed(lambda: job(charges))[0]:.3g} s", "")]

    resnet, images = hw.load(folder / "onnx/resnet8_cifar10.onnx", "ap_fixed<16,6>"), rng.random((128, 3, 32, 32))
    (clean,) = best_times(lambda: resnet.run(images), seconds=0, least_rounds=2)
    rows.append(("ResNet-8: inference", f"{len(images) / clean:,.0f} inputs/s", ""))
    trials = functools.partial(hw.monte_carlo, resnet, sites="*.weight", workers=1)
    trials(images[:1], count=1, trials=2)
    for name, count, dose in ("one weight flip", 256, {"count": 1}), ("weight flips at 1e-5", 8, {"rate": 1e-5}):
        seconds = timed(functools.partial(trials, images, trials=count, **dose))[0] / count
        rows.append((f"ResNet-8: {name}", f"{1e3 * seconds:.3g} ms", f"costs {seconds / clean:.2g} clean runs"))
    return [*rows, ("peak memory", peak_memory(), "")]


def start_up() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for job, arguments, rounds in (
            ("hwfault --help", ["--help"], 5),
            ("first demo, compiling", ["demo", "-o", f"{folder}/out"], 1),
            ("later demos", ["demo", "-o", f"{folder}/out"], 3),
        ):
            command, empty_cache = (
                [sys.executable, "-m", "hwfault", *arguments],
                os.environ | {"NUMBA_CACHE_DIR": folder},
            )
            run = functools.partial(subprocess.run, command, env=empty_cache, check=True, capture_output=True)
            yield job, f"{best_times(run, seconds=0, least_rounds=rounds)[0]:.3g} s", ""


def main(
    *workloads: str,
    hls4ml: bool = False,
    trials: bool = False,
    sweep: bool = False,
    cnn: bool = False,
    models: Path | None = None,
    train: bool = False,
    memory: bool = False,
    learned: Path | None = None,
    memory_peer: Path | None = None,
    scale: bool = False,
    startup: bool = False,
) -> None:
    """Prints a Markdown table.

    Args:
        workloads: J, M, deep, wide, 4-bit, 24-bit or saturating. By default, all; `none` leaves them out.
        hls4ml: Add hls4ml's C simulation, which needs the `peers` dependency group and g++.
        trials: Add Monte Carlo campaigns.
        sweep: Add a sweep of J over 200 formats.
        cnn: Add workload C, a LeNet-5.
        models: A folder with the public ECON-T encoder and ResNet-8, to time campaigns on.
        train: Add the trainer, which needs the `peers` group too.
        memory: Add the associative memory.
        learned: An .npz of learned clusters, to time beside the generated memory.
        memory_peer: A folder with the reference programs memory_numba.py and memory_numpy.py, to compare with.
        scale: Add time and memory up to ten million trials, and the cost of drawing faults.
        startup: Add the start-up times of the command line.
    """
    if unknown := set(workloads) - {*WORKLOADS, "none"}:
        raise SystemExit(f"no workload {min(unknown)!r}; choose from {', '.join(WORKLOADS)}")
    print("| Workload | Job | hwfault | Comparison |\n|---|---|--:|---|")
    # A process for each workload gives it a peak memory of its own.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        parts: list[tuple[str, Any, Any]] = [
            (name, measure, (name, hls4ml, trials)) for name in workloads or WORKLOADS if name != "none"
        ]
        parts += [("M", measure_scaling, ())] * scale + [("training", measure_training, ())] * train
        parts += [("C", measure_lenet, ())] * cnn + [("public", measure_public_models, (models,))] * bool(models)
        parts += [("J", measure_sweep, ())] * sweep
        parts += [("memory", measure_memory, (learned, memory_peer))] * memory
        for name, job, arguments in parts:
            for row in pool.apply(job, arguments):
                print("|", " | ".join((name, *row)), "|", flush=True)
    for row in start_up() if startup else ():
        print("|", " | ".join(("demo", *row)), "|", flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
