"""Tall data passes through in chunks and leaves a triangle, as a rule in one pass."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pandas as pd

from varsel.data.design import Design
from varsel.data.kinds import HEAD
from varsel.data.plan import Plan
from varsel.data.reading import Chunk
from varsel.data.stream.source import Source
from varsel.data.stream.summary import Folding, Reducer, Summary
from varsel.errors import InputError
from varsel.folds import DEFAULT_FOLDS
from varsel.linalg import Triangle
from varsel.linalg.triangle import ScaleError
from varsel.sample import Sample

_SLICE_CELLS = 5_000_000


class Prepared(NamedTuple):
    design: Design
    rows: Sample | Triangle
    fold_triangles: Callable[[int, int], Sequence[Triangle]] | None = None


def streamed(source: Source, head: Chunk, plan_for: Callable[[Chunk], Plan]) -> Prepared:
    """`head` holds the first rows, which the source gives again."""
    plan, once = plan_for(head), source.once
    empty = head.frame.columns[head.frame.count() == 0]
    unseen = [name for name in empty if name in (*plan.columns, *plan.set_aside)]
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
    design = plan.finish(summary.profile)
    design = replace(design, usage=replace(design.usage, notes=tuple(source.notes)))
    keys = design.recipe.keys()
    try:
        triangle = Triangle.merge(summary.with_columns(keys).values())
    except ScaleError as error:
        raise ScaleError(*error.args, *design.terms.column_names) from None
    folds = FoldTriangles(None if once else source, reducer, keys, triangle.n, {folding: summary})
    return Prepared(design, triangle, folds)


def _with_late_values(head: pd.DataFrame, source: Source, names: list[str]) -> pd.DataFrame:
    """The head, with values from further down in the columns that it leaves empty."""
    late: dict[str, pd.Series] = {}
    for frame in source.frames(names):
        for name in names:
            if len(late.get(name, ())) < HEAD and len(values := frame[name].dropna()):
                late[name] = pd.concat([late.get(name), values.iloc[:HEAD]], ignore_index=True)
        if all(len(late.get(name, ())) >= HEAD for name in names):
            break
    head = head.reset_index(drop=True)
    for name, values in late.items():
        head[name] = values
    return head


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
