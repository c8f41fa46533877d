"""What commands show: results on standard output, progress and warnings on standard error."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from hwfault.reports.terminal import overflow_warning

_SECONDS_BETWEEN_LOG_LINES = 5
_WIDTH_OF_LOGS = 200


def show(summary: Mapping[str, Any], report: Iterable[RenderableType], *, as_json: bool) -> None:
    """Prints a command's result, and in either form, any overflow."""
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        console = Console(width=None if sys.stdout.isatty() else _WIDTH_OF_LOGS)
        for each in report:
            console.print(each)
    if warning := overflow_warning(summary):
        print(f"warning: {warning}", file=sys.stderr)


@contextmanager
def progress_display(unit: str, activity: str = "Trying faults") -> Iterator[Callable[[int, int], None]]:
    """A progress callback: a bar on a terminal, and a line every few seconds in a log."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Loading kernels (a first run compiles them)", total=None)
        last_line = time.monotonic()

        def update(done: int, total: int) -> None:
            nonlocal last_line
            bar.update(task, description=activity, completed=done, total=total)
            if not console.is_terminal and (done == total or time.monotonic() - last_line > _SECONDS_BETWEEN_LOG_LINES):
                last_line = time.monotonic()
                print(f"{100 * done // total}% of {total:,} {unit} done", file=sys.stderr)

        yield update
