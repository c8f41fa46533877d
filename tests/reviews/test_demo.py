import json
import signal
import subprocess
from pathlib import Path

import pytest

from hwfault.reviews import head_start
from tests.support.reviews import commands, pasted


@pytest.mark.usefixtures("no_plots")
def test_the_demo_shows_what_injection_gains(cli):
    done = cli("demo", "-o", "out", "--json")
    plain, injected, memory = designs = json.loads(done.out)["designs"]
    assert (done.status, [each["verdict"]["status"] for each in designs]) == (0, ["FAIL", "PASS", "NOT ENOUGH TRIALS"])
    assert not any(each["fault_free"]["concerns"] for each in designs)
    assert plain["flips"]["exhaustive"]
    for before, after in zip(plain["outcomes"], injected["outcomes"], strict=True):
        assert after["shares"]["critical"]["value"] < 0.7 * before["shares"]["critical"]["value"]
    assert sorted(each.name for each in Path("out").glob("hardened*")) == ["hardened-1.hwf", "hardened-3.hwf"]

    replays = commands(Path("out/review.html").read_text(), "replay")[-len(memory["worst"]) :]
    for place in 0, -2:  # a sampled bit, and a sampled trial
        replayed = json.loads(cli(*pasted(replays[place])[1], "--json").out)
        assert replayed["critical"] == memory["worst"][place]["critical"] > 0

    Path("out/plain.hwf").write_text("mine")
    refused = cli("demo", "-o", "out")
    assert (refused.status, Path("out/plain.hwf").read_text()) == (2, "mine")
    assert "out/plain.hwf is not the demo's own" in refused.err


def test_the_second_compiler_ends_on_ctrl_c_and_needs_a_cache(tmp_path, monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *args, **kw: started.append(start(*args, **kw)) or started[-1])
    for folder, statuses in (None, []), (tmp_path, [-signal.SIGKILL]):
        monkeypatch.setattr(head_start, "cache_folder", lambda folder=folder: folder)
        with pytest.raises(KeyboardInterrupt), head_start.compiling_ahead():
            raise KeyboardInterrupt
        assert [each.returncode for each in started] == statuses
