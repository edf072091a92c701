"""The generalised linear families."""

import pkgutil
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import scipy

from varsel.criteria import Baseline
from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.families import LINKS, Family
from varsel.sample import Sample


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

    def check(self, sample: Sample) -> None:
        """Refuse rows that this family cannot describe."""
        y = sample.y
        outside, allowed = self.outside(y)
        if outside.any():
            raise InputError(
                f"The {self.name} family needs a response that is {allowed}, and it has "
                f"{y[outside][0]:g}. Correct it, or use another `family`."
            )
        if not y.any() or (self.binary and (y == 1).all()):
            raise InputError(
                f"The response is {y[0]:g} in every row, so there is nothing to explain."
            )
        if sample.trials is not None and not self.binary:
            raise InputError(f'`trials` belongs to `family="binomial"`, not to {self.name}.')
        if self.link == "inverse" and not sample.intercept:
            raise InputError('The inverse link needs an intercept. Keep it, or use `link="log"`.')

    def likelihood(self, y: np.ndarray, weights: np.ndarray, trials: np.ndarray) -> dict[str, Any]:
        """The fields of `Baseline` that turn a deviance into a log-likelihood."""
        return {"loglik_constant": float(self.saturated(y, weights, trials))}

    def saturated(self, y: np.ndarray, weights: np.ndarray, trials: np.ndarray) -> float:
        """The log-likelihood of a perfect fit. A model's is less by deviance / (2 dispersion)."""
        raise NotImplementedError

    def in_statsmodels(self, api: Any, x: Any, y: Any, sample: Sample, estimate: Estimate) -> Any:
        if sample.trials is not None:
            y = pd.DataFrame(np.column_stack([y, 1 - y]) * sample.trials[:, None], y.index)
        link = vars(api.families.links)[LINKS[self.link].in_statsmodels]()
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

    def problem_class(self) -> Any:
        free = "varsel.model.glm.theta:FreeThetaProblem"
        return pkgutil.resolve_name(self.problem if self.theta else free)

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

    def likelihood(self, y: np.ndarray, weights: np.ndarray, trials: np.ndarray) -> dict[str, Any]:
        if self.dispersion:
            return super().likelihood(y, weights, trials) | {"dispersion": self.dispersion}
        unit = float(weights.mean())
        own = {"likelihood": "gamma", "dispersion": unit, "nuisance": 1}
        return own | {"loglik_constant": -float(weights @ np.log(y)) / unit}

    def saturated(self, y: np.ndarray, weights: np.ndarray, trials: np.ndarray) -> float:
        shape = weights / self.dispersion
        own = scipy.special.xlogy(shape, shape) - shape - scipy.special.gammaln(shape)
        return np.sum(own - np.log(y))


def overdispersed(variance: float, residual_df: float) -> bool:
    """Whether Pearson's χ²/df is three standard deviations above 1, and by enough to matter."""
    return variance > 1 + max(3 * (2 / residual_df) ** 0.5, 0.2)


def overdispersion_notes(family: Family, baseline: Baseline) -> list[str]:
    """A sentence on quasi-likelihood, if the data and not the user called for it."""
    if not baseline.quasi or family.quasi or family.dispersion:
        return []
    return [
        f"The counts are overdispersed: they vary {baseline.variance:.3g} times as much as the "
        f"{family.name} family allows. The tests and intervals allow for that, by "
        "quasi-likelihood. `dispersion=1` gives the textbook model."
    ]
