"""Which of a model's design columns are independent, for any model with a linear predictor."""

from typing import NamedTuple, Self

import numpy as np

from varsel.compiled import step
from varsel.compiled.lanes import blocks, padded, view
from varsel.compiled.vectors import add, clear, dot
from varsel.linalg import RANK_TOLERANCE, Triangle
from varsel.terms import Terms

_PLAIN_CONDITION = 1e4


def zeros(*shape: int) -> np.ndarray:
    """With rows padded for the vector registers."""
    array = padded(*shape)
    array.fill(0)
    return array


def column_scales(triangle: Triangle) -> np.ndarray:
    """What gives each centred column a mean square of 1, or zero for a constant column."""
    norms = triangle.norms[:-1]
    return np.divide(triangle.weight_sum**0.5, norms, out=np.zeros_like(norms), where=norms > 0)


class Span(NamedTuple):
    """A model's columns, which the caller counts. The intercept is numbered after the last one."""

    starts: np.ndarray
    intercept: bool
    rows: int
    triangle: np.ndarray
    """The triangle's columns, one to a row, of length 1 or 0. They decide rank."""
    plain: bool
    """Whether the columns are so far from dependent that rank is just their count."""
    columns: np.ndarray = np.zeros(0, np.int64)
    """The model's design columns, without redundant ones."""
    leaned_on: np.ndarray = np.zeros(0, bool)
    """For each of those, whether a redundant column of another term could take its place."""
    basis: np.ndarray = np.zeros((0, 0))
    """The model's columns in the triangle, made orthonormal."""
    slopes: np.ndarray = np.zeros((0, 0))
    """Each row of `basis` as a combination of the model's columns."""

    @classmethod
    def of(cls, triangle: Triangle, terms: Terms, rows: int, intercept: bool) -> Self:
        """It can hold no model until it is given room."""
        scaled = triangle.matrix[:, :-1] * column_scales(triangle) / triangle.weight_sum**0.5
        unit = zeros(*scaled.T.shape)
        unit[:, : len(scaled)] = scaled.T
        plain = not triangle.wide and len(unit) and np.linalg.cond(unit) < _PLAIN_CONDITION
        return cls(np.array(terms.starts, np.int64), intercept, rows, unit, bool(plain))

    def with_room(self, room: int) -> Self:
        ranked = 0 if self.plain else room
        return self._replace(
            columns=np.zeros(room, np.int64),
            leaned_on=np.zeros(room, bool),
            basis=zeros(ranked, self.triangle.shape[1]),
            slopes=zeros(ranked, room),
        )


@step
def begin(span: Span) -> int:
    """Start a model with no terms. Returns its rank."""
    span.columns[0] = span.starts[-1]
    return int(span.intercept)


@step
def include(span: Span, rank: int, term: int) -> int:
    """Append those of a term's columns that are not redundant. Returns the new rank."""
    others = rank
    for column in range(span.starts[term], span.starts[term + 1]):
        if span.plain or _extends_basis(span, rank, column):
            span.columns[rank], span.leaned_on[rank] = column, False
            rank += 1
        else:
            for a in range(others):
                span.leaned_on[a] |= abs(span.slopes[rank, a]) > RANK_TOLERANCE / 100
    return rank


@step
def assemble(span: Span, subset: np.ndarray, without: int) -> int:
    """Start the model of these terms, leaving out the term `without`. Returns its rank."""
    rank = begin(span)
    for term in subset:
        if term != without:
            rank = include(span, rank, term)
    return rank


@step
def _extends_basis(span: Span, rank: int, column: int) -> bool:
    """Whether a column keeps every column further than `RANK_TOLERANCE` from the others."""
    basis, slopes = view(span.basis), view(span.slopes)
    length, room = span.triangle.shape[1], span.slopes.shape[1]
    clear(basis[rank], length)
    add(basis[rank], 1.0, view(span.triangle)[column], length)
    clear(slopes[rank], room)
    slopes[rank][rank] = 1.0
    for _ in range(2):
        for a in range(int(span.intercept), rank):
            along = dot(basis[a], basis[rank], length)
            add(basis[rank], -along, basis[a], length)
            add(slopes[rank], -along, slopes[a], a + 1)
        residual = np.sqrt(dot(basis[rank], basis[rank], length))
        if residual > 0.1:
            break
    for a in range(rank + 1):
        if rank == span.rows or residual <= RANK_TOLERANCE * abs(slopes[rank][a]):
            return False
    for j in blocks(length):
        basis[rank][j] *= 1 / residual
    for j in blocks(rank + 1):
        slopes[rank][j] *= 1 / residual
    return True


@step
def place(span: Span, rank: int, term: int) -> tuple[int, int]:
    """The range of a term's columns among the model's, which must be in ascending order."""
    first = last = int(span.intercept)
    for a in range(first, rank):
        first += span.columns[a] < span.starts[term]
        last += span.columns[a] < span.starts[term + 1]
    return first, last


@step
def replaceable(span: Span, first: int, last: int) -> bool:
    """Whether a redundant column might step in, so that a drop would lose less than these."""
    leaned_on = False
    for a in range(first, last):
        leaned_on |= span.leaned_on[a]
    return leaned_on
