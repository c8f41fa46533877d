"""The inner loops that make constraints: exact ones by lattice reduction, and learned ones."""

import math
from typing import Any

from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes
from fpga_models.compiler.jit import inlined, kernel

Floats = NDArray[Any]
TOO_LONG = -2
_LONGEST = 1 << 30  # Products of two rows of this length still fit 64 bits.


@kernel
def reduce_to_kernel(equations: Codes, rows: Codes, values: Codes) -> int:
    """Turns `rows`, an identity matrix, into short integer rows that every equation maps to 0.

    Returns their number, or `TOO_LONG` if they outgrow 64-bit arithmetic.
    """
    count = len(rows)
    for equation in equations:
        for i in range(count):
            values[i] = _dot(rows[i], equation)
        pivot = _euclid(rows, values, count)
        if pivot == TOO_LONG:
            return TOO_LONG
        if pivot >= 0:
            count -= 1
            for i in range(pivot, count):
                for j in range(rows.shape[1]):
                    rows[i, j] = rows[i + 1, j]
            _shorten(rows, count)
    return count


@inlined
def _euclid(rows: Codes, values: Codes, count: int) -> int:
    """Combines rows until at most one has a value. Returns that one, -1 if none has, or `TOO_LONG`."""
    while True:
        pivot, live = -1, 0
        for i in range(count):
            if values[i]:
                live += 1
                if pivot < 0 or (abs(values[i]), _dot(rows[i], rows[i])) < (
                    abs(values[pivot]),
                    _dot(rows[pivot], rows[pivot]),
                ):
                    pivot = i
        if live < 2:
            return pivot
        for i in range(count):
            times = abs(values[i]) // abs(values[pivot]) * (1 if values[i] * values[pivot] > 0 else -1)
            if times and i != pivot:
                if _length(rows[i]) + abs(times) * _length(rows[pivot]) > _LONGEST:
                    return TOO_LONG
                _subtract(rows[i], times, rows[pivot])
                values[i] -= times * values[pivot]


@inlined
def _shorten(rows: Codes, count: int) -> None:
    changed = True
    while changed:
        changed = False
        for j in range(count):
            length = _dot(rows[j], rows[j])
            for i in range(count):
                overlap = _dot(rows[i], rows[j])
                if i != j and 2 * abs(overlap) > length:  # Halves round toward 0, so that this ends.
                    times = (2 * abs(overlap) + length - 1) // (2 * length)
                    _subtract(rows[i], times if overlap > 0 else -times, rows[j])
                    changed = True


@inlined
def _dot(a: Any, b: Any) -> Any:
    total = a[0] * b[0]
    for j in range(1, len(a)):
        total += a[j] * b[j]
    return total


@inlined
def _length(row: Codes) -> float:
    return math.sqrt(_dot(row, row))


@inlined
def _subtract(a: Any, times: Any, b: Any) -> None:
    for j in range(len(a)):
        a[j] -= times * b[j]


@kernel
def learn_constraint(
    examples: Floats, w: Floats, rate: float, shrink: float, small: float, tolerance: float, epochs: int
) -> int:
    """Turns the unit vector `w` until it is orthogonal to the examples, while `shrink` wears its small entries away.

    Returns the number of epochs, or 0 if it did not converge.
    """
    for epoch in range(1, epochs + 1):
        for x in examples:
            y, energy, length = _dot(w, x), _dot(x, x), 0.0
            step = rate * y / energy if energy else 0.0
            for j in range(len(w)):
                w[j] -= step * (x[j] - y * w[j]) + shrink * w[j] * (abs(w[j]) < small / epoch)
                length += w[j] * w[j]
            scale = 1 / math.sqrt(length)
            for j in range(len(w)):
                w[j] *= scale
        worst = 0.0
        for x in examples:
            worst = max(worst, abs(_dot(w, x)))
        if worst < tolerance:
            return epoch
    return 0
