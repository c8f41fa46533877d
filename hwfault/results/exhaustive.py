"""The counts of an exhaustive campaign."""

import dataclasses
import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Format
from fpga_models.errors import InputError, whole_number
from fpga_models.faults.criteria import CRITICAL, CRITICAL_BIT
from fpga_models.faults.protocol import CORRECTED, DETECTED, Batch, Tally
from fpga_models.faults.sites import Site
from hwfault.faults.models import FaultModel
from hwfault.faults.spelling import spell_fault, spell_model
from hwfault.importers.files import FilePath
from hwfault.results.description import Description, FaultKind, Tried

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Counts = NDArray[np.int64]


class Coverage(NamedTuple):
    """Which of a site's batches are in its counts, and a hash of what those batches are."""

    layout: str
    done: NDArray[np.bool_]


@dataclass(frozen=True, eq=False, repr=False)
class SiteCounts:
    """The outcomes of one fault model at one site.

    Each array has an entry per fault: the site's shape, then an axis of bits or patterns if a word has several.

    Attributes:
        changed: The number of inputs for which any output word changed.
        critical: The number of those that met the criterion, if there is one.
        max_error: The largest change of any output on any input, if the criterion measures errors.
        by_input: Unlike the others, an entry per input: the number of faults that are critical for it.
        decoded: On protected hardware, `CORRECTED`, `DETECTED` or 0.
    """

    fault: FaultKind
    site: Site
    per_word: int
    output_format: Format
    changed: Counts
    critical: Counts | None
    max_error: NDArray[np.float64] | None
    by_input: Counts
    decoded: NDArray[np.int8] | None = None

    @classmethod
    def empty(cls, tried: Tried, campaign: Description) -> Self:
        """Counts of zero, to add tallies to."""
        shape = (*tried.site.shape, tried.per_word) if tried.fault.per_bit or tried.per_word > 1 else tried.site.shape
        changed, by_input = np.zeros(shape, np.int64), np.zeros(campaign.inputs, np.int64)
        critical = np.zeros(shape, np.int64) if campaign.judged else None
        errors = np.zeros(shape) if campaign.sizes else None
        decoded = np.zeros(shape, np.int8) if campaign.decoded else None
        return cls(*tried, campaign.output_format, changed, critical, errors, by_input, decoded)

    @property
    def inputs(self) -> int:
        """The number of inputs."""
        return len(self.by_input)

    @property
    def masked(self) -> Counts:
        """The number of inputs for which no output word changed."""
        return self._undecoded(self.inputs - self.changed)

    @property
    def tolerable(self) -> Counts | None:
        """The number of inputs for which an output changed without being critical, if there is a criterion."""
        return None if self.critical is None else self._undecoded(self.changed - self.critical)

    @property
    def corrected(self) -> Counts:
        """The number of inputs for which a decoder repaired the word. They do not count as masked."""
        return self._unharmed(CORRECTED)

    @property
    def detected(self) -> Counts:
        """The number for which it flagged the word, less those that were critical (with no criterion, changed)."""
        return self._unharmed(DETECTED)

    @property
    def pairs(self) -> int:
        """The number of (fault, input) pairs."""
        return self.changed.size * self.inputs

    def add(self, batch: Batch, tally: Tally) -> None:
        """Merges one batch."""
        self.by_input[batch.inputs.start : batch.inputs.stop] += tally.by_input
        self.by_word(self.changed)[tally.words] += tally.verdicts & (CRITICAL - 1)
        if self.critical is not None:
            self.by_word(self.critical)[tally.words] += tally.verdicts >> CRITICAL_BIT
        if self.max_error is not None and tally.errors is not None:
            errors = self.by_word(self.max_error)
            errors[tally.words] = np.maximum(errors[tally.words], self.output_format.real(tally.errors))

    def by_word(self, values: NDArray[Any]) -> NDArray[Any]:
        """A view of one of the arrays with a row per word."""
        return values.reshape(self.site.size, -1)

    def to_bytes(self, coverage: Coverage) -> bytes:
        """The stored form: an .npz file."""
        file, narrow = io.BytesIO(), np.min_scalar_type(self.inputs)
        arrays = {
            name: each.astype(narrow) if name in ("changed", "critical") else each
            for name, each in self._arrays.items()
        }
        np.savez(file, allow_pickle=False, **arrays, **coverage._asdict())
        return file.getvalue()

    def restore(self, data: bytes) -> Coverage:
        """Takes on the counts that `to_bytes` gave."""
        stored = np.load(io.BytesIO(data), allow_pickle=False)
        for name, values in self._arrays.items():
            values[...] = stored[name]
        return Coverage(str(stored["layout"]), stored["done"])

    def clear(self) -> None:
        """Goes back to zero."""
        for values in self._arrays.values():
            values[...] = 0

    def _undecoded(self, counts: Counts) -> Counts:
        return counts if self.decoded is None else counts * (self.decoded == 0)

    def _unharmed(self, outcome: int) -> Counts:
        harmed = self.changed if self.critical is None else self.critical
        return np.asarray((self.inputs - harmed) * (self.decoded == outcome))

    @property
    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}

    def __repr__(self) -> str:
        return f"<SiteCounts: {self.changed.size} {self.fault.text} faults at {self.site.name}, {self.inputs} inputs>"


class FaultOutcome(NamedTuple):
    """One fault and what it did. `index` is the word's place in the site; None marks what does not apply."""

    fault: str
    site: str
    index: tuple[int, ...]  # type: ignore[assignment]
    bit: int | None
    changed: int
    critical: int | None
    max_error: float | None

    def __str__(self) -> str:
        """The text that a replay takes."""
        return spell_fault(self.fault, self.site, self.index, self.bit)


@dataclass(frozen=True, eq=False, repr=False)
class ExhaustiveResult:
    """What every single fault did to each input. The counts are exact for these inputs.

    `masked`, `tolerable`, `critical`, `changed` and `max_error` map each site's name to an array with an entry per
    fault: the shape of the tensor in the model file, then for bit flips an axis of bits, bit 0 first.

    Attributes:
        description: The campaign's settings.
        counts: The same figures by fault model and site.
    """

    description: Description
    counts: tuple[SiteCounts, ...]

    @property
    def criterion(self) -> str:
        """What "critical" means."""
        return self.description.criterion

    @property
    def overflows(self) -> Mapping[str, int]:
        """By layer, the overflows of the fault-free run."""
        return self.description.overflows

    @property
    def score(self) -> Mapping[str, float]:
        """The fault-free `accuracy` or `mse`, if there were targets."""
        return self.description.score

    @property
    def masked(self) -> dict[str, Counts]:
        """Per fault, the number of inputs whose output words did not change."""
        return self._by_site("masked")

    @property
    def changed(self) -> dict[str, Counts]:
        """Per fault, the number of inputs whose output words changed: tolerable plus critical."""
        return self._by_site("changed")

    @property
    def tolerable(self) -> dict[str, Counts]:
        """Per fault, the number of inputs whose outputs changed without being critical."""
        return self._by_site("tolerable")

    @property
    def critical(self) -> dict[str, Counts]:
        """Per fault, the number of inputs that met the criterion."""
        return self._by_site("critical")

    @property
    def corrected(self) -> dict[str, Counts]:
        """Per fault, the number of inputs for which protection repaired the word."""
        return self._by_site("corrected")

    @property
    def detected(self) -> dict[str, Counts]:
        """Per fault, the number of inputs for which protection flagged the word, and that were not critical."""
        return self._by_site("detected")

    @property
    def max_error(self) -> dict[str, NDArray[np.float64]]:
        """Per fault, the largest change of any output. Not measured for classifiers."""
        return self._by_site("max_error")

    def of(self, fault: FaultModel | str) -> "ExhaustiveResult":
        """The part of a campaign that belongs to one of its fault models."""
        text = fault if isinstance(fault, str) else spell_model(fault)
        if counts := tuple(each for each in self.counts if each.fault.text == text):
            # A key of its own keeps a saved part from passing for the whole.
            key = self.description.key + f"/{text}" * (len(counts) < len(self.counts))
            return ExhaustiveResult(dataclasses.replace(self.description, key=key), counts)
        raise InputError(f"the campaign did not try {fault!r}, only {', '.join(self._fault_names)}")

    def worst(self, count: int = 10) -> list[FaultOutcome]:
        """The faults that are critical for the most inputs, or with no criterion, have the largest errors."""
        count, found = whole_number("the number of worst faults", count, least=0), []
        for each in self.counts:
            harm = each.max_error if each.critical is None else each.critical
            assert harm is not None
            for place in _largest(harm.ravel(), count):
                at = tuple(map(int, np.unravel_index(place, harm.shape)))
                index, bit = at[: len(each.site.shape)], at[-1] if len(at) > len(each.site.shape) else None
                figures = (
                    None if values is None else values[at].item()
                    for values in (each.changed, each.critical, each.max_error)
                )
                found.append((-harm[at], FaultOutcome(each.fault.text, each.site.name, index, bit, *figures)))  # type: ignore[arg-type]
        return [outcome for _, outcome in sorted(found, key=lambda pair: pair[0])[:count]]

    def summary(self, worst: int = 10) -> dict[str, Any]:
        """Totals by site and the worst faults, as `summary.json` holds them."""
        from hwfault.reports.summary import exhaustive_summary

        return exhaustive_summary(self, worst)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the layer-by-bit heat map, on `ax` or on a new figure."""
        from hwfault.reports.heatmap import draw_heatmap

        return draw_heatmap(self, ax)

    def save(self, folder: FilePath, *, overwrite: bool = False, worst: int = 10) -> None:
        """Writes results.csv, summary.json and heatmap.png. Another campaign's files stay unless `overwrite`."""
        from hwfault.reports.export import export_exhaustive

        export_exhaustive(self, folder, overwrite=overwrite, worst=worst)

    def __repr__(self) -> str:
        faults, text = sum(each.changed.size for each in self.counts), f"critical: {self.criterion}"
        if critical := [int(each.critical.sum()) for each in self.counts if each.critical is not None]:
            text = f"{sum(critical):,} pairs {text}"
        if overflows := {name: count for name, count in self.overflows.items() if count}:
            text += f"; fault-free overflows {overflows}"
        return (
            f"<ExhaustiveResult: {faults:,} faults ({', '.join(self._fault_names)}) "
            f"x {self.description.inputs:,} inputs; {text}>"
        )

    @property
    def _fault_names(self) -> list[str]:
        return list(dict.fromkeys(each.fault.text for each in self.counts))

    def _by_site(self, figure: str) -> dict[str, Any]:
        arrays = {each.site.name: getattr(each, figure) for each in self.counts}
        if len(arrays) < len(self.counts):
            raise InputError(
                f"several fault models struck the same site; pick one, as in .of({self._fault_names[0]!r}).{figure}"
            )
        if any(each is None for each in arrays.values()):
            remedy = "task='regress' or a tolerance" if figure == "max_error" else "a tolerance or task='classify'"
            raise InputError(f"this campaign did not measure {figure!r}; run it with {remedy}")
        return arrays


def _largest(values: NDArray[Any], count: int) -> NDArray[np.intp]:
    """The places of up to `count` values above 0, the largest first and equal ones in order."""
    places = np.flatnonzero(values)
    if 0 < count < len(places):  # Sorting them all takes long.
        places = places[values[places] >= np.partition(values[places], -count)[-count]]
    return places[np.argsort(-values[places], kind="stable")[:count]]
