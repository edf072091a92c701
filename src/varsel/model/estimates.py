"""Selection on coefficients and a covariance that another program estimated."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from varsel.criteria import Baseline
from varsel.data.coding import Coding, Target
from varsel.data.recipe import Design, Recipe
from varsel.data.usage import Usage
from varsel.errors import InputError, unknown
from varsel.estimate import Estimate
from varsel.families import Estimates
from varsel.linalg import qr_upper
from varsel.model.problem import Problem
from varsel.model.wald import wald_baseline, wald_triangle, whitener
from varsel.sample import Sample
from varsel.terms import Subset, Terms

_INTERCEPTS = {"intercept", "(intercept)", "const", "_cons"}
_LEVEL = re.compile(r"\[[^\]]*\](?=:|$)")
"""As statsmodels and varsel write a level after its factor."""
_VARIANCE = re.compile(r".* (Var|Cov)")
"""As statsmodels names the variance components of a mixed model."""


@dataclass(frozen=True, eq=False, kw_only=True)
class EstimatesProblem(Problem):
    """A submodel's estimates are the full model's, given that the dropped ones are zero."""

    whitened: np.ndarray
    """The identity and then the estimates, both whitened. Any intercept comes first."""

    least_squares = True

    @cached_property
    def baseline(self) -> Baseline:
        return wald_baseline(self.baseline_with(null_deviance=0.0), self.triangle, "Wald", np.inf)

    def score(self, subset: Subset) -> tuple[float, int]:
        rss, rank = self.triangle.score(self.terms.columns(subset))
        return rss, rank + self.triangle.intercept

    def estimate(self, subset: Subset, firth: bool = False) -> Estimate:
        columns, lead = self.terms.columns(subset), int(self.triangle.intercept)
        upper = qr_upper(self.whitened[:, [*range(lead), *columns + lead, -1]])
        root = np.linalg.inv(upper[:-1, :-1])
        return Estimate(
            columns=columns,
            intercept=bool(lead),
            centre=np.zeros(len(columns)),
            centred_coefficients=root @ upper[:-1, -1],
            information_root=root,
            deviance=self.score(subset)[0],
            notes=("These follow from the given estimates. Refit the model for exact ones.",),
        )

    def deviances(self, eta: np.ndarray, sample: Sample) -> np.ndarray:
        return self.rows("A held-out error").y

    def rows(self, purpose: str) -> Sample:
        raise InputError(f"{purpose} needs rows, and this space was made of estimates.")


def problem_of_estimates(
    coefficients: Any, covariance: Any, n: int, include: Sequence[str], exclude: Sequence[str]
) -> tuple[Design, Problem]:
    values, matrix = _aligned(coefficients, covariance)
    intercept = [name for name in values.index if name.casefold() in _INTERCEPTS][:1]
    aside = {name: "a variance component" for name in values.index if _VARIANCE.fullmatch(name)}
    members: dict[str, list[str]] = {}
    for name in values.index.drop([*intercept, *aside]):
        members.setdefault(_LEVEL.sub("", name), []).append(name)
    for name in exclude:
        if members.pop(name, None) is None:
            raise unknown("term", name, members)
    columns = [name for names in members.values() for name in names]
    if not 0 < len(columns) < n - len(intercept):
        raise InputError(f"`n` is {n}, and it must exceed the {len(values)} `coefficients`.")

    names = [*intercept, *columns]
    try:
        whiten = whitener(np.linalg.cholesky(matrix.loc[names, names].to_numpy()))
    except np.linalg.LinAlgError:
        raise InputError("`covariance` is not positive definite. Fit fewer terms.") from None
    whitened = qr_upper(np.column_stack([whiten, whiten @ values[names].to_numpy()]))
    slopes = whitened[len(intercept) :, len(intercept) :]

    starts = np.cumsum([0, *map(len, members.values())])
    terms = Terms(
        tuple(members), starts, tuple(columns), np.zeros(len(columns), bool), _parents(members)
    )
    coding = Coding(
        {t: tuple((name,) for name in own) for t, own in members.items()}, bool(intercept)
    )
    design = Design(
        terms, Recipe(Target("the response", "y"), coding), Usage(n, n, set_aside=aside)
    )
    return design, EstimatesProblem(
        terms=terms,
        triangle=wald_triangle(slopes[:, :-1], slopes[:, -1], n, bool(intercept)),
        family=Estimates("estimates"),
        forced=terms.with_parents(terms.subset(include)),
        whitened=whitened,
    )


def _aligned(coefficients: Any, covariance: Any) -> tuple[pd.Series, pd.DataFrame]:
    """The estimates by name, with their own rows and columns of the covariance."""
    try:
        values, matrix = pd.Series(coefficients, dtype=float), pd.DataFrame(covariance, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"`coefficients` and `covariance` must hold numbers: {error}") from None
    if isinstance(matrix.columns, pd.RangeIndex) or isinstance(values.index, pd.RangeIndex):
        if matrix.shape != (len(values), len(values)):
            raise InputError(f"`covariance` must be {len(values)} × {len(values)}, or have names.")
        named = [each for each in (values.index, matrix.columns) if each.dtype.kind != "i"]
        values.index = matrix.columns = named[0] if named else [f"x{j}" for j in values.index]
    if isinstance(matrix.index, pd.RangeIndex) and len(matrix) == matrix.shape[1]:
        matrix.index = matrix.columns
    values, matrix = values.rename(index=str), matrix.rename(index=str, columns=str)
    for name, value in values.items():
        if [*values.index].count(name) > 1 or name not in matrix.index or name not in matrix:
            raise InputError(f"{name!r} must be named once in `coefficients` and in `covariance`.")
        if not (np.isfinite(value) and np.isfinite(matrix.loc[name, name])):
            raise InputError(f"{name!r} has no finite estimate and variance. Leave it out.")
    matrix = matrix.loc[values.index, values.index]
    scales = np.sqrt(abs(np.outer(np.diag(matrix), np.diag(matrix))))
    if not (abs(matrix - matrix.T).to_numpy() <= 1e-5 * scales).all():
        raise InputError("`covariance` is not symmetric. Give the covariance of `coefficients`.")
    return values, matrix


def _parents(members: dict[str, list[str]]) -> dict[int, Subset]:
    """An interaction, written a:b, needs each term that is made of some of its variables."""
    parts = [frozenset(name.split(":")) for name in members]
    found = {t: tuple(p for p, of in enumerate(parts) if of < own) for t, own in enumerate(parts)}
    return {term: parents for term, parents in found.items() if parents}
