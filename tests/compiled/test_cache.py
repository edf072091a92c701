import errno
import importlib.util
import sys

import numba
import numpy as np
import pytest
from numba.core.caching import IndexDataCacheFile

from varsel.compiled import clock, dispatch

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")

SOURCE = """
from varsel.compiled import kernel

@kernel
def double(x):
    return 2 * x

@kernel
def count(tally, times):
    for _ in range(times):
        for i in range(len(tally)):
            tally[i] += 1
    return 1.0 / len(tally)
"""


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Gives one kernel anew at each call, as a new process would find it."""
    source = tmp_path / "doubling.py"
    source.write_text(SOURCE)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "", raising=False)

    def load(name="double"):
        spec = importlib.util.spec_from_file_location("doubling", source)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "doubling", module)
        spec.loader.exec_module(module)
        return vars(module)[name]

    return load


def comes_from_disk(kernel):
    assert kernel(4) == 8
    return bool(kernel.stats.cache_hits)


@pytest.mark.parametrize("kept", [0, 0.1, 0.9])
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_truncated_file_is_made_again(fresh, tmp_path, pattern, kept):
    assert not comes_from_disk(fresh())
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert not comes_from_disk(fresh())
    assert comes_from_disk(fresh())


def test_a_full_disk_leaves_no_index_of_code_that_was_not_written(fresh, tmp_path, monkeypatch):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert fresh()(0.25) == 0.5  # leaves code for another type under the name that is used next
    next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_save_data", fail)
        assert not comes_from_disk(fresh())
    assert not comes_from_disk(fresh())
    assert comes_from_disk(fresh())


def test_the_clock_stands_still_while_a_kernel_compiles(fresh, monkeypatch):
    readings = []
    monkeypatch.setattr(IndexDataCacheFile, "load", lambda *_: readings.append(clock()))
    monkeypatch.setattr(IndexDataCacheFile, "save", lambda *_: readings.append(clock()))
    fresh()(1)
    assert readings[0] == readings[1] < clock()


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(dispatch.Kernel, "patient", True)
    monkeypatch.setattr(dispatch, "_LEAST_PATIENCE", 0.0)


def test_small_calls_are_not_compiled_until_all_processes_have_spent_enough(fresh, patient):
    tally, processes = np.zeros(10), 0
    count = fresh("count")
    while not count.signatures and processes < 1000:
        (count := fresh("count"))(tally, 1000)
        processes += 1
    assert 2 < processes < 1000
    assert (tally == 1000 * processes).all()
    (count := fresh("count"))(tally, 1)
    assert count.stats.cache_hits


@pytest.mark.parametrize(("size", "times"), [(3, 10**7), (10**6, 1), (0, 1)])
def test_a_call_that_is_long_or_large_or_fails_has_one_effect(fresh, patient, size, times):
    tally, count = np.zeros(size), fresh("count")
    assert count(tally, times) == (1 / size if size else np.inf)
    assert count.signatures
    assert (tally == times).all()
