"""Newton's method for one model, with a lower bound on its deviance at every iteration.

docs/derivations/likelihood.md derives the bound.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from varsel.compiled import kernel, step
from varsel.compiled.lanes import anywhere, blocks, every, spread, summed, total, view, where
from varsel.compiled.vectors import clear, dot
from varsel.model.glm.algebra import Observations, Work, combine, correlate, descent, factorise
from varsel.model.glm.losses import CURVATURE, DOWN, ETA, LOSS, SLOPE, UP, fill_point
from varsel.model.glm.span import assemble

ITERATIONS = 200
CONVERGED, BOUNDED, PAUSED, FAILED = range(4)

_FAINT = 1e-14
"""A row's curvature is raised to this share of the deviance, below which it is rounding error."""

_FAINT_RATE = 0.01
"""Such a row spoils a bound only if it moves so far that its raised curvature could matter."""

_ROUNDING = 1e-4
"""The share of a bound that is given up to cover the error of the worst-conditioned solve."""

_EPSILON = 1e-15

_PERFECT = 1e-10
"""A deviance below this is zero."""

_NOTHING, _STALLED, _BLURRED, _HEADWAY = 1e-21, 1e-10, 1e-7, 1e-5
"""Shares of the deviance: a gain that is nothing, two that rounding may explain, and a real one."""


@step
def _evaluate(data: Observations, work: Work) -> float:
    """Complete the point from its linear predictor, and return the deviance."""
    fill_point(data.kind, data.theta, data.y, work.point)
    loss, slope, curvature = work.point[LOSS], work.point[SLOPE], work.point[CURVATURE]
    down, up = work.point[DOWN], work.point[UP]
    deviance = 0.0
    for i in every(len(data.y)):
        deviance += summed(2 * data.weights[i] * (loss[i] - data.least_loss[i]))
    floor = _FAINT * (abs(deviance) + 0.01) * data.unit
    for i in every(len(data.y)):
        weighted = curvature[i] * data.weights[i]
        slope[i] *= data.weights[i]
        curvature[i], work.damping[i] = max(weighted, floor), 1.0
        fastest = where(weighted > floor, np.inf, _FAINT_RATE)
        down[i], up[i] = min(down[i], fastest), min(up[i], fastest)
    return np.inf if np.isnan(deviance) else deviance


@step
def start(data: Observations, work: Work, rank: int, ceiling: float) -> float:
    """Go to the coefficients, or afresh if their deviance is above `ceiling`, and return it."""
    factors, eta, deviance = view(work.spare)[0], work.point[ETA], np.inf
    for _ in range(2):
        for a in range(rank):
            factors[a] = work.coefficients[work.span.columns[a]]
        combine(data, work, rank, factors, view(eta))
        for i in every(len(data.y)):
            eta[i] += data.offset[i]
        deviance = _evaluate(data, work)
        if deviance < ceiling:
            break
        for a in range(rank):
            work.coefficients[work.span.columns[a]] = 0.0
        work.coefficients[-1] = data.level
    return deviance


@step
def aim(data: Observations, work: Work, first: int, rank: int) -> float:
    """Find the Newton step, and return the fall in deviance that it predicts.

    The gradient and the Hessian of the `first` columns are already those of this point.
    """
    factorise(data, work, first, rank)
    correlate(data, work, first, rank, view(work.point)[SLOPE], view(work.gradient))
    clear(view(work.step), rank)
    slopes = view(work.point)[SLOPE]
    error = _EPSILON * np.sqrt(dot(slopes, slopes, len(data.y)))
    gain = descent(work, rank, view(work.gradient), view(work.step), error)
    combine(data, work, rank, view(work.step), view(work.move))
    return gain


@step
def strain(work: Work, move: Any, i: Any) -> Any:
    """The share that a move uses of the room that these rows' slopes have to change in."""
    point = view(work.point)
    return max(move * point[UP][i], 0.0 - move * point[DOWN][i])


@step
def inflation(strained: Any) -> Any:
    """For a strain up to 1, the most by which a row's conjugate exceeds its quadratic model."""
    return 1 + _ROUNDING + strained * (1 / 3 + strained * (1 / 6 + strained * 0.5))


@step
def least_change(work: Work, further: Any, share: float) -> float:
    """A lower bound on the change in deviance, from the point to the best fit of another model.

    `work.move + further` must be that model's Newton move from this point. The dual solution
    takes only `share` of `further`, which is feasible if the model lies within the current one.
    """
    move, point = view(work.move), view(work.point)
    change, worst = spread(0.0), spread(0.0)
    for i in blocks(len(work.move)):
        dual = move[i] + share * further[i]
        pull, strained = point[CURVATURE][i] * dual, strain(work, dual, i)
        change += 2 * (point[SLOPE][i] + pull) * (move[i] + further[i])
        change -= pull * dual * view(work.damping)[i] * inflation(strained)
        worst = max(worst, strained)
    return -np.inf if anywhere(worst > 1.0) else total(change)


@step
def _blur(data: Observations, work: Work, rank: int) -> float:
    """How much of the Newton step's effect on the deviance could be rounding error.

    Huge coefficients that cancel leave errors in the move. A fit that followed those would leave
    the model, and report a deviance that no coefficients have.
    """
    coefficients = slopes = 0.0
    for a in range(rank):
        coefficients += abs(work.step[a])
    for i in every(len(data.y)):
        slopes += summed(abs(work.point[SLOPE, i]))
    return _EPSILON * coefficients * slopes


@step
def _go(data: Observations, work: Work, length: float) -> float:
    """Move this far from the linear predictor in the first spare row, and return the deviance."""
    for i in blocks(len(data.y)):
        view(work.point)[ETA][i] = view(work.spare_rows)[0][i] + length * view(work.move)[i]
    return _evaluate(data, work)


@step
def _advance(
    data: Observations, work: Work, rank: int, deviance: float, gain: float, blur: float
) -> float:
    """Take as much of the Newton step as pays. Returns the new deviance."""
    for i in blocks(len(data.y)):
        view(work.spare_rows)[0][i] = view(work.point)[ETA][i]
    noise = _FAINT * deviance + data.noise
    length, reached = 1.0, _go(data, work, 1.0)
    while length and not reached <= deviance - length * (0.1 * gain - blur) + noise:
        length = length / 2 if length > 1e-24 else 0.0
        reached = _go(data, work, length)
    # A fall well beyond the predicted one is a loss flattening out, as under separation.
    if length == 1 and deviance - reached > 1.25 * gain + noise + blur:
        while True:
            further = _go(data, work, 2 * length)
            if not further < reached - noise - length * blur:
                break
            length, reached = 2 * length, further
        reached = _go(data, work, length)
    for a in range(rank):
        work.coefficients[work.span.columns[a]] += length * work.step[a]
    return reached


@step
def descend(
    data: Observations,
    work: Work,
    rank: int,
    deviance: float,
    aims: tuple[float, float, float],
    patience: int,
) -> tuple[float, float, int]:
    """Iterate, and return the deviance, a lower bound on the model's, and how it ended.

    With `aims` as (cutoff, wanted, gap), it is BOUNDED once the model cannot beat the cutoff, or
    is within the gap of its best and cannot beat what is wanted. It is PAUSED if still making
    headway after `patience` iterations. The Hessian and Newton step are those of the last point.
    """
    cutoff, wanted, gap = aims
    lower, before = 0.0, np.inf
    for iteration in range(ITERATIONS + 1):
        gain, scale = aim(data, work, 0, rank), deviance + 0.01
        blur = _blur(data, work, rank)
        stalled = 0.9 * before < gain <= _STALLED * scale or gain <= blur <= _BLURRED * scale
        if gain <= _NOTHING * scale or stalled:
            deviance = deviance if deviance > _PERFECT + data.noise else 0.0
            return deviance, deviance * (1 - _STALLED) - data.noise - blur, CONVERGED
        change = least_change(work, view(work.move), 0.0)
        lower = max(lower, deviance + change - data.noise - blur)
        if lower > min(cutoff, max(wanted, deviance - gap)):
            return deviance, lower, BOUNDED
        if iteration == ITERATIONS or not gain < np.inf:
            break
        previous, before = deviance, gain
        deviance = _advance(data, work, rank, deviance, gain, blur)
        if iteration >= patience and previous - deviance > _HEADWAY * scale:
            return deviance, lower, PAUSED
    return deviance, lower, FAILED


@kernel
def _fit(
    data: Observations, work: Work, subset: np.ndarray, ceiling: float
) -> tuple[float, int, bool]:
    """Fit these terms, from the coefficients in `work` if their deviance is below `ceiling`.

    Returns the deviance, the rank, and whether the fit converged.
    """
    rank = assemble(work.span, subset, -1)
    deviance = start(data, work, rank, ceiling)
    deviance, _, end = descend(data, work, rank, deviance, (np.inf, np.inf, 0.0), ITERATIONS)
    return deviance, rank, end == CONVERGED


class Fitted(NamedTuple):
    """Under separation the deviance is the limit that ever larger coefficients approach."""

    deviance: float
    converged: bool
    columns: np.ndarray
    """Rows of `Observations.x`: the intercept, then the design columns that are not redundant."""
    coefficients: np.ndarray
    """For every row of `Observations.x`; zero outside `columns`."""
    eta: np.ndarray

    @property
    def rank(self) -> int:
        return len(self.columns)


def solve(
    data: Observations,
    subset: Iterable[int],
    near: np.ndarray | None = None,
    ceiling: float = np.inf,
    work: Work | None = None,
) -> Fitted:
    """Fit a model, from the coefficients `near` if their deviance is below `ceiling`."""
    terms = np.fromiter(subset, np.int64)
    if work is None:
        work = Work.of(data, int(np.diff(data.span.starts)[terms].sum()))
    work.coefficients[:] = 0 if near is None else near
    if near is None:
        work.coefficients[-1] = data.level
    deviance, rank, converged = _fit(data, work, terms, ceiling)
    columns, coefficients = work.span.columns[:rank].copy(), np.zeros(len(data.x))
    coefficients[columns] = work.coefficients[columns]
    return Fitted(deviance, converged, columns, coefficients, work.point[ETA, : len(data.y)].copy())
