"""HDF5 files, opened so that they cannot lead to any other file."""

import functools
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import IO, Any

import h5py
import numpy as np

from fpga_models.errors import InputError, blame
from hwfault.importers import arrays
from hwfault.importers.files import MALFORMED, FilePath

_DAMAGE = *MALFORMED, OSError, RuntimeError


@contextmanager
def open_hdf5(path_or_file: FilePath | IO[bytes]) -> Iterator[h5py.File]:
    """Opens a file to read, unless it has an external link, external storage or a virtual dataset.

    A failure to use the file inside is reported as damage. Every `InputError` names the path, if there is one.
    """
    with blame(str(path_or_file)) if isinstance(path_or_file, str | os.PathLike) else nullcontext():
        try:
            with h5py.File(path_or_file, "r") as file:
                _refuse_other_files(file)
                yield file
        except InputError:
            raise
        except _DAMAGE as error:
            if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError):
                raise InputError(f"cannot be read: {os.strerror(error.errno or 0)}; check the path") from None
            raise InputError(
                f"not a complete HDF5 file that h5py can read; save it again, plain or with gzip ({error})"
            ) from None


@contextmanager
def hdf5_arrays(path: FilePath) -> Iterator[dict[str, Callable[[], Any]]]:
    """By its path in the file, a function that reads each dataset of numbers. Large ones stay on disk."""
    with open_hdf5(path) as file:
        names = [name for name, _ in _links(file) if isinstance(file.get(name), h5py.Dataset)]
        yield {name: functools.partial(_read, os.path.abspath(path), file, name) for name in names}


def _links(file: h5py.File) -> list[tuple[str, int]]:
    """The name and the type of every link, found by following only hard ones."""
    found: list[tuple[str, int]] = []
    file.id.links.visit(lambda name, link: found.append((name.decode(), link.type)), info=True)
    return found


def _refuse_other_files(file: h5py.File) -> None:
    for name, link in _links(file):
        item = file[name] if link == h5py.h5l.TYPE_HARD else None
        if link not in (h5py.h5l.TYPE_HARD, h5py.h5l.TYPE_SOFT):
            kind = "an external link"
        elif isinstance(item, h5py.Dataset) and item.is_virtual:
            kind = "a virtual dataset"
        elif isinstance(item, h5py.Dataset) and item.external:
            kind = "a dataset with external storage"
        else:
            continue
        raise InputError(f"{name!r} is {kind}, and other files are never read; copy its data into this file")


def _read(path: str, file: h5py.File, name: str) -> Any:
    with blame(f"dataset {name!r}"):
        dataset = file[name]
        if dataset.shape is None:
            raise InputError("it is empty; write its values")
        size = arrays.declared_bytes(dataset.shape, dataset.dtype)
        if size and not _is_written(dataset):
            raise InputError(f"its shape is {dataset.shape}, but not all of it was ever written; save it again")
        arrays.check_in_memory(math.prod(dataset.chunks or ()) * dataset.dtype.itemsize)
        if size <= arrays.STREAMED_BYTES:
            return arrays.native(np.asarray(dataset[()]))
        if not dataset.chunks and dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype):
            return arrays.mapped(path, dataset.id.get_offset(), dataset.shape, dataset.dtype)
        return arrays.StreamedArray(dataset.shape, dataset.dtype.newbyteorder("="), _Rows(path, name, dataset))


def _is_written(dataset: h5py.Dataset) -> bool:
    """HDF5 makes up a fill value for what was never stored."""
    if not dataset.chunks:
        return bool(dataset.id.get_storage_size())
    chunks = math.prod(-(-length // chunk) for length, chunk in zip(dataset.shape, dataset.chunks, strict=True))
    return bool(dataset.id.get_num_chunks() >= chunks)


class _Rows:
    """Reads rows of a dataset. It keeps the last block of whole chunks, so that a pass unpacks each chunk once."""

    def __init__(self, path: str, name: str, dataset: h5py.Dataset) -> None:
        self._path, self._name, self._length = path, name, len(dataset)
        row_bytes, chunk_rows = dataset.nbytes // len(dataset), min((dataset.chunks or (1,))[0], len(dataset))
        self._block_rows = max(arrays.STREAMED_BYTES // (chunk_rows * row_bytes), 1) * chunk_rows
        arrays.check_in_memory(self._block_rows * row_bytes)
        self._block = functools.lru_cache(maxsize=1)(self._read_block)

    def __call__(self, rows: slice) -> Any:
        numbers, places = np.divmod(np.arange(*rows.indices(self._length)), self._block_rows)
        return np.concatenate([self._block(int(each))[places[numbers == each]] for each in np.unique(numbers)])

    def _read_block(self, number: int) -> Any:
        with open_hdf5(self._path) as file:
            return file[self._name][number * self._block_rows : (number + 1) * self._block_rows]
