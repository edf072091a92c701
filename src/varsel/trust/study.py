"""What every check of a choice starts from, and what every result of one has."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from varsel.model.problem import Problem
from varsel.search.outcome import Outcome, Search
from varsel.show.blocks import Facts, Notice, Sentence, Table
from varsel.show.page import Displayed, Page
from varsel.terms import INTERCEPT

if TYPE_CHECKING:
    from varsel.data.design import Design


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    """A search on a problem, and how the rows depend on one another."""

    problem: Problem
    design: "Design"
    search: Search
    outcome: Outcome | None = None
    """The search's own on all the rows, if that is known already."""
    firth: bool = False
    """Whether the chosen terms are fitted by Firth's method."""
    seed: int = 0
    groups: np.ndarray | None = None
    """A code from 0 up for each row. Rows with the same code are never parted."""
    ordered: bool = False
    gap: int = 0
    """With rows in time order: how many to leave between the past and what it predicts."""

    def describe(self, outcome: Outcome, *notes: str | None) -> dict[str, Any]:
        """The fields of a `Finding` about this outcome."""
        usage = self.design.usage
        unproved = None
        if stopped := cut_short(outcome):
            unproved = (
                f"This rests on a search that stopped early ({stopped}); its choice is not proved."
            )
        return {
            "response": self.design.response,
            "n": self.problem.n,
            "method": outcome.method,
            "terms": self.problem.terms.names_of(outcome.chosen),
            "notes": (*filter(None, (unproved, *notes)), *usage.warnings()),
            "rows": tuple(usage.sentences()),
        }


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Finding(Displayed):
    """The common part of the results. None of them holds rows of the data."""

    response: str
    n: int
    method: str
    """The search, in words."""
    terms: list[str]
    """The terms that the search chose."""
    notes: tuple[str, ...]
    """What the reader must not miss."""
    rows: tuple[str, ...]
    """Which rows and columns were used, in sentences."""

    def body(self) -> Page:
        """What is particular to this result."""
        raise NotImplementedError

    def page(self) -> Page:
        facts = {"Response": self.response, "Search": self.method, "Chosen": self.terms}
        return Page(map(Notice, self.notes), Facts(facts), self.body(), map(Sentence, self.rows))

    def _parts(self, *names: str) -> dict[str, Any]:
        common = ("response", "n", "method", "terms", "notes")
        return {name: getattr(self, name) for name in (*common, *names)}


def cut_short(outcome: Outcome) -> str | None:
    """Why a search stopped before its end, if it did."""
    return getattr(outcome, "stopped", None)


def adjusted(search: Search, **options: object) -> Search:
    """The search with those of these options that it has."""
    own = {name: value for name, value in options.items() if hasattr(search, name)}
    return replace(search, **own) if own else search  # type: ignore[type-var]


def coefficient_names(problem: Problem, columns: np.ndarray) -> list[str]:
    names = [problem.terms.column_names[column] for column in columns]
    return [INTERCEPT] * problem.baseline.intercept + names


def full_model(problem: Problem) -> tuple[int, ...] | None:
    """All the terms, unless they would leave no residual degrees of freedom."""
    return None if problem.baseline.wide else tuple(range(len(problem.terms)))


def leading(table: pd.DataFrame, caption: str, rows: int = 40) -> Table:
    """The first rows of a table, under a caption that says if there are more."""
    return Table(table.head(rows), caption + f" ({rows} of {len(table):,})" * (len(table) > rows))


def percentages(shares: pd.Series, chosen: list[str]) -> pd.DataFrame:
    """Each term's share for display, and whether the search chose it."""
    percent = (100 * shares).round().astype(int)
    return pd.DataFrame({"percent": percent, "chosen": shares.index.isin(chosen)})
