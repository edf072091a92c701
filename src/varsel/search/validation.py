"""Judging models by their errors on rows that they were not fitted to."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from varsel.criteria import LABELS, Criterion, resolve
from varsel.errors import InputError, unknown
from varsel.folds import Split, hold_out, splits_of
from varsel.linalg import Triangle
from varsel.model.linear import LinearProblem
from varsel.model.problem import Problem
from varsel.model.wrapper import Wrapper
from varsel.options.search import HeldOutOptions
from varsel.parallel import ordered_map, single_threaded_blas
from varsel.sample import Sample
from varsel.search.backends import backend
from varsel.terms import Subset

_MEASURES = ("press", "cv", "holdout")
# PRESS repeats a search for each row. Past this many rows it leaves them out in groups.
_LONE_ROWS, _GROUPS = 300, 50
# A row with so little left of its own cannot be predicted from the others.
_ALONE = 1e-10


class Fold(NamedTuple):
    train: Problem
    test: Sample
    n: int
    """The number of test rows, which `test` may hold in compressed form."""


class Measure(NamedTuple):
    """A held-out criterion, with the options that say which rows it holds out."""

    name: str
    options: HeldOutOptions

    @property
    def label(self) -> str:
        options = self.options
        if self.name == "cv" and not isinstance(options.folds, int):
            return "cross-validation on the given folds"
        if self.name == "cv":
            return f"{options.folds}-fold {'time-ordered ' * options.ordered}cross-validation"
        if self.name == "holdout":
            which = "the last" if options.ordered else "a random"
            return f"the error on {which} {100 * options.holdout:g}% of the rows"
        return "PRESS"

    def count(self, problem: Problem) -> int:
        """The number of folds."""
        if self.name == "press":
            groups = None if problem.sample is None else problem.sample.groups
            units = problem.n if groups is None else len(np.unique(groups))
            return units if units <= _LONE_ROWS else _GROUPS
        if self.name == "holdout":
            return 1
        folds = self.options.folds
        return folds if isinstance(folds, int) else len(self.splits(problem))

    @property
    def dealt(self) -> bool:
        """Whether each row is dealt at random into one fold."""
        counted = self.name == "press" or (
            self.name == "cv" and isinstance(self.options.folds, int)
        )
        return counted and not self.options.ordered

    def splits(self, problem: Problem) -> list[Split]:
        options, sample = self.options, problem.rows(self.label[0].upper() + self.label[1:])
        if self.name == "holdout":
            how = options.seed, options.ordered, options.gap, sample.groups
            return [hold_out(len(sample), options.holdout, *how)]
        folds = self.count(problem) if self.name == "press" else options.folds
        return splits_of(sample, folds, options.seed, options.gap if options.ordered else None)

    def folds(self, problem: Problem) -> Iterator[Fold]:
        return backend(problem, "folds")(problem, self)

    def columns(
        self,
        problem: Problem,
        errors_of: Callable[[Fold], ArrayLike],
        threads: int | None = 1,
    ) -> dict[str, np.ndarray]:
        """A table's columns, from the summed error of each model in each fold."""
        folds = self.folds(problem)
        results = ordered_map(lambda fold: (errors_of(fold), fold.n), folds, threads=threads)
        with nullcontext() if threads == 1 else single_threaded_blas():
            errors, counts = map(np.array, zip(*results, strict=True))
        if self.name != "cv":
            return {self.name: errors.sum(axis=0) / (1 if self.name == "press" else counts.sum())}
        mean = errors.sum(axis=0) / counts.sum()
        with np.errstate(invalid="ignore"):
            variance = counts @ (errors / counts[:, None] - mean) ** 2 / counts.sum()
        return {"cv": mean, "cv_se": np.sqrt(variance / (len(counts) - 1))}

    def error_of_models(self, problem: Problem) -> Callable[[Subset], float]:
        """The summed error of a given model, refitted without each set of test rows."""
        if self.name == "press":
            ordinary = problem.ordinary if isinstance(problem, Wrapper) else problem
            return lambda subset: _press(ordinary, subset)
        folds = list(self.folds(problem))
        return lambda s: sum(train.deviance_of(train.estimate(s), test) for train, test, _ in folds)


Judge = Criterion | Measure
Choice = str | float | Criterion | None
"""A criterion as a user gives it."""


def measure_named(criterion: object) -> str | None:
    """The held-out measure that a user's criterion stands for, if any."""
    name = criterion.strip().casefold().replace("-", "") if isinstance(criterion, str) else None
    return name if name in _MEASURES else None


def judge_of(choice: Choice, options: HeldOutOptions, problem: Problem) -> Judge:
    name = measure_named(choice)
    if name == "press" and options.ordered:
        raise InputError('PRESS predicts earlier rows from later ones. Use `criterion="cv"`.')
    if name == "press" and not problem.fitted.baseline.gaussian:
        raise InputError(
            f"The criterion 'press' has no meaning for the {problem.baseline.family} family. "
            'Use `criterion="cv"`.'
        )
    if name:
        return Measure(name, options)
    word = choice.casefold() if isinstance(choice, str) else ""
    if word not in LABELS and get_close_matches(word, _MEASURES, cutoff=0.8):
        raise unknown("criterion", choice, _MEASURES)
    return resolve(choice, problem.baseline)


def split_folds(problem: Problem, measure: Measure) -> Iterator[Fold]:
    """The folds of any problem."""
    for train, test in measure.splits(problem):
        try:
            fold = Fold(*problem.split(train, test), len(test))
        except InputError as error:
            if not problem.fitted.baseline.discrete:
                raise InputError(f"In a fold of {measure.label}: {error}") from None
            raise InputError(
                "There are too few events for the folds: with some rows held out, nothing is left "
                'to explain in the others. Use a criterion such as "bic", which needs no folds.'
            ) from None
        yield fold


def merged_folds(problem: LinearProblem, measure: Measure) -> Iterator[Fold]:
    """The folds of least squares. Each row is compressed once, and the triangles are merged."""
    count = measure.count(problem) if measure.dealt else 0
    if count and measure.name == "cv" and problem.fold_triangles:
        pieces = list(problem.fold_triangles(count, measure.options.seed))
    elif count and problem.n > count * len(problem.triangle.norms):
        splits, sample = measure.splits(problem), problem.rows("Validation")
        pieces = [Triangle.of(sample.take(test), settle=False) for _, test in splits]
    else:
        yield from split_folds(problem, measure)
        return
    for i, test in enumerate(pieces):
        train = Triangle.merge(pieces[:i] + pieces[i + 1 :])
        # These rows have the weight, the means and the cross-products of the test rows.
        weight = test.weight_sum / (2 * len(test.matrix))
        rows = test.means + np.vstack((test.matrix, -test.matrix)) / (2 * weight) ** 0.5
        sample = Sample(rows[:, :-1], rows[:, -1], np.full(len(rows), weight))
        yield Fold(replace(problem.compact(), triangle=train), sample, test.n)


def _press(problem: Problem, subset: Subset) -> float:
    sample, estimate = problem.rows("PRESS"), problem.estimate(subset)
    residuals = problem.working(estimate.at(sample), sample)[1]
    own = 1 - problem.leverages(estimate, sample)
    return float(np.sum((residuals / own) ** 2)) if own.min() > _ALONE else np.inf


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
