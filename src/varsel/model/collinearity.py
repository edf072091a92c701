"""How far a model's columns inflate the variances of one another's coefficients."""

import numpy as np


def inflation(root: np.ndarray, owner: np.ndarray, terms: int) -> np.ndarray:
    """Each term's generalised VIF, from a root of the slopes' covariance V and each slope's term.

    It is det(V[g, g]) × det(V⁻¹[g, g]) over the term's columns g, and NaN if it has none.
    """
    result = np.full(terms, np.nan)
    with np.errstate(invalid="ignore"):
        upper = _triangle(root.T / np.linalg.norm(root, axis=1))
    if (np.abs(upper.diagonal()) > 0).all():
        halves = upper, np.linalg.inv(upper).T
        for term in np.unique(owner):
            first, second = (_triangle(half[:, owner == term]).diagonal() for half in halves)
            result[term] = np.prod(first * second) ** 2
    return result


def _triangle(matrix: np.ndarray) -> np.ndarray:
    """NumPy does this, so that showing a saved model needs no compiled code."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))
