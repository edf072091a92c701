"""The exact search."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from varsel.compiled import clock
from varsel.criteria import resolve
from varsel.errors import InputError
from varsel.model.problem import Problem
from varsel.options.exact import MOST_MODELS, ExactOptions
from varsel.search.backends import backend
from varsel.search.exact.driver import Run
from varsel.search.exact.incumbents import Incumbents
from varsel.search.exact.proof import conclude
from varsel.search.exact.rules import Rules
from varsel.search.exact.schedule import Schedule
from varsel.search.exact.tree import Task
from varsel.search.outcome import Outcome, Scored, Search
from varsel.search.sizes import validated_size
from varsel.search.validation import Measure, judge_of, measure_named, size_limit

_MOST_REPEATS = 20  # of a row, on average; with more, a perfect fit is no accident

# The look at nearby sizes only accompanies a result, so its budget is small.
_SIZES_BELOW, _SIZES_ABOVE = 8, 3
_BRIEF = {"node_limit": 20_000, "time_limit": 1.0, "threads": 1, "executor": None}


@dataclass(frozen=True)
class BestSubset(ExactOptions, Search):
    """The best models by a criterion, or of each size. Sizes count terms, forced ones included."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_size is not None and self.min_size > self.max_size:
            raise InputError("`min_size` must not be above `max_size`.")
        if measure_named(self.criterion) and not self.by_size:
            raise InputError(
                f"The exact search cannot rank all models by {self.criterion!r}, which has no "
                "bound. With `by_size` it chooses the size of the best subset."
            )
        if self.within is not None and self.by_size:
            raise InputError("`within` compares models of all sizes. By size, use `top`.")

    def __call__(self, problem: Problem) -> Outcome:
        if name := measure_named(self.criterion):
            judge_of(name, self, problem)  # It refuses a measure that does not suit the problem.
            options = replace(self, one_se=self.one_se is not False)
            return validated_size(self, Measure(name, options), problem, self.time_limit)
        start, incumbents = clock(), self._incumbents(problem)
        tree = backend(problem, "tree")(incumbents.problem, incumbents.rules)
        run = Run(tree, incumbents, [Task.whole(incumbents)], self.node_limit or math.inf)
        Schedule(run, self, start).follow()
        brief = replace(self, executor=None) if self.executor else self
        return conclude(run, partial(brief._nearby, problem))

    def _incumbents(self, problem: Problem) -> Incumbents:
        baseline = problem.baseline
        most = min(size_limit(self.max_size, problem), len(problem.terms))
        rows = _distinct_rows(problem)
        if baseline.wide or rows < problem.n:
            most = min(most, max(rows - baseline.intercept - 1, len(problem.forced)))
        if self.min_size > most:
            raise InputError(f"No model satisfies `min_size`: the largest has {most} terms.")
        return Incumbents(
            problem.compact() if self.executor else problem,
            Rules.of(problem.terms, self, most),
            resolve(self.criterion, baseline),
            by_size=self.by_size,
            top=MOST_MODELS if self.within is not None and self.top == 1 else self.top,
            within=self.within,
            rows=rows,
        )

    def _nearby(self, problem: Problem, choice: Scored, proved: bool) -> Outcome:
        """The best model found of each size near the chosen one, under the same constraints."""
        size, largest = len(choice.subset), size_limit(self.max_size, problem)
        sizes = {
            "min_size": max(self.min_size, size - _SIZES_BELOW),
            "max_size": min(largest, size + _SIZES_ABOVE),
        }
        rows, near = [(choice, proved)], Outcome(chosen=(), models=[], method="best subset")
        with suppress(InputError):  # The budget may run out before any model meets the constraints.
            near = self.adjusted(by_size=True, top=1, within=None, **sizes, **_BRIEF)(problem)
        for model, sure in zip(near.models, near.figures.get("proved", ()), strict=True):
            # With factors the choice need not fit best of its size. Then both are listed.
            closer = model.rank > choice.rank and model.deviance < choice.deviance
            if len(model.subset) != size or closer:
                rows.insert(0, (model, sure))
        models, marks = zip(*sorted(rows, key=lambda row: len(row[0].subset)), strict=True)
        figures = {"proved": np.array(marks)}
        criterion = resolve(self.criterion, problem.baseline)
        return replace(
            near, chosen=choice.subset, models=models, criterion=criterion, figures=figures
        )


def _distinct_rows(problem: Problem) -> int:
    """The rank at which least squares can only interpolate. Repeats of a row do not raise it."""
    triangle, sample = problem.triangle, problem.sample
    if triangle.independent or sample is None or not problem.baseline.gaussian:
        return problem.n
    if not triangle.wide and triangle.matrix[-1, -1] ** 2 > triangle.residual_floor:
        return problem.n
    count = len({(row.tobytes(), y) for row, y in zip(sample.x, sample.y.tolist(), strict=True)})
    return (
        count
        if count <= problem.baseline.columns and problem.n <= _MOST_REPEATS * count
        else problem.n
    )
