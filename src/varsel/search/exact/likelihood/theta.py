"""The search tree of a negative binomial in which each model has its own theta."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from varsel.model.glm.theta import FreeThetaProblem, Knot
from varsel.search.exact.incumbents import Incumbents
from varsel.search.exact.likelihood.tree import LikelihoodTree
from varsel.search.exact.rules import Rules
from varsel.search.exact.tree import Branch, Task
from varsel.search.outcome import Scored
from varsel.terms import Subset


@dataclass(frozen=True, eq=False)
class _AtKnot(Branch):
    """A branch of the tree of one knot."""

    knot: Knot
    branch: Branch

    def split(self) -> Sequence[Branch]:
        return [_AtKnot(self.knot, part) for part in self.branch.split()]

    def tasks(self) -> Sequence[Task]:
        return [replace(task, hint=(self.knot, task.hint)) for task in self.branch.tasks()]


class _KnotTree(LikelihoodTree):
    """Its deviances are only bounds, so each find is refitted with its own theta."""

    seen: set[Subset]

    def offer(self, model: Scored, incumbents: Incumbents) -> None:
        if model.subset not in self.seen:
            incumbents.consider(model.subset)
            self.seen.add(model.subset)


class FreeThetaTree:
    """A tree at a fixed theta for each knot. A model that can win is found in at least one."""

    def __init__(self, problem: FreeThetaProblem, rules: Rules) -> None:
        self.problem, self.rules = problem, rules
        self._trees: dict[Knot, _KnotTree] = {}
        self._local = threading.local()  # The knots can share each thread's arrays.
        self._seen: set[Subset] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem, self.rules)

    def shortcuts(self, incumbents: Incumbents) -> Iterator[Task]:
        return iter(())

    def advance(self, branch: _AtKnot | Task, incumbents: Incumbents) -> tuple[list[Branch], int]:
        if isinstance(branch, Task):
            if branch.hint is None:
                return self._at_each_knot(branch, incumbents), 1
            branch = _AtKnot(branch.hint[0], replace(branch, hint=branch.hint[1]))
        remaining, nodes = branch.branch.advance(self._tree(branch.knot), incumbents)
        parts = (_AtKnot(branch.knot, part) for part in remaining)
        return [part.tasks()[0] if part.branch.hopeless else part for part in parts], nodes

    def _tree(self, knot: Knot) -> _KnotTree:
        if (tree := self._trees.get(knot)) is None:
            tree = _KnotTree(self.problem.at(*knot), self.rules)
            tree.seen, tree.local, self._trees[knot] = self._seen, self._local, tree
        return tree

    def _at_each_knot(self, task: Task, incumbents: Incumbents) -> list[Branch]:
        """The knots are closest around the thetas of the models that are likely to win."""
        problem = self.problem
        if not incumbents.leaders():
            # One step at the full model's theta gives a first incumbent, and proves nothing.
            theta = problem.data.theta
            self._tree(Knot(theta, problem.floor(theta))).advance(task, incumbents)
        best = incumbents.best()
        subsets = [best.subset] if best else []
        if incumbents.by_size or not best:
            subsets += [(), problem.everything or ()]
        models = sorted(map(problem.profile, subsets), key=lambda model: model.theta)
        knots = problem.knots(models[0], models[-1])
        knots.sort(key=lambda knot: -abs(np.log(knot.theta / models[-1].theta)))
        return [_AtKnot(k, replace(task, bounds=np.maximum(task.bounds, k.floor))) for k in knots]
