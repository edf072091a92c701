"""The Gaussian problem, which needs only the triangle of its rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from varsel.criteria import Baseline
from varsel.estimate import Estimate
from varsel.linalg import Triangle
from varsel.model.problem import Problem
from varsel.sample import Sample
from varsel.terms import Subset

_BINARY = (
    "The response is 0 or 1, and this is least squares, so its predictions can fall outside that "
    'range. For logistic regression use `family="binomial"`.'
)


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearProblem(Problem):
    """Least squares. The deviance is the RSS, floored at the triangle's `residual_floor`."""

    fold_triangles: Callable[[int, int], Sequence[Triangle]] | None = None
    """For streamed rows: from a number of folds and a seed, the triangle of each fold."""

    least_squares = True

    @cached_property
    def baseline(self) -> Baseline:
        triangle = self.triangle
        return self.baseline_with(
            likelihood="gaussian",
            nuisance=1,
            null_deviance=max(float(triangle.norms[-1]) ** 2, triangle.residual_floor),
            variance=self._full_variance() if self.variance is None else self.variance,
            loglik_constant=triangle.log_weight_sum / 2,
        )

    def compact(self) -> Self:
        return replace(self, sample=None, fold_triangles=None)

    def score(self, subset: Subset) -> tuple[float, int]:
        rss, rank = self.triangle.score(self.terms.columns(subset))
        return rss, rank + self.triangle.intercept

    def estimate(self, subset: Subset, firth: bool = False) -> Estimate:
        triangle, columns = self.triangle, self.terms.columns(subset)
        kept, coefficients, root, rss = triangle.solve(columns)
        columns = columns[kept]
        if triangle.intercept:
            # The centre is the means as rounded, so the fit there is not quite the mean of y.
            rounding = (triangle.means - triangle.origin - triangle.excess)[columns]
            level = triangle.origin[-1] + (triangle.excess[-1] + rounding @ coefficients)
            coefficients = np.concatenate([[level], coefficients])
            root, slopes_root = np.zeros((len(coefficients), len(coefficients))), root
            root[0, 0], root[0, 1:] = triangle.weight_sum**-0.5, rounding @ slopes_root
            root[1:, 1:] = slopes_root
        residual_df = self.baseline.residual_df(len(coefficients))
        return Estimate(
            columns=columns,
            intercept=triangle.intercept,
            centre=triangle.means[columns],
            centred_coefficients=coefficients,
            information_root=root,
            deviance=max(rss, triangle.residual_floor),
            dispersion=rss / residual_df if residual_df > 0 else math.nan,
            df=residual_df,
            notes=(_BINARY,) * self._binary,
        )

    def deviances(self, eta: np.ndarray, sample: Sample) -> np.ndarray:
        return self.working(eta, sample)[1] ** 2

    def working(self, eta: np.ndarray, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        weights = np.ones(len(sample)) if sample.weights is None else sample.weights
        return weights, (sample.y - eta) * np.sqrt(weights)

    @cached_property
    def _binary(self) -> bool:
        """Whether the response is 0 or 1. If the rows have gone, its variance m(1 − m) shows it."""
        if self.sample is not None:
            return bool(((self.sample.y == 0) | (self.sample.y == 1)).all())
        mean, total = self.triangle.means[-1], self.baseline.null_deviance
        return math.isclose(total, self.triangle.weight_sum * mean * (1 - mean), rel_tol=1e-10)

    def _full_variance(self) -> float | None:
        rss, columns = self.triangle.full_model()
        residual_df = self.n - self.triangle.intercept - columns
        return rss / residual_df if residual_df > 0 else None
