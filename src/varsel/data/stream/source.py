"""Rows that arrive a chunk at a time, on this machine or on Dask's workers."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from operator import methodcaller
from pathlib import Path
from typing import Any

import pandas as pd

from varsel.data.frames import as_frame
from varsel.data.reading import Chunk, Reader, Request, frame_reader, whole, with_columns
from varsel.data.stream.summary import Folding, Reducer, Summary
from varsel.errors import InputError, require
from varsel.parallel import default_threads, ordered_map
from varsel.show.progress import progress

_MOST_THREADS = 3  # each holds chunks, and one reader cannot feed more
_FAN_IN = 8


@dataclass
class Source:
    open: Callable[[Sequence[str] | None], Iterator[Chunk]]
    """Starts a pass. Given columns, it may leave out the others."""
    once: bool = False
    notes: dict[str, None] = field(default_factory=dict)
    """The reader's notes, in order and without repeats."""

    def frames(self, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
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
        if folding.folds == 1:
            threads = min(default_threads(), _MOST_THREADS)
            return Summary.total(
                ordered_map(partial(reducer, folding=folding), frames, threads=threads)
            )
        total = reducer(next(frames), folding)
        for frame in frames:  # a row's fold depends on how many were used before it
            total = Summary.merge([total, reducer(frame, folding, total.used)])
        return total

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
        self.reader = frame_reader(request.reading, request.categorical)
        self.starts: list[int] = []
        """How many rows are used before each partition. The first pass counts them."""
        super().__init__(self._columns)

    def heads(self, rows: int) -> Iterator[Chunk]:
        """The first rows of each partition."""
        return self._fetch(self.frame.map_partitions(methodcaller("head", rows)))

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

    def _columns(self, names: Sequence[str] | None) -> Iterator[Chunk]:
        return self._fetch(self.frame if names is None else self.frame[list(names)])

    def _fetch(self, frame: Any) -> Iterator[Chunk]:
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
    return reducer(chunk.frame, folding, start)


def chunks_of(tables: Iterable[Any], request: Request, wanted: object) -> Iterator[Chunk]:
    """Tables of any library, with small ones joined."""
    reader = frame_reader(request.reading, request.categorical)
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
