import json
from pathlib import Path

import numpy as np
import pytest

import hwfault as hw
from hwfault.assets import DIGITS_CLASSIFIER
from tests.memory.test_making import curved_patterns, whole_matrix

SMALL = "--neurons", 60, "--cluster-size", 20, "--message-bits", 6, "--ones", 3


@pytest.fixture
def memory(cli):
    assert "2^6 messages" in cli("memory", "build", *SMALL, "-o", "m.hwf").out
    return hw.load("m.hwf")


def test_recall_gives_what_python_gives_from_drawn_or_given_queries(cli, memory):
    done = cli(
        "memory", "recall", "m.hwf", "--epsilon", 0.2, "--pattern-noise", 0.3, "--seed", 4, "-o", "y.npz", "--json"
    )
    queries = memory.queries(200, epsilon=0.2, seed=4)
    expected = memory.recall(queries, pattern_noise=0.3)
    assert json.loads(done.out)["per"] == expected.rates().per._asdict()
    assert (np.load("y.npz")["y"] == expected.states).all()
    np.savetxt("q.csv", queries.x, fmt="%d", delimiter=",")
    plain = cli("run", "m.hwf", "--data", "q.csv", "-o", "z.npz")
    assert "PER" not in plain.out
    assert (np.load("z.npz")["y"] == memory.recall(queries.x).states).all()
    assert "which no hardware could test" in cli("memory", "recall", "m.hwf", "--accept", "oracle").out
    assert "fewer are violated" in cli("memory", "recall", "m.hwf", "--schedule", "guarded", "--errors", 2).out


def test_memories_from_patterns_clusters_a_matrix_and_curved_data(cli, memory):
    np.save("patterns.npy", memory.queries(300, epsilon=0).x)
    np.save("matrix.npy", whole_matrix(memory))
    np.savez(
        "clusters.npz", members=memory.design.members, weights=memory.design.weights, generator=memory.design.generator
    )
    np.save("curved.npy", curved_patterns(0))
    for number, making in enumerate(
        [
            ["learn", "--data", "patterns.npy", "--precision", "ap_fixed<16,2,AP_RND>"],
            ["build", "--from", "matrix.npy", "--data", "patterns.npy"],
            ["build", "--from", "clusters.npz"],
            ["learn", "--data", "curved.npy", "--nonlinear", "--training-steps", 1],
        ]
    ):
        assert cli("memory", *making, "-o", f"{number}.hwf").status == 0
        assert json.loads(cli("memory", "recall", f"{number}.hwf", "--errors", 1, "--json").out)["per"]["value"] < 0.1
    np.save("images.npy", np.random.default_rng(0).integers(256, size=(50, 16, 16)))
    assert "expect no errors to be corrected" in cli("memory", "learn", "--data", "images.npy", "-o", "i.hwf").err


def test_analyse_labels_its_estimates_and_is_stored(cli, memory):
    options = (
        "--epsilon",
        0.1,
        0.3,
        "--pattern-noise",
        0,
        0.4,
        "--trials",
        50,
        "--cluster-trials",
        5,
        "--stopping-epsilon",
        0.3,
    )
    done = cli("memory", "analyse", "m.hwf", *options, "-o", "out")
    assert "estimates, not bounds" in done.out
    assert cli("show", "out").out == done.out
    result = hw.read_results("out")
    assert result.points[3]["per"] == memory.rates(50, epsilon=0.3, pattern_noise=0.4).per._asdict()
    assert len(Path("out/results.csv").read_text().splitlines()) == 5
    startup = json.loads(cli("memory", "analyse", "m.hwf", "--startup", "--pattern-noise", 0, 0.3, "--json").out)[
        "points"
    ]
    assert [each["per"]["value"] > 0 for each in startup] == [False, True]


def test_a_campaign_needs_no_data_and_replays(cli, memory):
    options = (
        "--fault",
        "sign-flip",
        "--fault",
        "open",
        "--rate",
        0.01,
        "--trials",
        8,
        "--pattern-noise",
        0.3,
        "--queries",
        20,
    )
    done = cli("campaign", "m.hwf", *options, "--require", "per<=0.5", "--seed", 2, "-o", "out")
    assert "Accepted when" in done.out
    tuned = memory.with_settings(pattern_noise=0.3)
    expected = hw.monte_carlo(
        tuned, tuned.queries(20, seed=2), fault=["sign-flip", "open"], rate=0.01, trials=8, seed=2, require="per<=0.5"
    )
    assert hw.read_results("out").points == expected.points
    assert "constraint.weight[" in cli("replay", "out", "--trial", 0).out
    assert cli("campaign", "m.hwf", "--fault", "stuck-node", "--exhaustive", "--queries", 5, "-o", "every").status == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["memory", "recall", DIGITS_CLASSIFIER], "is not a memory"),
        (["memory", "recall", "m.hwf", "--data", "digits"], "a row of 60 symbols"),
        (["memory", "recall", "m.hwf", "--epsilon", 0.1, "--errors", 1], "not both"),
        (["memory", "build", "-o", "m.hwf"], "exists"),
        (["memory", "build", "--margin", 1, "-o", "n.hwf"], "--margin belongs to your own constraints"),
        (["memory", "learn", "--data", "sinc", "-o", "n.hwf"], "whole numbers"),
        (["memory", "learn", "--data", "sinc", "--hidden", 4, "-o", "n.hwf"], "--hidden needs --nonlinear"),
        (["train", "m.hwf", "--data", "sinc"], "holds a memory"),
        (["campaign", DIGITS_CLASSIFIER, "--data", "digits", "--epsilon", 0.1], "--epsilon is for a memory"),
        (["campaign", DIGITS_CLASSIFIER, "--precision", "ap_fixed<8,4>"], "give them with --data"),
        (["campaign", "m.hwf", "--task", "classify"], "takes no task"),
    ],
)
def test_bad_input_exits_with_2(cli, memory, arguments, message):
    done = cli(*arguments)
    assert (done.status, message in done.err) == (2, True), done.err
    assert [each.name for each in Path().iterdir()] == ["m.hwf"]


def test_recall_names_its_faults_and_checks_its_confidence_even_without_rates(cli, memory):
    fault = "stuck-node@constraint.result[3]"
    assert fault in cli("memory", "recall", "m.hwf", "--at", fault).out
    assert json.loads(cli("memory", "recall", "m.hwf", "--at", fault, "--json").out)["faults"] == [fault]
    np.save("q.npy", memory.queries(2).x)
    assert "confidence must be" in cli("memory", "recall", "m.hwf", "--data", "q.npy", "--confidence", 95).err
