import dataclasses
from pathlib import Path

import numpy as np
import pytest

import hwfault as hw
from fpga_models.protection.protected import Protected
from hwfault.assets import DIGITS_CLASSIFIER

X, LABELS = (each[:40] for each in hw.load_data("digits"))
NET = hw.load(DIGITS_CLASSIFIER, "ap_fixed<16,6>", types={"fc3": {"weight": "ap_fixed<6,2>"}})
SITE, CODES = "fc3.weight", NET.codes["fc3"]["weight"]
MASK = np.random.default_rng(0).random((10, 16, 6)) < 0.5
SCHEMES = {"parity": "parity", "secded": "secded", "tmr": "tmr", "columns": hw.Tmr([5, 3]), "bits": hw.Tmr(MASK)}


def with_weights(codes):
    """The network built again with other words, so that no fault machinery is involved."""
    fc3 = NET.layers["fc3"]
    layers = NET.layers | {"fc3": dataclasses.replace(fc3, reals={**fc3.reals, "weight": codes / 16})}
    return hw.Network(NET.input, list(layers.values()))


def plain_read(scheme, data, spare, chosen):
    """A word from its stored bits, as lists. SECDED takes the nearest code word."""
    if scheme == "parity":
        return [0] * 6 if sum(data + spare) % 2 else data
    if scheme == "secded":
        near = (word for word in ALL_WORDS if sum(np.not_equal(word + hamming(word), data + spare)) <= 1)
        return next(near, data)
    votes = {bit: data[bit] + spare[n] + spare[len(chosen) + n] > 1 for n, bit in enumerate(chosen)}
    return [int(votes.get(bit, data[bit])) for bit in range(6)]


ALL_WORDS = [[code >> bit & 1 for bit in range(6)] for code in range(64)]


def hamming(word):
    check = [sum(b for b, at in zip(word, (3, 5, 6, 7, 9, 10), strict=True) if at & row) % 2 for row in (1, 2, 4, 8)]
    return [*check, sum(word + check) % 2]


@pytest.mark.parametrize("name", SCHEMES)
def test_mixed_faults_give_the_outputs_of_a_network_rebuilt_with_the_decoded_words(name):
    model, rng, codes, faults = hw.protect(NET, {SITE: SCHEMES[name]}), np.random.default_rng(1), CODES.copy(), []
    spare_site = model.storage[SITE].spare
    mask = {"tmr": MASK | True, "bits": MASK}.get(name, (MASK | True) & np.isin(range(6), [3, 5]))
    for index in np.ndindex(CODES.shape):
        data, chosen = list(ALL_WORDS[CODES[index] % 64]), np.flatnonzero(mask[index]).tolist()
        spare = {"parity": [sum(data) % 2], "secded": hamming(data)}.get(name, [data[bit] for bit in chosen] * 2)
        first = int(mask.reshape(-1, 6)[: index[0] * 16 + index[1]].sum())
        for cell in rng.choice(6 + len(spare), rng.integers(4), replace=False).tolist():
            kind = rng.integers(3)
            bits, bit = (data, cell) if cell < 6 else (spare, cell - 6)
            bits[bit] = [0, 1, 1 - bits[bit]][kind]
            if cell < 6 or name in ("parity", "secded"):
                place = model.sites[SITE] if cell < 6 else spare_site, index, bit
            else:
                place = spare_site, (bit // len(chosen), first + bit % len(chosen)), 0
            faults.append([hw.StuckAt0(), hw.StuckAt1(), hw.BitFlip()][kind].at(*place))
        word = plain_read(name, data, spare, chosen)
        codes[index] = sum(bit << n for n, bit in enumerate(word)) - 64 * word[5]
    faults = [faults[n] for n in rng.permutation(len(faults))]
    other = hw.StuckNode().at(NET.sites["relu2.result"], 3)
    got, wanted = (
        model.run(X, trace=True, faults=[*faults, other]),
        with_weights(codes).run(X, trace=True, faults=[other]),
    )
    assert (codes != CODES).any()
    assert np.array_equal(got.layers["fc3"], wanted.layers["fc3"])


@pytest.mark.parametrize("name", SCHEMES)
def test_shortcuts_equal_reruns_and_the_outcomes_add_up(name, monkeypatch):
    model = hw.protect(NET, {SITE: SCHEMES[name]})

    def campaigns():
        every = hw.exhaustive(model, X, fault=["flip", "stuck-0", "stuck-1"], sites="fc3*weight", tolerance=0.01)
        return [*every.counts, *hw.exhaustive(model, X, fault=["flip:bits=2", "open"], sites=SITE).counts]

    quick = campaigns()
    monkeypatch.setattr(Protected, "shortcut", lambda *_: None)
    for fast, plain in zip(quick, campaigns(), strict=True):
        for figure in "changed", "critical", "max_error", "by_input", "decoded":
            assert np.array_equal(getattr(fast, figure), getattr(plain, figure))
        assert (fast.masked + fast.tolerable + fast.critical + fast.corrected + fast.detected == len(X)).all()


def test_tmr_corrects_its_own_bits_and_leaves_the_others_as_they_were():
    every = hw.exhaustive(hw.protect(NET, {SITE: hw.Tmr(MASK)}), X, sites="fc3*weight")
    assert np.array_equal(every.critical[SITE], hw.exhaustive(NET, X, sites=SITE).critical[SITE] * ~MASK)
    assert np.array_equal(every.corrected[SITE], MASK * len(X))
    assert (every.corrected["fc3.copies.weight"] == len(X)).all()


@pytest.mark.parametrize(("scheme", "outcome"), [("secded", "corrected"), ("parity", "detected")])
def test_sampled_trials_count_what_the_decoder_did_and_replay_alike(scheme, outcome):
    result = hw.monte_carlo(hw.protect(NET, {SITE: scheme}), X, sites="fc3*weight", count=[1, 60], trials=100)
    trials = result.trials(1)
    assert (np.round((trials[outcome] + trials["critical"]) * len(X)) == len(X)).all()
    assert result.trials(60)["detected"].any()
    for dose, trial in [(dose, trial) for dose in (1, 60) for trial in range(5)]:
        assert result.replay(trial, dose).changed == round(result.trials(dose)["changed"][trial] * len(X))


def test_transient_faults_give_each_input_its_own_outcome():
    model = hw.protect(NET, {SITE: "secded", "fc3.bias": "parity"})
    result = hw.monte_carlo(
        model, X[:12], fault="flip:transient", sites=["fc3*weight", "fc3*bias"], rate=3e-3, trials=3
    )
    trials = result.trials()
    for trial in range(3):
        outcomes = [result.replay(trial, input=n).outcome for n in range(12)]
        for name in "corrected", "detected", "critical":
            assert round(12 * trials[name][trial]) == outcomes.count(name)
    assert 0 < trials["corrected"].mean() < 1
    assert trials["detected"].any()


def test_a_memory_is_protected_too(tmp_path):
    memory = hw.AssociativeMemory.generate(neurons=40, message_bits=4, ones=2, cluster_size=10, layers=2, seed=1)
    schemes = {"constraint.weight": "secded", "constraint.threshold": "parity", "pattern.threshold": "parity"}
    hw.save(hw.protect(memory, schemes), tmp_path / "m.hwf")
    model, queries = hw.load(tmp_path / "m.hwf"), memory.queries(10)
    every = hw.exhaustive(model, queries, sites=["*.weight", "*.check.threshold"])
    assert (every.corrected["constraint.weight"] == 10).all()
    for site in "constraint.threshold", "pattern.threshold":
        zeroed = hw.exhaustive(memory, queries, sites=site, fault=Zero()).changed[site]
        assert np.array_equal(every.changed[site.replace(".", ".check.")][:, 0], zeroed)
    transient = hw.monte_carlo(model, queries, fault="flip:transient", trials=2).trials()
    assert transient["faults"].all()
    assert not transient["changed"].any()
    assert transient["corrected"].all()


class Zero(hw.FaultModel):
    name = "zero"

    def patterns(self, site):
        return hw.Effect(keep=0)


def test_clipping_keeps_the_profiled_outputs_and_holds_a_fault_to_their_range(tmp_path):
    clipped, clean = hw.clip_activations(NET, X), NET.run(X, trace=True)
    assert np.array_equal(clipped.run(X).raw, clean.raw)
    faulty = clipped.run(X, trace=True, faults=[hw.Faults("fc1.result", [0], keep=0, flip=32767)]).layers
    assert np.array_equal(faulty["relu1_clip"], np.minimum(faulty["relu1"], clean.layers["relu1"].max()))
    assert (faulty["relu1_clip"] != faulty["relu1"]).any()
    model = hw.protect(clipped, {SITE: hw.Tmr(MASK), "fc1.bias": "secded"})
    hw.save(model, tmp_path / "h.hwf")
    assert hw.load(tmp_path / "h.hwf").fingerprint == model.fingerprint != clipped.fingerprint


@pytest.mark.parametrize(
    ("schemes", "message"),
    [
        ({"fc1.result": "secded"}, "only stored words"),
        ({SITE: "ecc"}, "a scheme must be one of"),
        ({SITE: hw.Tmr([6])}, "from 0 to 5, not 6"),
        ({SITE: hw.Tmr([])}, "no bit is chosen"),
        ({SITE: hw.Tmr(MASK.swapaxes(0, 1))}, "needs the shape"),
    ],
)
def test_plans_that_do_not_fit_are_refused(schemes, message):
    with pytest.raises(hw.InputError, match=message):
        hw.protect(NET, schemes)


def test_noise_on_coded_words_is_refused():
    with pytest.raises(hw.InputError, match="a code acts on bits"):
        hw.monte_carlo(hw.protect(NET, {SITE: "tmr"}), X, fault="noise:deviation=0.1", trials=2)


def test_a_hardened_file_of_version_1_still_opens():
    folder = Path(__file__).parents[1] / "golden/models"
    model = hw.load(folder / "hardened-1.hwf")
    assert model.inner.fingerprint == hw.load(folder / "network-1.hwf").fingerprint
    assert [each.scheme.describe(each.site) for each in model.storage.values()] == [
        "parity",
        "secded",
        "tmr of bits 0 2",
    ]
