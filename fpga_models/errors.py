"""The one exception that means "the input is at fault, not the program"."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """A model, format, data set or setting cannot be used. The message gives the cause and the remedy."""


@contextmanager
def blame(subject: str) -> Iterator[None]:
    """Puts `subject` (a file, a layer) in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None


def whole_number(name: str, value: object, *, least: int, most: int | None = None) -> int:
    """Returns `value` as an int, or refuses it by `name`."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if least <= number and (most is None or number <= most):
            return number
    allowed = f"of at least {least}" if most is None else f"from {least} to {most}"
    raise InputError(f"{name} must be a whole number {allowed}, not {value!r}")


def real_number(name: str, value: object, *, least: float, most: float = math.inf) -> float:
    """Returns `value` as a finite float, or refuses it by `name`."""
    if (
        isinstance(value, Real)
        and not isinstance(value, bool)
        and math.isfinite(value)
        and least <= float(value) <= most
    ):
        return float(value)
    allowed = f"a finite number of at least {least:g}" if most == math.inf else f"a number from {least:g} to {most:g}"
    raise InputError(f"{name} must be {allowed}, not {value!r}")


def one_of(name: str, value: Any, choices: Iterable[Any]) -> Any:
    """Returns `value`, or refuses it by `name` unless it is among `choices`."""
    if value not in (listed := list(choices)):
        raise InputError(f"{name} must be one of {', '.join(map(repr, listed))}, not {value!r}")
    return value


def one_or_more(values: Any) -> list[Any]:
    """A setting that takes one value or several, as a list. Text is one value."""
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
