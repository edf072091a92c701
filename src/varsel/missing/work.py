"""Imputations do not depend on each other, so those of a large table share the cores."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from threading import current_thread, main_thread
from typing import TypeVar

from varsel.parallel import default_threads, ordered_map, single_threaded_blas
from varsel.show.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORTH_THREADS = 5e6  # rows × columns²
_CELLS_AT_ONCE = 50_000_000


def for_each(
    title: str, function: Callable[[Item], Result], items: Iterable[Item], rows: int, columns: int
) -> list[Result]:
    """The results in order, with a progress bar. Each call works on a table of this size."""
    items, results = list(items), []
    # Off the main thread this is one of many repeats, which have the other cores.
    shared = rows * columns**2 >= _WORTH_THREADS and current_thread() is main_thread()
    threads = min(default_threads(), _CELLS_AT_ONCE // (rows * columns) + 1) if shared else 1
    with single_threaded_blas() if shared else nullcontext(), progress(title, len(items)) as bar:
        for result in ordered_map(function, items, threads=threads):
            results.append(result)
            bar.update(len(results))
    return results
