"""Least-squares problems that lie below a deviance wherever that is under a limit.

docs/derivations/likelihood.md derives them.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from varsel.compiled import kernel
from varsel.compiled.lanes import blocks, view
from varsel.linalg import Triangle
from varsel.model.glm.algebra import four_more
from varsel.model.glm.losses import least_loss, with_rates
from varsel.model.glm.problem import GeneralisedProblem
from varsel.model.glm.span import column_scales, zeros
from varsel.sample import Sample

LEAST_DAMPING = 0.6
"""With less of the curvature than this, a minorant lets too many models through."""

_NEGLIGIBLE = 1e-6  # the share of the mean curvature below which a row is left out
_PASSES = 4
_ROUNDING = 1e-10  # the share of the sum of squares that is given up


class Quadratic(NamedTuple):
    """A model's deviance is at least its RSS on the triangle, plus the constant."""

    triangle: Triangle
    constant: float


@dataclass(frozen=True)
class Box:
    """A range for each row's linear predictor."""

    problem: GeneralisedProblem
    rows: np.ndarray
    """Which rows count. Any other is given its least loss, and so needs no range."""
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def at(cls, problem: GeneralisedProblem, eta: np.ndarray) -> Self:
        """The box of no width, whose quadratic is the usual approximation and bounds nothing."""
        curvatures = with_rates(problem.family, eta, problem.data.y)[2] * problem.weights
        return cls(problem, curvatures > _NEGLIGIBLE * curvatures.mean(), eta, eta)

    def damping(self, eta: np.ndarray) -> np.ndarray:
        """The share of its curvature at `eta` that each row's loss keeps across its range."""
        return self._damping(eta, *with_rates(self.problem.family, eta, self.problem.data.y)[3:])

    def _damping(self, eta: np.ndarray, down: np.ndarray, up: np.ndarray) -> np.ndarray:
        fading = np.maximum(np.maximum(down * (eta - self.low), up * (self.high - eta)), 1e-4)
        return 2 * (np.expm1(-fading) + fading) / fading**2

    def quadratic(self, eta: np.ndarray) -> Quadratic | None:
        """The minorant over the box that touches the deviance at `eta`, which must be in it."""
        problem, data, rows = self.problem, self.problem.data, self.rows
        loss, slope, curvature, down, up = with_rates(problem.family, eta, data.y)
        with np.errstate(all="ignore"):
            curvature *= self._damping(eta, down, up)
            move = slope / curvature
            least = loss - slope * move / 2
        kept = slice(None) if rows.all() else rows
        least[~rows] = least_loss(problem.family, data.y[~rows])
        constant = 2 * float(data.weights @ (least - data.least_loss))
        if not -1e12 < constant < np.inf:
            return None
        response, weights = (eta - data.offset - move)[kept], (data.weights * curvature)[kept]
        sample = Sample(problem.sample.x[kept], response, weights, intercept=data.intercept)
        triangle = Triangle.of(sample)
        return Quadratic(triangle, constant - data.noise - _ROUNDING * triangle.norms[-1] ** 2)


def enclose(
    point: Box, columns: np.ndarray, root: np.ndarray, deviance: float, slack: float
) -> tuple[Box, Quadratic] | None:
    """A box that holds every fit of these columns whose deviance is within `slack` of the point's.

    The `root` of the point's inverse Hessian only guides the first guess.
    """
    problem, eta = point.problem, point.low
    _, _, curvature, down, up = with_rates(problem.family, eta, problem.data.y)
    radii, weights = np.sqrt(_squared_lengths(problem, root) * slack), curvature * problem.weights
    # Damping raises a row's leverage, and so its radius. This allows for most of that.
    fading = radii * np.maximum(down, up)
    radii *= 1.1 * np.sqrt(1 + fading * (1 / 3 + fading / 4))
    for _ in range(_PASSES):
        box = replace(point, low=eta - radii, high=eta + radii)
        if not weights @ box.damping(eta) > LEAST_DAMPING * weights.sum():
            break
        if (quadratic := box.quadratic(eta)) is None:
            break
        triangle = quadratic.triangle
        kept, _, root, rss = triangle.solve(columns)
        leverages = _squared_lengths(
            problem, _for_kernels(problem, triangle, columns[kept], root.T)
        )
        leverages += triangle.intercept / triangle.weight_sum
        room = deviance + slack - rss - quadratic.constant
        centre, reach = predictions(problem, quadratic, columns), np.sqrt(leverages * room) * 1.0001
        needed = np.where(point.rows, reach + np.abs(centre - eta), 0)
        if (needed <= radii).all():
            return Box(problem, point.rows, centre - reach, centre + reach), quadratic
        radii = np.maximum(radii, 1.05 * needed**2 / np.maximum(radii, 1e-300))
    return None


def coefficients(
    problem: GeneralisedProblem, triangle: Triangle, columns: np.ndarray
) -> tuple[np.ndarray, float, int]:
    """A least-squares fit's coefficients as the kernels hold them, its RSS and its rank."""
    kept, slopes, _, rss = triangle.solve(columns)
    result = _for_kernels(problem, triangle, columns[kept], slopes[None])[0]
    result[-1] += triangle.means[-1]
    return result, rss, len(kept) + triangle.intercept


def predictions(
    problem: GeneralisedProblem, quadratic: Quadratic, columns: np.ndarray
) -> np.ndarray:
    """The linear predictor of these columns at which the quadratic is least."""
    data, fitted = problem.data, coefficients(problem, quadratic.triangle, columns)[0]
    return np.einsum("j,ji->i", fitted, data.x[:, : problem.n]) + data.offset


def _squared_lengths(problem: GeneralisedProblem, factors: np.ndarray) -> np.ndarray:
    """For each row of the sample, the sum of squares of these combinations of its columns."""
    padded, lengths = np.pad(factors, [(0, -len(factors) % 4), (0, 0)]), zeros(problem.n)
    # The factors are triangular but for the intercept, so each four stop at their last column.
    used = padded[:, :-1].reshape(-1, 4, factors.shape[1] - 1).any(axis=1)
    ends = (used * np.arange(1, factors.shape[1])).max(axis=1)
    _add_squares(problem.data.x, padded, ends, lengths)
    return lengths[: problem.n]


@kernel
def _add_squares(x: np.ndarray, factors: np.ndarray, ends: np.ndarray, lengths: np.ndarray) -> None:
    last = len(x) - 1
    for i in blocks(len(lengths)):
        for group, end in enumerate(ends):
            c, ones = view(view(factors), 4 * group), view(x)[last][i]
            s = ones * c[0][last], ones * c[1][last], ones * c[2][last], ones * c[3][last]
            for a in range(end):
                s = four_more(s, view(x)[a][i], (c[0][a], c[1][a], c[2][a], c[3][a]))
            view(lengths)[i] += s[0] * s[0] + s[1] * s[1] + s[2] * s[2] + s[3] * s[3]


def _for_kernels(
    problem: GeneralisedProblem, triangle: Triangle, columns: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    """Rows of slopes on the triangle's centred columns, as coefficients of `Observations.x`."""
    result, own = np.zeros((len(slopes), len(problem.data.x))), problem.triangle
    result[:, columns] = slopes / column_scales(own)[columns]
    shift = (own.origin - triangle.origin + own.excess - triangle.excess)[columns]
    result[:, -1] = slopes @ shift
    return result
