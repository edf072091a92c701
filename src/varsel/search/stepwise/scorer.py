"""What the stepwise engine needs from a kind of model, and a scorer that serves any kind."""

from typing import NamedTuple, Protocol

import numpy as np

from varsel.errors import InputError
from varsel.model.problem import Problem
from varsel.sample import Sample
from varsel.terms import Subset


class Trials(NamedTuple):
    """For each term, the model one move away: with the term if it is out, without it if in.

    Only the entries of the terms asked for mean anything.
    """

    deviance: np.ndarray
    """It is infinite where the model cannot be fitted. Under a score or Wald test it is the
    current deviance less (to enter) or plus (to leave) the unscaled statistic."""
    rank: np.ndarray
    """It counts the intercept, and is always exact."""
    exact: np.ndarray
    """Where False, the deviance is only a lower bound, which flatters any move."""


class Scorer(Protocol):
    """A current model that moves one term at a time."""

    deviance: float
    rank: int
    notes: tuple[str, ...]
    """What the user should hear about the models met so far."""

    def trials(self, allowed: np.ndarray) -> Trials:
        """Try the terms in this mask. The arrays may be reused after the next move."""

    def settle(self, term: int) -> None:
        """Make this term's entry in the last trials exact, or its bound tighter, in place.

        It may settle another term first. The engine asks only while a bound leads, so a move that
        cannot win is never fitted.
        """

    def move(self, term: int) -> None:
        """Add the term if it is out, and drop it if it is in."""

    def deviance_on(self, sample: Sample) -> float:
        """The deviance of the current model on other rows."""


class RefitScorer:
    """Fits each model afresh, so it needs nothing but the problem's own methods."""

    notes: tuple[str, ...] = ()

    def __init__(self, problem: Problem, start: Subset, test: str = "lr") -> None:
        if test == "score":
            raise InputError('This kind of model has no score test. Use `test="lr"` or "wald".')
        if test == "wald" and problem.baseline.test_scale is None:
            raise InputError("This model is tested by its partial F. Leave out `test`.")
        self._problem, self._subset, self._test = problem, start, test
        self.deviance, self.rank = problem.score(start)

    def trials(self, allowed: np.ndarray) -> Trials:
        deviance, rank = np.zeros(len(allowed)), np.zeros(len(allowed), np.int64)
        for term in np.flatnonzero(allowed).tolist():
            deviance[term], rank[term] = self._problem.score(toggled(self._subset, term))
            if self._test == "wald" and rank[term] != self.rank:
                deviance[term] = self.deviance + np.sign(self.rank - rank[term]) * self._wald(term)
        return Trials(deviance, rank, np.ones(len(allowed), bool))

    def settle(self, term: int) -> None:
        """Every trial is exact already."""

    def move(self, term: int) -> None:
        self._subset = toggled(self._subset, term)
        self.deviance, self.rank = self._problem.score(self._subset)

    def deviance_on(self, sample: Sample) -> float:
        return self._problem.deviance_of(self._problem.estimate(self._subset), sample)

    def _wald(self, term: int) -> float:
        """Wald's statistic for a term, on the scale of the deviance."""
        problem = self._problem
        estimate = problem.estimate(tuple(sorted({*self._subset, term})))
        if (test := estimate.wald(problem.terms.columns([term]))) is None:
            return 0.0
        chi_squared = test.statistic * (test.df if np.isfinite(estimate.df) else 1)
        return chi_squared * (problem.baseline.test_scale or 1.0)


def toggled(subset: Subset, term: int) -> Subset:
    return tuple(sorted({*subset} ^ {term}))
