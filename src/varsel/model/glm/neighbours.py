"""What a move from a fitted model would do: a prediction, and a proof of most of it."""

from typing import Any

import numpy as np

from varsel.compiled import kernel, step
from varsel.compiled.lanes import blocks, largest, spread, view
from varsel.compiled.vectors import add, clear, dot
from varsel.model.glm.algebra import Observations, Work, combine, correlate, descent, factorise
from varsel.model.glm.newton import aim, least_change, strain
from varsel.model.glm.span import assemble, include, place, replaceable

_SAFE_STRAIN = 0.9


@step
def predict_drop(work: Work, rank: int, first: int, last: int, change: Any) -> float:
    """Wald's statistic for these columns, after the Newton step.

    `change` becomes the further step of the coefficients that takes theirs to zero.
    """
    whitened, axes = view(work.spare)[1], view(work.axes)
    clear(whitened, rank)
    for j in range(first, last):
        axis = axes[j - first]
        clear(axis, rank)
        for a in range(j, rank):
            axis[a] = work.root[a, j]
        rest = work.coefficients[work.span.columns[j]] + work.step[j] + dot(axis, whitened, rank)
        for _ in range(2):  # One pass is too rough when a factor's reference level separates.
            for i in range(j - first):
                add(axis, -dot(axis, axes[i], rank) / dot(axes[i], axes[i], rank), axes[i], rank)
        add(whitened, -rest / dot(axis, axis, rank), axis, rank)
    clear(change, rank)
    for a in range(first, rank):
        add(change, whitened[a], view(work.root)[a], a + 1)
    return dot(whitened, whitened, rank)


@step
def safe_share(strains: Any) -> float:
    """How much of a move keeps the dual solution feasible, given the worst strain in each lane."""
    return _SAFE_STRAIN / max(_SAFE_STRAIN, largest(strains))


@step
def prove_drop(work: Work, further: Any) -> float:
    """A lower bound on the rise in deviance from the point, for the drop that is this move."""
    worst = spread(0.0)
    for i in blocks(len(work.move)):
        worst = max(worst, strain(work, view(work.move)[i] + further[i], i))
    return least_change(work, further, safe_share(worst))


@kernel
def screen(
    data: Observations,
    work: Work,
    rank: int,
    subset: np.ndarray,
    entering: np.ndarray,
    changes: np.ndarray,
    ranks: np.ndarray,
) -> None:
    """For each move, the new rank and a lower bound on the change in deviance.

    `work` holds the fit of `subset`, and is spoilt.
    """
    change, further = view(work.spare)[0], view(work.spare_rows)[0]
    for term in subset:
        first, last = place(work.span, rank, term)
        changes[term], ranks[term] = 0.0, -1
        if not replaceable(work.span, first, last):
            predict_drop(work, rank, first, last, change)
            combine(data, work, rank, change, further)
            changes[term] = max(prove_drop(work, further), 0.0)
            ranks[term] = rank - (last - first)
    for term in entering:
        ranks[term] = include(work.span, rank, term)
        aim(data, work, rank, ranks[term])
        changes[term] = least_change(work, view(work.move), 0.0)
    for term in subset:
        if ranks[term] < 0:
            ranks[term] = assemble(work.span, subset, term)


@kernel
def explained(data: Observations, work: Work, subset: np.ndarray, values: np.ndarray) -> float:
    """v' X (X' W X)⁻¹ X' v for these terms' columns, with the point's curvatures as W."""
    rank = assemble(work.span, subset, -1)
    factorise(data, work, 0, rank)
    correlate(data, work, 0, rank, view(values), view(work.gradient))
    return descent(work, rank, view(work.gradient), view(work.step), 0.0)
