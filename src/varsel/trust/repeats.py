"""Running a search many times within a time limit, on threads or on an executor."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from varsel.compiled import clock, expect_much_work
from varsel.criteria import Criterion
from varsel.errors import InputError
from varsel.options.search import WorkOptions
from varsel.parallel import ordered_map, single_threaded_blas, thread_count
from varsel.search.outcome import Outcome, Search
from varsel.show.progress import progress
from varsel.terms import Subset
from varsel.trust.study import Study

_LEAST_SECONDS = 0.02
"""For one search, so that a pause of the machine does not cut an easy one short."""
_PILOTS = 5
_WORTH_COMPILING = 50  # repeats
_BATCH_SECONDS = 0.05
_REMOTE_BATCH_SECONDS = 0.5
_WORTH_THREADS_SECONDS = 0.002
"""A quicker repeat holds the interpreter lock most of the time, and threads would slow it."""


class Repeat(NamedTuple):
    """One selection on other rows, and what was measured after it."""

    chosen: Subset
    criterion: Criterion | None
    stopped: str | None
    lost_level: bool
    trouble: bool
    figures: tuple

    @classmethod
    def of(cls, found: Outcome, lost: bool, trouble: str | None, *figures: object) -> "Repeat":
        return cls(found.chosen, found.criterion, found.stopped, lost, bool(trouble), figures)


Task = Callable[[Search, int], Repeat]
"""Does the repeat of this number. Nothing but the number may decide its rows."""


@dataclass(frozen=True)
class Tally:
    """What became of the repeats."""

    asked: int
    used: int
    failed: int
    """The search or the fit was impossible: no feasible model, or a constant response."""
    lost_level: int
    """A level of a factor, or a value of a yes-or-no column, was absent."""
    troubled: int
    """The chosen model separated the response, or its fit did not converge."""
    unproved: int
    """An exact search did not finish, and its best model so far was used."""
    stopped: str | None
    """Why some repeats were never run: "time limit" or "interrupt"."""
    failure: str | None
    """The commonest reason for failing."""

    def to_dict(self) -> dict[str, object]:
        return vars(self)

    def notices(self, unit: str) -> Iterator[str]:
        """What the reader must know, where `unit` is "repeats" or "folds"."""
        ran = self.used + self.failed
        if self.stopped:
            advice = " Raise `time_limit` for the rest." * (self.stopped == "time limit")
            yield f"The {self.stopped} came after {ran:,} of {self.asked:,} {unit}.{advice}"
        if self.unproved:
            yield (
                f"In {self.unproved:,} of {ran:,} {unit} the exact search did not finish, and its "
                "best model so far was used. Raise `time_limit`, or set `max_size`."
            )
        if self.failed:
            yield f"{self.failed:,} of {ran:,} {unit} failed and are left out: {self.failure}"


class Runner(WorkOptions):
    """Where repeats run, and for how long in all."""

    def choice(self, study: Study) -> Outcome:
        """The search on all the rows, which comes first and may take a quarter as long."""
        limit = self.time_limit and self.time_limit / 4
        return study.choice(threads=self.threads, executor=None, time_limit=limit)

    def run(self, title: str, task: Task, search: Search, count: int) -> tuple[list[Repeat], Tally]:
        """The repeats that succeeded, in order.

        Each exact search gets an equal share of the time. Those that it cuts short then share what
        the others left over, so the result is exact whenever the time is ample on the whole.
        """
        if count >= _WORTH_COMPILING:
            expect_much_work()
        deadline = clock() + (self.time_limit or math.inf)
        results: dict[int, Repeat | str] = {}
        todo, share, stopped = list(range(count)), 0.0, "time limit"
        try:
            with single_threaded_blas():
                while todo and (larger := self._share(deadline, len(todo))) > 2 * share:
                    share = larger
                    limit = share if self.time_limit else None
                    inner = search.adjusted(threads=1, executor=None, time_limit=limit)
                    self._pass(title, partial(_batch, task, inner), todo, deadline, results)
                    todo = [n for n, result in results.items() if _stopped(result) == "time limit"]
        except KeyboardInterrupt:
            if not results:
                raise
            stopped = "interrupt"
        return _tallied(list(results.values()), count, stopped)

    def _share(self, deadline: float, searches: int) -> float:
        """Seconds for each search, with a fifth kept back for the work around it."""
        workers = min(thread_count(self.threads), searches)
        return max(0.8 * (deadline - clock()) * workers / searches, _LEAST_SECONDS)

    def _pass(
        self,
        title: str,
        work: Callable[[Sequence[int]], dict[int, Repeat | str]],
        todo: list[int],
        deadline: float,
        results: dict[int, Repeat | str],
    ) -> None:
        """Run `todo` into `results`, in batches sized by the time that the first few take."""
        with progress(title, len(todo)) as bar:
            times = []
            for number in todo[: 1 if self.executor else _PILOTS]:
                start = time.perf_counter()
                results |= work([number])
                times.append(time.perf_counter() - start)
                if times[-1] > _BATCH_SECONDS / _PILOTS:
                    break
            done, each = len(times), max(min(times), 1e-6)  # the first are slowed by cold caches
            seconds = _REMOTE_BATCH_SECONDS if self.executor else _BATCH_SECONDS
            size = math.ceil(min(seconds / each, len(todo) / 16))
            batches = [todo[first : first + size] for first in range(done, len(todo), size)]
            threads = self.threads if each >= _WORTH_THREADS_SECONDS else 1
            finished = ordered_map(
                work,
                batches,
                threads=threads,
                executor=self.executor,
                expired=lambda: clock() >= deadline,
            )
            with closing(finished):
                while clock() < deadline and (batch := next(finished, None)):
                    results |= batch
                    bar.update(done := done + len(batch))


def changed_default(outcome: Outcome, done: list[Repeat]) -> str | None:
    """A notice if fewer rows changed the default criterion."""
    others = [r.criterion for r in done if r.criterion and r.criterion != outcome.criterion]
    if not others:
        return None
    return (
        f"On their own rows, {len(others):,} of the repeated searches used "
        f"{others[0].label} by default. Give `criterion` to hold it fixed."
    )


def _batch(task: Task, search: Search, numbers: Sequence[int]) -> dict[int, Repeat | str]:
    """Each repeat, or the message with which it failed."""
    results: dict[int, Repeat | str] = {}
    for number in numbers:
        try:
            results[number] = task(search, number)
        except InputError as error:
            results[number] = str(error)
        if _stopped(results[number]) == "interrupt":  # the search itself caught Ctrl-C
            raise KeyboardInterrupt
    return results


def _stopped(result: Repeat | str) -> str | None:
    return None if isinstance(result, str) else result.stopped


def _tallied(results: list[Repeat | str], asked: int, stopped: str) -> tuple[list[Repeat], Tally]:
    repeats = [result for result in results if not isinstance(result, str)]
    failures = Counter(result for result in results if isinstance(result, str))
    failure = max(failures, key=failures.__getitem__, default=None)
    if not repeats:
        raise InputError(f"The search failed on every part of the rows that was tried: {failure}")
    return repeats, Tally(
        asked=asked,
        used=len(repeats),
        failed=failures.total(),
        lost_level=sum(repeat.lost_level for repeat in repeats),
        troubled=sum(repeat.trouble for repeat in repeats),
        unproved=sum(repeat.stopped not in (None, "unreliable fit") for repeat in repeats),
        stopped=stopped if len(results) < asked else None,
        failure=failure,
    )
