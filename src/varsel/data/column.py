"""A column of cells, from a file or a frame, becomes numbers, booleans or text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_string_dtype

from varsel.data import cells as grammar
from varsel.data.cells import NO_NUMBER, NO_VALUE, Numeral, is_number, label

FEW_LEVELS = 20
"""With no more distinct values than this, cells like 2A, 3+ or "3 stars" are levels."""

_MANY_LEVELS = 1000
_SAMPLE = 2000
_TRUTH = {"true": True, "false": False}
_OPEN_ENDED = re.compile(r"\d+ ?(\+|or more|or (less|fewer))|([<>]=?|[≤≥]) ?\d+")
_CODE = re.compile(r"[A-Z].*\d")


class CellError(Exception):
    """A cell that cannot be read: its index, its content, and the rest of the message."""


@dataclass(frozen=True)
class Habits:
    """How a table writes its cells. The defaults are those of a frame."""

    missing: Collection[str] = ()
    decimal: str | None = None
    """The decimal mark, if the user or the first rows tell it."""
    presumed: str = "."
    """Failing that, the marks that are decimal in 1.234 or 1,234."""
    grouping: str = ","
    """And those that separate thousands there. Any other is ambiguous."""
    typed_by_hand: bool = False
    """Whether Paris and PARIS are taken for one level."""
    bare_na: Callable[[], bool] = bool
    """Whether the file quotes its text but never NA, as R marks a missing level."""


def masked(cells: pd.Series, habits: Habits) -> pd.Series:
    """The column without the cells that the user's `missing` names, whatever its type."""
    if not habits.missing:
        return cells
    if cells.dtype.kind in "iuf":
        codes = np.array(grammar.values_of(habits.missing, habits.decimal))
        if cells.dtype.kind == "f":  # -99.9 is another number in single precision
            codes = codes.astype(f"f{cells.dtype.itemsize}")
        return cells.mask(cells.isin(codes))
    named = [cell for cell in cells.dropna().unique() if label(cell) in habits.missing]
    return cells.mask(cells.isin(named)) if named else cells


@dataclass
class Column:
    """Reads one column, chunk after chunk, the same way each time."""

    name: str
    habits: Habits
    verbatim: bool = False
    """Whether its cells are labels, even if they look like numbers."""
    numeric: bool | None = None
    decimal: str | None = None
    unit: str | None = None
    spellings: dict[str, str] = field(default_factory=dict)
    marks: set[str] = field(default_factory=set)
    """Its levels that would be missing values among numbers, such as NA."""
    notes: list[str] = field(default_factory=list)

    def read(self, cells: pd.Series) -> pd.Series:
        """`cells` has a unique index, and may mix text with numbers that are already parsed."""
        cells = masked(cells, self.habits)
        if not is_string_dtype(cells.dtype):
            return cells
        # A code such as -99 may be written -99.0, so it is looked for again among the values.
        return masked(self._parse(cells), self.habits)

    def needs_reading(self, first: list[Any], beside_types: bool) -> bool:
        """Judge a frame's column by its first distinct cells. Plain words stay as they are.

        Whole numbers as text are labels if padded with zeros, or if few and beside typed columns.
        """
        text = [cell.strip() for cell in first if isinstance(cell, str)]
        if not text or len(text) < len(first):
            return all(map(pd.api.types.is_scalar, first))
        if self.numeric is None and all(map(str.isdigit, text)):
            is_padded = any(cell[0] == "0" and len(cell) > 1 for cell in text)
            self.verbatim |= is_padded or (beside_types and len(text) <= FEW_LEVELS)
        words = [cell for cell in text if cell not in NO_NUMBER]
        if self.habits.missing or not words or words[0].lower() in _TRUTH:
            return True
        if self.numeric or any(map(is_number, words)):
            return True
        self.numeric, self.marks = False, self.marks | (NO_NUMBER - NO_VALUE).intersection(text)
        return False

    def _parse(self, cells: pd.Series) -> pd.Series:
        head = cells.iloc[:_SAMPLE]
        if self.verbatim or len(cells) <= _SAMPLE or head.nunique() < _SAMPLE / 4:
            return self._read_distinct(cells)
        self._read_distinct(head)
        if self.numeric:
            return self._read_many_numbers(cells)
        if head.nunique() > _MANY_LEVELS and infer_dtype(cells) == "string":
            return cells.str.strip()  # too varied to be levels
        return self._read_distinct(cells)

    def _read_distinct(self, cells: pd.Series) -> pd.Series:
        """Each distinct cell is looked at once."""
        distinct = pd.Index(cells.unique(), dtype=cells.dtype).dropna()
        values = self._values(cells, {cell: _tidy(cell) for cell in distinct.tolist()})
        if values and list(values) == list(values.values()) and infer_dtype(cells) == "string":
            return cells
        typed = _typed([*values.values(), None] if cells.hasnans else [*values.values()])
        return typed.take(distinct.get_indexer(cells)).set_axis(cells.index)

    def _read_many_numbers(self, cells: pd.Series) -> pd.Series:
        """The plainly written ones all at once, which leaves few to be looked at."""
        written = cells.map(type).eq(str) if cells.dtype == object else cells.notna()
        plain = grammar.plain_values(cells[written].astype("str"), self.decimal, self.unit or "")
        odd = self._read_distinct(cells[written].drop(plain.index))
        parsed = self.read(cells[~written].infer_objects())
        return pd.concat([part.astype(float) for part in (plain, odd, parsed)]).sort_index()

    def _values(self, cells: pd.Series, tidied: dict[Any, Any]) -> dict[Any, Any]:
        """The value of each distinct cell; None for a missing one."""
        present = {cell: c for cell, c in tidied.items() if label(c) not in NO_NUMBER}
        values = dict.fromkeys(tidied)
        if present or self.numeric is False:
            numbers = self._codes(present) if self.verbatim else self._numbers(cells, present)
            self.numeric = numbers is not None
            if numbers is not None:
                return values | numbers
        elif self.numeric or not self.verbatim:  # among labels, a lone NA is a level
            return values
        if present and all(str(cell).lower() in _TRUTH for cell in present.values()):
            return values | {cell: _TRUTH[str(c).lower()] for cell, c in present.items()}
        if present and not any(isinstance(cell, str) for cell in present.values()):
            return values | present
        return values | self._labels(cells, tidied)

    def _codes(self, present: dict[Any, Any]) -> dict[Any, Any] | None:
        """Numeric labels as written, so that 1.1 and 1.10 differ; None if there are words."""
        if self.numeric is False or not all(map(is_number, present.values())):
            return None
        return {cell: label(c).removesuffix(".0") for cell, c in present.items()}

    def _numbers(self, cells: pd.Series, present: dict[Any, Any]) -> dict[Any, float] | None:
        """The number in each cell, or None if this is a column of words."""
        numerals = {cell: grammar.numeral(c) for cell, c in present.items() if isinstance(c, str)}
        parsed = {cell: c for cell, c in present.items() if cell not in numerals and is_number(c)}
        if self.numeric is False or not (self.numeric or parsed or any(numerals.values())):
            return None
        counts = cells.value_counts().to_dict()
        units = Counter({"": sum(counts[cell] for cell in parsed)})
        for cell, number in numerals.items():
            units[number.unit.strip() if number else ""] += counts[cell] if number else 0
        unit = self.unit or units.most_common(1)[0][0]
        fitting = {cell: n for cell, n in numerals.items() if n and n.unit.strip() in ("", unit)}
        decimal = self.habits.decimal or self.decimal or grammar.decimal_mark(fitting.values())
        read = parsed | {
            cell: value
            for cell, number in fitting.items()
            if (value := number.value(decimal or self._assume(cells, cell, number))) is not None
        }
        strays = {cell: counts[cell] for cell in present if cell not in read}
        minority = 2 * sum(units[u] for u in {"", unit}) <= sum(counts[cell] for cell in present)
        if not self.numeric and (minority or _are_labels(fitting.values(), strays, len(present))):
            return None
        if strays:
            advice = "name it in `missing`, or leave the column out, or name it in `categorical`"
            raise _error(
                cells, next(iter(strays)), f"among numbers. Correct the cell, or {advice}."
            )
        if unit:
            self.notes.append(f"Column {self.name!r} was read as numbers in {unit}.")
        self.unit, self.decimal = unit, decimal
        return read

    def _assume(self, cells: pd.Series, cell: str, number: Numeral) -> str:
        """The decimal mark of a cell in a column that shows none."""
        if not number.ambiguous:
            return "," if number.value(".") is None else "."
        if (mark := number.digits[-4]) in self.habits.presumed:
            return mark
        if mark in self.habits.grouping:
            return "." if mark == "," else ","
        doubt = f"which may mean {number.value('.'):g} or {number.value(','):g}."
        advice = 'Give the decimal mark: `decimal="."` or `decimal=","`.'
        raise _error(cells, cell, f"{doubt} {advice}")

    def _labels(self, cells: pd.Series, tidied: dict[Any, Any]) -> dict[Any, str]:
        labels = {cell: text for cell, c in tidied.items() if (text := label(c)) not in NO_VALUE}
        if "NA" in labels.values() and self.habits.bare_na():
            labels = {cell: text for cell, text in labels.items() if text != "NA"}
        self.marks |= NO_NUMBER.intersection(labels.values())
        if self.habits.typed_by_hand and not self.verbatim and len(labels) <= _MANY_LEVELS:
            return self._respelt(cells, labels)
        return labels

    def _respelt(self, cells: pd.Series, labels: dict[Any, str]) -> dict[Any, str]:
        """The labels, each under the commonest of its spellings."""
        keys = {text: grammar.folded(text) for text in labels.values()}
        counts: Counter[str] = Counter()
        if len(set(keys.values())) < len(keys):
            for cell, count in cells.value_counts().items():
                counts[labels.get(cell, "")] += count
        usual = {}
        for text in sorted(keys, key=lambda text: (-counts[text], text)):
            if text == (spelling := self.spellings.setdefault(keys[text], text)):
                continue
            if grammar.is_plain_variant(text, spelling):
                usual[text] = spelling
                self.notes.append(f"In {self.name!r}, {text!r} was read as {spelling!r}.")
            elif 0 < 5 * counts[text] < counts[spelling] and counts[text] <= 2:
                raise _error(
                    cells,
                    next(cell for cell in labels if labels[cell] == text),
                    f"and {spelling!r} in most other rows. Spell them alike, or name the column "
                    "in `categorical` if they are different levels.",
                )
        return {cell: usual.get(text, text) for cell, text in labels.items()}


def _are_labels(numerals: Collection[Numeral], strays: dict[Any, int], distinct: int) -> bool:
    """Whether cells that are mostly numbers are levels (2A, 3+) or codes (AB 1000) after all."""
    if distinct > FEW_LEVELS:
        codes = sum(bool(_CODE.fullmatch(label(cell))) for cell in strays)
        return codes > max(2, len(strays) / 2)
    if any(number.unit for number in numerals):
        return bool(strays) or any(number.unit[:1].isalpha() for number in numerals)
    is_count = all(number.digits.isdigit() for number in numerals)
    ranges = (
        _OPEN_ENDED.fullmatch(label(cell)) or (rows > 2 and re.search(r"\d", label(cell)))
        for cell, rows in strays.items()
    )
    return is_count and bool(strays) and all(ranges)


def _tidy(cell: Any) -> Any:
    """Text loses the spaces around it, and its accents get one encoding."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip().strip("\0\ufeff\u200b"))
    return cell


def _error(cells: pd.Series, cell: object, complaint: str) -> CellError:
    return CellError(cells.index[np.argmax(cells.isin([cell]))], _tidy(cell), complaint)


def _typed(values: list[Any]) -> pd.Series:
    present = [value for value in values if value is not None]
    if all(is_number(value) and not isinstance(value, str) for value in present):
        return pd.Series(values, dtype=float)
    if (kind := infer_dtype(present)) == "boolean":
        return pd.Series(values, dtype=bool if present == values else "boolean")
    series = pd.Series([np.nan if value is None else value for value in values])
    return pd.to_datetime(series) if kind in ("date", "datetime") else series
