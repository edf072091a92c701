"""The arrays that a fit works on, and the linear algebra of its columns."""

from typing import Any, NamedTuple, Self

import numpy as np

from varsel.compiled import inlined, step
from varsel.compiled.lanes import blocks, spread, total, view
from varsel.compiled.vectors import add, clear, dot
from varsel.linalg import Triangle
from varsel.model.glm.family import Generalised
from varsel.model.glm.losses import CURVATURE, FIELDS, evaluate, kind_of, least_loss
from varsel.model.glm.span import Span, column_scales, zeros
from varsel.sample import Sample
from varsel.terms import Terms

_STRETCH = 512
"""Rows taken at a time for the Hessian, so that they stay in the nearest cache."""

_CANCELLATION = 1e-7
"""A pivot below this share of what was subtracted to make it is recomputed from the rows."""


class Observations(NamedTuple):
    """A problem, which never changes. Kernels number the intercept as the last design column."""

    x: np.ndarray
    """One design column to a row: centred as in the triangle, with a mean square of 1."""
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    least_loss: np.ndarray
    kind: int
    theta: float
    span: Span
    intercept: bool
    level: float
    """The intercept from which a fit starts when it knows no better."""
    unit: float
    """The size of a typical row's curvature, if that is below 1."""
    noise: float
    """What rounding may add to a deviance."""

    @classmethod
    def of(cls, sample: Sample, weights: np.ndarray, triangle: Triangle, terms: Terms) -> Self:
        """The rows alone. `under` then sets what depends on the family."""
        n, m = sample.x.shape
        x, y = zeros(m + 1, n), np.array(sample.y)
        np.subtract(sample.x.T, triangle.means[:-1, None], out=x[:m, :n])
        x[:m] *= column_scales(triangle)[:, None]
        x[m, :n] = 1
        offset = np.zeros(n) if sample.offset is None else np.array(sample.offset)
        span = Span.of(triangle, terms, n, sample.intercept)
        return cls(x, y, np.array(weights), offset, y, 0, 1.0, span, sample.intercept, 0, 0, 0)

    def under(self, family: Generalised) -> Self:
        mean = np.average(self.y, weights=self.weights).reshape(1)
        eta, least = family.linear(mean), least_loss(family, self.y)
        size = np.abs(least) + np.abs(self.y * family.linear(self.y)) * (not family.has_dispersion)
        kind, theta = kind_of(family)
        return self._replace(
            least_loss=least,
            kind=kind,
            theta=theta,
            level=float(eta[0] - np.average(self.offset, weights=self.weights)),
            unit=min(1.0, float(evaluate(family, eta, mean)[2, 0])),
            noise=1e-15 * float(self.weights @ (size + 1)),
        )


class Work(NamedTuple):
    """One model while it is fitted. Its `rank` columns are counted by the caller."""

    span: Span
    coefficients: np.ndarray
    """By design column. Only those in the span mean anything."""
    point: np.ndarray
    """The linear predictor, with the weighted slope and curvature of each row's loss."""
    damping: np.ndarray
    """The share of each row's curvature and rates that the point holds, which a fit leaves at 1."""
    gradient: np.ndarray
    hessian: np.ndarray
    root: np.ndarray
    """Lower triangular; root.T @ root is the inverse of the Hessian."""
    step: np.ndarray
    """The Newton step of the coefficients."""
    move: np.ndarray
    """What that step does to the linear predictor."""
    axes: np.ndarray
    """Scratch vectors as long as the model, one for each column of a term."""
    spare: np.ndarray
    """Scratch vectors as long as the model."""
    spare_rows: np.ndarray
    """Scratch vectors as long as the sample."""
    stretches: np.ndarray
    """Scratch for `cross_products`."""

    @classmethod
    def of(cls, data: Observations, columns: int) -> Self:
        """With room for models of this many design columns."""
        n = len(data.y)
        room = min(columns, n) + 5  # the Hessian is made several rows at a time
        return cls(
            span=data.span.with_room(room),
            coefficients=np.zeros(len(data.x)),
            point=zeros(FIELDS, n),
            damping=zeros(n),
            gradient=zeros(room),
            hessian=zeros(room, room),
            root=zeros(room, room),
            step=zeros(room),
            move=zeros(n),
            axes=zeros(min(int(np.diff(data.span.starts).max(initial=0)), room), room),
            spare=zeros(3, room),
            spare_rows=zeros(2, n),
            stretches=zeros(2, _STRETCH),
        )


@step
def combine(data: Observations, work: Work, rank: int, factors: Any, target: Any) -> None:
    """The model's columns times `factors`, for each row of the sample."""
    x, columns, n = view(data.x), work.span.columns, len(data.y)
    clear(target, n)
    for a in range(0, rank - 3, 4):
        x0, x1, x2, x3 = x[columns[a]], x[columns[a + 1]], x[columns[a + 2]], x[columns[a + 3]]
        f0, f1, f2, f3 = factors[a], factors[a + 1], factors[a + 2], factors[a + 3]
        for i in blocks(n):
            target[i] += f0 * x0[i] + f1 * x1[i] + f2 * x2[i] + f3 * x3[i]
    for a in range(rank - rank % 4, rank):
        add(target, factors[a], x[columns[a]], n)


@step
def correlate(
    data: Observations, work: Work, first: int, rank: int, values: Any, target: Any
) -> None:
    """The product of each column from `first` on with one value for each row."""
    for a in range(first, rank):
        target[a] = dot(view(data.x)[work.span.columns[a]], values, len(data.y))


@inlined
def four_more(sums: Any, left: Any, right: Any) -> Any:
    a, b, c, d = sums
    return a + left * right[0], b + left * right[1], c + left * right[2], d + left * right[3]


@step
def cross_products(
    x: np.ndarray,
    rows: np.ndarray,
    first: int,
    count: int,
    weights: np.ndarray,
    target: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Rows `first` to `count` of the lower triangle of x[rows] @ diag(weights) @ x[rows].T.

    It takes two rows by three columns at a time, which is as many sums as 16 registers can hold.
    """
    products, zero, last = view(target), spread(0.0), count - 1
    upper, lower = view(scratch)[0], view(scratch)[1]
    for a in range(first, count + 1):
        clear(products[a], count + 2)
    for start in range(0, len(weights), _STRETCH):
        stretch = weights[start : start + _STRETCH]
        for a in range(first, count, 2):
            p, q = view(x[rows[a], start:]), view(x[rows[min(a + 1, last)], start:])
            for i in blocks(len(stretch)):
                upper[i], lower[i] = view(stretch)[i] * p[i], view(stretch)[i] * q[i]
            for b in range(0, min(a + 2, count), 3):
                p, q = view(x[rows[b], start:]), view(x[rows[min(b + 1, last)], start:])
                r = view(x[rows[min(b + 2, last)], start:])
                s = t = (zero, zero, zero)
                for i in blocks(len(stretch)):
                    s = s[0] + upper[i] * p[i], s[1] + upper[i] * q[i], s[2] + upper[i] * r[i]
                    t = t[0] + lower[i] * p[i], t[1] + lower[i] * q[i], t[2] + lower[i] * r[i]
                for c in range(3):
                    products[a][b + c] += total(s[c])
                    products[a + 1][b + c] += total(t[c])


@step
def descent(work: Work, rank: int, gradient: Any, target: Any, error: float) -> float:
    """Subtract the inverse Hessian times `gradient` from `target`. Returns the quadratic form.

    A direction is left out if a rounding `error` in the gradient could explain all of its slope.
    """
    root, form = view(work.root), 0.0
    for a in range(rank):
        along = dot(root[a], gradient, a + 1)
        if not error or not along * along < error * error * dot(root[a], root[a], a + 1):
            add(target, -along, root[a], a + 1)
            form += along * along
    return form


@step
def factorise(data: Observations, work: Work, first: int, rank: int) -> None:
    """Make the Hessian and its root at the current point, keeping their first rows."""
    cross_products(
        data.x, work.span.columns, first, rank, work.point[CURVATURE], work.hessian, work.stretches
    )
    for a in range(first, rank):
        row, products = view(work.root)[a], view(work.hessian)[a]
        clear(row, len(work.step))
        row[a] = 1.0
        pivot = products[a] - descent(work, a, products, row, 0.0)
        if not pivot > _CANCELLATION * dot(row, row, a + 1) * max(products[a], work.hessian[0, 0]):
            pivot = _refine(data, work, a)
        scale = 1 / np.sqrt(pivot)
        for j in blocks(a + 1):
            row[j] *= scale


@step
def _refine(data: Observations, work: Work, a: int) -> float:
    """Make row `a` of the root orthogonal to those before it in the sample's own rows.

    The Hessian squares the condition number, and this does not. Returns the pivot.
    """
    n, row, products = len(data.y), view(work.root)[a], view(work.spare)[2]
    residual, curvature = view(work.spare_rows)[1], view(work.point)[CURVATURE]
    pivot = 0.0
    for _ in range(3):
        combine(data, work, a + 1, row, residual)
        squares = spread(0.0)
        for i in blocks(n):
            squares += curvature[i] * residual[i] * residual[i]
            residual[i] *= curvature[i]
        correlate(data, work, 0, a, residual, products)
        pivot = total(squares)
        if descent(work, a, products, row, 0.0) < 1e-12 * pivot:
            break
    return pivot
