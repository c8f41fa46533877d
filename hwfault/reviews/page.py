"""The review as one HTML file, which needs no network and no script."""

import operator
import shlex
from typing import Any

import jinja2

from hwfault.reports.names import shortened
from hwfault.reports.precision import short
from hwfault.reports.review import score_name
from hwfault.reports.terminal import percent
from hwfault.results.review import Review
from hwfault.reviews import plots
from hwfault.reviews.amounts import outward, spell_amount, spell_time

_LETTER_IN_EM = 74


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
        "shortened": shortened,
        "outward": outward,
        "short": short,
        "count": "{:,}".format,
        "time": spell_time,
        "shell": shlex.join,
    }
    environment.tests["has"] = operator.contains
    environment.globals |= {"plots": plots, "amount": spell_amount, "score_name": score_name}
    return environment.get_template("review.html").render(review.summary(), results=review.designs, **_page_one(review))


def _page_one(review: Review) -> dict[str, Any]:
    """The size of print that keeps it to one sheet. Of many designs it leaves out the estimates and intervals."""
    crowded = len(review.designs) > 3
    # Heights in em, as templates/review.css sets them
    row, alert, design = (1.8, 2.6, 11) if crowded else (3.1, 3.8, 12)
    height = 34.0 + 3 * any(each.protection and each.protection.raises for each in review.designs)
    for each in review.designs:
        rates = 0 if each.protection is None else 1 + bool(each.protection.after)
        concerns = each.fault_free["concerns"] + each.fault_free["defects"]
        alerts = bool(concerns) + len(concerns) // 3 + bool(each.rates and each.rates.warnings)
        height += design + row * (1 + rates) + alert * alerts
    return {"crowded": crowded, "fit": round(min(_LETTER_IN_EM / height, 1.05), 3)}
