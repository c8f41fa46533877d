import random

import numpy as np
import pytest

import hwfault as hw
from fpga_models.faults.sets import FaultSets, one_set
from fpga_models.network.layers.convolution import Conv
from hwfault.assets import DIGITS_CLASSIFIER
from tests.support import oracle, protection_oracle, random_images
from tests.support.random_networks import random_case, random_faults
from tests.support.random_protection import random_masks, random_plan

X = hw.load_data("digits").x[:12]
NET = hw.load(DIGITS_CLASSIFIER, "ap_fixed<16,6>")
EVERY_KIND = ["flip", "stuck-0", "stuck-1", "sign-flip", "stuck-node", "open", "open:reads=ones"]


def both_ways(model, x, faults):
    """A listed run and a campaign's runner, which must agree."""
    (targets, present), raw = one_set(faults, model.sites), model.run(x, faults=faults).raw
    assert np.array_equal(model.runner(targets).run(model.encode(x)[0], present)[0], raw)
    return raw.tolist()


def test_three_replicas_and_a_vote_equal_the_oracle_under_any_faults(tmp_path):
    outvoted = wrong = 0
    for seed in range(40):
        case, pick = random_case(seed, tmp_path, ["narrow", "medium", "wide"][seed % 3], 3, 3), random.Random(seed)
        chains = {}
        for number, layer in enumerate(case.layers):
            if layer["kind"] == "Gemm":
                count, later = len(layer["reals"]["weight"]), case.layers[number + 1 :]
                stop = next((n for n, each in enumerate(later) if each["kind"] in ("Gemm", "Softmax")), len(later))
                names = [each["name"] for each in (layer, *later[:stop])]
                chains[layer["name"]] = names, sorted(pick.sample(range(count), pick.randint(1, count)))
        model = hw.protect(case.network, {name: hw.Nodes(nodes) for name, (_, nodes) in chains.items()})
        for _ in range(3):
            ours, theirs = random_faults(model, pick, most_words=3)
            expected = [protection_oracle.with_voted_nodes(case.source, case.layers, x, theirs, chains) for x in case.x]
            assert both_ways(model, case.x, ours) == expected, seed
            same = expected == case.network.run(case.x).raw.tolist()
            outvoted, wrong = outvoted + same, wrong + (not same)
    assert min(outvoted, wrong) > 20


def test_voted_products_sums_and_results_equal_the_oracle(tmp_path, monkeypatch):
    plain_hit, codes, wrong = oracle.hit, [], 0

    def voting_hit(word, t, faults, layer, role, index):
        code = next((each for each in codes if (each.layer, each.role) == (layer, role)), None)
        return code.read(index, word, faults)[0] if code else plain_hit(word, t, faults, layer, role, index)

    monkeypatch.setattr(oracle, "hit", voting_hit)
    for seed in range(30):
        case, pick = random_case(seed, tmp_path, ["narrow", "medium"][seed % 2], 3, 2), random.Random(seed)
        sites = pick.sample([site for site in case.network.sites.values() if not site.stored], 3)
        plan, codes[:] = random_plan(sites, pick, ["tmr"])
        model = hw.protect(case.network, plan)
        ours, theirs = random_masks([*sites, *model.spares.values()], pick, 12)
        expected = case.expected(theirs)[case.network.output_name]
        assert both_ways(model, case.x, ours) == expected, seed
        wrong += expected != case.network.run(case.x).raw.tolist()
    assert 5 < wrong < 30


def test_the_vote_itself_masks_every_single_fault_of_a_node():
    model, stimulus = hw.protect(NET, {"fc2": "nodes"}), NET.encode(X[:1])[0]
    assert model.replicas["fc2"].layers == ["fc2", "relu2"]
    names = [each for name, spare in model.spares.items() for each in (name, spare.name)]
    every, clean = hw.exhaustive(model, X, fault=EVERY_KIND, sites=names), NET.run_raw(stimulus).raw
    assert all((each.corrected == len(X)).all() for each in every.counts)
    # That campaign knows that one replica is outvoted. This runs all three, and votes.
    for site in map(model.sites.get, names):
        for kind in filter(lambda each: each.can_strike(site), (hw.BitFlip(), hw.StuckNode(), hw.OpenCircuit())):
            patterns = kind.checked_patterns(site)
            words, which = np.divmod(sets := np.arange(site.size * len(patterns.keep)), len(patterns.keep))
            faults = FaultSets(len(sets), sets, 0 * sets, words, patterns.take(which))
            runner = model._triplicated.runner([kind.target(site)])
            assert (runner.run(stimulus.repeat(len(sets), axis=0), faults, paired=True) == clean).all()


def test_other_nodes_fare_as_with_no_protection():
    model, chosen = hw.protect(NET, {"fc2": hw.Nodes([3, 5])}), np.isin(range(16), [3, 5])
    for fault, site, mask in ("stuck-node", "relu2.result", chosen), ("open", "fc2.weight", chosen[:, None]):
        plain, some = (hw.exhaustive(each, X, fault=fault, sites=site) for each in (NET, model))
        assert (plain.changed[site] * mask).any()
        assert np.array_equal(some.changed[site], plain.changed[site] * ~mask)
        assert (some.corrected[site] == mask * len(X)).all()
    result = hw.monte_carlo(model, X, fault="stuck-node", count=[1, 12], trials=12)
    for dose, trial in ((dose, trial) for dose in (1, 12) for trial in range(6)):
        assert result.replay(trial, dose).changed == round(result.trials(dose)["changed"][trial] * len(X))


def test_a_fault_in_two_replicas_of_a_filter_acts_as_with_no_protection(tmp_path):
    changed = 0
    for seed in range(7):
        case = random_images.random_image_case(seed, tmp_path, "medium", 2)
        for name in (name for name, layer in case.network.layers.items() if isinstance(layer, Conv)):
            model = hw.protect(case.network, {name: hw.Nodes(case.network.layouts[name].channels - 1)})
            for site, copies, words in model.replicas[name].parts:
                last, clean = words.size - 1, case.network.run(case.x).raw.tolist()
                plain = hw.Faults(site.name, [words[0, last]], flip=1 << site.format.width - 1)
                twice = hw.Faults(copies.name, [last, words.size + last], flip=plain.flip)
                expected = case.network.run(case.x, faults=plain).raw.tolist()
                assert both_ways(model, case.x, [twice]) == expected
                assert both_ways(model, case.x, [plain]) == clean
                changed += expected != clean
    assert changed > 5


def test_a_replay_shows_the_word_that_each_copy_held():
    model, words = hw.protect(NET, {"fc1": hw.Nodes([4]), "fc2.result": "tmr"}), NET.run(X[:1], trace=True).layers
    first, second = int(words["fc1"][0, 4]), int(words["fc2"][0, 1])
    faults = ["stuck-node@fc1.copies.result[1,0]", "flip@fc2.result[1]:2", "flip@fc2.copies.result[0,19]:0"]
    explained = hw.replay(model, X[:1], faults)
    bit = second >> 3 & 1
    assert [each[-2:] for each in explained.words] == [(first, 0), (second, second ^ 4), (bit, 1 - bit)]
    assert explained.outcome == "corrected"


def test_triplicated_nodes_are_saved_and_costed(tmp_path):
    model = hw.protect(NET, {"fc1.bias": hw.Tmr([15]), "fc2": hw.Nodes([5, 3]), "fc3.product": "tmr"})
    hw.save(model, tmp_path / "h.hwf")
    loaded, plain, counts = hw.load(tmp_path / "h.hwf"), hw.cost(NET), hw.cost(model)
    assert (
        loaded.fingerprint == model.fingerprint != hw.protect(NET, model.plan | {"fc2": hw.Nodes([5, 4])}).fingerprint
    )
    assert counts.stored_bits - plain.stored_bits == 2 * (32 + 2 * 33 * 16)
    assert counts.multipliers - plain.multipliers == counts.products - plain.products == 2 * (2 * 32 + 160)
    assert (plain.voters, counts.voters) == (0, 32 + 2 * 16 + 160 * 16)


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"relu1": "nodes"}, "which is one of fc1, fc2, fc3"),
        ({"fc2": hw.Nodes([16])}, "from 0 to 15, not 16"),
        ({"fc2": hw.Nodes([])}, "no node is chosen"),
        ({"fc2": "nodes", "fc2.weight": "secded"}, "fc2.weight belongs to triplicated nodes"),
    ],
)
def test_nodes_that_do_not_fit_are_refused(plan, message):
    with pytest.raises(hw.InputError, match=message):
        hw.protect(NET, plan)
