"""Small models for the RTL tests."""

import random

import numpy as np

import hwfault as hw
from fpga_models.network.inputs import Input
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.limiters import Clip, LeakyReLU, Quantiser, Sign
from fpga_models.network.layers.pointwise import BatchNorm, Elementwise, PiecewiseSigmoid, ReLU
from tests.support import oracle

FORMAT = hw.Format(10, 4, rounding="RND", overflow="SAT")


def small_network(names=("fc1", "relu1", "fc2"), sizes=(3, 4, 2)):
    """A dense layer, a ReLU and a dense layer, with 200 inputs."""
    rng, formats = np.random.default_rng(1), dict.fromkeys(("weight", "bias", "accum", "result"), FORMAT)

    def dense(name, source, inputs, nodes):
        reals = {"weight": rng.normal(size=(nodes, inputs)), "bias": rng.normal(size=nodes)}
        return Dense(name=name, sources=(source,), reals=reals, **formats)

    first, relu, last = names
    layers = [
        dense(first, "input", *sizes[:2]),
        ReLU(name=relu, sources=(first,), result=FORMAT),
        dense(last, relu, *sizes[1:]),
    ]
    return hw.Network(Input(size=sizes[0], result=FORMAT), layers), rng.normal(size=(200, sizes[0]))


def hardened_network():
    network, x = small_network()
    single_bits = hw.Tmr(np.random.default_rng(2).random((2, FORMAT.width)) < 0.5)
    schemes = {"fc1.weight": "secded", "fc1.bias": "parity", "fc2.weight": hw.Tmr([9, 8, 3]), "fc2.bias": single_bits}
    return hw.protect(hw.clip_activations(network, x), schemes), x


def random_format(pick, least=2, most=12):
    overflow = pick.choice(oracle.OVERFLOWS)
    signed, width = overflow == "WRAP_SM" or pick.random() < 0.8, pick.randint(least, most)
    int_bits = pick.choice([-1, 1, 2, 3, 3, 4, 4, width + 1])
    return hw.Format(width, int_bits, signed, pick.choice(oracle.ROUNDINGS), overflow)


def unusual_network(seed):
    """What `random_case` lacks: an image with shared constants, rearranged inputs, and the layers that limit."""
    pick, rng = random.Random(seed), np.random.default_rng(seed)
    shared, image = random_format(pick), {"shape": (2, 3), "channels_first": seed % 2 == 0}

    def formats(*roles):
        return {role: pick.choice([shared, random_format(pick)]) for role in (*roles, "result")}

    roles = pick.choice([["scale"], ["bias"], ["scale", "bias"]])
    constants = {"reals": {role: rng.normal(size=2) for role in roles}, "constant_of": rng.integers(2, size=6)}
    dense = {
        "reals": {"weight": rng.normal(size=(6, 3) if seed % 3 else (3, 6)), "bias": rng.normal(size=3)},
        "inputs_first": seed % 3 > 0,
        "columns": rng.permutation(6),
        "sequence": rng.permutation(6),
        "strategy": "resource",
        "reuse_factor": pick.choice([1, 2, 3]),
        "bias_last": pick.random() < 0.5,
    }
    last = [
        (LeakyReLU, {"reals": {"param": np.array(0.3)}, **formats("param")}),
        (Clip, {"low": pick.choice([None, -0.7]), "high": pick.choice([1.3, 1e30]), **formats()}),
        (Quantiser, formats()),
        (Sign, {"level": 0.75, **formats()}),
        (PiecewiseSigmoid, formats()),
    ][seed % 5]
    kinds = [
        (BatchNorm if len(roles) == 2 else Elementwise, constants | image | formats(*roles)),
        (Dense, dense | formats("weight", "bias", "accum")),
        last,
    ]
    layers = [
        kind(name=f"n{n}", sources=(f"n{n - 1}" if n else "input",), **fields) for n, (kind, fields) in enumerate(kinds)
    ]
    return hw.Network(Input(size=6, result=shared, allow_overflow=True), layers), rng.normal(0, 2, (20, 6))


def tiny_memory(seed):
    """Random clusters in random formats, with empty constraints and idle members, and queries for them."""
    pick, rng = random.Random(seed), np.random.default_rng(seed)
    members = [rng.permutation(8)[: pick.randint(2, 5)] for _ in range(2)]
    weights = [rng.normal(size=(pick.randint(1, 4), len(each))) for each in members]
    weights = [each * (rng.random(each.shape) < 0.7) for each in weights]
    for each in weights:
        each[0, 0] = 1.5
    accum = {"accum": random_format(pick, least=6)} if seed % 2 else {}
    memory = hw.AssociativeMemory.from_clusters(
        members,
        weights,
        neurons=8,
        levels=pick.choice([2, 5, 8]),
        margin=pick.choice([0.5, 1.5, 3]),
        precision="ap_fixed<7,3,AP_RND,AP_SAT>",
        types={"constraint": accum},
        pattern_noise=pick.choice([0, 0.4, 1.2]),
        constraint_noise=pick.choice([0, 0.3]),
        pattern_threshold=pick.choice([0.5, 0.95]),
        accept=pick.choice(["exact", "quiet"]),
        steps=pick.randint(1, 4),
    )
    return memory, memory.queries(stored=rng.integers(memory.levels, size=(20, 8)), seed=seed)
