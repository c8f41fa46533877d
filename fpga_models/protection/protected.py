"""Hardware with redundant words. Faults strike data and spare bits, and it computes on what is decoded."""

import functools
import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes, Format
from fpga_models.errors import InputError, blame, one_of
from fpga_models.faults.criteria import Criterion, Rule
from fpga_models.faults.protocol import CORRECTED, Runner, Shortcut, Stepped
from fpga_models.faults.sets import Faults, FaultSets, Indices, one_set, site_named
from fpga_models.faults.sites import Effect, Site, Target
from fpga_models.network.graph import Network
from fpga_models.protection.nodes import Nodes, Replicas
from fpga_models.protection.schemes import SCHEMES, Flags, Scheme, Tmr
from fpga_models.protection.shortcut import MaskingShortcut, ProtectedShortcut
from fpga_models.protection.storage import Storage, Voted
from fpga_models.protection.voting import SHARED, Triplicated
from fpga_models.training.datapath import TrainingDatapath

Plan: TypeAlias = Mapping[str, Scheme | Nodes | str]


class Decoded(NamedTuple):
    """What the decoders make of sets of faults.

    Attributes:
        faults: What gets past them. `origin` gives the place of the fault that each stems from.
        outcomes: By set, `DETECTED` if any word was flagged, else `CORRECTED` if any was repaired, else 0.
        stored: By fault, whether it struck a word with a scheme; if so, `struck` has its cell before and after.
    """

    faults: FaultSets
    origin: Indices
    outcomes: NDArray[np.int8]
    stored: NDArray[np.bool_]
    struck: Codes


class ProtectedResponse:
    """The inner hardware's response, with `struck` in terms of the stored cells, and what was `decoded`."""

    def __init__(self, response: Any, struck: Codes, decoded: Any) -> None:
        self._response, self.struck, self.decoded = response, struck, decoded

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_response"), name)


class Protected:
    """`Faultable` and `Decoding` hardware, which `protect` makes.

    Attributes:
        inner: The network, memory or trainer.
        storage: By protected stored site, its scheme, its spare site and its stored bits.
        voted: Likewise by computed site under TMR.
        replicas: By layer, its triplicated nodes.
        spares: By site, that of its check bits or copies.
    """

    decodes_in_run = False

    def __init__(self, inner: Any, schemes: Plan) -> None:
        if not hasattr(inner, "stored_codes"):
            raise InputError(
                f"a {type(inner).__name__} cannot be protected; "
                "give an unprotected fixed-point network, memory or trainer"
            )
        self.inner, self.storage, self.voted = inner, dict[str, Storage](), dict[str, Storage]()
        layers, self.replicas = inner.layers if isinstance(inner, Network) else {}, dict[str, Replicas]()
        chosen = {name: self._checked(name, given) for name, given in schemes.items()}
        for name in filter(chosen.__contains__, dict.fromkeys([*layers, *inner.sites, *chosen])):
            with blame(name):
                self._add(name, chosen[name])
        self.spares = spares = {name: each.spare for name, each in (self.storage | self.voted).items()}
        for site, copies, _ in (part for each in self.replicas.values() for part in each.parts):
            if spares.setdefault(site.name, copies) is not copies:
                raise InputError(f"{site.name} belongs to triplicated nodes, and cannot have a scheme too; keep one")
        for name, spare in spares.items():
            if spare.name in inner.sites:
                raise InputError(f"{name}: its spare bits need the name {spare.name}; rename that layer")
        self.sites: dict[str, Site] = {
            each.name: each for name, site in inner.sites.items() for each in (site, spares.get(name)) if each
        }
        self._by_site = {
            site.name: each for each in (self.storage | self.voted).values() for site in (each.site, each.spare)
        }
        self._triplicated = Triplicated(inner, list(self.replicas.values())) if self.replicas else None
        self.output_format: Format = inner.output_format
        self.natural_criterion: Criterion | None = inner.natural_criterion

    @property
    def schemes(self) -> dict[str, Scheme]:
        """By protected site."""
        return {name: each.scheme for name, each in (self.storage | self.voted).items()}

    @property
    def plan(self) -> dict[str, Scheme | Nodes]:
        """What `protect` takes: the `schemes`, and by layer, the triplicated nodes."""
        return self.schemes | {name: Nodes(each.numbers) for name, each in self.replicas.items()}

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the inner hardware and of where each spare bit is."""
        digest = hashlib.sha256(self.inner.fingerprint.encode())
        for name, each in (self.storage | self.voted).items():
            digest.update(f"{name} {each.scheme.name}".encode())
            digest.update(np.array(each.scheme.place(each.site, np.arange(each.spare.size)), "<i8").tobytes())
        for name, replicas in self.replicas.items():
            digest.update(f"{name} {replicas.numbers}".encode())
        return digest.hexdigest()

    def encode(self, x: Any) -> Any:
        return self.inner.encode(x)

    def run(self, x: Any, *, trace: bool = False, faults: Iterable[Faults] = ()) -> Any:
        """A network's `run`, with `faults` on the redundant words."""
        stimuli, overflows = self.encode(x)
        response = self.run_raw(stimuli, trace=trace, faults=faults)
        response.overflows = {name: count + overflows.get(name, 0) for name, count in response.overflows.items()}
        return response

    def run_raw(self, stimuli: NDArray[Any], /, *, trace: bool = False, faults: Iterable[Faults] = ()) -> Any:
        targets, present = one_set([faults] if isinstance(faults, Faults) else faults, self.sites)
        decoded = self.decode(targets, present, probing=len(stimuli) == 1)
        passing = decoded.faults.listed(self._inner_targets(targets))
        response = (self._triplicated or self.inner).run_raw(stimuli, trace=trace, faults=passing)
        if len(response.struck) == len(decoded.origin):
            plain = ~decoded.stored[decoded.origin]
            decoded.struck[decoded.origin[plain]] = response.struck[plain]
            self._show_copies(targets, present, decoded, response.struck[:, 0])
        return ProtectedResponse(response, decoded.struck, int(decoded.outcomes[0]))

    def runner(self, targets: Sequence[Target]) -> Runner:
        return _ProtectedRunner(self, targets, (self._triplicated or self.inner).runner(self._inner_targets(targets)))

    def shortcut(self, stimuli: NDArray[Any], target: Target, rule: Rule) -> Shortcut | None:
        storage = self._storage_at(target)
        if isinstance(storage, Voted) or (self._triplicated and self._triplicated.holds(target)):
            return MaskingShortcut(self, self._outvoted, stimuli, target, rule)
        if storage:
            return ProtectedShortcut(self, self.inner, storage, stimuli, target, rule)
        return self.inner.shortcut(stimuli, target, rule)  # type: ignore[no-any-return]

    def passing(self, faults: Iterable[Faults]) -> list[Faults]:
        """The faults that the inner hardware sees when these are present."""
        targets, present = one_set(faults, self.sites)
        if self._triplicated and self._triplicated.seats(targets, *present[2:4]).contested(present.owner).any():
            raise InputError("two replicas of one node are struck, so its vote depends on the input; use run")
        return self.decode(targets, present).faults.listed(self._inner_targets(targets))

    def decode(self, targets: Sequence[Target], faults: FaultSets, *, probing: bool = False) -> Decoded:
        """Reads the protected words under each set of faults.

        With `probing`, outvoted faults on computed words and replicas stay, so that a run shows their words.
        """
        storages, ranks = [self._storage_at(each) for each in targets], faults.ranks(targets)
        stored = np.array([each is not None for each in storages], bool)[faults.target]
        outcomes, struck, plain = np.zeros(faults.sets, np.int8), np.zeros((len(stored), 2), np.int64), ~stored
        if self._triplicated:
            seats = self._triplicated.seats(targets, faults.target, faults.word)
            outvoted = (seats.node != SHARED) & ~seats.contested(faults.owner)
            outcomes[faults.owner[outvoted]], plain = CORRECTED, plain & (probing | ~outvoted)
        parts, origins = [faults.take(plain)], [np.flatnonzero(plain)]
        for storage, own, on_spare in self._by_storage(targets, faults):
            reading = storage.read(faults.take(own), on_spare, ranks[own])
            struck[own] = reading.struck
            wrong = ((reading.errors | reading.forced) != 0) | (probing and isinstance(storage, Voted))
            np.maximum.at(outcomes, faults.owner[own[reading.first]], reading.decoded)
            if wrong.any():
                origins.append(own[reading.first[wrong]])
                effect = storage.passing(reading, wrong)
                parts.append(faults.take(origins[-1])._replace(word=reading.word[wrong], effect=effect))
        origin = np.concatenate(origins)
        order = np.argsort(origin)
        return Decoded(FaultSets.join(faults.sets, parts).take(order), origin[order], outcomes, stored, struck)

    def set_outcomes(self, targets: Sequence[Target], faults: FaultSets) -> NDArray[np.int8]:
        return self.decode(targets, faults).outcomes

    def single_outcomes(self, target: Target, patterns: Effect) -> NDArray[np.int8]:
        if storage := self._storage_at(target):
            return storage.read_every(patterns, on_spare=target.site == storage.spare)[1]
        outcomes, words = np.zeros((target.site.size, len(patterns.keep)), np.int8), np.arange(target.site.size)
        if self._triplicated:
            outcomes[self._triplicated.seats([target], 0 * words, words).node != SHARED] = CORRECTED
        return outcomes

    def __repr__(self) -> str:
        parts = [f"{name}: {each.scheme.describe(each.site)}" for name, each in (self.storage | self.voted).items()]
        parts += [f"{name}: {each.describe()}" for name, each in self.replicas.items()]
        return f"<Protected ({', '.join(parts) or 'nothing'}) {self.inner!r}>"

    def _checked(self, name: str, given: Scheme | Nodes | str) -> Scheme | Nodes:
        kinds: dict[str, Any] = {**SCHEMES, Nodes.name: Nodes}
        with blame(name):
            scheme: Scheme | Nodes = (
                given if isinstance(given, Scheme | Nodes) else kinds[one_of("a scheme", given, kinds)]()
            )
        if isinstance(scheme, Nodes) or not site_named(name, self.inner.sites).stored:
            if not isinstance(self.inner, Network):
                raise InputError(f"{name}: only stored words can be protected in a memory or a training; choose those")
            if not isinstance(scheme, Nodes | Tmr):
                raise InputError(
                    f"{name} is computed afresh for each input, and only stored words take a code; use tmr"
                )
        return scheme

    def _add(self, name: str, scheme: Scheme | Nodes) -> None:
        if isinstance(scheme, Nodes):
            self.replicas[name] = Replicas(self.inner, name, scheme)
        elif (site := self.inner.sites[name]).stored:
            self.storage[name] = Storage(site, scheme, self.inner.stored_codes(site))
        else:
            self.voted[name] = Voted(site, scheme)

    def _storage_at(self, target: Target) -> Storage | None:
        return None if target.on_operand else self._by_site.get(target.site.name)

    def _inner_targets(self, targets: Sequence[Target]) -> list[Target]:
        return [Target(storage.site) if (storage := self._storage_at(each)) else each for each in targets]

    def _by_storage(self, targets: Sequence[Target], faults: FaultSets) -> Iterator[tuple[Storage, Indices, Flags]]:
        """Each storage that is struck, the places of its faults, and which of them are on its spare bits."""
        storages = [self._storage_at(each) for each in targets]
        for storage in dict.fromkeys(filter(None, storages)):
            if len(own := np.flatnonzero(np.array([each is storage for each in storages])[faults.target])):
                yield storage, own, np.array([each.site == storage.spare for each in targets])[faults.target[own]]

    def _outvoted(self, target: Target, patterns: Effect) -> bool:
        """Whether each pattern alone is corrected whatever a word holds, as it is if flipping all its bits is."""
        flips = Effect(flip=patterns.flip | ~patterns.keep).checked(target.format)
        return bool((self.single_outcomes(target, flips) == CORRECTED).all())

    def _show_copies(self, targets: Sequence[Target], faults: FaultSets, decoded: Decoded, met: Codes) -> None:
        """Fills in `struck` for computed words, from the values that the passing faults `met`."""
        for storage, own, on_spare in self._by_storage(targets, faults):
            if isinstance(storage, Voted):
                codes, passed = storage.codes.copy(), np.isin(decoded.origin, own)
                codes[decoded.faults.word[passed]] = met[passed]
                held = Storage(storage.site, storage.scheme, codes)
                decoded.struck[own] = held.read(faults.take(own), on_spare, faults.ranks(targets)[own]).struck


class _ProtectedRunner(NamedTuple):
    hardware: Protected
    targets: Sequence[Target]
    inner: Runner

    def run(self, stimuli: NDArray[Any], faults: FaultSets, *, paired: bool = False) -> Codes:
        passing = self.hardware.decode(self.targets, faults).faults
        numbers, occupied = passing.occupied()
        if paired or occupied.sets == faults.sets:
            return self.inner.run(stimuli, passing, paired=paired)
        # One more set, with no fault in it, stands for all those that were corrected.
        source = np.full(faults.sets, occupied.sets)
        source[numbers] = np.arange(occupied.sets)
        return self.inner.run(stimuli, occupied._replace(sets=occupied.sets + 1)).take(source, axis=0)


def protect(model: Any, schemes: Plan) -> Protected:
    """A network, a memory or a fixed-point trainer with protected words.

    Args:
        schemes: By site, a `Scheme`, or "tmr", "secded" or "parity". A network's computed words take only TMR, and its
            dense and convolution layers, by their names, take `Nodes` or "nodes".
    """
    if not isinstance(model, Stepped):
        return Protected(model, schemes)
    from fpga_models.protection.stepped import ProtectedMemory, ProtectedTraining

    return (ProtectedTraining if isinstance(model, TrainingDatapath) else ProtectedMemory)(model, schemes)


def bare(model: Any) -> Any:
    """The hardware itself, whether it is protected or not."""
    return model.inner if isinstance(model, Protected) else model


def protect_like(original: Any, changed: Any) -> Any:
    """`changed` with any protection that `original` has at the sites that they share."""
    if not isinstance(original, Protected):
        return changed
    shared = changed.sites.keys() | original.replicas.keys()
    return protect(changed, {name: each for name, each in original.plan.items() if name in shared})
