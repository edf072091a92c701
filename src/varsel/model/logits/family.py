"""What the families of these models have in common. It needs no compiled code."""

from typing import Any, ClassVar

import numpy as np

from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.families import Family, NewRows
from varsel.sample import Sample


class Classes(Family):
    """A response that is one of several classes."""

    links = ("logit",)
    parallel: ClassVar[bool]
    """Whether the linear predictors share their slopes."""

    def predictors(self, classes: tuple[str, ...]) -> tuple[str, ...]:
        """The names of the linear predictors."""
        raise NotImplementedError

    def probabilities(self, eta: np.ndarray) -> np.ndarray:
        """The probability of each class, from a row of linear predictors for each row."""
        raise NotImplementedError

    def accepts(self, estimate: Estimate, classes: tuple[str, ...]) -> bool:
        named = tuple(estimate.predictors) == self.predictors(tuple(classes))
        return (
            named and len(set(classes)) == len(classes) > 1 and estimate.parallel == self.parallel
        )

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return self.probabilities(eta)

    def predict(self, estimate: Estimate, new: NewRows) -> dict[str, np.ndarray]:
        if new.interval is not None:
            raise InputError(
                "The probabilities of classes have no intervals. Leave out `interval`."
            )
        return dict(zip(new.classes, self.probabilities(new.eta).T, strict=True))


def plain_columns(x: Any, sample: Sample, intercept: bool = False) -> Any:
    """The columns for statsmodels, whose versions of these models take no weights."""
    if sample.weights is not None:
        raise InputError("statsmodels cannot fit this kind of model with `weights`.")
    return x.iloc[:, int(sample.intercept and not intercept) :]
