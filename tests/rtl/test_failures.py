"""The check can fail, and says why."""

import json
import os
import shutil
import tempfile

import pytest

import hwfault as hw
from tests.rtl.models import small_network

STAND_IN = """module hwfault_design (
    input wire clk, reset, in_valid, input wire [9:0] in_word, output reg out_valid = 0, output wire [9:0] out_word
);
    reg [7:0] late = 0;
    always @(posedge clk) late <= {late[6:0], in_valid};
    %s
endmodule
"""
TWO_WORDS = "always @(posedge clk) out_valid <= late[3] && late[4];"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    hw.export_rtl(*small_network(), folder := tmp_path_factory.mktemp("rtl"), inputs=6, faults=10)
    return folder


@pytest.fixture
def folder(exported, tmp_path, icarus):
    return shutil.copytree(exported, tmp_path / "my rtl")


def flip(path, word, bit):
    words = path.read_text().split()
    words[word] = f"{int(words[word], 16) ^ 1 << bit:03x}"
    path.write_text("\n".join(words))
    return words[word]


def test_agreement_leaves_the_folder_as_it_was(cli, folder):
    before = {each: each.stat().st_mtime_ns for each in folder.iterdir()}
    done = cli("cosim", folder)
    assert (done.status, done.out.splitlines()[-1]) == (0, "0 of 52 words differ.")
    assert {each: each.stat().st_mtime_ns for each in folder.iterdir()} == before


def test_one_altered_golden_bit(cli, folder):
    right, wrong = (folder / "outputs.mem").read_text().split()[9], flip(folder / "outputs.mem", 9, 0)
    done = cli("cosim", folder)
    assert done.status == 1
    assert f"word 1 of input 4 with no fault: expected {wrong}, simulated {right}" in done.out
    assert done.out.endswith("FAILED: 1 of 52 words differ.\n")


def test_a_difference_in_a_trial_names_its_faults_and_input(cli, folder):
    flip(folder / "trial_outputs.mem", 4 * 4 + 2, 9)
    done, export = cli("cosim", folder, "--json"), json.loads((folder / "export.json").read_text())
    result = json.loads(done.out)
    assert (done.status, result["agrees"], result["differing"]) == (1, False, 1)
    row = int((folder / "trial_inputs.mem").read_text().split()[9], 16)
    assert [result["first"][key] for key in ("trial", "faults", "input", "word")] == [4, export["trials"][4], row, 0]


def test_one_altered_weight(cli, folder):
    flip(folder / "l1_fc1_weight.mem", 0, 8)
    done = cli("cosim", folder, "--json")
    assert done.status == 1
    assert json.loads(done.out)["differing"] > 0


def test_an_altered_weight_fails_even_if_no_output_shows_it(cli, icarus, tmp_path):
    network, x = small_network()
    hw.export_rtl(hw.protect(network, {"fc1.weight": "secded"}), x, "rtl", inputs=3, faults=0, at="flip@fc2.bias[0]:3")
    flip(tmp_path / "rtl/l1_fc1_weight.mem", 0, 8)
    done = cli("cosim", "rtl")
    assert done.status == 1
    assert done.out.endswith(
        "l1_fc1_weight.mem: its words are not those that were exported\nFAILED: 0 of 10 words differ, but see above.\n"
    )


@pytest.mark.parametrize(
    ("name", "change", "problem"),
    [
        ("l1_fc1_weight.mem", None, "it is missing"),
        ("hwfault_cast.v", None, "it is missing"),
        ("l1_fc1_weight.mem", lambda text: text[:-4], "it holds 11 words, and must hold 12"),
        ("l3_fc2_bias.mem", lambda text: text + "000", "it holds 3 words, and must hold 2"),
        ("outputs.mem", lambda text: "", "it holds 0 words, and must hold 12"),
        ("outputs.mem", lambda text: "xxx" + text[3:], "word 0, 'xxx', is not a hexadecimal number of 10 bits"),
        ("inputs.mem", lambda text: "400" + text[3:], "word 0, '400', is not a hexadecimal number of 10 bits"),
    ],
)
def test_a_damaged_file(name, change, problem, cli, folder):
    if change:
        (folder / name).write_text(change((folder / name).read_text()))
    else:
        (folder / name).unlink()
    done = cli("cosim", folder)
    assert (done.status, done.out.splitlines()[-2:]) == (1, [f"{name}: {problem}", "FAILED: no words were compared."])


def test_files_that_a_windows_editor_saved_still_agree(folder):
    for path in folder.iterdir():
        note = "// checked\n" * (path.suffix == ".mem")
        text = path.read_text().upper() if note else path.read_text()
        path.write_text(note + text.rstrip(), "utf-8-sig", newline="\r\n")
    assert hw.cosim(folder).agrees


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"{TWO_WORDS} assign out_word = 10'bx;", "simulated xxx"),
        (TWO_WORDS, "simulated zzz"),
        ("initial out_valid = 1'bx;", "the testbench stopped in run 0: out_valid is x"),
        ("always @(posedge clk) out_valid <= late[3];", "the testbench stopped in run 1: out_valid is 1"),
        ("", "the testbench stopped in run 0: only 0 of 2 words came"),
        ("initial #30 $finish;", "the testbench ended before its verdict"),
        ("initial #30 forever late = ~late;", "vvp was stopped after 0.5 s without progress"),
        ("nonsense", "iverilog ended with status"),
    ],
)
def test_a_design_that_misbehaves(body, message, cli, folder):
    (folder / "hwfault_design.v").write_text(STAND_IN % body)
    done = cli("cosim", folder, *["--timeout", 0.5] * ("forever" in body))
    assert done.status == 1
    assert message in done.out


def test_a_testbench_that_leaves_runs_out(folder):
    sizes = folder / "hwfault_sizes.vh"
    sizes.write_text(sizes.read_text().replace(" TRIALS = 10", " TRIALS = 9"))
    assert hw.cosim(folder).problems == ("the testbench compared 48 words, and the export has 52",)


def test_an_interrupt_leaves_no_simulator_and_no_files(folder, tmp_path, monkeypatch):
    def interrupt(done, _total):
        if done:
            raise KeyboardInterrupt

    design = folder / "hwfault_design.v"
    design.write_text(design.read_text().replace("endmodule", "initial #400 forever #0;\nendmodule"))
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    killed, kill = [], os.killpg
    monkeypatch.setattr(os, "killpg", lambda group, signal: (killed.append(group), kill(group, signal)))
    with pytest.raises(KeyboardInterrupt):
        hw.cosim(folder, progress=interrupt)
    with pytest.raises(ProcessLookupError):
        kill(*killed, 0)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("options", "packages"), [([], "iverilog verilator make g++"), (["--simulator", "icarus"], "iverilog")]
)
def test_a_missing_simulator_gives_the_install_command(options, packages, cli, exported, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    done = cli("cosim", exported, *options)
    assert done.status == 2
    assert done.err.endswith(f"sudo apt-get install {packages}\n")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (None, "holds no export.json"),
        (lambda text: text[:100], "it is damaged; export the model again"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "it has format version 2"),
        (lambda text: text.replace('"inputs": 6', '"inputs": 5'), "it must list inputs.mem with 15 words"),
        (lambda text: text.replace('"hwfault_add.v"', '"../add.v"'), "other_files"),
    ],
)
def test_a_folder_that_is_no_export(change, message, cli, exported, tmp_path):
    if change:
        (tmp_path / "export.json").write_text(change((exported / "export.json").read_text()))
    done = cli("cosim", tmp_path)
    assert done.status == 2
    assert message in done.err
