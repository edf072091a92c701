"""The search tree of a generalised linear model. A node fits the model with all its free terms."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from varsel.compiled import inlined, kernel, step
from varsel.compiled.lanes import every, summed
from varsel.model.glm.algebra import Observations, Work
from varsel.model.glm.losses import CURVATURE, DOWN, ETA, UP
from varsel.model.glm.newton import CONVERGED, PAUSED, descend, start
from varsel.model.glm.problem import GeneralisedProblem
from varsel.search.exact.incumbents import Incumbents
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
from varsel.search.exact.likelihood.quadratic import FittedNode
from varsel.search.exact.tree import Branch, Task

_LONGEST_FIT = 10**9  # multiplications, after which a fit pauses so that the clock can be read

LEAST_HANDED = 4e6
"""The rows × columns² of the smallest node that is worth handing to the Gaussian tree."""

_FEWEST_FREE = 6


class LikelihoodTree(NewtonTree):
    problem: GeneralisedProblem
    _most_fading = 1.0

    def visit(self, cutoffs: Cutoffs, stack: NodeStack, report: np.ndarray) -> np.ndarray:
        work, drops, node = self.memory
        gate = float(LEAST_HANDED), self._most_fading
        depth_first(self.problem.data, work, drops, node, cutoffs, stack, report, gate)
        return node.state

    def allocate(self) -> tuple[Work, Drops, CurrentNode]:
        data, terms = self.problem.data, len(self.problem.terms)
        work = Work.of(data, len(data.x))
        node = CurrentNode(np.zeros(terms), np.zeros(max(terms, len(data.x)) + 1))
        return work, Drops.of(work, terms), node

    def start(self, task: Task) -> np.ndarray:
        return (self.problem.yardstick or self.problem.null).coefficients

    @property
    def null_deviance(self) -> float:
        return self.problem.null.deviance

    def hand_over(self, status: Any, incumbents: Incumbents) -> Sequence[Branch] | None:
        problem, (work, _, node), rank = self.problem, self.memory, int(status["rank"])
        bounds = node.bounds[: len(incumbents.limits)].copy()
        task = Task(node.state.astype(np.int8), bounds, work.coefficients.copy())
        columns = work.span.columns[:rank]
        root = np.zeros((rank, len(problem.data.x)))
        root[:, columns] = np.tril(work.root[:rank, :rank])
        fit = work.point[ETA, : problem.n], status["deviance"], columns, root, status["fading"]
        fitted = FittedNode(problem, incumbents, task, *fit)
        favoured, first = fitted.favourite(), bool(status["guess"])
        status["guess"] &= favoured is None or not incumbents.leaders()
        if first and favoured and fitted.clear_cut(favoured[0]):
            self._most_fading = 0.0  # A few nodes will cost less than the quadratics would.
            return None
        parts = fitted.handed_over(favoured, self._most_fading)
        if parts is None and not first:
            self._most_fading *= 0.8  # The typical row misleads on this data, so try less often.
        return parts


@kernel
def depth_first(
    data: Observations,
    work: Work,
    drops: Drops,
    node: CurrentNode,
    cutoffs: Cutoffs,
    stack: NodeStack,
    report: np.ndarray,
    gate: tuple[float, float],
) -> None:
    """Visit nodes until one has a model for the incumbents, or effort or room runs out.

    It also returns with a node that might be handed over, and branches on it if it is called again.
    """
    status, room = report[0], len(stack.states) - 2 * len(drops.order)
    status.found = False
    while status.handed or (0 < status.height <= room and status.effort > 0 and not status.found):
        if not status.handed:
            pop(node, work.coefficients, stack, status)
            status.effort -= 30 * len(data.x)
            action = plan(work.span, node, cutoffs, status)
            status.nodes += action != DEAD
            if action == HALVE:
                halve(work.coefficients, node, stack, status)
            if action != FIT or not _fit(data, work, node, cutoffs, stack, status):
                continue
            if _nearly_quadratic(work, cutoffs, status, gate):
                status.handed = True
                return
        status.handed = False
        branch_node(data, work, drops, node, cutoffs, stack, status)


@step
def _nearly_quadratic(work: Work, cutoffs: Cutoffs, status: Any, gate: tuple[float, float]) -> bool:
    """Whether a node is dear, and a typical row's curvature changes little within its limits."""
    least_work, most_fading = gate
    free = status.full_size - status.least_size
    if work.span.rows * status.rank**2 < least_work or free < _FEWEST_FREE:
        return False
    curvature, fading, limit = 0.0, 1e-300, 0.0
    for i in every(work.span.rows):
        own, rate = work.point[CURVATURE, i], max(work.point[DOWN, i], work.point[UP, i])
        curvature, fading = curvature + summed(own), fading + summed(own * rate**2)
    for size in range(status.low, status.high + 1):
        limit = max(limit, cutoffs.limits[size])
    # A typical row's leverage is the rank over the total curvature.
    status.fading = status.rank * fading / curvature**2
    return status.guess or (limit - status.deviance) * status.fading < most_fading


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
