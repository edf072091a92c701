"""How kernels are compiled: the `kernel`, `step` and `inlined` decorators."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba.core.registry import CPUDispatcher
from numba.extending import is_jitted

from varsel.compiled.dispatch import Kernel, clock, expect_much_work
from varsel.compiled.linking import StepCompiler

__all__ = ["clock", "expect_much_work", "inlined", "kernel", "step"]

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, but infinities and NaNs keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile an entry point that Python calls, and keep its machine code on disk."""
    # Numba names the cache after the function, and does not notice edits to other files.
    function.__qualname__ += "_" + _fingerprint(function.__module__)
    return cast(Function, Kernel(function, dict(_OPTIONS)))


def step(function: Function) -> Function:
    """Compile a function that only kernels call.

    It cannot allocate or return an array, and in exchange counts no references, which would
    cost more than a short step does.
    """
    options = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True}
    return cast(
        Function, CPUDispatcher(function, targetoptions=options, pipeline_class=StepCompiler)
    )


def inlined(function: Function) -> Function:
    """A few lines that Numba pastes into each step that calls them."""
    return cast(Function, CPUDispatcher(function, targetoptions=_OPTIONS | {"inline": "always"}))


@cache
def _fingerprint(name: str) -> str:
    """A digest of a module's source, and that of the options, lanes and steps that it uses."""
    module = sys.modules[name]
    sources = [Path(module.__file__ or ""), Path(__file__), Path(__file__).with_name("lanes.py")]
    callees = {value.__module__ for value in vars(module).values() if is_jitted(value)}
    parts = [source.read_bytes() for source in sources]
    parts += [_fingerprint(callee).encode() for callee in sorted(callees - {name})]
    return hashlib.sha256(b"".join(parts)).hexdigest()[:10]
