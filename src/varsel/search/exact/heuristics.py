"""The stepwise searches and swaps, whose answers an exact search must never lose to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from varsel.criteria import Criterion, resolve
from varsel.model.linear import LinearProblem
from varsel.model.problem import Problem
from varsel.search.backends import backend
from varsel.search.exact.incumbents import Incumbents
from varsel.search.outcome import Scored
from varsel.search.stepwise.engine import Position, walk
from varsel.search.stepwise.scorer import Scorer
from varsel.terms import Subset

_SHAKE = 0.5  # the share of the best model's terms that a restart leaves out
_STRANGERS = 3  # the most terms that it puts in
_GAIN = 1e-9  # the share of its key that a swap must save, so that rounding cannot make a cycle


@dataclass(frozen=True)
class Heuristics:
    incumbents: Incumbents
    expired: Callable[[], bool]

    def least_squares(self) -> None:
        """Fit what stepwise least squares picks. Where fits are slow, this costs only one."""
        problem = self.incumbents.problem
        linear = LinearProblem(
            terms=problem.terms, triangle=problem.triangle, forced=problem.forced
        )
        *_, last = self._walk(linear, (), resolve(None, linear.baseline), True, True)
        self.incumbents.consider(last.subset)

    def stepwise(self) -> None:
        self._follow(self._walk(self.incumbents.problem, (), self.incumbents.criterion, True, True))

    def further(self) -> None:
        """Forward selection and backward elimination, with swaps before and after."""
        problem, criterion = self.incumbents.problem, self.incumbents.criterion
        self._follow(self._swaps())
        ahead = resolve(0, problem.baseline) if self.incumbents.by_size else criterion
        self._follow(self._walk(problem, (), ahead, True, False))
        if problem.everything:
            last = self._follow(self._walk(problem, problem.everything, criterion, False, True))
            self._follow(self._swaps(last))

    def restart(self, rng: np.random.Generator) -> None:
        """Swap from a model that lacks some of the best one's terms, and has a few others."""
        problem, best = self.incumbents.problem, self.incumbents.best()
        if best is None:
            return
        kept = [term for term in best.subset if rng.random() > _SHAKE]
        others = rng.integers(
            len(problem.terms), size=min(len(best.subset) - len(kept), _STRANGERS)
        ).tolist()
        start = problem.terms.with_parents([*kept, *others, *problem.forced])
        if len(problem.terms.columns(start)) < self.incumbents.highest_rank:
            self._follow(self._swaps(Scored(start, np.inf, 0)))

    def _follow(self, models: Iterator[Scored]) -> Scored | None:
        """Take models while time lasts, refit those that matter, and return the last."""
        incumbents, met = self.incumbents, list[Scored]()
        try:
            while not self.expired() and (model := next(models, None)):
                met.append(model)
        finally:
            for model in reversed(met):
                if model.deviance * (1 - 1e-6) <= incumbents.limits[incumbents.size(model)]:
                    incumbents.consider(model.subset)
        return met[-1] if met else None

    def _walk(
        self, problem: Problem, start: Subset, criterion: Criterion, adds: bool, drops: bool
    ) -> Iterator[Scored]:
        start = problem.terms.with_parents(start + problem.forced)
        scorer = backend(problem, "scorer")(problem, start)
        yield from walk(problem, scorer, criterion, start, adds, drops, self.incumbents.rules.most)

    def _swaps(self, model: Scored | None = None) -> Iterator[Scored]:
        """From this model or the best, step and swap until no such move improves it."""
        incumbents, problem, before = self.incumbents, self.incumbents.problem, None
        criterion, most = incumbents.criterion, incumbents.rules.most
        model = model or incumbents.best()
        while model is not None and model != before:
            start, scorer = model.subset, backend(problem, "scorer")(problem, model.subset)
            for model in walk(problem, scorer, criterion, start, True, True, most):
                yield model
            before, position = model, Position(problem, model.subset, True, True)
            for term in before.subset:
                if position.allowed[term]:
                    yield (model := self._replace(model, term, scorer, position))

    def _replace(self, model: Scored, term: int, scorer: Scorer, position: Position) -> Scored:
        """Drop a term, and add the best of the others if that is a gain, or else put it back."""
        key = self.incumbents.key
        rest, target = position.move(term), key(model.deviance, model.rank) * (1 - _GAIN)
        scorer.move(term)
        outside = position.allowed & ~position.removable()
        outside[term] = False
        trials, entrant = scorer.trials(outside), term
        while len(rivals := np.flatnonzero(outside & (trials.rank < len(self.incumbents.scale)))):
            keys = key(trials.deviance[rivals], trials.rank[rivals])
            best = int(rivals[keys.argmin()])
            if not keys.min() < target:
                break
            if not self.incumbents.rules.allow_terms((*rest, best)):
                outside[best] = False
            elif trials.exact[best]:
                entrant = best
                break
            else:
                scorer.settle(best)
        scorer.move(entrant)
        subset = position.move(entrant)
        return model if entrant == term else Scored(subset, scorer.deviance, scorer.rank)
