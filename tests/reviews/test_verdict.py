import dataclasses
import re

import numpy as np
import pytest
from scipy import stats

import hwfault as hw
from hwfault.campaigns.experiment import Experiment
from hwfault.reviews import effort
from hwfault.reviews.flips import run_flips, stored_sites
from hwfault.reviews.risk import Assessment
from hwfault.reviews.verdict import judge
from tests.support.reviews import QUICK, X, mission, save_small

pytestmark = pytest.mark.usefixtures("no_plots")
MIXED = {"fc1.weight": hw.Tmr([9, 8]), "fc1.bias": "secded", "fc2.weight": "parity"}
VOTED = {"fc1": hw.Nodes([0, 2, 3]), "fc2.result": "tmr", "fc2.accum": hw.Tmr([9])}


def flips(model, x=X, share=None, seed=0, **settings):
    settings = hw.Settings(sites=stored_sites(model), workers=1, **settings or {"task": "classify"})
    return run_flips(Experiment(model, x, settings), settings, share, seed)


def assess(model, found, *limit, **options):
    return Assessment(model, found, hw.load_mission(mission(*limit, **options)))


def review(model, *limit, x=X, **settings):
    return hw.review(model, x, mission=mission(*limit), task="classify", **QUICK | settings)


@pytest.fixture(scope="module")
def limits(net):
    """The lower limit on FIT, the estimate and the upper limit, from SciPy's intervals."""
    counts = np.concatenate([*hw.exhaustive(net, X, task="classify").critical.values()], axis=None)
    tests = {k: stats.binomtest(int(k), len(X)).proportion_ci(0.9) for k in np.unique(counts)}
    shares = np.array([(tests[k].low, k / len(X), tests[k].high) for k in counts])
    return (1 - (1 - shares) ** 10).sum(axis=0)


def test_only_the_upper_limit_passes_and_only_the_lower_one_fails(net, limits):
    (low, _, high), found = limits, flips(net)
    statuses = {
        high * 1.0001: "PASS",
        high * 0.9999: "NOT ENOUGH TRIALS",
        low * 1.0001: "NOT ENOUGH TRIALS",
        low * 0.9999: "FAIL",
    }
    for limit, status in statuses.items():
        assert judge(assess(net, found, limit), len(X), rtl_agrees=None).status == status
        assert judge(assess(net, found, limit + 50, 50), len(X), rtl_agrees=None).status == status
    alone = judge(assess(net, found, 40, 50), len(X), rtl_agrees=None)
    assert alone[:2] == ("FAIL", "Configuration memory alone is bounded at 50 FIT, over the limit of 40 FIT.")


@pytest.mark.parametrize(("side", "status", "word"), [(2, "PASS", "pass"), (0, "FAIL", "failure")])
def test_the_inputs_that_it_asks_for_settle_it(net, limits, side, status, word):
    limit = (limits[1] + limits[side]) / 2
    verdict = judge(assess(net, flips(net), limit), len(X), rtl_agrees=None)
    assert f"about {verdict.inputs_needed} inputs could show a {word}: give more data" in verdict.reason
    for copies, expected in (-(-verdict.inputs_needed // len(X)), status), (2, "NOT ENOUGH TRIALS"):
        again = assess(net, flips(net, np.tile(X, (copies, 1))), limit)
        assert judge(again, len(X), rtl_agrees=None).status == expected


def test_a_plan_passes_nothing_until_it_is_built(net, limits, tmp_path):
    plain = review(net, limits[0] / 2, output=tmp_path)
    (design,) = plain.designs
    assert (plain.verdict, design.protection.after.met) == ("FAIL", True)
    assert "meets the limit, but is not in this design" in plain.html()
    assert "Stored words only, not the device." in plain.html()

    built = review(hw.load(tmp_path / "hardened.hwf"), limits[0] / 2)
    protection = built.designs[0].protection
    assert (built.verdict, protection.built_in, built.designs[0].hardened_file) == ("PASS", True, None)
    assert protection.before.fit == design.rates.fit
    assert protection.full_tmr == pytest.approx(3 * 510 * 2e-9)


def test_a_plan_that_misses_the_limit_is_not_written(net, tmp_path):
    assert review(net, 1e-9, output=tmp_path).verdict == "FAIL"
    assert not (tmp_path / "hardened.hwf").exists()
    assert "the best plan, not enough" in (tmp_path / "review.html").read_text()


def test_without_a_limit_there_are_rates_and_a_plan_but_no_verdict(net):
    result = review(net)
    assert result.verdict is None
    assert 0 < result.summary()["designs"][0]["protection"]["overhead"] <= 0.5


def test_the_worst_design_gives_the_verdict(net, limits):
    result = review(
        {"bare": net, "coded": hw.protect(net, dict.fromkeys(stored_sites(net), "secded"))}, limits[1] * 1.01
    )
    assert [each.verdict.status for each in result.designs] == ["NOT ENOUGH TRIALS", "PASS"]
    assert repr(result).startswith("<Review: NOT ENOUGH TRIALS\n  <DesignReview of bare: NOT ENOUGH TRIALS. At most")


@pytest.mark.parametrize("kind", ["mtbf", "fleet_failure_chance", "wrong_inferences"])
def test_every_kind_of_limit_turns_at_its_own_bound(net, kind):
    found = flips(net)
    rates = assess(net, found).rates
    for slack, passes in (1.001, True), (0.999, False):
        limit, words = {
            "mtbf": (f"{rates.mtbf_hours.bound / slack} h", "(an MTBF of "),
            "fleet_failure_chance": (f"{100 * rates.fleet_chance.bound * slack} %", "% chance that any device fails)"),
            "wrong_inferences": (f"{100 * rates.wrong_share.bound * slack} %", "of inferences are wrong"),
        }[kind]
        assessment = Assessment(net, found, hw.load_mission(mission() | {"limit": {kind: limit}}))
        verdict = judge(assessment, len(X), rtl_agrees=None)
        assert (verdict.status, words in verdict.reason) == ("PASS" if passes else "NOT ENOUGH TRIALS", True)


def test_upsets_that_collect_pass_nothing_on_single_flips(net):
    harsh = mission(upset_rate="2e6 FIT/bit") | {"limit": {"wrong_inferences": "20 %"}}  # 2 upsets a scrub period
    assessment = Assessment(net, flips(net), hw.load_mission(harsh))
    verdict = judge(assessment, len(X), rtl_agrees=None)
    assert (assessment.rates.met, verdict.status) == (True, "NOT ENOUGH TRIALS")
    assert "scrub more often" in verdict.reason
    assert assessment.joint[[1, 3]] == pytest.approx([510 * 2e6 * 2.04 / 2, 2.04**2 / 6])


def test_a_pass_says_what_it_does_not_cover(net):
    partial = mission(1000, 5, holds=["*.bias"])
    partial["mission"]["left_out"] = ["*.weight"]
    result = hw.review(net, X, task="classify", mission=partial, **QUICK)
    assert result.designs[0].verdict.reason.endswith("1,000 FIT. The mission leaves out 420 of the 510 stored bits.")
    absent = result.html().partition("Absent")[2].partition("</ul>")[0]
    assert all(each in absent for each in ("routing:</b> not simulated, only bounded", "fc1.weight, fc2.weight"))
    assert absent.count("clocks") == 1


def test_a_bound_that_protection_raises_is_explained(net):
    for scheme, raised in ("parity", True), ("secded", False):
        result = review(hw.protect(net, dict.fromkeys(stored_sites(net), scheme)), 1000, x=X[:5])
        assert ("Why a bound rises" in result.html()) == raised


@pytest.mark.parametrize("share", [None, 0.5])
def test_triplicated_nodes_fail_by_their_double_upsets(net, share):
    model = hw.protect(net, {"fc1": "nodes", "fc2": "nodes"})
    fit = 3 * (6 * 50**2 + 3 * 70**2) * 2e-9  # Any two replicas of a node, of 50 or 70 bits each
    found = flips(model, share=share)
    for limit, status in (fit * 1.01, "PASS"), (fit * 0.99, "FAIL"):
        assert judge(assess(model, found, limit), len(X), rtl_agrees=None).status == status


def test_copies_of_computed_words_are_no_stored_bits(net):
    result = review(hw.protect(net, VOTED), 1000, fault="stuck-node")
    (design,) = result.summary()["designs"]
    assert design["protection"]["spare_bits"] == 2 * 3 * 50
    assert design["outcomes"][1]["shares"]["corrected"]["value"] > 0
    assert effort.Costs(result.designs[0].model).broken_run > 10 * effort.Costs(net).broken_run  # so its curves are cut
    assert "tmr of 3 nodes, voted after relu" in result.html()


@pytest.mark.parametrize("schemes", [{}, MIXED, VOTED])
def test_the_limits_are_those_of_the_failure_rates(net, schemes):
    model = hw.protect(net, schemes)
    assessment = assess(model, flips(model), None, 3, upset_rate="1e5 FIT/bit")
    assert assessment.limits()[1] == pytest.approx([*assessment.rates.fit, *assessment.rates.wrong_share])


@pytest.mark.parametrize("kind", ["network", "protected", "voted", "memory"])
def test_a_sampled_flip_does_what_it_does_in_an_exhaustive_campaign(net, kind):
    model, x, settings = (
        net if kind == "network" else hw.protect(net, VOTED if kind == "voted" else MIXED),
        X,
        {"tolerance": 0.25},
    )
    if kind == "memory":
        model = hw.AssociativeMemory.generate(neurons=10, cluster_size=10, message_bits=4, ones=2, layers=1)
        x, settings = model.queries(10), {"confidence": 0.9}
    every, sample = flips(model, x, **settings), flips(model, x, 0.5, **settings)
    for whole, part in zip(every.result.counts, sample.result.counts, strict=True):
        for name in "changed", "critical", *["max_error"] * (kind != "memory"):
            expected = np.take_along_axis(whole.by_word(getattr(whole, name)), sample.drawn[whole.site.name], 0)
            assert np.array_equal(getattr(part, name), expected)
    worst = sample.worst(model, 3)
    assert worst[0].critical
    assert all(every.result.critical[each.site][(*each.index, each.bit)] == each.critical for each in worst)


@pytest.mark.parametrize("schemes", [{}, MIXED, VOTED])
def test_sampled_limits_hold_the_exhaustive_ones(net, schemes):
    model = hw.protect(net, schemes)
    exact = assess(model, flips(model))
    samples = [assess(model, flips(model, share=0.3, seed=seed)) for seed in range(20)]
    for name in "fit", "wrong_share":
        values, bounds = np.array([getattr(each.rates, name) for each in samples]).T
        assert values.mean() == pytest.approx(getattr(exact.rates, name).value, rel=0.1)
        assert (bounds >= getattr(exact.rates, name).bound).sum() >= 19
    assert sum(each.limits()[0][1] <= exact.limits()[0][1] for each in samples) >= 19
    ignored = {"parts": (), "critical": 0}
    assert dataclasses.replace(samples[0].rates, **ignored) == dataclasses.replace(exact.rates, **ignored)


def test_a_costly_design_is_cut_or_sampled_and_says_so(net, limits, monkeypatch):
    per_input = effort.Costs(net).exhaustive([(hw.BitFlip(), net.sites[each]) for each in stored_sites(net)])[1]
    monkeypatch.setattr(effort, "FLIPS", 50.5 * per_input / QUICK["effort"])
    cut = review(net, 1000)
    assert (cut.designs[0].rates.inputs, cut.designs[0].flips_sampled) == (50, False)
    assert "Single faults and failure rates: 50 random inputs of the 120." in cut.html()

    monkeypatch.setattr(effort, "FLIPS", 20 * per_input / QUICK["effort"])
    sampled = review(net, limits[1] * 1.3)
    (design,) = sampled.designs
    assert design.verdict.status == "NOT ENOUGH TRIALS"
    assert f"{design.verdict.faults_needed:,} sampled bits" in design.verdict.reason
    assert re.search(r"a sample of \d+ of 510 stored bits", sampled.html())
    assert design.protection.after.met
    assert 0 < len(design.protection.model.schemes) < 4


def test_a_review_that_would_take_hours_is_refused_at_once(tmp_path, monkeypatch):
    wide = hw.load(save_small(tmp_path / "m.onnx"), "ap_fixed<40,10>")
    monkeypatch.setattr(effort, "_LONGEST", 1)
    with pytest.raises(hw.InputError, match="pass 64 bits; narrow its formats, or allow that with --effort 2"):
        review(wide, 1000)
