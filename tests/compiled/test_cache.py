import errno
import importlib.util
import sys

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from varsel.compiled import clock

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Gives one kernel anew at each call, as a new process would find it."""
    source = tmp_path / "doubling.py"
    source.write_text("from varsel.compiled import kernel\n@kernel\ndef double(x): return 2 * x")
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "", raising=False)

    def load():
        spec = importlib.util.spec_from_file_location("doubling", source)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "doubling", module)
        spec.loader.exec_module(module)
        return module.double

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
