"""Every command with its defaults, as a whole process, on the digits classifier."""

import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import hwfault as hw
from bench.timing import timed
from hwfault.assets import DIGITS_CLASSIFIER, EXAMPLE_MISSION

_SIZES = 10, 1_800, 18_000
_MODEL, _DATA = f"{shlex.quote(str(DIGITS_CLASSIFIER))} --precision fixed<16,7>", "--data data.npz"
_MISSION = f"--mission {shlex.quote(str(EXAMPLE_MISSION))}"
# Later commands read what earlier ones wrote.
_COMMANDS = {
    "--help": "",
    "inspect": _MODEL,
    "run": f"{_MODEL} {_DATA} -o y.npz",
    "profile": f"{_MODEL} {_DATA} -o ranges.png",
    "campaign --exhaustive": f"{_MODEL} {_DATA} -o every",
    "campaign --rate 1e-4 1e-3": f"{_DATA} {_MODEL} -o rates",
    "show": "every",
    "replay": "every --at flip@fc1.weight[3,11]:14",
    "sweep": f"{shlex.quote(str(DIGITS_CLASSIFIER))} {_DATA} -o sweep",
    "search": f"{shlex.quote(str(DIGITS_CLASSIFIER))} {_DATA} -o formats",
    "harden": f"{_MODEL} {_DATA} {_MISSION} -o hardened.hwf",
    "train": f"{_DATA} -o trained.hwf",
    "export": f"{_MODEL} {_DATA} -o rtl",
    "cosim": "rtl",
    "review": f"{_MODEL} {_DATA} {_MISSION} -o review",
    "memory build": "-o memory.hwf",
    "memory recall": "memory.hwf --epsilon 0.125 --pattern-noise 0.4 --queries QUERIES",
    "demo": "-o demo",
}


def _run(name: str, folder: Path, size: int, environment: dict[str, str]) -> str:
    arguments = shlex.split(f"{name} {_COMMANDS[name]}".replace("QUERIES", str(size)))
    command, whole = [sys.executable, "-m", "hwfault", *arguments], os.environ | environment
    seconds, done = timed(lambda: subprocess.run(command, cwd=folder, env=whole, capture_output=True, text=True))
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:  # 1 is a verdict.
        raise RuntimeError(f"{name}: {done.stderr}")
    return f"{seconds:.1f}"


def _folder(parent: str, name: str, size: int) -> Path:
    x, labels = hw.load_data("digits")
    rows = np.random.default_rng(0).integers(len(x), size=size)
    (folder := Path(parent, name)).mkdir()
    np.savez(folder / "data.npz", x=x[rows], label=np.asarray(labels)[rows])
    return folder


def measure_commands(*, first_runs: bool) -> tuple[list[str], list[dict[str, str]]]:
    """Headings, and for each size, seconds by command."""
    with tempfile.TemporaryDirectory() as scratch:
        folders = {size: _folder(scratch, str(size), size) for size in _SIZES}
        columns = [
            {
                f"`{name}`": _run(name, folder, size, {})
                for name in _COMMANDS
                if size == _SIZES[0] or name not in ("--help", "inspect", "cosim", "demo")
            }
            for size, folder in folders.items()
        ]
        headings = ["Command", *(f"{size:,} inputs" for size in _SIZES)]
        if not first_runs:
            return headings, columns

        def first_run(name: str) -> tuple[str, str]:
            writes = "-o" in _COMMANDS[name].split()
            folder = _folder(scratch, name, _SIZES[0]) if writes else folders[_SIZES[0]]
            return f"`{name}`", _run(name, folder, _SIZES[0], {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=scratch)})

        with ThreadPoolExecutor(2) as pool:  # Compiling takes one core, but the demo's takes two.
            cold = dict(pool.map(first_run, [name for name in _COMMANDS if name != "demo"]))
        return [*headings, "First run"], [*columns, cold | dict([first_run("demo")])]
