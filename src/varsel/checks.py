"""Words and names, whatever their letter case."""

from collections.abc import Collection


def is_word(option: object, word: str) -> bool:
    return isinstance(option, str) and option.strip().casefold() == word


def as_spelt(name: str, known: Collection[str]) -> str:
    """The known name that differs only in letter case, if just one does. Otherwise the name."""
    if name in known:
        return name
    alike = [other for other in known if other.casefold() == str(name).casefold()]
    return alike[0] if len(alike) == 1 else name
