"""The arrays that the fitting kernels work on."""

from typing import NamedTuple, Self

import numpy as np

from varsel.families import Family
from varsel.linalg import Triangle
from varsel.model.glm.losses import FIELDS, evaluate, kind_of, least_loss
from varsel.model.glm.span import Span, column_scales, zeros
from varsel.sample import Sample
from varsel.terms import Terms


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


class Work(NamedTuple):
    """One model while it is fitted. Its `rank` columns are counted by the caller."""

    span: Span
    coefficients: np.ndarray
    """By design column. Only those in the span mean anything."""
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
        return cls(
            span=data.span.with_room(room),
            coefficients=np.zeros(len(data.x)),
            point=zeros(FIELDS, n),
            gradient=zeros(room),
            hessian=zeros(room, room),
            root=zeros(room, room),
            step=zeros(room),
            move=zeros(n),
            axes=zeros(min(int(np.diff(data.span.starts).max(initial=0)), room), room),
            spare=zeros(3, room),
            spare_rows=zeros(2, n),
        )
