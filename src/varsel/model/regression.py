"""The figures of one fitted model, of any kind."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from varsel.criteria import Baseline, all_criteria
from varsel.data.recipe import Recipe
from varsel.distributions import ChiSquaredTest, FTest, critical_value, joint_test, two_sided_p
from varsel.errors import InputError, unknown
from varsel.estimate import Estimate
from varsel.families import Family, NewRows
from varsel.model.collinearity import inflation
from varsel.terms import INTERCEPT, Terms

_INTERVALS = ("confidence", "prediction")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Regression:
    """All that is saved of a fit. It holds no rows."""

    recipe: Recipe
    family: Family
    baseline: Baseline
    estimate: Estimate
    """Its columns are numbered within the model's own terms."""
    standardisers: np.ndarray
    """What each slope is multiplied by to standardise it."""
    sources: Mapping[int, list[int]]
    """For each redundant column, the columns that make it up."""

    @property
    def terms(self) -> list[str]:
        """The names of the model's terms."""
        return list(self.recipe.names)

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self.baseline.n

    @property
    def residual_df(self) -> int:
        """The rows, less the coefficients that could be estimated."""
        return self.baseline.residual_df(self._rank)

    @property
    def formula(self) -> str:
        """The model as text that statsmodels accepts. An offset is not part of it."""
        return self.recipe.formula()

    @cached_property
    def criteria(self) -> dict[str, float]:
        """Every criterion that has a meaning for the family, by name."""
        values = all_criteria(self.estimate.deviance, self._rank, self.baseline)
        return {name: float(value) for name, value in values.items()} | {**self.estimate.statistics}

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """`estimate`, `std_error`, `t` or `z`, `p`, and the 95% interval `lower` to `upper`.

        Odds or rate ratios follow where the link gives them. A redundant column's row is NaN.
        After imputation each has its own `df`, and `fmi`, its fraction of missing information.
        """
        return self.coefficients_at(0.95)

    def coefficients_at(self, level: float) -> pd.DataFrame:
        """The table of `coefficients`, with intervals at another level."""
        estimate = self.estimate
        values, errors = estimate.coefficients, estimate.standard_errors
        pooled = estimate.missing_information
        df = pooled.get("df", estimate.df)
        reach = critical_value(level, df) * errors
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            statistic = np.where(values == 0, 0.0, values / errors)
            figures = {
                "estimate": values,
                "std_error": errors,
                "t" if estimate.df < np.inf else "z": statistic,
                "p": two_sided_p(statistic, df),
                "lower": values - reach,
                "upper": values + reach,
            }
            if ratio := self.family.ratio:
                logs = {ratio: "estimate", "ratio_lower": "lower", "ratio_upper": "upper"}
                figures |= {name: np.exp(figures[log]) for name, log in logs.items()}
            figures |= pooled
        names = estimate.names(self.layout.column_names) + self.column_names(self.sources)
        cells = np.full((len(figures), len(names)), np.nan)
        cells[:, : len(values)] = list(figures.values())
        order = np.argsort([*estimate.owners, *self.sources], stable=True)
        index = pd.Index([names[row] for row in order], name="term")
        return pd.DataFrame(cells.T[order], index, _header(*figures).view(), copy=False)

    @cached_property
    def standardised(self) -> pd.Series:
        """The slopes in standard deviations of each column and, if Gaussian, of the response."""
        names = self.estimate.names(self.layout.column_names)[self.estimate.intercepts :]
        values = self.estimate.slopes * self.standardisers
        return pd.Series(values, pd.Index(names, name="term"), name="standardised")

    @cached_property
    def vif(self) -> pd.Series:
        """Each term's variance inflation factor, generalised where a term has several columns."""
        estimate, slopes = self.estimate, slice(self.estimate.intercepts, None)
        owner = self.layout.owner[estimate.owners[slopes]]
        root = estimate.information_root[slopes]
        values = inflation(root, owner, len(self.layout)) if estimate.has_errors else np.nan
        values **= 1 / estimate.per_column  # or it would grow as a power of the classes
        return pd.Series(values, pd.Index(self.terms, name="term"), name="vif")

    @cached_property
    def redundant(self) -> dict[str, list[str]]:
        """Each column that has no coefficient, with the columns that determine it."""
        names = self.layout.column_names
        return {names[column]: self.column_names(parts) for column, parts in self.sources.items()}

    @property
    def f_test(self) -> FTest | None:
        """The F test of all terms together: `statistic`, `df`, `residual_df` and `p`.

        None if there is nothing to test, or if the dispersion is known.
        """
        return self._overall if isinstance(self._overall, FTest) else None

    @property
    def lr_test(self) -> ChiSquaredTest | None:
        """Where there is no F test, the likelihood-ratio test: `statistic`, `df` and `p`."""
        return self._overall if isinstance(self._overall, ChiSquaredTest) else None

    @cached_property
    def proportional_hazards(self) -> pd.DataFrame:
        """For a Cox model, the test that each term's effect does not change with time.

        It has `chi_squared`, `df` and `p`, and a last row for all the terms together.
        """
        tests = self.family.trends(self.estimate, self.layout)
        index = pd.Index(list(tests), name="term")
        return pd.DataFrame(list(map(tuple, tests.values())), index, ["chi_squared", "df", "p"])

    def predict(
        self,
        new: Any,
        interval: str | None = None,
        level: float = 0.95,
        weights: Any = 1.0,
        *,
        times: Any = None,
    ) -> pd.Series | pd.DataFrame:
        """The expected response at new rows.

        A model of classes gives a column of probabilities for each. A Cox model gives each row's
        hazard relative to a row of means, unless there are `times`.

        A row that lacks a needed value gives NaN, unless the model was chosen with imputation. It
        is then predicted from the rest of the row, and `imputed` marks it.

        Parameters
        ----------
        new
            A frame or array. It needs only the columns that the model uses.
        interval
            "confidence", for the mean, or "prediction", for a new Gaussian observation. The
            result then has the columns `prediction`, `lower` and `upper`.
        level
            The interval's coverage.
        weights
            For a prediction interval from a weighted fit, the weights of the new rows.
        times
            For a Cox model, one or more times. The result has a column for each, with the chance
            of no event by then. "all" gives whole survival curves, at every time of an event.
        """
        if interval is not None and interval not in _INTERVALS:
            raise unknown("interval", interval, _INTERVALS)
        if interval and not self.estimate.has_errors:
            raise InputError(
                "A shrunken model with no refit has no intervals. Leave `interval` out."
            )
        if interval and self.estimate.effects:
            raise InputError(
                "A model with `absorb` has no intervals for predictions, since the effects have no "
                "standard errors. Leave `interval` out."
            )
        frame = self.recipe.frame(new)
        weights = _checked(weights, len(frame)) if interval == "prediction" else 1.0
        x, doubt = self._matrix(frame)
        eta, classes = self._predictor(frame, x), self.recipe.target.classes
        rows = NewRows(x, eta, interval, level, weights, doubt, classes=classes)
        if times is not None:
            times = _times(times, self.family.event_times(self.estimate))
            rows = rows._replace(times=times, strata=self.recipe.strata(frame))
        table = pd.DataFrame(self.family.predict(self.estimate, rows), frame.index)
        return table["prediction"] if list(table) == ["prediction"] else table

    def linear_predictor(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The design columns of these rows, and their linear predictor with its offset."""
        x = self._matrix(frame)[0]
        return x, self._predictor(frame, x)

    def imputed(self, new: Any) -> pd.Series:
        """Whether each new row has a gap that `predict` fills."""
        frame = self.recipe.frame(new)
        gaps = np.isnan(self.recipe.matrix(frame)).any(axis=1)
        return pd.Series(gaps & (self.estimate.completion is not None), frame.index, name="imputed")

    def _predictor(self, frame: pd.DataFrame, x: np.ndarray) -> np.ndarray:
        eta = self.estimate.linear_predictor(x, self.recipe.cut([]).offset(frame))
        absorbed = self.recipe.absorbed(frame)
        return eta if absorbed is None else eta + self.estimate.effects_at(absorbed)

    def _matrix(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray | float]:
        """The design columns, and the variance that filled gaps add to a lone linear predictor."""
        estimate, x = self.estimate, self.recipe.matrix(frame)
        if estimate.completion is None or not np.isnan(x).any():
            return x, 0.0
        slopes = np.zeros(x.shape[1])
        slopes[estimate.columns] = estimate.slopes[:: estimate.per_column]
        return estimate.completion.fill(self.recipe.matrix_with_gaps(frame), slopes)

    @cached_property
    def layout(self) -> Terms:
        """The model's own terms and their columns."""
        starts, names, spare = self.recipe.layout()
        return Terms(tuple(self.terms), np.asarray(starts), tuple(names), np.asarray(spare, bool))

    @cached_property
    def shown_columns(self) -> list[int]:
        """The column of each row of `coefficients`, with −1 for an intercept."""
        return sorted([*self.estimate.owners.tolist(), *self.sources])

    def column_names(self, columns: Iterable[int]) -> list[str]:
        """The names of these columns of `layout`, where −1 is the intercept."""
        names = (*self.layout.column_names, INTERCEPT)
        return [names[column] for column in columns]

    @property
    def _rank(self) -> int:
        return len(self.estimate.columns) + self.baseline.intercept

    @cached_property
    def _overall(self) -> FTest | ChiSquaredTest | None:
        estimate = self.estimate
        if not (len(estimate.slopes) and estimate.df > 0 and estimate.has_errors):
            return None
        if estimate.robust_root is not None:  # a change in deviance knows nothing of it
            return estimate.wald(estimate.columns)
        explained = max(self.baseline.null_deviance - estimate.deviance, 0.0)
        statistic = explained / estimate.dispersion if estimate.dispersion else np.inf
        return joint_test(statistic, len(estimate.slopes), estimate.df)


@cache
def _header(*names: str) -> pd.Index:
    """Making an index is a good part of the time of a small fit."""
    return pd.Index(names)


def _checked(weights: Any, rows: int) -> np.ndarray:
    values = np.asarray(weights)
    if values.dtype.kind not in "iuf" or values.shape not in ((), (rows,)) or (values <= 0).any():
        raise InputError("`weights` must be a positive number, or one for each new row.")
    return values


def _times(given: Any, every: np.ndarray) -> np.ndarray:
    if isinstance(given, str) and given == "all":
        return every
    times = np.atleast_1d(given)
    if times.dtype.kind not in "iuf" or times.ndim > 1 or not len(times) or np.isnan(times).any():
        raise InputError(f'`times` must be one or more numbers, or "all", not {given!r}.')
    return times
