import base64
import contextlib
import csv
import dataclasses
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import hwfault as hw
from hwfault.assets import EXAMPLE_MISSION
from hwfault.cli.app import main
from tests.conftest import lacking
from tests.support.reviews import QUICK, X, commands, mission, pasted, save_small

LAYER = "=cmd|<script>alert(1)</script>'\"$\\x^$ 層\x01" + "long" * 30
MODEL = "-<img src=x onerror=alert(1)> $\\y^$ 'モデル'.onnx"
FOLDER = "it's $HOME; here"


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """The folder of a review in which every name is hostile."""
    with contextlib.chdir(work := tmp_path_factory.mktemp("a folder")):
        save_small(MODEL, first=LAYER)
        np.savez("x.npz", x=X + 0.5)
        text = EXAMPLE_MISSION.read_text().replace("16 FIT", "15.001 FIT")
        Path("m.toml").write_text(text.replace("an example, not a measurement", "</td><script>alert(2)</script>"))
        options = "--data x.npz --input-offset=-0.5 --task classify --mission m.toml --bits 6 8 --effort 0.05"
        formats = "--precision", "ap_fixed<10,4>", "--precision", "ap_fixed<4,1>", "--fault", "stuck-node"
        with pytest.raises(SystemExit, match="1"):
            main(["review", f"./{MODEL}", *options.split(), *formats, "-o", FOLDER])
    return work / FOLDER


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text, self.links = set(), "", []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *(name for name, _ in attributes)}
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_names_stay_text_and_the_page_needs_nothing_else(hostile):
    page = Page((hostile / "review.html").read_text())
    assert not page.tags & {"script", "onerror", "link", "iframe"}
    assert not re.search(r"url\(|@import", page.text)
    assert all(each in page.text for each in (LAYER, MODEL[:-5], "</td><script>alert(2)</script>"))
    assert all(each.startswith("data:image/svg+xml;base64,") for each in page.links)
    pictures = [ElementTree.fromstring(base64.b64decode(each.partition(",")[2])) for each in page.links]
    assert len(pictures) == 1 + 2 * 5
    assert "$\\y^$ 'モデル' at ap_fixed<10,4>" in "".join(pictures[0].itertext())
    assert "longlong.weight" in "".join(pictures[1].itertext())

    with open(hostile / "review.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert not any(cell.startswith(("=", "-", "+", "@")) for row in rows for cell in row.values())
    assert f"'{LAYER}.weight" in {row["item"] for row in rows}


@pytest.mark.usefixtures("no_plots")
def test_the_commands_work_when_pasted(hostile, cli, monkeypatch):
    page, summary = (hostile / "review.html").read_text(), json.loads((hostile / "review.json").read_text())
    worst = [each for design in summary["designs"] for each in design["worst"]]
    assert any(LAYER in each["fault"] for each in worst)
    for each, command in zip(worst, commands(page, "replay"), strict=True):
        assert json.loads(cli(*pasted(command)[1], "--json").out)["critical"] == each["critical"]

    folder, arguments = pasted(*commands(page, "repeat"))
    monkeypatch.chdir(shutil.copytree(folder, "copy"))
    shutil.rmtree(FOLDER)
    assert cli(*arguments).status == 1
    assert Path(FOLDER, "review.csv").read_bytes() == (hostile / "review.csv").read_bytes()


def test_with_no_criterion_it_gives_error_sizes(tmp_path):
    net = hw.load(save_small(tmp_path / "m.onnx", outputs=1), "ap_fixed<10,4>")
    result = hw.review(net, X, targets=net.run_float(X) + 0.5, **QUICK)
    (design,) = result.summary()["designs"]
    largest = max(each.max() for each in hw.exhaustive(net, X).max_error.values())
    assert design["outcomes"][0]["max_error"] == design["worst"][0]["max_error"] == largest
    assert design["fault_free"]["float_score"] == {"mse": pytest.approx(0.25)}
    assert f"{largest:.3g}<small>largest error" in result.html()


@pytest.mark.usefixtures("no_plots")
def test_page_one_prints_on_one_page_in_chromium(hostile, tmp_path):
    browser, reader = shutil.which("chromium"), shutil.which("pdftotext")
    if not (browser and reader):
        lacking("chromium and pdftotext")
    # The fullest page one: designs with long names, each with a plan, a long verdict and warnings.
    net = hw.load(save_small(tmp_path / "m.onnx"), "ap_fixed<4,1>")
    harsh = mission(1.2e8, upset_rate="1e6 FIT/bit")
    one = hw.review(net, X, task="classify", mission=harsh, bits=6, effort=0.05)
    (design,) = one.designs
    assert all((design.fault_free["concerns"], design.fault_free["defects"], design.rates.warnings))
    longest = (
        "At most 17 FIT, against a limit of 16 FIT (an MTBF of 7,130 years). At the shares seen, about 24,000,000 "
    )
    longest += "inputs and 95,904 sampled bits could show a pass: give more data and raise the effort."
    design = dataclasses.replace(design, verdict=design.verdict._replace(status="NOT ENOUGH TRIALS", reason=longest))
    sources = [(hostile / "review.html").read_text()]
    for count in 1, 2, 3, 4, 6:
        sources.append(dataclasses.replace(one, designs=(dataclasses.replace(design, name=LAYER),) * count).html())
    firsts = [re.search('<section class="sheet first.*?</section>', each, re.DOTALL)[0] for each in sources]
    papers = "@page a4 { size: A4 } @page letter { size: letter } .a4 { page: a4 } .letter { page: letter }"
    body = "".join(f'<div class="{paper}">{"".join(firsts)}</div>' for paper in ("a4", "letter"))
    (tmp_path / "p.html").write_text(
        sources[0].replace("</style>", papers + "</style>").replace("<body>", "<body>" + body)
    )

    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync no-pdf-header-footer" + " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    places = f"--user-data-dir={tmp_path / 'profile'}", f"--print-to-pdf={tmp_path / 'p.pdf'}"
    command = [browser, *(f"--{each}" for each in flags.split()), *places, (tmp_path / "p.html").as_uri()]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    pages = subprocess.check_output([reader, tmp_path / "p.pdf", "-"], text=True).split("\f")
    for number, page in enumerate(pages[: 2 * len(firsts) + 1]):
        assert all(
            each in " ".join(page.split()) for each in ("Critical:", "Failure rates", "permanent damage", "the end")
        ), number
    assert "log2 of the magnitude" in "".join(pages)  # The plots were shown.
