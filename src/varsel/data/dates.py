"""Dates as people type them, and the order of rows in time."""

import re
import warnings

import numpy as np
import pandas as pd

from varsel.data.frames import cell_error, factorize, is_missing, may_be_text
from varsel.errors import InputError

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?\s?(?:[ap]m)?\s?(?:z|utc|[-+]\d\d:?\d\d)?"
_YEAR = r"(?:1[6-9]|2[01])\d\d"
_YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.](?:\d\d|\d{4})"
_DAYS = (
    rf"{_YEAR}[-/.] ?\d\d?[-/.] ?\d\d?\.?",
    _YEAR_LAST,
    rf"(?:[a-z]{{3,9}},? )?\d\d?(?:st|nd|rd|th)?[-/ ]?{_MONTH}[-/, ]*(?:\d\d|\d{{4}})",
    rf"(?:[a-z]{{3,9}},? )?{_MONTH}[-/ ]\d\d?(?:st|nd|rd|th)?[-/, ]+(?:\d\d|\d{{4}})",
    rf"{_YEAR}[-/ ]{_MONTH}(?:[-/ ]\d\d?)?",
)
_PERIODS = (
    rf"{_YEAR}[-/m](?:0?[1-9]|1[0-2])",
    rf"(?:0?[1-9]|1[0-2])[-/]{_YEAR}",
    rf"{_MONTH}[-/ ](?:\d\d|{_YEAR})",
    rf"{_YEAR}[- ]?q[1-4]",
    rf"q[1-4][- ]?{_YEAR}",
    rf"{_YEAR}-?w\d\d",
)
_COMPACT = rf"{_YEAR}\d{{4}}t\d{{4,6}}(?:z|[-+]\d{{2,4}})?"
_DATE = re.compile(rf"(?i)(?:{'|'.join(_DAYS)})(?:,?[ t]{_TIME})?|{'|'.join(_PERIODS)}|{_COMPACT}")
_THREE_NUMBERS = re.compile(r"^(\d\d?)[-/.](\d\d?)[-/.](\d+)")
_RESPELLINGS = (
    (r"^q([1-4])[- ]?(\d{4})$", r"\2Q\1"),
    (r"^(\d{4})[- ]q([1-4])$", r"\1Q\2"),
    (r"^(\d{4})m(\d\d?)$", r"\1-\2"),
    (rf"^({_MONTH})[-/ ](\d\d)$", r"1 \1 \2"),
)


def is_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


def time_order(column: pd.Series, *, distinct: bool) -> np.ndarray:
    """The positions of the rows from earliest to latest."""
    if (missing := is_missing(column)).any():
        raise cell_error(column, missing, "so the row has no place in time. Fill in the cell.")
    times = _times(column)
    if distinct and (repeated := times.duplicated().to_numpy()).any():
        raise cell_error(
            column, repeated, "as in an earlier row. `lead` needs one row for each time."
        )
    return times.argsort(kind="stable").to_numpy()


def _times(column: pd.Series) -> pd.Series:
    """Something that sorts as the column's times do."""
    if not may_be_text(column) or isinstance(column.dtype, pd.PeriodDtype):
        return column
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return column.cat.codes
    codes, labels = factorize(column)
    text = pd.Series(labels)
    if text.str.fullmatch(rf"(?i){_YEAR}-?w\d\d").all():
        return text.iloc[codes]
    if (as_numbers := pd.to_numeric(text, errors="coerce")).notna().all():
        return as_numbers.iloc[codes]
    for pattern, spelling in _RESPELLINGS:
        text = text.str.replace(re.compile(pattern, re.IGNORECASE), spelling, regex=True)
    text = text.where([is_date(label) for label in labels])
    readings = _readings(text)
    valid = [times for times in readings if times.notna().all()]
    if not valid:
        unread = min((times.isna().to_numpy() for times in readings), key=np.sum)
        raise cell_error(column, unread[codes], "which is not a date. Write it as 2024-12-31.")
    in_order = [t for t in valid if t.is_monotonic_increasing or t.is_monotonic_decreasing]
    first, *others = in_order or valid
    if any((first.argsort() != other.argsort()).any() for other in others):
        raise InputError(
            f"The dates in {column.name!r}, such as {labels[0]!r}, could have the day or the "
            "month first, and the order of the rows depends on which. Write them as 2024-12-31."
        )
    return first.iloc[codes]


def _readings(text: pd.Series) -> list[pd.Series]:
    """The dates in each order of day, month and year that they may have."""
    if not text.str.match(_YEAR_LAST, na=False).any():
        return [_parse(text)]

    def reading(order: str) -> pd.Series:
        month_first = text.str.replace(_THREE_NUMBERS, order, regex=True)
        # pandas would quietly swap a month over 12 with the day.
        return _parse(month_first.mask(month_first.str.match(r"(?:1[3-9]|[2-9]\d)/", na=False)))

    usual = [reading(r"\1/\2/\3"), reading(r"\2/\1/\3")]
    if text.str.contains(r"\d{4}", na=False).any():
        return usual
    # A day that is read as a year scatters the dates over decades.
    year_first = reading(r"\2/\3/\1")
    years = min((times.dt.year.nunique() for times in usual if times.notna().all()), default=100)
    return [*usual, year_first] if year_first.dt.year.nunique() <= years else usual


def _parse(text: pd.Series) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(text, format="mixed", errors="coerce", utc=True)
    # pandas puts a two-digit year up to fifty years ahead, but data is from the past.
    has_century = text.str.contains(r"\d{4}", na=False)
    too_late = (times.dt.year > pd.Timestamp.now().year + 10) & ~has_century
    return times.mask(too_late, times - pd.DateOffset(years=100))
