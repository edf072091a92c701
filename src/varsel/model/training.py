"""A fit's link to the rows that it came from, and what needs those rows. It is never saved."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from varsel.errors import InputError
from varsel.estimate import FIRTH, Estimate
from varsel.model.regression import Regression
from varsel.sample import Sample
from varsel.terms import INTERCEPT

if TYPE_CHECKING:  # a saved model loads without the compiled code that a problem brings
    from varsel.model.problem import Problem


@dataclass(frozen=True, eq=False)
class Training:
    problem: Problem
    estimate: Estimate
    """Its columns are the problem's."""
    positions: np.ndarray
    """Where each row stands in the user's data."""

    def sample(self) -> Sample | None:
        """The rows in the fitted columns. None if the user has since changed their own arrays."""
        problem, whole = self.problem, self.problem.rows("This")
        sample = replace(whole, x=whole.x[:, self.estimate.columns])
        null = problem.baseline.null_deviance
        rounding = 1e-9 * null + 2 * math.sqrt(problem.triangle.residual_floor * null)
        deviance = problem.deviance_of(self.estimate, sample)
        same = math.isclose(deviance, self.estimate.deviance, rel_tol=1e-5, abs_tol=rounding)
        return sample if same or not problem.least_squares else None  # other problems keep a copy

    def influence(self, sample: Sample) -> dict[str, np.ndarray]:
        """R's hatvalues, influence()$sigma, cooks.distance and rstandard, where they exist."""
        problem, estimate, eta = self.problem, self.estimate, self.estimate.at(sample)
        if not problem.has_leverage:
            return {} if estimate.predictors else {".resid": self._martingale(sample)}
        pearson = problem.working(eta, sample)[1]
        deviances = np.maximum(problem.deviances(eta, sample), 0)
        residual = np.sign(pearson) * np.sqrt(deviances)
        hat = np.minimum(problem.leverages(estimate, sample), 1)
        rest = np.where(hat < 1 - 1e-12, 1 - hat, np.nan)  # such a row is fitted exactly
        without = np.maximum(deviances.sum() - np.nan_to_num(deviances / rest), 0)
        count = problem.baseline.parameters(estimate.rank)
        with np.errstate(divide="ignore", invalid="ignore"):
            return {
                ".resid": sample.y - eta if problem.baseline.gaussian else residual,
                ".hat": hat,
                ".sigma": np.sqrt(without / problem.baseline.residual_df(estimate.rank + 1)),
                ".cooksd": (pearson / rest) ** 2 * hat / (estimate.dispersion * count),
                ".std.resid": residual / np.sqrt(estimate.dispersion * rest),
            }

    def _martingale(self, sample: Sample) -> np.ndarray:
        """What was observed of each row, less what was expected."""
        slopes = self.problem.derivatives(self.estimate.linear_predictor(sample.x)[None])[1][0]
        return -slopes if sample.weights is None else -slopes / sample.weights


def augment(fit: Regression, training: Training | None, data: Any) -> pd.DataFrame:
    if data is None:
        training, used = _required(training, "Without `data`, `augment`")
        names = [fit.recipe.response, *fit.column_names(fit.estimate.columns)]
        table = pd.DataFrame(np.column_stack([used.y, used.x]), training.positions, names)
        return table.assign(**_fitted(fit, training.estimate.at(used)), **training.influence(used))
    frame = fit.recipe.frame(data)
    eta, observed = fit.linear_predictor(frame)[1], _observed(fit, frame)
    added = _fitted(fit, eta)
    if fit.estimate.completion is not None:
        added[".imputed"] = fit.imputed(frame).to_numpy()
    if observed is not None and fit.baseline.gaussian:
        added[".resid"] = observed - eta
    if training and (sample := training.sample()) and _among(training, sample, eta, observed):
        for name, values in training.influence(sample).items():
            added.setdefault(name, np.full(len(eta), np.nan))[training.positions] = values
    return frame.assign(**added)


def _fitted(fit: Regression, eta: np.ndarray) -> dict[str, np.ndarray]:
    """The linear predictor, or each of several."""
    if not fit.estimate.predictors:
        return {".fitted": eta}
    return {
        f".fitted {name}": each for name, each in zip(fit.estimate.predictors, eta.T, strict=True)
    }


def in_statsmodels(fit: Regression, training: Training | None) -> Any:
    try:
        import statsmodels.api
    except ModuleNotFoundError as error:
        raise InputError("This needs statsmodels. Install it: pip install statsmodels") from error
    training, sample = _required(training, "`to_statsmodels`")
    if fit.estimate.pooling is not None:
        raise InputError("statsmodels fits one table, and this model is pooled over imputations.")
    if fit.estimate.effects or fit.estimate.robust_root is not None:
        raise InputError(
            "`to_statsmodels` cannot hand over a fit with `absorb`, `cov`, `cluster` or sampling "
            "weights: its standard errors would differ."
        )
    if FIRTH in fit.estimate.notes:
        raise InputError("statsmodels cannot make Firth's fit. Fit the model without `firth`.")
    x = pd.DataFrame(sample.x, training.positions, fit.column_names(fit.estimate.columns))
    if sample.intercept:
        x.insert(0, INTERCEPT, 1.0, allow_duplicates=True)
    y = pd.Series(sample.y, training.positions, name=fit.recipe.response)
    return fit.family.in_statsmodels(statsmodels.api, x, y, sample, fit.estimate)


def _required(training: Training | None, purpose: str) -> tuple[Training, Sample]:
    if training and (sample := training.sample()):
        return training, sample
    raise InputError(
        f"{purpose} needs the rows that the model was fitted to, and it was loaded or streamed, "
        "or they have changed. Fit it again from data in memory."
    )


def _observed(fit: Regression, frame: pd.DataFrame) -> np.ndarray | None:
    """The response as numbers, if the frame has it."""
    target = replace(fit.recipe.target, weights=None)
    if not set(target.columns) <= set(frame.columns):
        return None
    sample, rows = replace(fit.recipe, target=target).sample(frame)
    observed = np.full(len(frame), np.nan)
    observed[rows] = sample.y
    return observed


def _among(training: Training, used: Sample, eta: np.ndarray, observed: np.ndarray | None) -> bool:
    """Whether a table with these figures is the one that the model was fitted to."""
    rows, fitted = training.positions, training.estimate.at(used)
    return (
        rows.max() < len(eta)
        and np.allclose(eta[rows], fitted, rtol=1e-9, atol=1e-12 * abs(fitted).max())
        and (observed is None or np.array_equal(observed[rows], used.y))
    )
