"""The scorer for least squares, which updates one orthogonal basis and never refits."""

from typing import Self

import numpy as np

from varsel.compiled import kernel, step
from varsel.errors import InputError
from varsel.linalg import Triangle
from varsel.model.problem import Problem
from varsel.sample import Sample
from varsel.search.outcome import Scored
from varsel.search.stepwise.basis import (
    CANCELLED,
    Basis,
    dot,
    lost_directions,
    new_direction,
    project_out,
    set_multiple,
    toggle,
)
from varsel.search.stepwise.scorer import Trials
from varsel.terms import Subset

_FIRST_ROOM = 64


class GaussianScorer:
    """Term t owns the triangle's columns starts[t]:starts[t + 1]."""

    notes: tuple[str, ...] = ()

    def __init__(self, triangle: Triangle, starts: np.ndarray, start: Subset = ()) -> None:
        matrix, count = np.ascontiguousarray(triangle.matrix), len(starts) - 1
        self._means = triangle.means
        self._intercept, self._floor = int(triangle.intercept), triangle.residual_floor
        self._scratch = 1 + int((starts[1:] - starts[:-1]).max(initial=0))
        self._most = min(matrix.shape) + self._scratch
        room = min(max(len(start), _FIRST_ROOM) + self._scratch, self._most)
        self.basis = Basis.empty(matrix, triangle.norms**2, starts, room)
        self.deviance = max(self.basis.norms.item(-1), self._floor)
        self.rank = self._intercept
        self._trials = Trials(np.empty(count), np.empty(count, np.int64), np.ones(count, bool))
        self._inside: set[int] = set()
        for term in start:
            self.move(term)

    @classmethod
    def of(cls, problem: Problem, start: Subset, test: str = "lr") -> Self:
        if test == "score" and problem.baseline.basis:
            raise InputError("These terms are judged by Wald's test. Leave out `test`.")
        if test != "lr" and not problem.baseline.basis:
            raise InputError("`test` is for generalised models. Least squares uses the partial F.")
        return cls(problem.triangle, problem.terms.starts, start)

    def trials(self, allowed: np.ndarray) -> Trials:
        deviance, rank, _ = self._trials
        _try_all(self.basis, allowed, self._intercept, self._floor, deviance, rank)
        return self._trials

    def settle(self, term: int) -> None:
        """Every trial is exact already."""

    def move(self, term: int) -> None:
        rss, size = toggle(self.basis, term)
        self._inside ^= {term}
        self.deviance, self.rank = max(rss, self._floor), size + self._intercept
        if size + self._scratch > len(self.basis.inverse):
            self.basis = self.basis.enlarged(min(2 * size + self._scratch, self._most))

    def visit(self, subset: Subset) -> Scored:
        """Move to any model."""
        for term in (*self._inside.difference(subset), *sorted(set(subset) - self._inside)):
            self.move(term)
        return Scored(subset, self.deviance, self.rank)

    def deviance_on(self, sample: Sample) -> float:
        basis, size = self.basis, self.rank - self._intercept
        columns, slopes = basis.order[:size], basis.inverse[:size, :size] @ basis.response[:size]
        errors = sample.y - self._means[-1] - (sample.x[:, columns] - self._means[columns]) @ slopes
        squares = (errors if sample.offset is None else errors - sample.offset) ** 2
        total = squares.sum() if sample.weights is None else squares @ sample.weights
        return max(float(total), self._floor)


@kernel
def _try_all(
    basis: Basis,
    allowed: np.ndarray,
    intercept: int,
    floor: float,
    deviance: np.ndarray,
    rank: np.ndarray,
) -> None:
    size = basis.counts[0]
    rss = dot(basis.residual, basis.residual, len(basis.residual))
    for term in range(len(allowed)):
        if not allowed[term]:
            continue
        column = basis.starts[term]
        if basis.inside[term]:
            after, change = rss, -lost_directions(basis, term)
            for row in range(size, size - change):
                after += dot(basis.inverse[row], basis.response, size) ** 2
        else:
            left = basis.unexplained[column]
            after, change = rss - basis.products[column] ** 2 / left, 1
            single = basis.starts[term + 1] == column + 1
            if not (single and left > CANCELLED * basis.norms[column] and after > CANCELLED * rss):
                change = _gain(basis, term)
                residual = basis.directions[size + change]
                after = dot(residual, residual, len(basis.residual))
        deviance[term], rank[term] = max(after, floor), size + intercept + change


@step
def _gain(basis: Basis, term: int) -> int:
    """Count a term's new directions. They fill the scratch rows, and the new residual follows."""
    rows, size, length = basis.directions, basis.counts[0], len(basis.residual)
    end = size
    for column in range(basis.starts[term], basis.starts[term + 1]):
        end += new_direction(basis, column, end)
    set_multiple(rows[end], 1.0, basis.residual, length)
    project_out(rows, size, end, length)
    return end - size
