"""The failure rate that remains, against the bits that protection adds."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from hwfault.results.hardening import Hardening

_LABELS = {"fit": "FIT per device", "wrong_share": "share of wrong inferences"}
_DEPTH = 1e-3  # Pile-up alone is many decades down, and would flatten the rest.


def draw_trade_off(result: Hardening, ax: Axes | None = None) -> Axes:
    """Selective protection beside top-bits-first and full TMR, with the limit and the chosen plan."""
    ax = ax or Figure(figsize=(8, 5), layout="constrained").add_subplot()
    mission, baseline = result.after.mission, result.top_bits
    # Configuration memory adds the same to every plan, and would hide their differences.
    fixed = getattr(result.after.parts[-1], result.figure).bound if mission.configuration else 0
    room = mission.goal.most - fixed if mission.goal else 0
    floor = min((baseline.value[0] or baseline.bound[0] - fixed) * _DEPTH, room / 3 if room > 0 else np.inf)
    for curve, name, colour in (baseline, "top bits first", "#d9822b"), (result.selective, "selective", "#1f5fa8"):
        overhead = np.append(curve.overhead, baseline.overhead[-1])
        for values, part, style in (curve.bound - fixed, "upper bound", "-"), (curve.value, "estimate", ":"):
            shown = np.maximum(np.append(values, values[-1]), floor)
            ax.step(overhead, shown, style, where="post", color=colour, label=f"{name}, {part}")
    full, chosen = np.maximum([baseline.bound[-1] - fixed, getattr(result.after, result.figure).bound - fixed], floor)
    ax.plot(baseline.overhead[-1], full, "s", color="black", label="full TMR")
    ax.plot(result.overhead, chosen, "*", color="#2a8a3e", markersize=14, label="chosen, held-out bound")
    if room > 0:
        label = "limit, less configuration" if fixed else "limit"
        ax.axhline(room, color="#b3261e", linestyle="--", linewidth=1, label=label)
    if result.budget is not None:
        ax.axvline(result.budget, color="grey", linestyle="--", linewidth=1, label="budget")
    ax.set(yscale="log", xlabel="spare bits, as a share of the stored bits")
    ax.set_ylabel(f"{_LABELS[result.figure]} (drawn no lower than {floor:.1g})")
    rest = f"adds up to {fixed:.3g}{', which alone breaks the limit' * bool(mission.goal and room <= 0)}"
    ax.set_title(
        f"What protection leaves in the stored words\nConfiguration memory {rest if fixed else 'is left out'}", size=11
    )
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(alpha=0.25)
    ax.legend(fontsize=8)
    return ax
