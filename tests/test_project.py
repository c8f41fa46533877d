import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np

import hwfault as hw
from hwfault.assets import DIGITS_CLASSIFIER

ROOT = Path(__file__).parents[1]


def libraries_of(package):
    imported = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported |= {(getattr(node, "module", None) or each.name).split(".")[0] for each in node.names}
    return imported - set(sys.stdlib_module_names) - {package}


def test_the_hardware_package_needs_only_numpy_and_numba():
    # fxpmath is imported only to hand a result to it.
    assert libraries_of("fpga_models") == {"numpy", "numba", "llvmlite", "fxpmath"}


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {re.match(r"\w+", each)[0] for each in project["dependencies"]}
    also_brought = {"yaml": "pyyaml", "google": "onnx", "markupsafe": "jinja2", "pydantic_core": "pydantic"}
    imported = {also_brought.get(name, name) for name in libraries_of("hwfault")}
    assert imported - declared == {"fpga_models", "distributed"}  # the extra `dask`


def test_editing_a_helper_never_leaves_a_stale_kernel(tmp_path):
    shutil.copytree(ROOT / "fpga_models", tmp_path / "fpga_models", ignore=shutil.ignore_patterns("__pycache__"))
    script = "from fpga_models.arithmetic.format import Format; print(Format(4, 4, overflow='SAT').quantize(9.0))"

    def result(**environment):
        command = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, text=True, env=os.environ | environment).strip()

    assert result() == "7"
    cast = tmp_path / "fpga_models/arithmetic/cast.py"
    cast.write_text(cast.read_text().replace("maximum(value, low), high)", "maximum(value, low), high - 1)"))
    assert result() == "6"

    # With nowhere to cache, it still runs.
    shutil.rmtree(tmp_path / "fpga_models/__pycache__", ignore_errors=True)
    (tmp_path / "fpga_models/__pycache__").touch()
    assert result(NUMBA_CACHE_DIR=str(cast / "no"), XDG_CACHE_HOME=str(cast / "no")) == "6"


def test_the_training_script_makes_the_demo_model(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/train_digits.py", tmp_path / "m.onnx"], check=True)
    x = hw.load_data("digits").x
    fresh, shipped = (hw.load(path, "fixed<16,7>").run_float(x) for path in (tmp_path / "m.onnx", DIGITS_CLASSIFIER))
    assert np.mean(fresh.argmax(axis=1) == shipped.argmax(axis=1)) > 0.99
