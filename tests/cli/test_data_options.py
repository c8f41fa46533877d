import json
import re
from pathlib import Path

import numpy as np
import pytest

import hwfault as hw
from hwfault.assets import DIGITS_CLASSIFIER

MODEL = DIGITS_CLASSIFIER, "--precision", "ap_fixed<16,7>"
X, LABELS = (each[:30] for each in hw.load_data("digits"))
PIXELS = "--data", "pixels.csv", "--input-scale", "1/16", "--label-file", "labels.dat"


@pytest.fixture(autouse=True)
def files(cli):
    np.savez("clean.npz", x=X, label=LABELS)
    np.savetxt("pixels.csv", X * 16, "%d", ";", header="Test pixels", comments="")
    np.savetxt("labels.dat", np.eye(10)[LABELS])


def test_options_give_the_result_of_a_clean_file(cli):
    done = cli("run", *MODEL, *PIXELS, "--json")
    assert json.loads(done.out) == json.loads(cli("run", *MODEL, "--data", "clean.npz", "--json").out)
    assert "note: pixels.csv: line 1, 'Test pixels', was taken as a title and left out\n" in done.err


def test_a_replay_reads_the_data_as_its_campaign_did(cli, monkeypatch):
    assert cli("campaign", *MODEL, *PIXELS, "--trials", 3, "-o", "out").status == 0
    monkeypatch.chdir("out")
    assert cli("replay", ".", "--trial", 1).status == 0
    assert "have changed" in cli("replay", ".", "--trial", 1, "--input-scale", "1/32").err


@pytest.mark.parametrize(
    "command",
    [
        ("train",),
        ("compare",),
        ("campaign", "--train.data", "clean.npz"),
        ("memory", "learn", "-o", "m.hwf"),
    ],
)
def test_other_commands_use_the_options(command, cli):
    done = cli(*command, "--data", "clean.npz", "--label", "missing")
    assert (done.status, "it has no array 'missing'" in done.err) == (2, True)


def test_options_are_refused_without_data(cli):
    assert "--label says how to read --data" in cli("memory", "build", "-o", "m.hwf", "--label", "y").err


def test_against(cli):
    run = "run", *MODEL, "--data", "clean.npz"
    assert cli(*run, "--trace", "-o", "t.npz").status == 0
    same = cli(*run, "--against", "t.npz")
    assert (same.status, same.out.splitlines()[-1]) == (0, "They agree bit for bit: 7 layers on 30 inputs.")

    struck = *run, "--against", "t.npz", "--at", "flip@fc2.result[4]:0"
    done, code = cli(*struck), int(np.load("t.npz")["raw_fc2"][0, 4])
    assert done.status == 1
    assert done.out.splitlines()[-3:] == [
        "They differ, first in layer fc2, input 0, word 4 (counted from 0):",
        f"  hwfault: {(code ^ 1) / 512} (code {code ^ 1})",
        f"  raw_fc2: {code / 512} (code {code})",
    ]
    assert json.loads(cli(*struck, "--json").out)["against"]["first"]["word"] == [4]
    assert "is this run's --against file" in cli(*struck, "-o", "t.npz").err

    np.savetxt("csim_results.log", np.load("t.npz")["y"][:5], "%g")
    Path("empty").mkdir()
    for name, message in (("csim_results.log", "has 5 rows"), ("empty", "matches no layer"), ("no.log", "cannot be")):
        done = cli(*run, "--against", name)
        assert (done.status, done.out, bool(re.search(message, done.err))) == (2, "", True)
