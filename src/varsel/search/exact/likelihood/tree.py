"""The search tree of a generalised linear model. A node fits the model with all its free terms."""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from varsel.compiled import inlined, kernel
from varsel.model.glm.algebra import Observations, Work
from varsel.model.glm.newton import CONVERGED, PAUSED, descend, start
from varsel.model.glm.problem import GeneralisedProblem
from varsel.search.exact.incumbents import Incumbents
from varsel.search.exact.likelihood.children import Drops, branch_node
from varsel.search.exact.likelihood.nodes import (
    DEAD,
    FIT,
    HALVE,
    STATUS,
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
from varsel.search.exact.rules import FREE, IN, OUT, Rules
from varsel.search.exact.tree import TOO_MANY, Branch, Task
from varsel.search.outcome import Scored

EFFORT = 6e7
"""Multiplications, roughly, in one advance."""

_LONGEST_FIT = 10**9  # multiplications, after which a fit pauses so that the clock can be read
_MOST_ENUMERATED = 1e10  # models; days of work


@dataclass(frozen=True, eq=False)
class OpenNodes(Branch):
    """Open nodes, with the next one last."""

    nodes: NodeStack

    def split(self) -> Sequence[Self]:
        if len(self.nodes.states) < 2:
            return [self]
        return [type(self)(NodeStack(*(rows[half::2] for rows in self.nodes))) for half in range(2)]

    def tasks(self) -> Sequence[Task]:
        return [Task(*row) for row in zip(*self.nodes, strict=True)]


class LikelihoodTree:
    """A task's hint is the coefficients from which its fit starts."""

    def __init__(self, problem: GeneralisedProblem, rules: Rules) -> None:
        self.problem, self.rules = problem, rules
        self._local = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem, self.rules)

    def advance(
        self, branch: OpenNodes | Task, incumbents: Incumbents
    ) -> tuple[Sequence[Branch], int]:
        report = np.zeros(1, STATUS)
        status = report[0]
        status["effort"] = EFFORT
        if isinstance(branch, OpenNodes):
            nodes = branch.nodes
        elif branch.hint is None and self._hopeless(branch, incumbents):
            return [replace(branch, hopeless=TOO_MANY)], 1
        else:
            status["guess"] = branch.hint is None
            hint = self._start(branch) if branch.hint is None else branch.hint
            nodes = NodeStack(branch.state[None], branch.bounds[None], hint[None])
        data, work, drops, node = self._memory()
        height = status["height"] = len(nodes.states)
        room = height + 3 * len(drops.order)
        stack = NodeStack(*(np.resize(rows, (room, rows.shape[1])) for rows in nodes))
        rules, baseline, remaining = self.rules, incumbents.problem.baseline, list[Branch]()
        sizes = incumbents.limits, bool(incumbents.by_size), int(rules.fewest), int(rules.most)
        scales = self.problem.null.deviance, baseline.test_scale or 1.0
        cutoffs = Cutoffs(*sizes, rules.implications, *scales)
        while True:
            depth_first(data, work, drops, node, cutoffs, stack, report)
            if not status["found"]:
                break
            remaining += self._found(node.state, status, incumbents)
            status["effort"] -= 1e6
        if height := status["height"]:
            remaining.append(OpenNodes(NodeStack(*(rows[:height].copy() for rows in stack))))
        return remaining, int(status["nodes"])

    def shortcuts(self, incumbents: Incumbents) -> Iterator[Task]:
        return iter(())

    def offer(self, model: Scored, incumbents: Incumbents) -> None:
        incumbents.offer(model)

    def _found(self, state: np.ndarray, status: Any, incumbents: Incumbents) -> list[Task]:
        """Offer the model that the kernel found. One that did not converge stays open."""
        subset, rank = tuple(np.flatnonzero(state != OUT).tolist()), int(status["rank"])
        self.offer(Scored(subset, float(status["deviance"]), rank), incumbents)
        if status["converged"]:
            return []
        bounds = np.full(len(incumbents.limits), np.inf)
        bounds[len(subset) if incumbents.by_size else rank] = status["lower"]
        return [
            Task(np.where(state == OUT, OUT, IN).astype(np.int8), bounds, hopeless="unreliable fit")
        ]

    def _start(self, task: Task) -> np.ndarray:
        known = None if (task.state == OUT).any() else self.problem.yardstick
        return (known or self.problem.null).coefficients

    def _hopeless(self, task: Task, incumbents: Incumbents) -> bool:
        """Whether there are too many models to enumerate, and too few rows for a bound."""
        free, fixed = int(np.sum(task.state == FREE)), np.flatnonzero(task.state == IN)
        if not (free and incumbents.problem.baseline.wide):
            return False
        largest = np.flatnonzero(task.bounds <= incumbents.limits).max(initial=0)
        room = min(self.rules.most, int(largest)) - len(fixed)
        return math.comb(free, max(min(room, free // 2), 0)) > _MOST_ENUMERATED

    def _memory(self) -> tuple[Observations, Work, Drops, CurrentNode]:
        """The arrays that this thread works in."""
        if "memory" not in vars(self._local):
            data, terms = self.problem.data, len(self.problem.terms)
            work = Work.of(data, len(data.x))
            node = CurrentNode(np.zeros(terms), np.zeros(max(terms, len(data.x)) + 1))
            self._local.memory = data, work, Drops.of(work, terms), node
        return self._local.memory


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
