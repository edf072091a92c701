"""An orthonormal basis of the current model, kept up as terms enter and leave.

The data is only read, so wide data costs no second copy.
"""

from typing import NamedTuple, Self

import numpy as np

from varsel.compiled import kernel, step
from varsel.compiled.lanes import every, summed
from varsel.linalg import RANK_TOLERANCE

CANCELLED = 1e-4
"""A difference this small a share of its operands has lost digits."""
# When a column with a larger variance inflation leaves, its rounding would stay in the inverse.
_INFLATED = 1e6
_NEGLIGIBLE = RANK_TOLERANCE**2


class Basis(NamedTuple):
    """The data's columns order[:k] equal directions[:k].T @ R, where k = counts[0] and
    R = coordinates[:k, order[:k]] is upper triangular. Rows past k are scratch."""

    data: np.ndarray
    """The design columns, then the response."""
    starts: np.ndarray
    inside: np.ndarray
    counts: np.ndarray
    """How much of `order` and of `idle` is in use."""
    order: np.ndarray
    idle: np.ndarray
    """Columns of the model that the others make redundant."""
    residual: np.ndarray
    norms: np.ndarray
    """Each column's squared norm."""
    unexplained: np.ndarray
    """The squared norm of what the model leaves of each column."""
    products: np.ndarray
    """Each column's inner product with the residual."""
    response: np.ndarray
    """The response's coordinates."""
    directions: np.ndarray
    coordinates: np.ndarray
    inverse: np.ndarray
    """The inverse of R."""

    @classmethod
    def empty(cls, data: np.ndarray, norms: np.ndarray, starts: np.ndarray, room: int) -> Self:
        length, width = data.shape
        residual = data[:, -1].copy()
        return cls(
            data,
            starts,
            np.zeros(len(starts) - 1, bool),
            np.zeros(2, np.int64),
            np.empty(width, np.int64),
            np.empty(width, np.int64),
            residual,
            norms,
            norms.copy(),
            np.einsum("i,ij->j", residual, data),
            np.empty(width),
            np.empty((room, length)),
            np.empty((room, width)),
            np.empty((room, room)),
        )

    def enlarged(self, room: int) -> Self:
        # Spare rows are left untouched, so on wide data they take no memory until they are used.
        old, (length, width) = len(self.inverse), self.data.shape
        directions, coordinates = np.empty((room, length)), np.empty((room, width))
        inverse = np.empty((room, room))
        directions[:old], coordinates[:old] = self.directions, self.coordinates
        inverse[:old, :old] = self.inverse
        return self._replace(directions=directions, coordinates=coordinates, inverse=inverse)


@kernel
def toggle(basis: Basis, term: int) -> tuple[float, int]:
    """Add or drop a term. Gives the new RSS and the number of directions."""
    first, last = basis.starts[term], basis.starts[term + 1]
    waiting = basis.counts[1]
    if basis.inside[term]:
        for position in range(basis.counts[0] - 1, -1, -1):
            if first <= basis.order[position] < last:
                _leave(basis, position)
        basis.counts[1] = 0
        for i in range(waiting):
            if not first <= basis.idle[i] < last:
                _enter(basis, basis.idle[i])
    else:
        for column in range(first, last):
            _enter(basis, column)
    basis.inside[term] = not basis.inside[term]
    return dot(basis.residual, basis.residual, len(basis.residual)), basis.counts[0]


@step
def new_direction(basis: Basis, column: int, row: int) -> bool:
    """Put in this row the part of a column that the rows above miss, unless it is negligible."""
    rows, size, length = basis.directions, basis.counts[0], len(basis.residual)
    for i in every(length):
        rows[row, i] = basis.data[i, column]
    for a in range(size):
        add_multiple(rows[row], -basis.coordinates[a, column], rows[a], length)
    left = project_out(rows, size, row, length)
    if _negligible(basis, column, left):
        return False
    if left < 0.5 * basis.norms[column]:  # a second pass restores orthogonality
        left = project_out(rows, 0, row, length)
    set_multiple(rows[row], 1 / np.sqrt(left), rows[row], length)
    return True


@step
def lost_directions(basis: Basis, term: int) -> int:
    """How many directions the model loses with a term.

    They go in the scratch rows of the inverse, as combinations of the model's directions.
    """
    rows, size = basis.inverse, basis.counts[0]
    first, last = basis.starts[term], basis.starts[term + 1]
    end = size
    # A column's row of the inverse is orthogonal to every other column of the basis.
    for position in range(size):
        if first <= basis.order[position] < last:
            set_multiple(rows[end], 1.0, rows[position], size)
            left = project_out(rows, size, end, size)
            if end > size:
                left = project_out(rows, size, end, size)
            set_multiple(rows[end], 1 / np.sqrt(left), rows[end], size)
            end += 1
    # An idle column of another term wins back one direction, if it has a part in any.
    for i in range(basis.counts[1]):
        column, gathered = basis.idle[i], 0.0
        if first <= column < last:
            continue
        for row in range(size, end):
            part = 0.0
            for a in range(size):
                part += rows[row, a] * basis.coordinates[a, column]
            both = np.sqrt(gathered * gathered + part * part)
            if row > size and both > 0:
                rotate(rows[row], rows[row - 1], part / both, gathered / both, size)
            gathered = both if row > size else part
        if not _negligible(basis, column, gathered * gathered):
            end -= 1
    return end - size


@step
def _negligible(basis: Basis, column: int, squared: float) -> bool:
    """Whether a part of a column is rounding, in itself or in the columns that explain it."""
    largest, size = basis.norms[column], basis.counts[0]
    if _NEGLIGIBLE * largest < squared < CANCELLED * largest:
        for i in range(size):
            slope = 0.0
            for a in range(i, size):
                slope += basis.inverse[i, a] * basis.coordinates[a, column]
            largest = max(largest, slope * slope * basis.norms[basis.order[i]])
    return squared <= _NEGLIGIBLE * largest


@step
def _enter(basis: Basis, column: int) -> None:
    size = basis.counts[0]
    if not new_direction(basis, column, size):
        basis.idle[basis.counts[1]] = column
        basis.counts[1] += 1
        return
    direction = basis.directions[size]
    combine(basis.coordinates[size], direction, basis.data, len(direction))
    basis.response[size] = dot(direction, basis.residual, len(basis.residual))
    basis.order[size] = column
    basis.counts[0] += 1
    _explain(basis, size, 1.0)
    _extend_inverse(basis, size)


@step
def _leave(basis: Basis, position: int) -> None:
    """Rotate a column's own direction into the last row, and give that up."""
    inverse, coordinates, size = basis.inverse, basis.coordinates, basis.counts[0]
    inflation = dot(inverse[position], inverse[position], size) * basis.norms[basis.order[position]]
    for a in range(position, size - 1):
        column = basis.order[a] = basis.order[a + 1]
        upper, lower = coordinates[a, column], coordinates[a + 1, column]
        both = np.sqrt(upper * upper + lower * lower)
        cos, sin = upper / both, lower / both
        rotate(coordinates[a], coordinates[a + 1], cos, sin, len(basis.norms))
        rotate(basis.directions[a], basis.directions[a + 1], cos, sin, len(basis.residual))
        rotate(basis.response[a:], basis.response[a + 1 :], cos, sin, 1)
        set_multiple(inverse[a], 1.0, inverse[a + 1], size)
        for i in range(a + 1):
            left, right = inverse[i, a], inverse[i, a + 1]
            inverse[i, a], inverse[i, a + 1] = cos * left + sin * right, cos * right - sin * left
    basis.counts[0] -= 1
    _explain(basis, size - 1, -1.0)
    if inflation > _INFLATED:
        for a in range(size - 1):
            _extend_inverse(basis, a)


@step
def _explain(basis: Basis, row: int, sign: float) -> None:
    """Take a direction out of every residual, or with a negative sign put it back."""
    coordinates = basis.coordinates[row]
    response = sign * basis.response[row]
    add_multiple(basis.residual, -response, basis.directions[row], len(basis.residual))
    add_multiple(basis.products, -response, coordinates, len(coordinates))
    for j in range(len(coordinates)):
        basis.unexplained[j] -= sign * coordinates[j] * coordinates[j]


@step
def _extend_inverse(basis: Basis, position: int) -> None:
    inverse, column = basis.inverse, basis.order[position]
    pivot, last = basis.coordinates[position, column], inverse[position]
    for a in range(position):
        last[a] = basis.coordinates[a, column]
    for i in range(position):
        inverse[i, position] = -dot(inverse[i], last, position) / pivot
    for a in range(position):
        last[a] = 0.0
    last[position] = 1 / pivot


# These steps work on the first `length` entries of vectors, which need no padding.


@step
def dot(a: np.ndarray, b: np.ndarray, length: int) -> float:
    total = 0.0
    for i in every(length):
        total += summed(a[i] * b[i])
    return total


@step
def add_multiple(target: np.ndarray, multiple: float, source: np.ndarray, length: int) -> None:
    if multiple != 0.0:  # zeros are common, since the data is triangular
        for i in every(length):
            target[i] += multiple * source[i]


@step
def set_multiple(target: np.ndarray, multiple: float, source: np.ndarray, length: int) -> None:
    for i in every(length):
        target[i] = multiple * source[i]


@step
def combine(target: np.ndarray, multiples: np.ndarray, rows: np.ndarray, count: int) -> None:
    """Set the target to a combination of the first `count` rows, which it is as long as."""
    for j in every(len(target)):
        target[j] = 0.0
    # Memory delivers several rows at once much faster than it does one after another.
    for i in range(0, count - 3, 4):
        a, b, c, d = multiples[i], multiples[i + 1], multiples[i + 2], multiples[i + 3]
        if a != 0 or b != 0 or c != 0 or d != 0:
            for j in every(len(target)):
                target[j] += (
                    a * rows[i, j] + b * rows[i + 1, j] + c * rows[i + 2, j] + d * rows[i + 3, j]
                )
    for i in range(count - count % 4, count):
        add_multiple(target, multiples[i], rows[i], len(target))


@step
def rotate(a: np.ndarray, b: np.ndarray, cos: float, sin: float, length: int) -> None:
    for i in every(length):
        a[i], b[i] = cos * a[i] + sin * b[i], cos * b[i] - sin * a[i]


@step
def project_out(rows: np.ndarray, first: int, last: int, length: int) -> float:
    """Make row `last` orthogonal to the orthonormal rows from `first` on; give its squared norm."""
    for a in range(first, last):
        add_multiple(rows[last], -dot(rows[a], rows[last], length), rows[a], length)
    return dot(rows[last], rows[last], length)
