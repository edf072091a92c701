"""What criteria and tests need to know besides a model's deviance and rank."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import scipy

from varsel.errors import InputError, unknown

CONVENTIONS = ("statsmodels", "r", "step", "sas", "islr")

_TOLERATED_NOISE = 1.5
"""BIC is the default while it can be expected to keep no more terms of pure noise than this."""


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """The facts that all models of one problem share.

    A model's rank counts its independent design columns, with the intercept.
    """

    n: int
    intercept: bool
    columns: int
    """The number of candidate columns."""
    null_deviance: float
    """The deviance of the model with no terms, which for least squares is the TSS."""
    family: str = "gaussian"
    """The name of the family, for messages."""
    likelihood: Literal["gaussian", "gamma", "scaled"] = "gaussian"
    """How the log-likelihood follows from the deviance.

    Each Gaussian or gamma model has its own dispersion. A scaled deviance is divided by one that
    all models share.
    """
    dispersion: float = 1.0
    """What divides a scaled deviance. For a gamma likelihood it is the mean of the weights."""
    loglik_constant: float = 0.0
    """The part of the log-likelihood that no model changes. If scaled, it is a perfect fit's."""
    variance: float | None = None
    """The full model's Pearson χ² per residual degree of freedom, or the user's value.

    It is Cp's s² and quasi-AIC's ĉ. It is None if the full model has no residual degree of freedom.
    """
    discrete: bool = False
    """Whether the likelihood is a probability, as McFadden's and Nagelkerke's R² need."""
    counts: bool = False
    """Whether the family ties the variance to the mean, so that quasi-likelihood has a use."""
    quasi: bool = False
    """Whether the counts are overdispersed. The default criterion and the tests then use ĉ."""
    events: float | None = None
    """The sample size in a criterion's penalty, where it is the trials or events and not `n`."""
    candidates: int | None = None
    """The number of terms to choose among, where that is fewer than `columns`."""
    per_column: int = 1
    """How many coefficients each column has."""
    extra: int = 0
    """Parameters that every model has beyond its rank, such as thresholds or absorbed effects."""
    nuisance: int = 1
    """How many variances, dispersions or shapes each model estimates."""
    basis: str = ""
    """If a statistic stands in for the deviance, its name, such as "Wald"."""
    df: float | None = None
    """The degrees of freedom of tests, where they do not depend on the model."""
    convention: str = "statsmodels"

    def __post_init__(self) -> None:
        if self.convention not in CONVENTIONS:
            raise unknown("convention", self.convention, CONVENTIONS)
        if self.convention in ("sas", "islr") and not self.gaussian:
            raise InputError(
                f"The {self.convention!r} convention has no meaning for the {self.family} family. "
                'Use `convention="statsmodels"` or `convention="r"`.'
            )

    @property
    def gaussian(self) -> bool:
        """Whether the deviance is a residual sum of squares."""
        return self.likelihood == "gaussian"

    @property
    def size(self) -> float:
        """The sample size in a criterion's penalty."""
        return self.n if self.events is None else self.events

    def parameters(self, rank: Any) -> Any:
        """The number of coefficients at a rank, or at an array of ranks."""
        return self.per_column * rank + self.extra

    def residual_df(self, rank: Any) -> Any:
        return self.n - self.parameters(rank)

    def test_df(self, rank: int) -> float:
        """The degrees of freedom of t and F. They are infinite for z and χ²."""
        if self.df is not None:
            return self.df
        return (
            math.inf if self.likelihood == "scaled" and not self.quasi else self.residual_df(rank)
        )

    @property
    def test_scale(self) -> float | None:
        """What divides a change in deviance to test it. None asks for the partial F."""
        if self.likelihood == "scaled" and not self.quasi:
            return self.dispersion
        return None if self.gaussian else self.variance

    @property
    def wide(self) -> bool:
        """Whether the candidates are enough to fit every row exactly."""
        return self.columns + self.intercept + max(self.extra, 0) >= self.n

    @cached_property
    def crowded(self) -> bool:
        """Whether the candidates are so many for the rows that BIC would keep noise.

        In the full model, a column of noise pays BIC's penalty when its F exceeds a limit that
        falls as the residual degrees of freedom run out.
        """
        rows, size = max(self.n, self.size), max(self.size, 2)
        spare = rows - self.n + self.residual_df(self.columns + self.intercept)
        if spare <= 0:
            return True
        limit = spare * math.expm1(math.log(size) / rows)
        chance = scipy.special.fdtrc(self.per_column, spare, limit)
        return bool((self.candidates or self.columns) * chance > _TOLERATED_NOISE)

    def lack_of_fit(self, deviance: Any) -> Any:
        """−2 log-likelihood, without `loglik_constant`. It rises with the deviance."""
        if self.gaussian:
            return self.n * (np.log(deviance) + math.log(2 * math.pi / self.n) + 1)
        if self.likelihood == "scaled":
            return deviance / self.dispersion
        # As in R's AIC, a gamma model's shape is the rows over its deviance.
        shape = self.n * self.dispersion / np.maximum(deviance, 1e-12 * self.n * self.dispersion)
        stirling = np.log(shape / (2 * math.pi)) / 2 - 1 / (12 * shape)
        exact = shape * np.log(shape) - shape - scipy.special.gammaln(shape)
        return self.n * (1 - 2 * np.where(shape > 1e3, stirling, exact))
