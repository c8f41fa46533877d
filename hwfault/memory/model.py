"""`AssociativeMemory`: the noisy-neuron memory of Karbasi, Salavati, Shokrollahi and Varshney, in fixed point."""

import copy
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Format, FormatLike
from fpga_models.errors import InputError, whole_number
from fpga_models.faults.protocol import pieces
from fpga_models.faults.sets import Faults, one_set
from fpga_models.memory.datapath import CONSTRAINT, MemoryDatapath, Recalled
from fpga_models.memory.rule import PEELING_ONLY, RecallRule
from fpga_models.memory.wiring import Wiring
from hwfault.campaigns.experiment import Progress
from hwfault.campaigns.stored_jobs import take_fields
from hwfault.execution.pool import open_pool
from hwfault.faults.spelling import listed_faults
from hwfault.importers.files import FilePath
from hwfault.importers.types import Types
from hwfault.memory.clustering import cluster_rows
from hwfault.memory.design import Design, check_stored, checked_design, checked_symbols
from hwfault.memory.formats import merged_types, quantised
from hwfault.memory.generate import generate
from hwfault.memory.learn import learn, learn_images
from hwfault.memory.queries import EPSILON, Queries, corrupted, noise_keys
from hwfault.memory.recall import Rates, Recall

_QUERIES_PER_JOB, _SYMBOLS_AT_ONCE, _MOST_SYMBOLS = 1024, 1 << 22, 1 << 29


class AssociativeMemory(MemoryDatapath):
    """Clusters of constraints that pull a noisy pattern back to a stored one.

    Every way to make one also takes `precision`, the weights' format; `types`, any other formats; and the settings
    of `hwfault.RecallRule`, which become its defaults.

    Attributes:
        design: The real weights, and the generator or patterns.
        residual: The largest sum that a stored pattern leaves in the rounded weights, if any are known.
        margin: The sum below which a constraint counts as satisfied.

    Example:
        >>> memory = AssociativeMemory.generate(seed=1)
        >>> queries = memory.queries(50, epsilon=0.125)
        >>> memory.recall(queries).rates().per.value > 0.7, memory.recall(queries, pattern_noise=0.4).rates().per.value
        (True, 0.0)
    """

    usual_noise: ClassVar[dict[str, Any]] = {"epsilon": EPSILON}

    def __init__(
        self,
        design: Design,
        precision: "FormatLike | None" = None,
        types: Types | FilePath | None = None,
        **settings: Any,
    ) -> None:
        self.design, self.types = design, merged_types(precision, types)
        self._formats, self.codes, overflows, self.residual, margin = quantised(design, self.types)
        wiring = Wiring.of(design.members, self.codes)
        super().__init__(wiring, design.neurons, design.levels, margin, self._formats, RecallRule(**settings))
        self.stored_overflows = {f"{CONSTRAINT}.weight": overflows} if overflows else {}

    @classmethod
    def generate(cls, **settings: Any) -> Self:
        """A memory with exact integer constraints, which stores every sum of rows of a random 0/1 generator.

        Args:
            **settings: `neurons` (400), `message_bits` (20), `ones` per neuron (6), `cluster_size` (40), `layers` of
                clusters (5), `constraints` per cluster (half its size), `levels` (8), `seed` (0); and `ring`, for
                a memory of 2**(neurons / 20) patterns.
        """
        own = cls._own(settings)
        return cls(generate(**settings), **own)

    @classmethod
    def from_clusters(cls, members: Sequence[Any], weights: Sequence[Any], **settings: Any) -> Self:
        """A memory of given clusters: for each, a list of neurons and a matrix of constraints by members.

        Args:
            **settings: `generator` or `patterns`, from which the margin follows the rounding; or `margin`, which
                stays as it is. Also `least_margin`, `levels` (8) and `neurons`.
        """
        own = cls._own(settings)
        if (design := checked_design(members, weights, **settings)).margin is None:
            check_stored(design)
        return cls(design, **own)

    @classmethod
    def from_matrix(cls, matrix: Any, *, most_neurons: int = 40, most_rows: int = 32, **settings: Any) -> Self:
        """Groups a matrix of constraints by neurons into clusters. It takes the settings of `from_clusters`."""
        clusters = cluster_rows(matrix, most_neurons=most_neurons, most_rows=most_rows)
        return cls.from_clusters(*clusters, **{"neurons": np.shape(matrix)[1]} | settings)

    @classmethod
    def learn(cls, patterns: Any, **settings: Any) -> Self:
        """Learns sparse constraints that hold for rows of symbols, and so for all integer patterns in their span.

        Args:
            **settings: `clusters`, lists of neurons; or else `layers` (5) of random clusters of `cluster_size` (40, or
                twice the patterns' rank). `constraints` to try per cluster (20), `levels`, `seed`, `workers`
                and `progress`.
        """
        own = cls._own(settings)
        return cls(learn(patterns, **settings), **own)

    @classmethod
    def learn_images(cls, images: Any, **settings: Any) -> Self:
        """Takes the directions in which 8x8 grey patches vary least as constraints. It promises no recall.

        `design.notes["residual_ratio"]` is the held-out residual over the median weight. Above 1/2, it warns.

        Args:
            **settings: `constraints` (32), `levels` (8) and `seed`.
        """
        own = cls._own(settings)
        return cls(learn_images(images, **settings), **own)

    @property
    def precision(self) -> Format:
        """The weights' format."""
        return self.words.weight

    def with_settings(self, **settings: Any) -> Self:
        """The same memory with other `RecallRule` settings. A campaign runs a memory at its own.

        A schedule other than peeling sets aside those of the memory's own settings that it has no use for.
        """
        if settings.get("schedule", "peeling") != "peeling":
            settings = {name: getattr(RecallRule, name) for name in PEELING_ONLY} | settings
        if (rule := dataclasses.replace(self.rule, **settings)) == self.rule:
            return self
        other = copy.copy(self)
        MemoryDatapath.__init__(other, self.wiring, self.neurons, self.levels, self.margin, self._formats, rule)
        other.stored_overflows, other.hazards = self.stored_overflows, self.hazards
        return other

    def with_formats(self, precision: "FormatLike | None" = None, types: Types | FilePath | None = None) -> Self:
        """The same design in other formats."""
        return type(self)(
            self.design, None, merged_types(None, self.types, merged_types(precision, types)), **vars(self.rule)
        )

    def cluster(self, number: int) -> Self:
        """One cluster as a memory of its own, whose neurons are its members."""
        number = whole_number("the cluster", number, least=0, most=len(self.codes) - 1)
        members, weights = self.design.members[number], self.design.weights[number]
        design = Design(
            members=[np.arange(len(members))],
            weights=[weights],
            neurons=len(members),
            levels=self.levels,
            margin=self.margin,
        )
        return type(self)(design, self.words.weight, self.types, **vars(self.rule))

    def connection(self, index: int) -> tuple[int, int, int]:
        """The cluster, the constraint and the neuron that a word of `constraint.weight` joins."""
        wiring, index = self.wiring, whole_number("the index", index, least=0, most=len(self.wiring.weight) - 1)
        row = int(np.searchsorted(wiring.first_edge, index, side="right")) - 1
        return (
            int(np.searchsorted(wiring.first_row, row, side="right")) - 1,
            row,
            int(wiring.neuron[wiring.slot[index]]),
        )

    def stored_patterns(self, count: int, rng: np.random.Generator) -> NDArray[np.int16]:
        """Random stored patterns: from the generator, or else from those that it was given."""
        generator, patterns = self.design.generator, self.design.patterns
        count = whole_number("the number of queries", count, least=1, most=_MOST_SYMBOLS // self.neurons)
        if generator is not None:
            return np.asarray(rng.integers(2, size=(count, len(generator))).astype(np.float32) @ generator, np.int16)
        if patterns is None:
            raise InputError("this memory knows none of its stored patterns; give some, or build it with them")
        return patterns[rng.integers(len(patterns), size=count)]

    def queries(
        self,
        count: int | None = None,
        *,
        stored: Any = None,
        epsilon: float | None = None,
        errors: int | None = None,
        startup: bool = False,
        seed: int = 0,
    ) -> Queries:
        """Stored patterns with external noise: `count` random ones, or those in `stored`.

        Args:
            epsilon: The chance that a symbol is off by 1, before it is clipped to its range; 0.05 by default.
            errors: Instead, the exact number of wrong symbols.
            startup: The report's start-up model: each symbol is then also off by 1 with chance `pattern_noise`.
        """
        if (count is None) == (stored is None):
            raise InputError("give either a number of queries, or the stored patterns to make them from")
        rng = np.random.default_rng([whole_number("seed", seed, least=0), 1])
        clean = self._symbols("stored patterns", stored) if count is None else self.stored_patterns(count, rng)
        noisy = corrupted(clean, self.levels, rng, epsilon=epsilon, errors=errors)
        if startup:
            noisy = corrupted(noisy, self.levels, rng, epsilon=min(self.rule.pattern_noise, 1), errors=None)
        return Queries(noisy, clean, seed)

    def recall(
        self,
        queries: Any,
        *,
        stored: Any = None,
        seed: int | None = None,
        faults: Faults | str | Iterable[Faults | str] = (),
        workers: int | None = None,
        progress: Progress | None = None,
        **settings: Any,
    ) -> Recall:
        """Recalls rows of symbols, or `Queries`.

        Args:
            stored: The patterns that they came from, for error rates and for the acceptance test "oracle".
            seed: Of the neurons' noise. By default 0, or that of the `Queries`.
            faults: Permanent faults, such as "stuck-node@constraint.result[7]".
            **settings: `pattern_noise`, `constraint_noise`, `accept` and the others of `hwfault.RecallRule`.
        """
        memory = self.with_settings(**settings)
        if isinstance(queries, Queries):
            queries, stored, seed = (
                queries.x,
                queries.stored if stored is None else stored,
                queries.seed if seed is None else seed,
            )
        x, stored = self._checked_pairs(queries, stored)
        if stored is None and memory.rule.accept == "oracle":
            raise InputError("the acceptance test 'oracle' compares with the stored patterns; give them too")
        present, keys = one_set(listed_faults(faults, memory), memory.sites), noise_keys(seed or 0, len(x))
        recall = memory.prepared(*present)

        def work(part: range) -> Recalled:
            rows = slice(part.start, part.stop)
            return recall(x[rows], None if stored is None else stored[rows], keys[rows])

        states, rounds, overflows, done = np.empty(x.shape, np.int64), np.empty(len(x), np.int64), 0, 0
        size = max(min(_QUERIES_PER_JOB, _SYMBOLS_AT_ONCE // self.neurons, len(x) // 8), 1)
        with open_pool(work, workers, None) as pool, closing(pool.finished(pieces(len(x), size))) as finished:
            for part, result in finished:
                states[part.start : part.stop], rounds[part.start : part.stop] = result.states, result.rounds
                overflows, done = overflows + result.sum_overflows, done + len(result.states)
                if progress:
                    progress(done, len(x))
        rule, overflows = memory.rule, overflows + sum(self.stored_overflows.values())
        return Recall(states, rounds, rule.rounds, rule.acceptance, rule.realisable, {CONSTRAINT: overflows}, stored)

    def rates(
        self,
        trials: int = 1000,
        *,
        epsilon: float | None = None,
        errors: int | None = None,
        startup: bool = False,
        seed: int = 0,
        confidence: float = 0.95,
        workers: int | None = None,
        **settings: Any,
    ) -> Rates:
        """PER, SER and mean rounds over fresh `queries`, at any `RecallRule` settings."""
        memory, rates = self.with_settings(**settings), []
        seeds = np.random.default_rng(whole_number("seed", seed, least=0))
        for part in pieces(whole_number("trials", trials, least=1), max(_SYMBOLS_AT_ONCE // self.neurons, 1)):
            queries = memory.queries(
                len(part), epsilon=epsilon, errors=errors, startup=startup, seed=int(seeds.integers(1 << 62))
            )
            rates.append(memory.recall(queries, workers=workers).rates(confidence))
        return sum(rates[1:], rates[0])

    def encode(self, x: Any) -> tuple[NDArray[Any], Mapping[str, int]]:
        """The stimuli of a campaign."""
        if not isinstance(x, Queries):
            raise InputError("a campaign on a memory needs each query's stored pattern; give memory.queries(...)")
        queries, stored = self._checked_pairs(x.x, x.stored)
        return np.column_stack([queries, stored, noise_keys(x.seed, len(queries))]), {}  # type: ignore[list-item]

    def summary(self) -> dict[str, Any]:
        """Its sizes, formats and margin, as plain data."""
        from hwfault.reports.memory import describe_memory

        return describe_memory(self)

    def __repr__(self) -> str:
        sizes = f"{self.neurons:,} neurons, {len(self.codes):,} clusters, {len(self.wiring.weight):,} weights"
        return f"<AssociativeMemory: {sizes} in {self.words.weight}, margin {self.margin:.3g}>"

    @staticmethod
    def _own(settings: dict[str, Any]) -> dict[str, Any]:
        """Takes the arguments of `__init__` out of a maker's."""
        return take_fields(RecallRule, settings) | {name: settings.pop(name, None) for name in ("precision", "types")}

    def _symbols(self, name: str, values: Any) -> NDArray[np.int16]:
        return checked_symbols(name, values, self.neurons, self.levels)

    def _checked_pairs(self, queries: Any, stored: Any) -> tuple[NDArray[np.int16], NDArray[np.int16] | None]:
        x, clean = (
            self._symbols("queries", queries),
            None if stored is None else self._symbols("stored patterns", stored),
        )
        if clean is not None and len(clean) != len(x):
            raise InputError(f"there are {len(x)} queries but {len(clean)} stored patterns; give one for each")
        return x, clean
