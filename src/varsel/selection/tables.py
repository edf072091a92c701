"""Models in term indices, as tables with names and criteria."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from varsel.criteria import Criterion, all_criteria

if TYPE_CHECKING:  # a saved model loads without the compiled code that a problem brings
    from varsel.model.problem import Problem
    from varsel.search.outcome import Outcome, Scored


def model_table(
    problem: Problem, models: Sequence[Scored], criterion: Criterion | None = None, **more: Any
) -> pd.DataFrame:
    """A row for each model. `criterion` gets a column too if it is not a standard one."""
    deviances = np.array([model.deviance for model in models])
    ranks = np.array([model.rank for model in models])
    values = all_criteria(deviances, ranks, problem.baseline)
    if criterion is not None and criterion.name not in values:
        values[criterion.name] = criterion.value(deviances, ranks, problem.baseline)
    sizes = [len(model.subset) for model in models]
    terms = [problem.terms.names_of(model.subset) for model in models]
    return pd.DataFrame({"size": sizes, "terms": terms, **values, **more}, copy=False)


def outcome_table(problem: Problem, outcome: Outcome) -> pd.DataFrame:
    """A search's models, with the columns that are particular to that search."""
    models, position = outcome.models, outcome.position
    if position is None:
        position = [model.subset for model in models].index(outcome.chosen)
    chosen = np.arange(len(models)) == position
    return model_table(problem, models, outcome.criterion, **outcome.figures, chosen=chosen)


def best_of_each_size(table: pd.DataFrame) -> pd.DataFrame:
    """The best-fitting row of each size, except that the chosen row always stays."""
    fit = np.where(table["chosen"], np.inf, np.fmax(table["loglik"].to_numpy(float), -np.inf))
    order = np.argsort(-fit, kind="stable")
    firsts = np.unique(table["size"].to_numpy()[order], return_index=True)[1]
    return table.take(order[firsts]).reset_index(drop=True)
