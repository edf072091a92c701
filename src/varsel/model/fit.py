"""One fitted model, of any kind, as users see it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from varsel.data.recipe import Recipe
from varsel.distributions import FTest, joint_test
from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.families import NewRows
from varsel.model import saved, summary
from varsel.model.metrics import metrics
from varsel.model.regression import Regression
from varsel.model.training import Training, augment, in_statsmodels
from varsel.output import PathLike
from varsel.show.page import Displayed, Page
from varsel.terms import Subset

if TYPE_CHECKING:  # a saved model loads without the compiled code that a problem brings
    from varsel.model.problem import Problem

_NO_REFIT = (
    "The rows are too few to refit these columns without a penalty, so this is the shrunken model, "
    "which has no standard errors."
)
_TIDY = ["estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Regression, Displayed):
    """A fitted model: its criteria, coefficients and tests, and predictions from it."""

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
        shrunken: Estimate | None = None,
    ) -> Self:
        """Fit these terms. `rows` are the positions in the user's data of the rows used.

        A `shrunken` estimate stands in if its columns are too many to be fitted.
        """
        problem = problem.fitted
        problem.check_firth(firth)
        terms, baseline = problem.terms, problem.baseline
        columns = terms.columns(subset)
        if shrunken and baseline.residual_df(shrunken.rank) <= 0:
            estimate, lacking = replace(shrunken, notes=(_NO_REFIT,)), np.zeros(len(columns), bool)
        else:
            estimate, lacking = problem.estimate(subset, firth), ~terms.spare[columns]
        kept = np.searchsorted(columns, estimate.columns)
        lacking[kept] = False
        redundant = np.flatnonzero(lacking)
        if len(redundant) and len(kept) + baseline.intercept == problem.n:
            raise InputError(
                f"There are too few rows ({problem.n}) for the {len(kept) + len(redundant):,} "
                "columns of this model. Fit fewer terms, or choose some by `forward`."
            )
        # Only a Gaussian response is standardised along with the columns.
        squares = baseline.null_deviance if baseline.gaussian else problem.n - 1
        lengths = problem.triangle.norms[estimate.owners[estimate.intercepts :]]
        positions = np.arange(problem.n) if rows is None and problem.sample else rows
        fixed = problem.given(estimate)
        return cls(
            recipe=recipe.cut(terms.names_of(subset)),
            family=fixed.family,
            baseline=baseline,
            estimate=replace(estimate, columns=kept),
            standardisers=lengths / math.sqrt(squares),
            sources=problem.sources(columns, kept, redundant) if len(redundant) else {},
            training=None if positions is None else Training(fixed, estimate, positions),
        )

    def anova(self) -> pd.DataFrame:
        """Wald's test of each whole term: `df`, `F` or `chi2`, and `p`.

        For least squares it is the partial F. A term is tested after all others but those that
        contain it, which is type II.
        """
        estimate, layout, tests = self.estimate, self.layout, []
        variables = [set().union(*term) for term in self.recipe.coding.terms.values()]
        products = [len(term) == 1 for term in self.recipe.coding.terms.values()]
        for term, own in enumerate(variables):
            above = [t for t, other in enumerate(variables) if own < other and products[t]]
            test, without = (
                estimate.wald(layout.columns(each)) for each in ([term, *above], above)
            )
            if test and without:
                scale = (test.df, without.df) if isinstance(test, FTest) else (1, 1)
                gain, df = (
                    test.statistic * scale[0] - without.statistic * scale[1],
                    test.df - without.df,
                )
                test = joint_test(max(gain, 0.0), df, estimate.df) if df else None
            tests.append((test.df, test.statistic, test.p) if test else (0, math.nan, math.nan))
        names = ["df", "F" if estimate.df < math.inf else "chi2", "p"]
        return pd.DataFrame(tests, pd.Index(self.terms, name="term"), names)

    def score(self, new: Any) -> dict[str, float]:
        """How well the model predicts a test set, by the metrics of `Validation`.

        `new` holds the response too. "n" counts the rows that could be predicted and judged.
        """
        frame = self.recipe.frame(new)
        sample, rows = self.recipe.cut([]).sample(frame)
        x, eta = (part[rows] for part in self.linear_predictor(frame))
        if not (known := np.isfinite(eta if eta.ndim == 1 else eta.sum(axis=1))).any():
            raise InputError("No row of `new` has both the response and the model's columns.")
        columns = self.family.predict(self.estimate, NewRows(x, eta, classes=sample.classes))
        chances = np.column_stack([*columns.values()])[known]
        found = metrics(self.family, sample.take(known), eta[known], chances)
        return {"n": int(known.sum())} | found

    def tidy(self, level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """A row for each coefficient, with broom's columns."""
        table = self.coefficients_at(level).iloc[:, : len(_TIDY)].set_axis(_TIDY, axis=1)
        ratios = ("estimate", "conf.low", "conf.high") if exponentiate else ()
        return table.assign(**{name: np.exp(table[name]) for name in ratios}).reset_index()

    def glance(self) -> pd.DataFrame:
        """One row for the model, with broom's columns. AIC and BIC follow `convention`."""
        criteria, test, baseline = self.criteria, self.f_test, self.baseline
        row = {
            "null.deviance": criteria.get("null_deviance", baseline.null_deviance),
            "df.null": baseline.residual_df(baseline.intercept),
        }
        if baseline.gaussian:
            row = {
                "r.squared": criteria["r2"],
                "adj.r.squared": criteria["adj_r2"],
                "sigma": math.sqrt(self.estimate.dispersion),
                "statistic": test.statistic if test else math.nan,
                "p.value": test.p if test else math.nan,
                "df": len(self.estimate.columns),
            }
        row |= {"logLik": criteria["loglik"], "AIC": criteria["aic"], "BIC": criteria["bic"]}
        row["deviance"] = criteria.get("deviance", self.estimate.deviance)
        return pd.DataFrame([row | {"df.residual": self.residual_df, "nobs": self.n}])

    def augment(self, data: Any = None) -> pd.DataFrame:
        """`data`, or else the rows used, with broom's `.fitted` and `.resid`.

        The rows that the model was fitted to also get `.hat`, `.sigma`, `.cooksd` and
        `.std.resid`. As in broom, `.fitted` is on the scale of the link.
        """
        return augment(self, self.training, data)

    def to_statsmodels(self) -> Any:
        """The same model fitted by statsmodels to the same rows, for its diagnostics."""
        return in_statsmodels(self, self.training)

    def save(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        """Write the model as JSON for `varsel.load`, unless `path` is one of `inputs`."""
        saved.write(path, self, None, inputs)

    def page(self) -> Page:
        return summary.page(self)

    def to_dict(self) -> dict[str, Any]:
        return summary.parts(self)
