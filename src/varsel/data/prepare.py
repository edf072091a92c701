"""The one way in: a frame, a file, several tables or a Dask DataFrame becomes a design."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from varsel.data import files
from varsel.data.design import Options, design_of
from varsel.data.frames import is_table
from varsel.data.kinds import HEAD
from varsel.data.options import PER_ROW
from varsel.data.plan import Plan, plan_of
from varsel.data.reading import Chunk, Request, read_frame, whole
from varsel.data.stream import Prepared, streamed
from varsel.data.stream.source import Partitions, Source, chunks_of
from varsel.errors import InputError
from varsel.options.reading import ReadingOptions

CHUNK_CELLS = 3_000_000
LOADED_CELLS = 10_000_000
"""Up to this size, the rows are kept unless the user says otherwise."""


def prepare(
    formula: str | None,
    data: Any,
    response: str | None = None,
    stream: bool | None = None,
    reading: ReadingOptions | None = None,
    **options: Any,
) -> Prepared:
    """The design, with its rows or, if they were streamed, their triangle."""
    settings = Options(**options)
    if need := _need_for_rows(settings):
        if stream:
            raise InputError(f"{need} needs the rows in memory. Leave out `stream`.")
        stream = False
    reading = reading or ReadingOptions()
    request = Request(reading, settings.categorical, None, CHUNK_CELLS, HEAD)
    source: Source | None
    if type(data).__module__.startswith("dask.dataframe") and stream is not False:
        source = Partitions(data, request)
        rows = whole(_head(source.heads(HEAD), 0)[0])
    elif source := _source(data, request, stream):
        source, rows = _look(source, stream)
    else:
        rows = read_frame(data, reading, settings.categorical)
    if source:
        prepared = streamed(source, rows, partial(_plan, formula, response, settings))
        return prepared._replace(design=prepared.design.read_with(reading.missing))
    design = design_of(formula, rows, response=response, **options)
    assert design.sample is not None
    return Prepared(design, design.sample)


def _need_for_rows(options: Options) -> str | None:
    if not options.family.gaussian:
        return f"The {options.family.name} family"
    if options.lead or options.index is not None:
        return "Time order, with `lead` or `index`,"
    by_row = [name for name in PER_ROW if not isinstance(getattr(options, name), str | None)]
    return f"`{by_row[0]}` given as values, not as a column," if by_row else None


def _source(data: Any, request: Request, stream: bool | None) -> Source | None:
    """None for one table, which is in memory already."""
    if isinstance(data, str | os.PathLike):
        request = replace(request, cells=0, least_rows=0) if stream is False else request
        path = data if data == "-" else Path(os.path.expanduser(data)).absolute()  # noqa: PTH111
        piped = isinstance(path, str) or path.is_fifo() or path.is_char_device()
        return Source(partial(files.chunks, path, request), once=piped)
    if isinstance(data, Iterator) or type(data).__name__.endswith(("BatchReader", "StreamReader")):
        return Source(partial(chunks_of, data, request), once=True)
    if isinstance(data, list | tuple) and data and is_table(data[0]):
        return Source(partial(chunks_of, data, request))
    return Source(partial(chunks_of, [data], request)) if stream else None


def _look(source: Source, stream: bool | None) -> tuple[Source | None, Chunk]:
    """A source to stream and its first rows; or no source, and all the rows."""
    chunks = source.open(None)
    head, more = _head(chunks, {True: 0, None: LOADED_CELLS, False: np.inf}[stream])
    if not (stream or more):
        return None, whole(head)
    first = whole(_head(iter(head), 0)[0])
    return Source(partial(_resume, head, chunks), once=True) if source.once else source, first


def _head(chunks: Iterator[Chunk], cells: float) -> tuple[list[Chunk], bool]:
    """Enough chunks to judge the columns and pass this many cells, and whether more follow.

    Rows are worth compressing only if they far outnumber the columns.
    """
    head: list[Chunk] = []
    rows = 0
    for chunk in chunks:
        head.append(chunk)
        rows, columns = rows + len(chunk.frame), chunk.frame.shape[1]
        if rows >= max(HEAD, 4 * columns) and rows * columns > cells:
            return head, True
    return head, False


def _resume(head: list[Chunk], rest: Iterable[Chunk], columns: object) -> Iterator[Chunk]:
    """The chunks that were looked at, let go one by one, and then the others."""
    return chain((head.pop(0) for _ in range(len(head))), rest)


def _plan(formula: str | None, response: str | None, options: Options, head: Chunk) -> Plan:
    """A column that could not be read is an error only if the plan uses it."""
    plan = plan_of(formula, head.provisional(), response, options)
    head.check(plan.columns)
    return plan
