"""Fits of a problem's models, as Python sees them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from varsel.model.glm.span import Span
from varsel.model.logits.arrays import Data, LogitWork
from varsel.model.logits.newton import CONVERGED, SETTLED, fit


class LogitFit(NamedTuple):
    """Under separation the deviance is the limit that ever larger coefficients approach."""

    deviance: float
    lower: float
    """A lower bound on the model's deviance."""
    converged: bool
    columns: np.ndarray
    """Columns of `Data.x`: the constant, then the design columns that are not redundant."""
    coefficients: np.ndarray
    """As in `LogitWork`, with zeros outside `columns`."""

    @property
    def rank(self) -> int:
        return len(self.columns)


class Solver:
    """Fits models of up to this many design columns, one at a time, and remembers the last."""

    def __init__(self, data: Data, span: Span, columns: int, origin: np.ndarray) -> None:
        self.data, self.work, self.origin = data, LogitWork.of(data, span, columns), origin
        self.rank = 0

    def fit(
        self,
        subset: Iterable[int],
        near: np.ndarray | None = None,
        ceiling: float = np.inf,
        *,
        cutoff: float = np.inf,
        tolerance: float = SETTLED,
        data: Data | None = None,
    ) -> LogitFit:
        """Fit from `near`, or from the origin if the deviance there is above `ceiling`.

        The fit ends early if it proves that the model's deviance is above `cutoff`. `data` may
        give the same rows other weights or offsets.
        """
        work, terms = self.work, np.fromiter(subset, np.int64)
        work.coefficients[:] = self.origin if near is None else near
        aims, data = (cutoff, np.inf, 0.0, tolerance), data or self.data
        deviance, lower, self.rank, end = fit(data, work, terms, self.origin, ceiling, aims)
        columns = work.span.columns[: self.rank].copy()
        return LogitFit(deviance, lower, end == CONVERGED, columns, work.coefficients.copy())

    def visit(
        self, subset: Iterable[int], at: np.ndarray | None = None, data: Data | None = None
    ) -> LogitFit:
        """Find the deviance and its derivatives at some coefficients, and stay there."""
        return self.fit(subset, at, tolerance=np.inf, data=data)

    def fit_offset(
        self, offset: np.ndarray, near: np.ndarray | None = None, tolerance: float = np.inf
    ) -> LogitFit:
        """Go to the model with no terms but this offset. A finite `tolerance` fits it."""
        data = self.data._replace(offset=np.ascontiguousarray(offset))
        return self.fit((), near, tolerance=tolerance, data=data)

    @property
    def places(self) -> np.ndarray:
        """Where the last model's parameters are among the coefficients."""
        cuts, each = self.data.cuts, self.data.predictors
        slopes = self.work.span.columns[: self.rank, None] * each + np.arange(each)
        return np.concatenate([np.arange(cuts), cuts + slopes.ravel()])

    @property
    def count(self) -> int:
        """How many parameters the last model has."""
        return self.data.cuts + self.rank * self.data.predictors

    @property
    def gradient(self) -> np.ndarray:
        """The gradient of half the deviance. Like `root`, it is for the columns of `values`."""
        return self.work.gradient[: self.count].copy()

    @property
    def hessian(self) -> np.ndarray:
        lower = np.tril(self.work.hessian[: self.count, : self.count])
        return lower + np.tril(lower, -1).T

    @property
    def root(self) -> np.ndarray:
        """The inverse of the Hessian is this times its transpose."""
        return self.work.root[: self.count, : self.count].T.copy()

    @property
    def well_conditioned(self) -> bool:
        """Whether `values` are the design's own columns, and the Hessian is far from singular."""
        copies = (self.work.mixing.diagonal()[: self.rank] == 1).all()
        return bool(copies and np.sum(self.root**2) * self.data.weights.sum() < 1e7)

    def moves(self, directions: np.ndarray) -> np.ndarray:
        """What these columns of parameters do to each row's lone linear predictor."""
        return self.work.values[: len(self.data.y), : self.rank] @ directions[self.data.cuts :]

    def unmixed(self, vectors: np.ndarray) -> np.ndarray:
        """These columns of parameters, for the design's own columns and not those of `values`."""
        cuts, mixing = self.data.cuts, self.work.mixing[: self.rank, : self.rank]
        slopes = mixing.T @ vectors[cuts:].reshape(
            self.rank, self.data.predictors * vectors.shape[1]
        )
        return np.vstack([vectors[:cuts], slopes.reshape(vectors[cuts:].shape)])
