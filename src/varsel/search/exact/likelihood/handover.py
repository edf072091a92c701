"""A subtree that the Gaussian tree searches, on a quadratic that lies below the deviance.

Whatever the quadratic cannot rule out comes back as a single model for the likelihood tree to fit.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from varsel.criteria import resolve
from varsel.linalg import Triangle
from varsel.model.linear import LinearProblem
from varsel.search.exact.driver import Run
from varsel.search.exact.gaussian import GaussianTree
from varsel.search.exact.incumbents import CLOSED, Incumbents
from varsel.search.exact.likelihood.base import OpenNodes
from varsel.search.exact.likelihood.nodes import NodeStack
from varsel.search.exact.rules import FREE, IN, OUT, Rules
from varsel.search.exact.tree import Branch, Task, Tree
from varsel.search.outcome import Scored
from varsel.terms import Subset

MOST_FINDS = 600
"""After so many, what is left goes back to the likelihood tree, for closer quadratics."""

_ROUGH_NODES = 10_000
_ROUGH_STEPS = 60  # of a millisecond or two each, though with dependent columns a step is one node


class _Finds(Incumbents):
    """It keeps no model, so the tree must report every one that is within the limits."""

    subsets: list[Subset]
    guide: Scored | None

    def best(self) -> Scored | None:
        """The tree takes only its order of branching from this."""
        return self.guide

    def consider(self, subset: Subset) -> bool:
        self.subsets.append(subset)
        return False


def _linear(triangle: Triangle, incumbents: Incumbents) -> tuple[LinearProblem, Rules]:
    """Under this convention a criterion is the RSS plus a penalty, as it is with a deviance."""
    terms, rules = incumbents.problem.terms, incumbents.rules
    linear = LinearProblem(terms=terms, triangle=triangle, convention="islr", variance=1.0)
    return linear, replace(rules, signs=0 * rules.signs, max_vif=None, max_p=None)


def favourite(triangle: Triangle, task: Task, incumbents: Incumbents) -> Scored | None:
    """The best model of a short search of a task, on a triangle whose RSS is like the deviance."""
    deviance = triangle.matrix[-1, -1] ** 2
    linear, rules = _linear(triangle, incumbents)
    alive = np.flatnonzero(task.bounds <= incumbents.limits)
    rank, step = max(alive[len(alive) // 2], 1) if len(alive) else 1, 1e-3 * deviance
    with np.errstate(all="ignore"):
        keys = incumbents.key(deviance + np.array([0, 0, step]), [rank - 1, rank, rank - 1])
        price = float(step * (keys[1] - keys[0]) / (keys[2] - keys[0]))
    criterion = resolve(price if 0 < price < np.inf else 0.0, linear.baseline)
    rough = Incumbents(linear, rules, criterion, by_size=False, top=1, within=None)
    whole = Task(task.state, np.where(task.bounds <= incumbents.limits, 0, np.inf))
    run = Run(GaussianTree(linear, rules), rough, [whole], _ROUGH_NODES)
    for _ in range(_ROUGH_STEPS):
        if run.active:
            run.work(until=-np.inf)
    return rough.best()


class Handover:
    """No model of the task that can win has a deviance below its RSS plus `constant`.

    `lost` is how much lower each model's size is on the triangle. `fit` takes design columns, and
    gives a hint for the likelihood tree, the RSS and the rank.
    """

    def __init__(
        self,
        task: Task,
        triangle: Triangle,
        constant: float,
        lost: int,
        fit: Callable[[np.ndarray], tuple[np.ndarray, float, int]],
        incumbents: Incumbents,
    ) -> None:
        self.task, self.constant, self.lost, self.fit = task, constant, lost, fit
        linear, rules = _linear(triangle, incumbents)
        self.terms, self.tree, self.finds = linear.terms, GaussianTree(linear, rules), 0
        criterion = resolve(2.0, linear.baseline)
        self._rough = _Finds(
            linear, rules, criterion, by_size=incumbents.by_size, top=2, within=None
        )

    def start(self) -> Branch:
        return _Handed(self, Task(self.task.state, np.zeros(len(self.task.bounds))))

    def advance(self, branch: Branch, incumbents: Incumbents) -> tuple[list[Branch], int]:
        rough, limits = copy.copy(self._rough), incumbents.limits
        allowed = np.where(self.task.bounds <= limits, limits - self.constant, CLOSED)
        rough.limits, rough.subsets = np.append(allowed[self.lost :], [CLOSED] * self.lost), []
        rough.guide = incumbents.best()
        parts, nodes = branch.advance(self.tree, rough)
        remaining: list[Branch] = [_Handed(self, part) for part in parts]
        self.finds += len(rough.subsets)
        if self.finds > MOST_FINDS or any(part.hopeless for part in parts):
            tasks = [task for part in remaining for task in part.tasks()]
            if all((task.state != self.task.state).any() for task in tasks):
                remaining = [*tasks]
            elif any(part.hopeless for part in parts):
                remaining = [replace(task, hopeless=parts[0].hopeless) for task in tasks]
        if rough.subsets:
            remaining.append(self._singles(rough.subsets, incumbents))
        return remaining, nodes

    def restored(self, task: Task) -> Task:
        """A task of the Gaussian tree, as one of the likelihood tree."""
        bounds = np.append([np.inf] * self.lost, task.bounds + self.constant)[: len(task.bounds)]
        hint = self.fit(np.flatnonzero(task.state[self.terms.owner] != OUT))[0]
        return Task(task.state, np.maximum(bounds, self.task.bounds), hint)

    def _singles(self, subsets: list[Subset], incumbents: Incumbents) -> OpenNodes:
        """A node for each of these models, with the most promising one next."""
        states = np.full((len(subsets), len(self.terms)), OUT, np.int8)
        bounds, hints = np.full((len(subsets), len(incumbents.limits)), np.inf), []
        for row, subset in enumerate(subsets):
            hint, rss, rank = self.fit(self.terms.columns(subset))
            size = len(subset) if incumbents.by_size else rank + self.lost
            states[row, list(subset)], bounds[row, size] = IN, rss + self.constant
            hints.append(hint)
        order = np.argsort((incumbents.limits - bounds).max(axis=1))
        return OpenNodes(NodeStack(states[order], bounds[order], np.array(hints)[order]))


@dataclass(frozen=True, eq=False)
class _Handed(Branch):
    handover: Handover
    branch: Branch

    def advance(self, tree: Tree, incumbents: Incumbents) -> tuple[Sequence[Branch], int]:
        return self.handover.advance(self.branch, incumbents)

    def split(self) -> Sequence[Branch]:
        return [_Handed(self.handover, part) for part in self.branch.split()]

    def tasks(self) -> Sequence[Task]:
        return [self.handover.restored(task) for task in self.branch.tasks()]


def lost_rank(
    triangle: Triangle, state: np.ndarray, incumbents: Incumbents
) -> tuple[int, list[int]]:
    """The size that fixed terms lose on a triangle of fewer rows, and free terms that lose more."""
    own, owner = incumbents.problem.triangle, incumbents.problem.terms.owner
    fixed, free = (np.flatnonzero(state[owner] == wanted) for wanted in (IN, FREE))
    columns = np.concatenate([fixed, free])
    missing = columns[np.setxor1d(own.solve(columns).kept, triangle.solve(columns).kept)]
    culprits = [term for term in owner[missing].tolist() if state[term] == FREE]
    return 0 if incumbents.by_size else own.score(fixed)[1] - triangle.score(fixed)[1], culprits
