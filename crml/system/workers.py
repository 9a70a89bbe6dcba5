"""Running tasks on all cores, under a progress bar."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from tqdm import tqdm

from crml.errors import whole_number

Result = TypeVar("Result")


def check_jobs(jobs: int | None) -> int:
    """Return the number of threads: by default, or for -1, one for each core."""
    if jobs not in (None, -1):
        return whole_number(jobs, "jobs", 1, 1024)
    import joblib  # Unlike the standard library, it counts only the cores that a container may use.

    return joblib.cpu_count()


@contextlib.contextmanager
def in_parallel(
    function: Callable[..., Result], tasks: Iterable[tuple[Any, ...]], jobs: int, stopped: threading.Event | None = None
) -> Iterator[Iterator[Result]]:
    """Give `function(*task)` for each task, in order, from threads: the kernels, FFTs and writes all release the GIL.

    No task outlives the block. On an error or an interrupt, `stopped` is set, for running tasks to end early.
    """
    pool = ThreadPoolExecutor(jobs)
    try:
        yield pool.map(lambda task: function(*task), tasks)
    finally:
        if stopped is not None:
            stopped.set()
        pool.shutdown(cancel_futures=True)


def progress_bar(total: int, done: int, *, shown: bool, unit: str = "entries") -> tqdm:
    """A bar on standard error. Where that is a log file, it is drawn seldom."""
    interval = 0.1 if sys.stderr.isatty() else 10
    return tqdm(total=total, initial=done, unit=f" {unit}", unit_scale=True, mininterval=interval, disable=not shown)
