"""Models, or searches, side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from varsel.criteria import Criterion, resolve
from varsel.errors import InputError, unknown
from varsel.model.problem import Problem
from varsel.search.catalog import options_of
from varsel.search.outcome import Scored
from varsel.selection.result import Selection
from varsel.selection.screen import changes, figures
from varsel.selection.tables import model_table
from varsel.show.blocks import Heading, Notice, Sentence, Table
from varsel.show.page import Displayed, Page
from varsel.terms import Subset

if TYPE_CHECKING:
    from varsel.space import ModelSpace

# A constraint that only some searches obey would make their shortfalls meaningless.
_OPTIONS = ("max_size", "time_limit", "threads", "executor")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """Models side by side, on the same rows.

    Attributes
    ----------
    table
        A row for each model, with `size`, `terms` and every criterion. Given models are named in
        `model`. For searches there are `criterion`, `search`, the criterion's `value`, `optimal`,
        and the `shortfall` from the best value that any search reached.
    notes
        Cautions about the data, and why any search was left out.
    """

    table: pd.DataFrame
    notes: list[str]
    data_used: list[str]
    labels: Mapping[str, str]
    """For searches, each criterion in words."""

    def page(self) -> Page:
        if self.labels:
            groups = self.table.groupby("criterion", sort=False)
            tables = [_searches(self.labels[name], rows) for name, rows in groups]
        else:
            shown = self.table[["model", "size"]].join(figures(self.table, "aicc"))
            tables = [Table(shown.join(self.table["terms"]))]
        return Page(
            Heading("Searches side by side" if self.labels else "Models side by side"),
            tables,
            map(Notice, self.notes),
            Sentence(" ".join(self.data_used)),
        )

    def to_dict(self) -> dict[str, Any]:
        return {"table": self.table, "notes": self.notes, "data_used": self.data_used}


def compare_models(space: "ModelSpace", models: Sequence[Any]) -> Comparison:
    first = models[0]
    if len(models) == 1 and isinstance(first, list | tuple):
        models = models if all(isinstance(item, str) for item in first) else first
    named: Mapping[Any, Any] = first if isinstance(first, Mapping) else dict(enumerate(models, 1))
    subsets = [space.subset(model) for model in named.values()]
    table = _scored(space.problem, subsets)
    table.insert(0, "model", [str(name) for name in named])
    usage = space.design.usage
    return Comparison(table, usage.warnings(), usage.sentences(), {})


def compare_searches(
    space: "ModelSpace", criteria: Any, searches: str | Sequence[str], options: dict[str, Any]
) -> Comparison:
    baseline, usage = space.problem.baseline, space.design.usage
    searches = [searches] if isinstance(searches, str) else list(searches)
    if criteria is None:  # on wide data AIC runs on to a perfect fit
        criteria = [None] if baseline.wide else ["aic", None]
    if not searches or criteria in ([], ()):
        raise InputError("Name at least one of `searches` and one of `criteria`.")
    for option in options.keys() - set(_OPTIONS):
        raise unknown("option", option, ["criteria", "searches", *_OPTIONS])

    tables, notes, labels = [], usage.warnings(), {}
    for typed in criteria if isinstance(criteria, list | tuple) else [criteria]:
        criterion = resolve(typed, baseline)
        name = str(typed) if criterion.name == "gic" else criterion.name
        choices = {}
        for search in searches:
            own = {key: value for key, value in options.items() if key in options_of(search)}
            try:
                choices[search] = space.select(search, typed, **own)
            except InputError as refusal:
                if not choices:
                    raise
                notes.append(f"The {search} search is left out. {refusal}")
        tables.append(_shortfalls(space.problem, choices, criterion, name))
        labels[name] = criterion.label
    table = pd.concat(tables, ignore_index=True)
    return Comparison(table, list(dict.fromkeys(notes)), usage.sentences(), labels)


def _scored(problem: Problem, subsets: list[Subset], by: Criterion | None = None) -> pd.DataFrame:
    return model_table(problem, [Scored(subset, *problem.score(subset)) for subset in subsets], by)


def _shortfalls(
    problem: Problem, choices: dict[str, Selection], criterion: Criterion, name: str
) -> pd.DataFrame:
    table = _scored(problem, [choice.outcome.chosen for choice in choices.values()], criterion)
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
