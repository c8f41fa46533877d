"""Recall in plain Python integers and fractions, as docs/memory.md defines it. No product code."""

import math
from fractions import Fraction

from tests.support import draws
from tests.support.oracle import Type, cast, frac, from_bits, hit

OUTPUT = Type(2, 2)


def sign(value):
    return (value > 0) - (value < 0)


def value(code, t):
    return code * Fraction(2) ** -frac(t)


class Memory:
    """`types` has a `Type` for each word, and `rule` is a dict of the recall settings."""

    def __init__(self, members, codes, levels, margin, types, rule, defects=(), hazards=()):
        self.top, self.margin, self.types, self.rule = levels - 1, Fraction(margin), types, rule
        self.defects, self.hazards, self.transients = list(defects), hazards, 0
        self.clusters, edge, row = [], 0, 0
        for neurons, matrix in zip(members, codes, strict=True):
            rows = []
            for weights in matrix:
                links = [(neuron, code) for neuron, code in zip(neurons, weights, strict=True) if code]
                rows.append((row, [(edge + n, *link) for n, link in enumerate(links)]))
                edge, row = edge + len(links), row + 1
            self.clusters.append((neurons, rows))

        def code(real, name, rounding=math.floor):
            return rounding(Fraction(real) * Fraction(2) ** frac(types[name]))

        self.nu, self.upsilon = (code(rule[name], name) for name in ("constraint_noise", "pattern_noise"))
        psi = rule["constraint_threshold"]
        psi = self.margin + value(self.nu, types["constraint_noise"]) if psi is None else psi
        self.psi, self.phi = (
            code(psi, "constraint_threshold", math.ceil),
            code(rule["pattern_threshold"], "pattern_threshold"),
        )

    def recall(self, query, stored, key):
        """The final states, and the number of rounds."""
        self.x = [self.written(j, word) for j, word in enumerate(query)]
        for used in range(self.rule["rounds"]):
            if self.rule["schedule"] == "peeling":
                keys = (draws.word(key, used * len(self.clusters) + n) for n in range(len(self.clusters)))
                busy = [self.visit(*cluster, stored, own) for cluster, own in zip(self.clusters, keys, strict=True)]
            else:
                busy = [self.mend(row, draws.word(key, used)) for _, rows in self.clusters for row in rows]
            if not any(busy):
                return self.x, used
        return self.x, self.rule["rounds"]

    def new_step(self, key, step):
        self.drawn = draws.transients(self.hazards, draws.word(key, -2 - step))
        self.faults, self.transients = self.drawn + self.defects, self.transients + len(self.drawn)

    def written(self, neuron, word):
        return hit(word, self.types["state"], self.defects, "pattern", "result", (neuron,))

    def read(self, neuron):
        stuck = [f._replace(flip=f.flip & ~f.keep, gain=1, offset=0) for f in self.defects]
        return hit(self.x[neuron], self.types["state"], self.drawn + stuck, "pattern", "result", (neuron,))

    def move(self, neuron, push):
        word = self.read(neuron)
        if push and (wanted := min(max(word - push, 0), self.top)) != word:
            self.x[neuron] = self.written(neuron, wanted)

    def weight(self, edge, code):
        return hit(code, self.types["weight"], self.faults, "constraint", "weight", (edge,))

    def backward(self, edge, code):
        here = "constraint", "operand", (edge,)
        cut = any(f[:3] == here and not from_bits(f.keep, self.types["state"]) for f in self.faults)
        return 0 if cut else sign(self.weight(edge, code))

    def total(self, links):
        accum, acc = self.types["accum"], 0
        for edge, neuron, code in links:
            x = hit(self.read(neuron), self.types["state"], self.faults, "constraint", "operand", (edge,))
            acc = cast(acc + cast(x * self.weight(edge, code), frac(self.types["weight"]), accum), frac(accum), accum)
        return value(acc, accum)

    def output(self, row, h):
        t = self.types["constraint_threshold"]
        psi = value(hit(self.psi, t, self.faults, "constraint", "threshold", (row,)), t)
        return hit(sign(h) * (abs(h) >= psi), OUTPUT, self.faults, "constraint", "result", (row,))

    def noise(self, key, index, largest, name):
        return value(draws.word(key, index) // 2**21 * (2 * largest + 1) // 2**32 - largest, self.types[name])

    def visit(self, neurons, rows, stored, key):
        before, count, t_phi = list(self.x), len(neurons) + len(rows), self.types["pattern_threshold"]
        for t in range(self.rule["steps"] + 1):
            self.new_step(key, t)
            sums = [self.total(links) for _, links in rows]
            noises = (
                self.noise(key, t * count + len(neurons) + i, self.nu, "constraint_noise") for i in range(len(rows))
            )
            y = [self.output(row, h + noise) for (row, _), h, noise in zip(rows, sums, noises, strict=True)]
            if not any(y) or t == self.rule["steps"]:
                break
            for j, neuron in enumerate(neurons):
                own = [
                    (sent, e, code)
                    for sent, (_, links) in zip(y, rows, strict=True)
                    for e, n, code in links
                    if n == neuron
                ]
                if own:
                    g = Fraction(sum(sent * self.backward(edge, code) for sent, edge, code in own), len(own))
                    g += self.noise(key, t * count + j, self.upsilon, "pattern_noise")
                    phi = value(hit(self.phi, t_phi, self.faults, "pattern", "threshold", (neuron,)), t_phi)
                    self.move(neuron, sign(g) * (abs(g) >= phi))
        accepted = {
            "exact": all(abs(each) < self.margin for each in sums),
            "quiet": not any(y),
            "oracle": all(self.x[j] == stored[j] for j in neurons),
        }
        self.x = self.x if accepted[self.rule["accept"]] else before
        return t > 0

    def mend(self, constraint, key):
        (row, links), every = constraint, [each for _, rows in self.clusters for each in rows]
        self.new_step(key, row)

        def violated(constraints):
            return sum(self.output(number, self.total(own)) != 0 for number, own in constraints)

        y = self.output(row, self.total(links))
        for edge, neuron, code in links if y else ():
            before, count = list(self.x), violated(every)
            self.move(neuron, sign(y) * self.backward(edge, code))
            if (
                self.x != before
                and not violated([constraint])
                and (self.rule["schedule"] == "single" or violated(every) < count)
            ):
                return True
            self.x = before
        return False
