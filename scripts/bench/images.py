"""Convolutional networks: a LeNet-5 beside its peer, and two public models."""

import functools
from pathlib import Path

import numpy as np

import hwfault as hw
from bench import convolutions
from bench.timing import Row, best_times, peak_memory, require_equal, timed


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
