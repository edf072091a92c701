"""The root of a descent, computed afresh from the triangle by orthogonal transformations.

A descent updates Gram matrices, which square the condition number. So each root says how large the
rounding errors below it can be, and the tree only descends where they are harmless.
"""

from typing import NamedTuple, Self

import numpy as np

from varsel.compiled import kernel
from varsel.linalg import RANK_TOLERANCE, Triangle
from varsel.linalg.dense import corner, invert, triangle_of
from varsel.linalg.solve import take_in_order
from varsel.model.problem import Problem
from varsel.search.exact.rules import FREE, IN

_EPSILON = float(np.finfo(float).eps)


class Root(NamedTuple):
    """The free terms and the response, residual to the fixed terms."""

    triangle: Triangle
    """The problem's own."""
    rank: int
    """The rank of the fixed terms, with the intercept."""
    condition: float
    """How much taking out the fixed terms may have magnified rounding errors."""
    owner: np.ndarray
    """The term of each free column, in ascending order. A term that adds nothing has no column."""
    upper: np.ndarray
    """The triangle of the free columns, scaled to length 1, and the response."""
    lengths: np.ndarray
    """Each free column's length before that scaling, over its length in the problem's triangle."""
    inverse: np.ndarray
    """The inverse of the free columns' triangle."""
    inflation: np.ndarray
    """Each free column's VIF among the free columns. It is not finite if they are dependent."""
    reach: float
    """No model's coefficients sum to more than this times √RSS. It is infinite if dependent."""
    rss_none: float

    @classmethod
    def of(cls, problem: Problem, state: np.ndarray, margins: np.ndarray) -> Self:
        """`margins` has a row for each interaction and each of its parents."""
        triangle, states = problem.triangle, state[problem.terms.owner]
        fixed, free, condition = (states == IN).nonzero()[0], (states == FREE).nonzero()[0], 1.0
        if len(fixed):
            solution = triangle.solve(fixed)
            fixed = fixed[solution.kept]
            condition = float(np.linalg.norm(solution.root.T * triangle.norms[fixed]))
        upper = triangle.matrix
        if triangle.wide or len(free) < len(states):
            upper = triangle_of(upper, np.concatenate([fixed, free, [-1]]))
        residual = corner(upper, len(fixed), len(upper))
        parts = _orthonormal(residual, triangle.norms[free], problem.terms.owner[free], margins)
        return cls(triangle, len(fixed) + triangle.intercept, condition, *parts)

    def of_columns(self, upper: np.ndarray, owner: np.ndarray, condition: float) -> Self:
        """A root of the same rank, from the triangle of other free columns."""
        parts = _orthonormal(upper, np.ones(len(owner)), owner, np.zeros((0, 2), np.int64))
        return type(self)(self.triangle, self.rank, condition, *parts)

    @property
    def independent(self) -> bool:
        return self.reach < np.inf

    @property
    def rss_all(self) -> float:
        """It is too low, and so still a bound, if the free columns are dependent."""
        return float(self.upper[-1, -1]) ** 2

    def gram_error(self, columns: int, reach: float) -> float:
        """The most that updating the Gram matrix of these columns can change an RSS."""
        return (columns + 2) * _EPSILON * (1 + reach) ** 2 * self.rss_none

    def noise(self, inflation: float) -> float:
        """How far two orthogonal computations of the square root of an RSS may differ."""
        condition = max(self.condition, 1 / self.lengths.min(initial=1.0))
        return float(8 * _EPSILON * condition * (1 + inflation) ** 0.5 * self.triangle.norms[-1])

    def without_each(self) -> np.ndarray:
        """For each of these independent columns, a lower bound on the RSS of all the others."""
        slopes = np.einsum("ij,j->i", self.inverse, self.upper[:-1, -1])
        # Going through the inverse can cost another factor of the width.
        noise = (len(slopes) + 1) * self.noise(float(self.inflation.sum()))
        return np.maximum(np.sqrt(self.rss_all + slopes**2 / self.inflation) - noise, 0) ** 2

    def triangle_error(self, inflation: float) -> float:
        """The most that this noise can change any model's RSS."""
        noise = self.noise(inflation)
        return float(noise * (2 * self.rss_none**0.5 + noise))

    @property
    def margin(self) -> float:
        """The most that rounding can change an RSS or a bound in a descent with both views."""
        gram = self.gram_error(len(self.owner), self.reach)
        return gram + self.triangle_error(float(self.inflation.sum()))


@kernel
def _orthonormal(
    upper: np.ndarray, norms: np.ndarray, owner: np.ndarray, margins: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, float, float]:
    """Give each term an orthonormal basis of what it adds to its free parents.

    Any model that holds the term holds those too, so no allowed model changes its span. Returns
    the last fields of a root.
    """
    size, width, start, mixed = len(upper), 0, 0, False
    bases, lengths, owners = np.zeros((size, size)), np.zeros(size), np.zeros(size, np.int64)
    members, wanted = np.zeros(size, np.int64), np.zeros(owner[-1] + 1 if size > 1 else 0, np.int64)
    while start < size - 1:
        term, count = owner[start], 0
        for row in range(len(margins)):
            if margins[row, 0] == term and margins[row, 1] < len(wanted):
                wanted[margins[row, 1]] = term + 1
        for column in range(size - 1 if len(margins) else 0):
            members[count] = column
            count += int(wanted[owner[column]] == term + 1)
        inherited = count
        while start < size - 1 and owner[start] == term:
            members[count], count, start = start, count + 1, start + 1
        block = np.zeros((size, count + 1))
        for i in range(size):
            for k in range(count):
                block[i, k] = upper[i, members[k]] / max(norms[members[k]], 1e-300)
        rank, kept, change, _ = take_in_order(block, size, RANK_TOLERANCE)
        mixed |= inherited > 0 or count > 1 or rank == 0
        for k in range(rank):
            if kept[k] >= inherited:
                squares = 0.0
                for m in range(k + 1):
                    squares += change[k, m] * change[k, m]
                for i in range(size):
                    for m in range(k + 1):
                        bases[i, width] += block[i, kept[m]] * change[k, m]
                lengths[width], owners[width], width = squares**-0.5, term, width + 1
    rss_none = 0.0
    for i in range(size):
        bases[i, width] = upper[i, size - 1]
        rss_none += bases[i, width] * bases[i, width]
    if mixed:
        bases = triangle_of(bases, np.arange(width + 1))
    inverse = invert(bases, width)
    inflation, reach = _inflation(inverse, owners, lengths)
    return owners[:width], bases, lengths[:width], inverse, inflation, reach, rss_none


@kernel
def _inflation(
    inverse: np.ndarray, owner: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, float]:
    """No coefficient exceeds √(VIF × RSS), and a term's VIFs have the same sum in any basis."""
    width = len(inverse)
    inflation, reach, summed, count = np.zeros(width), 0.0, 0.0, 0
    for j in range(width):
        for k in range(j, width):
            inflation[j] += inverse[j, k] * inverse[j, k]
        if not np.sqrt(inflation[j]) * RANK_TOLERANCE < lengths[j]:
            reach = np.inf
        summed, count = summed + inflation[j], count + 1
        if j == width - 1 or owner[j + 1] != owner[j]:
            reach += np.sqrt(count * summed) if summed < np.inf else np.inf
            summed, count = 0.0, 0
    return inflation, reach
