"""The review as one HTML file, which needs no network and no script."""

import operator
import shlex

import jinja2

from hwfault.reliability.units import TIME
from hwfault.reports.precision import short
from hwfault.reports.terminal import percent
from hwfault.results.review import Review
from hwfault.reviews import plots
from hwfault.reviews.verdict import spell_amount


def render(review: Review) -> str:
    """Every value is escaped, so that names from users' files stay text."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hwfault.reviews"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "short": short,
        "count": "{:,}".format,
        "time": _time,
        "shell": shlex.join,
    }
    environment.tests["has"] = operator.contains
    environment.globals |= {"plots": plots, "amount": spell_amount}
    return environment.get_template("review.html").render(review.summary(), results=review.designs)


def _time(hours: float) -> str:
    unit = next((each for each in ("years", "days", "h", "min", "s", "ms", "us") if hours >= TIME.units[each]), "ns")
    return f"{short(hours / TIME.units[unit])} {unit}"
