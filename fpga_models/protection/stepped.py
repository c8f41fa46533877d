"""Protection around `Stepped` hardware, which is `Stepped` too.

Where words or faults change from step to step, decoding them once is not enough, and the kernel decodes at each read.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpga_models.errors import InputError
from fpga_models.faults.criteria import Rule
from fpga_models.faults.guards import Guard
from fpga_models.faults.protocol import Hazard, Runner, Shortcut
from fpga_models.faults.sets import Faults, FaultSets, one_set
from fpga_models.faults.sites import Effect, Target
from fpga_models.protection.protected import Plan, Protected, ProtectedResponse, protect_like
from fpga_models.protection.shortcut import MaskingShortcut


class ProtectedMemory(Protected):
    """Its stored words are only read, so permanent faults are decoded once."""

    @property
    def setup_cost(self) -> int:
        return int(self.inner.setup_cost)

    def exposed(self, hazards: Sequence[Hazard]) -> Protected:
        if any(self._storage_at(target) for hazard in hazards for target, *_ in hazard.exposed):
            return _DecodedInRun(self.inner, self.plan, hazards)
        return ProtectedMemory(self.inner.exposed(hazards), self.plan)


class _DecodedInRun(Protected):
    """Hardware under `hazards`, whose kernel holds the decoders."""

    decodes_in_run = True

    def __init__(self, inner: Any, plan: Plan, hazards: Sequence[Hazard] = ()) -> None:
        super().__init__(inner, plan)
        guards = {name: each for storage in self.storage.values() for name, each in storage.guards().items()}
        self._hazards, self._guarded = hazards, self._with_guards(guards).exposed(hazards)

    @property
    def setup_cost(self) -> int:
        return int(self.inner.setup_cost)

    def exposed(self, hazards: Sequence[Hazard]) -> Protected:
        return type(self)(self.inner, self.plan, [*self._hazards, *hazards])

    def run_raw(self, stimuli: NDArray[Any], /, *, trace: bool = False, faults: Iterable[Faults] = ()) -> Any:
        targets, present = one_set([faults] if isinstance(faults, Faults) else faults, self.sites)
        response = self._guarded.respond_to(targets, present, stimuli, trace=trace)
        # A permanent fault counts even if its word is never read, as it does with no hazards.
        decoded = np.maximum(response.decoded, self.decode(targets, present).outcomes[0])
        return ProtectedResponse(response, response.struck, decoded)

    def runner(self, targets: Sequence[Target]) -> Runner:
        return self._guarded.runner(targets)  # type: ignore[no-any-return]

    def shortcut(self, stimuli: NDArray[Any], target: Target, rule: Rule) -> Shortcut | None:
        return None if self._hazards else MaskingShortcut(self, self._outvoted, stimuli, target, rule)

    def passing(self, faults: Iterable[Faults]) -> list[Faults]:
        raise InputError("what gets past these decoders changes from step to step; run the faults with run_raw")

    def _with_guards(self, guards: dict[str, Guard]) -> Any:
        return self.inner.guarded(guards)


class ProtectedTraining(_DecodedInRun):
    """Each step decodes a weight, adds its update, and stores it encoded. The trained network keeps the protection."""

    def __init__(self, inner: Any, plan: Plan, hazards: Sequence[Hazard] = ()) -> None:
        if inner.rule.real:
            raise InputError(
                "a training in float64 has no stored bits to protect; give it a precision and arithmetic='fixed'"
            )
        super().__init__(inner, plan, hazards)
        for target, *_ in (each for hazard in inner.hazards for each in hazard.exposed):
            if self._storage_at(target):
                raise InputError(
                    f"the training injects faults of its own into {target.site.name}, which a decoder would undo; "
                    "protect other sites, or make them a campaign's transient faults"
                )

    def set_outcomes(self, targets: Sequence[Target], faults: FaultSets) -> NDArray[np.int8]:
        """Whether a stuck bit ever disagrees with its word is known only after the training."""
        blank = np.zeros((1, self.inner.start.input.size), np.int64)
        runs = (self.run_raw(blank, faults=faults.between(n, n + 1).listed(targets)) for n in range(faults.sets))
        return np.array([each.decoded for each in runs], np.int8)

    def single_outcomes(self, target: Target, patterns: Effect) -> NDArray[np.int8]:
        outcomes = super().single_outcomes(target, patterns)
        if self._storage_at(target) and target.site.parameter:
            # The codes are linear, so flips fare alike in any word. So does one stuck bit, once it has disagreed.
            ones = np.uint64((1 << target.format.width) - 1)
            forced, flipped = (each.astype(np.uint64) & ones for each in (~patterns.keep, patterns.flip))
            known = (forced == 0) | ((np.bitwise_count(forced | flipped) == 1) & (outcomes != 0))
            words, which = np.nonzero(~known)
            faults = FaultSets(len(words), np.arange(len(words)), 0 * words, words, patterns.take(which))
            outcomes[words, which] = self.set_outcomes([target], faults)
        return outcomes

    def _with_guards(self, guards: dict[str, Guard]) -> Any:
        return self.inner.guarded(guards, functools.partial(protect_like, self))
