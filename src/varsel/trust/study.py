"""What every check of a choice starts from, and what every result of one has."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from varsel.checks import as_spelt
from varsel.criteria import cautions
from varsel.data.recipe import Design
from varsel.errors import InputError, unknown
from varsel.estimate import Estimate
from varsel.model.problem import Problem
from varsel.model.robust import with_robust_errors
from varsel.search.outcome import Outcome, Search
from varsel.selection.result import Selection
from varsel.show.blocks import Facts, Notice, Sentence, Table
from varsel.show.page import Displayed, Page
from varsel.terms import Subset


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    """A search on a problem, and how the rows depend on one another."""

    problem: Problem
    design: Design
    search: Search
    outcome: Outcome | None
    """The search's own outcome on all the rows, if that is known already."""
    seed: int
    groups: np.ndarray | None
    """A code from 0 up for each row. Rows with the same code are never parted."""
    ordered: bool
    gap: int
    """With rows in time order, how many to leave between the past and what it predicts."""

    @classmethod
    def of(
        cls,
        problem: Problem,
        design: Design,
        search: Search | Selection,
        seed: int = 0,
        group_by: Any = None,
        ordered: bool | None = None,
        gap: int | None = None,
        **changes: Any,
    ) -> Self:
        """A study of a search, or of an earlier selection's, with any `changes` that it takes."""
        ordered = design.ordered if ordered is None else ordered
        gap, outcome = gap or max(design.recipe.lead - 1, 0) * ordered, None
        if isinstance(search, Search):
            changes |= {"seed": seed, "ordered": ordered, "gap": gap}
        elif search.search is None:
            raise InputError("A Selection from a file has no search to repeat. Name the `search`.")
        else:
            outcome, search = search.outcome_on(problem), search.search
        search = search.adjusted(**changes)
        problem.check_firth(search.firth)
        return cls(
            problem=problem,
            design=design,
            search=search,
            outcome=outcome,
            seed=seed,
            groups=_group_codes(problem, design, group_by),
            ordered=ordered,
            gap=gap,
        )

    def choice(self, **changes: Any) -> Outcome:
        """The search's outcome on all the rows."""
        return self.outcome or self.search.adjusted(**changes)(self.problem).uninterrupted()

    def estimate(self, subset: Subset) -> Estimate:
        return self.problem.estimate(subset, self.search.firth)

    def for_intervals(self, rows: np.ndarray | None = None) -> Problem:
        """The problem whose fits give intervals, on some rows or all. Groups become clusters."""
        problem = (self.problem if rows is None else self.problem.take(rows)).fitted
        sample = problem.sample
        if self.groups is None or sample is None or sample.clusters is not None:
            return problem
        groups = self.groups if rows is None else self.groups[rows]
        clustered = replace(problem, sample=replace(sample, clusters=groups[:, None]))
        jackknife = problem.has_leverage and sample.absorbed is None
        return with_robust_errors(clustered, "CR3" if jackknife else "CR1")

    def describe(self, outcome: Outcome, *notes: str | None) -> dict[str, Any]:
        """The fields of a `Finding` about this outcome."""
        usage, by = self.design.usage, outcome.criterion
        warnings = cautions(by, self.problem.baseline) if by else []
        unproved = None
        if stopped := outcome.stopped:
            unproved = (
                f"This rests on a search that stopped early ({stopped}); its choice is not proved."
            )
        return {
            "response": self.design.response,
            "n": self.problem.n,
            "method": outcome.method,
            "terms": self.problem.terms.names_of(outcome.chosen),
            "notes": (*filter(None, (unproved, *notes)), *warnings, *usage.warnings()),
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

    in_json: ClassVar[tuple[str, ...]]

    def body(self) -> Page:
        """What is particular to this result."""
        raise NotImplementedError

    def page(self) -> Page:
        facts = {"Response": self.response, "Search": self.method, "Chosen": self.terms}
        return Page(map(Notice, self.notes), Facts(facts), self.body(), map(Sentence, self.rows))

    def to_dict(self) -> dict[str, Any]:
        common = ("response", "n", "method", "terms", "notes")
        return {name: getattr(self, name) for name in (*common, *self.in_json)}


def _group_codes(problem: Problem, design: Design, group_by: Any) -> np.ndarray | None:
    if group_by is None:
        own = None if problem.sample is None else problem.sample.groups
        return None if own is None else pd.factorize(own)[0]
    problem.rows("`group_by`")
    assert design.rows is not None
    if isinstance(group_by, str):
        if design.table is None:
            raise InputError("This space has no named columns. Give `group_by` a label per row.")
        if (group_by := as_spelt(group_by, design.table.columns)) not in design.table.columns:
            raise unknown("column", group_by, design.table.columns)
        group_by = design.table[group_by]
    rows = design.usage.rows_read if design.table is None else len(design.table)
    if np.shape(group_by) != (rows,):
        raise InputError(f"`group_by` must be a column's name, or {rows:,} labels, one per row.")
    codes = pd.factorize(np.asarray(group_by)[design.rows])[0]
    if codes.min() < 0:
        row = design.rows[codes.argmin()] + 1
        raise InputError(f"`group_by` has no value in row {row}. Fill it in, or drop the row.")
    if codes.max() == 0:
        raise InputError("`group_by` puts all the rows in one group. It needs at least two.")
    return codes


def side_by_side(
    like: Estimate, columns: list[np.ndarray], values: list[np.ndarray]
) -> tuple[Estimate, np.ndarray]:
    """Several models' values for their coefficients as the rows of a matrix, with 0 if absent.

    The estimate that comes first has the `owners` and `names` of that matrix's columns.
    """
    union = replace(like, columns=np.unique(np.concatenate(columns)))
    owners, matrix = union.owners, np.zeros((len(values), len(union.owners)))
    for row, own, figures in zip(matrix, columns, values, strict=True):
        held = np.zeros(owners.max(initial=0) + 2, bool)
        held[own] = held[-1] = True  # every model has the intercepts, whose column is −1
        row[held[owners]] = figures
    return union, matrix


def leading(table: pd.DataFrame, caption: str, rows: int = 40) -> Table:
    """The first rows of a table, under a caption that says if there are more."""
    return Table(table.head(rows), caption + f" ({rows} of {len(table):,})" * (len(table) > rows))


def percentages(shares: pd.Series, chosen: list[str]) -> pd.DataFrame:
    """Each term's share for display, and whether the search chose it."""
    percent = (100 * shares).round().astype(int)
    return pd.DataFrame({"percent": percent, "chosen": shares.index.isin(chosen)})
