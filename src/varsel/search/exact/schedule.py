"""How a search spends its time: on the tree, on good incumbents, and on a bound worth reporting."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from varsel.compiled import clock
from varsel.options.search import WorkOptions
from varsel.parallel import thread_count
from varsel.search.exact.driver import Run
from varsel.search.exact.heuristics import Heuristics
from varsel.search.exact.proof import standing
from varsel.search.exact.rules import FREE, IN, OUT
from varsel.search.exact.tree import Task
from varsel.show.progress import Progress, progress

_QUICK_FIT = 1e8  # multiplications in a fit, up to which the tree goes before the stepwise search
_ALONE = 0.003  # seconds before threads are worth starting
_HARD = 0.1  # seconds before heuristics are worth running
_SHORTCUT_NODES = 5_000
_FIRST_ROUND = 2.0  # seconds; each later round lasts as long as all that went before
_DEPTH_FIRST = 0.88  # of a round; what restarts leave of the rest goes to the weakest bounds
_RESTARTS = 0.06  # of a round
_SETTLING = 0.06  # of the last round, for finding the terms on which all better models agree


@dataclass
class Schedule:
    run: Run
    options: WorkOptions
    start: float
    _bar: Progress = field(init=False)

    def follow(self) -> None:
        """Work until the search is over, the time is up, or the user interrupts."""
        if self._fit_cost <= _QUICK_FIT:
            self.run.work(clock() + _ALONE)
        try:
            if self.run.open_tasks():
                with progress("Searching", self.options.time_limit) as self._bar:
                    self._find_incumbents()
                    while self.run.active and not self._expired():
                        self._round()
        except KeyboardInterrupt:
            self.run.interrupted = True

    def _find_incumbents(self) -> None:
        """The longer the tree lasts, the more goes into heuristics."""
        run, problem = self.run, self.run.incumbents.problem
        heuristics, began = Heuristics(run.incumbents, self._expired), clock()
        if run.nodes:
            # The Gaussian tree's own greedy paths serve a wide problem for a while.
            wait = _HARD * (1 + problem.least_squares * self._fit_cost / 3e6)
            self._on_threads(min(began + wait, self._at(0.1)))
        elif not problem.least_squares:
            heuristics.least_squares()
            # With so many rows the tree often needs fewer fits than a stepwise search does.
            if (until := began + 40 * (clock() - began)) < self._at(1):
                self._on_threads(min(until, self._at(0.3)))
        if run.open_tasks():
            began = clock()
            heuristics.stepwise()
            self._on_threads(min(clock() + max(1.5 * _HARD, 10 * (clock() - began)), self._at(0.3)))
        if run.open_tasks():
            heuristics.further()
        if run.open_tasks() and run.nodes < run.node_limit:
            until, shortcuts = (
                self._at(0.6 if run.active else 1),
                run.tree.shortcuts(run.incumbents),
            )
            while clock() < until and (task := next(shortcuts, None)):
                Run(run.tree, run.incumbents, [task], _SHORTCUT_NODES).work(until)
                self._watch()

    def _round(self) -> None:
        """Go depth first, which proves soonest, and then narrow the gap that this leaves."""
        run, began, options = self.run, clock(), self.options
        length = max(began - self.start, _FIRST_ROUND)
        last = began + 1.5 * length >= self._at(1)
        length = self._at(1) - began if last else length
        settling = _SETTLING * length * (last and not run.incumbents.by_size)
        until = began + _DEPTH_FIRST * length - settling
        if options.executor is None:
            self._on_threads(until)
        else:
            run.work_on_executor(options.executor, options.threads, until, self._watch)
        until += _RESTARTS * length
        if run.active:
            self._restart(until)
        if run.active and settling:
            self._settle(until + settling)
        if run.active and (last or run.node_limit == math.inf):  # A node limit must be repeatable.
            run.work_on_weakest(began + length, self._watch)

    def _restart(self, until: float) -> None:
        """Look for better models away from the best, where the tree may not come for long."""
        run, rng = self.run, np.random.default_rng(self.run.nodes)
        heuristics = Heuristics(run.incumbents, lambda: self._expired() or clock() >= until)
        while run.node_limit == math.inf and not heuristics.expired():
            heuristics.restart(rng)

    def _settle(self, until: float) -> None:
        """Try to rule out, for each term, all the models that differ from the best on that term."""
        run, best = self.run, self.run.incumbents.best()
        known = Task.whole(run.incumbents)
        held = np.isin(range(len(known.state)), best.subset if best else ())
        terms = sorted(np.flatnonzero(known.state == FREE).tolist(), key=lambda term: ~held[term])
        for place, term in enumerate(terms):
            if (now := clock()) >= until:
                break
            state = IN if held[term] else OUT
            trial = Run(run.tree, run.incumbents, [known.moved(term, -state)])
            trial.work(now + min(3 / (len(terms) - place), 1) * (until - now))
            if not trial.open_tasks():
                known = known.moved(term, state)
        run.restrict(known.state)

    @cached_property
    def _fit_cost(self) -> int:
        """About how many multiplications a step of the full model's fit takes."""
        problem = self.run.incumbents.problem
        columns = len(problem.terms.spare)
        return (min(problem.n, columns) if problem.least_squares else problem.n) * columns**2

    def _at(self, share: float) -> float:
        """The time when this share of the limit is used up."""
        limit = self.options.time_limit
        return math.inf if limit is None else self.start + share * limit

    def _on_threads(self, until: float) -> None:
        self.run.work_on_threads(thread_count(self.options.threads), until, self._watch)

    def _expired(self) -> bool:
        self._watch()
        return clock() >= self._at(1)

    def _watch(self) -> None:
        if self._bar.due:
            self._bar.update(clock() - self.start, standing(self.run))
