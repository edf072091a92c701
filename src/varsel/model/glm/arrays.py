"""The arrays that the fitting kernels work on."""

from typing import NamedTuple, Self

import numpy as np

from varsel.compiled.lanes import padded
from varsel.families import Family
from varsel.linalg import Triangle
from varsel.model.glm.losses import FIELDS, evaluate, kind_of, least_loss
from varsel.sample import Sample
from varsel.terms import Terms

_PLAIN_CONDITION = 1e4


def zeros(*shape: int) -> np.ndarray:
    """With rows padded for the vector registers."""
    array = padded(*shape)
    array.fill(0)
    return array


class Data(NamedTuple):
    """A problem, which never changes. Kernels number the intercept as the last design column."""

    x: np.ndarray
    """One design column to a row: centred as in the triangle, with a mean square of 1."""
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    least_loss: np.ndarray
    kind: int
    theta: float
    starts: np.ndarray
    intercept: bool
    level: float
    """The intercept from which a fit starts when it knows no better."""
    unit: float
    """The size of a typical row's curvature, if that is below 1."""
    noise: float
    """What rounding may add to a deviance."""
    triangle: np.ndarray
    """The triangle's columns, one to a row, of length 1 or 0. They decide rank."""
    plain: bool
    """Whether the columns are so far from dependent that rank is just their count."""

    @classmethod
    def of(cls, sample: Sample, weights: np.ndarray, triangle: Triangle, terms: Terms) -> Self:
        """Still without a family."""
        n, m = sample.x.shape
        x, unit_columns = zeros(m + 1, n), zeros(m, len(triangle.matrix))
        np.subtract(sample.x.T, triangle.means[:-1, None], out=x[:m, :n])
        scales = column_scales(triangle)[:, None]
        x[:m] *= scales
        x[m, :n] = 1
        unit_columns[:, : len(triangle.matrix)] = (
            triangle.matrix.T[:m] * scales / triangle.weight_sum**0.5
        )
        plain = not triangle.wide and m > 0 and np.linalg.cond(unit_columns) < _PLAIN_CONDITION
        offset = np.zeros(n) if sample.offset is None else np.array(sample.offset)
        y, starts = np.array(sample.y), np.array(terms.starts, np.int64)
        rows = x, y, np.array(weights), offset, y
        return cls(*rows, 0, 1.0, starts, sample.intercept, 0, 0, 0, unit_columns, bool(plain))

    def under(self, family: Family) -> Self:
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


def column_scales(triangle: Triangle) -> np.ndarray:
    """What `Data.x` has multiplied each centred column by: zero for a constant one."""
    norms = triangle.norms[:-1]
    return np.divide(triangle.weight_sum**0.5, norms, out=np.zeros_like(norms), where=norms > 0)


class Work(NamedTuple):
    """One model while it is fitted. Its `rank` columns are counted by the caller."""

    columns: np.ndarray
    """The model's design columns, without redundant ones."""
    coefficients: np.ndarray
    """By design column. Only those of `columns` mean anything."""
    point: np.ndarray
    """The linear predictor, with the weighted slope and curvature of each row's loss."""
    gradient: np.ndarray
    hessian: np.ndarray
    root: np.ndarray
    """Lower triangular; root.T @ root is the inverse of the Hessian."""
    step: np.ndarray
    """The Newton step of the coefficients."""
    move: np.ndarray
    """What that step does to the linear predictor."""
    basis: np.ndarray
    """The model's columns in the triangle, made orthonormal."""
    slopes: np.ndarray
    """Each row of `basis` as a combination of the model's columns."""
    leaned_on: np.ndarray
    """For each column, whether a redundant column of another term could take its place."""
    axes: np.ndarray
    """Scratch vectors as long as the model, one for each column of a term."""
    spare: np.ndarray
    """Scratch vectors as long as the model."""
    spare_rows: np.ndarray
    """Scratch vectors as long as the sample."""

    @classmethod
    def of(cls, data: Data, columns: int) -> Self:
        """With room for models of this many design columns."""
        n = len(data.y)
        room = min(columns, n) + 5  # the Hessian is made four rows at a time
        ranked = 0 if data.plain else room
        return cls(
            columns=np.zeros(room, np.int64),
            coefficients=np.zeros(len(data.x)),
            point=zeros(FIELDS, n),
            gradient=zeros(room),
            hessian=zeros(room, room),
            root=zeros(room, room),
            step=zeros(room),
            move=zeros(n),
            basis=zeros(ranked, data.triangle.shape[1]),
            slopes=zeros(ranked, room),
            leaned_on=np.zeros(room, bool),
            axes=zeros(min(int(np.diff(data.starts).max(initial=0)), room), room),
            spare=zeros(3, room),
            spare_rows=zeros(2, n),
        )
