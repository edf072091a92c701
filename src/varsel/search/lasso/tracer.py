"""The grid of a penalised path, and the way from a problem's columns to the solver and back."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.linalg import Triangle
from varsel.model.problem import Problem
from varsel.sample import Sample
from varsel.search.backends import backend
from varsel.search.lasso.groups import Coordinates
from varsel.search.lasso.lars import Ending, Knots
from varsel.search.lasso.solver import Derivatives, PathSolver, PenalisedFit

GRID = 100
# The largest error left in a gradient, over the largest penalty. A held-out error needs little.
ROUGH, FINE, _EXACT = 3e-4, 1e-6, 1e-9
# A fit with so little of the null deviance left is close to separation or interpolation.
_SATURATED, _PERFECT = 1e-3, 1e-14
# A path is at its end once a step gains less than this share of one row's deviance.
_FLAT = 0.01
_STRIDE = 6  # knots between the warm starts that lead to one knot


class Posed(NamedTuple):
    """A deviance as a function of linear predictors z @ coefficients."""

    z: np.ndarray
    derivatives: Derivatives
    levels: np.ndarray
    """Where the columns of ones that begin z start from, as columns × predictors."""
    copies: int = 1
    """How many columns of z stand for each standardised column."""


class Tracer(ABC):
    approximate = False
    """Whether the path is that of an approximation to the deviance."""

    def __init__(self, problem: Problem, l1: float) -> None:
        self.problem, self.l1 = problem, l1

    @cached_property
    def triangle(self) -> Triangle:
        """The triangle that standardises the columns, with each row weighted as in the deviance."""
        sample, triangle = self.problem.sample, self.problem.triangle
        if sample is None or (sample.weights is None and sample.trials is None):
            return triangle
        return standardiser(sample, triangle.intercept)

    @abstractmethod
    def pose(self) -> Posed: ...

    @abstractmethod
    def estimate(self, knots: Knots, knot: int) -> Estimate: ...

    def errors(self, knots: Knots, test: Sample) -> np.ndarray:
        """The deviance of each knot on other rows."""
        estimates = (self.estimate(knots, knot) for knot in range(len(knots.alphas)))
        return np.array([self.problem.deviance_of(estimate, test) for estimate in estimates])

    def exact(self, most: float) -> Knots | None:
        """The path at each penalty where a column enters or leaves, if those can be found."""
        return None

    @property
    def size(self) -> int:
        """The entries of the matrix that the solver works on."""
        return self._posed.z.size

    @cached_property
    def groups(self) -> Coordinates:
        return Coordinates(self.problem.terms, self.problem.forced, self.triangle, self.l1 == 1)

    def trace(
        self,
        points: int = GRID,
        most: float = math.inf,
        alpha: float | None = None,
        accuracy: float = FINE,
    ) -> Knots:
        """The path on a grid, to `alpha` or else for up to this many penalties."""
        solver, baseline = self._solver(), self.problem.baseline
        if self.l1:
            top, span = solver.largest / self.l1, 1e-2 if baseline.wide else 1e-4
        else:
            variance = self._axes[1].max(initial=0.0) / self.triangle.weight_sum
            top, span = 1000 * solver.curvature * variance, 1e-9
        alphas = top * span ** (np.arange(points if solver.largest else 1) / (GRID - 1))
        if alpha is not None:
            alphas = np.append(alphas[alphas > alpha], alpha)
        least = _SATURATED if baseline.wide or not baseline.gaussian else _PERFECT
        fits: list[PenalisedFit] = []
        dfs: list[float] = []
        ending: Ending = "failed"
        for fit in solver.path(alphas, accuracy if alpha is None else _EXACT):
            dfs.append(solver.df(alphas[len(fits)]))
            fits.append(fit)
            late = len(fits) > (GRID // 4 if self.l1 else 3 * GRID // 4)
            flat = (
                late and fits[-2].deviance - fit.deviance < _FLAT * abs(fit.deviance) / baseline.n
            )
            if alpha is None and (flat or 0 <= fit.deviance < least * fits[0].deviance):
                ending = "complete"
                break
            if len(fits) == len(alphas) or dfs[-1] >= most:
                ending = "cut" if dfs[-1] >= most else "open" if len(alphas) > 1 else "complete"
                break
        return self._knots(alphas, fits, ending, np.array(dfs))

    def at(self, alphas: np.ndarray) -> Knots:
        """The path at another path's penalties, as a fold needs it. It may end sooner."""
        fits = list(self._solver().path(alphas, ROUGH))
        return self._knots(alphas, fits, "complete", np.full(len(fits), np.nan))

    def refined(self, knots: Knots, knot: int) -> Knots:
        """A rough path, with one knot made accurate."""
        solver, alpha = self._solver(), knots.alphas[knot : knot + 1]
        list(solver.path(knots.alphas[:knot:_STRIDE], ROUGH))
        if not (fits := list(solver.path(alpha, _EXACT))):
            return knots
        fine = self._knots(alpha, fits, knots.ending, np.array([solver.df(alpha.item())]))
        columns = np.union1d(knots.columns, fine.columns)
        slopes = np.zeros((len(knots.alphas), len(columns), fine.coefficients.shape[2]))
        slopes[:, columns.searchsorted(knots.columns)], slopes[knot] = knots.coefficients, 0
        slopes[knot, columns.searchsorted(fine.columns)] = fine.coefficients[0]
        knots.intercepts[knot], knots.df[knot] = fine.intercepts[0], fine.df[0]
        knots.deviances[knot] = fine.deviances[0]
        return knots._replace(columns=columns, coefficients=slopes)

    @cached_property
    def _posed(self) -> Posed:
        return self.pose()

    @cached_property
    def _axes(self) -> tuple[np.ndarray, np.ndarray]:
        """Ridge is blind to rotations, and principal components are orthogonal and few."""
        z, _, levels, copies = self._posed
        return _principal_axes(z[:, len(levels) + self.groups.free * copies :])

    def _solver(self) -> PathSolver:
        z, derivatives, levels, copies = self._posed
        widths = np.append(np.ones(len(levels), int), self.groups.widths * copies)
        weights = np.append(np.zeros(len(levels)), self.groups.weights)
        if not self.l1:
            free = z.shape[1] - len(self._axes[0])
            z = np.hstack([z[:, :free], z[:, free:] @ self._axes[0]])
            widths, weights = np.ones(z.shape[1], int), 1.0 * (np.arange(z.shape[1]) >= free)
        start = np.zeros((z.shape[1], levels.shape[1]))
        start[: len(levels)] = levels
        return PathSolver(z, widths, weights, derivatives, self.triangle.weight_sum, start, self.l1)

    def _knots(
        self, alphas: np.ndarray, fits: list[PenalisedFit], ending: Ending, dfs: np.ndarray
    ) -> Knots:
        if not fits:
            raise InputError("No penalised fit converged. Look for extreme values in the columns.")
        width = self._posed.z.shape[1]
        if not self.l1:
            width += self._axes[0].shape[1] - self._axes[0].shape[0]
        values = np.zeros((len(fits), width, self._posed.levels.shape[1]))
        for row, fit in zip(values, fits, strict=True):
            row[fit.columns] = fit.coefficients.reshape(-1, row.shape[1])
        ones, copies = len(self._posed.levels), self._posed.copies
        each = values.shape[2] * copies
        if not self.l1:
            axes = self._axes[0]
            free = values.shape[1] - axes.shape[1]
            turned = np.tensordot(values[:, free:], axes, (1, 1)).swapaxes(1, 2)
            values = np.hstack([values[:, :free], turned])
        contrasts = class_contrasts(each).T
        columns, slopes = self.groups.slopes(values[:, ones:].reshape(len(fits), -1, each))
        slopes = slopes @ contrasts if each > 1 else slopes
        levels = values[:, 0] @ contrasts if ones else self.triangle.means[-1]
        return Knots(
            alphas=alphas[: len(fits)],
            columns=columns,
            coefficients=slopes,
            intercepts=levels - self.triangle.means[columns] @ slopes,
            deviances=np.array([fit.deviance for fit in fits]),
            df=(dfs - ones) / copies,
            ending=ending,
        )


def tracer_of(problem: Problem, l1: float) -> Tracer:
    return backend(problem, "path")(problem, l1)


def standardiser(sample: Sample, centred: bool) -> Triangle:
    parts = [part for part in (sample.weights, sample.trials) if part is not None]
    weights = np.prod(parts, axis=0, dtype=float) if parts else None
    return Triangle.of(Sample(sample.x, np.zeros(len(sample)), weights, intercept=centred))


def class_contrasts(predictors: int) -> np.ndarray:
    """From coordinates that treat all classes alike to each class's lead over the first."""
    if predictors == 1:
        return np.ones((1, 1))
    return np.linalg.cholesky(np.eye(predictors) + 1)


def _principal_axes(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The directions in which the rows vary, and the sum of squares along each."""
    wide = z.shape[1] > len(z)
    squares, axes = np.linalg.eigh(z @ z.T if wide else z.T @ z)
    real = squares > 1e-13 * squares.max(initial=0.0)
    squares, axes = squares[real], axes[:, real]
    return z.T @ (axes / np.sqrt(squares)) if wide else axes, squares
