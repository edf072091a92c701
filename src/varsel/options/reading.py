"""How a file is read."""

import io
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from varsel.errors import InputError
from varsel.options import Record, option
from varsel.options.values import FLAG, NAMES, WORD, WORDS, Value, one_of


def _check_encoding(name: str, encoding: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError:
        raise InputError(
            f"Unknown `{name}` {encoding!r}. Try utf-8, cp1252, utf-16 or cp949."
        ) from None
    return encoding


@dataclass(frozen=True, kw_only=True)
class ReadingOptions(Record):
    title = "Reading the file"

    sheet: str | int | None = option(
        None, WORD, "A workbook's sheet, by name or by number from 1. By default, the first table."
    )
    encoding: str | None = option(
        None,
        Value("NAME", _check_encoding),
        "Such as cp1252. By default UTF-8, or what a Stata, SAS or SPSS file says of itself.",
    )
    decimal: str | None = option(
        None, one_of(".", ","), 'The decimal mark, "." or ",", where the file leaves it in doubt.'
    )
    missing: Collection[str] = option((), WORDS, "More spellings of a missing value, such as -999.")
    header: bool = option(
        True, FLAG, "`header=False` says that no line names the columns, and numbers them."
    )
    names: Sequence[str] = option((), NAMES, "The names of the columns of a file with no header.")


@dataclass(frozen=True, kw_only=True)
class ReadOptions(ReadingOptions):
    """The options of `read`, which has no model to tell it about the columns."""

    categorical: Collection[str] = option(
        (), NAMES, "Columns of labels, which may mix numbers and words, in any letter case."
    )
    columns: Collection[str] | None = option(
        None, NAMES, "Keep only these columns, of those that the file has."
    )
