"""Depth-first branch and bound. A node fits the model with all of its free terms.

Its first child drops the strongest, the second keeps that one and drops the next, and so on.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from varsel.compiled import kernel, step
from varsel.compiled.lanes import LANES, view
from varsel.compiled.vectors import add, clear
from varsel.model.glm.span import place, replaceable, zeros
from varsel.model.logits.arrays import Data, LogitWork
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
    insert_by_strength,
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

_WEAK = 1.5
"""A term is weak if its Wald statistic is below this many times its penalty."""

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
    rows: int

    @classmethod
    def of(cls, work: LogitWork, terms: int, origin: np.ndarray) -> Self:
        room = min(terms, len(work.packed)) + 1
        rows = np.zeros(room, _ENTRY), np.zeros(room, np.int64), zeros(room, len(work.root))
        return cls(*rows, np.zeros(LANES, np.int64), origin, work.span.rows)


@kernel
def depth_first(
    data: Data,
    work: LogitWork,
    free: FreeTerms,
    node: CurrentNode,
    cutoffs: Cutoffs,
    stack: NodeStack,
    report: np.ndarray,
    gate: float,
) -> None:
    """Visit nodes until one has a model for the incumbents, or effort or room runs out.

    It also returns with a node whose free terms are all weak, if its subtree promises more work
    than `gate`. It branches on that node if it is called again.
    """
    status, room = report[0], len(stack.states) - 2 * len(free.order)
    status.found = False
    while status.handed or (0 < status.height <= room and status.effort > 0 and not status.found):
        if not (status.handed or _fit_next(data, work, free, node, cutoffs, stack, status)):
            continue
        count = _rank_terms(data, work, free, node.state, cutoffs, status)
        if status.guess:
            _guess(free, count, work.coefficients, node, stack, status)
            continue
        strong = count if status.handed else _strong(free, count, cutoffs, status, gate)
        status.handed = strong == 0 < count
        if status.handed:
            return
        _bound_each(data, work, free, strong, node, cutoffs, status)
        _spawn(data, work, free, strong, count, node, cutoffs, stack, status)


@step
def _fit_next(
    data: Data,
    work: LogitWork,
    free: FreeTerms,
    node: CurrentNode,
    cutoffs: Cutoffs,
    stack: NodeStack,
    status: Any,
) -> bool:
    """Take a node, fit its largest model as far as matters, and say whether to branch on it."""
    pop(node, work.coefficients, stack, status)
    status.effort -= 30 * len(work.coefficients)
    action = plan(work.span, node, cutoffs, status)
    status.nodes += int(action != DEAD)
    if action == HALVE:
        halve(work.coefficients, node, stack, status)
    if action != FIT:
        return False
    count, rank = gather(work.span, node.state, 1.0)
    effort = len(data.y) * (rank * data.predictors + 12) ** 2
    status.effort -= 2 * effort
    cutoff, own = wanted(count, rank, cutoffs, status)
    deviance = start(data, work, rank, free.origin, cutoffs.null_deviance)
    aims = cutoff, own, cutoffs.gap, SETTLED
    deviance, lower, end = descend(data, work, rank, deviance, aims, _LONGEST_FIT // effort)
    if end == PAUSED:
        push(node, work.coefficients, stack, status)
        status.effort = 0
        return False
    return record_fit(deviance, lower, end == CONVERGED, own, node, cutoffs, status)


@step
def _strong(free: FreeTerms, count: int, cutoffs: Cutoffs, status: Any, gate: float) -> int:
    """How many of the free terms to branch on here. The rest are weak, and go to one child."""
    price, room, strong = price_of_size(cutoffs, status), status.high - status.least_size, 0
    while strong < count:
        entry = free.entries[free.order[strong]]
        if entry.wald < _WEAK * price * entry.units:
            break
        room, strong = room - entry.units, strong + 1
    # A subtree has about so many nodes for each term that it still has room to keep.
    growth = 1 + (count - strong) / 20
    nodes = growth ** min(room, (count - strong) // 2)
    return strong if nodes * free.rows * (status.rank + 12) ** 2 > gate else count


@step
def _rank_terms(
    data: Data, work: LogitWork, free: FreeTerms, state: np.ndarray, cutoffs: Cutoffs, status: Any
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
        insert_by_strength(free.entries, free.order, count, price)
        count += 1
    return count


@step
def _bound_each(
    data: Data,
    work: LogitWork,
    free: FreeTerms,
    count: int,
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
        if low <= high and status.deviance + entry.wald > cutoffs.limits[low]:
            load(work, used, view(free.changes)[slot], parameters(data, status.rank), entry.wald)
            free.waiting[used] = slot
            used += 1
        if used == LANES or (used and position == count - 1):
            prove(data, work, status.rank, used)
            for lane in range(used):
                least = status.deviance * (1 - 1e-10) + work.lanes[PROVED, lane]
                free.entries[free.waiting[lane]].least = least
            used = 0


@step
def _spawn(
    data: Data,
    work: LogitWork,
    free: FreeTerms,
    strong: int,
    count: int,
    node: CurrentNode,
    cutoffs: Cutoffs,
    stack: NodeStack,
    status: Any,
) -> None:
    """Push the children that live. The last keeps all the strong terms, if there are weak ones."""
    kept = status.least_size
    for position in range(strong):
        entry, change = free.entries[free.order[position]], view(free.changes)[free.order[position]]
        low, high = alive(node.bounds, entry.least, kept, status.full_size - entry.units, cutoffs)
        kept += entry.units
        if low <= high:
            child = _push_child(
                free, position, position + 1, work.coefficients, node, stack, status
            )
            for size in range(stack.bounds.shape[1]):
                least = max(node.bounds[size], entry.least)
                stack.bounds[child, size] = least if low <= size <= high else np.inf
            add(change, 1.0, view(work.step), parameters(data, status.rank))
            store(data, work, status.rank, change, stack.coefficients[child])
    if strong < count:
        _push_child(free, strong, strong, work.coefficients, node, stack, status)


@step
def _guess(
    free: FreeTerms,
    count: int,
    coefficients: np.ndarray,
    node: CurrentNode,
    stack: NodeStack,
    status: Any,
) -> None:
    """Put the node back, behind the models of only its strongest terms, for early incumbents."""
    push(node, coefficients, stack, status)
    for kept in range(count - 1, -1, -1):
        _push_child(free, kept, count, coefficients, node, stack, status)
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
