"""The exported files, read as their description says. None of this needs a simulator."""

import json
import re
from dataclasses import dataclass

import numpy as np
import pytest

import hwfault as hw
from fpga_models.protection.schemes import Parity
from hwfault.assets import DIGITS_CLASSIFIER
from hwfault.faults.spelling import listed_faults
from tests.rtl.models import hardened_network, small_network
from tests.support.random_images import random_image_case


def rows(path):
    return [[int(word, 16) for word in line.split()] for line in path.read_text().splitlines()]


def bits(codes, fmt):
    return (np.asarray(codes).astype(object) % 2**fmt.width).tolist()


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


def test_the_three_memory_files_hold_the_same_raw_words(tmp_path):
    model, x = hardened_network()
    hw.export_rtl(model, x, tmp_path, faults=1)
    weight, storage = model.sites["fc1.weight"], model.storage
    for stem, width, words in (
        ("l1_fc1_weight", 10, bits(model.inner.stored_codes(weight).ravel(), weight.format)),
        ("l1_fc1_weight_check", 5, storage["fc1.weight"].planes[1].tolist()),
        ("l4_fc2_weight_copy2", 10, (storage["fc2.weight"].planes[0] & 0b1100001000).tolist()),
    ):
        digits = [f"{word:0{(width + 3) // 4}x}" for word in words]
        assert (tmp_path / f"{stem}.mem").read_text().splitlines() == digits
        coe, mif = (re.sub(r"\s", "", (tmp_path / f"{stem}.{ending}").read_text()) for ending in ("coe", "mif"))
        assert coe == f"memory_initialization_radix=16;memory_initialization_vector={','.join(digits)};"
        pairs = "".join(f"{n:x}:{word};" for n, word in enumerate(digits))
        assert mif == f"DEPTH={len(words)};WIDTH={width};ADDRESS_RADIX=HEX;DATA_RADIX=HEX;CONTENTBEGIN{pairs}END;"


def test_a_cnn_gets_vectors_and_is_told_why_it_has_no_design(cli, tmp_path):
    case = random_image_case(0, tmp_path, "medium", 10)
    network, folder = case.network, tmp_path / "rtl"
    export = hw.export_rtl(network, case.x, folder, faults=30, inputs_per_trial=3)
    assert re.search(r"only chains of dense and pointwise layers have Verilog, so not .*' \(Conv\)", export.no_design)
    assert not list(folder.glob("*.v"))
    stored = [site for site in network.sites.values() if site.stored]
    assert len(list(folder.glob("*.coe"))) == len(stored) > 0

    codes, fmt = network.encode(case.x)[0], network.output_format
    assert rows(folder / "inputs.mem") == bits(codes, network.input.result)
    assert rows(folder / "outputs.mem") == bits(network.run(case.x).raw, fmt)
    masks, outputs = rows(folder / "trial_faults.mem"), rows(folder / "trial_outputs.mem")
    for n, chosen in enumerate(rows(folder / "trial_inputs.mem")):
        from_masks = [
            hw.Faults(export.points[point - 1].site, [word], keep, flip, on_operand=export.points[point - 1].on_operand)
            for point, word, keep, flip in masks[3 * n : 3 * n + 3]
            if point
        ]
        for faults in from_masks, listed_faults(export.trials[n], network):
            assert outputs[3 * n : 3 * n + 3] == bits(network.run_raw(codes[chosen], faults=faults).raw, fmt)

    done = cli("cosim", folder)
    assert done.status == 2
    assert f"holds no design: {export.no_design}" in done.err


def test_every_kind_of_fault_and_every_site_has_its_turn(tmp_path):
    model, x = hardened_network()
    export = hw.export_rtl(model, x, tmp_path)
    faults = [re.match(r"([^:@]+).*@(.*)\[", name).groups() for trial in export.trials for name in trial]
    assert {kind for kind, _ in faults} == {"stuck-node", "sign-flip", "open", "flip", "stuck-0", "stuck-1"}
    assert {site for _, site in faults} == set(model.sites)
    assert [len(trial) for trial in export.trials] == [1, 1, 1, 1, 3] * 40


def test_faults_in_tables_strike_entries_that_are_read(tmp_path):
    network = hw.load(DIGITS_CLASSIFIER, "ap_fixed<16,7>")
    export = hw.export_rtl(network, hw.load_data("digits").x, tmp_path, inputs_per_trial=1)
    clean, chosen, faulty = (rows(tmp_path / f"{name}.mem") for name in ("outputs", "trial_inputs", "trial_outputs"))
    changed = [clean[row] != outputs for (row,), outputs in zip(chosen, faulty, strict=True)]
    assert sum(changed) == export.changing > 150
    in_tables = [each for each, trial in zip(changed, export.trials, strict=True) if "_table" in trial[0]]
    assert sum(in_tables) > len(in_tables) / 2


def test_a_protection_that_the_library_lacks_is_named(tmp_path):
    @dataclass(frozen=True)
    class Odd(Parity):
        name = "odd"

    network, x = small_network()
    export = hw.export_rtl(hw.protect(network, {"fc1.bias": Odd()}), x, tmp_path, faults=5)
    assert export.no_design == "there is no Verilog for the odd protection of 'fc1.bias'"
    assert (tmp_path / "l1_fc1_bias_check.mif").exists()


def test_voted_words_and_nodes_get_files_and_vectors_but_no_design(tmp_path):
    network, x = small_network()
    model = hw.protect(network, {"fc1": hw.Nodes([1, 3]), "fc2.result": "tmr"})
    export = hw.export_rtl(model, x, tmp_path, inputs=5, faults=60)
    assert export.no_design.endswith("TMR of the computed words 'fc2.result', or TMR of the nodes of 'fc1'")
    assert {each.site for each in export.points} == set(model.sites)
    assert {each.site for each in export.points if each.file} == {name for name, e in model.sites.items() if e.stored}
    weights = np.reshape(rows(tmp_path / "l1_fc1_weight.mem"), (4, 3))
    assert np.array_equal(np.reshape(rows(tmp_path / "l1_fc1_weight_copies.mem"), (2, 2, 3)), [weights[[1, 3]]] * 2)
    with pytest.raises(hw.InputError, match="holds no design: there is no Verilog for TMR"):
        hw.cosim(tmp_path)


def test_the_commands_take_a_network_and_a_memory(cli, tmp_path):
    options = "--data", "digits", "--precision", "ap_fixed<16,7>", "--inputs", 3, "--faults", 4
    done = cli("export", DIGITS_CLASSIFIER, *options, "--at", "open@fc3.weight[1,2]", "--before-softmax", "-o", "net")
    assert done.status == 0
    assert "3 inputs with no fault, and 5 fault trials on 2 inputs each" in done.out
    export = json.loads((tmp_path / "net/export.json").read_text())
    assert (export["trials"][0], list(export["layers"])[-1]) == (["open@fc3.weight[1,2]"], "fc3")

    memory = hw.AssociativeMemory.generate(seed=1)
    hw.save(memory, "memory.hwf")
    done = cli("export", "memory.hwf", "--cluster", 3, "--inputs", 210, "--faults", 4, "-o", "memory", "--json")
    export = json.loads(done.out)
    assert export == json.loads((tmp_path / "memory/export.json").read_text())
    assert (export["subject"], export["inputs"]) == ("one run of cluster 3 of a memory", 210)
    assert (export["fingerprint"], export["no_design"]) == (memory.fingerprint, None)


@pytest.mark.parametrize(("settings", "named"), [({"accept": "oracle"}, "oracle"), ({"schedule": "single"}, "single")])
def test_a_rule_that_has_no_verilog_gives_whole_recalls(settings, named, tmp_path):
    memory = hw.AssociativeMemory.generate(seed=1, **settings)
    export = hw.export_rtl(memory, queries := memory.queries(2), tmp_path, faults=1)
    assert f"{named!r} has no Verilog" in export.no_design
    assert rows(tmp_path / "outputs.mem") == memory.recall(queries).states.tolist()
    assert rows(tmp_path / "stored.mem") == queries.stored.tolist()


def test_files_are_replaced_only_when_asked_and_strangers_never(tmp_path):
    model, x = hardened_network()
    (tmp_path / "inputs.mem").write_text("mine")
    with pytest.raises(hw.InputError, match=r"holds inputs\.mem already; .* --overwrite"):
        hw.export_rtl(model, x, tmp_path, faults=5)
    assert contents(tmp_path) == {"inputs.mem": b"mine"}

    (tmp_path / "notes.v").write_text("mine")
    hw.export_rtl(model, x, tmp_path, faults=5, overwrite=True)
    export = hw.export_rtl(model.inner, x, tmp_path, faults=5, overwrite=True)
    assert set(first := contents(tmp_path)) == {"notes.v", *export.files}
    hw.export_rtl(model.inner, x, tmp_path, faults=5, overwrite=True)
    assert contents(tmp_path) == first


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": 0}, "inputs must be a whole number of at least 1"),
        ({"faults": 0}, "faults must be a whole number of at least 1"),
        ({"cluster": 0}, "a cluster is part of a memory"),
        ({"at": "sign-flip:sign_magnitude@fc1.bias[0]"}, "a testbench cannot inject them"),
        ({"at": [hw.Faults("fc1.bias", [0], flip=1)]}, "at takes faults as text"),
    ],
)
def test_bad_settings_write_nothing(options, message, tmp_path):
    with pytest.raises(hw.InputError, match=message):
        hw.export_rtl(*small_network(), tmp_path / "rtl", **{"faults": 1} | options)
    assert not list(tmp_path.iterdir())
