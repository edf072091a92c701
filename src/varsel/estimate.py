"""The coefficients of one model, and their covariance."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from varsel.completion import Completion
from varsel.distributions import ChiSquaredTest, FTest, joint_test
from varsel.pooling import Pooling
from varsel.sample import Sample
from varsel.terms import INTERCEPT

FIRTH = (
    "These are Firth's penalised estimates, which are always finite. The criteria are of the "
    "ordinary likelihood at them, and the intervals are Wald's."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimate:
    """Coefficients are kept for centred columns, where large means cost them no digits.

    Every vector of coefficients has the intercepts first, and then each column's slopes.
    """

    columns: np.ndarray
    """The ascending design columns that have a coefficient, because they are not redundant."""
    intercept: bool
    centre: np.ndarray
    """What was taken from each of those columns."""
    centred_coefficients: np.ndarray
    information_root: np.ndarray
    """The inverse of the information is this times its transpose. It gives leverages and VIFs."""
    deviance: float
    """As `Problem.score` gives it."""
    dispersion: float = 1.0
    """The residual variance or its like. It is NaN if nothing is left to estimate it."""
    df: float = math.inf
    """The degrees of freedom of t and F. They are infinite for z and χ²."""
    robust_root: np.ndarray | None = None
    """A square root of a covariance, such as a sandwich, that replaces the model's own."""
    predictors: tuple[str, ...] = ()
    """The names of the linear predictors, if there are several. Each has its own intercept."""
    parallel: bool = False
    """Whether those predictors share their slopes."""
    statistics: Mapping[str, float] = field(default_factory=dict)
    """Figures that need the rows, such as Tjur's R². They join the fit's criteria."""
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    """What else this kind of model needs in order to predict. It is saved with the model."""
    pooling: Pooling | None = None
    """After multiple imputation, the parts of the covariance."""
    completion: Completion | None = None
    """How to fill the gaps of new rows, in all the columns of the model's terms."""
    effects: tuple[np.ndarray, ...] = ()
    """For each absorbed factor, what each of its levels adds to the linear predictor."""
    trouble: str | None = None
    """Why the coefficients cannot be trusted, such as separation."""
    notes: tuple[str, ...] = ()

    @classmethod
    def point(
        cls, columns: np.ndarray, coefficients: np.ndarray, intercept: bool, deviance: float
    ) -> Self:
        """Coefficients on the original scale that have no standard errors, as the lasso's."""
        return cls(
            columns=columns,
            intercept=intercept,
            centre=np.zeros(len(columns)),
            centred_coefficients=coefficients,
            information_root=np.zeros((len(coefficients), 0)),
            deviance=deviance,
            dispersion=math.nan,
        )

    @property
    def has_errors(self) -> bool:
        """A shrunken estimate has no standard errors."""
        return bool(self.information_root.shape[1] or not len(self.information_root))

    @property
    def rank(self) -> int:
        return len(self.columns) + self.intercept

    @property
    def intercepts(self) -> int:
        """How many of the coefficients are intercepts."""
        return self.intercept * max(len(self.predictors), 1)

    @property
    def per_column(self) -> int:
        """How many slopes each column has."""
        return 1 if self.parallel else max(len(self.predictors), 1)

    @property
    def owners(self) -> np.ndarray:
        """The design column of each coefficient, with −1 for an intercept."""
        return np.concatenate([np.full(self.intercepts, -1), self.columns.repeat(self.per_column)])

    def names(self, column_names: Sequence[str]) -> list[str]:
        """The name of each coefficient."""
        each = [f"{predictor}: " for predictor in self.predictors] or [""]
        names = [prefix + INTERCEPT for prefix in each[: self.intercepts]]
        each = [""] if self.parallel else each
        return names + [prefix + column_names[c] for c in self.columns.tolist() for prefix in each]

    @property
    def coefficients(self) -> np.ndarray:
        """The coefficients on the original scale."""
        return self._uncentred(self.centred_coefficients)

    @property
    def slopes(self) -> np.ndarray:
        return self.centred_coefficients[self.intercepts :]

    @property
    def covariance_root(self) -> np.ndarray:
        """The covariance of `centred_coefficients` is this times its transpose."""
        if self.robust_root is not None:
            return self.robust_root
        if not self.has_errors:
            return np.full((len(self.information_root), 1), np.nan)
        return self.information_root * self.dispersion**0.5

    @property
    def standard_errors(self) -> np.ndarray:
        return np.linalg.norm(self._uncentred(self.covariance_root), axis=1)

    @property
    def missing_information(self) -> dict[str, np.ndarray]:
        """After multiple imputation, each coefficient's own `df` and its `fmi`."""
        return {} if self.pooling is None else self.pooling.by_coefficient(self._uncentred)

    def wald(self, columns: np.ndarray) -> FTest | ChiSquaredTest | None:
        """The test that these columns' slopes are zero. For least squares it is the partial F."""
        tested = np.isin(self.owners, columns)
        if self.pooling is not None:
            return self.pooling.test(self.centred_coefficients, tested)
        root, slopes = self.covariance_root[tested], self.centred_coefficients[tested]
        lengths = np.linalg.norm(root, axis=1)
        if not (len(slopes) and np.isfinite(lengths).all()):
            return None
        if not lengths.all():  # a perfect fit
            return joint_test(math.inf if slopes.any() else math.nan, len(slopes), self.df)
        whitened, _, df, _ = np.linalg.lstsq(root / lengths[:, None], slopes / lengths)
        return joint_test(float(whitened @ whitened), int(df), self.df)

    def linear_predictor(self, x: np.ndarray, offset: np.ndarray | None = None) -> np.ndarray:
        """The linear predictor at these rows, with a column for each if there are several."""
        slopes = self.slopes.reshape(-1, self.per_column) if self.predictors else self.slopes
        levels = self.centred_coefficients[: self.intercepts] if self.intercept else 0.0
        eta = levels + self._centred(x) @ slopes
        return eta if offset is None else (eta.T + offset).T

    def at(self, sample: Sample) -> np.ndarray:
        """The linear predictor with the offset. A level that was never fitted adds nothing."""
        eta = self.linear_predictor(sample.given(self.columns), sample.offset)
        if sample.absorbed is None or sample.swept:
            return eta
        return eta + np.nan_to_num(self.effects_at(sample.absorbed))

    def effects_at(self, codes: np.ndarray) -> np.ndarray:
        """The sum of each row's absorbed effects. A code of −1, or one never fitted, gives NaN."""
        total = np.zeros(len(codes))
        for effects, levels in zip(self.effects, codes.T, strict=False):
            total += np.append(effects, np.nan)[np.minimum(levels, len(effects))]
        return total

    def leverage(self, x: np.ndarray) -> np.ndarray:
        """The leverage of each of these rows, for each unit of its working weight."""
        return self._quadratic(x, self.information_root)

    def variance_at(self, x: np.ndarray) -> np.ndarray:
        """The variance of a single linear predictor at these rows."""
        return self._quadratic(x, self.covariance_root)

    def _quadratic(self, x: np.ndarray, root: np.ndarray) -> np.ndarray:
        spread = self._centred(x) @ root[self.intercepts :] + root[: self.intercepts].sum(axis=0)
        return np.einsum("ij,ij->i", spread, spread)

    def _centred(self, x: np.ndarray) -> np.ndarray:
        """`x` holds every design column, or just those that have coefficients."""
        return (x if x.shape[1] == len(self.columns) else x[:, self.columns]) - self.centre

    def _uncentred(self, centred: np.ndarray) -> np.ndarray:
        result, first, each = centred.copy(), self.intercepts, self.per_column
        for predictor in range(first):
            result[predictor] -= self.centre @ centred[first + predictor % each :: each]
        return result
