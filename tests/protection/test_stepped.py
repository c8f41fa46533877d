import random
from collections import Counter
from dataclasses import astuple

import numpy as np
import pytest

import hwfault as hw
from fpga_models.training.datapath import TrainingDatapath
from tests.memory.test_recall import WORDS, random_memory
from tests.support import oracle, protection_oracle
from tests.support.random_networks import random_case
from tests.support.random_protection import random_hazards, random_masks, random_plan
from tests.support.training_oracle import Rule
from tests.training.test_fixed_point import as_type, trainer_unless

X, Y = hw.load_data("sinc")
SETTINGS = {"hidden": 2, "steps": 200, "precision": "ap_fixed<8,3>", "step_size": 0.1}
TRAINER = hw.Trainer(X, Y, **SETTINGS)
STIMULI = TRAINER.start.encode(X[:20])[0]


def test_protected_trainings_equal_the_oracle_word_for_word(tmp_path, monkeypatch):
    learned, build, outcomes = [], TrainingDatapath.network, Counter()
    monkeypatch.setattr(TrainingDatapath, "network", lambda self, words: learned.append(words) or build(self, words))
    for seed in range(80):
        case, pick = (
            random_case(seed, tmp_path, ["narrow", "medium"][seed % 2], inputs=6, largest=3),
            random.Random(seed),
        )
        settings = {"steps": 10, "step_size": 0.3, "node_fault_rate": 0, "arithmetic": "fixed", "task": "regress"}
        y = case.network.run(case.x).real[::-1]
        if not (trainer := trainer_unless(("softmax", "bits", "finer", "by 0", "cannot hold"), case, y, settings)):
            continue
        dense = [each["name"] for each in case.layers if each["kind"] == "Gemm"]
        sites = [site for site in trainer.sites.values() if site.parameter]
        plan, codes = random_plan(pick.sample(sites, min(len(sites), 2)), pick)
        model = hw.protect(trainer, plan)
        struck = [*sites, *(model.sites[name] for name in plan), *model.spares.values(), *model.spares.values()]
        ours, theirs = random_masks(struck, pick, pick.choice([1, 3, 12]))
        hazards = random_hazards(model, [site.name for site in struck], pick, 0.03) if seed % 3 else []
        response = model.exposed(hazards).run_raw(case.network.encode(case.x)[0], faults=ours)

        rule, source = trainer.rule, trainer.core.source
        plain = rule.steps, rule.step_size, rule.halving_steps, rule.decay, as_type(rule.error), as_type(rule.update)
        expected = protection_oracle.Training(
            codes,
            (source, as_type(trainer.start.signals[source].format)),
            [each for each in case.layers if each["name"] in [layer.name for layer in trainer.core.layers]],
            case.expected()[source],
            trainer.targets.tolist(),
            Rule(*plain, rule.rounding, rule.seed, trainer.core.cross_entropy),
            theirs,
            hazards,
        )
        for (code, index), word in expected.written.items():
            expected.words(code)[code.role, index] = word
        for layer in (each for each in expected.layers if each["name"] in dense):
            for (role, index), word in layer["codes"].items():
                got = learned[-1][layer["name"], role][index] * 2.0 ** oracle.frac(layer[role])
                assert got == word, seed
        protection_oracle.deploy(expected.layers)
        expected.written, expected.held = {}, {}
        last = expected.reads(theirs)
        assert response.raw.tolist() == case.expected(last)[case.network.output_name], seed
        assert (response.decoded, response.transients) == (expected.outcome, expected.transients), seed
        outcomes[expected.outcome] += 1
    assert min(outcomes[each] for each in range(3)) >= 5


@pytest.mark.parametrize("scheme", ["tmr", "secded"])
def test_no_single_faulty_bit_changes_a_protected_training(scheme):
    model, clean = hw.protect(TRAINER, {"fc2.weight": scheme}), TRAINER.run_raw(STIMULI).raw
    every = hw.exhaustive(model, X[:20], fault=["flip", "stuck-0", "stuck-1"], sites="fc2*weight", tolerance=0)
    assert hw.exhaustive(TRAINER, X[:20], sites="fc2.weight", tolerance=0).critical["fc2.weight"].any()
    for counts in every.counts:
        kind = {"flip": hw.BitFlip, "stuck-0": hw.StuckAt0, "stuck-1": hw.StuckAt1}[counts.fault.name]()
        assert not counts.changed.any()
        for *index, bit in np.ndindex(counts.changed.shape):
            response = model.run_raw(STIMULI, faults=kind.at(counts.site, tuple(index), bit))
            assert np.array_equal(response.raw, clean)
            assert counts.corrected[*index, bit] == 20 * response.decoded
    stuck = np.concatenate([each.corrected.ravel() for each in every.counts if each.fault.name == "stuck-0"])
    assert 0 < np.count_nonzero(stuck) < len(stuck)  # A bit that is always 0 is never upset by sticking there.


def test_bits_that_tmr_leaves_out_fare_as_with_no_protection():
    settings = {"fault": "stuck-1", "sites": "fc2.weight", "tolerance": 0.02}
    plain, some = (
        hw.exhaustive(each, X[:20], **settings).max_error["fc2.weight"]
        for each in (TRAINER, hw.protect(TRAINER, {"fc2.weight": hw.Tmr([7, 4])}))
    )
    assert plain[..., [7, 4]].any()
    assert np.array_equal(some, plain * ~np.isin(range(8), [7, 4]))


def test_sampled_trainings_count_what_the_decoders_met_and_replay_alike():
    model = hw.protect(TRAINER, {"fc1.weight": "parity", "fc2.weight": "secded", "sigmoid1.table": "secded"})
    result = hw.monte_carlo(model, X[:20], fault="stuck-1", sites="*.weight", trials=30, tolerance=0.05)
    trials, seen = result.trials(), Counter()
    for trial in range(30):
        explained = result.replay(trial)
        seen[explained.outcome] += 1
        assert explained.critical == round(20 * trials["critical"][trial])
        assert (trials["corrected"][trial] == 1) == (explained.outcome == "corrected")
    assert seen.keys() >= {"corrected", "masked"}
    assert trials["detected"].any()
    table = hw.Faults("sigmoid1.table", list(range(1024)), flip=16)
    assert np.array_equal(model.run_raw(STIMULI, faults=table).raw, TRAINER.run_raw(STIMULI).raw)
    assert not np.array_equal(TRAINER.run_raw(STIMULI, faults=table).raw, TRAINER.run_raw(STIMULI).raw)


def test_what_cannot_be_simulated_is_refused():
    for settings, plan, message in [
        ({"arithmetic": "float"}, {"fc1.weight": "tmr"}, "in float64 has no stored bits"),
        ({"fault": "flip", "rate": 0.01}, {"fc1.weight": "tmr"}, "faults of its own into fc1.weight"),
        ({}, {"fc1.gradient": "tmr"}, "only stored words can be protected"),
        ({}, {"fc1": "nodes"}, "only stored words can be protected"),
    ]:
        with pytest.raises(hw.InputError, match=message):
            hw.protect(hw.Trainer(X, Y, **SETTINGS | settings), plan)
    model = hw.protect(TRAINER, {"fc1.weight": "tmr"})
    for fault in "noise:deviation=0.1", "noise:deviation=0.1,transient":
        with pytest.raises(hw.InputError, match="a code acts on bits"):
            hw.monte_carlo(model, X[:5], fault=fault, trials=2)
    with pytest.raises(hw.InputError, match="cannot save a Trainer"):
        hw.save(model, "never.hwf")


def test_recall_under_transients_on_protected_words_equals_the_oracle():
    changed = 0
    for seed in range(12):
        memory, pick = random_memory(seed, neurons=16, size=8, odd_sums=True)
        memory = memory.with_settings(rounds=2)
        sites = [site for site in memory.sites.values() if site.stored]
        plan, codes = random_plan(sites, pick)
        model, stimuli = hw.protect(memory, plan), memory.encode(memory.queries(2, epsilon=0.15, seed=seed))[0]
        struck = [*sites, *model.spares.values()]
        ours, theirs = random_masks(struck, pick, pick.choice([0, 6]))
        hazards = random_hazards(model, [site.name for site in struck], pick, 0.004)
        types = {name: oracle.Type(*astuple(getattr(memory.words, name))) for name in WORDS}
        members, weights = ([each.tolist() for each in part] for part in (memory.design.members, memory.codes))
        plain = protection_oracle.Memory(
            codes, members, weights, memory.levels, memory.margin, types, vars(memory.rule), theirs, hazards
        )
        result = model.exposed(hazards).run_raw(stimuli, faults=ours)
        expected = [plain.recall(row[:16], row[16:32], row[32]) for row in stimuli.tolist()]
        assert list(zip(result.states.tolist(), result.rounds.tolist(), strict=True)) == expected, seed
        assert result.transients == plain.transients
        changed += (result.rounds != memory.run_raw(stimuli).rounds).any()
    assert changed >= 3


def test_each_query_has_its_own_outcome():
    memory = hw.AssociativeMemory.generate(neurons=20, message_bits=3, ones=2, cluster_size=10, layers=1)
    model, stimuli = hw.protect(memory, {"constraint.weight": "secded"}), memory.encode(memory.queries(40))[0]
    exposed = model.exposed(random_hazards(model, ["constraint.weight"], random.Random(0), 0.001))
    alone = [exposed.run_raw(row[None]) for row in stimuli]
    assert exposed.run_raw(stimuli).decoded.tolist() == [each.decoded[0] for each in alone]
    assert not any(each.decoded[0] for each in alone if not each.transients)
    assert {each.decoded[0] for each in alone} >= {0, 1}
