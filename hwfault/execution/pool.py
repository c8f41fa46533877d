"""Runs jobs through a `concurrent.futures` executor. Jobs are short or give up, so Ctrl-C is answered at once."""

import itertools
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from fpga_models.errors import InputError, whole_number
from fpga_models.faults.abandon import watch

Job = TypeVar("Job")

_SECONDS_BETWEEN_CHECKS = 5


@dataclass(frozen=True)
class Pool:
    """Somewhere to send jobs. `check` raises if they can no longer finish."""

    submit: Callable[[Any], Future[Any]]
    width: int
    check: Callable[[], None] = lambda: None

    def finished(self, jobs: Iterable[Job]) -> Generator[tuple[Job, Any], None, None]:
        """Yields each job with its result. Only a few exist at a time, so memory does not grow with them."""
        waiting = iter(jobs)
        running = {self.submit(job): job for job in itertools.islice(waiting, 2 * self.width)}
        try:
            while running:
                done = wait(running, _SECONDS_BETWEEN_CHECKS, FIRST_COMPLETED).done
                if not done:
                    self.check()
                for future in done:
                    finished = running.pop(future), future.result()
                    running |= {self.submit(job): job for job in itertools.islice(waiting, 1)}
                    yield finished
        finally:
            for future in running:
                future.cancel()


def check_workers(workers: int | None) -> None:
    """Refuses a number of threads that cannot be meant."""
    if workers is not None:
        whole_number("workers", workers, least=1, most=1024)


@contextmanager
def open_pool(work: Callable[[Any], Any], workers: int | None, executor: Any) -> Iterator[Pool]:
    """A pool whose jobs are the arguments of `work`: on threads, or on an `Executor`, a Dask client or its address."""
    check_workers(workers)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    width = workers or cores
    if executor is None:
        abandoned = threading.Event()
        with ThreadPoolExecutor(width, initializer=watch, initargs=(abandoned,)) as threads:
            try:
                yield Pool(lambda job: threads.submit(work, job), width)
            finally:
                abandoned.set()
    elif isinstance(executor, Executor):
        yield Pool(lambda job: executor.submit(work, job), width)
    elif workers is not None:
        raise InputError("a Dask cluster has workers of its own; give either workers or a scheduler")
    else:
        try:
            from hwfault.execution.cluster import cluster_pool
        except ImportError:
            raise InputError("a scheduler needs Dask; install hwfault's extra, as in: pip install '.[dask]'") from None
        with cluster_pool(work, executor) as pool:
            yield pool
