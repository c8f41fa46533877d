import csv
import json
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure

import hwfault as hw
from hwfault.assets import DIGITS_CLASSIFIER
from tests.support.onnx_files import dense, save_chain, save_model


@pytest.fixture
def small(tmp_path):
    def make(weights, *after, name="fc"):
        layers = [dense(name, weights), *({"kind": kind, "name": kind} for kind in after)]
        return hw.load(save_chain(tmp_path / "m.onnx", 1, layers), "ap_fixed<8,4>")

    return make


def test_threads_change_nothing_and_progress_ends_at_the_total(digits, monkeypatch):
    monkeypatch.setattr("fpga_models.network.sweep.plan.BATCH_CYCLES", 1e6)
    network, x, _ = digits
    seen = []
    one, three = (hw.exhaustive(network, x, workers=n, progress=lambda *now: seen.append(now)) for n in (1, 3))
    for name, critical in one.critical.items():
        assert critical.shape == (*network.sites[name].shape, 12)
        assert np.array_equal(critical, three.critical[name])
        assert np.array_equal(one.masked[name], three.masked[name])
        assert (one.masked[name] + one.tolerable[name] + critical == 150).all()
    assert seen[-1] == (150 * 12 * (65 * 32 + 33 * 16 + 17 * 10),) * 2


def test_counts_have_the_shape_of_the_tensor_in_the_file(tmp_path):
    weights, x = np.random.default_rng(0).normal(size=(3, 2)), np.random.default_rng(1).normal(size=(40, 3))
    counts = []
    for node, values in (
        (("MatMul", ["x", "W"], "y", "fc"), weights),
        (("Gemm", ["x", "W"], "y", "fc", {"transB": 1}), weights.T),
    ):
        network = hw.load(save_model(tmp_path / "m.onnx", [node], {"W": values}, [1, 3]), "ap_fixed<8,4>")
        counts.append(hw.exhaustive(network, x, task="classify").critical["fc.weight"])
    assert counts[0].shape == (3, 2, 8)
    assert counts[0].any()
    assert np.array_equal(counts[0], counts[1].swapaxes(0, 1))


@pytest.mark.parametrize(
    ("weights", "after", "settings", "criterion"),
    [
        ([[1], [2]], ["Softmax"], {}, "argmax"),
        ([[1], [2]], ["Softmax"], {"tolerance": 0.1}, "more than 0.1"),
        ([[1], [2]], ["Softmax"], {"task": "regress"}, "not defined"),
        ([[1], [2]], ["Sigmoid"], {}, "not defined"),
        ([[1], [2]], [], {}, "not defined"),
        ([[1], [2]], [], {"targets": [0, 1]}, "argmax"),
        ([[1], [2]], [], {"targets": [[0, 1], [1, 0]]}, "argmax"),
        ([[1], [2]], [], {"targets": [[0.5, 1], [1, 0]]}, "not defined"),
        ([[1]], ["Sigmoid"], {}, "output >= 0.5"),
        ([[1]], [], {"targets": [0, 1]}, "not defined"),
        ([[1]], [], {"threshold": 0}, "output >= 0'"),
    ],
)
def test_choice_of_criterion(weights, after, settings, criterion, small):
    assert criterion in str(hw.exhaustive(small(weights, *after), [[1], [-1]], **settings).criterion)


@pytest.mark.parametrize(
    ("weights", "settings", "message"),
    [
        ([[1]], {"task": "classify"}, "the argmax of a single output never changes"),
        ([[1]], {"threshold": 100}, "can cross the threshold 100"),
        ([[1], [2]], {"threshold": 0}, "needs a single output"),
        ([[1], [2]], {"task": "classify", "tolerance": 1}, "give one"),
        ([[1], [2]], {"task": "sort"}, "task must be"),
        ([[1], [2]], {"tolerance": -1}, "at least 0"),
        ([[1], [2]], {"tolerance": float("nan")}, "at least 0"),
        ([[1], [2]], {"targets": [0]}, "2 inputs but 1 targets"),
        ([[1], [2]], {"task": "classify", "targets": [1, 2]}, "number the classes from 0"),
        ([[1], [2]], {"workers": 0}, "workers must be"),
    ],
)
def test_bad_settings(weights, settings, message, small):
    with pytest.raises(hw.InputError, match=message):
        hw.exhaustive(small(weights), [[1], [-1]], **settings)


def test_with_no_criterion_only_error_sizes_are_given(small):
    result = hw.exhaustive(small([[1]]), [[1], [0]], targets=[3, 0])
    assert result.max_error["fc.weight"].tolist() == [[[2.0 ** (bit - 4) for bit in range(8)]]]
    assert (result.score, result.worst(1)) == ({"mse": 2}, [("flip", "fc.weight", (0, 0), 7, 1, None, 8)])
    with pytest.raises(hw.InputError, match="did not measure 'critical'; run it with a tolerance"):
        _ = result.critical


def test_before_softmax_judges_the_logits(small):
    network = small([[1], [1.0625]], "Softmax")
    assert network.before_softmax().run([[1]]).real.tolist() == [[1, 1.0625]]
    with pytest.raises(hw.InputError, match="not a softmax"):
        small([[1]]).before_softmax()


def test_several_fault_models_in_one_campaign(digits):
    network, x, labels = digits
    result = hw.exhaustive(network, x, fault=["flip", hw.SignFlip()], sites="fc3.weight", targets=labels)
    assert np.array_equal(
        result.of("sign-flip").critical["fc3.weight"], result.of(hw.BitFlip()).critical["fc3.weight"][..., -1]
    )
    assert result.score == {"accuracy": np.mean(network.run(x).raw.argmax(axis=1) == labels)}
    assert result.worst(1)[0].critical == result.of("flip").critical["fc3.weight"].max()
    with pytest.raises(hw.InputError, match=r"\.of\('flip'\)\.critical"):
        _ = result.critical


def test_saved_files_hold_every_count(digits, tmp_path):
    network, x, _ = digits
    result = hw.exhaustive(network, x, fault=["flip", "stuck-node"], sites=["fc3.weight", "relu2.result"])
    result.save(tmp_path)
    rows, summary = (
        list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines())),
        json.loads((tmp_path / "summary.json").read_text()),
    )
    assert len(rows) == summary["total"]["faults"] == 160 * 12 + 16 * 13
    for row in rows:
        (counts,) = (each for each in result.counts if (each.fault.name, each.site.name) == (row["fault"], row["site"]))
        at = tuple(map(int, f"{row['index']} {row['bit']}".split()))
        assert (int(row["masked"]), int(row["critical"])) == (150 - counts.changed[at], counts.critical[at])
    assert sum(int(row["tolerable"]) for row in rows) == summary["total"]["tolerable"]
    assert sum(row["critical"] != "0" for row in rows) == summary["total"]["faults_ever_critical"]
    assert (tmp_path / "heatmap.png").read_bytes().startswith(b"\x89PNG")


def test_the_heat_map_shows_each_bit_on_the_callers_axes(small):
    ax = Figure().add_subplot()
    assert hw.exhaustive(small([[1]]), [[1], [0]], tolerance=1).plot(ax) is ax
    assert [text.get_text() for text in ax.texts] == ["none"] * 5 + ["50"] * 3


def test_hostile_names_stay_text(small, tmp_path):
    hw.exhaustive(small([[1]], name='=cmd|"$\\x{$",[b]'), [[1]]).save(tmp_path / "out")
    assert (
        next(csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines()))["site"]
        == '\'=cmd|"$\\x{$",[b].weight'
    )


class Counter:
    """Hardware that is no network: a stored step, added to each stimulus three times."""

    output_format, natural_criterion, fingerprint = hw.Format(8, 8), None, "counter"

    def __init__(self):
        self.sites = {
            "loop.step": hw.Site(layer="loop", role="step", shape=(1,), format=hw.Format(3, 3), parameter=True)
        }

    def encode(self, x):
        return np.array(x), {}

    def run_raw(self, stimuli, *, faults=()):
        return SimpleNamespace(raw=stimuli + 3, overflows={})

    def runner(self, targets):
        return self

    def run(self, stimuli, faults, *, paired=False):
        steps = np.ones(faults.sets, np.int64)
        for owner, keep, flip in zip(faults.owner, *faults.effect[:2], strict=True):
            steps[owner] = steps[owner] & keep ^ flip
        return (stimuli[:, None] if paired else stimuli) + 3 * steps[:, None, None]

    def shortcut(self, *_):
        return None


def test_any_hardware_that_follows_the_protocol_gets_campaigns():
    result = hw.exhaustive(Counter(), [[0], [5]], tolerance=4)
    assert result.max_error["loop.step"].tolist() == [[3, 6, 12]]
    assert result.critical["loop.step"].tolist() == [[0, 2, 2]]
    for transient in False, True:
        sampled = hw.monte_carlo(Counter(), [[0], [5]], fault=hw.BitFlip(transient=transient), tolerance=4)
        assert sampled.points[0]["critical"].low < 2 / 3 < sampled.points[0]["critical"].high


def test_a_criterion_of_ones_own(digits):
    network, x, _ = digits
    own = hw.exhaustive(
        network, x, sites="fc3.bias", criterion=lambda clean, faulty: abs(clean - faulty).max(axis=1) > 0.25
    )
    assert np.array_equal(
        own.critical["fc3.bias"], hw.exhaustive(network, x, sites="fc3.bias", tolerance=0.25).critical["fc3.bias"]
    )
    with pytest.raises(hw.InputError, match="one boolean for each"):
        hw.exhaustive(network, x, sites="fc3.bias", criterion=lambda clean, faulty: clean - faulty)


def test_patterns_of_several_bits(small):
    result = hw.exhaustive(small([[0]]), [[1]], fault=["flip:bits=2", "flip:bits=3,adjacent"])
    pairs, triples = (
        result.of(name).max_error["fc.weight"].ravel() * 16 for name in ("flip:bits=2", "flip:bits=3,adjacent=true")
    )
    assert sorted(pairs) == sorted(abs((1 << a) + (1 << b if b < 7 else -128)) for b in range(8) for a in range(b))
    assert triples.tolist() == [7, 14, 28, 56, 112, 32]


def test_labels_give_an_accuracy_under_a_tolerance_too(digits):
    network, x, labels = digits
    assert hw.exhaustive(network, x, sites="fc3.bias", tolerance=0.1, targets=labels).score["accuracy"] > 0.9


def test_a_part_never_replaces_the_whole(digits, tmp_path):
    whole = hw.exhaustive(*digits[:2], fault=["flip", "open"], sites="fc3.weight", output=tmp_path)
    with pytest.raises(hw.InputError, match="from a different campaign"):
        whole.of("open").save(tmp_path)


def test_the_worst_faults_replay_to_their_counts(digits):
    network, x, _ = digits
    for fault in hw.exhaustive(network, x, fault=["flip", "open", "stuck-node"], sites=["fc3.*", "relu1.*"]).worst(400)[
        ::57
    ]:
        replayed = hw.replay(network, x, str(fault))
        assert (replayed.changed, replayed.critical, replayed.outcome) == (fault.changed, fault.critical, "critical")


@pytest.mark.parametrize("count", [0, 1, 7, 100, 10_000])
def test_the_worst_faults_are_those_of_a_plain_stable_sort(count):
    result = hw.exhaustive(hw.load(DIGITS_CLASSIFIER, "fixed<8,3>"), hw.load_data("digits").x[:9], sites="fc3.weight")
    critical = result.critical["fc3.weight"]
    plain = sorted((at for at in np.ndindex(critical.shape) if critical[at]), key=lambda at: -critical[at])
    assert [(*each.index, each.bit) for each in result.worst(count)] == plain[:count]
