"""Rows that pass by a chunk at a time, here or on Dask's workers, and what remains of them."""

import pickle
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import accumulate
from operator import add
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from varsel.data import limits
from varsel.data.frames import as_frame
from varsel.data.plan import Plan
from varsel.data.reading import Chunk, Reader, Request, whole, with_columns
from varsel.data.rows import Profile
from varsel.errors import InputError, require
from varsel.folds import DEFAULT_FOLDS, fold_labels
from varsel.linalg import Triangle
from varsel.parallel import default_threads, ordered_map
from varsel.show.progress import progress

MAX_COLUMNS = 20_000
"""The triangle of a streamed design is square: 3.2 GB at this width."""
_MOST_THREADS = 3  # each holds chunks, and one reader cannot feed more
_FAN_IN = 8


class Folding(NamedTuple):
    folds: int = 1
    seed: int = 0


@dataclass(frozen=True)
class Summary:
    """Chunks differ in the levels that they hold, so columns are matched by key, not by place."""

    profile: Profile
    keys: list[Hashable]
    triangles: dict[int, Triangle]
    """By fold, for the folds that have rows."""

    @classmethod
    def of(cls, plan: Plan, frame: pd.DataFrame, folding: Folding, start: int) -> Self:
        """`start` rows were used before these, which decides their folds."""
        profile, sample, keys = plan.piece(frame)
        if folding.folds == 1:
            return cls(profile, keys, {0: Triangle.of(sample, settle=False)} if len(sample) else {})
        labels = fold_labels(start, start + len(sample), *folding)

        def triangle(fold: int) -> Triangle:
            return Triangle.of(sample.take(np.flatnonzero(labels == fold)), settle=False)

        folds = np.flatnonzero(np.bincount(labels)).tolist()
        return cls(profile, keys, dict(zip(folds, ordered_map(triangle, folds), strict=True)))

    @classmethod
    def merge(cls, summaries: Sequence[Self]) -> Self:
        keys = list(dict.fromkeys(key for summary in summaries for key in summary.keys))
        advice = "Name factors with many levels in `exclude`."
        limits.check(len(keys), MAX_COLUMNS, "columns to stream", advice)
        pieces: dict[int, list[Triangle]] = {}
        for summary in summaries:
            for fold, triangle in summary.with_columns(keys).items():
                pieces.setdefault(fold, []).append(triangle)
        triangles = {fold: Triangle.merge(some, settle=False) for fold, some in pieces.items()}
        return cls(reduce(add, (summary.profile for summary in summaries)), keys, triangles)

    @property
    def used(self) -> int:
        return self.profile.counts.used

    def with_columns(self, keys: Sequence[Hashable]) -> dict[int, Triangle]:
        """The triangles with these columns. A level that the rows lack is a column of zeros."""
        places = {key: place for place, key in enumerate(self.keys)}
        columns = np.array([places.get(key, -1) for key in keys], int)
        return {fold: triangle.reindexed(columns) for fold, triangle in self.triangles.items()}


@dataclass(frozen=True)
class Reducer:
    """Summarises frames of any length, making only a slice of their design at a time."""

    plan: Plan
    rows: int

    def __call__(self, frames: Iterable[pd.DataFrame], folding: Folding, start: int = 0) -> Summary:
        merged: list[Summary] = []
        for frame in frames:
            for first in range(0, max(len(frame), 1), self.rows):
                used = start + sum(summary.used for summary in merged)
                part = Summary.of(self.plan, frame.iloc[first : first + self.rows], folding, used)
                merged = [Summary.merge([*merged, part]) if merged else part]
        return merged[0]


@dataclass
class Source:
    open: Callable[[list[str] | None], Iterator[Chunk]]
    """Starts a pass. Given columns, it may leave out the others."""
    once: bool = False
    notes: dict[str, None] = field(default_factory=dict)
    """The reader's notes, in order and without repeats."""

    def frames(self, columns: list[str]) -> Iterator[pd.DataFrame]:
        """One pass, with the rows numbered throughout."""
        rows = 0
        with progress("Reading", None if self.once else 1) as bar:
            for chunk in self.open(columns):
                chunk.check(columns)
                self.notes.update(dict.fromkeys(chunk.notes))
                yield chunk.frame.set_axis(pd.RangeIndex(rows, rows := rows + len(chunk.frame)))
                bar.update(chunk.share or 0, f"{rows:,} rows")

    def summarise(self, reducer: Reducer, folding: Folding) -> Summary:
        frames = self.frames(reducer.plan.columns)
        if folding.folds > 1:  # a row's fold depends on how many were used before it
            return reducer(frames, folding)
        threads = min(default_threads(), _MOST_THREADS)
        parts = ordered_map(lambda frame: reducer([frame], folding), frames, threads=threads)
        return reduce(lambda total, part: Summary.merge([total, part]), parts)

    def repeatable(self) -> "Source":
        """The same rows; kept in a private temporary folder if they could not be read again."""
        if not self.once:
            return self
        folder, names = tempfile.TemporaryDirectory(prefix="varsel-"), list[str]()
        for chunk in self.open(None):
            names.append(str(len(names)))
            Path(folder.name, names[-1]).write_bytes(pickle.dumps(chunk))
        # The folder is removed with the new source, which holds it.
        return Source(lambda _: (pickle.loads(Path(folder.name, n).read_bytes()) for n in names))


class Partitions(Source):
    """A Dask DataFrame. Its partitions are reduced where they are, and only triangles travel."""

    def __init__(self, frame: Any, request: Request) -> None:
        names = zip(frame.columns, as_frame(pd.DataFrame(columns=frame.columns)), strict=True)
        self.frame = frame.rename(columns={old: new for old, new in names if old != new})
        self.reader = request.reader()
        self.starts: list[int] = []
        """How many rows are used before each partition. The first pass counts them."""
        super().__init__(lambda names: self.fetch(self.frame[names] if names else self.frame))

    def summarise(self, reducer: Reducer, folding: Folding) -> Summary:
        dask = require("dask", "dask")
        parts = self.frame[reducer.plan.columns].to_delayed()
        starts = self.starts or [0] * len(parts)
        task = dask.delayed(partial(_summarise_partition, self.reader, reducer, folding))
        summaries = list(map(task, parts, starts))
        counts = [summary.used for summary in summaries]
        while len(summaries) > 1:
            groups = range(0, len(summaries), _FAN_IN)
            summaries = [dask.delayed(Summary.merge)(summaries[at : at + _FAN_IN]) for at in groups]
        total, used = dask.compute(summaries[0], counts)
        self.starts = [0, *accumulate(used)]
        return total

    def fetch(self, frame: Any) -> Iterator[Chunk]:
        """Ever more partitions at a time, since the first is often enough."""
        start = 0
        while start < frame.npartitions:
            stop = min(4 * start + 1, frame.npartitions)
            chunk = self.reader(frame.partitions[start:stop].compute())
            self.notes.update(dict.fromkeys(chunk.notes))
            yield replace(chunk, share=stop / frame.npartitions)
            start = stop


def _summarise_partition(
    reader: Reader, reducer: Reducer, folding: Folding, frame: pd.DataFrame, start: int
) -> Summary:
    chunk = deepcopy(reader)(frame)
    chunk.check(frame.columns)
    return reducer([chunk.frame], folding, start)


def chunks_of(tables: Iterable[Any], request: Request, wanted: object) -> Iterator[Chunk]:
    """Tables of any library, with small ones joined."""
    reader = request.reader()
    columns, waiting, start, stop = None, [], 0, 0
    for table in tables:
        frame = as_frame(table)
        columns = frame.columns if columns is None else columns
        # A generator may fill the same frame again.
        frame = with_columns(frame, columns).copy(deep=not isinstance(tables, Sequence))
        waiting.append(Chunk(frame))
        if (stop := stop + len(frame)) - start >= request.least_rows:
            yield reader(whole(waiting).frame.set_axis(pd.RangeIndex(start, stop)))
            waiting, start = [], stop
    if columns is None:
        raise InputError("The data holds no tables. An iterator can be read only once.")
    if waiting:
        yield reader(whole(waiting).frame.set_axis(pd.RangeIndex(start, stop)))


@dataclass(frozen=True)
class FoldTriangles:
    """The triangle of each cross-validation fold, from another pass when first asked for."""

    source: Source | None
    """None if the rows could be read only once."""
    reducer: Reducer
    keys: list[Hashable]
    n: int
    known: dict[Folding, Summary] = field(default_factory=dict)

    def __call__(self, folds: int, seed: int) -> list[Triangle]:
        folding = Folding(folds, seed)
        if not 2 <= folds <= self.n:
            raise InputError(f"`folds` must be from 2 to the {self.n:,} rows, not {folds}.")
        if folding not in self.known:
            if self.source is None:
                raise InputError(
                    f"These rows could be read only once, and were dealt into {DEFAULT_FOLDS} "
                    "folds with seed 0. For other folds, give a file or use `stream=False`."
                )
            summary = self.source.summarise(self.reducer, folding)
            if summary.used != self.n:
                raise InputError("The data has changed since it was first read. Start again.")
            self.known[folding] = summary
        triangles = self.known[folding].with_columns(self.keys)
        return [Triangle.merge([triangles[fold]], settle=False) for fold in sorted(triangles)]
