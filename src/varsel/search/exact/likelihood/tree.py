"""The search tree of a generalised linear model."""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from varsel.model.glm.algebra import Observations, Work
from varsel.model.glm.problem import GeneralisedProblem
from varsel.search.exact.incumbents import Incumbents
from varsel.search.exact.likelihood.children import Drops
from varsel.search.exact.likelihood.depth_first import depth_first
from varsel.search.exact.likelihood.nodes import STATUS, CurrentNode, Cutoffs, NodeStack
from varsel.search.exact.rules import FREE, IN, OUT, Rules
from varsel.search.exact.tree import TOO_MANY, Branch, Task
from varsel.search.outcome import Scored

EFFORT = 6e7
"""Multiplications, roughly, in one advance."""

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
        cutoffs, remaining = self._cutoffs(incumbents.limits, incumbents.by_size), list[Branch]()
        while True:
            depth_first(data, work, drops, node, cutoffs, stack, report)
            if not status["found"]:
                break
            remaining += _offer(node.state, status, incumbents)
            status["effort"] -= 1e6
        if height := status["height"]:
            remaining.append(OpenNodes(NodeStack(*(rows[:height].copy() for rows in stack))))
        return remaining, int(status["nodes"])

    def shortcuts(self, incumbents: Incumbents) -> Iterator[Task]:
        return iter(())

    def _start(self, task: Task) -> np.ndarray:
        whole = not self.problem.baseline.wide and not (task.state == OUT).any()
        return (self.problem.full if whole else self.problem.null).coefficients

    def _hopeless(self, task: Task, incumbents: Incumbents) -> bool:
        """Whether there are too many models to enumerate, and too few rows for a bound."""
        free, fixed = int(np.sum(task.state == FREE)), np.flatnonzero(task.state == IN)
        if not (free and self.problem.baseline.wide):
            return False
        largest = np.flatnonzero(task.bounds <= incumbents.limits).max(initial=0)
        room = min(self.rules.most, int(largest)) - len(fixed)
        return math.comb(free, max(min(room, free // 2), 0)) > _MOST_ENUMERATED

    def _cutoffs(self, limits: np.ndarray, by_size: bool) -> Cutoffs:
        rules, baseline = self.rules, self.problem.baseline
        counts = int(rules.fewest), int(rules.most)
        scales = baseline.null_deviance, baseline.dispersion
        return Cutoffs(limits, bool(by_size), *counts, rules.implications, *scales)

    def _memory(self) -> tuple[Observations, Work, Drops, CurrentNode]:
        """The arrays that this thread works in."""
        if "memory" not in vars(self._local):
            data, terms = self.problem.data, len(self.problem.terms)
            work = Work.of(data, len(data.x))
            node = CurrentNode(np.zeros(terms), np.zeros(max(terms, len(data.x)) + 1))
            self._local.memory = data, work, Drops.of(work, terms), node
        return self._local.memory


def _offer(state: np.ndarray, status: Any, incumbents: Incumbents) -> list[Task]:
    """Offer the model that the kernel found. One that did not converge stays open."""
    subset, rank = tuple(np.flatnonzero(state != OUT).tolist()), int(status["rank"])
    incumbents.offer(Scored(subset, float(status["deviance"]), rank))
    if status["converged"]:
        return []
    bounds = np.full(len(incumbents.limits), np.inf)
    bounds[len(subset) if incumbents.by_size else rank] = status["lower"]
    return [
        Task(np.where(state == OUT, OUT, IN).astype(np.int8), bounds, hopeless="unreliable fit")
    ]
