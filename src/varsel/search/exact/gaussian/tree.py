"""The top of the tree: it branches by orthogonal methods until a fast descent is safe."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, islice

import numpy as np

from varsel.linalg import RANK_TOLERANCE
from varsel.linalg.dense import norms
from varsel.model.problem import Problem
from varsel.search.exact.gaussian.launch import launch, launch_relaxed
from varsel.search.exact.gaussian.relaxation import Probe, dependencies, longest, relaxed
from varsel.search.exact.gaussian.root import Root
from varsel.search.exact.incumbents import Incumbents
from varsel.search.exact.rules import FREE, IN, OUT, Rules
from varsel.search.exact.tree import TOO_MANY, Branch, Task
from varsel.terms import Subset

MOST_COLUMNS = 1_000
"""Free columns in one descent. Its memory grows with their square."""

_MOST_ENUMERATED = 1e13  # models; hours of work with no bound to help
_FEW = 1e5  # models that are quicker to enumerate than to branch on up here
_MOST_PARTS = 500
_MOST_WIDE = 60  # factors to branch on up here, before the rest fit in a descent

_MEMBERS = 20  # of a model's terms, the weakest that may leave
_NEWCOMERS = 20


@dataclass(frozen=True, eq=False)
class GaussianTree:
    problem: Problem
    rules: Rules

    @cached_property
    def _margins(self) -> np.ndarray:
        pairs = [(term, p) for term, parents in self.problem.terms.parents.items() for p in parents]
        return np.array(pairs, np.int64).reshape(-1, 2)

    def advance(self, branch: Task, incumbents: Incumbents) -> tuple[Sequence[Branch], int]:
        state = self.rules.follow(branch.state)
        if state is None or not incumbents.alive(branch.bounds):
            return [], 1
        bounds = np.maximum(branch.bounds, self.problem.triangle.residual_floor)
        return self._expand(replace(branch, state=state, bounds=bounds), incumbents), 1

    def shortcuts(self, incumbents: Incumbents) -> Iterator[Task]:
        """An exact search around each leading model, until every leader has had its turn."""
        seen: set[Subset] = set()
        start = [self.problem.terms.with_parents(self.problem.forced)]
        while fresh := set([model.subset for model in incumbents.leaders()] or start) - seen:
            seen.add(subset := min(fresh, key=len))
            bounds = np.zeros(len(incumbents.limits))
            if incumbents.by_size:
                bounds[np.abs(np.arange(len(bounds)) - len(subset)) > 2] = np.inf
            yield Task(_around(self.problem, subset), bounds)

    def _expand(self, task: Task, incumbents: Incumbents) -> Sequence[Branch]:
        problem, state = self.problem, task.state
        fixed, free = np.flatnonzero(state == IN), np.flatnonzero(state == FREE)
        room = min(incumbents.term_range(task.bounds)[1] - len(fixed), len(free))
        if room <= 0:
            incumbents.consider(tuple(fixed.tolist()))
            return []
        widths = np.diff(problem.terms.starts)[free]
        if widths.sum() > MOST_COLUMNS:
            if widths.max() > 1 and np.sort(widths)[:-_MOST_WIDE].sum() <= MOST_COLUMNS:
                return self._on_factor(task, free[widths.argmax()], incumbents)
            return _each_size(task, incumbents) or self._in_parts(task, free, room)

        root = Root.of(problem, state, self._margins)
        if root.rss_none <= root.triangle.residual_floor and _settle_ties(task, incumbents):
            return []
        held = np.flatnonzero(state[problem.terms.owner] != OUT)
        rss_all = root.rss_all if root.independent else problem.triangle.solve(held).rss
        inflation = float(root.inflation.sum()) if root.independent else 0.0
        bounds = np.maximum(task.bounds, max(rss_all**0.5 - root.noise(inflation), 0) ** 2)
        bounds[: len(fixed) if incumbents.by_size else root.rank] = np.inf
        task = replace(task, bounds=bounds)
        if not incumbents.alive(bounds):
            return []

        widths = np.bincount(root.owner, minlength=len(state))[free]
        if not (incumbents.by_size or widths.all()):
            return self._without_idle(task, incumbents, free[widths == 0])

        if self._safe(root):
            return [launch(task, root, incumbents, root.margin, True)]

        # Where the free terms can fit every row there is no bound, and only enumeration is left.
        saturated = (
            rss_all <= root.triangle.residual_floor
            and root.rank + len(root.owner) > incumbents.highest_rank
        )
        models = math.comb(len(free), min(room, len(free) // 2))
        if not saturated and (models > _FEW or room > 3):
            return self._untangle(task, root, incumbents)
        if sizes := _each_size(task, incumbents):
            return sizes
        if models > _MOST_ENUMERATED:
            return [replace(task, hopeless=TOO_MANY)]
        columns = min(room * int(widths.max()), len(root.owner))
        margin = 8 * root.gram_error(columns, columns**0.5 + 1) + root.triangle_error(1)
        return [launch(task, root, incumbents, margin, False)]

    def _safe(self, root: Root) -> bool:
        """Whether a descent's errors are so far below the variance that they cost no pruning."""
        baseline = self.problem.baseline
        variance = max(1 / baseline.n, 1e-5) * max(root.rss_all, root.triangle.residual_floor)
        allowed = 0.1 * (variance if baseline.gaussian else baseline.dispersion)
        return root.independent and root.gram_error(len(root.owner), root.reach) <= allowed

    def _untangle(self, task: Task, root: Root, incumbents: Incumbents) -> Sequence[Branch]:
        """Branch towards a safe descent, unless the relaxed models show that there is no need."""
        if root.independent:
            highest = incumbents.limits[task.bounds <= incumbents.limits].max(initial=0)
            if len(needed := root.owner[root.without_each() > highest]):
                return [task.moved(needed, IN)]
            if _close_fit(root):
                return task.branched(_culprit(root))
        weights, best = dependencies(root), incumbents.best()
        if not weights.size:
            return task.branched(_culprit(root))
        members = longest(root, weights)
        if best is not None:
            loose = relaxed(root, weights)
            if len(loose.owner) and self._safe(loose):
                return [Probe(task, members, launch_relaxed(task, loose, incumbents))]
        return task.branched(members[0], OUT)

    def _on_factor(self, task: Task, term: int, incumbents: Incumbents) -> Sequence[Task]:
        """Branch on a wide term. The models without it go first, as they may rule out the rest."""
        problem, triangle = self.problem, self.problem.triangle
        bounds = task.bounds
        if not triangle.wide:
            rss = float(triangle.matrix[-1, -1]) ** 2 * (1 - 1e-9) - triangle.residual_floor
            bounds = np.maximum(bounds, rss)
        without, held = replace(task, bounds=bounds).branched(term)
        if triangle.independent and not incumbents.by_size:
            rank = np.count_nonzero(held.state[problem.terms.owner] == IN) + triangle.intercept
            held = replace(held, bounds=np.where(np.arange(len(bounds)) < rank, np.inf, bounds))
        return [held, without]

    def _without_idle(self, task: Task, incumbents: Incumbents, idle: np.ndarray) -> Sequence[Task]:
        """Settle free terms that can add nothing. Unless a rule wants them, they only lose ties."""
        needed = self.rules.implications[self.rules.implications[:, 3] == IN]
        unwanted = np.setdiff1d(idle, needed[task.state[needed[:, 0]] == FREE, 2])
        if not (self.rules.only_marginality and len(unwanted)):
            return task.branched(idle[0])
        return [task.moved(unwanted, OUT)]

    def _in_parts(self, task: Task, free: np.ndarray, room: int) -> Sequence[Task]:
        """With too many columns for one descent, cover small models with few parts at a time."""
        widths = np.diff(self.problem.terms.starts)[free]
        part = np.cumsum(widths) // max(MOST_COLUMNS // max(room, 2) - widths.max(), 1)
        parts = np.unique(part)
        if widths.max() * room > MOST_COLUMNS // 2 or math.comb(len(parts), room) > _MOST_PARTS:
            return [replace(task, hopeless=TOO_MANY)]
        return [task.moved(free[~np.isin(part, kept)], OUT) for kept in combinations(parts, room)]


def _each_size(task: Task, incumbents: Incumbents) -> list[Task]:
    """By size, a task for each of several live sizes, so that small ones are proved first."""
    sizes = np.arange(len(task.bounds))
    alive = sizes[task.bounds <= incumbents.limits][::-1] if incumbents.by_size else ()
    tasks = [replace(task, bounds=np.where(sizes == size, task.bounds, np.inf)) for size in alive]
    return tasks if len(tasks) > 1 else []


def _close_fit(root: Root) -> bool:
    """Whether the free terms explain so much that this, more than their VIFs, magnifies errors."""
    return bool(root.inflation.mean() * root.rss_all <= root.rss_none)


def _culprit(root: Root) -> int:
    """The term that does most to make a descent unsafe."""
    if not root.independent:
        distance = np.abs(root.upper.diagonal()[:-1]) * root.lengths
        return root.owner[np.argmax(distance <= max(distance.min(), RANK_TOLERANCE))]
    if not _close_fit(root):
        return root.owner[root.inflation.argmax()]
    slopes = np.einsum("ij,j->i", root.inverse, root.upper[:-1, -1])
    return root.owner[np.argmax(slopes**2 / root.inflation)]


def _settle_ties(task: Task, incumbents: Incumbents) -> bool:
    """When the fixed terms fit perfectly every model ties, so take them in the order of ties.

    A penalty on rank does better by itself. Constraints may make this give up.
    """
    if incumbents.criterion.penalises and not incumbents.by_size:
        return False
    fixed, free = np.flatnonzero(task.state == IN), np.flatnonzero(task.state == FREE)
    free = free[np.argsort(incumbents.problem.terms.tie_rank[free])].tolist()
    for extra in range(min(len(free), incumbents.rules.most - len(fixed)) + 1):
        subsets = (tuple(sorted([*fixed.tolist(), *more])) for more in combinations(free, extra))
        allowed = 0
        for subset in islice(subsets, 1_000 + incumbents.top):
            allowed += incumbents.consider(subset)
            if allowed == incumbents.top:
                break
        else:
            if next(subsets, None) is not None:
                return False
    return True


def _around(problem: Problem, subset: Subset) -> np.ndarray:
    """The state that frees a model's weakest terms, and the most promising of the others."""
    terms, triangle = problem.terms, problem.triangle
    x, y = triangle.matrix[:, :-1], triangle.matrix[:, -1]
    columns = terms.columns(subset)
    kept, slopes, root, _ = triangle.solve(columns)
    columns = columns[kept]
    basis = x[:, columns] @ root
    along = basis.T @ x
    cross = (y - x[:, columns] @ slopes) @ x
    squares = triangle.norms[:-1] ** 2
    left = np.maximum(squares - norms(along) ** 2, 1e-12 * squares + 1e-300)

    # Leaving out a member frees one direction, which each other column then shares in.
    lengths = norms(root.T)
    freed, loss = (root / lengths[:, None]) @ along, slopes / lengths
    swaps = (cross + loss[:, None] * freed) ** 2 / (left + freed**2) - loss[:, None] ** 2

    state = np.full(len(terms), OUT, np.int8)
    count = min(_NEWCOMERS, max(problem.n - len(columns) - 4, 2)) // 2
    for gains in cross**2 / left, swaps.max(axis=0, initial=-np.inf):
        promise = np.maximum.reduceat(gains, terms.starts[:-1])
        promise[list(subset)] = promise[state == FREE] = -np.inf
        state[list(terms.with_parents(np.argsort(-promise)[:count].tolist()))] = FREE
    strength = np.bincount(terms.owner[columns], loss**2, len(terms))[list(subset)]
    state[list(subset)] = IN
    state[np.array(subset, np.intp)[np.argsort(strength)[:_MEMBERS]]] = FREE
    state[list(problem.forced)] = IN
    return state
