"""The values that each word of a float model takes on some data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Format
from fpga_models.errors import InputError
from fpga_models.network.graph import Network
from fpga_models.network.layers.softmax import Softmax
from hwfault.reprs import brief

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OCTAVES = range(-64, 65)  # octave k holds the magnitudes from 2**(k - 1) up to 2**k


class Range(NamedTuple):
    """The least and the greatest value, and by octave, how many that are not 0 lie there.

    Attributes:
        spread: For a softmax's input, the largest distance between two of one input's values, which must fit too.
    """

    low: float = math.inf
    high: float = -math.inf
    by_octave: Any = 0
    spread: float = 0

    def including(self, values: NDArray[Any], *, spread: bool = False) -> "Range":
        """This range, with more values."""
        octaves = np.frexp(values[values != 0])[1].clip(OCTAVES[0], OCTAVES[-1]) - OCTAVES[0]
        return Range(
            min(self.low, float(values.min())),
            max(self.high, float(values.max())),
            self.by_octave + np.bincount(octaves, minlength=len(OCTAVES)),
            max(self.spread, float(np.ptp(values, axis=1).max())) if spread else 0,
        )

    def int_bits(self, *, signed: bool = True) -> int:
        """The fewest integer bits that hold it, but for rounding."""
        largest = max(self.high, self.spread, math.nextafter(-self.low, 0))
        return math.frexp(largest)[1] + signed if largest > 0 else 1

    def __repr__(self) -> str:
        return brief(self)


@dataclass(frozen=True, eq=False)
class Profile:
    """By `<layer>.<role>`, the float model's `ranges`, and the network's `formats`."""

    inputs: int
    ranges: Mapping[str, Range]
    formats: Mapping[str, Format]

    def summary(self) -> dict[str, Any]:
        """Each word's range against its format. `spare_bits` are unused integer bits; below 0, values overflow."""
        rows = []
        for name, found in self.ranges.items():
            fmt, needed = self.formats[name], found.int_bits(signed=self.formats[name].signed)
            lost = found.by_octave[: max(-fmt.frac_bits - OCTAVES[0], 0)].sum() / max(found.by_octave.sum(), 1)
            figures = {"low": found.low, "high": found.high, "int_bits": needed, "spare_bits": fmt.int_bits - needed}
            rows.append({"site": name, "format": str(fmt), **figures, "under_half_lsb": float(lost)})
        return {"inputs": self.inputs, "ranges": rows}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws each word's magnitudes against the span of its format, on `ax` or on a new figure."""
        from hwfault.reports.precision_plots import draw_ranges

        return draw_ranges(self, ax)

    def __repr__(self) -> str:
        tight = [row["site"] for row in self.summary()["ranges"] if row["spare_bits"] < 0]
        return f"<Profile: {len(self.ranges)} kinds of word on {self.inputs:,} inputs; too narrow: {tight or 'none'}>"


def profile(network: Network, x: Any) -> Profile:
    """Measures the parameters of a network's float model, and each layer's results on the inputs `x`."""
    if not isinstance(network, Network):
        raise InputError(f"only a network has a float model to profile, not a {type(network).__name__}")
    logits = {layer.sources[0] for layer in network.layers.values() if isinstance(layer, Softmax)}
    signals, inputs = dict.fromkeys(network.signals, Range()), 0
    with np.errstate(all="ignore"):
        for values in network.trace_float(x):
            signals = {name: each.including(values[name], spread=name in logits) for name, each in signals.items()}
            inputs += len(values[network.output_name])
    ranges = dict[str, Range]()
    for name, found in signals.items():
        if not math.isfinite(found.high - found.low):
            raise InputError(f"layer {name!r} overflows float64 on this data; scale the inputs as in training")
        reals = network.layers[name].reals if name in network.layers else {}
        ranges |= {f"{name}.{role}": Range().including(each) for role, each in reals.items()} | {
            f"{name}.result": found
        }
    return Profile(inputs, ranges, {name: network.sites[name].format for name in ranges})
