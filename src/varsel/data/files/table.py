"""The lines below a header become a tidy frame, without blanks, remarks and totals.

Text files and sheets both end here.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

import numpy as np
import pandas as pd

from varsel.data.cells import NO_NUMBER, is_number, is_word, label, plain_values, values_of
from varsel.data.files.layout import Layout
from varsel.data.reading import Chunk, Reader
from varsel.errors import InputError

_SUMMARY = re.compile(
    r"(grand )?totals?|sums?|means?|averages?|avg|medians?|sd|std\.? ?dev|min|max|count",
    re.IGNORECASE,
)
_HASH_VALUE = "#[0-9A-Fa-f]+"  # a rank or a colour
_SENTENCE = re.compile(r"[:*©]|(\S+ ){4}")
_LONGEST_FOOTER = 30
_LONG = 20_000


def tidy_chunks(pieces: Iterable[Chunk], layout: Layout, reader: Reader) -> Iterator[Chunk]:
    """Each piece has a column for each of the layout's, and a row for each line."""
    line, empty, row_names = layout.start + 1, None, None
    for piece, following in pairwise(chain(pieces, [None])):
        assert piece is not None
        cells = piece.frame
        if len(layout.names) > 1000:
            cells = cells.copy()  # one block of memory, not one for each column
        cells.index = lines = pd.RangeIndex(line, line := line + len(cells))
        cells, notes = _without_margins(cells, layout, reader, last=following is None)
        empty = _empty_columns(cells, layout, empty)
        for at in empty:
            del cells[at]
        first_is_unnamed = cells.shape[1] > 1 and not layout.names[cells.columns[0]]
        cells.columns = [layout.names[at] or f"column {at + 1}" for at in cells.columns]
        chunk = _read(cells, layout, reader, more=following is not None)
        frame = chunk.frame.set_axis(pd.RangeIndex(len(cells)))
        if len(cells) < len(lines):  # an empty line has made floats of them
            frame = with_integers(frame)
        if row_names is None:
            row_names = first_is_unnamed and _are_names(frame.iloc[:, 0])
        if row_names:
            chunk.faults.pop(frame.columns[0], None)
            chunk.notes.append("The first column has no name, and was taken as row names.")
            frame = frame.set_index(frame.columns[0]).rename_axis(index=None)
        notes = [*piece.notes, *layout.notes, *notes, *chunk.notes]
        yield Chunk(frame, notes, chunk.faults, piece.share, chunk.missing)


def too_many_cells(line: int, layout: Layout) -> InputError:
    return InputError(
        f"Line {line} has more cells than the table's {layout.width} columns. "
        "Put quotes around a cell that holds the separator, or name the extra column."
    )


def with_integers(frame: pd.DataFrame) -> pd.DataFrame:
    """Float columns that hold only whole numbers become integers."""
    floats = frame.select_dtypes(float)
    likely = floats.loc[:, (floats.head(20) % 1 == 0).all()]
    whole = ((likely % 1 == 0) & (likely.abs() < 2**53)).all()
    return frame.astype(dict.fromkeys(likely.columns[whole], "int64"))


def _read(cells: pd.DataFrame, layout: Layout, reader: Reader, more: bool) -> Chunk:
    """Read what pandas has not. If `more` rows follow, a column of numbers must stay one."""
    unread = [n for n, t in cells.dtypes.items() if t.kind not in "iuf" or reader.habits.missing]
    lines = cells.index
    chunk = reader.read(cells, unread, lambda i: f"row {lines[i] - layout.start} (line {lines[i]})")
    if more:
        undecided = cells.loc[:, ~cells.columns.isin(list(reader.columns))]
        for name in undecided.select_dtypes("number").dropna(axis=1, how="all"):
            reader.column(name).numeric = True
    return chunk


def _empty_columns(cells: pd.DataFrame, layout: Layout, known: list[int] | None) -> list[int]:
    """The columns with no name and no values, which the first rows decide."""
    unnamed = [at for at, name in enumerate(layout.names) if not name]
    empty = [at for at in unnamed if not any(map(label, cells[at].dropna()))]
    for at in sorted(set(unnamed) - set(empty)):
        if at >= layout.width:
            raise too_many_cells(cells[at].first_valid_index(), layout)
        if at in (known or ()):
            raise InputError(f"Column {at + 1} has values far down, but no name. Name it.")
    return empty if known is None else known


def _are_names(cells: pd.Series) -> bool:
    """Row names are words or whole numbers, and hardly repeat."""
    whole = cells.dtype.kind != "f" or (cells.dropna() % 1 == 0).all()
    return bool(whole) and 2 * cells.nunique() > len(cells)


def _without_margins(
    cells: pd.DataFrame, layout: Layout, reader: Reader, last: bool
) -> tuple[pd.DataFrame, list[str]]:
    notes = []
    if filler := _filler(cells, layout.names):
        cells = cells.drop(index=filler)
        if len(cells) and filler[0] < cells.index[-1]:
            notes.append("Lines with no data in them were skipped.")
    footer = dict(_footer(cells, reader.habits.decimal)) if last else {}
    notes += [f"Line {line} is {footer[line]}, and was skipped." for line in sorted(footer)]
    return cells.iloc[: len(cells) - len(footer)], notes


def _filler(cells: pd.DataFrame, names: Sequence[str]) -> list[int]:
    """The lines that are empty, start with #, or repeat the header."""
    first = cells.iloc[:, 0]
    repeats = []
    if first.dtype.kind == "O" and len(_filled(names[:3])) > 1:
        alike = cells[first == names[0]]
        repeats = [line for line, *row in alike.itertuples() if _filled(row) == _filled(names)]
    bare = np.ones(len(cells), bool)
    for _, column in cells.iloc[:, :0:-1].items():
        bare &= column.isna().to_numpy()
        if not bare.any():
            return repeats
    text = first[bare].map(label, na_action="ignore").astype("string").fillna("")
    value = text.str.fullmatch(_HASH_VALUE) | text.isin(NO_NUMBER) | (len(_filled(names)) < 2)
    remark = text.str.match("#|```") & ~value
    return repeats + text.index[(text == "") | remark].tolist()


def _footer(cells: pd.DataFrame, decimal: str | None) -> Iterator[tuple[int, str]]:
    """The remarks and summaries below the data, from the last up: each one's line and kind."""
    ends = cells.head(50).notna().any() | cells.tail(_LONGEST_FOOTER).notna().any()
    for end in range(len(cells) - 1, 0, -1)[:_LONGEST_FOOTER]:
        row, above = cells.iloc[end][ends], cells.iloc[:end]
        filled = row.dropna()
        text = filled.iloc[0].strip() if len(filled) and isinstance(filled.iloc[0], str) else ""
        alone = len(row) > 1 and filled.index.equals(row.index[:1]) and is_word(text)
        remark = alone and _is_remark(text, above[filled.index[0]], cells.index[end])
        summary = _SUMMARY.fullmatch(text.rstrip(":"))
        new = (remark or summary) and not (above[filled.index[0]] == filled.iloc[0]).any()
        if new and remark:
            yield cells.index[end], "a remark"
        elif _is_summary(row, above, decimal) if new else _is_total(row, above, decimal):
            yield cells.index[end], "a summary of the rows above"
        else:
            return


def _filled(row: Iterable[object]) -> list[object]:
    cells = (cell.strip() if isinstance(cell, str) else cell for cell in row)
    return [cell for cell in cells if not pd.isna(cell) and cell != ""]


def _is_remark(text: str, above: pd.Series, line: int) -> bool:
    """As opposed to the name of a case whose values are all missing."""
    after_gap = above.index[-1] < line - 1
    return after_gap or bool(_SENTENCE.search(text)) or any(map(is_number, above[:5].tolist()))


def _figures(
    row: pd.Series, above: pd.DataFrame, decimal: str | None
) -> Iterator[tuple[float, np.ndarray]]:
    """Each number of a row, with the numbers above it."""
    for column, cell in row.items():
        for value in values_of([cell.item() if isinstance(cell, np.generic) else cell], decimal):
            cells = above[column]
            if len(cells) > _LONG and pd.api.types.infer_dtype(cells) == "string":
                cells = plain_values(cells, decimal, "")
            parsed = cells.dtype.kind in "iuf"
            numbers = np.asarray(cells if parsed else values_of(cells.tolist(), decimal), float)
            finite = np.isfinite(numbers)
            if finite.any():
                yield value, numbers if finite.all() else numbers[finite]


def _is_summary(row: pd.Series, above: pd.DataFrame, decimal: str | None) -> bool:
    """A row labelled Total may also be a firm of that name, with ordinary figures."""
    if row.hasnans or any(map(is_number, above[row.first_valid_index()][:5].tolist())):
        return True
    return any(
        math.isclose(value, figure, rel_tol=1e-3)
        for value, numbers in _figures(row, above, decimal)
        for figure in (numbers.sum(), numbers.mean())
    )


def _is_total(row: pd.Series, above: pd.DataFrame, decimal: str | None) -> bool:
    """Whether most of a row's numbers are the sums of their columns, whatever its label."""
    hits = misses = 0
    for value, numbers in _figures(row, above, decimal):
        # The second 1 of a sparse column is a sum by chance.
        hit = math.isclose(value, numbers.sum(), rel_tol=1e-6) and len(numbers.nonzero()[0]) > 3
        hits, misses = hits + hit, misses + (not hit)
        if misses > hits + 2:
            break
    marked = row.hasnans or any(_SUMMARY.fullmatch(str(cell)) for cell in row.head(20))
    return hits > misses and (hits > 1 or marked)
