"""NumPy's .npy and .npz files. Nothing is ever unpickled."""

import functools
import os
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from fpga_models.errors import InputError, blame
from hwfault.importers import arrays
from hwfault.importers.files import MALFORMED, FilePath, reading

_DAMAGED = "not a complete NumPy file of numbers; save plain arrays with numpy.savez (pickled objects are never read)"
_DAMAGE = *MALFORMED, EOFError, TokenError, RuntimeError, struct.error, zipfile.BadZipFile, zlib.error
_ZIP_HEADER = struct.Struct("<26xHH")  # it ends with the lengths of the two fields before a member's content
_BYTES_AT_ONCE = 1 << 22


@contextmanager
def numpy_file(path: FilePath, damaged: str = _DAMAGED) -> Iterator[Any]:
    """An array, or a mapping of arrays. A failure to use them inside is reported as damage."""
    with reading(path, damaged, *_DAMAGE), open(path, "rb") as file:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                arrays.check_in_memory(sum(member.file_size for member in archive.infolist()))
        file.seek(0)
        yield np.load(file, allow_pickle=False)


def read_npy(path: FilePath) -> Any:
    """The numbers in an .npy file, memory-mapped if they are many."""
    with reading(path, _DAMAGED, *_DAMAGE), open(path, "rb") as file:
        return _read(file, os.fstat(file.fileno()).st_size, path, 0)


def is_npy(path: FilePath) -> bool:
    """Whether a NumPy file holds one bare array, whatever its ending says."""
    with reading(path, _DAMAGED), open(path, "rb") as file:
        return file.read(len(np.lib.format.MAGIC_PREFIX)) == np.lib.format.MAGIC_PREFIX


@contextmanager
def npz_arrays(path: FilePath) -> Iterator[dict[str, Callable[[], Any]]]:
    """By name, a function that reads each array of numbers. Large, uncompressed ones are memory-mapped."""
    with reading(path, _DAMAGED, *_DAMAGE), zipfile.ZipFile(path) as archive:
        yield {
            member.filename.removesuffix(".npy"): functools.partial(_read_member, path, archive, member)
            for member in archive.infolist()
        }


def _read_member(path: FilePath, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    with blame(f"array {member.filename.removesuffix('.npy')!r}"), archive.open(member) as file:
        start = None
        if member.compress_type == zipfile.ZIP_STORED:
            with open(path, "rb") as whole:
                whole.seek(member.header_offset)
                start = sum(_ZIP_HEADER.unpack(whole.read(_ZIP_HEADER.size))) + whole.tell()
        array = _read(file, member.file_size, path, start)
        while file.read(_BYTES_AT_ONCE):  # The checksum is tested at the end, which a map never reaches.
            pass
        return array


def _read(file: IO[bytes], length: int, path: FilePath, start: int | None) -> Any:
    """The array in the `length` bytes of `file`. Unless `start` is None, they lie there in `path`, as they are."""
    first_version = np.lib.format.read_magic(file) == (1, 0)
    read_header = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
    shape, fortran, dtype = read_header(file)
    size, present = arrays.declared_bytes(shape, dtype), length - file.tell()
    if size > present:
        raise InputError(f"it is cut short: shape {shape} needs {size:,} bytes, but it has {present:,}; save it again")
    if size < present:
        raise InputError(f"{present - size:,} bytes follow its array of shape {shape}; save one array per file")
    if start is not None and size > arrays.STREAMED_BYTES:
        return arrays.mapped(path, start + file.tell(), shape, dtype, fortran=fortran)
    arrays.check_in_memory(size)
    file.seek(0)
    return arrays.native(np.lib.format.read_array(file, allow_pickle=False))
