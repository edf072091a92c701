"""The generalised linear families."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
import scipy

from varsel.estimate import Estimate
from varsel.families import LINKS, Family
from varsel.sample import Sample

_STATSMODELS_LINKS = {
    "log": "Log",
    "inverse": "InversePower",
    "logit": "Logit",
    "probit": "Probit",
    "cloglog": "CLogLog",
}


class Generalised(Family):
    problem = "varsel.model.glm.problem:GeneralisedProblem"
    links: ClassVar[tuple[str, ...]] = ("log",)
    fixable: ClassVar[tuple[str, ...]] = ("dispersion",)
    counts: ClassVar[bool] = False
    """Whether the variance follows from the mean alone, so that data can be overdispersed."""
    has_dispersion: ClassVar[bool] = False
    """Whether the variance has a free scale."""

    def linear(self, mean: np.ndarray) -> np.ndarray:
        """The linear predictor of a mean, kept finite at the edge of the response's range."""
        return LINKS[self.link].of_mean(np.clip(mean, 1e-100, 1 - 2e-16 if self.binary else np.inf))

    def outside(self, y: np.ndarray) -> tuple[np.ndarray, str]:
        return y < 0, "zero or more"

    def saturated(self, y: np.ndarray, weights: np.ndarray, trials: np.ndarray) -> float:
        """The log-likelihood of a perfect fit. A model's is less by deviance / (2 dispersion)."""
        raise NotImplementedError

    def in_statsmodels(self, api: Any, x: Any, y: Any, sample: Sample, estimate: Estimate) -> Any:
        if sample.trials is not None:
            y = pd.DataFrame(np.column_stack([y, 1 - y]) * sample.trials[:, None], y.index)
        link = vars(api.families.links)[_STATSMODELS_LINKS[self.link]]()
        shape = {"alpha": 1 / estimate.statistics["theta"]} if "theta" in self.fixable else {}
        family = vars(api.families)[type(self).__name__](link, **shape)
        model = api.GLM(y, x, family, offset=sample.offset, var_weights=sample.weights)
        return model.fit(start_params=estimate.coefficients, scale=float(estimate.dispersion))


class Binomial(Generalised):
    links = ("logit", "probit", "cloglog")
    response = "binary"
    binary = counts = True

    def outside(self, y: np.ndarray) -> tuple[np.ndarray, str]:
        return (y < 0) | (y > 1), "between 0 and 1"

    def saturated(self, y: np.ndarray, weights: np.ndarray, trials: np.ndarray) -> float:
        gammaln, xlogy = scipy.special.gammaln, scipy.special.xlogy
        mixed = (y > 0) & (y < 1)  # a perfect fit gives any other row the probability 1
        y, weights, trials = y[mixed], weights[mixed], trials[mixed]
        hits, misses = trials * y, trials * (1 - y)
        ways = gammaln(trials + 1) - gammaln(hits + 1) - gammaln(misses + 1)
        return weights @ (ways + xlogy(hits, y) + xlogy(misses, 1 - y))


class Poisson(Generalised):
    counts = True

    def saturated(self, y: np.ndarray, weights: np.ndarray, trials: np.ndarray) -> float:
        return weights @ (scipy.special.xlogy(y, y) - y - scipy.special.gammaln(y + 1))


class NegativeBinomial(Generalised):
    fixable = ("theta",)

    def saturated(self, y: np.ndarray, weights: np.ndarray, trials: np.ndarray) -> float:
        theta = self.theta
        assert theta is not None
        ways = -scipy.special.betaln(theta, y + 1) - np.log(theta + y)
        best = scipy.special.xlogy(y, y / (y + theta)) - theta * np.log1p(y / theta)
        return weights @ (ways + best)


class Gamma(Generalised):
    links = ("log", "inverse")
    has_dispersion = True

    @property
    def ratio(self) -> str | None:
        return "mean_ratio" if self.link == "log" else None

    def outside(self, y: np.ndarray) -> tuple[np.ndarray, str]:
        return y <= 0, "positive"

    def limits(self, eta: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low, high = super().limits(eta, reach)
        # Under the inverse link the mean falls as eta rises, from infinity at zero.
        return (low, high) if self.link == "log" else (high, np.where(eta <= reach, np.inf, low))

    def saturated(self, y: np.ndarray, weights: np.ndarray, trials: np.ndarray) -> float:
        shape = weights / self.dispersion
        own = scipy.special.xlogy(shape, shape) - shape - scipy.special.gammaln(shape)
        return np.sum(own - np.log(y))
