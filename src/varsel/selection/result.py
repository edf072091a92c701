"""A search's answer, with names, a fitted model and tables. All of them are made on demand."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from varsel.show.page import Displayed, Page

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from varsel.data.design import Design
    from varsel.model.fit import Fit
    from varsel.model.problem import Problem
    from varsel.output import PathLike
    from varsel.search.outcome import Outcome, Search

# What a search adds to the fitted model, in JSON and in a saved file.
_FINDINGS = (
    *("optimal", "method", "criterion", "criterion_label", "evaluated", "stopped", "bound", "gap"),
    *("notes", "data_used", "table", "steps", "shrunken"),
)


class Selection(Displayed):
    """The model that a search chose. It works after the data has changed or gone.

    Attributes
    ----------
    terms
        The names of the chosen terms, in the order of the candidates.
    optimal
        True only when the choice is proved to be the best.
    method
        The procedure, in words.
    criterion
        The name of the column of `table` that made the choice; None where a test did.
    evaluated
        How many models the search evaluated or, for an exact search, nodes of its tree.
    stopped
        Why an exact search ended before its proof: "time limit", "interrupt", "too many models"
        or "unreliable fit".
    bound, gap
        After an exact search: the criterion that no model can beat, and the choice's distance
        from it.
    notes
        Cautions about the data and the search.
    """

    def __init__(
        self,
        search: Search,
        outcome: Outcome,
        problem: Problem,
        design: Design,
        firth: bool = False,
        inputs: Iterable[PathLike] = (),
    ) -> None:
        self.search, self.outcome = search, outcome
        self.problem, self._design, self.firth = problem, design, firth
        self._inputs = inputs

        self.terms = problem.terms.names_of(outcome.chosen)
        self.optimal = bool(outcome.optimal)
        self.method = outcome.method
        self.evaluated = int(outcome.evaluated)
        by = outcome.criterion
        self.criterion: str | None = by.name if by else getattr(outcome, "measure", None)
        self.stopped: str | None = getattr(outcome, "stopped", None)
        self.bound: float | None = getattr(outcome, "bound", None)
        self.gap: float | None = getattr(outcome, "gap", None)

    @cached_property
    def criterion_label(self) -> str | None:
        """The criterion in words."""
        return self.outcome.criterion.label if self.outcome.criterion else self.criterion

    @cached_property
    def data_used(self) -> list[str]:
        """Which rows and columns were used, in sentences."""
        return self._design.usage.sentences()

    @cached_property
    def notes(self) -> list[str]:
        return [*self.outcome.notes, *self._design.usage.warnings()]

    @cached_property
    def fit(self) -> Fit:
        """The chosen model, fitted."""
        from varsel.model.fit import Fit

        design, chosen = self._design, self.outcome.chosen
        return Fit.of(self.problem, chosen, design.recipe, firth=self.firth, rows=design.rows)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each model, with `size`, `terms`, every criterion, and whether it is `chosen`.

        The rows are the top models in order, the best of each size, or the path of a search.
        """
        from varsel.selection.tables import outcome_table

        return outcome_table(self.problem, self.outcome)

    @cached_property
    def steps(self) -> pd.DataFrame:
        """The log of a stepwise search or the lasso: step, action, term, df, F, p and criteria.

        An exact search takes no steps, so its log is empty.
        """
        import pandas as pd

        log = self._record("steps")
        if log is None:
            return pd.DataFrame(columns=["step", "action", "term"])
        return pd.DataFrame(log).join(self.table.drop(columns="terms"))

    @cached_property
    def candidates(self) -> pd.DataFrame | None:
        """Every move that was open at each step, after a search with `verbose=True`."""
        import pandas as pd

        columns = self._record("candidates")
        return pd.DataFrame(columns) if columns else None

    @cached_property
    def sizes(self) -> pd.DataFrame:
        """The best model found of each size tried, with the columns of `table`.

        After `best` this is a second, short search of the sizes near the chosen one, and the
        column `proved` says which rows it settled.
        """
        from varsel.selection.tables import nearby_sizes

        if not getattr(self.search, "by_size", True):
            return nearby_sizes(self.problem, self.search, self.outcome)
        table = self.table
        deviance = table["rss" if "rss" in table else "deviance"].mask(table["chosen"], -1)
        return table.loc[deviance.groupby(table["size"]).idxmin()].reset_index(drop=True)

    @cached_property
    def shrunken(self) -> pd.Series | None:
        """The lasso's own coefficients, on the original scale. `fit` is the unpenalised refit."""
        import pandas as pd

        values = self._record("shrunken")
        return None if values is None else pd.Series(values, dtype=float, name="shrunken")

    @cached_property
    def forecast(self) -> pd.DataFrame | None:
        """With `lead`, the forecast from the last row, and its 95% interval."""
        return forecast_of(self.fit, self._design.last_row)

    @property
    def formula(self) -> str:
        """The chosen model as text that statsmodels accepts."""
        return self.fit.formula

    def predict(
        self, new: Any, interval: str | None = None, level: float = 0.95, weights: Any = 1.0
    ) -> pd.Series | pd.DataFrame:
        """The expected response at new rows. See `Fit.predict`."""
        return self.fit.predict(new, interval, level, weights)

    def tidy(self, level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """A row for each coefficient. See `Fit.tidy`."""
        return self.fit.tidy(level, exponentiate)

    def glance(self) -> pd.DataFrame:
        """One row for the model. See `Fit.glance`."""
        return self.fit.glance()

    def augment(self, data: Any = None) -> pd.DataFrame:
        """The rows with fitted values and residuals. See `Fit.augment`."""
        return self.fit.augment(data)

    def to_statsmodels(self) -> Any:
        """The chosen model, fitted by statsmodels. See `Fit.to_statsmodels`."""
        return self.fit.to_statsmodels()

    def plot(self, kind: str | None = None) -> Figure:
        """A matplotlib figure; call its `savefig` to keep it. Needs the `plot` extra.

        Parameters
        ----------
        kind
            "criterion" against size, the "map" of terms by model, the step or lasso "path",
            standardised "coefficients", or "residuals". By default, the path if there is one,
            and otherwise the criterion.
        """
        from varsel.selection.figures import figure

        return figure(self, kind)

    def save(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        """Write the model as JSON for `varsel.load`, unless `path` is its data or in `inputs`."""
        from varsel.model.storage import save

        findings = {name: getattr(self, name) for name in _FINDINGS}
        save(path, self.fit, findings, [*inputs, *self._inputs])

    def page(self) -> Page:
        from varsel.selection.screen import screen

        return screen(self)

    def to_dict(self) -> dict[str, Any]:
        parts = {name: getattr(self, name) for name in (*_FINDINGS, "forecast", "candidates")}
        return self.fit.to_dict() | parts

    def _record(self, name: str) -> dict[str, Any] | None:
        """What only some searches record."""
        record = getattr(self.outcome, name, None)
        return record(self.problem) if record else None


def forecast_of(fit: Fit, last_row: pd.DataFrame | None) -> pd.DataFrame | None:
    """A prediction interval where the family has one, and otherwise one for the mean."""
    if last_row is None:
        return None
    return fit.predict(last_row, interval="prediction" if fit.family.gaussian else "confidence")
