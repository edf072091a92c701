"""Runs a kernel's own source as Python, with what Numba gives a meaning of its own replaced."""

import math
from collections.abc import Callable
from functools import cache
from operator import itemgetter, setitem
from types import CellType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np
from numba.extending import is_jitted


def run(kernel: Any, *arguments: Any) -> Any:
    with np.errstate(all="ignore"):
        return _as_python(kernel)(*map(_argument, arguments))


def _either(beats: Callable[[Any, Any], Any], plain: Callable[..., Any]) -> Callable[..., Any]:
    """`min` or `max`, for lanes as well as numbers."""

    def choose(a: Any, b: Any, *more: Any) -> Any:
        lanes = type(a) is np.ndarray or type(b) is np.ndarray
        return np.where(beats(a, b), a, b) if lanes else plain(a, b, *more)

    return choose


_BUILTINS = {"min": _either(np.less, min), "max": _either(np.greater, max)}
# These give infinity or NaN in a kernel, where Python's raise an error.
_MATH = {name: vars(np)[name] for name in ("exp", "expm1", "log", "log1p", "sqrt")}
_REPLACED = {id(vars(math)[name]): function for name, function in _MATH.items()}
_REPLACED[id(math)] = SimpleNamespace(**vars(math) | _MATH)


@cache
def _as_python(compiled: Any) -> Callable[..., Any]:
    source = compiled.py_func
    used = source.__globals__.keys() & source.__code__.co_names
    names = _BUILTINS | {name: _meaning(source.__globals__[name]) for name in used}
    cells = tuple(CellType(_meaning(cell.cell_contents)) for cell in source.__closure__ or ())
    return FunctionType(source.__code__, names, None, source.__defaults__, cells)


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
