"""A design, and the recipe that makes its columns from other rows.

pandas is imported only when rows are given, so a design from arrays never loads it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from varsel.checks import as_spelt
from varsel.data.coding import Coding, Target
from varsel.data.formula.functions import unwrapped
from varsel.data.formula.syntax import Variable, columns_of, shifts_among
from varsel.data.spelling import statsmodels_formula
from varsel.data.usage import Usage, listing
from varsel.errors import InputError
from varsel.options.reading import ReadingOptions
from varsel.sample import Sample
from varsel.terms import Terms

if TYPE_CHECKING:
    import pandas as pd

    from varsel.data.incomplete import Incomplete


@dataclass(frozen=True, eq=False)
class Recipe:
    """How rows become a regression's arrays. It holds no rows and no code."""

    target: Target
    coding: Coding
    inputs: tuple[str, ...] = ()
    """If the model was chosen from an X, the names of its columns, for reading bare arrays."""
    missing: tuple[str, ...] = ()
    """The user's spellings of a missing value, for reading files of new rows."""

    @property
    def response(self) -> str:
        return self.target.name

    @property
    def lead(self) -> int:
        return self.target.lead

    @property
    def intercept(self) -> bool:
        return self.coding.intercept

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.coding.terms)

    @property
    def columns(self) -> list[str]:
        """The data columns that a prediction needs."""
        if not (shifts := shifts_among(self._inputs)):
            return self._inputs
        names = columns_of(*self._inputs, *shifts.values(), *filter(None, [self.target.index]))
        return [name for name in names if name not in shifts]

    @property
    def _inputs(self) -> list[str]:
        return (
            columns_of(*self.coding.columns, *self._grouped)
            if self._grouped
            else self.coding.columns
        )

    @property
    def _grouped(self) -> list[Variable]:
        groupings = filter(None, [self.target.strata, *self.target.absorbed])
        return [each for grouping in groupings for each in grouping.variables]

    @property
    def factors(self) -> list[str]:
        """The data columns that are factors as they stand."""
        variables = (*self.coding.levels, *self._grouped)
        return [name for each in variables if isinstance(name := unwrapped(each), str)]

    def layout(self) -> tuple[np.ndarray, tuple[str, ...], np.ndarray]:
        """Where each term's columns start, their names, and which are spare."""
        return self.coding.layout[:3]

    def cut(self, names: Iterable[str]) -> Self:
        """The recipe of these terms alone."""
        return replace(self, coding=self.coding.cut(names, self.target.variables))

    def frame(self, data: Any) -> "pd.DataFrame":
        """Any table as a frame that has the needed columns, read as the model's own were."""
        from varsel.data.frames import as_frame
        from varsel.data.reading import read_frame, with_values

        frame = as_frame(data, self.inputs)
        # Lags that are given as columns need no earlier rows.
        needed = self._inputs if all(name in frame for name in self._inputs) else self.columns
        if absent := [name for name in needed if name not in frame]:
            others = frame.columns.difference([*needed, *self.inputs])
            frame = frame.rename(columns={as_spelt(name, others): name for name in absent})
        _require(frame, needed)
        types = dict(zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True))
        if unread := [name for name in needed if self.missing or types[name].kind not in "fiub"]:
            table = read_frame(frame[unread], ReadingOptions(missing=self.missing), self.factors)
            table.check(unread)
            frame = with_values(frame, {name: cells.array for name, cells in table.frame.items()})
        return _with_shifts(frame, self._inputs, self.target.index)

    def strata(self, data: Any) -> np.ndarray | None:
        """Each row's stratum, or -1 where a cell is missing. An unseen one is refused."""
        from varsel.data.groups import known_strata

        return known_strata(self.target.strata, self.frame(data)) if self.target.strata else None

    def absorbed(self, data: Any) -> np.ndarray | None:
        """A column of codes for each absorbed factor, with -1 for a missing or unseen level."""
        from varsel.data.groups import group_codes

        if not self.target.absorbed:
            return None
        frame = self.frame(data)
        return np.array([group_codes(f, frame).among(f.labels) for f in self.target.absorbed]).T

    def matrix_with_gaps(self, data: Any) -> np.ndarray:
        """As `matrix`, but NaN only in the columns of those terms that lack an input."""
        frame = self.frame(data)
        x = self.matrix(frame)
        if len(rows := np.flatnonzero(np.isnan(x).any(axis=1))):
            x[rows] = np.hstack([self.cut([name]).matrix(frame.iloc[rows]) for name in self.names])
        return x

    def matrix(self, data: Any) -> np.ndarray:
        """Every design column, spare ones too. A row that lacks an input is NaN."""
        from varsel.data.matrix import design_matrix

        return self._on_complete_rows(design_matrix, data)

    def offset(self, data: Any) -> np.ndarray | None:
        from varsel.data.matrix import offset_of

        return self._on_complete_rows(offset_of, data) if self.coding.offsets else None

    def _on_complete_rows(self, build: Any, data: Any) -> np.ndarray:
        from varsel.data.cached import CachedFrame
        from varsel.data.rows import any_of, gaps_of

        frame = CachedFrame(self.frame(data))
        gaps = gaps_of(frame, self.coding.variables, self.coding)
        rows = np.flatnonzero(~any_of(gaps, len(frame)))
        built = build(self.coding, frame, rows)
        if len(rows) == len(frame):
            return built
        padded = np.full((len(frame), *built.shape[1:]), np.nan)
        padded[rows] = built
        return padded

    def sample(self, data: Any) -> tuple[Sample, np.ndarray]:
        """The rows that these terms can use, with their response, and their positions."""
        from varsel.data.cached import CachedFrame
        from varsel.data.rows import sample_of, usable_rows

        target = replace(self.target, clusters=(), survey_strata=None)
        frame = _with_shifts(self.frame(data), target.columns, target.index)
        _require(frame, [*target.columns, *filter(None, [target.index])])
        self.strata(frame)  # This refuses an unseen stratum.
        rows = usable_rows(CachedFrame(frame), target, self.coding)
        return sample_of(rows, target, self.coding), rows.positions

    def formula(self) -> str:
        """The same model as text for statsmodels, which takes weights and offsets separately."""
        return statsmodels_formula(self.target, self.coding)


def _with_shifts(frame: "pd.DataFrame", names: list[str], index: str | None) -> "pd.DataFrame":
    from varsel.data.shifts import with_shifts

    return with_shifts(frame, shifts_among(name for name in names if name not in frame), index)


def _require(frame: "pd.DataFrame", columns: list[str]) -> None:
    if absent := [name for name in columns if name not in frame]:
        raise InputError(f"The model needs {listing(absent)}, but the data has no such column.")


@dataclass(frozen=True, eq=False)
class Design:
    """A table made ready for selection. A streamed one has no `sample` and no `rows`."""

    terms: Terms
    recipe: Recipe
    usage: Usage
    sample: Sample | None = None
    rows: np.ndarray | None = None
    """Where the sample's rows stand in the user's table."""
    last_row: "pd.DataFrame | None" = None
    """With a lead, the row to forecast from."""
    table: "pd.DataFrame | None" = None
    """All of the user's table, for columns that are no terms. None for clean arrays."""
    incomplete: "Incomplete | None" = None
    """The rows with their gaps, if those are to be imputed. `sample` then must not be fitted."""
    narrowed: "Callable[[Sequence[str]], Design] | None" = None
    """Makes the design of some of the terms, on every row that is complete in those."""

    def read_with(self, missing: Iterable[str]) -> Self:
        """The design of a file in which these cells stood for missing values."""
        return replace(self, recipe=replace(self.recipe, missing=tuple(sorted(missing))))

    @property
    def response(self) -> str:
        return self.recipe.response

    @property
    def ordered(self) -> bool:
        """Whether the sample's rows are in time order."""
        target, shifts = self.recipe.target, shifts_among(self.recipe.coding.columns)
        return bool(
            target.lead or target.index is not None or shifts or shifts_among(target.columns)
        )
