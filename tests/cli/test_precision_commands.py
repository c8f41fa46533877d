import csv
import json

import numpy as np
import pytest

import hwfault as hw
from hwfault.assets import DIGITS_CLASSIFIER

DIGITS = DIGITS_CLASSIFIER, "--data", "digits"


def test_a_model_with_no_precision_shows_the_formats_that_it_gets(cli):
    done = cli("run", *DIGITS, "--json")
    summary = json.loads(done.out)
    assert not any(summary["overflows"].values())
    assert summary["score"]["float_agreement"] > 0.995
    assert f"input: result {summary['layers'][0]['format']}" in done.err
    assert cli("inspect", DIGITS_CLASSIFIER).status == 2


def test_profile_prints_and_draws(cli, tmp_path):
    done = cli("profile", *DIGITS, "--precision", "fixed<8,2>", "-o", "ranges.png", "--json")
    spare = {each["site"]: each["spare_bits"] for each in json.loads(done.out)["ranges"]}
    assert spare["input.result"] == 0 > spare["fc3.result"]
    assert (tmp_path / "ranges.png").stat().st_size


def test_a_sweep_is_stored_shown_and_resumed(cli, tmp_path):
    command = (
        "sweep",
        *DIGITS,
        "--bits",
        6,
        12,
        "--int-bits",
        6,
        "--overflow",
        "WRAP",
        "SAT",
        "--trials",
        20,
        "-o",
        "out",
    )
    first = cli(*command, "--before-softmax")
    rows = list(csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines()))
    assert [(row["bits"], row["overflow"]) for row in rows] == [(n, m) for n in ("6", "12") for m in ("WRAP", "SAT")]
    assert float(rows[-1]["accuracy"]) > 0.95 > float(rows[0]["accuracy"])
    assert cli("show", "out").out == first.out == cli(*command, "--before-softmax").out
    assert "different campaign" in cli(*command).err
    assert "what a sweep varies" in cli(*command, "--precision", "fixed<8,3>").err


def test_sweeps_of_a_memory_and_of_a_training(cli):
    cli("memory", "build", "-o", "memory.hwf")
    done = cli("sweep", "memory.hwf", "--bits", 4, 8, "--pattern-noise", 0.4, "--trials", 0, "--json")
    assert [each["score"] for each in json.loads(done.out)["points"]] == [0, 0]
    training = "--train.data", "sinc", "--train.steps", 2000, "--train.hidden", 4, "--data", "sinc", "--trials", 0
    assert "--int-bits" in cli("sweep", *training).err
    summary = json.loads(cli("sweep", *training, "--bits", 12, 16, "--int-bits", 4, "--json").out)
    assert (summary["score"], len(summary["points"])) == ("mse", 2)


def test_what_a_search_of_the_logits_writes_loads_back(cli, tmp_path):
    np.savez("few.npz", x=hw.load_data("digits").x[:20])
    (tmp_path / "held.json").write_text(json.dumps({"softmax": {"result": "fixed<9,2>"}}))
    logits = DIGITS_CLASSIFIER, "--data", "few.npz", "--before-softmax", "--json"
    best = json.loads(cli("search", *logits, "--types", "held.json", "-o", "found").out)["best"]
    for name in "types.json", "hls4ml_config.json":
        layers = json.loads(cli("run", *logits, "--types", f"found/{name}", "--allow-input-overflow").out)["layers"]
        assert {each["name"]: each["format"] for each in layers} == {k: v["result"] for k, v in best["types"].items()}
    assert "layer 'softmax': no format" in cli("run", *DIGITS, "--types", "found/types.json").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("search", "--fault", "open"), "--fault needs a limit on what the faults do"),
        (("search", "--trials", 5), "--trials needs a limit on what the faults do"),
        (("search", "--overwrite"), "nothing to overwrite"),
        (("search", "-o", "taken"), "taken is a file"),
        (("sweep", "--trials", -1), "trials must be a whole number from 0"),
        (("sweep", "--trials", 0, "--fault", "open"), "with no trials, faults, rates and sites have no meaning"),
        (("sweep", "--bits", 32, 40), "would have 71 bits"),
    ],
)
def test_options_that_cannot_take_effect_are_refused_before_any_work(cli, tmp_path, options, message):
    (tmp_path / "taken").touch()
    done = cli(options[0], *DIGITS, *options[1:])
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_a_sweep_lists_words_too_wide_for_their_sums_as_refused(cli):
    summary = json.loads(cli("sweep", *DIGITS, "--bits", 8, 32, 40, "--trials", 2, "--json").out)
    assert [[each["bits"] for each in summary[part]] for part in ("points", "refused")] == [[8], [32, 40]]


def test_an_impossible_search_shows_the_closest_and_exits_with_1(cli, tmp_path):
    x, labels = (each[:200] for each in hw.load_data("digits"))
    np.savez("few.npz", x=x, label=np.where(np.arange(200) % 10, labels, (labels + 1) % 10))
    command = "search", DIGITS_CLASSIFIER, "--data", "few.npz", "-o", "found", "--overwrite", "--require"
    assert cli(*command, "accuracy>=0.5").status == 0
    assert (tmp_path / "found/types.json").exists()
    done = cli(*command, "accuracy>=0.99")
    assert (done.status, "NOT MET" in done.out) == (1, True)
    assert json.loads((tmp_path / "found/search.json").read_text())["best"]["held_out"]["accuracy"] > 0.8
    assert not (tmp_path / "found/types.json").exists()
