import dataclasses
import itertools
import math
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import hwfault as hw
from fpga_models.faults.protocol import CORRECTED, DETECTED
from fpga_models.faults.sets import FaultSets
from fpga_models.protection.storage import Storage
from hwfault.assets import DIGITS_CLASSIFIER, EXAMPLE_MISSION
from hwfault.hardening.planner import Planner, with_parity
from hwfault.reliability.bit_risks import bit_risks
from hwfault.reliability.exposure import FIT, WRONG, WRONG_BOUND, Exposure, fatal_pairs

X = hw.load_data("digits").x[:100]
NET = hw.load(DIGITS_CLASSIFIER, "ap_fixed<16,6>", types={"fc3": {"weight": "fixed<4,2>", "bias": "fixed<3,0>"}})
PAGE = (Path(__file__).parents[2] / "docs/reliability.md").read_text()


def mission(limit=None, **memory):
    """Only the last layer counts: 670 bits, and 10 inferences between scrubs."""
    profile = {"duration": "1000 h", "devices": 50, "inference_rate": "5 /h", "left_out": ["fc[12].*", "softmax.*"]}
    ram = {"holds": ["fc3.*"], "upset_rate": "1000 FIT/Mb", "source": "a test", "scrub_period": "2 h"} | memory
    return hw.load_mission({"mission": profile, "memory": {"ram": ram}} | ({"limit": limit} if limit else {}))


def flips(model):
    return hw.exhaustive(model, X, sites=hw.exposed_sites(model, mission()))


def test_rates_follow_the_formulas_bit_by_bit():
    result = flips(NET)
    rates, counts = hw.failure_rates(NET, result, mission()), np.concatenate([*result.critical.values()], axis=None)
    upper = [stats.binomtest(int(k), 100, alternative="less").proportion_ci().high for k in range(101)]
    for side, shares in enumerate([counts / 100, [upper[k] for k in counts]]):
        fit = sum(1e-3 * (1 - (1 - p) ** 10) for p in shares)
        assert rates.fit[side] == pytest.approx(fit)
        assert rates.mtbf_hours[side] == pytest.approx(1e9 / fit)
        assert rates.wrong_share[side] == pytest.approx(1e-12 * 2 / 2 * sum(shares), rel=1e-9, abs=0)
        assert rates.mission_chance[side] == pytest.approx(1 - math.exp(-fit * 1e-6), rel=1e-6, abs=0)
        assert rates.fleet_chance[side] == pytest.approx(1 - math.exp(-fit * 1e-6 * 50), rel=1e-6, abs=0)
    assert rates.met is None
    assert "not the device's" in rates.scope
    assert rates.left_out[0].startswith("configuration memory")
    assert "fc1.weight" in rates.left_out


def test_triplicated_nodes_leave_only_upsets_in_two_replicas():
    model, node_bits = hw.protect(NET, {"fc3": "nodes"}), 16 * 4 + 3
    rates = hw.failure_rates(model, flips(model), mission())
    assert rates.fit == pytest.approx([10 * 3 * node_bits**2 * 1e-3 * 1e-12 * 2] * 2, rel=1e-9, abs=0)
    assert sum(part.bits for part in rates.parts) == 3 * 670


def test_the_worked_example_in_the_docs():
    assert EXAMPLE_MISSION.read_text() in PAGE
    names = {}
    for code in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(code, names)
    bits = 16 * (64 * 32 + 32 + 32 * 16 + 16 + 16 * 10 + 10) + 2 * 1024 * 18
    rates, fit = names["rates"], bits * 20 / 1e6 + 50 * 0.05 * 6
    assert rates.fit.bound == pytest.approx(fit)
    for figure in f"{bits:,}", f"{fit:.2f}", f"{1e9 / fit / 8766:,.0f} years", f"{rates.fleet_chance.bound:.1%}":
        assert figure in PAGE


@pytest.mark.parametrize(("scheme", "bits", "closed_form"), [(hw.Secded(), 13, 13 * 12 / 2), (hw.Tmr([0]), 3, 3)])
def test_pile_up_agrees_with_a_simulation_of_upsets_and_scrubbing(scheme, bits, closed_form):
    """Upsets arrive at random times, and the real decoder reads each word after each, until the scrub."""
    rng, periods, upsets = np.random.default_rng(0), 40_000_000, 0.02 / bits
    site = hw.Site(layer="a", role="weight", shape=(1,), format=hw.Format(8, 1), stored=True)
    storage, arrivals = Storage(site, scheme, np.array([-77])), rng.poisson(upsets * bits * periods)
    period, time = np.divmod(np.sort(rng.random(arrivals)) * periods, 1)
    # Set k holds upset k and those before it in its period.
    history = [(np.flatnonzero(period[n:] == period[: arrivals - n]) + n, n) for n in range(5)]
    owner, cell = np.concatenate([k for k, _ in history]), rng.integers(bits, size=arrivals)
    cell = cell[np.concatenate([k - n for k, n in history])]
    data_bits = 8 if bits == 13 else 1
    on_spare = cell >= data_bits
    word, bit = (0 * cell, cell - 8 * on_spare) if bits == 13 else ((cell - 1) * on_spare, 0 * cell)
    effect = hw.Effect(0 * bit - 1, 1 << bit, np.ones(len(bit)), np.zeros(len(bit)))
    reading = storage.read(FaultSets(arrivals, owner, 0 * owner, word, effect), on_spare, 0 * owner)
    failed = (reading.errors != 0) | (reading.decoded == 2)
    lasts = np.where(np.append(period[1:] == period[:-1], False), np.roll(time, -1), 1) - time

    risk = Exposure(fit_per_bit=upsets / 3 * 1e9, hours=3, inferences=1).pile_up(fatal_pairs(scheme, site))
    assert risk[FIT] / 1e9 == pytest.approx(closed_form * (upsets / 3) ** 2 * 3, rel=1e-9, abs=0)
    assert len(np.unique(period[failed])) / (3 * periods) == pytest.approx(risk[FIT] / 1e9, rel=0.05)
    assert lasts[failed].sum() / periods == pytest.approx(risk[WRONG], rel=0.06)


@pytest.mark.parametrize("layout", ["ram", "registers"])
def test_the_planner_predicts_what_injection_gives(layout):
    planner = planner_for(mission(layout=layout))
    plans = [planner.best(share) for share in (0, 0.1, 0.3, 0.6, 2)]
    for plan in [*plans, {"fc3.weight": hw.Parity(), "fc3.bias": hw.Secded()}]:
        rates = hw.failure_rates(model := hw.protect(NET, plan), flips(model), mission())
        assert [*rates.fit, *rates.wrong_share] == pytest.approx(planner.risk(plan), rel=1e-9, abs=0)


def planner_for(given):
    options = {"schemes": ["tmr", "secded", "parity"], "figure": "wrong_share", "confidence": 0.95}
    return Planner(NET, given, flips(NET), flips(with_parity(NET, given)), **options)


@pytest.mark.parametrize("inputs", [3, 255, 256, 70_000])
def test_tabulated_risks_equal_those_taken_bit_by_bit(inputs):
    """With 255 or 256 different counts, the rows' numbers are at the edge of a byte."""
    rng, exposure = np.random.default_rng(inputs), Exposure(fit_per_bit=1e-3, hours=2, inferences=10)
    critical = rng.permutation(np.arange(640) * (inputs // 640 + 1) % inputs + 1).reshape(10, 16, 4)
    decoded, where = rng.choice([0, CORRECTED, DETECTED], critical.shape), rng.random((160, 4)) < 0.5
    counts = hw.exhaustive(NET, X[:1], sites="fc3.weight").counts[0]
    counts = dataclasses.replace(counts, critical=critical, decoded=decoded, by_input=np.zeros(inputs))
    plain = (exposure.single(critical, inputs, 0.9) * (decoded != CORRECTED)[..., None]).reshape(160, 4, 4)
    risks = bit_risks(NET, counts, exposure, 0.9)
    assert np.array_equal(risks.table[risks.rows], plain)
    assert risks.by_bit == pytest.approx(plain.sum(axis=0), rel=1e-12, abs=0)
    assert risks.total(where) == pytest.approx(plain[where].sum(axis=0), rel=1e-12, abs=0)


def test_no_buildable_plan_is_cheaper_than_the_planners():
    def options(width):
        columns = (each for count in range(1, width + 1) for each in itertools.combinations(range(width), count))
        return [None, hw.Parity(), hw.Secded(), *map(hw.Tmr, columns)]

    planner, pairs = planner_for(mission()), itertools.product(options(4), options(3))
    plans = [{k: v for k, v in zip(["fc3.weight", "fc3.bias"], pair, strict=True) if v} for pair in pairs]
    every = [(planner.risk(each)[WRONG_BOUND], planner.bits(each)) for each in plans]
    for limit in [risk * 1.00001 for risk, _ in every]:
        assert planner.bits(planner.cheapest(limit)) == min(bits for risk, bits in every if risk <= limit)


def test_harden_meets_a_limit_or_a_budget_or_says_that_it_cannot():
    met = hw.harden(NET, X, mission({"failure_rate": "0.001 FIT"}))
    assert (met.met, met.before.met, met.spare_bits, met.after.critical) == (True, False, 160 * 4 + 10 * 4, 0)
    assert hw.harden(NET, X, mission({"failure_rate": "1 FIT"})).spare_bits == 0
    within = hw.harden(NET, X, mission(), budget=0.6, schemes="tmr", clip=True, held_out=X[:7])
    assert (within.met, within.after.inputs, within.comparators) == (None, 7, 48)
    assert 0 < within.overhead <= 0.6
    never = hw.harden(NET, X, mission({"mtbf": "1e30 h"}))
    assert (never.met, never.reachable, never.overhead) == (False, False, 2)


def test_decisions_that_clipping_itself_changes_are_counted():
    result = hw.harden(NET, X[:3] / 4, mission(), budget=0, clip=True, held_out=X)
    assert result.spoilt == np.sum(result.model.run(X).raw.argmax(axis=1) != NET.run(X).raw.argmax(axis=1)) > 0


def test_a_plan_that_misses_on_held_out_inputs_gets_one_safer_try_and_is_judged_there():
    def attempt(held_out, limit):
        return hw.harden(NET, X, mission({"wrong_inferences": f"{limit * 1e9} ppb"}), held_out=held_out, schemes="tmr")

    limit = hw.failure_rates(NET, flips(NET), mission()).wrong_share.bound * 1.01
    same, fewer, few = (attempt(X[:count], limit) for count in (100, 70, 3))
    assert [(each.met, each.spare_bits > 0) for each in (same, fewer, few)] == [
        (True, False),
        (True, True),
        (False, True),
    ]
    assert few.reachable


def test_an_interrupted_hardening_resumes(tmp_path):
    def interrupt(done, total):
        if done > total // 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        hw.harden(NET, X, mission(), budget=0.5, output=tmp_path, progress=interrupt)
    steps = []
    resumed = hw.harden(NET, X, mission(), budget=0.5, output=tmp_path, progress=lambda done, _: steps.append(done))
    assert min(steps) > 2000
    assert resumed.summary() == hw.harden(NET, X, mission(), budget=0.5).summary()


def test_a_result_that_cannot_vouch_for_the_model_is_refused():
    with pytest.raises(hw.InputError, match="on this very model"):
        hw.failure_rates(hw.protect(NET, {"fc3.bias": "tmr"}), flips(NET), mission())
    with pytest.raises(hw.InputError, match=r"did not flip the bits of fc3\.bias"):
        hw.failure_rates(NET, hw.exhaustive(NET, X, sites="fc3.weight"), mission())


def test_equal_quantities_in_other_units_agree():
    beam = mission(upset_rate="2.4e-11 /bit/day").memory["ram"]
    text = (
        EXAMPLE_MISSION.read_text()
        .replace('upset_rate = "20', "#")
        .replace("# cross", "cross")
        .replace("# flux", "flux")
    )
    assert beam.fit_per_bit == pytest.approx(1e-3)
    assert hw.load_mission(tomllib.loads(text)).memory["block_ram"].fit_per_bit == pytest.approx(1.5e-15 * 13 * 1e9)
    assert mission({"mtbf": "2e8 h"}).goal == ("fit", 5)
    assert mission({"fleet_failure_chance": "50 %"}).goal.most == pytest.approx(math.log(2) * 1e9 / 50_000)
    assert Exposure.of(mission(scrub_period="never").memory["ram"], mission())[1:] == (1000, 5000)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("scrub_period", "scrub_peroid", "memory.block_ram: unknown key 'scrub_peroid'; did you mean 'scrub_period'?"),
        ("[configuration]", "[configuraton]", "unknown key 'configuraton'; did you mean 'configuration'?"),
        ('"10 years"', "10", "mission.duration: 10 has no unit"),
        ("20 FIT/Mb", "20 FIT/MB", "memory.block_ram.upset_rate: '20 FIT/MB' has the unknown unit 'FIT/MB'"),
        ("20 FIT/Mb", "-20 FIT/Mb", "must be above 0"),
        ('"5 %"', '"500 %"', "configuration.used: '500 %' must be at most 100 %"),
        ("devices = 1000", "", "mission.devices is missing"),
        ("devices = 1000", "devices = true", "mission.devices: input should be a valid integer"),
        ("# mtbf", "mtbf", "limit: give exactly one of"),
        ("# flux", "flux", "give either upset_rate, or both"),
        ("[limit]", "[limit", "not a valid UTF-8 TOML file"),
        ('["*"]', '["*.weight"]', "does not say where to find fc1.bias"),
        ('["*"]', '["*", "conv*"]', "'conv*' matches no stored site"),
        ("# left_out", "left_out", "in both memory.block_ram and left_out"),
    ],
)
def test_mistakes_in_a_mission_are_named(tmp_path, old, new, message):
    (tmp_path / "m.toml").write_text(EXAMPLE_MISSION.read_text().replace(old, new, 1))
    with pytest.raises(hw.InputError, match=re.escape(message)):
        hw.exposed_sites(NET, tmp_path / "m.toml")
