"""The triangle by Cholesky of the cross-products, for large data that is well conditioned.

It takes half the arithmetic of reflections, and multiplies rounding errors by the largest VIF.
"""

import numpy as np

from varsel.compiled import kernel, step
from varsel.compiled.lanes import view
from varsel.linalg.blocks import BLOCK_ROWS, PANEL, Pointer, Shifted, load_block, products
from varsel.linalg.dense import inverse, norms

_MOST_INFLATION = 1000
_LEAST_WORK = 2 * 10**7  # rows × columns²


def shortcut(rows: Shifted) -> np.ndarray | None:
    """The triangle, or None where reflections are needed or cost little more."""
    n, width = len(rows.y), len(rows.shift)
    trial = 4 * width + 128  # the first rows show cheaply whether the rest are worth trying
    if n * width**2 < _LEAST_WORK or n < 6 * trial or _if_safe(rows.part(slice(trial))) is None:
        return None
    return _if_safe(rows)


def _if_safe(rows: Shifted) -> np.ndarray | None:
    """The response counts as a column, so a very close fit is not safe."""
    upper = rows.reduce(_cholesky_of_rows)
    with np.errstate(all="ignore"):
        inflation = (norms(inverse(upper).T) * norms(upper)) ** 2
    return upper if (inflation[rows.ones :] <= _MOST_INFLATION).all() else None


@kernel
def _cholesky_of_rows(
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
    _cholesky(upper, ones + len(shift))


@step
def _cholesky(upper: Pointer, width: int) -> None:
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
