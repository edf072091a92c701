"""The search tree of a Cox, ordinal or multinomial model."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from varsel.model.logits.problem import LogitProblem
from varsel.model.logits.solver import Solver
from varsel.search.exact.incumbents import Incumbents
from varsel.search.exact.likelihood.base import NewtonTree
from varsel.search.exact.likelihood.handover import Handover
from varsel.search.exact.likelihood.nodes import CurrentNode, Cutoffs, NodeStack
from varsel.search.exact.logits.depth_first import FreeTerms, depth_first
from varsel.search.exact.logits.quadratic import minorant
from varsel.search.exact.rules import FREE
from varsel.search.exact.tree import Branch, Task

LEAST_HANDED = 6e7
"""The multiplications, roughly, that a subtree must promise to be worth a quadratic."""


class LogitTree(NewtonTree):
    problem: LogitProblem
    _too_wide = np.inf
    """The least breadth of a node for which no quadratic was found."""

    def visit(self, cutoffs: Cutoffs, stack: NodeStack, report: np.ndarray) -> np.ndarray:
        (solver, free, node, _), data = self.memory, self.problem.data
        # The Gaussian tree has one coefficient to a column.
        gate = float(LEAST_HANDED) if data.predictors == 1 else np.inf
        depth_first(data, solver.work, free, node, cutoffs, stack, report, gate)
        return node.state

    def allocate(self) -> tuple[Solver, FreeTerms, CurrentNode, list[Solver]]:
        problem, terms = self.problem, len(self.problem.terms)
        solver = problem.solver(min(columns := len(problem.terms.spare), problem.n))
        node = CurrentNode(np.zeros(terms), np.zeros(max(terms, columns + 1) + 1))
        return solver, FreeTerms.of(solver.work, terms, solver.origin), node, []

    def start(self, task: Task) -> np.ndarray:
        return self.problem.null.coefficients

    def hand_over(self, status: Any, incumbents: Incumbents) -> Sequence[Branch] | None:
        solver, _, node, spare = self.memory
        if not (breadth := self._breadth(solver, node.state, int(status["rank"]))) < self._too_wide:
            return None
        if not spare:  # The kernel needs its own fit again if no quadratic is found.
            spare.append(self.problem.solver(len(solver.work.packed)))
        bounds = node.bounds[: len(incumbents.limits)].copy()
        task = Task(node.state.astype(np.int8), bounds, solver.work.coefficients.copy())
        below = minorant(self.problem, spare[0], task.state, task.hint, float(status["lower"]))
        if below is None:
            self._too_wide = breadth
            return None
        return [Handover(task, below.triangle, below.constant, 0, below.fit, incumbents).start()]

    def _breadth(self, solver: Solver, state: np.ndarray, rank: int) -> float:
        """The free columns times Wald's statistic for them all, with which the rows' moves grow."""
        work, cuts, first = solver.work, solver.data.cuts, int(self.problem.triangle.intercept)
        owners = self.problem.terms.owner[work.span.columns[first:rank]]
        free = cuts + first + np.flatnonzero(state[owners] == FREE)
        root, slopes = work.root[: cuts + rank, free], work.position[free]
        with suppress(np.linalg.LinAlgError):
            return len(free) * float(slopes @ np.linalg.solve(root.T @ root, slopes))
        return np.inf
