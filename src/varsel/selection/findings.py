"""What a search found, as one record that is the same whether it was computed or loaded."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from varsel.data.recipe import Design
from varsel.estimate import Estimate
from varsel.model.fit import Fit
from varsel.selection.tables import best_of_each_size, outcome_table

if TYPE_CHECKING:  # a saved model loads without the compiled code that a problem brings
    from varsel.model.problem import Problem
    from varsel.search.outcome import Outcome


@dataclass(frozen=True, eq=False, kw_only=True)
class Parts:
    """The parts of the findings that take time to make."""

    fit: Fit
    table: pd.DataFrame
    steps: pd.DataFrame
    sizes: pd.DataFrame
    candidates: pd.DataFrame | None
    forecast: pd.DataFrame | None
    shrunken: pd.Series | None
    penalised: Estimate | None
    """The shrunken model that predicts. Its columns are numbered as those of `fit` are."""
    path: pd.DataFrame | None
    """A penalised path's standardised coefficients, with a row for each row of `table`."""


@dataclass(frozen=True, eq=False)
class Origin:
    """A search's outcome with its problem. It makes each of the `Parts` when first asked."""

    outcome: Outcome
    problem: Problem
    design: Design
    firth: bool

    @cached_property
    def fit(self) -> Fit:
        design, chosen = self.design, self.outcome.chosen
        how: dict[str, Any] = {"firth": self.firth, "rows": design.rows}
        return Fit.of(self.problem, chosen, design.recipe, shrunken=self.outcome.penalised, **how)

    @cached_property
    def table(self) -> pd.DataFrame:
        return outcome_table(self.problem, self.outcome)

    @cached_property
    def steps(self) -> pd.DataFrame:
        if self.outcome.path is None:
            return pd.DataFrame(columns=["step", "action", "term"])
        return pd.DataFrame(self.outcome.path.steps()).join(self.table.drop(columns="terms"))

    @cached_property
    def sizes(self) -> pd.DataFrame:
        certificate = self.outcome.certificate
        if certificate is None or certificate.nearby is None:
            return best_of_each_size(self.table)
        return outcome_table(self.problem, certificate.nearby())

    @cached_property
    def candidates(self) -> pd.DataFrame | None:
        path = self.outcome.path
        columns = path.candidates() if path and path.candidates else None
        return pd.DataFrame(columns) if columns else None

    @cached_property
    def forecast(self) -> pd.DataFrame | None:
        last_row = self.design.last_row
        return None if last_row is None else forecast_of(self.fit, last_row, self.penalised)

    @cached_property
    def shrunken(self) -> pd.Series | None:
        if (estimate := self.outcome.penalised) is None:
            return None
        names = estimate.names(self.problem.terms.column_names)
        return pd.Series(estimate.coefficients, names, dtype=float, name="shrunken")

    @cached_property
    def penalised(self) -> Estimate | None:
        if (estimate := self.outcome.penalised) is None:
            return None
        own = self.problem.terms.columns(self.outcome.chosen)
        return replace(estimate, columns=own.searchsorted(estimate.columns))

    @cached_property
    def path(self) -> pd.DataFrame | None:
        path = self.outcome.path
        if path is None or path.alphas is None:
            return None
        return pd.DataFrame(dict(path.standardised), range(len(path.alphas)))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Findings:
    terms: list[str]
    method: str
    criterion: str | None
    criterion_label: str | None
    evaluated: int
    optimal: bool
    stopped: str | None
    bound: float | None
    gap: float | None
    firth: bool
    notes: list[str]
    data_used: list[str]
    parts: Parts | Origin

    @property
    def exact(self) -> bool:
        """Whether the search set out to prove its choice."""
        return self.optimal or self.stopped is not None

    @property
    def fit(self) -> Fit:
        """The chosen model, fitted. After the lasso it is the unpenalised refit."""
        return self.parts.fit

    @property
    def table(self) -> pd.DataFrame:
        """A row for each model, with `size`, `terms`, every criterion, and whether it is `chosen`.

        The rows are the top models in order, the best of each size, or the path of a search.
        """
        return self.parts.table

    @property
    def steps(self) -> pd.DataFrame:
        """The log of a stepwise search or the lasso: step, action, term, df, F, p and criteria.

        An exact search takes no steps, so its log is empty.
        """
        return self.parts.steps

    @property
    def candidates(self) -> pd.DataFrame | None:
        """Every move that was open at each step, after a search with `verbose=True`."""
        return self.parts.candidates

    @property
    def sizes(self) -> pd.DataFrame:
        """The best model found of each size tried, with the columns of `table`.

        After `best` this is a second, short search of the sizes near the chosen one, and the
        column `proved` says which rows it settled.
        """
        return self.parts.sizes

    @property
    def shrunken(self) -> pd.Series | None:
        """The coefficients of the lasso, elastic net or ridge, on the original scale."""
        return self.parts.shrunken

    @property
    def forecast(self) -> pd.DataFrame | None:
        """With `lead`, the forecast from the last row, and its 95% interval."""
        return self.parts.forecast


def predicting(fit: Fit, penalised: Estimate | None) -> Fit:
    """The model that predicts, which is the shrunken one if there is one."""
    if penalised is None:
        return fit
    return replace(fit, estimate=replace(penalised, completion=fit.estimate.completion))


def predicted(
    fit: Fit, penalised: Estimate | None, new: Any, interval: str | None = None, **how: Any
) -> pd.Series | pd.DataFrame:
    """A shrunken model has no interval of its own, so it takes the refit's, widened to hold it."""
    if penalised is None or interval is None:
        return predicting(fit, penalised).predict(new, interval, **how)
    refit, own = fit.predict(new, interval, **how), predicting(fit, penalised).predict(new)
    limits = {"lower": np.minimum(refit["lower"], own), "upper": np.maximum(refit["upper"], own)}
    return refit.assign(prediction=own, **limits)


def forecast_of(fit: Fit, last: pd.DataFrame, penalised: Estimate | None = None) -> pd.DataFrame:
    """It has a prediction interval where the family has one, and otherwise one for the mean."""
    return predicted(fit, penalised, last, "prediction" if fit.family.gaussian else "confidence")
