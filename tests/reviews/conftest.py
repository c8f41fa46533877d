import pytest

import hwfault as hw
from hwfault.reviews import plots
from tests.cli.conftest import cli  # noqa: F401
from tests.support.reviews import save_small


@pytest.fixture(scope="session")
def net(tmp_path_factory):
    return hw.load(save_small(tmp_path_factory.mktemp("small") / "small.onnx"), "ap_fixed<10,4>")


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing takes most of a small review's time."""
    monkeypatch.setattr(plots, "embedded", lambda *_: "")
