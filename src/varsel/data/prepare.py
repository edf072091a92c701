"""The one way in: a frame, a file, several tables or a Dask DataFrame becomes a design."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, count, islice
from operator import methodcaller
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from varsel.data import files, long
from varsel.data.cached import HEAD, CachedFrame
from varsel.data.design import Design, Options, design_of
from varsel.data.formula.algebra import needs_earlier_rows
from varsel.data.frames import Columnar
from varsel.data.options import PER_ROW
from varsel.data.plan import Plan, plan_of
from varsel.data.reading import Chunk, Request, read_frame, whole
from varsel.data.stream import Folding, FoldTriangles, Partitions, Reducer, Source, chunks_of
from varsel.data.usage import is_costly, listing
from varsel.errors import InputError
from varsel.folds import DEFAULT_FOLDS
from varsel.linalg import ScaleError, Triangle
from varsel.options.reading import ReadingOptions
from varsel.sample import Sample

CHUNK_CELLS = 3_000_000
LOADED_CELLS = 10_000_000
"""Up to this size, the rows are kept unless the user says otherwise."""
_SLICE_CELLS = 5_000_000


class Prepared(NamedTuple):
    design: Design
    rows: Sample | Triangle | Iterator[Sample]
    """The triangle if they were streamed, and a sample for each of the user's imputations."""
    fold_triangles: FoldTriangles | None = None


def prepare(
    formula: str | None,
    data: Any,
    response: str | None = None,
    stream: bool | None = None,
    reading: ReadingOptions | None = None,
    imputation_column: str | None = None,
    **options: Any,
) -> Prepared:
    """The design, with its rows or, if they were streamed, their triangle."""
    settings = Options(**options)
    if need := _need_for_rows(formula, settings):
        if stream:
            raise InputError(f"{need} needs the rows in memory. Leave out `stream`.")
        stream = False
    reading = reading or ReadingOptions()
    request = Request(reading, settings.categorical, None, CHUNK_CELLS, HEAD)
    source: Source | None
    if type(data).__module__.startswith("dask.dataframe") and stream is not False:
        source = Partitions(data, request)
        rows = whole(_head(source.fetch(source.frame.map_partitions(methodcaller("head", HEAD)))))
    elif source := _source(data, request, stream):
        source, rows = _look(source, stream)
    else:
        rows = read_frame(data, reading, settings.categorical)
    if column := long.imputation_column(rows.frame.columns, imputation_column):
        if source:
            raise InputError(
                f"The imputations in {column!r} must be in memory. Use `stream=False`."
            )
        rows.check([column])
        rows, *others = (replace(rows, frame=frame) for frame in long.separate(rows.frame, column))
        if others:
            return prepare_imputations(formula, [rows, *others], response, reading, **options)
    if source:
        return _streamed(source, rows, partial(_plan, formula, response, settings))
    design = design_of(formula, rows, response=response, **options)
    assert design.sample is not None
    return Prepared(design, design.sample)


def prepare_imputations(
    formula: str | None,
    tables: Iterable[Any],
    response: str | None = None,
    reading: ReadingOptions | None = None,
    **options: Any,
) -> Prepared:
    """The design of the first of several completed tables, with the rows of each."""
    if isinstance(tables, str | os.PathLike | pd.DataFrame | Columnar):
        raise InputError("Give the imputations as a list of frames, or a long table to ModelSpace.")
    categorical = Options(**options).categorical
    read = (read_frame(table, reading, categorical) for table in tables)
    if len(head := list(islice(read, 2))) < 2:
        raise InputError(f"Pooling needs two imputations or more, and there are {len(head)}.")
    design = design_of(formula, head[0], response=response, **options | {"incomplete": "drop"})
    used = np.asarray(design.rows)

    def sample(number: int, table: Chunk) -> Sample:
        table.check([*design.recipe.columns, *design.recipe.target.columns])
        rows, positions = design.recipe.sample(table.frame)
        if len(table.frame) != design.usage.rows_read or not np.array_equal(positions, used):
            raise InputError(
                f"Imputation {number} has other rows or other gaps than the first. Each must "
                "complete the same table."
            )
        return rows

    return Prepared(design, map(sample, count(1), chain(head, read)))


def _need_for_rows(formula: str | None, options: Options) -> str | None:
    if not options.family.gaussian:
        return f"The {options.family.name} family"
    if options.lead or options.index is not None:
        return "Time order, with `lead` or `index`,"
    if needs_earlier_rows(formula):
        return "A formula with lag() or diff()"
    if options.grouped_by or "cluster(" in (formula or ""):
        return f"`{options.grouped_by or 'cluster'}`"
    if options.weight_kind in ("frequency", "sampling"):
        return f'`weight_kind="{options.weight_kind}"`'
    if options.incomplete == "impute":
        return "Imputation"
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
    if isinstance(data, list | tuple) and data and isinstance(data[0], pd.DataFrame | Columnar):
        return Source(partial(chunks_of, data, request))
    return Source(partial(chunks_of, [data], request)) if stream else None


def _look(source: Source, stream: bool | None) -> tuple[Source | None, Chunk]:
    """A source to stream and its first rows; or no source, and all the rows."""
    chunks = source.open(None)
    cells = {True: 0, None: LOADED_CELLS, False: math.inf}[stream]
    head = _head(chunks, cells)
    if not (stream or _is_ample(head, cells)):
        return None, whole(head)
    if source.once:  # the chunks that were looked at are let go one by one, and the rest follow
        source = Source(lambda _: chain((head.pop(0) for _ in range(len(head))), chunks), once=True)
    return source, whole(_head(head))


def _head(chunks: Iterable[Chunk], cells: float = 0) -> list[Chunk]:
    head = []
    for chunk in chunks:
        head.append(chunk)
        if _is_ample(head, cells):
            break
    return head


def _is_ample(head: list[Chunk], cells: float) -> bool:
    """Whether these rows pass so many cells, can judge the columns, and far outnumber them."""
    rows, columns = sum(len(chunk.frame) for chunk in head), head[-1].frame.shape[1]
    return rows >= max(HEAD, 4 * columns) and rows * columns > cells


def _plan(formula: str | None, response: str | None, options: Options, head: Chunk) -> Plan:
    """A column that could not be read is an error only if the plan uses it."""
    plan = plan_of(formula, CachedFrame(head.provisional()), response, options)
    head.check(plan.columns)
    return plan


def _streamed(source: Source, head: Chunk, plan_for: Callable[[Chunk], Plan]) -> Prepared:
    """`head` holds the first rows, which the source gives again."""
    plan, once = plan_for(head), source.once
    empty = head.frame.columns[head.frame.count() < len(head.frame) / 2]
    unseen = [name for name in empty if name in (*plan.columns, *plan.candidates.set_aside)]
    if unseen or plan.stateful:
        source = source.repeatable()
    if unseen:
        head.frame = _with_late_values(head.frame, source, unseen)
        plan = plan_for(head)
    if names := plan.stateful:
        plan = plan.learn(pd.concat([frame[names].copy() for frame in source.frames(names)]))
    width = len(plan.piece(head.frame.iloc[:: len(head.frame) // 2000 + 1])[2])
    reducer = Reducer(plan, rows=max(_SLICE_CELLS // (width + 1), 2 * width))
    head.frame = pd.DataFrame()  # the caller's reference would keep the rows throughout

    folding = Folding(DEFAULT_FOLDS) if once else Folding()
    summary = source.summarise(reducer, folding)
    counts = summary.profile.counts
    if plan.options.incomplete != "drop" and is_costly(
        counts.used, counts.used + counts.incomplete
    ):
        raise InputError(
            f"{counts.incomplete:,} of {counts.used + counts.incomplete:,} rows have gaps, in "
            f"{listing(name for name, _ in counts.missing.most_common())}, and streamed rows "
            'cannot be imputed. Use `stream=False` to impute them, or `incomplete="drop"`.'
        )
    design = plan.finish(summary.profile).read_with(head.missing)
    design = replace(design, usage=replace(design.usage, notes=tuple(source.notes)))
    keys = design.recipe.coding.keys()
    try:
        triangle = Triangle.merge(summary.with_columns(keys).values())
    except ScaleError as error:
        raise ScaleError(*error.args, *design.terms.column_names) from None
    folds = FoldTriangles(None if once else source, reducer, keys, triangle.n, {folding: summary})
    return Prepared(design, triangle, folds)


def _with_late_values(head: pd.DataFrame, source: Source, names: list[str]) -> pd.DataFrame:
    """The head, with each of these columns as full as it is in the whole table."""
    late: dict[str, pd.Series] = {}
    rows, filled = 0, dict.fromkeys(names, 0)
    for frame in source.frames(names):
        rows += len(frame)
        for name in names:
            filled[name] += len(values := frame[name].dropna())
            if len(late.get(name, ())) < HEAD and len(values):
                late[name] = pd.concat([late.get(name), values.iloc[:HEAD]], ignore_index=True)
    head = head.reset_index(drop=True)
    for name, values in late.items():
        count = max(len(head) * filled[name] // rows, min(len(values), len(head) // 4))
        head[name] = values.iloc[np.arange(count) % len(values)].reset_index(drop=True)
    return head
