"""The selection problem of a multinomial logit model."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.model.logits.arrays import SOFTMAX, Data
from varsel.model.logits.classes import UNSEEN, ClassesProblem
from varsel.model.logits.solver import LogitFit, Solver
from varsel.sample import Sample
from varsel.terms import Subset, Terms


class MultinomialProblem(ClassesProblem):
    @classmethod
    def of(cls, sample: Sample, terms: Terms, **settings: Any) -> Self:
        if sample.offset is not None:
            raise InputError(
                "A multinomial model takes no offset, since its meaning would depend on which "
                "class is the reference. Use `keep` to hold the column in every model."
            )
        return super().of(sample, terms, **settings)

    @cached_property
    def data(self) -> Data:
        each = int(np.count_nonzero(self.seen)) - 1
        rows = self._scaled(self.sample.x, self.triangle.means[:-1]), self.codes, self.weights
        return Data(SOFTMAX, *rows, np.zeros((each, self.n)), predictors=each)

    @property
    def origin(self) -> np.ndarray:
        totals, origin = np.bincount(self.codes, self.weights), super().origin
        origin[-self.data.predictors :] = np.log(totals[1:] / totals[0])
        return origin

    def derivatives(self, eta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        with self._bare_solver() as solver:
            deviance = solver.fit_offset(eta).deviance
            chances, own = solver.work.point[: len(eta)], np.arange(len(eta))
            curvature = -chances[:, None] * (self.weights * chances)
            curvature[own, own] += self.weights * chances
            return deviance, solver.work.slope.copy(), curvature

    def estimate_at(
        self, columns: np.ndarray, intercepts: np.ndarray, slopes: np.ndarray, deviance: float
    ) -> Estimate:
        parameters = np.append(intercepts if self.sample.intercept else [], slopes)
        return self._point(columns, parameters, deviance)

    def _new_bare_solver(self) -> Solver:
        """A penalised path has a linear predictor for every class, even for one with no rows."""
        each = len(self.seen) - 1
        data = self.data._replace(y=self.sample.y.astype(np.int64), predictors=each)
        return Solver(data, self.span, 0, np.zeros(data.x.shape[1] * each))

    def _arranged(self, parameters: np.ndarray) -> np.ndarray:
        each, width = self.data.predictors, parameters.shape[1]
        by_class = np.zeros((len(parameters) // each, len(self.seen), width))
        by_class[:, np.flatnonzero(self.seen)[1:]] = parameters.reshape(-1, each, width)
        by_class[: self.sample.intercept, ~self.seen, 0] = -UNSEEN
        return (by_class[:, 1:] - by_class[:, :1]).reshape(-1, width)

    def _pulls(self, eta: np.ndarray) -> np.ndarray:
        observed = self.sample.y[:, None] == np.arange(len(self.seen))
        return (observed - self.family.probabilities(eta))[:, 1:]

    def _estimate(self, subset: Subset, solver: Solver, fitted: LogitFit) -> Estimate:
        note = f"Each class is compared with {self.sample.classes[0]!r}."
        return replace(super()._estimate(subset, solver, fitted), notes=(note,))
