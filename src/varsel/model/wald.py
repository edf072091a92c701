"""Selecting on the full model's estimates b and any valid covariance V of them.

Dropping the columns S costs the Wald statistic b_S′ (V_SS)⁻¹ b_S. That is the rise in the RSS of a
least-squares problem whose cross-products are V⁻¹, so every search runs at its Gaussian speed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from varsel.criteria import Baseline
from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.linalg import Triangle, qr_upper
from varsel.model.problem import Problem
from varsel.model.wrapper import Wrapper
from varsel.terms import Subset

_SINGULAR = 1e-10
"""A coefficient with less than this share of its standard error to itself is not estimated."""


def whitener(root: np.ndarray) -> np.ndarray:
    """W such that W′W is the inverse of the covariance that has this square root."""
    lengths = np.linalg.norm(root, axis=1)
    if np.isfinite(lengths).all() and lengths.all() and root.shape[1] >= len(root):
        upper = qr_upper(root.T / lengths)
        if (abs(upper.diagonal()) > _SINGULAR).all():
            return np.linalg.inv(upper).T / lengths
    raise InputError("The covariance of the coefficients is singular. Use fewer candidates.")


def wald_triangle(
    columns: np.ndarray, response: np.ndarray, n: int, intercept: bool, rest: float | None = None
) -> Triangle:
    """The triangle whose RSS is `rest` plus the Wald statistic, from whitened columns and slopes.

    `rest` is n by default. It keeps the searches from treating the full model as a perfect fit.
    """
    matrix = np.zeros((len(columns) + 1, columns.shape[1] + 1))
    matrix[:-1, :-1], matrix[:-1, -1], matrix[-1, -1] = columns, response, (rest or n) ** 0.5
    none = np.zeros(matrix.shape[1])
    sums: dict[str, Any] = {"weight_sum": float(n), "log_weight_sum": 0.0}
    rows = Triangle(matrix=matrix, origin=none, excess=none, n=n, intercept=intercept, **sums)
    return Triangle.merge([rows])


def wald_baseline(like: Baseline, triangle: Triangle, basis: str, df: float) -> Baseline:
    """Criteria are the Wald statistic plus their usual penalty."""
    return replace(
        like,
        likelihood="scaled",
        null_deviance=float(triangle.norms[-1]) ** 2,
        loglik_constant=triangle.n / 2,
        basis=basis,
        df=None if df == np.inf else df,
        dispersion=1.0,
        variance=1.0,
        discrete=False,
        quasi=False,
        convention=like.convention if like.convention not in ("sas", "islr") else "statsmodels",
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class WaldProblem(Wrapper):
    """Searches see Wald statistics, and whatever they choose is fitted by the inner problem."""

    quadratic: Triangle
    """It has a column for each slope of each design column."""
    basis: str
    df: float
    rebuild: Callable[[Problem], Problem]

    def again(self, inner: Problem) -> Problem:
        return self.rebuild(inner)

    @property
    def fitted(self) -> Problem:
        return self.inner.fitted

    @cached_property
    def baseline(self) -> Baseline:
        return wald_baseline(self.inner.baseline, self.quadratic, self.basis, self.df)

    def score(self, subset: Subset) -> tuple[float, int]:
        each = self.inner.baseline.per_column
        columns = (each * self.terms.columns(subset)[:, None] + np.arange(each)).ravel()
        rss, rank = self.quadratic.score(columns)
        return rss, rank // each + self.quadratic.intercept

    def reliable(self, subset: Subset) -> bool:
        """The proof is about the statistics, whatever becomes of the refit."""
        return True


class LeastSquaresWald(WaldProblem):
    """With one slope to a column, the quadratic is the problem's own triangle."""

    least_squares = True


class GaussianWald(LeastSquaresWald):
    """The deviance is s² (df + Wald), which stands for a residual sum of squares."""

    @cached_property
    def baseline(self) -> Baseline:
        like, (rss, columns) = self.inner.baseline, self.quadratic.full_model()
        variance = self.variance or rss / like.residual_df(columns + like.intercept)
        null = float(self.quadratic.norms[-1]) ** 2
        return replace(like, null_deviance=null, variance=variance, basis=self.basis)


def whitened_columns(design: Triangle, full: Estimate, whiten: np.ndarray) -> np.ndarray:
    """A whitened column for each slope of each design column."""
    kept, each = full.columns, full.per_column
    # A redundant column is a combination of the estimated ones, and may stand in for them.
    parts = np.zeros((len(kept), design.matrix.shape[1] - 1))
    parts[np.arange(len(kept)), kept] = 1
    if len(others := np.setdiff1d(np.arange(parts.shape[1]), kept)):
        lengths = np.where(design.norms > 0, design.norms, 1)
        unit = design.matrix / lengths
        found = np.linalg.lstsq(unit[:, kept], unit[:, others])[0]
        parts[:, others] = found * (abs(found) > 1e-9) * lengths[others] / lengths[kept, None]
    return whiten @ np.kron(parts, np.eye(each))


def on_estimates(
    inner: Problem,
    full: Estimate,
    rebuild: Callable[[Problem], Problem],
    basis: str = "Wald",
    residual_df: int | None = None,
) -> WaldProblem:
    """Select by an estimate of the full model, with its `covariance_root` and `df`.

    `rebuild` does the same for `inner` on other rows, and must pickle. `basis` goes before the
    name of each criterion. Given the `residual_df` of a Gaussian full model, the criteria allow
    for its estimated variance, and with the ordinary covariance they are the ordinary ones.
    """
    design = inner.triangle
    whiten = whitener(full.covariance_root[full.intercepts :])
    columns = whitened_columns(design, full, whiten)
    scale, rest = (1.0, inner.n) if residual_df is None else (full.dispersion**0.5, residual_df)
    whitened = columns * scale, whiten @ full.slopes * scale
    quadratic = wald_triangle(*whitened, inner.n, design.intercept, rest * scale**2)
    own = {"quadratic": quadratic, "basis": basis, "df": full.df, "rebuild": rebuild}
    if full.per_column > 1:
        return WaldProblem.around(inner, **own)
    kind = LeastSquaresWald if residual_df is None else GaussianWald
    return kind.around(inner, triangle=quadratic, **own)
