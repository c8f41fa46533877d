"""Words as the files that initialise memories: `$readmemh`'s .mem, Xilinx's .coe and Intel's .mif."""

import hashlib
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.errors import InputError

Bits = NDArray[np.uint64]

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_WORD = re.compile(r"[0-9a-fA-F][0-9a-fA-F_]*")


class Words(NamedTuple):
    """The content of the file `<stem>.mem`, as bit patterns. Each row of a matrix takes a line."""

    stem: str
    width: int
    bits: Bits

    @classmethod
    def of(cls, stem: str, width: int, codes: Any) -> "Words":
        """From codes, which may be negative."""
        return cls(stem, width, np.asarray(codes).astype(np.uint64) & np.uint64((1 << width) - 1))

    @property
    def file(self) -> str:
        return f"{self.stem}.mem"

    def write_mem(self, folder: Path) -> None:
        rows = self.bits.reshape(len(self.bits), -1)
        _write(folder / self.file, [" ".join(self._hexadecimal(row)) for row in rows.tolist()])

    def write_for_vendors(self, folder: Path) -> None:
        """Writes the .coe and the .mif."""
        words = self._hexadecimal(self.bits.ravel().tolist())
        vector = ",\n".join(words)
        _write(
            folder / f"{self.stem}.coe",
            ["memory_initialization_radix = 16;", "memory_initialization_vector =", f"{vector};"],
        )
        head = [f"DEPTH = {len(words)};", f"WIDTH = {self.width};", "ADDRESS_RADIX = HEX;", "DATA_RADIX = HEX;"]
        content = (f"{address:x} : {word};" for address, word in enumerate(words))
        _write(folder / f"{self.stem}.mif", [*head, "CONTENT", "BEGIN", *content, "END;"])

    def _hexadecimal(self, words: list[int]) -> list[str]:
        spec = f"0{-(-self.width // 4)}x"
        return [format(word, spec) for word in words]


def parse_mem(text: str, *, width: int, count: int) -> Bits:
    """The words of a .mem file. Simulators pass over a file of the wrong length or width, so this refuses it."""
    words = list[int]()
    for token in _COMMENT.sub(" ", text).split():
        if not _WORD.fullmatch(token) or (word := int(token.replace("_", ""), 16)) >> width:
            raise InputError(f"word {len(words)}, {token[:20]!r}, is not a hexadecimal number of {width} bits")
        words.append(word)
    if len(words) != count:
        raise InputError(f"it holds {len(words):,} words, and must hold {count:,}")
    return np.array(words, np.uint64)


def digest(bits: Bits) -> str:
    """A hash of words, whatever their spelling in a file."""
    return hashlib.sha256(bits.astype("<u8").tobytes()).hexdigest()


def _write(path: Path, lines: list[str]) -> None:
    path.write_text("\n".join(lines) + "\n", "ascii", newline="\n")
