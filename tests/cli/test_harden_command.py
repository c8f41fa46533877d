import json
import re
from pathlib import Path

import numpy as np

import hwfault as hw
from hwfault.assets import DIGITS_CLASSIFIER
from hwfault.cli import loading

HARDEN = "harden", DIGITS_CLASSIFIER, "--precision", "ap_fixed<16,6>", "--data", "x.npy", "--mission", "m.toml"


def prepare(cli, limit):
    np.save("x.npy", hw.load_data("digits").x[:32])
    Path("m.toml").write_text(cli("mission").out.replace("16 FIT", limit))


def test_a_hardened_network_works_with_the_other_commands(cli):
    prepare(cli, "15.001 FIT")
    summary = json.loads(cli(*HARDEN, "-o", "h.hwf", "--json").out)
    assert (summary["met"], {each["scheme"] for each in summary["plan"]}) == (True, {"secded"})
    assert sorted(each.name for each in Path().iterdir()) == ["h.hwf", "h.json", "h.png", "m.toml", "x.npy"]
    assert "h.hwf exists" in cli(*HARDEN, "-o", "h.hwf").err

    assert "fc1.check.weight" in cli("inspect", "h.hwf").out
    assert cli("run", "h.hwf", "--data", "x.npy", "--at", "flip@fc1.weight[3,11]:15", "-o", "y.npz").status == 0
    assert np.array_equal(
        np.load("y.npz")["y_raw"], hw.load(DIGITS_CLASSIFIER, "fixed<16,6>").run(np.load("x.npy")).raw
    )
    campaign = "campaign", "h.hwf", "--data", "x.npy", "--sites", "fc3*weight"
    total = json.loads(cli(*campaign, "--exhaustive", "-o", "c", "--json").out)["total"]
    assert total["corrected"] == total["pairs"] == 160 * 22 * 32
    assert "corrected" in cli("show", "c").out
    both = "--at", "flip@fc3.weight[0,0]:0", "--at", "flip@fc3.check.weight[0,0]:2"
    assert "the outcome is corrected" in cli("replay", "c", *both[:2]).out
    assert "the outcome is detected" in cli("replay", "c", *both).out
    assert "detected" in cli(*campaign, "--count", 30, "--trials", 20, "--before-softmax").out
    assert "holds a hardened model" in cli("campaign", "h.hwf", "--data", "x.npy", "--train.data", "digits").err


def test_an_impossible_limit_exits_1_with_the_best_reachable(cli):
    prepare(cli, "14 FIT")
    result = cli(*HARDEN, "--scheme", "secded", "-o", "h.hwf")
    assert (result.status, Path("h.hwf").exists()) == (1, False)
    assert "no plan can meet it: the best reachable bound is 15," in result.out
    assert "--budget: '0.25' has no unit" in cli(*HARDEN, "--budget", "0.25").err
    assert "nothing to overwrite" in cli(*HARDEN, "--overwrite").err
    assert "those that the plan is chosen on" in cli(*HARDEN, "--held-out", "x.npy").err
    prepare(cli, "15 FIT")
    assert re.search(r"bound is 15\.0+[1-9]", cli(*HARDEN, "--scheme", "secded").out)


def test_a_memory_is_hardened_with_no_data(cli):
    prepare(cli, "15.00001 FIT")
    hw.save(hw.AssociativeMemory.generate(neurons=20, message_bits=3, ones=2, cluster_size=10, layers=1), "m.hwf")
    assert cli("harden", "m.hwf", "--mission", "m.toml", "--queries", 4, "-o", "h.hwf").status == 0
    assert "secded" in cli("inspect", "h.hwf").out
    assert cli("run", "h.hwf", "--at", "flip@constraint.check.weight[0]:1").status == 0
    point = json.loads(cli("campaign", "h.hwf", "--trials", 10, "--pattern-noise", 0.3, "--json").out)["points"][0]
    assert point["estimates"]["corrected"]["value"] == 1


def test_a_training_is_hardened_and_its_plan_goes_into_a_campaign(cli):
    prepare(cli, "15.00001 FIT")
    training = "--data", "sinc", "--train.data", "sinc", "--train.hidden", 2, "--train.steps", 100, "--tolerance", 0.05
    training += "--precision", "ap_fixed<8,3>"
    result = cli("harden", *training, "--mission", "m.toml", "--upsets", 1, "--scheme", "secded", "-o", "plan.json")
    assert (result.status, Path("plan.png").exists()) == (0, True)
    assert "1 sampled upsets per bit" in result.out
    options = [each for rule in json.loads(Path("plan.json").read_text())["protect"] for each in ("--protect", rule)]
    campaign = json.loads(cli("campaign", *training, *options, "--trials", 5, "-o", "c", "--json").out)
    assert campaign["points"][0]["estimates"]["corrected"]["value"] == 1
    assert "the outcome is corrected" in cli("replay", "c", "--trial", 3).out


def test_protect_takes_globs_bits_and_nodes(cli):
    prepare(cli, "16 FIT")
    campaign = "campaign", *HARDEN[1:6], "--trials", 5
    rules = "--protect", "fc[13].*=secded", "--protect", "fc3.weight = tmr:15, 14", "--protect", "fc2=nodes:3"
    plan = {each["site"]: each["detail"] for each in json.loads(cli(*campaign, *rules, "--json").out)["protection"]}
    assert plan == dict.fromkeys(["fc1.weight", "fc1.bias", "fc3.bias"], "secded") | {
        "fc3.weight": "tmr of bits 14 15"
    } | dict.fromkeys(["fc2.weight", "fc2.bias", "relu2.result"], "tmr of 1 node, voted after relu2")
    for rule, message in (
        ("secded", "write GLOB=secded"),
        ("*=parity:3", "write GLOB="),
        ("fc9*=tmr", "matches nothing"),
    ):
        assert message in cli(*campaign, "--protect", rule).err


def test_held_out_data_does_not_load_the_model_again(cli, monkeypatch):
    prepare(cli, "16 FIT")
    np.save("other.npy", hw.load_data("digits").x[40:45])
    loads, load = [], loading.load_hardware
    monkeypatch.setattr(loading, "load_hardware", lambda *each: loads.append(each) or load(*each))
    assert "on 5 held-out inputs" in cli(*HARDEN, "--held-out", "other.npy", "--scheme", "secded").out
    assert len(loads) == 1
