"""One selection across all the imputations, and the pooled fit of whatever it chooses."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from varsel.criteria import Baseline
from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.missing.imputations import Imputations
from varsel.missing.rubin import pool
from varsel.missing.work import for_each
from varsel.model.problem import Problem
from varsel.model.wald import on_estimates
from varsel.model.wrapper import Wrapper
from varsel.sample import Sample
from varsel.terms import Subset

Pose = Callable[..., Problem]
"""Makes the problem of a complete sample, with any robust errors in its estimates. Keywords replace
its terms or settings. It must pickle."""
Estimator = Callable[[Problem, Subset], Estimate]

_MOST_KEPT = 10_000_000  # numbers
_MOST_WORK = 1e10  # multiplications in one Newton step on every imputation; beyond it, minutes
_ROWS_PER_PARAMETER = 2
_LEAST_DEVIANCE = 0.25
"""With a smaller share of the null deviance left, separation is too wide for Wald statistics."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Pooled(Wrapper):
    """It fits a model to each imputation, and pools by Rubin's rules. `inner` has the first."""

    imputations: Imputations
    pose: Pose
    known: dict[tuple[Subset, bool], Estimate] = field(default_factory=dict)

    @classmethod
    def across(cls, imputations: Imputations, pose: Pose) -> "Pooled":
        return cls.around(pose(imputations.sample(0)), imputations=imputations, pose=pose)

    def again(self, inner: Problem) -> Problem:
        return inner

    @cached_property
    def ordinary(self) -> Problem:
        problem = self.pose(self.imputations.expected())
        return problem.ordinary if isinstance(problem, Wrapper) else problem

    def forcing(self, forced: Subset) -> "Pooled":
        pose = partial(self.pose, forced=forced)
        return replace(self, forced=forced, inner=self.inner.forcing(forced), pose=pose)

    def take(self, rows: np.ndarray | slice) -> "Pooled":
        return self.across(self.imputations.take(rows), self.pose)

    def split(self, train: np.ndarray, test: np.ndarray) -> tuple[Problem, Sample]:
        if self.rows("Validation").absorbed is not None:
            raise InputError(
                'Held-out errors cannot both `absorb` and impute. Use `incomplete="drop"`.'
            )
        part = self.take(train)
        return part, self.imputations.held_out(test, part.imputations)

    def score(self, subset: Subset) -> tuple[float, int]:
        estimate = self.estimate(subset)
        return estimate.deviance, len(estimate.columns) + self.baseline.intercept

    def estimate(self, subset: Subset, firth: bool = False) -> Estimate:
        if (subset, firth) not in self.known:
            pooled = self.pool(subset, lambda each, own: each.estimate(own, firth))
            completion = self.imputations.completion(self.terms.columns(subset)) if subset else None
            self.known[subset, firth] = replace(pooled, completion=completion)
        return self.known[subset, firth]

    def pool(self, subset: Subset, estimator: Estimator) -> Estimate:
        """A column that is redundant in any imputation has a coefficient in none."""
        first, baseline = estimator(self.inner, subset), self.baseline
        columns = self.terms.columns(subset)
        if self._triangles_serve and not first.effects:
            estimates = [estimator(each, subset) for each in self._compact]
        else:
            estimates = self._estimates(subset, estimator, first, columns)
        while len({each.columns.tobytes() for each in estimates}) > 1:
            common = reduce(np.intersect1d, (each.columns for each in estimates))
            estimates = self._estimates(subset, estimator, first, common)
        df = baseline.residual_df(len(estimates[0].columns) + baseline.intercept)
        if self.family.response == "survival":  # as in mice, the events stand for the rows
            df += baseline.size - baseline.n
        return replace(pool(estimates, min(df, estimates[0].df)), notes=first.notes)

    def _estimates(
        self, subset: Subset, estimator: Estimator, first: Estimate, kept: np.ndarray
    ) -> list[Estimate]:
        """Pose each imputation on the model's own columns, with zeros in all but those `kept`."""
        columns, baseline = self.terms.columns(subset), self.baseline
        near = replace(first, columns=columns.searchsorted(first.columns))
        settings: dict[str, Any] = {
            "terms": self.terms.cut(subset),
            "forced": (),
            # The first imputation decides for all whether the counts are overdispersed.
            "variance": baseline.variance if baseline.quasi else 1.0,
            "near": None if first.trouble else near,
        }

        def estimate(number: int) -> Estimate:
            sample = self.imputations.sample(number)
            sample = replace(sample, x=sample.x[:, columns] * np.isin(columns, kept))
            found = estimator(self.pose(sample, **settings), tuple(range(len(subset))))
            return replace(found, columns=columns[found.columns])

        return for_each("Pooling", estimate, range(len(self.imputations)), self.n, len(columns) + 8)

    @cached_property
    def _triangles_serve(self) -> bool:
        """Whether each imputation's rows can give way to a triangle, and all those be kept."""
        is_small = len(self.terms.spare) ** 2 * len(self.imputations) < _MOST_KEPT
        return is_small and self.inner.compact().sample is None

    @cached_property
    def _compact(self) -> list[Problem]:
        def compact(number: int) -> Problem:
            return self.pose(self.imputations.sample(number)).compact()

        numbers = range(len(self.imputations))
        return for_each("Pooling", compact, numbers, self.n, len(self.terms.spare))


class Expected(Wrapper):
    """Searches see each gap at its expected value, which is found without the response.

    So a column of noise stays noise, however many of its cells are missing.
    """

    def again(self, inner: Problem) -> Problem:
        return selectable(inner)

    @property
    def fitted(self) -> Problem:
        return self.inner

    @cached_property
    def baseline(self) -> Baseline:
        return replace(self.ordinary.baseline, basis="expected-value")

    def score(self, subset: Subset) -> tuple[float, int]:
        return self.ordinary.score(subset)

    def reliable(self, subset: Subset) -> bool:
        return self.ordinary.reliable(subset)


def selectable(pooled: Problem) -> Problem:
    """Select on the pooled estimates of the full model or, if it has none, on expected values."""
    assert isinstance(pooled, Pooled)
    if (full := _full_estimate(pooled)) is not None:
        baseline = pooled.baseline
        df = baseline.residual_df(full.rank) if baseline.gaussian else None
        with suppress(InputError):  # the covariance is singular
            return on_estimates(pooled, full, selectable, "pooled Wald", df)
    if pooled.rows("Imputation").clusters is not None:
        raise InputError(
            "To allow for `cluster` and impute, searches need a sound fit of all the candidates at "
            "once, and there is none. Use fewer candidates."
        )
    return Expected.around(pooled, triangle=pooled.ordinary.triangle)


def _full_estimate(pooled: Pooled) -> Estimate | None:
    """Where a few rows are separated, Firth's method keeps the estimates finite."""
    baseline, everything = pooled.baseline, pooled.everything
    parameters = baseline.parameters(baseline.columns + baseline.intercept)
    if everything is None or _ROWS_PER_PARAMETER * parameters > baseline.n:
        return None
    work = len(pooled.imputations) * pooled.n * parameters**2
    if work > _MOST_WORK and not baseline.gaussian and pooled.rows("Imputation").clusters is None:
        return None

    def for_choosing(firth: bool, problem: Problem, subset: Subset) -> Estimate:
        return problem.for_choosing(problem.estimate(subset, firth))

    first = pooled.inner.estimate(everything)
    is_mild = pooled.has_firth and first.deviance > _LEAST_DEVIANCE * baseline.null_deviance
    for firth in [False] * (not first.trouble) + [True] * is_mild:
        if not (full := pooled.pool(everything, partial(for_choosing, firth))).trouble:
            return full
    return None
