"""What the driver needs from a search tree, and the tree that serves any problem."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from varsel.model.problem import Problem
from varsel.search.exact.incumbents import Incumbents
from varsel.search.exact.rules import FREE, IN, OUT, Rules
from varsel.search.outcome import Scored

TOO_MANY = "too many models"

_MOST_ENUMERATED = 1e8  # models that are fitted one by one, which is days of work
_ACCURACY = 1e-7  # how far a fit may be from the least deviance, as a share of the null deviance


class Branch:
    """Models that are still to be examined. Open branches never overlap."""

    hopeless: str | None = None
    """Why it could never be finished, in which case the driver leaves it open."""

    def advance(self, tree: Tree, incumbents: Incumbents) -> tuple[Sequence[Branch], int]:
        return tree.advance(self, incumbents)

    def split(self) -> Sequence[Branch]:
        """The same work, in two parts if that is cheap, for an idle thread."""
        return [self]

    def tasks(self) -> Sequence[Task]:
        """The same work, in a form that can travel."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Task(Branch):
    """The models that hold every term whose `state` is IN, and none that is OUT."""

    state: np.ndarray
    bounds: np.ndarray
    """For each size, a lower bound on the deviance. It is infinite if no such model is left."""
    hint: Any = None
    """Whatever helps the tree to resume here."""
    hopeless: str | None = None

    @staticmethod
    def whole(incumbents: Incumbents) -> Task:
        state = np.zeros(len(incumbents.problem.terms), np.int8)
        if incumbents.rules.only_marginality and not incumbents.by_size:
            state[list(_copies(incumbents.problem))] = OUT
        state[list(incumbents.problem.forced)] = IN
        return Task(state, np.zeros(len(incumbents.limits)))

    def tasks(self) -> Sequence[Task]:
        return [self]

    def moved(self, terms: np.ndarray | int, state: int) -> Task:
        states = self.state.copy()
        states[terms] = state
        return replace(self, state=states)

    def branched(self, term: int, first: int = IN) -> list[Task]:
        """The two halves, with the one to take first last."""
        return [self.moved(term, -first), self.moved(term, first)]


def _copies(problem: Problem) -> Iterator[int]:
    """Terms that span nothing, or just what another term spans, to which they lose every tie."""
    terms, triangle = problem.terms, problem.triangle
    if triangle.independent or triangle.wide:
        return
    related = {term for child, parents in terms.parents.items() for term in (child, *parents)}
    # Copies fit equally well, so each term is compared only with its neighbour in that order.
    alone = {t: triangle.score(terms.columns([t])) for t in range(len(terms)) if t not in related}
    kept = None
    for term in sorted(alone, key=alone.__getitem__):
        rss, rank = alone[term]
        if not rank:
            yield term
        elif (
            kept is not None
            and math.isclose(rss, alone[kept][0], rel_tol=1e-9)
            and alone[kept][1] == rank == triangle.score(terms.columns([kept, term]))[1]
        ):
            kept, copy = sorted(
                [kept, term], key=lambda t: (t not in problem.forced, terms.tie_rank[t])
            )
            yield copy
        else:
            kept = term


class Tree(Protocol):
    """It pickles, and several threads may use it at once."""

    def advance(self, branch: Any, incumbents: Incumbents) -> tuple[Sequence[Branch], int]:
        """Work for about a millisecond, or for one fit, offering models to the incumbents.

        Returns what remains of the branch, with the part to take next last, and the number of
        nodes visited.
        """

    def shortcuts(self, incumbents: Incumbents) -> Iterator[Task]:
        """Small tasks that may improve the incumbents, each chosen after the last has run."""


class _Known(NamedTuple):
    """What the fits so far say about a task's models."""

    largest: Scored
    """A model that holds them all."""
    without: dict[int, Scored]
    """For a term, a model that holds all those that lack it."""


@dataclass(frozen=True, eq=False)
class ScoreTree:
    """It needs only `problem.score`, and that no further term raises the deviance.

    A task's largest model bounds all of its models, and that model less one term bounds those that
    lack the term. A term is fixed in when they are all too poor. Otherwise the strongest is
    branched on.
    """

    problem: Problem
    rules: Rules

    def shortcuts(self, incumbents: Incumbents) -> Iterator[Task]:
        return iter(())

    def advance(self, task: Task, incumbents: Incumbents) -> tuple[Sequence[Task], int]:
        state = self.rules.follow(task.state)
        if state is None or not incumbents.alive(task.bounds):
            return [], 0
        return self._expand(replace(task, state=state), incumbents), 1

    def _expand(self, task: Task, incumbents: Incumbents) -> Sequence[Task]:
        fixed, free = (tuple(np.flatnonzero(task.state == s).tolist()) for s in (IN, FREE))
        room = min(incumbents.term_range(task.bounds)[1] - len(fixed), len(free))
        if room <= 0:
            incumbents.consider(fixed)
            return []
        terms, baseline = self.problem.terms, self.problem.baseline
        everything = tuple(sorted(fixed + free))
        if baseline.wide and baseline.residual_df(len(terms.columns(everything)) + 1) <= 0:
            if math.comb(len(free), min(room, len(free) // 2)) > _MOST_ENUMERATED:
                return [replace(task, hopeless=TOO_MANY)]
            return task.branched(free[0])
        if task.hint is None:
            return [replace(task, hint=_Known(self._fit(everything, incumbents), {}))]

        largest, without = task.hint
        # Once a term is dropped, the model that was fitted without it becomes the largest.
        dropped = [model for term, model in without.items() if task.state[term] == OUT]
        largest = min([largest, *dropped], key=lambda model: len(model.subset))
        least = {term: self._least(without.get(term, largest)) for term in free}
        order = sorted(free, key=least.__getitem__)
        task = replace(task, bounds=self._bounds(task, largest, order, least, incumbents))
        sizes = np.flatnonzero(task.bounds <= incumbents.limits)
        if not len(sizes):
            return []
        if needed := [term for term in free if least[term] > incumbents.limits[sizes].max()]:
            return [task.moved(np.array(needed), IN)]
        spare = sizes[-1] - np.flatnonzero(task.bounds < np.inf)[0]
        if spare == 0 and self.rules.only_marginality and not incumbents.by_size:
            incumbents.consider(fixed)  # Any other model of this rank has the same span.
            return []
        # With room for one more term, fitting each candidate costs less than bounding it.
        for term in reversed(order if min(spare, room) > 1 else ()):
            rest = tuple(other for other in everything if other != term)
            if term not in without or without[term].subset != rest:
                known = _Known(largest, without | {term: self._fit(rest, incumbents)})
                return [replace(task, hint=known)]
        return task.branched(order[-1])

    def _fit(self, subset: tuple[int, ...], incumbents: Incumbents) -> Scored:
        model = Scored(subset, *self.problem.score(subset))
        incumbents.offer(model)
        return model

    def _least(self, model: Scored) -> float:
        """No model within this one has a lower deviance. A failed fit bounds nothing."""
        least = model.deviance - _ACCURACY * self.problem.baseline.null_deviance
        return least if 0 < least < math.inf else 0.0

    def _bounds(
        self, task: Task, largest: Scored, order: list[int], least: dict[int, float],
        incumbents: Incumbents,
    ) -> np.ndarray:  # fmt: skip
        """To shrink to a size, a model must lack a term as strong as those that go first."""
        problem, ends = self.problem, (task.state == IN, task.state != OUT)
        low, high = (int(np.count_nonzero(held)) for held in ends)
        widths = np.ones(len(order), int)
        if not incumbents.by_size:
            columns = (np.flatnonzero(held[problem.terms.owner]) for held in ends)
            low, high = (problem.triangle.score(c)[1] + problem.baseline.intercept for c in columns)
            widths = np.diff(problem.terms.starts)[order]
        steps = np.repeat([0.0, *(least[term] for term in order)], [1, *widths])[: high - low + 1]
        bounds = np.full(len(task.bounds), np.inf)
        bounds[low : high + 1] = np.maximum(steps[::-1], self._least(largest))
        return np.maximum(bounds, task.bounds)
