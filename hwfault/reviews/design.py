"""One design under review, and its inputs."""

import functools
import hashlib
from typing import Any

import numpy as np

from fpga_models.errors import InputError
from fpga_models.memory.datapath import MemoryDatapath
from fpga_models.network.graph import Network
from fpga_models.protection.protected import bare
from hwfault.campaigns.identity import identity
from hwfault.campaigns.rows import take_rows
from hwfault.campaigns.scoring import checked_targets
from hwfault.importers.data import Dataset


class Design:
    """A network or a memory, protected or not, under a `name`.

    Attributes:
        data: A memory's `x` are `Queries`.
        inputs: Their number.
        data_hash: Of the inputs' codes and the targets.
    """

    def __init__(self, name: str, model: Any, data: Dataset, seed: int) -> None:
        check_reviewable(model)
        self.name, self.model, self._seed = name, model, seed
        stimuli = model.encode(data.x)[0]
        self.inputs = len(stimuli)
        self.data = Dataset(data.x, None if data.targets is None else checked_targets(data.targets, self.inputs))
        self.data_hash = hashlib.sha256(identity((stimuli, self.data.targets)).encode()).hexdigest()

    @property
    def network(self) -> Network | None:
        """Without any protection; None for a memory."""
        return inner if isinstance(inner := bare(self.model), Network) else None

    def some(self, count: int) -> Dataset:
        """So many of the inputs, in their own order. They are random ones, since files are often sorted by class."""
        if count >= self.inputs:
            return self.data
        return take_rows(self.data, np.sort(self._shuffled[:count]))

    @functools.cached_property
    def _shuffled(self) -> Any:
        return np.random.default_rng([self._seed, 2]).permutation(self.inputs)


def check_reviewable(model: Any) -> None:
    """Refuses anything but a fixed-point network or memory."""
    if not isinstance(bare(model), Network | MemoryDatapath):
        raise InputError(
            f"cannot review a {type(model).__name__}; give a fixed-point network or memory, as hwfault.load returns"
        )
