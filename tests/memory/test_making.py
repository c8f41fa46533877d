import json

import numpy as np
import pytest

import hwfault as hw
from hwfault.memory.files import read_clusters
from tests.support.golden import GOLDEN

Memory = hw.AssociativeMemory


def whole_matrix(memory):
    rows = []
    for members, weights in zip(memory.design.members, memory.design.weights, strict=True):
        rows.append(np.zeros((len(weights), memory.neurons)))
        rows[-1][:, members] = weights
    return np.vstack(rows)


def test_generated_constraints_are_small_exact_and_complete(generated):
    matrix, generator = whole_matrix(generated), generated.design.generator
    assert matrix.shape == (1000, 400)
    assert not (matrix @ generator.T).any()
    assert (np.linalg.matrix_rank(matrix), np.linalg.matrix_rank(generator), np.abs(matrix).max()) == (380, 20, 3)
    assert 16 < np.count_nonzero(matrix, axis=1).mean() < 20
    assert (generator.sum(axis=0) == 6).all()
    assert hw.memory_theory.Degrees.of(generated) == ({5: 400}, {40: 50})


def test_noise_helps_generated_memories(generated):
    quiet, noisy = (generated.rates(600, epsilon=0.125, pattern_noise=each).per.value for each in (0, 0.4))
    assert quiet > 0.85
    assert noisy < 0.01


def test_a_ring_stores_a_bit_for_every_twenty_neurons():
    ring = Memory.generate(neurons=800, ring=True)
    assert np.linalg.matrix_rank(ring.design.generator) == 40
    assert not (whole_matrix(ring) @ ring.design.generator.T).any()
    assert [len(each) for each in ring.codes] == [20] * 100
    assert 0.55 < ring.rates(200, epsilon=0.125).per.value < 0.9
    assert ring.rates(200, epsilon=0.125, pattern_noise=0.4).per.value < 0.02


def test_a_learned_memory_recalls_patterns_that_it_never_saw(generated):
    memory = Memory.learn(generated.queries(2000, epsilon=0).x, clusters=generated.design.members)
    assert memory.design.notes["converged"] > 950
    assert 20 < len(memory.wiring.weight) / memory.design.notes["converged"] < 33
    queries = generated.queries(300, epsilon=0.125, seed=5)
    per = [memory.recall(queries, pattern_noise=each).rates().per.value for each in (0, 0.2, 0.4)]
    assert per == pytest.approx([0.92, 0.16, 0], abs=0.12)
    assert per[2] < 0.01


def test_learning_chooses_clusters_and_keeps_few_or_shifted_patterns_stable():
    rng = np.random.default_rng(0)
    shifted = rng.integers(2, size=(300, 5)) @ rng.integers(2, size=(5, 90)) + rng.integers(3, size=90)
    for patterns in shifted, rng.integers(8, size=(30, 120)):
        memory = Memory.learn(patterns, layers=3)
        assert not memory.recall(patterns).rounds.any()
        assert memory.rates(100, errors=1).per.value < 0.05


def test_a_shuffled_matrix_is_clustered_again(generated):
    rows = np.random.default_rng(0).permutation(whole_matrix(generated))
    memory = Memory.from_matrix(rows, generator=generated.design.generator)
    found, original = ({tuple(each) for each in each.design.members} for each in (memory, generated))
    assert len(found & original) >= 45
    assert sorted(map(tuple, whole_matrix(memory))) == sorted(map(tuple, rows))
    assert memory.rates(500, epsilon=0.125, pattern_noise=0.4).per.value < 0.01


def test_images_give_a_ratio_and_a_warning(outside_data):
    images = np.load(outside_data / "datasets" / "cifar10_500_jpeg.npz")["x"]
    patches = hw.grey_patches(images)
    assert (patches.shape, patches.min(), patches.max()) == ((500, 16, 64), 0, 7)
    assert (
        patches[3, 5].reshape(8, 8)
        == np.minimum(images[3, 8:16, 8:16] @ [0.299, 0.587, 0.114] / 255 * 8, 7).astype(int)
    ).all()
    with pytest.warns(UserWarning, match="expect no errors to be corrected"):
        memory = Memory.learn_images(images)
    assert memory.design.notes["residual_ratio"] > 2
    assert memory.rates(100, errors=1, pattern_noise=0.4).per.value > 0.95
    with pytest.raises(hw.InputError, match="lie in no subspace"):
        Memory.learn(patches.reshape(-1, 64))


def curved_patterns(seed):
    rng = np.random.default_rng(seed)
    return 3 * np.sin(2 * rng.uniform(-1, 1, (4500, 2)) @ rng.normal(0, 1.5, (2, 16)) + rng.uniform(0, 2 * np.pi, 16))


@pytest.mark.parametrize("seed", [0, 1, 3])
def test_non_linear_minor_components_recall_a_curved_surface(seed):
    x = curved_patterns(seed)
    memory = hw.NonlinearMemory.learn(x[:4000], hidden=128, constraints=10, steps=0)
    queries = memory.queries(stored=x[4000:])
    exact, fine, coarse = (
        memory.with_formats(bits and hw.Format(bits + 2, 2, rounding="RND")).recall(queries).rates().per.value
        for bits in (None, 11, 5)
    )
    assert max(exact, fine) <= 0.05
    assert coarse > 0.5
    assert memory.residuals()[1] == pytest.approx(0.25, abs=0.03)


def test_training_mends_a_surface_too_rough_for_a_random_first_layer():
    x = curved_patterns(2)
    solved = hw.NonlinearMemory.learn(x[:1500], steps=0)
    before, after = (each.recall(each.queries(stored=x[4000:])).rates().per.value for each in (solved, solved.train()))
    assert after < 0.05 < 0.1 < before


def mean_jacobian_product(memory, x):
    steps = 1e-5 * np.eye(x.shape[1])
    slopes = (memory.outputs(x[:, None] + steps) - memory.outputs(x[:, None] - steps)) / 2e-5
    return np.einsum("kij,kil->jl", slopes, slopes) / len(x)


@pytest.mark.parametrize("output", ["identity", "tanh"])
def test_the_gradients_equal_finite_differences(output):
    rng, x = np.random.default_rng(0), curved_patterns(0)[:30, :4]
    layers = hw.memory.nonlinear.Layers(*(rng.normal(size=shape) for shape in ((6, 4), 6, (2, 6), 2)))
    memory = hw.NonlinearMemory(layers, x, output)
    for part, slopes in zip(layers, memory.gradients(x), strict=True):
        for index in np.ndindex(part.shape):
            old, sides = part[index], []
            for part[index] in old + 1e-6, old - 1e-6, old:
                sides.append(np.sum(memory.outputs(x) ** 2) / 60)
            assert slopes[index] == pytest.approx((sides[0] - sides[1]) / 2e-6, abs=1e-8)


def test_training_both_layers_lowers_the_outputs_and_only_the_jacobian_keeps_them_alive():
    x = curved_patterns(0)[:600]
    start = hw.NonlinearMemory.learn(x, hidden=64, constraints=6, steps=0)
    trained, unit, sparse = start.train(15), start.train(15, constraint="unit"), start.train(15, sparsity=1)
    assert trained.residuals()[0] < 0.7 * start.residuals()[0]
    assert not np.allclose(trained.layers.W, start.layers.W)
    assert np.linalg.norm(trained.layers.W, axis=1) == pytest.approx(1)
    assert mean_jacobian_product(trained, x) == pytest.approx(np.eye(6), abs=1e-6)
    assert np.trace(mean_jacobian_product(unit, x)) / 6 < 0.05
    assert np.mean(np.abs(sparse.layers.W) < 0.02) > 2 * np.mean(np.abs(trained.layers.W) < 0.02)


def test_saved_memories_come_back_whole_and_take_a_precision_unless_they_have_one(generated, tmp_path):
    tuned = generated.with_settings(pattern_noise=0.4, accept="quiet")
    hw.save(tuned, tmp_path / "a.hwf")
    hw.save(tuned.with_formats("ap_fixed<6,4>", {"pattern": {"noise": "ap_fixed<8,1>"}}), tmp_path / "b.hwf")
    assert hw.load(tmp_path / "a.hwf").fingerprint == tuned.fingerprint
    assert (hw.load(tmp_path / "a.hwf").queries(3).x == generated.queries(3).x).all()
    assert [str(hw.load(tmp_path / name, "ap_fixed<8,4>").precision) for name in ("a.hwf", "b.hwf")] == [
        "ap_fixed<8,4>",
        "ap_fixed<6,4>",
    ]
    assert hw.load(tmp_path / "b.hwf", types={"constraint": {"weight": "ap_fixed<2,2>"}}).stored_overflows
    curved = hw.NonlinearMemory.learn(curved_patterns(0)[:500], steps=1).with_formats("ap_fixed<12,2>")
    hw.save(curved, tmp_path / "c.hwf")
    assert (hw.load(tmp_path / "c.hwf").outputs(curved.patterns) == curved.outputs(curved.patterns)).all()


@pytest.mark.parametrize("name", ["memory-1", "non-linear-memory-1"])
def test_memories_of_released_formats_still_open(name):
    expected = json.loads((GOLDEN / "models" / f"{name}.json").read_text())
    states = hw.load(GOLDEN / "models" / f"{name}.hwf").recall(expected["queries"]).states
    assert states == pytest.approx(np.array(expected["states"]), abs=1e-12)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Memory.learn(np.random.default_rng(0).integers(8, size=(500, 80))), "500 patterns lie in no subspace"),
        (lambda: Memory.learn(np.zeros((5, 8))), "nothing to store"),
        (lambda: Memory.learn([[1, 9]], levels=8), "from 0 to 7"),
        (lambda: Memory.learn([[0.5, 1]]), "whole numbers"),
        (lambda: Memory.generate(message_bits=60), "has no constraint"),
        (lambda: Memory.generate(message_bits=100, cluster_size=200), "outgrow 64-bit arithmetic"),
        (lambda: Memory.learn([[1, 1]], levels=0), "levels must be a whole number from 2"),
        (lambda: Memory.learn([[1, 1]], clusters=[[0, 1]], layers=2), "no cluster_size or layers"),
        (lambda: Memory.from_clusters([[0, 1]], [[[1, -1]]], patterns=[[1, 1], [2, 3]]), "do not satisfy cluster 0"),
        (lambda: Memory.from_matrix([[1, -1, 0]], generator=[[1, 0, 1]]), "leave a sum of 1, and the median"),
        (lambda: Memory.from_clusters([[1, 2]], [[[1, -1]]], patterns=[[1, 1]]), "number the neurons from 0"),
        (lambda: Memory.from_matrix([[1, -1]], margin=1, neurons=3).cluster(1), "the cluster must be a whole number"),
        (lambda: Memory.generate(neurons=500, ring=True), "like 640"),
        (lambda: Memory.generate(levels=4), "needs 7 levels"),
        (lambda: Memory.generate(precision="ap_fixed<4,10,AP_RND>"), "every weight is 0"),
        (lambda: Memory.generate(types={"pattern": {"weight": "ap_fixed<4,4>"}}), "no role 'weight'"),
        (lambda: Memory.generate(pattern_noise=0.01, types={"pattern": {"noise": "ap_fixed<4,1>"}}), "is 0 in"),
        (lambda: Memory.from_clusters([[0, 1]], [[[1, -1]]]), "give a margin"),
        (lambda: Memory.from_clusters([[0, 0]], [[[1, -1]]], margin=1), "cluster 0: a neuron is listed twice"),
        (lambda: Memory.from_clusters([[0, 1]], [[[1, -1, 1]]], margin=1), "a column for each of its 2 members"),
        (lambda: Memory.from_clusters([[0, 1]], [[[0, 0]]], margin=1), "constrains nothing"),
        (lambda: Memory.from_clusters([[0, 1]], [[[1, -1]]], margin=1).queries(3), "knows none of its stored"),
        (lambda: Memory.from_matrix([[1, -1], [0, 0]], margin=1), "row 1 is all zeros"),
        (lambda: hw.NonlinearMemory.learn(np.random.default_rng(0).normal(0, 2, (900, 8))), "lie on no surface"),
    ],
)
def test_what_cannot_be_a_memory_is_refused(make, message):
    with pytest.raises(hw.InputError, match=message):
        make()


def test_layers_count_also_where_one_cluster_holds_every_neuron():
    assert [len(Memory.learn([[1, 1, 2], [2, 2, 4]], layers=each).codes) for each in (None, 3)] == [1, 3]


def test_a_margin_admits_patterns_that_violate_the_constraints():
    assert Memory.from_matrix([[1, -1]], patterns=[[2, 3]], margin=0.5).residual == 1


CLUSTERS = {"members": [[0, 1, 9], [1, 2, 0]], "weights": [[[1, -1, 9]], [[2, -1, -1]]], "margin": 0.5}


def test_cluster_sizes_may_be_a_matrix_of_floats(tmp_path):
    np.savez(tmp_path / "c.npz", **CLUSTERS, n_members=[[2.0, 3.0]], scale=[[2]])
    assert [each.tolist() for each in read_clusters(tmp_path / "c.npz").design.weights] == [
        [[0.5, -0.5]],
        [[1, -0.5, -0.5]],
    ]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"n_members": [2]}, "'n_members' needs a number for each of the 2 clusters, but has 1"),
        ({"n_members": [-1, 3]}, "each of 'n_members' must be a whole number from 1 to 3, not -1"),
        ({"n_constraints": [1, 2]}, "each of 'n_constraints' must be a whole number from 1 to 1, not 2"),
        ({"members": [0, 1, 2]}, r"their shapes are \(3,\) and \(2, 1, 3\)"),
        ({"scale": [1, 2]}, "scale must be a finite number"),
        ({"margin": "wide"}, ": margin must be a finite number"),
        ({"weights": ["1"]}, "weights: values must be integers or floats"),
    ],
)
def test_a_file_of_clusters_is_refused_by_the_array_at_fault(tmp_path, arrays, message):
    np.savez(tmp_path / "c.npz", **CLUSTERS | arrays)
    with pytest.raises(hw.InputError, match=message):
        read_clusters(tmp_path / "c.npz")
    with pytest.raises(hw.InputError, match=r"read from an \.npy or \.npz file"):
        read_clusters(tmp_path / "c.csv")


@pytest.mark.parametrize(
    ("name", "array", "damage", "message"),
    [
        ("memory-1", "header", lambda header: header.item().replace("steps", "stops"), "not a complete"),
        ("non-linear-memory-1", "header", lambda header: header.item().replace("identity", "relu"), "output must"),
        ("non-linear-memory-1", "c", lambda c: c[:1], "do not fit together"),
        ("non-linear-memory-1", "V", lambda v: v * np.nan, "not finite"),
    ],
)
def test_a_damaged_memory_is_refused(tmp_path, name, array, damage, message):
    with np.load(GOLDEN / "models" / f"{name}.hwf") as arrays, open(tmp_path / "m.hwf", "wb") as file:
        np.savez(file, **dict(arrays) | {array: damage(arrays[array])})
    with pytest.raises(hw.InputError, match=message):
        hw.load(tmp_path / "m.hwf")


def test_a_non_linear_memory_ignores_none_of_its_arguments():
    memory = hw.load(GOLDEN / "models" / "non-linear-memory-1.hwf").with_formats("ap_fixed<12,2>")
    queries = memory.queries(3)
    assert memory.train(1).precision == memory.precision
    assert memory.recall(queries, stored=queries.stored + 5).rates().ser.value == 1
    with pytest.raises(hw.InputError, match="either a number of queries"):
        memory.queries(3, stored=queries.stored)
    with pytest.raises(hw.InputError, match="every row the same length"):
        memory.recall([[1, 2], [1]])
