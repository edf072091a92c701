"""The search tree of a generalised linear model. A node fits the model with all its free terms."""

from typing import Any

import numpy as np

from varsel.compiled import inlined, kernel
from varsel.model.glm.algebra import Observations, Work
from varsel.model.glm.newton import CONVERGED, PAUSED, descend, start
from varsel.model.glm.problem import GeneralisedProblem
from varsel.search.exact.likelihood.base import NewtonTree
from varsel.search.exact.likelihood.children import Drops, branch_node
from varsel.search.exact.likelihood.nodes import (
    DEAD,
    FIT,
    HALVE,
    CurrentNode,
    Cutoffs,
    NodeStack,
    gather,
    halve,
    plan,
    pop,
    push,
    record_fit,
    wanted,
)
from varsel.search.exact.rules import OUT
from varsel.search.exact.tree import Task

_LONGEST_FIT = 10**9  # multiplications, after which a fit pauses so that the clock can be read


class LikelihoodTree(NewtonTree):
    problem: GeneralisedProblem

    def visit(self, cutoffs: Cutoffs, stack: NodeStack, report: np.ndarray) -> np.ndarray:
        work, drops, node = self.memory
        depth_first(self.problem.data, work, drops, node, cutoffs, stack, report)
        return node.state

    def allocate(self) -> tuple[Work, Drops, CurrentNode]:
        data, terms = self.problem.data, len(self.problem.terms)
        work = Work.of(data, len(data.x))
        node = CurrentNode(np.zeros(terms), np.zeros(max(terms, len(data.x)) + 1))
        return work, Drops.of(work, terms), node

    def start(self, task: Task) -> np.ndarray:
        known = None if (task.state == OUT).any() else self.problem.yardstick
        return (known or self.problem.null).coefficients

    @property
    def null_deviance(self) -> float:
        return self.problem.null.deviance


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
            branch_node(data, work, drops, node, cutoffs, stack, status)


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
    effort = len(data.y) * (rank + 6) ** 2
    status.effort -= 2 * effort
    cutoff, own = wanted(count, rank, cutoffs, status)

    deviance = start(data, work, rank, cutoffs.null_deviance)
    aims = cutoff, own, cutoffs.gap
    deviance, lower, end = descend(data, work, rank, deviance, aims, _LONGEST_FIT // effort)
    if end == PAUSED:
        push(node, work.coefficients, stack, status)
        status.effort = 0
        return False
    return record_fit(deviance, lower, end == CONVERGED, own, node, cutoffs, status)
