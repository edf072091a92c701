"""Models, or searches, side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from varsel.criteria import Criterion, resolve
from varsel.data.recipe import Design
from varsel.errors import InputError
from varsel.model.problem import Problem
from varsel.search.catalog import COMPARED, make_search
from varsel.search.outcome import Outcome, Scored
from varsel.selection.screen import changes, figures
from varsel.selection.tables import model_table
from varsel.show.blocks import Heading, Notice, Sentence, Table
from varsel.show.page import Displayed, Page
from varsel.terms import Subset


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """Models side by side, on the same rows.

    Attributes
    ----------
    table
        A row for each model, with `size`, `terms` and every criterion. Given models are named in
        `model`, with their distance `delta` from the best and their Akaike `weight`.
        For searches there are `criterion`, `search`, the criterion's `value`, `optimal`,
        and the `shortfall` from the best value that any search reached.
    notes
        Cautions about the data, and why any search was left out.
    """

    table: pd.DataFrame
    notes: list[str]
    data_used: list[str]
    labels: Mapping[str, str]
    """Each criterion that ranks them, in words."""

    def page(self) -> Page:
        if searches := "search" in self.table:
            groups = self.table.groupby("criterion", sort=False)
            tables = [_searches(self.labels[name], rows) for name, rows in groups]
        else:
            [(name, label)] = self.labels.items()
            shown = self.table[["model", "size"]].join(figures(self.table, name))
            shown = shown.join(self.table[["delta", "weight", "terms"]].round(4))
            tables = [Table(shown, f"The distance from the best, and the weight, are by {label}")]
        return Page(
            Heading("Searches side by side" if searches else "Models side by side"),
            tables,
            map(Notice, self.notes),
            Sentence(" ".join(self.data_used)),
        )

    def to_dict(self) -> dict[str, Any]:
        return {"table": self.table, "notes": self.notes, "data_used": self.data_used}


def compare_models(
    problem: Problem, design: Design, models: Mapping[str, Subset], by: str | float | None = None
) -> Comparison:
    """Each model's distance from the best, and its weight, are by AICc unless `by` says."""
    baseline = problem.baseline
    criterion = resolve(("qaicc" if baseline.quasi else "aicc") if by is None else by, baseline)
    if not criterion.likelihood:
        raise InputError(f"{criterion.label} gives no model weights. Use aic, aicc or bic.")
    table = _scored(problem, list(models.values()), criterion)
    table.insert(0, "model", list(models))
    table["delta"] = table[criterion.name] - table[criterion.name].min()
    table["weight"] = (support := np.exp(-table["delta"] / 2)) / support.sum()
    usage, labels = design.usage, {criterion.name: criterion.label}
    return Comparison(table, usage.warnings(), usage.sentences(), labels)


def compare_searches(
    problem: Problem,
    design: Design,
    criteria: Sequence[str | float | None] | None = None,
    searches: Sequence[str] = COMPARED,
    **shared: Any,
) -> Comparison:
    """Run each search under each criterion, with those of the `shared` options that it takes."""
    baseline, usage = problem.baseline, design.usage
    if criteria is None:  # where the rows are few, AIC runs on towards a perfect fit
        criteria = [None] if baseline.crowded else ["qaic" if baseline.quasi else "aic", None]
    if not (searches and criteria):
        raise InputError("Name at least one of `searches` and one of `criteria`.")
    tables, notes, labels = [], usage.warnings(), {}
    for typed in criteria:
        criterion = resolve(typed, baseline)
        name = str(typed) if criterion.name == "gic" else criterion.name
        outcomes: dict[str, Outcome] = {}
        for search in searches:
            plan = make_search(search, typed).adjusted(**shared)
            try:
                outcomes[search] = plan(problem).uninterrupted()
            except InputError as refusal:
                if not outcomes:
                    raise
                notes.append(f"The {search} search is left out. {refusal}")
        tables.append(_shortfalls(problem, outcomes, criterion, name))
        labels[name] = criterion.label
    table = pd.concat(tables, ignore_index=True)
    return Comparison(table, list(dict.fromkeys(notes)), usage.sentences(), labels)


def _scored(problem: Problem, subsets: list[Subset], by: Criterion | None = None) -> pd.DataFrame:
    return model_table(problem, [Scored(subset, *problem.score(subset)) for subset in subsets], by)


def _shortfalls(
    problem: Problem, choices: dict[str, Outcome], criterion: Criterion, name: str
) -> pd.DataFrame:
    table = _scored(problem, [choice.chosen for choice in choices.values()], criterion)
    loss = criterion.sign * table[criterion.name]
    leading = {
        "criterion": name,
        "search": list(choices),
        "value": table[criterion.name],
        "shortfall": loss - loss.min(),
        "optimal": [choice.optimal for choice in choices.values()],
    }
    return pd.DataFrame(leading).join(table)


def _searches(label: str, rows: pd.DataFrame) -> Table:
    rows = rows.sort_values("shortfall", kind="stable")
    best, *others = rows["terms"]
    shown = rows[["search", "size", "value", "shortfall"]].rename(columns={"value": label})
    shown["terms"] = [best, *(changes(best, terms) or "the same" for terms in others)]
    reference = "proved optimum" if rows["optimal"].any() else "best found, which is not proved"
    return Table(shown, f"By {label}: the shortfall and the changes are from the {reference}")
