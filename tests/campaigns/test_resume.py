"""Work is never lost or mixed, and results do not depend on how it was run."""

import os
import resource
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from distributed import Client, LocalCluster

import hwfault as hw
from hwfault.assets import DIGITS_CLASSIFIER
from hwfault.cli.app import main
from hwfault.results.store import STORE, Store
from tests.support.golden import GOLDEN

SAMPLED = {
    "fault": ["flip", "stuck-node:rate_factor=100"],
    "rate": [1e-4, 1e-3],
    "trials": 1500,
    "seed": 5,
    "tolerance": 0.3,
}
LIMIT = 0
ARGUMENTS = ["campaign", DIGITS_CLASSIFIER, "--precision", "ap_fixed<12,6>"]
# The command line in a process of its own, which saves so early that a short campaign can be cut.
EAGER = "from hwfault.results import store; store.SECONDS_BETWEEN_SAVES = 0; from hwfault.cli.app import main; main()"
PROCESS = [sys.executable, "-c", EAGER]


@pytest.fixture(params=["sampled", "exhaustive"])
def campaign(request, digits, monkeypatch):
    """Runs into a folder, and returns the progress that was reported."""
    monkeypatch.setattr("fpga_models.network.sweep.plan.BATCH_CYCLES", 3e6)

    def run(folder, watch=lambda done, total: None, **more):
        seen = []
        function, settings = (
            (hw.monte_carlo, SAMPLED) if request.param == "sampled" else (hw.exhaustive, {"tolerance": 0.3})
        )
        function(*digits[:2], output=folder, progress=lambda *now: (seen.append(now), watch(*now)), **settings | more)
        return seen

    return run


def rows(folder):
    return (folder / "results.csv").read_bytes()


def interrupt(done, total):
    if done > total / 2:
        raise KeyboardInterrupt


def test_ctrl_c_keeps_the_work_and_threads_change_nothing(campaign, tmp_path):
    campaign(tmp_path / "one", workers=1)
    with pytest.raises(KeyboardInterrupt):
        campaign(tmp_path / "two", interrupt, workers=2)
    with ThreadPoolExecutor(3) as own:
        (done, total), *_ = campaign(tmp_path / "two", executor=own)
    assert done > total / 2
    assert rows(tmp_path / "one") == rows(tmp_path / "two")
    assert campaign(tmp_path / "two") == []


def test_the_reader_gives_what_the_run_gave(campaign, tmp_path):
    campaign(tmp_path / "run")
    hw.read_results(tmp_path / "run").save(tmp_path / "copy")
    for name in "results.csv", "summary.json":
        assert (tmp_path / "run" / name).read_bytes() == (tmp_path / "copy" / name).read_bytes()


def test_unfinished_work_in_other_batches_is_not_mixed_in(digits, tmp_path, monkeypatch):
    monkeypatch.setattr("fpga_models.network.sweep.plan.BATCH_CYCLES", 3e6)
    with pytest.raises(KeyboardInterrupt):
        hw.exhaustive(*digits[:2], output=tmp_path / "a", progress=interrupt)
    with pytest.raises(hw.InputError, match="unfinished"):
        hw.read_results(tmp_path / "a")
    monkeypatch.undo()
    for name in "ab":
        hw.exhaustive(*digits[:2], output=tmp_path / name)
    assert rows(tmp_path / "a") == rows(tmp_path / "b")


@pytest.mark.parametrize(
    "settings", [SAMPLED, {"seed": 1, "tolerance": 0.3}, {"fault": "flip:transient", "rate": 1e-6}]
)
def test_more_trials_extend_and_fewer_lose_nothing(settings, digits, tmp_path, monkeypatch):
    monkeypatch.setattr("hwfault.results.trials.SPREAD_TRIALS", 64)
    first_done = {}
    for folder, trials in ("whole", 700), ("grown", 301), ("grown", 700), ("grown", 10), ("grown", 700):
        seen = []
        hw.monte_carlo(
            *digits[:2],
            output=tmp_path / folder,
            progress=lambda *now, to=seen: to.append(now),
            **settings | {"trials": trials},
        )
        first_done[folder, trials, len(first_done)] = seen and seen[0][0]
    *_, extended, fewer, again = first_done.values()
    assert (extended > 301, fewer, again) == (True, [], [])
    assert rows(tmp_path / "whole") == rows(tmp_path / "grown")


@pytest.mark.parametrize(
    "change", [{"seed": 6}, {"rate": [1e-4]}, {"fault": "flip"}, {"sites": ["fc1.*"]}, {"tolerance": 0.2}]
)
def test_a_different_campaign_is_kept_out(change, digits, tmp_path):
    hw.monte_carlo(*digits[:2], output=tmp_path, **SAMPLED | {"trials": 5})
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for network, x, settings in (
        (*digits[:2], change),
        (digits[0], digits[1][1:], {}),
        (digits[0].before_softmax(), digits[1], {}),
    ):
        with pytest.raises(hw.InputError, match="from a different campaign"):
            hw.monte_carlo(network, x, output=tmp_path, **SAMPLED | settings)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_of_two_campaigns_that_start_together_one_is_refused(tmp_path):
    first, second = (Store(tmp_path / STORE, create=True) for _ in range(2))
    first.describe({"key": "a"})
    with pytest.raises(hw.InputError, match="a different campaign has just started"):
        second.describe({"key": "b"})
    assert second.description() == {"key": "a"}


@pytest.mark.parametrize("kind", ["sampled", "exhaustive"])
def test_stores_of_format_version_1_open_whole(kind, tmp_path):
    shutil.copy(GOLDEN / "stores" / f"1-{kind}.sqlite", tmp_path / STORE)
    hw.read_results(tmp_path).save(tmp_path)
    assert rows(tmp_path) == (GOLDEN / "stores" / f"1-{kind}.csv").read_bytes()


def test_a_criterion_is_known_by_its_code_and_its_values(digits, tmp_path):
    def run(limit):
        hw.monte_carlo(*digits[:2], trials=5, output=tmp_path, criterion=lambda a, b: abs(a - b).max(axis=1) > limit)

    run(0.1)
    run(0.1)
    with pytest.raises(hw.InputError, match="from a different campaign"):
        run(0.2)


def by_global(clean, faulty):
    return np.array([abs(a - b).max() > LIMIT for a, b in zip(clean, faulty, strict=True)])


def by_environment(clean, faulty):
    return abs(clean - faulty).max(axis=1) > float(os.getenv("LIMIT"))


@pytest.mark.parametrize("criterion", [by_global, by_environment])
def test_a_criterion_whose_hidden_limit_changes_is_another_one(criterion, digits, tmp_path, monkeypatch):
    def run(limit, **more):
        monkeypatch.setitem(globals(), "LIMIT", limit)
        monkeypatch.setenv("LIMIT", str(limit))
        return hw.exhaustive(*digits[:2], sites="fc3.bias", criterion=criterion, output=tmp_path, **more).summary()[
            "total"
        ]

    first = run(0.9)
    assert run(0.9) == first
    with pytest.raises(hw.InputError, match="from a different campaign"):
        run(0.01)
    assert run(0.01, overwrite=True)["critical"] > first["critical"]


def test_trials_that_no_longer_come_out_the_same_are_not_extended(digits, tmp_path, monkeypatch):
    hw.monte_carlo(*digits[:2], output=tmp_path, **SAMPLED | {"trials": 50})
    monkeypatch.setattr(np.random, "default_rng", lambda seed: np.random.Generator(np.random.Philox(seed)))
    with pytest.raises(hw.InputError, match="no longer come out the same"):
        hw.monte_carlo(*digits[:2], output=tmp_path, **SAMPLED)


@pytest.mark.parametrize("damage", ["header", "truncated", "one bit", "newer"])
def test_a_damaged_store_is_named_and_left_alone(damage, campaign, tmp_path):
    campaign(tmp_path)
    path, exported = tmp_path / STORE, rows(tmp_path)
    with closing(sqlite3.connect(path)) as db:
        (sample,) = db.execute("SELECT substr(data, 200, 300) FROM chunks WHERE part = 1").fetchone()
        db.execute("PRAGMA user_version = 2" if damage == "newer" else "SELECT 1")
    data = bytearray(path.read_bytes())
    data[data.index(sample[:150]) + 70 if damage == "one bit" else 3] ^= damage in ("header", "one bit")
    path.write_bytes(data[: len(data) // 2] if damage == "truncated" else data)
    damaged = path.read_bytes()
    for attempt in lambda: campaign(tmp_path), lambda: hw.read_results(tmp_path).summary():
        with pytest.raises(hw.InputError, match="from a newer hwfault" if damage == "newer" else "is damaged"):
            attempt()
    assert (rows(tmp_path), path.read_bytes()) == (exported, damaged)


def saved_work(folder):
    try:
        with closing(sqlite3.connect(f"file:{folder / STORE}?mode=ro", uri=True)) as db:
            return db.execute("SELECT total(count) FROM chunks WHERE part >= 0").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


@pytest.mark.parametrize(
    ("kind", "stop"), [("sampled", signal.SIGKILL), ("exhaustive", signal.SIGKILL), ("sampled", signal.SIGINT)]
)
def test_the_same_command_resumes_after_a_signal(kind, stop, tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((2500, 64), np.float32))
    options = ["--exhaustive"] if kind == "exhaustive" else ["--rate", "1e-4", "1e-3", "--trials", "1000"]
    command = [*ARGUMENTS, "--data", tmp_path / "x.npy", *options, "-o"]
    # A shell's background job ignores Ctrl-C, and passes that on to its children.
    heeding = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), "stderr": subprocess.PIPE}
    with subprocess.Popen([*PROCESS, *command, tmp_path / "cut", "--workers", "1"], text=True, **heeding) as process:
        while not saved_work(tmp_path / "cut") and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, (tmp_path / "cut/results.csv").exists()) == (
        130 if stop == signal.SIGINT else -stop,
        False,
    )
    assert saved_work(tmp_path / "cut")
    for name in "cut", "whole":
        main(list(map(str, [*command, tmp_path / name])))
    assert rows(tmp_path / "cut") == rows(tmp_path / "whole")


def test_a_full_disk_is_named_and_the_saved_trials_stay(tmp_path):
    command = list(map(str, [*ARGUMENTS, "--data", "digits", "--sites", "fc3.bias", "-o", tmp_path, "--trials"]))
    main([*command, "100"])
    room = (tmp_path / STORE).stat().st_size + 20_000

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    full = subprocess.run([*PROCESS, *command, "30000"], capture_output=True, text=True, preexec_fn=fill_disk)
    assert (full.returncode, "disk full" in full.stderr, "Traceback" in full.stderr) == (2, True, False)
    kept = hw.read_results(tmp_path)
    assert (kept.finished, kept.points[0].trials >= 100) == (False, True)
    main([*command, "30000"])
    assert hw.read_results(tmp_path).points[0].trials == 30_000


@pytest.fixture(scope="module")
def cluster():
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
        "silence_logs": 50,
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


def test_dask_gives_the_same_bytes_with_a_worker_killed_midway(campaign, cluster, tmp_path, monkeypatch):
    cluster.wait_for_workers(2)
    victims, sent = list(cluster.run(os.getpid).values())[:1], []

    def kill_one(done, total):
        if done > total / 4 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    monkeypatch.setattr(hw.Network, "__getstate__", lambda self: sent.append("model") or vars(self), raising=False)
    monkeypatch.setattr(
        "fpga_models.network.program.Linked.__getstate__", lambda self: sent.append(self) or vars(self), raising=False
    )
    campaign(tmp_path / "threads")
    jobs = campaign(tmp_path / "dask", kill_one, executor=cluster.scheduler.address)
    assert (victims, rows(tmp_path / "dask")) == ([], rows(tmp_path / "threads"))
    assert 0 < len(sent) == len(set(sent)) < len(jobs)  # Each part of the model was serialised once.


def test_a_dask_client_is_left_open_and_clean(digits, cluster):
    ours, theirs = (hw.monte_carlo(*digits[:2], margin=0.02, executor=each) for each in (None, cluster))
    assert ours.points == theirs.points
    assert not any(
        "hwfault" in name
        for names in cluster.run(lambda dask_worker: list(dask_worker.plugins)).values()
        for name in names
    )


def test_an_unreachable_scheduler_is_named_and_the_saved_trials_stay(digits, tmp_path, monkeypatch):
    monkeypatch.setattr("hwfault.execution.cluster.CONNECT_SECONDS", 0.5)
    hw.monte_carlo(*digits[:2], trials=100, output=tmp_path)
    with socket.socket() as silent:  # our own port, which nothing listens on
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(hw.InputError, match=r"the Dask scheduler tcp://127\.0\.0\.1:\d+ cannot be reached"):
            hw.monte_carlo(
                *digits[:2], trials=200, output=tmp_path, executor=f"tcp://127.0.0.1:{silent.getsockname()[1]}"
            )
    assert hw.read_results(tmp_path).points[0].trials == 100
