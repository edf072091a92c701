"""The root of a descent, computed afresh from the triangle by orthogonal transformations.

A descent updates Gram matrices, which square the condition number. So each root says how large the
rounding errors below it can be, and the tree only descends where they are harmless.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from varsel.linalg import RANK_TOLERANCE
from varsel.linalg.dense import Shifted, add_products, inverse, norms, qr_upper
from varsel.linalg.rank import clear_of_noise
from varsel.linalg.solve import least_squares
from varsel.model.problem import Problem
from varsel.search.exact.rules import FREE, IN

_EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True, eq=False)
class Root:
    """The free terms and the response, residual to the fixed terms."""

    rank: int
    """Of the fixed terms, with the intercept."""
    owner: np.ndarray
    """The term of each free column. A term that can add nothing has no column."""
    upper: np.ndarray
    """The triangle of the free columns, scaled to length 1, and the response."""
    lengths: np.ndarray
    """Each free column's length before that scaling, over its length in the triangle."""
    condition: float
    """How much taking out the fixed terms may have magnified rounding errors."""
    total: float
    """The TSS."""
    floor: float
    """The RSS of a perfect fit."""

    @classmethod
    def of(cls, problem: Problem, state: np.ndarray) -> Self:
        triangle, owner = problem.triangle, problem.terms.owner
        fixed, free = (np.flatnonzero(state[owner] == wanted) for wanted in (IN, FREE))
        condition = 1.0
        if len(fixed):
            solution = triangle.solve(fixed)
            fixed = fixed[solution.kept]
            condition = float(np.linalg.norm(solution.root.T * triangle.norms[fixed]))
        upper = triangle.matrix
        if triangle.wide or len(free) < len(owner):
            upper = qr_upper(upper[:, np.concatenate([fixed, free, [-1]])])
            upper = upper[len(fixed) :, len(fixed) :]
        upper = upper / np.append(np.where(triangle.norms[free] > 0, triangle.norms[free], 1), 1)
        upper, owner, lengths = _bases(upper, owner[free], problem)
        condition = max(condition, 1 / lengths.min(initial=1.0))
        rank = len(fixed) + triangle.intercept
        total = problem.baseline.null_deviance
        return cls(rank, owner, upper, lengths, condition, total, triangle.residual_floor)

    @cached_property
    def inverse(self) -> np.ndarray:
        return inverse(self.upper[:-1, :-1])

    @cached_property
    def inflation(self) -> np.ndarray:
        """Each free column's VIF among the free columns. It is not finite if they are dependent."""
        with np.errstate(over="ignore", invalid="ignore"):
            return norms(self.inverse.T) ** 2

    @cached_property
    def independent(self) -> bool:
        return clear_of_noise(self.inverse, RANK_TOLERANCE / self.lengths)

    @cached_property
    def rss_none(self) -> float:
        return float(self.upper[:, -1] @ self.upper[:, -1])

    @property
    def rss_all(self) -> float:
        """Too low, and so still a bound, if the free columns are dependent."""
        return float(self.upper[-1, -1]) ** 2

    def gram_error(self, columns: int, inflation: float) -> float:
        """The most that updating the Gram matrix of these columns can change an RSS."""
        return (columns + 2) ** 2 * _EPSILON * (1 + inflation) * self.rss_none

    def triangle_error(self, inflation: float) -> float:
        """How far two orthogonal computations of an RSS may differ."""
        noise = 8 * _EPSILON * self.condition * ((1 + inflation) * self.total) ** 0.5
        return noise * (2 * self.rss_none**0.5 + noise)


def _bases(
    upper: np.ndarray, owner: np.ndarray, problem: Problem
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each term an orthonormal basis of what it adds to its free parents.

    Any model that holds the term holds those too, so no allowed model changes its span.
    """
    parents, lengths = problem.terms.parents, norms(upper[:, :-1])
    bases = upper / np.append(np.maximum(lengths, RANK_TOLERANCE), 1)
    keep = lengths > RANK_TOLERANCE
    several = owner[1:][owner[1:] == owner[:-1]].tolist()
    blocks = {*several, *(parents.keys() & owner.tolist() if parents else ())}
    for term in blocks:
        own = np.flatnonzero(owner == term)
        columns = np.concatenate(
            [*(np.flatnonzero(owner == p) for p in parents.get(term, ())), own]
        )
        change, noise = inverse(qr_upper(upper[:, columns])), np.full(len(columns), RANK_TOLERANCE)
        if not clear_of_noise(change, noise):
            solution = least_squares(upper[:, np.append(columns, -1)], noise=RANK_TOLERANCE)
            columns = columns[solution.kept]
            change = inverse(qr_upper(upper[:, columns]))
        mine = owner[columns] == term
        keep[own], keep[columns[mine]] = False, True
        change = change[:, mine]
        bases[:, columns[mine]] = np.einsum("ij,jk->ik", upper[:, columns], change)
        lengths[columns[mine]] = 1 / norms(change)
    if blocks or not keep.all():
        bases = qr_upper(bases[:, np.append(keep, True)])
    return bases, owner[keep], lengths[keep]


def fill_drops(drops: np.ndarray, root: Root) -> None:
    """Write the view with every free column in, as node.py lays it out."""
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
    """Write response'half, then half'half, over zeros. Any further rows become the identity."""
    width = half.shape[1]
    # BLAS would wait for its threads, whose cores the search keeps busy.
    products = Shifted.plain(np.column_stack([half, response])).reduce(add_products)
    target[0, :width], upper = products[:width, -1], products[:width, :width]
    target[1 : width + 1, :width] = np.where(np.tri(width, dtype=bool), upper.T, upper)
    np.fill_diagonal(target[width + 1 :, width:], 1)
