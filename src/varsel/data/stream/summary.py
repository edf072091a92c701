"""What remains of rows once they have passed: their profile, and their triangle."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from varsel.data import limits
from varsel.data.plan import Plan
from varsel.data.rows import Profile
from varsel.folds import fold_labels
from varsel.linalg import Triangle
from varsel.parallel import ordered_map

MAX_COLUMNS = 20_000
"""The triangle of a streamed design is square: 3.2 GB at this width."""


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

    @classmethod
    def total(cls, summaries: Iterable[Self]) -> Self:
        """Merged as they come, so that only two are held at a time."""
        return reduce(lambda total, summary: cls.merge([total, summary]), summaries)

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
    """Summarises a frame of any length, making only a slice of its design at a time."""

    plan: Plan
    rows: int

    def __call__(self, frame: pd.DataFrame, folding: Folding, start: int = 0) -> Summary:
        def slices() -> Iterable[Summary]:
            used = start
            for first in range(0, max(len(frame), 1), self.rows):
                part = Summary.of(self.plan, frame.iloc[first : first + self.rows], folding, used)
                used += part.used
                yield part

        return Summary.total(slices())
