"""Tables of numbers in text files: CSV as spreadsheets save it, and columns set apart by spaces."""

import array
import csv
import itertools
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from fpga_models.errors import InputError
from hwfault.importers import arrays
from hwfault.importers.files import FilePath, reading

SUFFIXES = ".csv", ".tsv", ".txt", ".dat"
TARGET_NAMES = "label", "y"  # in order of preference
MOST_LINE_CHARACTERS = 1 << 26

_LINES_PROBED = 20
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 and 1.234 are fractions to some and thousands to others
_MISSING = re.compile(r"n/?a|null|none|\?|-+|#(n/a|div/0!|value!|ref!|num!|name\?)", re.IGNORECASE)


class DataNote(UserWarning):
    """A part of a data file was left out."""


class _Row(NamedTuple):
    line: int
    cells: list[str]


@contextmanager
def open_table(
    path: FilePath, *, header: bool | None = None, skip_rows: int | None = None, decimal: str | None = None
) -> Iterator["Table"]:
    """A table, read as far as its first row of numbers. The options are those of `load_data`."""
    remedy = "not a UTF-8 CSV file or other plain text; save it as 'CSV UTF-8'"
    with reading(path, remedy, UnicodeError, csv.Error), open(path, encoding="utf-8-sig", newline="") as file:
        yield Table(path, _lines(file, skip_rows or 0), header, decimal)


class Table:
    """Rows of cells, below any titles and any header. Blank rows, and blank columns at the edges, are no part of it.

    Attributes:
        names: Of the columns; empty strings if there is no header.
    """

    def __init__(self, path: FilePath, lines: Iterator[str], header: bool | None, decimal: str | None) -> None:
        start: list[str] = []
        filled = 0
        while filled < _LINES_PROBED and (line := next(lines, None)) is not None:
            start.append(line)
            filled += any(map(str.isalnum, line))
        self._delimiter = _delimiter(Path(path).suffix.lower(), start, decimal)
        self._decimal = decimal or ("." if self._delimiter is None else None)
        rows = _rows(itertools.chain(start, lines), self._delimiter)
        top = list(itertools.islice(rows, _LINES_PROBED))
        if not top:
            raise InputError("the file is empty; give at least one input")
        titles = list(itertools.takewhile(lambda row: _is_title(row.cells, top[-1].cells), top[:-1]))
        top = top[len(titles) :]
        self._first = top[0]
        has_header = self._looks_like_header() if header is None else header
        if has_header and len(top) == 1:
            raise InputError(f"line {top[0].line} names columns, but no numbers follow; give at least one input")
        if (
            titles
            and not has_header
            and self._delimiter == ","
            and (len(titles[-1].cells), len(top[0].cells)) == (1, 2)
        ):
            raise InputError(
                "it could be one column with decimal commas, or two columns below a title; "
                f"give --decimal ',' or --skip-rows {titles[-1].line}"
            )
        for title in titles:
            note = f"{path}: line {title.line}, {_short(title.cells[0])}, was taken as a title and left out"
            warnings.warn(note, DataNote, stacklevel=2)
        self._start = min(_filled(row.cells)[0] for row in top)
        self._stop = _filled(self._first.cells)[-1] + 1
        self._rows = itertools.chain(top[has_header:], rows)
        self.names = [cell.strip() if has_header else "" for cell in self._first.cells[self._start : self._stop]]
        self.names[0] = self.names[0].removeprefix("#").strip() or self.names[0]  # as numpy.savetxt writes a header
        self._has_header = has_header

    def read(self, columns: Sequence[int]) -> NDArray[np.float64]:
        """The numbers in these columns, counted from 0. The others may hold anything. A table is read only once."""
        places = [self._start + column for column in columns]
        values, marks = array.array("d"), _Marks(self._decimal, self._delimiter)
        for row in self._rows:
            self._check_width(row)
            cells = [row.cells[place] for place in places]
            text = "".join(cells)
            marks.see(row.line, cells, text)
            arrays.check_in_memory((len(values) + len(cells)) * values.itemsize)
            try:
                values.extend(map(float if text.isascii() and "," not in text and "_" not in text else _number, cells))
            except ValueError:
                raise self._not_a_number(row, places) from None
        marks.check_certain()
        return np.frombuffer(values).reshape(-1, len(places))

    def check_named(self) -> None:
        """Refuses a header that leaves a column out, as it does a row index."""
        if self._has_header and "" in self.names:
            raise InputError(
                f"column {self.names.index('') + 1} has no name; name it, remove any row index, "
                "or choose the input columns with --features"
            )

    def _looks_like_header(self) -> bool:
        names = [cell.strip().lower() for cell in self._first.cells if cell.strip()]
        if self._delimiter and len(names) > 2 and names == [str(column) for column in range(len(names))]:
            raise InputError(
                "its first row is 0, 1, 2, ..., which could be a header or an input; give --header yes or --header no"
            )
        if any(name in TARGET_NAMES for name in names):
            return True
        worded = any(any(map(str.isalpha, name)) and not _MISSING.fullmatch(name) for name in names)
        return worded and not any(map(_is_number, names))

    def _check_width(self, row: _Row) -> None:
        if len(row.cells) < self._stop or "".join(row.cells[self._stop :] + row.cells[: self._start]).strip():
            raise InputError(
                f"line {row.line} has {len(row.cells)} cells but line {self._first.line} has {self._stop}"
                f"{' that are not blank' * (len(self._first.cells) > self._stop or self._start > 0)}; "
                "make them equal, or leave out the lines above the table with --skip-rows"
            )

    def _not_a_number(self, row: _Row, places: list[int]) -> InputError:
        place = next(place for place in places if not _is_number(row.cells[place]))
        cell, remedy = row.cells[place].strip(), "correct it"
        if len(parts := cell.split()) > 1 and all(map(_is_number, parts)):
            remedy = "remove any thousands separators, or if spaces set the columns apart, name the file .txt"
        elif row is self._first:
            remedy += "; or if this line is a header give --header yes, and if it is a title, --skip-rows"
        elif not cell or _MISSING.fullmatch(cell):
            remedy = "fill in the missing value, or remove the row"
        elif cell[0].isalpha():
            remedy += ", number any classes from 0, or choose other columns with --features"
        else:
            remedy = "write it plainly, with no unit, percent sign or thousands separator"
        return InputError(f"line {row.line}, column {place + 1}: {_short(cell)} is not a number; {remedy}")


class _Marks:
    """Makes sure that a table has one decimal mark, which cannot be a thousands separator."""

    def __init__(self, decimal: str | None, delimiter: str | None) -> None:
        self._mark, self._certain = decimal, decimal is not None
        self._usual = "," if delimiter == ";" else "."
        self._evidence = f"the decimal mark here is {decimal!r}"

    def see(self, line: int, cells: list[str], text: str) -> None:
        for mark in ".,":
            if mark not in text or (self._certain and mark == self._mark):
                continue
            marked = [cell.strip() for cell in cells if mark in cell and _is_number(cell)]
            if not marked:
                continue
            evidence = f"line {line} has {marked[0]!r}"
            if self._mark is None:
                self._mark, self._evidence = mark, evidence
            if mark != self._mark:
                raise InputError(
                    f"{evidence}, but {self._evidence}; use one decimal mark throughout, and no thousands separators"
                )
            self._certain = mark == self._usual or not all(map(_GROUPED.fullmatch, marked))

    def check_certain(self) -> None:
        if self._mark and not self._certain:
            raise InputError(
                f"{self._evidence}, where {self._mark!r} could mark decimals or thousands; "
                f"give --decimal {self._mark!r}, or save it without thousands separators"
            )


def _lines(file: TextIO, skipped: int) -> Iterator[str]:
    """The lines, with the first ones blank so that the others keep their numbers."""
    for number, line in enumerate(iter(lambda: file.readline(MOST_LINE_CHARACTERS + 1), ""), 1):
        if len(line) > MOST_LINE_CHARACTERS:
            raise InputError(f"line {number} is over the limit of {MOST_LINE_CHARACTERS:,} characters; use .npy")
        if "\0" in line:
            raise UnicodeError(f"line {number} holds a zero byte")
        yield line if number > skipped else "\n"


def _delimiter(suffix: str, lines: list[str], decimal: str | None) -> str | None:
    """What sets apart the cells of the last of `lines`, which is below any title. None stands for white space."""
    if suffix not in (".csv", ".tsv", ".txt"):
        return None
    probe = next((line for line in reversed(lines) if any(map(str.isalnum, line))), "")
    bare = re.sub(r'"[^"]*"', "0", re.sub(r",\s+", ",", probe)).strip()
    commas_are_decimal = decimal == "," and '"' not in probe
    delimiter = next((each for each in (";\t" if commas_are_decimal else ";\t,") if each in bare), None)
    if delimiter or suffix == ".txt":
        return delimiter
    return ";" if commas_are_decimal else ","


def _rows(lines: Iterable[str], delimiter: str | None) -> Iterator[_Row]:
    if delimiter is None:
        rows = (_Row(number, re.sub(r"^\s*#\s*", "#", line).split()) for number, line in enumerate(lines, 1))
    else:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = (_Row(reader.line_num, cells) for cells in reader)
    return (row for row in rows if any(map(str.strip, row.cells)))


def _filled(cells: list[str]) -> list[int]:
    return [place for place, cell in enumerate(cells) if cell.strip()]


def _is_title(cells: list[str], later: list[str]) -> bool:
    """Whether a row above a `later` one of numbers is a comment, or has words in its first cell and nothing more."""
    text = cells[0].strip()
    if text.lower() in TARGET_NAMES or _MISSING.fullmatch(text) or _is_number(text):
        return False
    if text.startswith("#") and len(cells) != len(later):
        return True
    return _filled(cells) == [0] and len(_filled(later)) > 1 and re.search(r"[^\W\d_]{2}", text) is not None


def _number(cell: str) -> float:
    if "_" in cell:  # Python alone reads 1_0 as ten.
        raise ValueError(cell)
    return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))


def _is_number(cell: str) -> bool:
    try:
        _number(cell)
    except ValueError:
        return False
    return True


def _short(cell: str) -> str:
    return repr(cell if len(cell) <= 60 else f"{cell[:57]}...")
