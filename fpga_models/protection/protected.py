"""Hardware whose stored words are encoded. Faults strike data and spare bits, and it computes on what is decoded."""

import functools
import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes, Format
from fpga_models.errors import InputError, blame, one_of
from fpga_models.faults.criteria import Criterion, Rule
from fpga_models.faults.protocol import Hazard, Runner, Shortcut, Stepped
from fpga_models.faults.sets import Faults, FaultSets, Indices, one_set, site_named
from fpga_models.faults.sites import Effect, Site, Target
from fpga_models.protection.schemes import SCHEMES, Scheme
from fpga_models.protection.shortcut import ProtectedShortcut
from fpga_models.protection.storage import Storage


class Decoded(NamedTuple):
    """What the decoders make of sets of faults.

    Attributes:
        faults: What reaches the inner hardware. `origin` gives the place of the fault that each stems from.
        outcomes: By set, `DETECTED` if any word was flagged, else `CORRECTED` if any was repaired, else 0.
        stored: By fault, whether it struck protected storage; if so, `struck` has its cell before and after.
    """

    faults: FaultSets
    origin: Indices
    outcomes: NDArray[np.int8]
    stored: NDArray[np.bool_]
    struck: Codes


class ProtectedResponse:
    """The inner hardware's response, with `struck` in terms of the stored cells, and what was `decoded`."""

    def __init__(self, response: Any, struck: Codes, decoded: int) -> None:
        self._response, self.struck, self.decoded = response, struck, decoded

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_response"), name)


class Protected:
    """`Faultable` and `Decoding` hardware, which `protect` makes.

    Attributes:
        inner: The network or memory.
        storage: By protected site, its scheme, its spare site and its stored bits.
    """

    def __init__(self, inner: Any, schemes: Mapping[str, Scheme | str]) -> None:
        if not hasattr(inner, "stored_codes"):
            raise InputError(
                f"a {type(inner).__name__} cannot be protected; give an unprotected fixed-point network or memory"
            )
        self.inner, self.storage, self.sites = inner, dict[str, Storage](), dict[str, Site]()
        for name in schemes:
            if not site_named(name, inner.sites).stored:
                raise InputError(f"{name} is computed afresh for each input; only stored words can be protected")
        for name, site in inner.sites.items():
            self.sites[name] = site
            if name in schemes:
                with blame(name):
                    given = schemes[name]
                    scheme = given if isinstance(given, Scheme) else SCHEMES[one_of("a scheme", given, SCHEMES)]()
                    self.storage[name] = storage = Storage(site, scheme, inner.stored_codes(site))
                    if storage.spare.name in inner.sites:
                        raise InputError(f"its spare bits need the name {storage.spare.name}; rename that layer")
                self.sites[storage.spare.name] = storage.spare
        self._by_site = {site.name: each for each in self.storage.values() for site in (each.site, each.spare)}
        self.output_format: Format = inner.output_format
        self.natural_criterion: Criterion | None = inner.natural_criterion

    @property
    def schemes(self) -> dict[str, Scheme]:
        """By protected site."""
        return {name: each.scheme for name, each in self.storage.items()}

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the inner hardware and of where each spare bit is."""
        digest = hashlib.sha256(self.inner.fingerprint.encode())
        for name, each in self.storage.items():
            digest.update(f"{name} {each.scheme.name}".encode())
            digest.update(np.array(each.scheme.place(each.site, np.arange(each.spare.size)), "<i8").tobytes())
        return digest.hexdigest()

    def encode(self, x: Any) -> Any:
        return self.inner.encode(x)

    def run(self, x: Any, *, trace: bool = False, faults: Iterable[Faults] = ()) -> Any:
        """A network's `run`, with `faults` on the stored bits."""
        return self._respond(functools.partial(self.inner.run, x, trace=trace), faults)

    def run_raw(self, stimuli: NDArray[Any], /, *, trace: bool = False, faults: Iterable[Faults] = ()) -> Any:
        return self._respond(functools.partial(self.inner.run_raw, stimuli, trace=trace), faults)

    def runner(self, targets: Sequence[Target]) -> Runner:
        return _ProtectedRunner(self, targets, self.inner.runner(self._inner_targets(targets)))

    def shortcut(self, stimuli: NDArray[Any], target: Target, rule: Rule) -> Shortcut | None:
        if storage := self._storage_at(target):
            return ProtectedShortcut(self, self.inner, storage, stimuli, target, rule)
        return self.inner.shortcut(stimuli, target, rule)  # type: ignore[no-any-return]

    def passing(self, faults: Iterable[Faults]) -> list[Faults]:
        """The faults that the inner hardware sees when these are present."""
        targets, present = one_set(faults, self.sites)
        return self.decode(targets, present).faults.listed(self._inner_targets(targets))

    def decode(self, targets: Sequence[Target], faults: FaultSets) -> Decoded:
        """Reads the stored words under each set of faults."""
        storages, ranks = [self._storage_at(each) for each in targets], faults.ranks(targets)
        on_spare = np.array([each.site.name not in self.inner.sites for each in targets], bool)[faults.target]
        stored = np.array([each is not None for each in storages], bool)[faults.target]
        outcomes, struck = np.zeros(faults.sets, np.int8), np.zeros((len(stored), 2), np.int64)
        parts, origins = [faults.take(~stored)], [np.flatnonzero(~stored)]
        for storage in dict.fromkeys(filter(None, storages)):
            own = np.flatnonzero(np.array([each is storage for each in storages])[faults.target])
            if not len(own):
                continue
            reading = storage.read(faults.take(own), on_spare[own], ranks[own])
            struck[own], wrong = reading.struck, reading.errors != 0
            np.maximum.at(outcomes, faults.owner[own[reading.first]], reading.decoded)
            if wrong.any():
                origins.append(own[reading.first[wrong]])
                effect = storage.flips(reading.errors[wrong])
                parts.append(faults.take(origins[-1])._replace(word=reading.word[wrong], effect=effect))
        origin = np.concatenate(origins)
        order = np.argsort(origin)
        return Decoded(FaultSets.join(faults.sets, parts).take(order), origin[order], outcomes, stored, struck)

    def set_outcomes(self, targets: Sequence[Target], faults: FaultSets) -> NDArray[np.int8]:
        return self.decode(targets, faults).outcomes

    def single_outcomes(self, target: Target, patterns: Effect) -> NDArray[np.int8]:
        if storage := self._storage_at(target):
            return storage.read_every(patterns, on_spare=target.site == storage.spare)[1]
        return np.zeros((target.site.size, len(patterns.keep)), np.int8)

    def __repr__(self) -> str:
        schemes = ", ".join(f"{name}: {each.scheme.describe(each.site)}" for name, each in self.storage.items())
        return f"<Protected ({schemes or 'nothing'}) {self.inner!r}>"

    def _storage_at(self, target: Target) -> Storage | None:
        return None if target.on_operand else self._by_site.get(target.site.name)

    def _inner_targets(self, targets: Sequence[Target]) -> list[Target]:
        return [Target(storage.site) if (storage := self._storage_at(each)) else each for each in targets]

    def _respond(self, run: Callable[..., Any], faults: Iterable[Faults]) -> ProtectedResponse:
        targets, present = one_set([faults] if isinstance(faults, Faults) else faults, self.sites)
        decoded = self.decode(targets, present)
        response = run(faults=decoded.faults.listed(self._inner_targets(targets)))
        if len(response.struck) == len(decoded.origin):
            plain = ~decoded.stored[decoded.origin]
            decoded.struck[decoded.origin[plain]] = response.struck[plain]
        return ProtectedResponse(response, decoded.struck, int(decoded.outcomes[0]))


class _SteppedProtected(Protected):
    """Protection around `Stepped` hardware, which is `Stepped` too."""

    @property
    def setup_cost(self) -> int:
        return int(self.inner.setup_cost)

    def exposed(self, hazards: Sequence[Hazard]) -> Protected:
        for target, *_ in (each for hazard in hazards for each in hazard.exposed):
            if self._storage_at(target):
                raise InputError(
                    f"faults that last one step are not simulated on the protected words of {target.site.name}; "
                    "make them permanent, or choose other sites"
                )
        return protect(self.inner.exposed(hazards), self.schemes)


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


def protect(model: Any, schemes: Mapping[str, Scheme | str]) -> Protected:
    """A network or a memory whose stored sites, by name, have a `Scheme`, or "tmr", "secded" or "parity"."""
    return (_SteppedProtected if isinstance(model, Stepped) else Protected)(model, schemes)


def bare(model: Any) -> Any:
    """The network or memory itself, whether it is protected or not."""
    return model.inner if isinstance(model, Protected) else model


def protect_like(original: Any, changed: Any) -> Any:
    """`changed` with any protection that `original` has at the sites that they share."""
    if not isinstance(original, Protected):
        return changed
    return protect(changed, {name: each for name, each in original.schemes.items() if name in changed.sites})
