"""Fixed-point training in plain Python integers, as docs/training-arithmetic.md defines it. No product code."""

import math
from collections import namedtuple
from fractions import Fraction

from tests.support import draws, oracle
from tests.support.oracle import cast, frac, hit

Rule = namedtuple("Rule", "steps step_size halving_steps decay error update rounding seed cross_entropy")


class Training:
    """`layers` start with a dense one, and `x` holds codes of `source`. Weights are in each layer's "codes"."""

    def __init__(self, source, layers, x, targets, rule, defects=(), hazards=()):
        self.source, self.layers, self.rule = source, layers, rule
        self.defects = list(map(self.by_node, defects))
        self.wanted = self.lost = self.transients = 0
        for layer in layers:
            for role, values in layer.get("reals", {}).items():
                for index in self.indices(values):
                    oracle.stored(layer, role, index, [])
        key = draws.key_of(rule.seed, 0)
        for step in range(rule.steps):
            drawn = draws.transients(hazards, step)
            self.faults, self.key = [*map(self.by_node, drawn), *self.defects], draws.word(key, step)
            self.mu = rule.step_size / (1 + step / rule.halving_steps)
            self.transients += len(drawn)
            sample = draws.below(self.key, 0, len(x))
            self.step(x[sample], targets[sample])

    def by_node(self, fault):
        """The oracle indexes weights by node and then input, whatever the order in the network's own arrays."""
        turned = any(each["name"] == fault.layer and each.get("inputs_first") for each in self.layers)
        return fault._replace(index=fault.index[::-1]) if turned else fault

    @staticmethod
    def indices(values):
        return (
            [(j, i) for j, row in enumerate(values) for i in range(len(row))]
            if values.ndim == 2
            else [(j,) for j in range(len(values))]
        )

    def struck(self, words, t, layer, role):
        return [hit(word, t, self.faults, layer, role, (j,)) for j, word in enumerate(words)]

    def dead(self, layer, role, index, t):
        return any(f[:3] == (layer, role, index) and f.keep % 2**t.width == 0 for f in self.faults)

    def step(self, x, targets):
        error, (first, source) = self.rule.error, self.source
        signals = [(self.struck(x, source, first, "result"), source)]
        for layer in self.layers:
            words = oracle.LAYERS[layer["kind"]](layer, *signals[-1], self.faults)
            signals.append((self.struck(list(words), layer["result"], layer["name"], "result"), layer["result"]))
        outputs, last = signals[-1]
        bits = max(frac(error), frac(last))
        wanted = [math.floor(Fraction(each) * Fraction(2) ** bits + Fraction(1, 2)) for each in targets]
        errors = [y - f * 2 ** (bits - frac(last)) for y, f in zip(wanted, outputs, strict=True)]
        if self.layers[-1]["kind"] == "Softmax":
            errors[wanted.index(max(wanted))] -= sum(errors)
        for j, logit in enumerate(signals[-2][0] if self.rule.cross_entropy else ()):
            if abs(logit) > 0.45 * oracle.limits(signals[-2][1])[1]:
                errors[j] += 2 ** max(bits, 0) * (1 if logit < 0 else -1)
        errors = [cast(each, bits, error) for each in errors]
        for number in reversed(range(len(self.layers) - self.rule.cross_entropy)):
            layer = self.layers[number]
            errors = [e * (not self.dead(layer["name"], "result", (j,), layer["result"])) for j, e in enumerate(errors)]
            errors = self.struck(errors, error, layer["name"], "error")
            if layer["kind"] == "Gemm":
                behind = self.through_weights(layer, errors, signals[number][1])
                self.update(layer, errors, *signals[number])
                errors = behind
            else:
                errors = [self.through(layer, j, e, signals[number + 1][0][j]) for j, e in enumerate(errors)]

    def through(self, layer, node, e, z):
        error, bits = self.rule.error, frac(layer["result"])
        if layer["kind"] == "Relu":
            return e * (z > 0)
        if layer["kind"] == "BatchNormalization":
            return cast(
                e * oracle.stored(layer, "scale", (node,), self.faults), frac(error) + frac(layer["scale"]), error
            )
        slope = 4**bits - z * z if layer["kind"] == "Tanh" else z * 2**bits - z * z
        return cast(e * cast(slope, 2 * bits, error), 2 * frac(error), error)

    def through_weights(self, layer, errors, source):
        error, unbounded = (
            self.rule.error,
            self.rule.error._replace(width=self.rule.error.width + 200, int_bits=self.rule.error.int_bits + 200),
        )
        sums = [0] * layer["reals"]["weight"].shape[1]
        for j, i in self.indices(layer["reals"]["weight"]):
            if not self.dead(layer["name"], "operand", (j, i), source):
                product = errors[j] * oracle.stored(layer, "weight", (j, i), self.faults)
                sums[i] += cast(product, frac(error) + frac(layer["weight"]), unbounded)
        return [cast(each, frac(error), error) for each in sums]

    def update(self, layer, errors, x, source):
        rule, name = self.rule, layer["name"]
        step_bits = 24 - math.frexp(rule.step_size)[1]
        step = math.floor(self.mu * 2.0**step_bits + 0.5)
        gradients = [cast(e * step, frac(rule.error) + step_bits, rule.update) for e in errors]
        gradients = self.struck(gradients, rule.update, name, "gradient")
        tensors = [(each["name"], role) for each in self.layers if each["kind"] == "Gemm" for role in each["reals"]]
        stochastic = rule.rounding == "stochastic"
        for role, values in layer["reals"].items():
            t, draw = layer[role], 1 + 4 * tensors.index((name, role))
            x_bits = frac(source) if role == "weight" else min(max(frac(t), 0), 30)
            nudge = draws.share(self.key, draw) if stochastic else 0.5
            shrink = math.floor(self.mu * rule.decay * 2.0 ** (x_bits + frac(rule.update) - frac(t)) + nudge)
            start, per_tap, per_node = (draws.word(self.key, draw + n) for n in (1, 2, 3))
            lsb = 2 ** (frac(rule.update) - frac(t))
            overflow = "WRAP" if rule.update.overflow == "WRAP_SM" and not t.signed else rule.update.overflow
            write = t._replace(rounding="TRN" if stochastic else rule.rounding, overflow=overflow)
            for index in self.indices(values):
                j, i = index if role == "weight" else (*index, 0)
                operand = hit(x[i], source, self.faults, name, "operand", index) if role == "weight" else 2**x_bits
                old = layer["codes"][role, index]
                exact = operand * gradients[j] - shrink * old
                change = cast(exact, x_bits + frac(rule.update), rule.update)
                change = hit(change, rule.update, self.faults, name, "update", index)
                total = old * lsb + change + stochastic * ((start + per_tap * i + per_node * j) % lsb)
                new = cast(total, frac(rule.update), write)
                for fault in self.forcing(name, role, index, t):
                    new = oracle.from_bits(new & fault.keep | fault.flip & ~fault.keep, t)
                if operand and errors[j]:
                    self.wanted += 1
                    self.lost += oracle.rounded(total, lsb, write.rounding) == old
                layer["codes"][role, index] = new

    def forcing(self, layer, role, index, t):
        own = [fault for fault in self.defects if fault[:3] == (layer, role, index)]
        return sorted(own, key=lambda fault: fault.keep % 2**t.width == 0)
