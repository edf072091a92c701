"""From a sample to its centred, weighted rows, or straight to their triangle.

Each column is first measured from its value in the heaviest row. That subtraction is exact for a
column like 1e9 plus noise, leaves a constant column zero, and leaves a mean that is small beside
the spread.
"""

from typing import NamedTuple

import numpy as np

from varsel.compiled import kernel
from varsel.compiled.lanes import view
from varsel.linalg.dense import (
    BLOCK_ROWS,
    PANEL,
    Shifted,
    inverse,
    load_block,
    norms,
    products,
    qr_upper,
    reflect_rows,
)
from varsel.parallel import ordered_map
from varsel.sample import Sample

_PIECE_WORK = 10**8  # rows × columns² that are worth a thread: a few milliseconds
_MOST_PIECES = 16

_MOST_INFLATION = 1000
_LEAST_WORK = 2 * 10**7  # rows × columns²


class Centred(NamedTuple):
    matrix: np.ndarray
    origin: np.ndarray
    excess: np.ndarray
    """The means less `origin`."""


def centred(sample: Sample) -> Centred:
    """The triangle, or the rows themselves if they are fewer than the columns."""
    y = sample.y if sample.offset is None else sample.y - sample.offset
    x, y = np.require(sample.x, float, "A"), np.require(y, float, "A")
    weights = np.ones(len(y)) if sample.weights is None else np.asarray(sample.weights, float)
    origin = np.zeros(x.shape[1] + 1)
    if sample.intercept:
        heaviest = weights.argmax()
        origin[:-1], origin[-1] = x[heaviest], y[heaviest]
    scales = weights if sample.weights is None else np.sqrt(weights)
    rows = Shifted(x, y, origin, scales, bool(sample.intercept))
    matrix, excess = _triangle(rows) if len(y) >= len(origin) else _rows(rows, weights)
    return Centred(matrix, origin, excess)


def _triangle(rows: Shifted) -> tuple[np.ndarray, np.ndarray]:
    n, width = len(rows.y), len(rows.shift)
    # The pieces depend on the shape alone, so the result does not depend on the threads.
    count = min(n * width**2 // _PIECE_WORK, n // (8 * width), _MOST_PIECES) // 2 * 2
    if count:
        pieces = (rows.part(slice(n * i // count, n * (i + 1) // count)) for i in range(count))
        upper = qr_upper(np.vstack(list(ordered_map(_reduced, pieces))))
    else:
        upper = _reduced(rows)
    if not rows.ones:
        return upper, np.zeros(width)
    return upper[1:, 1:].copy(), upper[0, 1:] / upper[0, 0]  # To regress on ones centres.


def _reduced(rows: Shifted) -> np.ndarray:
    """By Cholesky of the cross-products if the data is large and well conditioned, else by QR.

    That takes half the arithmetic, and multiplies rounding errors by the largest VIF.
    """
    n, width = len(rows.y), len(rows.shift)
    trial = 4 * width + 128  # The first rows show cheaply whether the rest are worth trying.
    large = n * width**2 >= _LEAST_WORK and n >= 6 * trial
    upper = _if_safe(rows) if large and _if_safe(rows.part(slice(trial))) is not None else None
    return rows.reduce(reflect_rows) if upper is None else upper


def _rows(rows: Shifted, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    matrix, excess = np.empty((len(rows.y), len(rows.shift))), np.zeros(len(rows.shift))
    np.subtract(rows.x, rows.shift[:-1], out=matrix[:, :-1])
    matrix[:, -1] = rows.y - rows.shift[-1]
    if rows.ones:
        excess = np.einsum("i,ij->j", weights / weights.sum(), matrix)
        matrix -= excess
    if (weights != 1).any():
        matrix *= rows.scales[:, None]
    return matrix, excess


def _if_safe(rows: Shifted) -> np.ndarray | None:
    """The response counts as a column, so a very close fit is not safe."""
    upper = rows.reduce(_add_products)
    _cholesky(upper)
    with np.errstate(all="ignore"):
        inflation = (norms(inverse(upper).T) * norms(upper)) ** 2
    return upper if (inflation[rows.ones :] <= _MOST_INFLATION).all() else None


@kernel
def _add_products(
    x: np.ndarray, y: np.ndarray, shift: np.ndarray, scales: np.ndarray, ones: bool,
    triangle: np.ndarray, block_memory: np.ndarray,
) -> None:  # fmt: skip
    upper, block, width = view(triangle), view(block_memory), len(triangle)
    for start in range(0, len(y), BLOCK_ROWS):
        height = load_block(x, y, shift, scales, ones, start, block)
        for j in range(0, width, PANEL):
            for c in range(j, width, 2):
                first, second = products(block, height, j, c)
                for k in range(PANEL):
                    upper[j + k][c] += first[k]
                    upper[j + k][c + 1] += second[k]


@kernel
def _cholesky(triangle: np.ndarray) -> None:
    upper, width = view(triangle), len(triangle)
    for j in range(width):
        row = upper[j]
        for k in range(j):
            earlier, amount = upper[k], upper[k][j]
            row[k] = 0.0
            for c in range(j, width):
                row[c] -= amount * earlier[c]
        length = np.sqrt(row[j])
        for c in range(j, width):
            row[c] /= length
