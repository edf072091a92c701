"""The selection problem of a proportional-odds model."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy

from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.model.logits.arrays import THRESHOLDS, Data
from varsel.model.logits.classes import UNSEEN, ClassesProblem
from varsel.model.logits.newton import EXACT
from varsel.model.logits.solver import LogitFit, Solver
from varsel.sample import Sample
from varsel.terms import Terms


class OrdinalProblem(ClassesProblem):
    @classmethod
    def of(cls, sample: Sample, terms: Terms, **settings: Any) -> Self:
        if not sample.intercept:
            raise InputError("An ordinal model needs its intercepts, which part the classes.")
        return super().of(sample, terms, **settings)

    @cached_property
    def data(self) -> Data:
        sample, totals = self.sample, np.bincount(self.codes, self.weights)
        offset = np.zeros(self.n) if sample.offset is None else np.array(sample.offset)
        rows = self._scaled(sample.x, self.triangle.means[:-1]), self.codes, self.weights
        return Data(THRESHOLDS, *rows, offset[None], cuts=len(totals) - 2, totals=totals)

    @property
    def origin(self) -> np.ndarray:
        totals, origin = self.data.totals, super().origin
        thresholds = np.log(np.cumsum(totals)[:-1] / np.cumsum(totals[::-1])[-2::-1])
        origin[: self.data.cuts] = thresholds[1:] - thresholds[0]
        origin[-1] = -thresholds[0] - np.average(self.data.offset[0], weights=self.weights)
        return origin

    def derivatives(self, eta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        with self._bare_solver() as solver:
            fitted = self._thresholds(solver, eta - np.average(eta[0], weights=self.weights))
            above, not_above, below, not_below = solver.work.point[:4]
            curvature = self.weights * (above * not_above + below * not_below)
            deviance = fitted.deviance if fitted.converged else np.inf
            return deviance, solver.work.slope.copy(), curvature[None, None]

    def estimate_at(
        self, columns: np.ndarray, intercepts: np.ndarray, slopes: np.ndarray, deviance: float
    ) -> Estimate:
        centre = self.triangle.means[columns]
        with self._bare_solver() as solver:
            fitted = self._thresholds(solver, ((self.sample.x[:, columns] - centre) @ slopes).T)
            own = self._arranged(fitted.coefficients[solver.places, None]) - centre @ slopes
        return self._point(columns, np.append(own, slopes), deviance)

    def reaches(self, solver: Solver, directions: np.ndarray) -> np.ndarray:
        """After the rows come the gaps of the middle classes."""
        cuts, moves = self.data.cuts, solver.moves(directions)
        shifts = np.vstack([np.zeros(directions.shape[1]), directions[:cuts]])
        own = np.einsum("ij,ij->i", moves, moves)[:, None]
        rises = np.sqrt(np.abs(own - 2 * moves @ shifts.T + np.sum(shifts**2, axis=1)))
        above, not_above, below, not_below = solver.work.point[:4]
        rows, y = np.arange(self.n), self.codes
        upper = np.maximum(above, not_above) * rises[rows, np.minimum(y, cuts)] * (y <= cuts)
        lower = np.maximum(below, not_below) * rises[rows, y - 1] * (y > 0)
        rates = 1 / np.tanh(np.diff(solver.work.position[:cuts], prepend=0) / 2)
        gaps = rates * np.linalg.norm(np.diff(shifts, axis=0), axis=1)
        return np.append(np.maximum(upper, lower), gaps)

    def damper(self, solver: Solver) -> Callable[[np.ndarray], Data]:
        data, n = self.data, self.n
        return lambda shares: data._replace(
            weights=data.weights * shares[:n], totals=data.totals * np.pad(shares[n:], 1)
        )

    def _thresholds(self, solver: Solver, eta: np.ndarray) -> LogitFit:
        """Fit the intercepts to a linear predictor whose mean is near zero."""
        return solver.fit_offset(self.data.offset + eta, tolerance=EXACT)

    def _arranged(self, parameters: np.ndarray) -> np.ndarray:
        cuts, constant = parameters[: self.data.cuts], parameters[self.data.cuts]
        intercepts = np.vstack([constant, constant, constant - cuts, constant])
        intercepts[-1] = intercepts[-2]
        intercepts[[0, -1], 0] += UNSEEN, -UNSEEN
        return np.vstack([intercepts[np.cumsum(self.seen)[:-1]], parameters[len(cuts) + 1 :]])

    def _pulls(self, eta: np.ndarray) -> np.ndarray:
        y, boundaries = self.sample.y.astype(np.intp)[:, None], np.arange(eta.shape[1])
        own = np.take_along_axis(self.family.probabilities(eta), y, axis=1)
        density = scipy.special.expit(eta) * scipy.special.expit(-eta)
        return density / own * ((boundaries == y - 1) * 1.0 - (boundaries == y))
