"""A lasso path, and which columns it may use."""

from typing import Literal, NamedTuple, Self

import numpy as np

from varsel.linalg import Triangle
from varsel.model.problem import Problem

Ending = Literal["complete", "cut", "failed"]
"""A path is cut at a number of columns, and fails where its solver does not converge."""


class Roles(NamedTuple):
    """Design columns by their part in the lasso."""

    free: np.ndarray
    """The columns of forced terms, which are not shrunk."""
    penalised: np.ndarray
    """A mask."""
    tie_rank: np.ndarray

    @classmethod
    def of(cls, problem: Problem) -> Self:
        terms = problem.terms
        # Where a term has its main effects, they stand for the reference levels.
        penalised = ~(terms.spare & np.isin(terms.owner, list(terms.parents)))
        free = terms.columns(problem.forced)
        penalised[free] = False
        return cls(free, penalised, terms.tie_rank[terms.owner])


class Knots(NamedTuple):
    """The solutions at descending penalties."""

    alphas: np.ndarray
    columns: np.ndarray
    """The design columns that are ever used, ascending."""
    coefficients: np.ndarray
    """Knots × columns, on the original scale."""
    spreads: np.ndarray
    intercepts: np.ndarray
    deviances: np.ndarray
    ending: Ending

    def between(self, alphas: np.ndarray) -> np.ndarray:
        """The coefficients at other penalties. For least squares they are linear between knots."""
        last = len(self.alphas) - 1
        place = np.interp(-alphas, -self.alphas, np.arange(last + 1))
        before = place.astype(int)
        start, end = self.coefficients[before], self.coefficients[np.minimum(before + 1, last)]
        return start + (place - before)[:, None] * (end - start)


def spreads(triangle: Triangle) -> np.ndarray:
    """What standardising divides each design column by: its weighted root mean square."""
    return triangle.norms[:-1] / triangle.weight_sum**0.5
