"""What happens when Python calls a kernel that is not loaded. It rests on Numba's private parts."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from varsel.compiled import uncompiled

_SMALL = 500_000  # cells in all of a call's arrays
# Seconds, which come to a little less than compiling takes.
_LEAST_PATIENCE, _PATIENCE_PER_LINE = 1.5, 0.015
_TALLY = 0.05  # seconds of that between writes to the disk


class _Clock:
    """Seconds, not counting the waits for machine code, so that those use up no time limit."""

    _waits: tuple[float, float | None] = (0.0, None)  # their sum, and when the present one began

    def __call__(self) -> float:
        waited, since = self._waits
        return (since or time.monotonic()) - waited

    @contextmanager
    def stopped(self) -> Iterator[None]:
        with global_compiler_lock:
            waited, since = self._waits = self._waits[0], time.monotonic()
            try:
                yield
            finally:
                self._waits = waited + time.monotonic() - since, None


clock = _Clock()


class Kernel(CPUDispatcher):
    """Runs as Python on small arrays, until the time spent so says that compiling would pay."""

    types: tuple[Any, ...] | None = None
    """If set, the kernel is compiled once for these, and not for each layout of its arguments."""
    patient = not os.environ.get("VARSEL_COMPILE")
    """If false, every kernel is compiled at its first call."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options)
        self._index: Path | None = None
        self._written = np.inf  # the patience that this process last wrote down
        with suppress(RuntimeError):  # with no writable cache folder, every process starts afresh
            self._cache = _Cache(function)
            self._index = self._cache.index

    def _compile_for_args(self, *arguments: Any) -> Callable[..., Any]:
        """Numba calls this when no machine code fits, and then calls what it returns."""
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            return partial(uncompiled.run, self)
        small = self.patient and sum(array.size for array in _arrays(arguments)) <= _SMALL
        if small and not (self._index and self._index.exists()):
            return self._try_uncompiled
        return self._machine_code(arguments)

    def _machine_code(self, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        if self._index is None:  # otherwise the cache says so, when it has nothing to load
            _explain_the_wait()
        with clock.stopped():
            if self.types is None:
                return super()._compile_for_args(*arguments)  # type: ignore[misc]
            if not self.overloads:
                self.compile(self.types)
                self.disable_compile()
            return self.get_overload(self.types)

    def _try_uncompiled(self, *arguments: Any) -> Any:
        """A call that outlasts the kernel's patience is undone, and made again in machine code."""
        with clock.stopped():
            if self._patience > 0 and not self.overloads:
                saved = [(a, a.copy()) for a in _arrays(arguments) if a.flags.writeable]
                start = time.thread_time()
                try:
                    return uncompiled.run(self, *arguments, seconds=self._patience)
                except Exception:  # time is up, or Python refuses what machine code allows: 1 / 0
                    for array, before in saved:
                        np.copyto(array, before, where=array != before)
                finally:
                    self._spend(time.thread_time() - start)
        return self._machine_code(arguments)(*arguments)

    @cached_property
    def _patience(self) -> float:
        """The seconds left for running uncompiled. Earlier processes have used some of them."""
        if self._index:
            with suppress(OSError, ValueError):
                return float(self._index.with_suffix(".patience").read_bytes())
        return _LEAST_PATIENCE + _PATIENCE_PER_LINE * uncompiled.lines(self)

    def _spend(self, seconds: float) -> None:
        self._patience -= seconds
        if self._index and self._written - self._patience > _TALLY:
            self._written = self._patience
            with suppress(OSError):
                self._index.with_suffix(".patience").write_bytes(b"%f" % self._patience)


def expect_much_work() -> None:
    """Compile each kernel at its next call, since running it uncompiled would only delay that."""
    Kernel.patient = False


def _arrays(value: Any) -> list[np.ndarray]:
    if isinstance(value, tuple):
        return [array for part in value for array in _arrays(part)]
    return [value] if isinstance(value, np.ndarray) else []


class _Cache(FunctionCache):
    """A cache whose damaged files are made again, and whose failed writes are given up."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own first imports all that compiling could need, a sixth of a short command.
        rtsys.initialize(target_context)
        with suppress(Exception):  # unpickling a damaged file can raise anything
            if loaded := self._load_overload(sig, target_context):
                return loaded
        _explain_the_wait()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        for _ in range(2):  # a damaged index is in the way of the first try
            with suppress(Exception):
                self._save_overload(sig, data)
                break
            with suppress(OSError):
                self.index.unlink()

    @property
    def index(self) -> Path:
        return Path(self._cache_file._index_path)


@cache
def _explain_the_wait() -> None:
    logging.getLogger("varsel").warning("Compiling for this machine, on first use only...")
