"""The kinds of value that options take: how each is checked, and how it is typed."""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from numbers import Integral, Real
from typing import Any, NamedTuple

from varsel.errors import InputError, unknown


class Value(NamedTuple):
    placeholder: str | None
    """What stands for it in the command's help: "" for a flag, None if only Python takes it."""
    check: Callable[[str, Any], Any] = lambda name, value: value
    """From the option's name and a value other than None to the value to keep."""
    parse: Callable[[str, list[str]], Any] = lambda name, typed: typed[0]
    """From the option's name and the words typed for it to a value."""
    repeats: bool = False
    """Whether the option may be typed several times."""
    spaced: bool = False
    """Whether it takes every word up to the next option."""


def numeric(wanted: str, accepts: Callable[[Any], bool], placeholder: str = "NUMBER") -> Value:
    """A number that passes a test, which `wanted` puts in words."""

    def check(name: str, value: Any) -> Any:
        if not (isinstance(value, Real) and accepts(value)):
            raise InputError(f"`{name}` must be {wanted}, not {value!r}.")
        return int(value) if isinstance(value, Integral) else value

    return Value(placeholder, check, as_number)


def whole(least: int = 0, most: float = math.inf) -> Value:
    span = f"of {least} or more" if most == math.inf else f"from {least} to {most:,}"
    return numeric(
        f"a whole number {span}", lambda n: isinstance(n, Integral) and least <= int(n) <= most, "N"
    )


def number(least: float = 0, most: float = math.inf, placeholder: str = "NUMBER") -> Value:
    span = f"of {least} or more" if most == math.inf else f"from {least} to {most}"
    return numeric(f"a number {span}", lambda x: least <= x <= most, placeholder)


def one_of(*words: str) -> Value:
    def check(name: str, value: Any) -> str:
        if value not in words:
            raise unknown(f"`{name}`", value, words)
        return value

    return Value("WORD", check)


def as_names(names: Any) -> tuple[str, ...]:
    """One name, several or none, as a tuple."""
    if isinstance(names, Iterable) and not isinstance(names, str):
        return tuple(map(str, names))
    return () if names is None else (str(names),)


def split_names(*typed: str) -> list[str]:
    """Commas separate names, except inside brackets or backticks, or with no name among them."""
    names: list[str] = []
    for text in typed:
        pieces = [_unquoted(piece) for piece in _split(text, ",") if piece.strip()]
        names += pieces if pieces or not text else [text]
    return names


def split_pair(name: str, text: str, form: str) -> tuple[str, str]:
    """NAME=VALUE, split at its first equals sign outside brackets and backticks."""
    key, *rest = _split(text, "=")
    if not rest:
        raise InputError(f"`{name}` takes the form {form}, not {text!r}.")
    return _unquoted(key), "=".join(rest).strip()


def _named_lists(name: str, typed: list[str]) -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {}
    for key, names in (split_pair(name, text, "A=B,C") for text in typed):
        lists.setdefault(key, []).extend(split_names(names))
    return lists


def _split(text: str, mark: str) -> list[str]:
    pieces: list[str] = []
    for piece in text.split(mark):
        if pieces and (pieces[-1].count("`") % 2 or pieces[-1].count("(") > pieces[-1].count(")")):
            pieces[-1] += mark + piece
        else:
            pieces.append(piece)
    return pieces


def _unquoted(name: str) -> str:
    return re.sub("^`([^`]+)`$", r"\1", name.strip())


def as_number(name: str, typed: list[str]) -> float | str | None:
    """A word that is no number stays as it is, for the check to refuse."""
    for kind in int, float:
        with suppress(ValueError):
            return kind(typed[0])
    return None if typed[0].casefold() == "none" else typed[0]


def _folds(name: str, value: Any) -> Any:
    """Folds of the user's own are checked against the table, once there is one."""
    return whole(2).check(name, value) if isinstance(value, Real) else value


PYTHON_ONLY = Value(None)
FLAG = Value("")
WORD = Value("WORD")
FILE = Value("FILE")
COLUMN = Value("COLUMN")
CRITERION = Value("CRITERION")
FOLDS = Value("N|COLUMN", _folds, as_number)
SECONDS = number(placeholder="SECONDS")
POSITIVE = numeric("a positive number", lambda x: 0 < x < math.inf)
SHARE = numeric("a share between 0 and 1", lambda x: 0 < x < 1, "SHARE")
NAMES = Value(
    "NAME",
    check=lambda name, value: as_names(value),
    parse=lambda name, typed: split_names(*typed),
    repeats=True,
    spaced=True,
)
WORDS = Value("WORD", NAMES.check, lambda name, typed: typed, repeats=True)
LISTS = Value("A,B", parse=lambda name, typed: list(map(split_names, typed)), repeats=True)
NAMED_LISTS = Value("A=B,C", parse=_named_lists, repeats=True)
