"""Depth-first branch and bound. A node fits the model with all of its free terms."""

from typing import Any

import numpy as np

from varsel.compiled import inlined, kernel
from varsel.model.glm.algebra import Observations, Work
from varsel.model.glm.newton import CONVERGED, PAUSED, descend, start
from varsel.search.exact.likelihood.children import Drops, branch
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
    push,
)

_LONGEST_FIT = 10**9
"""Multiplications, roughly, after which a fit pauses so that the driver can look at the clock."""


@kernel
def depth_first(
    data: Observations,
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
        action = plan(work.span, node, cutoffs, status)
        status.nodes += action != DEAD
        if action == HALVE:
            halve(work.coefficients, node, stack, status)
        if action == FIT and _fit(data, work, node, cutoffs, stack, status):
            branch(data, work, drops, node, cutoffs, stack, status)


@inlined
def _fit(
    data: Observations,
    work: Work,
    node: CurrentNode,
    cutoffs: Cutoffs,
    stack: NodeStack,
    status: Any,
) -> bool:
    """Fit the node's largest model as far as matters, and say whether to branch on it."""
    count, rank = gather(work.span, node.state, 1.0)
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
