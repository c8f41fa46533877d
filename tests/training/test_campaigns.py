import threading

import numpy as np
import pytest

import hwfault as hw
from fpga_models.faults.protocol import Stepped
from hwfault.faults.sampling import Dose, populations
from hwfault.faults.selection import select
from tests.support import draws

X, Y = hw.load_data("sinc")
SETTINGS = {"hidden": 4, "steps": 1500, "precision": "ap_fixed<12,4>"}


@pytest.mark.parametrize("arithmetic", ["fixed", "float"])
def test_an_exhaustive_campaign_equals_one_training_per_fault(arithmetic):
    settings = SETTINGS | {"arithmetic": arithmetic}
    trainer, sites = hw.Trainer(X, Y, **settings), ["fc2.weight", "fc1.gradient", "sigmoid1.error"]
    every = hw.exhaustive(trainer, X[:40], fault="sign-flip", sites=sites, tolerance=0.05)
    clean = trainer.fit().network.run(X[:40]).real
    assert every.critical.keys() == set(sites)
    for site, counts in every.critical.items():
        for index in np.ndindex(counts.shape):
            run = hw.Trainer(X, Y, defects=hw.SignFlip().at(trainer.sites[site], index), **settings)
            faulty = run.run_raw(trainer.encode(X[:40])[0], faults=run.defects)
            assert counts[index] == np.sum(np.abs(faulty.real - clean) > 0.05)
    fit = hw.train_mlp(X, Y, defects="sign-flip@fc2.weight[1,0]", **settings)
    errors = np.abs(fit.network.run(X[:40], faults=fit.defects).real - clean)
    assert every.max_error["fc2.weight"][1, 0] == errors.max()


def test_devices_that_learn_with_their_defects_fare_better_than_those_that_get_them_later():
    trainer = hw.Trainer(X, Y, hidden=16, steps=20_000, precision="ap_fixed<16,4>", node_fault_rate=0)
    during, after = (
        hw.monte_carlo(each, X, targets=Y, fault="stuck-node", rate=0.2, trials=20).points[0]["mse"].value
        for each in (trainer, trainer.fit().network)
    )
    assert during < after / 3


def test_transients_strike_each_training_step_and_trials_replay(tmp_path):
    trainer = hw.Trainer(X, Y, node_fault_rate=0, **SETTINGS)
    assert isinstance(trainer, Stepped)
    settings = {"fault": ["flip:transient", "stuck-0"], "sites": ["*.update", "*.weight"], "count": 2, "tolerance": 0.1}
    result = hw.monte_carlo(trainer, X[:30], trials=6, workers=2, output=tmp_path, **settings)
    trials = result.trials()
    assert trials["faults"].tolist() == [2 * 1500 + 2] * 6
    assert len(set(trials["error_mse"])) > 3
    assert hw.monte_carlo(trainer, X[:30], trials=6, workers=1, **settings).points == result.points
    assert hw.read_results(tmp_path).points == result.points
    for trial in range(6):
        explained = result.replay(trial)
        assert explained.critical == round(30 * trials["critical"][trial])
        assert [each.fault for each in explained.words] == ["stuck-0"] * 2
        assert max(abs(np.subtract(explained.faulty, explained.clean))) == trials["max_error"][trial]


def test_a_count_of_transients_is_distinct_and_equals_the_plain_draw():
    trainer = hw.Trainer(X, Y, node_fault_rate=0, **SETTINGS | {"steps": 300})
    (population,) = populations(select(trainer.sites, "stuck-node", None).targets)
    hazard = population.hazard(Dose("count", 4), np.random.default_rng(0))
    assert all(len(set(draws.transients([hazard], step))) == 4 for step in range(300))
    # With all four nodes dead at every step, nothing is learned but the decay.
    dead = trainer.exposed([hazard]).run_raw(trainer.encode(X)[0])
    assert dead.transients == 1200
    assert np.abs(dead.real - trainer.start.run(X).real).max() < 0.02


def test_a_long_training_gives_up_when_its_campaign_is_interrupted(monkeypatch):
    trainer, started = hw.Trainer(X, Y, **SETTINGS), threading.Event()

    def interrupt(*_):
        started.wait()
        raise KeyboardInterrupt

    def endless(*_):
        started.set()
        hw.Trainer(X, Y, steps=10**11).fit()

    monkeypatch.setattr("hwfault.campaigns.trials.TrialPlan.run", endless)
    monkeypatch.setattr("hwfault.execution.pool.wait", interrupt)
    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        hw.monte_carlo(trainer, X, trials=4)
    assert threading.active_count() <= before


def test_a_campaign_needs_formats_and_draws_the_defects_itself():
    with pytest.raises(hw.InputError, match="give the trainer a precision"):
        hw.monte_carlo(hw.Trainer(X, Y), X)
    with pytest.raises(hw.InputError, match="draws each device's defects itself"):
        hw.monte_carlo(hw.Trainer(X, Y, defects="stuck-node@sigmoid1.result[0]", **SETTINGS), X)


def test_a_comparison_scores_held_out_rows_resumes_and_reads_back(tmp_path):
    settings = {
        "steps": 30_000,
        "hidden": 16,
        "deployed_rates": 0.1,
        "trials": 100,
        "decays": [3e-3],
        "output": tmp_path,
    }
    hw.compare_training(X, Y, seeds=2, **settings)
    done = []
    result = hw.compare_training(X, Y, seeds=3, progress=lambda *counts: done.append(counts), **settings)
    assert done == [(5, 6), (6, 6)]
    assert (result.faults, result.rates) == (["stuck-node", "sign-flip", "open"], [0, 0.1])
    assert (
        result.estimate("fault injection", "stuck-node", 0.1).value < result.estimate("plain", "stuck-node", 0.1).value
    )
    assert result.estimate("fault injection", "open", 0).value > result.estimate("plain", "open", 0).value

    test, _, learning = np.split(np.random.default_rng(1).permutation(400), [80, 160])
    network = hw.train_mlp(X[learning], Y[learning], steps=30_000, hidden=16, seed=1).network
    assert result.scores["fault injection"][1, 0, 0] == pytest.approx(
        np.mean((network.run(X[test]).real[:, 0] - Y[test]) ** 2)
    )
    values, estimate = result.scores["both"][:, 0, 1], result.estimate("both", "stuck-node", 0.1)
    assert estimate.high - estimate.value == pytest.approx(4.303 * values.std(ddof=1) / 3**0.5, rel=1e-3)
    assert hw.read_results(tmp_path).summary() == result.summary()
    assert len((tmp_path / "results.csv").read_text().splitlines()) == 1 + 4 * 3 * 2
    with pytest.raises(hw.InputError, match="from a different campaign"):
        hw.compare_training(X, Y, seed=1, **settings)


def test_a_campaign_counts_only_its_own_transients_and_refuses_what_it_cannot_mean():
    trainer = hw.Trainer(X, Y, node_fault_rate=0.3, **SETTINGS)
    result = hw.monte_carlo(trainer, X[:5], fault="flip:transient", count=[0, 1], trials=2)
    assert [point.faults for point in result.points] == [0, 1500]
    with pytest.raises(hw.InputError, match="any of a run's many steps"):
        hw.exhaustive(trainer, X[:5], fault="flip:transient")
    with pytest.raises(hw.InputError, match="training diverged"):
        hw.monte_carlo(hw.Trainer(X, Y, step_size=50, arithmetic="float", **SETTINGS), X)
