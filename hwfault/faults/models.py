"""Fault models: which sites each can strike, and what it does to a word."""

import itertools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fpga_models.errors import InputError, real_number, whole_number
from fpga_models.faults.sets import Faults, Indices
from fpga_models.faults.sites import Effect, Site, Target

MOST_PATTERNS = 1 << 12
_VARIANTS = 1 << 14


@dataclass(frozen=True, kw_only=True)
class FaultModel(ABC):
    """A kind of fault. To add one, subclass this as a frozen dataclass, and give it a `name` and `patterns`.

    Attributes:
        name: What the command line and result files call it.
        on_operand: It acts on the signal that a connection carries, not on the connection's weight.
        transient: Faults last for one inference, update or recall step and are drawn afresh for the next, instead of
            for a whole trial.
        rate_factor: Multiplies a campaign's rates, to weigh several kinds against each other.
    """

    name: ClassVar[str]
    on_operand: ClassVar[bool] = False

    transient: bool = False
    rate_factor: float = 1.0

    def __post_init__(self) -> None:
        real_number("rate_factor", self.rate_factor, least=0)
        for name, field in self.__dataclass_fields__.items():
            if field.type is bool and not isinstance(getattr(self, name), bool):
                raise InputError(f"{name} must be true or false, not {getattr(self, name)!r}")

    @property
    def per_bit(self) -> bool:
        """Whether pattern k is the fault of bit k."""
        return False

    def can_strike(self, site: Site) -> bool:
        """Whether this fault has a meaning at `site`."""
        return site.operand is not None or not self.on_operand

    def strikes_by_default(self, site: Site) -> bool:
        """Whether `site` is chosen when no pattern is given."""
        return self.can_strike(site) if self.on_operand else site.parameter

    @abstractmethod
    def patterns(self, site: Site) -> Effect:
        """Every different fault that one word can have. An exhaustive campaign tries them all."""

    def units(self, site: Site) -> int:
        """The number of things in one word that a rate applies to. By default, its patterns."""
        return len(self.checked_patterns(site).keep)

    def draw(self, site: Site, units: Indices, rng: np.random.Generator) -> Effect:
        """The effect of a fault on each of `units`, which count within their words. By default, that pattern."""
        return self.checked_patterns(site).take(units)

    def variants(self, site: Site, rng: np.random.Generator) -> Effect:
        """What a kernel picks from to draw these faults itself: for each unit in turn, equally many sample effects."""
        units, fmt, state = np.arange(self.units(site)), self.target(site).format, rng.bit_generator.state
        effect = self.draw(site, units, rng)
        if rng.bit_generator.state != state:
            units = np.repeat(units, max(_VARIANTS // len(units), 1))
            effect = self.draw(site, units, rng)
        return effect.checked(fmt, len(units))

    def target(self, site: Site) -> Target:
        """What it acts on at `site`."""
        return Target(site, self.on_operand)

    def checked_patterns(self, site: Site) -> Effect:
        """`patterns`, as arrays of codes."""
        return self.patterns(site).checked(self.target(site).format)

    def at(self, site: Site, index: int | tuple[int, ...], bit: int | None = None) -> Faults:
        """One fault, as results list it: the word's index in the site's shape, and its bit or pattern number."""
        place = index if isinstance(index, tuple) else (index,)
        if not self.can_strike(site):
            raise InputError(f"{self.name} cannot strike {site.name}")
        if len(place) != len(site.shape) or not all(0 <= n < size for n, size in zip(place, site.shape, strict=True)):
            raise InputError(f"{site.name} has the shape {list(site.shape)}, so it has no word {list(place)}")
        patterns = self.checked_patterns(site)
        last = len(patterns.keep) - 1
        keep, flip, gain, offset = patterns.take(
            whole_number("the bit", 0 if bit is None and not last else bit, least=0, most=last)
        )
        return Faults(
            site.name, [np.ravel_multi_index(place, site.shape)], keep, flip, gain, offset, self.on_operand, self.name
        )


@dataclass(frozen=True)
class BitFlip(FaultModel):
    """`bits` distinct bits of a word are inverted: any of them, or with `adjacent`, neighbours.

    A rate is per bit: a word of W bits is struck W times as often, by a whole pattern each time.
    """

    name = "flip"
    bits: int = 1
    adjacent: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("bits", self.bits, least=1, most=64)

    @property
    def per_bit(self) -> bool:
        return self.bits == 1

    def units(self, site: Site) -> int:
        if self.bits > site.format.width:
            raise InputError(
                f"cannot flip {self.bits} bits of a word of {site.format.width}; flip fewer, or choose wider sites"
            )
        return site.format.width

    def patterns(self, site: Site) -> Effect:
        width = self.units(site)
        if self.adjacent:
            return Effect(flip=[(1 << self.bits) - 1 << low for low in range(width - self.bits + 1)])
        if (count := math.comb(width, self.bits)) > MOST_PATTERNS:
            raise InputError(
                f"a word has {count:,} such patterns, and at most {MOST_PATTERNS:,} can be listed; sample them"
            )
        return Effect(flip=[sum(1 << bit for bit in bits) for bits in itertools.combinations(range(width), self.bits)])

    def draw(self, site: Site, units: Indices, rng: np.random.Generator) -> Effect:
        if self.bits == 1:
            return super().draw(site, units, rng)
        if self.adjacent:
            return super().draw(site, rng.integers(site.format.width - self.bits + 1, size=len(units)), rng)
        chosen = rng.random((len(units), site.format.width)).argsort(axis=1)[:, : self.bits].astype(np.uint64)
        return Effect(flip=(np.uint64(1) << chosen).sum(axis=1))


@dataclass(frozen=True)
class StuckAt0(FaultModel):
    """One bit always reads 0."""

    name = "stuck-0"
    per_bit = True

    def patterns(self, site: Site) -> Effect:
        return Effect(keep=[~(1 << bit) for bit in range(site.format.width)])


@dataclass(frozen=True)
class StuckAt1(StuckAt0):
    """One bit always reads 1."""

    name = "stuck-1"

    def patterns(self, site: Site) -> Effect:
        keep = super().patterns(site).keep
        return Effect(keep=keep, flip=[~each for each in keep])


@dataclass(frozen=True)
class SignFlip(FaultModel):
    """The top bit of a signed word is inverted: 1.0 in `ap_fixed<8,4>` becomes -7.0, or with `sign_magnitude`, -1.0."""

    name = "sign-flip"
    sign_magnitude: bool = False

    def can_strike(self, site: Site) -> bool:
        return site.format.signed

    def patterns(self, site: Site) -> Effect:
        return Effect(gain=-1) if self.sign_magnitude else Effect(flip=1 << site.format.width - 1)


@dataclass(frozen=True)
class StuckNode(FaultModel):
    """A node's output reads 0 for all of its consumers."""

    name = "stuck-node"

    def can_strike(self, site: Site) -> bool:
        return site.node

    def strikes_by_default(self, site: Site) -> bool:
        return site.hidden

    def patterns(self, site: Site) -> Effect:
        return Effect(keep=0)


@dataclass(frozen=True)
class OpenCircuit(FaultModel):
    """One connection is cut, and its signal `reads` all zeros, all ones, or random bits that last as the fault does.

    A connection goes by the name and index of its weight.
    """

    name = "open"
    on_operand = True
    reads: Literal["zeros", "ones", "random"] = "zeros"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reads not in ("zeros", "ones", "random"):
            raise InputError(f"an open circuit reads 'zeros', 'ones' or 'random', not {self.reads!r}")

    def units(self, site: Site) -> int:
        return 1

    def patterns(self, site: Site) -> Effect:
        if self.reads == "random":
            raise InputError("random bits cannot be listed; sample them, or let the circuit read zeros or ones")
        return Effect(keep=0, flip=-(self.reads == "ones"))

    def draw(self, site: Site, units: Indices, rng: np.random.Generator) -> Effect:
        if self.reads != "random":
            return self.patterns(site)
        fmt = self.target(site).format
        return Effect(keep=0, flip=rng.integers(fmt.min_raw, fmt.max_raw, len(units), endpoint=True))


@dataclass(frozen=True)
class Noise(FaultModel):
    """Gaussian noise of this standard `deviation` is added to a word's value, which is then cast to its format again.

    With `multiplicative`, the value is multiplied by 1 plus the noise instead.
    """

    name = "noise"
    deviation: float | None = None
    multiplicative: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.deviation is None:
            raise InputError("noise needs a deviation: --fault noise:deviation=0.05, or Noise(deviation=0.05)")
        real_number("deviation", self.deviation, least=0)

    def units(self, site: Site) -> int:
        return 1

    def patterns(self, site: Site) -> Effect:
        raise InputError("noise has no end of values, so they cannot be listed; sample it at a rate")

    def draw(self, site: Site, units: Indices, rng: np.random.Generator) -> Effect:
        return self._effect(rng.normal(0, self.deviation or 0, len(units)))

    def variants(self, site: Site, rng: np.random.Generator) -> Effect:
        # Quantiles, not samples: a sample's mean is not 0, and would push every word the same way at every step.
        quantiles = special.ndtri((np.arange(_VARIANTS) + 0.5) / _VARIANTS)
        return self._effect(quantiles * self.deviation).checked(site.format)

    def _effect(self, noise: NDArray[np.float64]) -> Effect:
        return Effect(gain=1 + noise) if self.multiplicative else Effect(offset=noise)


BY_NAME: dict[str, type[FaultModel]] = {
    each.name: each for each in (StuckNode, SignFlip, OpenCircuit, BitFlip, StuckAt0, StuckAt1, Noise)
}
