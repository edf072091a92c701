"""Tables from files: `read` for all the rows at once, `chunks` for a few at a time."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pandas as pd

from varsel.checks import as_spelt
from varsel.data.files.delimited import COMPRESSION, read_delimited
from varsel.data.files.table import with_integers
from varsel.data.files.typed import STATISTICAL, read_parquet, read_statistical
from varsel.data.files.workbook import read_workbook
from varsel.data.reading import Chunk, Request, read_frame, whole, with_columns, with_values
from varsel.errors import InputError
from varsel.options import Given, takes
from varsel.options.reading import ReadOptions

_READERS: dict[str, Callable[[Path, Request], Iterator[Chunk]]] = {
    **dict.fromkeys([".csv", ".tsv", ".tab", *COMPRESSION], read_delimited),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_workbook),
    **dict.fromkeys([".parquet", ".parq", ".pq"], read_parquet),
    **dict.fromkeys(STATISTICAL, read_statistical),
}
_NULL = "__HIVE_DEFAULT_PARTITION__"
_UNSUPPORTED = (".zip", ".7z", ".json", ".jsonl", ".rds", ".rda", ".rdata", ".pdf", ".numbers")


@takes(ReadOptions)
def read(path: str | os.PathLike[str], given: Given) -> pd.DataFrame:
    """Read a table as it was saved or typed.

    `path` is a CSV or TSV file (also compressed), a workbook, a Parquet, Stata, SAS or SPSS file, a
    folder of files with the same columns, or "-" for standard input. What was skipped or
    interpreted is listed in `frame.attrs["notes"]`. A file that cannot be read, or could be read in
    two ways, raises an `InputError` that names the line and the cell.
    """
    options = ReadOptions(**given)
    chunk = whole(chunks(path, Request(options, options.categorical)))
    frame = chunk.frame
    if options.columns is not None:
        wanted = [as_spelt(name, frame.columns) for name in options.columns]
        frame = frame.loc[:, frame.columns.isin(wanted)]
    chunk.check(frame.columns)
    said = {"notes": chunk.notes, "missing": options.missing, "categorical": options.categorical}
    frame.attrs = {key: list(values) for key, values in said.items() if values}
    return frame


def chunks(
    path: str | os.PathLike[str], request: Request, columns: Sequence[str] | None = None
) -> Iterator[Chunk]:
    """The rows of a file or folder, in chunks of the requested size, or else a file at a time."""
    request = replace(request, columns=columns)
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Give the path of a file, not a {type(path).__name__}.")
    source = Path(os.path.expanduser(path))  # noqa: PTH111 (it tolerates an unknown user)
    try:
        if path == "-" or source.is_fifo() or source.is_char_device():
            yield from _piped(None if path == "-" else source, request)
        elif source.is_dir():
            yield from _folder(source, request)
        else:
            source.stat()
            yield from _file(source, request)
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from None


def _file(path: Path, request: Request, name: str = "") -> Iterator[Chunk]:
    name, suffix = name or path.name, path.suffix.lower()
    reader = _READERS.get(suffix, read_delimited)
    if suffix in _UNSUPPORTED:
        raise InputError(f"Cannot read {suffix} files. Save the table as CSV, xlsx or Parquet.")
    if request.reading.sheet is not None and reader is not read_workbook:
        raise InputError(f"{name} is not a workbook, so leave out `sheet`.")
    try:
        yield from reader(path, request)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        reason = " ".join(str((isinstance(error, OSError) and error.strerror) or error).split())
        raise InputError(f"Cannot read {name}: {reason[:200].rstrip('.')}.") from error


def _piped(pipe: Path | None, request: Request) -> Iterator[Chunk]:
    """A pipe can be read only once, and the layout needs a first look, so it goes to disk."""
    if pipe is None and sys.stdin.isatty():
        raise InputError("Nothing was piped to standard input. Give a file instead of '-'.")
    with (
        pipe.open("rb") if pipe else nullcontext(sys.stdin.buffer) as stream,
        tempfile.TemporaryDirectory() as folder,
    ):
        start = stream.read(2)
        copy = Path(folder, "input.gz" if start == b"\x1f\x8b" else "input.csv")
        with copy.open("wb") as file:
            file.write(start)
            shutil.copyfileobj(stream, file)
        yield from _file(copy, request, "the input")


def _folder(folder: Path, request: Request) -> Iterator[Chunk]:
    """Its tables in order of name. A subfolder named key=value adds that column."""
    if any((folder / log).is_dir() for log in ("_delta_log", ".hoodie")):
        raise InputError(
            f"{str(folder)!r} is a Delta or Hudi table, which keeps the files of deleted rows. "
            "Read it with its own library, such as deltalake, and pass the frame."
        )
    sizes = {
        file: file.stat().st_size
        for file in sorted(folder.rglob("*"), key=_natural_order)
        if file.suffix.lower() in _READERS
        and file.is_file()
        and not any(part.startswith((".", "_", "~$")) for part in file.relative_to(folder).parts)
    }
    if not sizes:
        raise InputError(f"The folder {str(folder)!r} holds no CSV or Parquet files.")
    done, total, columns = 0, sum(sizes.values()), None
    names = [file.relative_to(folder) for file in sizes]
    keys = read_frame(pd.DataFrame(map(_partition, names)), request.reading, request.categorical)
    values = with_integers(keys.frame)
    for at, (file, name) in enumerate(zip(sizes, names, strict=True)):
        try:
            for chunk in _file(file, request):
                rows = [at] * len(chunk.frame) if values.size else []
                added = {key: column.array.take(rows) for key, column in values.items()}
                chunk.frame = with_values(chunk.frame, added)
                columns = chunk.frame.columns if columns is None else columns
                chunk.frame = with_columns(chunk.frame, columns)
                chunk.faults = {key: f"{name}: {fault}" for key, fault in chunk.faults.items()}
                chunk.share = (done + sizes[file] * (chunk.share or 0)) / total
                yield chunk
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        done += sizes[file]


def _natural_order(path: Path) -> list[str]:
    """part.2 comes before part.10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]


def _partition(file: Path) -> dict[str, str]:
    pairs = (unquote(part).split("=", 1) for part in file.parent.parts if "=" in part)
    return {key: "" if value == _NULL else value for key, value in pairs}
