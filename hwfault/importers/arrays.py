"""Arrays in users' files: their size limits, and when they stay on disk."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fpga_models.errors import InputError
from hwfault.importers.files import FilePath

MOST_VALUES = 1 << 32  # in any one array
MOST_BYTES = 1 << 32  # of anything that must be held in memory whole
STREAMED_BYTES = 1 << 26  # anything larger stays on disk if it can


class StreamedArray:
    """A read-only array whose rows are read or computed when they are asked for. `numpy.asarray` gives all of it."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike, rows: Callable[[slice], NDArray[Any]]) -> None:
        self.shape, self.dtype, self._rows = shape, np.dtype(dtype), rows
        self.ndim, self.size = len(shape), math.prod(shape)
        self.nbytes = self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, int | np.integer) and not isinstance(key, bool):
            row = range(len(self))[key]
            return self[row : row + 1][0]
        if not isinstance(key, slice) or (key.step or 1) < 0:
            return np.asarray(self)[key]
        rows = range(len(self))[key]
        if not rows:
            return np.empty((0, *self.shape[1:]), self.dtype)
        return np.asarray(self._rows(slice(rows.start, rows.stop, rows.step)), self.dtype)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        check_in_memory(self.nbytes)
        return np.asarray(self[:], dtype)

    def __repr__(self) -> str:
        return f"<StreamedArray: {self.shape} of {self.dtype}>"


def streamed_if_large(shape: tuple[int, ...], dtype: DTypeLike, rows: Callable[[slice], NDArray[Any]]) -> Any:
    """The array that has these `rows`: an ordinary one, unless it is large."""
    array = StreamedArray(shape, dtype, rows)
    return array if array.nbytes > STREAMED_BYTES else array[:]


def declared_bytes(shape: tuple[int, ...], dtype: np.dtype[Any]) -> int:
    """The size of an array that a file declares. Refuses one that is too large, or does not hold plain numbers."""
    if dtype.kind not in "biuf":
        raise InputError(
            f"it holds {dtype}, not plain numbers; save integers or floats (pickled objects are never read)"
        )
    if min(shape, default=0) < 0 or math.prod(max(length, 1) for length in shape) > MOST_VALUES:
        raise InputError(f"its shape is {shape}, and the limit is {MOST_VALUES:,} values; save fewer inputs")
    return math.prod(shape) * dtype.itemsize


def check_in_memory(size: int) -> None:
    """Refuses to take `size` bytes of memory at once, if that is over the limit."""
    if size > MOST_BYTES:
        raise InputError(
            f"it needs {size:,} bytes of memory at once, and the limit is {MOST_BYTES:,}; "
            "save fewer inputs, or save them as an .npy file, which is read in parts"
        )


def native(array: Any) -> Any:
    """`array` in this machine's byte order, which kernels need."""
    if array.dtype.isnative:
        return array
    dtype = array.dtype.newbyteorder("=")
    return streamed_if_large(array.shape, dtype, array.__getitem__) if array.ndim else array.astype(dtype)


def mapped(path: FilePath, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any], *, fortran: bool = False) -> Any:
    """The array at `offset` in a file, memory-mapped. Changes to it never reach the file."""
    # A system may refuse a writable map that is larger than its memory.
    mode: Literal["c", "r"] = "c" if math.prod(shape) * dtype.itemsize <= MOST_BYTES else "r"
    return native(np.memmap(path, dtype, mode, offset, shape, "F" if fortran else "C"))
