"""What dropping or adding a term would do to a fitted model: a prediction, and a bound."""

from typing import Any

import numpy as np

from varsel.compiled import kernel, step
from varsel.compiled.lanes import LANES, view
from varsel.compiled.vectors import add, clear, dot
from varsel.model.glm.span import assemble, include, place, replaceable
from varsel.model.logits.arrays import BATCH, Data, LogitWork
from varsel.model.logits.newton import ROUNDING, differentiate, excess, factorise, parameters
from varsel.model.logits.products import (
    EXCESS,
    PREDICTED,
    PROVED,
    SHARE,
    STRAIN,
    choose_mixing,
    make_moves,
    pack,
)

_SAFE_STRAIN = 0.9


@step
def predict_drop(
    data: Data, work: LogitWork, rank: int, first: int, last: int, change: Any
) -> float:
    """Wald's statistic for these columns, after the Newton step.

    `change` becomes the further step that takes their coefficients to zero.
    """
    count, each, root = parameters(data, rank), data.predictors, view(work.root)
    whitened, axes = view(work.axes)[0], view(view(work.axes), 1)
    clear(whitened, count)
    for done in range((last - first) * each):
        column, axis, rest = first + done // each, axes[done], 0.0
        clear(axis, count)
        for a in range(column, rank):
            factor = work.mixing[a, column]
            if factor:
                j = parameters(data, a) + done % each
                rest += factor * (work.position[j] + work.step[j])
                for r in range(j, count):
                    axis[r] += factor * root[r][j]
        rest += dot(axis, whitened, count)
        for i in range(done):
            add(axis, -dot(axis, axes[i], count) / dot(axes[i], axes[i], count), axes[i], count)
        add(whitened, -rest / dot(axis, axis, count), axis, count)
    clear(change, count)
    for r in range(parameters(data, first), count):
        add(change, whitened[r], root[r], r + 1)
    return dot(whitened, whitened, count)


@step
def load(work: LogitWork, lane: int, change: Any, count: int, predicted: float) -> None:
    """Put a further step in a lane, with the change in deviance that the quadratic predicts."""
    for j in range(len(work.changes)):
        view(work.changes)[j][lane] = change[j] if j < count else 0.0
    for j in range(count):  # So much of the prediction could come from rounding in the Hessian.
        predicted -= 1e-13 * (work.hessian[j, j] + len(work.moves)) * change[j] * change[j]
    work.lanes[PREDICTED, lane] = predicted


@step
def prove(data: Data, work: LogitWork, rank: int, used: int) -> None:
    """Bound the change in deviance from the point to the model that each used lane leads to.

    A drop that strains the rows too far is tried again in part. An entry cannot be.
    """
    lanes, count = work.lanes, parameters(data, rank)
    gain = -dot(view(work.gradient), view(work.step), count)
    make_moves(data, work, rank)
    for lane in range(LANES):
        lanes[SHARE, lane], lanes[PROVED, lane] = 1.0, -np.inf
    for _ in range(2):
        excess(data, work)
        again = False
        for lane in range(used):
            share, predicted = lanes[SHARE, lane], lanes[PREDICTED, lane]
            strain, lost = lanes[STRAIN, lane], lanes[EXCESS, lane]
            if strain <= 1:
                change = share * (2 - share) * predicted - gain
                change -= lost + ROUNDING * (share * abs(predicted) + gain)
                lanes[PROVED, lane] = max(lanes[PROVED, lane], change)
            if predicted > 0 and (strain > 1 or lost > predicted / 2):
                worthwhile = np.cbrt(predicted / max(4 * lost, predicted))
                lanes[SHARE, lane], again = min(_SAFE_STRAIN / strain, worthwhile), True
        if not again:
            break


@kernel
def screen(
    data: Data,
    work: LogitWork,
    rank: int,
    subset: np.ndarray,
    entering: np.ndarray,
    ranks: np.ndarray,
    changes: np.ndarray,
) -> None:
    """For each move from a converged fit of `subset`, the new rank and the change in deviance.

    The first row of `changes` becomes a lower bound, and the second the quadratic's prediction.
    """
    _screen_drops(data, work, rank, subset, ranks, changes)
    done = 0
    while done < len(entering):
        done += _screen_entries(data, work, rank, entering[done:], ranks, changes)
    for term in subset:
        if ranks[term] < 0:
            ranks[term] = assemble(work.span, subset, term)


@step
def _screen_drops(
    data: Data,
    work: LogitWork,
    rank: int,
    subset: np.ndarray,
    ranks: np.ndarray,
    changes: np.ndarray,
) -> None:
    """Screen the model's own terms. One that a redundant column might replace gets the rank −1."""
    span, change = work.span, view(work.spare)[1]
    for start in range(0, len(subset), LANES):
        terms = subset[start : start + LANES]
        for lane, term in enumerate(terms):
            first, last = place(span, rank, term)
            unsure = replaceable(span, first, last)
            last = first if unsure else last
            ranks[term] = -1 if unsure else rank - (last - first)
            changes[1, term] = predict_drop(data, work, rank, first, last, change)
            load(work, lane, change, parameters(data, rank), changes[1, term])
        prove(data, work, rank, len(terms))
        for lane, term in enumerate(terms):
            changes[0, term] = max(work.lanes[PROVED, lane], 0.0)


@step
def _screen_entries(
    data: Data,
    work: LogitWork,
    rank: int,
    entering: np.ndarray,
    ranks: np.ndarray,
    changes: np.ndarray,
) -> int:
    """Screen a batch of the entering terms, whose columns lie side by side. Returns how many."""
    span, width, taken = work.span, rank, 0
    while taken < len(entering) and width < rank + BATCH:
        term = entering[taken]
        ranks[term] = include(span, rank, term)
        choose_mixing(work, rank, ranks[term], width - rank)
        for a in range(ranks[term]):
            work.packed[a if a < rank else a + width - rank] = span.columns[a]
        width, taken = width + ranks[term] - rank, taken + 1
    pack(data.x, work.packed, work, rank, width)
    differentiate(data, work, rank, width)
    shared = first = parameters(data, rank)
    change = view(work.spare)[1]
    for start in range(0, taken, LANES):
        terms = entering[start : min(start + LANES, taken)]
        for lane, term in enumerate(terms):
            last = first + (ranks[term] - rank) * data.predictors
            changes[1, term] = -factorise(work, shared, first, last, 1.0, change)
            load(work, lane, change, last, changes[1, term])
            first = last
        prove(data, work, width, len(terms))
        for lane, term in enumerate(terms):
            changes[0, term] = work.lanes[PROVED, lane]
    return taken
