"""Checks of the values of options."""

from collections.abc import Collection
from numbers import Integral

from varsel.errors import InputError


def whole(name: str, value: object, least: int) -> int:
    """The value of an option that has to be given."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"`{name}` must be a whole number of {least} or more, not {value!r}.")
    return int(value)


def is_word(option: object, word: str) -> bool:
    return isinstance(option, str) and option.strip().casefold() == word


def as_spelt(name: str, known: Collection[str]) -> str:
    """The known name that differs only in letter case, if just one does. Otherwise the name."""
    if name in known:
        return name
    alike = [other for other in known if other.casefold() == str(name).casefold()]
    return alike[0] if len(alike) == 1 else name
