"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from varsel.data.cells import decimal_mark, is_number, label, numeral
from varsel.data.files.layout import HEAD_ROWS, find_layout
from varsel.data.files.table import tidy_chunks, with_integers
from varsel.data.reading import Chunk, Request
from varsel.errors import InputError, unknown

MAX_CELLS = 100_000_000
MAX_UNPACKED = 4 << 30


def read_workbook(path: Path, request: Request) -> Iterator[Chunk]:
    _check_size(path)
    reading, merges = request.reading, path.suffix.lower() != ".ods"
    with CalamineWorkbook.from_path(path) as book:
        name = _choose_sheet(book, reading.sheet)
        sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
        rows = sheet.to_python(skip_empty_area=False)
        others = [repr(other) for other in book.sheet_names if other != name]
    layout = find_layout([list(map(label, row)) for row in rows[:HEAD_ROWS]], reading)
    cells = np.array(rows, dtype=object)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        if layout.start <= top < len(cells) and left < cells.shape[1]:
            cells[top : bottom + 1, left] = cells[top, left]  # merged, it belongs to each row
    cells = cells[layout.start :]
    cells[cells == ""] = np.nan
    written = (cell for cell in cells[:HEAD_ROWS].flat if isinstance(cell, str))
    reader = request.reader(decimal_mark(map(numeral, written)), grouping="", typed_by_hand=True)
    piece = Chunk(with_integers(pd.DataFrame(cells).infer_objects()), share=1.0)
    if others and reading.sheet is None:
        piece.notes.append(f"Read sheet {name!r}. `sheet` chooses another: {', '.join(others)}.")
    return tidy_chunks([piece], layout, reader)


def _check_size(path: Path) -> None:
    """A sheet is held as a full grid, so one far-off cell could take all the memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
            raise InputError(f"The workbook unpacks to over the limit of {MAX_UNPACKED >> 30} GB.")
        for member in archive.namelist():
            with archive.open(member) as part:
                corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                columns = reduce(lambda total, letter: 26 * total + letter - 64, corner[1], 0)
                if columns * int(corner[2]) > MAX_CELLS:
                    raise InputError(
                        f"A sheet reaches cell {(corner[1] + corner[2]).decode()}, over the limit "
                        f"of {MAX_CELLS:,} cells. Delete what lies outside the table, or save it "
                        "as CSV."
                    )


def _choose_sheet(book: CalamineWorkbook, wanted: str | int | None) -> str:
    """By name or by number from 1; by default, the first visible one that holds a table."""
    names = book.sheet_names
    if wanted is None:
        visible = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        ] or names
        tables = (name for name in visible if _holds_table(book, name))
        return visible[0] if len(visible) == 1 else next(tables, visible[0])
    if str(wanted) in names:
        return str(wanted)
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise unknown("sheet", wanted, names)


def _holds_table(book: CalamineWorkbook, name: str) -> bool:
    rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=HEAD_ROWS)
    records = (row for row in rows if len(row) - row.count("") > 1 and any(map(is_number, row)))
    return sum(1 for _ in records) > 2
