import random

import numpy as np
import pytest
from fxpmath import Fxp

import hwfault as hw
from fpga_models.faults.sets import FaultSets, one_set
from fpga_models.network import program
from tests.support.onnx_files import dense, save_chain
from tests.support.random_images import random_image_case
from tests.support.random_networks import WIDTHS, random_case, random_faults


@pytest.fixture
def make(tmp_path):
    def make(size, layers, precision="ap_fixed<8,4>", **settings):
        return hw.load(save_chain(tmp_path / "model.onnx", size, layers), precision, **settings)

    return make


@pytest.mark.parametrize("widths", WIDTHS)
def test_random_networks_equal_the_oracle(widths, tmp_path):
    kinds, lanes = set(), set()
    for seed in range(120):
        case = random_case(seed, tmp_path, widths, largest=11 if seed % 4 == 0 else 5)
        out = case.network.run(case.x, trace=True)
        assert {name: words.tolist() for name, words in out.layers.items()} == case.expected(), seed
        kinds |= {step.kind for step in case.network._fault_free.linked.steps}
        lanes.add(case.network._fault_free.linked.lane.name)
    assert {"narrow": "int32", "medium": "int32", "huge": "object"}.get(widths, "int64") in lanes
    assert widths == "huge" or kinds >= {
        *range(program.CLIP),
        program.SOFTMAX,
        program.DENSE_SUMMED,
        program.DENSE_SERIAL,
    }
    assert widths not in ("narrow", "medium") or program.DENSE_PAIRED in kinds


@pytest.mark.parametrize("widths", WIDTHS)
def test_many_faults_at_every_kind_of_site_equal_the_oracle(widths, tmp_path):
    roles = set()
    for seed in range(300, 400):
        case = random_case(seed, tmp_path, widths, inputs=35 if seed % 5 == 0 else 4, largest=9 if seed % 7 == 0 else 3)
        ours, theirs = random_faults(case.network, random.Random(seed))
        out = case.network.run(case.x, trace=True, faults=ours)
        assert {name: words.tolist() for name, words in out.layers.items()} == case.expected(theirs), seed
        roles |= {fault.role for fault in theirs}
    assert roles == {
        "weight",
        "bias",
        "scale",
        "operand",
        "product",
        "accum",
        "result",
        "table",
        "exp_table",
        "inv_table",
    }


def test_a_reciprocal_that_overflows_counts_when_it_is_read(make):
    network = make(
        2, [{"kind": "Softmax", "name": "s"}], "ap_fixed<16,6>", types={"s": {"inv_table": "ap_fixed<18,1>"}}
    )
    assert [network.run([row]).overflows["s"] for row in ([0, 0], [20, 0])] == [0, 1]


@pytest.mark.parametrize("width", [8, 15, 16, 17, 31, 32, 33])
@pytest.mark.parametrize("taps", [1, 2, 3, 600])
def test_the_largest_possible_sums_are_exact(width, taps, make):
    low, whole = -(2 ** (width - 1)), hw.Format(width, width)
    types = {"fc": {"accum": "ap_fixed<64,64,TRN,SAT>", "result": "ap_fixed<64,64>"}}
    network = make(taps, [dense("fc", np.full((1, taps), float(low)))], whole, types=types)
    expected = [[min(max(taps * low * code, -(2**63)), 2**63 - 1)] for code in (low, -low - 1)]
    assert network.run_raw([[low] * taps, [-low - 1] * taps]).raw.tolist() == expected


def test_overflows_are_counted_by_layer_once_per_word(make):
    network = make(
        2, [dense("fc", [[4, 4], [1, 0]]), {"kind": "Relu", "name": "relu"}], types={"relu": {"result": "ufixed<4,1>"}}
    )
    out = network.run([[1, 1], [1, 0], [0.25, 0]] * 11)
    assert out.overflows == {"input": 0, "fc": 11, "relu": 11}
    assert "'fc': 11" in repr(out)


@pytest.mark.parametrize(("overflow", "result", "count"), [("WRAP", 7, 0), ("SAT", 0.9375, 1)])
def test_a_sum_that_wraps_and_comes_back_has_not_overflowed(overflow, result, count, make):
    out = make(3, [dense("fc", [[1, 1, -1]])], f"ap_fixed<8,4,TRN,{overflow}>").run([[7, 7, 7]])
    assert (out.real.item(), out.overflows["fc"]) == (result, count)


def test_parameters_that_do_not_fit_are_reported(make):
    network = make(2, [dense("fc.1", [[9, 1]], [100])])
    assert network.stored_overflows == {"fc.1.weight": 1, "fc.1.bias": 1}
    assert network.run([[0, 0]]).overflows["fc.1"] == 2


def test_softmax_reports_a_spread_that_wraps(make):
    out = make(2, [{"kind": "Softmax", "name": "softmax"}], "ap_fixed<16,6>").run([[20, -12]])
    assert (out.real.tolist(), out.overflows["softmax"]) == ([[0.5, 0.5]], 1)


def test_inputs_that_overflow_are_refused_unless_allowed(make):
    with pytest.raises(
        hw.InputError, match=r"1 of 2 values overflow the input format ap_fixed<8,4>: they run from 1 to 9"
    ):
        make(2, [dense("fc", [[1, 0]])]).run([[9, 1]])
    out = make(2, [dense("fc", [[1, 0]])], allow_input_overflow=True).run([[9, 1]])
    assert (out.real.item(), out.overflows["input"]) == (-7, 1)


def test_inputs_in_other_forms(make):
    network, x = make(4, [dense("fc", [[1, 2, -1, 0.5]])]), np.arange(8).reshape(2, 4) / 4
    for same in x.tolist(), x.reshape(2, 2, 2), x.reshape(2, 1, 2, 2), np.asfortranarray(x), Fxp(x, True, 12, 6):
        assert network.run(same).real.tolist() == [[0.375], [2.875]]
    assert network.run(x[1]).real.tolist() == [[2.875]]


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((0, 8)), "the data is empty"),
        (np.zeros((3, 7)), r"must be \(inputs, 8\), not \(3, 7\)"),
        (np.zeros((8, 3)), r"must be \(inputs, 8\)"),
        (np.zeros(16), r"must be \(inputs, 8\)"),
        (np.zeros((3, 2, 2, 2)), "has channels"),
        (np.full((3, 8), np.nan), "NaN or Inf"),
    ],
)
def test_bad_inputs(x, message, make):
    with pytest.raises(hw.InputError, match=message):
        make(8, [dense("fc", np.ones((1, 8)))]).run(x)


@pytest.mark.parametrize(
    ("codes", "message"), [([[128]], "from -128 to 127"), ([[2**32]], "from -128 to 127"), ([[1.0]], "integers")]
)
def test_bad_codes(codes, message, make):
    with pytest.raises(hw.InputError, match=message):
        make(1, [dense("fc", [[1]])]).run_raw(codes)


def test_many_inputs_give_what_each_gives_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("fpga_models.network.runner._WORDS_PER_CALL", 1)
    case = random_case(3, tmp_path, "medium", inputs=700)
    assert case.network.run(case.x).raw.tolist() == case.expected()[case.layers[-1]["name"]]


@pytest.mark.parametrize("widths", ["narrow", "medium", "wide", "huge"])
def test_inputs_with_faults_of_their_own_share_a_tile_unharmed(widths, tmp_path):
    changed = 0
    for seed in range(3 if widths == "huge" else 16):
        make_case = random_image_case if seed % 2 else random_case
        case, pick = make_case(seed, tmp_path, widths, inputs=37), random.Random(seed)
        network, codes = case.network, case.network.encode(case.x)[0]
        targets, pool = one_set([f for _ in range(3) for f in random_faults(network, pick, 3)[0]], network.sites)
        rng, runner = np.random.default_rng(seed), network.runner(targets)
        drawn = pool.take(rng.integers(len(pool.word), size=90))
        faults = FaultSets(37, rng.integers(37, size=90), *drawn[2:])
        alone = [runner.run(codes[n : n + 1], faults.between(n, n + 1))[0] for n in range(37)]
        assert np.array_equal(runner.run(codes, faults, paired=True), alone), seed
        changed += np.sum(np.concatenate(alone) != network.run_raw(codes).raw)
    assert changed
