"""Depth-first branch and bound. A node fits the model with all of its free terms."""

from typing import Any

import numpy as np

from varsel.compiled import inlined, kernel, step
from varsel.compiled.lanes import view
from varsel.model.glm.algebra import begin, include
from varsel.model.glm.arrays import Data, Work
from varsel.model.glm.newton import CONVERGED, PAUSED, descend, start
from varsel.search.exact.likelihood.children import Drops, branch
from varsel.search.exact.likelihood.nodes import CurrentNode, Cutoffs, NodeStack, alive, pop, push
from varsel.search.exact.rules import follow_implications
from varsel.search.exact.tree import FREE, IN, OUT

_DEAD, _HALVE, _FIT = range(3)

_LONGEST_FIT = 10**9
"""Multiplications, roughly, after which a fit pauses so that the driver can look at the clock."""


@kernel
def depth_first(
    data: Data,
    work: Work,
    drops: Drops,
    node: CurrentNode,
    cutoffs: Cutoffs,
    stack: NodeStack,
    report: np.ndarray,
) -> None:
    """Visit nodes until one has a model for the incumbents, or effort or room runs out."""
    status, room = report[0], len(stack.states) - 2 * len(drops.order)
    status.found = False
    while 0 < status.height <= room and status.effort > 0 and not status.found:
        pop(node, work.coefficients, stack, status)
        status.effort -= 30 * len(data.x)
        plan = _plan(data, work, node, cutoffs, status)
        status.nodes += plan != _DEAD
        if plan == _HALVE:
            _halve(work, node, stack, status)
        if plan == _FIT and _fit(data, work, node, cutoffs, stack, status):
            branch(data, work, drops, node, cutoffs, stack, status)


@step
def _assemble(data: Data, work: Work, state: np.ndarray, with_free: float) -> tuple[int, int]:
    """Take the fixed terms, and the free ones too unless `with_free` is 0. Returns count, rank."""
    count, rank = 0, begin(data, work)
    for term in range(len(state)):
        if state[term] == IN or (with_free and state[term] == FREE):
            count, rank = count + 1, include(data, work, rank, term)
    return count, rank


@step
def _plan(data: Data, work: Work, node: CurrentNode, cutoffs: Cutoffs, status: Any) -> int:
    """Apply the rules and the limits to a node, and say what to do with what is left."""
    state = node.state
    if follow_implications(view(state), cutoffs.implications) < 0:
        return _DEAD
    for term in range(len(state)):
        state[term] = np.sign(state[term])
    fixed, rank = _assemble(data, work, state, 0.0)
    size = fixed if cutoffs.by_size else rank
    low, high = alive(node.bounds, 0.0, size, len(cutoffs.limits) - 1, cutoffs)
    if low > high or fixed > cutoffs.most:
        return _DEAD
    status.least_size, status.low, status.high = size, low, high

    free, width = 0, rank
    for term in range(len(state)):
        if state[term] != FREE:
            continue
        added = data.starts[term + 1] - data.starts[term]
        if cutoffs.by_size:
            too_large = size == high
        else:
            too_large = size + added > high and include(data, work, rank, term) > high
        status.effort -= (
            0 if data.plain or size + added <= high else 8 * data.triangle.shape[1] * rank
        )
        if too_large or fixed == cutoffs.most:
            state[term] = OUT
        else:
            free, width = free + 1, width + added
    if fixed + free < cutoffs.fewest or (fixed + free if cutoffs.by_size else width) < low:
        return _DEAD
    room = min(high - size, cutoffs.most - fixed)
    return _HALVE if free and (width >= len(data.y) or _few(free, room, rank, width)) else _FIT


@step
def _few(free: int, room: int, rank: int, width: int) -> bool:
    """Whether fitting every small model costs less than bounding them by the large one."""
    effort = (rank + room + 6.0) ** 2
    for k in range(min(room, free)):
        effort *= max((free - k) / (k + 1), 2.0)
    return effort < (width + 6.0) ** 2


@step
def _halve(work: Work, node: CurrentNode, stack: NodeStack, status: Any) -> None:
    """Branch on one term, with no fit."""
    term = 0
    while node.state[term] != FREE:
        term += 1
    for state in (OUT, IN):
        stack.states[push(node, work.coefficients, stack, status), term] = state


@inlined
def _fit(
    data: Data, work: Work, node: CurrentNode, cutoffs: Cutoffs, stack: NodeStack, status: Any
) -> bool:
    """Fit the node's largest model as far as matters, and say whether to branch on it."""
    count, rank = _assemble(data, work, node.state, 1.0)
    size = count if cutoffs.by_size else rank
    effort = len(data.y) * (rank + 6) ** 2
    status.effort -= 2 * effort
    low, high, cutoff = status.low, min(status.high, size), -1.0
    for other in range(low, high + 1):
        cutoff = max(cutoff, cutoffs.limits[other])
    own = cutoffs.limits[size] if size == high and cutoffs.fewest <= count <= cutoffs.most else -1.0

    deviance = start(data, work, rank, cutoffs.null_deviance)
    aims = cutoff, own, cutoffs.gap
    deviance, lower, end = descend(data, work, rank, deviance, aims, _LONGEST_FIT // effort)
    if end == PAUSED:
        push(node, work.coefficients, stack, status)
        status.effort = 0
        return False
    status.full_size, status.rank, status.deviance, status.lower = size, rank, deviance, lower
    status.converged, status.found = end == CONVERGED, lower <= own
    for other in range(len(cutoffs.limits)):
        # Never quite zero, so that perfect fits of one size are not all visited for their ties.
        least = max(node.bounds[other], lower, 1e-300)
        node.bounds[other] = least if low <= other <= high else np.inf
    status.low, status.high = alive(node.bounds, 0.0, low, high, cutoffs)
    return status.low <= status.high
