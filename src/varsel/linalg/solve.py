"""Least squares by an orthogonal method, leaving out redundant columns."""

from typing import NamedTuple

import numpy as np

from varsel.compiled import kernel, step
from varsel.compiled.lanes import view
from varsel.linalg.dense import Pointer, invert, triangle_of
from varsel.linalg.rank import RANK_TOLERANCE


class Solution(NamedTuple):
    kept: np.ndarray
    """The positions of the columns that earlier ones do not make redundant."""
    slopes: np.ndarray
    root: np.ndarray
    """The inverse of the kept columns' triangle, so that root @ root.T inverts X'X."""
    rss: float


def solve_independent(matrix: np.ndarray, columns: np.ndarray) -> Solution:
    """Regress the last of these columns on the others, none of which is redundant."""
    upper = triangle_of(matrix, columns)
    rss = float(upper[-1, -1]) ** 2
    upper[-1, -1] = -1  # The last column of the inverse is then the slopes.
    solved = invert(upper, len(upper))
    return Solution(np.arange(len(upper) - 1), solved[:-1, -1], solved[:-1, :-1], rss)


def least_squares(
    matrix: np.ndarray, max_rank: int | None = None, noise: float | None = None
) -> Solution:
    """Regress the last column on the others, of which at most `max_rank` can be independent.

    `noise` is for columns that are residuals, whose own lengths no longer show their rounding.
    """
    matrix = np.ascontiguousarray(matrix, float)
    most = len(matrix) if max_rank is None else max_rank
    rank, kept, inverse_columns, rss = take_in_order(matrix, most, noise or 0.0)
    return Solution(kept[:rank], inverse_columns[rank, :rank], inverse_columns[:rank, :rank].T, rss)


@kernel
def take_in_order(
    matrix: np.ndarray, max_rank: int, given_noise: float
) -> tuple[int, np.ndarray, np.ndarray, float]:
    """Householder QR that skips redundant columns, and inverts the triangle as it grows.

    Returns the rank, the kept columns, the inverse's columns followed by the slopes, and the RSS.
    """
    rows, width = matrix.shape
    most = min(max_rank, rows, width - 1)
    reflectors, inverse_columns = np.zeros((most + 1, rows)), np.zeros((most + 1, most))
    kept, ends, noise = np.zeros(most, np.int64), np.zeros(most, np.int64), np.zeros(width)
    rank, squares, last = 0, 0.0, width - 1
    for j in range(width):
        # A view does not keep its array alive, but a use on every turn of the loop does.
        us, inverted = view(reflectors), view(inverse_columns)
        if j < last and rank == most:
            continue
        v, slopes, end, squares = us[rank], inverted[rank], 0, 0.0
        for i in range(len(matrix)):
            v[i] = matrix[i, j]
            squares += v[i] * v[i]
            end = i + 1 if v[i] else end  # Zeros below a triangle's diagonal cost nothing.
        noise[j] = given_noise or RANK_TOLERANCE * np.sqrt(squares)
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
    return rank, kept, inverse_columns, squares


@step
def _reflect(u: Pointer, v: Pointer, start: int, end: int) -> None:
    """Multiply v by I − uu'."""
    along = 0.0
    for i in range(start, end):
        along += u[i] * v[i]
    for i in range(start, end):
        v[i] -= along * u[i]
