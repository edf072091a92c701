"""Tall data passes through in chunks, and leaves a triangle."""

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
from varsel.data.files import Chunk, Reading, Size, whole
from varsel.data.kinds import HEAD
from varsel.data.options import PER_ROW
from varsel.data.plan import Plan, plan_of
from varsel.data.stream.passes import Prepared, streamed
from varsel.data.stream.source import Source, chunks_of
from varsel.errors import InputError

CHUNK = Size(cells=3_000_000, least_rows=HEAD)
LOADED_CELLS = 10_000_000
"""Up to this size, the rows are kept unless the user says otherwise."""


def prepare(
    formula: str | None,
    data: Any,
    response: str | None = None,
    stream: bool | None = None,
    reading: Reading | None = None,
    **options: Any,
) -> Prepared:
    """The design of a table, a file, a folder, several tables or a Dask DataFrame.

    `options` are those of `design_of`.
    """
    settings = Options(**options)
    if need := _need_for_rows(settings):
        if stream:
            raise InputError(f"{need} needs the rows in memory. Leave out `stream`.")
        stream = False
    plan_for = partial(_plan, formula, response, settings)
    reading = replace(reading or Reading(), categorical=settings.categorical)

    if type(data).__module__.startswith("dask.dataframe"):
        from varsel.data.stream.partitions import Partitions

        if stream is not False:
            partitions = Partitions(data)
            return streamed(partitions, whole(_head(partitions.heads(HEAD), 0)[0]), plan_for)
        data = data.compute()
    elif source := _source(data, reading, stream):
        source, first = _look(source, stream)
        if source:
            prepared = streamed(source, first, plan_for)
            return prepared._replace(design=prepared.design.read_with(reading.missing))
        if first.faults:
            plan_for(first)
        data = first.frame
        data.attrs.update(notes=first.notes, missing=sorted(reading.missing))
    design = design_of(formula, data, response=response, **options)
    assert design.sample is not None
    return Prepared(design, design.sample)


def _need_for_rows(options: Options) -> str | None:
    if not options.family.gaussian:
        return f"The {options.family.name} family"
    if options.lead or options.index is not None:
        return "Time order, with `lead` or `index`,"
    by_row = [name for name in PER_ROW if not isinstance(getattr(options, name), str | None)]
    return f"`{by_row[0]}` given as values, not as a column," if by_row else None


def _source(data: Any, reading: Reading, stream: bool | None) -> Source | None:
    """None for one table, which is in memory already."""
    if isinstance(data, str | os.PathLike):
        size = None if stream is False else CHUNK
        path = data if data == "-" else Path(os.path.expanduser(data)).absolute()  # noqa: PTH111
        piped = isinstance(path, str) or path.is_fifo() or path.is_char_device()
        return Source(partial(files.chunks, path, reading, size), once=piped)
    if hasattr(data, "read_next_batch") or isinstance(data, Iterator):
        return Source(partial(chunks_of, data, CHUNK), once=True)
    if isinstance(data, list | tuple) and data and hasattr(data[0], "columns"):
        return Source(partial(chunks_of, data, CHUNK))
    return Source(partial(chunks_of, [data], CHUNK)) if stream else None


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
    """A column that could not be read is an error only if the plan uses it.

    Row numbers stand in for it, so that an identifier is still set aside by its name.
    """
    for name in head.faults:
        head.frame[name] = np.arange(len(head.frame))
    plan = plan_of(formula, head.frame, response, options)
    head.check(plan.columns)
    return plan
