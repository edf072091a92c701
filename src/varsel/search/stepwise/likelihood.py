"""The stepwise engine's view of a generalised linear model."""

from typing import Literal

import numpy as np

from varsel.model.glm.algebra import Work
from varsel.model.glm.losses import CURVATURE, evaluate, information
from varsel.model.glm.neighbours import explained, screen
from varsel.model.glm.newton import Fitted, solve
from varsel.model.glm.problem import GeneralisedProblem
from varsel.model.glm.span import zeros
from varsel.sample import Sample
from varsel.search.stepwise.scorer import Trials
from varsel.terms import Subset

Test = Literal["lr", "score", "wald"]


class LikelihoodScorer:
    """Bounds every move from the current fit, and fits only those that the engine asks about."""

    def __init__(self, problem: GeneralisedProblem, start: Subset, test: Test = "lr") -> None:
        self.problem, self.test = problem, test
        self.notes: tuple[str, ...] = ()
        self._data, self._widths = problem.data, np.diff(problem.terms.starts)
        self._room = -1
        self._at_hand = False  # whether `_work` still holds the current model's fit
        self._viewpoint: Fitted | None = None
        self._arrive(start, problem.null)

    def trials(self, allowed: np.ndarray) -> Trials:
        count, subset = len(allowed), np.array(self._subset, np.int64)
        changes, ranks = np.zeros(count), np.zeros(count, np.int64)
        entering = np.flatnonzero(allowed & (np.bincount(subset, minlength=count) == 0))
        if not self._at_hand:
            self._solve(self._subset, self._fitted)
        screen(self._data, self._work, self.rank, subset, entering, changes, ranks)
        self._at_hand, exact = False, ranks == self.rank
        bounds = np.maximum(self.deviance * (1 - 1e-9) + changes - self._data.noise, 0)
        self._trials = Trials(np.where(exact, self.deviance, bounds), ranks, exact)
        if self.test != "lr":
            for term in np.flatnonzero(allowed & ~exact).tolist():
                self._trials.deviance[term], exact[term] = self._tested(term), True
        return self._trials

    def settle(self, term: int) -> None:
        self._trials.deviance[term] = self._neighbour(term).deviance
        self._trials.exact[term] = True

    def move(self, term: int) -> None:
        self._arrive(self._toggled(term), self._neighbours.get(term, self._fitted))

    def deviance_on(self, sample: Sample) -> float:
        return self.problem.deviance_at(self._fitted, sample)

    def _arrive(self, subset: Subset, near: Fitted) -> None:
        needed = int(self._widths[list(subset)].sum() + self._widths.max(initial=0))
        if needed > self._room:
            self._room = min(2 * needed + 16, int(self._widths.sum() + self._widths.max(initial=0)))
            self._work = Work.of(self._data, self._room)
        self._subset, self._fitted = subset, self._solve(subset, near)
        self.deviance, self.rank = self._fitted.deviance, self._fitted.rank
        self._neighbours: dict[int, Fitted] = {}
        self._at_hand = True

    def _solve(self, subset: Subset, near: Fitted) -> Fitted:
        self._at_hand = False
        ceiling = self.problem.null.deviance
        fitted = solve(self._data, subset, near.coefficients, ceiling, self._work)
        if not fitted.converged and not self.notes:
            self.notes = (f"A model on the way is unreliable. {self.problem.trouble(fitted)}",)
        return fitted

    def _toggled(self, term: int) -> Subset:
        return tuple(sorted(set(self._subset) ^ {int(term)}))

    def _neighbour(self, term: int) -> Fitted:
        self._neighbours[term] = self._solve(self._toggled(term), self._fitted)
        return self._neighbours[term]

    def _tested(self, term: int) -> float:
        """The current deviance, moved by the score or Wald statistic of a term."""
        leaving, other = term in self._subset, self._toggled(term)
        # The score test looks from the smaller model's fit, and Wald's from the larger one's.
        fitted = self._fitted if leaving == (self.test == "wald") else self._neighbour(term)
        if self._viewpoint is not fitted:
            self._look_from(fitted)
        self._work.point[CURVATURE] = self._weights
        smaller, larger = (other, self._subset) if leaving else (self._subset, other)
        # At its own fit a model explains none of the score, and all of the linear predictor.
        subset = np.array(smaller if self.test == "wald" else larger, np.int64)
        part = explained(self._data, self._work, subset, self._values)
        statistic = max(self._whole - part, 0.0) if self.test == "wald" else part
        return self.deviance + (statistic if leaving else -statistic)

    def _look_from(self, fitted: Fitted) -> None:
        """Set the expected information at a fit, and the values whose projection is the test."""
        data, family, eta = self._data, self.problem.family, fitted.eta
        self._viewpoint, (self._weights, self._values) = fitted, zeros(2, len(eta))
        weights = np.maximum(data.weights * information(family, eta), 1e-14 * data.unit)
        self._weights[: len(eta)] = weights
        if self.test == "wald":
            self._values[: len(eta)] = weights * (eta - data.offset)
            self._whole = float(weights @ (eta - data.offset) ** 2)
        else:
            self._values[: len(eta)] = data.weights * evaluate(family, eta, data.y)[1]
