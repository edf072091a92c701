"""Honest prediction error: the whole selection, repeated without the rows that judge it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from varsel.errors import InputError, unknown
from varsel.model.metrics import LABELS, roc
from varsel.options.trust import ValidateOptions
from varsel.selection.result import Selection
from varsel.show.blocks import Heading, Sentence, Table
from varsel.show.page import Page
from varsel.trust.calibration import calibration
from varsel.trust.held_out import bootstrap, cross_validation
from varsel.trust.repeats import Runner, Tally, changed_default
from varsel.trust.shrinkage import uniformly_shrunken
from varsel.trust.study import Finding, Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MODELS = pd.Index(["selection", "full", "null"], name="model")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Validation(Finding):
    """The error of the whole procedure on rows that it never saw.

    Attributes
    ----------
    metrics, apparent
        What the field expects of this response, by name: honestly estimated, and on the rows that
        chose the model. They hold some of "rmse", "mae", "auc", "brier", "log_loss", "accuracy",
        "c_index", "calibration_slope", "calibration_intercept" and "calibration_in_the_large".
    predictions
        After cross-validation, each held-out row by its position in the data: its `round` and
        `fold`, what was `observed`, and the `prediction` or each class's probability.
    horizon
        For a time to an event, the time by which `predictions` give each row's `risk` of it.
    table
        For the `selection`, the `full` model and the `null` model: the `apparent_error`, the
        `honest_error` with its standard error, and the `apparent_r2` and `honest_r2`. The error
        is the mean deviance, which for a Gaussian response is the mean squared error.
    folds
        For each fold or resample: the terms chosen, and the error of the three models.
    shrinkage, shrunken
        After the bootstrap: the factor that corrects the slopes for overfitting, and the chosen
        model with its slopes multiplied by it, as a `Selection`.
    tally
        How many folds were used, failed, lost a level, or ran out of time.
    """

    scheme: str
    measure: str
    explained: str
    """What one less the ratio of the errors is called."""
    tally: Tally
    table: pd.DataFrame
    folds: pd.DataFrame
    metrics: dict[str, float]
    apparent: dict[str, float]
    predictions: pd.DataFrame | None
    horizon: float | None = None
    shrinkage: float | None = None
    shrunken: Selection | None = None

    in_json = (
        *("scheme", "measure", "apparent_r2", "honest_r2", "metrics", "apparent", "shrinkage"),
        *("table", "folds", "tally"),
    )

    @property
    def apparent_r2(self) -> float:
        """The chosen model's R², or share of deviance explained, on the rows that chose it."""
        return float(self.table["apparent_r2"]["selection"])

    @property
    def honest_r2(self) -> float:
        """The share of the null model's held-out error that the procedure removes."""
        return float(self.table["honest_r2"]["selection"])

    def plot(self, kind: str = "calibration") -> Figure:
        """The held-out predictions' "calibration", or their "roc" curve, as a matplotlib figure."""
        from varsel.show import plots

        if kind not in ("calibration", "roc"):
            raise unknown("kind of plot", kind, ["calibration", "roc"])
        if self.predictions is None:
            raise InputError("This plot needs the held-out predictions of rows kept in memory.")
        rows = self.predictions
        if kind == "roc":
            if "auc" not in self.metrics:
                raise InputError('A ROC curve needs a yes/no response. Plot the "calibration".')
            weights = rows.get("weight", pd.Series(1.0, rows.index)).to_numpy()
            curve = roc(rows["observed"].to_numpy(), rows["prediction"].to_numpy(), weights)
            return plots.roc(*curve, self.metrics["auc"])
        if self.horizon is None and "event" in rows and "prediction" in rows:
            raise InputError("Matched sets have no risks to plot. See the calibration slope.")
        what = "" if self.horizon is None else f"risk of an event by time {self.horizon:g}"
        return plots.calibration(calibration(rows, self.horizon), what)

    def body(self) -> Page:
        sizes, lost = self.folds["size"], self.tally.lost_level
        span = f"{sizes.min()} to {sizes.max()}" if sizes.nunique() > 1 else f"{sizes.min()}"
        unseen = (
            f"In {lost:,} of them the training rows lacked a rare level, "
            "whose rows were predicted at the average of the other levels."
        )
        figures = pd.DataFrame({"apparent": self.apparent, "honest": self.metrics}).round(10)
        name, share = self.explained, "r2" if self.explained == "R²" else "share"
        errors = self.table.rename(columns=lambda column: column.replace("r2", share))
        shrunk = f"Multiplying the slopes by {self.shrinkage or 0:.3f} corrects for overfitting."
        return Page(
            Heading("Honest prediction error"),
            Sentence(
                f"{name[0].upper()}{name[1:]} is {self.apparent_r2:.3f} on the rows that chose the "
                f"model, and {self.honest_r2:.3f} on rows that the procedure never saw"
                + (", which is no better than the null model." if self.honest_r2 <= 0 else ".")
            ),
            Table(figures.rename(index=LABELS).rename_axis("metric")),
            Table(errors, f"Error is the {self.measure}; {name} is 1 − error ÷ the null model's"),
            Sentence(
                f"By {self.scheme}. The search ran afresh {self.tally.used:,} times, and chose "
                f"models of size {span}."
            ),
            Sentence(unseen) if lost else None,
            Sentence(shrunk) if self.shrunken else None,
        )


def validate(study: Study, runner: Runner, options: ValidateOptions) -> Validation:
    resamples = options.method == "bootstrap"
    scheme = (bootstrap if resamples else cross_validation)(study, options)
    outcome, unit = runner.choice(study), "resamples" if resamples else "folds"
    if resamples and outcome.measure:
        raise InputError(
            "This search holds rows out, and a bootstrap would put copies of them among the "
            'training rows. Use `method="cv"`.'
        )
    done, tally = runner.run("Validating", scheme.task, study.search, scheme.repeats)
    result = scheme.summary(outcome, [repeat.figures[0] for repeat in done])
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        table = {
            "apparent_error": result.apparent_errors,
            "honest_error": result.errors,
            "honest_se": result.standard_errors,
            "apparent_r2": 1 - result.apparent_errors / result.apparent_errors[-1],
            "honest_r2": 1 - result.errors / result.errors[-1],
        }
    troubled = (
        f"In {tally.troubled:,} {unit} the chosen model separated the response or did not "
        "converge. Its overconfident predictions count towards the error."
    ) * bool(tally.troubled)
    impossible = (
        f"In some {unit} the chosen model gave a held-out row a mean that the family cannot have, "
        "so the error is infinite. A log link always gives a positive mean."
    ) * bool(np.isinf(result.errors[0]) and not tally.troubled)
    notes = *tally.notices(unit), troubled, impossible, changed_default(outcome, done)
    chosen = [tuple(study.problem.terms.names_of(repeat.chosen)) for repeat in done]
    each = dict(zip(_MODELS, result.each.T, strict=True))
    slope = result.metrics.get("calibration_slope", np.nan) if resamples else np.nan
    shrinkage = None if np.isnan(slope) else max(slope, 0.0)
    return Validation(
        **study.describe(outcome, *notes),
        scheme=scheme.label,
        measure=study.problem.family.error,
        explained="R²" if study.problem.family.gaussian else "the share of deviance explained",
        tally=tally,
        table=pd.DataFrame(table, _MODELS),
        folds=pd.DataFrame({"size": map(len, chosen), "terms": chosen, **each}),
        metrics=result.metrics,
        apparent=result.apparent,
        predictions=result.predictions,
        horizon=scheme.horizon,
        shrinkage=shrinkage,
        shrunken=None if shrinkage is None else uniformly_shrunken(study, outcome, shrinkage),
    )
