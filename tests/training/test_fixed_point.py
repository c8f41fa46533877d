import random
from dataclasses import astuple

import numpy as np
import pytest

import hwfault as hw
from fpga_models.network.layers.dense import Dense
from hwfault.training.course import follow_course
from tests.support import draws, oracle
from tests.support.random_networks import random_case
from tests.support.training_oracle import Rule, Training

MODELS = [
    "flip",
    "flip:bits=2",
    "stuck-0",
    "stuck-1",
    "sign-flip",
    "sign-flip:sign_magnitude",
    "open",
    "open:reads=random",
    "stuck-node",
    "noise:deviation=0.3",
    "noise:deviation=0.3,multiplicative",
]


def as_type(fmt):
    return oracle.Type(*astuple(fmt))


def oracle_of(trainer, layers, x):
    """The oracle's run of the same training. `x` holds the codes that the first dense layer reads."""
    rule, source = trainer.rule, trainer.core.source
    formats = as_type(rule.error), as_type(rule.update)
    plain = rule.steps, rule.step_size, rule.halving_steps, rule.decay
    defects = [
        draws.as_oracle_fault(trainer.sites[each.site], each.on_operand, word, [v.item() for v in effect])
        for each in trainer.defects
        for word, *effect in zip(
            *np.broadcast_arrays(each.words, each.keep, each.flip, each.gain, each.offset), strict=True
        )
    ]
    return Training(
        (source, as_type(trainer.start.signals[source].format)),
        layers,
        x,
        trainer.targets.tolist(),
        Rule(*plain, *formats, rule.rounding, rule.seed, trainer.core.cross_entropy),
        defects,
        trainer.hazards,
    )


def assert_same(trainer, expected):
    """Compares every word. A run in random formats may well diverge, so this does not go through `fit`."""
    run, _ = follow_course(trainer)
    for (name, role), reals in run.parameters().items():
        layer = next(each for each in expected.layers if each["name"] == name)
        codes = np.ldexp(reals.T if layer.get("inputs_first") else reals, oracle.frac(layer[role]))
        assert {index: codes[index] for index in np.ndindex(codes.shape)} == {
            index: code for (own, index), code in layer["codes"].items() if own == role
        }, (name, role)
    assert [*run.machine.updates[:2], run.drawn.sum()] == [expected.wanted, expected.lost, expected.transients]


def trainer_unless(reasons, case, y, settings):
    """A trainer, or None if its random formats are refused for one of `reasons`."""
    try:
        return hw.Trainer(case.x, y, start=case.network, **settings)
    except hw.InputError as refusal:
        if not any(each in str(refusal) for each in reasons):
            raise
    return None


@pytest.mark.parametrize("widths", ["narrow", "medium", "wide"])
def test_random_networks_learn_as_the_oracle_does_under_every_fault(widths, tmp_path):
    trained, roles = 0, set()
    for seed in range(1000, 1070):
        case, pick = (
            random_case(seed, tmp_path, widths, inputs=6, largest=19 if seed % 10 == 0 else 4),
            random.Random(seed),
        )
        dense = [each for each in case.network.layers.values() if isinstance(each, Dense)]
        finest = max(getattr(each, role).frac_bits for each in dense for role in each.reals)

        def word(frac_bits, pick=pick):
            int_bits = min(pick.choice([1, 2, 5]) + max(-frac_bits, 0), 32 - frac_bits)
            modes = pick.choice(oracle.ROUNDINGS), pick.choice(oracle.OVERFLOWS)
            return hw.Format(int_bits + frac_bits, int_bits, True, *modes)

        settings = {
            "steps": 12,
            "step_size": pick.choice([0.02, 0.3]),
            "halving_steps": 10,
            "decay": pick.choice([0, 1e-3, 0.1]),
            "seed": seed,
            "node_fault_rate": 0,
            "arithmetic": "fixed",
            "task": pick.choice([None, "regress"]) if case.network.natural_criterion else "regress",
        }
        if seed % 3:
            settings |= {"error_format": word(pick.randint(2, 20)), "update_format": word(finest + pick.randint(0, 4))}
            settings |= {"update_rounding": pick.choice(["stochastic", *oracle.ROUNDINGS])}
        y = case.network.run(case.x).real[::-1]
        if not (sound := trainer_unless(("softmax", "bits", "finer", "by 0", "cannot hold"), case, y, settings)):
            continue
        sites = sound.sites
        defects = []
        for site in pick.choices(list(sites.values()), k=pick.choice([0, 1, 4])):
            on_operand = site.operand is not None and pick.random() < 0.4
            width = (site.operand if on_operand else site.format).width
            keep, flip = pick.choice([-1, 0, pick.getrandbits(width)]), pick.choice([0, pick.getrandbits(width)])
            defects.append(hw.Faults(site.name, [pick.randrange(site.size)], keep, flip, on_operand=on_operand))
        if seed % 4:
            faults = [
                "flip",
                *(each for each in pick.sample(MODELS[1:], 2) if widths != "narrow" or "bits" not in each),
            ]
            narrow = [name for name, site in sites.items() if 2 <= site.format.width <= 52]
            settings |= {"fault": faults, "rate": pick.choice([0.002, 0.03]), "sites": narrow}
        if not (trainer := trainer_unless(("64 bits", "can strike none"), case, y, settings | {"defects": defects})):
            continue
        names = [each.name for each in trainer.core.layers]
        assert not trainer.examples.logits
        x = case.expected()[trainer.core.source]
        expected = oracle_of(trainer, [each for each in case.layers if each["name"] in names], x)
        assert_same(trainer, expected)
        trained, roles = trained + 1, roles | {each.role for each in expected.faults}
    assert trained >= 25
    assert roles >= {"weight", "bias", "operand", "product", "accum", "result", "error", "gradient", "update"}


def paper_layers(trainer):
    """The oracle's description of a new network."""
    layers = []
    for layer in trainer.core.layers:
        fields = {key: as_type(each) if isinstance(each, hw.Format) else each for key, each in vars(layer).items()}
        kind = {"Dense": "Gemm", "PiecewiseSigmoid": "Piecewise", "Sigmoid": "Sigmoid"}[type(layer).__name__]
        layers.append(fields | {"kind": kind, "reals": {role: each.T for role, each in layer.reals.items()}})
    return layers


@pytest.mark.parametrize(
    "settings",
    [
        {"precision": "ap_fixed<16,4>", "hidden": 18},
        {"precision": "ap_fixed<10,3,AP_RND_CONV>", "sigmoid": "piecewise", "update_rounding": "RND"},
        {"precision": "ap_fixed<8,3>", "update_rounding": "TRN", "update_format": "ap_fixed<12,1,AP_TRN,AP_SAT>"},
        {"precision": "ap_fixed<32,8>", "hidden": [4, 3], "defects": ["stuck-node@sigmoid2.result[1]"]},
        {"precision": "ap_fixed<12,4>", "fault": ["open", "sign-flip", "flip", "noise:deviation=0.1"], "rate": 0.002},
        {"precision": "ap_fixed<12,4>", "defects": ["stuck-1", "open", "flip"], "defect_rate": 0.03},
        {"precision": "ap_fixed<9,3>", "types": {"fc1": {"weight": "ap_fixed<7,0>"}}, "step_size": 0.2},
    ],
)
def test_a_thousand_steps_equal_the_oracle_word_for_word(settings):
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, (50, 2))
    trainer = hw.Trainer(x, np.sin(x), **{"hidden": 5, "steps": 1000, "node_fault_rate": 0.1, "decay": 1e-3} | settings)
    codes = [[oracle.from_real(v, as_type(trainer.start.input.result)) for v in row] for row in x.tolist()]
    expected = oracle_of(trainer, paper_layers(trainer), codes)
    assert expected.transients > 400
    assert_same(trainer, expected)
    assert bool(follow_course(trainer)[0].overflows.get("fc1.weight")) or "types" not in settings


@pytest.mark.parametrize("sigmoid", ["table", "piecewise"])
def test_wider_words_approach_float(sigmoid):
    x, y = hw.load_data("sinc")
    exact = hw.train_mlp(x, y, steps=5000, sigmoid=sigmoid)
    fits = [hw.train_mlp(x, y, steps=5000, sigmoid=sigmoid, precision=hw.Format(bits, 5)) for bits in (12, 16, 20, 32)]
    gaps = [max(np.abs(getattr(fit, name) - getattr(exact, name)).max() for name in "Acd") for fit in fits]
    assert gaps == sorted(gaps, reverse=True)
    assert gaps[0] > 0.01
    assert gaps[-1] < (1e-3 if sigmoid == "table" else 1e-5)


def test_lost_updates_and_saturation_are_reported():
    x, y = hw.load_data("sinc")
    coarse, fine = (hw.train_mlp(x, y, steps=3000, precision=hw.Format(n, 4), update_rounding="RND") for n in (10, 28))
    assert coarse.lost_updates > 0.9 > 0.05 > fine.lost_updates
    assert fine.overflows == {}
    narrow = hw.train_mlp(x, y, steps=20_000, precision="ap_fixed<16,4>", types={"fc1": {"weight": "ap_fixed<12,0>"}})
    assert narrow.overflows.keys() == {"fc1.weight"}
    assert np.abs(narrow.A).max() <= 0.5  # saturated, though the format itself wraps
    assert hw.train_mlp(x, y, steps=10).lost_updates is None
