"""A descent: the compiled kernel's stack, as a branch that can pause and split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from varsel.compiled.lanes import padded
from varsel.search.exact.gaussian import node
from varsel.search.exact.gaussian.descend import descend
from varsel.search.exact.gaussian.leaves import CAPACITY, SETTINGS
from varsel.search.exact.gaussian.root import Root, fill_drops, fill_products
from varsel.search.exact.gaussian.screen import Screen
from varsel.search.exact.incumbents import Incumbents
from varsel.search.exact.rules import FREE, IN
from varsel.search.exact.tree import Branch, Task, Tree

_MEMORY = 32 * 2**20  # bytes for one stack; a descent that outgrows it starts again from new roots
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
        settings["found"] = settings["nodes"] = 0
        stack, sizes = self.stack.reshape(-1, self.stack.shape[-1]), self.sizes
        memory = self.settings, self.heads, stack, self.scratch
        goal = incumbents.limits[sizes], incumbents.scale[sizes], incumbents.shift[sizes]
        descend(*memory, *goal, self.implications, self.finds, _BUDGET)
        if settings["found"]:
            self._confirm(self.finds[: settings["found"]], incumbents)
        remaining = self.tasks() if settings["stuck"] else [self] * int(settings["level"] >= 0)
        return remaining, int(settings["nodes"])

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
        hopeful = np.flatnonzero(least <= incumbents.limits[sizes])
        if incumbents.rules.judge_fit and len(hopeful):
            problem, rules = incumbents.problem, incumbents.rules
            self.screen = self.screen or Screen.of(problem, rules, self.origin.state)
            hopeful = hopeful[self.screen.passes(finds[hopeful])]
        hopeful = hopeful[np.argsort(least[hopeful] - incumbents.limits[sizes[hopeful]])]
        held = np.tile(self.origin.state == IN, (len(hopeful), 1))
        held[:, self.terms] = finds[hopeful, :-2] == IN
        for terms, size, rss in zip(held, sizes[hopeful], least[hopeful], strict=True):
            if rss <= incumbents.limits[size]:
                incumbents.consider(tuple(terms.nonzero()[0].tolist()))


def launch(
    task: Task, root: Root, incumbents: Incumbents, margin: float, two_sided: bool
) -> Descent:
    """In a search by size, a free term with no column gets one that explains nothing."""
    terms, fixed = np.flatnonzero(task.state == FREE), int(np.sum(task.state == IN))
    counts = np.bincount(root.owner, minlength=len(task.state))
    idle = terms[counts[terms] == 0]
    owner = np.concatenate([root.owner, idle])
    width, widest = len(owner), int(counts.max())
    first, reach = (fixed, len(terms)) if incumbents.by_size else (root.rank, width)
    sizes = slice(first, first + reach + 1)
    descent = Descent.allocate(task, terms, sizes, _implications(incumbents, terms, idle), width)

    rows = descent.stack[0]
    adds, drops = rows[node.VECTORS : -width - 1], rows[-width - 1 :]
    fill_products(adds, root.upper[:, :-1], root.upper[:, -1])
    if two_sided:
        fill_drops(drops, root)

    fewest, most = (count - fixed for count in incumbents.term_range(task.bounds))
    in_terms = incumbents.by_size or (
        two_sided and most < len(terms) < width and _size_binds(drops, root, incumbents, most)
    )
    span = len(terms) if in_terms else width
    bounds = task.bounds[sizes]
    rows[node.BOUND, : span + 1] = bounds if span == reach else bounds.min()
    rows[node.TERM, :width] = np.searchsorted(terms, owner)
    rows[node.UNIT, :width] = np.diff(owner, prepend=-1) != 0 if span < width else 1
    rows[node.WEIGHT, :width] = 1 if in_terms else 1 / counts[owner]
    rows[node.LEAST, :width] = _least_pivots(root, incumbents, owner)
    rows[node.SHARE, :width] = 0.5
    head, settings, baseline = descent.heads[0], descent.settings[0], incumbents.problem.baseline
    head["width"], head["span"], head["high"], head["volume"] = width, span, span, 1
    head["rss_none"], head["rss_all"] = root.rss_none, root.rss_all
    settings["terms"], settings["fewest"], settings["most"] = len(terms), fewest, most
    settings["sizes"], settings["widest"] = reach + 1, 1 if in_terms else widest
    settings["in_terms"], settings["by_size"] = in_terms, incumbents.by_size
    settings["two_sided"], settings["margin"], settings["floor"] = two_sided, margin, root.floor
    # A model with no residual degrees of freedom would not stand.
    largest = root.rank + min(width, most * widest)
    settings["eager"] = incumbents.winner_takes_all and baseline.residual_df(largest) > 0
    # Greedy paths go first, so that the tree has good models to beat.
    greedy = (node.TO_FIX, node.TO_DROP) if two_sided and task.hint != RESUMED else ()
    for level, move in enumerate(greedy, 1):
        descent.stack[level], descent.heads[level] = rows, descent.heads[0]
        descent.heads["greedy"][level], descent.settings["level"] = move, level
    return descent


def _size_binds(drops: np.ndarray, root: Root, incumbents: Incumbents, room: int) -> bool:
    """Whether more terms earn their penalty than there is room for.

    The bound then does better to count terms, and to take one column for each as the least penalty.
    """
    full = root.rank + len(root.owner)
    scale, shift = incumbents.scale[: full + 1], incumbents.shift[: full + 1]
    if (scale[1:] < scale[:-1]).any() or (shift[1:] < shift[:-1]).any():
        return False
    costs = np.bincount(root.owner, drops[0, : len(root.owner)] ** 2 / drops[1:].diagonal())
    without = full - np.bincount(root.owner)
    keys = scale[without] * (root.rss_all + costs) + shift[without]
    return int(np.sum(keys > scale[full] * root.rss_all + shift[full])) > 0.8 * room


def _implications(incumbents: Incumbents, terms: np.ndarray, idle: np.ndarray) -> np.ndarray:
    """The rules among these terms, by their positions."""
    rules = incumbents.rules.implications
    if len(idle) > 1 and incumbents.rules.only_marginality:
        # Such terms are interchangeable, and ties take them in order of name.
        idle = np.setdiff1d(idle, rules[:, ::2])
        idle = idle[np.argsort(incumbents.problem.terms.tie_rank[idle])]
        chain = np.array([(b, IN, a, IN) for a, b in pairwise(idle)], np.int64)
        rules = np.vstack([rules, chain.reshape(-1, 4)])
    if len(rules):
        rules = rules[np.isin(rules[:, ::2], terms).all(axis=1)]
        rules[:, ::2] = np.searchsorted(terms, rules[:, ::2])
    return rules


def _least_pivots(root: Root, incumbents: Incumbents, owner: np.ndarray) -> np.ndarray | float:
    if incumbents.rules.max_vif is None:
        return -np.inf
    least = np.full(len(owner), np.inf)
    least[: len(root.owner)] = (1 - 1e-6) / (incumbents.rules.max_vif * root.lengths**2)
    return np.where(np.diff(incumbents.problem.terms.starts)[owner] == 1, least, -np.inf)
