"""The course of one training: snapshots for its history, checkpoints to resume from, and a watch for divergence."""

import hashlib
import time
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fpga_models.errors import InputError
from fpga_models.faults.protocol import run_cost
from fpga_models.faults.sets import one_set
from fpga_models.training.datapath import Parameters, TrainingRun
from hwfault.campaigns.identity import identity
from hwfault.results.folder import staging

if TYPE_CHECKING:
    from hwfault.training.trainer import Trainer

SECONDS_BETWEEN_CHECKPOINTS = 2.0
_MOST_SNAPSHOTS, _MOST_SNAPSHOT_WORDS = 64, 1 << 23


def follow_course(trainer: "Trainer") -> tuple[TrainingRun, dict[int, Parameters]]:
    """Runs a training to its end. Returns it, and its parameters at some steps, the first and the last among them."""
    targets, defects = one_set(trainer.defects, trainer.sites)
    run, steps = TrainingRun(trainer, trainer.layout(targets), targets, defects), trainer.rule.steps
    snapshots, folder, progress = {0: run.parameters()}, trainer.settings.checkpoints, trainer.settings.progress
    # The first words are in the key, so that a state which another release laid out otherwise is not taken up.
    decisive = trainer.fingerprint, defects, repr(targets), run.machine.words
    checkpoint = None if folder is None else _Checkpoint(Path(folder), identity(decisive))
    if checkpoint:
        checkpoint.restore(run, snapshots)
    for stop in _snapshot_steps(trainer):
        while run.step < stop:
            run.advance(min(run.step + run.steps_per_call, stop))
            if not np.isfinite(run.machine.words).all():
                raise diverged(trainer, f"the weights were no longer finite by step {run.step:,}")
            if run.step == stop:
                snapshots[stop] = run.parameters()
            if checkpoint:
                checkpoint.keep(run, snapshots)
            if progress:
                progress(run.step, steps)
    if checkpoint:
        checkpoint.path.unlink(missing_ok=True)
    return run, snapshots


def diverged(trainer: "Trainer", evidence: str) -> InputError:
    """The error for a training that ran away."""
    remedies = [f"lower the step_size from {trainer.rule.step_size:g}"]
    remedies += ["scale the data (scale=True)"] * (not trainer.core.before)
    remedies += ["inject fewer faults"] * (trainer.settings.fault is not None)
    return InputError(f"training diverged: {evidence}; {', or '.join(remedies)}")


def _snapshot_steps(trainer: "Trainer") -> list[int]:
    """Evenly spread on a logarithmic axis. Each costs a pass over the data, so short trainings get fewer."""
    steps = trainer.rule.steps
    count = min(max(steps // len(trainer.x), 8), _MOST_SNAPSHOTS, max(_MOST_SNAPSHOT_WORDS // run_cost(trainer), 2))
    return [*np.geomspace(max(steps / 1e4, 1), max(steps, 1), count)[:-1].astype(int).clip(0, steps).tolist(), steps]


class _Checkpoint:
    """A file named after the training, so that it can neither be mistaken for another's nor replace it."""

    def __init__(self, folder: Path, key: str) -> None:
        self.path = folder / f"unfinished-{hashlib.sha256(key.encode()).hexdigest()[:16]}.npz"
        self._due = time.monotonic() + SECONDS_BETWEEN_CHECKPOINTS

    def keep(self, run: TrainingRun, snapshots: dict[int, Parameters]) -> None:
        if (began := time.monotonic()) < self._due:
            return
        arrays: dict[str, Any] = {
            f"{n}": [each[key] for each in snapshots.values()] for n, key in enumerate(snapshots[0])
        }
        with staging(self.path.parent) as scratch:
            np.savez(scratch / self.path.name, steps=list(snapshots), **run.state(), **arrays)
        self._due = time.monotonic() + max(SECONDS_BETWEEN_CHECKPOINTS, 50 * (time.monotonic() - began))

    def restore(self, run: TrainingRun, snapshots: dict[int, Parameters]) -> None:
        """A checkpoint that cannot be used costs only time: the training starts again, to the same result."""
        with suppress(OSError, ValueError, LookupError, EOFError, zipfile.BadZipFile), open(self.path, "rb") as file:
            stored = dict(np.load(file, allow_pickle=False))
            earlier = {
                step: {key: stored[f"{n}"][place] for n, key in enumerate(snapshots[0])}
                for place, step in enumerate(stored["steps"].tolist())
            }
            run.restore(stored)
            snapshots |= earlier
