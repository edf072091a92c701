"""Regression on the dummy columns of several factors, without those columns.

The factor with the most levels is taken out exactly, by its means. That leaves one equation for
each level of the others, which conjugate gradients solve for many targets at once.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import scipy

from varsel.errors import InputError
from varsel.parallel import ordered_map

_TOLERANCE = 1e-14  # of the error in the fitted values, as a share of the target's length
_MOST_DENSE = 3000  # levels whose rank is found by factorising their equations
_FEW_CELLS = 50_000  # in tables of levels that are quicker dense than sparse
_BATCH = 2**22  # cells
WORTH_THREADS = 100_000  # rows


@dataclass(frozen=True, eq=False)
class Factors:
    """The effects of all the levels stand in one vector, factor after factor."""

    codes: np.ndarray
    """A column for each factor. A code that no row has is an empty level, whose effect is zero."""

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum([0, *(self.codes.max(axis=0) + 1)])

    @cached_property
    def levels(self) -> np.ndarray:
        """A row for each factor: where each row's level stands in the vector of effects."""
        return np.ascontiguousarray((self.codes + self.starts[:-1]).T, np.intp)

    @cached_property
    def counts(self) -> list[int]:
        """How many levels of each factor have rows."""
        return [int(np.count_nonzero(part)) for part in self.split(self.sums(None))]

    def split(self, effects: np.ndarray) -> list[np.ndarray]:
        return np.split(effects, self.starts[1:-1], axis=-1)

    def sums(self, values: np.ndarray | None) -> np.ndarray:
        """The sum of the values at each level."""
        total = np.zeros(self.starts[-1])
        for level in self.levels:
            total += np.bincount(level, values, len(total))
        return total

    def at(self, effects: np.ndarray) -> np.ndarray:
        """The sum of each row's effects."""
        total = effects.take(self.levels[0])
        for level in self.levels[1:]:
            total += effects.take(level)
        return total

    def sweep(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Replace each row of `targets` by its residual from the factors. Returns the effects."""
        equations = _Equations(self, weights)

        def swept(batch: np.ndarray) -> np.ndarray:
            weighted = batch if weights is None else batch * weights
            sums = np.column_stack([self.sums(target) for target in weighted])
            effects = equations.solve(sums, np.einsum("ij,ij->i", weighted, batch)).T.copy()
            for target, own in zip(batch, effects, strict=True):
                target -= self.at(own)
            return effects

        batches = min(len(targets) // 24 * 2 + 2, len(targets))
        if len(self.codes) < WORTH_THREADS:
            return swept(targets)
        return np.vstack(list(ordered_map(swept, np.array_split(targets, batches))))

    @cached_property
    def rank(self) -> int:
        """The number of independent dummy columns.

        For three or more factors with thousands of levels besides the largest, only the
        dependencies between pairs are counted, which can only overstate it.
        """
        counts = self.counts
        if len(counts) > 2 and sum(counts) - max(counts) <= _MOST_DENSE:
            return max(counts) + _Equations(self, None).inverse_root().shape[1]
        shared = np.zeros(len(counts), int)
        for earlier, later in combinations(range(len(counts)), 2):
            shared[later] = max(shared[later], self._components(earlier, later))
        return int(sum(counts) - shared.sum())

    def leverages(self, weights: np.ndarray) -> np.ndarray:
        """The diagonal of the hat matrix of the dummy columns."""
        if sum(self.counts) - max(self.counts) > _MOST_DENSE:
            raise InputError(
                f"Leverages are limited to {_MOST_DENSE:,} absorbed levels besides those of the "
                "largest factor. HC2, HC3, PRESS and `augment` need them."
            )
        equations = _Equations(self, weights)
        first, root = self.codes[:, equations.largest], equations.inverse_root()
        shares, result = equations.cross * equations.inverse, equations.inverse[first, 0]
        for axes in np.array_split(root, root.shape[1] * len(first) // _BATCH + 1, axis=1):
            if axes.size:
                swept = sum(axes[place] for place in equations.places) - (shares @ axes)[first]
                result += np.einsum("ij,ij->i", swept, swept)
        return weights * result

    def _components(self, first: int, second: int) -> int:
        """How many separate sets the rows join two factors' levels into."""
        edges = np.ones(len(self.codes), bool), (self.levels[first], self.levels[second])
        graph = scipy.sparse.coo_array(edges, shape=(self.starts[-1],) * 2)
        count = scipy.sparse.csgraph.connected_components(graph, directed=False)[0]
        return count - (self.starts[-1] - self.counts[first] - self.counts[second])


class _Equations:
    """The normal equations of the other factors' levels, once the largest is taken out."""

    def __init__(self, factors: Factors, weights: np.ndarray | None) -> None:
        n, largest = len(factors.codes), int(np.argmax(factors.counts))
        weights = np.ones(n) if weights is None else weights
        totals = factors.sums(weights)
        self.first = slice(*factors.starts[largest : largest + 2])
        self.inverse = 1 / np.where(totals > 0, totals, np.inf)[self.first, None]
        others = totals > 0
        others[self.first] = False
        self.rest, self.diagonal = np.flatnonzero(others), totals[others]
        places = np.maximum(np.cumsum(others) - 1, 0)[np.delete(factors.levels, largest, axis=0)]

        width = len(self.rest)
        self.dense = (len(self.inverse) + width) * max(width, 1) <= _FEW_CELLS

        def table(rows: np.ndarray, height: int) -> Any:
            """The weight that each of these levels shares with each of the other factors'."""
            values, rows = np.tile(weights, len(places)), np.tile(rows, len(places))
            if self.dense:
                cells = rows.astype(np.intp) * width + places.ravel()
                return np.bincount(cells, values, height * width).reshape(height, width)
            return scipy.sparse.csr_array((values, (rows, places.ravel())), shape=(height, width))

        self.largest, self.places = largest, places
        self.cross = table(factors.codes[:, largest], len(self.inverse))
        self.own = (np.diag if self.dense else scipy.sparse.diags_array)(self.diagonal)
        if len(places) > 1:
            self.own = sum(table(rows, width) for rows in places)

    @cached_property
    def matrix(self) -> Any:
        return self.own - self.cross.T @ (self.cross * self.inverse)

    def inverse_root(self) -> np.ndarray:
        """This times its transpose is a generalised inverse. It has as many columns as the rank."""
        scale = self.diagonal[:, None] ** -0.5
        matrix = self.matrix if self.dense else self.matrix.toarray()
        values, vectors = np.linalg.eigh(matrix * scale * scale.T)
        return vectors[:, values > 1e-11] * scale * values[values > 1e-11] ** -0.5

    def solve(self, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """The effects, from each target's weighted sums by level and its sum of squares."""
        effects, means = np.zeros_like(sums), sums[self.first] * self.inverse
        effects[self.rest] = rest = self._iterate(sums[self.rest] - self.cross.T @ means, squares)
        effects[self.first] = means - self.inverse * (self.cross @ rest)
        return effects

    def _iterate(self, residual: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """Conjugate gradients, preconditioned by each level's weight."""
        cross, inverse, scale = self.cross, self.inverse, self.diagonal[:, None]
        solution, direction = np.zeros_like(residual), residual / scale
        size = np.einsum("ij,ij->j", residual, direction)
        matrix = self.matrix if self.dense else None
        for iteration in range(10 * len(self.rest) + 100):
            if not (live := size > _TOLERANCE**2 * squares).any():
                return solution
            # Levels that are weakly connected take many steps, and have a sparse matrix.
            slow = matrix is None and iteration == 8
            if slow and np.square(np.diff(cross.indptr), dtype=float).sum() < 30 * cross.nnz:
                matrix = self.matrix
            if matrix is None:
                moved = self.own @ direction - cross.T @ (inverse * (cross @ direction))
            else:
                moved = matrix @ direction
            curvature = np.einsum("ij,ij->j", direction, moved)
            # A direction that the equations are blind to is only rounding.
            live &= curvature > 1e-13 * np.einsum("ij,ij->j", direction, direction * scale)
            step = np.divide(size, curvature, out=np.zeros_like(size), where=live)
            solution += step * direction
            residual -= step * moved
            before, size = size, np.einsum("ij,ij->j", residual, residual / scale) * live
            keep = np.divide(size, before, out=np.zeros_like(size), where=live)
            direction = residual / scale + keep * direction
        raise InputError("The effects of `absorb` did not converge. Absorb fewer factors.")
