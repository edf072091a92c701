"""From a sample to its centred, weighted rows, or straight to their triangle.

Each column is first measured from its value in the heaviest row. That subtraction is exact for a
column like 1e9 plus noise, leaves a constant column zero, and leaves a mean that is small beside
the spread.
"""

import numpy as np

from varsel.linalg.dense import Shifted, add_products, inverse, norms, qr_upper, reflect_rows
from varsel.parallel import ordered_map
from varsel.sample import Sample

_PIECE_WORK = 10**8  # rows × columns² that are worth a thread: a few milliseconds
_MOST_PIECES = 16
_MOST_INFLATION = 1000
_LEAST_WORK = 2 * 10**7  # rows × columns²


def centred(sample: Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A triangle's `matrix`, `origin` and `excess`."""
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
    return matrix, origin, excess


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
    try:
        upper = np.ascontiguousarray(np.linalg.cholesky(rows.reduce(add_products).T).T)
    except np.linalg.LinAlgError:
        return None
    with np.errstate(all="ignore"):
        inflation = (norms(inverse(upper).T) * norms(upper)) ** 2
    return upper if (inflation[rows.ones :] <= _MOST_INFLATION).all() else None
