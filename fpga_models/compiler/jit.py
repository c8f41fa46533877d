"""The decorators that every kernel and kernel helper goes through.

A kernel body is plain Python too: `Kernel.py_func` runs it on arrays of Python integers, which is how
datapaths wider than 64 bits stay exact without a second implementation.
"""

import functools
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.caching import InTreeCacheLocator
from numba.extending import intrinsic, overload, register_jitable
from numpy.typing import DTypeLike, NDArray

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so reference counting (atomic, and paid per helper call) is switched off.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}


@functools.cache
def cache_folder() -> Path | None:
    """A writable folder named after all of this package's source, or None.

    Numba watches only the file that defines a kernel, and would keep a stale copy of a helper from another.
    """
    package = Path(__file__).parents[1]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(package.rglob("*.py"))))
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for parent in filter(None, (numba.config.CACHE_DIR, package / "__pycache__", Path(user_cache, "hwfault"))):
        folder = Path(parent, f"kernels-{digest.hexdigest()[:16]}")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            continue
        return folder
    return None


class CacheLocator(InTreeCacheLocator):
    """Keeps kernels in `cache_folder`, where equal installs share them. Numba's locators go by the source's path."""

    def get_cache_path(self) -> str:
        return str(cache_folder())


def kernel(function: Callable[..., Any]) -> Any:
    """Compiles an entry point: cached on disk where possible, and run without the GIL."""
    configured, numba.config.CACHE_LOCATOR_CLASSES = numba.config.CACHE_LOCATOR_CLASSES, f"{__name__}.CacheLocator"
    try:
        return numba.njit(function, cache=cache_folder() is not None, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = configured


def inlined(function: Function) -> Function:
    """Marks a helper that is copied into its callers, so that its vectors stay in registers."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)  # type: ignore[no-any-return]


def inlined_or(if_none: Callable[..., Any]) -> Callable[[Function], Function]:
    """Like `inlined`, but where the helper's first argument is None, `if_none` is compiled in its place."""

    def register(function: Function) -> Function:
        @functools.wraps(function)
        def choose(first: Any, *_: Any) -> Any:
            return if_none if first == numba.none else function

        overload(function, jit_options={"forceinline": True, **_OPTIONS}, strict=False)(choose)
        return function

    return register


def subroutine(function: Function) -> Function:
    """Marks a helper that is compiled once and called. It starts with `stay_out_of_line()`."""
    return numba.njit(function, forceinline=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)  # type: ignore[no-any-return]


@intrinsic
def stay_out_of_line(_typing_context: Any) -> Any:
    """Forbids LLVM to inline the calling function. Merged into one, the sweep's loops run out of registers."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        builder.function.attributes.add("noinline")
        return context.get_dummy_value()

    return numba.void(), emit


def lane_for(peak: int) -> np.dtype[Any]:
    """The narrowest word that holds every integer from `-peak` to `peak`: int32, int64 or a Python integer."""
    return np.dtype(np.int32 if peak < 1 << 31 else np.int64 if peak < 1 << 63 else object)


def record(integers: str, reals: str = "") -> np.dtype[Any]:
    """The row of a table that kernels read by field name: int64 fields, then float64 ones."""
    return np.dtype([(name, np.int64) for name in integers.split()] + [(name, float) for name in reals.split()])


def for_kernel(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """`array` as the one kind that kernels are compiled for: contiguous, aligned and writable."""
    return np.require(array, dtype, ("C", "A", "W"))


def for_lane(entry_point: Any, lane: np.dtype[Any]) -> Any:
    """The kernel itself, or its Python body where no machine word is wide enough."""
    return entry_point.py_func if lane.hasobject else entry_point
