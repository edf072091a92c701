"""The held-out errors of the models that a walk meets."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np

from varsel.errors import InputError
from varsel.model.linear import LinearProblem
from varsel.model.problem import Problem
from varsel.search.stepwise.gaussian import STAY, GaussianScorer
from varsel.search.validation import Fold, Validation
from varsel.terms import Subset


class HeldOut(ABC):
    counts: np.ndarray
    """The test rows in each fold."""

    @abstractmethod
    def errors(self, subset: Subset, terms: np.ndarray = STAY) -> np.ndarray:
        """Summed errors (folds × terms) after adding or dropping each of these terms."""


def held_out(
    problem: Problem, plan: Validation, measure: str, among: Subset | None = None
) -> HeldOut:
    """`among` promises that no other terms will be asked about, which spares their columns."""
    if measure == "press" and plan.ordered:
        raise InputError('PRESS predicts earlier rows from later ones. Use `criterion="cv"`.')
    if isinstance(problem, LinearProblem):
        return _Squares(problem, plan, measure, among)
    if measure == "press":
        raise InputError(
            f"The criterion 'press' has no meaning for the {problem.baseline.family} family. "
            'Use `criterion="cv"`.'
        )
    return _Deviances(problem, plan, measure)


class _Squares(HeldOut):
    """One basis for each fold follows the walk, with the test rows as its passengers."""

    def __init__(
        self, problem: LinearProblem, plan: Validation, measure: str, among: Subset | None
    ) -> None:
        starts, columns = problem.terms.starts, None
        if among is not None:
            columns = problem.terms.columns(among)
            starts = np.searchsorted(columns, starts)
        self._leverage: np.ndarray | None = None
        self._scorers: list[GaussianScorer] = []
        counts = []
        folds: Iterable[Fold]
        if measure == "press":
            folds = [self._every_row(problem, columns)]
        else:
            folds = plan.triangles(measure, problem, columns)
        for train, test, n in folds:
            self._scorers.append(GaussianScorer(train, starts, (), test))
            counts.append(n)
        self.counts = np.array(counts)

    def errors(self, subset: Subset, terms: np.ndarray = STAY) -> np.ndarray:
        return np.array([scorer.errors(subset, terms, self._leverage) for scorer in self._scorers])

    def _every_row(self, problem: LinearProblem, columns: np.ndarray | None) -> Fold:
        sample, triangle = problem.rows("PRESS"), problem.triangle
        x, y = sample.x, sample.y if sample.offset is None else sample.y - sample.offset
        if columns is not None:
            triangle, x = triangle.reindexed(columns), x[:, columns]
        weights = np.ones(len(y)) if sample.weights is None else sample.weights
        self._leverage = weights / triangle.weight_sum * triangle.intercept
        rows = (np.column_stack((x, y)) - triangle.origin - triangle.excess) * np.sqrt(weights)[
            :, None
        ]
        return Fold(triangle, rows, len(y))


class _Deviances(HeldOut):
    """A generalised model is fitted afresh to each fold."""

    def __init__(self, problem: Any, plan: Validation, measure: str) -> None:
        splits = plan.splits(measure, problem)
        self._folds = [(problem.take(train), problem.sample.take(test)) for train, test in splits]
        self._known: dict[Subset, list[float]] = {}
        self.counts = np.array([len(split.test) for split in splits])

    def errors(self, subset: Subset, terms: np.ndarray = STAY) -> np.ndarray:
        models = [tuple(sorted({*subset} ^ {term} - {-1})) for term in terms.tolist()]
        for model in set(models) - set(self._known):
            self._known[model] = [train.deviance_on(model, test) for train, test in self._folds]
        return np.array([self._known[model] for model in models]).reshape(-1, len(self._folds)).T
