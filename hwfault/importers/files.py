"""Failures to open or parse a user's file, reported as bad input."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import TypeAlias

from fpga_models.errors import InputError, blame

FilePath: TypeAlias = str | PathLike[str]
MALFORMED = ValueError, TypeError, LookupError, AttributeError  # what using a value of the wrong shape raises


@contextmanager
def reading(path: FilePath, remedy: str, *parse_errors: type[Exception]) -> Iterator[None]:
    """Names `path` in every `InputError`, and turns a library's `parse_errors` into one that gives `remedy`."""
    with blame(str(path)):
        try:
            yield
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror or error}; check the path") from None
        except parse_errors as error:
            raise InputError(f"{remedy} ({error})") from None
