"""Penalised fits of any convex deviance at one penalty after another, by proximal Newton steps.

The gradient is always exact. The Hessian is only a guide: it is kept from step to step, mended by
BFGS updates, and worked out afresh when the rows' curvatures have drifted.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from varsel.search.lasso.descent import Penalty, minimise, violation

Derivatives = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]
"""As `Problem.derivatives`."""

_MOST_STEPS, _HALVINGS = 200, 40
_DRIFT = 0.25
# The columns outside the working set are read once for this many penalties.
_BATCH = 8
_SPARE = 150  # idle groups in the working set


class Point(NamedTuple):
    coefficients: np.ndarray
    """Those of the working set, with each column's predictors side by side."""
    deviance: float
    slope: np.ndarray
    curvature: np.ndarray
    gradient: np.ndarray


class PenalisedFit(NamedTuple):
    coefficients: np.ndarray
    """Columns × predictors."""
    deviance: float
    df: float
    """The effective number of columns, free ones included."""


class PathSolver:
    """Minimises deviance / (2 total) + α Σ (l1 weight ‖b‖ + (1 − l1) ‖b‖² / 2) over groups b.

    Group g has widths[g] of the columns of z. A group whose weight is 0 is free.
    """

    def __init__(
        self,
        z: np.ndarray,
        widths: np.ndarray,
        weights: np.ndarray,
        derivatives: Derivatives,
        total: float,
        start: np.ndarray,
    ) -> None:
        self._z, self._derivatives, self._total = z, derivatives, total
        self._widths, self._weights, self._each = widths, weights, start.shape[1]
        self._all = _penalty(widths * self._each, weights, 1.0, 1.0)
        self._coefficients = start
        self._work_on(weights == 0)
        self.curvature = float(np.einsum("kki", self._point.curvature).mean() / self._each)
        """The mean over the rows."""
        bound = (abs(self._point.deviance) * self.curvature * len(z)) ** 0.5 / total
        self._rounding = 1e-12 * bound  # no gradient can be above `bound`
        self._solve(0.0, 1.0, self._rounding)
        self._coefficients = self._fit(self._point, 0.0, 1.0).coefficients
        self._pulls = self._pulls_at([self._point])[0]
        self.largest = float(self._pulls.max(initial=0.0, where=self._pulls > 100 * self._rounding))
        """The least lasso penalty that keeps every group out."""

    def path(self, alphas: np.ndarray, l1: float, accuracy: float) -> Iterator[PenalisedFit]:
        """The fit at each penalty, until one fails. `accuracy` is a share of `largest`."""
        done, missed = 0, False
        while done < len(alphas):
            self._choose_working_set(missed, l1)
            whole = bool(self._working.all())
            batch = alphas[done : done + (1 if whole else _BATCH)]
            scales = np.minimum(1000 * l1 * batch if l1 else np.inf + batch, self.largest)
            tolerances, points = np.maximum(accuracy * scales, self._rounding), []
            for alpha, tolerance in zip(batch, tolerances, strict=True):
                if not self._solve(alpha, l1, tolerance):
                    break
                points.append(self._point)
            if not points:
                return
            pulls = [self._pulls] if whole else self._pulls_at(points)
            for point, pull, alpha, tolerance in zip(
                points, pulls, batch, tolerances, strict=False
            ):
                fit = self._fit(point, alpha, l1)
                self._point, self._pulls, self._coefficients = point, pull, fit.coefficients
                if missed := pull[~self._working].max(initial=0.0) > alpha * l1 + tolerance:
                    break
                done += 1
                yield fit

    def _choose_working_set(self, grow: bool, l1: float) -> None:
        """The groups in use, and the idle ones that are nearest to entering."""
        if self._working.all():
            return
        working = (self._all.lengths(self._coefficients.ravel()) > 0) | (self._weights == 0)
        spare = max(_SPARE, int(working.sum()))
        working |= self._working & grow
        idle = np.flatnonzero(~working)
        if l1 and len(idle) > spare:
            idle = idle[np.argpartition(-self._pulls[idle], spare)[:spare]]
        working[idle] = True
        self._work_on(working)

    def _work_on(self, working: np.ndarray) -> None:
        self._working, self._columns = working, np.flatnonzero(working.repeat(self._widths))
        self._x = self._z if working.all() else self._z.take(self._columns, axis=1)
        self._point = self._at(self._coefficients[self._columns].ravel())
        self._refresh()

    def _pulls_at(self, points: list[Point]) -> np.ndarray:
        """For each point and group, the lasso penalty that would just hold it at zero."""
        gradients = np.concatenate([point.slope for point in points]) @ self._z / self._total
        gradients = gradients.reshape(len(points), self._each, -1).swapaxes(1, 2)
        lengths = self._all.lengths(gradients.reshape(len(points), -1))
        return lengths / np.where(self._weights > 0, self._weights, np.inf)

    def _at(self, coefficients: np.ndarray) -> Point:
        deviance, slope, curvature = self._derivatives(
            coefficients.reshape(-1, self._each).T @ self._x.T
        )
        gradient = (slope @ self._x).T.ravel() / self._total
        return Point(coefficients, deviance, slope, curvature, gradient)

    def _working_penalty(self, alpha: float, l1: float) -> Penalty:
        widths = self._widths[self._working] * self._each
        return _penalty(widths, self._weights[self._working], alpha, l1)

    def _solve(self, alpha: float, l1: float, tolerance: float) -> bool:
        """Move to the minimum over the working set, and say whether that was reached."""
        penalty = self._working_penalty(alpha, l1)
        for _ in range(_MOST_STEPS):
            old = self._point
            excess = violation(penalty, old.coefficients, old.gradient)
            if excess <= tolerance:
                return True
            if np.abs(old.curvature - self._known).sum() > _DRIFT * np.abs(self._known).sum():
                self._refresh()
            aim = minimise(self._root, old.gradient, old.coefficients, penalty, tolerance / 3)
            objective = old.deviance / (2 * self._total) + penalty.at(old.coefficients)
            ceiling = objective + 1e-12 * abs(objective)
            for _ in range(_HALVINGS):
                new = self._at(aim)
                if new.deviance / (2 * self._total) + penalty.at(aim) <= ceiling:
                    break
                aim = (aim + old.coefficients) / 2
            else:
                break
            self._point = new
            if new.curvature is not old.curvature:
                self._mend(aim - old.coefficients, new.gradient - old.gradient)
        return excess <= 1000 * tolerance  # rounding hides what is left to gain

    def _refresh(self) -> None:
        """Make a matrix whose product with its transpose is the Hessian."""
        x, each, self._known = self._x, self._each, self._point.curvature
        curvature, size = self._known / self._total, x.shape[1] * each
        floor = 1e-10 * np.abs(curvature).max()
        if 2 * x.shape[1] > len(x) or not size:
            values, vectors = _eigen(curvature)
            halves = vectors * np.sqrt(np.maximum(values, floor))[:, None]
            root = np.einsum("ij,ikm->jkim", x, halves, order="C")
            self._root = root.reshape(size, len(x) * each)
            return
        hessian = np.empty((x.shape[1], each, x.shape[1], each))
        for k in range(each):
            rows = x * np.sqrt(np.maximum(curvature[k, k], floor))[:, None]
            hessian[:, k, :, k] = rows.T @ rows
            for m in range(k):
                hessian[:, k, :, m] = hessian[:, m, :, k] = x.T @ (x * curvature[k, m, :, None])
        hessian = hessian.reshape(size, size)
        self._root = np.linalg.cholesky(hessian + np.diag(1e-10 * hessian.diagonal() + floor))

    def _mend(self, move: np.ndarray, change: np.ndarray) -> None:
        """The BFGS update, after which the Hessian turns this move into this change of gradient."""
        along, actual = move @ self._root, move @ change
        expected = along @ along
        if 0.01 * expected < actual < 100 * expected:
            along *= (actual / expected) ** 0.5
            self._root += np.outer((change - self._root @ along) / actual, along)

    def _fit(self, point: Point, alpha: float, l1: float) -> PenalisedFit:
        coefficients = np.zeros_like(self._coefficients)
        coefficients[self._columns] = point.coefficients.reshape(-1, self._each)
        penalty = self._working_penalty(alpha, l1)
        lengths, widths = penalty.lengths(point.coefficients), np.diff(penalty.starts)
        # Each group is counted as if it were orthogonal to the others (Yuan and Lin, 2006).
        used = (lengths > 0) | (self._weights[self._working] == 0)
        own = np.add.reduceat(np.einsum("ij,ij->i", self._root, self._root), penalty.starts[:-1])
        own, ridge = (own / widths)[used], penalty.ridge[used]
        across = ridge + penalty.lasso[used] / np.maximum(lengths[used], 1e-300)
        df = own / (own + ridge) + (widths[used] - 1) * own / (own + across)
        return PenalisedFit(coefficients, point.deviance, df.sum() / self._each)


def _penalty(widths: np.ndarray, weights: np.ndarray, alpha: float, l1: float) -> Penalty:
    starts = np.concatenate([[0], widths.cumsum()])
    return Penalty(starts, alpha * l1 * weights, alpha * (1 - l1) * (weights > 0))


def _eigen(curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues and eigenvectors of each row's curvature."""
    if len(curvature) == 1:
        return curvature[0].T, np.ones((curvature.shape[2], 1, 1))
    return np.linalg.eigh(curvature.transpose(2, 0, 1))
