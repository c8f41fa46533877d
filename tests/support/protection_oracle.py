"""Protected words as bits that are encoded, struck and decoded, as docs/protection.md says. No product code."""

import numpy as np

from tests.support import memory_oracle, oracle, training_oracle
from tests.support.oracle import Fault, from_bits

CORRECTED, DETECTED = 1, 2


class Code:
    """One site under a scheme. For TMR, `chosen` has a boolean for each word and bit."""

    def __init__(self, layer, role, t, scheme, chosen):
        self.layer, self.role, self.t, self.scheme, self.chosen = layer, role, t, scheme, chosen
        self.copied = [tuple(each) for each in np.argwhere(chosen).tolist()]
        self.positions = [n for n in range(3, 80) if n & (n - 1)][: t.width]
        self.checks = [cell for cell in self.encode((0,) * (chosen.ndim - 1), 0) if cell[0] == "check"]

    def encode(self, index, word):
        bits = {("data", n): word >> n & 1 for n in range(self.t.width)}
        data = list(bits.values())
        if self.scheme == "tmr":
            return bits | {(copy, n): data[n] for n in np.flatnonzero(self.chosen[index]) for copy in (0, 1)}
        rows = range(self.positions[-1].bit_length() * (self.scheme == "secded"))
        check = [sum(bit for bit, at in zip(data, self.positions, strict=True) if at >> row & 1) % 2 for row in rows]
        return bits | {("check", n): bit for n, bit in enumerate([*check, sum(data + check) % 2])}

    def decode(self, bits):
        data, odd, flagged = [bits["data", n] for n in range(self.t.width)], sum(bits.values()) % 2, False
        if self.scheme == "tmr":
            data = [int(bit + bits.get((0, n), bit) + bits.get((1, n), bit) > 1) for n, bit in enumerate(data)]
        elif self.scheme == "parity":
            data, flagged = [bit * (not odd) for bit in data], odd
        else:
            syndrome = sum(bits["check", row] << row for row in range(self.positions[-1].bit_length()))
            for bit, at in zip(data, self.positions, strict=True):
                syndrome ^= bit * at
            flagged = syndrome > self.positions[-1] if odd else syndrome > 0
            data = [bit ^ (odd and at == syndrome) for bit, at in zip(data, self.positions, strict=True)]
        return from_bits(sum(bit << n for n, bit in enumerate(data)), self.t), flagged

    def cells(self, fault):
        """The word that a fault strikes, and its cell under each bit of the fault's masks."""
        if fault.role != self.role:
            return None, []
        if fault.layer == self.layer:
            return fault.index, [("data", n) for n in range(self.t.width)]
        if fault.layer == f"{self.layer}.check":
            return fault.index, self.checks
        if fault.layer == f"{self.layer}.copies":
            *index, bit = self.copied[fault.index[1]]
            return tuple(index), [(fault.index[0], bit)]
        return None, []

    def strike(self, index, bits, faults, *, only_stuck=False):
        bits, own = dict(bits), [(fault, cells) for fault in faults for at, cells in [self.cells(fault)] if at == index]

        def forced_bits(pair):
            kept = [pair[0].keep >> n & 1 for n in range(len(pair[1]))]
            return (not all(kept)) + (not any(kept))

        for fault, cells in sorted(own, key=forced_bits):
            for n, cell in enumerate(cells):
                keep, flip = fault.keep >> n & 1, fault.flip >> n & 1
                bits[cell] = bits[cell] & keep ^ (flip and not (only_stuck and keep))
        return bits

    def read(self, index, word, faults, held=None):
        """What the reader gets of a written word, and the outcome."""
        written = self.encode(index, word)
        bits = self.strike(index, held or written, faults)
        read, flagged = self.decode(bits)
        return read, DETECTED if flagged else CORRECTED * (read == word and bits != written)

    def struck_words(self, faults):
        return {self.cells(fault)[0] for fault in faults} - {None}


def unprotected(codes, faults):
    return [fault for fault in faults if not any(code.struck_words([fault]) for code in codes)]


class Training(training_oracle.Training):
    """Keeps each protected word's stored bits. `written` has the words that were last encoded."""

    def __init__(self, codes, *arguments):
        self.protection, self.written, self.held, self.outcome = codes, {}, {}, 0
        super().__init__(*arguments)

    def words(self, code):
        return next(each for each in self.layers if each["name"] == code.layer)["codes"]

    def reads(self, faults):
        """Faults that put what the decoders read into the words."""
        found = unprotected(self.protection, faults)
        for code in self.protection:
            for index in code.struck_words(faults):
                word = self.written.get((code, index), self.words(code)[code.role, index])
                read, outcome = code.read(index, word, faults, self.held.get((code, index)))
                self.outcome = max(self.outcome, outcome)
                found.append(Fault(code.layer, code.role, index, 0, read))
        return found

    def step(self, x, targets):
        self.faults = self.reads(self.faults)
        super().step(x, targets)
        for code in self.protection:
            learns = any(each["name"] == code.layer and each["kind"] == "Gemm" for each in self.layers)
            for index in code.struck_words(self.defects) if learns else ():
                word = self.written[code, index] = self.words(code)[code.role, index]
                bits = self.held[code, index] = code.strike(
                    index, code.encode(index, word), self.defects, only_stuck=True
                )
                self.words(code)[code.role, index] = code.decode(bits)[0]

    def forcing(self, layer, role, index, t):
        protected = any((code.layer, code.role) == (layer, role) for code in self.protection)
        return [] if protected else super().forcing(layer, role, index, t)


def deploy(layers):
    """The trained words become a network's, whose SAT_SYM formats have no most negative code."""
    for layer in layers:
        for (role, index), word in layer.get("codes", {}).items():
            layer["codes"][role, index] = oracle.cast(word, oracle.frac(layer[role]), layer[role])


class Memory(memory_oracle.Memory):
    def __init__(self, codes, *arguments):
        super().__init__(*arguments)
        self.protection = codes
        self.weights = {edge: code for _, rows in self.clusters for _, links in rows for edge, _, code in links}

    def new_step(self, key, step):
        super().new_step(key, step)
        faults, self.faults = self.faults, unprotected(self.protection, self.faults)
        for code in self.protection:
            for index in code.struck_words(faults):
                threshold = self.psi if code.layer == "constraint" else self.phi
                word = self.weights[index[0]] if code.role == "weight" else threshold
                self.faults.append(Fault(code.layer, code.role, index, 0, code.read(index, word, faults)[0]))


def with_voted_nodes(source, layers, reals, faults, chains):
    """One input's outputs. `chains` has, by dense layer, the layers of a replica and the nodes that have three."""
    x = oracle.trace(source, [], reals, faults)["input"]
    while layers:
        names, nodes = chains.get(layers[0]["name"], ([layers[0]["name"]], []))
        chain, layers, words = layers[: len(names)], layers[len(names) :], []
        for replica in range(3):
            own = [
                f._replace(layer=f.layer.removesuffix(".copies"), index=(nodes[f.index[1]], *f.index[2:]))
                for f in faults
                if f.layer.removesuffix(".copies") in names and f.layer not in names and f.index[0] == replica - 1
            ]
            shared = [f for f in faults if f.layer in names[1:] and f.role != "result"]
            own, y, t = [f._replace(index=padded(f)) for f in own] + shared if replica else faults, x, source
            for layer in chain:
                y, t = oracle.LAYERS[layer["kind"]](layer, y, t, own), layer["result"]
                y = [oracle.hit(word, t, own, layer["name"], "result", (j,)) for j, word in enumerate(y)]
            words.append(y)
        x = [a & b | a & c | b & c if j in nodes else a for j, (a, b, c) in enumerate(zip(*words, strict=True))]
        source = t
    return x


def padded(fault):
    """The copies of a node with one input have no axis for its inputs."""
    return (*fault.index, 0)[:2] if fault.role in ("weight", "operand", "product", "accum") else fault.index
