"""The demo's designs: a digits classifier trained with and without faults, and an associative memory."""

import shutil
from pathlib import Path

from fpga_models.errors import InputError
from hwfault.assets import DEMO_MISSION
from hwfault.exporters.model import save
from hwfault.importers.data import load_data
from hwfault.memory.model import AssociativeMemory
from hwfault.reports.export import save_arrays
from hwfault.results.folder import staging
from hwfault.training.trainer import Trainer

MODELS, DATA, MISSION = ("plain.hwf", "fault-injected.hwf", "memory.hwf"), "digits-test.npz", "mission.toml"


def write_examples(folder: Path, *, overwrite: bool) -> None:
    """Makes the models, the test data and the mission. Only with `overwrite` do they replace files that differ."""
    x, labels = load_data("digits")
    assert labels is not None
    seen, unseen = slice(0, None, 2), slice(1, None, 2)
    with staging(folder) as scratch:
        # With no scaling layer, every word fits 32-bit lanes, and a first run compiles only half as much.
        for name, rate in zip(MODELS, (0, 0.2), strict=False):
            trainer = Trainer(x[seen], labels[seen], hidden=32, node_fault_rate=rate, steps=200_000, scale=False)
            trainer.fit().save(scratch / name)
        save(AssociativeMemory.generate(neurons=80, message_bits=16, pattern_noise=0.3), scratch / MODELS[2])
        save_arrays({"x": x[unseen], "label": labels[unseen]}, scratch / DATA)
        shutil.copyfile(DEMO_MISSION, scratch / MISSION)
        for new in sorted(scratch.iterdir()):
            if not overwrite and (old := folder / new.name).exists() and old.read_bytes() != new.read_bytes():
                raise InputError(f"{old} is not the demo's own; choose another folder, or replace it with --overwrite")
