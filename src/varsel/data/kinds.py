"""What a column is: a number, a factor, or something that explains nothing by itself."""

import re
from collections.abc import Collection, Iterable, Sequence
from enum import Enum
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from varsel.data import dates, limits
from varsel.data.column import FEW_LEVELS
from varsel.data.frames import factorize, label, may_be_text, numbers

HEAD = 10_000
"""Columns are judged on their first rows, so that a streamed table is judged alike."""

_FEW_ROWS = 12
_MANY_ROWS = 100
_TRANSFORMS = (np.positive, np.log, np.log1p, np.sqrt, np.reciprocal)
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_IDENTIFIERS = {"id", "uid", "uuid", "guid", "pid", "identifier", "rowid", "seqn"}
_SERIALS = {"no", "nr", "num", "number", "key", "code", "serial"}
_COUNTERS = {"row", "rownames", "index", "idx", "obs", "observation", "order", "record", "case"}
_COUNTERS |= {"unnamed", "subject", "participant", "patient", "respondent"}
_OWNERS = "client|customer|cust|account|acct|member|user|employee|emp|patient|subject|invoice|order"
_POSTCODE = re.compile(r"(?:.* )?(?:zip(?: ?code)?|post(?:al)? ?code|pin ?code|plz|fips)")
_DATES = {"date", "datetime", "timestamp"}
_PERIODS = {"day", "week", "month", "quarter", "period"}
_HINT = re.compile(
    "|".join([*_IDENTIFIERS, *_SERIALS, *_COUNTERS, *_DATES, *_PERIODS])
    + "|zip|plz|fips|at$|on$|ed$"
)
_MISSING_CODE = re.compile(
    r"-?(?:9+[6-9]|8{3,}|7{3,})(?:\.9+)?|9{6}\.\d|-[789](?:\.9+)?|-[12]0{2,}|-32768"
)


class Kind(Enum):
    NUMBER = "a number"
    FACTOR = "a factor"
    IDENTIFIER = "an identifier"
    MANY_LEVELS = f"over {limits.MAX_LEVELS:,} levels"
    DATE = "a date"
    EMPTY = "empty"
    OTHER = "neither numbers nor text"


def kind_of(column: pd.Series) -> Kind:
    """The kind of a column that the user has said nothing about."""
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return Kind.DATE
    head = column.iloc[:HEAD].dropna()
    if head.empty and (head := column.dropna().iloc[:HEAD]).empty:
        return Kind.EMPTY
    if column.dtype.kind in "bm":
        return Kind.NUMBER
    if column.dtype.kind in "fiu":
        return _kind_of_numbers(str(column.name), numbers(head))
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Kind.IDENTIFIER if len(head) > 2 and head.is_unique else _factor_of(head.nunique())
    match pd.api.types.infer_dtype(head.iloc[:20].astype(object)):
        case "timedelta":
            return Kind.NUMBER
        case "date" | "datetime" | "time" | "period":
            return Kind.DATE
        case "string" | "mixed-integer" | "mixed" if all(map(np.isscalar, head.iloc[:20])):
            return _kind_of_text(head)
    return Kind.OTHER


def doubtful_columns(frame: pd.DataFrame) -> set[str]:
    """The columns that may be other than numbers. A very wide frame's others are never opened."""
    columns = zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True)
    doubtful = {name for name, t in columns if t.kind not in "fiub" or _HINT.search(name.lower())}
    # Only a column that lacks its first value can be empty.
    return doubtful.union(frame.columns[frame.iloc[0].isna().to_numpy()] if len(frame) else ())


def _factor_of(levels: int) -> Kind:
    return Kind.FACTOR if levels <= limits.MAX_LEVELS else Kind.MANY_LEVELS


def _words(name: str) -> list[str]:
    """The words of a name, also where they run together, as in CLIENTNUM."""
    spaced = " ".join(_WORDS.findall(name)).lower()
    return re.sub(rf"({_OWNERS})(id|no|nr|num|number|key)$", r"\1 \2", spaced).split() or [""]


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
    if all_differ and words[-1] in _SERIALS and distinct > FEW_LEVELS:
        return Kind.IDENTIFIER
    is_counter = _COUNTERS.issuperset(words) or (words[0] in _COUNTERS and words[-1] in _SERIALS)
    if all_differ and is_counter and (np.diff(values) > 0).all():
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


def _kind_of_text(head: pd.Series) -> Kind:
    codes, levels = factorize(head)
    if not levels:
        return Kind.EMPTY
    counts = np.bincount(codes[codes >= 0])
    rows, many = counts.sum(), len(levels) > FEW_LEVELS
    distinctive = len(levels) == rows > 2 or (many and 2 * len(levels) > rows)
    if _is_named_identifier(str(head.name)) and distinctive:
        return Kind.IDENTIFIER
    if 2 * counts[[dates.is_date(level) for level in levels]].sum() > rows:
        return Kind.DATE
    return Kind.IDENTIFIER if distinctive else _factor_of(len(levels))


def missing_codes(
    frame: pd.DataFrame, names: Iterable[str], real: Collection[Any]
) -> dict[str, list[str]]:
    """By column, numbers such as -999 that lie further from its others than those spread."""
    spread_out = frame.iloc[:: len(frame) // HEAD + 1]
    real = numbers(pd.Series(real, name="not_missing")) if real else ()
    types = dict(zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True))
    numeric = [name for name in names if types[name].kind in "fiu"]
    found = {}
    for batch in (numeric[start : start + 250] for start in range(0, len(numeric), 250)):
        block = spread_out[batch].to_numpy(float)
        ends = np.array([np.fmin.reduce(block, initial=0), np.fmax.reduce(block, initial=0)])
        for j in np.flatnonzero((ends[0] <= -7) | (ends[1] >= 96)):
            if _look_like_codes(ends[:, j]).any() and (codes := _codes_apart(block[:, j], real)):
                found[batch[j]] = codes
    return found


def _look_like_codes(values: np.ndarray) -> np.ndarray:
    return np.array([bool(_MISSING_CODE.fullmatch(f"{x:.7g}")) for x in values.tolist()], bool)


def _codes_apart(values: np.ndarray, real: Any) -> list[str]:
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    is_code = _look_like_codes(distinct)
    if len(rest := distinct[~is_code]) < 2:
        return []
    is_code &= (distinct < 2 * rest[0] - rest[-1]) | (distinct > 2 * rest[-1] - rest[0])
    # One negative code is plain, but one 999 may be a real outlier.
    is_code &= (distinct < 0) | (counts > 2)
    return [label(x) for x in distinct[is_code] if not np.isclose(x, real).any()]


def restatements(frame: pd.DataFrame, response: str, names: Sequence[str]) -> list[str]:
    """The columns that are a monotone function of the response: its logarithm, rank or bands."""
    head = frame.iloc[:HEAD]
    y = _ordinals(head[response])
    order = np.argsort(y, kind="stable")[: np.count_nonzero(np.isfinite(y))]
    if len(order) < _FEW_ROWS:
        return []
    # Nearly every column changes direction within a few rows, and is never read in full.
    rows = order[np.linspace(0, len(order) - 1, 24).astype(int)]
    few = head.iloc[rows]
    kinds = dict(zip(few.columns.tolist(), (t.kind for t in few.dtypes.tolist()), strict=True))
    numeric = [name for name in names if kinds[name] in "fiub"]
    others = [name for name in names if kinds[name] not in "fiub"]
    block = few[numeric].to_numpy(float, na_value=np.nan)
    x = np.column_stack([block, *(_ordinals(few[name]) for name in others)])
    steps = np.diff(np.where(np.isinf(x), np.nan, x), axis=0)
    if len(np.unique(y)) > _MANY_ROWS:  # The response may have been rounded.
        steps = steps[np.diff(y[rows]) > 0]
    wavers = (steps > 0).any(axis=0) & (steps < 0).any(axis=0) | (x[0] == x[-1])
    steady = set(compress([*numeric, *others], ~wavers))
    is_sorted = abs(np.sign(np.diff(order)).mean()) == 1
    ordered = ((name, head[name].iloc[order]) for name in names if name in steady)
    return [name for name, column in ordered if _restates(_ordinals(column), y[order], is_sorted)]


def _ordinals(column: pd.Series) -> np.ndarray:
    """Numbers as they are, and levels numbered as they first appear."""
    if not may_be_text(column):
        return numbers(column)
    codes = factorize(column)[0]
    return np.where(codes < 0, np.nan, codes)


def _restates(x: np.ndarray, y: np.ndarray, is_sorted: bool) -> bool:
    """`y` ascends. A strong predictor may keep its order too, so each case needs more evidence."""
    x, y = x[np.isfinite(x)], y[np.isfinite(x)]
    if len(x) < _FEW_ROWS or y[0] == y[-1] or (x != np.median(x)).sum() < _FEW_ROWS / 2:
        return False
    sign = np.sign(x[-1] - x[0])
    x = x[np.lexsort((sign * x, y))]
    if not sign or (sign * np.diff(x) < 0).any():
        return False
    steps, rises = np.diff(x) != 0, np.diff(y) != 0
    # In rows that are not sorted, as two trends in time are, noise would swap some neighbours.
    if (steps & rises).sum() >= _MANY_ROWS and not is_sorted:
        return True
    if (steps & ~rises).any():
        return False
    if steps.sum() == rises.sum():
        with np.errstate(all="ignore"):
            pairs = [(f(a), b) for f in _TRANSFORMS for a, b in ((x, y), (y, x))]
            return any(1 - np.corrcoef(*pair)[0, 1] ** 2 < 1e-6 for pair in pairs)
    # Bands are cut where the response is as dense as elsewhere. Real groups have gaps between.
    spans = np.convolve(np.diff(y)[rises], np.ones(9))[4:-4]
    is_dense = np.median(spans[steps[rises]]) <= 2 * np.median(spans)
    return bool(is_dense and len(x) >= _MANY_ROWS and steps.sum() < rises.sum() / 2)
