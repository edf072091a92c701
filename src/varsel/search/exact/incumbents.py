"""The best models so far, and the deviance that any other must not exceed to join them."""

import bisect
import threading
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from varsel.criteria import Criterion
from varsel.model.problem import Problem
from varsel.search.exact.rules import Rules
from varsel.search.outcome import Scored
from varsel.search.ties import TIE
from varsel.terms import Subset

CLOSED = -1.0
"""The limit of a size that no model may have."""


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    """Ordered by key. Of tied models the smaller wins, and then the first by name."""

    key: float
    model: Scored
    tie_rank: np.ndarray
    span: Hashable
    """Entries that share this are the same model, written with different terms."""

    def __lt__(self, other: "Entry") -> bool:
        if abs(self.key - other.key) > TIE * abs(self.key):
            return self.key < other.key
        return self.tie_order() < other.tie_order()

    def tie_order(self) -> tuple[int, list[int]]:
        return len(self.model.subset), sorted(self.tie_rank[list(self.model.subset)].tolist())


class Incumbents:
    """Keeps the `top` best models, of all or of each size, that are `within` of the best.

    A size is a number of terms when `by_size`, and otherwise a rank, which is what a criterion
    penalises. Threads share one instance.
    """

    def __init__(
        self,
        problem: Problem,
        rules: Rules,
        criterion: Criterion,
        *,
        by_size: bool,
        top: int,
        within: float | None,
        rows: float = np.inf,
    ) -> None:
        """`rows` counts the distinct rows, if some are repeated."""
        self.problem, self.rules, self.criterion = problem, rules, criterion
        self.by_size, self.top, self.within = by_size, top, within
        baseline = problem.baseline
        ranks = np.arange(len(problem.terms.spare) + baseline.intercept + 1)
        self.scale, self.shift = criterion.as_key(ranks, baseline)
        """At each rank, the slope and the level of `key`."""
        self.limits = np.full(len(problem.terms) + 1 if by_size else len(ranks), CLOSED)
        """At each size, a model with a higher deviance cannot join. Trees may lower them."""
        self.highest_rank = int(min((baseline.residual_df(0) - 1) // baseline.per_column, rows - 1))
        """A model of a higher rank has no residual degree of freedom."""
        usable = (self.scale < np.inf) & (ranks <= self.highest_rank)
        self.usable = np.arange(len(self.limits)) <= rules.most if by_size else usable
        self.limits[self.usable] = 2 * baseline.null_deviance
        self._slots: dict[int, list[Entry]] = {}
        self._members: dict[Hashable, Entry] = {}
        self._lock = threading.Lock()

    @property
    def winner_takes_all(self) -> bool:
        """Whether any model with allowed terms shuts out every worse one."""
        return self.top == 1 and not self.rules.judge_fit

    def key(self, deviance: Any, rank: Any) -> Any:
        """What orders models as the criterion does."""
        straightened = self.criterion.straightened(deviance, self.problem.baseline)
        return self.scale[rank] * straightened + self.shift[rank]

    def alive(self, bounds: np.ndarray) -> bool:
        """Whether a model with these bounds on its deviance, at each size, may still join."""
        return bool((bounds <= self.limits).any())

    def term_range(self, bounds: np.ndarray) -> tuple[int, int]:
        """The fewest and most terms that a model with these bounds may hold and still join."""
        fewest, most = self.rules.fewest, self.rules.most
        if not self.by_size:
            return fewest, most
        alive = np.flatnonzero(bounds <= self.limits)
        return (max(fewest, int(alive[0])), min(most, int(alive[-1]))) if len(alive) else (0, 0)

    def consider(self, subset: Subset) -> bool:
        """Fit a model and offer it. True if it is now among the incumbents."""
        if subset in self._members or not self.rules.allow_terms(subset):
            return subset in self._members
        return self.offer(Scored(subset, *self.problem.score(subset)))

    def offer(self, model: Scored) -> bool:
        """Keep a fitted model if it is good enough, and allowed. True if it is kept."""
        if (
            not model.deviance <= self.limits[self.size(model)]
            or model.rank > self.highest_rank
            or not self.rules.allow_terms(model.subset)
            or (self.rules.judge_fit and not self.rules.allow_fit(self.problem, model.subset))
        ):
            return False
        span: Hashable = model.subset
        if self.top > 1 and not self.problem.triangle.independent:
            columns = self.problem.terms.columns(model.subset)
            span = self.size(model), self.problem.triangle.span(columns)
        key = model.deviance if self.by_size else float(self.key(model.deviance, model.rank))
        with self._lock:
            self._insert(Entry(key, model, self.problem.terms.tie_rank, span))
            return span in self._members and self._members[span].model.subset == model.subset

    def models(self) -> list[Scored]:
        """In order of size if `by_size`, and then from the best down."""
        with self._lock:
            return [entry.model for _, slot in sorted(self._slots.items()) for entry in slot]

    def leaders(self) -> list[Scored]:
        """The best model, or the best of each size."""
        with self._lock:
            return [slot[0].model for _, slot in sorted(self._slots.items())]

    def best(self) -> Scored | None:
        """The leader with the best criterion."""
        leaders, tie_rank = self.leaders(), self.problem.terms.tie_rank
        if len(leaders) < 2:
            return leaders[0] if leaders else None
        _, deviances, ranks = zip(*leaders, strict=True)
        keys = self.key(np.array(deviances), np.array(ranks)).tolist()
        entries = (Entry(*pair, tie_rank, None) for pair in zip(keys, leaders, strict=True))
        return min(entries).model

    def lower_bounds(self, open_bounds: Iterable[np.ndarray]) -> np.ndarray:
        """At each size, the least deviance of a model that is unexamined and might still join."""
        least = reduce(np.minimum, open_bounds, np.full(len(self.limits), np.inf))
        return np.where(least <= self.limits, least, np.inf)

    def size(self, model: Scored) -> int:
        return len(model.subset) if self.by_size else model.rank

    def _insert(self, entry: Entry) -> None:
        size = self.size(entry.model)
        slot = self._slots.setdefault(size if self.by_size else 0, [])
        if twin := self._members.get(entry.span):
            if twin.tie_order() <= entry.tie_order():
                return
            slot.remove(twin)
        bisect.insort(slot, entry)
        self._members[entry.span] = entry
        cutoff = np.inf if self.within is None else self._furthest(slot[0].key)
        while len(slot) > self.top or slot[-1].key > cutoff:
            del self._members[slot.pop().span]
        if len(slot) == self.top:
            cutoff = min(cutoff, slot[-1].key)
        if self.by_size:
            self.limits[size] = min(self.limits[size], cutoff * (1 + 2 * TIE))
        elif cutoff < np.inf:
            with np.errstate(all="ignore"):  # A huge penalty can round the scale to zero.
                allowed = (cutoff + 2 * TIE * abs(cutoff) - self.shift) / self.scale
            allowed = self.criterion.deviance_limit(allowed, self.problem.baseline)
            np.fmin(self.limits, np.maximum(allowed, CLOSED), out=self.limits)

    def _furthest(self, best_key: float) -> float:
        criterion, baseline = self.criterion, self.problem.baseline
        loss = criterion.loss_of_key(best_key, baseline) + self.within
        return max(float(criterion.key_of_loss(loss, baseline)), best_key) * (1 + TIE)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            slots = {size: list(slot) for size, slot in self._slots.items()}
            return {**vars(self), "_slots": slots, "_members": dict(self._members), "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock(), limits=state["limits"].copy())
