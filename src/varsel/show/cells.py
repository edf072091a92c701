"""Values as people read them, for text and HTML alike."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

_DIGITS = 4
_MOST_DECIMALS, _WIDEST = 6, 10
_P_VALUES = {"p", "p_value", "p.value"}
# Controls, line breaks, lone surrogates, and the marks that reorder the text around them.
_UNSAFE_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
_UNSAFE_DIRECTIONS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


class Cells(NamedTuple):
    header: str
    cells: list[str]
    numeric: bool


def visible(text: str) -> str:
    """The text with every character that could steer a terminal spelled out as an escape."""
    if text.isprintable():
        return text
    return "".join(
        ascii(character)[1:-1]
        if unicodedata.category(character) in _UNSAFE_CATEGORIES
        or unicodedata.bidirectional(character) in _UNSAFE_DIRECTIONS
        else character
        for character in text
    )


def cell(value: object) -> str:
    """One value on its own. A list of names is joined by commas, and a missing value is blank."""
    import pandas as pd

    if isinstance(value, list | tuple):
        return ", ".join(map(cell, value)) or "(none)"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.isna(value):
        return ""
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        return _numbers([float(value)])[0]
    return visible(str(value))


def has_labels(frame: pd.DataFrame) -> bool:
    """Whether the index says more than the rows' positions."""
    return any(frame.index.names) or frame.index.dtype.kind not in "iu"


def columns(frame: pd.DataFrame) -> list[Cells]:
    """A table's columns as text, after its index where that holds labels."""
    levels = range(frame.index.nlevels) if has_labels(frame) else ()
    labels = [(frame.index.names[n] or "", frame.index.get_level_values(n)) for n in levels]
    return [_column(str(name), values) for name, values in (*labels, *frame.items())]


def _column(name: str, values: pd.Series | pd.Index) -> Cells:
    if values.dtype.kind != "f":
        cells = [cell(value) for value in values]
    elif name in _P_VALUES:
        cells = [_p_value(p) for p in values.to_numpy(float, na_value=np.nan)]
    else:
        cells = _numbers(values.to_numpy(float, na_value=np.nan).tolist())
    return Cells(visible(name), cells, all(isinstance(value, Real) for value in values.dropna()))


def _p_value(p: float) -> str:
    if math.isnan(p):
        return ""
    return f"{p:.4f}" if p >= 1e-3 else f"{p:.1e}" if p >= 1e-300 else "<1e-300"


def _numbers(values: Sequence[float]) -> list[str]:
    """Numbers with their points aligned, or each to four digits where that would be too wide."""
    sizes = [abs(value) for value in values if value and math.isfinite(value)] or [1.0]
    smallest, largest = (math.floor(math.log10(size)) for size in (min(sizes), max(sizes)))
    # Criteria differ in their decimals, so even large ones keep two.
    usual = max(_DIGITS - 1 - max(smallest, largest - 2), 2 if largest < 7 else 0)
    decimals = max(usual, 1 - smallest)
    form = f".{decimals}f"
    if decimals > _MOST_DECIMALS or max(largest, 0) + decimals > _WIDEST:
        form = f"#.{_DIGITS}g"
    return ["" if math.isnan(value) else format(value + 0.0, form).rstrip(".") for value in values]
