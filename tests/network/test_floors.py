"""Truncated sums by fused multiply-add, at the limits of what a float holds."""

import numpy as np
import pytest

import hwfault as hw
from fpga_models.compiler.floors import can_floor
from fpga_models.network import program
from tests.support.onnx_files import dense, save_chain

FLOORS = can_floor(np.dtype(np.int32), 1, 1)  # Without the instruction, the same cases test the integer sums.


def expected(codes, weights, dropped):
    return (codes.astype(object)[:, None, :] * weights.astype(object) >> dropped).sum(axis=2)


@pytest.mark.parametrize(
    ("width", "dropped", "taps", "lane", "floored"),
    [
        (16, 10, 3, "int32", True),
        (16, 10, 5, "int32", False),  # the sum can pass 2**22
        (13, 11, 300, "int32", True),  # several strips of taps
        (24, 16, 9, "int64", True),
        (31, 12, 7, "int64", True),
        (31, 12, 9, "int64", False),  # the sum can pass 2**51
        (20, 0, 9, "int64", True),
    ],
)
def test_extreme_and_random_words(width, dropped, taps, lane, floored, tmp_path):
    rng, word = np.random.default_rng(width), hw.Format(width, width)
    ends = [word.min_raw, word.max_raw // 256 * 256]  # float32 holds both
    weights = np.vstack([np.full((2, taps), np.array(ends)[:, None]), rng.integers(*ends, (3, taps)) >> 8 << 8])
    weights[2:] += rng.integers(256, size=(3, taps)) * (width <= 24)
    extremes = np.array([word.min_raw, word.max_raw, -1, 1])
    codes = np.vstack([np.tile(extremes[:, None], taps), rng.integers(*ends, (70, taps))])
    total = hw.Format(60, 60 + dropped)
    types = {"fc": {"accum": total, "result": total}}
    network = hw.load(save_chain(tmp_path / "m.onnx", taps, [dense("fc", weights)]), word, types=types)

    linked = network._fault_free.linked
    assert (linked.lane.name, linked.steps[0].kind == program.DENSE_FLOORED) == (lane, floored and FLOORS)
    assert network.run_raw(codes).raw.tolist() == expected(codes, weights, dropped).tolist()

    weights[3, 1] ^= 1 << width - 2
    flip = hw.Faults("fc.weight", [3 * taps + 1], flip=1 << width - 2)
    assert network.run_raw(codes, faults=[flip]).raw.tolist() == expected(codes, weights, dropped).tolist()


def test_the_processor_rounds_to_nearest_afterwards(tmp_path):
    network = hw.load(save_chain(tmp_path / "m.onnx", 2, [dense("fc", [[0.3, -0.7]])]), "ap_fixed<16,6>")
    network.run([[1.1, 2.3]])
    assert (np.float64(1) - np.float64(2) ** -60, np.float32(1) - np.float32(2**-30)) == (1, 1)


@pytest.mark.parametrize("precision", ["ap_fixed<16,6>", "ap_fixed<9,3,RND,SAT>", "ap_fixed<22,5>"])
def test_folded_relus_change_no_count(precision, tmp_path, monkeypatch):
    rng, layers = np.random.default_rng(3), []
    for name, shape in {"a": (9, 3), "b": (9, 9), "c": (5, 9), "d": (3, 5)}.items():
        layers += [
            dense(name, rng.normal(0, 0.7, shape), rng.normal(0, 0.3, shape[0])),
            {"kind": "Relu", "name": name * 2},
        ]
    network, x = hw.load(save_chain(tmp_path / "m.onnx", 3, layers), precision), rng.normal(0, 1, (40, 3))
    assert len(network.link([], single=True).steps) == 4

    def counts():
        result = hw.exhaustive(network, x, sites=["*.weight", "*.bias", "*.result"], task="classify")
        return [(each.changed.tolist(), each.critical.tolist()) for each in result.counts]

    quick = counts()
    monkeypatch.setattr(hw.Network, "shortcut", lambda *_: None)
    assert quick == counts()
