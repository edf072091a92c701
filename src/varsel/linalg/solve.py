"""Least squares by an orthogonal method, leaving out redundant columns."""

from typing import NamedTuple

import numpy as np

from varsel.compiled import kernel, step
from varsel.compiled.lanes import view
from varsel.linalg.dense import Pointer, inverse, norms, qr_upper
from varsel.linalg.rank import RANK_TOLERANCE


class Solution(NamedTuple):
    kept: np.ndarray
    """The positions of the columns that earlier ones do not make redundant."""
    slopes: np.ndarray
    root: np.ndarray
    """The inverse of the kept columns' triangle, so that root @ root.T inverts X'X."""
    rss: float


def solve_independent(matrix: np.ndarray) -> Solution:
    """Regress the last column on the others, none of which is redundant."""
    upper = qr_upper(matrix)
    rss = float(upper[-1, -1]) ** 2
    upper[-1, -1] = -1  # the last column of the inverse is then the slopes
    solved = inverse(upper)
    return Solution(np.arange(len(upper) - 1), solved[:-1, -1], solved[:-1, :-1], rss)


def least_squares(
    matrix: np.ndarray, max_rank: int | None = None, noise: float | None = None
) -> Solution:
    """Regress the last column on the others, of which at most `max_rank` can be independent.

    `noise` is for columns that are residuals, whose own lengths no longer show their rounding.
    """
    matrix = np.require(matrix, float, ["C", "A", "W"])
    rows, width = matrix.shape
    most = min(rows if max_rank is None else max_rank, rows, width - 1)
    reflectors, inverse_columns = np.empty((most + 1, rows)), np.zeros((most + 1, most))
    kept, ends = np.empty((2, most), np.intp)
    noises = RANK_TOLERANCE * norms(matrix) if noise is None else np.full(width, noise)
    rank, rss = _take_in_order(matrix, noises, reflectors, ends, inverse_columns, kept)
    return Solution(kept[:rank], inverse_columns[rank, :rank], inverse_columns[:rank, :rank].T, rss)


@kernel
def _take_in_order(
    matrix: np.ndarray, noise: np.ndarray, reflectors: np.ndarray, ends: np.ndarray,
    inverse_columns: np.ndarray, kept: np.ndarray,
) -> tuple[int, float]:  # fmt: skip
    """Householder QR that skips redundant columns, and inverts the triangle as it grows.

    Returns the rank and the RSS. The slopes are left after the last of `inverse_columns`.
    """
    us, inverted, last = view(reflectors), view(inverse_columns), matrix.shape[1] - 1
    rank, squares = 0, 0.0
    for j in range(last + 1):
        if j < last and (rank == len(kept) or noise[j] == 0):
            continue
        v, slopes, end = us[rank], inverted[rank], 0
        for i in range(len(matrix)):
            v[i] = matrix[i, j]
            end = i + 1 if v[i] else end  # zeros below a triangle's diagonal cost nothing
        for k in range(rank):
            _reflect(us[k], v, k, ends[k])
            end, slopes[k] = max(end, ends[k]), 0.0
            along, earlier = v[k], inverted[k]
            for i in range(k + 1):
                slopes[i] += along * earlier[i]
        squares, limit = 0.0, noise[j]
        for i in range(rank, end):
            squares += v[i] * v[i]
        # An earlier column with a large slope may be nearer to the rest than this one is.
        for k in range(rank):
            limit = max(limit, abs(slopes[k]) * noise[kept[k]])
        if j < last and np.sqrt(squares) > limit:
            diagonal = -np.copysign(np.sqrt(squares), v[rank])
            v[rank] -= diagonal
            size = np.sqrt(-diagonal * v[rank])
            for i in range(rank, end):
                v[i] /= size
            for k in range(rank):
                slopes[k] /= -diagonal
            slopes[rank], kept[rank], ends[rank] = 1 / diagonal, j, end
            rank += 1
    return rank, squares


@step
def _reflect(u: Pointer, v: Pointer, start: int, end: int) -> None:
    """Multiply v by I − uu'."""
    along = 0.0
    for i in range(start, end):
        along += u[i] * v[i]
    for i in range(start, end):
        v[i] -= along * u[i]
