"""Bounds as people read them. They are rounded outward, so that what is printed is a bound too."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from hwfault.reliability.units import TIME
from hwfault.reports.precision import short


def outward(value: float, digits: int, *, up: bool = True) -> float:
    """To so many significant digits, after float64's own error is rounded away.

    Example:
        >>> outward(16.63, 3), outward(16.67, 3, up=False), outward(0.1 + 0.2, 3)
        (16.7, 16.6, 0.3)
    """
    return float(Context(digits, ROUND_CEILING if up else ROUND_FLOOR).create_decimal(f"{value:.13g}"))


def spell_amount(figure: str, value: float, digits: int = 3) -> str:
    """A value of "fit" or "wrong_share" with its unit, as a mission file has them."""
    if figure == "fit":
        return f"{value:,.{max(digits, 9) if value >= 1000 else digits}g} FIT"
    unit, size = ("%", 1e-2) if value >= 1e-3 else (" ppm", 1e-6) if value >= 1e-6 else (" ppb", 1e-9)
    return f"{value / size:.{digits}g}{unit}"


def spell_time(hours: float, at_least: bool = False) -> str:
    """In the largest unit of which it has two."""
    units = "years", "days", "h", "min", "s", "ms", "us"
    unit = next((each for each in units if hours >= 2 * TIME.units[each]), "ns")
    count = hours / TIME.units[unit]
    return f"{short(outward(count, 3, up=False) if at_least else count)} {unit}"
