"""The rules that rank the possible moves, and that say whether a move is worth making."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from typing import NamedTuple, Self

import numpy as np
import scipy

from varsel.criteria import Baseline, Criterion
from varsel.model.problem import Problem
from varsel.search.outcome import Scored
from varsel.search.stepwise.scorer import Trials, toggled
from varsel.search.ties import handicapped
from varsel.terms import Subset

# Below this a p-value has lost digits, and its log comes from the tail's leading term.
_UNDERFLOW = 1e-290


class Move(NamedTuple):
    """A term to add or drop, and the model that results."""

    term: int
    deviance: float
    rank: int


class Rule(ABC):
    """Among the moves that end at one rank, a rule favours the one with the lowest figure."""

    def figures(self, current: Scored, trials: Trials, allowed: np.ndarray) -> np.ndarray:
        return trials.deviance

    @abstractmethod
    def priority(self, current: Scored, move: Move) -> tuple[float, ...]:
        """A key to sort moves by, best first."""

    @abstractmethod
    def accepts(self, current: Scored, move: Move) -> bool:
        """Whether the move is worth making."""


class ByLoss(Rule):
    """A move must lower the loss. A tie goes to the smaller model."""

    @abstractmethod
    def loss(self, subset: Subset, term: int, deviance: float, rank: int) -> float:
        """The loss after the move of this term, where -1 is no move."""

    def priority(self, current: Scored, move: Move) -> tuple[float]:
        return (self.loss(current.subset, *move),)

    def accepts(self, current: Scored, move: Move) -> bool:
        subset, deviance, rank = current
        return (self.loss(subset, *move), move.rank) < (self.loss(subset, -1, deviance, rank), rank)


class ByCriterion(ByLoss):
    def __init__(self, criterion: Criterion, problem: Problem) -> None:
        self._criterion, self._baseline = criterion, problem.baseline
        ranks = np.arange(min(problem.n, len(problem.terms.spare) + 1) + 1)
        scale, shift = criterion.as_key(ranks, problem.baseline)
        self._scale, self._shift = handicapped(scale, ranks).tolist(), shift.tolist()

    def loss(self, subset: Subset, term: int, deviance: float, rank: int) -> float:
        straightened = self._criterion.straightened(deviance, self._baseline)
        return self._scale[rank] * straightened + self._shift[rank]


class ByHeldOut(ByLoss):
    """The error flatters the moves that it picks, so it must not also stop or choose."""

    def __init__(self, error: Callable[[Subset], float]) -> None:
        self._error = cache(error)

    def figures(self, current: Scored, trials: Trials, allowed: np.ndarray) -> np.ndarray:
        figures, terms = np.empty(len(allowed)), np.flatnonzero(allowed).tolist()
        figures[terms] = [self._error(toggled(current.subset, term)) for term in terms]
        return figures

    def loss(self, subset: Subset, term: int, deviance: float, rank: int) -> float:
        return handicapped(self._error(subset if term < 0 else toggled(subset, term)), rank)


class Thresholds(NamedTuple):
    statistic: str = "p"
    """One of "p", "F" and "|t|"."""
    enter: float = 0.05
    remove: float = 0.10


class BySignificance(Rule):
    """A move must pass a threshold. A removal comes before an entry."""

    def __init__(self, baseline: Baseline, thresholds: Thresholds) -> None:
        self._baseline, self.thresholds = baseline, thresholds

    def priority(self, current: Scored, move: Move) -> tuple[bool, float]:
        entering, strength = move.rank > current.rank, self._strength(current, move)
        return entering, -strength if entering else strength

    def accepts(self, current: Scored, move: Move) -> bool:
        if move.rank > current.rank:
            return self._strength(current, move) > self._needed(self.thresholds.enter)
        return self._strength(current, move) < self._needed(self.thresholds.remove)

    def _strength(self, current: Scored, move: Move) -> float:
        test = NestedTest.between(current[1:], move[1:], self._baseline)
        if not test.df:
            return 0.0
        if self.thresholds.statistic == "p":
            return -test.log_p
        return test.f if self.thresholds.statistic == "F" else math.sqrt(test.f)

    def _needed(self, threshold: float) -> float:
        return -math.log(threshold) if self.thresholds.statistic == "p" else threshold


class NestedTest(NamedTuple):
    """An F test, or with infinite `residual_df` a χ² test, of one model against a larger one."""

    f: float
    """The statistic for each degree of freedom, which for one coefficient is t²."""
    df: int
    residual_df: float

    @classmethod
    def between(cls, one: tuple[float, int], other: tuple[float, int], baseline: Baseline) -> Self:
        """Each model is a deviance and a rank. The statistic is NaN if the ranks are equal."""
        (smaller, low), (larger, high) = (one, other) if one[1] < other[1] else (other, one)
        df, residual_df = (high - low) * baseline.per_column, baseline.test_df(high)
        gain = max(smaller - larger, 0.0) / df if df else math.nan
        if baseline.test_scale is not None:
            return cls(gain / baseline.test_scale, df, residual_df)
        return cls(gain * residual_df / larger if gain > 0 else gain, df, residual_df)

    @property
    def columns(self) -> dict[str, float]:
        """The test as a table shows it."""
        statistic = {"chi2": self.f * self.df} if self.residual_df == math.inf else {"F": self.f}
        return {"df": self.df, **statistic, "p": self.p}

    @property
    def p(self) -> float:
        if self.residual_df == math.inf:
            return float(scipy.special.chdtrc(self.df, self.f * self.df))
        return float(scipy.special.fdtrc(self.df, self.residual_df, self.f))

    @property
    def log_p(self) -> float:
        """It is finite where the p-value underflows, so that the strongest term still leads."""
        if not (p := self.p) < _UNDERFLOW:
            return math.log(p)
        half, a = self.df / 2, self.residual_df / 2
        z = self.f * half
        if a == math.inf:
            return half * math.log(z) - z - math.lgamma(half) - math.log(z + 1 - half)
        odds = z / a
        log_beta = math.lgamma(a) + math.lgamma(half) - math.lgamma(a + half)
        density = half * math.log(odds) - (a + half) * math.log1p(odds) - log_beta
        return density - math.log(a * (1 - (a + half) / (a + 1) / (1 + odds)))
