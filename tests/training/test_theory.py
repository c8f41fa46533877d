import itertools

import numpy as np
import pytest

import hwfault as hw
from hwfault import theory
from tests.support import draws

P, DECAY = 0.3, 0.02


def sigmoid(a):
    return 1 / (1 + np.exp(-a))


def paper_step(w, x, y, mask, mu, decay):
    """The change of A, c and d in one step, as the paper writes it."""
    z = mask * sigmoid(x @ w.A + w.c)
    e = y - z @ w.d
    s = np.dot(w.d, e) * z * (1 - z)
    return [mu * (g - decay * old) for g, old in zip((np.outer(x, s), s, np.multiply.outer(z, e)), w, strict=True)]


def all_masks(nodes):
    for mask in map(np.array, itertools.product((0, 1), repeat=nodes)):
        yield mask, np.prod(np.where(mask, 1 - P, P))


@pytest.fixture(params=[(), (2,)], ids=["one output", "two outputs"])
def problem(request):
    rng = np.random.default_rng(1)
    weights = theory.Weights(rng.normal(size=(3, 6)), rng.normal(size=6), rng.normal(size=(6, *request.param)))
    return weights, rng.normal(size=(7, 3)), rng.normal(size=(7, *request.param))


def flat(parts):
    return np.concatenate(list(parts), axis=None)


@pytest.mark.parametrize("outputs", [(), (3,)])
@pytest.mark.parametrize("rate", [0, 0.3])
def test_the_trainer_is_the_papers_algorithm(rate, outputs):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(20, 3)), rng.normal(size=(20, *outputs))
    settings = {"hidden": 19, "node_fault_rate": rate, "decay": DECAY, "step_size": 0.04, "halving_steps": 100}
    start, fit = (hw.train_mlp(x, y, steps=steps, seed=5, **settings) for steps in (0, 500))
    w = theory.Weights(start.A, start.c, start.d)
    for step in range(500):
        mask, sample = np.ones(19), draws.below(draws.word(draws.key_of(5, 0), step), 0, 20)
        mask[[fault.index[0] for fault in draws.transients(fit.trainer.hazards, step)]] = 0
        changes = paper_step(w, x[sample], y[sample], mask, 0.04 / (1 + step / 100), DECAY)
        w = theory.Weights(*map(np.add, w, changes))
    assert flat([fit.A, fit.c, fit.d]) == pytest.approx(flat(w), abs=1e-12)
    assert fit.d.shape == (19, *outputs)
    assert fit.transients == pytest.approx(rate * 19 * 500, rel=0.05)


def test_the_mean_update_over_all_masks_is_the_scaled_gradient(problem):
    w, x, y = problem
    mean = sum(
        chance / len(x) * flat(paper_step(w, x[k], y[k], mask, 0.1, DECAY))
        for mask, chance in all_masks(6)
        for k in range(len(x))
    )
    constants = {"node_fault_rate": P, "decay": DECAY}
    assert mean == pytest.approx(-0.1 * (1 - P) * flat(theory.gradient(w, x, y, **constants)), abs=1e-14)
    assert mean == pytest.approx(flat(theory.mean_update(w, x, y, step_size=0.1, **constants)), abs=1e-14)


def test_the_gradient_is_that_of_the_objective(problem):
    w, x, y = problem
    slopes = []
    for part, index in ((each, at) for each in w for at in np.ndindex(each.shape)):
        values = []
        for change in 1e-6, -2e-6, 1e-6:
            part[index] += change
            values.append(theory.objective(w, x, y, node_fault_rate=P, decay=DECAY).total)
        slopes.append((values[0] - values[1]) / 2e-6)
    assert slopes == pytest.approx(flat(theory.gradient(w, x, y, node_fault_rate=P, decay=DECAY)), abs=1e-8)


def test_the_closed_form_error_equals_enumeration(problem):
    w, x, y = problem
    z = sigmoid(x @ w.A + w.c)
    enumerated = sum(chance * np.sum((y - mask * z @ w.d) ** 2) / len(x) for mask, chance in all_masks(6))
    assert theory.expected_error(w, x, y, node_fault_rate=P) == pytest.approx(enumerated, rel=1e-13)


def test_the_regulariser_has_zero_trace_and_gives_the_middle_term(problem):
    w, x, y = problem
    matrix, values = theory.regulariser(w, x), theory.spectrum(w, x)
    middle = theory.objective(w, x, y, node_fault_rate=P, decay=DECAY).tolerance
    assert middle == pytest.approx(P / 2 * np.sum(w.d * (matrix @ w.d)))
    assert values.sum() == pytest.approx(0, abs=1e-14)
    assert values[0] < 0 < values[-1]
    assert np.linalg.det(matrix) == pytest.approx(values.prod())


def test_the_closed_form_error_lies_inside_a_campaigns_interval():
    x, y = hw.load_data("sinc")
    fit = hw.train_mlp(x, y, steps=100_000)
    for point in hw.monte_carlo(fit.network, x, targets=y, fault="stuck-node", rate=[0.05, 0.2], trials=20_000).points:
        expected = theory.expected_error(fit, x, y, node_fault_rate=point.dose)
        assert point["mse"].low < expected < point["mse"].high
        assert expected == pytest.approx(point["mse"].value, rel=0.03)


def test_the_gradient_falls_under_a_decaying_step_and_not_under_a_constant_one():
    x, y = hw.load_data("sinc")
    settings = {"hidden": 8, "steps": 1_000_000, "decay": 1e-3, "step_size": 0.1}
    falling = hw.train_mlp(x, y, halving_steps=5000, **settings).history
    constant = hw.train_mlp(x, y, schedule="constant", **settings).history
    late = [np.median(each["gradient_norm"][-8:]) for each in (falling, constant)]
    assert late[0] < falling["gradient_norm"][0] / 20
    assert late[0] < late[1] / 4
    assert falling["objective"][-1] < falling["objective"][0] / 2


@pytest.mark.parametrize("decay", [1e-4, 0.5, 5])
def test_the_bounds_hold_and_are_given_only_under_their_condition(decay):
    x, y = hw.load_data("sinc")
    settings = {"hidden": 4, "decay": decay, "schedule": "constant"}
    bounds = theory.weight_bounds(hw.train_mlp(x, y + 3, steps=0, **settings), x, y + 3, decay=decay)
    assert bounds.step_size == 1 / (decay + 4)
    fit = hw.train_mlp(x, y + 3, steps=20_000, step_size=0.99 * bounds.step_size, **settings)
    assert (fit.history["weight_norm"] <= fit.history["weight_bound"]).all()
    assert (fit.history["d_norm"] <= fit.history["d_bound"]).all()
    assert (fit.history["d_bound"][0], fit.history["weight_bound"][0]) == (bounds.d, bounds.w)
    assert bounds.d == pytest.approx(2 * np.abs(y + 3).max() / decay)
    assert np.linalg.norm(fit.A) <= bounds.A
    assert np.linalg.norm(fit.c) <= bounds.c
    assert "weight_bound" not in hw.train_mlp(x, y, steps=10, step_size=1.01 * bounds.step_size, **settings).history


def test_shapes_that_do_not_fit_are_refused(problem):
    w, x, y = problem
    with pytest.raises(hw.InputError, match="for 2 inputs and m nodes"):
        theory.spectrum(w, x[:, :2])
    with pytest.raises(hw.InputError, match="a value for each of"):
        theory.expected_error(w, x, np.ones((7, 3)), node_fault_rate=0.1)
    with pytest.raises(hw.InputError, match="not defined at a node_fault_rate of 1"):
        theory.objective(w, x, y, node_fault_rate=1, decay=0)
