"""The public functions, warm and on one thread, on shapes and formats that the kernels were not tuned to."""

import tempfile
from collections.abc import Callable
from typing import Any

import hwfault as hw
from bench.timing import peak_memory, timed
from bench.workloads import Workload, uniform
from hwfault.assets import EXAMPLE_MISSION

_JET, _MOST_SEARCHED = (16, 64, 32, 32, 5), 20_000
SHAPES = {
    "10 inputs": uniform(_JET, 10, "fixed<16,6>"),
    "A million": uniform((8, 12, 3), 10**6, "fixed<16,6>"),
    "2-bit": Workload((64, 64, 32, 10), 1_000, hw.Format(2, 1), hw.Format(2, 1, True, "RND", "SAT"), hw.Format(12, 9)),
    "24-bit": uniform(_JET, 1_000, "fixed<24,8>"),
    "Saturating": uniform(_JET, 1_000, "fixed<16,6,RND_CONV,SAT>"),
    "Deep": uniform((*[8] * 41, 4), 500, "fixed<12,4>"),
    "Wide": uniform((1000, 500, 10), 100, "fixed<16,6>", pixels=True),
}


def measure_functions(shape: str) -> dict[str, str]:
    """Seconds by function."""
    load, kept = SHAPES[shape], dict[str, Any]()
    net, x = load.network(), load.activation.real(load.drawn[0])
    settings: dict[str, Any] = {"task": "classify", "workers": 1}
    hw.monte_carlo(net, x[:2], trials=2, **settings)
    hw.exhaustive(net, x[:2], sites="fc0.bias", **settings).plot()  # Kernels and libraries load here.
    with tempfile.TemporaryDirectory() as folder:
        jobs: dict[str, Callable[[], Any]] = {
            "`save`": lambda: hw.save(net, f"{folder}/m.hwf"),
            "`load`": lambda: hw.load(f"{folder}/m.hwf"),
            "`run`": lambda: net.run(x),
            "`profile`, `cost`": lambda: (hw.profile(net, x), hw.cost(net)),
            "`exhaustive`": lambda: kept.update(every=hw.exhaustive(net, x, **settings)),
            "its `save`": lambda: kept["every"].save(f"{folder}/every"),
            "`failure_rates`": lambda: hw.failure_rates(net, kept["every"], EXAMPLE_MISSION),
            "`monte_carlo`, 200 single flips": lambda: hw.monte_carlo(net, x, trials=200, **settings).points,
            "the same at 1e-4": lambda: hw.monte_carlo(net, x, rate=1e-4, trials=200, **settings).points,
            "`sweep`, 2 points of 50 trials": lambda: hw.sweep(net, x, bits=[6, 12], trials=50, **settings),
            "`search_formats`": lambda: hw.search_formats(net, x[:_MOST_SEARCHED], task="classify"),
            "`harden`": lambda: hw.harden(net, x[:_MOST_SEARCHED], EXAMPLE_MISSION, **settings),
            "`export_rtl`": lambda: hw.export_rtl(net, x, f"{folder}/rtl"),
        }
        return {name: f"{timed(job)[0]:.2f}" for name, job in jobs.items()} | {"Peak memory": peak_memory()}
