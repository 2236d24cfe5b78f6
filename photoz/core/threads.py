"""The one thread pool: kernels are serial and release the GIL, and this spreads them out.

A step sets its number of threads once, with `limit_threads`, and all the work below it obeys.
"""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

LARGE_BLOCK = 30_000_000

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    """The threads to use: those asked for, else the batch job's allocation, else our cores."""
    if asked := _limit.get():
        return asked
    for variable in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NCPUS"):
        if os.environ.get(variable, "").isdigit():
            return max(1, int(os.environ[variable]))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def limit_threads(threads: int | None) -> Iterator[None]:
    """Use so many threads within a block, and none of BLAS's own. None changes nothing."""
    token = _limit.set(threads or _limit.get())
    try:
        with threadpool_limits(1) if threads else nullcontext():
            yield
    finally:
        _limit.reset(token)


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """Like `map`, on threads, reading only a little ahead so that memory stays flat.

    A call from within one of those threads starts no more of them.

    Args:
        function: What to do to each item. It gains from threads only while it releases the GIL.
        items: They are drawn on the calling thread, at most twice as many ahead as there are
            threads.

    Yields:
        The results, in the items' order. An error in one is raised when its turn comes.
    """
    threads = thread_count()
    # Once glibc has freed a block this large it keeps freed memory, where it would otherwise hand
    # each item's arrays back to the system and fault them in again: a tenth of the time.
    bytes(LARGE_BLOCK)
    if threads == 1:
        yield from map(function, items)
        return
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads, initializer=_limit.set, initargs=(1,))
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
