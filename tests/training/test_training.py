import tracemalloc

import numpy as np
import pytest

import hwfault as hw
from hwfault.assets import DIGITS_CLASSIFIER
from hwfault.training import course
from tests.support import draws
from tests.support.onnx_files import save_chain

SINC = hw.load_data("sinc")
PIXELS, LABELS = hw.load_data("digits")


def accuracy(network, faults=()):
    return np.mean(network.run(PIXELS[1200:], faults=faults).raw.argmax(axis=1) == LABELS[1200:])


@pytest.mark.parametrize("precision", [None, "ap_fixed<16,4>"])
def test_scaling_learns_from_raw_units_and_is_part_of_the_network(precision):
    rng = np.random.default_rng(0)
    raw = rng.normal(size=(600, 4)) * [1e-2, 1, 300, 0] + [5, -40, 2e4, 7]
    y = 5000 + 700 * np.tanh((raw[:, 0] - 5) * 100) + raw[:, 2]
    fit = hw.train_mlp(raw[:500], y[:500], scale=True, precision=precision, steps=50_000)
    out = fit.network.run(raw[500:])
    assert np.mean((out.real[:, 0] - y[500:]) ** 2) < 0.1 * y.var()
    assert not any(out.overflows.values())
    assert fit.x.std(axis=0) == pytest.approx([1, 1, 1, 0], rel=0.45, abs=1e-9)


@pytest.mark.parametrize(
    ("y", "outputs", "classifies"),
    [
        ([0, 1, 2] * 4, 3, True),
        ([0.0, 1.0, 2.0] * 4, 3, True),
        (np.eye(3)[[0, 1, 2] * 4], 3, True),
        ([0, 1] * 6, 1, True),
        ([25, 140, 346] * 4, 1, False),
        (np.arange(12), 1, False),
        ([0.5, 1] * 6, 1, False),
        (np.ones((12, 2)), 2, False),
    ],
)
def test_the_task_follows_from_the_targets(y, outputs, classifies):
    fit = hw.train_mlp(np.arange(12.0), y, steps=1, scale=True)
    assert (fit.y.shape[1], fit.network.classifies) == (outputs, classifies)
    assert list(fit.score) == ["accuracy" if classifies else "mse"]


def test_injection_makes_a_classifier_tolerant():
    plain, injected = (
        hw.train_mlp(PIXELS[:1200], LABELS[:1200], node_fault_rate=rate, steps=100_000).network for rate in (0, 0.3)
    )
    assert min(accuracy(plain), accuracy(injected)) > 0.9
    faulty = [
        hw.monte_carlo(each, PIXELS[1200:], targets=LABELS[1200:], fault="stuck-node", rate=0.3).points[0]["accuracy"]
        for each in (plain, injected)
    ]
    assert faulty[0].high < faulty[1].low


@pytest.mark.parametrize(
    ("fault", "rate", "arithmetic"),
    [
        ("stuck-node", 0.2, "fixed"),
        ("open", 0.1, "float"),
        ("noise:deviation=0.2", 1, "float"),
        ("sign-flip", 0.003, "float"),
        ("flip", 0.001, "float"),
    ],
)
def test_fine_tuning_a_deep_network_hardens_it_against_what_is_injected(fault, rate, arithmetic):
    network = hw.load(
        DIGITS_CLASSIFIER,
        "ap_fixed<16,7,AP_RND,AP_SAT>",
        types={f"fc{n}": {"weight": "ap_fixed<12,2>", "bias": "ap_fixed<12,2>"} for n in (1, 2, 3)},
    )
    fit = hw.fine_tune(
        network, PIXELS[:1200], LABELS[:1200], fault=fault, rate=rate, arithmetic=arithmetic, steps=30_000
    )
    before, after = (
        hw.monte_carlo(each, PIXELS[1200:], targets=LABELS[1200:], fault=fault, rate=rate, trials=300).points[0]
        for each in (network, fit.network)
    )
    assert after["accuracy"].value > before["accuracy"].value + 0.01
    assert fit.network.sites == network.sites


@pytest.mark.parametrize("ending", ["Softmax", "Sigmoid", "Tanh", "BatchNormalization", "logits"])
def test_one_float_step_follows_the_gradient_of_the_loss_at_any_depth(ending, tmp_path):
    rng = np.random.default_rng(2)

    def dense(n_in, n_out):
        return {
            "kind": "Gemm",
            "reals": {"weight": rng.normal(0, 0.4, (n_out, n_in)), "bias": rng.normal(0, 0.4, n_out)},
        }

    def norm(size):
        return {
            "kind": "BatchNormalization",
            "reals": {"scale": rng.uniform(0.5, 2, size), "bias": rng.normal(size=size)},
        }

    layers = [norm(3), dense(3, 18), norm(18), {"kind": "Relu"}, dense(18, 17), {"kind": "Tanh"}, dense(17, 4)]
    layers += [{"kind": "Sigmoid"}, dense(4, 3)]
    layers += [] if ending == "logits" else [norm(3) if ending == "BatchNormalization" else {"kind": ending}]
    path = save_chain(tmp_path / "m.onnx", 3, [each | {"name": f"n{n}"} for n, each in enumerate(layers)])
    network, x = hw.load(path, "ap_fixed<24,8>"), rng.normal(size=(1, 3))
    y = np.array([[0, 1, 0]]) if ending in ("Softmax", "logits") else rng.uniform(0, 1, (1, 3))
    fit = hw.fine_tune(path, x, y, steps=1, step_size=0.01, decay=0, node_fault_rate=0)

    def loss():
        f = network.run_float(x)
        if ending == "BatchNormalization":
            return np.sum(((f - y) / network.layers["n9"].reals["scale"]) ** 2) / 2
        if ending in ("Softmax", "logits"):
            return -np.log(f[0, 1] if ending == "Softmax" else np.exp(f[0, 1]) / np.exp(f).sum())
        return np.sum((f - y) ** 2) / 2

    assert fit.weights.keys() == {f"n{n}.{role}" for n in (1, 4, 6, 8) for role in ("weight", "bias")}
    for site, learned in fit.weights.items():
        reals = network.layers[site[:2]].reals
        values = reals[site[3:]] = reals[site[3:]].astype(float)
        for index in list(np.ndindex(values.shape))[::5]:
            old, sides = values[index], []
            for values[index] in old + 1e-6, old - 1e-6, old:
                sides.append(loss())
            assert learned[index] - old == pytest.approx(-0.01 * (sides[0] - sides[1]) / 2e-6, abs=1e-9)
    assert list(fit.network.layers) == list(network.layers)


def test_a_network_of_logits_is_fine_tuned_on_the_cross_entropy_in_fixed_point():
    network = hw.load(DIGITS_CLASSIFIER, "ap_fixed<16,7>").before_softmax()
    fit = hw.fine_tune(network, PIXELS[:1200], LABELS[:1200], steps=10_000, arithmetic="fixed")
    assert fit.summary()["loss"] == "cross-entropy"
    assert accuracy(fit.network) > 0.9
    assert np.abs(fit.network.run(PIXELS).real).max() > 5


def test_without_targets_a_network_learns_its_own_outputs():
    fit = hw.fine_tune(DIGITS_CLASSIFIER, PIXELS[:1200], steps=10_000)
    assert accuracy(fit.network) > 0.9
    assert fit.score["accuracy"] > 0.98


@pytest.mark.parametrize("arithmetic", ["fixed", "float"])
def test_training_works_around_defects(arithmetic):
    settings = {"precision": "ap_fixed<16,3>", "arithmetic": arithmetic, "node_fault_rate": 0, "steps": 60_000}
    sound = hw.train_mlp(PIXELS[:1200], LABELS[:1200], **settings)
    fit = hw.train_mlp(PIXELS[:1200], LABELS[:1200], defects=["stuck-node", "open"], defect_rate=0.3, **settings)
    assert accuracy(fit.network, fit.defects) > 0.88 > 0.7 > accuracy(sound.network, fit.defects)
    assert fit.score["accuracy"] > 0.95


def test_a_stuck_bit_stays_stuck_after_every_write():
    fit = hw.train_mlp(*SINC, precision="ap_fixed<16,4>", steps=2000, defects="stuck-1@fc2.weight[3,0]:12")
    assert fit.network.codes["fc2"]["weight"][3, 0] >> 12 & 1


@pytest.mark.parametrize("fault", ["flip", "flip:bits=3", "stuck-node", "open:reads=random", "noise:deviation=0.5"])
def test_hazards_strike_each_unit_at_the_rate_with_the_models_effects(fault):
    trainer = hw.Trainer(*SINC, hidden=6, precision="ap_fixed<8,4>", fault=fault, rate=0.2, steps=3000, step_size=1e-9)
    drawn = [each for step in range(3000) for each in draws.transients(trainer.hazards, step)]
    assert trainer.fit().transients == len(drawn)
    _, counts = np.unique([str(each[:3]) for each in drawn], return_counts=True)
    expected = 0.2 * 3000 * (8 if "flip" in fault else 1)
    assert len(counts) == {"stuck-node": 6, "open:reads=random": 12}.get(fault, 18)
    assert np.abs(counts - expected).max() < 4.5 * np.sqrt(expected)
    flips, offsets = np.array([(each.flip % 256, each.offset) for each in drawn]).T
    assert len(set(flips)) == {"flip": 8, "flip:bits=3": 56, "open:reads=random": 256}.get(fault, 1)
    assert (offsets.mean(), offsets.std()) == pytest.approx((0, 0.5 * ("noise" in fault)), abs=0.02)


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [("inverse", [1, 1 / 1.5]), ("constant", [1, 1]), ("linear", [1, 0.75]), ("cosine", [1, (1 + 0.5**0.5) / 2])],
)
def test_schedules(schedule, expected):
    rule = hw.Trainer(*SINC, steps=2e6, step_size=1, schedule=schedule).rule
    assert rule.step_sizes(range(500_001))[[0, -1]] == pytest.approx(expected)


def test_an_interrupted_training_resumes_to_the_same_words(tmp_path, monkeypatch):
    monkeypatch.setattr(course, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    settings = {"precision": "ap_fixed<12,4>", "steps": 30_000, "defects": "stuck-1@fc1.weight[0,2]:3"}
    seen = []

    def stop(done, _total):
        if done > 5000:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        hw.train_mlp(*SINC, **settings, checkpoints=tmp_path, progress=stop)
    hw.train_mlp(*SINC, **settings, seed=1, checkpoints=tmp_path)  # Another training leaves that checkpoint alone.
    resumed = hw.train_mlp(*SINC, **settings, checkpoints=tmp_path, progress=lambda done, _: seen.append(done))
    whole = hw.train_mlp(*SINC, **settings)
    assert seen[0] > 3
    assert resumed.summary() == whole.summary()
    assert resumed.network.fingerprint == whole.network.fingerprint
    assert not list(tmp_path.iterdir())


def test_memory_does_not_grow_with_steps():
    peaks = []
    for steps in 10, 2_000_000, 6_000_000:
        tracemalloc.start()
        hw.train_mlp(*SINC, hidden=4, steps=steps)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.1 * peaks[1] < 4e6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"node_fault_rate": 1}, "every hidden node is dead"),
        ({"node_fault_rate": -0.1}, "node_fault_rate must be a number from 0 to 1"),
        ({"fault": "stuck-node", "rate": 1}, "every chosen node is dead"),
        ({"decay": -1e-5}, "decay must be a finite number of at least 0"),
        ({"decay": 50, "step_size": 0.03}, "would wipe the weights out"),
        (
            {"x": np.r_[SINC.x[1:], [[np.nan]]]},
            r"inputs: 1 of 400 values are NaN or Inf, the first at index \[399, 0\]",
        ),
        ({"y": np.r_[np.inf, SINC.targets[1:]]}, "targets: 1 of 400 values are NaN or Inf"),
        ({"y": SINC.targets[1:]}, "400 inputs but 399 targets"),
        ({"y": None}, "training needs targets"),
        ({"x": [], "y": []}, "the data is empty"),
        ({"step_size": 30}, "training diverged.*lower the step_size from 30, or scale the data"),
        ({"step_size": 0.6, "steps": 6}, "training diverged: the mean squared error rose"),
        ({"step_size": 30, "precision": "ap_fixed<16,6>"}, "training diverged"),
        (
            {
                "step_size": 50,
                "precision": "ap_fixed<16,4>",
                "arithmetic": "float",
                "defects": "stuck-node@sigmoid1.result[0]",
            },
            "diverged",
        ),
        ({"precision": "ap_fixed<16,4>", "defects": "flip:transient@fc2.gradient[0]:3"}, "cannot be transient here"),
        ({"hidden": 0}, "hidden must be a whole number"),
        ({"hidden": 10**9}, "at most 8,388,608 weights"),
        ({"steps": 1.5}, "steps must be a whole number"),
        ({"schedule": "step"}, "schedule must be one of 'inverse'"),
        ({"task": "classify"}, "not class numbers"),
        ({"fault": "flip"}, "both a fault and its rate"),
        ({"fault": "flip", "rate": 0.01}, "act on bits, so the words need a format"),
        ({"fault": "stuck-node", "rate": 0.1, "node_fault_rate": 0.1}, "injected by node_fault_rate already"),
        ({"defects": "open"}, "a fault model and a defect_rate go together"),
        ({"update_rounding": "TRN"}, "needs fixed-point arithmetic"),
        ({"arithmetic": "fixed"}, "needs formats"),
        ({"precision": "ap_fixed<40,8>"}, "up to 32 bits"),
        ({"precision": "ap_fixed<8,2>"}, "overflow the input format"),
        ({"precision": "ap_fixed<16,4>", "y": SINC.targets * 50}, "which the output format ap_fixed<16,4> cannot hold"),
        ({"precision": "ap_fixed<16,4>", "update_format": "ap_fixed<8,1>"}, "more fraction bits than its weight"),
        ({"precision": "ap_fixed<16,4>", "update_rounding": "up"}, "update_rounding must be one of 'stochastic'"),
        ({"start": DIGITS_CLASSIFIER, "hidden": 4}, "hidden shapes a new network"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(hw.InputError, match=message):
        hw.train_mlp(**{"x": SINC.x, "y": SINC.targets, "steps": 2000} | change)


@pytest.mark.parametrize("arithmetic", ["fixed", "float"])
def test_long_fine_tuning_keeps_the_logits_inside_a_wrapping_format(arithmetic):
    fit = hw.fine_tune(
        DIGITS_CLASSIFIER, PIXELS, LABELS, precision="ap_fixed<16,6>", arithmetic=arithmetic, steps=150_000
    )
    assert fit.score["accuracy"] > 0.98
    assert not any(fit.network_overflows.values())


def test_fitted_formats_follow_a_softmax_closely():
    network = hw.fine_tune(DIGITS_CLASSIFIER, PIXELS, steps=0).network
    assert network.run(PIXELS).real == pytest.approx(network.run_float(PIXELS), abs=0.01)


@pytest.mark.parametrize("precision", [None, "ap_fixed<16,4>"])
def test_an_outlier_does_not_flatten_its_column_and_mixed_units_train(precision):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 3))
    y = np.tanh(2 * x[:, 0]) + x[:, 1] / 2
    x = x * [1, 5e-3, 1] + [0, 0, 1.7e9]
    x[7, 0] = 9999
    fit = hw.train_mlp(x, y, scale=True, precision=precision)
    assert fit.score["mse"] < 0.1 * y.var()
    with pytest.raises(hw.InputError, match="act on scaled data"):
        hw.theory.expected_error(fit, x, y, node_fault_rate=0.1)
    with pytest.raises(
        hw.InputError, match=r"column 3 reaches 1\.7e\+09, while column 2 varies by .*change their units"
    ):
        hw.train_mlp(x * [1, 1e-12, 1], y, scale=True)


@pytest.mark.parametrize("hidden", [256, [16, 16, 16]])
def test_the_defaults_learn_in_wide_and_deep_networks(hidden):
    assert hw.train_mlp(*SINC, hidden=hidden, scale=True).score["mse"] < 0.25 * SINC.targets.var()
    assert not hw.train_mlp(*SINC, hidden=hidden, steps=1).learned
