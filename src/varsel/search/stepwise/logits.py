"""The stepwise engine's view of a Cox, ordinal or multinomial model."""

import numpy as np

from varsel.model.logits.arrays import BATCH
from varsel.model.logits.moves import screen
from varsel.model.logits.problem import LogitProblem
from varsel.model.logits.solver import LogitFit
from varsel.sample import Sample
from varsel.search.stepwise.scorer import Trials, toggled
from varsel.terms import Subset

_NOTHING = np.zeros(0, np.int64)


class LogitScorer:
    """Bounds every move from the current fit, and fits only those that the engine asks about."""

    def __init__(self, problem: LogitProblem, start: Subset, test: str = "lr") -> None:
        self._problem, self._test, self._widths = problem, test, np.diff(problem.terms.starts)
        self.notes: tuple[str, ...] = ()
        self._room = -1
        self._arrive(start, problem.null)

    def trials(self, allowed: np.ndarray) -> Trials:
        subset = np.array(self._subset, np.int64)
        entering = np.flatnonzero(allowed & (np.bincount(subset, minlength=len(allowed)) == 0))
        if self._last is not self._fitted:
            self._fit(self._subset, self._fitted)
        ranks, (least, predicted) = self._screen(subset, entering)
        exact, self._allowed, self._predicted = ranks == self.rank, allowed, predicted
        bounds = np.maximum(self.deviance * (1 - 1e-9) + least, 0) * self._fitted.converged
        self._trials = Trials(np.where(exact, self.deviance, bounds), ranks, exact)
        if self._test != "lr":
            for term in np.flatnonzero(allowed & ~exact).tolist():
                self._trials.deviance[term] = self.deviance + self._tested(term, predicted[term])
                exact[term] = True
        return self._trials

    def settle(self, term: int) -> None:
        """The likeliest move of that rank goes first. Another's fit ends once it must lose."""
        deviance, rank, exact = self._trials
        rivals = np.flatnonzero(self._allowed & (rank == rank[term]))
        cutoff = deviance[rivals[exact[rivals]]].min(initial=np.inf)
        if cutoff == np.inf:
            term = int(rivals[self._predicted[rivals].argmin()])
        cutoff = np.inf if term in self._neighbours else cutoff
        fitted = self._fit(toggled(self._subset, term), self._fitted, cutoff)
        exact[term] = not fitted.lower > cutoff or fitted.converged
        deviance[term] = fitted.deviance if exact[term] else fitted.lower
        self._neighbours[term] = fitted

    def move(self, term: int) -> None:
        self._arrive(toggled(self._subset, term), self._neighbours.get(term, self._fitted))

    def deviance_on(self, sample: Sample) -> float:
        return self._problem.deviance_of(self._problem.estimate(self._subset), sample)

    def _arrive(self, subset: Subset, near: LogitFit) -> None:
        widths = self._widths
        needed = int(widths[list(subset)].sum() + widths.max(initial=0)) + BATCH
        if min(needed, widths.sum()) > self._room:
            self._room = min(needed + needed // 2, int(widths.sum()))
            self._solver, self._last = self._problem.solver(self._room), None
        # A neighbour that has just been fitted is still in the solver.
        self._subset, self._fitted = (
            subset,
            near if near is self._last and subset == self._held else self._fit(subset, near),
        )
        self.deviance, self.rank = self._fitted.deviance, self._fitted.rank
        self._neighbours: dict[int, LogitFit] = {}

    def _fit(self, subset: Subset, near: LogitFit, cutoff: float = np.inf) -> LogitFit:
        ceiling = self._problem.null.deviance
        fitted = self._solver.fit(subset, near.coefficients, ceiling, cutoff=cutoff)
        if not (fitted.converged or fitted.lower > cutoff):
            self.notes = ("The fit of a model on the way did not converge.",)
        self._last, self._held = fitted if fitted.converged else None, subset
        return fitted

    def _screen(self, subset: np.ndarray, entering: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rank, and the bound and prediction of the change, of moves from the solver's fit."""
        solver, count = self._solver, len(self._widths)
        ranks, changes = np.zeros(count, np.int64), np.zeros((2, count))
        screen(solver.data, solver.work, solver.rank, subset, entering, ranks, changes)
        self._last = None
        return ranks, changes

    def _tested(self, term: int, predicted: float) -> float:
        """The score or Wald statistic of a term, negative if it enters.

        The score test looks from the smaller model's fit, and Wald's from the larger one's.
        """
        leaving, others = term in self._subset, tuple(t for t in self._subset if t != term)
        if self._test == "score":
            if not leaving:
                return predicted
            self._fit(others, self._fitted)
            return -self._screen(_NOTHING, np.array([term]))[1][1, term]
        if leaving and predicted:
            return predicted
        # Coming last, the term has only those columns that the others do not span.
        self._fit((*others, term), self._fitted)
        solver, added = self._solver, abs(self._trials.rank[term] - self.rank)
        own = slice(solver.count - added * solver.data.predictors, solver.count)
        whitened = np.linalg.solve(solver.root[own, own], solver.work.position[own])
        return float(whitened @ whitened) * (1 if leaving else -1)
