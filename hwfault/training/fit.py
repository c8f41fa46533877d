"""`Fit`: a trained network, and how its training went."""

import dataclasses
import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fpga_models.errors import InputError
from fpga_models.network.graph import Network, Output
from fpga_models.network.layers.dense import Dense
from fpga_models.network.layers.pointwise import Sigmoid
from fpga_models.training.datapath import Parameters, TrainingRun
from fpga_models.training.rule import Floats
from fpga_models.training.tables import LOST, WANTED
from hwfault.campaigns.scoring import answers_for, choose_criterion, score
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
        scales: Those units are not the network's own.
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
        self.overflows, self.transients = run.overflows, int(run.drawn.sum())
        wanted, lost = run.machine.updates[[WANTED, LOST]].tolist()
        self.lost_updates: float | None = lost / wanted if wanted else None
        self.scales = bool(trainer.core.before or trainer.core.after)
        self._check_course()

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
        return self._score(self.network, self._output)

    @functools.cached_property
    def first_score(self) -> dict[str, float]:
        """The same before training."""
        network = typed_network(self._graph_of(self._snapshots[0]), allow_input_overflow=True)
        return self._score(network, network.run(self.trainer.examples.x, faults=self.defects))

    @property
    def learned(self) -> bool:
        """Whether the score beats that of always giving the same answer."""
        _, y, classifies, _ = self.trainer.examples
        if not classifies:
            return bool(self.score["mse"] < 0.98 * y.var(axis=0).mean())
        return bool(self.score["accuracy"] > 1.02 * np.unique(y.round(), axis=0, return_counts=True)[1].max() / len(y))

    @property
    def network_overflows(self) -> dict[str, int]:
        """By layer, the words of `network` that overflow on the training data."""
        return dict(self._output.overflows)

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
    def _output(self) -> Output:
        return self.network.run(self.trainer.examples.x, faults=self.defects)

    def _score(self, network: Network, output: Output) -> dict[str, float]:
        judging, shape = self.trainer.examples.judging(), output.raw.shape
        criterion = choose_criterion(network.natural_criterion, shape, **judging)
        return dict(
            score(
                output.raw, answers_for(judging["targets"], shape, criterion, output.format), criterion, output.format
            )
        )

    def _check_course(self) -> None:
        trainer, silent = self.trainer, float(np.mean(self.y**2))
        first, last = (self._error(each) for each in (self._snapshots[0], self._last))
        if not last <= _RUNAWAY * max(first, silent) and not trainer.defects:
            raise diverged(trainer, f"the mean squared error rose from {first:.3g} to {last:.3g}")
        # Formats hide a runaway: the weights saturate, and the error stays finite.
        if trainer.rule.bounded and (self.overflows or any(self.network_overflows.values())) and not self.learned:
            ((name, after),), before = self.score.items(), next(iter(self.first_score.values()))
            worse = after > 1.5 * before if name == "mse" else after < before / 1.5
            if worse or any(site.endswith(".gradient") for site in self.overflows):
                raise diverged(trainer, f"words overflowed, and the {name} went from {before:.3g} to {after:.3g}")

    @functools.cached_property
    def _graph(self) -> FloatGraph:
        return self._graph_of(self._last)

    def _graph_of(self, parameters: Parameters) -> FloatGraph:
        trainer, layers = self.trainer, []
        # What float64 learned is kept as float32, as other tools expect.
        dtype: type[np.floating[Any]] = np.float32 if trainer.rule.real else np.float64
        for layer in trainer.graph.layers:
            learned = {role: values.astype(dtype) for (name, role), values in parameters.items() if name == layer.name}
            layers.append(dataclasses.replace(layer, reals=layer.reals | learned))
        graph = dataclasses.replace(trainer.graph, layers=layers)
        if not trainer.rule.bounded:
            ranges = range_types(trainer.network(parameters), trainer.examples.x)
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
