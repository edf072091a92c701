"""A descent: the compiled kernel's stack, as a branch that can pause and split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from varsel.compiled.lanes import padded
from varsel.search.exact.gaussian import node
from varsel.search.exact.gaussian.descend import descend
from varsel.search.exact.gaussian.leaves import CAPACITY, SETTINGS
from varsel.search.exact.gaussian.screen import Screen
from varsel.search.exact.incumbents import Incumbents
from varsel.search.exact.rules import IN
from varsel.search.exact.tree import Branch, Task, Tree

_MEMORY = 2**27  # bytes for one stack; a descent that outgrows it starts again from new roots
_BUDGET = 1_500_000  # matrix entries to visit between pauses: a millisecond or two

RESUMED = "resumed"
"""The hint of a task whose descent has already tried the greedy paths."""


@dataclass(eq=False)
class Descent(Branch):
    """The stack of a depth-first search below one root."""

    origin: Task
    terms: np.ndarray
    """The free terms at the root. The kernel knows them by their positions here."""
    sizes: slice
    """The incumbents' sizes that the root can reach."""
    implications: np.ndarray
    settings: np.ndarray
    heads: np.ndarray
    stack: np.ndarray
    scratch: np.ndarray
    finds: np.ndarray
    screen: Screen | None = None

    @classmethod
    def allocate(
        cls, origin: Task, terms: np.ndarray, sizes: slice, implications: np.ndarray, width: int
    ) -> Self:
        """With an empty node at the foot of the stack."""
        height = node.node_height(width)
        levels = max(min(len(terms) + 1, _MEMORY // (8 * height * (width + 8))), 3)
        stack, scratch = padded(levels, height, width + 1), padded(width + 6, width + 1)
        stack[0] = scratch[:] = 0
        settings, heads = np.zeros(1, SETTINGS), np.zeros(levels, node.HEAD)
        finds = np.empty((CAPACITY, len(terms) + 2))
        return cls(origin, terms, sizes, implications, settings, heads, stack, scratch, finds)

    def advance(self, tree: Tree, incumbents: Incumbents) -> tuple[Sequence[Branch], int]:
        settings = self.settings[0]
        nodes = self.run(incumbents, incumbents.limits)
        if settings["found"]:
            self._confirm(self.finds[: settings["found"]], incumbents)
        return self.tasks() if settings["stuck"] else [self] * int(settings["level"] >= 0), nodes

    def run(self, incumbents: Incumbents, limits: np.ndarray, budget: int | None = None) -> int:
        """Look for models under these limits until the next pause, and count the nodes."""
        settings, sizes = self.settings[0], self.sizes
        settings["found"] = settings["nodes"] = 0
        stack = self.stack.reshape(-1, self.stack.shape[-1])
        memory = self.settings, self.heads, stack, self.scratch
        goal = limits[sizes], incumbents.scale[sizes], incumbents.shift[sizes]
        descend(*memory, *goal, self.implications, self.finds, budget or _BUDGET)
        return int(settings["nodes"])

    def split(self) -> Sequence[Self]:
        """Deal the waiting nodes out in turn."""
        depth = int(self.settings["level"][0]) + 1
        if depth < 2:
            return [self]
        width = len(self.scratch) - 6
        other = self.allocate(self.origin, self.terms, self.sizes, self.implications, width)
        for descent, first in (other, depth % 2), (self, 1 - depth % 2):
            levels = range(first, depth, 2)
            for level, source in enumerate(levels):
                descent.heads[level], descent.stack[level] = self.heads[source], self.stack[source]
            descent.settings[:] = self.settings
            descent.settings["level"] = len(levels) - 1
        return [other, self]

    def tasks(self) -> Sequence[Task]:
        settings, tasks = self.settings[0], []
        for level in range(settings["level"] + 1):
            head, rows = self.heads[level], self.stack[level]
            if head["greedy"]:
                continue
            state, bounds = self.origin.state.copy(), self.origin.bounds.copy()
            state[self.terms] = np.sign(rows[node.STATE, : len(self.terms)])
            if settings["two_sided"]:
                alive = slice(head["low"], head["high"] + 1)
                known = np.maximum(rows[node.BOUND, alive], head["rss_all"] - settings["margin"])
                if settings["in_terms"] != settings["by_size"]:
                    alive, known = slice(alive.start, None), known.min(initial=np.inf)
                bounds[:] = np.inf
                bounds[self.sizes][alive] = known
                np.maximum(bounds, self.origin.bounds, out=bounds)
            tasks.append(replace(self.origin, state=state, bounds=bounds, hint=RESUMED))
        return tasks

    def _confirm(self, finds: np.ndarray, incumbents: Incumbents) -> None:
        """Refit, best first, the finds that may still join the incumbents."""
        sizes, least = finds[:, -2].astype(np.intp) + self.sizes.start, finds[:, -1]
        excess = least - incumbents.limits[sizes]
        hopeful = (excess <= 0).nonzero()[0]
        problem, rules = incumbents.problem, incumbents.rules
        if rules.judge_fit and len(hopeful) and (self.screen or Screen.suits(problem)):
            self.screen = self.screen or Screen.of(problem, rules, self.origin.state)
            hopeful = hopeful[self.screen.passes(finds[hopeful])]
        hopeful, seen = hopeful[excess[hopeful].argsort()], set()
        held = np.empty((len(hopeful), len(self.origin.state)), bool)
        held[:] = self.origin.state == IN
        held[:, self.terms] = finds[hopeful, :-2] == IN
        for terms, size, rss in zip(
            held, sizes[hopeful].tolist(), least[hopeful].tolist(), strict=True
        ):
            # The greedy paths and the tree often meet the same model.
            if rss <= incumbents.limits.item(size) and (key := terms.tobytes()) not in seen:
                seen.add(key)
                incumbents.consider(tuple(terms.nonzero()[0].tolist()))
