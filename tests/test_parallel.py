import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count, islice
from types import SimpleNamespace

import pytest

from varsel import InputError, parallel
from varsel.parallel import default_threads, ordered_map, thread_count


def test_results_keep_their_order_when_later_items_finish_first():
    second_done = threading.Event()

    def work(item):
        second_done.set() if item else second_done.wait(30)
        return item

    assert list(ordered_map(work, range(9), threads=2)) == list(range(9))


def test_threads_draw_few_items_ahead():
    items = count()
    assert list(islice(ordered_map(str, items, threads=2), 3)) == ["0", "1", "2"]
    assert next(items) <= 7


def test_an_error_arrives_and_the_executor_stays_open():
    with ThreadPoolExecutor(1) as executor:
        with pytest.raises(ZeroDivisionError):
            list(ordered_map(lambda item: 1 / item, [1, 0, 2], executor=executor))
        assert executor.submit(abs, -1).result() == 1


def test_the_default_respects_affinity(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 5, 6}, raising=False)
    assert default_threads() == thread_count(None) == 3
    with pytest.raises(InputError, match="`threads`"):
        thread_count(1.5)


@pytest.mark.parametrize("store", [threading.local, SimpleNamespace], ids=["MKL", "OpenBLAS"])
def test_blas_is_limited_in_every_worker_and_then_released(store, monkeypatch):
    setting = store()

    def blas_threads(_=None):
        return vars(setting).get("threads", 8)

    def limit(limits, user_api):
        undo = ExitStack()
        undo.callback(setattr, setting, "threads", blas_threads())
        setting.threads = limits
        return undo

    monkeypatch.setattr(parallel, "ThreadpoolController", lambda: SimpleNamespace(limit=limit))
    with parallel.single_threaded_blas():
        assert {blas_threads(), *ordered_map(blas_threads, range(20), threads=3)} == {1}
    assert {blas_threads(), *ordered_map(blas_threads, range(20), threads=3)} == {8}


def test_the_wait_for_an_executor_ends_when_time_is_up():
    release, asked = threading.Event(), count()
    with ThreadPoolExecutor(1) as executor:
        results = ordered_map(
            release.wait, [0, 60, 60], executor=executor, expired=lambda: next(asked) > 5
        )
        assert list(results) == [False]
        release.set()
