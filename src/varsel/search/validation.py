"""Judging models by their errors on rows that they were not fitted to."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from varsel.checks import check_count, check_number
from varsel.criteria import Baseline, Criterion, resolve
from varsel.errors import InputError, unknown
from varsel.folds import DEFAULT_FOLDS, Split, hold_out, k_fold, time_ordered
from varsel.linalg import Triangle
from varsel.model.linear import LinearProblem
from varsel.model.problem import Problem

_MEASURES = ("press", "cv", "holdout")


def measure_named(criterion: object) -> str | None:
    """The held-out measure that a user's criterion stands for, if any."""
    name = criterion.strip().casefold().replace("-", "") if isinstance(criterion, str) else None
    return name if name in _MEASURES else None


class Measure(NamedTuple):
    """A held-out criterion."""

    name: str
    label: str


Judge = Criterion | Measure
Choice = str | float | Criterion | None
"""A criterion as a user gives it."""


class Fold(NamedTuple):
    """One split of a least-squares problem."""

    train: Triangle
    test: np.ndarray
    """Has the cross-products of the test rows, measured from the training means."""
    n: int


@dataclass(frozen=True, kw_only=True)
class Validation:
    """The options of a search that say which rows are held out."""

    folds: int = DEFAULT_FOLDS
    holdout: float = 0.25
    seed: int = 0
    ordered: bool = False
    gap: int = 0

    def __post_init__(self) -> None:
        for name in ("folds", "seed", "gap"):
            check_count(name, getattr(self, name))
        check_number("holdout", self.holdout, most=1)

    def judge(self, choice: Choice, baseline: Baseline) -> Judge:
        name = measure_named(choice)
        if name:
            return Measure(name, self._label(name))
        if isinstance(choice, str) and get_close_matches(choice.casefold(), _MEASURES, cutoff=0.8):
            raise unknown("criterion", choice, _MEASURES)
        return resolve(choice, baseline)

    def splits(self, measure: str, problem: Problem) -> list[Split]:
        n = len(problem.rows(self._label(measure).capitalize()))
        if measure == "holdout":
            return [hold_out(n, self.holdout, self.seed, self.ordered, self.gap)]
        if self.ordered:
            return time_ordered(n, self.folds, self.gap)
        return k_fold(n, self.folds, self.seed)

    def triangles(
        self, measure: str, problem: LinearProblem, columns: np.ndarray | None = None
    ) -> Iterator[Fold]:
        """Each split as triangles, of all the design columns or only these."""
        random = measure == "cv" and not self.ordered
        if random and problem.fold_triangles:
            pieces = list(problem.fold_triangles(self.folds, self.seed))
            if columns is not None:
                pieces = [piece.reindexed(columns) for piece in pieces]
        else:
            splits, sample = self.splits(measure, problem), problem.rows("Validation")
            if columns is not None:
                sample = replace(sample, x=sample.x[:, columns])
            pieces = [Triangle.of(sample.take(split.test), settle=False) for split in splits]
        for i, test in enumerate(pieces):
            if random:
                train = Triangle.merge(pieces[:i] + pieces[i + 1 :])
            else:
                train = Triangle.of(sample.take(splits[i].train))
            shift = (test.origin - train.origin + test.excess - train.excess) * test.weight_sum**0.5
            yield Fold(train, np.vstack((test.matrix, shift)), test.n)

    def _label(self, measure: str) -> str:
        if measure == "cv":
            return f"{self.folds}-fold {'time-ordered ' * self.ordered}cross-validation"
        if measure == "holdout":
            which = "the last" if self.ordered else "a random"
            return f"the error on {which} {100 * self.holdout:g}% of the rows"
        return "PRESS"


def summarise(measure: str, errors: np.ndarray, counts: np.ndarray) -> dict[str, np.ndarray]:
    """A table's columns, from summed errors (folds × models) and the rows in each fold."""
    if measure == "press":
        return {measure: errors[0]}
    mean = errors.sum(axis=0) / counts.sum()
    if measure == "holdout":
        return {measure: mean}
    with np.errstate(invalid="ignore"):
        variance = counts @ (errors / counts[:, None] - mean) ** 2 / counts.sum()
    return {"cv": mean, "cv_se": np.sqrt(variance / (len(counts) - 1))}


def simplest_within(losses: np.ndarray, sizes: np.ndarray, slack: float) -> int:
    """The position of the smallest model whose loss is within `slack` of the least."""
    near = np.flatnonzero(losses <= losses.min() + np.nan_to_num(slack))
    return int(near[np.lexsort((losses[near], sizes[near]))[0]])


def check_one_se(criterion: object) -> None:
    if criterion is not None and measure_named(criterion) != "cv":
        raise InputError(
            f"`one_se` chooses by cross-validation, so it cannot go with {criterion!r}."
        )


def size_limit(max_size: int | None, problem: Problem) -> int:
    if max_size is None:
        return len(problem.terms) + 1
    if max_size < len(problem.forced):
        raise InputError(f"`max_size` must leave room for the {len(problem.forced)} forced terms.")
    return max_size
