"""Columns that would give a false finding: codes for missing values, and the response restated."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from varsel.data.cached import HEAD, CachedFrame
from varsel.data.frames import label, numbers

_FEW_ROWS = 12
_MANY_ROWS = 100
_TRANSFORMS = (np.positive, np.log, np.log1p, np.sqrt, np.reciprocal)
_MISSING_CODE = re.compile(
    r"-?(?:9+[6-9]|8{3,}|7{3,})(?:\.9+)?|9{6}\.\d|-[789](?:\.9+)?|-[12]0{2,}|-32768"
)


def missing_codes(
    table: CachedFrame, names: Iterable[str], real: Collection[Any]
) -> dict[str, list[str]]:
    """By column, numbers such as -999 that lie further from its others than those spread."""
    spread_out = slice(None, None, len(table) // HEAD + 1)
    real = numbers(pd.Series(real, name="not_missing")) if real else ()
    numeric = [name for name in names if table.types[name].kind in "fiu"]
    found = {}
    for batch in (numeric[start : start + 250] for start in range(0, len(numeric), 250)):
        block = table.block(batch, spread_out)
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
    gap = np.maximum(rest[0] - distinct, distinct - rest[-1])
    is_code &= gap > np.maximum(np.ptp(rest), abs(distinct) / 5)  # The year 99 follows 92 and 95.
    # One negative code is plain, but one 999 may be a real outlier.
    is_code &= (distinct < 0) | (counts > 2)
    return [label(x) for x in distinct[is_code] if not np.isclose(x, real).any()]


def restatements(
    table: CachedFrame, response: str, names: Sequence[str], blanks: Collection[object]
) -> list[str]:
    """The columns that are a monotone function of the response: its logarithm, rank or bands.

    So is a factor among `blanks` whose blank is, as a cause of death is blank for the living.
    """
    head = table.head
    y = _ordinals(head, response, np.arange(len(head)))
    order = np.argsort(y, kind="stable")[: np.count_nonzero(np.isfinite(y))]
    if len(order) < _FEW_ROWS:
        return []
    # Nearly every column changes direction within a few rows, and is never read in full.
    rows = order[np.linspace(0, len(order) - 1, 24).astype(int)]
    numeric = [name for name in names if head.types[name].kind in "fiub"]
    others = [name for name in names if head.types[name].kind not in "fiub"]
    block = table.block(numeric, rows).reshape(len(rows), len(numeric))
    x = np.column_stack([block, *(_ordinals(head, name, rows) for name in others)])
    steps = np.diff(np.where(np.isinf(x), np.nan, x), axis=0)
    if len(np.unique(y)) > _MANY_ROWS:  # The response may have been rounded.
        steps = steps[np.diff(y[rows]) > 0]
    wavers = (steps > 0).any(axis=0) & (steps < 0).any(axis=0) | (x[0] == x[-1])
    steady = set(compress([*numeric, *others], ~wavers))
    is_sorted = abs(np.sign(np.diff(order)).mean()) == 1
    ordered = [(name, _ordinals(head, name, order)) for name in names if name in steady]
    empty = head.gaps(name for name in names if name in blanks)
    ordered += [(name, mask[order] * 1.0) for name, mask in empty.items()]
    return [name for name, column in ordered if _restates(column, y[order], is_sorted)]


def _ordinals(table: CachedFrame, name: str, rows: np.ndarray) -> np.ndarray:
    """Numbers as they are, and levels as the place where each first appears among these rows."""
    if table.types[name].kind not in "OUS":
        return table.numbers(name)[rows].astype(float)
    codes, labels = table.levels(name)
    first = np.empty(len(labels) + 1)
    first[codes[rows][::-1]] = np.arange(len(rows))[::-1]
    first[-1] = np.nan
    return first[codes[rows]]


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
