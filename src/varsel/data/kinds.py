"""What a column is: a number, a factor, or something that explains nothing by itself."""

import re
from enum import Enum

import numpy as np
import pandas as pd

from varsel.data import dates, limits
from varsel.data.cached import HEAD, CachedFrame
from varsel.data.column import FEW_LEVELS
from varsel.data.frames import factorize, numbers

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_IDENTIFIERS = {"id", "uid", "uuid", "guid", "pid", "identifier", "rowid", "seqn"}
_SERIALS = {"no", "nr", "num", "number", "key", "code", "serial"}
_COUNTERS = {"row", "rownames", "index", "idx", "obs", "observation", "order", "record", "case"}
_COUNTERS |= {"unnamed", "subject", "participant", "patient", "respondent"}
_OWNERS = (
    "client|customer|cust|account|acct|member|user|employee|emp|invoice|order|case|person|"
    "patient|^pat|subject|subj|student|household|^hh"
)
_POSTCODE = re.compile(r"(?:.* )?(?:zip(?: ?code)?|post(?:al)? ?code|pin ?code|plz|fips)")
_DATES = {"date", "datetime", "timestamp"}
_PERIODS = {"day", "week", "month", "quarter", "period"}
_HINT = re.compile(
    "|".join([*_IDENTIFIERS, *_SERIALS, *_COUNTERS, *_DATES, *_PERIODS])
    + "|zip|plz|fips|at$|on$|ed$"
)


class Kind(Enum):
    NUMBER = "a number"
    FACTOR = "a factor"
    IDENTIFIER = "an identifier"
    MANY_LEVELS = f"over {limits.MAX_LEVELS:,} levels"
    DATE = "a date"
    EMPTY = "empty"
    OTHER = "neither numbers nor text"


def kind_of(table: CachedFrame, name: str) -> Kind:
    """The kind of a column that the user has said nothing about."""
    if isinstance(table.types[name], pd.StringDtype) and (found := table.head.levels(name))[1]:
        return _kind_of_text(name, *found)
    if table.types[name].kind in "fiu" and not table.head.gaps([name]) and len(table):
        return _kind_of_numbers(name, table.head.numbers(name).astype(float))
    column = table.frame[name]
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return Kind.DATE
    head = column.iloc[:HEAD].dropna()
    if head.empty and (head := column.dropna().iloc[:HEAD]).empty:
        return Kind.EMPTY
    if column.dtype.kind in "bm":
        return Kind.NUMBER
    if column.dtype.kind in "fiu":
        return _kind_of_numbers(name, numbers(head))
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Kind.IDENTIFIER if len(head) > 2 and head.is_unique else _factor_of(head.nunique())
    match pd.api.types.infer_dtype(head.iloc[:20].astype(object)):
        case "timedelta":
            return Kind.NUMBER
        case "date" | "datetime" | "time" | "period":
            return Kind.DATE
        case "string" | "mixed-integer" | "mixed" if all(map(np.isscalar, head.iloc[:20])):
            return _kind_of_text(name, *factorize(head))
    return Kind.OTHER


def doubtful_columns(table: CachedFrame) -> set[str]:
    """The columns that may be other than numbers. A very wide frame's others are never opened."""
    types = table.types.items()
    return {name for name, t in types if t.kind not in "fiub" or _HINT.search(name.lower())}


def _factor_of(levels: int) -> Kind:
    return Kind.FACTOR if levels <= limits.MAX_LEVELS else Kind.MANY_LEVELS


def _words(name: str) -> list[str]:
    """The words of a name, also where they run together, as in CLIENTNUM."""
    spaced = " ".join(_WORDS.findall(name)).lower()
    spaced = re.sub(rf"({_OWNERS})(id|no|nr|num|number|key)$", r"\1 \2", spaced)
    return re.sub(rf"^id({_OWNERS})$", r"id \1", spaced).split() or [""]


def _is_named_identifier(name: str) -> bool:
    words = _words(name)
    return words[-1] in _IDENTIFIERS or words[0] == "id"


def _kind_of_numbers(name: str, values: np.ndarray) -> Kind:
    """A year or a dose may count up one by one, so the name must say identifier too."""
    if not (np.isfinite(values) & (values == np.round(values))).all():
        return Kind.NUMBER
    words, distinct = _words(name), len(np.unique(values))
    all_differ = distinct == len(values)
    if _POSTCODE.fullmatch(" ".join(words)):
        is_sparse = distinct > max(FEW_LEVELS, len(values) / 2)
        return Kind.IDENTIFIER if is_sparse else _factor_of(distinct)
    if _is_named_identifier(name) and (distinct > FEW_LEVELS or 2 * distinct > len(values)):
        return Kind.IDENTIFIER
    rises = (np.diff(values) > 0).all()
    is_serial = words[-1] in _SERIALS and (rises or words != ["number"])  # It may be a count.
    if all_differ and is_serial and distinct > FEW_LEVELS:
        return Kind.IDENTIFIER
    is_counter = _COUNTERS.issuperset(words) or (words[0] in _COUNTERS and words[-1] in _SERIALS)
    if is_counter and (rises or (all_differ and words[0] in ("rownames", "unnamed"))):
        return Kind.IDENTIFIER
    if words[-1] in _DATES and values.min() > 20_000:
        return Kind.DATE
    return Kind.DATE if _are_day_numbers(words, values) else Kind.NUMBER


def _are_day_numbers(words: list[str], values: np.ndarray) -> bool:
    """Dates as a spreadsheet counts them. "month" may hold those, but "pay_per_month" does not."""
    if (len(words) == 1 and words[0] in _PERIODS) or (len(words) > 1 and words[-1] in ("at", "on")):
        return bool(values.min() > 30_000 and values.max() < 55_000)
    # "created" is a weaker sign, since "earned" is an amount, so the years must be 2000 to 2035.
    is_event = len(words) == 1 and words[0].endswith("ed")
    return is_event and bool(values.min() > 36_525 and values.max() < 49_675)


def _kind_of_text(name: str, codes: np.ndarray, levels: list[str]) -> Kind:
    if not levels:
        return Kind.EMPTY
    counts = np.bincount(codes[codes >= 0])
    rows, many = counts.sum(), len(levels) > FEW_LEVELS
    distinctive = len(levels) == rows > 2 or (many and 2 * len(levels) > rows)
    if _is_named_identifier(name) and distinctive:
        return Kind.IDENTIFIER
    if 2 * counts[[dates.is_date(level) for level in levels]].sum() > rows:
        return Kind.DATE
    return Kind.IDENTIFIER if distinctive else _factor_of(len(levels))
