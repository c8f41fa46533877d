"""Convolutions, pools and branches against the oracle, and their shortcuts against a plain rerun."""

import json
import random

import numpy as np
import pytest

import hwfault as hw
from fpga_models.faults.sets import FaultSets
from fpga_models.faults.sites import Target
from fpga_models.network import program
from fpga_models.network.sweep import cone
from hwfault.campaigns.experiment import Judge
from tests.network.test_sweep import criterion_for, figures, models_for
from tests.support.onnx_files import save_model
from tests.support.random_images import random_image_case
from tests.support.random_networks import WIDTHS, random_faults


def flat(out):
    return {name: words.reshape(len(words), -1).tolist() for name, words in out.layers.items()}


@pytest.mark.parametrize("widths", WIDTHS)
def test_random_graphs_equal_the_oracle_with_and_without_faults(widths, tmp_path):
    kinds, roles = set(), set()
    for seed in range(60):
        case = random_image_case(seed, tmp_path, widths, inputs=35 if seed % 20 == 0 else 2)
        assert flat(case.network.run(case.x, trace=True)) == case.expected(), seed
        ours, theirs = random_faults(case.network, random.Random(seed), most_words=4)
        assert flat(case.network.run(case.x, trace=True, faults=ours)) == case.expected(theirs), seed
        kinds |= {step.kind for step in case.network._fault_free.linked.steps}
        roles |= {fault.role for fault in theirs}
    assert kinds >= {program.CLIP, program.LEAKY, program.MOVE, program.ADD, program.MAXIMUM, program.MEAN}
    assert roles >= {"weight", "bias", "operand", "product", "accum", "channel", "result"}


@pytest.mark.parametrize("widths", ["narrow", "medium", "wide"])
def test_every_site_has_a_shortcut_that_equals_a_plain_rerun(widths, tmp_path, monkeypatch):
    critical, shortcuts = 0, set()
    for seed in range(30 if widths == "narrow" else 12):
        case = random_image_case(seed, tmp_path, widths, inputs=35)
        settings = {"fault": models_for(case.network, seed), "sites": "*", "workers": 1, **criterion_for(case, seed)}
        with monkeypatch.context() as patch:
            patch.setattr(hw.Network, "shortcut", lambda *_: None)
            plain = hw.exhaustive(case.network, case.x, **settings)
        with monkeypatch.context() as patch:
            if seed % 2:
                patch.setattr(cone, "BATCH_CYCLES", 1)
            assert figures(hw.exhaustive(case.network, case.x, **settings)) == figures(plain), seed
        critical += plain.summary()["total"]["critical"] or 0

        rng, clean = np.random.default_rng(seed), case.network.run(case.x).raw
        judge = Judge(case.network, case.x, hw.Settings(targets=rng.normal(size=clean.shape), task="regress"))
        for site in case.network.sites.values():
            target, words, sets = Target(site), rng.integers(site.size, size=40), np.arange(40)
            masks = rng.integers(site.format.min_raw, site.format.max_raw, (2, 40), endpoint=True)
            effect, quick = (
                hw.Effect(*masks).checked(site.format),
                case.network.shortcut(judge.stimuli, target, judge.rule),
            )
            runner = case.network.runner([target])
            if not runner.linked.lane.hasobject:
                raw = runner.run(judge.stimuli, FaultSets(40, sets, 0 * sets, words, effect))
                assert np.array_equal(quick.measure(words, effect, judge.answers), judge.measure(raw)), (seed, site)
                shortcuts.add(type(quick).__name__)
    assert critical
    assert shortcuts == {"ConeShortcut", "NetworkShortcut"}


@pytest.fixture
def small_cnn(tmp_path):
    rng = np.random.default_rng(0)
    nodes = [
        ("Conv", ["x", "k"], "c", "conv"),
        ("Relu", ["c"], "r", "relu"),
        ("Flatten", ["r"], "f"),
        ("MatMul", ["f", "w"], "y", "fc"),
    ]
    constants = {"k": rng.normal(size=(3, 2, 2, 2)), "w": rng.normal(size=(18, 4))}
    return save_model(tmp_path / "cnn.onnx", nodes, constants, [1, 2, 3, 4]), rng.normal(size=(20, 2, 3, 4))


def test_a_stuck_node_of_a_convolution_is_a_whole_channel(small_cnn):
    network, x = hw.load(small_cnn[0], "ap_fixed<14,6>"), small_cnn[1]
    assert {name: each.shape for name, each in hw.exhaustive(network, x, fault="stuck-node").masked.items()} == {
        "relu.channel": (3,)
    }
    clean = network.run(x, trace=True).layers["relu"]
    expected = clean * np.reshape([1, 0, 1], (3, 1, 1))
    assert np.array_equal(
        network.run(x, trace=True, faults=[hw.Faults("relu.channel", [1], keep=0)]).layers["relu"], expected
    )
    assert hw.replay(network, x, "stuck-node@relu.channel[1]").changed == np.sum(clean[:, 1].any(axis=(1, 2)))


def test_large_inputs_are_encoded_piece_by_piece(small_cnn, monkeypatch):
    network, x = hw.load(small_cnn[0], "ap_fixed<14,2>", allow_input_overflow=True), np.moveaxis(small_cnn[1], 1, -1)
    whole, floats = network.run(x), network.run_float(x)
    monkeypatch.setattr("fpga_models.network.inputs._VALUES_AT_ONCE", 80)
    assert np.array_equal(network.run(x).raw, whole.raw)
    assert np.array_equal(network.run_float(x), floats)
    assert network.run(x).overflows["input"] == whole.overflows["input"] == np.sum((x < -2) | (x >= 2))


def test_a_campaign_reorders_flat_rows_once(small_cnn):
    path, x = small_cnn
    flat_last = np.moveaxis(x, 1, -1).reshape(len(x), -1)
    plain, told = hw.load(path, "ap_fixed<14,6>"), hw.load(path, "ap_fixed<14,6>", channels="last")
    assert figures(hw.exhaustive(told, flat_last)) == figures(hw.exhaustive(plain, x))
    with pytest.raises(hw.InputError, match="--channels"):
        plain.run(flat_last)


def test_a_trace_of_hls4ml_is_compared_with_its_channels_last(small_cnn, tmp_path):
    network, x = hw.load(small_cnn[0], "ap_fixed<14,6>"), small_cnn[1]
    theirs = np.moveaxis(network.run(x, trace=True).layers["conv"], 1, -1) / 256
    np.savez(tmp_path / "trace.npz", conv=theirs)
    assert hw.check_against(network, x, tmp_path / "trace.npz").agrees
    theirs[7, 1, 2, 0] += 1 / 256
    np.savez(tmp_path / "trace.npz", conv=theirs)
    first = hw.check_against(network, x, tmp_path / "trace.npz").first
    assert (first.layer, first.input, first.word) == ("conv", 7, (0, 1, 2))


def test_the_trainer_refuses_a_convolution(small_cnn):
    with pytest.raises(hw.InputError, match="'conv', a Conv, is not part of one"):
        hw.Trainer(small_cnn[1], None, start=hw.load(small_cnn[0], "ap_fixed<14,6>"))


def test_inspect_shows_layers_sites_and_bits(small_cnn, capsys):
    from hwfault.cli.app import main

    main(["inspect", str(small_cnn[0]), "--precision", "ap_fixed<14,6>", "--json"])
    summary = json.loads(capsys.readouterr().out)
    assert [each["shape"] for each in summary["layers"]] == [[2, 3, 4], [3, 2, 3], [3, 2, 3], [4]]
    assert summary["cost"]["stored_bits"] == 14 * (24 + 72)
    assert hw.load(small_cnn[0], types=summary["types"]).fingerprint == hw.load(small_cnn[0], "fixed<14,6>").fingerprint
    main(["inspect", str(small_cnn[0]), "--precision", "ap_fixed<14,6>"])
    assert "1,344 bits are stored" in capsys.readouterr().out
