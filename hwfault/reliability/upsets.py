"""`TrainingUpsets`: a sample of the upsets that can strike a training, for an exhaustive campaign to try."""

import dataclasses
import functools
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpga_models.errors import InputError, whole_number
from fpga_models.faults.criteria import Rule
from fpga_models.faults.protocol import CORRECTED, Response, SetBySet, Shortcut
from fpga_models.faults.sets import Faults, FaultSets, Indices, one_set
from fpga_models.faults.sites import Effect, Site, Target
from fpga_models.network.layers.dense import Dense
from fpga_models.protection.protected import bare, protect
from fpga_models.protection.storage import Storage
from fpga_models.training.datapath import TrainingDatapath, TrainingRun

UPSETS = 32
_FLIPS_ONLY = (
    "a sample of upsets takes one flipped bit at a time; give other faults to a campaign on the trainer itself"
)


class TrainingUpsets:
    """`Faultable` and `Decoding`. Its sites are a trainer's stored ones, each with `count` words that stand for draws.

    A flip of bit b of word k is an upset of bit b of a random word, just before a random step. It is in the stored
    word, so the next update builds on it. An upset of a word that is never rewritten lasts for the whole run.
    """

    decodes_in_run = False

    def __init__(self, model: Any, count: int = UPSETS, *, seed: int = 0) -> None:
        """`model` is a fixed-point trainer, protected or not."""
        if not is_training(model):
            raise InputError(f"only a training has steps to sample upsets at, not a {type(bare(model)).__name__}")
        self.count = whole_number("the number of upsets", count, least=1, most=10**6)
        self._seed, self._trainer = whole_number("seed", seed, least=0), bare(model)
        self._model = protect(model, {}) if model is self._trainer else model
        self.sites = {
            name: dataclasses.replace(site, shape=(self.count,)) for name, site in model.sites.items() if site.stored
        }
        self.output_format, self.natural_criterion = model.output_format, model.natural_criterion
        self.setup_cost = model.setup_cost
        self.fingerprint = f"{sampled_from(model)}{self.count} {self._seed}"
        self._layout = self._trainer.layout([])
        self._storage = {site.name: each for each in self._model.storage.values() for site in (each.site, each.spare)}

    def drawn(self, name: str) -> tuple[Indices, Indices]:
        """By draw and bit, the flat index of the word that is upset, and the number of steps taken before it is."""
        site, key = self._model.sites[name], [zlib.crc32(name.encode())]
        rng, shape = (
            np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=key)),
            (self.count, site.format.width),
        )
        return rng.integers(site.size, size=shape), rng.integers(max(self._trainer.rule.steps, 1), size=shape)

    def encode(self, x: Any) -> tuple[NDArray[Any], Mapping[str, int]]:
        return self._model.encode(x)  # type: ignore[no-any-return]

    def run_raw(self, stimuli: NDArray[Any], /, *, trace: bool = False, faults: Iterable[Faults] = ()) -> Response:
        if len(one_set(faults, self.sites)[1].word):
            raise InputError("a sample of upsets is for an exhaustive campaign; run listed faults on the trainer")
        return self._clean.run_raw(stimuli, trace=trace)  # type: ignore[no-any-return]

    def runner(self, targets: Sequence[Target]) -> SetBySet:
        return SetBySet(functools.partial(self._respond, targets))

    def shortcut(self, stimuli: NDArray[Any], target: Target, rule: Rule) -> Shortcut | None:
        """An upset changes all that is learned after it, so there is none."""

    def single_outcomes(self, target: Target, patterns: Effect) -> NDArray[np.int8]:
        bits, words = _flipped_bits(target, patterns), self.drawn(target.site.name)[0]
        real = Target(self._model.sites[target.site.name])
        return np.asarray(self._model.single_outcomes(real, patterns)[words[:, bits], np.arange(len(bits))])

    def set_outcomes(self, targets: Sequence[Target], faults: FaultSets) -> NDArray[np.int8]:
        raise InputError("these upsets are a sample already; try them all in an exhaustive campaign")

    @functools.cached_property
    def _clean(self) -> Any:
        return self._finished(self._new_run())

    def _new_run(self) -> TrainingRun:
        return TrainingRun(self._trainer, self._layout, [], FaultSets.join(1, []))

    def _finished(self, run: TrainingRun) -> Any:
        run.advance(self._trainer.rule.steps)
        return self._trainer.network(run.parameters())

    def _respond(self, targets: Sequence[Target], fault: FaultSets, stimuli: NDArray[Any]) -> Any:
        if len(fault.word) != 1:
            raise InputError(_FLIPS_ONLY)
        target = targets[fault.target[0]]
        site: Site = self._model.sites[target.site.name]
        word, step = (each[fault.word, _flipped_bits(target, fault.effect)] for each in self.drawn(site.name))
        if self._model.decode([Target(site)], fault._replace(target=0 * word, word=word)).outcomes[0] == CORRECTED:
            return self._clean.run_raw(stimuli)
        if not is_rewritten(self._model, site.name):
            return self._model.run_raw(stimuli, faults=[Faults(site.name, word, flip=fault.effect.flip)])
        run, errors = self._new_run(), fault.effect.flip
        run.advance(int(step[0]))
        if storage := self._storage.get(site.name):  # The decoded word is what the step uses and writes back.
            now = Storage(storage.site, storage.scheme, run.stored_codes(storage.site))
            reading = now.read_each(word, fault.effect, on_spare=site == storage.spare)
            site, word, errors = storage.site, reading.word, reading.errors
        run.upset(site, int(word[0]), int(errors[0]))
        return self._finished(run).run_raw(stimuli)

    def __repr__(self) -> str:
        return (
            f"<TrainingUpsets: {self.count:,} for each bit of a word, at {len(self.sites)} sites of {self._trainer!r}>"
        )


def is_training(model: Any) -> bool:
    """Whether hardware, protected or not, is a trainer."""
    return isinstance(bare(model), TrainingDatapath)


def is_rewritten(model: Any, name: str) -> bool:
    """Whether a site is one that a trainer updates. Its batch-norm constants and tables are not."""
    return is_training(model) and isinstance(bare(model).start.layers.get(model.sites[name].layer), Dense)


def sampled_from(model: Any) -> str:
    """How the fingerprint of any sample of a trainer's upsets starts."""
    return f"{model.fingerprint} upsets "


def _flipped_bits(target: Target, effect: Effect) -> Indices:
    flips = effect.flip.astype(np.uint64) & np.uint64((1 << target.format.width) - 1)
    whole = Effect().checked(target.format).keep
    if target.on_operand or effect.scales or (effect.keep != whole).any() or (np.bitwise_count(flips) != 1).any():
        raise InputError(_FLIPS_ONLY)
    return np.asarray(np.bitwise_count(flips - np.uint64(1)), np.intp)
