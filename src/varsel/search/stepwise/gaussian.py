"""The scorer for least squares, which updates one orthogonal basis and never refits."""

import numpy as np

from varsel.compiled import kernel, step
from varsel.linalg import Triangle
from varsel.search.outcome import Scored
from varsel.search.stepwise.basis import CANCELLED, Basis, lost_directions, new_direction, toggle
from varsel.search.stepwise.scorer import Trials
from varsel.search.stepwise.vectors import add_multiple, combine, dot, project_out, set_multiple
from varsel.terms import Subset

# A row with so little left of its own cannot be predicted from the others.
_ALONE = 1e-10
_FIRST_ROOM = 64

STAY = np.array([-1])
"""The move that changes nothing."""


class GaussianScorer:
    """Term t owns the triangle's columns starts[t]:starts[t + 1].

    `passengers` are more rows like the triangle's, which are predicted but not fitted.
    """

    dispersion: float | None = None
    notes: tuple[str, ...] = ()

    def __init__(
        self,
        triangle: Triangle,
        starts: np.ndarray,
        start: Subset = (),
        passengers: np.ndarray | None = None,
    ) -> None:
        matrix, count = triangle.matrix, len(starts) - 1
        data = np.ascontiguousarray(
            matrix if passengers is None else np.vstack((matrix, passengers))
        )
        self._intercept, self._floor = int(triangle.intercept), triangle.residual_floor
        self._scratch = 1 + int((starts[1:] - starts[:-1]).max(initial=0))
        self._most = min(matrix.shape) + self._scratch
        room = min(max(len(start), _FIRST_ROOM) + self._scratch, self._most)
        self.basis = Basis.empty(data, len(matrix), triangle.norms**2, starts, room)
        self.deviance = max(self.basis.norms.item(-1), self._floor)
        self.rank = self._intercept
        self._trials = Trials(np.empty(count), np.empty(count, np.int64), np.ones(count, bool))
        self._inside: set[int] = set()
        for term in start:
            self.move(term)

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

    def errors(
        self, subset: Subset, terms: np.ndarray = STAY, leverage: np.ndarray | None = None
    ) -> np.ndarray:
        """The passengers' summed squared errors after each of these moves from a model.

        When they are the fitted rows themselves, pass the intercept's `leverage` on each, and
        each is predicted from the others.
        """
        self.visit(subset)
        errors = np.empty(len(terms))
        own = np.empty(0) if leverage is None else 1 - leverage
        _predict_all(self.basis, terms, own, np.empty_like(own), errors)
        return np.maximum(errors, self._floor)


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
    rss = dot(basis.residual, basis.residual, basis.height)
    for term in range(len(allowed)):
        if not allowed[term]:
            continue
        column = basis.starts[term]
        if basis.inside[term]:
            after, change = rss, -lost_directions(basis, term)
            for row in range(size, size - change):
                after += _response_along(basis, row) ** 2
        else:
            left = basis.unexplained[column]
            after, change = rss - basis.products[column] ** 2 / left, 1
            single = basis.starts[term + 1] == column + 1
            if not (single and left > CANCELLED * basis.norms[column] and after > CANCELLED * rss):
                change = _gain(basis, term)
                residual = basis.directions[size + change]
                after = dot(residual, residual, basis.height)
        deviance[term], rank[term] = max(after, floor), size + intercept + change


@kernel
def _predict_all(
    basis: Basis, terms: np.ndarray, own: np.ndarray, after: np.ndarray, errors: np.ndarray
) -> None:
    rows, size, height = basis.directions, basis.counts[0], basis.height
    for row in range(size):
        _add_squares(own, -1.0, rows[row], height)
    for i in range(len(terms)):
        term, count, sign = terms[i], 0, -1.0
        if term < 0:
            set_multiple(rows[size], 1.0, basis.residual, len(basis.residual))
        elif basis.inside[term]:
            count, sign = _lose(basis, term), 1.0
        else:
            count = _gain(basis, term)
        set_multiple(after, 1.0, own, len(own))
        for row in range(size, size + count):
            _add_squares(after, sign, rows[row], height)
        residual, total = rows[size + count], 0.0
        for j in range(len(residual) - height):
            share = after[j] if len(own) else 1.0
            total += (residual[height + j] / share) ** 2 if share > _ALONE else np.inf
        errors[i] = total


@step
def _gain(basis: Basis, term: int) -> int:
    """Count a term's new directions. They fill the scratch rows, and the new residual follows."""
    rows, size, length = basis.directions, basis.counts[0], len(basis.residual)
    end = size
    for column in range(basis.starts[term], basis.starts[term + 1]):
        end += new_direction(basis, column, end)
    set_multiple(rows[end], 1.0, basis.residual, length)
    project_out(rows, size, end, basis.height, length)
    return end - size


@step
def _lose(basis: Basis, term: int) -> int:
    """As `_gain`, for the directions that go with a term."""
    rows, size, length = basis.directions, basis.counts[0], len(basis.residual)
    end = size + lost_directions(basis, term)
    set_multiple(rows[end], 1.0, basis.residual, length)
    for row in range(size, end):
        combine(rows[row], basis.inverse[row], rows, size)
        add_multiple(rows[end], _response_along(basis, row), rows[row], length)
    return end - size


@step
def _response_along(basis: Basis, row: int) -> float:
    """The response's coordinate along a direction in the inverse's scratch rows."""
    return dot(basis.inverse[row], basis.response, basis.counts[0])


@step
def _add_squares(target: np.ndarray, sign: float, direction: np.ndarray, height: int) -> None:
    for j in range(len(target)):
        target[j] += sign * direction[height + j] ** 2
