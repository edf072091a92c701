"""The stepwise engine's view of a generalised linear model."""

from typing import Literal

import numpy as np

from varsel.model.glm.algebra import Work
from varsel.model.glm.losses import CURVATURE, evaluate, information
from varsel.model.glm.neighbours import explained, screen
from varsel.model.glm.newton import Fitted, solve
from varsel.model.glm.problem import GeneralisedProblem
from varsel.model.glm.span import zeros
from varsel.model.glm.theta import FreeThetaProblem, Profiled
from varsel.sample import Sample
from varsel.search.stepwise.scorer import Trials, toggled
from varsel.terms import Subset

Test = Literal["lr", "score", "wald"]


class LikelihoodScorer:
    """Bounds every move from the current fit, and fits only those that the engine asks about."""

    def __init__(
        self,
        problem: GeneralisedProblem,
        start: Subset,
        test: Test = "lr",
        near: Fitted | None = None,
    ) -> None:
        self.problem, self.test = problem, test
        self.notes: tuple[str, ...] = ()
        self._data, self._widths = problem.data, np.diff(problem.terms.starts)
        self._at_hand = False  # whether `_work` still holds the current model's fit
        self._arrive(start, near or problem.null)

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
                self._trials.deviance[term], exact[term] = self.tested(term), True
        return self._trials

    def settle(self, term: int) -> None:
        self._trials.deviance[term] = self._neighbour(term).deviance
        self._trials.exact[term] = True

    def move(self, term: int) -> None:
        self._arrive(toggled(self._subset, term), self._neighbours.get(term, self._fitted))

    def deviance_on(self, sample: Sample) -> float:
        return self.problem.deviance_at(self._fitted, sample)

    def _arrive(self, subset: Subset, near: Fitted) -> None:
        needed = int(self._widths[list(subset)].sum() + self._widths.max(initial=0))
        self._work = Work.of(self._data, needed)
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

    def _neighbour(self, term: int) -> Fitted:
        self._neighbours[term] = self._solve(toggled(self._subset, term), self._fitted)
        return self._neighbours[term]

    def tested(self, term: int) -> float:
        """The current deviance, moved by the score or Wald statistic of a term."""
        leaving, other = term in self._subset, toggled(self._subset, term)
        # The score test looks from the smaller model's fit, and Wald's from the larger one's.
        fitted = self._fitted if leaving == (self.test == "wald") else self._neighbour(term)
        data, family, eta = self._data, self.problem.family, fitted.eta
        weights = np.maximum(data.weights * information(family, eta), 1e-14 * data.unit)
        self._work.point[CURVATURE, : len(eta)], values = weights, zeros(len(eta))
        smaller, larger = (other, self._subset) if leaving else (self._subset, other)
        # At its own fit a model explains none of the score, and all of the linear predictor.
        if self.test == "wald":
            values[: len(eta)] = weights * (eta - data.offset)
            part = explained(data, self._work, np.array(smaller, np.int64), values)
            statistic = max(weights @ (eta - data.offset) ** 2 - part, 0.0)
        else:
            values[: len(eta)] = data.weights * evaluate(family, eta, data.y)[1]
            statistic = explained(data, self._work, np.array(larger, np.int64), values)
        return self.deviance + (statistic if leaving else -statistic)


class FreeThetaScorer:
    """For a negative binomial with its own theta in each model. A move is bounded at each knot."""

    def __init__(self, problem: FreeThetaProblem, start: Subset, test: Test = "lr") -> None:
        self.problem, self.test = problem, test
        self.notes: tuple[str, ...] = ()
        self._arrive(start, problem.profile(start))

    def trials(self, allowed: np.ndarray) -> Trials:
        problem, model, subset = self.problem, self._model, self._subset
        each = [
            LikelihoodScorer(problem.at(*knot), subset, near=model.fitted).trials(allowed)
            for knot in problem.knots(model, model)
        ]
        _, ranks, exact = each[0]
        bounds = np.min([trials.deviance for trials in each], axis=0)
        bounds[list(subset)] = np.maximum(bounds[list(subset)], self.deviance * (1 - 1e-9))
        self._trials = Trials(np.where(exact, self.deviance, bounds), ranks, exact)
        if self.test != "lr":
            here = self._held(subset, model)
            for term in np.flatnonzero(allowed & ~exact).tolist():
                # The statistic is worked out at the theta of the model that the test looks from.
                own = (term in subset) == (self.test == "wald")
                view = here if own else self._held(toggled(subset, term), self._neighbour(term))
                change = view.tested(term) - view.deviance
                self._trials.deviance[term] = self.deviance + (change if own else -change)
                exact[term] = True
        return self._trials

    def settle(self, term: int) -> None:
        self._trials.deviance[term] = self._neighbour(term).loss
        self._trials.exact[term] = True

    def move(self, term: int) -> None:
        self._arrive(toggled(self._subset, term), self._neighbour(term))

    def deviance_on(self, sample: Sample) -> float:
        return self.problem.deviance_of(self.problem.estimate(self._subset), sample)

    def _arrive(self, subset: Subset, model: Profiled) -> None:
        self._subset, self._model = subset, model
        self.deviance, self.rank = model.loss, model.fitted.rank
        self._neighbours: dict[int, Profiled] = {}
        if not (model.fitted.converged or self.notes):
            self.notes = self._held(subset, model).notes

    def _neighbour(self, term: int) -> Profiled:
        if term not in self._neighbours:
            self._neighbours[term] = self.problem.profile(toggled(self._subset, term), self._model)
        return self._neighbours[term]

    def _held(self, subset: Subset, model: Profiled) -> LikelihoodScorer:
        """A scorer at this model, with theta held at the model's own."""
        return LikelihoodScorer(self.problem.at(model.theta), subset, self.test, model.fitted)
