"""The walk from model to model, one term at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from varsel.compiled import kernel
from varsel.criteria import Criterion
from varsel.model.problem import Problem
from varsel.search.outcome import Scored
from varsel.search.stepwise.rules import ByCriterion, Move, Rule
from varsel.search.stepwise.scorer import Scorer, Trials
from varsel.search.ties import TIE
from varsel.terms import Subset


class Position:
    """The terms in the model, and which terms marginality and the direction allow to move."""

    def __init__(self, problem: Problem, start: Subset, adds: bool, drops: bool) -> None:
        self.inside, self._adds, self._drops = set(start), adds, drops
        self._forced, self._parents = set(problem.forced), problem.terms.parents
        self._children: dict[int, list[int]] = {}
        for child, parents in self._parents.items():
            for parent in parents:
                self._children.setdefault(parent, []).append(child)
        self.allowed = np.full(len(problem.terms), adds)
        for term in (*start, *self._parents):
            self._review(term)

    def move(self, term: int) -> Subset:
        self.inside ^= {term}
        for affected in (term, *self._parents.get(term, ()), *self._children.get(term, ())):
            self._review(affected)
        return tuple(sorted(self.inside))

    def removable(self) -> np.ndarray:
        allowed = np.zeros_like(self.allowed)
        allowed[list(self.inside)] = True
        return allowed & self.allowed

    def _review(self, term: int) -> None:
        if term in self.inside:
            children = self._children.get(term, ())
            needed = term in self._forced or not self.inside.isdisjoint(children)
            self.allowed[term] = self._drops and not needed
        else:
            self.allowed[term] = self._adds and self.inside.issuperset(self._parents.get(term, ()))


@dataclass
class Engine:
    """Iterating over it takes the steps, and yields the starting model and each one after."""

    problem: Problem
    scorer: Scorer
    position: Position
    ranking: Rule
    stopping: Rule | None
    """None lets every move through."""
    max_size: int
    goal: Callable[[Scored], bool] | None = None
    """Whether a model ends the walk."""
    verbose: bool = False
    models: list[Scored] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
    offers: list[list[Move]] = field(default_factory=list)
    """With `verbose`, every move that was open at each step, best first."""
    evaluated: int = 1
    cycled: bool = False
    _alone: dict[int, float] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Scored]:
        scorer, subset, visited = self.scorer, tuple(sorted(self.position.inside)), set()
        while True:
            visited.add(subset)
            self.models.append(current := Scored(subset, scorer.deviance, scorer.rank))
            yield current
            if not (move := self._next_move(current)):
                return
            if (subset := self.position.move(move.term)) in visited:
                self.cycled = True
                return
            scorer.move(move.term)
            self.moves.append(move)

    def _next_move(self, current: Scored) -> Move | None:
        excess = len(current.subset) - self.max_size
        if excess <= 0 and self.goal and self.goal(current):
            return None
        allowed = self.position.allowed if excess < 0 else self.position.removable()
        trials = self.scorer.trials(allowed)
        self.evaluated += int(np.count_nonzero(allowed))
        figures = self.ranking.figures(current, trials, allowed)
        if self.verbose:
            self._record(current, trials, allowed)
        stopping = self.stopping if excess <= 0 else None
        while True:
            for move in self._shortlist(current, trials, figures, allowed):
                if not trials.exact[move.term]:
                    self.scorer.settle(move.term)
                    break
                if move.rank == current.rank or not stopping or stopping.accepts(current, move):
                    return move
            else:
                return None

    def _shortlist(
        self, current: Scored, trials: Trials, figures: np.ndarray, allowed: np.ndarray
    ) -> list[Move]:
        """The best entry and the best removal, the better first. A redundant term precedes both."""
        deviance, rank, _ = trials
        tie_rank, most = self.problem.terms.tie_rank, highest_rank(self.problem)
        leaders = _leaders(figures, deviance, rank, allowed, tie_rank, current.rank, most)
        priority, now = partial(self.ranking.priority, current), current.rank
        best: dict[bool, Move] = {}
        for move in map(Move._make, leaders):
            entering = move.rank > now
            if move.rank == now:
                if redundant := [t for t in current.subset if allowed[t] and rank[t] == now]:
                    return [Move(self._weakest(redundant), current.deviance, now)]
            elif entering not in best or priority(move) < priority(best[entering]):
                best[entering] = move
        return sorted(best.values(), key=priority) if len(best) > 1 else list(best.values())

    def _weakest(self, redundant: list[int]) -> int:
        """The term that explains least by itself, so that a total outlives its parts if it can."""
        for term in set(redundant) - set(self._alone):
            self._alone[term] = self.problem.score((term,))[0]
        worst = max(self._alone[term] for term in redundant)
        tied = [term for term in redundant if self._alone[term] >= worst * (1 - TIE)]
        return max(tied, key=self.problem.terms.tie_rank.item)

    def _record(self, current: Scored, trials: Trials, allowed: np.ndarray) -> None:
        terms = np.flatnonzero(allowed).tolist()
        for term in terms:
            while not trials.exact[term]:
                self.scorer.settle(term)
        moves = [Move(term, trials.deviance.item(term), trials.rank.item(term)) for term in terms]
        self.offers.append(sorted(moves, key=partial(self.ranking.priority, current)))


def walk(
    problem: Problem,
    scorer: Scorer,
    criterion: Criterion,
    start: Subset,
    adds: bool,
    drops: bool,
    max_size: int,
) -> Iterator[Scored]:
    """The models of a plain search by a criterion. The scorer must stand at `start`."""
    rule, position = ByCriterion(criterion, problem), Position(problem, start, adds, drops)
    return iter(Engine(problem, scorer, position, rule, rule, max_size))


def highest_rank(problem: Problem) -> int:
    """The largest rank that leaves a residual degree of freedom."""
    return (problem.baseline.residual_df(0) - 1) // problem.baseline.per_column


@kernel
def _leaders(
    figures: np.ndarray,
    deviance: np.ndarray,
    rank: np.ndarray,
    allowed: np.ndarray,
    tie_rank: np.ndarray,
    current: int,
    most: int,
) -> list[tuple[int, float, int]]:
    """For each rank in reach, ascending, the move with the lowest figure.

    Of tied terms, the one with the lowest tie rank enters first and leaves last.
    """
    low = high = current
    for term in range(len(allowed)):
        if allowed[term]:
            low, high = min(low, rank[term]), max(high, min(rank[term], most))
    least, leader = [np.inf] * (high - low + 1), [-1] * (high - low + 1)
    for choosing in (False, True):
        for term in range(len(allowed)):
            if not allowed[term] or rank[term] > high or deviance[term] == np.inf:
                continue
            level = rank[term] - low
            least[level] = min(least[level], figures[term])
            if choosing and figures[term] <= least[level] + TIE * abs(least[level]):
                rival = leader[level]
                if rival < 0 or (tie_rank[term] < tie_rank[rival]) == (rank[term] > current):
                    leader[level] = term
    return [(term, deviance[term], rank[term]) for term in leader if term >= 0]
