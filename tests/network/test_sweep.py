"""Every shortcut against a plain rerun per fault, and the rerun against the oracle."""

import random
from fractions import Fraction

import numpy as np
import pytest

import hwfault as hw
from fpga_models.faults.sets import FaultSets
from fpga_models.faults.sites import Target
from fpga_models.network.sweep import layout, plan, shortcut
from hwfault.campaigns.experiment import Judge
from tests.support import oracle
from tests.support.onnx_files import dense, save_chain
from tests.support.random_networks import WIDTHS, random_case

METHODS = layout.DIRECT, layout.SHARED, layout.TABLE, layout.GROUPED


def models_for(network, seed):
    signed = any(site.format.signed for site in network.sites.values())
    return [
        [hw.BitFlip(), hw.StuckAt0(), hw.BitFlip(), hw.StuckAt1()][seed % 4 if seed % 3 else 0],
        hw.StuckNode(),
        hw.OpenCircuit("ones" if seed % 3 == 0 else "zeros"),
        *[hw.SignFlip()] * signed,
    ]


def criterion_for(case, seed):
    clean = case.network.run(case.x)
    if seed % 4 == 3:
        return {"tolerance": float(np.abs(clean.real).mean() / 2)}
    if clean.raw.shape[1] > 1:
        return {"task": "classify"}
    return {"threshold": float(clean.real.max())} if clean.raw.max() > clean.format.min_raw else {"task": "regress"}


def figures(result):
    return {
        (each.fault.text, each.site.name): [
            None if a is None else a.tolist() for a in (each.changed, each.critical, each.max_error, each.by_input)
        ]
        for each in result.counts
    }


def oracle_faults(counts, at):
    site, name = counts.site, counts.fault.name
    bit = 2 ** (site.format.width - 1 if name == "sign-flip" else at[-1])
    masks = {"flip": (-1, bit), "sign-flip": (-1, bit), "stuck-0": (~bit, 0), "stuck-1": (~bit, bit)}
    keep, flip = masks.get(name, (0, -(counts.fault.settings.get("reads") == "ones")))
    return [oracle.Fault(site.layer, "operand" if name == "open" else site.role, at[: len(site.shape)], keep, flip)]


def oracle_counts(case, clean, fault, settings):
    last = case.layers[-1]
    unit = Fraction(2) ** -oracle.frac(last["result"])
    pairs = list(zip(clean[last["name"]], case.expected(fault)[last["name"]], strict=True))
    errors = [max(abs(a - b) for a, b in zip(*pair, strict=True)) * unit for pair in pairs]
    if "tolerance" in settings:
        critical = sum(error > settings["tolerance"] for error in errors)
    elif "threshold" in settings:
        critical = sum(
            (a[0] * unit >= settings["threshold"]) != (b[0] * unit >= settings["threshold"]) for a, b in pairs
        )
    else:
        critical = sum(a.index(max(a)) != b.index(max(b)) for a, b in pairs)
    return sum(map(bool, errors)), critical, float(max(errors))


def force(monkeypatch, method, used):
    real_costs = plan.method_costs

    def costs(*arguments, **keywords):
        possible = real_costs(*arguments, **keywords)
        used.add(method if method in possible else layout.DIRECT)
        return {each: possible[each] for each in [method if method in possible else layout.DIRECT]}

    monkeypatch.setattr(plan, "method_costs", costs)


@pytest.mark.parametrize("widths", ["narrow", "medium", "wide", "mixed"])
@pytest.mark.parametrize("overflow", range(5), ids=oracle.OVERFLOWS)
def test_each_method_equals_a_plain_rerun(widths, overflow, tmp_path, monkeypatch):
    used, critical = set(), 0
    for seed in range(overflow, 60 if widths == "narrow" else 20, 5):
        case = random_case(seed, tmp_path, widths, largest=3)
        settings = {"fault": models_for(case.network, seed), "sites": "*", "workers": 1, **criterion_for(case, seed)}
        with monkeypatch.context() as patch:
            patch.setattr(hw.Network, "shortcut", lambda *_: None)
            plain = hw.exhaustive(case.network, case.x, **settings)
        critical += plain.summary()["total"]["critical"] or 0
        for method in METHODS if case.network._fault_free.linked.lane.name != "object" else ():
            with monkeypatch.context() as patch:
                force(patch, method, used)
                if seed % 2:  # many small batches, as large layers have
                    patch.setattr(plan, "BATCH_CYCLES", 1)
                    patch.setattr(shortcut, "_MOST_FAULTS_PER_NODE", 64)
                assert figures(hw.exhaustive(case.network, case.x, **settings)) == figures(plain), (seed, method)
    assert critical
    assert used >= {layout.DIRECT, layout.SHARED, *METHODS * (widths == "narrow")}


@pytest.mark.parametrize("widths", ["narrow", "medium", "wide"])
def test_sampled_single_faults_equal_plain_trials(widths, tmp_path, monkeypatch):
    monkeypatch.setattr(shortcut, "_MOST_LISTED_SPLITS", 1)
    monkeypatch.setattr(shortcut, "_MOST_NODES", 2)
    compared = 0
    for seed in range(200, 230):
        case, rng = random_case(seed, tmp_path, widths), np.random.default_rng(seed)
        clean, settings = case.network.run(case.x), criterion_for(case, seed)
        labels = rng.integers(clean.raw.shape[1], size=len(case.x))
        targets = labels if seed % 2 and clean.raw.shape[1] > 1 else rng.normal(size=clean.raw.shape)
        judge = Judge(case.network, case.x, hw.Settings(targets=targets, **settings))
        for site in case.network.sites.values():
            target, words = Target(site, bool(site.operand and seed % 3 == 0)), rng.integers(site.size, size=150)
            if quick := case.network.shortcut(judge.stimuli, target, judge.rule):
                masks = rng.integers(target.format.min_raw, target.format.max_raw, (2, 150), endpoint=True)
                effect, sets = hw.Effect(*masks).checked(target.format), np.arange(150)
                plain = case.network.runner([target]).run(judge.stimuli, FaultSets(150, sets, 0 * sets, words, effect))
                assert np.array_equal(quick.measure(words, effect, judge.answers), judge.measure(plain)), (seed, site)
                compared += 1
    assert compared > 200


@pytest.mark.parametrize("seed", range(12))
def test_grouping_on_quantised_networks_with_exact_sums(seed, tmp_path, monkeypatch):
    rng, pick = np.random.default_rng(seed), random.Random(seed)
    activation = hw.Format(pick.choice([2, 5, 8]), 2, pick.random() < 0.5, pick.choice(oracle.ROUNDINGS), "SAT")
    weight = hw.Format(pick.choice([1, 3, 8, 11]), 1, seed % 4 > 0, overflow="SAT")
    frac_bits, int_bits = activation.frac_bits + weight.frac_bits + seed % 2, [3, 12, 30][seed % 3]
    types = {
        "weight": weight,
        "bias": weight,
        "accum": hw.Format(frac_bits + int_bits, int_bits),
        "result": "fixed<8,4>",
    }
    layers = [dense("a", rng.normal(0, 0.4, (3, 70)), rng.normal(0, 0.4, 3)), {"kind": "Relu", "name": "r"}]
    path = save_chain(tmp_path / "m.onnx", 70, [*layers, dense("b", rng.normal(0, 1, (3, 3)))])
    network = hw.load(
        path, activation, types={"a": types, "b": types | {"weight": "fixed<6,3>"}}, allow_input_overflow=True
    )
    x, results, used = rng.normal(0, 1, (45, 70)), [], set()
    for method in layout.DIRECT, layout.GROUPED:
        with monkeypatch.context() as patch:
            force(patch, method, used)
            results.append(
                figures(hw.exhaustive(network, x, fault=["flip", "stuck-1"], sites="*.weight", task="classify"))
            )
    assert layout.GROUPED in used
    assert results[0] == results[1]


@pytest.mark.parametrize("widths", WIDTHS)
def test_counts_equal_the_oracle(widths, tmp_path):
    for seed in range(100, 101 if widths == "huge" else 118):
        case = random_case(seed, tmp_path, widths, inputs=9, largest=2 if widths in ("huge", "mixed") else 4)
        settings, pick, clean = criterion_for(case, seed), random.Random(seed), case.expected()
        result = hw.exhaustive(case.network, case.x, fault=models_for(case.network, seed), sites="*", **settings)
        for counts in result.counts:
            for at in pick.choices(list(np.ndindex(counts.changed.shape)), k=3):
                changed, critical, error = oracle_counts(case, clean, oracle_faults(counts, at), settings)
                assert (counts.changed[at], counts.masked[at]) == (changed, 9 - changed), (seed, counts, at)
                assert counts.critical is None or (counts.critical[at], counts.tolerable[at]) == (
                    critical,
                    changed - critical,
                )
                assert counts.max_error is None or counts.max_error[at] == error


@pytest.mark.parametrize("precision", ["ap_fixed<16,6>", "ap_fixed<8,3,RND_CONV,SAT>", "ap_fixed<20,5,RND,SAT_SYM>"])
def test_layers_larger_than_a_block_and_a_tile(precision, tmp_path):
    rng = np.random.default_rng(1)
    layers = [dense("a", rng.normal(0, 0.3, (41, 1100)) / 3, rng.normal(0, 0.3, 41)), {"kind": "Relu", "name": "r"}]
    layers += [
        dense("b", rng.normal(0, 0.3, (35, 41))),
        {"kind": "Relu", "name": "s"},
        dense("c", rng.normal(0, 0.3, (4, 35))),
    ]
    network, x = hw.load(save_chain(tmp_path / "m.onnx", 1100, layers), precision), rng.normal(0, 0.5, (70, 1100))
    every, clean = hw.exhaustive(network, x, sites="*.weight", task="classify"), network.run(x).raw
    for name, critical in every.critical.items():
        harmful = np.argwhere(critical)
        for at in [*harmful[rng.choice(len(harmful), 15)], *rng.integers(critical.shape, size=(15, 3))]:
            word = np.ravel_multi_index(at[:2], critical.shape[:2])
            raw = network.run(x, faults=[hw.Faults(name, [word], flip=1 << at[2])]).raw
            assert critical[*at] == np.sum(raw.argmax(axis=1) != clean.argmax(axis=1))
            assert every.masked[name][*at] == np.sum((raw == clean).all(axis=1))


def test_counts_past_the_range_of_a_packed_verdict(tmp_path):
    network = hw.load(save_chain(tmp_path / "m.onnx", 1, [dense("fc", [[1], [0.5]])]), "ap_fixed<4,2>")
    every = hw.exhaustive(network, np.ones((70_001, 1)), fault="sign-flip", task="classify")
    assert every.critical["fc.weight"].tolist() == [[70_001], [0]]
    assert every.tolerable["fc.weight"].tolist() == [[0], [70_001]]


def test_a_most_negative_bias_survives_only_until_the_first_addition(tmp_path):
    network = hw.load(save_chain(tmp_path / "m.onnx", 2, [dense("fc", [[1, 1]], [0])]), "ap_fixed<4,4,TRN,SAT_SYM>")
    flipped = hw.Faults("fc.bias", [0], flip=8)
    assert network.run([[1, 0]], faults=[flipped]).raw.item() == -7
    assert network.run([[0, 1]], faults=[flipped]).raw.item() == -6
