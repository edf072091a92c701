"""Rows as they were read, and the reader that takes every table through one grammar."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from varsel.checks import as_spelt
from varsel.data.column import CellError, Column, Habits
from varsel.data.frames import as_frame, row_name
from varsel.data.usage import listing
from varsel.errors import InputError
from varsel.options.reading import ReadingOptions
from varsel.parallel import ordered_map

_WORTH_THREADS = 100_000  # rows
_MOST_FAULTS = 10
_HEAD, _DISTINCT = 10_000, 100


@dataclass(frozen=True)
class Request:
    """What is asked of a file."""

    reading: ReadingOptions
    categorical: Collection[str] = ()
    columns: Collection[str] | None = None
    """If given, other columns may be left unread."""
    cells: int = 0
    least_rows: int = 0
    """A chunk has about so many cells, but no fewer rows. With neither, a file is one chunk."""

    def rows(self, width: int) -> int:
        return max(self.cells // max(width, 1), self.least_rows)

    def reader(self, decimal: str | None = None, **habits: Any) -> "Reader":
        """`decimal` is the mark that the file shows, and `habits` are its others."""
        own = Habits(self.reading.missing, self.reading.decimal or decimal, **habits)
        return Reader(own, self.categorical)


@dataclass
class Chunk:
    """Consecutive rows of a table, or all of them."""

    frame: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    """What the reader did that the user should know, as sentences."""
    faults: dict[str, str] = field(default_factory=dict)
    """Why a column cannot be used. That is an error only if the column is wanted."""
    share: float | None = None
    """How much of the source has been read, from 0 to 1, if known."""
    missing: Collection[str] = ()
    """The user's spellings of a missing value."""

    def check(self, wanted: Collection[str]) -> None:
        """Refuse, in one message, the wanted columns that could not be read."""
        if names := [name for name in self.faults if name in wanted]:
            shown, others = names[:_MOST_FAULTS], names[_MOST_FAULTS:]
            more = [f"Other columns with such cells: {listing(others)}."] if others else []
            raise InputError(" ".join([*(self.faults[name] for name in shown), *more]))

    def provisional(self) -> pd.DataFrame:
        """The frame with row numbers for each unread column, to learn whether that is wanted."""
        stand_ins = dict.fromkeys(self.faults, np.arange(len(self.frame)))
        return with_values(self.frame, stand_ins)


def whole(parts: Iterable[Chunk]) -> Chunk:
    """All the rows, as one chunk."""
    parts = list(parts)
    frames = [part.frame for part in parts if len(part.frame)] or [parts[0].frame]
    return Chunk(
        pd.concat(frames, ignore_index=True) if len(frames) > 1 else frames[0],
        list(dict.fromkeys(note for part in parts for note in part.notes)),
        {name: fault for part in reversed(parts) for name, fault in part.faults.items()},
        missing=parts[0].missing,
    )


def with_columns(frame: pd.DataFrame, columns: pd.Index) -> pd.DataFrame:
    """A later part of a table, with its columns in the order of the first."""
    if frame.columns.equals(columns):
        return frame
    for name in columns.symmetric_difference(frame.columns, sort=False):
        raise InputError(f"Column {name!r} is in some parts of the data and not in others.")
    return frame[columns]


def with_values(frame: pd.DataFrame, values: dict[str, Any]) -> pd.DataFrame:
    """A frame with these columns replaced. The others are shared, and the original is unchanged."""
    frame = frame.copy(deep=False) if values else frame
    for name, column in values.items():
        frame[name] = column
    return frame


@dataclass
class Reader:
    """Reads the cells of one table, chunk after chunk."""

    habits: Habits
    categorical: Collection[str] = ()
    columns: dict[str, Column] = field(default_factory=dict)
    noted: set[tuple[str, str]] = field(default_factory=set)

    def __call__(self, frame: pd.DataFrame) -> Chunk:
        """The rows of a frame, in which text may have been chosen to make labels of numbers."""
        types = dict(zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True))
        textual = set(filter(pd.api.types.is_string_dtype, set(types.values())))
        beside_types, names = not textual.issuperset(types.values()), []
        for name, dtype in types.items():
            if dtype in textual:
                if self.column(name).needs_reading(_first_distinct(frame[name]), beside_types):
                    names.append(name)
            elif self.habits.missing:
                names.append(name)
        return self.read(frame, names, lambda position: row_name(frame.index, position))

    def is_categorical(self, name: str) -> bool:
        return as_spelt(name, self.categorical) in self.categorical

    def column(self, name: str) -> Column:
        return self.columns.setdefault(name, Column(name, self.habits, self.is_categorical(name)))

    def read(self, frame: pd.DataFrame, names: list[str], place: Callable[[int], str]) -> Chunk:
        """Read these columns. `place` words a row's position for a message."""
        chunk, values = Chunk(frame, missing=self.habits.missing), {}
        jobs = [(self.column(name), frame[name].reset_index(drop=True)) for name in names]
        results = ordered_map(_attempt, jobs, threads=None if len(frame) > _WORTH_THREADS else 1)
        for (column, cells), result in zip(jobs, results, strict=True):
            if isinstance(result, CellError):
                position, cell, rest = result.args
                fault = f"has {str(cell)[:60]!r} in {place(position)}, {rest}"
                chunk.faults[column.name] = f"Column {column.name!r} {fault}"
            elif result is not cells:
                values[column.name] = result.array
            chunk.notes += column.notes
            column.notes.clear()
        chunk.frame = with_values(frame, values)
        chunk.notes += self._marks_taken_for_levels(chunk.frame)
        return chunk

    def _marks_taken_for_levels(self, frame: pd.DataFrame) -> Iterable[str]:
        """One note for each mark such as NA, with advice only if following it leaves most rows."""
        found = [(mark, c.name) for c in self.columns.values() for mark in c.marks]
        for mark in sorted({mark for mark, _ in set(found) - self.noted}):
            names = [name for each, name in found if each == mark and name in frame]
            advice = f' If it stands for a missing value, use `missing="{mark}"`.'
            is_rare = np.any([frame[n].array.isin([mark]) for n in names], axis=0).mean() <= 0.5
            yield f"{mark!r} is a level of {listing(names)}.{advice if is_rare else ''}"
        self.noted.update(found)


def read_frame(
    data: Any,
    reading: ReadingOptions | None = None,
    categorical: Collection[str] = (),
    names: Sequence[str] = (),
) -> Chunk:
    """A table in memory, with its cells read as a file's are. `names` are a bare array's."""
    if isinstance(data, Chunk):
        return data
    frame = as_frame(data, names)
    said = frame.attrs  # what `varsel.read` was told, and what it had to say
    reading = reading or ReadingOptions()
    if "missing" in said:
        reading = replace(reading, missing=sorted({*reading.missing, *said["missing"]}))
    chunk = Request(reading, {*categorical, *said.get("categorical", ())}).reader()(frame)
    return replace(chunk, notes=list(dict.fromkeys([*said.get("notes", ()), *chunk.notes])))


def _attempt(job: tuple[Column, pd.Series]) -> pd.Series | CellError:
    try:
        return job[0].read(job[1])
    except CellError as error:
        return error


def _first_distinct(cells: pd.Series) -> list[Any]:
    head = cells.iloc[:_HEAD] if len(cells) > _HEAD else cells
    try:
        return head.array.factorize()[1][:_DISTINCT].tolist()
    except TypeError:  # lists and the like
        return [[]]
