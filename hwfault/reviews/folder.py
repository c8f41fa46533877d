"""A review's folder. Its files never take the place of another review's, or of the user's own."""

import json
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fpga_models.errors import InputError
from hwfault.exporters.model import save
from hwfault.reports.export import write_csv
from hwfault.reports.review import review_rows
from hwfault.reports.summary import header
from hwfault.results.folder import staging
from hwfault.results.review import Review

PAGE, EVIDENCE = "review.html", "evidence"
_MARK = "review-key.json"
_OURS = re.compile(r"review\.(html|json|csv)|hardened(-\d+)?\.hwf|evidence")


def claim(folder: Path, key: str, sources: Iterable[Path], *, overwrite: bool) -> None:
    """Makes sure that `folder` holds no review but `key`. With `overwrite`, removes one, but never its `sources`."""
    with staging(folder):
        present, mark = (
            sorted(each for each in folder.iterdir() if _OURS.fullmatch(each.name)),
            folder / EVIDENCE / _MARK,
        )
        for source in sources:
            if any(source.resolve().is_relative_to(each) for each in present):
                raise InputError(f"the review would replace {source}, which it reads; choose another folder")
        if (folder / EVIDENCE).exists() and not mark.exists() and any((folder / EVIDENCE).iterdir()):
            raise InputError(f"{folder / EVIDENCE} is not from a review; move it away, or choose another folder")
        with suppress(OSError, ValueError, LookupError, TypeError):
            if not overwrite and json.loads(mark.read_bytes())["key"] == key:
                return
        if present and not overwrite:
            raise InputError(
                f"{folder} holds {', '.join(each.name for each in present)}, not from this review; "
                "choose another folder, or replace them with --overwrite (overwrite=True)"
            )
        for each in present:
            shutil.rmtree(each) if each.name == EVIDENCE else each.unlink()
    with staging(mark.parent) as scratch:
        (scratch / _MARK).write_text(json.dumps(header() | {"key": key}))


def write(review: Review, folder: Path) -> None:
    """Writes the page, the JSON, the CSV, and each plan's hardened model."""
    summary, page = review.summary(), review.html()
    with staging(folder) as scratch:
        for design in review.designs:
            if design.protection and design.hardened_file:
                save(design.protection.model, scratch / design.hardened_file)
        (scratch / "review.json").write_text(json.dumps(summary, indent=2) + "\n")
        write_csv(scratch / "review.csv", review_rows(summary))
        (scratch / PAGE).write_text(page, "utf-8", errors="replace")
