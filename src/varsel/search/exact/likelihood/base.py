"""What the trees share whose nodes are fitted by Newton's method in a compiled kernel."""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from varsel.model.problem import Problem
from varsel.search.exact.incumbents import Incumbents
from varsel.search.exact.likelihood.nodes import (
    STATUS,
    Cutoffs,
    NodeStack,
)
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


class NewtonTree(ABC):
    """A task's hint is the coefficients from which its fit starts."""

    def __init__(self, problem: Problem, rules: Rules) -> None:
        self.problem, self.rules = problem, rules
        self.local = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem, self.rules)

    @abstractmethod
    def visit(self, cutoffs: Cutoffs, stack: NodeStack, report: np.ndarray) -> np.ndarray:
        """Run the kernel in `memory`, and return the state of the node at which it stopped."""

    @abstractmethod
    def allocate(self) -> Any:
        """The arrays that one thread works in."""

    @abstractmethod
    def start(self, task: Task) -> np.ndarray:
        """The coefficients from which to fit a task that has no hint."""

    @property
    def null_deviance(self) -> float:
        """A fit starts afresh if its hint is worse than this."""
        return self.problem.baseline.null_deviance

    @property
    def memory(self) -> Any:
        if "memory" not in vars(self.local):
            self.local.memory = self.allocate()
        return self.local.memory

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
            hint = self.start(branch) if branch.hint is None else branch.hint
            nodes = NodeStack(branch.state[None], branch.bounds[None], hint[None])
        height = status["height"] = len(nodes.states)
        room = height + 3 * (min(len(self.problem.terms), self.problem.n + 5) + 8)
        stack = NodeStack(*(np.resize(rows, (room, rows.shape[1])) for rows in nodes))
        rules, baseline, remaining = self.rules, incumbents.problem.baseline, list[Branch]()
        sizes = incumbents.limits, bool(incumbents.by_size), int(rules.fewest), int(rules.most)
        scales = self.null_deviance, baseline.test_scale or 1.0
        cutoffs = Cutoffs(*sizes, rules.implications, *scales)
        handed: Sequence[Branch] | None = None
        while handed is None:
            state = self.visit(cutoffs, stack, report)
            if status["found"]:
                remaining += self._found(state, status, incumbents)
                status["effort"] -= 1e6
            if status["handed"]:
                handed = self.hand_over(status, incumbents)
            elif not status["found"]:
                handed = ()
        if height := status["height"]:
            remaining.append(OpenNodes(NodeStack(*(rows[:height].copy() for rows in stack))))
        return [*remaining, *handed], int(status["nodes"])

    def hand_over(self, status: Any, incumbents: Incumbents) -> Sequence[Branch] | None:
        """What takes the place of the node in hand, or None if the kernel should branch on it."""
        return None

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

    def _hopeless(self, task: Task, incumbents: Incumbents) -> bool:
        """Whether there are too many models to enumerate, and too few rows for a bound."""
        free, fixed = int(np.sum(task.state == FREE)), np.flatnonzero(task.state == IN)
        if not (free and incumbents.problem.baseline.wide):
            return False
        largest = np.flatnonzero(task.bounds <= incumbents.limits).max(initial=0)
        room = min(self.rules.most, int(largest)) - len(fixed)
        return math.comb(free, max(min(room, free // 2), 0)) > _MOST_ENUMERATED
