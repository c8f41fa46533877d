"""Faults that are present together: as users list them, and as flat arrays for many trials at once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fpga_models.errors import InputError, blame
from fpga_models.faults.sites import Effect, Site, Target

Indices = NDArray[np.intp]
FREE, STUCK, DEAD = range(3)  # the ranks of faults that force no bit, some bits, and a whole word


@dataclass(frozen=True, eq=False)
class Faults:
    """Faults on some words of one site. `keep`, `flip`, `gain` and `offset` are those of `Effect`.

    Attributes:
        site: The site's name.
        words: Flat (row-major) indices into the site. Faults on the same word act in turn, but those that
            force bits (through `keep`) come last, so that a stuck bit stays stuck.
        on_operand: They act on the signal that each word's connection carries, not on the word.
        kind: What a replay calls them.
    """

    site: str
    words: ArrayLike
    keep: ArrayLike = -1
    flip: ArrayLike = 0
    gain: ArrayLike = 1.0
    offset: ArrayLike = 0.0
    on_operand: bool = False
    kind: str = "listed"


class FaultSets(NamedTuple):
    """`sets` sets of faults. The arrays have an entry per fault, and act as in `Faults`.

    Attributes:
        owner: The set that the fault belongs to.
        target: Its place in a list of `Target`s that goes with these sets.
        word: Its flat index in that target's site.
    """

    sets: int
    owner: Indices
    target: Indices
    word: Indices
    effect: Effect

    @classmethod
    def join(cls, sets: int, parts: Sequence["FaultSets"]) -> "FaultSets":
        """The faults of all `parts`, each in the set that it names."""
        columns = [[part.owner, part.target, part.word, *part.effect] for part in parts]
        empty = [np.zeros(0, kind) for kind in (np.intp, np.intp, np.intp, np.int64, np.int64, float, float)]
        owner, target, word, *effect = map(np.concatenate, zip(empty, *columns, strict=True))
        return cls(sets, owner, target, word, Effect(*effect))

    def take(self, which: Any) -> "FaultSets":
        """Some of the faults, in the same sets."""
        return FaultSets(self.sets, self.owner[which], self.target[which], self.word[which], self.effect.take(which))

    def between(self, first: int, stop: int) -> "FaultSets":
        """The sets from `first` up to `stop`, numbered from 0."""
        kept = self.take((first <= self.owner) & (self.owner < stop))
        return kept._replace(sets=stop - first, owner=kept.owner - first)

    def listed(self, targets: Sequence[Target], kinds: Sequence[str] | None = None) -> list[Faults]:
        """The faults of all sets together, as users list them. `kinds` has a name for each target."""
        parts = ((number, self.take(self.target == number)) for number in np.unique(self.target))
        return [
            Faults(
                targets[n].site.name, own.word, *own.effect, targets[n].on_operand, kinds[n] if kinds else Faults.kind
            )
            for n, own in parts
        ]

    def ranks(self, targets: Sequence[Target]) -> NDArray[np.int8]:
        """Each fault's turn among those on its word: stuck bits have the last say, and a dead word the very last."""
        all_ones = np.array([-1 if each.format.signed else each.format.max_raw for each in targets], np.int64)
        return np.asarray((self.effect.keep != all_ones[self.target]).astype(np.int8) + (self.effect.keep == 0))

    def occupied(self) -> tuple[Indices, "FaultSets"]:
        """The numbers of the sets that hold any fault, and those sets alone."""
        used = np.bincount(self.owner, minlength=self.sets) > 0
        return np.flatnonzero(used), self.renumbered(used)

    def renumbered(self, kept: NDArray[np.bool_]) -> "FaultSets":
        """With only the `kept` sets, numbered from 0. The others must hold no fault."""
        return self._replace(sets=int(kept.sum()), owner=(np.cumsum(kept) - 1)[self.owner])


def site_named(name: str, sites: Mapping[str, Site]) -> Site:
    """The site that a user's fault names."""
    if name not in sites:
        raise InputError(f"there is no site {name!r}; the sites are {', '.join(sites)}")
    return sites[name]


def one_set(faults: Iterable[Faults], sites: Mapping[str, Site]) -> tuple[list[Target], FaultSets]:
    """Checks listed faults. Returns a target for each `Faults`, and all of them as one set."""
    targets, parts = list[Target](), []
    for each in faults:
        if not isinstance(each, Faults):
            raise InputError(f"{each!r} is not a fault; give Faults(...), or one from a model's .at(site, index, bit)")
        if isinstance(each.words, tuple):
            raise InputError(
                f"{each.words} could be one index or several; give a list of flat ones, or use a model's .at()"
            )
        target, words = Target(site_named(each.site, sites), each.on_operand), np.ravel(each.words)
        with blame(each.site):
            if words.size and (words.dtype.kind not in "iu" or not 0 <= words.min() <= words.max() < target.site.size):
                raise InputError(f"word indices must be integers from 0 to {target.site.size - 1}")
            effect = Effect(each.keep, each.flip, each.gain, each.offset).checked(target.format, words.size)
        owner = np.zeros(words.size, np.intp)
        parts.append(FaultSets(1, owner, owner + len(targets), words.astype(np.intp), effect))
        targets.append(target)
    return targets, FaultSets.join(1, parts)
