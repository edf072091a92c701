"""Drawing some of the rows, and noticing which levels of a factor they lack."""

import math
from typing import NamedTuple

import numpy as np

from varsel.errors import InputError
from varsel.terms import Subset, Terms
from varsel.trust.study import Study

_WITNESSES = 32


class Draws:
    """The rows of each repeat. Groups, and blocks of rows in time order, are drawn whole."""

    def __init__(self, study: Study, method: str, fraction: float | None) -> None:
        if fraction is not None and method == "bootstrap":
            raise InputError('`fraction` goes with `method="subsample"`.')
        n = study.problem.n
        self.seed, self.method, self.unit_of_row = study.seed, method, study.groups
        what = "rows" if study.groups is None else "groups"
        if study.ordered and study.groups is None:
            length = max(math.ceil(n ** (1 / 3)), study.gap + 1)
            self.unit_of_row, what = np.arange(n) // length, f"blocks of {length} consecutive rows"
        self.units = n if self.unit_of_row is None else int(self.unit_of_row.max()) + 1
        self.size = self.units if method == "bootstrap" else part_of(self.units, fraction, what)
        self.label = f"bootstrap samples of the {self.units:,} {what}"
        if method == "subsample":
            self.label = f"subsamples of {self.size:,} of the {self.units:,} {what}"

    def rows(self, number: int) -> np.ndarray:
        """In ascending order, so that a time order survives."""
        random = np.random.default_rng([self.seed, number])
        if self.method == "bootstrap":
            drawn = random.integers(self.units, size=self.size)
        else:
            drawn = random.permutation(self.units)[: self.size]
        counts = np.bincount(drawn, minlength=self.units)
        if self.unit_of_row is not None:
            counts = counts[self.unit_of_row]
        return np.arange(len(counts)).repeat(counts)


def part_of(units: int, fraction: float | None, what: str) -> int:
    """How many of the units a fraction is; a half by default."""
    fraction = 0.5 if fraction is None else fraction
    if not 0 < round(fraction * units) < units:
        raise InputError(f"A `fraction` of {fraction:g} does not divide {units:,} {what} in two.")
    return round(fraction * units)


class Level(NamedTuple):
    term: int
    column: int | None
    """Its indicator; None for the reference level."""
    rows: np.ndarray


class Levels:
    """The levels of each term whose columns hold only zeros and ones."""

    def __init__(self, x: np.ndarray, terms: Terms) -> None:
        self.terms, self.n = terms, len(x)
        self.levels: list[Level] = []
        likely = ~terms.spare & np.isin(x[:8], (0, 1)).all(axis=0)
        for term in np.unique(terms.owner[likely]).tolist():
            columns = np.arange(*terms.starts[term : term + 2])
            columns = columns[~terms.spare[columns]]
            ones = x[:, columns] == 1
            if (ones | (x[:, columns] == 0)).all():
                members = [*zip(columns.tolist(), ones.T, strict=True), (None, ~ones.any(axis=1))]
                self.levels += [Level(term, c, np.flatnonzero(m)) for c, m in members if m.any()]
        # A few rows of each level nearly always show that it is there, whatever its size.
        spread = np.arange(_WITNESSES) / _WITNESSES
        witnesses = [rows[(spread * len(rows)).astype(int)] for _, _, rows in self.levels]
        self.witnesses = np.array(witnesses, np.intp)

    def lost(self, rows: np.ndarray) -> list[Level]:
        """The levels that none of these rows has."""
        if not self.levels:
            return []
        present = np.zeros(self.n, bool)
        present[rows] = True
        doubtful = (self.levels[i] for i in np.flatnonzero(~present[self.witnesses].any(1)))
        return [level for level in doubtful if not present[level.rows].any()]

    def undefined(self, lost: list[Level], chosen: Subset) -> list[int]:
        """The design columns whose coefficients lose their meaning, with −1 for the intercept.

        Without the reference level, all that was measured from it is measured from another.
        """
        columns: list[int] = []
        for term, column, _ in lost:
            if term not in chosen:
                continue
            if column is not None:
                columns.append(column)
            else:
                users = [other for other in chosen if term in self.terms.parents.get(other, ())]
                columns += [-1, *self.terms.columns(self.terms.with_parents([term, *users]))]
        return columns

    def average_out(
        self, lost: list[Level], rows: np.ndarray, x: np.ndarray, seen: np.ndarray
    ) -> None:
        """In `x`, which holds these rows, put the mean of the `seen` rows for each lost level.

        Predicting it as the reference level would make the error depend on the levels' names.
        """
        for level in lost:
            own = slice(*self.terms.starts[level.term : level.term + 2])
            x[np.isin(rows, level.rows), own] = seen[:, own].mean(axis=0)
