"""A network with triplicated nodes. Each replica is run under its own faults, and their words are voted on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes
from fpga_models.faults.protocol import pieces
from fpga_models.faults.sets import Faults, FaultSets, Indices, one_set
from fpga_models.faults.sites import Effect, Target
from fpga_models.network.graph import Network, Output
from fpga_models.protection.nodes import Replicas

SHARED = -1
_INPUTS_AT_ONCE = 256


class Seats(NamedTuple):
    """By fault: its `word` in the network's own site, its `node` among all that are triplicated, and its `replica`.

    The node is `SHARED` for a word that exists only once.
    """

    word: Indices
    node: Indices
    replica: Indices

    def contested(self, owner: Indices) -> NDArray[np.bool_]:
        """By fault, whether its set strikes another replica of its node too. If not, it is outvoted."""
        group = np.unique(owner * (self.node.max(initial=0) + 2) + self.node, return_inverse=True)[1]
        struck = np.zeros((len(group), 3), bool)
        struck[group, self.replica] = True
        return np.asarray(struck.sum(axis=1)[group] > 1)


class Triplicated:
    """Runs `network` under faults at its own sites and at the copies of `groups`, which are in the order of layers."""

    def __init__(self, network: Network, groups: Sequence[Replicas]) -> None:
        self.network, self.groups, self.sites = network, groups, dict(network.sites)
        self.firsts = np.cumsum([0, *(len(each.numbers) for each in groups)])
        self.originals = {part.copies.name: part.site for each in groups for part in each.parts}
        self._seats = dict[str, NDArray[np.intp]]()
        for first, group in zip(self.firsts, groups, strict=False):
            for site, copies, words in group.parts:
                replicas, nodes, _ = np.indices((2, *words.shape))
                self._seats[copies.name] = np.reshape([[words, words], first + nodes, 1 + replicas], (3, -1))
                self._seats[site.name] = own = np.zeros((3, site.size), np.intp)
                own[0], own[1], self.sites[copies.name] = np.arange(site.size), SHARED, copies
                own[1, words] = first + nodes[0]

    def holds(self, target: Target) -> bool:
        """Whether any of a target's words belongs to a replica."""
        return target.site.name in self._seats

    def seats(self, targets: Sequence[Target], target: Indices, word: Indices) -> Seats:
        """Where faults on these words are."""
        seats = np.array([word, np.full_like(word, SHARED), 0 * word])
        for number in np.unique(target):
            if self.holds(targets[number]):
                seats[:, target == number] = self._seats[targets[number].site.name][:, word[target == number]]
        return Seats(*seats)

    def runner(self, targets: Sequence[Target]) -> "_Voter":
        return _Voter(self, targets)

    def run_raw(self, stimuli: NDArray[Any], /, *, trace: bool = False, faults: Iterable[Faults] = ()) -> Output:
        """Traces and overflows are those of the network with the voted words put in."""
        network, (targets, present) = self.network, one_set(faults, self.sites)
        if (shared := self.seats(targets, present.target, present.word).node == SHARED).all():
            return network.run_raw(stimuli, trace=trace, faults=present.listed(targets))
        voter, codes, outputs = self.runner(targets), network.input.check_codes(stimuli), []
        for row in codes[:, None]:
            common, struck = voter.settle(row, present)
            outputs.append(network.run_raw(row, trace=trace, faults=common.listed(voter.targets)))
            struck[shared] = outputs[-1].struck[: shared.sum()]
        overflows = Counter(dict.fromkeys(outputs[0].overflows, 0))
        for each in outputs:
            overflows.update(each.overflows)
        for site, count in network.stored_overflows.items():  # Each run has counted these.
            overflows[site.rpartition(".")[0]] -= count * (len(codes) - 1)
        layers = {name: np.concatenate([each.layers[name] for each in outputs]) for name in outputs[0].layers}
        raw = np.concatenate([each.raw for each in outputs])
        return Output(raw, network.output_format, dict(overflows), layers, struck)


class _Voter:
    """A `Runner`. Its `targets` are the network's own for those given, and then each group's voted result."""

    def __init__(self, hardware: Triplicated, targets: Sequence[Target]) -> None:
        self._hardware, self._given = hardware, targets
        self.targets = [each._replace(site=hardware.originals.get(each.site.name, each.site)) for each in targets]
        self.targets += [Target(group.parts[-1].site) for group in hardware.groups]
        self._inner = hardware.network.runner(self.targets)

    def run(self, stimuli: NDArray[Any], faults: FaultSets, *, paired: bool = False) -> Codes:
        if paired:
            return self._run_paired(stimuli, faults)
        shared = self._hardware.seats(self._given, faults.target, faults.word).node == SHARED
        raw = self._inner.run(stimuli, faults.take(shared))
        for number in np.unique(faults.owner[~shared]):
            own = faults.between(number, number + 1)
            for part in pieces(len(stimuli), _INPUTS_AT_ONCE):
                owners, each = np.divmod(np.arange(len(part) * len(own.word)), len(own.word))
                repeated = own.take(each)._replace(sets=len(part), owner=owners)
                raw[number, part] = self._run_paired(stimuli[part], repeated)[:, 0]
        return raw

    def settle(self, stimuli: NDArray[Any], faults: FaultSets) -> tuple[FaultSets, Codes]:
        """For set k on stimulus k: the shared faults, with one that puts each voted word in place of its replicas'.

        Also returns, for each given fault on a replica, its word before and after it acted.
        """
        hardware, inner = self._hardware, self._inner
        word, node, replica = hardware.seats(self._given, faults.target, faults.word)
        faults, struck = faults._replace(word=word), np.zeros((len(word), 2), np.int64)
        common = faults.take(node == SHARED)
        for number, group in enumerate(hardware.groups):
            first, (result, _, words) = hardware.firsts[number], group.parts[-1]
            own = (first <= node) & (node < first + len(words))
            if not own.any():
                continue
            owners, nodes = np.unique([faults.owner[own], node[own] - first], axis=1)
            owners, voted, copies = np.repeat(owners, words.shape[1]), words[nodes].ravel(), []
            for mine in (own & (replica == each) for each in range(3)):
                together = FaultSets.join(faults.sets, [faults.take(mine), common])
                run = inner.execute(stimuli, together, inner.linked.rows_of[result.layer], own_inputs=1)
                struck[mine] = run.struck[: mine.sum()]
                copies.append(run.words[owners, 0, voted])
            a, b, c = copies
            vote = Effect(keep=0, flip=a & b | a & c | b & c).checked(result.format, len(voted))
            target = np.full(len(voted), len(self._given) + number)
            common = FaultSets.join(faults.sets, [common, FaultSets(faults.sets, owners, target, voted, vote)])
        return common, struck

    def _run_paired(self, stimuli: NDArray[Any], faults: FaultSets) -> Codes:
        return self._inner.run(stimuli, self.settle(stimuli, faults)[0], paired=True)
