"""The options of every command that takes `--data`."""

import sys
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from cyclopts import Parameter

from hwfault.cli.options import refuse

if TYPE_CHECKING:
    from hwfault.importers.data import Dataset


@Parameter(name="*", group="Reading data")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How a data file is read.

    Attributes:
        features: The array of inputs, or their columns: a name, a number from 1, first, last, or a range such as
            2..17. May be repeated. By default x, or every column that is no target.
        label: Likewise, the targets: class numbers, one-hot rows or values. By default label, or else y.
        label_file: A file that holds the targets instead, a row per input.
        input_scale: A factor for the inputs, such as 1/255.
        input_offset: Added to the inputs after that.
        header: Whether a table's first row names its columns. By default, it does if it holds words.
        skip_rows: Lines to leave out at the top of a table.
        decimal: A table's decimal mark, '.' or ',', for numbers such as 1,234 that do not show it.
    """

    features: list[str] | None = None
    label: list[str] | None = None
    label_file: Path | None = None
    input_scale: str | None = None
    input_offset: str | None = None
    header: Literal["yes", "no"] | None = None
    skip_rows: int | None = None
    decimal: str | None = None

    def load(self, data: str) -> "Dataset":
        """Reads `data`, and says what was left out of it."""
        from hwfault.importers.data import load_data
        from hwfault.importers.tables import DataNote

        options: dict[str, Any] = vars(self) | {"header": self.header and self.header == "yes"}
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always", DataNote)
            try:
                return load_data(data, **options)
            finally:
                for note in notes:
                    print(f"note: {note.message}", file=sys.stderr)

    def refuse_without_data(self) -> None:
        """Refuses any of these options, where there is no data to read."""
        refuse(self, "says how to read --data; give that too, or leave it out")
