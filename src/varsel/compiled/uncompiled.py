"""Runs a kernel's own source as Python, with what Numba gives a meaning of its own replaced."""

import math
import time
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from operator import itemgetter, setitem
from types import CellType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np
from numba.extending import is_jitted

_deadlines: ContextVar[tuple[float, float]] = ContextVar("deadlines")


def run(kernel: Any, *arguments: Any, seconds: float = math.inf) -> Any:
    """Raises `TimeoutError` at the first loop that starts after these seconds of work."""
    _deadlines.set((time.monotonic() + seconds, time.thread_time() + seconds))
    with np.errstate(all="ignore"):
        return _as_python(kernel)(*map(_argument, arguments))


def lines(kernel: Any) -> int:
    """How many lines of code a kernel and its steps have."""
    found = [kernel]
    for compiled in found:
        names, cells = _used(compiled.py_func)
        found += {value for value in (*names.values(), *cells) if is_jitted(value)} - set(found)
    return sum(len({line for *_, line in each.py_func.__code__.co_lines()}) for each in found)


def _range(*limits: int) -> range:
    wall, work = _deadlines.get()
    if time.monotonic() > wall and time.thread_time() > work:  # the first is far quicker to read
        raise TimeoutError
    return range(*limits)


def _either(beats: Callable[[Any, Any], Any], plain: Callable[..., Any]) -> Callable[..., Any]:
    """`min` or `max`, for lanes as well as numbers."""

    def choose(a: Any, b: Any, *more: Any) -> Any:
        lanes = type(a) is np.ndarray or type(b) is np.ndarray
        return np.where(beats(a, b), a, b) if lanes else plain(a, b, *more)

    return choose


_BUILTINS = {"min": _either(np.less, min), "max": _either(np.greater, max), "range": _range}
# These give infinity or NaN in a kernel, where Python's raise an error.
_MATH = {name: vars(np)[name] for name in ("exp", "expm1", "log", "log1p", "sqrt")}
_MATH["erfc"] = np.vectorize(math.erfc, [float])
_REPLACED = {id(vars(math)[name]): function for name, function in _MATH.items()}
_REPLACED[id(math)] = SimpleNamespace(**vars(math) | _MATH)


@cache
def _as_python(compiled: Any) -> Callable[..., Any]:
    source = compiled.py_func
    names, cells = _used(source)
    names = _BUILTINS | {name: _meaning(value) for name, value in names.items()}
    closure = tuple(CellType(_meaning(value)) for value in cells)
    return FunctionType(source.__code__, names, None, source.__defaults__, closure)


def _used(source: FunctionType) -> tuple[dict[str, Any], list[Any]]:
    """The globals that a function names, and what its closure holds."""
    names = source.__globals__.keys() & source.__code__.co_names
    cells = [cell.cell_contents for cell in source.__closure__ or ()]
    return {name: source.__globals__[name] for name in names}, cells


def _meaning(value: Any) -> Any:
    return _as_python(value) if is_jitted(value) else _REPLACED.get(id(value), value)


def _argument(value: Any) -> Any:
    """Numbers may be divided by zero, and a record's fields are its attributes."""
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_argument, value))
    if isinstance(value, np.ndarray) and value.dtype.names:
        return value.view((_record(value.dtype.names), value.dtype))
    return np.float64(value) if isinstance(value, float) else value


@cache
def _record(names: tuple[str, ...]) -> type:
    """As `np.record`, but many times faster, and a field may be called `size`."""

    def field(name: str) -> property:
        return property(itemgetter(name), lambda record, value: setitem(record, name, value))

    return type("Record", (np.void,), {name: field(name) for name in names})
