"""Where the table is, in the first rows of a sheet or text file, and what its columns are named."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from varsel.data.cells import NO_NUMBER, is_number, is_word
from varsel.errors import InputError
from varsel.options.reading import ReadingOptions

Row = Sequence[str]

HEAD_ROWS = 200
"""How many rows the layout is found from."""

_UNIT = re.compile(
    r"[(\[].*[)\]]|-+|[%$€£]|°?[CFK]|[kmcµ]?[gmlsVWJNL][²³23]?(/\w+)?|min|h|hours|days|years|[kMG]?Hz"
    r"|kWh|[kMG]B|dB|[hk]?Pa|USD|EUR|GBP|lbs?|ft|in|mph|count|units?"
)
_NO_NAME = re.compile(r"|Unnamed: \d+")


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]
    """One for each cell of a data row; empty where the header has none."""
    width: int
    """How many of them the header spans."""
    header: int
    start: int
    """The header and the first data row, counted from 0."""
    numeric: frozenset[int]
    text: frozenset[int]
    """The columns whose first cells are mostly numbers, and those with words. Some are neither."""
    notes: tuple[str, ...]


def find_layout(rows: Sequence[Row], reading: ReadingOptions) -> Layout:
    """Skip titles and export details above the header, and a row of units below it."""
    filled = {line: row for line, row in enumerate(rows) if any(row)}
    if not filled:
        raise InputError("The file is empty.")
    body = _typical_rows([row for row in filled.values() if not is_comment(row)] or [[]])
    used = {column for row in body for column, cell in enumerate(row) if cell}
    numeric = frozenset(column for column in used if _mostly_numbers(body, column))
    cells = (cell for row in body for cell in enumerate(row))
    text = frozenset(column for column, cell in cells if column not in numeric and is_word(cell))
    notes = []
    if reading.header and not reading.names:
        header = _header_line(filled, used, numeric)
        names, start = _names(filled, header, numeric), header + 1
        if any(line < header for line in filled):
            notes.append(f"The column names are on line {start}; the lines above were skipped.")
        if numeric and _holds_units(filled.get(start, ()), numeric):
            start += 1
            notes.append(f"Line {start} holds units, and was skipped.")
        if _lacks_name_for_row_names(names, body, numeric):
            names.insert(0, "")
    else:
        header = start = next((line for line in filled if not is_comment(filled[line])), 0)
        names = list(reading.names) or [f"column {at + 1}" for at in range(len(rows[start]))]
        if not max(used, default=0) < len(set(names)) == len(names) <= max(map(len, body)):
            raise InputError(f"Give {len(body[0])} different `names`, one for each column.")
    spare = [""] * (max(map(len, rows[start:]), default=0) - len(names))
    return Layout((*names, *spare), len(names), header, start, numeric, text, tuple(notes))


def is_comment(row: Row) -> bool:
    """A remark in the first cell, or a Markdown fence. A column may be called "#" or "# rooms"."""
    return bool(row) and row[0].startswith(("#", "```")) and not any(row[1:])


def _typical_rows(rows: list[Row]) -> list[Row]:
    """A few rows from the table proper, rather than the remarks around it."""
    sizes = [sum(map(bool, row)) for row in rows]
    usual = max(Counter(sizes).items(), key=lambda pair: (pair[0] * pair[1], pair[0]))[0]
    full = [row for row, size in zip(rows, sizes, strict=True) if 2 * size > usual] or rows
    return full[len(full) // 2 :][: max(3, 1000 // max(usual, 1))]


def _mostly_numbers(rows: list[Row], column: int) -> bool:
    cells = [row[column] for row in rows if column < len(row) and row[column] not in NO_NUMBER]
    return 2 * sum(map(is_number, cells)) > len(cells)


def _header_line(filled: dict[int, Row], used: set[int], numeric: frozenset[int]) -> int:
    """The row above the data that names most columns; among equals, the first after a gap."""

    def cells(line: int, columns: set[int] | frozenset[int]) -> list[str]:
        return [cell for column, cell in enumerate(filled[line]) if cell and column in columns]

    def is_record(line: int) -> bool:
        return 2 * sum(map(is_number, cells(line, numeric))) > len(numeric)

    def is_broad(line: int) -> bool:
        return 2 * len(cells(line, used)) > len(used)

    lines = [line for line, row in filled.items() if not is_comment(row)] or list(filled)
    if not numeric:
        return next(filter(is_broad, lines), lines[0])
    above, gaps = {}, 0
    for line, following in pairwise([*lines, lines[-1]]):
        if is_record(line) and is_record(following):
            break
        gaps += line - 1 not in filled or filled[line - 1][0].startswith("#")
        above[line] = (len(set(filter(is_word, cells(line, used)))), gaps, -line)
    # With no broad row above the numbers, the names are numbers too: years, or wavelengths.
    return max(filter(is_broad, above), key=above.__getitem__, default=line)


def _names(filled: dict[int, Row], header: int, numeric: frozenset[int]) -> list[str]:
    names = [" ".join(unicodedata.normalize("NFC", cell).splitlines()) for cell in filled[header]]
    if _looks_like_data(names, numeric):
        raise InputError(
            f"Line {header + 1} holds numbers where the column names should be. "
            "If the file has no header, give `names`, or `header=False` to number the columns."
        )
    upper = filled.get(header - 1, ())
    if sum(map(bool, upper)) > 1 and len(upper) == len(names):  # cells merged over two rows
        names = [name or over for name, over in zip(names, upper, strict=True)]
    names = ["" if _NO_NAME.fullmatch(name) else name for name in names]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise InputError(
                f"{count} columns are named {name!r} on line {header + 1}. Give each its own name."
            )
    return names


def _looks_like_data(row: Row, numeric: frozenset[int]) -> bool:
    """Names that are numbers, such as years, count upwards."""
    cells = [cell for column, cell in enumerate(row) if column in numeric and cell]
    if not cells or any(map(is_word, cells)):
        return False
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return any(map(is_number, cells))
    steps = {int(b) - int(a) for a, b in pairwise(cells)}
    labelled = any(map(is_word, row)) and min(steps) > 0
    return not (labelled or (cells[0] == "0" and steps == {1}))


def _holds_units(row: Row, numeric: frozenset[int]) -> bool:
    over_numbers = [cell for column, cell in enumerate(row) if column in numeric and cell]
    return (
        any(map(is_word, over_numbers))
        and all(_UNIT.fullmatch(cell) for cell in row if cell)
        and not any(map(is_number, row))
    )


def _lacks_name_for_row_names(names: list[str], body: list[Row], numeric: frozenset[int]) -> bool:
    """R's write.table starts each row with its name, and gives that column none."""
    if len(names) < 2 or not all(names) or names[0].casefold() in ("id", "name"):
        return False
    if any(len(row) != len(names) + 1 for row in body) or not any(row[-1] for row in body):
        return False
    first = [row[0] for row in body]
    if 0 not in numeric:
        return len(set(first)) == len(first)
    whole = all(cell.isdecimal() and len(cell) < 10 for cell in first)
    return whole and all(int(a) < int(b) for a, b in pairwise(first))
