"""The search tree of a generalised linear model."""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from varsel.criteria import resolve
from varsel.model.glm.algebra import Observations, Work
from varsel.model.glm.losses import evaluate, information
from varsel.model.glm.problem import GeneralisedProblem
from varsel.model.linear import LinearProblem
from varsel.sample import Sample
from varsel.search.exact.driver import Run
from varsel.search.exact.gaussian import GaussianTree
from varsel.search.exact.incumbents import Incumbents
from varsel.search.exact.likelihood.children import Drops
from varsel.search.exact.likelihood.depth_first import depth_first
from varsel.search.exact.likelihood.nodes import STATUS, CurrentNode, Cutoffs, NodeStack
from varsel.search.exact.rules import Rules
from varsel.search.exact.tree import FREE, IN, OUT, Branch, Task
from varsel.search.outcome import Scored
from varsel.terms import Subset

EFFORT = 6e7
"""Multiplications, roughly, in one advance."""

_ROUGH_NODES, _RUNNERS_UP = 2_000, 3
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
        nothing = NodeStack(np.zeros((0, 0), np.int8), np.zeros((0, 0)), np.zeros((0, 0)))
        # Loads the kernel, so that no time limit pays for that.
        depth_first(
            *self._memory(), self._cutoffs(np.zeros(0), False), nothing, np.zeros(1, STATUS)
        )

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
            return [replace(branch, hopeless="too many models")], 1
        else:
            status["guess"] = branch.hint is None
            hint = self._start(branch) if branch.hint is None else branch.hint
            nodes = NodeStack(branch.state[None], branch.bounds[None], hint[None])
        data, work, drops, node = self._memory()
        height = status["height"] = len(nodes.states)
        stack = NodeStack(*(_with_room(rows, height + 3 * len(drops.order)) for rows in nodes))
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
        """Single models that the quadratic approximation of the likelihood favours.

        It is expanded around the best model so far, until that stays the same.
        """
        seen: set[Subset] = set()
        centres: set[Subset] = set()
        while (centre := _best(incumbents)) not in centres:
            centres.add(centre)
            for subset in _leaders(_around(self.problem, centre), incumbents, len(centre)):
                if subset not in seen:
                    seen.add(subset)
                    state = np.full(len(self.problem.terms), OUT, np.int8)
                    state[list(subset)] = IN
                    yield Task(state, np.zeros(len(incumbents.limits)))

    def _start(self, task: Task) -> np.ndarray:
        whole = not self.problem.baseline.wide and not (task.state == OUT).any()
        return (self.problem.full if whole else self.problem.null).coefficients

    def _hopeless(self, task: Task, incumbents: Incumbents) -> bool:
        """Whether there are too many models to enumerate, and too few rows for a bound."""
        free, fixed = int(np.sum(task.state == FREE)), np.flatnonzero(task.state == IN)
        if not (free and self.problem.baseline.wide):
            return False
        incumbents.consider(self.problem.terms.with_parents(fixed.tolist()))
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
        if not hasattr(self._local, "memory"):
            data, terms = self.problem.data, len(self.problem.terms)
            work = Work.of(data, len(data.x))
            node = CurrentNode(np.zeros(terms), np.zeros(max(terms, len(data.x)) + 1))
            self._local.memory = data, work, Drops.of(work, terms), node
        return self._local.memory


def _with_room(rows: np.ndarray, height: int) -> np.ndarray:
    roomy = np.empty((height, rows.shape[1]), rows.dtype)
    roomy[: len(rows)] = rows
    return roomy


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


def _best(incumbents: Incumbents) -> Subset:
    best = incumbents.best()
    return incumbents.problem.forced if best is None else best.subset


def _around(problem: GeneralisedProblem, subset: Subset) -> LinearProblem:
    """The weighted least squares of one scoring step from this model's fit."""
    data, family, eta = problem.data, problem.family, problem.solve(subset).eta
    weights = information(family, eta)
    weights = np.maximum(weights, 1e-3 * weights.mean())  # or one badly fitted row would rule
    response = eta - data.offset - evaluate(family, eta, data.y)[1] / weights
    sample = Sample(problem.sample.x, response, weights * data.weights, intercept=data.intercept)
    # This convention makes a penalised criterion the RSS plus the penalty, as with a deviance.
    return LinearProblem.of(
        sample, problem.terms, forced=problem.forced, convention="islr", variance=1.0
    )


def _leaders(linear: LinearProblem, incumbents: Incumbents, size: int) -> Iterator[Subset]:
    """The best models after each of some short searches, at the penalty of models of this size."""
    rules = replace(incumbents.rules, max_p=None, max_vif=None)
    rank = min(size + 1, len(incumbents.shift) - 1)
    penalty = (incumbents.shift[rank] - incumbents.shift[rank - 1]) / incumbents.scale[rank]
    criterion = resolve(max(float(penalty), 0.0), linear.baseline)
    top = 1 if incumbents.by_size else _RUNNERS_UP
    rough = Incumbents(linear, rules, criterion, by_size=incumbents.by_size, top=top, within=None)
    tree = GaussianTree(linear, rules)
    for task in tree.shortcuts(rough):
        Run(tree, rough, [task], _ROUGH_NODES).work(np.inf)
        yield from (model.subset for model in rough.models())
