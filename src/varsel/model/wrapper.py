"""A problem that changes one thing about another, such as its covariance."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from varsel.criteria import Baseline
from varsel.estimate import Estimate
from varsel.model.problem import Problem
from varsel.sample import Sample
from varsel.terms import Subset, Terms


@dataclass(frozen=True, eq=False, kw_only=True)
class Wrapper(Problem):
    """It asks `inner` for whatever a subclass does not override."""

    inner: Problem

    @classmethod
    def around(cls, inner: Problem, **own: Any) -> Self:
        shared = ("terms", "triangle", "sample", "family", "forced", "convention", "variance")
        return cls(inner=inner, **{name: vars(inner)[name] for name in shared} | own)

    @abstractmethod
    def again(self, inner: Problem) -> Problem:
        """The same wrapper around the inner problem on other rows."""

    @property
    def ordinary(self) -> Problem:
        """A problem of the family's own kind, whose back ends serve where this one names none."""
        return self.inner.ordinary if isinstance(self.inner, Wrapper) else self.inner

    @property
    def baseline(self) -> Baseline:
        return self.inner.baseline

    @property
    def n(self) -> int:
        return self.inner.n

    @property
    def has_leverage(self) -> bool:  # type: ignore[override]
        return self.inner.has_leverage

    @property
    def has_firth(self) -> bool:
        return self.inner.has_firth

    @property
    def errors_sentence(self) -> str | None:
        return self.inner.errors_sentence

    def score(self, subset: Subset) -> tuple[float, int]:
        return self.inner.score(subset)

    def estimate(self, subset: Subset, firth: bool = False) -> Estimate:
        return self.inner.estimate(subset, firth)

    def forcing(self, forced: Subset) -> Self:
        return replace(self, forced=forced, inner=self.inner.forcing(forced))

    def take(self, rows: np.ndarray | slice) -> Problem:
        return self.again(self.inner.take(rows))

    def split(self, train: np.ndarray, test: np.ndarray) -> tuple[Problem, Sample]:
        inner, held_out = self.inner.split(train, test)
        return self.again(inner), held_out

    def deviances(self, eta: np.ndarray, sample: Sample) -> np.ndarray:
        return self.inner.deviances(eta, sample)

    def deviance_of(self, estimate: Estimate, sample: Sample) -> float:
        return self.inner.deviance_of(estimate, sample)

    def working(self, eta: np.ndarray, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        return self.inner.working(eta, sample)

    def leverages(self, estimate: Estimate, sample: Sample) -> np.ndarray:
        return self.inner.leverages(estimate, sample)

    def linearised(self, estimate: Estimate) -> tuple[np.ndarray, np.ndarray]:
        return self.inner.linearised(estimate)

    def given(self, estimate: Estimate) -> Problem:
        inner = self.inner.given(estimate)
        return self if inner is self.inner else replace(self, inner=inner, family=inner.family)

    def scores(self, estimate: Estimate) -> np.ndarray:
        return self.inner.scores(estimate)

    def derivatives(self, eta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        return self.inner.derivatives(eta)

    def estimate_at(
        self, columns: np.ndarray, intercepts: np.ndarray, slopes: np.ndarray, deviance: float
    ) -> Estimate:
        return self.inner.estimate_at(columns, intercepts, slopes, deviance)

    def reliable(self, subset: Subset) -> bool:
        return self.inner.reliable(subset)


def posed_like(problem: Problem, sample: Sample, terms: Terms) -> Problem:
    """A problem of the same kind, and in the same wrappers, on other rows and other terms."""
    if isinstance(problem, Wrapper):
        return problem.again(posed_like(problem.inner, sample, terms))
    return problem.of(sample, terms, **problem.settings | {"forced": ()})
