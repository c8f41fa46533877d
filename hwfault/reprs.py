"""Reprs for records that hold arrays."""

from typing import Any

import numpy as np


def brief(record: Any) -> str:
    """A named tuple with each array as its type and shape.

    Example:
        >>> from hwfault import Dataset
        >>> brief(Dataset(np.zeros((100, 3))))
        '<Dataset: x=float64[100, 3], targets=None>'
    """
    fields = ", ".join(f"{name}={_brief(each)}" for name, each in record._asdict().items())
    return f"<{type(record).__name__}: {fields}>"


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{list(value.shape)}"
    return f"list[{len(value)}]" if isinstance(value, list) else repr(value)
