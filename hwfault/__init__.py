"""Bit-accurate fixed-point simulation and fault injection for neural networks on FPGAs.

Names load on first use, so that importing the package, and `hwfault --help`, do not wait for Numba or ONNX.
"""

import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hwfault._public import *  # noqa: F403

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # Submodules are looked up here before they are imported, and must not trigger the import.
    if name == "__all__" or not (name.startswith("_") or importlib.util.find_spec(f"{__name__}.{name}")):
        return getattr(importlib.import_module("hwfault._public"), name)
    raise AttributeError(f"module 'hwfault' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__getattr__("__all__"), "__version__"]
