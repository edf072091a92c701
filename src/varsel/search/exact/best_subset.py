"""The exact search, and the course that it takes."""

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
from varsel.parallel import thread_count
from varsel.search.backends import backend
from varsel.search.exact.driver import Run
from varsel.search.exact.heuristics import Heuristics
from varsel.search.exact.incumbents import Incumbents
from varsel.search.exact.proof import conclude, standing
from varsel.search.exact.rules import Rules
from varsel.search.exact.tree import Task
from varsel.search.outcome import Outcome, Scored, Search
from varsel.search.sizes import validated_size
from varsel.search.validation import Measure, judge_of, measure_named, size_limit
from varsel.show.progress import progress

_QUICK_FIT = 1e8  # multiplications in a fit, up to which the tree goes before the stepwise search
_ALONE = 0.003  # seconds before threads are worth starting
_HARD = 0.1  # seconds before heuristics are worth running
_SHORTCUT_NODES = 5_000
_DEPTH_FIRST = 0.96  # of the time limit; the rest goes to the bound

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
            return validated_size(self, Measure(name, self), problem, self.time_limit)
        start, incumbents = clock(), self._incumbents(problem)
        tree = backend(problem, "tree")(incumbents.problem, incumbents.rules)
        run = Run(tree, incumbents, [Task.whole(incumbents)], self.node_limit or math.inf)
        if _fit_cost(problem) <= _QUICK_FIT:
            run.work(clock() + _ALONE)
        try:
            if run.open_tasks():
                self._persevere(run, start)
        except KeyboardInterrupt:
            run.interrupted = True
        brief = replace(self, executor=None) if self.executor else self
        return conclude(run, partial(brief._nearby, problem))

    def _incumbents(self, problem: Problem) -> Incumbents:
        baseline = problem.baseline
        most = min(size_limit(self.max_size, problem), len(problem.terms))
        if baseline.wide:
            most = min(most, max(problem.n - baseline.intercept - 1, len(problem.forced)))
        if self.min_size > most:
            raise InputError(f"No model satisfies `min_size`: the largest has {most} terms.")
        return Incumbents(
            problem.compact() if self.executor else problem,
            Rules.of(problem.terms, self, most),
            resolve(self.criterion, baseline),
            by_size=self.by_size,
            top=MOST_MODELS if self.within is not None and self.top == 1 else self.top,
            within=self.within,
        )

    def _persevere(self, run: Run, start: float) -> None:
        """Share the work out. The longer it lasts, the more goes into finding good incumbents."""
        limit = math.inf if self.time_limit is None else self.time_limit
        problem, threads = run.incumbents.problem, thread_count(self.threads)
        with progress("Searching", self.time_limit) as bar:

            def watch() -> None:
                if bar.due:
                    bar.update(clock() - start, standing(run))

            def expired() -> bool:
                watch()
                return clock() >= start + limit

            heuristics = Heuristics(run.incumbents, expired)
            if run.nodes:
                wait = _HARD * (1 + problem.least_squares * _fit_cost(problem) / 3e6)
                run.work_on_threads(threads, min(clock() + wait, start + 0.1 * limit), watch)
            elif not problem.least_squares:
                began = clock()
                heuristics.least_squares()
                # With so many rows the tree often needs fewer fits than a stepwise search does.
                if (patience := 40 * (clock() - began)) < limit:
                    run.work_on_threads(threads, clock() + min(patience, 0.3 * limit), watch)
            if run.open_tasks():
                began = clock()
                heuristics.stepwise()
                until = clock() + max(1.5 * _HARD, 10 * (clock() - began))
                run.work_on_threads(threads, min(until, start + 0.3 * limit), watch)
            if run.open_tasks():
                heuristics.further()
            if run.open_tasks() and run.nodes < run.node_limit:
                until = start + limit * (0.6 if run.active else 1)
                shortcuts = run.tree.shortcuts(run.incumbents)
                while clock() < until and (task := next(shortcuts, None)):
                    Run(run.tree, run.incumbents, [task], _SHORTCUT_NODES).work(until)
                    watch()
            until = start + limit * _DEPTH_FIRST
            if self.executor is None:
                run.work_on_threads(threads, until, watch)
            else:
                run.work_on_executor(self.executor, self.threads, until, watch)
            if run.active:
                run.work_on_weakest(start + limit)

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
        return replace(near, chosen=choice.subset, models=models, figures=figures)


def _fit_cost(problem: Problem) -> int:
    """About how many multiplications a step of the full model's fit takes."""
    columns = len(problem.terms.spare)
    return (min(problem.n, columns) if problem.least_squares else problem.n) * columns**2
