"""A root's two views, as kernel/node.py lays them out. Rows beyond its columns become identity."""

from itertools import pairwise

import numpy as np

from varsel.compiled import kernel
from varsel.compiled.lanes import blocks, spread, view
from varsel.linalg.dense import inverse, qr_upper
from varsel.search.exact.gaussian.root import Root


def fill_adds(adds: np.ndarray, root: Root) -> None:
    fill_products(adds, root.upper[:, :-1], root.upper[:, -1])


def fill_drops(drops: np.ndarray, root: Root) -> None:
    # V = half'half. Each term's block of V is made the identity, which suits a diagonal D.
    half = root.inverse.T / np.sqrt(root.inflation)
    if (root.owner[1:] == root.owner[:-1]).any():
        for start, stop in pairwise(np.flatnonzero(np.diff(root.owner, prepend=-1, append=-1))):
            if stop - start > 1:
                block = half[:, start:stop]
                block[:] = np.einsum("ij,jk->ik", block, inverse(qr_upper(block)))
    fill_products(drops, half, root.upper[:-1, -1])
    # Diagonal dominance gives a first D, which is scaled to the identity.
    width = len(drops) - 1
    scale = (1.1 * np.abs(drops[1:, :width]).sum(axis=1)) ** -0.5
    drops[:, :width] *= scale
    drops[1:] *= scale[:, None]


def fill_products(target: np.ndarray, half: np.ndarray, response: np.ndarray) -> None:
    """Write response'half, then half'half, over zeros."""
    width = half.shape[1]
    bordered = np.zeros((len(half), target.shape[1] + 1))
    bordered[:, 0], bordered[:, 1 : width + 1] = response, half
    _cross_products(bordered, width, target)
    for column in range(width, len(target) - 1):
        target[column + 1, column] = 1


@kernel
def _cross_products(bordered: np.ndarray, width: int, target: np.ndarray) -> None:
    """As BLAS would, but without waiting for its threads, whose cores the search keeps busy."""
    left, right, products = view(bordered), view(bordered[:, 1:]), view(target)
    for j in blocks(width):
        for i in range(width + 1):
            sums = spread(0)
            for k in range(len(bordered)):
                sums += left[k][i] * right[k][j]
            products[i][j] = sums
