"""A search's answer, as users see it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from varsel.criteria import cautions
from varsel.data.recipe import Design
from varsel.errors import InputError
from varsel.model import saved
from varsel.model.fit import Fit
from varsel.output import PathLike
from varsel.selection.findings import Findings, Origin, Parts, forecast_of, predicted, predicting
from varsel.selection.saved import findings_of, saved_findings
from varsel.selection.screen import forecast_table, screen
from varsel.show.blocks import Notice, Sentence
from varsel.show.page import Displayed, Page

if TYPE_CHECKING:  # a saved model loads without matplotlib, and without compiled code
    from matplotlib.figure import Figure

    from varsel.model.problem import Problem
    from varsel.search.outcome import Outcome, Search

_IN_JSON = (
    *("optimal", "method", "criterion", "criterion_label", "evaluated", "stopped", "bound", "gap"),
    *("notes", "data_used", "table", "steps", "shrunken", "forecast", "candidates"),
)
_FORCED = (
    "The other terms were chosen for their fit, so a forced term's coefficient can be far from its "
    "effect. `effect` chooses the controls for that."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Selection(Findings, Displayed):
    """The model that a search chose. It works after the data has changed or gone.

    Attributes
    ----------
    terms
        The names of the chosen terms, in the order of the candidates.
    optimal
        True only when the choice is proved to be the best.
    method
        The procedure, in words.
    criterion, criterion_label
        The column of `table` that made the choice, and its name in words; None where a test did.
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
    data_used
        Which rows and columns were used, in sentences.
    """

    search: Search | None = None
    """What was run, so that a check can repeat it. It is not saved."""
    inputs: tuple[PathLike, ...] = ()
    """The files of the data, which `save` never overwrites."""

    @classmethod
    def of(
        cls,
        search: Search,
        problem: Problem,
        design: Design,
        inputs: Iterable[PathLike] = (),
        outcome: Outcome | None = None,
    ) -> Self:
        """Run a search, unless its `outcome` is known."""
        problem.check_firth(search.firth)
        outcome = outcome or search(problem)
        by, proof = outcome.criterion, outcome.certificate
        warnings = cautions(by, problem.baseline) if by else []
        if problem.forced and len(problem.forced) < len(problem.terms):
            warnings.append(_FORCED)
        return cls(
            terms=problem.terms.names_of(outcome.chosen),
            method=outcome.method,
            criterion=by.name if by else outcome.measure,
            criterion_label=by.label if by else outcome.measure,
            evaluated=int(outcome.evaluated),
            optimal=outcome.optimal,
            stopped=outcome.stopped,
            bound=proof.bound if proof else None,
            gap=proof.gap if proof else None,
            firth=search.firth,
            notes=[*design.usage.warnings(), *outcome.notes, *warnings],
            data_used=design.usage.sentences(),
            parts=Origin(outcome, problem, design, search.firth),
            search=search.adjusted(executor=None),  # the result outlives an executor
            inputs=tuple(inputs),
        )

    def outcome_on(self, problem: Problem) -> Outcome | None:
        """The search's outcome, if it is still at hand and was reached on this problem."""
        match self.parts:
            case Origin(outcome, own) if own.triangle is problem.triangle:
                return outcome
        return None

    def without_rows(self) -> Self:
        """The same selection with all its tables made, and with no link to the data."""
        made = {part.name: getattr(self.parts, part.name) for part in fields(Parts)}
        made["fit"] = replace(self.fit, training=None)
        return replace(self, parts=Parts(**made))

    @property
    def formula(self) -> str:
        """The chosen model as text that statsmodels accepts."""
        return self.fit.formula

    def predict(
        self,
        new: Any,
        interval: str | None = None,
        level: float = 0.95,
        weights: Any = 1.0,
        *,
        times: Any = None,
    ) -> pd.Series | pd.DataFrame:
        """The chosen model's expected response at new rows. See `Fit.predict`.

        After the lasso that is the shrunken model's. An interval is then the refit's, widened where
        it would not hold the prediction.
        """
        how = {"level": level, "weights": weights, "times": times}
        return predicted(self.fit, self.parts.penalised, new, interval, **how)

    def imputed(self, new: Any) -> pd.Series:
        """Whether each new row has a gap that `predict` fills."""
        return self.fit.imputed(new)

    @property
    def proportional_hazards(self) -> pd.DataFrame:
        """For a Cox model, the test of each term. See `Fit.proportional_hazards`."""
        return self.fit.proportional_hazards

    def refit(self) -> Fit:
        """The chosen terms, fitted on every row that is complete in them and in the response.

        That recovers the rows that were dropped for gaps in other candidates.
        """
        from varsel.model.wrapper import posed_like  # a saved model loads without compiled code

        if not isinstance(origin := self.parts, Origin) or origin.design.sample is None:
            raise InputError("`refit` needs the rows, and this selection was loaded or streamed.")
        design, usage = origin.design, origin.design.usage
        if not (self.terms and design.narrowed and usage.rows_incomplete) or usage.imputations:
            return self.fit
        own = design.narrowed(self.terms)
        assert own.sample is not None
        problem = posed_like(origin.problem.fitted, own.sample, own.terms)
        recipe = replace(own.recipe, inputs=design.recipe.inputs, missing=design.recipe.missing)
        everything = tuple(range(len(own.terms)))
        return Fit.of(problem, everything, recipe, firth=self.firth, rows=own.rows)

    def score(self, new: Any) -> dict[str, float]:
        """How well `predict` does on a test set. See `Fit.score`."""
        return predicting(self.fit, self.parts.penalised).score(new)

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
            "criterion" against size, or four "panels" of criteria; the "map" of terms by model;
            the step or lasso "path", or the error at each "penalty"; standardised "coefficients",
            a "forest" of ratios, or each variable's "effects"; "residuals"; or "survival" curves.
            By default, the path if there is one, and otherwise the criterion.
        """
        from varsel.selection.figures import figure

        return figure(self, kind)

    def save(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        """Write the model as JSON for `varsel.load`, unless `path` is its data or in `inputs`."""
        saved.write(path, self.fit, saved_findings(self), [*inputs, *self.inputs])

    def page(self) -> Page:
        return screen(self)

    def to_dict(self) -> dict[str, Any]:
        return self.fit.to_dict() | {name: getattr(self, name) for name in _IN_JSON}


def load(path: PathLike) -> Selection | Fit:
    """The selection, or the fit, that `save` wrote. Loading runs no code from the file."""
    document = saved.read(path)
    with saved.blaming(path):
        fit = Fit(**saved.fields_of(document))
        return Selection(**findings_of(document.selection, fit)) if document.selection else fit


@dataclass(frozen=True, repr=False)
class Single(Displayed):
    """One model of the user's own, reported as fully as a search's choice."""

    fit: Fit
    design: Design

    @property
    def notes(self) -> list[str]:
        return self.design.usage.warnings()

    @property
    def forecast(self) -> pd.DataFrame | None:
        last_row = self.design.last_row
        return None if last_row is None else forecast_of(self.fit, last_row)

    def page(self) -> Page:
        used = map(Sentence, self.design.usage.sentences())
        return Page(self.fit.page(), forecast_table(self.forecast), map(Notice, self.notes), used)

    def to_dict(self) -> dict[str, Any]:
        terms = self.fit.terms
        return self.fit.to_dict() | {
            "optimal": False,
            "notes": self.notes,
            "data_used": self.design.usage.sentences(),
            "table": [{"size": len(terms), "terms": terms, **self.fit.criteria}],
            "forecast": self.forecast,
        }
