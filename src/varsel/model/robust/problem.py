"""Any problem with a robust covariance, in its estimates and in the choice among its models."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.model.problem import Problem
from varsel.model.robust.covariance import FEWEST_CLUSTERS, Covariance
from varsel.model.wald import on_estimates
from varsel.model.wrapper import Wrapper
from varsel.sample import Sample
from varsel.terms import Subset

_UNTESTED = (
    "The model with every candidate leaves no residuals to learn from, so searches compare the "
    "ordinary likelihoods."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class RobustProblem(Wrapper):
    """Its estimates have a robust covariance. Its scores are still the ordinary deviances."""

    covariance: Covariance
    notes: tuple[str, ...] = ()

    @property
    def errors_sentence(self) -> str:
        return self.covariance.notes()[0]

    def again(self, inner: Problem) -> Problem:
        return self._on(inner, inner.rows("`cov`"))

    def take(self, rows: np.ndarray | slice) -> Problem:
        """A cluster that is drawn twice counts as two."""
        inner = self.inner.take(rows)
        if isinstance(rows, slice) or rows.dtype == bool or not self.covariance.ways:
            return self.again(inner)
        sample, copy = inner.rows("`cov`"), pd.Series(rows).groupby(rows).cumcount().to_numpy()
        assert sample.clusters is not None
        clusters = sample.clusters.astype(np.int64)
        clusters[:, 0] += copy * (clusters[:, 0].max() + 1)
        return self._on(inner, replace(sample, clusters=clusters))

    def _on(self, inner: Problem, sample: Sample) -> Problem:
        covariance = replace(self.covariance, sample=sample)
        covariance.check(inner, fewest=2)
        return self.around(inner, covariance=covariance, notes=self.notes)

    def estimate(self, subset: Subset, firth: bool = False) -> Estimate:
        estimate, covariance = self.inner.estimate(subset, firth), self.covariance
        return replace(
            estimate,
            robust_root=covariance.root(self.inner, estimate),
            df=covariance.df(estimate.df),
            notes=(*estimate.notes, *covariance.notes(), *self.notes),
        )

    def for_choosing(self, full: Estimate) -> Estimate:
        root = self.covariance.for_choosing(self.inner, full)
        return replace(full, robust_root=root, df=self.covariance.df(full.df))


class LeastSquaresRobust(RobustProblem):
    least_squares = True


def with_robust_errors(
    problem: Problem, cov: str | None = None, lags: int | None = None
) -> Problem:
    """The problem with the covariance that `cov` or its sample asks for, in its estimates only."""
    return _wrapped(problem, cov, lags) or problem


def robust(problem: Problem, cov: str | None = None, lags: int | None = None) -> Problem:
    """The same, and searches then compare Wald statistics that have that covariance."""
    wrapped = _wrapped(problem, cov, lags)
    return problem if wrapped is None else _for_searches(wrapped)


def _wrapped(problem: Problem, cov: str | None, lags: int | None) -> RobustProblem | None:
    sample = problem.sample
    dependent = sample is not None and (sample.clusters is not None or sample.sampled)
    if cov is None and lags is None and not dependent:
        return None
    covariance = Covariance.of(problem.rows("`cov`"), cov, lags)
    covariance.check(problem, FEWEST_CLUSTERS)
    kind = LeastSquaresRobust if problem.least_squares else RobustProblem
    return kind.around(problem, covariance=covariance)


def _for_searches(wrapped: RobustProblem) -> Problem:
    inner, covariance, basis = wrapped.inner, wrapped.covariance, "robust Wald"
    everything = inner.everything
    if everything is None and covariance.ways:
        raise InputError(
            f"To allow for `cluster`, searches need to fit all {inner.baseline.columns:,} columns "
            f"at once, and {inner.n:,} rows are too few. Use fewer candidates."
        )
    full = None if everything is None else inner.estimate(everything)
    if everything and full and full.trouble and inner.has_firth:
        full, basis = inner.estimate(everything, firth=True), "penalised robust Wald"
    if full is None or not full.deviance > 1e-20 * inner.baseline.null_deviance:
        return replace(wrapped, notes=(_UNTESTED,))
    if not len(full.slopes):
        return wrapped
    return on_estimates(wrapped, wrapped.for_choosing(full), _for_searches, basis)  # type: ignore[arg-type]
