"""The full model's estimate, of which every submodel's is a linear function.

That is exact for least squares, and holds in large samples for the other models.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from varsel.estimate import Estimate
from varsel.linalg import qr_upper
from varsel.model.problem import Problem
from varsel.model.wald import whitened_columns, whitener
from varsel.trust.posi import Submodels

_FITTED_EXACTLY = 1e-8  # one less the leverage


def sandwich(problem: Problem, estimate: Estimate, power: float = 1.0) -> np.ndarray | None:
    """A root of the jackknife (HC3) covariance, which allows the rows' variances to differ.

    With a `power` of a half it is HC2, which is unbiased where they do not.

    None where the estimate has a covariance of its own, where the rows are gone, or where their
    variance is known, as that of a single yes or no is.
    """
    sample = problem.sample
    if estimate.robust_root is not None or estimate.trouble or sample is None:
        return None
    if not problem.has_leverage or (problem.family.binary and sample.trials is None):
        return None
    design, residuals = problem.given(estimate).linearised(estimate)
    design = design @ estimate.information_root
    rest = 1 - np.einsum("ij,ij->i", design, design)
    # A row that is fitted exactly says nothing of its own variance, so it gets the common one.
    alone = rest < _FITTED_EXACTLY
    spread = np.where(
        alone, estimate.dispersion**0.5, residuals / np.where(alone, 1, rest) ** power
    )
    return estimate.information_root @ qr_upper(design * spread[:, None]).T


@dataclass(frozen=True, eq=False)
class FullModel:
    """Its arrays are of the slopes, in coordinates where their information is the identity."""

    problem: Problem
    estimate: Estimate
    whiten: np.ndarray
    """It takes slopes to those coordinates."""
    noise: np.ndarray
    """A square root of their covariance there."""
    careful: bool
    """Whether that covariance is a sandwich which the space did not ask for."""

    @classmethod
    def of(cls, problem: Problem, careful: bool, power: float = 1.0) -> Self | None:
        """None if the full model has no finite fit."""
        if (everything := problem.everything) is None or (
            full := problem.estimate(everything)
        ).trouble:
            return None
        robust = sandwich(problem, full, power) if careful else None
        whiten = whitener(full.information_root[full.intercepts :])
        root = full.covariance_root if robust is None else robust
        return cls(problem, full, whiten, whiten @ root[full.intercepts :], robust is not None)

    @cached_property
    def _columns(self) -> np.ndarray:
        """A column for each slope of each design column, redundant ones included."""
        return whitened_columns(self.problem.triangle, self.estimate, self.whiten)

    @cached_property
    def _owner(self) -> np.ndarray:
        return self.problem.terms.owner.repeat(self.estimate.per_column)

    def _slopes_of(self, estimate: Estimate) -> np.ndarray:
        each = estimate.per_column
        return (each * estimate.columns[:, None] + np.arange(each)).ravel()

    def projection(self, estimate: Estimate) -> np.ndarray:
        """What turns the full model's whitened slopes into those of this submodel."""
        return _pseudoinverse(self._columns[:, self._slopes_of(estimate)])

    def submodels(self, max_size: int) -> Submodels:
        """The columns that a search chooses among, given the forced ones."""
        forced = self._columns[:, np.isin(self._owner, self.problem.forced)]
        free, owner = self._free
        return self._among(free - forced @ (_pseudoinverse(forced) @ free), owner, max_size)

    def around_forced(
        self, estimate: Estimate, slopes: np.ndarray, max_size: int
    ) -> Iterator[Submodels]:
        """For each of these forced slopes: the free columns, then its own, given the others."""
        rest, (free, owner) = self.submodels(max_size).columns, self._free
        for dual in _pseudoinverse(self._columns[:, self._slopes_of(estimate)[slopes]]):
            own = dual / np.linalg.norm(dual)
            columns = np.column_stack([rest + np.outer(own, own @ free), own])
            yield self._among(columns, np.append(owner, len(self.problem.terms)), max_size + 1)

    @cached_property
    def _free(self) -> tuple[np.ndarray, np.ndarray]:
        free = ~np.isin(self._owner, self.problem.forced)
        lengths = np.linalg.norm(self._columns[:, free], axis=0)
        return self._columns[:, free] / np.where(lengths > 0, lengths, 1), self._owner[free]

    def _among(self, columns: np.ndarray, owner: np.ndarray, max_size: int) -> Submodels:
        owner, room = np.unique(owner, return_inverse=True)[1], max_size - len(self.problem.forced)
        return Submodels(columns, self.noise, owner, room, self.estimate.df)


def _pseudoinverse(columns: np.ndarray) -> np.ndarray:
    """Scaled first, so that the columns' units do not decide which are redundant."""
    lengths = np.linalg.norm(columns, axis=0)
    lengths = np.where(lengths > 0, lengths, 1)
    return np.linalg.pinv(columns / lengths, rcond=1e-11) / lengths[:, None]
