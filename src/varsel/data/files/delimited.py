"""CSV and its relatives. The first lines give the layout; pandas parses the rest."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any
from warnings import catch_warnings

import pandas as pd

from varsel.data.cells import NO_NUMBER, decimal_mark, is_number, is_word, numeral
from varsel.data.files.layout import HEAD_ROWS, Layout, Row, find_layout, is_comment
from varsel.data.files.table import tidy_chunks, too_many_cells
from varsel.data.files.typed import check_width
from varsel.data.reading import Chunk, Reader, Request
from varsel.errors import InputError
from varsel.options.reading import ReadingOptions

COMPRESSION: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
MAX_LINE = 1 << 25
_SMALL = 1 << 24
_HEAD_SIZE = 1 << 16
_EXACT_FLOATS = {"float_precision": "round_trip"} if pd.__version__ < "3.1" else {}
"""pandas rounds correctly without being asked from version 3.1."""
_SEPARATORS = "\t;|,"  # in order of precedence, since cells often hold commas


def read_delimited(path: Path, request: Request) -> Iterator[Chunk]:
    reading = request.reading
    try:
        with _open(path, reading) as (_, text):
            head = _head(text)
        separator = _separator(head)
        rows = list(_split(io.StringIO(head), separator))
        layout = find_layout(rows[:HEAD_ROWS], reading)
        layout = replace(layout, names=(*layout.names, ""))  # a spare catches a cell too many
        if len(head) >= _HEAD_SIZE and head.count('"') % 2:
            rows.pop()  # its quoted cell goes on
        _check_rows(rows, layout, separator)
        cells = [cell for row in rows[layout.start :] for cell in row if "." in cell or "," in cell]
        reader = request.reader(
            decimal_mark(map(numeral, cells[:5000])),
            presumed="," if separator == ";" else ".",
            grouping="," if separator == "," else "",
            typed_by_hand=True,
            bare_na=cache(partial(_writes_na_as_r_does, path, reading, head, rows[layout.header])),
        )
        options = _parser_options(layout, rows[layout.start :], separator, reader)
        options["skipinitialspace"] = f"{separator} " in head  # it slows the parser down
        body = partial(_open, path, reading, layout.start, separator)
        yield from tidy_chunks(_pieces(path, body, options, request), layout, reader)
    except UnicodeError:
        raise InputError(
            f"The file is not {reading.encoding or 'UTF-8'} text. Give its encoding, "
            'such as `encoding="cp1252"` for Western Windows or `encoding="utf-16"`.'
        ) from None
    except pd.errors.ParserError as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            raise too_many_cells(layout.start + int(line[1]), layout) from None
        if row := re.search(r"inside string starting at row (\d+)", str(error)):
            raise _unclosed_quote(layout.start + int(row[1]) + 1) from None
        raise


@contextmanager
def _open(
    path: Path, reading: ReadingOptions, skip: int = 0, separator: str = ","
) -> Iterator[tuple[IO[bytes], IO[str]]]:
    """The file as stored, and its text after `skip` rows, with every line end made LF."""
    codec = codecs.lookup(reading.encoding or "utf-8").name
    with path.open("rb") as stored:
        module = COMPRESSION.get(path.suffix.lower())
        unpacked = module.open(stored) if module else stored
        text = io.TextIOWrapper(unpacked, "utf-8-sig" if codec == "utf-8" else codec)
        list(islice(_split(iter(text.readline, ""), separator), skip))
        yield stored, text


def _head(text: IO[str]) -> str:
    """The first whole lines."""
    lines: list[str] = []
    size = 0
    while (size < _HEAD_SIZE or len(lines) < 5) and (line := text.readline(MAX_LINE)):
        if len(line) == MAX_LINE:
            raise InputError(f"Line {len(lines) + 1} is over the limit of {MAX_LINE:,} characters.")
        check_width(max(map(line.count, _SEPARATORS)) + 1)
        lines.append(line)
        size += len(line)
    if lines and "\0" in lines[0]:
        raise UnicodeError
    return "".join(lines)


def _split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    csv.field_size_limit(max(csv.field_size_limit(), 6 * MAX_LINE))
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ([cell.strip() for cell in row] for row in rows)


def _separator(head: str) -> str:
    """The one that splits most lines into the same number of cells."""

    @cache
    def rows(separator: str) -> list[Row]:
        first = islice(_split(io.StringIO(head), separator), 60)
        return [row for row in first if any(row) and not is_comment(row)]

    def agreement(separator: str) -> int:
        counts = Counter(len(row) for row in rows(separator) if len(row) > 1)
        # R's header is one cell short, as is a row that stops at its last value.
        return max((2 * counts[width] + counts[width - 1] for width in counts), default=0)

    if declared := re.match(r'"?sep=([ -~\t])"?\n', head):
        return declared[1]
    best = max([mark for mark in _SEPARATORS if mark in head] or [","], key=agreement)
    # Columns that are aligned with spaces may have a tab among them.
    last = rows(best)[-1] if best == "\t" and rows(best) else []
    has_run = any(is_word(c) and " " in c and all(map(is_number, c.split())) for c in last)
    if agreement(best) >= len(rows(best)) and not has_run:
        return best
    spaced = [len(row) for row in rows(" ")]
    aligned = spaced and spaced[0] > 1 and set(spaced[1:]) in ({spaced[0]}, {spaced[0] + 1})
    return " " if aligned else best


def _check_rows(rows: list[Row], layout: Layout, separator: str) -> None:
    """Refuse what pandas would take silently: values moved sideways, or swallowed by a quote."""
    body = dict(enumerate(rows[layout.start :], layout.start + 1))
    lengths = sorted(len(row) for row in body.values() if row)
    if lengths and len(layout.names) > 1000 + 10 * lengths[len(lengths) // 2]:  # all get padded
        raise InputError(
            f"Line {rows.index(max(rows, key=len)) + 1} has {len(layout.names) - 1:,} cells, far "
            "more than the others. Remove the extra separators."
        )
    needed = max(layout.numeric, default=0) + 1
    short = [
        line for line, row in body.items() if len(row) < needed and any(map(is_number, row[1:]))
    ]
    if 0 < len(short) <= max(1, len(body) / 10):  # more often, it is how the file writes a gap
        raise InputError(
            f"Line {short[0]} has {len(body[short[0]])} cells, and the header has {layout.width}. "
            "Give it one for each column, empty if need be."
        )
    for line, row in body.items():
        for cell in row:
            breaks = cell.count("\n")
            if breaks and cell.count(separator) == breaks * (layout.width - 1):
                inner = re.split(f"[\r\n{re.escape(separator)}]", cell)
                if any(is_number(part.strip()) for part in inner):
                    raise _unclosed_quote(line)


def _unclosed_quote(line: int) -> InputError:
    return InputError(f'A quote (") opens on line {line} and does not close. Close or remove it.')


def _writes_na_as_r_does(path: Path, reading: ReadingOptions, head: str, names: Row) -> bool:
    if not all(f'"{name}"' in head for name in names[:50] if name):
        return False
    with _open(path, reading) as (_, text):
        blocks = iter(lambda: "".join(text.readlines(1 << 20)), "")
        return not any('"NA"' in block for block in blocks)


def _parser_options(
    layout: Layout, rows: list[Row], separator: str, reader: Reader
) -> dict[str, Any]:
    columns = range(len(layout.names))
    decimal = reader.habits.decimal or reader.habits.presumed
    markers: Any = sorted({"", "NA", *NO_NUMBER.intersection(chain.from_iterable(rows))})
    labels = {at for at in columns if reader.is_categorical(layout.names[at])}
    numeric = layout.numeric - labels
    if len(numeric) < layout.width:  # outside a column of numbers, NA may be a level
        markers = {at: markers if at in numeric else [""] for at in columns}
    return {
        "sep": r"\s+" if separator == " " else separator,
        "decimal": "." if decimal == separator else decimal,
        "dtype": dict.fromkeys(columns if decimal == separator else layout.text | labels, "str"),
        "header": None,
        "names": columns,
        "skip_blank_lines": False,
        "keep_default_na": False,
        "na_values": markers,
        **_EXACT_FLOATS,
    }


def _pieces(path: Path, body: Any, options: dict[str, Any], request: Request) -> Iterator[Chunk]:
    """`body` opens the file at its first row of data."""
    size, rows = path.stat().st_size, request.rows(len(options["names"]))
    if rows and (size >= _SMALL or path.suffix.lower() in COMPRESSION):
        with body() as (stored, text):
            for frame in pd.read_csv(text, chunksize=rows, low_memory=False, **options):
                yield Chunk(frame, share=stored.tell() / size)
        return
    # pandas is fastest when it is given no types, so text is named only if it was missed.
    for types in (options["dtype"] if request.categorical else None, options["dtype"]):
        with body() as (_, text), catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(text, **options | {"dtype": types})
        kinds = {pd.api.types.infer_dtype(frame[at]) for at in options["dtype"]}
        if types or kinds <= {"string", "boolean"}:
            break
    yield Chunk(frame, share=1.0)
