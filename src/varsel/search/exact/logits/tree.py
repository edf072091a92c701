"""The search tree of a Cox, ordinal or multinomial model."""

import numpy as np

from varsel.model.logits.arrays import Work
from varsel.model.logits.problem import LogitProblem
from varsel.search.exact.likelihood.base import NewtonTree
from varsel.search.exact.likelihood.nodes import CurrentNode, Cutoffs, NodeStack
from varsel.search.exact.logits.depth_first import FreeTerms, depth_first
from varsel.search.exact.tree import Task


class LogitTree(NewtonTree):
    problem: LogitProblem

    def visit(self, cutoffs: Cutoffs, stack: NodeStack, report: np.ndarray) -> np.ndarray:
        work, free, node = self.memory
        depth_first(self.problem.data, work, free, node, cutoffs, stack, report)
        return node.state

    def allocate(self) -> tuple[Work, FreeTerms, CurrentNode]:
        problem, terms, columns = (
            self.problem,
            len(self.problem.terms),
            len(self.problem.terms.spare),
        )
        work = Work.of(problem.data, problem.span, min(columns, problem.n))
        node = CurrentNode(np.zeros(terms), np.zeros(max(terms, columns + 1) + 1))
        return work, FreeTerms.of(work, terms, problem.null.coefficients), node

    def start(self, task: Task) -> np.ndarray:
        return self.problem.null.coefficients
