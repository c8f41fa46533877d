import json
import os
import re
from pathlib import Path

import numpy as np
import pytest

import hwfault as hw
from hwfault.assets import EXAMPLE_MISSION
from hwfault.reviews.bench import Steps
from tests.support.onnx_files import dyadic, node, save_graph
from tests.support.reviews import QUICK, X, commands, mission, pasted, save_small

pytestmark = pytest.mark.usefixtures("no_plots")
SMALL = "review", "small.onnx", "--data", "x.npz", "--precision", "ap_fixed<10,4>", "--bits", 6, "--effort", 0.05
CLASSIFIER = *SMALL, "--task", "classify", "--fault", "open"


@pytest.fixture(autouse=True)
def files(cli):
    save_small("small.onnx")
    np.savez("x.npz", x=X)
    Path("mission.toml").write_text(EXAMPLE_MISSION.read_text())


def test_the_exit_status_is_0_only_on_a_pass_or_with_no_limit(cli):
    for number, (limit, verdict, status) in enumerate(
        [(16, "PASS", 0), (15.01, "NOT ENOUGH TRIALS", 1), (9, "FAIL", 1)]
    ):
        Path("mission.toml").write_text(EXAMPLE_MISSION.read_text().replace("16 FIT", f"{limit} FIT"))
        done = cli(*CLASSIFIER, "--mission", "mission.toml", "-o", number, "--json")
        assert (json.loads(done.out)["verdict"], done.status) == (verdict, status)
        assert done.out == Path(f"{number}/review.json").read_text()
    done = cli(*CLASSIFIER)
    assert (done.status, "No verdict. No mission was given." in done.out, "100% of" in done.err) == (0, True, True)
    assert "FIT</" not in Path("review/review.html").read_text()


def test_an_interrupted_review_resumes_to_the_same_bytes(cli, monkeypatch):
    command = *CLASSIFIER, "--mission", "mission.toml"
    cli(*command, "-o", "whole", "--workers", 1)

    def interrupt(steps, *_):
        if steps.done == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Steps, "within", interrupt)
        assert cli(*command, "-o", "broken").status == 130
    assert os.listdir("broken") == ["evidence"]
    monkeypatch.setattr("hwfault.campaigns.exhaustive._Sweeps.run", None)  # They are all stored.
    assert cli(*command, "-o", "broken", "--workers", 2).status == 0
    assert Path("broken/review.csv").read_bytes() == Path("whole/review.csv").read_bytes()


def test_nothing_of_the_users_is_replaced_unasked(cli):
    Path("out").mkdir()
    for name in "hardened.hwf", "notes.txt":
        Path("out", name).write_text("mine")
    refused = cli(*CLASSIFIER, "-o", "out")
    assert (refused.status, Path("out/hardened.hwf").read_text()) == (2, "mine")
    assert "holds hardened.hwf, not from this review" in refused.err
    assert cli(*CLASSIFIER, "-o", "out", "--overwrite").status == 0
    assert sorted(os.listdir("out")) == ["evidence", "notes.txt", "review.csv", "review.html", "review.json"]
    assert "not from this review" in cli(*CLASSIFIER, "-o", "out", "--seed", 1).err

    own = cli("review", "out/evidence/1/model.hwf", "--data", "x.npz", "-o", "out", "--overwrite")
    assert "would replace out/evidence/1/model.hwf, which it reads" in own.err
    Path("other/evidence/photos").mkdir(parents=True)
    assert "is not from a review" in cli(*CLASSIFIER, "-o", "other", "--overwrite").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--mission", "mission.toml"), "small: nothing is critical yet, so nothing can fail; give a tolerance"),
        (("--mission", "mission.toml", "--before-softmax"), "cannot go with --mission"),
        (("--precision", "fixed<10,4>"), "is the same hardware at fixed<10,4>"),
        (("--fault", "melt"), "'melt' is not a fault model"),
        (("--epsilon", 0.1), "is for a memory"),
        (tuple(each for n in range(11, 17) for each in ("--precision", f"fixed<{n},4>")), "from 1 to 6, not 7"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(cli, options, message):
    done = cli(*SMALL, *options)
    assert (done.status, Path("review").exists()) == (2, False)
    assert message in done.err


def test_precisions_side_by_side_and_a_useless_one_is_plain_to_see(cli, net):
    np.savez("x.npz", x=X, label=net.run_float(X).argmax(axis=1))
    done = cli(*CLASSIFIER, *(f"--precision=ap_fixed<{each}>" for each in ("3,1", "7,3", "14,4")), "--json")
    _, bad, coarse, good = json.loads(done.out)["designs"]
    assert (good["name"], good["fault_free"]["concerns"]) == ("small at ap_fixed<14,4>", [])
    assert bad["fault_free"]["float_score"] == {"accuracy": 1}
    first_page = Path("review/review.html").read_text().partition("</section>")[0]
    assert re.search(
        r"Even with no fault,</b> its accuracy of \S+ is no better than .*; \S+ words overflow", first_page
    )
    assert "warning: small at ap_fixed<3,1>: with no fault, its accuracy of" in done.err
    assert re.fullmatch(r"its accuracy is \S+, against 100% in float", coarse["fault_free"]["concerns"][0])
    assert not coarse["fault_free"]["defects"]


def test_a_failure_that_was_never_seen_is_a_bound(net):
    page = hw.review(net, X[:10], tolerance=100, mission=mission(1000), **QUICK).html()
    assert "under 25.89%<small>none seen" in page
    assert not re.search(r">\s*0(\.0+)?%?\s*<small", page)


def test_one_input_is_enough_to_run(net):
    assert hw.review(net, X[0], task="classify", mission=mission(100), **QUICK).designs[0].protection.after.met


def test_a_convolution_with_sampled_noise_replays(cli):
    save_graph("cnn.onnx", (2, 4, 4), node("Conv", "x", dyadic(2, 2, 3, 3)), node("Relu"), node("Flatten"))
    np.savez("x.npz", x=np.random.default_rng(0).random((20, 4, 4, 2)))
    options = "--precision", "fixed<12,6>", "--tolerance", 0.5, "--fault", "noise:deviation=0.5", "--channels", "last"
    done = cli("review", "cnn.onnx", "--data", "x.npz", *options, "--bits", 6, "--effort", 0.01, "--json")
    worst = json.loads(done.out)["designs"][0]["worst"]
    assert "--trial" in worst[-1]["replay"]
    for each, command in zip(worst, commands(Path("review/review.html").read_text(), "replay"), strict=True):
        assert json.loads(cli(*pasted(command)[1], "--json").out)["critical"] == each["critical"] > 0


def test_the_tutorial_ends_in_a_pass(cli):
    save_small("model.onnx")
    np.savez("test.npz", x=X, label=hw.load("model.onnx", "fixed<16,6>").run_float(X).argmax(axis=1))
    page, outcomes = (Path(__file__).parents[2] / "docs/tutorial.md").read_text(), []
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).replace("\\\n", "").splitlines():
        command, _, target = line.partition(" > ")
        done = cli(
            *pasted(command)[1],
            *["--effort", 0.02, "--bits", 6, "--fault", "open"] * command.startswith("hwfault review"),
        )
        outcomes.append(done.status)
        if target:  # The reader edits it. This limit leaves so small a model 0.005 FIT.
            Path(target).write_text(done.out.replace("16 FIT", "15.005 FIT"))
    assert outcomes == [0, 0, 0, 0, 1, 0, 0]
    assert json.loads(Path("hardened/review.json").read_text())["verdict"] == "PASS"
