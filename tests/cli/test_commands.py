import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hwfault.assets import DIGITS_CLASSIFIER
from tests.support.golden import GOLDEN, types_of
from tests.support.onnx_files import dense, save_chain

DIGITS = DIGITS_CLASSIFIER, "--data", "digits", "--precision", "ap_fixed<16,7>"
SMALL_CAMPAIGN = "campaign", *DIGITS, "--exhaustive", "--sites", "fc3.bias"


def test_run_saves_what_hls4ml_computes(cli):
    case = GOLDEN / "hls4ml" / "mlp_coarse_weights"
    Path("types.json").write_text(json.dumps(types_of(case)))
    done = cli(
        "run",
        case / "model.onnx",
        "--data",
        case / "io.npz",
        "--types",
        "types.json",
        "-o",
        "y.npz",
        "--trace",
        "--json",
    )
    ours, golden = np.load("y.npz"), np.load(case / "io.npz")
    assert done.status == 0
    assert all(np.array_equal(ours[key], golden[key]) for key in ("y", "y_raw", "raw_fc1", "raw_relu1"))
    assert json.loads(done.out)["score"]["accuracy"] == np.mean(golden["y"].argmax(axis=1) == golden["label"])


@pytest.mark.parametrize("command", [("run", *DIGITS), SMALL_CAMPAIGN])
@pytest.mark.parametrize("form", [(), ("--json",)])
def test_overflow_is_always_reported(command, form, cli):
    assert "overflowed" not in cli(*command, *form).err
    narrow = [each if each != "ap_fixed<16,7>" else "ap_fixed<16,3>" for each in command]
    assert "words overflowed with no fault present, in " in cli(*narrow, *form).err


def test_the_same_campaign_gives_the_same_bytes_and_another_is_kept_out(cli):
    assert cli(*SMALL_CAMPAIGN, "-o", "out", "--workers", 1).status == 0
    first = Path("out/results.csv").read_bytes()
    assert cli(*SMALL_CAMPAIGN, "-o", "out", "--workers", 2).status == 0
    refused = cli(*SMALL_CAMPAIGN, "-o", "out", "--before-softmax")
    assert (refused.status, Path("out/results.csv").read_bytes()) == (2, first)
    assert "from a different campaign" in refused.err
    assert cli(*SMALL_CAMPAIGN, "-o", "out", "--before-softmax", "--overwrite").status == 0
    assert Path("out/results.csv").read_bytes() != first


def test_repeated_faults_and_sites(cli):
    summary = json.loads(
        cli(*SMALL_CAMPAIGN, "--sites", "relu2.*", "--fault", "sign-flip", "--fault", "stuck-node", "--json").out
    )
    tried = [(each["fault"], each["site"]) for each in summary["sites"]]
    assert tried == [("sign-flip", "relu2.result"), ("sign-flip", "fc3.bias"), ("stuck-node", "relu2.result")]


def test_a_regressor_gets_error_sizes_and_its_name_is_not_markup(cli):
    save_chain("m.onnx", 1, [dense("[/bold]", [[1]])])
    np.save("x.npy", [[1.0]])
    done = cli("campaign", "m.onnx", "--data", "x.npy", "--precision", "fixed<8,4>", "--exhaustive", "-o", "out")
    assert "max error" in done.out
    assert "[/bold].weight" in done.out
    assert Path("out/results.csv").read_text().splitlines()[::8] == [
        "fault,site,index,bit,masked,changed,max_error",
        "flip,[/bold].weight,0 0,7,0,1,8.0",
    ]


def test_the_jet_tagger_is_scored_by_agreement_not_by_its_reference_outputs(cli, outside_data):
    model, data = outside_data / "models/onnx/three_layer_keras.onnx", outside_data / "hls4ml/jet_16_6/io.npz"
    settings = "--precision", "ap_fixed<16,6>", "--fault", "flip", "--sites", "*.weight", "--exhaustive", "--json"
    summary = json.loads(cli("campaign", model, "--data", data, *settings).out)
    assert summary["total"]["faults"] == 68_096
    assert summary["score"].keys() == {"mse", "float_agreement"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"--data": "nan.npy"}, "NaN or Inf"),
        ({"--data": "inf.npy"}, "NaN or Inf"),
        ({"--data": "narrow.npy"}, "takes 64 values per input"),
        ({"--data": "empty.npy"}, "the data is empty"),
        ({"--data": "unscaled.npy"}, "--allow-input-overflow"),
        ({"--data": "absent.npy"}, "No such file"),
        ({"campaign": "cut.onnx"}, "truncated"),
        ({"--precision": "Q8.8"}, "ambiguous"),
        ({"--precision": "ap_fixed<16"}, "cannot read format"),
        ({"--sites": "*.wieght"}, "matches nothing"),
        ({"--fault": "zap"}, "zap"),
        ({"--workers": "0"}, "workers must be"),
        ({"--frobnicate": "1"}, "--frobnicate"),
        ({"-o": "cut.onnx/out"}, "cannot write to"),
    ],
)
def test_bad_input_gives_status_2_and_its_cause(change, message, cli):
    for name, x in {"nan": np.nan, "inf": np.inf, "unscaled": 255.0}.items():
        np.save(name, np.full((2, 64), x))
    np.save("narrow", np.zeros((2, 63)))
    np.save("empty", np.zeros((0, 64)))
    Path("cut.onnx").write_bytes(DIGITS_CLASSIFIER.read_bytes()[:5000])
    options = {"campaign": DIGITS_CLASSIFIER, "--data": "digits", "--precision": "ap_fixed<16,7>", "-o": "out"} | change
    done = cli(*(part for pair in options.items() for part in pair), "--exhaustive")
    assert (done.status, done.out, list(Path().glob("out/*"))) == (2, "", [])
    assert message in done.err


def test_run_never_writes_over_its_input(cli):
    np.savez("d.npz", x=np.zeros((1, 64)))
    assert cli("run", DIGITS_CLASSIFIER, "--data", "d.npz", "--precision", "fixed<8,4>", "-o", "./d.npz").status == 2
    assert list(np.load("d.npz")) == ["x"]


def test_help_loads_no_heavy_library():
    script = "import sys; from hwfault.cli.app import main; main(['campaign', '--help']); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "--exhaustive" in printed
    assert not {"numpy", "numba", "onnx", "matplotlib"} & set(printed.split())


@pytest.mark.parametrize(
    ("name", "message"),
    [("y.csv", "give it that ending"), ("other.npz", "exists; choose another"), ("y" * 300 + ".npz", "too long")],
)
def test_run_writes_only_where_nothing_is_lost(name, message, cli):
    np.savez("other.npz", precious=1)
    done = cli("run", *DIGITS, "-o", name)
    assert (done.status, list(np.load("other.npz"))) == (2, ["precious"])
    assert message in done.err
    assert [cli("run", *DIGITS, "-o", "y.npz").status for _ in range(2)] == [0, 0]


def test_run_with_listed_faults(cli):
    done = cli(
        "run", *DIGITS, "--at", "stuck-node@softmax.result[3]", "--at", "stuck-1@softmax.result[4]:15", "-o", "y.npz"
    )
    assert "Struck words" in done.out
    assert (set(np.load("y.npz")["y_raw"][:, 3]), (np.load("y.npz")["y_raw"][:, 4] < 0).all()) == ({0}, True)


def test_a_sampled_campaign_is_shown_exported_and_replayed(cli):
    sampled = (
        "--fault",
        "stuck-node",
        "--fault",
        "noise:deviation=0.05",
        "--rate",
        0.01,
        0.05,
        "--trials",
        50,
        "--seed",
        1,
    )
    done = cli("campaign", *DIGITS, *sampled, "--require", "accuracy>=90%", "-o", "out")
    assert "Highest rate shown" in done.out
    assert cli("show", "out", "--trials", "trials.csv").out == done.out
    assert json.loads(cli("show", "out", "--json").out) == json.loads(Path("out/summary.json").read_text())
    row = list(csv.DictReader(Path("trials.csv").read_text().splitlines()))[57]
    replayed = json.loads(cli("replay", "out", "--trial", row["trial"], "--rate", row["rate"], "--json").out)
    assert (replayed["critical"] / 1797, len(replayed["words"])) == (float(row["critical"]), int(row["faults"]))
    assert "layer by layer" in cli("replay", "out", "--trial", 7, "--rate", 0.05, "--input", 3).out
    assert "say which rate" in cli("replay", "out", "--trial", 7).err
    assert "from 0 to 49" in cli("replay", "out", "--trial", 50, "--rate", 0.05).err


def test_a_replay_refuses_a_model_that_has_changed(cli):
    np.save("x.npy", [[1.0]])
    save_chain("m.onnx", 1, [dense("fc", [[1]])])
    cli("campaign", "m.onnx", "--data", "x.npy", "--precision", "fixed<8,4>", "--exhaustive", "-o", "out")
    assert "10010000" in cli("replay", "out", "--at", "flip@fc.weight[0,0]:7").out
    Path("m.onnx").rename("moved.onnx")
    save_chain("m.onnx", 1, [dense("fc", [[2]])])
    assert "have changed since the campaign" in cli("replay", "out", "--at", "flip@fc.weight[0,0]:7").err
    assert cli("replay", "out", "--at", "flip@fc.weight[0,0]:7", "--model", "moved.onnx").status == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--rate 1.5", "a rate must be a number from 0 to 1, not 1.5"),
        ("--rate -0.1", "from 0 to 1, not -0.1"),
        ("--rate nan", "from 0 to 1, not nan"),
        ("--rate 0.1 --count 2", "either rates or counts"),
        ("--count 49 --fault stuck-node", "room for 48"),
        ("--fault flip:bits=17", "cannot flip 17 bits of a word of 16"),
        ("--trials 0", "trials must be"),
        ("--margin 0", "margin must be"),
        ("--seed -1", "seed must be"),
        ("--confidence 95", "confidence must be"),
        ("--require accuracy<=0.9", "this campaign can judge"),
        ("--require accuracy>=90", "write 0.9 or 90%"),
        ("--exhaustive --rate 0.1", "--rate has no meaning"),
    ],
)
def test_bad_sampling_is_refused_before_anything_is_written(options, message, cli):
    done = cli("campaign", *DIGITS, *options.split(), "-o", "out")
    assert (done.status, Path("out").exists()) == (2, False)
    assert message in done.err


def test_a_narrow_terminal_loses_no_figure(cli, monkeypatch):
    command = "campaign", *DIGITS, "--rate", 1e-5, 1e-3, "--trials", 20, "--tolerance", 0.1
    wide = cli(*command).out
    monkeypatch.setattr("hwfault.cli.output._WIDTH_OF_LOGS", 60)
    narrow = cli(*command).out
    assert max(map(len, narrow.splitlines())) <= 60
    assert {word for word in wide.split() if word[0].isdigit()} <= set(narrow.split())
