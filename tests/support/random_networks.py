"""Seeded random networks in every format and mode, for the product and for the oracle."""

import random
from dataclasses import dataclass

import numpy as np

import hwfault as hw
from fpga_models.network.layers.pointwise import PiecewiseSigmoid
from tests.support import oracle
from tests.support.onnx_files import save_chain

# Word lengths that lead to each lane: int32, int64 (with and without operands past 32 bits) and Python integers.
WIDTHS = {"narrow": (2, 7), "medium": (8, 15), "wide": (16, 27), "mixed": (1, 36), "huge": (36, 63)}


@dataclass
class Case:
    source: oracle.Type
    layers: list
    x: np.ndarray
    network: hw.Network

    def expected(self, faults=()):
        traces = [oracle.trace(self.source, self.layers, row, faults) for row in self.x.tolist()]
        return {name: [each[name] for each in traces] for name in traces[0]}


def random_case(seed, folder, widths, inputs=37, largest=4):
    pick, rng = random.Random(seed), np.random.default_rng(seed)
    main_overflow = oracle.OVERFLOWS[seed % 5]

    def fresh_type(least=1):
        width, signed = max(pick.randint(*WIDTHS[widths]), least), pick.random() < 0.85
        overflow = main_overflow if pick.random() < 0.7 else pick.choice(oracle.OVERFLOWS)
        int_bits = pick.choice([-1, 0, 1, 2, 2, 3, 3, 3, 4, 5])
        return oracle.Type(width, int_bits, signed or overflow == "WRAP_SM", pick.choice(oracle.ROUNDINGS), overflow)

    shared, shared_share = fresh_type(), pick.choice([0, 0.5, 1])

    def some_type():
        return shared if pick.random() < shared_share else fresh_type()

    def reals(*shape):
        return (rng.normal(0, 1.2, shape) * (rng.random(shape) < 0.9)).astype(np.float32)

    def dense(size, source):
        nodes, weight = pick.randint(1, largest), some_type()
        accum, lossless_frac = some_type(), oracle.frac(source) + oracle.frac(weight) + pick.choice([0, 0, 1])
        if pick.random() < 0.35 and 0 < lossless_frac < 52:
            int_bits = pick.choice([3, 11])
            accum = accum._replace(width=lossless_frac + int_bits, int_bits=int_bits)
        factors = [n for n in range(1, size + 1) if size % n == 0] + [size * nodes]
        return {
            "reals": {"weight": reals(nodes, size)} | ({"bias": reals(nodes)} if pick.random() < 0.85 else {}),
            "weight": weight,
            "bias": some_type(),
            "accum": accum,
            "strategy": pick.choice(["latency", "resource"]),
            "reuse_factor": pick.choice(factors),
            "bias_last": pick.random() < 0.2,
        }

    def softmax(_size, _source):
        types = {role: some_type() for role in ("accum", "exp_table", "inv_table", "inv_inp")}
        types["inp_norm"] = fresh_type()._replace(signed=False, overflow=pick.choice(["WRAP", "SAT"]))
        keys = {"exp_table_size": "inp_norm", "inv_table_size": "inv_inp"}
        return types | {name: 2 ** pick.randint(1, min(types[key].width, 7)) for name, key in keys.items()}

    def table(_size, _source):
        return {"table": some_type(), "table_size": 2 ** pick.randint(1, 8)}

    def batch_norm(size, _source):
        return {"reals": {"scale": reals(size), "bias": reals(size)}, "scale": some_type(), "bias": some_type()}

    makers = {"Gemm": dense, "BatchNormalization": batch_norm, "Sigmoid": table, "Tanh": table, "Softmax": softmax}
    between = [["Relu"]] * 4 + [["BatchNormalization", "Relu"], ["Sigmoid"], ["Tanh"], ["Softmax"], []]
    kinds = pick.choice([[], [], [], ["BatchNormalization"]])
    for _ in range(pick.randint(0, 2)):
        kinds += ["Gemm", *pick.choice(between)]
    kinds += ["Gemm", *pick.choice([[], [], ["Softmax"], ["Sigmoid"], ["BatchNormalization"]])]

    size = first_size = pick.randint(1, largest + 2)
    layers, source = [], some_type()
    for number, kind in enumerate(kinds):
        settings = makers[kind](size, layers[-1]["result"] if layers else source) if kind in makers else {}
        layers.append({"kind": kind, "name": f"n{number}", "result": some_type(), **settings})
        size = len(settings["reals"]["weight"]) if kind == "Gemm" else size

    def typed(settings):
        kept = {key: value for key, value in settings.items() if key not in ("kind", "name", "reals")}
        return {key: hw.Format(*value) if isinstance(value, oracle.Type) else value for key, value in kept.items()}

    types = {"input": typed({"result": source})} | {layer["name"]: typed(layer) for layer in layers}
    x = rng.normal(0, 1.5, (inputs, first_size)) * (rng.random((inputs, first_size)) < 0.8)
    x[:, pick.randrange(first_size)] *= first_size == 1 or pick.random() < 0.7  # sometimes a tap that is always zero
    path = save_chain(folder / f"{seed}.onnx", first_size, layers)
    network = hw.load(path, types=types, allow_input_overflow=True)
    built = dict(network.layers)
    for layer in (each for each in layers if each["kind"] == "Sigmoid" and seed % 3 == 0):  # ONNX has no such operator
        layer["kind"], old = "Piecewise", built[layer["name"]]
        built[old.name] = PiecewiseSigmoid(name=old.name, sources=old.sources, result=old.result)
    return Case(source, layers, x, hw.Network(network.input, list(built.values())))


def random_faults(network, pick, most_words=1 << 20):
    """Faults of every effect at a few sites, for the product and for the oracle."""
    ours, theirs = [], []
    for site in pick.choices(list(network.sites.values()), k=pick.randint(1, 6)):
        on_operand = site.operand is not None and pick.random() < 0.4
        width = (site.operand if on_operand else site.format).width
        for word in pick.choices(range(site.size), k=pick.randint(1, min(site.size + 1, most_words))):
            effect = [pick.choice([-1, pick.getrandbits(width)]), pick.choice([0, pick.getrandbits(width)]), 1, 0]
            if width <= 52 and pick.random() < 0.3:
                effect[2:] = pick.choice([-1, 1, pick.gauss(1, 0.5)]), pick.choice([0, pick.gauss(0, 1)])
            ours.append(hw.Faults(site.name, [word], *effect, on_operand))
            role = "operand" if on_operand else site.role
            theirs.append(oracle.Fault(site.layer, role, np.unravel_index(word, site.shape), *effect))
    return ours, theirs
