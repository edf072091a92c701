"""One fitted model, of any family, as users see it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from varsel import distributions
from varsel.criteria import Baseline, all_criteria
from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.model import collinearity
from varsel.model.training import Training
from varsel.show.page import Displayed, Page
from varsel.terms import INTERCEPT, Subset, Terms

if TYPE_CHECKING:
    import pandas as pd

    from varsel.data.recipe import Recipe
    from varsel.families import Family
    from varsel.model.problem import Problem
    from varsel.output import PathLike


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Displayed):
    """A fitted model: its criteria, coefficients and tests, and predictions from it."""

    recipe: Recipe
    family: Family
    baseline: Baseline
    estimate: Estimate
    """Its columns are numbered within the model's own terms."""
    standardisers: np.ndarray
    """What each slope is multiplied by to standardise it."""
    sources: Mapping[int, list[int]]
    """For each redundant column, the columns that make it up."""
    training: Training | None = None

    @classmethod
    def of(
        cls,
        problem: Problem,
        subset: Subset,
        recipe: Recipe,
        *,
        firth: bool = False,
        rows: np.ndarray | None = None,
    ) -> Self:
        """Fit these terms. `rows` are the positions in the user's data of the rows used."""
        terms, gaussian = problem.terms, problem.family.gaussian
        if firth and not problem.has_firth:
            raise InputError(f"`firth` has no meaning for the {problem.family.name} family.")
        estimate, columns = problem.estimate(subset, firth), terms.columns(subset)
        kept = np.searchsorted(columns, estimate.columns)
        lacking = ~terms.spare[columns]
        lacking[kept] = False
        redundant, triangle, sources = np.flatnonzero(lacking), problem.triangle, {}
        if len(redundant) and estimate.rank == problem.n:
            raise InputError(
                f"There are too few rows ({problem.n}) for the {len(kept) + len(redundant):,} "
                "columns of this model. Fit fewer terms, or choose some by `forward`."
            )
        if len(redundant):
            sources = collinearity.sources(triangle.reindexed(columns), kept, redundant)
        # Only a Gaussian response is standardised along with the columns.
        squares = problem.baseline.null_deviance if gaussian else problem.n - 1
        return cls(
            recipe=recipe.cut(terms.names_of(subset)),
            family=problem.family,
            baseline=problem.baseline,
            estimate=replace(estimate, columns=kept),
            standardisers=triangle.norms[estimate.columns] / math.sqrt(squares),
            sources=sources,
            training=None if problem.sample is None else Training(problem, estimate, rows),
        )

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
        return self.n - self.estimate.rank

    @property
    def formula(self) -> str:
        """The model as text that statsmodels accepts. An offset is not part of it."""
        return self.recipe.formula()

    @cached_property
    def criteria(self) -> dict[str, float]:
        """Every criterion that has a meaning for the family, by name."""
        values = all_criteria(self.estimate.deviance, self.estimate.rank, self.baseline)
        return {name: float(value) for name, value in values.items()} | {**self.estimate.statistics}

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """`estimate`, `std_error`, `t` or `z`, `p`, and the 95% interval `lower` to `upper`.

        Odds or rate ratios follow where the link gives them. A redundant column's row is NaN.
        """
        return self.coefficients_at(0.95)

    def coefficients_at(self, level: float) -> pd.DataFrame:
        """The table of `coefficients`, with intervals at another level."""
        from varsel.model.coefficients import table

        return table(self, level)

    @cached_property
    def standardised(self) -> pd.Series:
        """The slopes in standard deviations of each column and, if Gaussian, of the response."""
        import pandas as pd

        index = pd.Index(self.column_names(self.estimate.columns), name="term")
        return pd.Series(self.estimate.slopes * self.standardisers, index, name="standardised")

    @cached_property
    def vif(self) -> pd.Series:
        """Each term's variance inflation factor, generalised where a term has several columns."""
        import pandas as pd

        root = self.estimate.centred_root[int(self.estimate.intercept) :]
        owner = self.layout.owner[self.estimate.columns]
        values = collinearity.inflation(root, owner, len(self.layout))
        return pd.Series(values, pd.Index(self.terms, name="term"), name="vif")

    @cached_property
    def redundant(self) -> dict[str, list[str]]:
        """Each column that has no coefficient, with the columns that determine it."""
        names = self.layout.column_names
        return {names[column]: self.column_names(parts) for column, parts in self.sources.items()}

    @cached_property
    def f_test(self) -> distributions.FTest | None:
        """The F test of all terms together: `statistic`, `df`, `residual_df` and `p`.

        None if there is nothing to test, or if the family fixes the dispersion.
        """
        df = len(self.estimate.columns)
        if not (self.family.has_dispersion and df and self.residual_df):
            return None
        scale = self.estimate.dispersion
        statistic = self._explained / df / scale if scale else math.inf
        return distributions.joint_test(statistic * df, df, self.residual_df)  # type: ignore[return-value]

    @cached_property
    def lr_test(self) -> distributions.ChiSquaredTest | None:
        """Where there is no F test, the likelihood-ratio test: `statistic`, `df` and `p`."""
        df = len(self.estimate.columns)
        if self.family.has_dispersion or not df:
            return None
        return distributions.joint_test(self._explained, df, math.inf)  # type: ignore[return-value]

    def predict(
        self, new: Any, interval: str | None = None, level: float = 0.95, weights: Any = 1.0
    ) -> pd.Series | pd.DataFrame:
        """The expected response at new rows. A row that lacks a needed value gives NaN.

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
        """
        from varsel.model.prediction import predict

        return predict(self, new, interval, level, weights)

    def tidy(self, level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """A row for each coefficient, with broom's columns."""
        from varsel.model.broom import tidy

        return tidy(self, level, exponentiate)

    def glance(self) -> pd.DataFrame:
        """One row for the model, with broom's columns. AIC and BIC follow `convention`."""
        from varsel.model.broom import glance

        return glance(self)

    def augment(self, data: Any = None) -> pd.DataFrame:
        """`data`, or else the rows used, with broom's `.fitted` and `.resid`.

        The rows that the model was fitted to also get `.hat`, `.sigma`, `.cooksd` and
        `.std.resid`. As in broom, `.fitted` is on the scale of the link.
        """
        from varsel.model.broom import augment

        return augment(self, data)

    def to_statsmodels(self) -> Any:
        """The same model fitted by statsmodels to the same rows, for its diagnostics."""
        from varsel.model.statsmodels import refit

        return refit(self)

    def save(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        """Write the model as JSON for `varsel.load`, unless `path` is one of `inputs`."""
        from varsel.model.storage import save

        save(path, self, inputs=inputs)

    def page(self) -> Page:
        from varsel.model.summary import page

        return page(self)

    def to_dict(self) -> dict[str, Any]:
        from varsel.model.summary import parts

        return parts(self)

    @cached_property
    def layout(self) -> Terms:
        """The model's own terms and their columns."""
        starts, names, spare = self.recipe.layout()
        return Terms(tuple(self.terms), np.asarray(starts), tuple(names), np.asarray(spare, bool))

    @cached_property
    def shown_columns(self) -> list[int]:
        """The column of each row of `coefficients`, with −1 for the intercept."""
        estimated = self.estimate.columns.tolist()
        return [-1] * self.estimate.intercept + sorted([*estimated, *self.sources])

    def column_names(self, columns: Iterable[int]) -> list[str]:
        """The names of these columns of `layout`, where −1 is the intercept."""
        names = (*self.layout.column_names, INTERCEPT)
        return [names[column] for column in columns]

    @property
    def test_df(self) -> float:
        """The degrees of freedom of t; infinite for z."""
        return self.estimate.df

    @property
    def _explained(self) -> float:
        return max(self.baseline.null_deviance - self.estimate.deviance, 0.0)
