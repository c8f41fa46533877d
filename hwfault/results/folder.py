"""A campaign's folder. Files appear whole or not at all, and never take the place of another campaign's."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fpga_models.errors import InputError
from hwfault.importers.files import FilePath
from hwfault.results.store import STORE, Store

SUMMARY, RESULTS, HEATMAP, CURVES = EXPORTS = "summary.json", "results.csv", "heatmap.png", "curves.png"


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` once all have been written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".hwfault-") as scratch:
            yield Path(scratch)
            # The summary goes first: it is what marks the other files as this campaign's.
            for path in sorted(Path(scratch).iterdir(), key=lambda path: path.name != SUMMARY):
                os.replace(path, folder / path.name)
    except OSError as error:
        raise InputError(
            f"cannot write to {folder}: {error.strerror or error}; make room there, or choose another output path"
        ) from None


def check_output_file(path: Path, *suffixes: str, overwrite: bool) -> Path:
    """The file that `path` leads to, if it may be written."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path} would be written as a {' or '.join(suffixes)} file; give it that ending")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file; choose another name")
    if blocking := next((each for each in path.parents if each.is_file()), None):
        raise InputError(f"cannot write to {path.parent}: {blocking} is a file; choose another output path")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; choose another name, or replace it with --overwrite (overwrite=True)")
    return path.resolve()


def claim(folder: FilePath, key: str | None, *, overwrite: bool) -> None:
    """Makes sure that `folder` can be written, and holds no campaign but `key`. With `overwrite`, removes others."""
    with staging(Path(folder)):
        present = [Path(folder, name) for name in (*EXPORTS, STORE, f"{STORE}-journal") if Path(folder, name).exists()]
        try:
            if key and _holds_only(Path(folder), key):
                return
        except InputError:
            if not overwrite:
                raise
        if not overwrite:
            raise InputError(
                f"{folder} holds {', '.join(path.name for path in present)} from a different campaign; "
                "choose another folder, or replace them with --overwrite (overwrite=True)"
            )
        for path in present:
            path.unlink(missing_ok=True)


def open_store(description: dict[str, Any], output: FilePath | None, *, overwrite: bool) -> Store:
    """The store in the `output` folder, claimed for the work described; with no folder, a temporary one."""
    if output is None:
        return Store(None)
    claim(output, None if overwrite else description["key"], overwrite=overwrite)
    store = Store(Path(output, STORE), create=True)
    store.describe(description)
    return store


def _holds_only(folder: Path, key: str) -> bool:
    if (folder / STORE).exists() and (description := Store(folder / STORE).description()):
        return bool(description["key"] == key)
    with suppress(OSError, ValueError, LookupError, TypeError):
        return bool(json.loads((folder / SUMMARY).read_bytes())["key"] == key)
    return not any((folder / name).exists() for name in EXPORTS)
