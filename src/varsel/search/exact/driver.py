"""Who works on which branch, and when the search stops.

The calling thread works alone for a moment, which is all that a small search needs. After that it
only watches, so Ctrl-C never lands in the middle of a branch, and no branch is lost from the bound.
"""

import bisect
import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait

import numpy as np

from varsel.compiled import clock
from varsel.parallel import submit
from varsel.search.exact.incumbents import Incumbents
from varsel.search.exact.rules import IN, OUT
from varsel.search.exact.tree import Branch, Task, Tree
from varsel.search.outcome import Scored

_GLANCE = 0.05  # seconds between looks at the clock and the progress bar
_JOB = 0.25  # seconds that an executor's worker goes without news of better models
_JOBS = 32  # in flight on an executor, unless `threads` says how many


class Run:
    """The open branches of one search."""

    def __init__(
        self,
        tree: Tree,
        incumbents: Incumbents,
        branches: Sequence[Branch],
        node_limit: float = math.inf,
    ) -> None:
        self.tree, self.incumbents, self.node_limit = tree, incumbents, node_limit
        self.nodes, self.interrupted = 0, False
        self._waiting = list(branches)
        self._working: dict[object, Sequence[Branch]] = {}
        self._shelved: list[Branch] = []
        self._changed = threading.Condition()
        self._idle = 0

    @property
    def active(self) -> bool:
        """Whether there is work that can be done."""
        return bool(self._waiting or self._working) and self.nodes < self.node_limit

    def open_tasks(self) -> list[Task]:
        """The work that is left, and that may still hold a better model."""
        with self._changed:
            branches = [*self._waiting, *self._shelved]
            branches += [branch for held in self._working.values() for branch in held]
        return [task for task in _tasks(branches) if self.incumbents.alive(task.bounds)]

    def work(self, until: float) -> None:
        """Advance on this thread, at least once."""
        while self._waiting:
            remaining, nodes = self._waiting[-1].advance(self.tree, self.incumbents)
            self._waiting.pop()
            self._put_back(remaining, nodes)
            if self.nodes >= self.node_limit or clock() >= until:
                return

    def work_on_threads(self, threads: int, until: float, watch: Callable[[], None]) -> None:
        if not self.active or clock() >= until:
            return
        if threads == 1 and threading.current_thread() is not threading.main_thread():
            self.work(until)  # Ctrl-C only reaches the main thread
            return
        stop = threading.Event()
        with ThreadPoolExecutor(threads, "varsel") as pool:
            try:
                workers = [pool.submit(self._take_turns, stop) for _ in range(threads)]
                while clock() < until and not wait(workers, _pause(until), FIRST_COMPLETED).done:
                    watch()
            finally:
                with self._changed:
                    stop.set()
                    self._changed.notify_all()
        for worker in workers:
            worker.result()

    def _take_turns(self, stop: threading.Event) -> None:
        me = object()
        remaining: Sequence[Branch] = ()
        nodes = 0
        while True:
            with self._changed:
                self._working.pop(me, None)
                self._put_back(remaining, nodes)
                if self._idle:
                    self._changed.notify_all()
                self._idle += 1
                while self._working and not self._waiting and not stop.is_set():
                    self._changed.wait()
                self._idle -= 1
                if stop.is_set() or not self.active:
                    return
                branch = self._waiting.pop()
                self._working[me] = [branch]
            remaining, nodes = branch.advance(self.tree, self.incumbents)
            if self._idle and len(remaining) == 1:
                remaining = remaining[0].split()

    def work_on_executor(
        self, executor: Executor, jobs: int | None, until: float, watch: Callable[[], None]
    ) -> None:
        """Each job starts from the latest incumbents, and brings back its finds and leftovers."""
        futures: list[Future[tuple[list[Task], list[Scored], int]]] = []
        self._waiting[:] = _tasks(self._waiting)
        try:
            while self.active and clock() < until:
                for free in range(min((jobs or _JOBS) - len(futures), len(self._waiting)), 0, -1):
                    batch = self._waiting[::-free]
                    futures.append(submit(executor, _job, self.tree, self.incumbents, batch))
                    self._working[futures[-1]] = batch
                    del self._waiting[::-free]
                for future in wait(futures, _pause(until), FIRST_COMPLETED).done:
                    leftovers, models, nodes = future.result()
                    for model in models:
                        self.incumbents.offer(model)
                    self._put_back(leftovers, nodes)
                    del self._working[future]
                    futures.remove(future)
                watch()
        finally:
            for future in futures:
                future.cancel()
                self._waiting += self._working.pop(future, ())

    def work_on_weakest(self, until: float, watch: Callable[[], None]) -> None:
        """Narrow the gap, which depth first leaves wide, by a step on each weakest task in turn."""
        limits = np.maximum(self.incumbents.limits, 1e-100)

        def weakness(branch: Branch) -> float:
            return -(branch.tasks()[0].bounds / limits).min()

        self._waiting[:] = sorted(_tasks(self._waiting), key=weakness)
        while self.active and clock() < until:
            step = Run(self.tree, self.incumbents, self._waiting[-1:], node_limit=2)
            step.work(until)
            self.nodes += step.nodes
            self._shelved += step._shelved
            for task in _tasks(step._waiting):
                bisect.insort(self._waiting, task, hi=len(self._waiting) - 1, key=weakness)
            self._waiting.pop()
            watch()

    def restrict(self, known: np.ndarray) -> None:
        """Give the waiting tasks these states, in which every model that may still join agrees."""
        tasks = (task for task in _tasks(self._waiting) if (task.state * known >= 0).all())
        self._waiting[:] = [task.moved(known == IN, IN).moved(known == OUT, OUT) for task in tasks]

    def _put_back(self, branches: Sequence[Branch], nodes: int) -> None:
        self.nodes += nodes
        for branch in branches:
            (self._shelved if branch.hopeless else self._waiting).append(branch)


def _job(
    tree: Tree, incumbents: Incumbents, tasks: list[Branch]
) -> tuple[list[Task], list[Scored], int]:
    run = Run(tree, incumbents, tasks[::-1])
    run.work(clock() + _JOB)
    return run.open_tasks(), incumbents.models(), run.nodes


def _tasks(branches: Sequence[Branch]) -> list[Task]:
    return [task for branch in branches for task in branch.tasks()]


def _pause(until: float) -> float:
    return min(max(until - clock(), 0), _GLANCE)
