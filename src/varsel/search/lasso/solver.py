"""Penalised fits of any convex deviance at one penalty after another, by proximal Newton steps.

The gradient is always exact. The Hessian is only a guide: it is kept from step to step, mended by
BFGS updates, and worked out afresh when the rows' curvatures have drifted.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from varsel.compiled import kernel
from varsel.compiled.lanes import every, summed, where
from varsel.search.lasso.descent import Penalty, appraise, minimise
from varsel.search.stepwise.basis import add_multiple, combine, dot, set_multiple

Derivatives = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]
"""As `Problem.derivatives`."""

_MOST_STEPS, _HALVINGS = 200, 40
_DRIFT = 0.25
# The columns outside the working set are read once for this many penalties.
_BATCH = 8
# Single precision, which has this relative error, halves the time to read a matrix over this size.
_SINGLE, _CACHED = 1e-7, 100_000
_SPARE = 150  # idle groups in the working set


class Point(NamedTuple):
    coefficients: np.ndarray
    """Those of the working set, with each column's predictors side by side."""
    deviance: float
    eta: np.ndarray
    slope: np.ndarray
    curvature: np.ndarray
    gradient: np.ndarray


class PenalisedFit(NamedTuple):
    columns: np.ndarray
    """The working set, outside which every coefficient is zero."""
    coefficients: np.ndarray
    deviance: float


class PathSolver:
    """Minimises deviance / (2 total) + α Σ (l1 weight ‖b‖ + (1 − l1) ‖b‖² / 2) over groups b.

    Group g has widths[g] of the columns of z. A group whose weight is 0 is free.
    """

    _point: Point
    _rough: np.ndarray | None

    def __init__(
        self,
        z: np.ndarray,
        widths: np.ndarray,
        weights: np.ndarray,
        derivatives: Derivatives,
        total: float,
        start: np.ndarray,
        l1: float,
    ) -> None:
        self._z, self._derivatives, self._total = z, derivatives, total
        self._widths, self._weights, self._l1, self._each = widths, weights, l1, start.shape[1]
        self._per_weight, self._accuracy = 1 / np.where(weights > 0, weights * total, np.inf), 0.0
        self._all = self._penalty_of(slice(None))
        self._work_on(weights == 0, start)
        curvatures = np.einsum("kki", self._point.curvature) / self._each
        self.curvature = float(curvatures.mean())
        bound = (abs(self._point.deviance) * curvatures.sum()) ** 0.5 / total
        self._rounding = 1e-12 * bound  # no gradient can be above `bound`
        self._solve(0.0, self._rounding)
        self._pulls = self._pulls_at([self._point], z)[0]
        self.largest = float(self._pulls.max(initial=0.0, where=self._pulls > 100 * self._rounding))
        """The least lasso penalty that keeps every group out."""

    def path(self, alphas: np.ndarray, accuracy: float) -> Iterator[PenalisedFit]:
        """The fit at each penalty, until one fails. `accuracy` is a share of `largest`."""
        lassos = self._l1 * alphas
        scales = np.minimum(100 * lassos if self._l1 else np.inf + alphas, self.largest)
        tolerances, done, missed = np.maximum(accuracy * scales, self._rounding), 0, False
        self._accuracy = accuracy
        if accuracy <= _SINGLE and self._rough is not None:
            self._rough, self._point = None, self._at(self._point.coefficients)
        rough = accuracy > 100 * _SINGLE and self._l1 > 0 and len(self._widths) > 4 * _SPARE
        z = self._z.astype(np.float32) if rough else self._z
        while done < len(alphas):
            self._choose_working_set(missed)
            points, idle, whole = [], ~self._working, self._x is self._z
            for i in range(done, min(done + _BATCH, len(alphas))):
                if not self._solve(alphas.item(i), tolerances.item(i)):
                    break
                points.append(self._point)
            if not points:
                return
            pulls = self._pulls_at(points, z) if not whole else [self._pulls] * len(points)
            for self._point, self._pulls in zip(points, pulls, strict=True):
                limit = lassos.item(done) + tolerances.item(done)
                if missed := not whole and bool((idle & (self._pulls > limit)).any()):
                    break
                done += 1
                yield PenalisedFit(self._columns, *self._point[:2])

    def df(self, alpha: float) -> float:
        """The effective number of columns in the fit that `path` has just given, free ones too.

        Each group is counted as if it were orthogonal to the others (Yuan and Lin, 2006).
        """
        penalty = self._penalty
        lengths, widths = penalty.lengths(self._point.coefficients), np.diff(penalty.starts)
        used = (lengths > 0) | (self._weights[self._working] == 0)
        if self._l1 == 1 and len(widths) == len(self._point.coefficients):
            return float(np.count_nonzero(used))
        diagonal = np.einsum("kki,ij,ij->jk", self._point.curvature, self._x, self._x).ravel()
        own = (np.add.reduceat(diagonal, penalty.starts[:-1]) / widths)[used] / self._total
        ridge = alpha * penalty.ridge[used]
        across = ridge + alpha * penalty.lasso[used] / np.maximum(lengths[used], 1e-300)
        return np.sum(own / (own + ridge) + (widths[used] - 1) * own / (own + across)) / self._each

    def _choose_working_set(self, grow: bool) -> None:
        """The groups in use, and the idle ones that are nearest to entering."""
        if self._x is self._z:
            return
        working = self._weights == 0
        working[self._working] |= self._penalty.lengths(self._point.coefficients) > 0
        spare = max(_SPARE, int(working.sum()))
        working |= self._working & grow
        idle = np.flatnonzero(~working)
        if self._l1 and len(idle) > spare:
            idle = idle[np.argpartition(-self._pulls[idle], spare)[:spare]]
        working[idle] = True
        coefficients = np.zeros((self._z.shape[1], self._each))
        coefficients[self._columns] = self._point.coefficients.reshape(-1, self._each)
        self._work_on(working, coefficients)

    def _work_on(self, working: np.ndarray, coefficients: np.ndarray) -> None:
        self._working, self._columns = working, np.flatnonzero(working.repeat(self._widths))
        self._x = self._z if working.all() else self._z.take(self._columns, axis=1)
        rough = self._accuracy > _SINGLE and self._x.size > _CACHED
        self._rough = self._x.astype(np.float32) if rough else None
        self._penalty = self._penalty_of(working)
        self._point = self._at(coefficients[self._columns].ravel())
        self._previous = self._point.coefficients
        self._refresh()

    def _penalty_of(self, groups: np.ndarray | slice) -> Penalty:
        """The penalty of these groups where α is 1."""
        starts, weights = (
            np.append(0, self._each * self._widths[groups].cumsum()),
            self._weights[groups],
        )
        return Penalty(starts, self._l1 * weights, (1.0 - self._l1) * (weights > 0))

    def _pulls_at(self, points: list[Point], z: np.ndarray) -> np.ndarray:
        """For each point and group, the lasso penalty that would just hold it at zero."""
        gradients = _product(np.concatenate([point.slope for point in points]), z)
        gradients = gradients.reshape(len(points), self._each, -1).swapaxes(1, 2)
        lengths = self._all.lengths(gradients.reshape(len(points), -1))
        return lengths * self._per_weight

    def _at(self, coefficients: np.ndarray, old: Point | None = None) -> Point:
        """Only the changes from an `old` point are worked out, so they need fewer digits."""
        if old is None or self._rough is None:
            eta = coefficients.reshape(-1, self._each).T @ self._x.T
            deviance, slope, curvature = self._derivatives(eta)
            gradient = (slope @ self._x).T.ravel() / self._total
        else:
            move = (coefficients - old.coefficients).reshape(-1, self._each).T
            eta = old.eta + _product(move, self._rough.T)
            deviance, slope, curvature = self._derivatives(eta)
            gradient = (
                old.gradient + _product(slope - old.slope, self._rough).T.ravel() / self._total
            )
        return Point(coefficients, deviance, eta, slope, curvature, gradient)

    def _solve(self, alpha: float, tolerance: float) -> bool:
        """Move to the minimum over the working set, and say whether that was reached."""
        starts, lasso, ridge = self._penalty
        penalty = Penalty(starts, alpha * lasso, alpha * ridge)
        # The path tends to go on as it went.
        guess = _extrapolated(self._previous, self._point.coefficients)
        self._previous = self._point.coefficients
        for _ in range(_MOST_STEPS):
            old = self._point
            excess, cost = appraise(penalty, old.coefficients, old.gradient)
            if excess <= tolerance:
                return True
            if _drifted(old.curvature.ravel(), self._known.ravel()):
                self._refresh()
            aim = minimise(
                self._root, old.gradient, old.coefficients, guess, penalty, tolerance / 2
            )
            objective = old.deviance / (2 * self._total) + cost
            for _ in range(_HALVINGS):
                new = self._at(aim, old)
                left, cost = appraise(penalty, aim, new.gradient)
                if new.deviance / (2 * self._total) + cost <= objective + 1e-9 * abs(objective):
                    break
                aim = (aim + old.coefficients) / 2
            else:
                break
            self._point, guess = new, aim
            if new.curvature is not old.curvature:
                _mend(self._root, aim - old.coefficients, new.gradient - old.gradient)
            if left <= tolerance:
                return True
        return excess <= 1000 * tolerance  # rounding hides what is left to gain

    def _refresh(self) -> None:
        """Make a matrix whose product with its transpose is the Hessian."""
        x, each, self._known = self._x, self._each, self._point.curvature
        curvature, size = self._known / self._total, x.shape[1] * each
        floor = 1e-10 * np.abs(curvature).max()
        if 2 * x.shape[1] > len(x) or not size:
            values, vectors = _eigen(curvature)
            halves = vectors * np.sqrt(np.maximum(values, floor))[:, None]
            root = np.multiply(x.T[:, None, :, None], halves.swapaxes(0, 1), order="C")
            self._root = root.reshape(size, len(x) * each)
            return
        hessian = np.empty((x.shape[1], each, x.shape[1], each))
        for k in range(each):
            rows = x * np.sqrt(np.maximum(curvature[k, k], floor))[:, None]
            hessian[:, k, :, k] = rows.T @ rows
            for m in range(k):
                hessian[:, k, :, m] = hessian[:, m, :, k] = x.T @ (x * curvature[k, m, :, None])
        square = hessian.reshape(size, size)
        self._root = np.linalg.cholesky(square + np.diag(1e-12 * square.diagonal() + floor))


@kernel
def _mend(root: np.ndarray, move: np.ndarray, change: np.ndarray) -> None:
    """The BFGS update, after which the Hessian turns this move into this change of gradient."""
    height = root.shape[1]
    along = np.empty(height)
    combine(along, move, root, len(move))
    actual, expected = dot(move, change, len(move)), dot(along, along, height)
    if 0.01 * expected < actual < 100 * expected:
        set_multiple(along, np.sqrt(actual / expected), along, height)
        for j in range(len(move)):
            add_multiple(root[j], (change[j] - dot(root[j], along, height)) / actual, along, height)


@kernel
def _extrapolated(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """One more step of the same length, on which no coefficient passes through zero."""
    ahead = np.empty(len(now))
    for j in every(len(now)):
        value = 2 * now[j] - before[j]
        ahead[j] = where(value * now[j] > 0, value, 0.0)
    return ahead


@kernel
def _drifted(curvature: np.ndarray, known: np.ndarray) -> bool:
    drift = size = 0.0
    for i in every(len(known)):
        drift += summed(abs(curvature[i] - known[i]))
        size += summed(abs(known[i]))
    return drift > _DRIFT * size


def _product(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The product in the matrix's own precision, whatever the units of the rows."""
    unit = np.abs(rows).max() or 1.0
    return ((rows / unit).astype(matrix.dtype) @ matrix).astype(float) * unit


def _eigen(curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues and eigenvectors of each row's curvature."""
    if len(curvature) == 1:
        return curvature[0].T, np.ones((curvature.shape[2], 1, 1))
    return np.linalg.eigh(curvature.transpose(2, 0, 1))
