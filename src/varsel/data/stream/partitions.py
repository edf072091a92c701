"""A Dask DataFrame: its partitions are reduced where they are, and only triangles travel."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from operator import methodcaller
from typing import Any

import dask

from varsel.data.files import Chunk
from varsel.data.frames import as_frame
from varsel.data.stream.source import Source
from varsel.data.stream.summary import Folding, Reducer, Summary

_FAN_IN = 8


class Partitions(Source):
    def __init__(self, frame: Any) -> None:
        names = zip(frame.columns, as_frame(frame._meta).columns, strict=True)
        self.frame = frame.rename(columns={old: new for old, new in names if old != new})
        self.starts: list[int] = []
        """How many rows are used before each partition. The first pass counts them."""
        super().__init__(self._columns)

    def heads(self, rows: int) -> Iterator[Chunk]:
        """The first rows of each partition."""
        return _fetch(self.frame.map_partitions(methodcaller("head", rows)))

    def summarise(self, reducer: Reducer, folding: Folding) -> Summary:
        parts = self.frame[reducer.plan.columns].to_delayed()
        starts = self.starts or [0] * len(parts)
        task = dask.delayed(reducer)
        summaries = [task(part, folding, starts[at]) for at, part in enumerate(parts)]
        counts = [summary.used for summary in summaries]
        while len(summaries) > 1:
            groups = range(0, len(summaries), _FAN_IN)
            summaries = [dask.delayed(Summary.merge)(summaries[at : at + _FAN_IN]) for at in groups]
        total, used = dask.compute(summaries[0], counts)
        self.starts = [0, *accumulate(used)]
        return total

    def _columns(self, names: Sequence[str] | None) -> Iterator[Chunk]:
        return _fetch(self.frame if names is None else self.frame[list(names)])


def _fetch(frame: Any) -> Iterator[Chunk]:
    """Ever more partitions at a time, since the first is often enough."""
    start = 0
    while start < frame.npartitions:
        stop = min(4 * start + 1, frame.npartitions)
        yield Chunk(frame.partitions[start:stop].compute(), share=stop / frame.npartitions)
        start = stop
