"""Small designs and missions for the tests of reviews, and a shell to paste commands into."""

import html
import os
import re
import subprocess

import numpy as np

from tests.support.onnx_files import dense, save_chain

X = np.random.default_rng(0).uniform(-1, 1, (120, 4))
QUICK = {"fault": [], "bits": 6, "effort": 0.05}


def save_small(path, first="fc1", outputs=3):
    """4-6-3, with no softmax: 51 parameters."""
    rng = np.random.default_rng(1)
    layers = [
        dense(first, rng.uniform(-1, 1, (6, 4)), rng.uniform(-0.2, 0.2, 6)),
        {"kind": "Relu", "name": "relu"},
        dense("fc2", rng.uniform(-1, 1, (outputs, 6)), rng.uniform(-0.2, 0.2, outputs)),
    ]
    return save_chain(path, 4, layers)


def mission(limit=None, configuration=None, **memory):
    """A bit is upset at 1 FIT, and read 10 times between scrubs."""
    ram = {"holds": ["*"], "upset_rate": "1 FIT/bit", "source": "a test", "scrub_period": "2 h"} | memory
    tables = {"mission": {"duration": "1000 h", "devices": 5, "inference_rate": "5 /h"}, "memory": {"ram": ram}}
    if configuration:
        fixed = {"size": f"{configuration} bits", "used": "100 %", "upset_rate": "1 FIT/bit"}
        tables["configuration"] = fixed | {"source": "a test", "scrub_period": "1 s"}
    return tables | ({"limit": {"failure_rate": f"{limit} FIT"}} if limit else {})


def commands(page, kind):
    """The text of a page's "replay" or "repeat" commands."""
    return [html.unescape(each) for each in re.findall(f'<pre class="{kind}">(.*?)</pre>', page, re.DOTALL)]


def pasted(command):
    """The folder and the arguments that hwfault gets when `command` is pasted into a shell."""
    script = 'hwfault() { printf "%s\\0" "$PWD" "$@"; }\n' + command
    folder, *arguments, _ = map(os.fsdecode, subprocess.check_output(["sh", "-c", script]).split(b"\0"))
    return folder, arguments
