"""How a model's columns overlap: inflated variances, and outright dependence."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from varsel.linalg import Triangle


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
    """By NumPy, so that showing a saved model needs no compiled code."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def sources(triangle: Triangle, kept: np.ndarray, redundant: np.ndarray) -> dict[int, list[int]]:
    """For each redundant column, the kept columns that make it up: none, if it is constant."""
    from varsel.linalg.rank import RANK_TOLERANCE, dependencies

    scaled = triangle.matrix / (RANK_TOLERANCE * np.where(triangle.norms > 0, triangle.norms, 1))
    slopes = dependencies(scaled[:, kept], scaled[:, redundant])
    return {int(c): kept[slopes[:, i] != 0].tolist() for i, c in enumerate(redundant)}
