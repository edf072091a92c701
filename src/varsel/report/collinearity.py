"""How far the candidates stand in for one another."""

import numpy as np
import pandas as pd

from varsel.model.fit import Fit
from varsel.model.linear import LinearProblem
from varsel.show.blocks import Notice, Sentence, Table
from varsel.show.page import Page
from varsel.trust.study import Study, leading

_MOST_COLUMNS = 2000
_HIGH_VIF = 10
_HIGH_CORRELATION = 0.7


def collinearity(study: Study) -> Page:
    if len(study.problem.terms.owner) > _MOST_COLUMNS:
        return Page(Sentence(f"Not examined, as there are over {_MOST_COLUMNS:,} columns."))
    pairs = _correlated(study)
    caption = f"Columns with a correlation beyond ±{_HIGH_CORRELATION}"
    return Page(
        _inflation(study),
        leading(pairs, caption, 10) if len(pairs) else Sentence(f"{caption}: none."),
    )


def _inflation(study: Study) -> Page:
    if study.problem.baseline.wide:
        return Page(Sentence("With so few rows, every column is a combination of the others."))
    # Of the design alone: a generalised model's own would be swamped by any separation.
    linear = LinearProblem(triangle=study.problem.fitted.triangle, terms=study.problem.terms)
    full = Fit.of(linear, tuple(range(len(linear.terms))), study.design.recipe)
    vif = full.vif.sort_values(ascending=False, kind="stable")
    redundant = pd.DataFrame(full.redundant.items(), columns=["column", "is determined by"])
    high = (
        f"{(vif > _HIGH_VIF).sum()} of {len(vif)} candidates have a variance inflation factor "
        f"above {_HIGH_VIF}, so a search may choose any of several near equivalents."
    )
    low = f"No candidate has a variance inflation factor above {_HIGH_VIF}."
    return Page(
        Notice(high) if vif.max() > _HIGH_VIF else Sentence(low),
        leading(vif.to_frame(), "The highest variance inflation factors of the candidates", 10),
        Table(redundant, "Redundant columns") if len(redundant) else None,
    )


def _correlated(study: Study) -> pd.DataFrame:
    """Pairs of columns from different terms, the strongest first."""
    triangle, terms = study.problem.fitted.triangle, study.problem.terms
    columns = np.flatnonzero(~terms.spare & (triangle.norms[:-1] > 0))
    unit = triangle.matrix[:, columns] / triangle.norms[columns]
    correlation, owner = unit.T @ unit, terms.owner[columns]
    first, second = np.nonzero((np.abs(correlation) > _HIGH_CORRELATION) & (owner[:, None] < owner))
    names = np.array(terms.column_names, object)[columns]
    pairs = {"first": names[first], "second": names[second]}
    table = pd.DataFrame(pairs | {"correlation": correlation[first, second]})
    return table.sort_values("correlation", key=np.abs, ascending=False, ignore_index=True)
