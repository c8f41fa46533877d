"""Measures the overhead at which protection removes 90% of critical outcomes on held-out inputs.

Usage: python scripts/protection_figures.py DATA [jet] [mnist] [digits], where DATA holds models/onnx and datasets.
It prints the rows of the table in docs/protection.md.
"""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

import hwfault as hw
from hwfault.assets import DIGITS_CLASSIFIER, DIGITS_TRAINING_ROWS
from hwfault.hardening.planner import Plan, Planner, with_parity
from hwfault.reliability.exposure import WRONG

PRECISION, REMAINING = "ap_fixed<16,6>", 0.1
EVERY_SCHEME = "tmr", "secded", "parity"


def workload(name: str, data: Path) -> tuple[hw.Network, Any]:
    """A network, and its inputs in random order."""
    rng = np.random.default_rng(0)
    if name == "jet":  # No real inputs are at hand, so these are synthetic.
        return hw.load(data / "models/onnx/three_layer_keras.onnx", PRECISION), rng.standard_normal((2000, 16))
    if name == "mnist":
        images = rng.permutation(hw.load_data(data / "datasets/mnist_5k.npz").x)[:384]
        return hw.load(data / "models/onnx/mnist-8.onnx", PRECISION), images.reshape(-1, 1, 28, 28) / 255
    return hw.load(DIGITS_CLASSIFIER, PRECISION), rng.permutation(hw.load_data("digits").x[DIGITS_TRAINING_ROWS:])


def mission_for(network: hw.Network, layout: str) -> hw.Mission:
    """All weights and biases in one memory, so that wrong inferences are in proportion to critical outcomes."""
    parameters, tables = ([n for n, s in network.sites.items() if s.stored and s.parameter == p] for p in (True, False))
    memory = {"holds": parameters, "upset_rate": "1 FIT/Mb", "source": "any", "scrub_period": "1 s", "layout": layout}
    profile = {"duration": "1 year", "devices": 1, "inference_rate": "1 /s", "left_out": tables}
    return hw.load_mission({"mission": profile, "memory": {"all": memory}})


def measure(name: str, network: hw.Network, x: Any) -> None:
    """Plans come from one half of the inputs. The first to remove 90% on the other half is injected there again."""
    ram, halves = mission_for(network, "ram"), np.array_split(x, 2)

    def flips(model: Any, inputs: Any) -> hw.ExhaustiveResult:
        return hw.exhaustive(model, inputs, sites=hw.exposed_sites(model, ram), task="classify")

    choosing, held_out = ((flips(network, each), flips(with_parity(network, ram), each)) for each in halves)

    def planner(evidence: tuple[Any, Any], schemes: Iterable[str], layout: str = "ram") -> Planner:
        mission = mission_for(network, layout)
        return Planner(network, mission, *evidence, schemes=list(schemes), figure="wrong_share", confidence=None)

    judge, before = planner(held_out, EVERY_SCHEME), hw.failure_rates(network, held_out[0], ram).critical

    def cell(plans: Iterable[Plan], *, inject: bool = True) -> str:
        unprotected = judge.risk({})[WRONG]
        plan = next(each for each in plans if judge.risk(each)[WRONG] <= REMAINING * unprotected)
        left = round(judge.risk(plan)[WRONG] / unprotected * before)
        if inject:
            model = hw.protect(network, plan)
            if (found := hw.failure_rates(model, flips(model, halves[1]), ram).critical) != left:
                raise SystemExit(f"{name}: injection leaves {found} critical pairs, but {left} were predicted")
        return f"{judge.bits(plan) / judge.stored_bits:.1%} ({1 - left / before:.1%})"

    def front(schemes: Iterable[str], layout: str = "ram") -> Iterable[Plan]:
        chooser = planner(choosing, schemes, layout)
        return map(chooser.plan, range(len(chooser.front.bits)))

    cells = [
        cell(front(EVERY_SCHEME)),
        cell(front(["tmr"])),
        cell(front(["tmr"], "registers"), inject=name != "mnist"),  # a whole run per fault is too slow for a CNN
        cell(judge.top_bits_first()),
        cell(list(judge.top_bits_first())[-1:]),
    ]
    print(f"| {name} | {len(halves[1]):,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    for chosen in sys.argv[2:] or ("jet", "mnist", "digits"):
        measure(chosen, *workload(chosen, Path(sys.argv[1])))
