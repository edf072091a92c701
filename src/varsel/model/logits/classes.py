"""What the ordinal and multinomial problems have in common."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from varsel.criteria import Baseline
from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.model.logits.family import Classes
from varsel.model.logits.problem import LogitProblem
from varsel.model.logits.solver import LogitFit, Solver
from varsel.sample import Sample
from varsel.terms import Subset, Terms

UNSEEN = 30.0
"""The log-odds against a class that a resample lacks."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassesProblem(LogitProblem):
    """The kernels see only the classes that have rows, which in a resample may not be all."""

    family: Classes = field()
    separation = "Separation: for some rows, a class is ruled out perfectly"
    has_leverage = False

    @classmethod
    def of(cls, sample: Sample, terms: Terms, **settings: Any) -> Self:
        if (sample.y == sample.y[0]).all():
            only = sample.classes[int(sample.y[0])]
            raise InputError(
                f"The response is {only!r} in every row, so there is nothing to explain."
            )
        plain = super().of(replace(sample, weights=None, offset=None), terms, **settings)
        return replace(plain, sample=sample)

    @abstractmethod
    def _arranged(self, parameters: np.ndarray) -> np.ndarray:
        """These columns of the kernels' parameters as an estimate's. The first is a position."""

    @abstractmethod
    def _pulls(self, eta: np.ndarray) -> np.ndarray:
        """The derivatives of each row's log-likelihood in its linear predictors, unweighted."""

    @cached_property
    def seen(self) -> np.ndarray:
        """Whether each class has any rows."""
        return np.bincount(self.sample.y.astype(np.intp), minlength=len(self.sample.classes)) > 0

    @cached_property
    def weights(self) -> np.ndarray:
        return np.ones(self.n) if self.sample.weights is None else np.array(self.sample.weights)

    @cached_property
    def codes(self) -> np.ndarray:
        """Each row's place among the classes that have rows."""
        return (np.cumsum(self.seen) - 1)[self.sample.y.astype(np.intp)]

    @cached_property
    def baseline(self) -> Baseline:
        counts = {"per_column": self.data.predictors, "extra": self.data.cuts}
        return self.baseline_with(null_deviance=self.null.deviance, discrete=True, **counts)

    def deviances(self, eta: np.ndarray, sample: Sample) -> np.ndarray:
        own = self.family.probabilities(eta)[np.arange(len(sample)), sample.y.astype(np.intp)]
        losses = -2 * np.log(np.maximum(own, np.exp(-UNSEEN)))
        return losses if sample.weights is None else sample.weights * losses

    def scores(self, estimate: Estimate) -> np.ndarray:
        pulls = self._pulls(estimate.at(self.sample)) * self.weights[:, None]
        x = self.sample.x[:, estimate.columns] - estimate.centre
        shared = pulls.sum(axis=1, keepdims=True) if estimate.parallel else pulls
        slopes = (x[:, :, None] * shared[:, None]).reshape(self.n, -1)
        return np.hstack([pulls[:, : estimate.intercepts], slopes])

    def _point(self, columns: np.ndarray, coefficients: np.ndarray, deviance: float) -> Estimate:
        """An estimate on the original scale, with no standard errors."""
        point = Estimate.point(columns, coefficients, self.sample.intercept, deviance)
        names = self.family.predictors(self.sample.classes)
        return replace(point, predictors=names, parallel=self.family.parallel)

    def _estimate(self, subset: Subset, solver: Solver, fitted: LogitFit) -> Estimate:
        figures = self._arranged(self._unscaled(solver, fitted))
        columns = fitted.columns[self.sample.intercept :]
        return Estimate(
            columns=columns,
            intercept=self.sample.intercept,
            centre=self.triangle.means[columns],
            centred_coefficients=figures[:, 0],
            information_root=figures[:, 1:],
            deviance=fitted.deviance,
            predictors=self.family.predictors(self.sample.classes),
            parallel=self.family.parallel,
        )
