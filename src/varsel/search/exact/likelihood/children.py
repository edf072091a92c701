"""The children of a fitted node, and the bounds on what they drop.

The first child drops the strongest free term, the second keeps that one and drops the next, and so
on. Together they hold all of the node's models but the largest.
docs/derivations/likelihood.md derives the bounds.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from varsel.compiled import inlined, step
from varsel.compiled.lanes import blocks, spread, total, view
from varsel.compiled.vectors import clear, dot
from varsel.model.glm.algebra import Observations, Work, cross_products, four_more
from varsel.model.glm.losses import CURVATURE, DOWN, UP
from varsel.model.glm.neighbours import predict_drop, prove_drop, safe_share
from varsel.model.glm.newton import aim, inflation, least_change, strain
from varsel.model.glm.span import place, replaceable, zeros
from varsel.search.exact.likelihood.nodes import (
    CurrentNode,
    Cutoffs,
    NodeStack,
    alive,
    insert_by_strength,
    price_of_size,
    push,
    record,
)
from varsel.search.exact.rules import FREE, IN, OUT

_LARGEST_SHARE = 0.75
"""A fuller step would lose more to the overlaps between drops than it gains."""

_POOR_SHARE = 0.4
"""Below this, damping the strained rows gains more than a second Hessian costs."""

_ENTRY = record(
    [
        ("term", np.int64),
        ("units", np.int64),  # the least that it adds to the size of any of the node's models
        ("wald", np.float64),
        ("least", np.float64),  # a lower bound on the deviance without it
        ("share", np.float64),  # of its move, in the joint bound
        ("cost", np.float64),  # what dropping it adds to the joint bound
    ]
)


class Drops(NamedTuple):
    """What dropping each free term would do. A term has a row in each array."""

    entries: np.ndarray
    order: np.ndarray
    """The rows in order of strength, with the strongest term first."""
    changes: np.ndarray
    """The step of the coefficients that drops the term."""
    moves: np.ndarray
    """What that step does to the linear predictor."""
    overlaps: np.ndarray
    """Weighted products of the moves, in `order`."""

    @classmethod
    def of(cls, work: Work, terms: int) -> Self:
        room = min(terms, len(work.span.columns)) + 8  # moves are made several at a time
        return cls(
            np.zeros(room, _ENTRY),
            np.zeros(room, np.int64),
            zeros(room, len(work.span.columns)),
            zeros(room, len(work.move)),
            zeros(room, room),
        )


@inlined
def branch_node(
    data: Observations,
    work: Work,
    drops: Drops,
    node: CurrentNode,
    cutoffs: Cutoffs,
    stack: NodeStack,
    status: Any,
) -> None:
    """Push those children of the fitted node that the bounds do not rule out."""
    price = price_of_size(cutoffs, status)
    free = rank_terms(data, work, status.rank, node.state, cutoffs.by_size, price, drops)
    for slot in range(free):
        drops.entries[slot].least = 0.0
    make_moves(data, work, status.rank, drops, free)
    first, floor = bound_each(work, drops, free, node, cutoffs, status), -np.inf
    if first < free - 1 and _joint_strains(work, drops, drops.order[first:free]) < _POOR_SHARE:
        _damp(work)
        aim(data, work, 0, status.rank)
        rank_terms(data, work, status.rank, node.state, cutoffs.by_size, price, drops)
        make_moves(data, work, status.rank, drops, free)
        first = bound_each(work, drops, free, node, cutoffs, status)
    if first < free - 1:
        floor = status.deviance + joint_bound(work, drops, drops.order[first:free], price)
    spawn(work, drops, free, floor, node, cutoffs, stack, status)
    # The models that hold only the strongest terms go first, for an early incumbent.
    for count in range(free - 1 if status.guess else 0, 0, -1):
        model = push(node, work.coefficients, stack, status)
        for position in range(free):
            term = drops.entries[drops.order[position]].term
            stack.states[model, term] = IN if position < count else OUT
    status.guess = False


@step
def rank_terms(
    data: Observations,
    work: Work,
    rank: int,
    state: np.ndarray,
    by_size: bool,
    price: float,
    drops: Drops,
) -> int:
    """Sort the free terms and return their count. `price` is the worth of a unit of size."""
    count = 0
    for term in range(len(data.span.starts) - 1):
        if state[term] != FREE:
            continue
        entry, change = drops.entries[count], view(drops.changes)[count]
        first, last = place(work.span, rank, term)
        entry.term, entry.wald = term, predict_drop(work, rank, first, last, change)
        entry.units = 1 if by_size else last - first
        entry.share = np.sqrt(price * entry.units / max(entry.wald, price * entry.units, 1e-300))
        if replaceable(work.span, first, last):
            entry.units, entry.share = int(by_size), 0.0
            clear(change, rank)
        insert_by_strength(drops.entries, drops.order, count, price)
        count += 1
    return count


@step
def make_moves(data: Observations, work: Work, rank: int, drops: Drops, count: int) -> None:
    """Multiply the columns by each drop's change of the coefficients, four drops at a time."""
    x, zero = view(data.x), spread(0.0)
    for i in blocks(len(data.y)):
        for first in range(0, count, 4):
            c, moves = view(view(drops.changes), first), view(view(drops.moves), first)
            sums = (zero, zero, zero, zero)
            for a in range(rank):
                sums = four_more(
                    sums, x[work.span.columns[a]][i], (c[0][a], c[1][a], c[2][a], c[3][a])
                )
            moves[0][i], moves[1][i], moves[2][i], moves[3][i] = sums


@step
def joint_bound(work: Work, drops: Drops, order: np.ndarray, price: float) -> float:
    """Set the costs of the entries in `order`, and return a constant.

    If any set of them is dropped, the deviance rises by at least the constant plus their costs.
    """
    n, count, move = len(work.move), len(order), view(work.move)
    share = _weigh_rows(work, drops, order)
    weights, excess = view(work.spare_rows)[0], view(work.spare_rows)[1]
    own = spread(0.0)
    for i in blocks(n):
        excess[i] = (weights[i] - view(work.point)[CURVATURE][i]) * move[i]
        own += weights[i] * move[i] * move[i]
    cross_products(drops.moves, order, 0, count, work.spare_rows[0], drops.overlaps, work.stretches)

    constant = -total(own)
    for j in range(count):
        this = drops.entries[order[j]]
        this.share *= share
        slope = this.wald - dot(view(drops.moves)[order[j]], excess, n)
        this.cost = this.share * (2 * slope - this.share * drops.overlaps[j, j])
        for k in range(j):
            other = drops.entries[order[k]]
            overlap = this.share * other.share * drops.overlaps[j, k]
            # Each line is below -2 × overlap × [both go], and meets it if both do.
            if overlap > 0:
                this.cost -= overlap
                other.cost -= overlap
            elif this.wald < price * this.units and other.wald < price * other.units:
                this.cost -= 2 * overlap
                other.cost -= 2 * overlap
                constant += 2 * overlap
    return constant


@step
def _joint_strains(work: Work, drops: Drops, order: np.ndarray) -> float:
    """Find how far any set of drops can strain each row, and return the share that all rows bear.

    The spare rows become those strains, and the strains of the fit's own move.
    """
    n, worst, zero = len(work.move), spread(0.0), spread(0.0)
    rising, falling = view(work.spare_rows)[0], view(work.spare_rows)[1]
    clear(rising, n)
    clear(falling, n)
    for slot in order:
        moves, share = view(drops.moves)[slot], drops.entries[slot].share * _LARGEST_SHARE
        for i in blocks(n):
            rising[i] += share * max(moves[i], zero)
            falling[i] += share * min(moves[i], zero)
    for i in blocks(n):
        rising[i] = max(strain(work, rising[i], i), strain(work, falling[i], i))
        falling[i] = strain(work, view(work.move)[i], i)
        worst = max(worst, rising[i] / max(1 - falling[i], 1e-100))
    return safe_share(worst)


@step
def _damp(work: Work) -> None:
    """Lighten each row whose strains are too much, so that it holds back no other row's share."""
    point, strains = view(work.point), view(work.spare_rows)
    for i in blocks(len(work.move)):
        damping = 1 / min(max(1.2 * (strains[0][i] + strains[1][i]), 1.0), 1e3)
        view(work.damping)[i] = damping
        for field in CURVATURE, DOWN, UP:
            point[field][i] *= damping


@step
def _weigh_rows(work: Work, drops: Drops, order: np.ndarray) -> float:
    """Choose how much of the moves any set of drops can take, and return that share.

    The first spare row becomes curvatures that bound each row's conjugate for every such set.
    """
    n, share = len(work.move), _joint_strains(work, drops, order)
    rising, falling = view(work.spare_rows)[0], view(work.spare_rows)[1]
    for i in blocks(n):
        strained = share * rising[i] + falling[i]
        rising[i] = view(work.point)[CURVATURE][i] * view(work.damping)[i] * inflation(strained)
    return share * _LARGEST_SHARE


@step
def bound_each(
    work: Work, drops: Drops, free: int, node: CurrentNode, cutoffs: Cutoffs, status: Any
) -> int:
    """Bound each child by its own drop.

    Returns the position of the first that lives, or `free` if a joint bound has nothing to add.
    """
    feasible = least_change(work, view(work.move), 0.0) > -np.inf
    first, kept = free, status.least_size
    for position in range(free):
        slot = drops.order[position]
        entry = drops.entries[slot]
        entry.cost = 0.0
        low, high = alive(node.bounds, entry.least, kept, status.full_size - entry.units, cutoffs)
        if low <= high and feasible:
            least = status.deviance + prove_drop(work, view(drops.moves)[slot])
            entry.least = max(entry.least, least)
            low, high = alive(node.bounds, entry.least, low, high, cutoffs)
            first = min(first, position if low <= high else free)
        kept += entry.units
    return first


@step
def spawn(
    work: Work,
    drops: Drops,
    free: int,
    floor: float,
    node: CurrentNode,
    cutoffs: Cutoffs,
    stack: NodeStack,
    status: Any,
) -> None:
    """Push the children that live. `floor` is the joint bound with no term dropped."""
    kept = status.least_size
    for position in range(free):
        slot = drops.order[position]
        entry = drops.entries[slot]
        low, high = alive(node.bounds, entry.least, kept, status.full_size - entry.units, cutoffs)
        if low <= high:
            child = push(node, work.coefficients, stack, status)
            bounds = stack.bounds[child]
            _cheapest_drops(drops, position + 1, free, bounds[kept : high + 1])
            for size in range(len(bounds)):
                joint = floor + entry.cost + bounds[size] if low <= size <= high else np.inf
                bounds[size] = max(node.bounds[size], entry.least, joint)
            low, high = alive(bounds, 0.0, low, high, cutoffs)
            status.height -= low > high
            for earlier in range(position):
                stack.states[child, drops.entries[drops.order[earlier]].term] = IN
            stack.states[child, entry.term] = OUT
            for a in range(status.rank):
                stack.coefficients[child, work.span.columns[a]] += (
                    work.step[a] + drops.changes[slot, a]
                )
        kept += entry.units


@step
def _cheapest_drops(drops: Drops, first: int, free: int, cheapest: np.ndarray) -> None:
    """A knapsack: the least cost of dropping terms from `first` on, to keep at most each size."""
    for room in range(len(cheapest)):
        cheapest[room] = 0.0
    for position in range(first, free):
        entry = drops.entries[drops.order[position]]
        for room in range(len(cheapest) - 1, -1, -1):
            keeping = cheapest[room - entry.units] if room >= entry.units else np.inf
            cheapest[room] = min(cheapest[room] + entry.cost, keeping)
