"""Fits of a problem's models, as Python sees them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from varsel.model.glm import newton
from varsel.model.glm.arrays import Data, Work
from varsel.model.glm.losses import ETA


class Fitted(NamedTuple):
    """Under separation the deviance is the limit that ever larger coefficients approach."""

    deviance: float
    converged: bool
    columns: np.ndarray
    """Rows of `Data.x`: the intercept, then the design columns that are not redundant."""
    coefficients: np.ndarray
    """For every row of `Data.x`; zero outside `columns`."""
    eta: np.ndarray

    @property
    def rank(self) -> int:
        return len(self.columns)


def solve(
    data: Data,
    subset: Iterable[int],
    near: np.ndarray | None = None,
    ceiling: float = np.inf,
    work: Work | None = None,
) -> Fitted:
    """Fit a model, from the coefficients `near` if their deviance is below `ceiling`."""
    terms = np.fromiter(subset, np.int64)
    if work is None:
        work = Work.of(data, int(np.diff(data.span.starts)[terms].sum()))
    work.coefficients[:] = 0 if near is None else near
    if near is None:
        work.coefficients[-1] = data.level
    deviance, rank, converged = newton.fit(data, work, terms, ceiling)
    columns, coefficients = work.span.columns[:rank].copy(), np.zeros(len(data.x))
    coefficients[columns] = work.coefficients[columns]
    return Fitted(deviance, converged, columns, coefficients, work.point[ETA, : len(data.y)].copy())
