"""Bounds for a task whose free columns are dependent, or nearly so.

The directions that take part in a dependency are given to every model, at no cost to its size. What
is left of each term is well conditioned, so a descent can search it. No real model fits better than
its relaxed one or is smaller, so a term that the descent settles is settled, and a descent that
finds nothing ends the task.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from varsel.linalg import RANK_TOLERANCE, least_squares, qr_upper
from varsel.linalg.dense import corner, invert, norms, triangle_of
from varsel.search.exact.gaussian.descent import Descent
from varsel.search.exact.gaussian.root import Root
from varsel.search.exact.incumbents import CLOSED, Incumbents
from varsel.search.exact.rules import FREE, IN
from varsel.search.exact.tree import Branch, Task, Tree

_NEAR = 1e-5  # A column this close to the span of the others counts as dependent.
_CLEAR = 30  # how far above what rounding or chance explains a slope must be, to take part


def dependencies(root: Root) -> np.ndarray:
    """A column of weights for each combination of the free columns that nearly vanishes."""
    width = len(root.owner)
    kept = least_squares(root.upper, noise=_NEAR).kept
    rank, others = len(kept), np.flatnonzero(np.bincount(kept, minlength=width) == 0)
    upper = triangle_of(root.upper, np.concatenate([kept, others]))
    solver = invert(upper, rank)
    slopes = solver @ upper[:rank, rank:]
    misses = np.maximum(norms(upper[rank:, rank:]), 1e-13 * np.abs(slopes).max(axis=0, initial=1))
    weights = np.zeros((width, len(others)))
    weights[kept] = slopes * (np.abs(slopes) > _CLEAR * norms(solver.T)[:, None] * misses)
    weights[others, np.arange(len(others))] = -1
    return weights / norms(weights)


def longest(root: Root, weights: np.ndarray) -> list[int]:
    """The terms of the longest dependency, which costs the relaxation most, heaviest first."""
    chosen = weights[:, np.count_nonzero(weights, axis=0).argmax()]
    shares = np.bincount(root.owner, chosen**2)
    return np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)].tolist()


def relaxed(root: Root, weights: np.ndarray) -> Root:
    """The root of what each term has beyond the directions in these dependencies."""
    columns, shared = root.upper[:, :-1].copy(), np.count_nonzero(weights, axis=1) > 0
    widths = np.bincount(root.owner)
    for term in set(root.owner[shared & (widths[root.owner] > 1)].tolist()):
        own = root.owner == term
        turn, lengths, _ = np.linalg.svd(weights[own])
        columns[:, own] = columns[:, own] @ turn
        shared[own] = np.arange(len(turn)) < np.count_nonzero(lengths > 1e-8 * lengths[0])
    given = np.column_stack([columns[:, shared], root.upper[:, -1]])
    solution = least_squares(given, noise=RANK_TOLERANCE)
    rank = len(solution.kept)
    upper = qr_upper(np.column_stack([given[:, solution.kept], columns[:, ~shared], given[:, -1]]))
    condition = root.condition * (1 + float(np.linalg.norm(solution.root)))
    return root.of_columns(corner(upper, rank, len(upper)), root.owner[~shared], condition)


@dataclass(eq=False)
class Probe(Branch):
    """A descent through a task's relaxed models. Each time that it finds one, the task branches.

    Fixing a term that lies wholly in a dependency leaves the relaxed models as they were, but
    larger. So that half of the task goes on with the same descent.
    """

    task: Task
    members: list[int]
    """The terms of one dependency that are still to be branched on."""
    descent: Descent
    paid: int = 0
    """The size of the terms in `given`."""
    given: tuple[int, ...] = ()
    """The terms that have been fixed in that way."""
    at_root: bool = True

    def tasks(self) -> Sequence[Task]:
        return [self.task]

    def advance(self, tree: Tree, incumbents: Incumbents) -> tuple[Sequence[Branch], int]:
        descent, settings, nodes = self.descent, self.descent.settings[0], 0
        # A relaxed model stands for real ones of its own size and above.
        alive = np.where(self.task.bounds <= incumbents.limits, incumbents.limits, CLOSED)
        limits = np.full(len(alive), CLOSED)
        limits[: len(alive) - self.paid] = np.maximum.accumulate(alive[self.paid :][::-1])[::-1]
        sizes, least = descent.finds[: settings["found"], -2:].T
        if (least <= limits[sizes.astype(np.intp) + descent.sizes.start]).any() or settings[
            "stuck"
        ]:
            return self._branched(incumbents), 0
        if settings["level"] < 0:
            return [], 0
        while self.at_root:
            nodes += descent.run(incumbents, limits, budget=1)
            self.at_root = settings["level"] == 0 and not settings["found"]
            if settings["found"] or settings["level"] < 0:
                return [self], nodes
            self._learn(descent.tasks()[0])
        return [self], nodes + descent.run(incumbents, limits)

    def _learn(self, known: Task) -> None:
        """Take over the root's bounds, and the moves that they force."""
        state, terms = self.task.state.copy(), self.descent.terms
        if self.at_root:
            state[terms] = known.state[terms]
        bounds = np.maximum(self.task.bounds, np.minimum.accumulate(known.bounds))
        self.task = replace(self.task, state=state, bounds=bounds)

    def _branched(self, incumbents: Incumbents) -> Sequence[Branch]:
        term, best = self.members.pop(0), incumbents.best()
        if self.task.state[term] != FREE:
            return [self.task]
        without, held = self.task.branched(term)
        rest: Branch = held
        if len(self.members) > 1 and term not in self.descent.terms:
            given, problem = (*self.given, term), incumbents.problem
            paid = len(given)
            if not incumbents.by_size:
                fixed = (self.descent.origin.state == IN).nonzero()[0].tolist()
                paid = problem.score((*fixed, *given))[1] - self.descent.sizes.start
            rest = replace(self, task=held, paid=paid, given=given)
        return [without, rest] if best and term in best.subset else [rest, without]
