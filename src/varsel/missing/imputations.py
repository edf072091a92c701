"""Several completions of one sample: varsel's own, or the user's. Only filled cells are stored."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from varsel.completion import Completion
from varsel.data.incomplete import Incomplete
from varsel.errors import InputError
from varsel.missing.chains import impute
from varsel.sample import Sample

_FEWEST, _MOST = 20, 100
_MOST_WORK = 6e9
"""Rows × columns² × imputations. A larger table gets only the fewest."""
_MOST_IN_A_REPEAT = 40
_FOR_MOMENTS = 10


@dataclass(frozen=True, eq=False)
class HeldOut(Sample):
    """Rows that a model never saw. Their gaps are filled as `predict` would fill them."""

    gaps: np.ndarray | None = None
    training: "Imputations | None" = None

    def given(self, columns: np.ndarray) -> np.ndarray:
        assert self.gaps is not None and self.training is not None
        own = np.where(self.gaps[:, columns], np.nan, self.x[:, columns])
        return self.training.completion(columns).fill(own)[0]


class Imputations(ABC):
    cells: np.ndarray
    """A row for each imputation, with a value for each gap."""

    @property
    @abstractmethod
    def gaps(self) -> np.ndarray:
        """Which cells of the design depend on a missing value."""

    @abstractmethod
    def sample(self, number: int) -> Sample: ...

    @abstractmethod
    def take(self, rows: np.ndarray | slice) -> Self: ...

    @abstractmethod
    def expected(self) -> Sample:
        """The rows with each gap at its expected value, given the row's other predictors alone."""

    def __len__(self) -> int:
        return len(self.cells)

    def __iter__(self) -> Iterator[Sample]:
        return map(self.sample, range(len(self)))

    def completion(self, columns: np.ndarray) -> Completion:
        """What fills these columns in new rows."""
        numbers = range(0, len(self), max(len(self) // _FOR_MOMENTS, 1))
        means, covariance = np.zeros(len(columns)), np.zeros((len(columns), len(columns)))
        for number in numbers:
            x = self.sample(number).x[:, columns]
            means += x.mean(axis=0) / len(numbers)
            x -= x.mean(axis=0)
            covariance += x.T @ x / (len(x) * len(numbers))
        # A little shrinkage steadies the regressions where the columns are many for the rows.
        covariance.flat[:: len(columns) + 1] *= 1 + (len(columns) / len(self.gaps)) ** 2
        return Completion(means, covariance)

    def held_out(self, rows: np.ndarray, training: "Imputations") -> HeldOut:
        sample, gaps = self.sample(0).take(rows), self.gaps[rows]
        x = np.where(gaps, training.sample(0).x.mean(axis=0), sample.x)
        return HeldOut(**vars(replace(sample, x=x)), gaps=gaps, training=training)


@dataclass(frozen=True, eq=False)
class Chained(Imputations):
    """Imputations by chained equations, which are made afresh for any other rows."""

    incomplete: Incomplete
    cells: np.ndarray
    seed: int

    @classmethod
    def of(cls, incomplete: Incomplete, count: int | None, seed: int, blind: bool = False) -> Self:
        """`blind` imputations do not look at the response."""
        values = incomplete.values
        response = np.empty((len(values), 0)) if blind else _response(incomplete.placeholder)
        count = count or default_count(incomplete.gaps)
        factors = [name in incomplete.levels for name in incomplete.names]
        return cls(incomplete, impute(values, factors, response, count, seed), seed)

    @property
    def gaps(self) -> np.ndarray:
        return self.incomplete.gaps

    def sample(self, number: int) -> Sample:
        filled = self.incomplete.values.copy(order="F")
        filled.T[np.isnan(filled.T)] = self.cells[number]
        return self.incomplete.sample(filled)

    def take(self, rows: np.ndarray | slice) -> Self:
        part, whole = self.incomplete.take(np.arange(len(self.gaps))[rows]), self.incomplete.values
        # A variable that these rows never have becomes a constant, and so gets no coefficient.
        if (empty := np.isnan(part.values).all(axis=0)).any():
            part = replace(part, values=np.where(empty, np.nanmax(whole, axis=0), part.values))
        return self.of(part, min(len(self), _MOST_IN_A_REPEAT), self.seed)

    def expected(self) -> Sample:
        blind = self.of(self.incomplete, _FEWEST, self.seed, blind=True)
        first = blind.sample(0)
        shift = sum(sample.x - first.x for sample in blind) / len(blind)
        return replace(first, x=first.x + shift)


@dataclass(frozen=True, eq=False)
class Supplied(Imputations):
    """The user's imputations. A cell that differs among them is a gap, even in the response."""

    first: Sample
    differs: np.ndarray
    """For the design with the response as its last column."""
    cells: np.ndarray

    @classmethod
    def of(cls, samples: Iterable[Sample]) -> Self:
        samples = iter(samples)
        first = next(samples)
        base, changes = np.column_stack([first.x, first.y]), []
        differs = np.zeros(base.shape, bool)
        for number, sample in enumerate(samples, 2):
            for name, own in vars(first).items():
                if name not in ("x", "y") and not np.array_equal(own, vars(sample)[name]):
                    raise InputError(
                        f"Imputation {number} differs from the first in its {name}. Only the "
                        "candidates and the response may be imputed."
                    )
            table = np.column_stack([sample.x, sample.y])
            changes.append((places := np.flatnonzero(table != base), table.flat[places]))
            differs.flat[places] = True
        cells, every = np.tile(base[differs], (len(changes) + 1, 1)), np.flatnonzero(differs)
        for row, (places, values) in zip(cells[1:], changes, strict=True):
            row[every.searchsorted(places)] = values
        return cls(first, differs, cells)

    @property
    def gaps(self) -> np.ndarray:
        return self.differs[:, :-1]

    def sample(self, number: int) -> Sample:
        table = np.asfortranarray(np.column_stack([self.first.x, self.first.y]))
        table[self.differs] = self.cells[number]
        return replace(self.first, x=table[:, :-1], y=table[:, -1])

    def take(self, rows: np.ndarray | slice) -> Self:
        return self.of(sample.take(rows) for sample in self)

    def expected(self) -> Sample:
        completion = self.completion(np.arange(self.gaps.shape[1]))
        x = completion.fill(np.where(self.gaps, np.nan, self.first.x))[0]
        return replace(self.first, x=np.asfortranarray(x))

    def held_out(self, rows: np.ndarray, training: Imputations) -> HeldOut:
        if self.differs[:, -1].any():
            raise InputError(
                "A prediction cannot be judged against an imputed response. Leave out the rows "
                "whose response was imputed."
            )
        return super().held_out(rows, training)


def default_count(gaps: np.ndarray) -> int:
    """Enough to estimate a covariance of as many coefficients as the gaps cost."""
    rows, columns = gaps.shape
    wanted = _FEWEST + 15 * np.count_nonzero(gaps) / rows
    # With far too few, the pooled Wald statistics are noisy, and more terms are chosen.
    fewest = 2 * _FEWEST if wanted > _MOST else _FEWEST
    return 10 * round(max(min(wanted, _MOST, _MOST_WORK / (rows * columns**2)), fewest) / 10)


def _response(sample: Sample) -> np.ndarray:
    """All that a row's outcome says about its predictors, as columns."""
    y, columns = sample.y, [sample.offset, sample.trials, sample.weights]
    if sample.status is not None:  # the event and the Nelson-Aalen hazard, after White and Royston
        times, at = np.unique(y, return_inverse=True)
        entered = len(y) if sample.start is None else np.sort(sample.start).searchsorted(times)
        at_risk = entered - np.sort(y).searchsorted(times)
        columns += [sample.status, (np.bincount(at, sample.status) / at_risk).cumsum()[at]]
    elif sample.classes:
        columns += [y == code for code in range(1, len(sample.classes))]
    else:
        columns += [y]
    for groups in (sample.strata, sample.clusters, sample.absorbed):
        for codes in () if groups is None else groups.reshape(len(y), -1).T:
            sizes = np.bincount(codes)[codes]
            columns += [np.bincount(codes, columns[3])[codes] / sizes]  # the group's mean outcome
    return np.column_stack([column for column in columns if column is not None]).astype(float)
