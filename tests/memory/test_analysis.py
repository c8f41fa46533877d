import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import hwfault as hw
from hwfault import memory_theory as theory

REGULAR = theory.Degrees({5: 400}, {40: 50})


def test_density_evolution_gives_the_reference_thresholds_and_error_rates():
    thresholds = [theory.evolution_threshold(REGULAR, [1] * count) for count in (1, 2, 3)]
    assert thresholds == pytest.approx([0.0873, 0.1420, 0.1875], abs=1e-4)
    assert theory.density_evolution(REGULAR, [1], 0.125) == pytest.approx(0.1211, abs=1e-4)
    assert theory.density_evolution(REGULAR, [1, 0.5, 0.25], 0.15) == pytest.approx(0.1253, abs=1e-4)
    assert theory.density_evolution(REGULAR, [1], 0.08) == theory.density_evolution(REGULAR, [1], 0) == 0


def test_the_sorted_estimate_lies_between_the_mean_and_the_worst_and_equals_plain_iteration():
    chances = np.linspace(0.3, 1, 50)[:, None]
    mean, ordered, worst = (
        theory.density_evolution(REGULAR, chances, 0.03, clusters=each) for each in ("mean", "sorted", "worst")
    )
    assert mean < ordered < worst
    z = 0.03
    for _ in range(200):
        failing = 1 - chances[:5, 0] * (1 - z) ** 39
        z = 0.03 * failing[:4].prod()
    assert ordered == pytest.approx(0.03 * failing.prod())


@pytest.mark.parametrize(("most", "threshold"), [(1, 0.0873), (2, 0.1420), (3, 0.1875)])
def test_ideal_peeling_on_a_large_graph_has_those_thresholds(most, threshold):
    rng, neurons = np.random.default_rng(0), 40_000
    members = np.concatenate([rng.permutation(neurons) for _ in range(5)])
    clusters = sparse.csr_array((np.ones(len(members), np.int32), (np.arange(len(members)) // 40, members)))
    wrong = rng.random(neurons) < np.array([[threshold - 0.005], [threshold + 0.005]])
    left = theory.peel_ideally(clusters, wrong, most).mean(axis=1)
    assert left[0] < 0.001 < 0.05 < left[1]


def test_the_peeling_heuristic_and_the_one_step_estimate():
    heuristic = [theory.peeling_threshold(REGULAR, each) for each in ([0.5], [1], [1, 1], [1, 1, 1])]
    assert heuristic == pytest.approx([0.0619, 0.0873, 0.1216, 0.1412], abs=1e-4)
    for agreement, expected in (0.75, [0.0008, 0.0028, 0.0174, 0.0287]), (0.5, [0, 0, 0.0001, 0.0007]):
        chances = [
            theory.one_step_chance(40, 20, 16, pattern_noise=each, agreement=agreement) for each in (0, 0.2, 0.4, 0.6)
        ]
        assert chances == pytest.approx(expected, abs=6e-5)
    low, mixed, high = (theory.one_step_chance(40, 20, each, pattern_noise=0.4) for each in (16, [14, 16], 14))
    assert low < mixed < high
    assert theory.repeated_steps(0.1, 0.5, 3) == pytest.approx(0.1 + 0.05 + 0.025)


def test_stopping_sets_have_no_lone_error_and_noise_escapes_them(generated):
    stuck = theory.stopping_sets(generated, 200)
    wrong = stuck.x != stuck.stored
    assert 160 < len(wrong) < 200
    assert not any((wrong[:, members].sum(axis=1) == 1).any() for members in generated.design.members)
    assert [generated.recall(stuck, pattern_noise=each).rates().per.value for each in (0, 0.4)] == [1, 0]


def test_the_reference_tables_reproduce(outside_data):
    script, network = (
        Path(__file__).parents[2] / "scripts/memory_reference.py",
        outside_data / "memory/learned_n400_1.npz",
    )
    done = subprocess.run([sys.executable, script, network, "--share", "0.05"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Of 140 figures" in done.stdout


def test_campaigns_count_lost_patterns_and_give_per_and_ser(generated):
    memory = generated.with_settings(pattern_noise=0.2)
    queries = memory.queries(40, epsilon=0.15)
    found = (memory.recall(queries).states == queries.stored).all(axis=1)
    assert 5 < found.sum() < 38
    faults = ["stuck-node", "sign-flip", "open", "flip", "stuck-1", "noise:deviation=0.5"]
    result = hw.monte_carlo(memory, queries, fault=faults, rate=4e-5, trials=12, seed=3)
    trials, helped = result.trials(), False
    assert result.description.score["per"] == pytest.approx(1 - found.mean())
    for trial in range(12):
        listed = result._plan._listed(result._plan._permanent_faults(hw.campaigns.trials.Job(0, trial, trial + 1)))
        wrong = memory.recall(queries, faults=listed).states != queries.stored
        expected = np.mean(found & wrong.any(axis=1)), wrong.any(axis=1).mean(), wrong.mean()
        assert [trials[name][trial] for name in ("critical", "per", "ser")] == pytest.approx(expected)
        helped |= (~found & ~wrong.any(axis=1)).any()
    assert helped  # and such a recall is not critical
    worst = result.points[0].worst_trial
    assert (result.replay(worst).critical, result.replay(worst).outcome) == (
        round(40 * trials["critical"][worst]),
        "critical",
    )


def test_exhaustive_and_transient_campaigns():
    memory = hw.AssociativeMemory.generate(neurons=40, cluster_size=20, message_bits=6, ones=3, layers=2)
    queries = memory.queries(30, errors=1)
    found = (memory.recall(queries).states == queries.stored).all(axis=1)
    every = hw.exhaustive(memory, queries, fault="stuck-node")
    assert (every.critical["pattern.result"] >= (queries.stored[found] != 0).sum(axis=0)).all()
    lost = (memory.recall(queries, faults="stuck-node@constraint.result[4]").states != queries.stored).any(axis=1)
    assert every.critical["constraint.result"][4] == np.sum(lost & found)
    rare, common = hw.monte_carlo(memory, queries, fault="flip:transient", rate=[1e-6, 0.1], trials=4).points
    assert rare["critical"].value < 0.05 < 0.5 < common["critical"].value
    assert common.faults > 1e4
    with pytest.raises(hw.InputError, match=r"give memory\.queries"):
        hw.monte_carlo(memory, queries.x)


def test_the_scripts_draw_every_figure_and_tabulate_the_hardware(tmp_path):
    memory, scripts = tmp_path / "m.hwf", Path(__file__).parents[2] / "scripts"
    hw.save(
        hw.AssociativeMemory.generate(neurons=60, cluster_size=20, message_bits=6, ones=3, layers=2, rounds=3), memory
    )
    subprocess.run([sys.executable, scripts / "memory_figures.py", memory, "-o", tmp_path, "--trials", "4"], check=True)
    assert sorted(each.name for each in tmp_path.glob("*.png")) == [f"figure-{n}.png" for n in range(1, 9)]
    table = subprocess.check_output(
        [sys.executable, scripts / "memory_hardware.py", memory, "--devices", "2", "--queries", "2"]
    )
    assert len(table.splitlines()) == 14


@pytest.mark.parametrize(
    ("estimate", "message"),
    [
        (lambda memory: theory.correction_chances(memory, rounds=40), "do not depend on rounds"),
        (lambda memory: theory.density_evolution(memory, "high", 0.1), "must be integers or floats"),
        (lambda _: theory.density_evolution(theory.Degrees({}, {}), [1], 0.1), "at least one degree"),
        (lambda _: theory.peeling_threshold(theory.Degrees({-5: 8}, {4: 10}), [1]), "no degree or count below 0"),
        (lambda _: theory.one_step_chance(40, 20, [], pattern_noise=0.1), "at least one degree"),
        (lambda _: theory.one_step_chance(40, 20, 16, pattern_noise=0.1, agreement=7), "agreement must be"),
    ],
)
def test_estimates_refuse_what_has_no_meaning(generated, estimate, message):
    with pytest.raises(hw.InputError, match=message):
        estimate(generated)
