import dataclasses

import numpy as np
import pytest
from scipy import stats

import hwfault as hw
from fpga_models.network.layers.pointwise import BatchNorm
from fpga_models.training.datapath import TrainingRun
from tests.support import oracle
from tests.support.protection_oracle import deploy
from tests.support.random_networks import random_case
from tests.support.training_oracle import Training
from tests.training import test_fixed_point

X, Y = hw.load_data("sinc")
TRAINER = hw.Trainer(X, Y, hidden=2, steps=200, precision="ap_fixed<8,3>", step_size=0.1)


def mission(**limit):
    """A run takes 2 hours."""
    profile = {"duration": "1000 h", "devices": 1, "inference_rate": "100 /h", "left_out": ["fc1.weight", "*.table"]}
    ram = {"holds": ["fc2.weight", "fc1.bias"], "upset_rate": "1000 FIT/Mb", "source": "a test", "scrub_period": "5 h"}
    return hw.load_mission({"mission": profile, "memory": {"ram": ram}} | ({"limit": limit} if limit else {}))


@pytest.mark.parametrize("scheme", [None, "parity"])
def test_an_upset_is_learned_on_as_the_oracle_does(scheme, tmp_path, monkeypatch):
    settings = {"steps": 8, "step_size": 0.05, "node_fault_rate": 0, "arithmetic": "fixed", "task": "regress"}
    plain_step, changed = Training.step, 0
    for seed in range(10):
        case = random_case(seed, tmp_path, "narrow", inputs=6, largest=3)
        reasons, y = ("softmax", "bits", "finer", "by 0", "cannot hold"), case.network.run(case.x).real[::-1]
        if not (trainer := test_fixed_point.trainer_unless(reasons, case, y, settings)):
            continue
        layers = [each for each in case.layers if each["name"] in [layer.name for layer in trainer.core.layers]]
        x, first = case.expected()[trainer.core.source], layers[0]
        name = f"{first['name']}.weight"
        sample = hw.TrainingUpsets(hw.protect(trainer, {name: scheme}) if scheme else trainer, 2, seed=seed)
        every, (words, steps) = hw.exhaustive(sample, case.x, sites=name, tolerance=0), sample.drawn(name)

        def outputs(word=None, at=None, bit=None, case=case, trainer=trainer, layers=layers, x=x, first=first):
            def step(self, *data, taken=iter(range(8))):  # noqa: B008
                if next(taken) == at:
                    key = "weight", tuple(map(int, np.unravel_index(word, first["reals"]["weight"].shape)))
                    first["codes"][key] = (
                        0 if scheme else oracle.from_bits(first["codes"][key] ^ 1 << bit, first["weight"])
                    )
                plain_step(self, *data)

            monkeypatch.setattr(Training, "step", step)
            for layer in layers:
                layer.pop("codes", None)
            test_fixed_point.oracle_of(trainer, layers, x)
            deploy(layers)
            return np.array(case.expected()[case.network.output_name])

        clean = outputs()
        for draw, bit in np.ndindex(words.shape):
            errors = np.abs(outputs(words[draw, bit], steps[draw, bit], bit) - clean)
            assert every.max_error[name][draw, bit] == case.network.output_format.real(errors.max())
            changed += errors.any()
    assert changed >= 4


def test_an_upset_of_a_word_that_is_never_rewritten_stays_for_the_whole_run():
    start = TRAINER.start
    scaling = BatchNorm(
        name="bn",
        sources=("sigmoid1",),
        reals={"scale": np.ones(2), "bias": np.zeros(2)},
        **dict.fromkeys(("scale", "bias", "result"), hw.Format(8, 3)),
    )
    *first, last = start.layers.values()
    network = hw.Network(start.input, [*first, scaling, dataclasses.replace(last, sources=("bn",))])
    trainer = hw.Trainer(X, Y, start=network, steps=50, arithmetic="fixed")
    sample = hw.TrainingUpsets(trainer, 1)
    sampled, permanent = (
        hw.exhaustive(each, X[:20], sites="bn.scale", tolerance=0).max_error["bn.scale"] for each in (sample, trainer)
    )
    assert sampled.any()
    assert np.array_equal(sampled, permanent[sample.drawn("bn.scale")[0], range(8)])


def test_a_trainings_rates_follow_the_formulas():
    every = hw.exhaustive(hw.TrainingUpsets(TRAINER, 6), X[:20], sites=["fc2.weight", "fc1.bias"], tolerance=0.05)
    rates, fit, bound, wrong = hw.failure_rates(TRAINER, every, mission()), 0, 0, 0
    for name, words in ("fc2.weight", 2), ("fc1.bias", 2):
        for critical in every.critical[name].T:
            failed = np.count_nonzero(critical)
            fit += words * 1e-3 * failed / 6
            bound += words * 1e-3 * stats.binomtest(failed, 6, alternative="less").proportion_ci().high
            wrong += words * 1e-12 * 2 * critical.mean() / 20
    assert 0 < fit < bound
    assert (*rates.fit, rates.wrong_share.value) == pytest.approx((fit, bound, wrong), rel=1e-6, abs=0)
    assert (rates.sampled_upsets, rates.parts[0].bits) == (6, 16)
    with pytest.raises(hw.InputError, match="exhaustive campaign on TrainingUpsets"):
        hw.failure_rates(TRAINER, hw.exhaustive(TRAINER, X[:5], sites="fc2.*", tolerance=0.05), mission())
    with pytest.raises(hw.InputError, match="one flipped bit at a time"):
        hw.exhaustive(hw.TrainingUpsets(TRAINER), X[:5], fault="stuck-0")


def test_a_training_is_hardened_on_one_sample_and_confirmed_on_another(monkeypatch):
    plain_upset, struck = TrainingRun.upset, []
    monkeypatch.setattr(TrainingRun, "upset", lambda *each: struck.append(each) or plain_upset(*each))
    result = hw.harden(TRAINER, X[:40], mission(), budget=0.8, schemes="tmr", upsets=6, tolerance=0.05)
    assert result.overhead == 24 / 32
    assert 7 in result.model.schemes["fc2.weight"].bits
    assert result.after.fit.value < result.before.fit.value
    assert len(struck) == 6 * (16 + 16 + 16 - sum(len(each.bits) for each in result.model.schemes.values()))
    assert len({result.campaigns[each].description.hardware for each in ("choosing", "before")}) == 2
    result = hw.harden(TRAINER, X[:40], mission(failure_rate="1e-6 FIT"), upsets=2, tolerance=0.05)
    pairs = 4 * 13 * 12 / 2
    assert result.met
    assert result.after.fit.bound == pytest.approx(pairs * 1e-3 * 1e-12 * 2, rel=1e-9, abs=0)
