"""What printing a selection shows."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from varsel.model import summary
from varsel.selection.findings import Findings
from varsel.show.blocks import Facts, Heading, Notice, Sentence, Table
from varsel.show.cells import cell
from varsel.show.page import Page

_LONGEST_LIST = 90
_MOST_MODELS = _MOST_TERMS = 100
_MOST_COEFFICIENTS = 40
_USUAL = ("rss", "deviance", "adj_r2", "cp", "aic", "bic")
# For each way that an exact search can stop short: what happened, and what would help.
_STOPS = {
    "time limit": ("reached its time limit", "Raise `time_limit`, or set a lower `max_size`."),
    "interrupt": ("was interrupted", ""),
    "too many models": ("has too many models to rule out", "Set a lower `max_size`."),
    "unreliable fit": ("met a model that could not be fitted reliably", ""),
}


def screen(choice: Findings) -> Page:
    fit = choice.fit
    setting = summary.setting(fit)
    response = fit.recipe.response + (f" ({setting.pop('Family')})" if "Family" in setting else "")
    terms, more = choice.terms[:_MOST_TERMS], len(choice.terms) - _MOST_TERMS
    terms += [f"and {more:,} more"] * (more > 0)
    facts = {"Response": response, "Terms": terms, "Fit": summary.headline(fit).text}
    work = "Nodes searched" if choice.exact else "Models evaluated"
    effort = [f"{work}: {choice.evaluated:,}."] * bool(choice.evaluated)
    return Page(
        _unproved(choice),
        Heading(_title(choice)),
        Facts(facts | setting),
        map(Notice, choice.notes),
        summary.cautions(fit),
        _coefficients(choice),
        summary.remarks(fit),
        forecast_table(choice.forecast),
        _models(choice) if choice.steps.empty else _log(choice),
        Sentence(" ".join(choice.data_used + effort)),
    )


def forecast_table(forecast: pd.DataFrame | None) -> Table | None:
    if forecast is None:
        return None
    return Table(forecast, "Forecast from the last row, with its 95% interval")


def listed(choice: Findings) -> pd.DataFrame:
    """The search's own models if there are several, and otherwise the best of each size."""
    return choice.table if len(choice.table) > 1 else choice.sizes


def deciding(choice: Findings) -> str:
    """The column of the table that made the choice. After a search by tests, BIC stands in."""
    own = f"lasso_{choice.criterion}"
    return own if own in choice.table else choice.criterion or "bic"


def figures(table: pd.DataFrame, criterion: str | None) -> pd.DataFrame:
    """The columns of the usual criteria and of this one, where they have values."""
    wanted = dict.fromkeys((*_USUAL, criterion, f"{criterion}_se"))
    shown = table[[name for name in wanted if name in table]].dropna(axis=1, how="all")
    return shown.round({"r2": 12, "adj_r2": 12, "deviance": 9})  # or a zero would show as 1e-16


def changes(before: Sequence[str], after: Sequence[str]) -> list[str]:
    """What turns one model into another, as +term and -term."""
    old, new = set(before), set(after)
    return [f"+{t}" for t in after if t not in old] + [f"-{t}" for t in before if t not in new]


def _title(choice: Findings) -> str:
    title = choice.method[:1].upper() + choice.method[1:]
    if not choice.exact:
        return title
    status = "proved optimal" if choice.optimal else "not proved optimal"
    if "proved" in choice.table:
        return f"{title}: {status}, with {choice.criterion_label} to choose among them"
    return f"{title} by {choice.criterion_label}: {status}"


def _unproved(choice: Findings) -> Notice | None:
    if choice.optimal or not choice.stopped:
        return None
    reason, remedy = _STOPS.get(choice.stopped, (f"reached its {choice.stopped}", ""))
    text = f"Not proved optimal: the search {reason}, and this is the best model that it found."
    if choice.bound is not None and choice.gap and math.isfinite(choice.gap):
        text += f" No model's {choice.criterion_label} is better than {cell(choice.bound)}"
        text += f", a gap of {cell(choice.gap)}."
    return Notice(f"{text} {remedy}".rstrip())


def _coefficients(choice: Findings) -> Page:
    fit, caption = choice.fit, "Coefficients"
    frame = summary.coefficient_table(fit).frame
    if fit.estimate.has_errors:
        if choice.shrunken is not None:
            frame.insert(0, "shrunken", choice.shrunken.reindex(frame.index, fill_value=0.0))
            caption = "The shrunken model, which predicts, and then its refit"
        caption += ". The p-values and intervals ignore the selection; see `infer`."
    if len(frame) <= _MOST_COEFFICIENTS:
        return Page(Table(frame, caption))
    # The levels of factors make way first. The intercept's column, -1, counts as one wide.
    widths = np.append(np.diff(fit.layout.starts)[fit.layout.owner], 1)[fit.shown_columns]
    shown = frame[widths == 1].head(_MOST_COEFFICIENTS)
    rest = f"{len(frame) - len(shown):,} more are in the JSON, and in fit.coefficients in Python."
    return Page(Table(shown, caption), Sentence(rest))


def _models(choice: Findings) -> Table | None:
    if not choice.optimal and len(choice.table) == 1:  # a stopped search has taken long enough
        return None
    table = listed(choice)
    by_size = "proved" in table
    if not by_size:
        caption = "The best models, in order" if choice.exact else "The models"
    elif "proved" in choice.table:
        caption = "The best of each size"
    else:
        caption = "The best of each size tried; `by_size` proves every size"
    if len(table) > _MOST_MODELS:
        caption += f"; the first {_MOST_MODELS} of {len(table):,}"
        table = table.head(_MOST_MODELS)
    lists = list(table["terms"])
    marks = ["*" * chosen for chosen in table["chosen"]]
    key = ["* chosen"]
    if by_size and not table["proved"].all():
        marks = [mark + "?" * (not sure) for mark, sure in zip(marks, table["proved"], strict=True)]
        key.append("? not proved")
    shown = table[["size"]].join(figures(table, choice.criterion)).assign(terms=lists)
    if max(len(cell(terms)) for terms in lists) > _LONGEST_LIST:
        if by_size:
            shown["terms"] = [lists[0], *(changes(*pair) for pair in pairwise(lists))]
            key.append("terms change from the row above")
        else:
            shown["terms"] = [changes(choice.terms, terms) or "(as above)" for terms in lists]
            key.append("terms change from the choice")
    if "Wald" in (choice.criterion_label or ""):
        key.append("the figures come from Wald statistics")
    shown.insert(0, "", marks)
    return Table(shown, f"{caption} ({', '.join(key)})")


def _log(choice: Findings) -> Page:
    steps = choice.steps
    if choice.shrunken is None:
        measures = figures(steps, choice.criterion)
    else:  # the usual criteria are those of the refits, and did not make the choice
        steps = steps[steps["chosen"] | (steps["action"] != "")]
        name = deciding(choice)
        measures = steps.filter(["alpha", name, f"{name}_se"])
    shown = steps.loc[:, :"size"].iloc[:, :-1].join(measures)
    shown.insert(0, "", ["*" * chosen for chosen in steps["chosen"]])
    candidates = choice.candidates
    return Page(
        None if candidates is None else Table(candidates, "Every candidate at each step"),
        Table(shown, "Steps (* chosen)"),
    )
