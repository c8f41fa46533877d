"""Where a model's sites are in hardware: its memories, and the numbered points at which faults strike."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fpga_models.errors import InputError
from fpga_models.faults.sets import Faults, one_set
from fpga_models.faults.sites import Site, Target
from fpga_models.protection.protected import Protected, bare
from fpga_models.protection.schemes import Tmr
from fpga_models.protection.storage import Storage
from hwfault.rtl.memory_files import Words

_LONGEST_NAME = 40


class Point(NamedTuple):
    """Words that faults can strike, and if they are stored, their `memory`."""

    number: int
    target: Target
    width: int
    memory: Words | None


class Floorplan:
    """Points are numbered from 1. Spare bits lie at the address of the word that they guard, in planes 1 and 2.

    Attributes:
        storage: By protected stored site.
    """

    def __init__(self, model: Any) -> None:
        self.model, inner = model, bare(model)
        self.storage: dict[str, Storage] = model.storage if isinstance(model, Protected) else {}
        self._spares = {each.spare.name: each for each in self.storage.values()}
        layers = dict.fromkeys(site.layer for site in inner.sites.values())
        self._identifiers = {name: _identifier(number, name) for number, name in enumerate(layers)}
        self._points: dict[tuple[str, bool, int], Point] = {}
        memories = dict(self._memories())
        for site in model.sites.values():
            if site.name in self._spares:
                self._add_spares(self._spares[site.name])
                continue
            self._add(Target(site), memories.get(site.name))
            if site.operand:
                self._add(Target(site, on_operand=True), None)

    @property
    def points(self) -> list[Point]:
        return list(self._points.values())

    def point(self, site: str, *, on_operand: bool = False, plane: int = 0) -> Point:
        return self._points[site, on_operand, plane]

    def identifier(self, layer: str) -> str:
        """A layer's name in Verilog and in file names."""
        return self._identifiers[layer]

    def stem(self, site: Site) -> str:
        return f"{self.identifier(site.layer)}_{site.role}"

    def guarded_words(self, site: Site) -> tuple[Site, Any]:
        """For spare bits, the site that they guard and the word of it for each; for other sites, themselves."""
        words = np.arange(site.size)
        if storage := self._spares.get(site.name):
            return storage.site, storage.scheme.place(storage.site, words)[0]
        return site, words

    def masks(self, faults: Iterable[Faults]) -> list[tuple[int, int, int, int]]:
        """The point, word, keep and flip of faults that are present together, in the order in which they act."""
        targets, present = one_set(faults, self.model.sites)
        if present.effect.scales:
            raise InputError("noise and sign-magnitude flips are no masks, so a testbench cannot inject them")
        rows = []
        for at in np.argsort(present.ranks(targets), kind="stable"):
            target, word, plane, shift = targets[present.target[at]], int(present.word[at]), 0, 0
            if storage := self._spares.get(target.site.name):
                word, plane, shift = (int(each[0]) for each in storage.scheme.place(storage.site, np.array([word])))
            point = self.point(target.site.name, on_operand=target.on_operand, plane=plane)
            cell, keep, flip = (1 << target.format.width) - 1, *(int(each[at]) for each in present.effect[:2])
            rows.append((point.number, word, (1 << point.width) - 1 ^ (~keep & cell) << shift, (flip & cell) << shift))
        return rows

    def _memories(self) -> Iterator[tuple[str, Words]]:
        """By site, the model's stored words, and those of its nodes' other two replicas."""
        inner, replicas = bare(self.model), self.model.replicas if isinstance(self.model, Protected) else {}
        parts = {part.site.name: part for each in replicas.values() for part in each.parts}
        for site in (each for each in inner.sites.values() if each.stored):
            codes, width = np.ravel(inner.stored_codes(site)), site.format.width
            yield site.name, Words.of(self.stem(site), width, codes)
            if part := parts.get(site.name):
                copies = np.tile(codes[part.words.ravel()], 2)
                yield part.copies.name, Words.of(f"{self.stem(site)}_copies", width, copies)

    def _add_spares(self, storage: Storage) -> None:
        copied = isinstance(storage.scheme, Tmr)
        width = (storage.site if copied else storage.spare).format.width
        for plane, name in enumerate(("copy1", "copy2") if copied else ("check",), 1):
            memory = Words.of(f"{self.stem(storage.site)}_{name}", width, storage.planes[plane])
            self._add(Target(storage.spare), memory, plane)

    def _add(self, target: Target, memory: Words | None, plane: int = 0) -> None:
        point = Point(len(self._points) + 1, target, (memory or target.format).width, memory)
        self._points[target.site.name, target.on_operand, plane] = point


def _identifier(number: int, name: str) -> str:
    """The number keeps it apart from keywords and from every other, even where file names ignore case."""
    return "_".join([f"l{number}", *re.findall(r"[a-z0-9]+", name[:_LONGEST_NAME].lower())])
