"""The rows of a regression, compressed to a matrix with the same cross-products."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from varsel.errors import InputError
from varsel.linalg.centring import centred
from varsel.linalg.dense import inverse, norms, qr_upper, triangle_of
from varsel.linalg.rank import RANK_TOLERANCE, clear_of_noise, settle
from varsel.linalg.solve import Solution, least_squares, solve_independent
from varsel.sample import Sample

_ROUNDING = 16 * np.finfo(float).eps
"""What storing and combining values may have cost them, as a share of their uncentred size."""


class ScaleError(InputError):
    """Squares would overflow or underflow. The arguments are a column, then any names."""

    def __str__(self) -> str:
        column, *names = self.args
        name = [*map(repr, names), "The response"][column] if names else "A column"
        return f"{name} is too large or too small to be squared. Change its units."


@dataclass(frozen=True, eq=False)
class Triangle:
    """All that least squares needs to know about the rows."""

    matrix: np.ndarray
    """The design columns, then y − offset: weighted, and centred if there is an intercept.

    Square and upper triangular, unless there are fewer rows than columns: then it is the rows.
    """
    origin: np.ndarray
    excess: np.ndarray
    """Centring took origin + excess from each column. In two parts, merging loses no digits."""
    n: int
    weight_sum: float
    log_weight_sum: float
    intercept: bool
    independent: bool = False
    """Whether the matrix is a triangle that is known to have no redundant design column."""

    @classmethod
    def of(cls, sample: Sample, settle: bool = True) -> Self:
        """Compress a sample. Pieces that will be merged need not be settled."""
        weights = sample.weights
        triangle = cls(
            *centred(sample),
            n=len(sample),
            weight_sum=float(len(sample) if weights is None else weights.sum()),
            log_weight_sum=0.0 if weights is None else float(np.log(weights).sum()),
            intercept=sample.intercept,
        )
        return triangle._settled() if settle else triangle

    @classmethod
    def merge(cls, triangles: Iterable[Self], settle: bool = True) -> Self:
        """The triangle of all these triangles' rows. Their matrices may have any shape."""
        pieces = list(triangles)
        origin, n = pieces[0].origin, sum(piece.n for piece in pieces)
        weights = np.array([piece.weight_sum for piece in pieces])
        excesses = np.array([piece.origin - origin + piece.excess for piece in pieces])
        excess = excesses[0] + weights @ (excesses - excesses[0]) / weights.sum()
        between = (excesses - excess) * np.sqrt(weights)[:, None]
        rows = np.vstack([*(piece.matrix for piece in pieces), between])
        merged = cls(
            matrix=qr_upper(rows) if n >= rows.shape[1] else rows,
            origin=origin,
            excess=excess,
            n=n,
            weight_sum=float(weights.sum()),
            log_weight_sum=sum(piece.log_weight_sum for piece in pieces),
            intercept=pieces[0].intercept,
        )
        return merged._settled() if settle else merged

    @property
    def wide(self) -> bool:
        """Whether there are too few rows for a triangle."""
        return self.n < self.matrix.shape[1]

    @cached_property
    def means(self) -> np.ndarray:
        """What centring took from each column of `matrix`; zeros without an intercept."""
        return self.origin + self.excess

    @cached_property
    def norms(self) -> np.ndarray:
        """The length of each column of `matrix`."""
        return norms(self.matrix)

    @cached_property
    def residual_floor(self) -> float:
        """An RSS at or below this is a perfect fit."""
        return max(float(self._noise[-1]) ** 2, 1e-300)

    def reindexed(self, columns: np.ndarray) -> Self:
        """With these design columns, where −1 is a column of zeros. It is not triangular."""
        positions = np.append(columns, -1).astype(np.intp)
        present = np.append(positions[:-1] >= 0, True)
        held = self.matrix, self.origin, self.excess
        matrix, origin, excess = (part.take(positions, axis=-1) * present for part in held)
        return replace(self, matrix=matrix, origin=origin, excess=excess, independent=False)

    def solve(self, columns: np.ndarray) -> Solution:
        """Least squares on these design columns. The RSS is not floored."""
        if self.independent:
            return solve_independent(self.matrix, _with_response(columns))
        return least_squares(
            self.matrix.take(_with_response(columns), axis=1), self.n - self.intercept
        )

    def score(self, columns: np.ndarray) -> tuple[float, int]:
        """The floored RSS on these design columns, and their rank."""
        if self.independent:
            rss = float(triangle_of(self.matrix, _with_response(columns))[-1, -1]) ** 2
            return max(rss, self.residual_floor), len(columns)
        solution = self.solve(columns)
        return max(solution.rss, self.residual_floor), len(solution.kept)

    def full_model(self) -> tuple[float, int]:
        """The score of all the design columns."""
        if self.independent:
            return max(float(self.matrix[-1, -1]) ** 2, self.residual_floor), len(self.matrix) - 1
        solution = least_squares(self.matrix, self.n - self.intercept)
        return max(solution.rss, self.residual_floor), len(solution.kept)

    def span(self, columns: np.ndarray) -> bytes:
        """A key that two sets of design columns share just when they span the same space.

        It lists every design column that lies in that space.
        """
        if self.independent:
            return np.sort(columns).tobytes()
        design, kept = self.matrix[:, :-1], columns[self.solve(columns).kept]
        basis, upper = np.linalg.qr(design[:, kept])
        along = basis.T @ design
        # As in `least_squares`, a large slope on a kept column magnifies that column's noise.
        magnified = np.abs(inverse(upper) @ along).T * self._noise[kept]
        noise = np.maximum(self._noise[:-1], magnified.max(axis=1, initial=0))
        inside = norms(design - basis @ along) <= noise
        inside[columns] = True
        return np.flatnonzero(inside).tobytes()

    @cached_property
    def _noise(self) -> np.ndarray:
        uncentred = np.hypot(self.norms, self.means * self.weight_sum**0.5)
        return np.maximum(RANK_TOLERANCE * self.norms, _ROUNDING * uncentred)

    def _settled(self) -> Self:
        """With constant columns made zero, and near dependencies exact. It alters `self`."""
        self._check_scale()
        matrix, noise = self.matrix, self._noise
        if not self.wide and clear_of_noise(inverse(matrix[:-1, :-1]), noise[:-1]):
            vars(self)["independent"] = True  # a copy would have to find its norms again
            return self
        matrix[:, np.flatnonzero(self.norms <= noise)] = 0
        return replace(self, matrix=matrix if self.wide else settle(matrix, noise[:-1]))

    def _check_scale(self) -> None:
        for column in (~((self.norms > 1e-120) & (self.norms < 1e150))).nonzero()[0]:
            if self.matrix[:, column].any() or self.excess[column]:
                raise ScaleError(column)


def _with_response(columns: np.ndarray) -> np.ndarray:
    positions = np.empty(len(columns) + 1, np.intp)
    positions[:-1], positions[-1] = columns, -1
    return positions
