import dataclasses
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import hwfault as hw
from hwfault.rtl import netlist
from tests.rtl.conftest import icarus  # noqa: F401
from tests.support.onnx_files import dyadic, node, save_graph
from tests.support.reviews import QUICK, X, commands, mission, pasted, save_small

pytestmark = pytest.mark.usefixtures("no_plots")
OPTIONS = "--data", "x.npz", "--task", "classify", "--fault", "open", "--bits", 6, "--effort", 0.05, "--rtl"
SMALL = "review", "small.onnx", "--precision", "ap_fixed<10,4>", *OPTIONS


@pytest.fixture(autouse=True)
def files(cli):
    save_small("small.onnx")
    np.savez("x.npz", x=X)


@pytest.mark.usefixtures("icarus")
def test_the_check_can_be_rerun_and_a_wrong_design_fails_it(cli, monkeypatch):
    done = cli(*SMALL)
    page = Path("review/review.html").read_text()
    assert (done.status, "change an output: 0 of 180 words differ" in done.out) == (0, True)
    assert re.search("agrees.*180 words, Icarus", page)
    assert "--rtl" in pasted(*commands(page, "repeat"))[1]
    assert "0 of 180 words differ" in cli(*pasted(*commands(page, "cosim"))[1]).out

    # The stored campaigns are resumed, but not the agreement.
    monkeypatch.setattr(netlist, "LIBRARY", Path(shutil.copytree(netlist.LIBRARY, "library")))
    relu = Path("library/hwfault_relu.v")
    relu.write_text(relu.read_text().replace("x <= in_word", "x <= ~in_word"))
    done = cli(*SMALL, "--json")
    assert (done.status, json.loads(done.out)["verdict"]) == (1, "FAIL")
    assert re.search(r"DISAGREES.*of 180 words.*The first is word", Path("review/review.html").read_text(), re.DOTALL)


def test_what_cannot_be_checked_is_refused_before_an_old_review_goes(cli, net, monkeypatch):
    Path("review").mkdir()
    Path("review/review.html").write_text("old")
    hw.save(hw.protect(net, {"fc1": "nodes"}), "nodes.hwf")
    save_graph("cnn.onnx", (1, 2, 2), node("Conv", "x", dyadic(2, 1, 2, 2)), node("Flatten"))
    np.savez("images.npz", x=X.reshape(-1, 1, 2, 2))
    monkeypatch.setenv("PATH", "")
    for arguments, message in (
        (SMALL, "sudo apt-get install iverilog"),
        (("review", "nodes.hwf", *OPTIONS), "no Verilog for TMR of the nodes of 'fc1'; leave out --rtl"),
        (("review", "cnn.onnx", "--data", "images.npz", "--rtl"), "have Verilog, so not 'n0' (Conv)"),
    ):
        done = cli(*arguments, "--overwrite")
        assert (done.status, Path("review/review.html").read_text()) == (2, "old")
        assert message in done.err


@pytest.mark.usefixtures("icarus")
def test_one_run_that_disagrees_prevents_a_pass(net):
    hw.export_rtl(net, X, "rtl", inputs=2, faults=2)
    bad = dataclasses.replace(good := hw.cosim("rtl"), differing=7)
    for runs, verdict in (good, "PASS"), ([bad, good], "FAIL"):
        assert hw.review(net, X, task="classify", mission=mission(1000), rtl=runs, **QUICK).verdict == verdict
    with pytest.raises(hw.InputError, match="another model"):
        hw.review(hw.protect(net, {"fc1.bias": "tmr"}), X, rtl=good)
    with pytest.raises(hw.InputError, match="rtl takes True, or"):
        hw.review(net, X, rtl="rtl")


@pytest.mark.usefixtures("icarus")
def test_page_one_claims_only_one_cluster_of_a_memory():
    memory = hw.AssociativeMemory.generate(neurons=20, cluster_size=10, message_bits=4, ones=2, layers=1)
    page = hw.review(memory, memory.queries(2), rtl=True, **QUICK | {"effort": 0.001}).html()
    assert "one cluster agrees<small>of 2; whole recalls not checked" in page.partition("</section>")[0]
