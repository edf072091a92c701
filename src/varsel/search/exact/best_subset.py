"""The exact search: its options, and the course that it takes."""

import math
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import TYPE_CHECKING, cast

import numpy as np

from varsel.checks import check_count, check_number
from varsel.criteria import Criterion, resolve
from varsel.errors import InputError
from varsel.model.linear import LinearProblem
from varsel.model.problem import Problem
from varsel.parallel import thread_count
from varsel.search.exact.driver import Run
from varsel.search.exact.gaussian import GaussianTree
from varsel.search.exact.incumbents import MOST_MODELS, Incumbents
from varsel.search.exact.proof import Proof, conclude, standing
from varsel.search.exact.rules import Rules
from varsel.search.exact.tree import IN, Task, Tree
from varsel.search.validation import measure_named, size_limit
from varsel.show.progress import progress

if TYPE_CHECKING:
    from varsel.model.glm.problem import GeneralisedProblem

_ALONE = 0.003  # seconds before threads are worth starting
_HARD = 0.25  # seconds before a better incumbent is worth looking for
_SHORTCUT_NODES = 5_000
_DEPTH_FIRST = 0.96  # of the time limit; the rest goes to the bound


@dataclass(frozen=True)
class BestSubset:
    """The best models by a criterion, or of each size. Sizes count terms, forced ones included.

    Parameters
    ----------
    criterion
        A criterion's name, or a penalty per parameter. By default BIC, or EBIC on wide data.
    by_size
        Find the best model of each size. The criterion then chooses among those.
    top
        How many of the best models to keep, in all or of each size.
    within
        Keep every model whose criterion is this close to the best, or the `top` best of them.
    min_size, max_size
        The fewest and the most terms that a model may hold.
    exclusive
        Lists of terms. A model holds at most one from each list.
    requires
        Maps a term to the term, or terms, that must be in any model with it.
    signs
        Maps a term to +1 or -1, the sign that its coefficients must have if it is in the model.
    max_vif
        The highest (generalised) variance inflation factor that any term may have.
    max_p
        The highest p-value that any term may have, unless it is forced. A factor is tested whole,
        by its partial F or, in a generalised model, by Wald's test.
    time_limit
        Seconds, or None for no limit. The best model so far is returned, with a bound.
    threads
        By default, every core. With an executor, the number of jobs in flight.
    executor
        A `concurrent.futures` executor, such as a Dask client's, for the subtrees of a hard search.
    node_limit
        Stop after about this many nodes of the tree. On one thread, that is repeatable.
    """

    criterion: str | float | Criterion | None = None
    by_size: bool = False
    top: int = 1
    within: float | None = None
    min_size: int = 0
    max_size: int | None = None
    exclusive: Sequence[Sequence[str]] = ()
    requires: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    signs: Mapping[str, int | str] = field(default_factory=dict)
    max_vif: float | None = None
    max_p: float | None = None
    time_limit: float | None = 60
    threads: int | None = None
    executor: Executor | None = None
    node_limit: int | None = None

    def __post_init__(self) -> None:
        for name in "min_size", "max_size", "node_limit":
            check_count(name, getattr(self, name))
        for name, most in ("within", math.inf), ("time_limit", math.inf), ("max_p", 1):
            check_number(name, getattr(self, name), most)
        if not (isinstance(self.top, Integral) and 1 <= self.top <= MOST_MODELS):
            raise InputError(f"`top` must be from 1 to {MOST_MODELS:,}, not {self.top!r}.")
        if self.max_vif is not None and not (isinstance(self.max_vif, Real) and self.max_vif >= 1):
            raise InputError(f"`max_vif` must be a number of 1 or more, not {self.max_vif!r}.")
        if self.max_size is not None and (self.min_size or 0) > self.max_size:
            raise InputError("`min_size` must not be above `max_size`.")
        if measure_named(self.criterion):
            raise InputError(
                f"The exact search cannot rank by {self.criterion!r}, which has no bound. Use "
                "`forward` with it, or `validate` to cross-validate the exact search."
            )
        if self.within is not None and self.by_size:
            raise InputError("`within` compares models of all sizes. By size, use `top`.")

    def __call__(self, problem: Problem) -> Proof:
        incumbents = self._incumbents(problem)
        state = np.zeros(len(problem.terms), np.int8)
        state[list(problem.forced)] = IN
        root = Task(state, np.zeros(len(incumbents.limits)))
        run = Run(
            _tree(incumbents.problem, incumbents.rules),
            incumbents,
            [root],
            self.node_limit or math.inf,
        )
        interrupted = False
        deadline = time.monotonic() + (math.inf if self.time_limit is None else self.time_limit)
        run.work(time.monotonic() + _ALONE)
        if run.active or run.open_tasks():
            try:
                self._persevere(run, deadline)
            except KeyboardInterrupt:
                interrupted = True
        return conclude(run, interrupted)

    def _incumbents(self, problem: Problem) -> Incumbents:
        terms = problem.terms
        most = min(size_limit(self.max_size, problem), len(terms))
        if problem.baseline.wide:
            most = min(most, max(problem.n - problem.baseline.intercept - 1, len(problem.forced)))
        if (self.min_size or 0) > most:
            raise InputError(f"No model satisfies `min_size`: the largest has {most} terms.")
        rules = Rules.of(
            terms,
            self.min_size or 0,
            most,
            self.exclusive or (),
            self.requires or {},
            self.signs or {},
            self.max_vif,
            self.max_p,
        )
        criterion = resolve(self.criterion, problem.baseline)
        top = MOST_MODELS if self.within is not None and self.top == 1 else self.top
        if isinstance(problem, LinearProblem) and self.executor is not None:
            problem = problem.compact()
        return Incumbents(
            problem, rules, criterion, by_size=self.by_size, top=top, within=self.within
        )

    _board = _incumbents

    def _persevere(self, run: Run, deadline: float) -> None:
        """Share the work out, pausing once to look for better incumbents if it is hard."""
        start, threads = time.monotonic(), thread_count(self.threads)
        with progress("Searching", self.time_limit) as bar:

            def watch() -> None:
                if bar.due:
                    bar.update(time.monotonic() - start, standing(run))

            if run.active:
                run.work_on_threads(threads, min(start + _HARD, (start + deadline) / 2), watch)
            if run.nodes < run.node_limit and run.open_tasks():
                until = start + (deadline - start) * (0.6 if run.active else 1)
                for task in run.tree.shortcuts(run.incumbents):
                    if time.monotonic() >= until:
                        break
                    Run(run.tree, run.incumbents, [task], _SHORTCUT_NODES).work(until)
                    watch()
            until = start + (deadline - start) * _DEPTH_FIRST
            if self.executor is not None:
                run.work_on_executor(self.executor, self.threads, until, watch)
            elif run.active:
                run.work_on_threads(threads, until, watch)
            if run.active:
                run.work_on_weakest(deadline)


def _tree(problem: Problem, rules: Rules) -> Tree:
    if isinstance(problem, LinearProblem):
        return GaussianTree(problem, rules)
    from varsel.search.exact.likelihood.tree import LikelihoodTree

    return LikelihoodTree(cast("GeneralisedProblem", problem), rules)
