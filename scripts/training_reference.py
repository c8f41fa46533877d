"""Repeats the two sinc tables of docs/training-results.md, and checks them against independent figures.

The reference figures come from a separate, plain implementation of the algorithm. Each five-seed median must lie within
a factor of two of its reference, unless both are below 0.001. The exit status is 1 if any does not.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

import hwfault as hw

SEEDS = range(5)
DEPLOYED = 0, 0.05, 0.1, 0.2
BY_TRAINING_RATE = {
    0: (0.0002, 0.250, 0.476, 0.851),
    0.05: (0.0028, 0.0148, 0.0268, 0.0507),
    0.1: (0.0033, 0.0122, 0.0205, 0.0383),
    0.2: (0.0084, 0.0145, 0.0213, 0.0360),
}
ROUNDINGS = "TRN", "RND", "stochastic"
BY_FRACTION_BITS = {8: (0.239, 0.115, 0.023), 12: (0.088, 0.025, 0.023), 16: (0.029, 0.024, 0.023)}


def median_errors(rates: tuple[float, ...], **settings: Any) -> list[float]:
    """The expected error against the clean curve at each deployed rate. Each seed has its own 400 points."""

    def errors(seed: int) -> list[float]:
        rng = np.random.default_rng(seed)
        x = rng.uniform(-4, 4, (400, 1))
        clean = np.sinc(x[:, 0] / 2)
        fit = hw.train_mlp(
            x, clean + rng.normal(0, 0.05, 400), hidden=32, decay=1e-5, step_size=0.03, seed=seed, **settings
        )
        return [hw.theory.expected_error(fit, x, clean, node_fault_rate=rate) for rate in rates]

    with ThreadPoolExecutor() as threads:
        return list(np.median(list(threads.map(errors, SEEDS)), axis=0))


def only_weights_rounded(frac_bits: int, rounding: str) -> float:
    """Every other word is so wide that its rounding does not matter."""
    stored = hw.Format(frac_bits + 8, 8, rounding="RND")
    types = {"fc1": {"weight": stored, "bias": stored}, "fc2": {"weight": stored}}
    wide = {"precision": "ap_fixed<32,10,AP_RND>", "update_format": "ap_fixed<32,1,AP_RND,AP_SAT>"}
    return median_errors((0.1,), node_fault_rate=0.1, steps=1e6, types=types, update_rounding=rounding, **wide)[0]


def table(heading: list[str], rows: Any, reference: dict[Any, Any]) -> bool:
    """Prints each figure beside its reference. Returns whether all agree."""
    print(f"| {' | '.join(heading)} |\n|{'--:|' * len(heading)}")
    agrees = True
    for (label, theirs), ours in zip(reference.items(), rows, strict=True):
        close = [max(pair) < 0.001 or max(pair) <= 2 * min(pair) for pair in zip(ours, theirs, strict=True)]
        cells = (f"{a:.2g} ({b:g}){'' if ok else ' MISSED'}" for a, b, ok in zip(ours, theirs, close, strict=True))
        print(f"| {label:g} | {' | '.join(cells)} |", flush=True)
        agrees &= all(close)
    print()
    return agrees


def main() -> None:
    floats = (median_errors(DEPLOYED, node_fault_rate=rate, steps=2e6) for rate in BY_TRAINING_RATE)
    rounded = ([only_weights_rounded(bits, each) for each in ROUNDINGS] for bits in BY_FRACTION_BITS)
    first = table(["trained at p", *(f"deployed at {rate:g}" for rate in DEPLOYED)], floats, BY_TRAINING_RATE)
    second = table(["fraction bits", *ROUNDINGS], rounded, BY_FRACTION_BITS)
    raise SystemExit(0 if first and second else 1)


if __name__ == "__main__":
    main()
