"""The exact lasso path of least squares, by least-angle regression on the triangle.

With the active columns X = QR, their signs times their spreads s, and v = R⁻ᵀs, the solution at
a penalty λ is R⁻¹(Q'y − λv). Each knot follows from the basis alone, so no error builds up.
"""

import math
from typing import Literal, NamedTuple, Self

import numpy as np

from varsel.compiled import kernel, step
from varsel.linalg import Triangle
from varsel.sample import Sample
from varsel.search.stepwise.basis import Basis, add_multiple, dot
from varsel.search.stepwise.gaussian import GaussianScorer
from varsel.search.ties import TIE

# A path has about one knot to a column. This many would mean that rounding has made it cycle.
_KNOTS_PER_COLUMN = 20


Ending = Literal["complete", "cut", "open", "failed"]
"""A path is cut at a number of columns, and open at the end of its grid. Its solver may fail."""


class Knots(NamedTuple):
    """The solutions at descending penalties."""

    alphas: np.ndarray
    columns: np.ndarray
    """The design columns that are ever used, ascending."""
    coefficients: np.ndarray
    """Knots × columns × linear predictors, on the original scale."""
    intercepts: np.ndarray
    deviances: np.ndarray
    df: np.ndarray
    """The effective number of columns in use."""
    ending: Ending

    def at(self, alphas: np.ndarray) -> Self:
        """An exact path at other penalties. Between its knots the coefficients are linear."""
        last = len(self.alphas) - 1
        place = np.interp(-alphas, -self.alphas, np.arange(last + 1))
        before = place.astype(int)
        shares = np.zeros((len(alphas), last + 2))
        shares[np.arange(len(alphas)), [before, before + 1]] = before + 1 - place, place - before
        shares, unknown = shares[:, :-1], np.full(len(alphas), np.nan)
        slopes, levels = np.tensordot(shares, self.coefficients, 1), shares @ self.intercepts
        return type(self)(alphas, self.columns, slopes, levels, unknown, unknown, self.ending)

    def predictors(self, sample: Sample) -> np.ndarray:
        """A single linear predictor with its offset, as knots × rows."""
        etas = self.coefficients[:, :, 0] @ sample.x.take(self.columns, axis=1).T + self.intercepts
        return etas if sample.offset is None else etas + sample.offset


class _Segment(NamedTuple):
    """The stretch of the path over which the active columns stay the same."""

    spread: np.ndarray
    tie_rank: np.ndarray
    pull: np.ndarray
    """For each column, s: zero unless it is active and penalised."""
    waiting: np.ndarray
    """The columns that may enter."""
    v: np.ndarray
    drift: np.ndarray
    """Each column's product with Qv. Its product with the lasso's residual grows at this rate."""
    events: np.ndarray
    """The penalty at which each column would enter or leave."""


class _Knot(NamedTuple):
    penalty: float
    active: np.ndarray
    coefficients: np.ndarray
    rss: float


def lars(triangle: Triangle, free: np.ndarray, tie_rank: np.ndarray, most: float) -> Knots:
    """Minimise RSS / (2 Σw) + α Σ spread × |coefficient|, from the largest α that matters.

    The `free` columns are not shrunk. The path is cut short at `most` other columns.
    """
    spread = triangle.norms[:-1] / triangle.weight_sum**0.5
    scorer = GaussianScorer(triangle, np.arange(len(spread) + 1), tuple(free.tolist()))
    candidates, last_rank = spread > 0, scorer.rank + most
    candidates[free] = False
    pull, v, drift, events = np.zeros((4, len(spread)))
    segment = _Segment(spread, tie_rank, pull, candidates.copy(), v, drift, events)
    penalty, known = math.inf, 0
    knots: list[_Knot] = []
    while len(knots) < _KNOTS_PER_COLUMN * min(triangle.matrix.shape):
        basis, rank = scorer.basis, scorer.rank
        size = rank - triangle.intercept
        active, coefficients = basis.order[:size].copy(), np.empty(size)
        column, penalty, rss = _end_of_segment(
            basis, segment, known, penalty, triangle.residual_floor, coefficients
        )
        knots.append(_Knot(penalty, active, coefficients, rss))
        if penalty <= 0 or rank >= last_rank:
            break
        signed, known = math.copysign(spread[column], basis.products[column]), size
        scorer.move(column)
        if scorer.rank > rank:
            pull[column], segment.waiting[column] = signed, False
        elif scorer.rank < rank:
            pull[column] = drift[:] = known = 0
            segment.waiting[:] = candidates & (pull == 0)
        else:  # it is redundant until an active column leaves, so this was no knot
            scorer.move(column)
            segment.waiting[column] = False
            knots.pop()
    return _gather(knots, triangle, cut=scorer.rank >= last_rank and penalty > 0)


@kernel
def _end_of_segment(
    basis: Basis,
    segment: _Segment,
    known: int,
    penalty: float,
    floor: float,
    coefficients: np.ndarray,
) -> tuple[int, float, float]:
    """The column that next enters or leaves (or -1), and the penalty and RSS at that knot.

    The first `known` entries of v, and their part of the drift, stand from the last segment.
    """
    size, v, events = len(coefficients), segment.v, segment.events
    for a in range(known, size):
        v[a] = 0.0
        for i in range(a + 1):
            v[a] += segment.pull[basis.order[i]] * basis.inverse[i, a]
        add_multiple(segment.drift, v[a], basis.coordinates[a], len(events))
    rss = dot(basis.residual, basis.residual, len(basis.residual))
    # A column enters where its product with the residual reaches λ × its spread.
    for j in range(len(events)):
        product = basis.products[j]
        room = segment.spread[j] - (segment.drift[j] if product > 0 else -segment.drift[j])
        events[j] = abs(product) / room if segment.waiting[j] & (room > 0) & (rss > floor) else 0.0
    # A column leaves where its coefficient reaches zero.
    for i in range(size):
        unshrunk, shrinkage = (
            dot(basis.inverse[i], basis.response, size),
            dot(basis.inverse[i], v, size),
        )
        pull = segment.pull[basis.order[i]]
        if unshrunk * pull < 0 and shrinkage * pull < 0:
            events[basis.order[i]] = unshrunk / shrinkage
    column, penalty = _first_event(events, segment.tie_rank, penalty)
    for i in range(size):
        value = dot(basis.inverse[i], basis.response, size) - penalty * dot(
            basis.inverse[i], v, size
        )
        # Columns that reach zero together, or just as the path ends, leave rounding behind.
        rounding = value * value * basis.norms[basis.order[i]] <= floor
        coefficients[i] = 0.0 if rounding or basis.order[i] == column else value
    return column, penalty, max(rss + penalty * penalty * dot(v, v, size), floor)


@step
def _first_event(events: np.ndarray, tie_rank: np.ndarray, penalty: float) -> tuple[int, float]:
    highest, column = 0.0, -1
    for j in range(len(events)):
        if events[j] > highest:
            highest = events[j]
    highest = min(highest, penalty)
    for j in range(len(events)):
        if events[j] > highest * (1 - TIE) and (column < 0 or tie_rank[j] < tie_rank[column]):
            column = j
    return column, highest


def _gather(knots: list[_Knot], triangle: Triangle, cut: bool) -> Knots:
    penalties, actives, values, deviances = zip(*knots, strict=True)
    columns, places = np.unique(np.concatenate(actives), return_inverse=True)
    coefficients = np.zeros((len(knots), len(columns)))
    rows = np.repeat(np.arange(len(knots)), [len(active) for active in actives])
    coefficients[rows, places] = np.concatenate(values)
    return Knots(
        alphas=np.array(penalties) / triangle.weight_sum,
        columns=columns,
        coefficients=coefficients[:, :, None],
        intercepts=triangle.means[-1] - coefficients @ triangle.means[columns, None],
        deviances=np.array(deviances),
        df=np.count_nonzero(coefficients, axis=1),
        ending="cut" if cut else "complete",
    )
