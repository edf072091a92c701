"""Newton's method for one model, with a lower bound on its deviance at every iteration.

docs/survival.md derives the bound.
"""

from typing import Any

import numpy as np

from varsel.compiled import kernel, step
from varsel.compiled.lanes import LANES, blocks, every, highest, view
from varsel.compiled.vectors import add, clear, dot
from varsel.model.glm.span import assemble
from varsel.model.logits.arrays import HAZARDS, THRESHOLDS, Data, LogitWork
from varsel.model.logits.hazards import cox_deviance, cox_excess, cox_hessian
from varsel.model.logits.products import (
    EXCESS,
    SHARE,
    STRAIN,
    choose_mixing,
    clear_rows,
    combine,
    correlate,
    pack,
)
from varsel.model.logits.softmax import (
    multinomial_deviance,
    multinomial_excess,
    multinomial_hessian,
)
from varsel.model.logits.thresholds import ordinal_deviance, ordinal_excess, ordinal_hessian

ITERATIONS = 200
CONVERGED, BOUNDED, PAUSED, FAILED = range(4)

ROUNDING = 1e-4
"""The share of a predicted change that a bound gives up, to cover the error of the solves."""

_FAINT = 1e-14
"""A pivot is raised to this share of the terms that make it, below which it is rounding error."""

_PERFECT = 1e-9
"""A deviance below this is zero."""

SETTLED, EXACT, _STALLED, _HEADWAY = 1e-13, 1e-21, 1e-10, 1e-5
"""Gains, as shares of the deviance: one that cannot change a choice, one that cannot change a
coefficient, one that rounding may explain, and a real one."""


@step
def evaluate(data: Data, work: LogitWork) -> float:
    """Complete the point from its linear predictors, and return the deviance."""
    if data.kind == HAZARDS:
        deviance = cox_deviance(data, work)
    elif data.kind == THRESHOLDS:
        deviance = ordinal_deviance(data, work)
    else:
        deviance = multinomial_deviance(data, work)
    return np.inf if np.isnan(deviance) else deviance


@step
def differentiate(data: Data, work: LogitWork, first: int, rank: int) -> None:
    """The gradient at the point, and the Hessian's rows from column `first` on."""
    if rank == 0:
        return
    correlate(data, work, rank)
    clear_rows(work.hessian, parameters(data, first) if first else 0, parameters(data, rank))
    if data.kind == HAZARDS:
        cox_hessian(data, work, first, rank)
    elif data.kind == THRESHOLDS:
        ordinal_hessian(data, work, first, rank)
    else:
        multinomial_hessian(data, work, first, rank)


@step
def excess(data: Data, work: LogitWork) -> None:
    """For the step plus each lane's share of its change, find its strain, and the most by which
    the quadratic model can overstate the deviance."""
    if data.kind == HAZARDS:
        cox_excess(data, work)
    elif data.kind == THRESHOLDS:
        ordinal_excess(data, work)
    else:
        multinomial_excess(data, work)


@step
def parameters(data: Data, rank: int) -> int:
    return data.cuts + rank * data.predictors


@step
def factorise(
    work: LogitWork, shared: int, first: int, last: int, least: float, target: Any
) -> float:
    """Extend the first `shared` rows of the root by its rows from `first` to `last`.

    `target` becomes the part of the Newton step that those rows add. Returns the gain of that part.
    """
    root, hessian, gain = view(work.root), view(work.hessian), 0.0
    clear(target, len(work.root))
    for r in range(first, last):
        row, pivot = root[r], hessian[r][r]
        clear(row, len(work.root))
        row[r] = 1.0
        for a in range(r):
            if a < shared or a >= first:
                along = dot(root[a], hessian[r], a + 1)
                add(row, -along, root[a], a + 1)
                pivot -= along * along
        size = least
        for a in range(r + 1):
            size += row[a] * row[a] * hessian[a][a]
        scale = 1 / np.sqrt(max(pivot, _FAINT * size))
        for j in blocks(r + 1):
            row[j] *= scale
        along = dot(row, view(work.gradient), r + 1)
        add(target, -along, row, r + 1)
        gain += along * along
    return gain


@step
def store(data: Data, work: LogitWork, rank: int, vector: Any, target: np.ndarray) -> None:
    """Add a vector of parameters to coefficients that are laid out by design column."""
    for j in range(data.cuts):
        target[j] += vector[j]
    for a in range(rank):
        for b in range(a if work.mixing[a, a] == 1 else 0, a + 1):
            own, other = parameters(data, a), parameters(data, work.span.columns[b])
            for k in range(data.predictors):
                target[other + k] += work.mixing[a, b] * vector[own + k]


@step
def _recall(data: Data, work: LogitWork, rank: int, source: np.ndarray) -> None:
    """Set the position from coefficients that are laid out by design column."""
    position = view(work.position)
    clear(position, len(work.root))
    for j in range(data.cuts):
        position[j] = source[j]
    for a in range(rank - 1, -1, -1):
        for k in range(data.predictors):
            own = parameters(data, a) + k
            position[own] += source[parameters(data, work.span.columns[a]) + k]
            position[own] /= work.mixing[a, a]
            for b in range(a if work.mixing[a, a] == 1 else 0, a):
                position[parameters(data, b) + k] -= work.mixing[a, b] * position[own]


@step
def relocate(data: Data, work: LogitWork, rank: int) -> float:
    """Make the point of the position, and return its deviance."""
    combine(data, work, rank, view(work.position), work.eta)
    for k in range(data.predictors):
        for i in every(len(data.y)):
            view(work.eta)[k][i] += view(data.offset)[k][i]
    return evaluate(data, work)


@step
def start(data: Data, work: LogitWork, rank: int, fallback: np.ndarray, ceiling: float) -> float:
    """Take the span's columns, and go to the coefficients, or to the `fallback` if their deviance
    is above `ceiling`. Returns the deviance."""
    choose_mixing(work, 0, rank, 0)
    pack(data.x, work.span.columns, work, 0, rank)
    deviance = np.inf
    for attempt in range(2):
        _recall(data, work, rank, fallback if attempt else work.coefficients)
        deviance = relocate(data, work, rank)
        if deviance <= ceiling:
            break
    return deviance


@step
def _go(data: Data, work: LogitWork, rank: int, length: float) -> float:
    """Move by this multiple of the step, and return the deviance."""
    add(view(work.position), length, view(work.step), parameters(data, rank))
    for k in range(data.predictors):
        for i in every(len(data.y)):
            view(work.eta)[k][i] += length * view(work.move)[k][i]
    return evaluate(data, work)


@step
def _advance(data: Data, work: LogitWork, rank: int, deviance: float, gain: float) -> float:
    """Take as much of the Newton step as pays. Returns the new deviance."""
    longest, largest, noise = 1.0, 0.0, 1e-13 * (deviance + abs(data.least_loss) + len(data.y))
    for k in range(data.predictors):
        for i in every(len(data.y)):
            longest = max(longest, highest(abs(view(work.move)[k][i])))
            largest = max(largest, highest(abs(view(work.eta)[k][i])))
    # Where the curvature has vanished the step can be so long that it could not be taken back.
    length = min(1.0, (50 + 4 * largest) / longest)
    reached = _go(data, work, rank, length)
    while length > 1e-12 and not reached <= deviance - 0.1 * length * gain + noise:
        length /= 2
        reached = _go(data, work, rank, -length)
    # A fall well beyond the predicted one is a loss flattening out, as under separation.
    if length == 1 and deviance - reached > 1.25 * gain + noise:
        while True:
            further = _go(data, work, rank, length)
            if not further < reached - noise:
                break
            length, reached = 2 * length, further
        reached = _go(data, work, rank, -length)
    return reached


@step
def own_change(data: Data, work: LogitWork, gain: float) -> float:
    """A lower bound on the change in deviance from the point to the model's best fit."""
    clear(view(work.lanes)[SHARE], LANES)
    excess(data, work)
    if not work.lanes[STRAIN, 0] <= 1:
        return -np.inf
    return -gain * (1 + ROUNDING) - work.lanes[EXCESS, 0]


@step
def descend(
    data: Data,
    work: LogitWork,
    rank: int,
    deviance: float,
    aims: tuple[float, float, float, float],
    patience: int,
) -> tuple[float, float, int]:
    """Iterate, and return the deviance, a lower bound on the model's, and how it ended.

    With `aims` as (cutoff, wanted, gap, tolerance), it is BOUNDED once the model cannot beat the
    cutoff, or is within the gap of its best and cannot beat what is wanted. It is PAUSED if still
    making headway after `patience` iterations. The root and the step are those of the last point.
    """
    cutoff, wanted, gap, tolerance = aims
    count, lower, before, end = parameters(data, rank), 0.0, np.inf, FAILED
    for iteration in range(ITERATIONS + 1):
        differentiate(data, work, 0, rank)
        scale = abs(deviance) + 0.01
        gain = factorise(work, 0, 0, count, scale, view(work.step))
        if gain <= tolerance * scale or 0.9 * before < gain <= _STALLED * (scale + 1):
            deviance = deviance if deviance > _PERFECT else 0.0
            lower, end = deviance * (1 - _STALLED), CONVERGED
            clear(view(work.step), count)
        combine(data, work, rank, view(work.step), work.move)
        if end == CONVERGED or iteration == ITERATIONS or not gain < np.inf:
            break
        enough = min(cutoff, max(wanted, deviance - gap))
        if deviance - gain > enough:
            lower = max(lower, deviance * (1 - _STALLED) + own_change(data, work, gain))
            if lower > enough:
                end = BOUNDED
                break
        previous, before = deviance, gain
        deviance = _advance(data, work, rank, deviance, gain)
        if iteration >= patience and previous - deviance > _HEADWAY * scale:
            end = PAUSED
            break
    for j in range(len(work.coefficients)):
        work.coefficients[j] = 0.0
    store(data, work, rank, view(work.position), work.coefficients)
    return deviance, lower, end


@kernel
def fit(
    data: Data,
    work: LogitWork,
    subset: np.ndarray,
    fallback: np.ndarray,
    ceiling: float,
    aims: tuple[float, float, float, float],
) -> tuple[float, float, int, int]:
    """Fit these terms. Returns the deviance, a lower bound on it, the rank and the ending."""
    rank = assemble(work.span, subset, -1)
    deviance = start(data, work, rank, fallback, ceiling)
    deviance, lower, end = descend(data, work, rank, deviance, aims, ITERATIONS)
    return deviance, lower, rank, end
