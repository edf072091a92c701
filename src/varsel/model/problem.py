"""All that a search or a check of its choice knows about a model."""

import pkgutil
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from varsel.criteria import Baseline
from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.families import GAUSSIAN, Family
from varsel.linalg import ScaleError, Triangle
from varsel.linalg.rank import RANK_TOLERANCE, dependencies
from varsel.sample import Sample
from varsel.terms import Subset, Terms

_ABSORBED = {
    "gaussian": "varsel.model.absorbed.linear:AbsorbedLinearProblem",
    "poisson": "varsel.model.absorbed.poisson:AbsorbedPoissonProblem",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem(ABC):
    """Candidate terms, and a way to fit any subset of them. It never changes, and it pickles."""

    terms: Terms
    triangle: Triangle
    """The triangle of the design, which decides rank for every kind of model."""
    sample: Sample | None = None
    """None when the rows were streamed, or have been let go."""
    family: Family = GAUSSIAN
    forced: Subset = ()
    convention: str = "statsmodels"
    variance: float | None = None
    """The user's value for Cp's s² or quasi-AIC's ĉ, in place of the full model's."""
    near: Estimate | None = None
    """A fit of all the terms to similar rows, from which iterations may start."""

    least_squares: ClassVar[bool] = False
    """Whether every model's deviance is its RSS on `triangle`."""
    has_leverage: ClassVar[bool] = True
    """Whether it has `working` weights and residuals."""

    # A new kind of model writes these four.

    @property
    @abstractmethod
    def baseline(self) -> Baseline:
        """What criteria need besides a model. `baseline_with` fills in the common part."""

    @abstractmethod
    def score(self, subset: Subset) -> tuple[float, int]:
        """A model's deviance, which no further term may raise, and its rank with the intercept."""

    @abstractmethod
    def estimate(self, subset: Subset, firth: bool = False) -> Estimate:
        """A model's coefficients. `firth` is true only where `has_firth` is."""

    @abstractmethod
    def deviances(self, eta: np.ndarray, sample: Sample) -> np.ndarray:
        """Each row's weighted share of the deviance, at a linear predictor with its offset."""

    # It may override the rest.

    @classmethod
    def of(cls, sample: Sample, terms: Terms, **settings: Any) -> Self:
        """`settings` are the other fields, such as `family` and `forced`."""
        try:
            return cls(terms=terms, sample=sample, triangle=Triangle.of(sample), **settings)
        except ScaleError as error:
            raise ScaleError(*error.args, *terms.column_names) from None

    @property
    def settings(self) -> dict[str, Any]:
        """What `of` needs to pose the same problem on other rows."""
        names = ("family", "forced", "convention", "variance")
        return {name: vars(self)[name] for name in names}

    @property
    def n(self) -> int:
        """The number of rows."""
        return self.triangle.n

    @property
    def fitted(self) -> "Problem":
        """The problem whose likelihood a fit reports. It differs where searches see a stand-in."""
        return self

    @property
    def has_firth(self) -> bool:
        """Whether `estimate` can use Firth's method."""
        return False

    @property
    def errors_sentence(self) -> str | None:
        """What kind the standard errors are, unless they are the model's own."""
        return None

    @property
    def everything(self) -> Subset | None:
        """All the terms, unless they would leave no residual degrees of freedom."""
        return None if self.baseline.wide else tuple(range(len(self.terms)))

    def take(self, rows: np.ndarray | slice) -> "Problem":
        """The same problem on these rows, which may repeat."""
        return self.of(self.rows("Resampling").take(rows), self.terms, **self.settings)

    def compact(self) -> Self:
        """The same problem without its rows, if a search can do without them."""
        return self

    def split(self, train: np.ndarray, test: np.ndarray) -> tuple["Problem", Sample]:
        """The problem on some rows, and other rows to judge its models on."""
        return self.take(train), self.rows("Validation").take(test)

    def deviance_of(self, estimate: Estimate, sample: Sample) -> float:
        """The deviance of a fitted model on other rows."""
        return float(self.deviances(estimate.at(sample), sample).sum())

    def working(self, eta: np.ndarray, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        """Each row's working weight and Pearson residual, at a linear predictor with its offset."""
        raise InputError(
            f"The {self.family.name} model has no residuals or leverages of this kind."
        )

    def leverages(self, estimate: Estimate, sample: Sample) -> np.ndarray:
        """The diagonal of the hat matrix. `sample` has the problem's own rows."""
        return self.working(estimate.at(sample), sample)[0] * estimate.leverage(sample.x)

    def linearised(self, estimate: Estimate) -> tuple[np.ndarray, np.ndarray]:
        """The design and residuals of the least-squares problem that a fit is a solution of."""
        sample = self.rows("A robust covariance")
        weights, residuals = self.working(estimate.at(sample), sample)
        design = np.ones((estimate.rank, len(weights))).T
        np.subtract(sample.x[:, estimate.columns], estimate.centre, design[:, estimate.intercept :])
        design *= np.sqrt(weights)[:, None]
        return design, residuals

    def scores(self, estimate: Estimate) -> np.ndarray:
        """Each row's gradient of the log-likelihood in `centred_coefficients`, unscaled."""
        design, residuals = self.linearised(estimate)
        return design * residuals[:, None]

    def derivatives(self, eta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The deviance, with each row's slope and curvature of half of it, for a penalised path.

        `eta` lacks the offset. It and the slopes are K × rows for K linear predictors, and the
        curvatures are K × K × rows and may be approximate. Thresholds are at their best values.
        """
        raise NotImplementedError

    def estimate_at(
        self, columns: np.ndarray, intercepts: np.ndarray, slopes: np.ndarray, deviance: float
    ) -> Estimate:
        """The model with these K intercepts and columns × K slopes, on the original scale."""
        intercept = self.baseline.intercept
        coefficients = np.append(intercepts[: int(intercept)], slopes)
        return self.with_effects(Estimate.point(columns, coefficients, intercept, deviance))

    def with_effects(self, estimate: Estimate) -> Estimate:
        """The estimate with any absorbed effects, at their best for its coefficients."""
        return estimate

    def forcing(self, forced: Subset) -> "Problem":
        """The same problem with these terms in every model."""
        return replace(self, forced=forced)

    def for_choosing(self, full: Estimate) -> Estimate:
        """An estimate of the full model, with the covariance by which subsets are compared."""
        return full

    def given(self, estimate: Estimate) -> "Problem":
        """The problem with any parameter of the family held at this estimate's value."""
        return self

    def reliable(self, subset: Subset) -> bool:
        """Whether a model's likelihood has a maximum, and its fit reaches it."""
        return True

    def check_firth(self, firth: bool) -> None:
        if firth and not self.has_firth:
            raise InputError(f"`firth` has no meaning for the {self.family.name} family.")

    def sources(
        self, columns: np.ndarray, kept: np.ndarray, redundant: np.ndarray
    ) -> dict[int, list[int]]:
        """For each redundant one of these columns, the kept ones that make it up, by position."""
        own = self.triangle.reindexed(columns)
        scaled = own.matrix / (RANK_TOLERANCE * np.where(own.norms > 0, own.norms, 1))
        slopes = dependencies(scaled[:, kept], scaled[:, redundant])
        return {int(c): kept[slopes[:, i] != 0].tolist() for i, c in enumerate(redundant)}

    def baseline_with(self, **facts: Any) -> Baseline:
        """A baseline of these facts, with those that every kind of model finds in the same way."""
        common: dict[str, Any] = {
            "n": self.n,
            "intercept": self.triangle.intercept,
            "columns": len(self.terms.spare) - int(np.count_nonzero(self.terms.spare)),
            "candidates": len(self.terms) - len(self.forced),
            "family": self.family.name,
            "likelihood": "scaled",
            "nuisance": 0,
            "convention": self.convention,
        }
        return Baseline(**common | facts)

    def rows(self, purpose: str) -> Sample:
        """The sample, for a purpose that cannot do without it."""
        if self.sample is None:
            raise InputError(
                f"{purpose} needs the rows in memory, and these were streamed. "
                "Use `stream=False` to load them."
            )
        return self.sample


def make_problem(
    rows: Sample | Triangle, terms: Terms, family: Family = GAUSSIAN, **settings: Any
) -> Problem:
    """The problem of a family, on rows in memory or on the triangle of streamed ones."""
    if isinstance(rows, Triangle):
        return family.problem_class()(triangle=rows, terms=terms, family=family, **settings)
    if rows.absorbed is None:
        return family.problem_class().of(rows, terms, family=family, **settings)
    if family.name not in _ABSORBED:
        raise InputError(
            f"`absorb` is for the gaussian and poisson families, not {family.name}. "
            "Put the factors in the formula, and name them in `include`."
        )
    return pkgutil.resolve_name(_ABSORBED[family.name]).of(rows, terms, family=family, **settings)
