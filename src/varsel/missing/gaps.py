"""Which cells are missing, and what was put in their place."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from varsel.data.frames import is_missing
from varsel.data.recipe import Design
from varsel.errors import InputError, unknown
from varsel.missing.imputations import Chained
from varsel.missing.problem import Pooled
from varsel.model.problem import Problem
from varsel.show.blocks import Heading, Notice, Sentence, Table
from varsel.show.page import Displayed, Page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_KINDS = ("pattern", "values")


@dataclass(frozen=True, eq=False, repr=False)
class Gaps(Displayed):
    """The missing cells of a space's response and candidates."""

    design: Design
    chained: Chained | None

    @classmethod
    def of(cls, design: Design, problem: Problem) -> Self:
        match problem.fitted:
            case Pooled(imputations=Chained() as chained):
                return cls(design, chained)
        return cls(design, None)

    @cached_property
    def table(self) -> pd.DataFrame:
        """For each incomplete column: the cells `missing`, their `share`, and those `imputed`."""
        usage = self.design.usage
        counts = {**usage.imputed, **usage.missing}
        if (frame := self.design.table) is not None and not usage.supplied:
            counts |= {name: is_missing(frame[name]).sum() for name in counts if name in frame}
        missing = pd.Series(counts, dtype=int).sort_values(ascending=False, kind="stable")
        table = missing.to_frame("missing")
        table["share"] = table["missing"] / usage.rows_read
        table["imputed"] = [usage.imputed.get(name, 0) for name in table.index]
        return table.rename_axis("column")

    def plot(self, kind: str = "pattern") -> Figure:
        """The "pattern" of the gaps, or the observed "values" beside the imputed ones."""
        from varsel.show.plots import gaps as plots

        if kind not in _KINDS:
            raise unknown("kind of plot", kind, _KINDS)
        frame = self.design.table
        if self.table.empty or frame is None or self.design.usage.supplied:
            raise InputError("There is nothing to plot: no rows with missing cells are in memory.")
        if kind == "pattern":
            names = [name for name in self.table.index if name in frame]
            return plots.pattern(np.array([is_missing(frame[n]) for n in names]), names)
        if self.chained is None:
            raise InputError('varsel imputed no values here. Use `incomplete="impute"`.')
        incomplete, gaps = self.chained.incomplete, np.isnan(self.chained.incomplete.values)
        cells = np.split(self.chained.cells, gaps.sum(axis=0).cumsum()[:-1], axis=1)
        values = {
            incomplete.names[j]: (incomplete.values[~gaps[:, j], j], cells[j].ravel())
            for j in np.argsort(-gaps.sum(axis=0), kind="stable")
            if cells[j].size
        }
        return plots.imputed_values(values, incomplete.levels)

    def page(self) -> Page:
        usage = self.design.usage
        table = Table(self.table, "By column") if len(self.table) else None
        lines = map(Notice, usage.warnings()), table, map(Sentence, usage.sentences())
        return Page(Heading("Missing cells"), *lines)

    def to_dict(self) -> dict[str, Any]:
        return {"table": self.table, "data": self.design.usage.to_dict()}
