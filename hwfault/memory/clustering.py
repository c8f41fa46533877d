"""Groups the rows of an already learned matrix of constraints into clusters."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes
from fpga_models.arithmetic.quantize import finite_range, real_array
from fpga_models.errors import InputError, blame, whole_number


def cluster_rows(matrix: Any, *, most_neurons: int = 40, most_rows: int = 32) -> tuple[list[Codes], list[NDArray[Any]]]:
    """Members and weights. The widest unused row opens a cluster, and the row that brings fewest neurons joins it next.

    A cluster that opens wider than `most_neurons` takes only rows that bring none.
    """
    with blame("the matrix"):
        weights = real_array(matrix)
        finite_range(weights)
        if weights.ndim != 2 or not weights.size:
            raise InputError(f"it needs a row per constraint and a column per neuron, not the shape {weights.shape}")
        if not (widths := np.count_nonzero(weights, axis=1)).all():
            raise InputError(f"row {widths.argmin()} is all zeros, so it constrains nothing; remove it")
    limits = whole_number("most_neurons", most_neurons, least=1), whole_number("most_rows", most_rows, least=1)
    by_neuron, unused = np.ascontiguousarray(weights.T != 0), np.ones(len(weights), bool)
    members, matrices = [], []
    while unused.any():
        inside, strangers, rows = np.zeros(len(by_neuron), bool), widths.copy(), list[int]()
        row = int(np.where(unused, widths, 0).argmax())
        while not rows or (
            unused[row] and len(rows) < limits[1] and strangers[row] <= max(limits[0] - inside.sum(), 0)
        ):
            joining = by_neuron[:, row] & ~inside
            inside, unused[row], strangers = inside | joining, False, strangers - by_neuron[joining].sum(axis=0)
            rows.append(row)
            row = int(np.where(unused, strangers, len(by_neuron) + 1).argmin())
        members.append(np.flatnonzero(inside))
        matrices.append(weights[rows][:, members[-1]])
    return members, matrices
