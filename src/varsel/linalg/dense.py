"""Dense building blocks: the R of a QR factorisation, and its inverse."""

import numpy as np

from varsel.compiled import kernel
from varsel.compiled.lanes import view
from varsel.linalg.blocks import Shifted
from varsel.linalg.householder import reflect_rows


def qr_upper(matrix: np.ndarray) -> np.ndarray:
    """The square upper triangle R with R'R = matrix'matrix, for a float64 matrix."""
    rows, width = matrix.shape
    if not width:
        return np.zeros((0, 0))
    plain = Shifted(matrix[:, :-1], matrix[:, -1], np.zeros(width), np.ones(rows), False)
    return np.ascontiguousarray(plain.reduce(reflect_rows))


def inverse(upper: np.ndarray) -> np.ndarray:
    """The inverse of an upper triangle. If it has none, some entries are not finite."""
    result = np.zeros(upper.shape)
    _back_substitute(upper.copy(), result)
    return result


def norms(matrix: np.ndarray) -> np.ndarray:
    """The length of each column."""
    return np.sqrt(np.einsum("ij,ij->j", matrix, matrix))


@kernel
def _back_substitute(upper: np.ndarray, result: np.ndarray) -> None:
    """Write the inverse of an upper triangle over zeros."""
    size, rows = len(upper), view(result)
    for i in range(size - 1, -1, -1):
        row = rows[i]
        row[i] = 1.0
        for k in range(i + 1, size):
            later, amount = rows[k], upper[i, k]
            for c in range(k, size):
                row[c] -= amount * later[c]
        for c in range(i, size):
            row[c] /= upper[i, i]
