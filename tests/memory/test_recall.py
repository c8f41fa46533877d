import random
from dataclasses import astuple

import numpy as np
import pytest

import hwfault as hw
from fpga_models.faults.sets import one_set
from hwfault.faults.sampling import Dose, populations
from hwfault.faults.selection import select
from hwfault.memory.formats import quantised
from tests.support import draws, oracle
from tests.support.memory_oracle import Memory

WORDS = "weight", "accum", "state", "constraint_threshold", "constraint_noise", "pattern_threshold", "pattern_noise"


def random_memory(seed, *, neurons, size, odd_sums):
    """Generated constraints, sometimes scaled to reals, in random formats and under random settings."""
    pick, rng = random.Random(seed), np.random.default_rng(seed)
    shape = {"neurons": neurons, "cluster_size": size, "message_bits": max(size // 4, 3), "ones": 3, "layers": 2}
    design = hw.AssociativeMemory.generate(**shape, constraints=pick.choice([3, size]), seed=seed).design
    weights = design.weights
    if seed % 2:  # Mixing rows makes them dense and real.
        weights = [
            (np.eye(len(w)) + rng.normal(0, 0.2, (len(w), len(w))) * (rng.random((len(w), len(w))) < 0.5)) @ w
            for w in weights
        ]
    bits = pick.choice([3, 7, 30]) * (seed % 2)
    types = {"constraint": {"weight": hw.Format(5 + bits, 5, rounding="RND")}, "pattern": {}}
    if odd_sums and pick.random() < 0.4:
        types["constraint"]["accum"] = hw.Format(
            pick.randint(7, 12), 6, True, *map(pick.choice, (oracle.ROUNDINGS, oracle.OVERFLOWS))
        )
    if pick.random() < 0.5:
        types["pattern"] = {"threshold": hw.Format(5, 1, False), "noise": hw.Format(5, 2)}
        types["constraint"] |= {"noise": hw.Format(6, 2), "threshold": hw.Format(12, 7, False)}
    rule = {
        "pattern_noise": pick.choice([0, 0, 0.3, 0.6, 1.2]),
        "constraint_noise": pick.choice([0, 0, 0.7]),
        "pattern_threshold": pick.choice([0.95, 0.6, 0.5]),
        "constraint_threshold": pick.choice([None, None, 1.5, 0.3]),
        "steps": pick.choice([1, 6, 15]),
        "accept": pick.choice(["exact", "quiet", "oracle"]),
    }
    if odd_sums and seed % 5 == 0:
        rule = {"schedule": pick.choice(["single", "guarded"])}
    settings = {"generator": design.generator, "levels": pick.choice([4, 6]), "types": types, "rounds": 4}
    return hw.AssociativeMemory.from_clusters(design.members, weights, **settings, **rule), pick


def random_faults(memory, pick, *, any_effect):
    faults = []
    for site in pick.choices(list(memory.sites.values()), k=pick.choice([0, 1, 3, 8])):
        on_operand = site.operand is not None and pick.random() < 0.4
        width = (site.operand if on_operand else site.format).width
        keep = pick.choice([-1, 0, ~(1 << pick.randrange(width))]) if any_effect or not on_operand else 0
        gain = pick.choice([1, 1, -1, 1.5]) if (any_effect or site.stored) and not on_operand else 1
        flip = pick.choice([0, 1 << pick.randrange(width)])
        faults.append(hw.Faults(site.name, [pick.randrange(site.size)], keep, flip, gain, on_operand=on_operand))
    return faults


def test_recall_equals_the_oracle_in_any_format_under_any_faults():
    changed = transients = 0
    for seed in range(90):
        memory, pick = random_memory(seed, neurons=16, size=8, odd_sums=True)
        faults, hazards = random_faults(memory, pick, any_effect=seed % 2), []
        if seed % 3 == 0:
            chosen = select(memory.sites, ["flip", "open", "stuck-node", "noise:deviation=1"], "*").targets
            dose = Dose("count", 1) if seed % 2 else Dose("rate", 0.003)
            hazards = [each.hazard(dose, np.random.default_rng(seed)) for each in populations(chosen)]
        stimuli = memory.encode(memory.queries(3, epsilon=0.15, seed=seed))[0]
        defects = [
            draws.as_oracle_fault(memory.sites[f.site], f.on_operand, f.words[0], (f.keep, f.flip, f.gain, 0))
            for f in faults
        ]
        types = {name: oracle.Type(*astuple(getattr(memory.words, name))) for name in WORDS}
        members, codes = ([each.tolist() for each in part] for part in (memory.design.members, memory.codes))
        plain = Memory(members, codes, memory.levels, memory.margin, types, vars(memory.rule), defects, hazards)
        expected = [plain.recall(row[:16], row[16:32], row[32]) for row in stimuli.tolist()]
        for trace in False, True:
            result = memory.exposed(hazards).run_raw(stimuli, faults=faults, trace=trace)
            assert list(zip(result.states.tolist(), result.rounds.tolist(), strict=True)) == expected, seed
            assert result.transients == plain.transients
        changed, transients = changed + (result.states != stimuli[:, :16]).any(), transients + plain.transients
    assert changed > 40
    assert transients > 1000


@pytest.mark.parametrize(("neurons", "size"), [(60, 20), (160, 80), (150, 150)])
def test_the_fast_path_equals_the_plain_one_under_faults(neurons, size):
    changed = 0
    for seed in range(60 if size == 20 else 8):
        memory, pick = random_memory(seed, neurons=neurons, size=size, odd_sums=False)
        memory = memory.with_settings(steps=pick.choice([5, 41]), rounds=6)
        faults = one_set(random_faults(memory, pick, any_effect=False), memory.sites)
        x, stored, _ = memory.queries(12, errors=pick.choice([1, 2, 5]), seed=seed)
        fast, plain = (memory.prepared(*faults, plainly=each) for each in (False, True))
        assert fast.args[1] is not None
        ours, theirs = (each(x, stored, np.arange(12)) for each in (fast, plain))
        assert (ours.states == theirs.states).all(), seed
        assert (ours.rounds == theirs.rounds).all(), seed
        changed += (ours.states != x).any()
    assert changed >= 3


def test_a_broken_constraint_is_violated_by_a_stored_pattern_and_blocks_its_cluster(generated):
    stored = generated.queries(20, epsilon=0).stored
    cluster, _, neuron = generated.connection(0)
    broken = generated.recall(stored, faults="open@constraint.weight[0]")
    assert (broken.rounds == np.where(stored[:, neuron] != 0, 40, 0)).all()
    assert (broken.states == stored).all()
    assert cluster == 0
    stuck = generated.recall(stored, faults=f"stuck-node@pattern.result[{neuron}]").states
    assert (stuck == np.where(np.arange(400) == neuron, 0, stored)).all()


def test_the_noiseless_vectors_match_exactly(outside_data, learned):
    cases = np.load(outside_data / "memory" / "noiseless_vectors_1.npz")
    design = learned.design
    memory = hw.AssociativeMemory.from_clusters(
        design.members, design.weights, margin=0.01, precision="ap_fixed<24,4,AP_RND>"
    )
    result = memory.recall(cases["query"], pattern_noise=0, constraint_noise=0, seed=0)
    assert (result.states == cases["final"]).all()
    assert (result.rounds == cases["rounds"]).all()


@pytest.mark.parametrize(("bits", "residual"), [(8, 1.8125), (10, 0.421875), (12, 0.109375), (16, 0.00732421875)])
def test_the_margin_follows_the_rounding_so_stored_patterns_stay(learned, bits, residual):
    design = learned.design
    memory = hw.AssociativeMemory.from_clusters(
        design.members, design.weights, generator=design.generator, precision=hw.Format(bits, 4, rounding="RND")
    )
    assert (memory.residual, memory.margin) == (residual, residual + 2.0 ** (4 - bits))
    result = memory.recall(memory.queries(300, epsilon=0), pattern_noise=0.6, constraint_noise=0.5)
    assert not result.rounds.any()
    fixed = hw.AssociativeMemory.from_clusters(design.members, design.weights, margin=0.01, precision=memory.precision)
    assert fixed.recall(result.states).rounds.any() == (bits < 16)


def test_the_residual_is_the_worst_over_every_stored_pattern():
    design = hw.AssociativeMemory.generate(neurons=24, cluster_size=12, message_bits=6, ones=3).design
    weights = [each * 0.37 for each in design.weights]
    every = (np.arange(64)[:, None] >> np.arange(6) & 1) @ design.generator
    by_generator, by_patterns = (
        hw.AssociativeMemory.from_clusters(design.members, weights, precision="ap_fixed<6,3>", **known)
        for known in ({"generator": design.generator}, {"patterns": every})
    )
    assert by_generator.residual == by_patterns.residual > 0
    coarse = by_generator.with_formats(types={"constraint": {"accum": "ap_fixed<9,8>"}})
    assert not coarse.recall(every).rounds.any()
    assert quantised(coarse.design, coarse.types).margin > by_generator.margin


def test_results_depend_on_neither_word_length_nor_threads_and_19_of_20_votes_move(generated):
    queries = generated.queries(60, epsilon=0.125)
    first = generated.recall(queries, pattern_noise=0.3, workers=1)
    for other in (
        generated.with_formats("ap_fixed<16,6>").recall(queries, pattern_noise=0.3),
        generated.recall(queries, pattern_noise=0.3, constraint_noise=0.4),
    ):
        assert (other.states == first.states).all()
        assert (other.rounds == first.rounds).all()
    assert (generated.recall(queries, pattern_noise=0.3, seed=1).rounds != first.rounds).any()
    column = [[1, 0]] * 19 + [[1, -1]]
    memory = hw.AssociativeMemory.from_clusters(
        [[0, 1]],
        [column],
        margin=0.5,
        steps=1,
        accept="oracle",
        types={"pattern": {"threshold": "ap_ufixed<6,0,AP_RND>"}},
    )
    assert memory.recall([1, 1], stored=[0, 1]).states.tolist() == [[0, 1]]


def test_results_name_the_acceptance_test_and_say_if_hardware_could_run_it(generated):
    queries = generated.queries(2)
    cases = {("exact", 0): True, ("exact", 0.2): False, ("quiet", 0.2): True, ("oracle", 0): False}
    for (accept, nu), possible in cases.items():
        result = generated.recall(queries, accept=accept, constraint_noise=nu)
        assert (result.realisable, "no hardware" not in repr(result), accept in result.acceptance) == (
            possible,
            possible,
            True,
        )


@pytest.mark.parametrize(
    ("queries", "settings", "message"),
    [
        (np.full((2, 400), 8), {}, "from 0 to 7, but row 0 has 8 at place 0"),
        (np.full(400, -1), {}, "row 0 has -1"),
        (np.full(400, 0.5), {}, "row 0 has 0.5"),
        (np.full(400, np.nan), {}, "NaN"),
        (np.zeros((2, 399)), {}, r"a row of 400 symbols for each, not an array of shape \(2, 399\)"),
        (np.zeros((0, 400)), {}, "a row of 400 symbols"),
        (np.zeros((2, 400)), {"stored": np.zeros(400)}, "2 queries but 1 stored"),
        (np.zeros(400), {"accept": "oracle"}, "give them too"),
        (np.zeros(400), {"pattern_noise": -1}, "pattern_noise must be"),
        (np.zeros(400), {"schedule": "single", "pattern_noise": 0.4}, "has no use for pattern_noise"),
        (np.zeros(400), {"faults": "flip:transient@constraint.weight[0]:1"}, "cannot be transient"),
    ],
)
def test_bad_queries_and_settings_are_refused(generated, queries, settings, message):
    with pytest.raises(hw.InputError, match=message):
        generated.recall(queries, **settings)


def test_noise_is_clipped_at_the_highest_level_of_all():
    memory = hw.AssociativeMemory.from_matrix([[1, -1]], patterns=[[32767, 32767]], levels=32768)
    assert set(memory.queries(50, epsilon=1).x.flat) == {32766, 32767}


def test_another_schedule_sets_saved_noise_aside_but_refuses_given_noise(generated):
    noisy = generated.with_settings(pattern_noise=0.4, accept="quiet", rounds=7)
    assert noisy.with_settings(schedule="guarded").rule == hw.RecallRule(schedule="guarded", rounds=7)
    with pytest.raises(hw.InputError, match="no use for pattern_noise"):
        noisy.with_settings(schedule="guarded", pattern_noise=0.4)


def test_rates_with_different_limits_on_rounds_do_not_merge(generated):
    with pytest.raises(hw.InputError, match="limits of 40 and 3 rounds"):
        generated.rates(2) + generated.rates(2, rounds=3)
