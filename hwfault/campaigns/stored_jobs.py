"""Studies that are a list of independent jobs, each of which is stored as soon as it is done."""

import dataclasses
import json
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import Any

from hwfault.campaigns.experiment import Running
from hwfault.execution.pool import open_pool
from hwfault.results.folder import open_store
from hwfault.results.store import Chunk, Store

Job = tuple[int, int]  # a part of the store, and a place in it


def run_jobs(description: dict[str, Any], jobs: list[Job], work: Callable[[Job], Any], running: Running) -> Store:
    """Runs the jobs that the output folder does not hold yet. Their results are JSON values."""
    store = open_store(description, running.output, overwrite=running.overwrite)
    stored = {(part, chunk.start) for part in {part for part, _ in jobs} for chunk in store.chunks(part)}
    left = [job for job in jobs if job not in stored]
    with open_pool(work, running.workers, running.executor) as pool, closing(pool.finished(left)) as finished:
        for done, (job, result) in enumerate(finished, len(jobs) - len(left) + 1):
            store.add(Chunk(*job, 1, json.dumps(result).encode()))
            store.save()
            if running.progress:
                running.progress(done, len(jobs))
    return store


def take_fields(kind: type, settings: dict[str, Any]) -> dict[str, Any]:
    """Removes and returns the settings that are fields of the dataclass `kind`."""
    names: Iterable[str] = (each.name for each in dataclasses.fields(kind))
    return {name: settings.pop(name) for name in names if name in settings}
