"""Work spread over threads, or over any `concurrent.futures` executor."""

import os
import threading
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from varsel.options.values import whole

Item = TypeVar("Item")
Result = TypeVar("Result")

_GLANCE = 0.05  # seconds

_prepare_thread: ContextVar[Callable[[], None] | None] = ContextVar("prepare", default=None)


def default_threads() -> int:
    """The number of cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_count(threads: int | None) -> int:
    """The user's `threads`, checked. None means every core."""
    return default_threads() if threads is None else whole(1).check("threads", threads)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS to one thread, here and in the threads that `ordered_map` starts from here."""
    limit = partial(ThreadpoolController().limit, limits=1, user_api="blas")
    lock, active = threading.Lock(), True

    def prepare() -> None:
        # MKL's limit is for one thread. OpenBLAS's is for all, so a late starter must not set it.
        with lock:
            if active:
                limit()

    with limit():
        token = _prepare_thread.set(prepare)
        try:
            yield
        finally:
            _prepare_thread.reset(token)
            with lock:
                active = False


def submit(executor: Executor, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Submit a job that is like no other.

    Dask takes jobs with equal arguments for one, so cancelling a job would spoil its later twin.
    """
    return executor.submit(_labelled, uuid.uuid4().hex, function, *arguments)


def _labelled(label: str, function: Callable[..., Result], *arguments: Any) -> Result:
    return function(*arguments)


def ordered_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    threads: int | None = None,
    executor: Executor | None = None,
    expired: Callable[[], bool] | None = None,
) -> Generator[Result, None, None]:
    """Yield `function(item)` in the order of the items. Closing it cancels what has not begun.

    Threads draw only two items each ahead of the reader, so the items may be a long stream. An
    executor, whose size is unknown, is handed them all, and is left running. The wait for its
    results ends once `expired()` is true, even if it has lost its workers.
    """
    threads = thread_count(threads)
    if executor is None and threads == 1:
        yield from map(function, items)
        return
    pool = executor or ThreadPoolExecutor(threads, "varsel", _prepare_thread.get())
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(submit(pool, function, item))
            if executor is None and len(pending) >= 2 * threads:
                yield pending.popleft().result()
        while pending:
            while executor and expired and not pending[0].done():
                if expired():
                    return
                with suppress(TimeoutError):
                    pending[0].result(_GLANCE)
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
        if executor is None:
            pool.shutdown(wait=False)
