"""The grammar of one cell, in a file or a frame: missing values, numbers and words.

Numbers are read as people write them: 1,234.5  1.234,5  1 234,5  (12)  12-  $12  12 kg.
"""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable
from decimal import Decimal
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

NO_VALUE = frozenset({"", "NaN", "nan", "<NA>", "#N/A"})
"""Programs write these for a missing value, and nobody names a level so."""

NO_NUMBER = NO_VALUE | {
    *("NA", "na", "N/A", "n/a", "N.A.", "n.a.", "NAN", "-nan", "NULL", "null", "\\N", ".", "?"),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
}
"""Missing values among numbers. "None" and "-" are not here, since they may mean zero."""

_CURRENCY = "$€£¥₩₹"
_UNIT = r"(?!\w*\d\d)°?[^\W\d_][\w/]{0,9}"  # m2 is a unit, and T000000 is not
_PARTS = re.compile(
    rf"(?P<before>[-+(]?)(?P<currency>(?:[A-Z]{{0,2}}[{_CURRENCY}] ?)?)(?P<sign>[-+(]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?)(?P<exponent>(?:[eE][-+]?[0-9]+)?)"
    rf"(?P<after>[-)]?)(?P<unit>(?: ?(?:[%‰{_CURRENCY}]|{_UNIT}|°))?)(?P<close>\)?)"
)
_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_TYPOGRAPHY = str.maketrans("−–’", "--'")
_LONGEST = 400  # a float64 written out in full
_SHORT_WORDS = ("no", "on", "off")


def _notation(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}' ]\d{{3}})+"
    lakhs = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    return re.compile(rf"(?:{grouped}|{lakhs}|\d*)(?:[{decimal}]\d*)?")


_NOTATIONS = {".": _notation(".", ","), ",": _notation(",", ".")}


class Numeral(NamedTuple):
    """A written number, before its decimal mark is known."""

    sign: int
    digits: str
    exponent: str
    unit: str

    def value(self, decimal: str) -> float | None:
        """The number, or None if it cannot be written so with this decimal mark."""
        if self.digits == "inf":
            return self.sign * float("inf")
        if not _NOTATIONS[decimal].fullmatch(self.digits):
            return None
        plain = re.sub(rf"[^\d{decimal}]", "", self.digits).replace(",", ".")
        return self.sign * float(plain + self.exponent)

    @property
    def ambiguous(self) -> bool:
        """Like 1,234 and 1.234."""
        point, comma = self.value("."), self.value(",")
        return point is not None and comma is not None and point != comma


def numeral(cell: str) -> Numeral | None:
    if len(cell) > _LONGEST:
        return None
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHY)
    if _INFINITE.fullmatch(cell):
        return Numeral(-1 if cell[0] == "-" else 1, "inf", "", "")
    parts = _PARTS.fullmatch(cell)
    if not parts:
        return None
    sign = _SIGNS.get(parts["before"] + parts["sign"] + parts["after"] + parts["close"])
    if sign is None or not any(form.fullmatch(parts["digits"]) for form in _NOTATIONS.values()):
        return None
    unit = parts["currency"].strip() + parts["unit"]
    return Numeral(sign, parts["digits"], parts["exponent"], unit)


def number_in(text: str) -> float:
    """The value of a cell on its own, or NaN. A point is decimal if it can be."""
    if _PLAIN.fullmatch(text):
        return float(text)
    return next(iter(values_of([text], ".") or values_of([text], ",")), math.nan)


def plain_values(cells: pd.Series, decimal: str | None, unit: str) -> pd.Series:
    """The values of those cells that are a sign, digits and marks, in one pass over them all."""
    cells = cells.str.strip().str.removeprefix(unit).str.removesuffix(unit).str.strip()
    digits = _NOTATIONS[decimal].pattern if decimal else r"\d+"
    cells = cells[cells.str.fullmatch(f"-?{digits}", na=False) & cells.str.contains("[0-9]$")]
    for mark in set(".,' ") - {decimal}:
        cells = cells.str.replace(mark, "")
    return cells.str.replace(",", ".").astype(float)


def is_number(cell: object) -> bool:
    if isinstance(cell, str):
        return bool(_PLAIN.fullmatch(cell) or numeral(cell))
    return isinstance(cell, Real | Decimal) and not isinstance(cell, bool)


def is_word(cell: str) -> bool:
    return cell not in NO_NUMBER and not is_number(cell)


def decimal_mark(numerals: Iterable[Numeral | None]) -> str | None:
    """The mark that these numbers show they use, if they do."""
    lead = 0
    for number in filter(None, numerals):
        lead += (number.value(",") is None) - (number.value(".") is None)
        if abs(lead) > 100:
            break
    return "." if lead > 0 else "," if lead < 0 else None


def values_of(cells: Collection[object], decimal: str | None) -> list[float]:
    """The numbers among these cells."""
    numerals = [numeral(cell.strip()) for cell in cells if isinstance(cell, str)]
    written = [number.value(decimal or ".") for number in numerals if number]
    parsed = [cell for cell in cells if isinstance(cell, int | float)]
    return [value for value in (*parsed, *written) if value is not None and value == value]


def label(value: object) -> str:
    """A cell of any type as it would be typed: the same for 2, 2.0 and " 2"."""
    if isinstance(value, float | np.floating) and value.is_integer() and abs(float(value)) < 1e16:
        return str(int(value))
    return str(value).strip().removesuffix(" 00:00:00")


def level_meant(text: str, levels: Iterable[str]) -> str | None:
    """The one level of which this is another spelling: SOUTH for South, or 0,50 for 0.5."""
    number = numeral(text)
    value = number_in(text) if number and not (number.ambiguous or number.unit) else None
    alike = [
        level
        for level in levels
        if (folded(level) == folded(text) and is_plain_variant(text, level))
        or (number_in(level) == value and not level[-1].isalpha())
    ]
    return alike[0] if len(alike) == 1 else None


def is_plain_variant(text: str, other: str) -> bool:
    """PARIS and Paris are one place. AA and Aa may well be two genotypes."""
    pair = {_bare(text), _bare(other)}
    is_long = len(set(filter(str.isalpha, folded(text)))) > 2 or folded(text) in _SHORT_WORDS
    usual_case = any(t in (t.lower(), t.upper(), t.title(), t.capitalize()) for t in pair)
    return len(pair) == 1 or (is_long and usual_case)


def folded(text: str) -> str:
    """What is left of a word without its letter case, extra spaces and final point."""
    return _bare(text).casefold()


def _bare(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split()).removesuffix(".")
