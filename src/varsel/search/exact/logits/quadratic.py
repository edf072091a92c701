"""A quadratic that lies below the deviance of all of a node's models.

It is expanded at the fit of the node's fixed terms, so what it gives away is a share of what a few
weak terms gain, and not of what all the others lose. docs/derivations/logits.md derives it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from varsel.linalg import Triangle
from varsel.model.logits.newton import EXACT, ROUNDING
from varsel.model.logits.problem import LogitProblem
from varsel.model.logits.solver import LogitFit, Solver
from varsel.search.exact.rules import FREE, IN

LEAST_DAMPING = 0.47
"""If the rows keep a smaller share of their weight, the quadratic would rule out too little."""

_MARGIN = 1.04
"""How much further than expected the rows are allowed to move, so that one try is enough."""


class Minorant(NamedTuple):
    """No model's deviance is below `constant` plus its RSS on the triangle."""

    triangle: Triangle
    constant: float
    centre: LogitFit

    def fit(self, columns: np.ndarray) -> tuple[np.ndarray, float, int]:
        """Coefficients from which to fit these design columns, and their RSS and rank."""
        kept, slopes, _, rss = self.triangle.solve(columns)
        hint, width = self.centre.coefficients.copy(), len(self.triangle.matrix)
        hint[len(hint) - width + columns[kept]] = slopes
        return hint, rss, len(kept) + self.triangle.intercept


def damping(reach: np.ndarray) -> np.ndarray:
    """The share of its weight that a row can keep if its undamped strain is at most `reach`."""
    return 1 / np.maximum(1 + reach * (1 / 3 + reach / 12), reach)


def minorant(
    problem: LogitProblem, solver: Solver, state: np.ndarray, near: np.ndarray, least: float
) -> Minorant | None:
    """`least` is a lower bound on all the node's models. None if no quadratic would be of use."""
    fixed, free = (np.flatnonzero(state == wanted).tolist() for wanted in (IN, FREE))
    centre = solver.fit(fixed, near, problem.null.deviance, tolerance=EXACT)
    settled, intercept = solver.count, problem.triangle.intercept
    columns = solver.visit(fixed + free, centre.coefficients).columns[intercept:]
    independent = len(columns) == len(problem.terms.columns(fixed + free))
    if not (centre.converged and independent and solver.well_conditioned):
        return None
    gradient, radius = solver.gradient, max(centre.deviance - least, 0.0) ** 0.5

    def reaches() -> np.ndarray:
        return radius * (1 + ROUNDING) * problem.reaches(solver, solver.root[:, settled:])

    reach, typical, damper = reaches(), 1.0, problem.damper(solver)
    for _ in range(3):  # Damping lengthens the moves, and so calls for more of itself.
        typical = float(np.mean(damping(_MARGIN * reach / typical**0.5)))
    reach /= typical**0.5
    for _ in range(2):
        shares = damping(_MARGIN * reach)
        if not shares.mean() > LEAST_DAMPING:
            return None
        solver.visit(fixed + free, centre.coefficients, damper(shares))
        if (shares <= damping(reached := reaches())).all():
            return _triangular(problem, solver, centre, columns, gradient)
        reach = np.maximum(reach, reached)
    return None


def _triangular(
    problem: LogitProblem,
    solver: Solver,
    centre: LogitFit,
    columns: np.ndarray,
    gradient: np.ndarray,
) -> Minorant:
    """The solver's damped quadratic in the slopes alone, with the intercepts at their best."""
    base = solver.count - len(columns)
    order = np.append(np.arange(base), base + np.argsort(columns))
    upper = np.linalg.cholesky(solver.hessian[np.ix_(order, order)] * (1 - ROUNDING), upper=True)
    newton = np.linalg.solve(upper.T, -gradient[order])
    target = upper @ centre.coefficients[solver.places[order]] + newton
    own, held = problem.triangle, np.sort(columns)
    matrix, zeros = np.zeros((len(own.means), len(own.means))), np.zeros(len(own.means))
    matrix[np.ix_(held, held)], matrix[held, -1] = upper[base:, base:], target[base:]
    matrix[-1, -1] = centre.deviance**0.5
    whole = len(held) == len(matrix) - 1
    triangle = replace(own, matrix=matrix, origin=zeros, excess=zeros, independent=whole)
    return Minorant(triangle, -float(newton @ newton) - 1e-10 * centre.deviance, centre)
