import numpy as np
import pytest

import hwfault as hw
from hwfault.assets import DIGITS_CLASSIFIER
from hwfault.campaigns import against
from tests.support.golden import GOLDEN, types_of

X = hw.load_data("digits").x[:20]


def traced(precision):
    network = hw.load(DIGITS_CLASSIFIER, precision).before_softmax()
    codes = network.run(X, trace=True).layers
    return network, {name: network.signals[name].format.real(each) for name, each in codes.items()}


def write_log(path, values, digits=6):
    np.savetxt(path, values, f"%.{digits}g", newline=" \n")


@pytest.mark.parametrize("case", ["mlp_sigmoid", "mlp_tanh"])
def test_hls4ml_traces_agree(case):
    folder = GOLDEN / "hls4ml" / case
    network = hw.load(folder / "model.onnx", types=types_of(folder), allow_input_overflow=True)
    result = hw.check_against(network, hw.load_data(folder / "io.npz").x, folder / "io.npz")
    assert (result.exact, result.not_in_file, result.not_in_model) == (True, (), ())
    assert [each.source for each in result.compared] == [
        *(f"raw_{name}" for name in list(network.layers)[:-1]),
        "y_raw",
        f"raw_{network.output_name}",
        "y",
    ]


@pytest.mark.parametrize("kind", ["codes", "reals", "logs"])
def test_the_first_difference_is_by_layer_then_input_then_word(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(against, "_WORDS_AT_ONCE", 100)
    network, reals = traced("ap_fixed<16,7>")
    code = int(reals["fc2"][7, 3] * 512)
    for layer, row, word in (("fc3", 0, 0), ("fc2", 9, 1), ("fc2", 7, 5), ("fc2", 7, 3)):
        reals[layer][row, word] += 1 / 512
    reals = {"fc3": reals["fc3"], "fc2": reals["fc2"], "fc1": reals["fc1"], "other": X}
    path = tmp_path if kind == "logs" else tmp_path / "t.npz"
    if kind == "logs":
        for name, values in reals.items():
            write_log(path / f"{name}_output.log", values)
    else:
        np.savez(path, **reals if kind == "reals" else {f"raw_{k}": (v * 512).astype(int) for k, v in reals.items()})
    result = hw.check_against(network, X, path)
    first = result.first
    assert (first.layer, first.input, first.word, first.raw, first.file_raw) == ("fc2", 7, (3,), code, code + 1)
    assert [(each.layer, each.differing) for each in result.compared] == [("fc1", 0), ("fc2", 3), ("fc3", 1)]
    assert (bool(result), result.exact, len(result.not_in_model)) == (False, False, 1)


def test_too_few_digits_are_never_called_exact(tmp_path):
    network, reals = traced("ap_fixed<32,7>")
    for digits in (6, 9, 12, 17):
        write_log(tmp_path / "csim_results.log", reals["fc3"], digits)
        result = hw.check_against(network, X, tmp_path / "csim_results.log")
        assert (result.agrees, result.exact) == (True, digits > 9)
    for dtype in (np.float32, np.float64):
        np.savez(tmp_path / "t.npz", fc3=reals["fc3"].astype(dtype))
        result = hw.check_against(network, X, tmp_path / "t.npz")
        assert (result.agrees, result.exact) == (True, dtype is np.float64)


@pytest.mark.parametrize("fmt", [hw.Format(16, 6), hw.Format(18, 2), hw.Format(22, 8), hw.Format(30, 12)])
def test_a_printed_neighbour_is_a_difference_or_is_called_uncertain(fmt):
    codes = np.random.default_rng(0).integers(fmt.min_raw, fmt.max_raw, (5000, 1)) >> np.arange(8)

    def compared(printed):
        values = np.char.mod("%g", fmt.real(printed).astype(np.float32)).astype(float)
        return against._compare(against.Recorded("log", "a", values, digits=6), codes, fmt, (8,), False)[0]

    same, off = compared(codes), compared(codes + 1)
    assert (same.differing, off.differing + off.uncertain) == (0, codes.size)
    assert (same.uncertain == 0) == (fmt.width <= 18)


def test_channel_order(tmp_path):
    first = np.arange(2 * 2 * 3 * 4).reshape(2, 2, 3, 4)
    last = first.transpose(0, 2, 3, 1).copy()
    places = against.channels_last_places((2, 3, 4), channels_first=True)
    assert last.reshape(2, -1)[:, places].tolist() == first.reshape(2, -1).tolist()
    assert against.channels_last_places((2, 3), channels_first=False).tolist() == list(range(6))

    def compare(values):
        return against._compare(against.Recorded("t", "a", values), first, hw.Format(8, 8), (2, 3, 4), True)[1]

    assert (compare(last), compare(last.reshape(2, -1))) == (None, None)
    last[1, 2, 0, 1] = 0
    assert (compare(last).input, compare(last).word, compare(last).file_word) == (1, (1, 2, 0), 17)
    with pytest.raises(hw.InputError, match=r"should have \(3, 4, 2\)"):
        compare(first)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"dense": np.zeros((20, 10))}, "it matches no layer: it has dense, and the layers are input, fc1"),
        ({"x": X}, "it has no results"),
        ({"y": np.zeros((19, 10))}, "it has 19 rows, but the data has 20 inputs"),
        ({"y": np.zeros((20, 9))}, r"its rows have shape \(9,\)"),
        ({"y": np.full((20, 10), np.nan)}, "NaN or Inf"),
        ({"y_raw": np.zeros((20, 10))}, "codes must be integers"),
    ],
)
def test_a_file_that_does_not_fit_is_an_error(content, message, tmp_path):
    np.savez(tmp_path / "t.npz", **content)
    with pytest.raises(hw.InputError, match=message):
        hw.check_against(traced("ap_fixed<16,7>")[0], X, tmp_path / "t.npz")
