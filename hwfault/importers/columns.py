"""Which of a table's columns are inputs, and which are targets."""

import re
from collections.abc import Sequence
from typing import TypeAlias

from fpga_models.errors import InputError
from hwfault.importers.tables import TARGET_NAMES

Choice: TypeAlias = str | int

_NAMES_LISTED = 12


def split_columns(
    names: Sequence[str], features: Sequence[Choice], label: Sequence[Choice], *, labelled: bool = True
) -> tuple[list[int], list[int]]:
    """The input columns and the target columns, from 0. Unless it is `labelled`, the targets are in another file.

    A column that is named like a target becomes an input only if `features` asks for it.
    """
    inputs, targets = choose_columns(names, features), choose_columns(names, label)
    if shared := set(inputs) & set(targets):
        raise InputError(f"column {min(shared) + 1} is chosen by both --features and --label; choose it once")
    suspects = [column for column in target_columns(names) if column not in inputs + targets]
    if labelled and not label and suspects:
        if len(suspects) > 1 and (not features or names[suspects[0]].lower() == names[suspects[1]].lower()):
            raise InputError(
                f"{' and '.join(_described(names, column) for column in suspects[:2])} could each be the target; "
                "choose the targets with --label, and if another of them is left over, the inputs with --features"
            )
        targets = [suspects.pop(0)]
    if suspects and not features:
        raise InputError(
            f"{_described(names, suspects[0])} is named like a target, but would be fed in as an input; "
            "choose the inputs with --features, or rename it"
        )
    inputs = inputs or sorted(set(range(len(names))) - set(targets))
    if not inputs:
        raise InputError("it has no column left for the inputs; add them, or choose fewer with --label")
    return inputs, targets


def target_columns(names: Sequence[str]) -> list[int]:
    """The columns that are named like targets, the preferred ones first."""
    lower = [name.lower() for name in names]
    wanted = TARGET_NAMES[:1] if "z" in lower else TARGET_NAMES  # beside z, y is a coordinate
    return [column for each in wanted for column, name in enumerate(lower) if name == each]


def choose_columns(names: Sequence[str], choices: Sequence[Choice]) -> list[int]:
    """The columns, from 0, that are chosen by name, by number from 1, as `first` or `last`, or as a range `a..b`.

    Example:
        >>> choose_columns(["a", "b", "c", "d"], ["last", "a..2"])
        [3, 0, 1]
    """
    columns = [column for choice in choices for column in _chosen(names, choice)]
    if len(set(columns)) < len(columns):
        twice = next(column for column in columns if columns.count(column) > 1)
        raise InputError(f"{_described(names, twice)} is chosen twice; choose it once")
    return columns


def _chosen(names: Sequence[str], choice: Choice) -> list[int]:
    text = str(choice).strip()
    if isinstance(choice, str) and text:
        for spelt in (str, str.lower):
            if named := [column for column, name in enumerate(names) if spelt(name) == spelt(text)]:
                return named
    if ".." in text:
        start, stop = (_chosen(names, end) for end in text.split("..", 1))
        if start[0] > stop[-1]:
            raise InputError(f"the range {text!r} runs backwards; put its first column first")
        return list(range(start[0], stop[-1] + 1))
    number = int(text) if re.fullmatch(r"[0-9]{1,12}", text) else {"first": 1, "last": len(names)}.get(text, 0)
    if 1 <= number <= len(names):
        return [number - 1]
    listed = f", or one of {', '.join(map(repr, names[:_NAMES_LISTED]))}{', ...' * (len(names) > _NAMES_LISTED)}"
    raise InputError(
        f"it has no column {choice!r}; give a number from 1 to {len(names)}, 'first' or 'last'{listed * any(names)}"
    )


def _described(names: Sequence[str], column: int) -> str:
    return f"column {column + 1}" + f" ({names[column]!r})" * bool(names[column])
