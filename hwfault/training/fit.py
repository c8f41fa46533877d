"""`Fit`: a trained network, and how its training went."""

import dataclasses
import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fpga_models.errors import InputError
from fpga_models.network.graph import Network
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.pointwise import Sigmoid
from fpga_models.training.datapath import Parameters, TrainingRun
from fpga_models.training.rule import Floats
from fpga_models.training.tables import LOST, WANTED
from hwfault.campaigns.experiment import Judge, Settings
from hwfault.campaigns.scoring import score
from hwfault.exporters.model import save_graph
from hwfault.importers.files import FilePath
from hwfault.importers.graph import FloatGraph
from hwfault.importers.types import typed_network
from hwfault.training import theory
from hwfault.training.course import diverged
from hwfault.training.formats import completed_types, range_types

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from hwfault.training.trainer import Trainer

_RUNAWAY = 100  # times the error at the start, or that of answering 0


class Fit:
    """The result of a training.

    Attributes:
        weights: The learned reals by site, such as "fc1.weight". They act between any scalings.
        x, y: The training data in those same units, with classes as the wanted outputs.
        defects: The permanent faults that the network itself has, for `network.run(x, faults=fit.defects)`.
        overflows: By site, the words that did not fit their format during training.
        lost_updates: In fixed point, the share of updates that rounded to nothing, though input and error were not 0.
        transients: The number of faults that were injected.
    """

    def __init__(self, trainer: "Trainer", run: TrainingRun, snapshots: dict[int, Parameters]) -> None:
        self.trainer, self._snapshots, self._last = trainer, snapshots, snapshots[trainer.rule.steps]
        self.weights = {f"{layer}.{role}": values for (layer, role), values in self._last.items()}
        self.x, self.y = trainer.x, trainer.targets
        self.defects = [each for each in trainer.defects if each.site in trainer.start.sites]
        self.overflows, self.transients = run.overflows, run.transients
        wanted, lost = run.machine.updates[[WANTED, LOST]].tolist()
        self.lost_updates: float | None = lost / wanted if wanted else None
        # With defects, the weights alone say little: those of a dead node, for one, are not used.
        first, last = (self._error(each) for each in (snapshots[0], self._last))
        silent, clipped = float(np.mean(self.y**2)), any(site.endswith(".gradient") for site in self.overflows)
        if not (trainer.defects or last <= _RUNAWAY * max(first, silent)):
            raise diverged(trainer, f"the mean squared error rose from {first:.3g} to {last:.3g}")
        if not trainer.defects and clipped and last > 0.99 * silent:  # Saturation hides a runaway.
            raise diverged(trainer, "the gradients overflowed, and the network does no better than to answer 0")

    @property
    def A(self) -> Floats:
        """The input weights of a network with one hidden layer, shaped (inputs, nodes)."""
        return self._paper_weights(self._last).A

    @property
    def c(self) -> Floats:
        """Its hidden biases."""
        return self._paper_weights(self._last).c

    @property
    def d(self) -> Floats:
        """Its output weights, shaped (nodes,), or with several outputs, (nodes, outputs)."""
        return self._paper_weights(self._last).d

    @functools.cached_property
    def network(self) -> Network:
        """An ordinary network. If it was trained with no formats, it has 24-bit ones that fit its ranges."""
        return typed_network(self._graph, allow_input_overflow=self.trainer.start.input.allow_overflow)

    @functools.cached_property
    def score(self) -> dict[str, float]:
        """The `accuracy` or the `mse` of `network`, with its defects, on the training data."""
        judge = Judge(self.network, self.trainer.examples.x, Settings(**self.trainer.examples.judging()))
        raw = self.network.run_raw(judge.stimuli, faults=self.defects).raw if self.defects else judge.clean
        return dict(score(raw, judge.answers, judge.criterion, self.network.output_format))

    @functools.cached_property
    def history(self) -> dict[str, Floats]:
        """Figures of the float model at some steps, on `x` and `y`.

        Always `step`, `mse` and `weight_norm`. For the paper's network under node faults alone, also `objective` (V),
        `gradient_norm` and `d_norm`; and in float64, if the step size is small enough, `weight_bound` and `d_bound`.
        """
        rows = [{"step": step, **self._figures(parameters)} for step, parameters in self._snapshots.items()]
        history = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        if self._has_theory and self.trainer.rule.real:
            bounds = theory.weight_bounds(
                self._paper_weights(self._snapshots[0]), self.x, self.y, decay=self.trainer.rule.decay
            )
            if self.trainer.rule.step_size < bounds.step_size and math.isfinite(bounds.w):
                history |= {"weight_bound": np.full(len(rows), bounds.w), "d_bound": np.full(len(rows), bounds.d)}
        return history

    def summary(self) -> dict[str, Any]:
        """The settings and the figures, as `hwfault train --json` prints them."""
        from hwfault.reports.training import training_summary

        return training_summary(self)

    def plot(self, figure: "Figure | None" = None) -> "Figure":
        """Draws the history, on `figure` or on a new one."""
        from hwfault.reports.training_plots import draw_history

        return draw_history(self, figure)

    def save(self, path: FilePath, *, overwrite: bool = False) -> None:
        """Writes the network as .hwf or .onnx. If it was trained with no formats, `load` may give it any precision."""
        save_graph(self._graph, path, overwrite=overwrite)

    def __repr__(self) -> str:
        figures = ", ".join(f"{name} {value:.4g}" for name, value in self.score.items())
        return f"<Fit: {figures} on its training data after {self.trainer.rule.steps:,} steps; {self.network}>"

    @functools.cached_property
    def _graph(self) -> FloatGraph:
        trainer, layers = self.trainer, []
        # What float64 learned is kept as float32, as other tools expect.
        dtype: type[np.floating[Any]] = np.float32 if trainer.rule.real else np.float64
        for layer in trainer.graph.layers:
            learned = {role: values.astype(dtype) for (name, role), values in self._last.items() if name == layer.name}
            layers.append(dataclasses.replace(layer, reals=layer.reals | learned))
        graph = dataclasses.replace(trainer.graph, layers=layers)
        if not trainer.rule.bounded:
            ranges = range_types(trainer.network(self._last), trainer.examples.x)
            given = {name: {**formats, **graph.types.get(name, {})} for name, formats in ranges.items()}
            graph.fallback = completed_types(graph, None, given)
        return graph

    @functools.cached_property
    def _has_theory(self) -> bool:
        trainer, layers = self.trainer, self.trainer.core.layers
        shape = [(type(layer), "bias" in layer.reals) for layer in layers]
        plain = not trainer.defects and trainer.settings.fault is None
        return plain and shape == [(Dense, True), (Sigmoid, False), (Dense, False)]

    def _paper_weights(self, parameters: Parameters) -> theory.Weights:
        dense = [layer for layer in self.trainer.core.layers if isinstance(layer, Dense)]
        if [list(layer.reals) for layer in dense] != [["weight", "bias"], ["weight"]]:
            raise InputError("A, c and d need one hidden layer and no output biases; use fit.weights for this network")
        first, second = (layer.by_node("weight", parameters[layer.name, "weight"]).T for layer in dense)
        return theory.Weights(
            first, parameters[dense[0].name, "bias"].ravel(), second[:, 0] if second.shape[1] == 1 else second
        )

    def _error(self, parameters: Parameters) -> float:
        values: Any = self.x
        with np.errstate(over="ignore", invalid="ignore"):
            for layer in self.trainer.core.layers:
                values = self.trainer.with_parameters(layer, parameters).run_float(values)
            return float(np.mean((values - self.y) ** 2))

    def _figures(self, parameters: Parameters) -> dict[str, float]:
        figures = {"mse": self._error(parameters), "weight_norm": math.hypot(*map(np.linalg.norm, parameters.values()))}
        if not self._has_theory:
            return figures
        weights = self._paper_weights(parameters)
        constants = {"node_fault_rate": self.trainer.settings.node_faults, "decay": self.trainer.rule.decay}
        return figures | {
            "objective": theory.objective(weights, self.x, self.y, **constants).total,
            "gradient_norm": theory.gradient(weights, self.x, self.y, **constants).norm,
            "d_norm": float(np.linalg.norm(weights.d)),
        }
