"""Depth-first branch and bound. A node fits the model with all of its free terms.

Its first child drops the strongest, the second keeps that one and drops the next, and so on.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from varsel.compiled import inlined, kernel, step
from varsel.compiled.lanes import LANES, view
from varsel.compiled.vectors import add, clear
from varsel.model.glm.span import place, replaceable, zeros
from varsel.model.logits.arrays import Data, Work
from varsel.model.logits.moves import load, predict_drop, prove
from varsel.model.logits.newton import CONVERGED, PAUSED, SETTLED, descend, parameters, start, store
from varsel.model.logits.products import PROVED
from varsel.search.exact.likelihood.nodes import (
    DEAD,
    FIT,
    HALVE,
    CurrentNode,
    Cutoffs,
    NodeStack,
    alive,
    gather,
    halve,
    plan,
    pop,
    price_of_size,
    push,
    record,
    record_fit,
    wanted,
)
from varsel.search.exact.rules import FREE, IN, OUT

_LONGEST_FIT = 10**9
"""Multiplications, roughly, after which a fit pauses so that the driver can look at the clock."""

_ENTRY = record(
    [
        ("term", np.int64),
        ("units", np.int64),  # the least that it adds to the size of any of the node's models
        ("wald", np.float64),
        ("least", np.float64),  # a lower bound on the deviance without it
    ]
)


class FreeTerms(NamedTuple):
    """What dropping each free term would do. A term has a row in `entries` and `changes`."""

    entries: np.ndarray
    order: np.ndarray
    """The rows in order of strength, with the strongest term first."""
    changes: np.ndarray
    """The further step that drops the term."""
    waiting: np.ndarray
    """The rows whose steps are in the lanes."""
    origin: np.ndarray
    """The coefficients of the model with no terms."""

    @classmethod
    def of(cls, work: Work, terms: int, origin: np.ndarray) -> Self:
        room = min(terms, len(work.packed)) + 1
        rows = np.zeros(room, _ENTRY), np.zeros(room, np.int64), zeros(room, len(work.root))
        return cls(*rows, np.zeros(LANES, np.int64), origin)


@kernel
def depth_first(
    data: Data,
    work: Work,
    free: FreeTerms,
    node: CurrentNode,
    cutoffs: Cutoffs,
    stack: NodeStack,
    report: np.ndarray,
) -> None:
    """Visit nodes until one has a model for the incumbents, or effort or room runs out."""
    status, room = report[0], len(stack.states) - 2 * len(free.order)
    status.found = False
    while 0 < status.height <= room and status.effort > 0 and not status.found:
        pop(node, work.coefficients, stack, status)
        status.effort -= 30 * len(work.coefficients)
        action = plan(work.span, node, cutoffs, status)
        status.nodes += int(action != DEAD)
        if action == HALVE:
            halve(work.coefficients, node, stack, status)
        if action == FIT:
            gain = _fit(data, work, free, node, cutoffs, stack, status)
            if status.low <= status.high:
                count = _rank_terms(data, work, free, node.state, cutoffs, status)
                _bound_each(data, work, free, count, gain, node, cutoffs, status)
                _spawn(data, work, free, count, node, cutoffs, stack, status)


@inlined
def _fit(
    data: Data,
    work: Work,
    free: FreeTerms,
    node: CurrentNode,
    cutoffs: Cutoffs,
    stack: NodeStack,
    status: Any,
) -> float:
    """Fit the node's largest model as far as matters, and return the gain that is left."""
    count, rank = gather(work.span, node.state, 1.0)
    effort = len(data.y) * (rank * data.predictors + 12) ** 2
    status.effort -= 2 * effort
    cutoff, own = wanted(count, rank, cutoffs, status)
    deviance = start(data, work, rank, free.origin, cutoffs.null_deviance)
    aims = cutoff, own, cutoffs.gap, SETTLED
    deviance, lower, gain, end = descend(data, work, rank, deviance, aims, _LONGEST_FIT // effort)
    if end == PAUSED:
        push(node, work.coefficients, stack, status)
        status.effort, status.high = 0, -1
    else:
        record_fit(deviance, lower, end == CONVERGED, own, node, cutoffs, status)
    return gain


@inlined
def _rank_terms(
    data: Data, work: Work, free: FreeTerms, state: np.ndarray, cutoffs: Cutoffs, status: Any
) -> int:
    """Sort the free terms and return their count."""
    count, price = 0, price_of_size(cutoffs, status)
    for term in range(len(state)):
        if state[term] != FREE:
            continue
        entry, change = free.entries[count], view(free.changes)[count]
        first, last = place(work.span, status.rank, term)
        entry.term, entry.wald = term, predict_drop(data, work, status.rank, first, last, change)
        entry.units, entry.least = 1 if cutoffs.by_size else last - first, 0.0
        if replaceable(work.span, first, last):
            entry.units, entry.wald = int(cutoffs.by_size), 0.0
            clear(change, len(work.root))
        # A wide term comes early, since keeping it uses up the sizes that are left.
        position, strength = count, entry.wald + price * entry.units
        while position > 0:
            rival = free.entries[free.order[position - 1]]
            if rival.wald + price * rival.units >= strength:
                break
            free.order[position] = free.order[position - 1]
            position -= 1
        free.order[position] = count
        count += 1
    return count


@inlined
def _bound_each(
    data: Data,
    work: Work,
    free: FreeTerms,
    count: int,
    gain: float,
    node: CurrentNode,
    cutoffs: Cutoffs,
    status: Any,
) -> None:
    """Bound those children whose own drop is predicted to rule out some of their sizes."""
    kept, used = status.least_size, 0
    for position in range(count):
        slot = free.order[position]
        entry = free.entries[slot]
        low, high = alive(node.bounds, 0.0, kept, status.full_size - entry.units, cutoffs)
        kept += entry.units
        if low <= high and (status.guess or status.deviance + entry.wald > cutoffs.limits[low]):
            load(work, used, view(free.changes)[slot], parameters(data, status.rank), entry.wald)
            free.waiting[used] = slot
            used += 1
        if used == LANES or (used and position == count - 1):
            prove(data, work, status.rank, used, gain)
            for lane in range(used):
                least = status.deviance * (1 - 1e-10) + work.lanes[PROVED, lane]
                free.entries[free.waiting[lane]].least = least
            used = 0


@inlined
def _spawn(
    data: Data,
    work: Work,
    free: FreeTerms,
    count: int,
    node: CurrentNode,
    cutoffs: Cutoffs,
    stack: NodeStack,
    status: Any,
) -> None:
    """Push the children that live, and at first also the models of only the strongest terms."""
    kept = status.least_size
    for position in range(count):
        entry, change = free.entries[free.order[position]], view(free.changes)[free.order[position]]
        low, high = alive(node.bounds, entry.least, kept, status.full_size - entry.units, cutoffs)
        kept += entry.units
        if low <= high:
            child = _push_child(
                free, position, position + 1, work.coefficients, node, stack, status
            )
            for size in range(len(node.bounds)):
                least = max(node.bounds[size], entry.least)
                stack.bounds[child, size] = least if low <= size <= high else np.inf
            add(change, 1.0, view(work.step), parameters(data, status.rank))
            store(data, work, status.rank, change, stack.coefficients[child])
    if status.guess:
        for position in range(count - 1, 0, -1):
            _push_child(free, position, count, work.coefficients, node, stack, status)
        status.guess = False


@step
def _push_child(
    free: FreeTerms,
    kept: int,
    decided: int,
    coefficients: np.ndarray,
    node: CurrentNode,
    stack: NodeStack,
    status: Any,
) -> int:
    """Push the node with this many of the strongest terms kept, and the next ones dropped."""
    child = push(node, coefficients, stack, status)
    for position in range(decided):
        stack.states[child, free.entries[free.order[position]].term] = (
            IN if position < kept else OUT
        )
    return child
