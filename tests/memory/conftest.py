import pytest

import hwfault as hw
from hwfault.memory.files import read_clusters


@pytest.fixture(scope="session")
def generated():
    return hw.AssociativeMemory.generate(seed=1)


@pytest.fixture(scope="session")
def learned(outside_data):
    """The authors' own network."""
    return read_clusters(outside_data / "memory" / "learned_n400_1.npz")
