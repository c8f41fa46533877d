import shutil
import subprocess

import pytest

import hwfault as hw
from tests.cli.conftest import cli  # noqa: F401
from tests.conftest import lacking


def _program(name):
    if not shutil.which(name):
        lacking(f"{name} (the Debian package of that name)")


@pytest.fixture
def icarus():
    _program("iverilog")


@pytest.fixture
def verilator():
    for name in "verilator", "make", "g++":
        _program(name)


@pytest.fixture
def yosys():
    _program("yosys")


@pytest.fixture
def agrees(icarus, tmp_path):
    """Exports a model, and requires every word to agree."""

    def check(model, x, simulator="icarus", **options):
        export = hw.export_rtl(model, x, tmp_path / "r t l", overwrite=True, **options)
        result = hw.cosim(tmp_path / "r t l", simulator=simulator)
        assert result.agrees, (result, result.first)
        assert result.words == export.runs * export.output.words
        assert result.fingerprint == model.fingerprint
        return result

    return check


@pytest.fixture
def lint(verilator, tmp_path):
    """Requires that Verilator has no warning at all about the design that `agrees` last exported."""

    def check():
        command = ["verilator", "--lint-only", "-Wall", "-y", ".", "hwfault_design.v"]
        done = subprocess.run(command, cwd=tmp_path / "r t l", capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")

    return check
