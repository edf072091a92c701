"""What a search sees: candidate terms, and a way to fit any subset of them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from varsel.criteria import Baseline
from varsel.errors import InputError
from varsel.families import GAUSSIAN, Family
from varsel.linalg import Triangle
from varsel.model.estimate import Estimate
from varsel.sample import Sample
from varsel.terms import Subset, Terms


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem(ABC):
    """A selection problem. It never changes, and it pickles."""

    terms: Terms
    triangle: Triangle
    """It decides rank for every family. For the Gaussian it is all that a search needs."""
    sample: Sample | None = None
    """None when the rows were streamed, or have been let go."""
    family: Family = GAUSSIAN
    forced: Subset = ()
    convention: str = "statsmodels"
    variance: float | None = None
    """The user's value for Cp's s² or quasi-AIC's ĉ, in place of the full model's."""

    @property
    @abstractmethod
    def n(self) -> int:
        """The number of rows."""

    @property
    @abstractmethod
    def baseline(self) -> Baseline:
        """What criteria need besides a model."""

    @abstractmethod
    def take(self, rows: np.ndarray | slice) -> Self:
        """The same problem on these rows, which may repeat."""

    @abstractmethod
    def score(self, subset: Subset) -> tuple[float, int]:
        """A model's deviance, and its rank with the intercept."""

    @abstractmethod
    def estimate(self, subset: Subset, firth: bool = False) -> Estimate:
        """A model's coefficients, by maximum likelihood or by Firth's method."""

    @abstractmethod
    def deviances(self, eta: np.ndarray, sample: Sample) -> np.ndarray:
        """Each row's weighted share of the deviance, at a linear predictor with its offset."""

    @abstractmethod
    def working(self, eta: np.ndarray, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        """Each row's working weight and Pearson residual, at a linear predictor with its offset."""

    def reliable(self, subset: Subset) -> bool:
        """Whether a model's likelihood has a maximum, and its fit reaches it."""
        return True

    def deviance_of(self, estimate: Estimate, sample: Sample) -> float:
        """The deviance of a fitted model on other rows."""
        return float(self.deviances(estimate.at(sample), sample).sum())

    def rows(self, purpose: str) -> Sample:
        """The sample, for a purpose that cannot do without it."""
        if self.sample is None:
            raise InputError(
                f"{purpose} needs the rows in memory, and these were streamed. "
                "Use `stream=False` to load them."
            )
        return self.sample
