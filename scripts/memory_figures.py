"""Draws counterparts of figures 1 to 8 of Karbasi and Salavati's report: python scripts/memory_figures.py -o DIR."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import cyclopts
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

import hwfault as hw
from hwfault import memory_theory as theory
from hwfault.reports.export import save_picture
from hwfault.reports.memory_plots import draw_chances, draw_rates

UPSILONS, NUS = [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6], [0, 0.1, 0.25, 0.4, 0.55]
EPSILONS, SHOWN = np.arange(1, 11) / 40, [0, 0.2, 0.4, 0.6]


def panels(title: str, count: int) -> tuple[Figure, Any]:
    figure = Figure(figsize=(0.6 + 5.2 * count, 4.4), layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(1, count, squeeze=False)[0]


def rounds_figures(memory: hw.AssociativeMemory, trials: int) -> Iterator[Figure]:
    noises = {"pattern_noise": UPSILONS, "constraint_noise": NUS}
    points = hw.analyse_memory(memory, epsilon=0.125, **noises, trials=trials, estimates=False).points
    figure, (ax,) = panels("1. Mean rounds at epsilon 0.125", 1)
    rounds = np.reshape([each["rounds"]["value"] for each in points], (len(NUS), -1))
    figure.colorbar(ax.imshow(rounds, origin="lower", aspect="auto", cmap="viridis_r"))
    for (row, column), value in np.ndenumerate(rounds):
        ax.text(column, row, f"{value:.1f}", ha="center", va="center", color="white" if value > 20 else "black")
    ax.set_xticks(range(len(UPSILONS)), map(str, UPSILONS))
    ax.set_yticks(range(len(NUS)), map(str, NUS))
    ax.set(xlabel=r"pattern-neuron noise $\upsilon$", ylabel=r"constraint-neuron noise $\nu$")
    yield figure

    startup = {"pattern_noise": [0, 0.05, 0.075, 0.1, 0.125, 0.15, 0.2], "constraint_noise": NUS}
    unprompted = hw.analyse_memory(memory, startup=True, **startup, trials=trials).points
    for title, name, shown in (
        ("2. Rounds at epsilon 0.125", "rounds", points),
        ("3. Start-up noise alone", "per", unprompted),
    ):
        figure, axes = panels(title, 2)
        for against, ax in zip(noises, axes, strict=True):
            draw_rates(shown, name, against, ax)
        yield figure


def stopping_figure(memory: hw.AssociativeMemory) -> Figure:
    clusters, (noisy, stored, _) = theory.membership(memory), memory.queries(200, epsilon=0.1)
    left = theory.peel_ideally(clusters, noisy != stored)
    chosen = int(np.argmax(left.any(axis=1) * ((noisy != stored) & ~left).sum(axis=1)))
    figure, axes = panels("5. Wrong neurons (below) and clusters (above); red ones can be mended", 2)
    neurons = np.flatnonzero(noisy[chosen] != stored[chosen])
    for title, wrong, ax in zip(
        ("A query", "Its stopping set"), (noisy[chosen] != stored[chosen], left[chosen]), axes, strict=True
    ):
        links = clusters[:, neurons].toarray() * wrong[neurons]
        alone, above, below = links.sum(axis=1) == 1, np.linspace(0, 1, len(links)), np.linspace(0, 1, len(neurons))
        edges = np.argwhere(links)
        lines = [[(above[cluster], 1), (below[neuron], 0)] for cluster, neuron in edges]
        ax.add_collection(
            LineCollection(lines, colors=np.where(alone[edges[:, 0]], "red", "#cccccc").tolist(), linewidths=0.6)
        )
        ax.scatter(above, np.ones(len(above)), 25, np.where(alone, "red", "grey"), marker="s", zorder=3)
        present = wrong[neurons]
        ax.scatter(below[present], np.zeros(present.sum()), 25, np.where(alone @ links, "red", "C0")[present], zorder=3)
        ax.set_title(f"{title}: {wrong.sum()} errors")
        ax.set_axis_off()
    return figure


def estimate_figures(memory: hw.AssociativeMemory, trials: int) -> Iterator[Figure]:
    """Figures 4, 6, 7 and 8."""
    points = hw.analyse_memory(memory, epsilon=EPSILONS, pattern_noise=SHOWN, trials=trials, estimates=False).points
    estimates = hw.analyse_memory(
        memory, epsilon=0, pattern_noise=UPSILONS, trials=trials, cluster_trials=max(trials // 4, 2)
    ).estimates
    chances = {each["pattern_noise"]: each["chances"] for each in estimates}

    def against(title: str, ax: Axes, chances_at: Callable[[float], Any], clusters: Any = "mean") -> None:
        for upsilon, colour in zip(SHOWN, draw_rates(points, "ser", "epsilon", ax), strict=True):
            own = chances_at(upsilon)
            ser = np.array([theory.density_evolution(memory, own, each, clusters=clusters) for each in EPSILONS])
            ax.plot(EPSILONS, ser, ":", color=colour)
        ax.set(title=title, ylabel="SER")

    def one_error(upsilon: float) -> Any:
        return theory.correction_chances(memory, 1, trials=trials, pattern_noise=upsilon)

    figure, axes = panels("4. Simulation, and estimates (dotted) from single errors alone", 2)
    against("The worst cluster", axes[0], one_error, "worst")
    against("Sorted clusters", axes[1], one_error, "sorted")
    yield figure
    figure, axes = panels("6. Simulation, and estimates (dotted) with assumed chances", 2)
    for ax, assumed in zip(axes, ([1], [1, 1]), strict=True):
        against(f"$P_{{c1}}$ = 1, $P_{{c2}}$ = {len(assumed) - 1}", ax, lambda _, own=assumed: own)  # type: ignore[misc]
        ax.axvline(theory.peeling_threshold(memory, assumed), color="grey", linestyle="--", label="peeling heuristic")
        ax.legend(fontsize=8)
    yield figure
    figure, (ax,) = panels("7. Measured chances", 1)
    draw_chances(estimates, ax)
    yield figure
    figure, axes = panels("8. Simulation, and estimates (dotted) from measured chances", 3)
    against("One attempt, one error", axes[0], lambda upsilon: chances[upsilon]["one_attempt"][:1])
    against("One attempt, up to four errors", axes[1], lambda upsilon: chances[upsilon]["one_attempt"][:4])
    against("Retried, up to eight errors", axes[2], lambda upsilon: chances[upsilon]["retried"])
    yield figure


def main(
    memory: Path | None = None, *, output: Annotated[Path, cyclopts.Parameter(alias="-o")], trials: int = 200
) -> None:
    """Writes figure-1.png to figure-8.png.

    Args:
        memory: A .hwf file. By default, a generated memory.
        trials: Recalls for each point.
    """
    model = hw.load(memory) if memory else hw.AssociativeMemory.generate()
    for figure in itertools.chain(
        rounds_figures(model, trials), [stopping_figure(model)], estimate_figures(model, trials)
    ):
        save_picture(figure, path := output / f"figure-{figure.get_suptitle()[0]}.png")
        print(path, flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
