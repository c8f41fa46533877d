"""What every public result offers: a readable repr, and a plot on the caller's axes."""

import contextlib
import inspect
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import hwfault as hw
from hwfault.assets import DIGITS_CLASSIFIER, EXAMPLE_MISSION

# Working parts of the hardware, which hold arrays for its kernels.
INNER = {"core", "hazards", "injected", "wiring", "words", "parts"}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    data, (x, y) = hw.load_data("digits"), (each[:40] for each in hw.load_data("sinc"))
    net, few = hw.load(DIGITS_CLASSIFIER, "ap_fixed<8,3>"), data.x[:4]
    fit = hw.train_mlp(x, y, hidden=3, steps=20, precision="ap_fixed<12,4>")
    memory = hw.AssociativeMemory.generate()
    np.savez(trace := tmp_path_factory.mktemp("results") / "trace.npz", y_raw=net.run(few).raw)
    return [
        *(data, net.run(few, trace=True), hw.cost(net), hw.profile(net, few), hw.check_against(net, few, trace)),
        *(hw.exhaustive(net, few), hw.monte_carlo(net, few, trials=2), hw.replay(net, few, "flip@fc1.bias[3]:7")),
        hw.protect(net, {"fc1.bias": "secded", "fc2.result": "tmr", "fc3": "nodes"}),
        hw.sweep(net, few, bits=4, trials=2),
        hw.search_formats(fit.network, x, require="float_mse<=1"),
        hw.harden(net, few, EXAMPLE_MISSION, budget=0.5),
        *(fit, hw.TrainingUpsets(fit.trainer), hw.theory.gradient(fit, x, y, node_fault_rate=0.1, decay=0)),
        hw.compare_training(x, y, hidden=2, steps=10, seeds=2, trials=2, deployed_rates=0.1, decays=[0]),
        *(memory, memory.queries(20), memory.recall(memory.queries(2))),
        hw.analyse_memory(memory, epsilon=0.05, pattern_noise=0, trials=2, estimates=False),
        hw.NonlinearMemory.learn(np.outer(x, np.ones(6)) / 4, hidden=8, steps=1),
    ]


def handed_out(value, seen):
    """`value`, and one of each of our types that its public attributes lead to."""
    if type(value).__module__.startswith(("hwfault", "fpga_models")):
        if type(value) in seen:
            return
        seen.add(type(value))
        yield value
        for name in {name for name in dir(value) if not name.startswith(("_", "model_"))} - INNER:
            with contextlib.suppress(hw.InputError):  # A figure that was not measured.
                yield from handed_out(getattr(value, name), seen)
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from handed_out(each, seen)


def test_reprs_are_short_and_hold_no_arrays(results):
    texts = {repr(each) for result in results for each in handed_out(result, set())}
    assert len(texts) > 2 * len(results)
    assert [each for each in texts if len(each) > 600 or "array(" in each or " at 0x" in each] == []


def test_plots_draw_on_the_callers_axes_or_figure_and_nowhere_else(results):
    plots = [each.plot for each in results if hasattr(each, "plot")]
    assert len(plots) == sum(hasattr(getattr(hw, name), "plot") for name in hw.__all__)
    for plot in plots:
        own, other = Figure().subfigures(2)
        given = own.subplots() if "ax" in inspect.signature(plot).parameters else own
        assert plot(given) is given
        assert own.axes[0].has_data()
        assert not other.axes


def test_nothing_uses_pyplots_global_state():
    assert [path.name for path in Path(hw.__file__).parent.rglob("*.py") if "pyplot" in path.read_text()] == []
