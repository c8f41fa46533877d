"""The limits on a model's size. Each is checked before the memory is taken."""

from pathlib import Path

from fpga_models.errors import InputError

_MOST = {
    "bytes": 1 << 29,  # in a file, unpacked
    "constants": 1 << 25,  # in all
    "intermediate values": 1 << 26,  # that its nodes make from constants, or by rearranging
    "words": 1 << 22,  # in a tensor, padding included
    "words in all layers": 1 << 22,
    "cells in all windows": 1 << 26,
}


def check_count(what: str, count: int) -> None:
    """Refuses more of something than a model may have."""
    if count > _MOST[what]:
        raise InputError(f"the model needs {count:,} {what}, and the limit is {_MOST[what]:,}; use a smaller model")


def file_beside(model: Path, name: str) -> Path:
    """A file that a model refers to. Refuses one outside the model's folder, by any link."""
    path = model.parent / name
    if not any(path.resolve().is_relative_to(each) for each in (model.parent.resolve(), model.resolve().parent)):
        raise InputError(f"it refers to {name!r}, which is outside its folder; put the model's files together")
    if not path.is_file():
        raise InputError(f"it refers to {name!r}, which is not a file in its folder; put the model's files together")
    check_count("bytes", path.stat().st_size)
    return path
