"""What happens when Python calls a kernel that is not loaded. It rests on Numba's private parts."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from varsel.compiled import uncompiled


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
    types: tuple[Any, ...] | None = None
    """If set, the kernel is compiled once for these, and not for each layout of its arguments."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options)
        with suppress(RuntimeError):  # with no writable cache folder, every process compiles
            self._cache = _Cache(function)

    def _compile_for_args(self, *arguments: Any) -> Callable[..., Any]:
        """Numba calls this when no machine code fits, and then calls what it returns."""
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            return partial(uncompiled.run, self)
        with clock.stopped():
            if self.types is None:
                return super()._compile_for_args(*arguments)  # type: ignore[misc]
            if not self.overloads:
                self.compile(self.types)
                self.disable_compile()
            return self.get_overload(self.types)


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
                return self._save_overload(sig, data)
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()


@cache
def _explain_the_wait() -> None:
    logging.getLogger("varsel").warning("Compiling for this machine, on first use only...")
