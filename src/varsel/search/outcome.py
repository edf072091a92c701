"""What every search takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from varsel.criteria import Criterion
from varsel.estimate import Estimate
from varsel.model.problem import Problem
from varsel.options import among
from varsel.options.search import SearchOptions
from varsel.terms import Subset

Columns = dict[str, list[Any]]


class Scored(NamedTuple):
    """A model with all that a criterion needs. `rank` counts the intercept."""

    subset: Subset
    deviance: float
    rank: int


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """What an exact search has shown, whether or not it ran to the end."""

    bound: float
    """No allowed model has a better criterion than this."""
    gap: float
    """The distance from the chosen model's criterion to the bound."""
    stopped: str | None
    """Why the choice is not proved, such as "time limit" or "interrupt". None once it is."""
    floor: float
    """The least loss of any allowed model that the outcome does not list; infinite if none is."""
    by_size: bool = False
    """Whether the outcome lists the best models of each size, with a column "proved"."""
    nearby: "Callable[[], Outcome] | None" = None
    """Runs a short search, by size, of the sizes near the chosen one. It must pickle."""


@dataclass(frozen=True, kw_only=True)
class Path:
    """How a search went from each of its models to the next. Its functions must pickle."""

    steps: Callable[[], Columns]
    """Makes the log, with "step", "action", "term" and any tests for each model."""
    candidates: Callable[[], Columns] | None = None
    """Makes the table of every move that was open at each step, if those were recorded."""
    alphas: np.ndarray | None = None
    """For a penalised path, the penalty of each model."""
    standardised: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For a penalised path, each column's standardised coefficient at those penalties."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A search's answer in term indices. It needs only the first three fields."""

    chosen: Subset
    models: Sequence[Scored]
    """The rows of the result's table: the top models, the best of each size, or the path."""
    method: str
    """The procedure in words, such as "forward selection, entering at p < 0.05"."""
    criterion: Criterion | None = None
    """What made the choice, unless a test, a held-out error or another rule did."""
    measure: str | None = None
    """The held-out error that made the choice, which is one of `figures`."""
    evaluated: int = 0
    notes: tuple[str, ...] = ()
    position: int | None = None
    """The place of the choice among `models`, where several of them have its terms."""
    figures: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Further columns of the table, with a value for each model."""
    certificate: Certificate | None = None
    path: Path | None = None
    penalised: Estimate | None = None
    """The shrunken coefficients that were chosen. They predict, in place of the refit."""

    @property
    def stopped(self) -> str | None:
        """Why an exact search ended before its proof, if it did."""
        return self.certificate.stopped if self.certificate else None

    @property
    def optimal(self) -> bool:
        return self.certificate is not None and self.certificate.stopped is None

    def uninterrupted(self) -> Self:
        """Passes Ctrl-C on, for a caller that has more to do than to return this outcome."""
        if self.stopped == "interrupt":
            raise KeyboardInterrupt
        return self


@dataclass(frozen=True)
class Search(SearchOptions, ABC):
    """A search with its options. It pickles, and resampling may run it many times at once."""

    @abstractmethod
    def __call__(self, problem: Problem) -> Outcome: ...

    def adjusted(self, **options: Any) -> Self:
        """The same search with those of these options that it declares."""
        return replace(self, **among(type(self), options))
